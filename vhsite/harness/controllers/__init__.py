"""The harness's own controllers: the ways of putting an agent to work for one epoch."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from importlib import import_module

from vhsite.errors import VhsiteError, suggestion
from vhsite.harness.controllers import command, sandbox
from vhsite.harness.controllers.conversation import Single
from vhsite.harness.controllers.tool_loop import ToolLoop
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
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


def create(context: CellContext, setup: CellSetup) -> Callable[[EpochRequest], EpochOutcome]:
    """The function that runs an epoch under the condition's controller. Call it within `Models.timed_by`."""
    condition, simulated = context.condition, context.models.simulated
    if condition.controller not in NAMES:
        raise VhsiteError(f"There is no controller named '{condition.controller}'.")
    if condition.controller == "single":
        return lambda turn: Single(context, setup, turn).run()
    if condition.controller == "tool_loop" or (condition.controller == "agent_sdk" and simulated):
        return lambda turn: ToolLoop(context, setup, turn).run()
    with _importing:
        if not simulated and not command.is_plain(condition):
            sandbox.check(condition)  # On a cluster, this machine is not the one on which the experiment was checked.
            import_module("vhsite.harness.controllers.toolserver")  # before the agent is kept waiting for it
        if condition.controller == "agent_sdk":
            from vhsite.harness.controllers.agent_sdk import AgentSdk

            return lambda turn: AgentSdk(context, setup, turn).run()
        from vhsite.harness.controllers.program import Command

        return lambda turn: Command(context, setup, turn).run()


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
    elif condition.model is None:
        raise VhsiteError(f"{who} needs `model`, the name of a model profile.")
    elif name == "agent_sdk" and not is_claude(experiment.models[condition.model]):
        raise VhsiteError(f"{who} uses the Claude Agent SDK, which needs a Claude model. Use 'tool_loop' for others.")
    for tool in condition.native_tools:
        if tool not in NATIVE_TOOLS:
            raise VhsiteError(f"{who} names the native tool '{tool}'. {suggestion(tool, NATIVE_TOOLS)}")
    if not simulated:
        sandbox.check(condition)
