"""The curve of each series of checkpoints: every step's mean, and its change from the step before."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from vhsite.analysis import ranking
from vhsite.analysis.frames import RunFrames, remembered
from vhsite.analysis.inference import Estimate
from vhsite.analysis.paired import Comparison, Contrast, Side, compare
from vhsite.store.experiment import Condition


@dataclass(frozen=True)
class Point:
    condition: Condition
    step: int
    mean: Estimate
    change: Comparison | None
    """This step minus the one before. None for the first, and where the two cannot be tested."""


@dataclass(frozen=True)
class Curve:
    name: str
    """Of the series. It may be empty."""
    points: list[Point]


@remembered
def curves(frames: RunFrames, metric: str | None = None) -> list[Curve]:
    """One for each series, or none if no condition has a step. All the changes are corrected as one family."""
    metric = metric or frames.headline
    series = ranking.series(frames.conditions)
    if not series or frames.evaluation is None:
        return []
    grid = frames.grid(metric)
    sides = [[Side.of(grid, condition) for condition in own] for own in series.values()]
    asked = [Contrast(new, old) for own in sides for old, new in pairwise(own)]
    changes = {found.first: found for found in compare(asked, metric, frames)} if grid.maximum else {}
    return [
        Curve(name, [Point(c, c.step or 0, grid.estimate(c), changes.get(c.name)) for c in own])
        for name, own in series.items()
    ]


def changes(frames: RunFrames, metric: str | None = None) -> list[Comparison]:
    """Each step minus the one before, over all series."""
    return [point.change for curve in curves(frames, metric) for point in curve.points if point.change]
