"""`Models`, through which tasks and controllers call an experiment's model profiles."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from vhsite.errors import VhsiteError, suggestion
from vhsite.models import records
from vhsite.models.clock import Clock
from vhsite.models.delivery import Delivery
from vhsite.models.messages import Reply, Request
from vhsite.models.meter import Meter
from vhsite.models.outgoing import ContentSize, Outgoing, byte_length, text_of
from vhsite.models.providers import claude, pydantic_calls
from vhsite.models.providers.catalog import api_of, base_url, is_claude
from vhsite.models.providers.failures import USE_RESPONSES, ProviderError, SettingsRefused
from vhsite.models.providers.stream import ReplyStream, outcome_of
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

SIMULATED = "simulated"
"""The model's name in every reply of a dry run."""

_moved: set[tuple[str | None, str, bool]] = set()
"""The kinds of request that a server wants on the Responses API, so that this process is refused only once."""


class Models:
    """Calls an experiment's model profiles by name. Safe to use from several threads."""

    def __init__(
        self,
        profiles: Mapping[str, ModelProfile],
        meter: Meter,
        *,
        simulated: bool = False,
        memo: MutableMapping[str, str] | None = None,
        replicate: int = 1,
    ) -> None:
        """With a `memo`, whole replies are kept by the hash of profile and request, and not paid for again.

        Each `replicate` after the first adds one to a profile's seed.
        """
        self.replicate = replicate
        self.profiles = profiles
        self.meter = meter
        self.simulated = simulated
        self.memo = memo
        self.failures: list[ProviderError] = []
        """Of the calls that got no reply, whatever their callers then made of it."""
        self._clock: Clock | None = None

    @contextmanager
    def timed_by(self, clock: Clock) -> Iterator[None]:
        """Within the block, the replies to calls from any thread count on this clock, and end with its time."""
        earlier, self._clock = self._clock, clock
        try:
            with clock.in_use():
                yield
        finally:
            self._clock = earlier

    def has(self, profile: str) -> bool:
        return profile in self.profiles

    def call(self, profile: str, request: Request) -> Reply:
        """Raises InfrastructureError when the provider fails for good, and whatever the meter raises."""
        clock = self._clock
        with clock.stopped() if clock else nullcontext():
            try:
                return self._answer(profile, request, clock)
            except ProviderError as error:
                self.failures.append(error)
                raise

    def _answer(self, profile: str, request: Request, clock: Clock | None) -> Reply:
        outgoing = Outgoing(self.as_sent(profile), request)
        key = self._key(profile, outgoing) if self.memo is not None else ""
        if self.memo is not None and (kept := records.recall(self.memo.get(key, ""), outgoing.images)):
            return kept
        reply = self._simulate(profile, outgoing, clock) if self.simulated else self._send(profile, outgoing, clock)
        if self.memo is not None and reply.outcome in ("ok", "tool_use"):
            self.memo[key] = records.keep(reply)
        return reply

    def forget(self, profile: str, request: Request) -> None:
        """Drop a kept reply that proved useless, so that the question can be asked afresh."""
        if self.memo is not None:
            self.memo.pop(self._key(profile, Outgoing(self.as_sent(profile), request)), None)

    def _key(self, name: str, outgoing: Outgoing) -> str:
        return records.memo_key(self.as_sent(name), outgoing.request, outgoing.images, simulated=self.simulated)

    def _send(self, name: str, outgoing: Outgoing, clock: Clock | None) -> Reply:
        """Send on the profile's API, and again on the Responses API if the server says that only there is it served.

        A profile that names its API is left to it, and so is one with a seed, which the Responses API lacks.
        """
        profile, send = self.as_sent(name), partial(self._send_as, name, outgoing, clock)
        if profile.provider != "openai" or profile.api or profile.seed is not None:
            return send(profile)
        kind = (base_url(profile), profile.identity_id, bool(outgoing.request.tools))
        refusal = None
        if kind not in _moved:
            try:
                return send(profile)
            except SettingsRefused as error:
                if error.failure is None or error.failure.remedy != USE_RESPONSES:
                    raise
                refusal = error
        try:
            reply = send(profile.replace(api="responses"))
        except SettingsRefused as error:
            if refusal and error.status in (404, 405):  # A gateway that passed the advice on, but has no such API.
                raise refusal from None
            raise
        _moved.add(kind)
        return reply

    def _send_as(self, name: str, outgoing: Outgoing, clock: Clock | None, profile: ModelProfile) -> Reply:
        body = partial(claude.body if is_claude(profile) else pydantic_calls.body, profile, outgoing)
        stream: type[ReplyStream] = claude.ClaudeStream if is_claude(profile) else pydantic_calls.PydanticStream
        details = {**_details(name, profile.model, outgoing), "seed": profile.seed, "api": api_of(profile)}
        delivery = Delivery(name, profile, body, stream, outgoing.size, outgoing.max_tokens, details, clock)
        reply, _ = delivery.send(self.meter)
        return replace(reply, images=outgoing.images) if reply.usage.calls or reply.outcome == "refused" else reply

    def as_sent(self, name: str) -> ModelProfile:
        """The profile of this name, with this replicate's seed."""
        if name not in self.profiles:
            raise VhsiteError(f"There is no model profile named '{name}'. {suggestion(name, self.profiles)}")
        profile = self.profiles[name]
        return profile if profile.seed is None else profile.replace(seed=profile.seed + self.replicate - 1)

    def _simulate(self, name: str, outgoing: Outgoing, clock: Clock | None) -> Reply:
        request, started = outgoing.request, time.monotonic()
        if clock and not clock.left():
            return Reply("timeout", (), SIMULATED, Usage())
        ticket = self.meter.reserve(0.0)
        usage, outcome = Usage(), "error"
        try:
            content = list(request.simulate(request)) if request.simulate else []
            output = ContentSize(byte_length(text_of(content))).likely_tokens
            usage = Usage(calls=1, input_tokens=outgoing.size.likely_tokens, output_tokens=output)
            reply = Reply(outcome_of(content), content, SIMULATED, usage, outgoing.images)
            outcome = reply.outcome
            if clock:
                clock.add_reply(silent=0.0, replying=time.monotonic() - started)
            return reply
        finally:
            self.meter.settle(ticket, usage, {**_details(name, SIMULATED, outgoing), "outcome": outcome})


def _details(name: str, model: str, outgoing: Outgoing) -> dict[str, JsonValue]:
    """A call's entry in the event trace. Earlier entries have already listed the images of a conversation's history."""
    images = to_jsonable_python(outgoing.new_images)
    return {"purpose": outgoing.request.purpose, "profile": name, "model": model, "images": images}
