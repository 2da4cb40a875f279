"""Finds the glyphs inside a loose box of a picture: their tight box and their colour."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Colour, Pixels
from vhsite.store.base import Box

Mask = NDArray[np.bool_]
MIN_CONTRAST = 12
_EVEN_SHARE = 0.25
"""A ground is uneven, as a photo is, when less of a loose box than this has its commonest colour."""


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


def box_of(rows: slice, columns: slice, scale: int = 1) -> Box:
    """The box that these rows and columns fill, in a picture `scale` times as large."""
    sides = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    return Box(*(float(scale * side) for side in sides))


def extent(mask: Mask, x: float = 0, y: float = 0) -> Box | None:
    """The box around the marks of a mask whose corner lies at (x, y)."""
    left, top, width, height = map(float, cv2.boundingRect(mask.astype(np.uint8)))
    return Box(x + left, y + top, width, height) if width else None


def covered(like: Pixels, boxes: Iterable[Box], pad: float = 0) -> Mask:
    """The pixels of a picture that the boxes touch."""
    mask = np.zeros(like.shape[:2], bool)
    for box in boxes:
        mask[window(box, pad)] = True
    return mask


def common_colour(pixels: Pixels) -> Colour:
    """The colour that covers most of the pixels, allowing for noise."""
    flat = pixels.reshape(-1, 3)
    flat = flat[:: max(1, len(flat) // 20_000) | 1]
    red, green, blue = (flat.T >> 4).astype(np.int16, order="C")
    bins = red << 8 | green << 4 | blue
    return _median(flat.compress(bins == np.bincount(bins).argmax(), axis=0))


def _median(colours: Pixels) -> Colour:
    red, green, blue = np.sort(colours, axis=0, kind="stable")[len(colours) // 2].tolist()
    return red, green, blue


def distance(pixels: NDArray[np.integer], colour: Colour | NDArray[np.integer]) -> NDArray[np.int16]:
    """The largest difference in any channel."""
    apart = np.abs(np.subtract(pixels, colour, dtype=np.int16))
    largest: NDArray[np.int16] = np.maximum(np.maximum(apart[..., 0], apart[..., 1]), apart[..., 2])
    return largest


def border_of(pixels: Pixels) -> Pixels:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def find_ink(pixels: Pixels, box: Box, *, vertical: bool = False, pad: int = 2, loose: bool = False) -> Ink | None:
    """None when the box is blank. Rules, frames and the tips of neighbouring lines are left out.

    A `loose` box is mostly ground, and may reach past the edge of the button or cell that holds the text.
    """
    rows, columns = window(box, pad)
    crop = pixels[rows, columns]
    if min(crop.shape[:2]) < 2:
        return None
    background = common_colour(crop if loose else np.concatenate([border_of(crop), crop[::3, ::3].reshape(-1, 3)]))
    apart = distance(crop, background)
    if loose and (apart < MIN_CONTRAST).mean() < _EVEN_SHARE:
        apart = _strokes_on_uneven_ground(crop)
    elif loose:
        apart[_surroundings(apart)] = 0
    inner = apart[pad:-pad, pad:-pad] if pad and min(apart.shape) > 2 * pad else apart
    if inner.max() < MIN_CONTRAST:
        return None
    strong = max(float(np.percentile(inner, 97)), 0.5 * float(inner.max()))
    margin = pad + 1 if loose else 0
    marks = _glyphs(apart.T, strong, margin).T if vertical else _glyphs(apart, strong, margin)
    if (inside := extent(marks)) is None:
        return None
    strongest = marks & (apart >= np.percentile(apart[marks], 85))
    tight = inside._replace(x=columns.start + inside.x, y=rows.start + inside.y)
    ink = Ink(tight, _median(crop[strongest]), background, marks[window(inside)])
    if loose and pad and min(tight.width, tight.height) > 12 and ink.mask.mean() > 0.65:
        # So solid a mark is a badge, and the text is inside it.
        inside = Box(tight.x + 2, tight.y + 2, tight.width - 4, tight.height - 4)
        return find_ink(pixels, inside, vertical=vertical, pad=0, loose=True) or ink
    return ink


def _surroundings(apart: NDArray[np.int16]) -> Mask:
    """What lies outside a button or a badge, when a loose box takes in the whole of it."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((apart > apart.max() / 2).view(np.uint8))
    around = (stats[:, 2] == apart.shape[1]) & (stats[:, 3] == apart.shape[0])
    around[0] = False
    return np.asarray(cv2.dilate(around[labels].view(np.uint8), np.ones((3, 3), np.uint8)), bool)


def _strokes_on_uneven_ground(crop: Pixels) -> NDArray[np.int16]:
    """How far each pixel is towards the colour of the text, which is the lightest or the darkest in its box."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.int16)
    darkest, ground, lightest = np.percentile(grey, [3, 50, 97])
    ink = lightest if lightest - ground > ground - darkest else darkest
    towards: NDArray[np.int16] = (abs(ink - ground) - 2 * np.abs(grey - ink)).clip(0).astype(np.int16)
    return towards


def _glyphs(apart: NDArray[np.int16], strong: float, margin: int) -> NDArray[np.bool_]:
    """The marks of the line that runs through the middle, given each pixel's distance from the ground."""
    thickness, length = apart.shape
    # A line may hold words of several colours, so each is held to the contrast near it.
    peaks = apart[thickness // 4 : thickness - thickness // 4].max(axis=0, keepdims=True)
    nearby = cv2.dilate(peaks, np.ones((1, thickness | 1), np.uint8))
    marks: NDArray[np.bool_] = apart > np.clip(0.3 * nearby, min(24, 0.3 * strong), 0.3 * strong)
    marks[marks.mean(axis=1) > 0.97] = False
    _, labels, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(marks, np.uint8))
    left, top, width, height, _ = stats.T
    bottom = top + height
    at_end = (left == 0) | (left + width == length)
    possible = ~((top == 0) & (bottom == thickness)) & ~(at_end & (height > 0.8 * thickness))
    possible &= (left + width > margin) & (left < length - margin)
    # No glyph has a straight stroke as long as the box is thick, so such a mark is a rule, a frame or a corner.
    strokes = cv2.erode(np.ascontiguousarray(marks, np.uint8), np.ones((1, thickness), np.uint8), borderValue=(0,))
    strokes[round(0.27 * thickness) : round(0.73 * thickness)] = 0
    # An underline that touches a glyph is kept for the glyph's sake: unlike a frame, it stays clear of the ends.
    possible[labels[strokes > 0]] &= (~at_end & (height > 3) & (height < 0.75 * thickness))[labels[strokes > 0]]
    possible[0] = False
    middle = possible & (top < 0.6 * thickness) & (bottom > 0.4 * thickness)
    body = middle & (top > 0) & (bottom < thickness)
    if not (body := body if body.any() else middle).any():
        return marks
    upper, lower = top[body].min(), bottom[body].max()
    reach = 0.35 * (lower - upper) + 1
    near = possible & (top >= upper - reach) & (bottom <= lower + reach)
    kept: NDArray[np.bool_] = (middle | (near & (top > 0) & (bottom < thickness)))[labels]
    # A glyph that touches the next line is cut off where the others end.
    kept[: max(0, int(upper - reach))] = kept[int(lower + reach) + 1 :] = False
    return kept


def show(box: Box) -> str:
    """A box as models are told it."""
    return "[" + ", ".join(str(round(value)) for value in box) + "]"


def hex_of(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
