"""The harness's own controllers: the ways of putting an agent to work for one epoch."""

from __future__ import annotations

import os
import threading
from dataclasses import replace

from vhsite.errors import VhsiteError, suggestion
from vhsite.harness.controllers import command, sandbox
from vhsite.harness.controllers.conversation import Single
from vhsite.harness.controllers.program import Command
from vhsite.harness.protocols import CellContext, CellSetup, Controller
from vhsite.models.providers.catalog import is_claude
from vhsite.store.experiment import Condition, Experiment

NAMES = frozenset({"single", "tool_loop", "agent_sdk", "command"})
NATIVE_TOOLS = ("Bash", "Edit", "Read", "Write")
"""Those of the Agent SDK's own tools that can be held to the workspace."""

_USED_BY = {
    "tools": ("tool_loop", "agent_sdk", "command"),
    "native_tools": ("agent_sdk",),
    **dict.fromkeys(("command", *command.KEYS), ("command",)),
}
# The mcp package imports itself in a circle: two threads that enter it at different modules deadlock.
_importing = threading.Lock()


def create(context: CellContext, setup: CellSetup) -> Controller:
    with _importing:
        return _create(context, setup)


def _create(context: CellContext, setup: CellSetup) -> Controller:
    name = context.condition.controller
    if name == "single":
        return Single(context, setup)
    if name == "command":
        if not context.models.simulated:
            sandbox.check_confinement(context.condition)
        return Command(context, setup)
    if name == "agent_sdk" and not context.models.simulated:
        # On a cluster, this machine is not the one on which the experiment was checked.
        check(context.condition, context.experiment, simulated=False)
        from vhsite.harness.controllers.agent_sdk import AgentSdk

        return AgentSdk(context, setup)
    if name not in NAMES:
        raise VhsiteError(f"There is no controller named '{name}'. {suggestion(name, NAMES)}")
    from vhsite.harness.controllers.tool_loop import ToolLoop, file_tools

    stand_ins = file_tools(context.condition.native_tools, context.workspace)
    return ToolLoop(context, replace(setup, tools=[*stand_ins, *setup.tools]))


def check(condition: Condition, experiment: Experiment, simulated: bool) -> None:
    """Refuse, before any work, a condition that its controller could not run. Keys are checked elsewhere."""
    who, name = f"The condition '{condition.name}'", condition.controller
    if name not in NAMES:
        return
    for key, users in _USED_BY.items():
        if getattr(condition, key) and name not in users:
            raise VhsiteError(f"{who} sets `{key}`, which only {' and '.join(users)} can use, not '{name}'.")
    if name in ("command", "agent_sdk") and not simulated and os.name != "posix":
        raise VhsiteError(f"{who} needs Linux or macOS. On Windows, use WSL 2.")
    if name == "command":
        command.check(condition, simulated)
        if not simulated:
            sandbox.check_confinement(condition)
        return
    if condition.model is None:
        raise VhsiteError(f"{who} needs `model`, the name of a model profile.")
    if condition.model not in experiment.models:
        hint = suggestion(condition.model, experiment.models)
        raise VhsiteError(f"{who} names the model profile '{condition.model}', which is not defined. {hint}")
    for tool in condition.native_tools:
        if tool not in NATIVE_TOOLS:
            raise VhsiteError(f"{who} names the native tool '{tool}'. {suggestion(tool, NATIVE_TOOLS)}")
    if name == "agent_sdk" and not is_claude(experiment.models[condition.model]):
        raise VhsiteError(f"{who} uses the Claude Agent SDK, which needs a Claude model. Use 'tool_loop' for others.")
    if name == "agent_sdk" and not simulated:
        sandbox.check(condition)
