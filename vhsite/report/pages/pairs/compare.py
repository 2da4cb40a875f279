"""The page that compares two conditions case by case."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from vhsite.analysis import comparisons
from vhsite.analysis.frames import RunFrames
from vhsite.report.pages.context import RunContext
from vhsite.report.views.parts import MenuChoice
from vhsite.report.views.scales import Scale


class ComparePage(NamedTuple):
    data: Mapping[str, object]
    """What `compare.js` reads."""
    conditions: list[MenuChoice]
    metrics: list[MenuChoice]


def compare_link(context: RunContext, first: str, second: str) -> str:
    """The address, from the run's folder, of the comparison of two conditions that are given by name."""
    ids = {condition.name: condition.id for condition in context.grid.conditions}
    if first not in ids or second not in ids:
        return ""
    return f"compare.html?{urlencode({'first': ids[first], 'second': ids[second]})}"


def write_compare(context: RunContext, frames: RunFrames) -> None:
    scales = context.scales
    offered = [*scales.leading, *(part for scale in scales.leading for part in scales.parts_of(scale))]
    data = {
        "metrics": {scale.id: {"digits": scale.digits, "name": scale.label.lower()} for scale in offered},
        "verdicts": {scale.id: _verdicts(context, frames, scale) for scale in scales.leading[:2]},
        "cases": [_case(context, case_id, offered) for case_id in context.run.record.cases],
    }
    page = ComparePage(
        data=data,
        conditions=[MenuChoice(condition.id, condition.name) for condition in context.grid.conditions],
        metrics=[MenuChoice(scale.id, scales.full_label(scale)) for scale in offered],
    )
    context.write("compare.html", "compare.html", page)


def _verdicts(context: RunContext, frames: RunFrames, scale: Scale) -> dict[str, str]:
    """The test's sentence for each pair of conditions, by their ids with a slash between."""
    ids = {condition.name: condition.id for condition in context.grid.conditions}
    return {f"{ids[pair.first]}/{ids[pair.second]}": pair.sentence for pair in comparisons.pairs(frames, scale.id)}


def _case(context: RunContext, case_id: str, offered: list[Scale]) -> dict[str, object]:
    cells = []
    for key in context.grid.of_case[case_id]:
        result = context.result(key)
        values = [scale.of(result.score) for scale in offered]
        shown = {
            "condition": key.condition,
            "replicate": key.replicate,
            "picture": next((image.sized for image in context.renders(result.cell, result.cell.final)), None),
            "label": result.label,
            "values": [None if value is None else round(value, 4) for value in values],
        }
        cells.append(shown)
    source = next((image.sized for image in context.sources(case_id)), None)
    return {"id": case_id, "name": context.run.cases[case_id].name, "source": source, "cells": cells}
