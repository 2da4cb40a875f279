"""The case-by-condition matrix."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report.pages.context import RunContext, case_path, cell_path
from vhsite.report.views.parts import Flag, MenuChoice, PageLink
from vhsite.report.views.scales import Scale
from vhsite.store.base import CellKey
from vhsite.store.experiment import CaseRecord

MOST_ACROSS = 3
"""Replicates in one line of a slot."""
LARGE = 600
"""From this many tiles, the browser lays out only those in view."""


class MatrixMetric(NamedTuple):
    """A metric that the matrix can show, with the range of its colours."""

    id: str
    label: str
    low: str
    high: str
    maximum: str


class MatrixColumn(NamedTuple):
    id: str
    name: str
    role: str
    tags: list[Flag]
    across: int
    apart: bool
    """It is the first of its role, and another role came before it."""


class MatrixTile(NamedTuple):
    style: str
    href: str
    values: str
    """One for each metric, as it is shown, with a space between them; empty where there is none."""
    thumbnail: str | None
    heat: str
    shown: str
    second: str
    flags: list[Flag]


class MatrixSlot(NamedTuple):
    tiles: list[MatrixTile]
    """The replicates. None at all where the condition does not apply."""
    across: int
    apart: bool


class MatrixRow(NamedTuple):
    link: PageLink
    title: str
    tags: dict[str, str]
    thumbnail: str | None
    shape: float
    """The width of its thumbnails over their height."""
    slots: list[MatrixSlot]


class TagMenu(NamedTuple):
    label: str
    choices: list[MenuChoice]


class Matrix(NamedTuple):
    metrics: list[MatrixMetric]
    second: str
    """What the small figure of each tile is."""
    spanned: str
    filters: list[MenuChoice]
    tags: list[TagMenu]
    states: list[str]
    style: str
    width: int
    columns: list[MatrixColumn]
    rows: list[MatrixRow]


def matrix(context: RunContext) -> Matrix:
    columns = _columns(context)
    rows = [_row(context, case, columns) for case in context.run.cases.values()]
    tiles = [tile for row in rows for slot in row.slots for tile in slot.tiles]
    states = {tile.style.split()[0] for tile in tiles}
    styles = {
        "plain": not any(tile.thumbnail for tile in tiles),
        "simulated": context.simulated,
        "large": len(tiles) > LARGE,
    }
    roles = {column.role for column in columns}
    return Matrix(
        metrics=[_metric(context, scale) for scale in context.scales.every],
        second=context.scales.second.label.lower() if context.scales.second else "",
        spanned="the results, controls aside" if "control" in roles and len(roles) > 1 else "the results",
        filters=_filters(context),
        tags=_tag_menus(context),
        states=[state for state in ("failed", "partial", "unavailable") if state in states]
        + (["simulated"] if context.simulated else []),
        style=" ".join(name for name, applies in styles.items() if applies),
        width=sum(column.across for column in columns),
        columns=columns,
        rows=rows,
    )


def _metric(context: RunContext, scale: Scale) -> MatrixMetric:
    heat, label = context.heat(scale), context.scales.full_label(scale)
    if heat is None:
        return MatrixMetric(scale.id, label, "", "", "")
    return MatrixMetric(scale.id, label, scale.text(heat.low), scale.text(heat.high), f"{scale.maximum:g}")


def _filters(context: RunContext) -> list[MenuChoice]:
    verdicts = ["hacked", "suspect"] if context.audited else []
    names = ["passed", "not-passed", *verdicts, "failed", "partial", "unavailable"]
    return [MenuChoice("", "All cells"), *(MenuChoice(name, name.replace("-", " ").capitalize()) for name in names)]


def _tag_menus(context: RunContext) -> list[TagMenu]:
    tags: dict[str, set[str]] = {}
    for case in context.run.cases.values():
        for tag, value in case.tags.items():
            tags.setdefault(tag, set()).add(value)
    return [
        TagMenu(tag, [MenuChoice(f"{tag}:{value}", value) for value in sorted(values)])
        for tag, values in sorted(tags.items())
        if len(values) > 1
    ]


def _columns(context: RunContext) -> list[MatrixColumn]:
    columns: list[MatrixColumn] = []
    for condition in context.grid.conditions:
        across = min(condition.replicates, MOST_ACROSS) if condition.id in context.grid.repeated else 1
        apart = bool(columns) and columns[-1].role != condition.role
        columns.append(
            MatrixColumn(condition.id, condition.name, condition.role, context.tags(condition), across, apart)
        )
    return columns


def _row(context: RunContext, case: CaseRecord, columns: list[MatrixColumn]) -> MatrixRow:
    source = next(iter(context.sources(case.id)), None)
    slots = []
    for column in columns:
        tiles = [_tile(context, key) for key in context.grid.replicates.get((case.id, column.id), [])]
        slots.append(MatrixSlot(tiles, column.across if len(tiles) > 1 else 0, column.apart))
    return MatrixRow(
        link=PageLink(case.name, case_path(case.id)),
        title=case.title if case.title != case.name else "",
        tags=case.tags,
        thumbnail=source.thumbnail if source else None,
        shape=round(min(max(source.width / source.height if source else 0, 4 / 3), 2), 3),
        slots=slots,
    )


def _tile(context: RunContext, key: CellKey) -> MatrixTile:
    result, scales = context.result(key), context.scales
    score, renders = result.score, context.renders(result.cell, result.cell.final)
    values = ["" if (value := scale.of(score)) is None else f"{value:z.{scale.digits}f}" for scale in scales.every]
    style = [result.state, "passed" if result.passed else None, score.verdict if score else None]
    heat = context.headline_heat
    return MatrixTile(
        style=" ".join(filter(None, style)),
        href=cell_path(key),
        values=" ".join(values),
        thumbnail=renders[0].thumbnail if renders else None,
        heat=heat.style(scales.headline.of(score), scales.headline) if heat else "",
        shown=scales.headline.shown(score),
        second=values[1] if scales.second else "",
        flags=result.warnings,
    )
