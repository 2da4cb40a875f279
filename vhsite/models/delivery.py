"""Gets one request answered: waits for a free slot, pays for each attempt through the meter, and backs off."""

from __future__ import annotations

import json
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import JsonValue

from vhsite.models import prices
from vhsite.models.messages import Outcome
from vhsite.models.meter import Meter
from vhsite.models.outgoing import ContentSize
from vhsite.models.providers import credentials
from vhsite.models.providers.failures import Failure, given_up, publishable
from vhsite.models.providers.stream import ReplyStream, outcome_of, start
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile
from vhsite.store.files import sha256

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 120.0
REMEMBER_REFUSAL = 600.0
"""Seconds for which a request that was refused as invalid is not sent again, by any cell or retry."""
_GLANCE = 0.1

S = TypeVar("S", bound=ReplyStream)

_in_flight: Counter[tuple[str, str | None]] = Counter()
_slot_freed = threading.Condition()
_making_client = threading.Lock()
_refused: dict[str, tuple[float, Failure]] = {}


@dataclass(frozen=True)
class PreparedCall(Generic[S]):
    """A request in a provider's own form."""

    body: dict[str, Any]
    stream: Callable[[], S]
    size: ContentSize
    max_tokens: int
    details: Mapping[str, JsonValue]
    """For the event trace."""
    deadline: float | None = None
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Setting it has the effect of the deadline."""

    def time_left(self) -> float:
        if self.abandoned.is_set():
            return 0.0
        return math.inf if self.deadline is None else max(0.0, self.deadline - time.monotonic())


@dataclass(frozen=True)
class Delivered(Generic[S]):
    outcome: Outcome
    stream: S
    usage: Usage
    """Of all attempts."""


def deliver(name: str, profile: ModelProfile, meter: Meter, parcel: PreparedCall[S]) -> Delivered[S]:
    """Raises ProviderError when the provider fails for good, and whatever the meter raises."""
    target = credentials.endpoint(profile)
    if _refused and (earlier := _refused.get(_identity(target, parcel))) and time.monotonic() < earlier[0]:
        raise given_up(name, profile, target, earlier[1])
    most_usd = prices.worst_case(profile, parcel.size.most_tokens, parcel.max_tokens)
    spent, number = Usage(), 0
    while True:
        number += 1
        stream = parcel.stream()
        with _slot(target, profile.concurrency, parcel):
            if not parcel.time_left():
                return Delivered("timeout", stream, spent)
            ticket = meter.reserve(most_usd)
            details = {**parcel.details, "attempt": number, "outcome": "error"}
            started, failure = time.monotonic(), None
            try:
                outcome = details["outcome"] = _attempt(name, profile, target, parcel, stream)
            except Failure as error:
                failure = error
                details["error"] = publishable(error, target)
            finally:
                usage = _usage(profile, parcel, stream)
                meter.settle(ticket, usage, {**details, "seconds": round(time.monotonic() - started, 3)})
        spent += usage
        if failure is None:
            return Delivered(outcome, stream, spent)
        if failure.status in (400, 413, 422):
            _refused[_identity(target, parcel)] = (time.monotonic() + REMEMBER_REFUSAL, failure)
        backoff = min(FIRST_PAUSE * 2 ** min(number - 1, 8) * random.uniform(0.5, 1), parcel.time_left() / 2)
        pause = min(LONGEST_PAUSE, max(failure.retry_after, backoff))
        # Time lost to a failing provider is our failure, not the agent's timeout.
        if failure.final or number > profile.retries or pause >= parcel.time_left():
            raise given_up(name, profile, target, failure, number)
        parcel.abandoned.wait(pause)


def _attempt(
    name: str, profile: ModelProfile, target: credentials.Endpoint, parcel: PreparedCall[S], stream: ReplyStream
) -> Outcome:
    stream.billable = False
    credentials.check(name, profile)
    try:
        with _making_client:
            client = stream.client(target)
    except Exception as error:
        raise Failure(f"its client could not be set up: {error}", final=True) from None
    if not parcel.time_left():
        return "timeout"
    stream.billable = True
    future = start(stream.receive(client, parcel.body, profile.timeout))
    try:
        while not wait([future], min(_GLANCE, parcel.time_left())).done:
            if not parcel.time_left():
                return "timeout"
        future.result()
    finally:
        future.cancel()
    return stream.interruption() or outcome_of(stream.content())


def _usage(profile: ModelProfile, parcel: PreparedCall[S], stream: ReplyStream) -> Usage:
    """The provider's counts. Where it never gave them, a low estimate from what was sent and received."""
    if not stream.billable:
        return Usage()
    answered = stream.model is not None or stream.received_bytes > 0
    usage = stream.reported() or Usage(input_tokens=parcel.size.least_tokens if answered else 0, partial=True)
    if usage.partial:
        usage = usage.replace(output_tokens=max(usage.output_tokens, ContentSize(stream.received_bytes).least_tokens))
    return usage.replace(calls=1, cost_usd=prices.cost(profile, usage, stream.long_cache_tokens))


@contextmanager
def _slot(target: credentials.Endpoint, limit: int, parcel: PreparedCall[S]) -> Iterator[None]:
    """Waits until fewer than `limit` calls to this provider are under way, or until the time is up."""
    provider = (target.provider, target.base_url)
    with _slot_freed:
        while _in_flight[provider] >= limit and parcel.time_left():
            _slot_freed.wait(min(1.0, parcel.time_left()))
        _in_flight[provider] += 1
    try:
        yield
    finally:
        with _slot_freed:
            _in_flight[provider] -= 1
            _slot_freed.notify_all()


def _identity(target: credentials.Endpoint, parcel: PreparedCall[S]) -> str:
    return sha256(json.dumps([target.provider, target.base_url, target.secrets, parcel.body]).encode())
