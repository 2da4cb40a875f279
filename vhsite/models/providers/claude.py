"""Anthropic's Messages API: direct, behind a proxy, on Bedrock or on Vertex."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from vhsite.models.messages import Block, Opaque, Outcome, Text, ToolResult, ToolUse
from vhsite.models.outgoing import Outgoing, Part, byte_length
from vhsite.models.providers.credentials import Endpoint
from vhsite.models.providers.stream import CONNECT_SECONDS, Failure, ReplyStream
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKS_ADAPTIVELY = re.compile(r"claude-[a-z]+-(?:4[-.][6-9]|[5-9])(?!\d)")
_INTERRUPTIONS: dict[str | None, Outcome] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
    "refusal": "refused",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def body(profile: ModelProfile, outgoing: Outgoing) -> dict[str, Any]:
    request = outgoing.request
    messages: list[dict[str, Any]] = [
        {"role": message.role, "content": content}
        for message in request.messages
        if (content := _blocks(outgoing, message.content))
    ]
    result: dict[str, Any] = {"model": profile.model, "max_tokens": outgoing.max_tokens, "messages": messages}
    if request.system.strip():
        result["system"] = [{"type": "text", "text": request.system, **_CACHED}]
    if request.tools:
        result["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in request.tools
        ]
        # Writing to the cache costs extra, which pays only when another turn follows.
        messages[-1]["content"][-1].update(_CACHED)
    if _THINKS_ADAPTIVELY.search(profile.model):
        result["thinking"] = {"type": "adaptive"}  # As the Agent SDK does, so that controllers compare fairly.
    if profile.effort:
        result["output_config"] = {"effort": profile.effort}
    return result


def wire_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    data = base64.b64encode(part.data).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": data}}


def _blocks(outgoing: Outgoing, blocks: Iterable[Block]) -> list[dict[str, Any]]:
    wire: list[dict[str, Any]] = []
    for block in blocks:
        if isinstance(block, ToolUse):
            wire.append({"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments})
        elif isinstance(block, ToolResult):
            content = _blocks(outgoing, block.content) or [wire_part(Text("(no output)"))]
            result = {"tool_use_id": block.tool_use_id, "is_error": block.is_error, "content": content}
            wire.append({"type": "tool_result", **result})
        elif isinstance(block, Opaque):
            wire.append(dict(block.block))
        else:
            wire += map(wire_part, outgoing.parts(block))
    return wire


@cache
def _client(target: Endpoint) -> Any:
    import anthropic.resources.messages

    common: dict[str, Any] = {"base_url": target.base_url, "max_retries": 0}
    if target.provider == "bedrock":
        return anthropic.AsyncAnthropicBedrock(aws_region=target.region, api_key=target.key, **common)
    if target.provider == "vertex":
        common |= {"project_id": target.project} if target.project else {}
        return anthropic.AsyncAnthropicVertex(region=target.region or "", access_token=target.key, **common)
    common["auth_token" if target.bearer else "api_key"] = target.key
    return anthropic.AsyncAnthropic(**common)


class ClaudeStream(ReplyStream):
    def __init__(self, headers: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.events: list[dict[str, Any]] = []
        self._headers = headers
        self._blocks: dict[int, dict[str, Any]] = {}
        self._counts: dict[str, Any] = {}

    def client(self, target: Endpoint) -> Any:
        return _client(target)

    async def receive(self, client: Any, body: dict[str, Any], timeout: float) -> None:
        import anthropic

        rest = {key: value for key, value in body.items() if key not in ("model", "max_tokens", "stream")}
        try:
            events = await client.messages.create(
                model=body["model"],
                max_tokens=body["max_tokens"],
                messages=[],
                stream=True,
                # Already in wire form: this spares the SDK a walk over the whole history.
                extra_body=rest,
                extra_headers=self._headers,
                timeout=anthropic.Timeout(timeout, connect=CONNECT_SECONDS),
            )
            self.opened = True
            async with events:
                async for event in events:
                    self._take(event.to_dict(mode="json", warnings=False))
        except Exception as error:
            raise self.failure(error) from None
        if self.stop is None:
            raise Failure("the stream ended with no stop reason")
        if self.stop == "schema_enforcement_failed":
            raise Failure("the provider could not hold the reply to its schema")
        if not self.interruption() and any(_revive(block) is None for block in self._blocks.values()):
            raise Failure("a tool call's arguments were malformed JSON")

    def _take(self, event: dict[str, Any]) -> None:
        self.events.append(event)
        match event["type"]:
            case "message_start":
                self.model = event["message"].get("model")
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta" if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                block, more = self._blocks[event["index"]], event["delta"][field]
                block[field] = (block.get(field) or "") + more
                self.received_bytes += 0 if field == "signature" else byte_length(more)
            case "message_delta":
                self.stop = event["delta"].get("stop_reason")
                self._count(event.get("usage"))

    def _count(self, counts: dict[str, Any] | None) -> None:
        self._counts |= {name: value for name, value in (counts or {}).items() if value is not None}
        self.long_cache_tokens = self._counts.get("cache_creation", {}).get("ephemeral_1h_input_tokens") or 0

    def content(self) -> list[Block]:
        blocks = list(self._blocks.values())
        if blocks and (self.stop is None or self.interruption()) and blocks[-1]["type"] != "text":
            blocks.pop()
        return [block for block in map(_revive, blocks) if block is not None]

    def reported(self) -> Usage | None:
        if "input_tokens" not in self._counts:
            return None
        return Usage(
            input_tokens=self._counts["input_tokens"],
            cache_write_tokens=self._counts.get("cache_creation_input_tokens", 0),
            cache_read_tokens=self._counts.get("cache_read_input_tokens", 0),
            output_tokens=self._counts.get("output_tokens", 0),
            partial=self.stop is None,
        )

    def interruption(self) -> Outcome | None:
        return _INTERRUPTIONS.get(self.stop)


def _revive(block: dict[str, Any]) -> Block | None:
    if block["type"] == "text":
        return Text(block.get("text") or "")
    if block["type"] != "tool_use":
        return Opaque(block)
    try:
        arguments = json.loads(block["partial_json"]) if block.get("partial_json") else block.get("input") or {}
    except ValueError:
        return None
    return ToolUse(block["id"], block["name"], arguments) if isinstance(arguments, dict) else None
