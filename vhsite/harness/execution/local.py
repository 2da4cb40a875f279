"""Runs jobs in worker processes on this machine."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection, wait

import psutil

from vhsite.harness.execution.jobs import Done, Failed, Job
from vhsite.harness.execution.worker import end_descendants

WAITING_JOBS_PER_WORKER = 64


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self.scratch = tempfile.mkdtemp(prefix="vhsite-")
        with theirs:
            # Its own session keeps Ctrl-C from reaching its children, whose death would look like the agent's fault.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "vhsite.harness.execution.worker", str(theirs.fileno()), self.scratch],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ, "TMPDIR": self.scratch},
                start_new_session=True,
            )
        self.pipe = Connection(ours.detach())
        self.jobs: dict[int, bool] = {}
        """Whether each running job waits on models."""

    def has_room(self, waits: bool) -> bool:
        return sum(kind == waits for kind in self.jobs.values()) < (WAITING_JOBS_PER_WORKER if waits else 1)

    def send(self, kind: str, job_id: int, value: object) -> None:
        with suppress(OSError):  # a dead worker is noticed when its pipe is read
            self.pipe.send((kind, job_id, value))

    def stop(self) -> None:
        self.pipe.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            end_descendants(psutil.Process(self.process.pid))
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)


class LocalExecutor:
    """Starts workers as they are needed, up to a number, and replaces those that die."""

    def __init__(self, workers: int | None = None) -> None:
        self._most = workers or core_count()
        self._workers: list[_Worker] = []
        self._lost: list[tuple[int, object]] = []

    def has_room(self, waits: bool) -> bool:
        return len(self._workers) < self._most or any(worker.has_room(waits) for worker in self._workers)

    def submit(self, job_id: int, job: Job, waits: bool) -> None:
        if len(self._workers) < self._most and all(worker.jobs for worker in self._workers):
            self._workers.append(_Worker())
        worker = min((worker for worker in self._workers if worker.has_room(waits)), key=lambda w: len(w.jobs))
        worker.jobs[job_id] = waits
        worker.send("job", job_id, job)

    def receive(self) -> tuple[int, object]:
        while not self._lost:
            ready = wait([worker.pipe for worker in self._workers])
            worker = next(worker for worker in self._workers if worker.pipe in ready)
            self._workers.remove(worker)
            try:
                job_id, message = worker.pipe.recv()
            except (EOFError, OSError):
                worker.stop()
                failure = Failed(f"Its worker process died (exit status {worker.process.returncode}).", lost=True)
                self._lost = [(job_id, failure) for job_id in worker.jobs]
                continue
            finally:
                if not worker.pipe.closed:
                    self._workers.append(worker)  # to the back, so that a talkative worker starves no other
            if job_id in worker.jobs:  # else a stray thread of a job that has ended
                if isinstance(message, Done | Failed):
                    del worker.jobs[job_id]
                return job_id, message
        return self._lost.pop()

    def answer(self, job_id: int, value: object) -> None:
        for worker in self._workers:
            if job_id in worker.jobs:
                worker.send("answer", job_id, value)

    def survey(self, job: Job) -> list[Done | Failed]:
        self.submit(0, job, False)
        _, outcome = self.receive()
        assert isinstance(outcome, Done | Failed)
        return [outcome]

    def close(self) -> None:
        for worker in self._workers:
            worker.pipe.close()
        while self._workers:
            self._workers.pop().stop()
