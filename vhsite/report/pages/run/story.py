"""What separates a run's conditions: each against the next, and all of them part by part."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from vhsite.analysis import comparisons
from vhsite.analysis.conditions import ConditionSummary
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference.paired import Comparison
from vhsite.analysis.tables.result_tables import FINDINGS
from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.pairs.compare import compare_link
from vhsite.report.pages.run.cost import CostChart, cost_chart
from vhsite.report.pages.run.faults import ConditionFaults, commonest_faults, faults_note
from vhsite.report.views.parts import Fact, Flag, flag
from vhsite.report.views.scales import HeatRange, Scale

RIVALRIES_SHOWN = 5
_FINDINGS = FINDINGS | {"inconclusive": "cannot be told apart"}
_NOTABLE = 0.01
"""A gap in a part is named only from this share of its scale."""


class Rivalry(NamedTuple):
    first: str
    second: str
    finding: Flag
    sentence: str
    href: str


class PartMean(NamedTuple):
    text: str
    style: str


class PartsRow(NamedTuple):
    name: str
    means: list[PartMean]


class PartsProfile(NamedTuple):
    title: str
    parts: list[Fact]
    """The name and the meaning of each."""
    rows: list[PartsRow]
    note: str


class Story(NamedTuple):
    rivalries: list[Rivalry]
    profile: PartsProfile | None
    faults: list[ConditionFaults]
    faults_note: str
    cost: CostChart | None


def story(context: RunContext, frames: RunFrames, summaries: list[ConditionSummary]) -> Story:
    if context.evaluation is None:
        return Story([], None, [], "", None)
    entered = [summary for summary in summaries if summary.condition.role != "control"]
    neighbours = [pair for pair in comparisons.neighbours(frames, frames.headline) if pair.difference.mean is not None]
    return Story(
        rivalries=[_rivalry(context, frames, pair) for pair in neighbours[:RIVALRIES_SHOWN]],
        profile=_profile(context, entered),
        faults=commonest_faults(context),
        faults_note=faults_note(context),
        cost=cost_chart(context, frames),
    )


def _rivalry(context: RunContext, frames: RunFrames, pair: Comparison) -> Rivalry:
    scale, difference = context.scales.headline, pair.difference
    gap = formats.signed(difference.mean, scale.digits)
    if interval := difference.interval_text(scale.digits, signed=True):
        gap += f" ({interval.replace('-', '−')})"
    sentence = f"{gap}, and ahead on {pair.wins} of {formats.count(difference.cases, 'case')}."
    return Rivalry(
        first=pair.first,
        second=pair.second,
        finding=flag(_FINDINGS[pair.finding], "shown" if pair.told_apart else "unshown"),
        sentence=f"{sentence} {_widest_parts(context, frames, pair)}".strip(),
        href=compare_link(context, pair.first, pair.second),
    )


def _widest_parts(context: RunContext, frames: RunFrames, pair: Comparison) -> str:
    """Name the parts in which two conditions lie furthest apart, over the cases that both have."""
    ids = {condition.name: condition.id for condition in context.grid.conditions}
    gaps: dict[Scale, float] = {}
    for part in context.scales.parts_of(context.scales.headline):
        grid = frames.grid(part.id)
        by_case = grid.means[:, grid.column[ids[pair.first]]] - grid.means[:, grid.column[ids[pair.second]]]
        if not np.isnan(by_case).all() and abs(gap := float(np.nanmean(by_case))) >= _NOTABLE * (part.maximum or 1):
            gaps[part] = gap
    widest = sorted(gaps, key=lambda part: -abs(gaps[part]) / (part.maximum or 1))[:2]
    named = [f"{part.label.lower()} ({formats.signed(gaps[part], 2)})" for part in widest]
    return f"They lie furthest apart in {formats.listed(named)}." if named else ""


def _profile(context: RunContext, summaries: list[ConditionSummary]) -> PartsProfile | None:
    scale = context.scales.headline
    parts = context.scales.parts_of(scale)
    means = [[summary.estimate(part.id).mean for part in parts] for summary in summaries]
    known = [mean for row in means for mean in row if mean is not None]
    heat = HeatRange.over(known, parts[0]) if parts else None
    if heat is None:
        return None
    rows = [
        PartsRow(summary.condition.name, [PartMean(formats.number(mean), heat.style(mean, parts[0])) for mean in row])
        for summary, row in zip(summaries, means, strict=True)
    ]
    note = f"Means over cases, out of {parts[0].maximum:g}. Colours span {heat.low:.2f} to {heat.high:.2f}."
    return PartsProfile("Part by part", [Fact(part.label, part.description) for part in parts], rows, note)
