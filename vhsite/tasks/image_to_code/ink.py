"""Finds the glyphs inside a loose box of a picture: their tight box and their colour."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.measured import Colour, Pixels

MIN_CONTRAST = 12


@dataclass(frozen=True)
class Ink:
    box: Box
    colour: Colour
    background: Colour
    mask: NDArray[np.bool_]
    """The glyphs' pixels within `box`."""


def window(box: Box, pad: float = 0) -> tuple[slice, slice]:
    """The rows and columns that a box touches."""
    return (
        slice(max(0, math.floor(box.y - pad)), max(0, math.ceil(box.bottom + pad))),
        slice(max(0, math.floor(box.x - pad)), max(0, math.ceil(box.right + pad))),
    )


def common_colour(pixels: Pixels) -> Colour:
    """The colour that covers most of the pixels, allowing for noise."""
    flat = pixels.reshape(-1, 3)
    flat = flat[:: max(1, len(flat) // 20_000) | 1]
    bins = (flat >> 4).astype(np.intp) @ np.array([256, 16, 1])
    return _median(flat[bins == np.bincount(bins).argmax()])


def _median(colours: Pixels) -> Colour:
    red, green, blue = np.sort(colours, axis=0)[len(colours) // 2].tolist()
    return red, green, blue


def distance(pixels: NDArray[np.integer], colour: Colour | NDArray[np.integer]) -> NDArray[np.int16]:
    """The largest difference in any channel."""
    apart = np.abs(pixels.astype(np.int16) - np.asarray(colour, np.int16))
    largest: NDArray[np.int16] = np.maximum(np.maximum(apart[..., 0], apart[..., 1]), apart[..., 2])
    return largest


def find_ink(pixels: Pixels, box: Box, *, vertical: bool = False, pad: int = 2) -> Ink | None:
    """None when the box is blank. Rules, borders and the tips of neighbouring lines are left out."""
    from scipy import ndimage

    rows, columns = window(box, pad)
    crop = pixels[rows, columns]
    if min(crop.shape[:2]) < 2:
        return None
    background = common_colour(
        np.concatenate([crop[0], crop[-1], crop[:, 0], crop[:, -1], crop[::2, ::2].reshape(-1, 3)])
    )
    apart = distance(crop, background)
    inner = apart[pad:-pad, pad:-pad] if pad and min(apart.shape) > 2 * pad else apart
    contrast = max(float(np.percentile(inner, 97)), 0.5 * float(inner.max()))
    if inner.max() < MIN_CONTRAST:
        return None
    marks = apart > 0.3 * contrast
    along = marks.T if vertical else marks
    along[along.mean(axis=1) > 0.97] = False
    labels, _ = ndimage.label(along, np.ones((3, 3)))
    thickness = along.shape[0]
    glyphs = [
        number
        for number, (across, _) in enumerate(ndimage.find_objects(labels), 1)
        if not _intrudes(across.start, across.stop, thickness)
    ]
    kept = np.isin(labels, glyphs)
    if kept.sum() >= 0.3 * along.sum():
        marks = kept.T if vertical else kept
    if not marks.any():
        return None
    ys, xs = np.flatnonzero(marks.any(axis=1)), np.flatnonzero(marks.any(axis=0))
    strongest = marks & (apart >= np.percentile(apart[marks], 85))
    tight = Box(*map(float, (columns.start + xs[0], rows.start + ys[0], xs[-1] - xs[0] + 1, ys[-1] - ys[0] + 1)))
    return Ink(tight, _median(crop[strongest]), background, marks[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1])


def _intrudes(start: int, stop: int, thickness: int) -> bool:
    """A mark that comes in over an edge and either crosses the box or stops short of its middle."""
    if start == 0:
        return stop == thickness or stop < 0.45 * thickness
    return stop == thickness and start > 0.55 * thickness
