"""OpenAI's chat completions, which Gemini and most local servers also speak."""

from __future__ import annotations

import base64
import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from vhsite.models.messages import Block, Image, Message, Opaque, Outcome, Text, ToolResult, ToolUse
from vhsite.models.outgoing import Outgoing, Part, byte_length
from vhsite.models.providers.credentials import Endpoint
from vhsite.models.providers.stream import CONNECT_SECONDS, Failure, ReplyStream
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

# OpenAI's own models refuse `max_tokens`; several other servers ignore its successor.
_OPENAI_MODEL = re.compile(r"(?:gpt-|o)\d")


def body(profile: ModelProfile, outgoing: Outgoing) -> dict[str, Any]:
    request = outgoing.request
    messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}] if request.system.strip() else []
    for message in request.messages:
        messages += [_assistant(message)] if message.role == "assistant" else _user(outgoing, message)
    cap = "max_completion_tokens" if _OPENAI_MODEL.match(profile.model) else "max_tokens"
    result: dict[str, Any] = {"model": profile.model, "messages": messages, cap: outgoing.max_tokens}
    if request.tools:
        result["tools"] = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.schema}}
            for t in request.tools
        ]
    if profile.effort:
        result["reasoning_effort"] = profile.effort
    return result


def _assistant(message: Message) -> dict[str, Any]:
    extras = {b.block.get("call"): b.block.get("extra", {}) for b in message.content if isinstance(b, Opaque)}
    calls = [
        {"id": b.id, "type": "function", "function": {"name": b.name, "arguments": json.dumps(b.arguments)}}
        | extras.get(b.id, {})
        for b in message.content
        if isinstance(b, ToolUse)
    ]
    text = _text(message.content)
    return {"role": "assistant", **({"content": text or None, "tool_calls": calls} if calls else {"content": text})}


def _user(outgoing: Outgoing, message: Message) -> list[dict[str, Any]]:
    """A tool's message can hold only text here, so its images follow in a message from the user."""
    messages: list[dict[str, Any]] = []
    parts: list[Part] = []
    for block in message.content:
        if isinstance(block, ToolResult):
            text = ("Error: " if block.is_error else "") + (_text(block.content) or "(no output)")
            messages.append({"role": "tool", "tool_call_id": block.tool_use_id, "content": text})
            for image in (item for item in block.content if isinstance(item, Image)):
                parts += [Text(f"[{image.label}, from tool call {block.tool_use_id}]"), *outgoing.parts(image)]
        elif isinstance(block, Text | Image):
            parts += outgoing.parts(block)
    return [*messages, {"role": "user", "content": [_wire_part(part) for part in parts]}] if parts else messages


def _wire_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    url = f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _text(blocks: Iterable[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


@cache
def _client(target: Endpoint) -> Any:
    import openai.resources.chat

    return openai.AsyncOpenAI(api_key=target.key or "none", base_url=target.base_url, max_retries=0)


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""
    extra: dict[str, Any] = field(default_factory=dict)
    """Gemini signs its tool calls here, and wants the signature back."""

    def blocks(self) -> list[Block]:
        try:
            arguments = json.loads(self.arguments or "{}")
        except ValueError:
            return []
        if not isinstance(arguments, dict):
            return []
        signature = [Opaque({"call": self.id, "extra": self.extra})] if self.extra else []
        return [ToolUse(self.id, self.name, arguments), *signature]


class ChatStream(ReplyStream):
    def __init__(self) -> None:
        super().__init__()
        self._text: list[str] = []
        self._refusal: list[str] = []
        self._calls: list[_Call] = []
        self._open_calls: dict[int | None, _Call] = {}
        self._counts: dict[str, Any] = {}

    def client(self, target: Endpoint) -> Any:
        return _client(target)

    async def receive(self, client: Any, body: dict[str, Any], timeout: float) -> None:
        import openai

        try:
            chunks = await client.chat.completions.create(
                model=body["model"],
                messages=[],
                stream=True,
                stream_options={"include_usage": True},
                extra_body=body,
                timeout=openai.Timeout(timeout, connect=CONNECT_SECONDS),
            )
            self.opened = True
            async with chunks:
                async for chunk in chunks:
                    self._take(chunk.to_dict(mode="json", warnings=False))
        except Exception as error:
            raise self.failure(error) from None
        if self.stop in (None, "error"):
            raise Failure("the stream ended with no stop reason")
        if not self.interruption() and not all(call.blocks() for call in self._calls):
            raise Failure("a tool call's arguments were malformed JSON")

    def _take(self, chunk: dict[str, Any]) -> None:
        self.model = chunk.get("model") or self.model
        self._counts = chunk.get("usage") or self._counts
        for choice in (chunk.get("choices") or [])[:1]:
            self.stop = choice.get("finish_reason") or self.stop
            delta = choice.get("delta") or {}
            self._text.append(delta.get("content") or "")
            self._refusal.append(delta.get("refusal") or "")
            self.received_bytes += byte_length(self._text[-1] + (delta.get("reasoning_content") or ""))
            for piece in delta.get("tool_calls") or []:
                self._take_call(piece)

    def _take_call(self, piece: dict[str, Any]) -> None:
        # Some servers give every call the same index, or none; a new id then tells them apart.
        call = self._open_calls.get(piece.get("index"))
        if call is None or (piece.get("id") and piece["id"] != call.id):
            call = self._open_calls[piece.get("index")] = _Call(piece.get("id") or f"call_{secrets.token_hex(8)}")
            self._calls.append(call)
        function = piece.get("function") or {}
        call.name = function.get("name") or call.name
        call.arguments += function.get("arguments") or ""
        self.received_bytes += byte_length(function.get("arguments") or "")
        if piece.get("extra_content"):
            call.extra = {"extra_content": piece["extra_content"]}

    def content(self) -> list[Block]:
        text = "".join(self._text) or "".join(self._refusal)
        calls = self._calls[:-1] if self.stop is None or self.interruption() else self._calls
        return [*([Text(text)] if text else []), *(block for call in calls for block in call.blocks())]

    def reported(self) -> Usage | None:
        if not (prompt := self._counts.get("prompt_tokens")):
            return None
        details = self._counts.get("prompt_tokens_details") or {}
        read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        # Gemini leaves thinking out of `completion_tokens`, though it is in the total and on the bill.
        output = max(self._counts.get("completion_tokens") or 0, (self._counts.get("total_tokens") or 0) - prompt)
        return Usage(
            input_tokens=max(0, prompt - read - written),
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output,
            partial=self.stop is None,
        )

    def interruption(self) -> Outcome | None:
        if (self.stop or "").startswith("content_filter") or any(self._refusal):
            return "refused"
        return "cut_off" if self.stop == "length" else None
