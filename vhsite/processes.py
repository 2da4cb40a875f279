"""Worker processes that end, with all that they started, when their owner does."""

from __future__ import annotations

import importlib
import math
import multiprocessing
import os
import pickle
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import psutil

from vhsite.errors import Halt, InfrastructureError, VhsiteError, require_posix
from vhsite.resources import cache_dir

T = TypeVar("T")
Kind = Literal["began", "told", "returned", "raised"]
Message = tuple[int, Kind, Any]
"""A job's id, what it did, and with what. Its last message is what it returned or raised."""

FORKS = sys.platform == "linux"
"""Whether a copy of this process is safe to use."""
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
SHARE_SECONDS = 1800
"""How long an idle process keeps its share of the cores: longer than a trainer's step."""


class WorkerDied(InfrastructureError):
    """A worker process ended while it had work."""


class ClusterLost(Halt):
    """The scheduler, or every worker, has gone."""


class WorkerTimeout(InfrastructureError):
    """A call outlasted its time, and its worker was killed."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_of_cores() -> int:
    """This process's part of the cores, among the live ones on the same cores that have lately asked for theirs."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    folder = cache_dir() / "cores" / f"{socket.gethostname()}-{zlib.crc32(repr(cores).encode()):x}"
    sharing = 0
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(os.getpid())).touch()
        for mark in folder.glob("[0-9]*"):
            with suppress(FileNotFoundError):
                if psutil.pid_exists(int(mark.stem)) and time.time() - mark.stat().st_mtime < SHARE_SECONDS:
                    sharing += 1
                else:
                    mark.unlink()
    return math.ceil(core_count() / max(sharing, 1))


def apparmor_remedy() -> str | None:
    """What to run when AppArmor denies sandboxes their user namespaces, as it does from Ubuntu 24.04 on."""
    if not APPARMOR_SWITCH.exists() or APPARMOR_SWITCH.read_text(encoding="ascii").strip() != "1":
        return None
    return (
        "AppArmor denies it user namespaces. One command allows them to all programs, until the next restart. "
        "Run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
    )


def kill_tree(process: psutil.Process) -> None:
    """Kill a process, unless it is this one, and all that it started, even programs that left its group."""
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            if member.pid != os.getpid():
                with suppress(psutil.Error):
                    member.kill()


class Channel:
    """A job's line to the owner of its worker. Messages arrive in the order they were sent."""

    def __init__(self, put: Callable[[Kind, object], None], next_answer: Callable[[], Any]) -> None:
        self.put, self._next_answer = put, next_answer
        self._asking = threading.Lock()

    def tell(self, message: object) -> None:
        self.put("told", message)

    def ask(self, question: object) -> Any:
        with self._asking:
            self.tell(question)
            return self._next_answer()

    def run(self, job: Job) -> None:
        """Run a job, and send what it returned or raised."""
        try:
            self.put("returned", job(self))
        except BaseException as error:
            if not isinstance(error, VhsiteError):
                error.add_note(traceback.format_exc())
            try:
                self.put("raised", error if isinstance(error, Exception) else WorkerDied("It tried to exit."))
            except Exception:  # The error cannot be pickled.
                self.put("raised", InfrastructureError(f"{type(error).__name__}: {error}"))


Job = Callable[[Channel], object]


class Worker:
    """The owner's end of a new process that runs each job on a thread. Its temporary files go with it."""

    def __init__(self) -> None:
        require_posix()
        self._socket, theirs = socket.socketpair()
        self._pipe = Connection(os.dup(self._socket.fileno()))
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._sender: threading.Thread | None = None
        with theirs:
            self._launch(theirs.fileno())

    def _launch(self, descriptor: int) -> None:
        self._scratch = tempfile.mkdtemp(prefix="vhsite-")
        # Its own session keeps Ctrl-C from reaching its children, whose death would look like the agent's fault.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vhsite.processes", str(descriptor), self._scratch],
            pass_fds=[descriptor],
            stdin=subprocess.DEVNULL,
            stdout=2,
            env={
                **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
                **os.environ,
                "TMPDIR": self._scratch,
            },
            start_new_session=True,
        )

    def start(self, job_id: int, job: Job, waits: bool = False) -> None:
        self.answer(job_id, job)

    def answer(self, job_id: int, value: object) -> None:
        """Returns at once, even while the worker is too busy to read. One thread at a time may call it."""
        self._outbox.put(pickle.dumps((job_id, value)))
        if self._sender is None:
            self._sender = threading.Thread(target=self._send, daemon=True)
            self._sender.start()

    def _send(self) -> None:
        with suppress(OSError):  # A dead worker is noticed when its pipe is read.
            while data := self._outbox.get():
                self._pipe.send_bytes(data)
                del data

    def receive(self, seconds: float | None = None) -> Message | None:
        """The next message of any of its jobs, or None if there is none in this time."""
        try:
            return self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            raise WorkerDied(f"Its worker process died (exit status {self.stop()}).") from None

    def stop(self, grace: float = 10) -> int:
        """End it, from any thread, and return its exit status. After `grace` seconds it is killed."""
        self._outbox.put(None)
        with suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
        return self._reap(grace)

    def _reap(self, grace: float) -> int:
        try:
            self._process.wait(grace)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                kill_tree(psutil.Process(self._process.pid))
        shutil.rmtree(self._scratch, ignore_errors=True)
        return self._process.wait()


class OwnProcess(Worker):
    """Runs its jobs on threads of this process, where they cannot be killed."""

    def _launch(self, descriptor: int) -> None:
        threading.Thread(target=_serve, args=(Connection(os.dup(descriptor)),), daemon=True).start()

    def _reap(self, grace: float) -> int:
        return 0


class _Copy(Worker):
    """A fork, which starts its one job at once with all that this process has loaded."""

    def __init__(self, job: Job) -> None:
        self._job = job
        super().__init__()

    def _launch(self, descriptor: int) -> None:
        self._fork = multiprocessing.get_context("fork").Process(target=self._work, args=(descriptor,), daemon=True)
        self._fork.start()

    def _work(self, descriptor: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._socket.close()
        self._pipe.close()
        _serve(Connection(descriptor), self._job)
        os._exit(0)

    def _reap(self, grace: float) -> int:
        self._fork.kill()
        self._fork.join()
        return self._fork.exitcode or 0


@contextmanager
def forked(call: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Begin a call in a copy of this process, and yield a function that waits for its result or raises its error.

    Where a copy is not safe, a new process is sent the call. Unlike `Executor`, this starts no thread before a fork.
    """
    job = partial(_without_channel, call)
    worker = _Copy(job) if FORKS else Worker()
    try:
        if not FORKS:
            worker.start(0, job)
        yield partial(_result, worker)
    finally:
        worker.stop(grace=0)


def _without_channel(call: Callable[[], T], _: Channel) -> T:
    return call()


def _result(worker: Worker) -> Any:
    try:
        _, kind, value = cast(Message, worker.receive())
    except WorkerDied as error:
        raise WorkerDied(f"{error} Is the machine short of memory?") from None
    if kind == "raised":
        raise value
    return value


def _serve(pipe: Connection, first: Job | None = None) -> None:
    """A worker's loop, until its owner has gone. A callable starts a job, and any other value answers one."""
    answers: dict[int, queue.SimpleQueue[Any]] = {}
    sending = threading.Lock()

    def put(job_id: int, kind: Kind, value: object) -> None:
        data = pickle.dumps((job_id, kind, value))
        if kind in ("returned", "raised"):
            del answers[job_id]
        with sending, suppress(OSError):
            pipe.send_bytes(data)

    def take(job_id: int, value: Any) -> None:
        if callable(value):
            answers[job_id] = queue.SimpleQueue()
            channel = Channel(partial(put, job_id), answers[job_id].get)
            threading.Thread(target=channel.run, args=(value,), daemon=True).start()
        elif waiting := answers.get(job_id):
            waiting.put(value)

    if first:
        take(0, first)
    with suppress(EOFError, OSError):
        while True:
            take(*pipe.recv())


def _main(descriptor: int, scratch: str) -> None:
    os.set_inheritable(descriptor, False)
    try:
        _serve(Connection(descriptor))
    finally:
        kill_tree(psutil.Process())
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # Jobs may still be running, and must not get to start anything more.


if __name__ == "__main__":
    # Errors that are sent to the owner must be this module's classes, and not those of `__main__`.
    importlib.import_module("vhsite.processes")._main(int(sys.argv[1]), sys.argv[2])
