"""Decides which shape of a page stands for which shape of its source."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.pixels import Mask
from vhsite.score.matching.faults import to_lab
from vhsite.score.matching.shapes import thumbnail
from vhsite.score.matching.text_match import Drift
from vhsite.source.elements import Element, Values, areas_of, edges_of, shares_inside
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING

_KINDS = ("box", "rule", "icon", "picture", "text")
_MAY_STAND_FOR = np.array([[2, 1, 1, 1, 0], [1, 2, 0, 0, 0], [1, 0, 2, 2, 1], [1, 0, 2, 2, 1], [0, 0, 1, 1, 0]])
"""By kind: 2 for the same sort of thing, 1 for a stand-in, and 0 for what cannot be paired."""


def assign(
    ours: Sequence[Element], theirs: Sequence[Element], known: Sequence[tuple[Box, Box]], width: int, scale: float
) -> list[tuple[int, int]]:
    """Pair shapes one to one: by size and look, by the `known` pairs that they hold, and by how those moved.

    `scale` is the logarithm of how much larger the page is drawn throughout.
    """
    if not ours or not theirs:
        return []
    kinds = _MAY_STAND_FOR[np.ix_(*([_KINDS.index(each.kind) for each in side] for side in (ours, theirs)))]
    fit, is_twin, is_kin = _fit(ours, theirs, kinds, scale)
    shared, is_holder = shared_contents(ours, theirs, known)
    # What a box lies on does not stand for it, nor does a drawing that has none of its contents.
    is_apart = ~(_lies_on(ours, theirs) | _lies_on(theirs, ours).T | _lacks_contents(ours, theirs, known))
    fit, shared, is_kin = fit * is_apart, shared * is_apart, is_kin & is_apart
    fit *= ~is_holder | (shared >= MATCHING.few_contents) | (fit >= MATCHING.same_fit)
    fit *= np.where(is_holder, MATCHING.other_contents + (1 - MATCHING.other_contents) * shared, 1)
    paired = edges_of([there for _, there in known])
    is_kin &= np.array([not holds(each, paired).any() for each in theirs])
    pairs: dict[int, int] = {}
    boxes, there = [each.box for each in ours], edges_of([each.box for each in theirs])
    reach = np.sqrt([box.area for box in boxes])[:, None] / 2 + MATCHING.half_shape_reach * width
    # A large shape may have stayed in its place, whatever the small things around it did.
    is_large = reach >= MATCHING.large_reach * MATCHING.half_shape_reach * width
    by_contents = shared**MATCHING.contents_power * (MATCHING.other_size + (1 - MATCHING.other_size) * np.sqrt(fit))
    labels = _labels(ours, edges_of([here for here, _ in known])), _labels(theirs, paired)
    shares_label = (labels[0][:, None] == labels[1]) & (labels[1] >= 0)
    for least in (MATCHING.sure_affinity, MATCHING.least_affinity):
        drift = Drift([*known, *((ours[i].box, theirs[j].box) for i, j in pairs.items())])
        expected = drift.expected(boxes)
        # It may have stayed with its nearest neighbour, as an icon does with its label.
        places = edges_of(expected), edges_of(boxes) + np.tile(drift.moves(boxes)[:, 0], 2)
        distance = np.minimum(*(_distances(place, there) for place in places))
        unmoved = _distances(edges_of(boxes), there)
        distance = np.where(is_large, np.minimum(distance, unmoved), distance)
        nearness = np.maximum(
            1 / (1 + (distance / reach) ** 2), is_twin * MATCHING.twin_nearness / (1 + distance / width)
        )
        affinity = np.maximum(fit * np.maximum(nearness, shares_label * MATCHING.label_nearness), by_contents)
        if least == MATCHING.least_affinity:
            # If nothing better does, a shape's kin stands for it, and so does whatever covers a picture's place.
            covered = np.array(
                [shares_inside(box, there) * (each.kind == "picture") for each, box in zip(ours, expected, strict=True)]
            )
            covers = (covered > MATCHING.covered_share) & (kinds > 0) & (fit > MATCHING.covering_fit)
            is_near = np.minimum(distance, unmoved) <= 2 * reach
            is_near |= (is_kin.sum(axis=0) == 1) & (is_kin.sum(axis=1) == 1)[:, None] & (distance <= width / 2)
            affinity = np.maximum(affinity, least * (1 + affinity) * ((covers | (is_kin & is_near)) & ~is_holder))
        taken = set(pairs.values())
        for i, j in sorted(np.argwhere(affinity >= least).tolist(), key=lambda at: -affinity[at[0], at[1]]):
            if i not in pairs and j not in taken:
                pairs[i] = j
                taken.add(j)
    return sorted(pairs.items())


def _labels(shapes: Sequence[Element], known: Values) -> NDArray[np.intp]:
    """For each icon, the nearest known pair on its right that is level with it, by index; else -1."""
    edges = edges_of([each.box for each in shapes])[:, None]
    middles, gaps = (edges[..., 1] + edges[..., 3]) / 2, known[:, 0] - edges[..., 2]
    is_next = (known[:, 1] - FINDING.outline_px <= middles) & (middles <= known[:, 3] + FINDING.outline_px)
    gaps = np.where(is_next & (gaps >= 0), gaps, np.inf)
    gaps = np.column_stack([np.full(len(shapes), MATCHING.label_reach_px), gaps])
    is_icon = [each.kind in ("icon", "text") and max(each.box[2:]) < FINDING.picture_px for each in shapes]
    return np.where(is_icon, gaps.argmin(axis=1) - 1, -1)


def _distances(ours: Values, theirs: Values) -> Values:
    """From each box to each other, by the nearest of their starts, middles and ends."""
    off = theirs - ours[:, None]
    start, end = off[..., :2], off[..., 2:]
    distances: Values = np.linalg.norm(np.minimum(np.minimum(abs(start), abs(end)), abs(start + end) / 2), axis=2)
    return distances


def _lies_on(shapes: Sequence[Element], others: Sequence[Element]) -> Mask:
    """For each two boxes, whether the other is much the wider, and has the colour around the first and not its fill."""
    fills, widths = np.array([each.colour for each in others]), np.array([each.box.width for each in others])
    sides = [each.around or each.colour for each in shapes], [each.colour for each in shapes]
    to_ground, to_fill = (np.abs(np.array(side)[:, None] - fills).max(axis=2) for side in sides)
    is_wider = np.array([each.box.width for each in shapes])[:, None] < FINDING.inside_share * widths
    lies_on: Mask = is_wider & (to_ground <= 2 * FINDING.edge_step) & (2 * to_ground < to_fill)
    return lies_on & [each.kind == "box" for each in others]


def _lacks_contents(ours: Sequence[Element], theirs: Sequence[Element], known: Sequence[tuple[Box, Box]]) -> Mask:
    """For each two shapes, whether the first is a box around known pairs, and the other a drawing without any."""
    shared, _ = shared_contents(ours, [replace(each, kind="box") for each in theirs], known)
    sources = edges_of([here for here, _ in known])
    is_filled = np.array([[holds(each, sources).any()] for each in ours])
    lacks: Mask = is_filled & (shared == 0) & [each.kind != "box" for each in theirs]
    return lacks


def _fit(
    ours: Sequence[Element], theirs: Sequence[Element], kinds: NDArray[np.intp], scale: float
) -> tuple[Values, Mask, Mask]:
    """How alike each two shapes are in kind, size and look; which may lie far apart; and which may differ in size."""
    sizes = [np.log(np.array([each.box[2:] for each in side], float) + FINDING.divider_px) for side in (ours, theirs)]
    larger = sizes[1] - sizes[0][:, None]
    unlike = np.minimum(*(np.abs(larger - each) @ [MATCHING.width_share, 1] for each in (0, scale)))
    colours = to_lab([each.colour for each in ours])[:, None] - to_lab([each.colour for each in theirs])
    look = 1 / (1 + (np.linalg.norm(colours, axis=2) / MATCHING.half_colour) ** 2)
    thumbnails = [np.array([thumbnail(each.patch) for each in side]) for side in (ours, theirs)]
    shapes = thumbnails[0] @ thumbnails[1].T
    drawn = np.outer([each.patch is not None for each in ours], [each.patch is not None for each in theirs])
    look = np.where(drawn, np.maximum(shapes, 0) * (1 + look) / 2, look)
    fit = np.choose(kinds, [0, MATCHING.other_kind, 1]) / (1 + (unlike / math.log(MATCHING.half_size)) ** 2)
    fit *= 1 - MATCHING.look_share * (1 - look)
    is_picture = [[each.kind == "picture" for each in side] for side in (ours, theirs)]
    is_tile = [
        [min(each.box[2:]) >= FINDING.picture_px and each.kind != "text" for each in side] for side in (ours, theirs)
    ]
    is_fill = [
        [each.kind == "box" and each.contrast >= COSTS.plain_contrast for each in side] for side in (ours, theirs)
    ]
    pictures, fills = np.outer(is_picture[0], is_picture[1]), np.outer(is_fill[0], is_fill[1])
    factor = np.exp(np.abs(larger).max(axis=2))
    is_kin = (pictures | (fills & (look >= MATCHING.kin_likeness))) & (factor <= MATCHING.kin_size)
    # A placeholder may have any look.
    is_kin |= np.outer(np.logical_or(is_picture[0], is_fill[0]) & is_tile[0], is_tile[1]) & (
        factor <= MATCHING.half_size
    )
    return fit, np.where(drawn, shapes, fit) >= MATCHING.twin_likeness, is_kin


def holds(element: Element, edges: Values) -> Mask:
    """Whether it is a box that has inside it each of the boxes with these edges."""
    if element.kind != "box":
        return np.zeros(len(edges), bool)
    inside: Mask = shares_inside(element.box, edges) * max(element.box.area, 1) > FINDING.inside_share * areas_of(edges)
    return inside


def shared_contents(
    ours: Sequence[Element], theirs: Sequence[Element], known: Sequence[tuple[Box, Box]]
) -> tuple[Values, Mask]:
    """For each two boxes, the share of the known pairs in either that are in both, and whether there are any."""
    held = []
    for side, shapes in enumerate((ours, theirs)):
        inner, outer = edges_of([pair[side] for pair in known]), edges_of([each.box for each in shapes])[:, None]
        inside = ((outer[..., :2] <= inner[:, :2] + 1) & (inner[:, 2:] <= outer[..., 2:] + 1)).all(axis=2)
        held.append(inside * np.array([[each.kind == "box"] for each in shapes], float))
    both = held[0] @ held[1].T
    either = held[0].sum(axis=1)[:, None] + held[1].sum(axis=1) - both
    are_boxes = np.outer([each.kind == "box" for each in ours], [each.kind == "box" for each in theirs])
    return both / np.maximum(either, 1), are_boxes & (either > 0)
