"""Looks for a box, a rule, an icon or a picture in another picture, and says how a pair of them differs.

The finder only proposes. Before anything is charged, the other picture is searched where the element should be.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import window
from vhsite.score.matching.faults import Pair, colour_difference, in_hex, ramp, severity, to_lab
from vhsite.score.matching.patches import best_place, changes_in, copy_near, looks_same, moved, same_scene, spread_of
from vhsite.source.elements import (
    INSIDE,
    OUTSIDE,
    Element,
    Values,
    at_edges,
    edges_of,
    ground_of,
    largest_channel,
    mark_at,
    rule_at,
    side_profiles,
)
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING

_OTHER_RIM = "has other corners or another border"
_EDGE = slice(INSIDE - 4, INSIDE + 4)
"""The part of a side's profile that holds its edge and border."""


def find_copy(element: Element, pixels: Pixels, other: Pixels, moves: Values) -> Box | None:
    """Where the other picture shows an element so that an eye sees no difference, near one of some moves."""
    for across, down in _distinct(moves)[: MATCHING.moves_tried]:
        expected = moved(element.box, across, down)
        if element.kind == "box":
            found, shown = _find_sides(element.box, pixels, other, expected)
            if shown == 1 and _is_same_box(element, pixels, found, other):
                return found
            if shown and looks_same(pixels, element.box, other, expected, FINDING.rim_px, exactly=True):
                return expected
            continue
        place = copy_near(element.box, pixels, other, expected, exactly=element.kind == "text")
        if place and (element.kind != "icon" or _is_same_icon(pixels, element.box, other, place)):
            return place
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


def _is_same_icon(pixels: Pixels, box: Box, other: Pixels, place: Box) -> bool:
    """So few pixels make a small icon that one may pass for another, if their shapes are not compared too."""
    if looks_same(pixels, box, other, place, exactly=True):
        return True
    return 1 - float(_outline(pixels[window(box, 2)]) @ _outline(other[window(place, 2)])) <= SEEING.same_drawing


def find_likeness(element: Element, pixels: Pixels, other: Pixels, moves: Values) -> tuple[Box, float]:
    """The likest place for an element that has no pair, near one of some moves, and how much of it shows there."""
    offers, is_rule = [], element.kind == "rule"
    for across, down in _distinct(moves):
        expected = moved(element.box, across, down)
        if _is_blank(other, expected, MATCHING.far_search_px if is_rule else OUTSIDE):
            continue
        if element.kind == "box":
            offers.append(_find_sides(element.box, pixels, other, expected))
        elif place := best_place(element.box, pixels, other, expected, alike=is_rule, far=is_rule):
            if is_rule and rule_at(other, place):
                return place, 1.0
            patches = [picture[window(box, 2)] for picture, box in ((pixels, element.box), (other, place))]
            ours, theirs = spread_of(pixels, element.box, 2), spread_of(other, place, 2)
            plain = min(1.0, SEEING.fainter_factor * theirs / max(ours, 1))
            alike = 1.0 if _is_speck(element) else float(_outline(patches[0]) @ _outline(patches[1]))
            offers.append((place, plain * alike))
    return max(offers, key=lambda offer: offer[1], default=(element.box, 0.0))


def _is_blank(pixels: Pixels, box: Box, pad: int) -> bool:
    patch = pixels[window(box, pad)]
    return not patch.size or bool((patch[0] == patch[0, 0]).all() and not (patch[1:] != patch[:-1]).any())


def judge_shapes(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Charge a pair with how its two sides differ in look. Their places and sizes are judged with the layout."""
    ours, theirs = pair.source, pair.page
    assert ours and theirs
    kinds = {ours.kind, theirs.kind}
    if kinds == {"box"}:
        _judge_fill(pair, ours, theirs, source, page)
        _judge_outline(pair, ours, theirs, source, page)
    elif kinds <= {"box", "rule"}:
        _judge_rule(pair, ours, theirs)
    elif _is_speck(ours) and _is_speck(theirs):
        _judge_ink(pair, ours, theirs)
    elif _has_other_rim(ours, theirs, source, page):
        pair.charge("shape", COSTS.cost_corners, _OTHER_RIM, "rim")
    elif not (
        abs(ours.box.area - theirs.box.area) <= sum(ours.box[2:])
        and looks_same(source, ours.box, page, theirs.box, exactly=ours.kind == "icon")
    ):
        _judge_drawing(pair, ours, theirs, source, page)
        if (
            not pair.charges
            and max(abs(ours.box.width - theirs.box.width), abs(ours.box.height - theirs.box.height)) <= 1
        ):
            place = best_place(ours.box, source, page, theirs.box, alike=False) or theirs.box
            _charge_changes(pair, source, page, place, *changes_in(source, ours.box, page, place, ()))


def judge_part_of_box(pair: Pair, shown: float, source: Pixels, page: Pixels) -> None:
    """Charge a box of which the page shows only a share of the sides, so that the finder did not find it."""
    assert pair.source and pair.page
    pair.charge("shape", 1 - shown, "has only a part of its outline", "part")
    _, ours, theirs = _fill_difference(pair.source, source, pair.page.box, page)
    _charge_colour(pair, "ground colour", COSTS.cost_fill, ours, theirs, SEEING.same_fill)


def judge_holder(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Charge a box whose pair was found around its contents, with an outline too faint or broken for the finder."""
    assert pair.source and pair.page
    ours, theirs = (np.array(each.colour) for each in (pair.source, pair.page))
    _charge_colour(pair, "ground colour", COSTS.cost_fill, ours, theirs, SEEING.same_fill)
    _judge_trim(pair, pair.source, pair.page, source, page)


def find_retouched(pair: Pair, source: Pixels, page: Pixels, moves: Values, ignored: Sequence[Box]) -> None:
    """Pair a picture with its expected place if most of it shows there, and charge what does not.

    The `ignored` boxes of the source lie on it, and are judged on their own.
    """
    assert pair.source
    box = pair.source.box
    for move in _distinct(moves)[: MATCHING.moves_tried]:
        place = best_place(box, source, page, moved(box, *move), alike=False)
        if place and any(
            looks_same(source, part, page, moved(part, place.x - box.x, place.y - box.y)) for part in _samples(box)
        ):
            share, spot = changes_in(source, box, page, place, ignored)
            if share <= SEEING.retouched_share:
                pair.page = replace(pair.source, box=place)
                is_tile = max(box[2:]) <= 2 * FINDING.picture_px
                if spot and is_tile and _has_other_rim(pair.source, pair.page, source, page):
                    pair.charge("shape", COSTS.cost_corners, _OTHER_RIM, "rim")
                else:
                    _charge_changes(pair, source, page, place, share, spot)
                return


def _charge_changes(pair: Pair, source: Pixels, page: Pixels, place: Box, share: float, spot: Box | None) -> None:
    """Charge the one spot in which an icon or a picture differs from its place on the page."""
    if not (spot and pair.source) or min(spot[2:]) <= FINDING.outline_px:
        return
    there = moved(spot, place.x - pair.source.box.x, place.y - pair.source.box.y)
    ours, theirs = spread_of(source, spot, 1), spread_of(page, there, 1)
    (left, top, right, bottom), reach = np.abs(edges_of([spot]) - edges_of([pair.source.box]))[0], FINDING.outline_px
    if (
        pair.source.kind == "picture"
        and max(min(left, right), min(top, bottom)) <= reach
        and _has_other_rim(pair.source, replace(pair.source, box=place), source, page)
    ):
        pair.charge("shape", COSTS.cost_corners * share**COSTS.part_power, _OTHER_RIM, "rim")
        return
    kind, said = "wrong icon" if max(spot[2:]) < FINDING.picture_px else "wrong picture", "differs in a part"
    if min(ours, theirs) * SEEING.plain_factor < max(ours, theirs):
        kind, said = (
            ("missing graphic", "lacks a part")
            if theirs < ours
            else ("invented graphic", "has a part that the source's lacks")
        )
    fault = pair.charge(kind, COSTS.cost_picture * share**COSTS.part_power, said, "part")
    fault.expected, fault.actual = spot, there


def _samples(box: Box) -> list[Box]:
    side = min(MATCHING.sample_px, *box[2:]) / 2
    return [
        Box(box.x + at * (box.width - side), box.y + at * (box.height - side), side, side)
        for at in (1 / 4, 1 / 2, 3 / 4)
    ]


def _has_other_rim(ours: Element, theirs: Element, source: Pixels, page: Pixels) -> bool:
    """Whether two tiles of one size are the same inside, and differ only around the edge."""
    box, place = ours.box, theirs.box
    inset = round(SEEING.rim_share * min(box[2:]))
    wider, taller = place.width - box.width, place.height - box.height
    if inset <= FINDING.border_px or max(abs(wider), abs(taller)) > FINDING.border_px:
        return False
    inner = Box(box.x + inset, box.y + inset, box.width - 2 * inset, box.height - 2 * inset)
    there = copy_near(inner, source, page, moved(inner, place.x - box.x + wider / 2, place.y - box.y + taller / 2))
    return there is not None and not looks_same(source, box, page, moved(there, -inset, -inset))


def _charge_colour(pair: Pair, kind: str, cost: float, ours: Values, theirs: Values, free: float) -> None:
    said = f"is {in_hex(theirs)}; the source's is {in_hex(ours)}"
    lost = cost * severity(
        float(colour_difference(ours, theirs)), free, COSTS.half_fill if kind == "ground colour" else COSTS.half_ink
    )
    pair.charge(kind, lost, said, value=tuple(to_lab([ours, theirs]).ravel()))


def _distinct(moves: Values) -> list[tuple[int, int]]:
    kept: list[tuple[int, int]] = []
    for across, down in np.rint(moves).astype(int).tolist():
        if all(max(abs(across - x), abs(down - y)) > MATCHING.search_px / 2 for x, y in kept):
            kept.append((across, down))
    return kept


def _soft_sides(pixels: Pixels, box: Box) -> Values:
    return _softened(side_profiles(pixels, box))


def _softened(sides: Values) -> Values:
    return np.asarray(cv2.GaussianBlur(sides, (7, 1), SEEING.eye_blur_px), float)


def _find_sides(box: Box, pixels: Pixels, other: Pixels, expected: Box) -> tuple[Box, float]:
    """The box near the expected one whose sides are most like this one's, and the share of its sides that show."""
    ours = np.diff(_soft_sides(pixels, box)[:, _EDGE], axis=1)
    theirs = np.lib.stride_tricks.sliding_window_view(
        np.diff(_soft_sides(other, expected), axis=1), ours.shape[1], axis=1
    )
    slides = np.arange(2 * _EDGE.start + 1)
    errors = np.abs(theirs[:, slides].swapaxes(2, 3) - ours[:, None]).sum(axis=(2, 3))
    strength = np.abs(ours).sum(axis=(1, 2))
    shows = (strength > 2 * FINDING.edge_step) & ~at_edges(box, pixels)
    found = shows & (errors.min(axis=1) < SEEING.side_share * strength)
    top, bottom, left, right = (found * (errors.argmin(axis=1) - _EDGE.start)).tolist()
    place = Box(
        expected.x - left,
        expected.y - top,
        max(1, expected.width + left + right),
        max(1, expected.height + top + bottom),
    )
    # A side at the edge of the picture does not show, but the box must still reach that edge.
    if (at_edges(box, pixels) & ~at_edges(place, other))[[0, 2, 3]].any():
        return place, 0.0
    lengths = np.array([box.width, box.width, box.height, box.height])
    return place, float(lengths[found].sum() / lengths[shows].sum()) if shows.any() else 1.0


def _is_same_box(element: Element, pixels: Pixels, place: Box, other: Pixels) -> bool:
    box = element.box
    ours, theirs = _soft_sides(pixels, box), _soft_sides(other, place)
    slopes = np.abs(np.gradient(ours + theirs, axis=1)).max(axis=2)
    if (np.abs(ours - theirs).max(axis=2) - SEEING.edge_share * slopes)[:, _EDGE.start :].max() > FINDING.edge_step + 1:
        return False
    if _fill_difference(element, pixels, place, other)[0] > SEEING.same_fill:
        return False
    side = min(max(element.radius / 2, FINDING.rim_px), *box[2:])
    return all(looks_same(pixels, _corner(box, side, at), other, _corner(place, side, at)) for at in (0, 1))


def _corner(box: Box, side: float, at: int) -> Box:
    return Box(box.x + at * (box.width - side), box.y + at * (box.height - side), side, side)


def _fill_difference(element: Element, pixels: Pixels, place: Box, other: Pixels) -> tuple[float, Values, Values]:
    """How far a box's fill is from the same points of another place, at the median, and both colours there."""
    points = element.points
    there = ((points - element.box[:2]) / element.box[2:] * place[2:] + place[:2]).astype(np.intp)
    there = np.minimum(np.maximum(there, 0), [other.shape[1] - 1, other.shape[0] - 1])
    ours, theirs = pixels[points[:, 1], points[:, 0]], other[there[:, 1], there[:, 0]]
    apart = colour_difference(ours, theirs)
    at = np.argsort(apart, kind="stable")[len(apart) // 2]
    return float(apart[at]), ours[at].astype(float), theirs[at].astype(float)


def _judge_fill(pair: Pair, ours: Element, theirs: Element, source: Pixels, page: Pixels) -> None:
    """Each side's fill is taken at its own bare points, end by end, so that a gradient is seen."""
    ends = [_fill_ends(element, pixels) for element, pixels in ((ours, source), (theirs, page))]
    at = int(np.argsort(colour_difference(*ends), kind="stable")[-2])
    _charge_colour(pair, "ground colour", COSTS.cost_fill, ends[0][at], ends[1][at], SEEING.same_fill)


def _fill_ends(element: Element, pixels: Pixels) -> Values:
    """The median colour of the left, right, top and bottom quarter of a fill."""
    points, count = element.points, max(1, len(element.points) // 4)
    colours = pixels[points[:, 1], points[:, 0]]
    orders = np.argsort(points, axis=0, kind="stable").T
    quarters = np.concatenate([orders[:, :count], orders[:, -count:]])
    return np.sort(colours[quarters], axis=1)[:, count // 2].astype(float)


def _judge_outline(pair: Pair, ours: Element, theirs: Element, source: Pixels, page: Pixels) -> None:
    """Edges, corners, border and shadow."""
    if blurred := ramp(
        _sharpness(source, ours.box) / _sharpness(page, theirs.box), SEEING.soft_edge, 2 * SEEING.soft_edge
    ):
        pair.charge("shape", COSTS.cost_blur * blurred, "has blurred edges", "blurred")
        return
    most = min(*ours.box[2:], *theirs.box[2:]) / 2
    radii = min(ours.radius, most), min(theirs.radius, most)
    free = SEEING.same_radius_px + SEEING.same_radius_share * max(radii)
    way = "round" if radii[1] > radii[0] else "square"
    said = f"has corners that are too {way}: a radius of about {theirs.radius:.0f} px instead of {ours.radius:.0f} px"
    lost, side = severity(radii[1] - radii[0], free, COSTS.half_radius_px), min(max(*radii, FINDING.rim_px), most)
    # JPEG and resampling wear a square corner down, so the corners themselves must differ too.
    if lost and not all(
        looks_same(source, _corner(ours.box, side, at), page, _corner(theirs.box, side, at)) for at in (0, 1)
    ):
        pair.charge("shape", COSTS.cost_corners * lost, said, way)
    _judge_trim(pair, ours, theirs, source, page)


def _judge_trim(pair: Pair, ours: Element, theirs: Element, source: Pixels, page: Pixels) -> None:
    our_border, our_shadow, our_outside = _trim(source, ours)
    their_border, their_shadow, their_outside = _trim(page, theirs)
    for name, wanted, drawn, least, cost in (
        ("border", our_border, their_border, SEEING.same_border, COSTS.cost_border),
        ("shadow", our_shadow, their_shadow, SEEING.same_shadow, COSTS.cost_shadow),
    ):
        if name == "shadow" and max(ours.box[2:]) < FINDING.picture_px:
            continue
        strengths = np.abs(wanted).max(axis=1), np.abs(drawn).max(axis=1)
        beyond = np.abs(drawn - wanted).max(axis=1) - SEEING.trim_share * np.minimum(*strengths)
        second, at = np.argsort(beyond, kind="stable")[-2:].tolist()
        # One side alone is believed only for a border, if it is long and nothing else lies beyond it.
        is_short = ours.box[2 + at // 2] < FINDING.picture_px
        if name == "shadow" or is_short or np.abs(our_outside[at] - their_outside[at]).max() > FINDING.mark_contrast:
            at = second
        if strengths[0].max() < least:
            said = f"has a {name} that the source's lacks"
        elif strengths[1].max() < least:
            said = f"lacks the source's {name}"
        else:
            said = f"has another {name} than the source's"
        # It costs by the share of the outline that differs, so a neighbour's border on one side costs little.
        lengths = np.repeat(ours.box[2:], 2)
        extent = min(1.0, 2 * float(lengths[beyond > least].sum() / lengths.sum())) ** COSTS.part_power
        pair.charge("shape", cost * extent * severity(max(0, beyond[at]), least, least), said, said)


def _sharpness(pixels: Pixels, box: Box) -> float:
    """How much of the change across a box's sides lies in one step, on its sharpest side that shows."""
    profiles = side_profiles(pixels, box)
    steps, whole = np.abs(np.diff(profiles, axis=1)).max(axis=(1, 2)), np.ptp(profiles, axis=1).max(axis=1)
    shows = whole > 2 * FINDING.edge_step
    return float((steps[shows] / whole[shows]).max()) if shows.any() else 1.0


def _trim(pixels: Pixels, element: Element) -> tuple[Values, Values, Values]:
    """Each side's border and shadow, as sums of RGB across it that blur does not change, and the colour outside."""
    sides = side_profiles(pixels, element.box)
    # Text may come close to the side, so the innermost part is taken to be as the depth that is most like the fill.
    clear = np.abs(sides[:, : INSIDE - 1] - element.colour).max(axis=2).argmin(axis=1)
    sides = np.take_along_axis(sides, np.maximum(np.arange(sides.shape[1]), clear[:, None])[..., None], 1)
    inner, outer = sides[:, _EDGE.start - 2, None], sides[:, _EDGE.stop - 2, None]
    edge = sides[:, _EDGE.start - 1 : _EDGE.stop - 2]
    # A border is what no mixture of the colours on its two sides explains.
    way = outer - inner
    mixed = (((edge - inner) * way).sum(axis=2, keepdims=True) / ((way * way).sum(axis=2, keepdims=True) + 1)).clip(
        0, 1
    )
    border = (edge - inner - mixed * way).sum(axis=1)
    # JPEG lets the hue lag behind the lightness at an edge between two hues.
    lag = SEEING.hue_lag_px * np.ptp(way[:, 0], axis=1, keepdims=True)
    lag += SEEING.edge_ringing_px * np.abs(way[:, 0]).max(axis=1, keepdims=True)
    border = np.sign(border) * np.maximum(np.abs(border) - lag, 0)
    beyond = _softened(sides)[:, _EDGE.stop - 1 :]
    steps = np.diff(beyond.mean(axis=2), axis=1)
    # A shadow fades evenly. Anything else out there is a neighbour.
    fades = (steps.min(axis=1) > -1) & (steps.max(axis=1) <= SEEING.shadow_step_share * steps.sum(axis=1))
    return border, (beyond - beyond[:, -1:]).sum(axis=1) * fades[:, None], outer[:, 0]


def _judge_rule(pair: Pair, ours: Element, theirs: Element) -> None:
    """A thin line's colour and thickness cannot be told apart, so their product is judged, and then its hue."""
    inks = [min(each.box[2:]) * each.contrast for each in (ours, theirs)]
    stronger = math.log(max(inks[1], 1) / max(inks[0], 1))
    way = "heavy" if stronger > 0 else "faint"
    pair.charge("shape", COSTS.cost_rule * severity(stronger, SEEING.same_rule, math.log(2)), f"is too {way}", way)
    if abs(np.subtract(*to_lab([ours.colour, theirs.colour]))[1:]).max() > 2 * SEEING.same_ink:
        _charge_colour(
            pair,
            "graphic colour",
            COSTS.cost_icon_colour,
            np.array(ours.colour),
            np.array(theirs.colour),
            SEEING.same_ink,
        )


def _solid(element: Element) -> float:
    """The share of its box that an icon or a picture fills."""
    return element.area / max(element.box.area, 1)


def _unlike_inside(patches: Sequence[Pixels]) -> float:
    """The mismatch of what two tiles show within their rims. Two plain ones have none."""
    insides = [
        patch[tuple(slice(rim, side - rim) for side in patch.shape[:2] for rim in [round(SEEING.rim_share * side)])]
        for patch in patches
    ]
    if max(float(cv2.meanStdDev(inside)[1].max()) for inside in insides) < FINDING.mark_contrast:
        return 0.0
    return 1 - float(_outline(insides[0]) @ _outline(insides[1]))


def _is_speck(element: Element) -> bool:
    return element.kind == "icon" and min(element.box[2:]) < FINDING.speck_px


def _judge_ink(pair: Pair, ours: Element, theirs: Element) -> None:
    """The colour of an icon. Thin strokes never reach their own."""
    free = SEEING.same_ink * float(np.interp(_solid(ours), (0, 1), (SEEING.thin_ink, SEEING.solid_ink)))
    free = 2 * SEEING.thin_ink * SEEING.same_ink if _is_speck(ours) else free
    _charge_colour(pair, "graphic colour", COSTS.cost_icon_colour, np.array(ours.colour), np.array(theirs.colour), free)


def _judge_drawing(pair: Pair, ours: Element, theirs: Element, source: Pixels, page: Pixels) -> None:
    """Icons and pictures, and whatever stands in their place."""
    if max(*ours.box[2:], *theirs.box[2:]) < FINDING.picture_px:
        ours, theirs = (
            each if each.kind != "box" else mark_at(pixels, each.box)
            for each, pixels in ((ours, source), (theirs, page))
        )
    elif theirs.kind == "box" and _solid(theirs) < SEEING.placeholder_share:
        theirs = mark_at(page, theirs.box)
    patches = [
        pixels[window(each.box, 2)] if each.patch is None else each.patch
        for each, pixels in ((ours, source), (theirs, page))
    ]
    mismatch = 1 - float(_outline(patches[0]) @ _outline(patches[1]))
    if ours.kind == "icon" and min(_solid(ours), _solid(theirs)) >= FINDING.photo_share:
        mismatch = max(mismatch, _unlike_inside(patches))
    # At another size, thin strokes and the margin take up another share of a thumbnail.
    resized = min(abs(math.log(max(theirs.box.area, 1) / max(ours.box.area, 1))) / 2, math.log(MATCHING.half_size))
    unlike = ramp(mismatch, SEEING.same_drawing + SEEING.resized_drawing * resized, SEEING.other_drawing)
    if ours.kind in ("icon", "text") and theirs.kind != "box":
        said = f"is not the same: the page has {'text' if theirs.kind == 'text' else 'another drawing'} there"
        other = pair.charge(
            "wrong icon" if ours.kind == "icon" else "wrong text",
            unlike * (COSTS.cost_icon if ours.kind == "icon" else 1),
            said,
        )
        _judge_ink(pair, ours, theirs)
        for fault, _ in pair.charges[1:] if unlike else ():
            fault.cause = other
        return
    cells = [
        cv2.resize(
            patch[2:-2, 2:-2] if min(patch.shape[:2]) > 4 else patch,
            (SEEING.colour_cells,) * 2,
            interpolation=cv2.INTER_AREA,
        )
        for patch in patches
    ]
    recoloured = severity(float(colour_difference(*cells).mean()), SEEING.same_picture_colour, COSTS.half_fill)
    softer = math.log(_detail(patches[0]) / _detail(patches[1]))
    # The finder takes a tile for a box or for a picture by a hair, so only its look makes it a placeholder.
    is_plain = "box" in (ours.kind, theirs.kind) and (unlike > SEEING.same_drawing or abs(softer) > SEEING.same_detail)
    has_its_shapes = unlike <= SEEING.same_drawing
    if not is_plain and unlike and ours.kind == "picture":
        scene = ramp(same_scene(*patches), SEEING.other_scene, SEEING.same_scene)
        unlike *= 1 - (1 - COSTS.recut_share) * scene
        has_its_shapes |= recoloured > unlike and _is_same_in_grey(patches)
    blurred = 0.0 if is_plain else severity(max(0, softer), SEEING.same_detail, SEEING.same_detail)
    lost = (
        COSTS.cost_picture_colour * recoloured
        + COSTS.cost_picture * max(unlike, blurred, is_plain)
        + COSTS.cost_placeholder * is_plain
    )
    kind, said = (
        "wrong icon" if ours.kind == "icon" else "wrong picture",
        "is not quite the same, in its colours or its cut",
    )
    if is_plain:
        said = "is a plain box on the page" if theirs.kind == "box" else "is plain in the source, but not on the page"
    elif unlike > 1 / 2:
        said = "shows something else"
    elif blurred > max(unlike, recoloured):
        said = "is blurred"
    elif has_its_shapes:
        kind, said = "graphic colour", "has other colours"
    # A loose drawing has no outline but its own strokes, so another one's size and place say nothing more.
    is_loose = min(_solid(ours), _solid(theirs)) < FINDING.photo_share
    pair.charge(kind, lost, said, "drawing" if is_loose and not is_plain and unlike > 1 / 2 else "")


def _is_same_in_grey(patches: Sequence[Pixels]) -> bool:
    """Whether two pictures have their fine edges in the same places, whatever their colours."""
    greys = (
        cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (MATCHING.scene_px,) * 2, interpolation=cv2.INTER_AREA)
        for each in patches
    )
    one, other = (cv2.Laplacian(grey, cv2.CV_32F)[2:-2, 2:-2] for grey in greys)
    return float(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0]) >= SEEING.other_scene


def _detail(patch: Pixels) -> float:
    """How much fine detail a picture has, at a size at which it is seen at a glance."""
    grey = cv2.resize(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY), (MATCHING.detail_px,) * 2, interpolation=cv2.INTER_AREA)
    return float(np.abs(cv2.Laplacian(grey, cv2.CV_16S)[4:-4, 4:-4]).mean()) + 1


def outlines_of(elements: Sequence[Element]) -> Values:
    return np.array(
        [np.zeros(MATCHING.thumbnail_px**2) if each.patch is None else _outline(each.patch) for each in elements]
    )


def _outline(patch: Pixels) -> Values:
    """A patch's shapes without its size and colours, as a unit vector. The product of two is their likeness."""
    side = MATCHING.thumbnail_px
    if not patch.size:
        return np.zeros(side * side)
    stride = max(1, min(patch.shape[:2]) // (4 * side))
    patch = np.ascontiguousarray(patch[::stride, ::stride])
    apart = largest_channel(cv2.absdiff(patch, np.array([*ground_of(patch), 0.0])))
    small = cv2.resize(apart.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    soft = cv2.GaussianBlur(small, (0, 0), SEEING.thumbnail_blur_px)
    shapes = (soft - cv2.GaussianBlur(small, (0, 0), SEEING.blob_blur * side) * SEEING.blob_share).ravel().astype(float)
    shapes -= shapes.mean()
    return np.asarray(shapes / max(float(np.linalg.norm(shapes)), 1.0), float)
