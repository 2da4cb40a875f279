"""Runs a task's tools, keeps a publishable record of each call, and gives the schemas of their arguments."""

from __future__ import annotations

import errno
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, JsonValue, ValidationError

from vhsite.errors import Halt, InfrastructureError, VhsiteError, suggestion
from vhsite.harness.protocols import Tool, ToolFailure, ToolOutput
from vhsite.models.meter import CostLimitReached
from vhsite.redaction import without_paths
from vhsite.store.cells import ToolCall

PATIENCE = 120.0
"""Seconds for which a tool that is running when the time is up may go on."""
ARGUMENT_CHARS = 300
RESULT_CHARS = 1000
_ITEMS = 20
_DEPTH = 5
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM}


class Called(NamedTuple):
    output: ToolOutput
    """What the agent is told."""
    failed: bool = False
    fatal: Exception | None = None
    """A failure that is not the agent's to handle."""


def call_tool(tools: Sequence[Tool], name: str, arguments: Mapping[str, Any]) -> Called:
    """Check the arguments and run the tool. Whatever it raises becomes words for the agent."""
    by_name = {tool.name: tool for tool in tools}
    try:
        if name not in by_name:
            raise ToolFailure(f"There is no tool named '{name}'. {suggestion(name, by_name)}")
        return Called(by_name[name].run(_checked(by_name[name].arguments, dict(arguments))))
    except (Halt, CostLimitReached, InfrastructureError) as error:
        return Called(ToolOutput(str(error)), True, error)
    except (ToolFailure, VhsiteError) as error:
        return Called(ToolOutput(str(error)), True)
    except Exception as error:
        words = f"The tool '{name}' failed unexpectedly: {type(error).__name__}: {without_paths(str(error))}"
        ours = isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _MACHINE_FAULTS)
        return Called(ToolOutput(words), True, InfrastructureError(words) if ours else None)


class CallLog:
    """An epoch's tool calls, shortened and without local paths. Each also goes to the event trace."""

    def __init__(
        self,
        workspace: Path,
        event: Callable[[str, Mapping[str, JsonValue]], None],
        hidden: Sequence[Path] = (),
        keep_step: Callable[[int, Sequence[bytes]], None] = lambda number, images: None,
    ) -> None:
        self.calls: list[ToolCall] = []
        self._event, self._keep_step = event, keep_step
        outside = sorted((str(path) for path in (*hidden, Path.home()) if path.name), key=len, reverse=True)
        self._swaps = [(f"{workspace}/", ""), (str(workspace), "."), *((path, "[outside]") for path in outside)]
        self._lock = threading.RLock()

    def add(
        self, name: str, arguments: Mapping[str, Any], output: ToolOutput, failed: bool, seconds: float | None
    ) -> None:
        with self._lock:
            call = ToolCall(
                number=len(self.calls) + 1,
                name=self._text(name, 80),
                arguments=self._value(dict(arguments), _DEPTH),
                result=self._text(output.text, RESULT_CHARS),
                is_error=failed,
                seconds=None if seconds is None else round(seconds, 3),
                found=output.found,
                observation=output.observation,
            )
            self.calls.append(call)
            self._keep_step(call.number, output.images)
        self._event("tool_call", call.model_dump(mode="json", exclude_none=True, exclude={"pictures"}))

    @contextmanager
    def batch(self) -> Iterator[None]:
        """For calls that had all ended before any is added. A change to the artifact is shown on the last of them."""
        steps: list[tuple[int, Sequence[bytes]]] = []
        with self._lock:
            keep, self._keep_step = self._keep_step, lambda number, images: steps.append((number, images))
            try:
                yield
            finally:
                self._keep_step = keep
            for step in reversed(steps):
                keep(*step)

    def _text(self, text: str, limit: int) -> str:
        for path, stand_in in self._swaps:
            text = text.replace(path, stand_in)
        clean = without_paths(text[: limit * 2]).encode(errors="replace").decode()
        return clean if len(clean) <= limit else f"{clean[:limit]}… ({len(text):,} characters)"

    def _value(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict) and depth:
            return {self._text(key, 80): self._value(item, depth - 1) for key, item in list(value.items())[:_ITEMS]}
        if isinstance(value, list) and depth:
            rest = [f"… ({len(value):,} items)"] if len(value) > _ITEMS else []
            return [self._value(item, depth - 1) for item in value[:_ITEMS]] + rest
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return self._text(str(value), ARGUMENT_CHARS)


class ToolRunner:
    """Runs one call at a time, from any thread."""

    def __init__(self, tools: Sequence[Tool], log: CallLog | None = None) -> None:
        self.tools, self._log = tools, log
        self.fatal: Exception | None = None
        """The first failure that is not the agent's to handle."""
        self._busy = threading.Lock()
        self._closed = False

    def call(self, name: str, arguments: Mapping[str, Any]) -> Called:
        with self._busy:
            if self._closed:
                return Called(ToolOutput("The epoch has ended."), True)
            started = time.monotonic()
            called = call_tool(self.tools, name, arguments)
            self.fatal = self.fatal or called.fatal
            try:
                if self._log:
                    self._log.add(name, arguments, called.output, called.failed, time.monotonic() - started)
            except Exception as error:
                self.fatal = self.fatal or InfrastructureError(f"A tool call was not logged ({type(error).__name__}).")
            return called

    def check(self) -> None:
        if self.fatal:
            raise self.fatal

    def close(self) -> None:
        """Start no more calls, and wait for the one under way: after this, no tool changes the workspace."""
        self._closed = True
        if not self._busy.acquire(timeout=PATIENCE):
            raise InfrastructureError(f"A tool stopped answering: its call outlasted its epoch by {PATIENCE:g} s.")
        self._busy.release()


def schema_of(arguments: type[BaseModel]) -> dict[str, Any]:
    """The arguments' JSON schema, in a form that every provider takes.

    Definitions are written in place, since several do not follow `$ref`. Bounds on length are left to the check of each
    call, since a constrained decoder unrolls them into a grammar that it may then refuse.
    """
    schema = arguments.model_json_schema()
    definitions = schema.get("$defs", {})

    def plain(node: Any, within: frozenset[str]) -> Any:
        if isinstance(node, list):
            return [plain(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("$ref"), str):
            name = node["$ref"].rpartition("/")[2]
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return rest if name in within else plain(definitions[name] | rest, within | {name})
        return {key: plain(value, within) for key, value in node.items() if not _is_left_out(node, key)}

    return {**plain(schema, frozenset()), "additionalProperties": False}


def _is_left_out(node: Mapping[str, Any], key: str) -> bool:
    if key == "$defs":
        return True
    if isinstance(node[key], dict):  # An argument that has a keyword's name.
        return False
    if key == "maxItems":
        return node.get("minItems") != node[key] or node.get("items", {}).get("type") not in ("number", "integer")
    return key in ("title", "maxLength")


def _checked(kind: type[BaseModel], arguments: dict[str, Any]) -> BaseModel:
    try:
        return kind.model_validate(arguments, extra="forbid")
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:5]:
            place = ".".join(str(part) for part in problem["loc"])
            if problem["type"] == "extra_forbidden":
                hint = suggestion(place, schema_of(kind).get("properties", {})) if len(problem["loc"]) == 1 else ""
                problems.append(f"Unknown argument '{place}'. {hint}".strip())
            elif problem["type"] == "missing":
                problems.append(f"The argument '{place}' is required.")
            else:
                words = problem["msg"].removeprefix("Value error, ").rstrip(".")
                problems.append(f"{place}: {words}." if place else f"{words}.")
        raise ToolFailure(" ".join(problems)) from error
