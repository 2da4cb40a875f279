"""Looks for a box, a rule, an icon or a picture in another picture.

The finder only proposes. Before anything is charged, the other picture is searched where the element should be.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import window
from vhsite.score.matching.faults import colour_difference
from vhsite.score.matching.patches import best_place, copy_near, is_unchanged, looks_same, moved, spread_of
from vhsite.source.elements import (
    CORNERS,
    INSIDE,
    OUTSIDE,
    Element,
    Values,
    at_edges,
    ground_of,
    largest_channel,
    rule_at,
    side_profiles,
)
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, MATCHING, SEEING

EDGE = slice(INSIDE - 4, INSIDE + 4)
"""The part of a side's profile that holds its edge and border."""


def find_copy(element: Element, pixels: Pixels, other: Pixels, moves: Values) -> Box | None:
    """Where the other picture shows an element so that an eye sees no difference, near one of some moves."""
    for expected in places_of(element.box, moves)[: MATCHING.moves_tried]:
        if element.kind == "box":
            found, shown = _find_sides(element.box, pixels, other, expected)
            if shown == 1 and _is_same_box(element, pixels, found, other):
                return found
            if _has_same_rim(element, pixels, expected, other):
                return expected
            continue
        # Among lines that lie close together, a search may prefer the wrong one.
        if element.kind == "rule" and looks_same(pixels, element.box, other, expected, FINDING.outline_px):
            return expected
        place = copy_near(element.box, pixels, other, expected, exactly=element.kind == "text")
        if place and (element.kind != "icon" or _is_same_icon(pixels, element.box, other, place)):
            return place
        # Softening takes the detail out of dots and fine patterns, so a search would not know them again.
        if is_unchanged(pixels, element.box, other, expected):
            return expected
    return None


def find_moved(element: Element, pixels: Pixels, other: Pixels, place: Box) -> Box | None:
    """Where a shape that was paired with a place shows as a copy. There it may have run together with a neighbour."""
    box = element.box
    wider, taller = place.width - box.width, place.height - box.height
    if min(abs(wider), abs(taller)) > SEEING.same_extent_px or (
        element.patch is None and max(abs(wider), abs(taller)) > FINDING.border_px
    ):
        return None
    start = np.array([place.x - box.x, place.y - box.y])
    return find_copy(element, pixels, other, start + np.array([[0, 0], [wider, taller]]))


def find_likeness(element: Element, pixels: Pixels, other: Pixels, moves: Values) -> tuple[Box, float]:
    """The likest place for an element that has no pair, near one of some moves, and how much of it shows there."""
    box, offers, is_rule = element.box, [], element.kind == "rule"
    for expected in places_of(box, moves):
        if _is_blank(other, expected, MATCHING.far_search_px if is_rule else OUTSIDE):
            continue
        if element.kind == "box":
            offers.append(_find_sides(box, pixels, other, expected))
        elif place := best_place(box, pixels, other, expected, alike=is_rule, far=is_rule):
            if is_rule and rule_at(other, place):
                return place, 1.0
            plain = min(1.0, SEEING.fainter_factor * spread_of(other, place, 2) / max(spread_of(pixels, box, 2), 1))
            alike = 1.0 if is_speck(element) else 1 - mismatch(pixels[window(box, 2)], other[window(place, 2)])
            offers.append((place, plain * alike))
    return max(offers, key=lambda offer: offer[1], default=(box, 0.0))


def places_of(box: Box, moves: Values) -> list[Box]:
    """Where some moves take a box, in their order, without the places that a search of an earlier one covers."""
    kept: list[tuple[int, int]] = []
    for across, down in np.rint(moves).astype(int).tolist():
        if all(max(abs(across - x), abs(down - y)) > MATCHING.search_px / 2 for x, y in kept):
            kept.append((across, down))
    return [moved(box, *move) for move in kept]


def is_speck(element: Element) -> bool:
    """Whether it is an icon with too few pixels for its shape to be judged."""
    return element.kind == "icon" and min(element.box[2:]) < FINDING.speck_px


def mismatch(one: Pixels, other: Pixels) -> float:
    """How unlike the shapes in two patches are, whatever their sizes and colours: 0 for the same, 1 for unrelated."""
    return 1 - float(thumbnail(one) @ thumbnail(other))


def thumbnail(patch: Pixels | None) -> Values:
    """A patch's shapes without its size and colours, as a unit vector. The product of two is their likeness."""
    side = MATCHING.thumbnail_px
    if patch is None or not patch.size:
        return np.zeros(side * side)
    stride = max(1, min(patch.shape[:2]) // (4 * side))
    patch = np.ascontiguousarray(patch[::stride, ::stride])
    apart = largest_channel(cv2.absdiff(patch, np.array([*ground_of(patch), 0.0])))
    small = cv2.resize(apart.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    soft = cv2.GaussianBlur(small, (0, 0), SEEING.thumbnail_blur_px)
    shapes = (soft - cv2.GaussianBlur(small, (0, 0), SEEING.blob_blur * side) * SEEING.blob_share).ravel().astype(float)
    shapes -= shapes.mean()
    return np.asarray(shapes / max(float(np.linalg.norm(shapes)), 1.0), float)


def softened(sides: Values) -> Values:
    """The profiles of a box's sides as an eye sees them."""
    return np.asarray(cv2.GaussianBlur(sides, (7, 1), SEEING.eye_blur_px), float)


def have_same_corners(pixels: Pixels, box: Box, other: Pixels, place: Box, side: float) -> bool:
    """Whether two boxes look the same in a square of this side at each corner."""
    return all(looks_same(pixels, corner_of(box, at, side), other, corner_of(place, at, side)) for at in CORNERS)


def corner_of(box: Box, name: str, side: float) -> Box:
    """A square of this side in one of a box's CORNERS."""
    right, low = CORNERS[name]
    return Box(box.x + right * (box.width - side), box.y + low * (box.height - side), side, side)


def dashed_side(pixels: Pixels, box: Box, other: Pixels, place: Box) -> int | None:
    """0 if only the first box has a dashed or dotted top or bottom, 1 if only the second has, and else None."""
    for ours, theirs in zip(_unevenness(pixels, box), _unevenness(other, place), strict=True):
        if abs(ours - theirs) >= SEEING.dashed_share + SEEING.plain_factor * min(ours, theirs):
            return int(theirs > ours)
    return None


def _unevenness(pixels: Pixels, box: Box) -> Iterator[float]:
    """How much the edge comes and goes along the middle of a box's top and bottom; NaN where other marks lie."""
    length = min(MATCHING.sample_px, box.width / 2)
    for y in (box.y, box.bottom):
        strip = pixels[window(Box(box.x + (box.width - length) / 2, y, length, 0), FINDING.border_px)][..., 1]
        if strip.shape[1] < FINDING.rule_least_px or not strip.size or (strip == strip[:, :1]).all():
            yield 0.0
        elif np.ptp(strip[[0, -1]], axis=1).max() > 2 * FINDING.edge_step:
            yield math.nan
        else:
            along = np.ptp(cv2.GaussianBlur(strip.astype(np.float32), (0, 0), SEEING.eye_blur_px / 2), axis=0)
            yield float(np.abs(along[2:] - along[:-2]).mean() / (along.mean() + FINDING.edge_step))


def fills_at(pixels: Pixels, points: Values, other: Pixels, there: Values) -> tuple[Values, Values]:
    """Of the colours at some points of two pictures, the two whose difference is the median."""
    within = np.minimum(np.maximum(there, 0), [other.shape[1] - 1, other.shape[0] - 1])
    ours, theirs = (each[tuple(at.astype(np.intp).T[::-1])] for each, at in ((pixels, points), (other, within)))
    middle = np.argsort(colour_difference(ours, theirs), kind="stable")[len(ours) // 2]
    return ours[middle].astype(float), theirs[middle].astype(float)


def fills_of(element: Element, pixels: Pixels, place: Box, other: Pixels) -> tuple[Values, Values]:
    """A box's fill, and the colour at the same points of a place in another picture."""
    points = element.points.astype(float)
    return fills_at(pixels, points, other, (points - element.box[:2]) / element.box[2:] * place[2:] + place[:2])


def _is_same_icon(pixels: Pixels, box: Box, other: Pixels, place: Box) -> bool:
    """So few pixels make a small icon that one may pass for another, if their shapes are not compared too."""
    if looks_same(pixels, box, other, place, exactly=True):
        return True
    return mismatch(pixels[window(box, 2)], other[window(place, 2)]) <= SEEING.same_drawing


def _is_blank(pixels: Pixels, box: Box, pad: int) -> bool:
    patch = pixels[window(box, pad)]
    return not patch.size or bool((patch[0] == patch[0, 0]).all() and not (patch[1:] != patch[:-1]).any())


def _find_sides(box: Box, pixels: Pixels, other: Pixels, expected: Box) -> tuple[Box, float]:
    """The box near the expected one whose sides are most like this one's, and the share of its sides that show."""
    ours = np.diff(softened(side_profiles(pixels, box))[:, EDGE], axis=1)
    theirs = np.diff(softened(side_profiles(other, expected)), axis=1)
    slides = np.arange(2 * EDGE.start + 1)[:, None] + np.arange(ours.shape[1])
    errors = np.abs(theirs[:, slides] - ours[:, None]).sum(axis=(2, 3))
    strength, is_cut = np.abs(ours).sum(axis=(1, 2)), at_edges(box, pixels)
    shows = (strength > 2 * FINDING.edge_step) & ~is_cut
    found = shows & (errors.min(axis=1) < SEEING.side_share * strength)
    top, bottom, left, right = (found * (errors.argmin(axis=1) - EDGE.start)).tolist()
    width, height = max(1, expected.width + left + right), max(1, expected.height + top + bottom)
    place = Box(expected.x - left, expected.y - top, width, height)
    # A side at the edge of the picture does not show, but the box must still reach that edge.
    if (is_cut & ~at_edges(place, other))[[0, 2, 3]].any():
        return place, 0.0
    lengths = np.array([box.width, box.width, box.height, box.height])
    return place, float(lengths[found].sum() / lengths[shows].sum()) if shows.any() else 1.0


def _has_same_rim(element: Element, pixels: Pixels, place: Box, other: Pixels) -> bool:
    """Whether a place shows a box's fill, and all that lies along its sides. The finder may draw those otherwise."""
    box, depth = element.box, max(FINDING.rim_px, element.radius / 2)
    across, down = min(depth, box.width), min(depth, box.height)
    sides = (
        box._replace(height=down),
        box._replace(y=box.bottom - down, height=down),
        box._replace(width=across),
        box._replace(x=box.right - across, width=across),
    )
    if not all(is_unchanged(pixels, side, other, moved(side, place.x - box.x, place.y - box.y)) for side in sides):
        return False
    if _has_other_hue(box, pixels, place, other):
        return False
    ours, theirs = fills_of(element, pixels, place, other)
    is_near = np.abs(ours - theirs).max() <= FINDING.edge_step or colour_difference(ours, theirs) <= SEEING.same_fill
    return bool(is_near or min(box[2:]) <= 2 * depth)


def _has_other_hue(box: Box, pixels: Pixels, place: Box, other: Pixels) -> bool:
    """Whether a box's border has another hue. A thin line's does not show when two patches are laid over each other."""
    ours, theirs = side_profiles(pixels, box)[:, EDGE], side_profiles(other, place)[:, EDGE]
    lag = SEEING.hue_lag_px * np.ptp(ours[:, 0] - ours[:, -1], axis=1)
    differs = (np.ptp((ours - theirs).sum(axis=1), axis=1) - lag > SEEING.same_border_hue) & ~at_edges(box, pixels)
    return bool(differs @ np.repeat(box[2:], 2) >= min(FINDING.picture_px, box.width + box.height))


def _is_same_box(element: Element, pixels: Pixels, place: Box, other: Pixels) -> bool:
    box = element.box
    ours, theirs = softened(side_profiles(pixels, box)), softened(side_profiles(other, place))
    slopes = np.abs(np.gradient(ours + theirs, axis=1)).max(axis=2)
    if (np.abs(ours - theirs).max(axis=2) - SEEING.edge_share * slopes)[:, EDGE.start :].max() > FINDING.edge_step + 1:
        return False
    if colour_difference(*fills_of(element, pixels, place, other)) > SEEING.same_fill:
        return False
    if dashed_side(pixels, box, other, place) is not None:
        return False
    return have_same_corners(pixels, box, other, place, min(max(element.radius / 2, FINDING.rim_px), *box[2:]))
