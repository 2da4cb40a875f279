"""Gets one request answered: waits for a free slot, pays for each attempt through the meter, and backs off."""

from __future__ import annotations

import json
import math
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

from pydantic import JsonValue

from vhsite.models import prices
from vhsite.models.clock import Clock
from vhsite.models.messages import Outcome, Reply
from vhsite.models.meter import Meter
from vhsite.models.outgoing import ContentSize
from vhsite.models.providers import catalog, credentials, failures
from vhsite.models.providers.failures import Failure, NoToken, ProviderError
from vhsite.models.providers.stream import ReplyStream, outcome_of, start
from vhsite.store.base import Usage
from vhsite.store.experiment import DEFAULT_MAX_TOKENS, ModelProfile
from vhsite.store.files import sha256

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 120.0
REMEMBER_REFUSAL = 600.0
"""Seconds for which a request that was refused as invalid is not sent again, by any cell or retry."""
LEAST_ROOM = 256
"""With room for fewer tokens than this, the context counts as full."""
_POLL_SECONDS = 0.1
_INVALID = (400, 413, 422)
"""The statuses of a request that was refused for what it holds."""
_GRACE = 1.0
"""Lets the connection's own timeout come first, since a connection that has died is worth another attempt."""

_NOT_THE_MODEL = re.compile(
    r"^.*(/|anthropic\.)|[-@]20\d\d-?\d\d-?\d\d|-v\d+:\d+$|-0\d\d$|[-:@](latest|main|free|nitro|floor)$|\.gguf$"
)
"""What a model's name may carry beside it: a vendor, a snapshot's date or number, a route, a file's ending."""

S = TypeVar("S", bound=ReplyStream)

_in_flight: Counter[tuple[str, str | None]] = Counter()
_slot_freed = threading.Condition()
_making_client = threading.Lock()
_refused: dict[str, tuple[float, Failure]] = {}
_ceilings: dict[tuple[str, str | None, str], int] = {}
"""The longest reply that each server has said a model gives, so that this process is refused only once."""
_markups: dict[str, float] = {}
"""By profile, the most that a call has cost in this process, as a multiple of the price that was expected."""


@dataclass(frozen=True)
class Delivery(Generic[S]):
    """A request in a provider's own form, and the attempts to get it answered."""

    name: str
    profile: ModelProfile
    body: Callable[[int], dict[str, Any]]
    """Writes the request for a reply of at most this many tokens."""
    stream: Callable[[ModelProfile], S]
    size: ContentSize
    max_tokens: int
    details: Mapping[str, JsonValue]
    """For the event trace."""
    clock: Clock | None
    """The epoch's, which the caller has stopped. Only the reply that is delivered is added to it."""
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Setting it ends the call at once, with the outcome `timeout`."""

    @cached_property
    def target(self) -> catalog.Endpoint:
        return catalog.endpoint(self.profile)

    def send(self, meter: Meter) -> tuple[Reply, S]:
        """The reply, with the usage of all attempts, and the stream that it came in.

        A refusal is free. If it states the model's ceiling, or the room left in its context, `max_tokens` is lowered,
        once for each. Raises ProviderError when the provider fails for good, and whatever the meter raises.
        """
        model = (self.target.provider, self.target.base_url, self.profile.model)
        adaptable = self.profile.max_tokens == DEFAULT_MAX_TOKENS
        allowed = min(self.max_tokens, _ceilings.get(model, self.max_tokens)) if adaptable else self.max_tokens
        tried_ceiling = tried_room = False
        while True:
            try:
                outcome, stream, usage = self._with_retries(meter, allowed)
                return Reply(outcome, stream.content(), stream.model or self.profile.model, usage), stream
            except ProviderError as error:
                words = str(error.failure) if error.status in _INVALID else ""
                ceiling = failures.stated_ceiling(words)
                room = failures.stated_room(words, self.size.most_tokens, allowed)
                if ceiling and ceiling < allowed and not adaptable:
                    remedy = f"Set `max_tokens` to at most {ceiling} in the model's profile."
                    refusal = Failure(words, status=error.status, kind="settings", remedy=remedy)
                    raise failures.given_up(self.name, self.profile, refusal) from None
                if ceiling and ceiling < allowed and not tried_ceiling:
                    allowed = _ceilings[model] = ceiling
                    tried_ceiling = True
                elif room and LEAST_ROOM <= room < allowed and not tried_room:
                    allowed, tried_room = room, True
                else:
                    raise

    def _with_retries(self, meter: Meter, max_tokens: int) -> tuple[Outcome, S, Usage]:
        profile, body = self.profile, self.body(max_tokens)
        if _refused and (earlier := _refused.get(self._key(body))) and time.monotonic() < earlier[0]:
            raise failures.given_up(self.name, profile, earlier[1])
        most_usd = prices.worst_case(profile, self.size.most_tokens, max_tokens)
        sent = {"max_tokens": max_tokens, "lowered": max_tokens < self.max_tokens}
        spent, number = Usage(), 0
        while True:
            number += 1
            stream = self.stream(profile)
            with self._slot():
                if self.abandoned.is_set() or not self._reply_time():
                    return "timeout", stream, spent
                ticket = meter.reserve(most_usd and most_usd * _markups.get(profile.identity_id, 1))
                details: dict[str, JsonValue] = {**self.details, **sent, "attempt": number, "outcome": "error"}
                started, failure = time.monotonic(), None
                try:
                    outcome = details["outcome"] = self._attempt(stream, body)
                except Failure as error:
                    failure = error
                    details["error"] = failures.publishable(error, self.target)
                finally:
                    usage = _usage(profile, self.size, stream)
                    details |= _answered_by(profile, self.target, stream.model)
                    meter.settle(ticket, usage, {**details, "seconds": round(time.monotonic() - started, 3)})
            spent += usage
            if failure is None:
                return outcome, stream, spent
            if failure.status in _INVALID and failure.remedy != failures.CHECK_ACCOUNT:
                _refused[self._key(body)] = (time.monotonic() + REMEMBER_REFUSAL, failure)
            if failure.kind != "passing" or number > profile.retries or self.abandoned.is_set():
                raise failures.given_up(self.name, profile, failure, number)
            backoff = FIRST_PAUSE * 2 ** min(number - 1, 8) * random.uniform(0.5, 1)
            self.abandoned.wait(min(LONGEST_PAUSE, max(failure.retry_after, backoff)))

    def _reply_time(self) -> float:
        """How long the reply may take from its first token on."""
        return self.clock.left() if self.clock else math.inf

    def _attempt(self, stream: ReplyStream, body: dict[str, Any]) -> Outcome:
        stream.billable = False
        credentials.check(self.name, self.profile)
        try:
            with _making_client:
                client = stream.client(self.target)
        except Exception as error:
            raise Failure(f"its client could not be set up: {error}", kind="provider") from None
        if self.abandoned.is_set():
            return "timeout"
        stream.billable = True
        future = start(stream.receive(client, body, self.profile.timeout))
        try:
            if not self._came_in_time(stream, future):
                return "timeout"
        finally:
            future.cancel()
        return stream.interruption() or outcome_of(stream.content())

    def _came_in_time(self, stream: ReplyStream, future: Future[None]) -> bool:
        """Wait for the reply's end, and add it to the clock. Raises Failure when the fault is the provider's.

        Until the first token, nothing shows whether the request is being worked on or lies in a queue. That silence
        is not held against the model, and when it goes on too long, the provider has failed.
        """
        sent = time.monotonic()
        patience, setting = self.profile.timeout + _GRACE, "timeout"
        if self.clock and math.isfinite(self.clock.limit):
            patience, setting = self.clock.limit, "limits.seconds"
        while not (stream.begun or wait([future], _POLL_SECONDS).done):
            if self.abandoned.is_set():
                return False
            if time.monotonic() - sent > patience:
                remedy = f"If the server is busy, lower `concurrency`. If the model thinks so long, raise `{setting}`."
                raise NoToken(f"no token came in {patience:.0f} s", kind="provider", remedy=remedy)
        begun = time.monotonic()
        while not wait([future], _POLL_SECONDS).done:
            if self.abandoned.is_set() or time.monotonic() - begun >= self._reply_time():
                break
        if whole := future.done():
            future.result()
        if self.clock:
            self.clock.add_reply(silent=begun - sent, replying=time.monotonic() - begun)
        return whole

    @contextmanager
    def _slot(self) -> Iterator[None]:
        """Waits until fewer calls to this server are under way than the profile allows, or the call is abandoned."""
        server = (self.target.provider, self.target.base_url)
        with _slot_freed:
            while _in_flight[server] >= self.profile.concurrency and not self.abandoned.is_set():
                _slot_freed.wait(1.0)
            _in_flight[server] += 1
        try:
            yield
        finally:
            with _slot_freed:
                _in_flight[server] -= 1
                _slot_freed.notify_all()

    def _key(self, body: dict[str, Any]) -> str:
        return sha256(json.dumps([self.target.provider, self.target.base_url, self.target.secrets, body]).encode())


def _answered_by(profile: ModelProfile, target: catalog.Endpoint, model: str | None) -> dict[str, JsonValue]:
    """For the event trace: the model that the server names, and whether it is another than was asked for."""
    if not model or model == profile.deployment:
        return {}
    name = PurePosixPath(model).name if model.startswith("/") else model  # A local server may name its file.
    return {"answered_by": catalog.redact(name, target)[:100], "other_model": not same_model(profile, name)}


def same_model(profile: ModelProfile, name: str) -> bool:
    """Whether `name` is the profile's model, as an alias, a dated snapshot or a cloud's id spells it."""

    def parts(model: str) -> tuple[list[str], set[str]]:
        bare = _NOT_THE_MODEL.sub("", model.lower())
        return re.findall(r"\d+", bare), set(re.findall(r"[a-z]+", bare))

    if parts(name) == parts(profile.model):
        return True
    listed = prices.listed_name(profile)
    return listed is not None and listed == prices.listed_name(profile.replace(model=name))


def _usage(profile: ModelProfile, size: ContentSize, stream: ReplyStream) -> Usage:
    """The provider's counts. Where it never gave them, a low estimate from what was sent and received."""
    if not stream.billable:
        return Usage()
    answered = stream.model is not None or stream.received_bytes > 0
    usage = stream.reported() or Usage(input_tokens=size.least_tokens if answered else 0, partial=True)
    if usage.partial:
        usage = usage.replace(output_tokens=max(usage.output_tokens, ContentSize(stream.received_bytes).least_tokens))
    return usage.replace(calls=1, cost_usd=_cost(profile, usage, stream))


def _cost(profile: ModelProfile, usage: Usage, stream: ReplyStream) -> float | None:
    """The provider's own charge, or the price of the model and tier that served, or of those that were asked for."""
    expected = prices.cost(profile, usage, stream.long_cache_tokens)
    usd = stream.charged_usd
    if usd is None:
        served = profile.replace(model=stream.model or profile.model)
        usd = prices.cost(served, usage, stream.long_cache_tokens, prices.tier_of(stream.facts))
    if usd and expected:
        _markups[profile.identity_id] = max(usd / expected, _markups.get(profile.identity_id, 1))
    return expected if usd is None else usd
