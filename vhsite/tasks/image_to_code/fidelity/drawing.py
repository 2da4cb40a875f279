"""Reduces a picture to what it draws besides its text: colours and edges on a coarse grid."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.fidelity.scales import Plane, to_lab
from vhsite.tasks.image_to_code.primitives.captures import Pixels
from vhsite.tasks.image_to_code.primitives.pixels import window

CELL = 8
"""The side of a cell, in pixels."""
TEXT_MARGIN = 2
_NOISE, _PLAIN = 2, 48
"""The contrasts, of 255, at which an edge begins to show and at which it is as plain as any."""
_VISIBILITY = (255 * np.sqrt(np.clip((np.arange(256) - _NOISE) / (_PLAIN - _NOISE), 0, 1))).astype(np.uint8)
_CROWD = 5


@dataclass(frozen=True)
class Drawing:
    colours: Plane
    """Rows x columns x Lab."""
    edges: Plane
    """Rows x columns x 2: the length of level and of upright edges in each cell, in cells."""


def drawing_of(pixels: Pixels, wordless: Pixels, text: Iterable[Box]) -> Drawing:
    """Colours come from `wordless`, and edges from all of `pixels` that lies outside the boxes of text."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    windows = [window(box, TEXT_MARGIN) for box in text]
    edges = np.dstack([_edges(grey, size, windows) for size in ((1, 3), (3, 1))])
    # Edges in a crowd are the texture of a photo, and each counts for less than a rule that stands alone.
    crowding = cv2.blur(edges[..., 0] + edges[..., 1], (_CROWD, _CROWD))
    return Drawing(to_lab(_pooled(wordless)), edges / (1 + crowding[..., None]))


def _edges(grey: cv2.typing.MatLike, size: tuple[int, int], text: list[tuple[slice, slice]]) -> Plane:
    """Sharp edges across one axis. A pixel is held to the mean of its neighbours, so gradients and blurs have none."""
    if size[0] == 1:
        padded = cv2.copyMakeBorder(grey, 1, 1, 0, 0, cv2.BORDER_REPLICATE)
        neighbours = cv2.addWeighted(padded[:-2], 0.5, padded[2:], 0.5, 0)
    else:
        padded = cv2.copyMakeBorder(grey, 0, 0, 1, 1, cv2.BORDER_REPLICATE)
        neighbours = cv2.addWeighted(padded[:, :-2], 0.5, padded[:, 2:], 0.5, 0)
    seen = cv2.LUT(cv2.absdiff(grey, neighbours), _VISIBILITY)
    for rows, columns in text:
        seen[rows, columns] = 0
    # A step shows in the two rows of pixels beside it.
    return _pooled(seen).astype(np.float32) * np.float32(CELL / 2 / 255)


def _pooled(picture: cv2.typing.MatLike) -> Pixels:
    """The mean of each cell. Halving thrice is much faster than one reduction by eight."""
    for _ in range(CELL.bit_length() - 1):
        height, width = picture.shape[:2]
        if height % 2 or width % 2:
            picture = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(picture, np.uint8)


def cells_of(box: Box) -> tuple[slice, slice]:
    """The rows and columns of the cells that a box touches."""
    return window(Box(*(side / CELL for side in box)))
