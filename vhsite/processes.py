"""Worker processes that end, with all that they started, when their owner does."""

from __future__ import annotations

import os
import queue
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

import psutil

from vhsite.errors import InfrastructureError

T = TypeVar("T")


class WorkerDied(InfrastructureError):
    """A worker process ended while it had work."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def kill_tree(process: psutil.Process) -> None:
    """Kill a process, unless it is this one, and all that it started, even programs that left its group."""
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            if member.pid != os.getpid():
                with suppress(psutil.Error):
                    member.kill()


class Channel:
    """A job's line to the owner of its worker."""

    def __init__(self, job_id: int, pipe: Connection, sending: threading.Lock) -> None:
        self.job_id, self.pipe, self.sending = job_id, pipe, sending
        self.answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.asking = threading.Lock()

    def tell(self, message: object) -> None:
        # With the owner gone, the main thread is about to end this process.
        with self.sending, suppress(OSError):
            self.pipe.send((self.job_id, message))

    def ask(self, question: object) -> Any:
        with self.asking:
            self.tell(question)
            return self.answers.get()


class Worker:
    """The owner's end of a process that runs each job on a thread. Its temporary files go with it."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self.scratch = tempfile.mkdtemp(prefix="vhsite-")
        with theirs:
            # Its own session keeps Ctrl-C from reaching its children, whose death would look like the agent's fault.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), self.scratch],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ, "TMPDIR": self.scratch},
                start_new_session=True,
            )
        self.pipe = Connection(os.dup(self._socket.fileno()))

    def send(self, job_id: int, value: object) -> None:
        """Start a job, which is a function of a Channel, or answer the question of one that is running."""
        with suppress(OSError):  # a dead worker is noticed when its pipe is read
            self.pipe.send((job_id, value))

    def receive(self) -> tuple[int, Any]:
        """A job's id and its next message. Its last message is what it returned."""
        try:
            return self.pipe.recv()  # type: ignore[no-any-return]
        except (EOFError, OSError):
            raise WorkerDied(f"Its worker process died (exit status {self.stop()}).") from None

    def stop(self) -> int:
        """End it, from any thread, and return its exit status."""
        with suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            kill_tree(psutil.Process(self.process.pid))
        shutil.rmtree(self.scratch, ignore_errors=True)
        return self.process.wait()


class Pool(Generic[T]):
    """Calls one picklable function in up to `size` workers, which start when needed and stay warm."""

    def __init__(self, function: Callable[..., T], size: int) -> None:
        self._function, self._lanes = function, ThreadPoolExecutor(size)
        self._workers: dict[int, Worker] = {}

    def submit(self, *arguments: object) -> Future[T]:
        return self._lanes.submit(self._call, arguments)

    def close(self) -> None:
        self._lanes.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._workers.values()):
            worker.stop()

    def _call(self, arguments: tuple[object, ...]) -> T:
        if (worker := self._workers.get(threading.get_ident())) is None:
            worker = self._workers[threading.get_ident()] = Worker()
            worker.send(0, partial(_answer_calls, self._function))
            worker.receive()
        worker.send(0, arguments)
        _, (result, error) = worker.receive()
        if error:
            raise error
        return result  # type: ignore[no-any-return]


def _answer_calls(function: Callable[..., object], channel: Channel) -> None:
    arguments = channel.ask("ready")
    while True:
        try:
            arguments = channel.ask((function(*arguments), None))
        except Exception as error:
            arguments = channel.ask((None, error))


def _serve(pipe: Connection) -> None:
    channels: dict[int, Channel] = {}
    sending = threading.Lock()

    def work(job: Callable[[Channel], object], channel: Channel) -> None:
        outcome = job(channel)
        del channels[channel.job_id]
        channel.tell(outcome)

    with suppress(EOFError, OSError):
        while True:
            job_id, value = pipe.recv()
            if job_id in channels:
                channels[job_id].answers.put(value)
            elif callable(value):
                channels[job_id] = Channel(job_id, pipe, sending)
                threading.Thread(target=work, args=(value, channels[job_id]), daemon=True).start()


if __name__ == "__main__":
    descriptor, scratch_folder = int(sys.argv[1]), sys.argv[2]
    os.set_inheritable(descriptor, False)
    try:
        _serve(Connection(descriptor))
    finally:
        kill_tree(psutil.Process())
        shutil.rmtree(scratch_folder, ignore_errors=True)
    os._exit(0)  # jobs may still be running, and must not get to start anything more
