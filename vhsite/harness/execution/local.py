"""Runs jobs in worker processes on this machine."""

from __future__ import annotations

from functools import partial
from multiprocessing.connection import wait

from vhsite.harness.execution.jobs import Done, Failed, Job, JobMessage, Result, perform
from vhsite.processes import Worker, WorkerDied, core_count

WAITING_JOBS_PER_WORKER = 64


class LocalExecutor:
    """Starts workers as they are needed, up to a number, and replaces those that die."""

    def __init__(self, workers: int | None = None) -> None:
        self._most = workers or core_count()
        self._jobs: dict[Worker, dict[int, bool]] = {}
        """For each worker, whether each of its running jobs waits on models."""
        self._lost: list[tuple[int, Failed]] = []

    def _with_room(self, waits: bool) -> list[Worker]:
        limit = WAITING_JOBS_PER_WORKER if waits else 1
        return [worker for worker, jobs in self._jobs.items() if list(jobs.values()).count(waits) < limit]

    def has_room(self, waits: bool) -> bool:
        return len(self._jobs) < self._most or bool(self._with_room(waits))

    def submit(self, job_id: int, job: Job[object], waits: bool) -> None:
        if len(self._jobs) < self._most and all(self._jobs.values()):
            self._jobs[Worker()] = {}
        worker = min(self._with_room(waits), key=lambda worker: len(self._jobs[worker]))
        self._jobs[worker][job_id] = waits
        worker.send(job_id, partial(perform, job))

    def receive(self) -> tuple[int, JobMessage]:
        while not self._lost:
            ready = wait([worker.pipe for worker in self._jobs])
            worker = next(worker for worker in self._jobs if worker.pipe in ready)
            jobs = self._jobs[worker] = self._jobs.pop(worker)  # to the back, so that a talkative one starves no other
            try:
                job_id, message = worker.receive()
            except WorkerDied as death:
                self._lost = [(job_id, Failed(str(death), lost=True)) for job_id in self._jobs.pop(worker)]
                continue
            if job_id in jobs:  # else a stray thread of a job that has ended
                if isinstance(message, Done | Failed):
                    del jobs[job_id]
                return job_id, message
        return self._lost.pop()

    def answer(self, job_id: int, value: object) -> None:
        for worker, jobs in self._jobs.items():
            if job_id in jobs:
                worker.send(job_id, value)

    def survey(self, job: Job[Result]) -> list[Done[Result] | Failed]:
        self.submit(0, job, False)
        _, outcome = self.receive()
        assert isinstance(outcome, Done | Failed)
        return [outcome]

    def close(self) -> None:
        for worker in list(self._jobs):
            worker.stop()
