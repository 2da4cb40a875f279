"""Makes an agent's tools, by joining each name to its description, its arguments and its code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from vhsite.harness.protocols import Tool, ToolFailure, ToolOutput
from vhsite.models.client import Models
from vhsite.page.page import PageTooLarge
from vhsite.tasks.image_to_code.tools import (
    PERCEPTION,
    RECIPES,
    actions,
    arguments,
    comparing,
    expand,
    looking,
    offered_profiles,
)
from vhsite.tasks.image_to_code.tools.perception import prompt
from vhsite.tasks.image_to_code.tools.session import ToolSession

_TOOLS: dict[str, tuple[type[arguments.Arguments], Callable[[ToolSession, Any], ToolOutput]]] = {
    "grep": (arguments.GrepArguments, looking.grep),
    "inspect": (arguments.InspectArguments, looking.inspect),
    "align": (arguments.AlignArguments, looking.align),
    "diff": (arguments.DiffArguments, comparing.diff),
    "render": (arguments.RenderArguments, actions.render),
    "write": (arguments.WriteArguments, actions.write),
    "crop": (arguments.CropArguments, actions.crop),
    "snapshot": (arguments.CheckpointArguments, actions.snapshot),
    "revert": (arguments.CheckpointArguments, actions.revert),
    "inpaint": (arguments.InpaintArguments, actions.inpaint),
    "invoke_model": (arguments.InvokeModelArguments, looking.invoke_model),
}


def make_tools(names: Iterable[str], session: ToolSession) -> list[Tool]:
    """The tools that these names and sets stand for, at work on one workspace."""
    return [_bound(name, session) for name in expand(names)]


def _bound(name: str, session: ToolSession) -> Tool:
    _, act = _TOOLS[name]

    def run(given: arguments.Arguments) -> ToolOutput:
        try:
            return act(session, given)
        except PageTooLarge as error:
            raise ToolFailure(str(error).replace(f"{session.workspace.resolve()}/", "")) from error
        except (FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            raise ToolFailure(f"The workspace cannot be used like that: {error.strerror}.") from error

    return Tool(name, *described(name, session.models), run)


def described(name: str, models: Models | None) -> tuple[str, type[arguments.Arguments]]:
    """A tool's description and its arguments. They must not depend on the case: TRL asks for them only once."""
    description = prompt(
        f"descriptions/{name}",
        bbox=f"A bbox is {arguments.BBOX}.",
        model=models is not None and models.has(PERCEPTION),
        recipes=RECIPES,
        profiles=offered_profiles(models.profiles if models else ()),
    )
    return description, _TOOLS[name][0]
