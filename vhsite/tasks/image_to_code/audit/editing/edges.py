"""Finds the long, straight edges of a picture: the sides of its panels, and its rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.primitives.captures import Pixels

STEP = 4
CELL = 8
"""Pixels along an edge that are averaged, so that noise cannot break it."""
CELLS = 6
QUIET = 4
"""This many pixels to one side of an edge, the picture is even. In a photo or a shadow it is not."""
MAX_EDGES = 3000


class Edge(NamedTuple):
    upright: bool
    at: int
    """Its y, or its x if it is upright."""
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def box(self) -> Box:
        if self.upright:
            return Box(self.at - 1, self.start, 2, self.length)
        return Box(self.start, self.at - 1, self.length, 2)


def find_edges(grey: Pixels) -> list[Edge]:
    """The longest first."""
    height, width = grey.shape
    if min(height, width) < CELL * CELLS:
        return []
    across = cv2.resize(grey[:, : width - width % CELL], (width // CELL, height), interpolation=cv2.INTER_AREA)
    down = cv2.resize(grey[: height - height % CELL], (width, height // CELL), interpolation=cv2.INTER_AREA)
    edges = [*_edges(np.asarray(across, np.uint8), False), *_edges(np.asarray(cv2.transpose(down), np.uint8), True)]
    return sorted(edges, key=lambda edge: -edge.length)[:MAX_EDGES]


def _edges(cells: Pixels, upright: bool) -> Iterator[Edge]:
    steps = np.asarray(cv2.absdiff(cells[1:], cells[:-1]), np.uint8)
    padded = np.pad(steps, ((QUIET, QUIET), (0, 0)))
    before = np.maximum(padded[: -2 * QUIET], padded[1 : 1 - 2 * QUIET])
    after = np.maximum(padded[2 * QUIET :], padded[2 * QUIET - 1 : -1])
    sharp = (steps >= STEP) & (np.maximum(before, after) <= steps // 3)
    long = cv2.morphologyEx(sharp.view(np.uint8), cv2.MORPH_OPEN, np.ones((1, CELLS + 1), np.uint8), borderValue=(0,))
    # The two sides of a thin rule are one edge.
    long[1:] &= ~long[:-1] & 1
    rows = np.flatnonzero(long.any(axis=1))
    turns = np.argwhere(np.diff(np.pad(long[rows], ((0, 0), (1, 1))).astype(np.int8)))
    for (row, start), (_, end) in zip(turns[::2].tolist(), turns[1::2].tolist(), strict=True):
        if end - start >= CELLS:
            yield Edge(upright, int(rows[row]) + 1, start * CELL, end * CELL)
