"""Anthropic's Messages API. Replies come through Anthropic's SDK, which also reaches Bedrock and Vertex."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from vhsite.models.messages import Block, Image, Message, Opaque, Request, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.providers import claude
from vhsite.models.wire.base import Json, Wire, linked, picture, without_tier
from vhsite.store.experiment import ModelProfile

_BILLING_BLOCK = "x-anthropic-billing-header:"
"""Claude's CLI puts this note for the provider among the blocks of the system prompt."""
_HOSTED = re.compile(r"web_search|web_fetch|code_execution|mcp_toolset|advisor")


class Messages(Wire):
    name = "Anthropic's Messages API"
    stream = claude.ClaudeStream
    path = re.compile(r"/messages(?P<count>/count_tokens)?$")
    history_fields = ("thread",)

    def read(self, body: Json) -> Request:
        texts = [block.text for block in _blocks(body.get("system")) if isinstance(block, Text)]
        return Request(
            "agent",
            [
                Message("assistant" if message["role"] == "assistant" else "user", _blocks(message["content"]))
                for message in body["messages"]
            ],
            "\n\n".join(text for text in texts if not text.startswith(_BILLING_BLOCK)),
            [
                ToolSpec(tool.get("name", ""), tool.get("description", ""), tool.get("input_schema", {}))
                for tool in body.get("tools") or []
            ],
            body.get("max_tokens"),
        )

    def unmetered(self, body: Json) -> Iterator[str]:
        yield from (tool["type"] for tool in body.get("tools") or [] if _HOSTED.match(tool.get("type") or ""))
        yield from filter(body.get, ("mcp_servers", "container"))

    def outgoing(self, profile: ModelProfile, body: Json, max_tokens: int, headers: Mapping[str, str]) -> Json:
        wanted = ("anthropic-beta", "anthropic-version") if profile.provider == "anthropic" else ("anthropic-beta",)
        passed = {header: headers[header] for header in wanted if header in headers}
        ours: Json = {"model": profile.model, "max_tokens": max_tokens, claude.HEADERS: passed}
        if profile.effort:
            ours["output_config"] = (body.get("output_config") or {}) | {"effort": profile.effort}
        return claude.with_settings(profile, without_tier(body) | ours)


def _blocks(content: Any) -> list[Block]:
    return [Text(content)] if isinstance(content, str) else [_block(block) for block in content or []]


def _block(block: Json) -> Block:
    match block:
        case {"type": "text"}:
            return Text(block["text"])
        case {"type": "image", "source": {"data": data} | {"url": data}}:
            return picture(data)
        case {"source": {"url": address} | {"file_id": address}}:
            return linked("picture" if block["type"] == "image" else "file", address)
        case {"type": "tool_use"}:
            return ToolUse(block["id"], block["name"], block["input"])
        case {"type": "tool_result"}:
            inner = [item for item in _blocks(block.get("content")) if isinstance(item, Text | Image)]
            return ToolResult(block["tool_use_id"], inner, bool(block.get("is_error")))
        case {"type": "thinking" | "redacted_thinking"}:
            return Opaque(block)
    return Text(f"[{block['type']}]")
