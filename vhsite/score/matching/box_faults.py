"""Says how the page's box or rule differs from the source's in look: fill, corners, border and shadow."""

from __future__ import annotations

import math

import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import window
from vhsite.score.matching.faults import Pair, colour_difference, ramp, severity, to_lab
from vhsite.score.matching.patches import looks_same, size_gap
from vhsite.score.matching.shapes import EDGE, corner_of, dashed_side, fills_of, have_same_corners, softened
from vhsite.source.elements import CORNERS, INSIDE, Element, Values, side_profiles
from vhsite.thresholds.comparison import COSTS, FINDING, SEEING


def judge_box(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Charge two boxes that the finder found. Their fills are compared end by end, so that a gradient is seen."""
    ours, theirs = pair.sides
    ends = _fill_ends(ours, source), _fill_ends(theirs, page)
    at = int(np.argsort(colour_difference(*ends), kind="stable")[-2])
    pair.charge_fill(ends[0][at], ends[1][at])
    sides = side_profiles(source, ours.box), side_profiles(page, theirs.box)
    if blurred := ramp(_sharpness(sides[0]) / _sharpness(sides[1]), SEEING.soft_edge, 2 * SEEING.soft_edge):
        pair.charge("shape", COSTS.cost_blur * blurred, "has blurred edges", "blurred")
    else:
        _judge_corners(pair, source, page)
        if not _judge_dashes(pair, source, page):
            _judge_trim(pair, *sides)


def judge_holder(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Charge a box whose pair was found around its contents, with an outline too faint or broken for the finder."""
    ours, theirs = pair.sides
    pair.charge_fill(ours.colour, theirs.colour)
    _judge_trim(pair, side_profiles(source, ours.box), side_profiles(page, theirs.box))


def judge_part_of_box(pair: Pair, shown: float, source: Pixels, page: Pixels) -> None:
    """Charge a box of which the page shows only a share of the sides, so that the finder did not find it."""
    ours, theirs = pair.sides
    if not _judge_dashes(pair, source, page):
        pair.charge("shape", 1 - shown, "has only a part of its outline", "part")
    pair.charge_fill(*fills_of(ours, source, theirs.box, page))


def judge_rule(pair: Pair) -> None:
    """A thin line's colour and thickness cannot be told apart, so their product is judged, and then its hue."""
    ours, theirs = pair.sides
    inks = [min(each.box[2:]) * each.contrast for each in (ours, theirs)]
    stronger = math.log(max(inks[1], 1) / max(inks[0], 1))
    way = "heavy" if stronger > 0 else "faint"
    pair.charge("shape", COSTS.cost_rule * severity(stronger, SEEING.same_rule, math.log(2)), f"is too {way}", way)
    if abs(np.subtract(*to_lab([ours.colour, theirs.colour]))[1:]).max() > 2 * SEEING.same_ink:
        pair.charge_ink(SEEING.same_ink)


def _fill_ends(element: Element, pixels: Pixels) -> Values:
    """The median colour of the left, right, top and bottom quarter of a fill."""
    points, count = element.points, max(1, len(element.points) // 4)
    colours = pixels[points[:, 1], points[:, 0]]
    orders = np.argsort(points, axis=0, kind="stable").T
    quarters = np.concatenate([orders[:, :count], orders[:, -count:]])
    return np.sort(colours[quarters], axis=1)[:, count // 2].astype(float)


def _sharpness(sides: Values) -> float:
    """How much of the change across a box's sides lies in one step, on its sharpest side that shows."""
    steps, whole = np.abs(np.diff(sides, axis=1)).max(axis=(1, 2)), np.ptp(sides, axis=1).max(axis=1)
    shows = whole > 2 * FINDING.edge_step
    return float((steps[shows] / whole[shows]).max()) if shows.any() else 1.0


def _judge_corners(pair: Pair, source: Pixels, page: Pixels) -> None:
    ours, theirs = pair.sides
    most = min(*ours.box[2:], *theirs.box[2:]) / 2
    radii = min(ours.radius, most), min(theirs.radius, most)
    way = "round" if radii[1] > radii[0] else "square"
    said = f"has corners that are too {way}: a radius of about {theirs.radius:.0f} px instead of {ours.radius:.0f} px"
    lost = _other_radius(*radii)
    # JPEG and resampling wear a square corner down, so the corners themselves must differ too.
    is_round = lost and _is_cut_off(*((theirs, page) if way == "round" else (ours, source)))
    if is_round and not have_same_corners(source, ours.box, page, theirs.box, min(max(*radii, FINDING.rim_px), most)):
        pair.charge("shape", COSTS.cost_corners * lost, said, way)
    elif size_gap(ours.box, theirs.box) <= SEEING.same_extent_px:
        _judge_single_corners(pair, source, page)


def _other_radius(wanted: float, drawn: float) -> float:
    """How plainly two radii differ, from 0 to 1."""
    free = SEEING.same_radius_px + SEEING.same_radius_share * max(wanted, drawn)
    return severity(drawn - wanted, free, COSTS.half_radius_px)


def _is_cut_off(element: Element, pixels: Pixels) -> bool:
    """Whether two of a box's corners show its edge. A faint pattern in its fill also rounds what the finder takes."""
    squares = (pixels[window(corner_of(element.box, name, max(1, element.radius / 2)))] for name in CORNERS)
    return sum(bool(each.size and np.ptp(each, axis=(0, 1)).max() >= element.contrast / 2) for each in squares) >= 2


def _judge_single_corners(pair: Pair, source: Pixels, page: Pixels) -> None:
    """Charge the corners that differ where most are right. One that a badge covers only seems to be round."""
    ours, theirs = pair.sides
    for name, wanted, drawn in zip(CORNERS, ours.corners, theirs.corners, strict=False):
        rounder, pixels = (theirs, page) if drawn > wanted else (ours, source)
        if not (lost := _other_radius(wanted, drawn)):
            continue
        tip = pixels[window(corner_of(rounder.box, name, FINDING.outline_px))]
        around = side_profiles(pixels, rounder.box)[CORNERS[name][1], INSIDE + FINDING.outline_px]
        is_bare = tip.size and np.abs(tip - around).max() < max(FINDING.edge_step, rounder.contrast / 2)
        squares = [corner_of(side.box, name, max(wanted, drawn)) for side in pair.sides]
        if is_bare and not looks_same(source, squares[0], page, squares[1]):
            way = "round" if drawn > wanted else "square"
            said = f"has a {name} corner that is too {way}: a radius of about {drawn:.0f} px instead of {wanted:.0f} px"
            pair.charge("shape", COSTS.cost_corners * lost / 2, said, f"{name} {way}")


def _judge_dashes(pair: Pair, source: Pixels, page: Pixels) -> bool:
    """Charge a border that is dashed on one side only. Returns whether it is."""
    ours, theirs = pair.sides
    if (dashed := dashed_side(source, ours.box, page, theirs.box)) is not None:
        said = "has a dashed border that the source's lacks" if dashed else "lacks the source's dashed border"
        pair.charge("shape", COSTS.cost_border, said, said)
    return dashed is not None


def _judge_trim(pair: Pair, our_sides: Values, their_sides: Values) -> None:
    """The border and the shadow, from the profiles of both boxes' sides."""
    ours, theirs = pair.sides
    our_border, our_shadow, our_outside = _trim(our_sides, ours)
    their_border, their_shadow, their_outside = _trim(their_sides, theirs)
    for name, wanted, drawn, least, cost in (
        ("border", our_border, their_border, SEEING.same_border, COSTS.cost_border),
        ("shadow", our_shadow, their_shadow, SEEING.same_shadow, COSTS.cost_shadow),
    ):
        if name == "shadow" and max(ours.box[2:]) < FINDING.picture_px:
            continue
        strengths = np.abs(wanted).max(axis=1), np.abs(drawn).max(axis=1)
        # Another hue shows in the channel that one side has little of.
        weaker = np.maximum(
            np.minimum(np.abs(wanted), np.abs(drawn)), SEEING.trim_hue_share * np.minimum(*strengths)[:, None]
        )
        beyond = (np.abs(drawn - wanted) - SEEING.trim_share * weaker).max(axis=1)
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


def _trim(sides: Values, element: Element) -> tuple[Values, Values, Values]:
    """Each side's border and shadow, as sums of RGB across it that blur does not change, and the colour outside."""
    # Text may come close to the side, so the innermost part is taken to be as the depth that is most like the fill.
    clear = np.abs(sides[:, : INSIDE - 1] - element.colour).max(axis=2).argmin(axis=1)
    sides = np.take_along_axis(sides, np.maximum(np.arange(sides.shape[1]), clear[:, None])[..., None], 1)
    inner, outer = sides[:, EDGE.start - 2, None], sides[:, EDGE.stop - 2, None]
    edge, way = sides[:, EDGE.start - 1 : EDGE.stop - 2] - inner, outer - inner
    # A border is what no mixture of the colours on its two sides explains.
    mixed = (edge * way).sum(axis=2, keepdims=True) / ((way * way).sum(axis=2, keepdims=True) + 1)
    border = (edge - mixed.clip(0, 1) * way).sum(axis=1)
    # JPEG lets the hue lag behind the lightness at an edge between two hues.
    lag = SEEING.hue_lag_px * np.ptp(way[:, 0], axis=1, keepdims=True)
    lag += SEEING.edge_ringing_px * np.abs(way[:, 0]).max(axis=1, keepdims=True)
    border = np.sign(border) * np.maximum(np.abs(border) - lag, 0)
    beyond = softened(sides)[:, EDGE.stop - 1 :]
    steps = np.diff(beyond.mean(axis=2), axis=1)
    # A shadow fades evenly. Anything else out there is a neighbour.
    fades = (steps.min(axis=1) > -1) & (steps.max(axis=1) <= SEEING.shadow_step_share * steps.sum(axis=1))
    return border, (beyond - beyond[:, -1:]).sum(axis=1) * fades[:, None], outer[:, 0]
