"""Runs one call of a task's tools, and gives the schemas of their arguments. It needs no MCP."""

from __future__ import annotations

import errno
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from vhsite.errors import Halt, InfrastructureError, VhsiteError, suggestion
from vhsite.harness.protocols import Tool, ToolFailure, ToolOutput
from vhsite.models.meter import CostLimitReached
from vhsite.redaction import without_paths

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
