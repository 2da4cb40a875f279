"""Plots each condition's quality against its cost, where costs are known."""

from __future__ import annotations

import math
from typing import NamedTuple

from vhsite.analysis import resources
from vhsite.analysis.frames import RunFrames
from vhsite.report import formats
from vhsite.report.pages.context import RunContext

_TICKS = 4
"""About so many steps span an axis."""


class AxisTick(NamedTuple):
    at: str
    text: str


class CostDot(NamedTuple):
    mark: int
    name: str
    x: str
    y: str
    quality: str
    cost: str
    frontier: bool


class CostChart(NamedTuple):
    note: str
    quality: str
    levels: list[AxisTick]
    prices: list[AxisTick]
    dots: list[CostDot]


class _Point(NamedTuple):
    name: str
    quality: float
    cost: resources.Amount
    dollars: float


class _Axis(NamedTuple):
    low: float
    high: float
    step: float

    @staticmethod
    def around(low: float, high: float, most: float = math.inf) -> _Axis:
        """The axis with round ticks that holds both values, and goes no higher than `most`."""
        rough = ((high - low) or high or 1) / _TICKS
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        last = max(math.ceil(high / step - 1e-9), 1)
        first = min(math.floor(low / step + 1e-9), last - 1)
        return _Axis(step * first, min(step * last, most), step)

    def place(self, value: float) -> str:
        return formats.along(value - self.low, self.high - self.low)

    def ticks(self, prefix: str = "") -> list[AxisTick]:
        digits = max(0, -math.floor(math.log10(self.step) + 1e-9))
        values = [self.low + self.step * count for count in range(int((self.high - self.low) / self.step + 1e-9) + 1)]
        return [AxisTick(self.place(value), prefix + formats.number(value, digits)) for value in values]


def cost_chart(context: RunContext, frames: RunFrames) -> CostChart | None:
    """None unless two conditions have a known cost, and one of them is not free."""
    scale, points, unknown = context.scales.headline, [], []
    spent = {used.condition.id: used.cost_usd for used in resources.summaries(frames)}
    for condition in context.grid.conditions:
        quality, cost = frames.grid(scale.id).estimate(condition).mean, spent[condition.id]
        if condition.role == "control" or quality is None:
            continue
        if cost.mean is None:
            unknown.append(condition.name)
        else:
            points.append(_Point(condition.name, quality, cost, cost.mean))
    if len(points) < 2 or not any(point.dollars for point in points):
        return None
    across = _Axis.around(0, max(point.dollars for point in points))
    qualities = [point.quality for point in points]
    up = _Axis.around(min(qualities), max(qualities), scale.maximum or math.inf)
    dots = [
        CostDot(
            mark=number,
            name=point.name,
            x=across.place(point.dollars),
            y=up.place(point.quality),
            quality=scale.text(point.quality),
            cost=_cost_text(point.cost),
            frontier=not any(_outdoes(other, point) for other in points),
        )
        for number, point in enumerate(points, 1)
    ]
    note = "A filled dot has no rival that is both as good and as cheap. These are means, and nothing here is tested."
    note += f" The cost of {formats.listed(unknown)} is not known." if unknown else ""
    return CostChart(note, f"Mean {scale.label.lower()}", up.ticks(), across.ticks("$"), dots)


def _outdoes(one: _Point, other: _Point) -> bool:
    no_worse = one.quality >= other.quality and one.dollars <= other.dollars
    return no_worse and (one.quality, one.dollars) != (other.quality, other.dollars)


def _cost_text(cost: resources.Amount) -> str:
    text = ("at least " if cost.partial else "") + formats.money(cost.mean)
    return f"{text} ({cost.cells} of {cost.planned} cells)" if cost.cells < cost.planned else text
