"""OpenAI's Responses API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from vhsite.models.messages import Block, Image, Message, Request, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.outgoing import byte_length
from vhsite.models.providers.catalog import extra_fields
from vhsite.models.providers.stream import FILTERED, tool_use
from vhsite.models.wire.base import (
    EventStream,
    Json,
    Wire,
    given,
    linked,
    picture,
    reasoning,
    whole_replies,
    without_tier,
)
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

_HOSTED = re.compile(r"web_search|file_search|code_interpreter|image_generation|mcp$")


class ResponsesStream(EventStream):
    path = "/responses"

    def __init__(self, profile: ModelProfile) -> None:
        super().__init__(profile)
        self._items: list[Json] = []

    def error_in(self, event: Json) -> object:
        return (event.get("response") or {}).get("error") or super().error_in(event)

    def take(self, event: Json) -> None:
        kind = event["type"]
        self.begun = self.begun or kind == "response.output_item.added"
        if isinstance(event.get("delta"), str):
            self.received_bytes += byte_length(event["delta"])
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        if "response" in event:
            self.facts = event["response"]
            self.model = self.facts.get("model") or self.profile.model
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            reason = (self.facts.get("incomplete_details") or {}).get("reason") or kind.partition(".")[2]
            parts = (part for item in self.message()["output"] for part in item.get("content") or [])
            self.stop = FILTERED if any(part["type"] == "refusal" for part in parts) else reason

    def message(self) -> Json:
        return self.facts | {"output": self.facts.get("output") or self._items}

    def content(self) -> list[Block]:
        return [block for item in self.message()["output"] for block in _blocks(item)]

    def reported(self) -> Usage | None:
        counts = self.facts.get("usage") or {}
        cache = counts.get("input_tokens_details") or {}
        read, written = cache.get("cached_tokens"), cache.get("cache_write_tokens")
        return self.usage_of(counts.get("input_tokens"), read, written, counts.get("output_tokens"))


class Responses(Wire):
    name = "OpenAI's Responses API"
    stream = ResponsesStream
    path = re.compile(r"/responses(?P<count>/input_tokens)?$")
    root = "/v1"
    history_fields = ("previous_response_id",)

    def read(self, body: Json) -> Request:
        system = _parts(body.get("instructions"))
        messages: list[Message] = []
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        for item in items:
            kind, role = item.get("type") or "message", item.get("role")
            if kind == "message" and role in ("system", "developer") and not messages:
                system += _parts(item["content"])
            else:
                from_model = role == "assistant" or kind == "reasoning" or kind.endswith("_call")
                messages.append(Message("assistant" if from_model else "user", _blocks(item)))
        prompt = "\n\n".join(part.text for part in system if isinstance(part, Text))
        tools = list(_specs(body.get("tools") or []))
        return Request("agent", whole_replies(messages), prompt, tools, body.get("max_output_tokens"))

    def unmetered(self, body: Json) -> Iterator[str]:
        yield from (tool["type"] for tool in body.get("tools") or [] if _HOSTED.match(tool["type"]))
        yield from filter(body.get, ("background", "conversation", "prompt"))

    def outgoing(self, profile: ModelProfile, body: Json, max_tokens: int, headers: Mapping[str, str]) -> Json:
        ours = given(
            model=profile.deployment or profile.model,
            stream=True,
            max_output_tokens=max_tokens,
            temperature=profile.temperature,
            top_p=profile.top_p,
            reasoning=(body.get("reasoning") or {}) | {"effort": profile.effort} if profile.effort else None,
        )
        return without_tier(body) | ours | extra_fields(profile, "reasoning")


def _specs(tools: list[Json], prefix: str = "") -> Iterator[ToolSpec]:
    """A tool in a namespace is named `<namespace>__<name>`, here and in its calls."""
    for tool in tools:
        name = prefix + (tool.get("name") or tool["type"])
        if tool["type"] == "namespace":
            yield from _specs(tool["tools"], f"{name}__")
        else:
            yield ToolSpec(name, tool.get("description") or "", tool.get("parameters") or {})


def _blocks(item: Json) -> list[Block]:
    """Beside functions there are tools of several types, each with a `<type>_call` and an item for its output."""
    kind = item.get("type") or "message"
    if kind == "message":
        return [*_parts(item["content"])]
    if kind == "reasoning":
        return [reasoning("\n\n".join(part["text"] for part in item.get("content") or item.get("summary") or []))]
    call_id = item.get("call_id") or item.get("id") or ""
    if kind.endswith("_output"):
        return [ToolResult(call_id, _parts(item.get("output", item.get("tools"))))]
    if not kind.endswith("_call"):
        return [linked("reply", call_id) if kind == "item_reference" else Text(f"[{kind}]")]
    name = "__".join(filter(None, (item.get("namespace"), item.get("name") or kind.removesuffix("_call"))))
    if isinstance(arguments := item.get("arguments"), str):
        return [tool_use(call_id, name, arguments)]
    others: Json = {key: item[key] for key in ("input", "action", "actions", "operation") if key in item}
    return [ToolUse(call_id, name, arguments or others)]


def _parts(content: Any) -> list[Text | Image]:
    if isinstance(content, str):
        return [Text(content)]
    return [_part(part) for part in ([content] if isinstance(content, dict) else content or [])]


def _part(part: Json) -> Text | Image:
    if part.get("image_url"):
        return picture(part["image_url"])
    if address := part.get("file_id") or part.get("file_url"):
        return linked("picture" if part["type"] in ("input_image", "computer_screenshot") else "file", address)
    if "file_data" in part:
        return Text("[file]")
    return Text(part["text"] if "text" in part else part.get("refusal") or json.dumps(part, ensure_ascii=False))
