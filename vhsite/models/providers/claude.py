"""Anthropic's Messages API: direct, behind a proxy, on Bedrock or on Vertex."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from vhsite.models.images import EARLIER_CLAUDE
from vhsite.models.messages import Block, Opaque, Text, ToolResult, ToolUse
from vhsite.models.outgoing import Outgoing, Part, byte_length
from vhsite.models.providers.catalog import Endpoint, extra_fields
from vhsite.models.providers.stream import CONNECT_SECONDS, RelayedStream, tool_use
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

HEADERS = "extra_headers"
"""The key under which a body may hold HTTP headers that belong to it alone."""

_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKS_ADAPTIVELY = re.compile(r"claude-[a-z]+-(?:4[-.][6-9]|[5-9])(?!\d)")
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def body(profile: ModelProfile, outgoing: Outgoing, max_tokens: int) -> dict[str, Any]:
    request = outgoing.request
    messages: list[dict[str, Any]] = [
        {"role": message.role, "content": content}
        for message in request.messages
        if (content := _blocks(outgoing, message.content))
    ]
    result: dict[str, Any] = {"model": profile.model, "max_tokens": max_tokens, "messages": messages}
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
    return with_settings(profile, result)


def with_settings(profile: ModelProfile, request: Mapping[str, Any]) -> dict[str, Any]:
    """A request, whoever composed it, with the profile's sampling settings and extra fields."""
    result = dict(request)
    if profile.temperature is not None:
        result["temperature"] = profile.temperature
    if profile.top_p is not None:
        result["top_p"] = profile.top_p
    if profile.provider == "bedrock" and EARLIER_CLAUDE.search(profile.model):
        result["anthropic_version"] = "bedrock-2023-05-31"  # Bedrock takes the SDK's version only from 4.7 on.
    return result | extra_fields(profile, "output_config")


def refused_settings(profile: ModelProfile) -> dict[str, str]:
    """The settings that the model refuses, each with the reason."""
    refused = {"seed": "Anthropic's API has none. Take it out"}
    if not _THINKS_ADAPTIVELY.search(profile.model):
        return refused
    if not EARLIER_CLAUDE.search(profile.model):
        reason = f"{profile.model} takes no sampling settings. Take it out"
    elif profile.extra_body.get("thinking") != {"type": "disabled"}:
        remedy = 'Take it out, or set extra_body = { thinking = { type = "disabled" } }'
        reason = f"{profile.model} refuses it while it thinks. {remedy}"
    else:
        return refused
    return refused | dict.fromkeys(("temperature", "top_p"), reason)


def wire_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    data = base64.b64encode(part.data).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": data}}


def _blocks(outgoing: Outgoing, blocks: Iterable[Block]) -> list[dict[str, Any]]:
    wire: list[dict[str, Any]] = []
    for block in blocks:
        if isinstance(block, ToolUse):
            wire.append({"type": "tool_use", "id": block.id, "name": block.name, "input": block.sent_back})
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

    common: dict[str, Any] = {"base_url": target.base_url, "max_retries": 0, "default_headers": dict(target.headers)}
    if target.provider == "bedrock":
        return anthropic.AsyncAnthropicBedrock(aws_region=target.region, api_key=target.key, **common)
    if target.provider == "vertex":
        common |= {"project_id": target.project} if target.project else {}
        return anthropic.AsyncAnthropicVertex(region=target.region or "", access_token=target.key, **common)
    common["auth_token" if target.bearer else "api_key"] = target.key
    return anthropic.AsyncAnthropic(**common)


class ClaudeStream(RelayedStream):
    def __init__(self, profile: ModelProfile) -> None:
        super().__init__(profile)
        self._blocks: dict[int, dict[str, Any]] = {}

    def client(self, target: Endpoint) -> Any:
        return _client(target)

    async def receive(self, client: Any, body: dict[str, Any], timeout: float) -> None:
        import anthropic

        rest = {key: value for key, value in body.items() if key not in ("model", "max_tokens", "stream", HEADERS)}
        try:
            events = await client.messages.create(
                model=body["model"],
                max_tokens=body["max_tokens"],
                messages=[],
                stream=True,
                # Already in wire form: this spares the SDK a walk over the whole history.
                extra_body=rest,
                extra_headers=body.get(HEADERS),
                timeout=anthropic.Timeout(timeout, connect=CONNECT_SECONDS),
            )
            self.opened = True
            async with events:
                async for event in events:
                    self._take(event.to_dict(mode="json", warnings=False))
        except anthropic.APIStatusError as error:
            status = error.status_code if error.status_code >= 300 else None
            if failure := self.stated_error(status, error.body, error.response.headers):
                raise failure from None
        except Exception as error:
            raise self.broken(error) from None
        self.check_stop()

    def _take(self, event: dict[str, Any]) -> None:
        self.events.append(event)
        match event["type"]:
            case "message_start":
                self.model = event["message"].get("model")
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self.begun = True
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta" if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                block, more = self._blocks[event["index"]], event["delta"][field]
                block[field] = (block.get(field) or "") + more
                self.received_bytes += 0 if field == "signature" else byte_length(more)
            case "content_block_delta" if citation := event["delta"].get("citation"):
                block = self._blocks[event["index"]]
                block["citations"] = [*(block.get("citations") or []), citation]
            case "message_delta":
                self.stop = event["delta"].get("stop_reason")
                self.whole = self.stop is not None
                self._count(event.get("usage"))

    def _count(self, counts: dict[str, Any] | None) -> None:
        self.facts |= {name: value for name, value in (counts or {}).items() if value is not None}
        self.long_cache_tokens = self.facts.get("cache_creation", {}).get("ephemeral_1h_input_tokens") or 0

    def message(self) -> dict[str, Any]:
        whole: dict[str, Any] = {}
        for event in self.events:
            whole |= event.get("message") or (event["delta"] if event["type"] == "message_delta" else {})
        blocks = [dict(block) for block in self._blocks.values()]
        for block in blocks:
            if written := block.pop("partial_json", None):
                block["input"] = tool_use("", "", written).arguments
        return whole | {"content": blocks, "usage": self.facts}

    def content(self) -> list[Block]:
        blocks = list(self._blocks.values())
        if blocks and (self.stop is None or self.interruption()) and blocks[-1]["type"] != "text":
            blocks.pop()
        return [_revive(block) for block in blocks]

    def reported(self) -> Usage | None:
        if "input_tokens" not in self.facts:
            return None
        return Usage(
            input_tokens=self.facts["input_tokens"],
            cache_write_tokens=self.facts.get("cache_creation_input_tokens", 0),
            cache_read_tokens=self.facts.get("cache_read_input_tokens", 0),
            output_tokens=self.facts.get("output_tokens", 0),
            partial=not self.whole,
        )


def _revive(block: dict[str, Any]) -> Block:
    if block["type"] == "text":
        return Text(block.get("text") or "")
    if block["type"] != "tool_use":
        return Opaque(block)
    if block.get("partial_json"):
        return tool_use(block["id"], block["name"], block["partial_json"])
    return ToolUse(block["id"], block["name"], block.get("input") or {})
