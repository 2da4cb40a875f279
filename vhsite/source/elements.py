"""Finds the elements of a picture besides its text: grounds, boxes, rules, icons and pictures.

A source and a page go through the same steps, so the finder's errors fall on both sides.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from vhsite.primitives.captures import Colour, Pixels
from vhsite.primitives.lines import flipped
from vhsite.primitives.pixels import Mask, common_colour, window
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, SEEING

Kind = Literal["text", "ground", "box", "rule", "icon", "picture"]
Values = NDArray[np.float64]
Points = NDArray[np.intp]
"""Rows of x and y."""

CORNERS = {"top left": (0, 0), "bottom left": (0, 1), "top right": (1, 0), "bottom right": (1, 1)}
"""Where each lies in its box, across and down."""
INSIDE, OUTSIDE = FINDING.inside_px, FINDING.outside_px
"""A side's profile runs from this many pixels inside a box to this many outside it."""
_ALONG = np.linspace(0.25, 0.75, FINDING.side_samples).repeat(2)
_ALONG_A_RULE = (np.arange(FINDING.side_samples).repeat(2) + 0.5) / FINDING.side_samples
_PAIR = np.tile([-0.5, 0.5], FINDING.side_samples)
_DEPTHS = np.arange(-INSIDE, OUTSIDE)


@dataclass(frozen=True, eq=False)
class Element:
    """One thing that a reader sees. A ground is a flat area of any shape; a box is a rectangle, maybe rounded."""

    kind: Kind
    box: Box
    colour: Colour = (0, 0, 0)
    """The fill of a ground or a box, and the ink of anything else."""
    contrast: float = 255.0
    """How far it stands out from what lies around it, of 255."""
    text: str = ""
    radius: float = 0.0
    area: float = 0.0
    """The pixels that show the fill of a ground or a box, or the ink of an icon or a picture."""
    points: Points = field(default_factory=lambda: np.zeros((0, 2), np.intp), repr=False)
    """Some of those pixels, evenly spread."""
    corners: tuple[float, ...] = ()
    """The radius of each corner of a box, in the order of CORNERS. `radius` is that of most, or of the rounder two."""
    around: Colour | None = None
    """The colour on which a box lies."""
    patch: Pixels | None = field(default=None, repr=False)
    """The pixels of an icon or a picture and a margin, with any text on it wiped."""


def find_shapes(pixels: Pixels, text: Sequence[Box]) -> list[Element]:
    """All the elements of a picture but its text, whose boxes are given. They come from the top down."""
    steps = largest_channel(
        cv2.morphologyEx(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), cv2.MORPH_GRADIENT, _block(3, 3))
    )
    written = np.zeros(steps.shape, np.uint8)
    for box in text:
        rows, columns = window(box, FINDING.text_margin_px)
        written[rows, columns] = 1
        steps[rows, columns] *= _passing(steps, rows, columns)[:, None] | _passing(steps.T, columns, rows)
    fills, busy = _flat_areas(pixels, steps, written)
    boxes = [_with_sides(pixels, box) for box in _joined([fill for fill in fills if fill.kind == "box"])]
    for outlined in boxes:
        _erase_outline(busy, outlined)
    rules = [*_rules(pixels, busy, upright=False), *_rules(pixels, busy, upright=True)]
    lines, framed = edges_of(text), edges_of([box.box for box in boxes])
    rules = [rule for rule in rules if not (_underlines(rule.box, lines) or _is_fringe(rule, boxes, framed))]
    flat = [*(fill for fill in fills if fill.kind == "ground"), *boxes]
    holders = {fill for fill in flat if written[window(fill.box, -2)].any()}
    pieces = [*(fill for fill in flat if fill not in holders), *_marks(pixels, steps, busy, text)]
    shapes = [*(fill for fill in flat if fill in holders), *rules, *_as_drawings(pixels, pieces, text)]
    return sorted(_outside_marks(shapes, holders), key=lambda shape: (shape.box.y, shape.box.x))


def side_profiles(pixels: Pixels, box: Box) -> Values:
    """The colours across the top, bottom, left and right of a box, from the inside out: 4 x depth x RGB."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = round(box.x), round(box.y), round(box.right), round(box.bottom)
    columns = np.minimum(np.maximum(left + _ALONG * box.width + _PAIR, 0), width - 1).astype(np.intp)
    rows = np.minimum(np.maximum(top + _ALONG * box.height + _PAIR, 0), height - 1).astype(np.intp)
    down = np.minimum(np.maximum([top - 1 - _DEPTHS, bottom + _DEPTHS], 0), height - 1)[..., None]
    across = np.minimum(np.maximum([left - 1 - _DEPTHS, right + _DEPTHS], 0), width - 1)[..., None]
    return _median_along(np.concatenate([pixels[down, columns], pixels[rows, across]]))


def _median_along(samples: Pixels) -> Values:
    """The median colour of a line's places, which lie along the last axis but one as pairs of neighbouring pixels.

    So the dots and the gaps of a fine dotted line mix, as they do in the eye and in a resampled picture.
    """
    places = samples[..., ::2, :].astype(np.int16) + samples[..., 1::2, :]
    return np.asarray(np.sort(places, axis=-2)[..., FINDING.side_samples // 2, :] / 2, float)


def at_edges(box: Box, pixels: Pixels) -> Mask:
    """Whether a box reaches the top, the bottom, the left and the right of a picture."""
    height, width = pixels.shape[:2]
    return np.array([box.y, height - box.bottom, box.x, width - box.right]) <= SEEING.same_place_px


def mark_at(pixels: Pixels, box: Box, text: Sequence[Box] = ()) -> Element:
    """The icon or picture that fills a box. An icon's colour is that of its strongest pixels."""
    rows, columns = window(box, 2)
    patch = pixels[rows, columns].copy()
    is_icon = min(box.width, box.height) < FINDING.picture_px
    for line in () if is_icon else text:
        if line.overlap(box):
            words = patch[
                window(line._replace(x=line.x - columns.start, y=line.y - rows.start), FINDING.text_margin_px)
            ]
            words[:] = cv2.resize(words[[0, -1]], words.shape[1::-1])
    apart = largest_channel(cv2.absdiff(patch, np.array([*ground_of(patch), 0.0])))
    contrast = float(apart.max())
    strong = (apart >= (contrast / 2 if is_icon else 2 * FINDING.edge_step)).view(np.uint8)
    red, green, blue, _ = cv2.mean(patch, strong if is_icon else None)
    return Element(
        "icon" if is_icon else "picture",
        box,
        (round(red), round(green), round(blue)),
        contrast,
        area=cv2.countNonZero(strong),
        patch=patch,
    )


def ground_of(patch: Pixels) -> Colour:
    """The median colour of a patch's rim."""
    rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
    red, green, blue = np.sort(rim, axis=0)[len(rim) // 2].tolist()
    return red, green, blue


def largest_channel(pixels: MatLike) -> Pixels:
    red, green, blue = cv2.split(pixels)
    return np.asarray(cv2.max(cv2.max(red, green), blue))


def edges_of(boxes: Sequence[Box]) -> Values:
    """Boxes as rows of left, top, right and bottom."""
    edges = np.array(boxes, float).reshape(-1, 4)
    edges[:, 2:] += edges[:, :2]
    return edges


def box_of(edges: Values) -> Box:
    left, top, right, bottom = edges.ravel().tolist()
    return Box(left, top, right - left, bottom - top)


def areas_of(edges: Values) -> Values:
    areas: Values = np.prod(edges[:, 2:] - edges[:, :2], axis=1)
    return areas


def shares_inside(box: Box, edges: Values) -> Values:
    """The share of a box that lies inside each of some others."""
    across = np.minimum(edges[:, 2], box.right) - np.maximum(edges[:, 0], box.x)
    down = np.minimum(edges[:, 3], box.bottom) - np.maximum(edges[:, 1], box.y)
    shares: Values = np.maximum(across, 0) * np.maximum(down, 0) / max(box.area, 1)
    return shares


def gaps_between(edges: Values, others: Values) -> Values:
    """The distance from each of some boxes to each of some others; 0 where they touch."""
    across = np.maximum(edges[:, None, 0] - others[:, 2], others[:, 0] - edges[:, None, 2])
    down = np.maximum(edges[:, None, 1] - others[:, 3], others[:, 1] - edges[:, None, 3])
    gaps: Values = np.hypot(np.maximum(across, 0), np.maximum(down, 0))
    return gaps


def _passing(steps: Pixels, rows: slice, columns: slice) -> Mask:
    """The rows at a text's top and foot whose edge runs on past both its ends: the side of a tight box, or a rule."""
    passes: Mask = (
        steps[rows, max(0, columns.start - 1) : columns.stop + 1].min(axis=1, initial=255) > FINDING.edge_step
    )
    passes[2 * FINDING.text_margin_px : -2 * FINDING.text_margin_px] = False
    return passes


def _largest(outlines: Sequence[MatLike]) -> list[Box]:
    """The boxes of some outlines, in their order. A pattern may have thousands, so only the largest are kept."""
    boxes = [Box(*cv2.boundingRect(outline)) for outline in outlines]
    return [
        boxes[at] for at in sorted(sorted(range(len(boxes)), key=lambda at: -boxes[at].area)[: FINDING.most_shapes])
    ]


def _block(height: int, width: int) -> Pixels:
    return np.ones((height, width), np.uint8)


def _areas_of(mask: Pixels) -> tuple[MatLike, Points]:
    """The label of each pixel's connected area, and each label's x, y, width, height and pixels.

    OpenCV gathers the same pixel by pixel. A page has long runs of one label, so going by runs is three times as fast.
    """
    count, labels = cv2.connectedComponents(mask, connectivity=4)
    begins = np.ones(mask.shape, bool)
    np.not_equal(mask[:, 1:], mask[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    lengths, of_run = np.diff(starts, append=mask.size), labels.ravel()[starts].astype(np.intp)
    y, x = np.divmod(starts, mask.shape[1])
    least, most = np.full((2, count), mask.size), np.zeros((2, count), np.intp)
    for axis, (first, last) in enumerate(((x, x + lengths), (y, y + 1))):
        np.minimum.at(least[axis], of_run, first)
        np.maximum.at(most[axis], of_run, last)
    return labels, np.vstack([least, most - least, np.bincount(of_run, lengths, count).astype(np.intp)]).T


def _flat_areas(pixels: Pixels, steps: Pixels, written: Pixels) -> tuple[list[Element], Pixels]:
    """The grounds and boxes, and a mask of all that belongs to neither."""
    ripple = cv2.convertScaleAbs(
        cv2.dilate(steps, _block(*(2 * FINDING.ripple_px + 1,) * 2)), alpha=FINDING.ripple_share
    )
    flat = (steps <= cv2.max(ripple, np.array([float(FINDING.edge_step)]))).view(np.uint8)
    labels, stats = _areas_of(flat)
    paper, (page_height, page_width) = common_colour(pixels), steps.shape
    fills, busy = [], np.ones(steps.shape, np.uint8)
    large = (stats[:, 2:4].min(axis=1) >= FINDING.box_least_px) & (stats[:, 4] >= FINDING.box_least_area)
    labelled = np.flatnonzero(large[1:]) + 1
    for label in np.sort(labelled[np.argsort(-stats[labelled, 4], kind="stable")[: FINDING.most_shapes]]):
        x, y, width, height, area = stats[label].tolist()
        region = slice(y, y + height), slice(x, x + width)
        own = labels[region] == label
        stride = max(1, int((area / FINDING.fill_samples) ** 0.5))
        rows, columns = own[stride // 2 :: stride, stride // 2 :: stride].nonzero()
        rows, columns = y + stride // 2 + rows * stride, x + stride // 2 + columns * stride
        bare = written[rows, columns] == 0
        if not bare.any():
            continue
        holds_text, rows, columns = not bare.all(), rows[bare], columns[bare]
        red, green, blue = np.sort(pixels[rows, columns], axis=0)[len(rows) // 2].tolist()
        is_paper = max(abs(red - paper[0]), abs(green - paper[1]), abs(blue - paper[2])) <= FINDING.edge_step
        framed = (x == 0) + (y == 0) + (x + width == page_width) + (y + height == page_height)
        is_frame = min(width, height) >= FINDING.picture_px and area < 2 * (width + height) * FINDING.outline_px
        if not holds_text and (is_frame or max(width, height) < FINDING.picture_px):
            continue
        corners = () if framed == 4 or (is_paper and framed) else _corner_radii(own.view(np.uint8))
        if not corners:
            is_calm = (steps[rows, columns] <= 1).mean() >= FINDING.calm_share
            is_wide = area >= FINDING.ground_share * steps.size
            if not (is_calm and (holds_text or is_wide or (is_paper and framed))):
                continue
        kind: Kind = "box" if corners else "ground"
        points, radius = np.column_stack([columns, rows]), sorted(corners)[2] if corners else 0
        fill = Element(kind, Box(x, y, width, height), (red, green, blue), 0, "", radius, area, points, corners)
        if bare.mean() >= FINDING.bare_share or _is_badge(pixels, fill):
            fills.append(fill)
            busy[region] &= ~own
    return fills, busy


def _is_badge(pixels: Pixels, fill: Element) -> bool:
    """Whether a flat area that text nearly fills is a box on another colour, and not just a line's place."""
    sides = side_profiles(pixels, fill.box)
    inside, outside = np.abs(sides[:, [INSIDE - 1, INSIDE + FINDING.outline_px]] - fill.colour).max(axis=2).T
    return fill.kind == "box" and bool(inside.max() < FINDING.mark_contrast and outside.min() > 2 * FINDING.edge_step)


def _corner_radii(own: Pixels) -> tuple[float, ...]:
    """The radii of the corners of the area in a mask; none if it is no rectangle, rounded or not."""
    height, width = own.shape
    outline = max(cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    hull = cv2.convexHull(outline)
    x, y = hull[:, 0].T
    # The nearest point of an arc is (2 - sqrt 2) of its radius from the corner, across and down together.
    cuts = [int((across + down).min()) for across in (x, width - 1 - x) for down in (y, height - 1 - y)]
    radii = tuple(min(cut / (2 - 2**0.5), min(width, height) / 2) for cut in cuts)
    whole = (width - 1) * (height - 1) - (4 - np.pi) * sorted(radii)[2] ** 2
    is_box = cv2.contourArea(hull) >= FINDING.box_hull_share * whole
    return radii if is_box and cv2.contourArea(outline) >= FINDING.box_filled_share * whole else ()


def _joined(boxes: list[Element]) -> list[Element]:
    """Boxes of one fill that only a rule parts are one box, as the rows of a list and the cells of a table are."""
    for turn in (lambda box: box, flipped):
        joined: list[Element] = []
        for box in sorted(boxes, key=lambda box: turn(box.box).y):
            lower = turn(box.box)
            for at in reversed(range(len(joined))):
                last = joined[at]
                upper = turn(last.box)
                if (
                    0 <= lower.y - upper.bottom <= FINDING.divider_px
                    and max(abs(lower.x - upper.x), abs(lower.right - upper.right)) <= FINDING.divider_px / 2
                    and max(abs(a - b) for a, b in zip(box.colour, last.colour, strict=True)) <= FINDING.edge_step
                ):
                    both, points = Box.around([last.box, box.box]), np.concatenate([last.points, box.points])
                    joined[at] = replace(last, box=both, area=last.area + box.area, points=points, corners=())
                    break
            else:
                joined.append(box)
        boxes = joined
    return boxes


def _with_sides(pixels: Pixels, fill: Element) -> Element:
    """A flat area, grown to the outer edge of its border."""
    profiles = side_profiles(pixels, fill.box)[:, INSIDE - 1 : INSIDE + FINDING.border_px + 1]
    steps = np.abs(np.diff(profiles, axis=1)).max(axis=2)
    strong = steps >= np.maximum(steps.max(axis=1, keepdims=True) / 2, 1)
    # A border ends where the colour around the box begins. An edge beyond that is a neighbour's.
    around = np.sort(profiles[:, -1], axis=0)[1:3]
    if np.ptp(around, axis=0).max() <= FINDING.edge_step < np.abs(around[0] - fill.colour).max():
        is_around = np.abs(profiles[:, :-1] - around[0]).max(axis=2) <= FINDING.edge_step
        strong &= ~np.logical_or.accumulate(is_around & (strong.cumsum(axis=1) > strong), axis=1)
    top, bottom, left, right = (strong * np.arange(strong.shape[1])).max(axis=1).tolist()
    x, y, width, height = fill.box
    # A side at the picture's edge shows nothing, and one side alone may touch something else.
    contrasts = np.abs(profiles - profiles[:, :1]).max(axis=(1, 2))[~at_edges(fill.box, pixels)]
    box = Box(x - left, y - top, width + left + right, height + top + bottom)
    radius, *corners = (each and each + min(top, bottom, left, right) for each in (fill.radius, *fill.corners))
    contrast = float(np.median(contrasts)) if len(contrasts) else 0.0
    red, green, blue = around[0].astype(int).tolist()
    return replace(fill, box=box, contrast=contrast, radius=radius, corners=tuple(corners), around=(red, green, blue))


def _erase_outline(busy: Pixels, element: Element) -> None:
    x, y, width, height = (round(side) for side in element.box)
    reach = FINDING.outline_px
    for left, top, across, down in (
        (x, y, width, 0),
        (x, y + height, width, 0),
        (x, y, 0, height),
        (x + width, y, 0, height),
    ):
        busy[window(Box(left, top, across, down), reach)] = 0
    radii = [round(max(each, element.radius)) for each in element.corners or (0,) * len(CORNERS)]
    for (right, low), angle, radius in zip(CORNERS.values(), (180, 90, 270, 0), radii, strict=True):
        if radius:
            centre = (x + width - radius if right else x + radius, y + height - radius if low else y + radius)
            cv2.ellipse(busy, centre, (radius, radius), angle, 0, 90, (0,), 2 * (reach + 1))


def _rules(pixels: Pixels, busy: Pixels, *, upright: bool) -> Iterator[Element]:
    """The thin straight lines of one direction. They are taken out of `busy`, as are mere steps between two fills."""
    long, thick = (1, FINDING.rule_least_px), (FINDING.rule_most_px, 1)
    if upright:
        long, thick = long[::-1], thick[::-1]
    thin = cv2.morphologyEx(busy, cv2.MORPH_TOPHAT, _block(*thick))
    # A line goes on where another crosses it.
    thin = cv2.bitwise_and(cv2.morphologyEx(thin, cv2.MORPH_CLOSE, _block(*long)), busy)
    lines = cv2.morphologyEx(thin, cv2.MORPH_OPEN, _block(*long))
    for box in _largest(cv2.findContours(lines, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]):
        busy[window(box, 1)] = 0
        if rule := rule_at(pixels, box):
            yield rule


def rule_at(pixels: Pixels, box: Box) -> Element | None:
    """The line that runs along a thin box, if one stands out from both its sides. Its thickness is fractional."""
    upright = box.height > box.width
    row = flipped(box) if upright else box
    patch = (pixels.swapaxes(0, 1) if upright else pixels)[window(row, 2)]
    if min(patch.shape[:2]) < 3:
        return None
    places = np.minimum(_ALONG_A_RULE * patch.shape[1] + _PAIR, patch.shape[1] - 1).astype(np.intp)
    profile = _median_along(patch[:, places])
    ends = profile[[0, -1]]
    beyond = np.abs(profile - profile.clip(ends.min(axis=0), ends.max(axis=0))).max(axis=1)
    contrast = float(beyond.max())
    if contrast <= max(FINDING.rule_contrast, FINDING.ringing_share * np.abs(ends[0] - ends[1]).max()):
        return None
    thickness = float(beyond.sum()) / contrast
    middle = window(row, 2)[0].start + float(beyond @ np.arange(len(beyond)) / beyond.sum()) + 0.5
    line = Box(row.x, middle - thickness / 2, row.width, thickness)
    red, green, blue = profile[beyond.argmax()].astype(int).tolist()
    return Element("rule", flipped(line) if upright else line, (red, green, blue), contrast)


def _underlines(rule: Box, text: Values) -> bool:
    """An underline is a part of its text, whose edges are given. So is a line along the tops of its capitals."""
    left, top, right, bottom = text.T
    height = bottom - top
    is_under = (top - 1 <= rule.y) & (rule.y < bottom + FINDING.underline_depth * height)
    return bool((is_under & (left - height < rule.x) & (rule.right < right + height)).any())


def _is_fringe(rule: Element, boxes: Sequence[Element], edges: Values) -> bool:
    """JPEG leaves faint lines along the sides of a strong box. `edges` are those of the boxes."""
    across = [0, 2] if rule.box.height > rule.box.width else [1, 3]
    middle = edges_of([rule.box])[0, across].mean()
    is_along = np.abs(edges[:, across] - middle).min(axis=1) <= FINDING.ripple_px
    return any(
        rule.contrast < FINDING.ringing_share * boxes[at].contrast
        for at in np.flatnonzero(
            is_along & (gaps_between(edges_of([rule.box]), edges)[0] <= FINDING.ripple_px)
        ).tolist()
    )


def _as_drawings(pixels: Pixels, pieces: list[Element], text: Sequence[Box]) -> list[Element]:
    """Join each large picture with the shapes that are part of it: a photo's plain sky, or a drawing's loose parts."""
    large = (each for each in pieces if each.kind == "picture" and min(each.box[2:]) >= FINDING.drawing_px)
    for drawing in sorted(large, key=lambda each: -each.box.area):
        while drawing in pieces and (parts := _parts_of(drawing, pieces, text)):
            pieces = [each for each in pieces if each not in parts]
            pieces.append(drawing := mark_at(pixels, Box.around(each.box for each in parts), text))
    return pieces


def _parts_of(drawing: Element, pieces: Sequence[Element], text: Sequence[Box]) -> set[Element]:
    """The shapes that a drawing takes in next, with itself; none, if it is whole."""
    box, lines = drawing.box, edges_of(text)
    is_solid = drawing.area >= FINDING.photo_share * box.area
    reach = min(FINDING.drawing_reach * box.area**0.5, FINDING.drawing_reach_px)
    gaps = gaps_between(edges_of([box]), edges_of([each.box for each in pieces]))[0]
    parts, skies = set(), edges_of([each.box for each in pieces if each.kind == "box" and not each.box.overlap(box)])
    for piece, gap in ((pieces[at], gaps[at]) for at in np.flatnonzero(gaps <= reach).tolist()):
        both = Box.around([box, piece.box])
        is_frame = (edges_of([box]) - edges_of([piece.box]))[0] * [1, 1, -1, -1] > FINDING.outline_px
        if both == box or is_frame.all() or both.area > FINDING.drawing_growth * box.area:
            continue
        overlaps = box.overlap(piece.box) > FINDING.drawing_overlap * min(box.area, piece.box.area)
        # The side of a plain sky cuts off what rises into it.
        is_cut_off = (
            piece.patch is not None and gap <= FINDING.rim_px and shares_inside(piece.box, skies).max(initial=0) == 1
        )
        is_loose_part = (is_cut_off or not is_solid) and 2 * piece.box.area < box.area
        if (overlaps or is_loose_part) and not (
            (shares_inside(both, lines) > 0) & (shares_inside(box, lines) == 0)
        ).any():
            parts.add(piece)
    return parts and parts | {drawing}


def _outside_marks(shapes: Sequence[Element], holders: set[Element]) -> Iterator[Element]:
    """All but the shapes that are details of an icon or a picture. What is on a card over a picture is no detail."""
    marks = edges_of([each.box for each in shapes if each.patch is not None])
    cards = edges_of([each.box for each in holders if each.kind == "box"])
    mark_areas, card_areas = areas_of(marks), areas_of(cards)
    for shape in shapes:
        is_in = (shares_inside(shape.box, marks) > FINDING.inside_share) & (
            (mark_areas > shape.box.area) | (shape.patch is None)
        )
        is_on = shares_inside(shape.box, cards) > FINDING.inside_share
        is_detail = is_in.any() and not (card_areas[is_on] < mark_areas[is_in].min()).any()
        if shape in holders or shape.kind == "ground" or not is_detail:
            yield shape


def _marks(pixels: Pixels, steps: Pixels, busy: Pixels, text: Sequence[Box]) -> list[Element]:
    """What is left once fills, outlines and rules are gone: icons and pictures."""
    halo = np.zeros_like(busy)
    for box in text:
        halo[window(box, FINDING.text_halo_px)] = 1
    reach = FINDING.mark_gap_px
    joined = cv2.morphologyEx(busy & ~halo, cv2.MORPH_CLOSE, _block(reach, reach))
    outlines = cv2.findContours(joined, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = []
    for box in _largest([outline for outline in outlines if cv2.contourArea(outline, oriented=True) <= 0]):
        if max(box.width, box.height) >= FINDING.mark_least_px and min(box.width, box.height) > 3:
            boxes += _tightened(steps, joined, box)
    return [mark for box in boxes if _has_ink(mark := mark_at(pixels, box, text))]


def _has_ink(mark: Element) -> bool:
    """Whether an icon is more than the ground between its neighbours' edges, or a slice of lines that run past it."""
    patch = mark.patch
    if patch is None or mark.kind == "picture" or min(patch.shape[:2]) <= 4:
        return True
    inside = cv2.norm(cv2.absdiff(patch[2:-2, 2:-2], np.array([*ground_of(patch), 0.0])), cv2.NORM_INF)
    return min(inside, *(int(np.ptp(patch, axis=axis).max()) for axis in (0, 1))) >= FINDING.mark_contrast / 2


def _tightened(steps: Pixels, joined: MatLike, box: Box) -> list[Box]:
    """A mark's box without the faint noise around it; nothing if it is all faint, or the rim of something else."""
    own = steps[window(box)] * joined[window(box)]
    strongest = int(own.max())
    if min(box.width, box.height) >= FINDING.picture_px:
        solid = joined[window(box)].mean()
        if solid >= FINDING.solid_share and strongest > 2 * FINDING.edge_step:
            (top, bottom), (left, right) = (_straight_ends(own.mean(axis=axis)) for axis in (1, 0))
            return [Box(box.x + left, box.y + top, box.width - left - right, box.height - top - bottom)]
        inner = own[FINDING.rim_px : -FINDING.rim_px, FINDING.rim_px : -FINDING.rim_px]
        if inner.max() < FINDING.mark_contrast:
            return []
    if strongest < FINDING.mark_contrast:
        return []
    x, y, width, height = cv2.boundingRect((own > FINDING.ringing_share * strongest).view(np.uint8))
    if max(width, height) < FINDING.mark_least_px or min(width, height) < 3:
        return []
    return [Box(box.x + x + 1, box.y + y + 1, width - 2, height - 2)]


def _straight_ends(steps: Values) -> list[int]:
    """How far in from each end a picture's straight edge lies, given the mean step of each row. JPEG spreads it."""
    rims = [side[: 2 * FINDING.rim_px] for side in (steps, steps[::-1])]
    return [1 + int(np.argmax(rim >= rim.max() / 2)) for rim in rims]
