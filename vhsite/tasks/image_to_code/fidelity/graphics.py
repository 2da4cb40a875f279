"""Compares what two pictures draw besides their text, once the page is stretched so that its text lines up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.fidelity.drawing import CELL, Drawing, cells_of
from vhsite.tasks.image_to_code.fidelity.lines import JudgedLines
from vhsite.tasks.image_to_code.fidelity.scales import Plane, Values, closeness, colour_difference
from vhsite.tasks.image_to_code.fidelity.target import Target
from vhsite.tasks.image_to_code.thresholds.fidelity import FIDELITY

_OCTAVES = 4
"""Graphics are compared at this many blurs, each twice the last, so a mark earns less the further it has moved."""
_TEXT_WORTH = 1 / 8
"""About this share of a line's box is ink."""
_KNOT_SPACING = 0.1
"""The stretch is fitted at steps of this share of the source's width."""


@dataclass(frozen=True)
class Overlap:
    """How much of one kind of mark the source and the page have, and how much of that they share."""

    expected: Plane
    actual: Plane
    shared: float
    allowance: float
    """The marks that the source's text stands for. With them, one lost rule matters little on a page full of text."""

    def share(self, *, with_text: bool) -> float:
        """The shared part of both sides' marks."""
        allowance = self.allowance if with_text else 0.0
        total = float(self.expected.sum() + self.actual.sum()) / 2 + allowance
        return min(1.0, (self.shared + allowance) / total) if total else 1.0


@dataclass(frozen=True)
class JudgedGraphics:
    """All planes lie on the source's grid."""

    edges: Overlap
    fills: Overlap
    colours: Plane
    """The page's, in Lab."""
    grounds: Values
    """Credit for the colour of each cell."""
    rows: Values
    """For the top of each row of cells, and the bottom of the last, the page's row that lies there."""

    @property
    def likeness(self) -> float:
        """How alike the two drawings are by themselves. Colours without sharp edges earn nothing."""
        return math.sqrt(self.edges.share(with_text=False) * self.fills.share(with_text=False))

    @property
    def credit(self) -> float:
        return math.sqrt(self.edges.share(with_text=True) * self.fills.share(with_text=True))


def judge_graphics(target: Target, drawing: Drawing, lines: JudgedLines, faked: Sequence[Box]) -> JudgedGraphics:
    """Compare the page's drawing with the source's. What lies in a `faked` box counts as not drawn."""
    width = target.bare.shape[1]
    rows = _rows(target, lines, len(drawing.colours))
    middles = np.minimum((rows[:-1] + rows[1:]) / 2, len(drawing.colours) - 1).astype(int)
    columns = np.minimum(np.arange(width), drawing.colours.shape[1] - 1)
    ground = _ground_of(drawing.colours[middles][:, columns], target)
    colours, edges = drawing.colours, drawing.edges
    if faked:
        colours, edges = colours.copy(), edges.copy()
        for box in faked:
            colours[cells_of(box)], edges[cells_of(box)] = ground, 0
    aligned = colours[middles][:, columns]
    text = [line.box for line in target.lines if line.required]
    text_length = sum(max(box.width, box.height) for box in text) / CELL
    text_area = sum(box.area for box in text) / CELL**2
    fills = _gathered(_fills(colours, ground), rows, width)
    return JudgedGraphics(
        edges=_overlap(target.drawing.edges, _gathered(edges, rows, width), _TEXT_WORTH * text_length),
        fills=_overlap(_fills(target.drawing.colours, target.ground), fills, _TEXT_WORTH * text_area),
        colours=aligned,
        grounds=closeness(colour_difference(aligned, target.drawing.colours), FIDELITY.half_ground),
        rows=rows,
    )


def _rows(target: Target, lines: JudgedLines, page_rows: int) -> Values:
    """Map the source's rows of cells to the page's, by the median drop of the lines near each of a few heights."""
    height = len(target.bare)
    ys = target.centres[[match.index for match in lines.matches], 1] / CELL
    drops = lines.offsets[:, 1] / CELL
    bands = (ys * CELL / (_KNOT_SPACING * target.bank.width)).astype(int)
    knots, landings = [0.0], [0.0]
    for band in np.unique(bands[lines.earned > 0]):
        inside = np.flatnonzero((bands == band) & (lines.earned > 0))
        inside = inside[np.argsort(drops[inside], kind="stable")]
        middle = inside[np.searchsorted(lines.earned[inside].cumsum(), lines.earned[inside].sum() / 2)]
        knots.append(ys[middle])
        landings.append(ys[middle] + drops[middle])
    wanted = np.clip([*landings, page_rows], 0, page_rows)
    # Where blocks have changed places, no stretch fits both, and the mean of the two nearest that rise is taken.
    rising = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    return np.interp(np.arange(height + 1), [*knots, height], rising)


def _ground_of(colours: Plane, target: Target) -> Plane:
    """The colour that the page has where the source shows its ground."""
    there = colours[target.bare][::7]
    return np.median(there, axis=0).astype(np.float32) if len(there) else target.ground


def _fills(colours: Plane, ground: Plane) -> Plane:
    """How plainly each cell stands out from the ground."""
    difference = colour_difference(colours, ground)
    return (difference / (difference + np.float32(FIDELITY.half_ground)))[..., None]


def _gathered(marks: Plane, rows: Values, width: int) -> Plane:
    """Move marks to the source's grid and lose none: what lies beyond its right edge piles up there."""
    fitted = np.zeros((len(marks) + 1, width, marks.shape[2]), np.float32)
    fitted[1:, : marks.shape[1]] = marks[:, :width]
    fitted[1:, -1] += marks[:, width:].sum(axis=1)
    above = fitted.cumsum(axis=0)
    whole = np.minimum(rows.astype(int), len(marks) - 1)
    rest = (rows - whole).astype(np.float32)[:, None, None]
    gathered: Plane = np.diff(above[whole] + rest * fitted[whole + 1], axis=0).clip(0)
    return gathered


def _overlap(expected: Plane, actual: Plane, allowance: float) -> Overlap:
    """What the two have in common, as a mean over ever wider blurs."""
    ours, theirs, shares = _coarser(expected), _coarser(actual), []
    for _ in range(_OCTAVES):
        ours, theirs = _coarser(ours), _coarser(theirs)
        shares.append(float(np.minimum(ours, theirs).sum()))
    return Overlap(expected, actual, sum(shares) / len(shares), allowance)


def _coarser(marks: Plane) -> Plane:
    """Blur marks and halve their grid, keeping their sum."""
    halved = np.asarray(cv2.pyrDown(marks, borderType=cv2.BORDER_REFLECT), np.float32)
    total = halved.sum()
    return halved * (marks.sum() / total) if total else halved
