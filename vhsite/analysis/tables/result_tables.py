"""Lays the results out as finished tables, which the terminal, the exports and the site all show."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vhsite.analysis import axes as _axes
from vhsite.analysis import comparisons as _comparisons
from vhsite.analysis import conditions as _conditions
from vhsite.analysis import designs as _designs
from vhsite.analysis import tags as _tags
from vhsite.analysis.frames import HEADLINE, RunFrames
from vhsite.analysis.inference.paired import Comparison, p_text
from vhsite.analysis.inference.stats import figure
from vhsite.analysis.tables.layout import Entry, Line, amount_text, mean_text, share, table
from vhsite.analysis.tables.process_tables import resources, tools, trajectories
from vhsite.store.base import Table

__all__ = [
    "FINDINGS",
    "TOPICS",
    "Line",
    "axes",
    "comparison_line",
    "comparisons",
    "conditions",
    "designs",
    "mean_text",
    "ranking",
    "resources",
    "sections",
    "share",
    "table",
    "tags",
    "tools",
    "trajectories",
]

FINDINGS = {
    "difference": "differs",
    "consistent": "consistent, size unsure",
    "inconclusive": "not shown",
    "too_few": "too few cases",
}


def ranking(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    """A table for each role."""
    other = "score" if metric == HEADLINE else HEADLINE
    about = (
        "Means over cases, with 95% intervals. A failed cell counts with the score it earned, zero if it made "
        "nothing; a partial score counts; an unavailable cell has no score and cannot pass."
    )
    found: list[Table] = []
    for role, title in zip(_conditions.ROLES, ("Conditions", "Baselines", "Controls"), strict=True):
        lines: list[Line] = [
            {
                "Condition": s.condition.name,
                "Rank": s.rank,
                frames.metrics[metric]: s.estimate(metric).text(frames.digits),
                frames.metrics[other]: s.estimate(other).text(frames.digits),
                "Cases": s.estimate(metric).cases,
                "Scored": share(s.estimate(metric).cells, s.planned),
                "Passed": share(s.passed, s.planned),
                "Accepted": share(s.accepted, s.gated),
                "Hacked": share(s.hacked, s.audited),
                "Suspect": share(s.suspect, s.audited),
                "Failed": s.failed,
                "Partial": s.partial,
                "Unavailable": s.unavailable,
            }
            for s in _conditions.summaries(frames, metric)
            if s.condition.role == role
        ]
        found += table(frames, title, "" if found else about, lines)
    return found


def conditions(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    summaries, digits = _conditions.summaries(frames, metric), frames.digits
    kinds = sorted({kind for s in summaries for kind in s.hacks})
    parts: list[Line] = [
        {"Condition": s.condition.name, **{frames.metrics[m]: mean_text(e, digits) for m, e in s.measures.items()}}
        for s in summaries
        if s.measures
    ]
    hacks: list[Line] = [
        {"Condition": s.condition.name, **{k.replace("_", " "): share(s.hacks.get(k, 0), s.audited) for k in kinds}}
        for s in summaries
        if kinds and s.audited
    ]
    failures: list[Line] = [
        {"Condition": s.condition.name, "Category": name.replace("_", " "), "Cells": share(count, s.planned)}
        for s in summaries
        for name, count in s.failures.items()
    ]
    spread: list[Line] = [
        {
            "Condition": s.condition.name,
            "Standard deviation": figure(s.replicate_sd, digits),
            "Cases that always pass or always fail": share(s.stable_cases, s.repeated_cases),
        }
        for s in summaries
        if s.replicate_sd is not None
    ]
    return [
        *ranking(frames, metric),
        *table(frames, "Subscores", "Means over cases. (n/N): only n of the N planned cells have a value.", parts),
        *table(frames, "Hacks by kind", "Cells with such a finding, of those audited. Advice is not counted.", hacks),
        *table(frames, "Failures by category", "Of the planned cells.", failures),
        *table(frames, "Spread between replicates", "Between repeats of one case, pooled over the cases.", spread),
    ]


def comparison_line(result: Comparison, digits: int) -> Line:
    difference = result.difference
    return {
        "Difference": difference.text(digits, signed=True),
        "Cases": difference.cases,
        "Cells": share(difference.cells, difference.planned),
        "Wins": result.wins,
        "Ties": result.ties,
        "Losses": result.losses,
        "Corrected p": None if result.p_corrected is None else p_text(result.p_corrected),
        "Finding": FINDINGS[result.finding],
    }


def comparisons(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    about = (
        f"{frames.metrics[metric]}, first minus second, paired by case. Each 95% interval stands alone; "
        "p is corrected for all the pairs by Holm's method."
    )
    pairs = _comparisons.pairs(frames, metric)
    lines = ({"First": p.first, "Second": p.second, **comparison_line(p, frames.digits)} for p in pairs)
    return table(frames, "Paired comparisons", about, lines)


def designs(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    effects = ({"Effect": e.label, **comparison_line(e, frames.digits)} for e in _designs.effects(frames, metric))
    ablations = (
        {"Ablation": a.label, "Condition": a.first, "Against": a.second, **comparison_line(a, frames.digits)}
        for a in _designs.ablations(frames, metric)
    )
    about = "A main effect is on minus off. An interaction is one factor's effect with the other, minus that without."
    return [
        *table(frames, "Factor effects", about, effects),
        *table(frames, "Ablations", "A negative difference means that the missing tool helped.", ablations),
    ]


def tags(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    lines: dict[str, dict[str, dict[str, Entry]]] = {}
    for result in _tags.by_tag(frames, metric):
        line = lines.setdefault(result.tag, {}).setdefault(result.condition.id, {"Condition": result.condition.name})
        cases = sum(case.tags.get(result.tag, _tags.UNTAGGED) == result.value for case in frames.run.cases.values())
        line[f"{result.value} (n={cases})"] = mean_text(result.estimate, frames.digits)
    about = f"Mean {frames.metrics[metric].lower()} over each group's n cases. Descriptive: nothing here is tested."
    return [made for tag, rows in lines.items() for made in table(frames, f"By {tag}", about, rows.values())]


def axes(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    lines: list[Line] = [
        {
            "Condition": a.condition.name,
            "Input": a.input,
            "Truth source": a.truth,
            "Controller": a.controller,
            "Tool surface": a.tools,
            "Verification timing": a.verification,
            "Acceptance oracle": a.oracle,
            "Cost (USD)": amount_text("cost_usd", a.cost_usd),
            "Seconds": amount_text("seconds", a.seconds),
        }
        for a in _axes.describe(frames)
    ]
    return table(frames, "Comparison axes", "How the conditions differ. Cost and time are means per cell.", lines)


TOPICS: Sequence[Callable[[RunFrames, str], list[Table]]] = (
    conditions,
    comparisons,
    designs,
    trajectories,
    resources,
    tools,
    tags,
    axes,
)


def sections(frames: RunFrames, metric: str = HEADLINE) -> dict[str, list[Table]]:
    return {topic.__name__: topic(frames, metric) for topic in TOPICS}
