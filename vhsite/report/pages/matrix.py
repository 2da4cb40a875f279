"""The case-by-condition matrix."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.report import formats
from vhsite.report.pages.context import CellResult, RunContext
from vhsite.store.base import CellKey
from vhsite.store.experiment import CaseRecord


@dataclass(frozen=True)
class Choice:
    """A metric that the matrix can show."""

    id: str
    label: str
    maximum: float | None


@dataclass(frozen=True)
class MatrixTile:
    result: CellResult
    thumbnail: str | None
    values: list[str]
    """One for each choice, as it is shown; empty where there is none."""
    heat: int | None


@dataclass(frozen=True)
class MatrixRow:
    case: CaseRecord
    thumbnail: str | None
    shape: float
    """The width of its thumbnails over their height."""
    cells: list[list[MatrixTile]]
    """The replicates under each condition. None at all where the condition does not apply."""


@dataclass(frozen=True)
class Matrix:
    choices: list[Choice]
    rows: list[MatrixRow]
    tags: dict[str, list[str]]

    @property
    def tiles(self) -> list[MatrixTile]:
        return [tile for row in self.rows for tiles in row.cells for tile in tiles]


def matrix(context: RunContext) -> Matrix:
    choices = [Choice("trusted_score", context.score_label, context.maximum)]
    choices += [Choice("score", "Score", context.maximum)] if context.audited else []
    choices += [Choice(metric.id, metric.label, metric.maximum) for metric in context.metrics]
    rows, tags = [], dict[str, set[str]]()
    for case in context.run.cases.values():
        keys = (context.grid.replicates.get((case.id, condition.id), []) for condition in context.grid.conditions)
        sources = context.sources(case.id)
        cells = [[_tile(context, key, choices) for key in replicates] for replicates in keys]
        shape = min(max(sources[0].width / sources[0].height if sources else 0, 4 / 3), 2)
        rows.append(MatrixRow(case, sources[0].thumbnail if sources else None, round(shape, 3), cells))
        for tag, value in case.tags.items():
            tags.setdefault(tag, set()).add(value)
    return Matrix(choices, rows, {tag: sorted(values) for tag, values in sorted(tags.items()) if len(values) > 1})


def _tile(context: RunContext, key: CellKey, choices: list[Choice]) -> MatrixTile:
    result = context.result(key)
    score, renders = result.score, context.renders(result.cell, result.cell.final)
    known = {name: measure.value for name, measure in score.measures.items()} if score else {}
    known |= {"trusted_score": result.trusted, "score": score.score if score else None}
    values = [
        "" if (value := known.get(choice.id)) is None else f"{value:z.{formats.digits_for(choice.maximum)}f}"
        for choice in choices
    ]
    heat = formats.heat(float(values[0]), context.maximum) if values[0] else None
    return MatrixTile(result, renders[0].thumbnail if renders else None, values, heat)
