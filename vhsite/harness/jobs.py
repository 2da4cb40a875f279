"""What passes between the coordinator, which alone writes a run, and its jobs: inputs, events, spending, results."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from pydantic import JsonValue

from vhsite.errors import Halt, VhsiteError
from vhsite.harness.protocols import Case, NewCase
from vhsite.models.meter import CostLimitReached
from vhsite.models.providers import failures
from vhsite.processes import Channel
from vhsite.redaction import without_paths
from vhsite.store.base import Files, Usage, now
from vhsite.store.cells import Cell, CellStatus
from vhsite.store.files import write_files
from vhsite.store.history.endings import ENDINGS
from vhsite.store.history.events import Event, EventDetails, ModelCalled, ModelRequested, Payer

P = ParamSpec("P")
R = TypeVar("R")

_OF_THE_ACCOUNT = (failures.CHECK_KEY, failures.CHECK_MODEL, failures.CHECK_ACCOUNT)


class Reserve(NamedTuple):
    """Asks for the money of one call. The answer is a ticket, or a `Halt`."""

    most_usd: float | None
    event: Event
    """Goes to the trace if the call is allowed."""


class Settle(NamedTuple):
    """Reports what a call used."""

    ticket: int
    event: Event


class Write(NamedTuple):
    """Has the coordinator call a method of the job's writer."""

    method: Callable[..., object]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class Link:
    """A job's line to the coordinator. Messages arrive in the order they were sent."""

    def __init__(self, channel: Channel) -> None:
        self.channel, self.attempt = channel, 1
        self.epoch: int | None = None

    def stamp(self, details: EventDetails, usage: Usage | None = None) -> Event:
        return Event.of(details, self.attempt, self.epoch, usage)

    def log(self, details: EventDetails) -> None:
        self.channel.tell(self.stamp(details))

    def event(self, kind: str, data: Mapping[str, JsonValue]) -> None:
        """Log an event of a task's or a tool's."""
        self.channel.tell(Event(time=now(), kind=kind, attempt=self.attempt, epoch=self.epoch, data=dict(data)))

    def write(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **keywords: P.kwargs) -> None:
        """Store something through a method of the job's writer, such as `CellWriter.transcribe`."""
        self.channel.tell(Write(method, arguments, keywords))

    def flush(self) -> None:
        """Wait until all that was sent is stored."""
        self.channel.ask(None)


Job = Callable[[Link], R]
"""A picklable piece of work that carries all its inputs, so that workers need no shared disk."""


@dataclass(frozen=True)
class Failed:
    """Why a job has no result."""

    reason: str
    """Free of local paths, so that it can be published."""
    halt: Halt | None = None
    lost: bool = False
    """The worker itself died."""
    trace: str = ""
    refused: bool = False
    """A provider has refused what the user set."""
    profile: str | None = None
    """The profile for which the other jobs of the same condition would be refused too."""
    everywhere: bool = False
    """So would those of every condition."""

    @property
    def status(self) -> CellStatus:
        """Of the cell that it leaves unfinished."""
        return ENDINGS["cap" if self.halt else "refused_settings" if self.refused else "failure"].status


def refusal_behind(error: BaseException | None) -> failures.SettingsRefused | failures.RequestTooLarge | None:
    """The provider's refusal that is this error or its cause, if there is one."""
    while error is not None and not isinstance(error, failures.SettingsRefused | failures.RequestTooLarge):
        error = error.__cause__
    return error


def perform(job: Job[R], channel: Channel) -> R | Failed:
    """Run a job in a worker. Returns its result, or as `Failed` whatever it raised."""
    try:
        return job(Link(channel))
    except Halt as halt:
        return Failed(str(halt), halt=halt)
    except VhsiteError as error:
        reason, trace, refusal = without_paths(str(error)), traceback.format_exc(), refusal_behind(error)
        if isinstance(refusal, failures.SettingsRefused):
            everywhere = refusal.failure is not None and refusal.failure.remedy in _OF_THE_ACCOUNT
            return Failed(reason, trace=trace, refused=True, profile=refusal.profile, everywhere=everywhere)
        remedy = " Give the model a larger context, or choose another." if refusal else ""
        return Failed(reason + remedy, trace=trace, refused=refusal is not None)
    except Exception as error:
        return Failed(without_paths(f"{type(error).__name__}: {error}"), trace=traceback.format_exc())


def unpack(files: Files, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_files(folder, files, durable=False)
    return folder


def unpack_case(case: NewCase, folder: Path) -> Case:
    return Case(case.record, unpack(case.files, folder))


class LinkMeter:
    """Asks the coordinator before each call, and keeps the tally of one payer."""

    def __init__(self, link: Link, payer: Payer, limit_usd: float | None = None, spent_usd: float = 0.0) -> None:
        self._link, self._payer, self._limit, self._spent = link, payer, limit_usd, spent_usd
        self._tally = Usage()
        self._lowered: dict[str, int] = {}
        """By profile, the least `max_tokens` that was sent in place of its own."""
        self._other_models: set[tuple[str, str]] = set()
        """Each model that was asked for, with another that answered."""
        self._lock = threading.Lock()

    @property
    def exhausted(self) -> bool:
        return self._limit is not None and self._spent >= self._limit

    def reserve(self, most_usd: float | None) -> int:
        if self.exhausted:
            raise CostLimitReached(f"The cell has spent its limit of ${self._limit:g}.")
        answer: int | Halt = self._link.channel.ask(
            Reserve(most_usd, self._link.stamp(ModelRequested(payer=self._payer)))
        )
        if isinstance(answer, Halt):
            raise answer
        return answer

    def settle(self, ticket: int, usage: Usage, details: Mapping[str, JsonValue]) -> None:
        call = ModelCalled.model_validate({**details, "payer": self._payer})
        with self._lock:
            self._tally += usage
            self._spent += _against_limit(call, usage)
            if call.other_model and call.answered_by:
                self._other_models.add((call.model, call.answered_by))
            if details.get("lowered") and not call.error and isinstance(sent := details["max_tokens"], int):
                self._lowered[call.profile] = min(sent, self._lowered.get(call.profile, sent))
        self._link.channel.tell(Settle(ticket, self._link.stamp(call, usage)))

    def take(self) -> Usage:
        """What was used since the last time this was called."""
        with self._lock:
            tally, self._tally = self._tally, Usage()
        return tally

    def take_notes(self) -> list[str]:
        """A sentence for each lowered `max_tokens`, and each model that stood in for another, since the last call."""
        with self._lock:
            lowered, self._lowered = self._lowered, {}
            others, self._other_models = self._other_models, set()
        return [
            *(f"The server of '{name}' left a reply only {sent:,} tokens of room." for name, sent in lowered.items()),
            *(f"{asked} was asked for, but {answered} answered." for asked, answered in sorted(others)),
        ]


def limit_used(cell: Cell, events: Iterable[Event]) -> float:
    """How much of its own cost limit the cell's stored epochs have used. An epoch that was interrupted used none."""
    stored = {(epoch.attempt, epoch.number) for epoch in cell.epochs}
    used = 0.0
    for event in events:
        if event.usage and (event.attempt, event.epoch) in stored:
            call = event.details
            if isinstance(call, ModelCalled) and call.payer == "agent":
                used += _against_limit(call, event.usage)
    return used


def _against_limit(call: ModelCalled, usage: Usage) -> float:
    """The dollars that count against a cell's limit: none for an attempt that the provider broke off."""
    return 0.0 if call.error else usage.cost_usd or 0.0
