"""Pairs all that is not text set as text, by its look: shapes, and any text without a pair, which may be a logo."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.lines import word_lines
from vhsite.primitives.pixels import Mask, common_colour, window
from vhsite.primitives.text import key_of
from vhsite.score.matching.faults import Pair, colour_difference, in_hex, to_lab
from vhsite.score.matching.patches import box_around, spread_of
from vhsite.score.matching.shapes import (
    at_edges,
    find_copy,
    find_likeness,
    find_moved,
    find_retouched,
    judge_holder,
    judge_part_of_box,
    judge_shapes,
    outlines_of,
)
from vhsite.score.matching.target import Target, text_weights, weight_of
from vhsite.score.matching.text_match import Drift
from vhsite.score.matching.words import WordSpan
from vhsite.source.elements import (
    Element,
    Values,
    edges_of,
    find_shapes,
    gaps_between,
    ground_of,
    mark_at,
    shares_inside,
)
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING

_KINDS = ("box", "rule", "icon", "picture", "text")
_MAY_STAND_FOR = np.array([[2, 1, 1, 1, 0], [1, 2, 0, 0, 0], [1, 0, 2, 2, 1], [1, 0, 2, 2, 1], [0, 0, 1, 1, 0]])
"""By kind: 2 for the same sort of thing, 1 for a stand-in, and 0 for what cannot be paired."""


def match_shapes(target: Target, capture: Capture, lines: Sequence[Pair], strays: Sequence[WordSpan]) -> list[Pair]:
    """A judged pair for each shape of the source, and for all that the page invented.

    Those of the `lines` that have no words are paired with a picture of them, or else charged as missing.
    """
    matcher = _Matcher(target, capture, lines, strays)
    matcher.take_copies()
    matcher.take_drawings()
    matcher.take_likest()
    matcher.look_for_missing()
    return [*matcher.shapes, *matcher.invented()]


class _Matcher:
    def __init__(self, target: Target, capture: Capture, lines: Sequence[Pair], strays: Sequence[WordSpan]) -> None:
        assert capture.pixels is not None
        self.source, self.page = target.pixels, capture.pixels
        said = edges_of([pair.source.box for pair in lines if pair.source and pair.page and pair.weight])
        self.shapes = [
            Pair(shape, None, weight_of(shape))
            for shape in target.shapes
            if shape.kind != "ground" and not (shape.kind == "icon" and _is_within(shape.box, said))
        ]
        self.pairs = [pair for pair in (*lines, *self.shapes) if pair.weight]
        spans = [pair.span for pair in lines if pair.span]
        self.written = [span.box for span in (*spans, *strays)]
        self.optional = [pair.span for pair in lines if pair.span and not pair.weight]
        found: dict[Element, WordSpan | None] = dict.fromkeys(find_shapes(self.page, _written(capture, spans)))
        # Of very many stray texts only the largest are compared. The others are invented without a look.
        strays = sorted(strays, key=lambda span: -span.box.area) if len(strays) > FINDING.most_shapes else strays
        strays, self.surplus = strays[: FINDING.most_shapes], strays[FINDING.most_shapes :]
        found |= {
            replace(mark_at(self.page, span.box), kind="text", text=span.text): span
            for span in (*strays, *self.optional)
        }
        # The browser's own frame, sign and `alt` text in a broken picture are no work of the page's.
        broken = edges_of([painter.box for painter in capture.painters if painter.broken])
        self.spare = {
            each: span for each, span in found.items() if each.kind != "ground" and not _is_within(each.box, broken)
        }
        """The page's elements that have no pair yet, each with its words if it is text."""
        self.scale = _scale_of(lines)
        self.pictures = edges_of([each.box for each in self.spare if each.kind == "picture"])
        self.explained: set[Element] = set()
        """Those of them that the source shows too, though not as an element. They stand only for one of their size."""
        self.known = [
            (pair.source.box, pair.page.box)
            for pair in lines
            if pair.source and pair.page and pair.span and len(pair.span.rows) == 1
        ]
        """The boxes of the pairs that tell how their neighbours have moved."""

    def take_copies(self) -> None:
        """Settle what the other picture shows in its expected place, however the finder cut it up there."""
        written = self._backwards().expected(self.written)
        for pair, ours, moves in self._waiting():
            if copy := find_copy(ours, self.source, self.page, moves):
                pair.page, pair.is_copy = replace(ours, box=copy), True
                self.known.append((ours.box, copy))
            elif ours.kind == "picture":
                others = (each.source.box for each in self.pairs if each.source and each is not pair)
                on_it = [box for box in others if box.overlap(ours.box) > FINDING.inside_share * box.area]
                find_retouched(pair, self.source, self.page, moves, [*on_it, *written])
        settled = [pair.page for pair in self.pairs if pair.page and not pair.span]
        copies, pictures = (
            edges_of([each.box for each in settled]),
            edges_of([each.box for each in settled if each.kind == "picture"]),
        )
        for each in list(self.spare):
            is_copy = (np.abs(copies - edges_of([each.box])).max(axis=1) <= FINDING.outline_px).any()
            if is_copy or (each.kind == "picture" and shares_inside(each.box, pictures).sum() > 1 / 2):
                del self.spare[each]
        # Only beside a faultless pair is the search likely to be worth its time.
        if right := [
            (pair.page.box, pair.source.box) for pair in self.pairs if pair.source and pair.page and not pair.charges
        ]:
            boxes = [each.box for each in self.spare]
            gaps = gaps_between(edges_of(boxes), edges_of([there for there, _ in right])).min(axis=1)
            for each, gap, moves in zip(list(self.spare), gaps, Drift(right).moves(boxes), strict=True):
                if gap <= MATCHING.beside_px and find_copy(each, self.page, self.source, moves):
                    self.explained.add(each)

    def take_drawings(self) -> None:
        """Pair a large picture with several shapes that touch, if together they are more like it than any one shape."""
        waiting = [
            (pair, ours)
            for pair, ours, _ in self._waiting()
            if ours.kind == "picture" and min(ours.box[2:]) >= FINDING.drawing_px
        ]
        paired = [there for _, there in self.known]
        loose = [
            each
            for each in (self.spare if waiting else ())
            if each.kind != "rule" and each.contrast >= FINDING.mark_contrast and not _holds(each, paired)
        ]
        edges = edges_of([each.box for each in loose])
        count, labels = connected_components(gaps_between(edges, edges) <= MATCHING.drawing_gap_px)
        groups = ([loose[at] for at in np.flatnonzero(labels == label)] for label in range(count))
        drawings = {
            mark_at(self.page, Box.around(each.box for each in group), self.written): group
            for group in groups
            if sum(each.kind != "text" for each in group) > 2
        }
        theirs = [*drawings, *(self.spare if drawings else ())]
        for i, j in _assign([ours for _, ours in waiting], theirs, self.known, self.source.shape[1], self.scale):
            if parts := drawings.get(theirs[j]):
                self.spare = {each: span for each, span in self.spare.items() if span or each not in parts}
                self._take(*waiting[i], theirs[j])

    def take_likest(self) -> None:
        waiting, theirs = self._waiting(), list(self.spare)
        for i, j in _assign([ours for _, ours, _ in waiting], theirs, self.known, self.source.shape[1], self.scale):
            pair, ours, _ = waiting[i]
            if (
                theirs[j] in self.explained
                and np.abs(np.log(np.divide(ours.box[2:], theirs[j].box[2:]))).max() > SEEING.ragged_share
            ):
                continue
            del self.spare[theirs[j]]
            self._take(pair, ours, theirs[j])

    def _take(self, pair: Pair, ours: Element, theirs: Element) -> None:
        if copy := find_moved(ours, self.source, self.page, theirs.box):
            pair.page, pair.is_copy = replace(ours, box=copy), True
        else:
            pair.page = theirs
            judge_shapes(pair, self.source, self.page)
        self.known.append((ours.box, pair.page.box))

    def look_for_missing(self) -> None:
        """An element is missing only if the page shows nothing like it in its expected place or around its contents."""
        drift, absent = Drift(self.known), []
        for pair, ours, moves in self._waiting():
            place, shown = find_likeness(ours, self.source, self.page, moves)
            if shown >= SEEING.shown_share and ours.kind in ("box", "rule"):
                pair.page = replace(ours, box=place)
                if ours.kind == "box":
                    judge_part_of_box(pair, shown, self.source, self.page)
            elif shown >= SEEING.shown_share:
                pair.page = mark_at(self.page, place)
                judge_shapes(pair, self.source, self.page)
            elif holder := _holder_for(ours, self.known, self.page):
                pair.page = holder
                judge_holder(pair, self.source, self.page)
            else:
                absent.append((pair, ours))
        drawn = np.vstack([self.pictures, edges_of([each.box for each in self.spare if each.kind == "icon"])])
        others = edges_of([each.box for each in self.spare if not _holds(each, self.written)])
        for (pair, ours), place in zip(absent, drift.expected([ours.box for _, ours in absent]), strict=True):
            _charge_absent(pair, ours, place, (drawn, others), self.known, self.page)

    def invented(self) -> Iterator[Pair]:
        """And one is invented only if the source shows nothing like it."""
        theirs = [each for each, span in self.spare.items() if span not in self.optional and each not in self.explained]
        weights = iter(text_weights([each.box for each in theirs if each.kind == "text"]))
        said = [pair.source.box for pair in self.pairs if pair.source and pair.line is not None]
        ours = [(pair.source, pair.page) for pair in self.shapes if pair.source]
        drawn = edges_of([each.box for each, _ in ours if each.kind == "picture"])
        others = edges_of([each.box for each, paired in ours if not (paired or _holds(each, said))])
        boxes, back = [each.box for each in theirs], self._backwards()
        known = [(there, here) for here, there in self.known]
        for each, moves, place in zip(theirs, back.moves(boxes), back.expected(boxes), strict=True):
            pair = Pair(None, each, next(weights) if each.kind == "text" else weight_of(each), span=self.spare[each])
            is_shown = find_likeness(each, self.page, self.source, moves)[1] >= SEEING.shown_share
            # What lies in the place of an unpaired shape is no worse than the hole, for which that one is charged.
            stands_in = (
                each.kind in ("icon", "picture", "box")
                and not _holds(each, self.written)
                and shares_inside(place, others).sum() >= MATCHING.covered_share
            )
            if not (is_shown or stands_in or _holder_for(each, known, self.source)):
                _charge_absent(pair, each, place, (drawn, others), known, self.source)
                yield pair
        for span, weight in zip(self.surplus, text_weights([span.box for span in self.surplus]), strict=True):
            pair = Pair(None, Element("text", span.box, text=span.text), weight, span=span)
            pair.charge("invented text", 1, "is not in the source")
            yield pair

    def _waiting(self) -> list[tuple[Pair, Element, Values]]:
        """The source's elements that have no pair yet, each with the moves of its neighbours."""
        waiting = [(pair, pair.source) for pair in self.pairs if pair.source and not pair.page]
        moves = Drift(self.known).moves([ours.box for _, ours in waiting])
        return [(pair, ours, moves[at]) for at, (pair, ours) in enumerate(waiting)]

    def _backwards(self) -> Drift:
        return Drift([(there, here) for here, there in self.known])


def _scale_of(lines: Sequence[Pair]) -> float:
    """The logarithm of how much larger the page's text is throughout."""
    ratios = [
        pair.page.box.area / max(pair.source.box.area, 1)
        for pair in lines
        if pair.source and pair.page and pair.span and len(pair.span.rows) == 1
    ]
    return math.log(max(median(ratios), 1e-3)) / 2 if ratios else 0.0


def _holds(element: Element, boxes: Sequence[Box]) -> bool:
    return element.kind == "box" and any(element.box.overlap(box) >= box.area for box in boxes)


def _holder_for(element: Element, known: Sequence[tuple[Box, Box]], other: Pixels) -> Element | None:
    """The other picture's box around what a box holds, where the finder missed it for a faint or broken outline.

    `known` are the boxes of pairs, this side's first.
    """
    if not (held := [there for here, there in known if _holds(element, [here])]):
        return None
    found = box_around(Box.around(held), other)
    taken = np.abs(edges_of([there for _, there in known]) - edges_of([found.box])).max(axis=1) <= FINDING.rim_px
    is_open = at_edges(found.box, other).sum() > at_edges(element.box, other).sum() + 1
    is_holder = _shared_contents([element], [found], known)[0][0, 0] >= SEEING.shown_share
    is_like = np.abs(np.log(np.divide(found.box[2:], element.box[2:]))).max() <= math.log(MATCHING.half_size)
    return found if is_holder and is_like and not (is_open or taken.any()) else None


def _charge_absent(
    pair: Pair,
    element: Element,
    place: Box,
    around: tuple[Values, Values],
    known: Sequence[tuple[Box, Box]],
    other: Pixels,
) -> None:
    """Charge an element that has no pair. It is called missing or invented only if nothing else can be meant for it.

    `place` is where the other picture should have it. `around` are that picture's drawings and its unpaired shapes, and
    `known` the boxes of pairs, this side's first.
    """
    kind, said = ("missing", "is missing") if pair.source else ("invented", "is not in the source")
    side, (drawn, spare) = "page" if pair.source else "source", around
    where = "on the page" if pair.source else "in the source"
    held = [there for here, there in known if _holds(element, [here])]
    is_occupied = element.kind != "rule" and shares_inside(place, spare).sum() >= MATCHING.occupied_share
    is_drawn_over = (
        shares_inside(place, drawn).sum() >= MATCHING.covered_share and spread_of(other, place) > 2 * FINDING.edge_step
    )
    if element.kind == "text":
        pair.charge(f"{kind} text", 1, said)
    elif not held and (is_occupied or is_drawn_over):
        wrong = "wrong icon" if min(element.box[2:]) < FINDING.picture_px else "wrong picture"
        fault = pair.charge(
            wrong,
            1,
            f"has no like {where}, which shows something else there",
            "redrawn",
        )
        fault.expected, fault.actual = (element.box, place) if pair.source else (place, element.box)
    elif (
        element.kind == "box"
        and (under := other[window(max(held, key=lambda box: box.area), 2) if held else window(place)]).size
    ):
        ground = ground_of(under) if held else common_colour(under[:: 1 + len(under) // 64])
        if colour_difference(ground, element.colour) <= SEEING.same_fill:
            said = f"does not stand out {where}, which has {in_hex(ground)} there too but not these edges"
        elif held:
            said = f"({in_hex(element.colour)}) {said}: the {side} has its contents on {in_hex(ground)}"
        pair.charge(f"{kind} graphic", 1, said, "holder" if held else "")
    else:
        pair.charge(f"{kind} graphic", 1, said)


def _is_within(box: Box, edges: Values) -> bool:
    return bool((shares_inside(box, edges) > 1 / 2).any())


def _written(capture: Capture, spans: Sequence[WordSpan]) -> list[Box]:
    """Where the page has text. Signs and emoji that stand apart from it are left to be found as icons."""
    words = capture.words
    lettered = (at for at, word in enumerate(words) if word.ink and key_of(word.text).letters)
    rows = [
        Box.around(words[at].ink or words[at].box for at in row)
        for row in word_lines(words, lettered, MATCHING.row_gap)
    ]
    return rows + [Box.around(box for _, box in row) for span in spans for row in span.rows]


def _assign(
    ours: Sequence[Element], theirs: Sequence[Element], known: Sequence[tuple[Box, Box]], width: int, scale: float
) -> list[tuple[int, int]]:
    """Pair shapes one to one: by size and look, by the `known` pairs that they hold, and by how those moved.

    `scale` is the logarithm of how much larger the page is drawn throughout.
    """
    if not ours or not theirs:
        return []
    kinds = _MAY_STAND_FOR[np.ix_(*([_KINDS.index(each.kind) for each in side] for side in (ours, theirs)))]
    fit, is_twin, is_kin = _fit(ours, theirs, kinds, scale)
    shared, is_holder = _shared_contents(ours, theirs, known)
    fit *= ~is_holder | (shared >= MATCHING.few_contents) | (fit >= MATCHING.sure_affinity)
    fit *= np.where(is_holder, MATCHING.other_contents + (1 - MATCHING.other_contents) * shared, 1)
    pairs: dict[int, int] = {}
    boxes, there = [each.box for each in ours], edges_of([each.box for each in theirs])
    reach = np.sqrt([box.area for box in boxes])[:, None] / 2 + MATCHING.half_shape_reach * width
    for least in (MATCHING.sure_affinity, MATCHING.least_affinity):
        drift = Drift([*known, *((ours[i].box, theirs[j].box) for i, j in pairs.items())])
        expected = drift.expected(boxes)
        # It may have stayed with its nearest neighbour, as an icon does with its label.
        places = edges_of(expected), edges_of(boxes) + np.tile(drift.moves(boxes)[:, 0], 2)
        distance = np.minimum(*(_distances(place, there) for place in places))
        nearness = np.maximum(
            1 / (1 + (distance / reach) ** 2), is_twin * MATCHING.twin_nearness / (1 + distance / width)
        )
        affinity = np.maximum(fit * nearness, shared**MATCHING.contents_power * (1 + fit) / 2)
        if least == MATCHING.least_affinity:
            # If nothing better does, a shape's kin stands for it, and so does whatever covers a picture's place.
            covered = np.array(
                [shares_inside(box, there) * (each.kind == "picture") for each, box in zip(ours, expected, strict=True)]
            )
            covers = (covered > MATCHING.covered_share) & (kinds > 0) & (fit > least / 4)
            is_near = np.minimum(distance, _distances(edges_of(boxes), there)) <= 2 * reach
            affinity = np.maximum(affinity, least * (1 + affinity) * ((covers | (is_kin & is_near)) & ~is_holder))
        taken = set(pairs.values())
        for i, j in sorted(np.argwhere(affinity >= least).tolist(), key=lambda at: -affinity[at[0], at[1]]):
            if i not in pairs and j not in taken:
                pairs[i] = j
                taken.add(j)
    return sorted(pairs.items())


def _distances(ours: Values, theirs: Values) -> Values:
    """From each box to each other, by the nearest of their starts, middles and ends."""
    off = theirs - ours[:, None]
    start, end = off[..., :2], off[..., 2:]
    distances: Values = np.linalg.norm(np.minimum(np.minimum(abs(start), abs(end)), abs(start + end) / 2), axis=2)
    return distances


def _fit(
    ours: Sequence[Element], theirs: Sequence[Element], kinds: NDArray[np.intp], scale: float
) -> tuple[Values, Mask, Mask]:
    """How alike each two shapes are in kind, size and look; which may lie far apart; and which may differ in size."""
    sizes = [np.log(np.array([each.box[2:] for each in side], float) + FINDING.divider_px) for side in (ours, theirs)]
    larger = sizes[1] - sizes[0][:, None]
    unlike = np.minimum(*(np.abs(larger - each) @ [MATCHING.width_share, 1] for each in (0, scale)))
    colours = to_lab([each.colour for each in ours])[:, None] - to_lab([each.colour for each in theirs])
    look = 1 / (1 + (np.linalg.norm(colours, axis=2) / MATCHING.half_colour) ** 2)
    shapes = outlines_of(ours) @ outlines_of(theirs).T
    drawn = np.outer([each.patch is not None for each in ours], [each.patch is not None for each in theirs])
    look = np.where(drawn, np.maximum(shapes, 0) * (1 + look) / 2, look)
    fit = np.choose(kinds, [0, MATCHING.other_kind, 1]) / (1 + (unlike / math.log(MATCHING.half_size)) ** 2)
    fit *= 1 - MATCHING.look_share * (1 - look)
    pictures, fills = (
        np.outer(*([each.kind == kind and each.contrast >= least for each in side] for side in (ours, theirs)))
        for kind, least in (("picture", 0), ("box", COSTS.plain_contrast))
    )
    is_kin = (pictures | (fills & (look >= MATCHING.kin_likeness))) & (
        np.abs(larger).max(axis=2) <= math.log(MATCHING.kin_size)
    )
    return fit, np.where(drawn, shapes, fit) >= MATCHING.twin_likeness, is_kin


def _shared_contents(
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
