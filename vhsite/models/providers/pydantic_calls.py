"""Writes requests and reads replies for every provider but Anthropic, through pydantic-ai's model layer.

The library's agent and its retries are not used.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from vhsite.models.messages import Block, Image, Message, Opaque, Text, ToolResult, ToolUse
from vhsite.models.outgoing import Outgoing, Part, byte_length, encodable
from vhsite.models.providers import catalog, failures
from vhsite.models.providers.catalog import Endpoint, extra_fields
from vhsite.models.providers.failures import Failure
from vhsite.models.providers.stream import FILTERED, ReplyStream, start, tool_use
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.messages import ModelResponse, ModelResponsePart, ModelResponseStreamEvent
    from pydantic_ai.models import Model, StreamedResponse
    from pydantic_ai.usage import RequestUsage


REASONING = "reasoning"
"""The type of an opaque block that holds a whole part of reasoning."""
MARKS = "marks"
"""The type of an opaque block that holds the id and signature of the text or tool call before it."""

_LEAST_CONTEXT = 2000
"""Ollama's smallest default is 2,048 tokens."""

_receiving: ContextVar[PydanticStream] = ContextVar("receiving")


def body(profile: ModelProfile, outgoing: Outgoing, max_tokens: int) -> dict[str, Any]:
    request = outgoing.request
    tool_names = {
        block.id: block.name for message in request.messages for block in message.content if isinstance(block, ToolUse)
    }
    messages = []
    for message in request.messages:
        if message.role == "assistant":
            messages.append({"kind": "response", "parts": _response_parts(message)})
        else:
            messages.append({"kind": "request", "parts": _request_parts(outgoing, message, tool_names)})
    if request.system.strip():
        messages.insert(0, {"kind": "request", "parts": [{"part_kind": "system-prompt", "content": request.system}]})
    tools = [
        {"name": tool.name, "description": tool.description, "parameters_json_schema": tool.schema, "strict": False}
        for tool in request.tools
    ]
    return {
        "profile": profile.identity,
        "messages": messages,
        "tools": tools,
        "settings": _settings(profile, max_tokens, conversation=bool(tools)),
    }


def _settings(profile: ModelProfile, max_tokens: int, *, conversation: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "max_tokens": max_tokens,
        "temperature": profile.temperature,
        "top_p": profile.top_p,
        "seed": profile.seed,
    }
    api = catalog.api_of(profile)
    if api == "gemini":
        settings["thinking"] = False if profile.effort == "none" else profile.effort
        settings["thinking_summary"] = True
    else:
        settings["openai_reasoning_effort"] = profile.effort
        settings["extra_body"] = extra_fields(profile, "reasoning") or None
    if profile.provider == "openrouter" and "claude" in profile.model:
        # Claude caches only when asked to. Writing the history costs extra, which pays only when another turn follows.
        settings |= {"openrouter_cache_instructions": True, "openrouter_cache_messages": conversation}
    if api == "responses":
        settings["openai_store"] = False  # The provider keeps no copy; reasoning goes back encrypted.
    return {name: value for name, value in settings.items() if value is not None}


def _response_parts(message: Message) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for block in message.content:
        match block:
            case Text():
                parts.append({"part_kind": "text", "content": encodable(block.text)})
            case ToolUse():
                call = {"tool_name": block.name, "tool_call_id": block.id, "args": block.sent_back}
                parts.append({"part_kind": "tool-call", **call})
            case Opaque() if block.block.get("type") == REASONING:
                parts.append({"part_kind": "thinking", "content": block.block["text"], **block.block["marks"]})
            case Opaque() if block.block.get("type") == MARKS:
                parts[-1] |= block.block["marks"]
    return parts


def _request_parts(outgoing: Outgoing, message: Message, tool_names: Mapping[str, str]) -> list[dict[str, Any]]:
    """The tools' results, then what the user says. Most servers take only text in a result, so its images follow."""
    results: list[dict[str, Any]] = []
    said: list[Part] = []
    for block in message.content:
        if isinstance(block, Text | Image):
            said += outgoing.parts(block)
        elif isinstance(block, ToolResult):
            text = "\n".join(item.text for item in block.content if isinstance(item, Text)) or "(no output)"
            result = {
                "part_kind": "tool-return",
                "tool_name": tool_names[block.tool_use_id],
                "tool_call_id": block.tool_use_id,
                "content": encodable(f"Error: {text}" if block.is_error else text),
            }
            results.append(result)
            for image in (item for item in block.content if isinstance(item, Image)):
                said += [Text(f"[{image.label}, from tool call {block.tool_use_id}]"), *outgoing.parts(image)]
    if said:
        results.append({"part_kind": "user-prompt", "content": [_user_content(part) for part in said]})
    return results


def _user_content(part: Part) -> object:
    if isinstance(part, Text):
        return part.text
    return {"kind": "binary", "media_type": part.media_type, "data": base64.b64encode(part.data).decode()}


class _SecondRequest(Exception):
    """An SDK was about to continue a reply with a request that nobody had paid for."""


class PydanticStream(ReplyStream):
    def __init__(self, profile: ModelProfile) -> None:
        super().__init__(profile)
        self._streamed: StreamedResponse | None = None

    def client(self, target: Endpoint) -> Model:
        from vhsite.models.providers.pydantic_models import connect

        return connect(self.profile, target, _before_request, _after_headers)

    async def receive(self, client: Model, body: dict[str, Any], timeout: float) -> None:
        from vhsite.models.providers.pydantic_models import open_stream

        _receiving.set(self)
        try:
            async with open_stream(client, body) as streamed:
                self._streamed, self.model = streamed, streamed.model_name
                async for event in streamed:
                    self.begun = True
                    self.received_bytes += byte_length(_written(event))
            self._take_ending(streamed.get())
            self.whole = bool(self.stop)
        except _SecondRequest:
            self.stop = "continuation"
        except Exception as error:
            if failure := self._failure(error):
                raise failure from None
        self.check_stop()
        if self.profile.provider == "ollama" and self._streamed and self.interruption() == "cut_off":
            _check_room(self._streamed.get().usage, body["settings"]["max_tokens"])

    def content(self) -> list[Block]:
        response = self._so_far()
        if response is None:
            return []
        parts = list(response.parts)
        if parts and parts[-1].part_kind == "tool-call" and (self.stop is None or self.interruption()):
            parts.pop()
        blocks = [block for part in parts for block in _blocks(part)]
        if not blocks and (refusal := (response.provider_details or {}).get("refusal")):
            return [Text(refusal)]
        return blocks

    def reported(self) -> Usage | None:
        if (response := self._so_far()) is None:
            return None
        used = response.usage
        return self.usage_of(used.input_tokens, used.cache_read_tokens, used.cache_write_tokens, used.output_tokens)

    def _take_ending(self, response: ModelResponse) -> None:
        """Note the provider's own stop reason, since the library reports a normal end where there was none."""
        self.model, self.facts = response.model_name, response.provider_details or {}
        self.stop = FILTERED if response.finish_reason == "content_filter" else self.facts.get("finish_reason")
        if self.profile.provider == "openrouter":
            # That reason is of whichever provider is behind OpenRouter, whose own is one of a few.
            if self.stop and not self.ended_early():
                self.stop = response.finish_reason
            if "cost" in self.facts and response.usage.cost is not None:
                self.charged_usd = float(response.usage.cost)
        self.billable = self.opened  # Azure blocks a prompt with a 400, which the library turns into a reply.

    def _failure(self, error: Exception) -> Failure | None:
        from pydantic_ai import exceptions

        if not isinstance(error, exceptions.ModelAPIError):
            return self.broken(error)
        if isinstance(error, exceptions.ModelHTTPError):
            failure = self.stated_error(error.status_code, error.body or error.message, error.headers)
        elif error.in_stream:
            failure = self.stated_error(None, error.body or {"code": error.provider_error_code, "message": str(error)})
        else:
            return self.broken(error)
        # The library knows the error codes of each provider, which say more than a status.
        if failure and isinstance(error, exceptions.ModelQuotaExceededError):
            failure.kind, failure.remedy = "settings", failures.CHECK_ACCOUNT
        elif failure and isinstance(error, exceptions.ModelContextWindowExceededError):
            failure.kind, failure.remedy = "too_large", ""
        return failure

    def _so_far(self) -> ModelResponse | None:
        """The reply as it stands, read on the event loop, which may still be adding to it."""

        async def read() -> ModelResponse | None:
            return self._streamed.get() if self._streamed else None

        return start(read()).result()


def _check_room(usage: RequestUsage, max_tokens: int) -> None:
    """Raise if a reply was cut off by Ollama's context, which is small by default, and not by `max_tokens`."""
    if usage.output_tokens < max_tokens and usage.input_tokens + usage.output_tokens >= _LEAST_CONTEXT:
        words = f"the server's context left room for only {usage.output_tokens} tokens of reply"
        remedy = "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or set `max_tokens` to that room."
        raise Failure(words, kind="settings", remedy=remedy)


async def _before_request(_: httpx2.Request) -> None:
    if _receiving.get().opened:
        raise _SecondRequest


async def _after_headers(response: httpx2.Response) -> None:
    _receiving.get().opened = response.is_success


def _written(event: ModelResponseStreamEvent) -> str:
    """The text, reasoning or arguments that an event adds."""
    if event.event_kind == "part_start":
        piece = getattr(event.part, "content", None) or getattr(event.part, "args", None)
    elif event.event_kind == "part_delta":
        piece = getattr(event.delta, "content_delta", None) or getattr(event.delta, "args_delta", None)
    else:
        piece = None
    return json.dumps(piece) if isinstance(piece, dict) else str(piece or "")


def _blocks(part: ModelResponsePart) -> list[Block]:
    """One part of a reply as blocks, with whatever the provider wants to see again kept beside it."""
    given = {name: getattr(part, name, None) for name in ("id", "signature", "provider_name", "provider_details")}
    marks = to_jsonable_python({name: value for name, value in given.items() if value}, bytes_mode="base64")
    block: Block
    if part.part_kind == "thinking":
        return [Opaque({"type": REASONING, "text": part.content, "marks": marks})]
    if part.part_kind == "text":
        block = Text(part.content)
    elif part.part_kind == "tool-call" and isinstance(part.args, str):
        block = tool_use(part.tool_call_id, part.tool_name, part.args)
    elif part.part_kind == "tool-call":
        block = ToolUse(part.tool_call_id, part.tool_name, part.args_as_dict())
    else:
        return []
    return [block, Opaque({"type": MARKS, "marks": marks})] if marks else [block]
