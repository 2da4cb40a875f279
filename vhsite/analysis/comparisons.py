"""Ranks the conditions of a run, compares them in pairs, and says what the run shows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from vhsite.analysis import ranking
from vhsite.analysis.frames import RunFrames, remembered
from vhsite.analysis.inference import TIE, figure
from vhsite.analysis.paired import Comparison, Contrast, Side, compare, needed_text
from vhsite.prose import counted, listed, lowered
from vhsite.store.experiment import Condition


@dataclass(frozen=True)
class CaseGap:
    """The conditions that did best and worst on one case."""

    case: str
    highest: str
    high: float
    lowest: str
    low: float


@remembered
def ordered(frames: RunFrames, metric: str) -> list[Condition]:
    """Treatments, then baselines, then controls; within each, checkpoints by step and then the others by rank."""
    return ranking.by_role(frames.conditions, frames.grid(metric).means)


@remembered
def contenders(frames: RunFrames, metric: str) -> list[Condition]:
    """Treatments and baselines, ranked together."""
    members = [condition for condition in frames.conditions if condition.role != "control"]
    return [members[place] for place in ranking.order(frames.grid(metric).means_of(members))]


@remembered
def pairs(frames: RunFrames, metric: str | None = None) -> list[Comparison]:
    """Every pair of treatments and baselines, corrected as one family. The higher on their shared cases is first."""
    metric = metric or frames.headline
    sides = [Side.of(frames.grid(metric), condition) for condition in contenders(frames, metric)]
    contrasts = [
        Contrast(other, one) if np.nansum(one.means - other.means) < -ranking.ROUNDING else Contrast(one, other)
        for one, other in combinations(sides, 2)
    ]
    return compare(contrasts, metric, frames)


def reversal(frames: RunFrames, metric: str) -> tuple[str, Comparison] | None:
    """The next leading metric, with a pair that it puts the other way round by more than the interval, if any."""
    place = {condition.name: at for at, condition in enumerate(contenders(frames, metric))}
    for second in frames.beside(metric)[:1]:
        for pair in pairs(frames, second):
            if place[pair.first] > place[pair.second] and (pair.difference.low or 0) > 0:
                return second, pair
    return None


def neighbours(frames: RunFrames, metric: str | None = None) -> list[Comparison]:
    """Those of `pairs` that stand next to each other when treatments and baselines are ranked together."""
    metric = metric or frames.headline
    by_names = {frozenset((pair.first, pair.second)): pair for pair in pairs(frames, metric)}
    steps = (frozenset(step) for step in pairwise(c.name for c in contenders(frames, metric)))
    return [by_names[step] for step in steps if step in by_names]


def widest_gaps(frames: RunFrames, metric: str | None = None) -> list[CaseGap]:
    """The cases on which treatments and baselines lie furthest apart, widest first."""
    metric = metric or frames.headline
    tie = TIE * frames.top_of(metric) if frames.evaluation else 0
    entered = [condition for condition in frames.conditions if condition.role != "control"]
    gaps = []
    for case, means in zip(frames.run.cases.values(), frames.grid(metric).means_of(entered), strict=True):
        if not np.isnan(means).all():
            best, worst = np.nanargmax(means), np.nanargmin(means)
            gaps.append(
                CaseGap(case.name, entered[best].name, float(means[best]), entered[worst].name, float(means[worst]))
            )
    return sorted((gap for gap in gaps if gap.high - gap.low >= tie), key=lambda gap: gap.low - gap.high)


def headline(frames: RunFrames, metric: str | None = None) -> str:
    """The run's answer: the task's own conclusion if it draws one, or else who leads and how surely."""
    metric = metric or frames.headline
    if frames.evaluation is None:
        return "This run has not been evaluated."
    marker = "Simulated: " if frames.simulated else ""
    summary = frames.evaluation.record.summary
    if summary.decision and summary.reason:
        return marker + summary.reason
    grid = frames.grid(metric)
    scored = [c for c in contenders(frames, metric) if grid.estimate(c).mean is not None]
    if not scored:
        return f"{marker}No treatment or baseline has a score."
    leader, label = scored[0], lowered(frames.metrics[metric])
    basis = _basis(frames, metric, leader)
    rivals = [pair for pair in pairs(frames, metric) if leader.name in (pair.first, pair.second)]
    if not rivals:
        return f"{marker}{leader.name} has a mean {label} of {basis}."
    own, *others = (grid.estimate(condition).mean or 0 for condition in scored)
    best_other = max(others, default=-np.inf)
    if best_other > own + ranking.ROUNDING:
        standing = f"ranks first on the cases that it shares with the others, with a mean {label} of"
    elif best_other > own - ranking.ROUNDING:
        standing = f"shares the highest mean {label}:"
    else:
        standing = f"has the highest mean {label}:"
    return f"{marker}{leader.name} {standing} {basis}. {_lead(leader.name, rivals)}"


def _basis(frames: RunFrames, metric: str, condition: Condition) -> str:
    """A condition's mean, and what it rests on."""
    grid = frames.grid(metric)
    mean, partial = grid.estimate(condition), int(grid.partial[:, grid.column[condition.id]].sum())
    digits = frames.digits_of(metric)
    # Where the cases are too few for an interval, their count says so.
    shown = figure(mean.mean, digits) if mean.low is None else mean.text(digits)
    text = f"{shown} out of {frames.top_of(metric):g}, on {counted(mean.cases, 'case')}"
    if mean.cells < mean.planned or partial:
        text += f" ({mean.cells} of {mean.planned} cells scored, {partial} partial)"
    return text


def _lead(name: str, rivals: list[Comparison]) -> str:
    """Says whom the leader is shown to beat, and what it would take to settle the rest."""
    beaten = [pair for pair in rivals if pair.first == name and pair.told_apart]
    undecided = [pair for pair in rivals if not pair.told_apart]
    if all(pair.finding == "too_few" for pair in rivals):
        return "There are too few cases to conclude that it is better than any other."
    sentence = "The data do not show that it is better than any other"
    if beaten:
        sentence = f"It scores higher than {some_of([pair.second for pair in beaten], len(rivals))}"
        if any(pair.finding == "consistent" for pair in beaten):
            sentence += ", though a rare case unlike these could cancel a lead"
        if others := [pair.second if pair.first == name else pair.first for pair in undecided]:
            sentence += f", and cannot be told apart from {some_of(others, len(rivals))}"
    closest = next((pair for pair in undecided if pair.first == name), None)
    if closest and closest.cases_needed:
        sentence += f". To show a lead of this size over {closest.second} would take {needed_text(closest)} cases"
    return f"{sentence}."


def some_of(names: list[str], total: int, noun: str = "others") -> str:
    """The names in a sentence, or `all 12 others` where they are many and none is left."""
    return f"all {total} {noun}" if len(names) == total > 3 else listed(names)
