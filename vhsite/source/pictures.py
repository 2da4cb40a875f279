"""Finds the photos, charts and icons of a picture, and the words that belong to them."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import flipped, gap_between
from vhsite.primitives.pixels import border_of, box_of, common_colour, distance, window
from vhsite.source.banks import Line
from vhsite.store.base import Box
from vhsite.thresholds.truth import TRUTH

CELL = 4
MIN_SIDE = 20
_EDGE = 14
_RULE = 13
_DOT = 3
_SCRAP_GAP = 36


def find_pictures(pixels: Pixels, text: Sequence[Box]) -> list[Box]:
    """Regions of detail that is neither text nor a straight edge, from top to bottom."""
    from scipy import ndimage

    across = distance(pixels[:-1, 1:], pixels[:-1, :-1])
    down = distance(pixels[1:, :-1], pixels[:-1, :-1])
    curved = _without_rules(across > _EDGE, 0) | _without_rules(down > _EDGE, 1)
    # A photo's smooth parts change a little in both directions at once, which panels and plain gradients do not.
    grain = (across > 0) & (down > 0) & (np.maximum(across, down) > 1)
    for box in text:
        curved[window(box, 3)] = grain[window(box, 3)] = False
    grainy = _per_cell(grain) >= 5
    detail = _per_cell(_without_dots(curved)) >= 2
    if grainy.mean() < 0.6:
        detail |= ndimage.binary_opening(grainy, np.ones((3, 3), bool))
    labels, _ = ndimage.label(ndimage.maximum_filter(detail, 3), np.ones((3, 3)))
    solid, outlines = [], []
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels * detail), 1):
        box = box_of(rows, columns, CELL)
        own = (labels[rows, columns] == number) & detail[rows, columns]
        if min(box.width, box.height) >= MIN_SIDE and own.sum() >= 14 and not _is_frame(own):
            if own.mean() > 0.5:
                solid.append(_grown(pixels, box))
            else:
                outlines.append(box)
    return _merged([*solid, *_drawings(outlines, text)])


def _drawings(outlines: list[Box], text: Sequence[Box]) -> list[Box]:
    """The scraps of flat drawings' curves, with near ones joined unless a line of text lies between them."""
    drawings: list[Box] = []
    for box in outlines:
        for other in drawings[::-1]:
            gap = max(gap_between(box, other), gap_between(flipped(box), flipped(other)))
            both = Box.around([box, other])
            if gap <= _SCRAP_GAP and not any(
                both.overlap(t) and not (box.overlap(t) or other.overlap(t)) for t in text
            ):
                drawings.remove(other)
                box = both
        drawings.append(box)
    return drawings


def _without_rules(edges: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
    from scipy import ndimage

    rules = ndimage.maximum_filter1d(ndimage.minimum_filter1d(edges, _RULE, axis), _RULE, axis)
    return edges & ~ndimage.maximum_filter1d(rules, 5, axis)


def _without_dots(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The marks without single dots, since dot leaders and dotted rules would join up into figures."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marks.view(np.uint8))
    large = stats[:, 2:4].max(axis=1) > _DOT + 1
    kept: NDArray[np.bool_] = marks & large[labels]
    return kept


def _per_cell(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    rows, columns = mask.shape[0] // CELL, mask.shape[1] // CELL
    counts: NDArray[np.uint8] = (
        mask[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL).sum((1, 3), np.uint8)
    )
    return counts


def _is_frame(cells: NDArray[np.bool_]) -> bool:
    """Whether the detail is only an outline, as that of a rounded button or a dashed card is."""
    return bool(cells[2:-2, 2:-2].sum() < 0.1 * cells.sum())


def _grown(pixels: Pixels, box: Box) -> Box:
    """The rectangle of the photo in which the detail lies, if it has one; its sky has no detail of its own."""
    left, top, right, bottom = (int(side) for side in (box.x, box.y, box.right, box.bottom))
    if min(box.width, box.height) < 48:
        return box
    reach = int(max(box.width, box.height))
    top -= _to_border(pixels[max(0, top - reach) : top + CELL, left:right][::-1])
    bottom += _to_border(pixels[bottom - CELL : bottom + reach, left:right])
    left -= _to_border(pixels[top:bottom, max(0, left - reach) : left + CELL].swapaxes(0, 1)[::-1])
    right += _to_border(pixels[top:bottom, right - CELL : right + reach].swapaxes(0, 1))
    return Box(float(left), float(top), float(right - left), float(bottom - top))


def _to_border(rows: Pixels) -> int:
    """How many rows lie before the first straight edge, as long as none of them is of one flat colour."""
    if len(rows) <= CELL:
        return 0
    edges = (distance(rows[1:], rows[:-1]) > 6).mean(axis=1) > 0.85
    flat = distance(rows[1:], rows[1:, :1]).max(axis=1) <= 1
    first = int(np.argmax(edges | flat))
    return max(0, first + 1 - CELL) if edges[first] else 0


def _merged(boxes: list[Box]) -> list[Box]:
    kept: list[Box] = []
    for box in sorted(boxes, key=lambda box: -box.area):
        host = next((index for index, other in enumerate(kept) if box.overlap(other) > 0.5 * box.area), None)
        if host is None:
            kept.append(box)
        else:
            kept[host] = Box.around([kept[host], box])
    return sorted(kept, key=lambda box: (box.y, box.x))


def mark_lines(lines: list[Line], pictures: Sequence[Box], pixels: Pixels) -> list[Line]:
    """Exempt the words that lie on a photo. Labels on a chart's flat ground are still the page's text."""
    photos = [box for box in pictures if box.width <= TRUTH.photo_width_share * pixels.shape[1]]

    def belongs(line: Line) -> bool:
        hosts = pictures if not line.legible else photos
        if not any(line.box.overlap(box) > 0.8 * line.box.area for box in hosts):
            return False
        around = pixels[window(line.box, 8)]
        ring = border_of(around)
        return bool((distance(ring, common_colour(ring)) <= 4).mean() < 0.6)

    marks = [belongs(line) for line in lines]
    exempt = sum(len(line.text) for line, mark in zip(lines, marks, strict=True) if mark and line.legible)
    crowded = exempt > TRUTH.photo_text_share * sum(len(line.text) for line in lines)
    return [
        line.replace(in_picture=True) if mark and not (crowded and line.legible) else line
        for line, mark in zip(lines, marks, strict=True)
    ]
