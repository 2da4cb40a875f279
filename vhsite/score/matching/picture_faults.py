"""Says how the page's icon or picture, or whatever stands in its place, differs from the source's in look."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import window
from vhsite.score.matching.faults import PART_OF, Pair, colour_difference, ramp, severity, size_of
from vhsite.score.matching.patches import (
    best_place,
    changes_in,
    copy_near,
    looks_same,
    moved,
    residue_of,
    same_scene,
    size_gap,
    spread_of,
)
from vhsite.score.matching.shapes import is_speck, mismatch, places_of
from vhsite.source.elements import Element, Values, edges_of, mark_at
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING

REDRAWN = "drawing"
"""The way of a fault where the page has another loose drawing, to which more shapes on both sides may belong."""
_OTHER_RIM = "has other corners or another border"
_PARTS = (("top left", "top", "top right"), ("left", "middle", "right"), ("bottom left", "bottom", "bottom right"))


def judge_picture(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Charge a pair of which at least one side is an icon, a picture or text that is compared as one."""
    ours, theirs = pair.sides
    if is_speck(ours) and is_speck(theirs):
        pair.charge_ink(2 * SEEING.thin_ink * SEEING.same_ink)
    elif _has_other_rim(ours.box, theirs.box, source, page):
        pair.charge("shape", COSTS.cost_corners, _OTHER_RIM, "rim")
    elif not (
        abs(ours.box.area - theirs.box.area) <= sum(ours.box[2:])
        and looks_same(source, ours.box, page, theirs.box, exactly=ours.kind == "icon")
    ):
        _judge_whole(pair, source, page)
        if _is_only_sharper(pair, source, page):
            pair.charges.clear()
        if not pair.charges and size_gap(ours.box, theirs.box) <= 1:
            place = best_place(ours.box, source, page, theirs.box, alike=False) or theirs.box
            _charge_spot(pair, source, page, place, *changes_in(source, ours.box, page, place, ()))


def _is_only_sharper(pair: Pair, source: Pixels, page: Pixels) -> bool:
    """Whether an icon was charged for what hinting or resampling explains. They also darken or pale thin strokes."""
    ours, theirs = pair.sides
    if ours.kind != "icon" or not pair.charges or size_gap(ours.box, theirs.box) > FINDING.outline_px:
        return False
    _, worst, whole = residue_of(source, ours.box, page, theirs.box)
    if any(fault.kind != "graphic colour" for fault, _ in pair.charges):
        return worst <= SEEING.same_residue
    return _solid(ours) < FINDING.photo_share and whole <= SEEING.hinted_residue


def find_retouched(pair: Pair, source: Pixels, page: Pixels, moves: Values, ignored: Sequence[Box]) -> None:
    """Pair a picture with its expected place if most of it shows there, and charge what does not.

    The `ignored` boxes of the source lie on it, and are judged on their own.
    """
    assert pair.source
    box = pair.source.box
    side = min(MATCHING.sample_px, *box[2:]) / 2
    samples = [
        Box(box.x + at * (box.width - side), box.y + at * (box.height - side), side, side) for at in (0.25, 0.5, 0.75)
    ]
    for expected in places_of(box, moves)[: MATCHING.moves_tried]:
        place = best_place(box, source, page, expected, alike=False)
        if place and any(looks_same(source, at, page, moved(at, place.x - box.x, place.y - box.y)) for at in samples):
            share, spot = changes_in(source, box, page, place, ignored)
            if share <= SEEING.retouched_share:
                pair.page = replace(pair.source, box=place)
                if spot and max(box[2:]) <= 2 * FINDING.picture_px and _has_other_rim(box, place, source, page):
                    pair.charge("shape", COSTS.cost_corners, _OTHER_RIM, "rim")
                else:
                    _charge_spot(pair, source, page, place, share, spot)
                return


def trace_spots(pairs: Sequence[Pair]) -> None:
    """Link a picture's changed spot to the fault of an element on it that covers or bares that spot."""
    spots = [(pair, fault) for pair in pairs for fault, _ in pair.charges if fault.way == "part" and not pair.span]
    for picture, spot in spots:
        if not (spot.expected and picture.source and picture.source.kind == "picture"):
            continue
        causes = [
            (both.area, fault)
            for pair in pairs
            if pair is not picture and pair.source and pair.page and pair.source.box.area < picture.source.box.area
            for fault, _ in pair.charges
            if fault.subject is pair.source and (fault.kind == "shape" or PART_OF[fault.kind] == "layout")
            for both in [Box.around([pair.source.box, pair.page.box])]
            if _padded(both, FINDING.outside_px).overlap(spot.expected) >= FINDING.inside_share * spot.expected.area
        ]
        cause = min(causes, key=lambda found: found[0], default=(0, None))[1]
        if cause and not spot.cause and cause.root is not spot:
            spot.cause = cause


def _padded(box: Box, pad: float) -> Box:
    return Box(box.x - pad, box.y - pad, box.width + 2 * pad, box.height + 2 * pad)


def _charge_spot(pair: Pair, source: Pixels, page: Pixels, place: Box, share: float, spot: Box | None) -> None:
    """Charge the one spot in which an icon or a picture differs from its place on the page."""
    if not (spot and pair.source) or min(spot[2:]) <= FINDING.outline_px:
        return
    box, share = pair.source.box, share**COSTS.part_power
    left, top, right, bottom = np.abs(edges_of([spot]) - edges_of([box]))[0]
    is_corner = max(min(left, right), min(top, bottom)) <= FINDING.outline_px
    if pair.source.kind == "picture" and is_corner and _has_other_rim(box, place, source, page):
        pair.charge("shape", COSTS.cost_corners * share, _OTHER_RIM, "rim")
        return
    column, row = np.clip(3 * (np.add(spot[:2], np.divide(spot[2:], 2)) - box[:2]) // box[2:], 0, 2).astype(int)
    part, there = f"{size_of(spot)} at its {_PARTS[row][column]}", moved(spot, place.x - box.x, place.y - box.y)
    ours, theirs = spread_of(source, spot, 1), spread_of(page, there, 1)
    patches = source[window(spot)], page[window(there)]
    has_its_shapes = min(*patches[0].shape[:2], *patches[1].shape[:2]) >= FINDING.picture_px and _is_same_in_grey(
        patches
    )
    if theirs * SEEING.plain_factor < ours:
        kind, said = "missing graphic", f"lacks a part of {part}"
    elif ours * SEEING.plain_factor < theirs:
        kind, said = "invented graphic", f"has a part of {part} that the source's lacks"
    elif has_its_shapes and _softer(patches) > SEEING.same_detail:
        kind, said = "wrong picture", f"is blurred in {part}"
    elif has_its_shapes and _recoloured(patches):
        kind, said = "graphic colour", f"has other colours in {part}"
    else:
        kind, said = "wrong icon" if max(spot[2:]) < FINDING.picture_px else "wrong picture", f"differs in {part}"
    fault = pair.charge(kind, COSTS.cost_picture * share, said, "part")
    fault.expected, fault.actual = spot, there


def _has_other_rim(box: Box, place: Box, source: Pixels, page: Pixels) -> bool:
    """Whether two tiles of one size are the same inside, and differ only around the edge."""
    inset = round(SEEING.rim_share * min(box[2:]))
    wider, taller = place.width - box.width, place.height - box.height
    if inset <= FINDING.border_px or max(abs(wider), abs(taller)) > FINDING.border_px:
        return False
    inner = Box(box.x + inset, box.y + inset, box.width - 2 * inset, box.height - 2 * inset)
    there = copy_near(inner, source, page, moved(inner, place.x - box.x + wider / 2, place.y - box.y + taller / 2))
    return there is not None and not looks_same(source, box, page, moved(there, -inset, -inset))


def _judge_whole(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Compare two drawings as thumbnails. A small box is an icon, and so is one that only frames a drawing."""
    ours, theirs = pair.sides
    is_small = max(*ours.box[2:], *theirs.box[2:]) < FINDING.picture_px
    if ours.kind == "box" and is_small:
        ours = mark_at(source, ours.box)
    if theirs.kind == "box" and (is_small or _solid(theirs) < SEEING.placeholder_share):
        theirs = mark_at(page, theirs.box)
    patches = [
        pixels[window(each.box, 2)] if each.patch is None else each.patch
        for each, pixels in ((ours, source), (theirs, page))
    ]
    apart = mismatch(*patches)
    if ours.kind == "icon" and min(_solid(ours), _solid(theirs)) >= FINDING.photo_share:
        # Two tiles are told apart by what they show within their rims.
        ours_inside, theirs_inside = map(_spread_inside, patches)
        if max(ours_inside, theirs_inside) >= FINDING.mark_contrast:
            apart = max(apart, mismatch(*map(_inside, patches)))
        if theirs_inside <= FINDING.edge_step and ours_inside >= FINDING.mark_contrast:
            theirs = replace(theirs, kind="box")
    # At another size, thin strokes and the margin take up another share of a thumbnail.
    resized = min(abs(math.log(max(theirs.box.area, 1) / max(ours.box.area, 1))) / 2, math.log(MATCHING.half_size))
    unlike = ramp(apart, SEEING.same_drawing + SEEING.resized_drawing * resized, SEEING.other_drawing)
    # A picture has no one ink, so with an icon's outline it is still compared by its colours.
    is_tile = ours.kind == "icon" and theirs.kind == "picture" and not unlike
    if ours.kind in ("icon", "text") and theirs.kind != "box" and not is_tile:
        _charge_icon(pair, ours, theirs, unlike)
    else:
        _charge_picture(pair, ours, theirs, unlike, patches)


def _charge_icon(pair: Pair, ours: Element, theirs: Element, unlike: float) -> None:
    """Its shape and its ink. Thin strokes never reach their own colour, and a picture has no one ink."""
    said = f"is not the same: the page has {'text' if theirs.kind == 'text' else 'another drawing'} there"
    kind, cost = ("wrong icon", COSTS.cost_icon) if ours.kind == "icon" else ("wrong text", 1)
    other = pair.charge(kind, unlike * cost, said)
    free = (
        2 * SEEING.thin_ink if is_speck(ours) else np.interp(_solid(ours), (0, 1), (SEEING.thin_ink, SEEING.solid_ink))
    )
    if theirs.kind != "picture":
        pair.charge_ink(SEEING.same_ink * float(free), ours.colour, theirs.colour).cause = other if unlike else None


def _charge_picture(pair: Pair, ours: Element, theirs: Element, unlike: float, patches: Sequence[Pixels]) -> None:
    """What it shows, its colours and its sharpness, as one fault that is named after the worst of them."""
    recoloured, softer = _recoloured(patches), _softer(patches)
    # The finder takes a tile for a box or for a picture by a hair, so only its look makes it a placeholder.
    is_plain = "box" in (ours.kind, theirs.kind) and (unlike > SEEING.same_drawing or abs(softer) > SEEING.same_detail)
    has_its_shapes = unlike <= SEEING.same_drawing
    if not is_plain and unlike and ours.kind == "picture":
        unlike *= 1 - (1 - COSTS.recut_share) * ramp(same_scene(*patches), SEEING.other_scene, SEEING.same_scene)
        has_its_shapes |= recoloured > unlike and _is_same_in_grey(patches)
    blurred = 0.0 if is_plain else severity(max(0, softer), SEEING.same_detail, SEEING.same_detail)
    lost = COSTS.cost_picture_colour * recoloured + COSTS.cost_picture * max(unlike, blurred, is_plain)
    kind, way = "wrong icon" if ours.kind == "icon" else "wrong picture", ""
    if is_plain and _spread_inside(patches[theirs.kind == "box"]) < COSTS.plain_spread:
        said = "is a plain box on the page" if theirs.kind == "box" else "is plain in the source, but not on the page"
    elif is_plain or unlike > 1 / 2:
        # A loose drawing has no outline but its own strokes, so another one's size and place say nothing more.
        is_loose = ours.kind == "box" or min(_solid(ours), _solid(theirs)) < FINDING.photo_share
        said, way = "shows something else", REDRAWN * is_loose
    elif blurred > max(unlike, recoloured):
        said = "is blurred"
    elif has_its_shapes:
        kind, said = "graphic colour", "has other colours"
    else:
        said = "is not quite the same, in its colours or its cut"
    pair.charge(kind, lost + COSTS.cost_placeholder * is_plain, said, way)


def _solid(element: Element) -> float:
    """The share of its box that an icon or a picture fills."""
    return element.area / max(element.box.area, 1)


def _inside(patch: Pixels) -> Pixels:
    down, across = (round(SEEING.rim_share * side) for side in patch.shape[:2])
    return patch[down : len(patch) - down, across : patch.shape[1] - across]


def _spread_inside(patch: Pixels) -> float:
    return float(cv2.meanStdDev(_inside(patch))[1].max())


def _shrunk(patch: Pixels, side: int, *, grey: bool = False) -> Pixels:
    shown = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY) if grey else patch
    return np.asarray(cv2.resize(shown, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


def _is_same_in_grey(patches: Sequence[Pixels]) -> bool:
    """Whether two pictures have their fine edges in the same places, whatever their colours."""
    one, other = (
        cv2.Laplacian(_shrunk(each, MATCHING.scene_px, grey=True), cv2.CV_32F)[2:-2, 2:-2] for each in patches
    )
    return float(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0]) >= SEEING.other_scene


def _recoloured(patches: Sequence[Pixels]) -> float:
    """How far apart the colours of two pictures are, cell by cell, from 0 to 1."""
    cells = (_shrunk(each[2:-2, 2:-2] if min(each.shape[:2]) > 4 else each, SEEING.colour_cells) for each in patches)
    return severity(float(colour_difference(*cells).mean()), SEEING.same_picture_colour, COSTS.half_fill)


def _softer(patches: Sequence[Pixels]) -> float:
    """The logarithm of how much more fine detail the first picture has, at a size at which it is seen at a glance."""
    edges = (cv2.Laplacian(_shrunk(each, MATCHING.detail_px, grey=True), cv2.CV_16S)[4:-4, 4:-4] for each in patches)
    ours, theirs = (float(np.abs(each).mean()) + 1 for each in edges)
    return math.log(ours / theirs)
