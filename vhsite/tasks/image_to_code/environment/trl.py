"""An `Environment` in the shape of TRL's `environment_factory`: a class with `reset`, and a method for each tool."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

from vhsite.score.scorer import PageLike, PendingScore, SourceLike
from vhsite.tasks.image_to_code.environment.episodes import Environment, Episode, Part
from vhsite.tasks.image_to_code.messages import message

ReadRow = Callable[[Mapping[str, Any]], tuple[SourceLike, PageLike | None]]
"""Gives a dataset's row's source, and its starting page."""

SUBMIT = "submit"
"""The tool through which the policy meets the gate, since a reply without a call ends TRL's rollout."""
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict}


class Rollout:
    """Holds one episode at a time. TRL offers every public method but `reset` to the model, so there is no other."""

    _environment: ClassVar[Environment]
    _read_row: ClassVar[ReadRow]
    _episode: Episode

    def reset(self, /, **row: Any) -> list[Part]:
        """What TRL appends to the row's prompt: our system prompt, unless the row has one, and the briefing."""
        self._episode, self._done = self._environment.reset(*type(self)._read_row(row)), False
        self._turn = asyncio.Lock()
        *system, user = self._episode.prompt
        own = row.get("prompt") if isinstance(row.get("prompt"), list) else []
        target, *rest = user["content"]
        opening = [] if any(each["role"] == "system" for each in own or ()) else [each["content"][0] for each in system]
        # TRL fills one placeholder for each picture of the row, and fails if it finds fewer.
        pictures = len(row.get("images") or ()) if "images" in row else int(row.get("image") is not None)
        parts = (part for each in own or () if isinstance(each["content"], list) for part in each["content"])
        placed = sum(part["type"] == "image" for part in parts)
        return [*opening, *([{"type": "image"}] * (pictures - placed) if pictures else [target]), *rest]

    async def _call(self, name: str, arguments: dict[str, Any]) -> list[Part]:
        """TRL starts a reply's calls together. They run in order, and none runs once the gate has ended the work."""
        async with self._turn:
            if self._done:
                return [_words("ended")]
            if name != SUBMIT:
                return (await self._episode.acall(name, arguments)).content
            answer = await self._episode.asubmit(str(arguments.get("html") or ""))
            self._done = answer.done
        if answer.accepted or answer.done:
            return [_words("accepted" if answer.accepted else "ended")]
        return [_words("rejected"), *answer.content]


def pending_reward(rollout: Rollout, closing_reply: str) -> PendingScore:
    return rollout._episode.pending_score("" if rollout._done else closing_reply, bare=True)


def rollout_class(environment: Environment, read_row: ReadRow) -> type[Rollout]:
    """The class whose instances are episodes of this environment."""
    functions = [tool["function"] for tool in environment.tools]
    if environment.condition.gate:
        page = {"html": {"type": "string", "description": "The whole page."}}
        taken = {} if "write" in environment.condition.tools else {"properties": page, "required": ["html"]}
        functions.append({"name": SUBMIT, "description": _words("description")["text"], "parameters": taken})
    methods = {function["name"]: _method(**function) for function in functions}
    return type("PageRollout", (Rollout,), {"_environment": environment, "_read_row": read_row, **methods})


def _words(about: str) -> Part:
    return {"type": "text", "text": message("submit", about=about)}


def _method(name: str, description: str, parameters: Mapping[str, Any]) -> Callable[..., Any]:
    """A method from whose signature and docstring transformers gets the tool's schema back."""

    async def method(self: Rollout, /, **arguments: Any) -> list[Part]:
        return await self._call(name, arguments)

    properties, kind = parameters.get("properties", {}), inspect.Parameter
    hints = {key: _hint(schema) for key, schema in properties.items()}
    defaults = {key: kind.empty if key in parameters.get("required", ()) else None for key in properties}
    own = [kind(key, kind.KEYWORD_ONLY, default=defaults[key], annotation=hints[key]) for key in properties]
    lines = [f"    {key}: {_explained(schema)}" for key, schema in properties.items()]
    method.__name__, method.__annotations__ = name, hints
    method.__doc__ = "\n".join([description, "", *["Args:"] * bool(lines), *lines])
    vars(method)["__signature__"] = inspect.Signature([kind("self", kind.POSITIONAL_ONLY), *own])
    return method


def _without_null(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    return next((each for each in schema.get("anyOf", ()) if each.get("type") != "null"), schema)


def _hint(schema: Mapping[str, Any]) -> Any:
    schema = _without_null(schema)
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    return list[_hint(schema["items"])] if schema["type"] == "array" else _TYPES[schema["type"]]  # type: ignore[misc]


def _explained(schema: Mapping[str, Any]) -> str:
    """The description, and then what a type hint cannot say."""
    items, words = _without_null(schema).get("items", {}), [schema.get("description", "")]
    words += [f"Default {json.dumps(schema['default'])}."] if schema.get("default") not in (None, []) else []
    words += [f"The fields of each are {json.dumps(items['properties'])}"] if "properties" in items else []
    return " ".join(" ".join(words).split()) or "See above."
