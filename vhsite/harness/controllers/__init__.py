"""The harness's own controllers: the ways of putting an agent to work for one epoch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vhsite.errors import VhsiteError, suggestion

if TYPE_CHECKING:
    from vhsite.harness.protocols import CellContext, Controller, Rig
    from vhsite.store.experiment import Condition, Experiment

NAMES = frozenset({"single", "tool_loop", "agent_sdk", "command"})


def create(context: CellContext, rig: Rig) -> Controller:
    from vhsite.harness.controllers.single import Single

    return Single(context, rig)


def check(condition: Condition, experiment: Experiment, simulated: bool) -> None:
    """Refuse, before any work, a condition that its controller could not run. Keys are checked elsewhere."""
    who = f"The condition '{condition.name}'"
    if condition.controller not in NAMES or condition.controller == "command":
        return
    if condition.model is None:
        raise VhsiteError(f"{who} needs `model`, the name of a model profile.")
    if condition.model not in experiment.models:
        hint = suggestion(condition.model, experiment.models)
        raise VhsiteError(f"{who} names the model profile '{condition.model}', which is not defined. {hint}")
