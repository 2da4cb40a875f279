"""Finds what a capture holds besides its page: a browser's toolbar, a phone's status bar, a header that repeats."""

from __future__ import annotations

import re

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Pixels
from vhsite.source.ocr import readings

TOOLBAR_HEIGHT = 170
FIELD_HEIGHTS = range(22, 46)
FIELD_SHARE = 0.3
"""An address field takes at least this much of the window's width."""
STATUS_BAR_HEIGHTS = range(20, 63)
HEADER_ROWS = 40
FEWEST_STROKES = 40
"""A header has writing in it. The sides of a box, which repeat on any page, have fewer upright edges."""
SHORTEST_SCREEN = 300
MARK = 40
"""A step in brightness of this much, of 255, is the edge of a letter or an icon."""
_ADDRESS = re.compile(r"^\W*(\w+://|localhost\b|\d+(\.\d+){3}|([a-z0-9-]+\.)+[a-z]{2,}(/|:\d|$))")
_CLOCK = re.compile(r"(?<!\d)[012]?\d:[0-5]\d(?!\d)")


def toolbar_height(pixels: Pixels) -> int | None:
    """Where the page begins, in a capture whose top has a long field with an address in it."""
    top = pixels[:TOOLBAR_HEIGHT]
    flat = cv2.morphologyEx(top, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)).max(axis=2) <= 2
    for x, y, width, height, _ in np.asarray(
        cv2.connectedComponentsWithStats(flat.view(np.uint8), None, None, None, 4)[2][1:]
    ):
        inside = x > 0 and y > 0 and x + width < top.shape[1]
        if inside and height in FIELD_HEIGHTS and width >= FIELD_SHARE * top.shape[1]:
            lines = readings(top[y : y + height, x : x + width])
            if any(_ADDRESS.search(word) for line in lines for word in line.text.split()):
                return _next_ground(top, y + height + 2) or int(y + height + 6)
    return None


def status_bar_height(pixels: Pixels) -> int | None:
    """Where the page begins, in a phone's capture whose first line has a clock and ends in an icon."""
    top = pixels[: STATUS_BAR_HEIGHTS.stop + 2]
    marks = _marks(top)
    rows = np.flatnonzero(marks[:, -top.shape[1] // 6 :].any(axis=1))
    if not len(rows):
        return None
    first, last = int(rows[0]), int(rows[np.argmax(np.diff(rows, append=rows[-1] + 3) > 2)])
    if not any(_CLOCK.search(line.text) for line in readings(top[: last + 6])):
        return None
    return _next_ground(top, last + 2) or int(np.clip(first + last, STATUS_BAR_HEIGHTS[0], STATUS_BAR_HEIGHTS[-1]))


def header_repeats(pixels: Pixels) -> list[int]:
    """The heights at which a long capture shows its own top again, as one that was stitched from screens does."""
    marked = np.flatnonzero(_marks(pixels[: 2 * HEADER_ROWS]).any(axis=1))
    if len(marked) < 8 or len(pixels) < 2 * SHORTEST_SCREEN:
        return []
    start, end = int(marked[0]), min(int(marked[-1]), int(marked[0]) + HEADER_ROWS // 2) + 1
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    header = grey[start:end]
    marks = _marks(pixels[start:end])
    if marks.any(axis=0).sum() < FEWEST_STROKES:
        return []
    # Rows of like brightness are found first, since comparing every strip takes seconds on a long capture.
    rows = grey.mean(axis=1)
    strips = np.lib.stride_tricks.sliding_window_view(rows, end - start)
    near = np.flatnonzero(np.abs(strips - rows[start:end]).max(axis=1) <= 2)
    same = [
        int(y) - start
        for y in near[near < len(pixels) - 3 * HEADER_ROWS]
        if cv2.absdiff(grey[y : y + end - start], header)[:, 1:][marks].mean() < 8
    ]
    # The first is the header itself. Rows of a list, or a pattern, repeat at less than a screen.
    return same[1:] if all(np.diff(same) >= SHORTEST_SCREEN) else []


def _marks(pixels: Pixels) -> NDArray[np.bool_]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.int16)
    return np.abs(np.diff(grey, axis=1)) > MARK


def _next_ground(pixels: Pixels, below: int) -> int | None:
    """The first row under `below` at which the ground changes across the picture, past a rule if one is there."""
    grounds = np.median(pixels[below:], axis=1)
    changes = np.flatnonzero(np.abs(np.diff(grounds, axis=0)).max(axis=1, initial=0) > 3)
    return int(below + changes[changes <= changes[0] + 2][-1] + 1) if len(changes) else None
