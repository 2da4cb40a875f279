"""What all providers share: a reply in progress, the ways a call fails, and the thread that does the waiting."""

from __future__ import annotations

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from vhsite.errors import InfrastructureError
from vhsite.models.messages import Block, Outcome, Text, ToolUse
from vhsite.models.providers.credentials import Endpoint
from vhsite.store.base import Usage

CONNECT_SECONDS = 15.0


class ProviderError(InfrastructureError):
    """The provider gave no reply, and will not. `status` is None when there was no HTTP answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RequestTooLarge(ProviderError):
    """The conversation has outgrown what the provider takes in one request."""


class Failure(Exception):
    """One attempt failed. Its text is not yet fit to publish."""

    def __init__(self, message: str, *, status: int | None = None, retry_after: float = 0, final: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.final = final or (status is not None and status < 500 and status not in (408, 409, 429))


class ReplyStream(ABC):
    """One attempt's reply. It is filled as events arrive, so what came before a failure is still known."""

    def __init__(self) -> None:
        self.model: str | None = None
        self.stop: str | None = None
        self.billable = True
        """False once it is certain that the provider did no work."""
        self.opened = False
        """The provider has begun to answer."""
        self.received_bytes = 0
        self.long_cache_tokens = 0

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

    @abstractmethod
    def interruption(self) -> Outcome | None:
        """`cut_off` or `refused`, when the stop reason means one of them."""

    def failure(self, error: Exception) -> Failure:
        """What an SDK's exception means. Both SDKs name theirs alike."""
        response = getattr(error, "response", None)
        if (status := getattr(error, "status_code", 0)) >= 300 and response is not None:
            self.billable = False
            body = getattr(error, "body", None)
            final = "insufficient_quota" in str(body)
            return Failure(
                f"HTTP {status}: {_words(body)}", status=status, retry_after=_wait(response.headers), final=final
            )
        if (body := getattr(error, "body", None)) is not None:
            return Failure(f"the stream ended in an error: {_words(body)}")
        root = error.__cause__ or error
        cause = type(root).__name__
        if not self.opened:
            if not hasattr(error, "request") or type(root).__module__.startswith(("google.auth", "botocore")):
                self.billable = False
                return Failure(f"the request could not be made: {_words(str(root))}", final=True)
            if cause.startswith(("Connect", "Proxy", "Unsupported", "Pool")):
                self.billable = False
                return Failure(f"no connection could be made ({cause})")
        elif isinstance(error, ValueError | LookupError | AttributeError | TypeError):
            return Failure("the reply was malformed")
        return Failure(f"the connection {'went silent' if 'Timeout' in cause else 'was dropped'} ({cause})")


def outcome_of(content: list[Block]) -> Outcome:
    """Of a reply that ran to its own end."""
    if any(isinstance(block, ToolUse) for block in content):
        return "tool_use"
    return "ok" if any(isinstance(block, Text) and block.text.strip() for block in content) else "empty"


def _words(body: object) -> str:
    while isinstance(body, dict | list) and body:
        body = body[0] if isinstance(body, list) else body.get("error") or body.get("message") or str(body)
    return " ".join(str(body or "no explanation").split())


def _wait(headers: Any) -> float:
    try:
        return max(0.0, float(headers.get("retry-after", 0)))
    except ValueError:
        return 0.0


_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()


def start(work: Coroutine[Any, Any, None]) -> Future[None]:
    """Run on the one event loop that owns every connection. Unlike a blocking read, it can be cancelled at once."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="vhsite-models", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)
