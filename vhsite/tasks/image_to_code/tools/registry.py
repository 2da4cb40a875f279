"""Joins each tool's name to its description, its arguments and its code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from vhsite.harness.protocols import Tool, ToolFailure, ToolOutput
from vhsite.tasks.image_to_code.page.assets import PageTooLarge
from vhsite.tasks.image_to_code.tools import actions, arguments, comparing, invoking, looking
from vhsite.tasks.image_to_code.tools.catalog import RECIPES, offered_profiles
from vhsite.tasks.image_to_code.tools.perception import prompt
from vhsite.tasks.image_to_code.tools.session import Desk

_TOOLS: dict[str, tuple[type[arguments.Arguments], Callable[[Desk, Any], ToolOutput]]] = {
    "grep": (arguments.Grep, looking.grep),
    "inspect": (arguments.Inspect, looking.inspect),
    "align": (arguments.Align, looking.align),
    "diff": (arguments.Diff, comparing.diff),
    "render": (arguments.Render, actions.render),
    "write": (arguments.Write, actions.write),
    "crop": (arguments.Crop, actions.crop),
    "snapshot": (arguments.Checkpoint, actions.snapshot),
    "revert": (arguments.Checkpoint, actions.revert),
    "inpaint": (arguments.Inpaint, actions.inpaint),
    "invoke_model": (arguments.InvokeModel, invoking.invoke_model),
}


def bind_tool(name: str, desk: Desk) -> Tool:
    kind, act = _TOOLS[name]

    def run(given: arguments.Arguments) -> ToolOutput:
        try:
            return act(desk, given)
        except PageTooLarge as error:
            raise ToolFailure(str(error).replace(f"{desk.workspace.resolve()}/", "")) from error
        except (FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            raise ToolFailure(f"The workspace cannot be used like that: {error.strerror}.") from error

    description = prompt(
        f"descriptions/{name}",
        bbox=f"A bbox is {arguments.BBOX}.",
        model=desk.perceiver is not None,
        viewport=desk.viewport,
        recipes=RECIPES,
        profiles=offered_profiles(desk.models.profiles if desk.models else ()),
    )
    return Tool(name, description, kind, run)
