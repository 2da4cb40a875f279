"""Finds each condition's commonest faults."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.context import RunContext, cell_path
from vhsite.report.pages.findings import anchor_of
from vhsite.report.views.losses import explaining
from vhsite.store.base import CellKey
from vhsite.store.experiment import Condition

FAULTS_SHOWN = 4
LARGEST = 3
"""Of the kinds of loss in a cell, only so many count as its faults."""
LEAST_SHARE = 0.02
"""A kind of loss that costs less of the scale than this is no fault."""


class Sighting(NamedTuple):
    """One fault in one cell."""

    label: str
    tone: str
    weight: float
    href: str
    example: str


class CommonFault(NamedTuple):
    label: str
    tone: str
    cells: str
    share: str
    href: str
    """Its worst example."""
    example: str


class ConditionFaults(NamedTuple):
    name: str
    faults: list[CommonFault]


def commonest_faults(context: RunContext) -> list[ConditionFaults]:
    """The faults of each condition but the controls. Empty if none has any."""
    ranked = [condition for condition in context.grid.conditions if condition.role != "control"]
    found = [_of_condition(context, condition) for condition in ranked]
    return found if any(entry.faults for entry in found) else []


def faults_note(context: RunContext) -> str:
    return (
        f"The cells in which a fault is among the {LARGEST} largest losses, and costs {LEAST_SHARE:.0%} of the scale "
        f"or more. Failures{' and findings' if context.audited else ''} always count. Each leads to its worst example."
    )


def _of_condition(context: RunContext, condition: Condition) -> ConditionFaults:
    keys = [key for key in context.run.record.cells if key.condition == condition.id]
    by_label: defaultdict[str, list[Sighting]] = defaultdict(list)
    for key in keys:
        for sighting in _sightings(context, key):
            by_label[sighting.label].append(sighting)
    commonest = sorted(by_label.values(), key=lambda seen: (-len(seen), -sum(one.weight for one in seen)))
    faults = []
    for seen in commonest[:FAULTS_SHOWN]:
        worst = max(seen, key=lambda one: one.weight)
        cells, share = f"{len(seen)} of {len(keys)}", formats.along(len(seen), len(keys))
        faults.append(CommonFault(worst.label, worst.tone, cells, share, worst.href, worst.example))
    return ConditionFaults(condition.name, faults)


def _sightings(context: RunContext, key: CellKey) -> list[Sighting]:
    result, page = context.result(key), cell_path(key)
    if result.state == "failed":
        return [Sighting(f"Failed: {result.label}", "bad", 1, page, result.reason or "")]
    if result.score is None or result.cell.final is None:
        return []
    public = key.case not in context.run.withheld
    found: dict[str, Sighting] = {}
    for finding in result.score.findings:
        if finding.severity != "info":
            label, href = formats.sentence(finding.kind), f"{page}#{anchor_of(finding.kind)}" if public else page
            found.setdefault(label, Sighting(label, "bad", finding.share, href, finding.message))
    return [
        *found.values(),
        *(seen for seen in _largest_losses(context, key, public=public) if seen.label not in found),
    ]


def _largest_losses(context: RunContext, key: CellKey, *, public: bool) -> list[Sighting]:
    """A cell's costliest kinds of loss. Each links to the largest loss of its kind."""
    scale, losses = explaining(context.scores[key], context.scales)
    kinds: dict[str, Sighting] = {}
    for number, loss in enumerate(losses, 1):
        if not loss.kind:
            continue
        href = cell_path(key) + (f"#loss-{number}" if public else "")
        first = kinds.get(loss.kind, Sighting(formats.sentence(loss.kind), "", 0, href, loss.message))
        kinds[loss.kind] = first._replace(weight=first.weight + loss.amount / (scale.maximum or 1))
    costly = [seen for seen in kinds.values() if seen.weight >= LEAST_SHARE]
    return sorted(costly, key=lambda seen: -seen.weight)[:LARGEST]
