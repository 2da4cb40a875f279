"""Says what is true of an element that has no pair. It is missing or invented only if nothing can be meant for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz.fuzz import partial_ratio

from vhsite.primitives.captures import Colour, Pixels
from vhsite.primitives.pixels import common_colour, window
from vhsite.primitives.text import blurred, key_of
from vhsite.score.matching.assignment import holds, shared_contents
from vhsite.score.matching.faults import Fault, Pair, colour_difference, in_hex
from vhsite.score.matching.patches import box_around, moved, spread_of
from vhsite.score.matching.shapes import places_of
from vhsite.source.elements import (
    INSIDE,
    Element,
    Values,
    areas_of,
    at_edges,
    box_of,
    edges_of,
    gaps_between,
    ground_of,
    mark_at,
    shares_inside,
    side_profiles,
)
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING


class Unpaired(NamedTuple):
    """An element that waits for its pair, with the moves of its neighbours, which say where that should be."""

    pair: Pair
    element: Element
    moves: Values

    @property
    def places(self) -> list[Box]:
        return places_of(self.element.box, self.moves)


@dataclass(frozen=True)
class Side:
    """The source or the page, once all is paired that can be."""

    is_source: bool
    pixels: Pixels
    known: Sequence[tuple[Box, Box]]
    """The boxes of the pairs: that on this side, and that on the other."""
    pictures: Values
    """The edges of all its pictures."""
    said: Values
    """Those of its text that has a pair."""
    letters: str
    """Those of all its text."""
    drawings: Sequence[tuple[Box, Fault]]
    """Its loose drawings for which the other side has another, each with that fault."""
    spare: Sequence[Element]
    """Its elements without a pair, and the pictures that are much larger than theirs."""

    @property
    def where(self) -> str:
        return "in the source" if self.is_source else "on the page"

    @cached_property
    def paired(self) -> Values:
        return edges_of([here for here, _ in self.known])

    def held_by(self, element: Element) -> list[Box]:
        """Where the other side has the contents of a box."""
        return [self.known[at][1] for at in np.flatnonzero(holds(element, self.paired)).tolist()]

    def ground_under(self, element: Element, other: Pixels) -> Colour:
        """The colour on which the other picture has most of what lies directly on a box that holds something."""
        held = [self.known[at] for at in np.flatnonzero(holds(element, self.paired)).tolist()]
        patches = [
            (self.pixels[window(here, FINDING.text_margin_px)], other[window(there, FINDING.text_margin_px)])
            for here, there in held
        ]
        grounds = np.array([[*map(ground_of, both)] for both in patches if all(each.size for each in both)], np.uint8)
        if not len(grounds):
            return element.colour
        apart = colour_difference(grounds[:, 0], element.colour)
        return common_colour(grounds[apart <= apart.min() + SEEING.same_fill, 1])

    def is_panel(self, element: Element) -> bool:
        """Whether it is a box along a whole side of the picture, as a header or a sidebar is."""
        return element.kind == "box" and bool(at_edges(element.box, self.pixels).sum() > 2)

    @cached_property
    def leftovers(self) -> tuple[Values, Values]:
        """The edges of its unpaired icons and pictures; and of those with its unpaired boxes that hold no pair."""
        shapes = [each for each in self.spare if not (self.is_panel(each) or self.held_by(each))]
        drawn = [*(box for box, _ in self.drawings), *(each.box for each in shapes if each.kind in ("icon", "picture"))]
        return edges_of(drawn), edges_of([*drawn, *(each.box for each in shapes if each.kind == "box")])

    def drawing_with(self, element: Element) -> Fault | None:
        """The fault of the drawing to which a shape belongs: it lies close to it, with no paired text between."""
        for box, fault in () if self.is_panel(element) else self.drawings:
            both, gap = Box.around([box, element.box]), gaps_between(edges_of([box]), edges_of([element.box]))[0, 0]
            is_between = (shares_inside(both, self.said) > 0) & (shares_inside(box, self.said) == 0)
            if gap <= MATCHING.part_reach * box.area**0.5 and element.box.area < box.area and not is_between.any():
                return fault
        return None


def charge_absent(elements: Sequence[Unpaired], own: Side, other: Side) -> None:
    """Charge each absent element of one side in full, by what the other shows there."""
    unsaid = edges_of([each.box for _, each, _ in elements if each.kind == "text"])
    for absent in elements:
        if absent.element.kind == "text":
            _charge_text(absent, own, other)
        else:
            _charge_shape(absent, int(holds(absent.element, unsaid).sum()), own, other)


def _charge_text(absent: Unpaired, own: Side, other: Side) -> None:
    """A line with other unpaired words in its place is wrong. Those words are free if the line was not read."""
    pair, element, _ = absent
    texts = [each.box for each in other.spare if each.kind == "text" and (own.is_source or not each.text)]
    letters = blurred(key_of(element.text).letters)
    which = _words_elsewhere(letters, other.letters)
    # Where its neighbours have gone different ways, a line has no place that other words could take.
    has_place = np.ptp(absent.moves, axis=0).max() <= MATCHING.near_heights * min(element.box[2:])
    place = _stand_in(absent, edges_of(texts), MATCHING.occupied_share, other) if has_place else None
    if which == "words" or not place:
        pair.charge(*_absence(own, "text", f" here, though its {which} are elsewhere {other.where}" * bool(which)))
    elif own.is_source:
        said = (
            "is not on the page, which has other words there"
            if element.text
            else "could not be read, or matched with the page's"
        )
        _charge(pair, "wrong text", said, "reworded", place)


def _words_elsewhere(letters: str, all_others: str) -> str:
    """Which of a line's words the other side has: "words", "first words" or none."""
    if len(letters) >= MATCHING.short_letters and letters in all_others:
        return "words"
    start = letters[: 3 * MATCHING.phrase_letters]
    is_long = 2 * MATCHING.phrase_letters <= len(start) <= len(all_others)
    return "first words" if is_long and partial_ratio(start, all_others, score_cutoff=100 * MATCHING.like_start) else ""


def _charge_shape(absent: Unpaired, unsaid: int, own: Side, other: Side) -> None:
    """`unsaid` is the number of absent texts that it holds.

    A page's shape that stands in for an unpaired one is free: it is no worse than the hole, which is charged.
    """
    pair, element, _ = absent
    held, drawing, stand_in = own.held_by(element), own.drawing_with(element), None
    if is_loose := element.kind != "rule" and not (held or own.is_panel(element)):
        stand_in = _stand_in(absent, other.leftovers[not unsaid], MATCHING.occupied_share, other)
    if (drawing or stand_in) and not own.is_source:
        return
    if element.kind == "picture" and own.is_source:
        stand_in = stand_in or _beside(absent, other.leftovers[1])
    elif is_loose and not unsaid:
        stand_in = stand_in or _stand_in(absent, other.pictures, MATCHING.covered_share, other)
    if drawing or stand_in:
        kind = "wrong icon" if element.kind == "icon" else "wrong picture"
        said = f"has no match {other.where}, which shows something else there"
        _charge(pair, kind, said, "redrawn", stand_in or absent.places[0]).cause = drawing
    elif element.kind == "box" and unsaid < max(1, len(held)):
        _charge_box(absent, held, own, other)
    if not pair.charges:
        pair.charge(*_absence(own, "graphic", " here"))


def _absence(own: Side, of: str, more: str = "") -> tuple[str, float, str]:
    """The kind, the cost and the words of something missing or invented."""
    if own.is_source:
        return f"missing {of}", 1, f"is missing{more}"
    return f"invented {of}", 1, f"is not in the source{more}"


def _charge(pair: Pair, kind: str, said: str, way: str, place: Box) -> Fault:
    """Charge an element in full for what the other side shows in its place."""
    fault = pair.charge(kind, 1, said, way)
    fault.expected, fault.actual = fault.expected or place, fault.actual or place
    return fault


def _stand_in(absent: Unpaired, edges: Values, share: float, other: Side) -> Box | None:
    """The first of an element's places of which some boxes cover a share, unless it is bare.

    What stands for a small element may lie a little off, so its place must be bare far around.
    """
    side = min(absent.element.box[2:])
    pad = round(side / 2) if side < FINDING.drawing_px else -FINDING.outline_px
    for place in absent.places if len(edges) else ():
        if shares_inside(place, edges).sum() >= share and (
            absent.element.kind == "picture" or spread_of(other.pixels, place, pad) > 2 * FINDING.edge_step
        ):
            return place
    return None


def _beside(absent: Unpaired, edges: Values) -> Box | None:
    """The largest of some boxes that lies near a picture's place, and is large enough to be meant for it."""
    box, areas = absent.element.box, areas_of(edges)
    is_near = gaps_between(edges_of([*absent.places, box]), edges).min(axis=0) <= box.area**0.5
    areas *= is_near & (np.abs(np.log(np.maximum(areas, 1) / box.area)) <= 2 * math.log(MATCHING.stand_in_factor))
    return box_of(edges[areas.argmax()]) if areas.any() else None


def _charge_box(absent: Unpaired, held: Sequence[Box], own: Side, other: Side) -> None:
    """Charge a box by the colour that the other side has there, if that says more than that it is absent.

    Its own colour means other edges, the colour around it means absence, and a third colour means another fill.
    """
    pair, box, _ = absent
    if held:
        grounds = [(own.ground_under(box, other.pixels), Box.around(held))]
    else:
        patches = ((other.pixels[window(place)], place) for place in _places_of_box(absent, own, other))
        grounds = [(common_colour(patch), place) for patch, place in patches if patch.size]
    if not grounds:
        return
    ground, place = min(grounds, key=lambda found: float(colour_difference(found[0], box.colour)))
    there, shown = "its contents lie on" if held else "its place is", in_hex(ground)
    is_cut = at_edges(box.box, own.pixels)
    around = side_profiles(own.pixels, box.box)[~is_cut, INSIDE + FINDING.outline_px]
    from_own = float(colour_difference(ground, box.colour))
    from_around = float(np.median(colour_difference(around, ground))) if len(around) else math.inf
    if held and from_own <= max(SEEING.same_fill, min(from_around, SEEING.same_ink)):
        said = f"has an outline of its own only {own.where}: {other.where}, {there} a {shown} area without it"
        if own.is_panel(box):
            said = f"has other edges {other.where}, where {there} a {shown} area of another size or shape"
        _charge(pair, "shape", said, "edges", place)
    elif from_own <= SEEING.same_fill < from_around:
        said = f"has another size or shape than the {shown} area in its place {other.where}"
        _charge(pair, "shape", said, "area", place)
    elif (held or is_cut.any()) and from_around > SEEING.same_ink:
        said = f"is {in_hex(box.colour)} {own.where}, but {there} {shown} {other.where}"
        _charge(pair, "ground colour", said, "holder", place)
    elif held or (is_cut.any() and from_own > SEEING.same_fill):
        kind, lost, said = _absence(own, "graphic", f" here: {there} {shown} {other.where}")
        pair.charge(kind, lost, f"({in_hex(box.colour)}) {said}", "holder")


def _places_of_box(absent: Unpaired, own: Side, other: Side) -> list[Box]:
    """Where an empty box may be. A band keeps to its side of the picture, and a thin one is easily passed over."""
    box, (height, width), depth = absent.element.box, other.pixels.shape[:2], FINDING.rim_px
    if own.is_panel(absent.element):
        foot, right = Box(0, height - depth, width, depth), Box(width - depth, 0, depth, height)
        return [(foot, Box(0, 0, width, depth), right, Box(0, 0, depth, height))[at_edges(box, own.pixels).argmin()]]
    slips = (0, -box.height, box.height) if box.height < FINDING.picture_px else (0,)
    return [moved(place, 0, slip) for slip in slips for place in (*absent.places, box)]


def holder_for(element: Element, own: Side, other: Pixels, painted: Sequence[Box] = ()) -> Element | None:
    """The other picture's box around what a box holds, where the finder missed it for a faint or broken outline.

    `painted` are the boxes that a page's DOM proposes.
    """
    if not (held := own.held_by(element)):
        return None
    contents = Box.around(held)
    offers = [box for box in (*painted, box_around(contents, other)) if box.overlap(contents)]
    if not offers:
        return None
    shared = shared_contents([element], [Element("box", box) for box in offers], own.known)[0][0]
    shared *= shared >= SEEING.shown_share
    box = _first_that_shows(element, offers, shared, own, other, MATCHING.stand_in_factor)
    return Element("box", box, own.ground_under(element, other)) if box else None


def painted_for(absent: Unpaired, own: Side, page: Pixels, painted: Sequence[Box]) -> Element | None:
    """The picture that a page's DOM paints for a picture or a strong fill, where the finder missed it.

    That happens to a gradient, and to a plain picture that text touches.
    """
    element, edges = absent.element, edges_of(painted)
    if element.kind == "picture":
        covered = np.max([shares_inside(place, edges) for place in absent.places], axis=0)
        covered *= covered >= MATCHING.covered_share
        box = _first_that_shows(element, painted, covered, own, page, MATCHING.half_size)
        return mark_at(page, box) if box else None
    if element.kind != "box" or element.contrast < COSTS.plain_contrast or own.held_by(element):
        return None
    nearness = np.maximum(1 - gaps_between(edges_of(absent.places), edges).min(axis=0) / max(element.box[2:]), 0)
    for at in np.flatnonzero(nearness).tolist():
        patch = page[window(painted[at])]
        nearness[at] *= bool(patch.size and colour_difference(common_colour(patch), element.colour) <= SEEING.same_ink)
    box = _first_that_shows(element, painted, nearness, own, page, MATCHING.kin_size)
    return Element("box", box, element.colour) if box else None


def _first_that_shows(
    element: Element, offers: Sequence[Box], merits: Values, own: Side, other: Pixels, factor: float
) -> Box | None:
    """The best of the offers with any merit that has no pair, three sides that show, and the size within a factor.

    A side at the picture's edge shows only for an element that reaches that edge too.
    """
    paired, is_cut = edges_of([there for _, there in own.known]), at_edges(element.box, own.pixels)
    best: list[int] = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)].tolist()
    for box in (offers[at] for at in best):
        is_like = np.abs(np.log(np.divide(box[2:], element.box[2:]))).max() <= math.log(factor)
        if not is_like or (np.abs(paired - edges_of([box])).max(axis=1) <= FINDING.rim_px).any():
            continue
        steps = np.ptp(side_profiles(other, box)[:, INSIDE - FINDING.outline_px : INSIDE + FINDING.outline_px], axis=1)
        if ((steps.max(axis=1) > FINDING.edge_step / 2) | (at_edges(box, other) & is_cut)).sum() > 2 and steps.any():
            return box
    return None
