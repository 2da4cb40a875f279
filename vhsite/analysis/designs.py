"""The contrasts that an experiment's design asks for: factorial effects and ablations."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations

from vhsite.analysis.frames import RunFrames, remembered
from vhsite.analysis.paired import Comparison, Contrast, Side, compare
from vhsite.store.experiment import Condition


def _factorial(frames: RunFrames) -> list[Condition]:
    """The corners of the design. An ablation that extends a corner inherits its factors, but is not that corner."""
    return [c for c in frames.conditions if c.factors and not c.ablates and c.role != "control"]


def factor_meanings(frames: RunFrames) -> dict[str, str]:
    """A sentence for each factor, made from what the conditions at each of its levels share and the others lack."""
    members, meanings = _factorial(frames), {}
    for factor in dict.fromkeys(name for condition in members for name in condition.factors):
        by_level = defaultdict(list)
        for condition in members:
            if factor in condition.factors:
                by_level[condition.factors[factor]].append(_traits(frames, condition))
        clauses = []
        for level, own in sorted(by_level.items()):
            elsewhere = {trait for other in by_level if other != level for one in by_level[other] for trait in one}
            if traits := [t for t in own[0] if t not in elsewhere and all(t in one for one in own)]:
                clauses.append(f"At {factor}={level}: {', '.join(traits)}.")
        if len(by_level) > 1:
            meanings[factor] = " ".join(["A factor of the experiment.", *clauses])
    return meanings


def _traits(frames: RunFrames, condition: Condition) -> list[str]:
    profile = frames.run.record.experiment.models.get(condition.model or "")
    return [
        "the gate checks each epoch and sends back what is wrong" if condition.gate else "no gate",
        "one epoch" if condition.limits.epochs == 1 else f"up to {condition.limits.epochs} epochs",
        f"the controller {condition.controller}",
        f"the source given as {condition.input}",
        *([f"the model {profile.model}"] if profile else []),
        *(f"the prompt includes {name}" for name in condition.prompts),
        *(f"the tool {name}" for name in (*condition.tools, *condition.native_tools)),
    ]


@remembered
def effects(frames: RunFrames, metric: str | None = None) -> list[Comparison]:
    """Main effects and two-way interactions. A design that is swept over models has them for each model."""
    metric = metric or frames.headline
    members = _factorial(frames)
    asked = _contrasts(frames, metric, members)
    if not asked:
        for model in dict.fromkeys(condition.model for condition in members):
            own = [condition for condition in members if condition.model == model]
            asked += _contrasts(frames, metric, own, f" ({model})")
    return compare(asked, metric, frames)


def _contrasts(frames: RunFrames, metric: str, members: list[Condition], suffix: str = "") -> list[Contrast]:
    """Those of a design in which each mix of two-level factors has exactly one condition."""
    if not members or any(c.factors.keys() != members[0].factors.keys() for c in members):
        return []
    levels = {name: sorted({c.factors[name] for c in members}) for name in members[0].factors}
    levels = {name: values for name, values in levels.items() if len(values) > 1}
    mixes = {tuple(c.factors[name] for name in levels) for c in members}
    if any(len(values) > 2 for values in levels.values()) or not len(mixes) == len(members) == 2 ** len(levels):
        return []

    grid, asked = frames.grid(metric), []
    for name, values in levels.items():
        lower, upper = (
            Side.of(grid, *(c for c in members if c.factors[name] == value), name=f"{name}={value}{suffix}")
            for value in values
        )
        asked.append(Contrast(upper, lower, name + suffix))
    for one, other in combinations(levels, 2):
        alike = [c for c in members if (c.factors[one] == levels[one][1]) == (c.factors[other] == levels[other][1])]
        sides = Side.of(grid, *alike), Side.of(grid, *(c for c in members if c not in alike))
        asked.append(Contrast(*sides, f"{one} x {other}{suffix}", (one + suffix, other)))
    return asked


@remembered
def ablations(frames: RunFrames, metric: str | None = None) -> list[Comparison]:
    """Each ablation minus the condition that it was cut from, so a tool that helps gives a negative difference."""
    metric = metric or frames.headline
    grid = frames.grid(metric)
    parents = {key: condition for condition in frames.conditions for key in (condition.id, condition.name)}
    asked = []
    for child in frames.conditions:
        if parent := parents.get(child.ablates or ""):
            kept = {*child.tools, *child.native_tools}
            removed = [tool for tool in (*parent.tools, *parent.native_tools) if tool not in kept]
            label = f"without {', '.join(removed)}" if removed else child.name
            asked.append(Contrast(Side.of(grid, child), Side.of(grid, parent), label))
    return compare(asked, metric, frames)


def contrasts(frames: RunFrames, metric: str) -> list[Comparison]:
    """The factors' effects, then the ablations."""
    return effects(frames, metric) + ablations(frames, metric)
