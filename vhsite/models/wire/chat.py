"""OpenAI's chat completions, which most other servers imitate."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from vhsite.models.messages import Block, Image, Message, Request, Text, ToolResult, ToolSpec
from vhsite.models.outgoing import byte_length
from vhsite.models.providers.catalog import OPENAI_MODEL, extra_fields
from vhsite.models.providers.stream import FILTERED, RelayedStream, tool_use
from vhsite.models.wire.base import EventStream, Json, Wire, given, linked, picture, reasoning, without_tier
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

_LIMITS = ("max_completion_tokens", "max_tokens")
_LABELS = ("role", "id", "type", "name", "format")
"""The fields that a stream may repeat whole. Every other text comes in pieces."""


class ChatStream(EventStream):
    path = "/chat/completions"

    def __init__(self, profile: ModelProfile) -> None:
        super().__init__(profile)
        self._choice: Json = {"index": 0, "message": {"role": "assistant", "content": None}, "logprobs": None}

    def take(self, event: Json) -> None:
        self.facts |= {key: value for key, value in event.items() if value}
        self.model = self.facts.get("model") or self.model or self.profile.model
        for choice in event.get("choices") or []:
            delta = choice.get("delta") or {}
            written = _add(self._choice, {"message": delta, "logprobs": choice.get("logprobs")})
            self.begun, self.received_bytes = True, self.received_bytes + written
            self._choice["finish_reason"] = choice.get("finish_reason") or self._choice.get("finish_reason")
            self.stop = FILTERED if self._choice["message"].get("refusal") else self._choice["finish_reason"]
        if self.profile.provider == "openrouter":
            self.charged_usd = self.facts.get("usage", {}).get("cost")

    def message(self) -> Json:
        return self.facts | {"object": "chat.completion", "choices": [self._choice]}

    def content(self) -> list[Block]:
        return _said(self._choice["message"])

    def reported(self) -> Usage | None:
        counts = self.facts.get("usage", {})
        prompt, details = counts.get("prompt_tokens") or 0, counts.get("prompt_tokens_details") or {}
        read = details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or counts.get("cached_tokens")
        # Some servers leave reasoning out of the completion's count, but not out of the total.
        output = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt)
        return self.usage_of(prompt, read, details.get("cache_write_tokens"), output)


class Chat(Wire):
    name = "OpenAI's chat completions"
    stream = ChatStream
    path = re.compile(r"/chat/completions$")
    root = "/v1"

    def read(self, body: Json) -> Request:
        system: list[Text | Image] = []
        messages: list[Message] = []
        for message in body["messages"]:
            if message["role"] in ("system", "developer") and not messages:
                system += _parts(message["content"])
            elif message["role"] == "assistant":
                messages.append(Message("assistant", _said(message)))
            elif message["role"] == "tool":
                messages.append(Message("user", [ToolResult(message["tool_call_id"], _parts(message["content"]))]))
            else:
                messages.append(Message("user", _parts(message["content"])))
        tools = [tool[tool["type"]] for tool in body.get("tools") or [] if tool["type"] in tool]
        return Request(
            "agent",
            messages,
            "\n\n".join(part.text for part in system if isinstance(part, Text)),
            [ToolSpec(tool["name"], tool.get("description", ""), tool.get("parameters", {})) for tool in tools],
            next(filter(None, map(body.get, _LIMITS)), None),
        )

    def unmetered(self, body: Json) -> Iterator[str]:
        yield from (name for name in ("n", "best_of") if (body.get(name) or 1) != 1)
        yield from (name for name in ("web_search_options", "plugins", "audio") if body.get(name) is not None)
        yield from (tool["type"] for tool in body.get("tools") or [] if tool["type"] not in ("function", "custom"))

    def outgoing(self, profile: ModelProfile, body: Json, max_tokens: int, headers: Mapping[str, str]) -> Json:
        ours = given(
            model=profile.deployment or profile.model,
            stream=True,
            stream_options=(body.get("stream_options") or {}) | {"include_usage": True},
            temperature=profile.temperature,
            top_p=profile.top_p,
            seed=profile.seed,
            reasoning_effort=profile.effort,
        )
        ours["max_completion_tokens" if OPENAI_MODEL.match(profile.model) else "max_tokens"] = max_tokens
        theirs = {key: value for key, value in without_tier(body).items() if key not in _LIMITS}
        return theirs | ours | extra_fields(profile, "reasoning")

    def events(self, body: Json, stream: RelayedStream) -> str:
        """A program that did not ask for the usage does not expect its chunk, which has no choices."""
        asked = (body.get("stream_options") or {}).get("include_usage")
        chunks = [json.dumps(event) for event in stream.events if asked or event.get("choices")]
        return "".join(f"data: {chunk}\n\n" for chunk in (*chunks, "[DONE]"))


def _add(whole: Json, delta: Json) -> int:
    """Add a chunk's pieces to what has come so far. Returns the bytes of text that it added."""
    added = 0
    for key, piece in delta.items():
        if isinstance(piece, str) and key not in _LABELS:
            whole[key], added = (whole.get(key) or "") + piece, added + byte_length(piece)
        elif isinstance(piece, dict):
            whole[key] = whole.get(key) or {}
            added += _add(whole[key], piece)
        elif isinstance(piece, list) and key in ("tool_calls", "reasoning_details"):
            added += sum(_add(_continued(whole.setdefault(key, []), item), item) for item in piece)
        elif isinstance(piece, list):
            whole.setdefault(key, []).extend(piece)
        elif piece not in (None, ""):
            whole[key] = piece
    return added


def _continued(items: list[Json], piece: Json) -> Json:
    """The item to which a piece belongs, or a new one. Some servers give every call one index, or none."""
    for item in reversed(items):
        same = all(piece.get(key) in (None, "", item.get(key)) for key in ("id", "type"))
        if same and item.get("index") == piece.get("index"):
            return item
    items.append({})
    return items[-1]


def _said(message: Json) -> list[Block]:
    thought = message.get("reasoning_content") or message.get("reasoning")
    blocks: list[Block] = [reasoning(thought)] if thought else []
    blocks += _parts(message.get("content") or message.get("refusal"))
    for call in message.get("tool_calls") or []:
        named = call.get("function") or call["custom"]
        written = json.dumps({"input": named["input"]}) if "input" in named else named.get("arguments") or ""
        blocks.append(tool_use(call.get("id", ""), named.get("name", ""), written))
    return blocks


def _parts(content: Any) -> list[Text | Image]:
    if isinstance(content, str):
        return [Text(content)]
    return [_part(part) for part in content or []]


def _part(part: Json) -> Text | Image:
    match part:
        case {"image_url": {"url": address}}:
            return picture(address)
        case {"file": {"file_id": address}} | {"video_url": {"url": address}} | {"audio_url": {"url": address}}:
            return linked("file", address)
        case {"file": {"file_data": str(address)}} if address.startswith("http"):
            return linked("file", address)
    return Text(part.get("text", f"[{part['type']}]"))
