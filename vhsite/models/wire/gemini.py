"""Gemini's own API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from vhsite.models.messages import Block, Image, Message, Request, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.outgoing import byte_length
from vhsite.models.providers.stream import FILTERED, RelayedStream
from vhsite.models.wire.base import (
    EventStream,
    Json,
    Linked,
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

_BLOCKED = re.compile(r"SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|MODEL_ARMOR")
_BUDGETS = {"none": 0, "minimal": 128, "low": 2048, "medium": 8192, "high": 24576}
"""Gemini 2 takes an effort as tokens of thought. These are pydantic-ai's, which our own calls send."""


class GeminiStream(EventStream):
    path = "/v1beta/models/{model}:streamGenerateContent?alt=sse"

    def __init__(self, profile: ModelProfile) -> None:
        super().__init__(profile)
        self._head: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def take(self, event: Json) -> None:
        self._head |= event
        self.facts |= event.get("usageMetadata") or {}
        self.model, self.begun = self._head.get("modelVersion") or self.profile.model, True
        for candidate in event.get("candidates") or []:
            self._candidate |= candidate
            for part in (candidate.get("content") or {}).get("parts") or []:
                self._add(part)
        self.stop = self._candidate.get("finishReason")
        if _BLOCKED.search(self.stop or "") or self._head.get("promptFeedback", {}).get("blockReason"):
            self.stop = FILTERED

    def _add(self, part: Json) -> None:
        """Pieces of one text are joined, unless the first has a signature, which must go back where it stood."""
        self.received_bytes += byte_length(part.get("text") or str(part.get("functionCall", "")))
        last = self._parts[-1] if self._parts else {}
        same_kind = "text" in part and "text" in last and last.get("thought") == part.get("thought")
        if same_kind and "thoughtSignature" not in last:
            last |= part | {"text": last["text"] + part["text"]}
        else:
            self._parts.append(dict(part))

    def message(self) -> Json:
        candidate = self._candidate | {"content": {"role": "model", "parts": self._parts}}
        return self._head | {"candidates": [candidate], "usageMetadata": self.facts}

    def content(self) -> list[Block]:
        return _blocks({"parts": self._parts})

    def reported(self) -> Usage | None:
        output = self.facts.get("candidatesTokenCount", 0) + self.facts.get("thoughtsTokenCount", 0)
        return self.usage_of(self.facts.get("promptTokenCount"), self.facts.get("cachedContentTokenCount"), 0, output)


class Gemini(Wire):
    name = "the Gemini API"
    stream = GeminiStream
    path = re.compile(r":(generateContent|streamGenerateContent|(?P<count>countTokens))$")

    def read(self, body: Json) -> Request:
        body = _camel(body)
        body = _camel(body.get("generateContentRequest") or body)
        system = [block for block in _blocks(body.get("systemInstruction")) if isinstance(block, Text)]
        declared = [_camel(one) for tool in _tools(body) for one in tool.get("functionDeclarations") or []]
        said = (
            Message("assistant" if one.get("role") == "model" else "user", _blocks(one)) for one in body["contents"]
        )
        tools = [ToolSpec(one["name"], one.get("description", ""), _parameters(one)) for one in declared]
        prompt, settings = "\n\n".join(block.text for block in system), _camel(body.get("generationConfig"))
        return Request("agent", whole_replies(said), prompt, tools, settings.get("maxOutputTokens"))

    def unmetered(self, body: Json) -> Iterator[str]:
        body = _camel(body)
        yield from (name for tool in _tools(body) for name in tool if name != "functionDeclarations")
        yield from filter(body.get, ("cachedContent",))
        if (_camel(body.get("generationConfig")).get("candidateCount") or 1) != 1:
            yield "candidateCount"

    def outgoing(self, profile: ModelProfile, body: Json, max_tokens: int, headers: Mapping[str, str]) -> Json:
        body, extra = _camel(without_tier(body)), _camel(profile.extra_body)
        settings = _camel(body.get("generationConfig"))
        settings |= given(temperature=profile.temperature, topP=profile.top_p, seed=profile.seed)
        if profile.effort:
            effort: Json = {"thinkingLevel": profile.effort.upper()}
            if profile.model.removeprefix("models/").startswith("gemini-2"):
                effort = {"thinkingBudget": _BUDGETS[profile.effort]}
            shown = _camel(settings.get("thinkingConfig")).get("includeThoughts")
            settings["thinkingConfig"] = given(includeThoughts=shown, **effort)
        settings |= _camel(extra.get("generationConfig")) | {"maxOutputTokens": max_tokens}
        body.pop("model", None)
        return body | extra | {"generationConfig": settings}

    def is_streamed(self, body: Json, path: str) -> bool:
        return path.endswith(":streamGenerateContent")

    def events(self, body: Json, stream: RelayedStream) -> str:
        return "".join(f"data: {json.dumps(event)}\n\n" for event in stream.events)

    def counted(self, tokens: int) -> Json:
        return {"totalTokens": tokens}


def _camel(fields: Any) -> Json:
    """Google's APIs take each field in either spelling."""
    return {to_camel(name) if "_" in name else name: value for name, value in (fields or {}).items()}


def _parameters(function: Json) -> Any:
    return function.get("parametersJsonSchema") or function.get("parameters", {})


def _tools(body: Json) -> list[Json]:
    return [_camel(tool) for tool in body.get("tools") or []]


def _blocks(content: Json | None) -> list[Block]:
    return [_block(_camel(part)) for part in (content or {}).get("parts") or []]


def _block(part: Json) -> Block:
    """A call or a result may have no id."""
    match part:
        case {"text": text}:
            return reasoning(text) if part.get("thought") else Text(text)
        case {"inlineData": {"data": data}}:
            return picture(data)
        case {"fileData": file}:
            file = _camel(file)
            return linked("picture" if file.get("mimeType", "").startswith("image/") else "file", file["fileUri"])
        case {"functionCall": call}:
            return ToolUse(call.get("id") or "", call["name"], call.get("args") or {})
        case {"functionResponse": result}:
            response = result.get("response") or {}
            only = next(iter(response.values())) if len(response) == 1 else response
            text = only if isinstance(only, str) else json.dumps(only, ensure_ascii=False)
            pictures = [block for block in _blocks(result) if isinstance(block, Image | Linked)]
            return ToolResult(result.get("id") or "", [Text(text), *pictures], "error" in response)
    return Text(f"[{', '.join(part)}]")
