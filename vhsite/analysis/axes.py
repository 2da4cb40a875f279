"""What sets the conditions apart, on the axes along which one harness is compared with another."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.analysis import resources
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.resources import Amount
from vhsite.store.experiment import Condition


@dataclass(frozen=True)
class Axes:
    condition: Condition
    input: str
    truth: str | None
    controller: str
    tools: str
    verification: str
    oracle: str
    cost_usd: Amount
    seconds: Amount
    gate_seconds: Amount


def describe(frames: RunFrames) -> list[Axes]:
    record, found = frames.run.record, []
    for used in resources.summaries(frames):
        condition, rows = used.condition, frames.rows_of[used.condition.id]
        profile = record.experiment.models.get(condition.model or "")
        tools = [*condition.tools, *condition.native_tools]
        gated = condition.gate or any(row["accepted"] is not None for row in rows)
        timing = ["when the agent chooses"] if tools else []
        timing += [f"after each epoch, up to {condition.limits.epochs}"] if condition.gate else []
        # What a program outside vhsite does for itself is not on record.
        imported = record.origin == "import" or condition.controller == "import"
        unseen = imported or (condition.controller == "command" and not condition.model)
        none = "not recorded" if unseen else "none"
        oracle = "its own harness" if gated else "the agent itself" if tools else none
        axes = Axes(
            condition=condition,
            input="not recorded" if imported else condition.input,
            truth=", ".join(sorted({row["truth"] for row in rows if row["truth"]})) or None,
            controller=f"{condition.controller} ({profile.model})" if profile else condition.controller,
            tools=", ".join(tools) or none,
            verification="; ".join(timing) or ("after each epoch" if gated else none),
            oracle="the gate" if condition.gate else oracle,
            cost_usd=used.cost_usd,
            seconds=used.seconds,
            gate_seconds=used.gate_seconds,
        )
        found.append(axes)
    return found
