"""A cell's timeline: its scores over a strip of its pictures, and then the record of each epoch."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.epoch import EpochView, epoch_flags, epoch_views
from vhsite.report.pages.cell.history import EpochHistory, PastEpoch
from vhsite.report.pages.context import RunContext
from vhsite.report.views.parts import Flag
from vhsite.report.views.results import cost_text
from vhsite.report.views.scales import Scale
from vhsite.store.cells import Cell


class CurvePoint(NamedTuple):
    x: str
    y: str
    text: str
    best: bool


class ScoreCurve(NamedTuple):
    label: str
    mark: str
    """The height of the pass mark."""
    points: list[CurvePoint]
    lines: list[tuple[CurvePoint, CurvePoint]]


class Still(NamedTuple):
    anchor: str
    name: str
    value: str
    thumbnail: str | None
    blank: str
    flags: list[Flag]


class Film(NamedTuple):
    length: int
    curves: list[ScoreCurve]
    stills: list[Still]
    remark: str


class TimelineView(NamedTuple):
    film: Film | None
    """Only where there are several epochs."""
    epochs: list[EpochView]
    abandoned: list[str]


def timeline(context: RunContext, cell: Cell, history: EpochHistory, *, comparable: bool) -> TimelineView:
    """With `comparable`, each epoch links to itself in the viewer."""
    several = len(history.epochs) > 1
    best = _best(history, context.scales.headline) if several else None
    abandoned = [
        f"Attempt {attempt.attempt} was abandoned after {formats.count(attempt.usage.calls, 'model call')} "
        f"({cost_text(attempt.usage)}): {attempt.reason}"
        for attempt in cell.abandoned
    ]
    film = _film(context, cell, history, best) if several else None
    return TimelineView(film, epoch_views(context, cell, history, best, comparable=comparable), abandoned)


def _best(history: EpochHistory, scale: Scale) -> PastEpoch | None:
    """The first epoch to reach the highest value. It is not known unless every artifact was scored."""
    made = [past for past in history.epochs if past.epoch.artifact]
    if any(scale.of(past.score) is None for past in made):
        return None
    return max(made, key=lambda past: scale.of(past.score) or 0, default=None)


def _film(context: RunContext, cell: Cell, history: EpochHistory, best: PastEpoch | None) -> Film:
    withheld = cell.key.case in context.run.withheld
    stills = [
        Still(
            anchor=f"epoch-{past.number}",
            name=formats.sentence(past.epoch.label) or f"Epoch {past.number}",
            value=context.scales.headline.shown(past.score),
            thumbnail=past.images[0].thumbnail if past.images else None,
            blank="withheld" if withheld else _lack(past),
            flags=epoch_flags(past, best),
        )
        for past in history.epochs
    ]
    remark = ""
    if context.evaluation and context.evaluation.record.epochs == "final":
        command = f"vhsite reevaluate --run {context.run.id} --epochs all --promote"
        remark = f"Only the final epoch was scored, so the best is not known. `{command}` scores them all."
    curves = [_curve(context, history, scale) for scale in context.scales.leading[:2]]
    return Film(len(stills), [curve for curve in curves if len(curve.points) > 1], stills, remark)


def _lack(past: PastEpoch) -> str:
    return "no picture" if past.text else "unavailable"


def _curve(context: RunContext, history: EpochHistory, scale: Scale) -> ScoreCurve:
    top, best, points = scale.maximum or 1, _best(history, scale), {}
    for place, past in enumerate(history.epochs):
        if (value := scale.of(past.score)) is not None:
            x, y = formats.along(place + 0.5, len(history.epochs)), formats.along(top - value, top)
            points[place] = CurvePoint(x, y, scale.text(value), past is best)
    lines = [(points[left], points[right]) for left, right in pairwise(points) if right == left + 1]
    mark = context.scales.mark_on(scale)
    height = "" if mark is None else formats.along(top - mark, top)
    return ScoreCurve(f"{scale.label}, 0 to {top:g}", height, list(points.values()), lines)
