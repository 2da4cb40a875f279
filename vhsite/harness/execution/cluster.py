"""Runs jobs on a Dask cluster. Inputs and results travel through the scheduler's queues, so no disk is shared."""

from __future__ import annotations

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import distributed

from vhsite import __version__
from vhsite.errors import Halt, VhsiteError
from vhsite.harness.execution import janitor
from vhsite.harness.execution.jobs import Answer, Done, Failed, Job, JobMessage, Notice, Question, Result, perform
from vhsite.harness.execution.local import WAITING_JOBS_PER_WORKER

dask: Any = distributed  # its interface is not typed

CONNECT_SECONDS = 20
WORKERLESS_SECONDS = 60
_POLL_SECONDS = 1
_READY = "ready"


class ClusterLost(Halt):
    """The scheduler, or every worker, has gone."""


class _Mailbox:
    """A Dask queue with one reader. Dask's own timeout is not used: the scheduler logs a traceback for each."""

    def __init__(self, name: str, client: Any) -> None:
        self._queue = dask.Queue(name, client=client)
        self._next: Future[bytes] | None = None

    def put(self, value: object) -> None:
        self._queue.put(pickle.dumps(value))

    def has_mail(self, seconds: float) -> bool:
        """Wait this long at most for the next value."""
        if self._next is None:
            self._next = Future()
            threading.Thread(target=self._fetch, args=(self._next,), daemon=True).start()
        return bool(wait([self._next], seconds).done)

    def take(self) -> Any:
        """The value that `has_mail` has seen."""
        arrived, self._next = self._next, None
        assert arrived is not None
        return pickle.loads(arrived.result())

    def close(self) -> None:
        if self._next and not self._next.done():
            self.put(None)  # Ends the read that the scheduler would otherwise keep open for ever.
            wait([self._next], _POLL_SECONDS)
        self._queue.close()

    def _fetch(self, arrival: Future[bytes]) -> None:
        try:
            arrival.set_result(self._queue.get())
        except BaseException as error:
            arrival.set_exception(error)


class _QueueLink:
    """A worker's line to the coordinator."""

    def __init__(self, channel: str, job_id: int) -> None:
        self.job_id, self.key = job_id, f"{channel}-{job_id}"
        self.worker = dask.get_worker()
        client = dask.get_client()
        self.outbox, self.answers = _Mailbox(channel, client), _Mailbox(self.key, client)
        self.asking = threading.Lock()

    def tell(self, message: object) -> None:
        self.outbox.put((self.job_id, message))

    def ask(self, message: object) -> Any:
        with self.asking:
            self.tell(message)
            while not self.answers.has_mail(_POLL_SECONDS):
                task = self.worker.state.tasks.get(self.key)
                if task is None or task.state == "cancelled":
                    raise Halt("The coordinator has gone.")
            return self.answers.take()

    def close(self) -> None:
        self.answers.close()
        self.outbox.close()


def _serve(channel: str, job_id: int, waits: bool) -> None:
    """The Dask task. It fetches its job, so that when Dask reruns it after a loss, it cannot repeat stale work."""
    janitor.hire()
    link = _QueueLink(channel, job_id)
    if waits:
        dask.secede()
    with suppress(Halt):
        job: Any = link.ask(_READY)
        link.tell(perform(job, link))
    link.close()


class _Silent:
    def tell(self, message: Notice) -> None:
        pass

    def ask(self, question: Question[Answer]) -> Answer:
        raise VhsiteError("A survey cannot ask the coordinator anything.")


def _survey(job: Job[Result], version: str) -> Done[Result] | Failed:
    if version != __version__:
        return Failed(f"A worker has vhsite {__version__}, but the coordinator has {version}.")
    return perform(job, _Silent())


class _OpenJob(NamedTuple):
    future: Any
    answers: _Mailbox
    waits: bool


def connect(address: str) -> Any:
    """A Dask client of a cluster that has a worker."""
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise VhsiteError(f"{address}: no Dask scheduler with a worker answers there: {error}") from error
    return client


class ClusterExecutor:
    def __init__(self, address: str) -> None:
        self._address = address
        self._quiet = _QuietLogs()
        try:
            self._client = connect(address)
        except VhsiteError:
            self._quiet.end()
            raise
        self._channel = f"vhsite-{uuid.uuid4().hex}"
        self._unfetched: dict[int, Job[object]] = {}
        self._open: dict[int, _OpenJob] = {}
        self._lost = False
        with self._connected():
            self._inbox = _Mailbox(self._channel, self._client)
            self._workers = len(self._client.nthreads())

    def has_room(self, waits: bool) -> bool:
        running = sum(job.waits == waits for job in self._open.values())
        return running < max(self._workers, 1) * (WAITING_JOBS_PER_WORKER if waits else 2)

    def submit(self, job_id: int, job: Job[object], waits: bool) -> None:
        name = f"{self._channel}-{job_id}"
        self._unfetched[job_id] = job
        with self._connected():
            answers = _Mailbox(name, self._client)
            future = self._client.submit(_serve, self._channel, job_id, waits, key=name)
        self._open[job_id] = _OpenJob(future, answers, waits)

    def receive(self) -> tuple[int, JobMessage]:
        staffed = time.monotonic()
        with self._connected():
            while True:
                if self._inbox.has_mail(_POLL_SECONDS):
                    if received := self._deliver(*self._inbox.take()):
                        return received
                    continue
                self._workers = len(self._client.nthreads())
                for job_id, job in self._open.items():
                    if job.future.status in ("error", "cancelled"):
                        return self._close(job_id, Failed("Dask ended the task before its job was done.", lost=True))
                if self._workers:
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > WORKERLESS_SECONDS:
                    raise ClusterLost(f"{self._address}: the cluster has had no worker for {WORKERLESS_SECONDS} s.")

    def _deliver(self, job_id: int, message: Any) -> tuple[int, JobMessage] | None:
        """The message as the dispatcher should have it. None for one that concerns only the cluster."""
        if job_id not in self._open:
            return None
        if isinstance(message, Done | Failed):
            return self._close(job_id, message)
        if message != _READY:
            return job_id, message
        if job_id not in self._unfetched:
            return self._close(job_id, Failed("Its worker was lost.", lost=True))
        self.answer(job_id, self._unfetched.pop(job_id))
        return None

    def _close(self, job_id: int, outcome: Done[Any] | Failed) -> tuple[int, JobMessage]:
        job = self._open.pop(job_id)
        self._unfetched.pop(job_id, None)
        job.future.release()
        job.answers.close()
        return job_id, outcome

    def answer(self, job_id: int, value: object) -> None:
        with self._connected():
            self._open[job_id].answers.put(value)

    def survey(self, job: Job[Result]) -> list[Done[Result] | Failed]:
        with self._connected():
            workers = list(self._client.nthreads())
            futures = [
                self._client.submit(_survey, job, __version__, workers=[worker], allow_other_workers=True, pure=False)
                for worker in workers
            ]
        self._workers = len(workers)
        try:
            return list(self._client.gather(futures))
        except Exception as error:
            if self._client.status != "running":
                raise self._scheduler_lost() from error
            raise VhsiteError(f"{self._address}: a worker cannot run vhsite ({error}). Install it there.") from error

    def close(self) -> None:
        with suppress(ClusterLost), self._connected():
            if not self._lost:
                for mailbox in (self._inbox, *(job.answers for job in self._open.values())):
                    mailbox.close()
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)
        self._quiet.end()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Turns the many ways in which Dask reports a lost scheduler into one."""
        try:
            yield
        except VhsiteError:
            raise
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise self._scheduler_lost() from error
            raise

    def _scheduler_lost(self) -> ClusterLost:
        self._lost = True
        return ClusterLost(f"{self._address}: the Dask scheduler no longer answers.")


class _QuietLogs:
    """Holds back the tracebacks that Dask's client logs for failures that are reported here in a line."""

    def __init__(self) -> None:
        self._handlers = list(logging.getLogger("distributed").handlers)
        for handler in self._handlers:
            handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        return record.levelno < logging.ERROR and not record.exc_info

    def end(self) -> None:
        for handler in self._handlers:
            handler.removeFilter(self)
