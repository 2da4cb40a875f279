"""What a page may use, and the fault that ends it when it uses more."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from vhsite.primitives.captures import Fault
from vhsite.store.scores import Unloaded


@dataclass
class PageLimits:
    """Time is counted on the processor where it can be, so that a busy machine does not fail an honest page."""

    load_cpu_seconds: float = 8
    total_cpu_seconds: float = 40
    idle_seconds: float = 20
    wall_seconds: float = 180
    memory_bytes: int = 2 << 30
    nodes: int = 150_000
    words: int = 100_000
    side: int = 32_768
    pixels: int = 80_000_000


LIMITS = PageLimits()


@dataclass
class Allowance:
    """The seconds of its own that a caller gives a page to load and settle, in all its visits."""

    seconds: float
    spent: float = 0.0


ALLOWANCE: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """The visits that this thread makes in the block share so many seconds, on top of the usual limits."""
    token = ALLOWANCE.set(Allowance(seconds) if seconds else None)
    try:
        yield
    finally:
        ALLOWANCE.reset(token)


class PageFault(Exception):
    """The page itself failed. The message is a sentence for the reader."""

    def __init__(self, fault: Fault, message: str, unloaded: Sequence[Unloaded] = ()) -> None:
        super().__init__(message)
        self.unloaded = tuple(unloaded)
        self.fault: Fault = fault


def check_nodes(count: float) -> None:
    if count > LIMITS.nodes:
        raise PageFault("page_too_many_nodes", f"The page has more than {LIMITS.nodes:,} nodes.")
