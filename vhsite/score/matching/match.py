"""Compares a page with its source: one match of their elements, and what is wrong with each pair.

Fidelity, the losses, the Gate Score's items and probes, the gate's feedback and `diff` are all views of the result.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.lines import grouped
from vhsite.score.matching.faults import Charge, Fault, Pair, colour_difference, other_colour, severity
from vhsite.score.matching.layout import judge_layout
from vhsite.score.matching.lines import match_lines
from vhsite.score.matching.move_causes import name_causes
from vhsite.score.matching.patches import moved
from vhsite.score.matching.picture_faults import REDRAWN, trace_spots
from vhsite.score.matching.shape_match import match_shapes
from vhsite.score.matching.shapes import fills_at
from vhsite.score.matching.target import Target
from vhsite.score.matching.text_effects import trace_to_texts
from vhsite.score.matching.text_match import Drift
from vhsite.score.matching.whole_page import name_whole_page
from vhsite.source.elements import at_edges, edges_of, shares_inside
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, MATCHING, SEEING


@dataclass(frozen=True, eq=False)
class Match:
    """All that was found in comparing one page with its source."""

    target: Target
    capture: Capture
    pairs: list[Pair]
    """Every element of the source, with the lines first and in the bank's order; then what the page invented."""
    charges: list[Charge]
    """On the page as a whole: its size, and the colours of its large areas."""


def match_page(target: Target, capture: Capture) -> Match:
    """Compare a page that was drawn with its source."""
    page = capture.pixels
    if page is None:
        raise ValueError("A page that failed cannot be compared.")
    pairs, strays = match_lines(target, capture)
    pairs += match_shapes(target, capture, pairs, strays)
    height, width = target.pixels.shape[:2]
    name_causes(*judge_layout(pairs, capture.words, width, height), pairs)
    trace_to_texts(pairs, capture)
    trace_spots(pairs)
    charges = [*_area_charges(target, page, pairs), *_size_charges(target, page, pairs)]
    name_whole_page(pairs, [fault for fault, _ in charges], target.pixels, page)
    return Match(target, capture, pairs, charges)


def _area_charges(target: Target, page: Pixels, pairs: Sequence[Pair]) -> Iterator[Charge]:
    """The colour of every ground and box counts once more, by the share of the source that it covers."""
    source = target.pixels
    drift = Drift([(pair.source.box, pair.page.box) for pair in pairs if pair.source and pair.page])
    pictures = edges_of([pair.page.box for pair in pairs if pair.page and pair.page.kind == "picture"])
    of_shape = {pair.source: pair for pair in pairs}
    for shape in target.shapes:
        share = COSTS.cost_ground * shape.area / (source.shape[0] * source.shape[1])
        pair = of_shape.get(shape)
        if pair and pair.page and pair.page.kind == "box":
            for fault, lost in pair.charges:
                if fault.kind == "ground colour":
                    yield Charge(fault, share * lost / COSTS.cost_fill)
                elif fault.way == "blurred":
                    yield Charge(fault, share * lost)
        elif len(shape.points) and (pair is None or pair.charges):
            points = shape.points.astype(float)
            there = points + np.median(drift.moves([Box(x, y, 1, 1) for x, y in points.tolist()]), axis=1)
            ours, theirs = fills_at(source, points, page, there)
            if lost := severity(float(colour_difference(ours, theirs)), SEEING.same_fill, COSTS.half_fill):
                place = moved(shape.box, *np.median(there - points, axis=0).tolist())
                said, way, value = other_colour(ours, theirs)
                fault = Fault("ground colour", shape, said, shape.box, place, way, value)
                if shares_inside(place, pictures).sum() >= MATCHING.covered_share:
                    said = "is covered by a picture that the source does not have there"
                    fault = Fault("wrong picture", shape, said, shape.box, place, "covered")
                yield Charge(pair.charges[0].fault if pair else fault, share * lost)


def _size_charges(target: Target, page: Pixels, pairs: Sequence[Pair]) -> Iterator[Charge]:
    """The page's width and height. Surplus blank room, above or below all else, is not height."""
    (height, width), (drawn_height, drawn_width) = target.pixels.shape[:2], page.shape[:2]
    whole = Box(0, 0, width, height), Box(0, 0, drawn_width, drawn_height)
    # What is missing from either end is charged as missing, so the page may lack its room or leave it blank.
    inner = [
        pair
        for pair in pairs
        if pair.source and pair.weight and 0 < pair.source.box.y < pair.source.box.bottom < height
    ]
    telling = float(drawn_height)
    if found := [(pair.source.box, pair.page.box) for pair in inner if pair.source and pair.page]:
        ours, theirs = (Box.around(side).height for side in zip(*found, strict=True))
        lacking = Box.around(pair.source.box for pair in inner if pair.source).height - ours
        telling = max(drawn_height, min(height, drawn_height + lacking))
        filled = max(1, min(telling, height - ours + theirs + SEEING.same_blank_px))
        telling = max(telling, filled, key=lambda side: abs(math.log(side / height)))
    for wanted, drawn, ways in ((width, drawn_width, ("narrow", "wide")), (height, telling, ("short", "tall"))):
        if lost := severity(math.log(drawn / wanted), SEEING.same_extent_px / wanted, COSTS.half_page):
            said = f"is too {ways[drawn > wanted]}: {drawn:.0f} px instead of {wanted} px"
            if ways[0] == "short" and drawn > drawn_height:
                said = f"is too short: {drawn_height} px instead of {wanted} px"
            elif ways[0] == "short" and drawn < drawn_height:
                said = f"fits what it shares with the source into too little height: {theirs:.0f} px, not {ours:.0f} px"
            fault = Fault("page size", None, said, *whole, ways[drawn > wanted])
            if ways[0] == "short":
                fault.cause = _cause_of_height(pairs, drawn - wanted) or _gap_of_height(pairs, drawn - wanted)
                fault.cause = fault.cause or (_redrawn_at_end(inner) if drawn < drawn_height else None)
                for room in () if fault.cause else _blank_room(pairs, height, page):
                    room.cause = fault
            yield Charge(fault, COSTS.cost_page * lost)


def _blank_room(pairs: Sequence[Pair], height: int, page: Pixels) -> Iterator[Fault]:
    """The faults of the bare band that a page which is too tall has at its foot, below the source's `height`."""
    for pair in pairs:
        if (
            pair.page
            and not pair.source
            and pair.page.kind == "box"
            and pair.page.box.y >= height - SEEING.same_blank_px
        ):
            yield from (fault for fault, _ in pair.charges if at_edges(pair.page.box, page)[1:].all())


def _redrawn_at_end(pairs: Sequence[Pair]) -> Fault | None:
    """The fault of the source's highest or lowest element, if the page has another drawing for it."""
    found = [pair for pair in pairs if pair.page]
    ends = max(found, key=lambda pair: pair.sides[0].box.bottom), min(found, key=lambda pair: pair.sides[0].box.y)
    return next((fault for pair in ends for fault, _ in pair.charges if fault.way == REDRAWN), None)


def _gap_of_height(pairs: Sequence[Pair], taller: float) -> Fault | None:
    """The one wrong gap that is just as large as the page's growth."""
    gaps = {
        fault
        for pair in pairs
        for fault, _ in pair.charges
        if fault.way in ("low", "high") and abs(fault.value[0] - taller) <= SEEING.same_place_px
    }
    return gaps.pop() if len(gaps) == 1 else None


def _cause_of_height(pairs: Sequence[Pair], taller: float) -> Fault | None:
    """The fault that moves the page's lowest element most, if that has moved by about as much as the page grew.

    With its like faults, it must account for most of that move.
    """
    moves = [
        (pair.source.box.bottom, pair.page.box.bottom, pair)
        for pair in pairs
        if pair.source and pair.page and pair.weight
    ]
    ours, theirs, lowest = max(moves, key=lambda move: move[0], default=(0, 0, None))
    if lowest is None or abs(theirs - ours - taller) > SEEING.explained_share * abs(taller) + SEEING.same_place_px:
        return None
    down = [
        charge
        for charge in lowest.charges
        if charge.fault.way in ("low", "high", "tall", "short") or charge.fault.kind == "wrapping"
    ]
    for alike in grouped(down, lambda charge: (charge.fault.kind, charge.fault.way)).values():
        if 2 * sum(share for _, share in alike) > sum(share for _, share in down):
            return max(alike, key=lambda charge: charge.share).fault
    return None
