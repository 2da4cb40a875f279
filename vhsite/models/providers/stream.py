"""What all providers share: a reply in progress, how it may end, and the thread that does the waiting."""

from __future__ import annotations

import asyncio
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from vhsite.models.messages import Block, Outcome, Text, ToolUse
from vhsite.models.providers import failures
from vhsite.models.providers.catalog import Endpoint
from vhsite.models.providers.failures import Failure
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

T = TypeVar("T")

CONNECT_SECONDS = 15.0
FILTERED = "content_filter"
"""The stop reason of a reply that a content filter blocked."""

# Every provider's stop reasons, in lower case. One that is not here is never taken for a normal end.
_NORMAL_STOPS = {
    *("end_turn", "stop_sequence", "tool_use"),
    *("stop", "tool_calls", "function_call", "completed", "eos", "eos_token", "tool_call"),
}
_INTERRUPTIONS: dict[str, Outcome] = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "pause_turn"), "cut_off"),
    **dict.fromkeys(("length", "model_length", "max_output_tokens", "continuation"), "cut_off"),
    **dict.fromkeys(("refusal", FILTERED, "language"), "refused"),
    **dict.fromkeys(("malformed_function_call", "unexpected_tool_call", "function_call_filter"), "malformed"),
    "too_many_tool_calls": "malformed",
}
_PASSING_STOPS = {
    *("error", "failed", "abort", "insufficient_system_resource", "schema_enforcement_failed"),
    *("other", "image_other", "malformed_response"),
}


class ReplyStream(ABC):
    """One attempt's reply. It is filled as events arrive, so what came before a failure is still known."""

    def __init__(self, profile: ModelProfile) -> None:
        self.profile = profile
        self.model: str | None = None
        """Known once the provider has begun a message."""
        self.stop: str | None = None
        self.billable = True
        """False once it is certain that the provider did no work."""
        self.opened = False
        """The provider has accepted the request."""
        self.begun = False
        """The model is at work: it has begun a block of its reply, if only one of hidden reasoning."""
        self.whole = False
        """The reply came to its own end, with its final counts."""
        self.received_bytes = 0
        """Of text, reasoning and tools' arguments."""
        self.long_cache_tokens = 0
        self.facts: dict[str, Any] = {}
        """What the provider says beside the reply, such as the tier that served it."""
        self.charged_usd: float | None = None
        """The call's cost, where the provider states it."""

    @abstractmethod
    def client(self, target: Endpoint) -> Any:
        """The SDK's client, made once. The first takes seconds to import, so never ask on the event loop."""

    @abstractmethod
    async def receive(self, client: Any, body: dict[str, Any], timeout: float) -> None:
        """Send the request and read the reply to its end, or raise Failure."""

    @abstractmethod
    def content(self) -> list[Block]:
        """Whole blocks, and text as far as it came."""

    @abstractmethod
    def reported(self) -> Usage | None:
        """The provider's own counts so far; `partial` until they are final."""

    def usage_of(self, prompt: int | None, read: int | None, written: int | None, output: int | None) -> Usage | None:
        """The usage from the counts of a provider whose `prompt` includes the cache's. None until it has one."""
        read, written = read or 0, written or 0
        usage = Usage(cache_read_tokens=read, cache_write_tokens=written, output_tokens=output or 0)
        return usage.replace(input_tokens=max(0, prompt - read - written), partial=not self.whole) if prompt else None

    def interruption(self) -> Outcome | None:
        """`cut_off`, `refused` or `malformed`, when the stop reason means one of them."""
        return _INTERRUPTIONS.get(self._plain_stop())

    def ended_early(self) -> bool:
        """Whether the stop reason is known to mean anything but a normal end."""
        return self._plain_stop() in _PASSING_STOPS or self.interruption() is not None

    def check_stop(self) -> None:
        """Raise unless the stop reason shows that the reply, whole or not, is the model's own."""
        stop = self._plain_stop()
        if not stop:
            raise Failure("the stream ended with no stop reason")
        if stop in _PASSING_STOPS:
            raise Failure(f"the provider broke off the reply ({stop})")
        if stop not in _NORMAL_STOPS and stop not in _INTERRUPTIONS:
            raise Failure(f"the reply ended for a reason that vhsite does not know ({self.stop})", kind="provider")

    def stated_error(
        self, status: int | None, body: object, headers: Mapping[str, str] | None = None
    ) -> Failure | None:
        """What an error that the provider sent means. None for a content filter's block, which ends the reply."""
        if self.model is None:
            self.billable = False
        if failures.is_content_filter(body):
            self.stop = FILTERED
            return None
        return failures.classify(status, body, headers)

    def broken(self, error: BaseException) -> Failure:
        """What an exception means when the provider sent no error."""
        chain = [error]
        while (earlier := chain[-1].__cause__) is not None:
            chain.append(earlier)
        transport = _transport_error(chain)
        if transport is None and self.opened:
            return Failure("the reply was malformed")
        if transport is None:
            self.billable = False
            return Failure(f"the request could not be made: {failures.words_of(str(chain[-1]))}", kind="provider")
        cause = type(transport).__name__
        if not self.opened and cause.startswith(("Connect", "Proxy", "Unsupported", "Pool")):
            self.billable = False
            return Failure(f"no connection could be made ({cause})")
        return Failure(f"the connection {'went silent' if 'Timeout' in cause else 'was dropped'} ({cause})")

    def _plain_stop(self) -> str:
        """The stop reason without the detail that Gemini's chat completions add after a colon."""
        return (self.stop or "").partition(":")[0].lower()


class RelayedStream(ReplyStream):
    """A reply that can be handed on to the program that asked for it."""

    def __init__(self, profile: ModelProfile) -> None:
        super().__init__(profile)
        self.events: list[dict[str, Any]] = []
        """As the provider sent them."""

    @abstractmethod
    def message(self) -> dict[str, Any]:
        """The reply as the provider would have given it unstreamed."""


def _transport_error(chain: list[BaseException]) -> BaseException | None:
    """Among an exception and its causes, the one that tells of the connection to the provider."""
    modules = [type(link).__module__ for link in chain]
    if any(module.startswith(("google.auth", "botocore")) for module in modules):
        return None  # Signing in to a cloud failed.
    from_http = [link for link, module in zip(chain, modules, strict=True) if module.startswith("httpx")]
    from_sdk = [link for link in chain if type(link).__name__ == "APIConnectionError"]
    return next(iter(from_http + from_sdk), None)


def tool_use(call_id: str, name: str, written: str) -> ToolUse:
    """A tool call from its arguments as the model wrote them."""
    try:
        arguments = json.loads(written or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if isinstance(arguments, dict):
        return ToolUse(call_id, name, arguments)
    return ToolUse(call_id, name, {}, malformed=written)


def outcome_of(content: list[Block]) -> Outcome:
    """The outcome of a reply that ran to its own end."""
    if any(isinstance(block, ToolUse) for block in content):
        return "tool_use"
    return "ok" if any(isinstance(block, Text) and block.text.strip() for block in content) else "empty"


_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run on the one event loop that owns every connection. Unlike a blocking read, it can be cancelled at once."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="vhsite-models", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)
