"""Pairs all that is not text set as text, by its look: shapes, and any text without a pair, which may be a logo."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
from scipy.sparse.csgraph import connected_components

from vhsite.primitives.captures import Capture, Pixels, Word
from vhsite.primitives.lines import word_lines
from vhsite.primitives.pixels import find_ink
from vhsite.primitives.text import blurred, key_of
from vhsite.score.matching.absence import Side, Unpaired, charge_absent, holder_for, painted_for
from vhsite.score.matching.assignment import assign, holds
from vhsite.score.matching.box_faults import judge_box, judge_holder, judge_part_of_box, judge_rule
from vhsite.score.matching.faults import Pair
from vhsite.score.matching.picture_faults import REDRAWN, find_retouched, judge_picture
from vhsite.score.matching.shapes import find_copy, find_likeness, find_moved
from vhsite.score.matching.target import Target, text_weights, weight_of
from vhsite.score.matching.text_match import Drift
from vhsite.score.matching.words import WordSpan
from vhsite.source.elements import (
    Element,
    Values,
    box_of,
    edges_of,
    find_shapes,
    gaps_between,
    mark_at,
    shares_inside,
)
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, MATCHING, SEEING


def match_shapes(target: Target, capture: Capture, lines: Sequence[Pair], strays: Sequence[WordSpan]) -> list[Pair]:
    """A judged pair for each shape of the source, and for all that the page invented.

    Those of the `lines` that have no words are paired with a picture of them, or else charged as missing.
    """
    matcher = _Matcher(target, capture, lines, strays)
    matcher.take_copies()
    matcher.drop_settled()
    matcher.find_explained()
    matcher.take_parts()
    matcher.take_drawings()
    matcher.take_likest()
    matcher.look_for_missing()
    return [*matcher.shapes, *matcher.charge_rest()]


class _Matcher:
    def __init__(self, target: Target, capture: Capture, lines: Sequence[Pair], strays: Sequence[WordSpan]) -> None:
        assert capture.pixels is not None
        self.source, self.page = target.pixels, capture.pixels
        said = edges_of(
            [
                _with_room_for_signs(pair.source, pair.span, capture.words)
                for pair in lines
                if pair.source and pair.span and pair.weight
            ]
        )
        self.shapes = [
            Pair(shape, None, weight_of(shape))
            for shape in target.shapes
            if shape.kind != "ground" and not (shape.kind == "icon" and _is_within(shape.box, said))
        ]
        self.shapes += [Pair(icon, None, weight_of(icon)) for pair in lines for icon in _read_as_letters(target, pair)]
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
        shown = [each for each in capture.painters if min(each.box[:2]) >= 0 and not (each.is_root or each.broken)]
        self.holders = [each.box for each in shown if each.outlined and each.holder >= 0]
        self.painted = [each.box for each in shown if each.picture]
        """What the DOM paints: boxes with text, and pictures."""
        self.letters = [
            blurred("".join(key_of(each.text).letters for each in side))
            for side in (target.bank.lines, (word for word in capture.words if word.ink))
        ]
        """Those of the source's text and of the page's."""
        both = [(pair.source.box, pair.span) for pair in lines if pair.source and pair.span and pair.weight]
        self.said = (
            edges_of([box for box, _ in both]),
            edges_of([box for _, span in both for row in span.rows for _, box in row]),
        )
        """The edges of the paired lines, and of their words on the page."""
        self.scale = _scale_of(lines)
        self.pictures = [
            edges_of([each.box for each in side if each.kind == "picture"]) for side in (target.shapes, self.spare)
        ]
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
        usual = _usual_move(self.known)
        for pair, ours, moves in self._waiting():
            if copy := _copy_by_either(ours, self.source, self.page, moves, usual):
                pair.page, pair.is_copy = replace(ours, box=copy), True
                self.known.append((ours.box, copy))
            elif ours.kind == "picture":
                boxes = (each.source.box for each in self.pairs if each.source and each is not pair)
                on_it = [box for box in boxes if box.overlap(ours.box) > FINDING.inside_share * box.area]
                find_retouched(pair, self.source, self.page, moves, [*on_it, *written])

    def drop_settled(self) -> None:
        """Take the page's shapes out of the match that are those copies, or parts of them."""
        settled = [pair.page for pair in self.pairs if pair.page and not pair.span]
        copies = edges_of([each.box for each in settled])
        pictures = copies[[each.kind == "picture" for each in settled]]
        unsettled = edges_of(
            [pair.source.box for pair in self.shapes if pair.source and pair.source.patch is not None and not pair.page]
        )
        for each in list(self.spare):
            is_copy = (np.abs(copies - edges_of([each.box])).max(axis=1) <= FINDING.outline_px).any()
            is_part = each.kind == "picture" and shares_inside(each.box, pictures).sum() > 1 / 2
            if is_copy or (is_part and shares_inside(each.box, unsettled).sum() < MATCHING.occupied_share):
                del self.spare[each]

    def find_explained(self) -> None:
        """Look for the page's spare elements in the source. That is worth its time only beside a faultless pair."""
        if right := [
            (pair.page.box, pair.source.box) for pair in self.pairs if pair.source and pair.page and not pair.charges
        ]:
            boxes = [each.box for each in self.spare]
            gaps = gaps_between(edges_of(boxes), edges_of([there for there, _ in right])).min(axis=1)
            usual = _usual_move(right)
            for each, gap, moves in zip(list(self.spare), gaps, Drift(right).moves(boxes), strict=True):
                if gap <= MATCHING.beside_px and _copy_by_either(each, self.page, self.source, moves, usual):
                    self.explained.add(each)

    def take_parts(self) -> None:
        """Cut up a picture that fills the places of several. Pictures that touch are found as one."""
        waiting = [each for each in self._waiting() if each.element.kind == "picture"]
        for whole in [each for each in self.spare if each.kind == "picture"] if len(waiting) > 1 else ():
            edges, parts = edges_of([whole.box]).reshape(2, 2), []
            for each in waiting:
                place = max(each.places, key=whole.box.overlap)
                if not each.pair.page and whole.box.overlap(place) >= SEEING.shown_share * place.area:
                    parts.append(
                        (each.pair, each.element, box_of(edges_of([place]).reshape(2, 2).clip(*edges)).rounded())
                    )
            filled = sum(part.area for _, _, part in parts) / whole.box.area
            if len(parts) > 1 and SEEING.shown_share <= filled <= 1 / SEEING.shown_share:
                del self.spare[whole]
                for pair, ours, part in parts:
                    self._take(pair, ours, mark_at(self.page, part, self.written))

    def take_drawings(self) -> None:
        """Pair a large picture with several shapes that touch, if together they are more like it than any one shape."""
        waiting = [
            (pair, ours)
            for pair, ours, _ in self._waiting()
            if ours.kind == "picture" and min(ours.box[2:]) >= FINDING.drawing_px
        ]
        paired = edges_of([there for _, there in self.known])
        loose = [
            each
            for each in (self.spare if waiting else ())
            if each.kind != "rule" and each.contrast >= FINDING.mark_contrast and not holds(each, paired).any()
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
        for i, j in assign([ours for _, ours in waiting], theirs, self.known, self.source.shape[1], self.scale):
            if parts := drawings.get(theirs[j]):
                self.spare = {each: span for each, span in self.spare.items() if span or each not in parts}
                self._take(*waiting[i], theirs[j])

    def take_likest(self) -> None:
        waiting, theirs = self._waiting(), list(self.spare)
        for i, j in assign([ours for _, ours, _ in waiting], theirs, self.known, self.source.shape[1], self.scale):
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
            self._judge(pair)
        self.known.append((ours.box, pair.page.box))

    def _judge(self, pair: Pair) -> None:
        """Charge a pair with how its two sides differ in look. Their places and sizes are judged with the layout."""
        kinds = {side.kind for side in pair.sides}
        if kinds == {"box"}:
            judge_box(pair, self.source, self.page)
        elif kinds <= {"box", "rule"}:
            judge_rule(pair)
        else:
            judge_picture(pair, self.source, self.page)

    def look_for_missing(self) -> None:
        """Pair what the page shows in its expected place or around its contents, although the finder missed it."""
        own = self._side(is_source=True)
        for absent in self._waiting():
            pair, ours, moves = absent
            place, shown = find_likeness(ours, self.source, self.page, moves)
            if shown >= SEEING.shown_share and not _is_other_text(ours, place, self.said[1]):
                pair.page = replace(ours, box=place) if ours.kind in ("box", "rule") else mark_at(self.page, place)
                if ours.kind == "box":
                    judge_part_of_box(pair, shown, self.source, self.page)
                elif ours.kind != "rule":
                    self._judge(pair)
            elif holder := holder_for(ours, own, self.page, self.holders):
                pair.page = holder
                judge_holder(pair, self.source, self.page)
            elif painted := painted_for(absent, own, self.page, self.painted):
                within = edges_of([painted.box])
                self.spare = {
                    each: span for each, span in self.spare.items() if span or not _is_within(each.box, within)
                }
                pair.page = painted
                self.known.append((ours.box, painted.box))
                own = self._side(is_source=True)
                if painted.kind != "box":
                    self._judge(pair)

    def charge_rest(self) -> Iterator[Pair]:
        """Charge all that has no pair, and yield the page's part of it. That leaves out what the source shows too."""
        theirs = [each for each, span in self.spare.items() if span not in self.optional and each not in self.explained]
        weights = iter(text_weights([each.box for each in theirs if each.kind == "text"]))
        page, absent = self._side(is_source=False), []
        for each, moves in zip(theirs, self._backwards().moves([each.box for each in theirs]), strict=True):
            pair = Pair(None, each, next(weights) if each.kind == "text" else weight_of(each), span=self.spare[each])
            place, shown = find_likeness(each, self.page, self.source, moves)
            is_shown = shown >= SEEING.shown_share and not _is_other_text(each, place, self.said[0])
            if not (is_shown or holder_for(each, page, self.source)):
                absent.append(Unpaired(pair, each, moves))
        source = self._side(is_source=True)
        charge_absent(self._waiting(), source, page)
        charge_absent(absent, page, source)
        yield from (pair for pair, _, _ in absent if pair.charges)
        for span, weight in zip(self.surplus, text_weights([span.box for span in self.surplus]), strict=True):
            pair = Pair(None, Element("text", span.box, text=span.text), weight, span=span)
            pair.charge("invented text", 1, "is not in the source")
            yield pair

    def _side(self, *, is_source: bool) -> Side:
        at = int(not is_source)
        spare = [pair.source for pair in self.pairs if pair.source and not pair.page] if is_source else [*self.spare]
        for sides in (pair.sides for pair in self.shapes if pair.page):
            is_larger = (1 - MATCHING.occupied_share) * sides[at].box.area > sides[1 - at].box.area
            spare += [sides[at]] * (is_larger and sides[at].kind == "picture")
        return Side(
            is_source,
            (self.source, self.page)[at],
            [(both[at], both[1 - at]) for both in self.known],
            self.pictures[at],
            self.said[at],
            self.letters[at],
            [(pair.sides[at].box, fault) for pair in self.shapes for fault, _ in pair.charges if fault.way == REDRAWN],
            spare,
        )

    def _waiting(self) -> list[Unpaired]:
        """The source's elements that have no pair yet."""
        waiting = [(pair, pair.source) for pair in self.pairs if pair.source and not pair.page]
        moves = Drift(self.known).moves([ours.box for _, ours in waiting])
        return [Unpaired(pair, ours, moves[at]) for at, (pair, ours) in enumerate(waiting)]

    def _backwards(self) -> Drift:
        return Drift([(there, here) for here, there in self.known])


def _copy_by_either(element: Element, pixels: Pixels, other: Pixels, moves: Values, usual: Values) -> Box | None:
    """An element's copy by its neighbours' moves, or else by the usual one. A line that OCR read in part misleads."""
    others = usual[(np.rint(usual) != np.rint(moves[0])).any(axis=1)]
    return find_copy(element, pixels, other, moves) or find_copy(element, pixels, other, others)


def _usual_move(known: Sequence[tuple[Box, Box]]) -> Values:
    """The move that most pairs have made, as the one row of an array; or no row, if there is none."""
    moves = np.array([np.subtract(there[:2], here[:2]) for here, there in known], float).reshape(-1, 2)
    if not len(moves):
        return moves
    usual: Values = np.median(moves, axis=0, keepdims=True)
    return usual[: int((np.abs(moves - usual).max(axis=1) <= SEEING.same_place_px).mean() > 1 / 2)]


def _scale_of(lines: Sequence[Pair]) -> float:
    """The logarithm of how much larger the page's text is throughout."""
    ratios = [
        pair.page.box.area / max(pair.source.box.area, 1)
        for pair in lines
        if pair.source and pair.page and pair.span and len(pair.span.rows) == 1
    ]
    return math.log(max(median(ratios), 1e-3)) / 2 if ratios else 0.0


def _with_room_for_signs(line: Element, span: WordSpan, words: Sequence[Word]) -> Box:
    """A line's box, with room for what OCR leaves out and is no icon: dots and accents, and the page's end signs."""
    text = span.text + "".join(word.text for word in words[span.words[-1] + 1 :][:1] if word.text in ("?", "!"))
    before, after = (line.box.height * (line.text[end:][:1].isalnum() and not text[end].isalnum()) for end in (0, -1))
    (x, y, width, height), depth = line.box, FINDING.underline_depth * min(line.box[2:])
    return Box(x - before, y - depth, width + before + after, height + 2 * depth)


def _is_other_text(element: Element, place: Box, said: Values) -> bool:
    """Any two texts look a little alike, so one that has a pair is no likeness of another."""
    return element.kind == "text" and bool(shares_inside(place, said).sum() >= MATCHING.covered_share)


def _read_as_letters(target: Target, pair: Pair) -> Iterator[Element]:
    """The icons at a line's ends that OCR took for letters, and for which the page has something other than words."""
    if pair.line is None or not pair.source or target.bank.lines[pair.line].core:
        return
    if any(fault.way == "part" for fault, _ in pair.charges):
        return
    (x, y, width, height), words = target.texts[pair.line].box, pair.source.box
    for left, right in ((x, words.x - 1), (words.right + 1, x + width)):
        is_small = FINDING.speck_px < right - left <= (SEEING.icon_letters + 1) * height
        if is_small and (ink := find_ink(target.pixels, Box(left, y, right - left, height), pad=0)):
            yield mark_at(target.pixels, ink.box)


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
