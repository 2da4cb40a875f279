"""Compares the conditions of a run in pairs, and says what the run shows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from vhsite.analysis.conditions import summaries
from vhsite.analysis.frames import HEADLINE, RunFrames, remembered
from vhsite.analysis.inference.paired import TIE, Comparison, Contrast, Side, compare, counted, scale


@dataclass(frozen=True)
class CaseGap:
    """The conditions that did best and worst on one case."""

    case: str
    highest: str
    high: float
    lowest: str
    low: float


@remembered
def pairs(frames: RunFrames, metric: str = HEADLINE) -> list[Comparison]:
    """Every pair of treatments and baselines, the one with the higher mean first, corrected as one family."""
    if frames.evaluation is None:
        return []
    grid = frames.grid(metric)
    entered = [summary for summary in summaries(frames, metric) if summary.condition.role != "control"]
    entered.sort(key=lambda summary: -(summary.estimate(metric).mean or 0))
    sides = [Side.of(summary.condition.name, grid, [summary.condition.id]) for summary in entered]
    contrasts = [Contrast(f"{a.name} - {b.name}", a, b) for a, b in combinations(sides, 2)]
    return compare(contrasts, scale(frames, metric), digits=frames.digits, simulated=frames.simulated)


def widest_gaps(frames: RunFrames, metric: str = HEADLINE) -> list[CaseGap]:
    """The cases on which treatments and baselines lie furthest apart, widest first."""
    grid, tie = frames.grid(metric), TIE * scale(frames, metric)
    entered = [condition for condition in frames.conditions if condition.role != "control"]
    gaps = []
    for case, means in zip(frames.run.cases.values(), grid.means[:, [grid.column[c.id] for c in entered]], strict=True):
        if not np.isnan(means).all():
            best, worst = np.nanargmax(means), np.nanargmin(means)
            gaps.append(
                CaseGap(case.name, entered[best].name, float(means[best]), entered[worst].name, float(means[worst]))
            )
    return sorted((gap for gap in gaps if gap.high - gap.low >= tie), key=lambda gap: gap.low - gap.high)


def headline(frames: RunFrames, metric: str = HEADLINE) -> str:
    """The run's answer: the task's own conclusion if it draws one, or else who leads and how surely."""
    if frames.evaluation is None:
        return "This run has not been evaluated."
    marker = "Simulated: " if frames.simulated else ""
    summary = frames.evaluation.record.summary
    if summary.decision and summary.reason:
        return marker + summary.reason
    ranked = [summary for summary in summaries(frames, metric) if summary.rank is not None]
    if not ranked:
        return f"{marker}No treatment or baseline has a score."
    leader = max(ranked, key=lambda summary: summary.estimate(metric).mean or 0)
    name, mean, label = leader.condition.name, leader.estimate(metric), frames.metrics[metric].lower()
    basis = f"{mean.text(frames.digits)} out of {frames.maximum_of(metric):g}, on {counted(mean.cases, 'case')}"
    if mean.cells < mean.planned or leader.partial:
        basis += f" ({mean.cells} of {mean.planned} cells scored, {leader.partial} partial)"
    rivals = [pair for pair in pairs(frames, metric) if name in (pair.first, pair.second)]
    if not rivals:
        return f"{marker}{name} has a mean {label} of {basis}."
    level = sum(abs((other.estimate(metric).mean or 0) - (mean.mean or 0)) < 1e-9 for other in ranked) > 1
    return f"{marker}{name} {'shares' if level else 'has'} the highest mean {label}: {basis}. {_lead(name, rivals)}"


def _lead(name: str, rivals: list[Comparison]) -> str:
    def beaten(finding: str) -> list[str]:
        return [p.second for p in rivals if p.finding == finding and p.first == name and (p.difference.mean or 0) > 0]

    def listed(names: list[str]) -> str:
        if len(names) > 3:
            return f"{len(names)} of the {len(rivals)} others"
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    clear, steady = beaten("difference"), beaten("consistent")
    if not clear and not steady:
        if all(pair.finding == "too_few" for pair in rivals):
            return "There are too few cases to conclude that it is better than any other."
        return "The data do not show that it is better than any other."
    claims = [f"scores higher than {listed(clear)}"] if clear else []
    claims += [f"beats {listed(steady)} more steadily than chance explains"] if steady else []
    rest = len(rivals) - len(clear) - len(steady)
    return f"It {', and '.join(claims)}{f'; no lead is shown over the remaining {rest}' if rest else ''}."
