"""What each API supplies to the relay, and the reading of a reply that comes as server-sent events."""

from __future__ import annotations

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, ClassVar, Literal

import httpx2

from vhsite.models.messages import Image, Message, Opaque, Request, Text
from vhsite.models.providers.catalog import PROVIDERS, Endpoint
from vhsite.models.providers.failures import parsed
from vhsite.models.providers.stream import CONNECT_SECONDS, RelayedStream
from vhsite.store.experiment import ModelProfile

Json = dict[str, Any]

_TIERS = ("service_tier", "serviceTier", "speed", "inference_geo", "models", "route", "fallbacks")
"""The fields that choose another model or price, which only the profile may do."""


@dataclass(frozen=True)
class Linked(Text):
    """Stands for content that a request gives by an address or an id, so that only the provider knows its size."""

    kind: Literal["picture", "file", "reply"]


class Wire(ABC):
    """One API. A method may raise LookupError, TypeError, AttributeError or ValueError for a body that is not of it."""

    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    """Found in the path of each of its requests. Its group `count` marks one that only counts tokens."""
    stream: ClassVar[type[RelayedStream]]
    root: ClassVar[str] = ""
    """What the provider's SDK expects at the end of a base URL."""
    history_fields: ClassVar[tuple[str, ...]] = ()
    """Those by which a request goes on from messages that the provider holds."""

    @abstractmethod
    def read(self, body: Json) -> Request:
        """The request's prompt, tools, messages and `max_tokens`, in the form that no provider owns."""

    @abstractmethod
    def unmetered(self, body: Json) -> Iterator[str]:
        """The names of what the request asks for whose cost cannot be known before it is sent."""

    @abstractmethod
    def outgoing(self, profile: ModelProfile, body: Json, max_tokens: int, headers: Mapping[str, str]) -> Json:
        """The request as it is passed on: streamed, and with the profile's model and settings."""

    def is_streamed(self, body: Json, path: str) -> bool:
        return bool(body.get("stream"))

    def events(self, body: Json, stream: RelayedStream) -> str:
        """A whole reply as server-sent events."""
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream.events)

    def counted(self, tokens: int) -> Json:
        """The answer to a request that only counts tokens."""
        return {"input_tokens": tokens}


def without_tier(body: Json) -> Json:
    return {key: value for key, value in body.items() if key not in _TIERS}


def given(**settings: object) -> Json:
    """Those of the settings that are not None."""
    return {name: value for name, value in settings.items() if value is not None}


def picture(encoded: str) -> Image | Text:
    """The picture in a base64 text of either alphabet, or in a data URL. For any other address, a `Linked`."""
    if re.match(r"(?!data:)\w+:", encoded):
        return linked("picture", encoded)
    return Image(base64.urlsafe_b64decode(encoded.rpartition(",")[2] + "=="))


def linked(kind: Literal["picture", "file", "reply"], address: object) -> Linked:
    return Linked(f"[The {kind} at {address!s:.200}]", kind)


def whole_replies(messages: Iterable[Message]) -> list[Message]:
    """The messages, with those of the model that follow each other as one. A history may hold a reply in pieces."""
    joined: list[Message] = []
    for role, run in groupby(messages, lambda message: message.role):
        own = list(run)
        joined += own if role == "user" else [Message(role, [block for one in own for block in one.content])]
    return joined


def reasoning(text: str) -> Opaque:
    return Opaque({"type": "reasoning", "text": text})


@cache
def _client(target: Endpoint) -> httpx2.AsyncClient:
    base = (target.base_url or PROVIDERS[target.provider].url).rstrip("/")
    if target.provider == "azure":
        base = base.removesuffix("/openai/v1") + "/openai/v1"
    key = target.key or "none"
    headers = {"x-goog-api-key": key} if target.provider == "gemini" else {"authorization": f"Bearer {key}"}
    headers |= {"content-type": "application/json"} | {name.lower(): value for name, value in target.headers}
    return httpx2.AsyncClient(
        base_url=base, headers=headers, limits=httpx2.Limits(max_connections=None), follow_redirects=True
    )


class EventStream(RelayedStream):
    """A reply that is fetched with no SDK, so that each event is kept as the provider wrote it."""

    path: ClassVar[str]
    """Below the base URL. `{model}` stands for the model's name."""

    @abstractmethod
    def take(self, event: Json) -> None:
        """Note what one event adds to the reply."""

    def error_in(self, event: Json) -> object:
        """The error that the event reports, if it does."""
        return event if event.get("error") or event.get("type") == "error" else None

    def client(self, target: Endpoint) -> httpx2.AsyncClient:
        return _client(target)

    async def receive(self, client: httpx2.AsyncClient, body: Json, timeout: float) -> None:
        patience, failure = httpx2.Timeout(timeout, connect=CONNECT_SECONDS), None
        path = self.path.format(model=self.profile.model.removeprefix("models/"))
        try:
            async with client.stream("POST", path, content=json.dumps(body), timeout=patience) as response:
                self.opened = response.is_success
                if not self.opened:
                    words = parsed((await response.aread()).decode(errors="replace"))
                    failure = self.stated_error(response.status_code, words, response.headers)
                elif error := await self._read(response):
                    failure = self.stated_error(None, error)
        except Exception as error:
            raise self.broken(error) from None
        if failure:
            raise failure
        self.check_stop()

    async def _read(self, response: httpx2.Response) -> object:
        """Take each event up to the end, or up to an error, which is returned."""
        async for sent in httpx2.EventSource(response, max_event_size=None):
            if sent.data.strip() in ("", "[DONE]"):
                continue
            event = json.loads(sent.data)
            if error := self.error_in(event):
                return error
            self.events.append(event)
            self.take(event)
        self.whole = self.stop is not None
        return None
