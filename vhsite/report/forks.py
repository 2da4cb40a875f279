"""Shares a build's computing with copies of this process, which start at once with all that it has loaded.

The workers of `vhsite.processes` can run browsers and be timed out, but take longer to start than a run takes to build.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from vhsite.errors import InfrastructureError

T = TypeVar("T")

FORKS = sys.platform == "linux"
"""Elsewhere a copy is not safe, so a new process is started and sent the call."""
_PROCESSES = multiprocessing.get_context("fork") if FORKS else multiprocessing.get_context("spawn")


class Tickets:
    """Hands out each number below `count` once, to whichever process asks next."""

    def __init__(self, count: int) -> None:
        self._count, self._next = count, _PROCESSES.Value("i", 0)

    def __iter__(self) -> Iterator[int]:
        while True:
            with self._next.get_lock():
                number, self._next.value = self._next.value, self._next.value + 1
            if number >= self._count:
                return
            yield number


@contextmanager
def forked(call: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Begin a call in another process, and yield a function that waits for its result or raises its error."""
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    with theirs:
        process = _PROCESSES.Process(target=_answer, args=(call, theirs), daemon=True)
        process.start()
    try:
        yield partial(_receive, ours)
    finally:
        process.kill()
        process.join()
        ours.close()


def _receive(pipe: Connection) -> Any:
    try:
        result, error = pipe.recv()
    except EOFError:
        raise InfrastructureError("One of the build's processes died. Is the machine short of memory?") from None
    if error is not None:
        raise error
    return result


def _answer(call: Callable[[], object], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_owner, daemon=True).start()
    try:
        pipe.send((call(), None))
    except Exception as error:
        pipe.send((None, error))


def _end_with_owner() -> None:
    """A copy holds the site's lock too, so one that outlived its owner would keep the next build waiting."""
    if owner := multiprocessing.parent_process():
        wait([owner.sentinel])
        os._exit(1)
