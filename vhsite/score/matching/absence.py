"""Says what is true of an element that has no pair. It is missing or invented only if nothing can be meant for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vhsite.primitives.captures import Colour, Pixels
from vhsite.primitives.pixels import common_colour, window
from vhsite.primitives.text import blurred, key_of
from vhsite.score.matching.assignment import shared_contents
from vhsite.score.matching.faults import Pair, colour_difference, in_hex
from vhsite.score.matching.patches import box_around, moved, spread_of
from vhsite.source.elements import (
    INSIDE,
    Element,
    Values,
    at_edges,
    edges_of,
    gaps_between,
    ground_of,
    mark_at,
    shares_inside,
    side_profiles,
)
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING

Known = Sequence[tuple[Box, Box]]
"""The boxes of pairs: that on the element's own side, and that on the other."""


@dataclass(frozen=True)
class OtherSide:
    """The page, for the elements of a source; or the source, for those of a page."""

    pixels: Pixels
    known: Known
    pictures: Values
    spare: Values
    """The edges of its pictures, and of its unpaired elements that hold no text."""
    letters: str
    """Those of all its text."""
    unsaid: Sequence[Box]
    """The boxes of the texts that it lacks."""

    def is_stand_in(self, element: Element, moves: Values) -> bool:
        """Whether unpaired elements cover the place to which its nearest neighbour has moved it."""
        return bool(shares_inside(moved(element.box, *moves[0]), self.spare).sum() >= MATCHING.covered_share)

    def charge_absent(self, pair: Pair, element: Element, moves: Values) -> None:
        """Charge an element in full. `moves` are those of its neighbours, which say where it should be."""
        kind, said = ("missing", "is missing") if pair.source else ("invented", "is not in the source")
        where = "on the page" if pair.source else "in the source"
        if element.kind == "text":
            letters = blurred(key_of(element.text).letters)
            if len(letters) >= MATCHING.short_letters and letters in self.letters:
                said += f" here, though its words are elsewhere {where}"
            pair.charge(f"{kind} text", 1, said)
            return
        said += " here"
        places = [moved(element.box, *move) for move in moves.tolist()]
        held = _held_by(element, self.known)
        if element.kind == "rule" or sum(holds(element, [box]) for box in self.unsaid) >= max(1, len(held)):
            pair.charge(f"{kind} graphic", 1, said)
            return
        if not held and (place := next(filter(self._shows_something, places), None)):
            wrong = "wrong icon" if element.kind == "icon" else "wrong picture"
            fault = pair.charge(wrong, 1, f"has no match {where}, which shows something else there", "redrawn")
            fault.expected, fault.actual = (element.box, place) if pair.source else (place, element.box)
            return
        if element.kind == "box" and (ground := _ground(self.pixels, held, places[0])):
            if colour_difference(ground, element.colour) <= SEEING.same_fill:
                said = f"has no match {where}, where the {in_hex(ground)} area in its place has another outline"
            elif held:
                said = f"({in_hex(element.colour)}) {said}: its contents lie on {in_hex(ground)} {where}"
        pair.charge(f"{kind} graphic", 1, said, "holder" if held else "")

    def _shows_something(self, place: Box) -> bool:
        is_occupied = shares_inside(place, self.spare).sum() >= MATCHING.occupied_share
        is_on_picture = shares_inside(place, self.pictures).sum() >= MATCHING.covered_share
        return bool(is_occupied or is_on_picture) and spread_of(self.pixels, place) > 2 * FINDING.edge_step


def holds(element: Element, boxes: Sequence[Box]) -> bool:
    """Whether it is a box with any of these inside it."""
    return element.kind == "box" and any(element.box.overlap(box) > FINDING.inside_share * box.area for box in boxes)


def holder_for(element: Element, known: Known, other: Pixels, painted: Sequence[Box] = ()) -> Element | None:
    """The other picture's box around what a box holds, where the finder missed it for a faint or broken outline.

    `painted` are the boxes that a page's DOM proposes.
    """
    if not (held := _held_by(element, known)):
        return None
    contents = Box.around(held)
    offers = [box for box in (*painted, box_around(contents, other)) if box.overlap(contents)]
    shared = shared_contents([element], [Element("box", box) for box in offers], known)[0][0] if offers else np.zeros(0)
    box = _first_that_shows(element, offers, shared * (shared >= SEEING.shown_share), known, other)
    return Element("box", box, ground) if box and (ground := _ground(other, held, box)) else None


def painted_for(element: Element, moves: Values, known: Known, page: Pixels, painted: Sequence[Box]) -> Element | None:
    """The picture that a page's DOM paints for a picture or a strong fill, where the finder missed it.

    That happens to a gradient, and to a plain picture that text touches.
    """
    edges, places = edges_of(painted), [moved(element.box, *move) for move in moves.tolist()]
    if element.kind == "picture":
        covered = np.max([shares_inside(place, edges) for place in places], axis=0)
        box = _first_that_shows(element, painted, covered * (covered >= MATCHING.covered_share), known, page)
        return mark_at(page, box) if box else None
    if element.kind != "box" or element.contrast < COSTS.plain_contrast or _held_by(element, known):
        return None
    nearness = np.maximum(1 - gaps_between(edges_of(places), edges).min(axis=0) / max(element.box[2:]), 0)
    for at in np.flatnonzero(nearness).tolist():
        patch = page[window(painted[at])]
        nearness[at] *= bool(patch.size and colour_difference(common_colour(patch), element.colour) <= SEEING.same_ink)
    box = _first_that_shows(element, painted, nearness, known, page, MATCHING.kin_size)
    return Element("box", box, element.colour) if box else None


def _first_that_shows(
    element: Element,
    offers: Sequence[Box],
    merits: Values,
    known: Known,
    other: Pixels,
    factor: float = MATCHING.half_size,
) -> Box | None:
    """The best of the offers with any merit that has no pair, sides that show, and the size within a factor."""
    paired = edges_of([there for _, there in known])
    best: list[int] = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)].tolist()
    for box in (offers[at] for at in best):
        is_like = np.abs(np.log(np.divide(box[2:], element.box[2:]))).max() <= math.log(factor)
        if not is_like or (np.abs(paired - edges_of([box])).max(axis=1) <= FINDING.rim_px).any():
            continue
        steps = np.ptp(side_profiles(other, box)[:, INSIDE - FINDING.outline_px : INSIDE + FINDING.outline_px], axis=1)
        if ((steps.max(axis=1) > FINDING.edge_step / 2) | at_edges(box, other)).sum() > 2 and steps.any():
            return box
    return None


def _ground(pixels: Pixels, held: Sequence[Box], place: Box) -> Colour | None:
    """The colour on which most of a box's contents lie or, if it has none, that of its place."""
    edges = edges_of(held)
    outermost = (box for box in held if (shares_inside(box, edges) > FINDING.inside_share).sum() <= 1)
    patches = (pixels[window(box, FINDING.outline_px)] for box in outermost)
    if grounds := [ground_of(patch) for patch in patches if patch.size]:
        return common_colour(np.array(grounds, np.uint8))
    return common_colour(patch) if (patch := pixels[window(place)]).size else None


def _held_by(element: Element, known: Known) -> list[Box]:
    """Where the other side has the contents of a box."""
    return [there for here, there in known if holds(element, [here])] if element.kind == "box" else []
