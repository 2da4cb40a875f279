"""The pages that set two conditions side by side: the comparison by case, and the blind votes."""

from __future__ import annotations

from vhsite.analysis import comparisons
from vhsite.analysis.frames import RunFrames
from vhsite.report.pages.context import RunContext
from vhsite.report.scales import Scale


def write_compare(context: RunContext, frames: RunFrames) -> None:
    scales = context.run.scales
    groups = {title: some for title, some in scales.menu.items() if title != "Diagnostics"}
    offered = [scale for some in groups.values() for scale in some]
    data = {
        "metrics": {scale.id: {"digits": scale.digits, "name": scale.in_sentence} for scale in offered},
        "verdicts": {scale.id: _verdicts(context, frames, scale) for scale in scales.leading[:2]},
        "cases": [_compared(context, case_id, offered) for case_id in context.run.record.cases],
    }
    top = [condition.id for condition in (*comparisons.contenders(frames, frames.headline), *context.run.conditions)]
    context.write("compare.html", "compare.html", data=data, groups=groups, top=list(dict.fromkeys(top))[:2])


def _verdicts(context: RunContext, frames: RunFrames, scale: Scale) -> dict[str, str]:
    """The test's sentence for each pair of conditions, by their ids with a slash between."""
    ids = {condition.name: condition.id for condition in context.run.conditions}
    return {f"{ids[pair.first]}/{ids[pair.second]}": pair.sentence for pair in comparisons.pairs(frames, scale.id)}


def _compared(context: RunContext, case_id: str, offered: list[Scale]) -> dict[str, object]:
    cells = []
    for key in context.run.of_case[case_id]:
        result = context.run.results[key]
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


def write_rate(context: RunContext) -> None:
    """What `rate.js` gets holds no score."""
    cases = []
    for case_id, keys in context.run.ballots.items():
        cells = (context.run.results[key].cell for key in keys)
        pages = [
            {"condition": cell.key.condition, "replicate": cell.key.replicate, "picture": image.sized}
            for cell in cells
            for image in context.renders(cell, cell.final)[:1]
        ]
        cases += [{"id": case_id, "source": source.sized, "pages": pages} for source in context.sources(case_id)]
    context.write("rate.html", "rate.html", data=cases)
