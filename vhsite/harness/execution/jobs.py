"""What passes between the coordinator, which alone writes a run, and the jobs that workers run for it."""

from __future__ import annotations

import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from vhsite.errors import Halt, VhsiteError
from vhsite.harness.protocols import Case
from vhsite.redaction import without_paths
from vhsite.store.base import Files
from vhsite.store.cells import Epoch, Event
from vhsite.store.experiment import CaseRecord
from vhsite.store.files import write_files


class CoordinatorLink(Protocol):
    """A job's line to the coordinator. Messages arrive in the order they were sent."""

    def tell(self, message: object) -> None: ...

    def ask(self, message: object) -> object:
        """Send, and wait for the answer."""


class Job(Protocol):
    """A picklable piece of work that carries all its inputs, so that workers need no shared disk."""

    def run(self, link: CoordinatorLink) -> object: ...


@dataclass(frozen=True)
class Reserve:
    """Asks leave to spend. The answer is a ticket, or a Halt."""

    most_usd: float | None


@dataclass(frozen=True)
class Settle:
    ticket: int
    event: Event


@dataclass(frozen=True)
class Transcribed:
    line: str


@dataclass(frozen=True)
class Remembered:
    key: str
    reply: str | None


@dataclass(frozen=True)
class EpochDone:
    """Answered once the epoch is on disk."""

    epoch: Epoch
    files: Files
    state: Files


@dataclass(frozen=True)
class Salvaged:
    """The workspace of an attempt that could not finish its epoch."""

    files: Files


@dataclass(frozen=True)
class Done:
    result: object


@dataclass(frozen=True)
class Failed:
    reason: str
    """Free of local paths, so that it can be published."""
    halt: Halt | None = None
    lost: bool = False
    """The worker itself died."""
    trace: str = ""


def perform(job: Job, link: CoordinatorLink) -> Done | Failed:
    """Run a job in a worker. No failure of one job may reach another."""
    try:
        return Done(job.run(link))
    except Halt as halt:
        return Failed(str(halt), halt=halt)
    except VhsiteError as error:
        return Failed(without_paths(str(error)), trace=traceback.format_exc())
    except Exception as error:
        return Failed(without_paths(f"{type(error).__name__}: {error}"), trace=traceback.format_exc())


@dataclass(frozen=True)
class PackedCase:
    record: CaseRecord
    files: Files

    def unpack(self, folder: Path) -> Case:
        return Case(self.record, unpack(self.files, folder))


def unpack(files: Files, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_files(folder, files, durable=False)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="vhsite-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()
