"""Says what is true of an element that has no pair. It is missing or invented only if nothing can be meant for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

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
    """Charge each absent element of one side in full, by what the other shows there.

    A page's shape that stands in for an unpaired one is no worse than the hole, for which that one is charged.
    """
    unsaid = edges_of([each.box for _, each, _ in elements if each.kind == "text"])
    for absent in elements:
        pair, element, _ = absent
        if element.kind == "text":
            _charge_text(absent, own, other)
            continue
        held, lettered = own.held_by(element), int(holds(element, unsaid).sum())
        is_loose = element.kind != "rule" and not (held or own.is_panel(element))
        drawing = own.drawing_with(element)
        stand_in = (
            _stand_in(absent, other.leftovers[not lettered], MATCHING.occupied_share, other) if is_loose else None
        )
        if (drawing or stand_in) and not own.is_source:
            continue
        if is_loose and not (stand_in or lettered):
            stand_in = (
                _beside(absent, other.leftovers[1])
                if element.kind == "picture"
                else _stand_in(absent, other.pictures, MATCHING.covered_share, other)
            )
        if drawing or stand_in:
            kind = "wrong icon" if element.kind == "icon" else "wrong picture"
            said = f"has no match {other.where}, which shows something else there"
            _charge(pair, kind, said, "redrawn", stand_in or absent.places[0]).cause = drawing
        elif element.kind != "box" or lettered >= max(1, len(held)) or not _charge_box(absent, held, own, other):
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


def _charge_text(absent: Unpaired, own: Side, other: Side) -> None:
    letters = blurred(key_of(absent.element.text).letters)
    is_elsewhere = len(letters) >= MATCHING.short_letters and letters in other.letters
    absent.pair.charge(*_absence(own, "text", f" here, though its words are elsewhere {other.where}" * is_elsewhere))


def _stand_in(absent: Unpaired, edges: Values, share: float, other: Side) -> Box | None:
    """The first of an element's places of which some boxes cover a share. An icon is not redrawn as a flat area."""
    for place in absent.places if len(edges) else ():
        if shares_inside(place, edges).sum() >= share and (
            absent.element.kind == "picture" or spread_of(other.pixels, place) > 2 * FINDING.edge_step
        ):
            return place
    return None


def _beside(absent: Unpaired, edges: Values) -> Box | None:
    """The largest of some boxes that lies near a picture's place, and is large enough to be meant for it."""
    box, areas = absent.element.box, np.prod(edges[:, 2:] - edges[:, :2], axis=1)
    is_near = gaps_between(edges_of([*absent.places, box]), edges).min(axis=0) <= box.area**0.5
    areas *= is_near & (np.abs(np.log(np.maximum(areas, 1) / box.area)) <= 2 * math.log(MATCHING.stand_in_factor))
    if not areas.any():
        return None
    left, top, right, bottom = edges[areas.argmax()].tolist()
    return Box(left, top, right - left, bottom - top)


def _charge_box(absent: Unpaired, held: Sequence[Box], own: Side, other: Side) -> bool:
    """Charge a box by the colour that the other side has there, if that says more than that it is absent.

    It is absent if that is the colour around it. With its own colour it has other edges, and with a third another fill.
    """
    pair, box, _ = absent
    is_cut = at_edges(box.box, own.pixels)
    # A footer keeps to the foot of the picture.
    unmoved = moved(box.box, 0, (len(other.pixels) - len(own.pixels)) * (is_cut[1] and not is_cut[0]))
    places = [Box.around(held)] if held else [unmoved] if own.is_panel(box) else [*absent.places, unmoved]
    grounds = [(ground, place) for place in places if (ground := _ground(other.pixels, held, place))]
    if not grounds:
        return False
    ground, place = min(grounds, key=lambda found: float(colour_difference(found[0], box.colour)))
    there, shown = "its contents lie on" if held else "its place is", in_hex(ground)
    around = side_profiles(own.pixels, box.box)[~is_cut, INSIDE + FINDING.outline_px]
    if colour_difference(ground, box.colour) <= SEEING.same_fill:
        said = f"has another size or shape than the {shown} area in its place {other.where}"
        if held:
            said = f"has an outline of its own only {own.where}: {other.where}, {there} a {shown} area of another shape"
        _charge(pair, "shape", said, "edges", place)
    elif (held or own.is_panel(box)) and not (colour_difference(around, ground) <= SEEING.same_ink).any():
        said = f"is {in_hex(box.colour)} {own.where}, but {there} {shown} {other.where}"
        _charge(pair, "ground colour", said, "holder", place)
    elif held or own.is_panel(box):
        kind, lost, said = _absence(own, "graphic", f" here: {there} {shown} {other.where}")
        pair.charge(kind, lost, f"({in_hex(box.colour)}) {said}", "holder")
    return bool(pair.charges)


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
    box = _first_that_shows(
        element, offers, shared * (shared >= SEEING.shown_share), own, other, MATCHING.stand_in_factor
    )
    return Element("box", box, ground) if box and (ground := _ground(other, held, box)) else None


def painted_for(absent: Unpaired, own: Side, page: Pixels, painted: Sequence[Box]) -> Element | None:
    """The picture that a page's DOM paints for a picture or a strong fill, where the finder missed it.

    That happens to a gradient, and to a plain picture that text touches.
    """
    element, edges = absent.element, edges_of(painted)
    if element.kind == "picture":
        covered = np.max([shares_inside(place, edges) for place in absent.places], axis=0)
        box = _first_that_shows(element, painted, covered * (covered >= MATCHING.covered_share), own, page)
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
    element: Element,
    offers: Sequence[Box],
    merits: Values,
    own: Side,
    other: Pixels,
    factor: float = MATCHING.half_size,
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


def _ground(pixels: Pixels, held: Sequence[Box], place: Box) -> Colour | None:
    """The colour on which most of a box's contents lie or, if it has none, that of its place."""
    edges = edges_of(held)
    outermost = (box for box in held if (shares_inside(box, edges) > FINDING.inside_share).sum() <= 1)
    patches = (pixels[window(box, FINDING.text_margin_px)] for box in outermost)
    if grounds := [ground_of(patch) for patch in patches if patch.size]:
        return common_colour(np.array(grounds, np.uint8))
    return common_colour(patch) if (patch := pixels[window(place)]).size else None
