"""Runs jobs on a Dask cluster. Inputs and results travel through the scheduler's queues, so no disk is shared."""

from __future__ import annotations

import pickle
import threading
import uuid
from contextlib import suppress
from typing import Any

import distributed

from vhsite import __version__
from vhsite.errors import Halt, VhsiteError
from vhsite.harness.execution.jobs import Answer, Done, Failed, Job, JobMessage, Notice, Question, Result, perform
from vhsite.harness.execution.local import WAITING_JOBS_PER_WORKER

dask: Any = distributed  # its interface is not typed

CONNECT_SECONDS = 20
WORKERLESS_SECONDS = 120
_POLL_SECONDS = 1
_READY = "ready"


class _QueueLink:
    def __init__(self, channel: str, job_id: int, key: str | None = None) -> None:
        self.job_id, self.key = job_id, key
        self.worker = dask.get_worker()
        client = dask.get_client()
        self.outbox = dask.Queue(channel, client=client)
        self.answers = dask.Queue(f"{channel}-{job_id}", client=client)
        self.asking = threading.Lock()

    def tell(self, message: object) -> None:
        self.outbox.put(pickle.dumps((self.job_id, message)))

    def ask(self, message: object) -> Any:
        with self.asking:
            self.tell(message)
            while True:
                with suppress(TimeoutError):
                    return pickle.loads(self.answers.get(timeout=5 * _POLL_SECONDS))
                task = self.worker.state.tasks.get(self.key)
                if task is None or task.state == "cancelled":
                    raise Halt("The coordinator has gone.")


def _serve(channel: str, job_id: int, waits: bool) -> None:
    """The Dask task. It fetches its job, so that when Dask reruns it after a loss, it cannot repeat stale work."""
    link = _QueueLink(channel, job_id, f"{channel}-{job_id}")
    if waits:
        dask.secede()
    job: Any = link.ask(_READY)
    link.tell(perform(job, link))
    link.answers.close()


class _Silent:
    def tell(self, message: Notice) -> None:
        pass

    def ask(self, question: Question[Answer]) -> Answer:
        raise VhsiteError("A survey cannot ask the coordinator anything.")


def _survey(job: Job[Result], version: str) -> Done[Result] | Failed:
    if version != __version__:
        return Failed(f"A worker has vhsite {__version__}, but the coordinator has {version}.")
    return perform(job, _Silent())


class ClusterExecutor:
    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise VhsiteError(f"{address}: no Dask scheduler with a worker answers there: {error}") from error
        self._channel = f"vhsite-{uuid.uuid4().hex}"
        self._inbox = dask.Queue(self._channel, client=self._client)
        self._unfetched: dict[int, Job[object]] = {}
        self._open: dict[int, tuple[Any, Any, bool]] = {}
        """Each job's future, its queue of answers, and whether it waits on models."""
        self._workers = self._count_workers()

    def _count_workers(self) -> int:
        return len(self._client.nthreads())

    def has_room(self, waits: bool) -> bool:
        running = sum(kind == waits for _, _, kind in self._open.values())
        return running < max(self._workers, 1) * (WAITING_JOBS_PER_WORKER if waits else 2)

    def submit(self, job_id: int, job: Job[object], waits: bool) -> None:
        name = f"{self._channel}-{job_id}"
        self._unfetched[job_id] = job
        answers = dask.Queue(name, client=self._client)
        self._open[job_id] = (self._client.submit(_serve, self._channel, job_id, waits, key=name), answers, waits)

    def receive(self) -> tuple[int, JobMessage]:
        idle = 0
        while True:
            # Read before the queue is: a task's messages are all queued by the time that it is seen to have ended.
            ended = [job_id for job_id, (future, _, _) in self._open.items() if future.done()]
            try:
                job_id, message = pickle.loads(self._inbox.get(timeout=_POLL_SECONDS))
            except TimeoutError:
                for job_id in ended:
                    return self._close(job_id, Failed("Dask ended the task before its job was done.", lost=True))
                self._workers = self._count_workers()
                idle = 0 if self._workers else idle + _POLL_SECONDS
                if idle > WORKERLESS_SECONDS:
                    raise VhsiteError(f"{self._address}: the cluster has had no worker for {idle} s.") from None
                continue
            if job_id not in self._open:
                continue
            if isinstance(message, Done | Failed):
                return self._close(job_id, message)
            if message != _READY:
                return job_id, message
            if job_id not in self._unfetched:
                return self._close(job_id, Failed("Its worker was lost.", lost=True))
            self.answer(job_id, self._unfetched.pop(job_id))

    def _close(self, job_id: int, outcome: Done[Any] | Failed) -> tuple[int, JobMessage]:
        future, answers, _ = self._open.pop(job_id)
        self._unfetched.pop(job_id, None)
        future.release()
        answers.close()
        return job_id, outcome

    def answer(self, job_id: int, value: object) -> None:
        self._open[job_id][1].put(pickle.dumps(value))

    def survey(self, job: Job[Result]) -> list[Done[Result] | Failed]:
        self._workers = self._count_workers()
        futures = [
            self._client.submit(_survey, job, __version__, workers=[worker], allow_other_workers=True, pure=False)
            for worker in self._client.nthreads()
        ]
        try:
            return list(self._client.gather(futures))
        except Exception as error:
            raise VhsiteError(f"{self._address}: a worker cannot run vhsite ({error}). Install it there.") from error

    def close(self) -> None:
        self._client.close()
