"""Pairs each line of a source with the page's words for it, and judges the pair."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from vhsite.primitives import captures
from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.pixels import window
from vhsite.primitives.text import joined, key_of
from vhsite.score.matching.faults import Pair, quoted, severity
from vhsite.score.matching.overlay import overlay
from vhsite.score.matching.patches import looks_same, moved, residue_of, size_gap, spread_of
from vhsite.score.matching.target import Target
from vhsite.score.matching.text_copies import LaidWord, Stretch, hinted_copy, line_copy, stretches_of, word_copies
from vhsite.score.matching.text_faults import (
    charge_added,
    charge_dropped,
    charge_lacking_end,
    judge_reading,
    judge_wording,
)
from vhsite.score.matching.text_look import Rendering, judge_highlights, judge_look, rendering_of
from vhsite.score.matching.text_match import Drift, is_other_text, is_unread, match_text
from vhsite.score.matching.text_noise import take_back_unseen
from vhsite.score.matching.text_pair import TextPair
from vhsite.score.matching.wording import has_other_number
from vhsite.score.matching.words import Row, WordSpan, with_signs
from vhsite.source.banks import Line
from vhsite.source.elements import Element
from vhsite.source.lettering import Lettering, lettering_in
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, SEEING


def match_lines(target: Target, capture: Capture) -> tuple[list[Pair], list[WordSpan]]:
    """A pair for each line of the source, judged if the page has words for it; and the words that say no line."""
    lines = target.bank.lines
    spans, strays = match_text(target.bank, capture.words)
    pairs = [Pair(target.texts[at], None, weight, line=at) for at, weight in enumerate(target.weights)]
    drift = Drift([(lines[at].box, span.box) for at, span in spans.items()])
    expected = drift.expected([line.box for line in lines])
    judge = _Judge(target, capture)
    waiting: list[TextPair] = []
    for at, found in spans.items():
        span = pairs[at].span = with_signs(found, lines[at].text, capture.words)
        pairs[at].page = Element("text", span.box, text=span.text)
        if lines[at].required:
            waiting += judge.lay(pairs[at], at, span, expected[at])
    rendering = rendering_of([both.seen for both in waiting], judge.copies)
    for both in waiting:
        judge.judge(both, rendering)
    take_back_unseen(waiting, pairs)
    for at, pair in enumerate(pairs):
        if pair.weight and not pair.is_copy:
            judge.look_again(pair, at, expected[at])
    return pairs, strays


class _Judge:
    def __init__(self, target: Target, capture: Capture) -> None:
        assert capture.pixels is not None
        self.target, self.capture, self.source, self.page = target, capture, target.pixels, capture.pixels
        self.copies: list[tuple[Pixels, Pixels]] = []
        """Both patches of the texts that look the same."""

    def lay(self, pair: Pair, at: int, span: WordSpan, expected: Box) -> Iterator[TextPair]:
        """Settle what needs no measuring, and give the rest of the line laid over the page's words."""
        bank, line, lettering = self.target.bank, self.target.bank.lines[at], self.target.letterings[at]
        if self.target.texts[at].contrast < FINDING.edge_step or is_other_text(bank, line, span.text):
            if not is_unread(bank, line, span.text):
                judge_reading(pair, line, span.text, read=bank.was_read(line))
            return
        # One small word in italics changes its line very little, so such a line is looked at word by word first.
        italics = {style.italic for style in self._styles(span)}
        find_words = partial(word_copies, line, lettering, self.source, span, self.page, is_italic=any(italics))
        words = find_words() if len(italics) > 1 else []
        copy = line_copy(line, self.source, span, self.page, expected) if all(word.copy for word in words) else None
        if copy and (
            italics != {True} or residue_of(self.source, line.box, self.page, copy).worst <= SEEING.same_residue
        ):
            _settle(pair, line, span, copy)
            self.copies.append((self.source[window(line.box, 1)], self.page[window(copy, 1)]))
        elif words := words or find_words():
            yield from self._lay_stretches(pair, line, lettering, words)
        else:
            both = self._laid(pair, line, lettering, span.rows, 1)
            pair.mismatch = both.seen.typical
            pair.drops = None if line.vertical else (both.seen.drops[0], both.seen.drops[-1])
            yield both

    def judge(self, both: TextPair, rendering: Rendering) -> None:
        """Charge a line or a stretch with all that a reader would see."""
        capture, pair, span = self.capture, both.pair, both.pair.span
        assert span
        if not (both.line.vertical or capture.textless is None) and judge_highlights(both, capture.textless):
            if not (both.unread or (both.read and both.part < 1)):
                judge_reading(pair, both.line, both.text, read=both.read)
            return
        judge_look(both, rendering, self._styles(span), is_reworded=judge_wording(both))
        self._judge_ends(both)

    def look_again(self, pair: Pair, at: int, expected: Box) -> None:
        """Settle a judged line that the page shows after all. A box that holds more than text misleads all measures."""
        line, span = self.target.bank.lines[at], pair.span
        if not span or size_gap(line.box, span.box) <= FINDING.border_px:
            return
        copy = hinted_copy(line, self.source, span, self.page, expected)
        if copy and not (pair.charges and has_other_number(line, span.text, read=self.target.bank.was_read(line))):
            pair.source, pair.charges, pair.mismatch = self.target.texts[at], [], 0.0
            _settle(pair, line, span, copy)

    def _styles(self, span: WordSpan) -> list[captures.Element]:
        capture = self.capture
        return [capture.elements[capture.words[word].element] for word in span.words] if capture.elements else []

    def _laid(self, pair: Pair, line: Line, lettering: Lettering, rows: list[Row], part: float) -> TextPair:
        text = joined([text for row in rows for text, _ in row])
        read, unread = self.target.bank.was_read(line), is_unread(self.target.bank, line, text)
        seen = overlay(line, lettering, self.source, rows, self.page, read=read, unread=unread)
        return TextPair(pair, line, text, seen, (self.source, self.page), read, unread, part)

    def _lay_stretches(self, pair: Pair, line: Line, lettering: Lettering, words: list[LaidWord]) -> Iterator[TextPair]:
        shown = [(word, word.copy) for word in words if word.copy]
        self.copies.append((self.source[window(shown[0][1], 1)], self.page[window(shown[0][0].box, 1)]))
        drops = {word.row: word.box.y - copy.y for word, copy in shown}
        for stretch in stretches_of(line, lettering, words):
            if stretch.ink and stretch.rows:
                piece = line.replace(text=stretch.text, box=stretch.ink, doubts=stretch.doubts, core=None)
                part = min(stretch.ink.width / line.box.width, 1 - shown[0][1].width / line.box.width / 2)
                both = self._laid(pair, piece, lettering_in(self.source, stretch.ink), stretch.rows, part)
                for end, neighbour in ((0, stretch.before), (-1, stretch.after)):
                    if neighbour is None:
                        drops.setdefault(words[end].row, both.seen.drops[end])
                pair.mismatch = max(pair.mismatch, both.seen.typical * (part > 1 / 2))
                yield both
            elif stretch.ink:
                self._judge_unsaid(pair, stretch, stretch.ink)
            else:
                beside = Box.around(word.copy for word in (stretch.before, stretch.after) if word and word.copy)
                charge_added(pair, [word for row in stretch.rows for word in row], beside)
        pair.drops = drops[min(drops)], drops[max(drops)]
        self._judge_spaces(pair, line, words)

    def _judge_unsaid(self, pair: Pair, stretch: Stretch, ink: Box) -> None:
        """Ink of the source's line for which the page has no words. It may have an icon there."""
        if not stretch.text and (max(ink[2:]) < FINDING.mark_least_px or ink.width <= 1):
            return
        beside = [word for word in (stretch.before, stretch.after) if word]
        places = [moved(ink, word.box.x - word.copy.x, word.box.y - word.copy.y) for word in beside if word.copy]
        is_shown = any(looks_same(self.source, ink, self.page, place, exactly=bool(stretch.text)) for place in places)
        if len(beside) == 1 and ink.width >= FINDING.mark_least_px:
            if not is_shown:
                charge_lacking_end(pair, stretch.text, ink, self.page, places[0])
            _without_end(pair, ink, beside[0].copy or ink)
            return
        drawn = self.page if self.capture.textless is None else self.capture.textless
        is_short = len(key_of(stretch.text).letters) <= SEEING.icon_letters
        if not (is_shown or (is_short and any(spread_of(drawn, place) > 2 * FINDING.edge_step for place in places))):
            charge_dropped(pair, stretch.text, ink)

    def _judge_spaces(self, pair: Pair, line: Line, words: Sequence[LaidWord]) -> None:
        """The blanks between words that are copies. Those between two blocks are a matter of layout."""
        assert pair.span
        gaps = [
            (other.box.x - other.copy.x - one.box.x + one.copy.x, one, other)
            # One letter may be found in the word beside it.
            for one, other in pairwise(word for word in words if len(word.text) > 1 or not word.copy)
            if one.copy and other.copy and one.row == other.row
        ]
        wrong = [gap for gap in gaps if abs(gap[0]) > max(SEEING.same_place_px, SEEING.same_space * line.box.height)]
        # Justified rows that break at other words each have their own spaces.
        if not wrong or pair.charges or (words[-1].row and np.ptp([gap[0] for gap in gaps]) > SEEING.same_place_px):
            return
        wider, one, other = max(wrong, key=lambda gap: abs(gap[0]))
        lost = COSTS.cost_width * severity(sum(abs(gap[0]) for gap in wrong) / line.box.width, 0, COSTS.half_width)
        is_one_block = len({self.capture.words[word].block for word in pair.span.words}) == 1
        way = "far apart" if wider > 0 else "close together"
        which = "its words" if len(wrong) > 1 else f"{quoted(one.text, 20)} and {quoted(other.text, 20)}"
        kind = "typeface" if is_one_block else "misplaced text"
        fault = pair.charge(kind, lost, f"has {which} {abs(wider):.0f} px too {way}", "typeface")
        fault.expected = Box.around(word.copy for gap in wrong for word in gap[1:] if word.copy)
        fault.actual = Box.around(word.box for gap in wrong for word in gap[1:])

    def _judge_ends(self, both: TextPair) -> None:
        """Charge what lies before or after the part of the line that the words were laid over."""
        seen, (head, tail), box, text = both.seen, both.seen.lacking, both.line.box, both.line.text
        found, drawn = Box.around(seen.source.boxes), Box.around(seen.page.boxes)
        ends = (
            (text[:head], found._replace(x=box.x, width=found.x - box.x), drawn.x - found.x),
            (
                text[len(text) - tail :],
                found._replace(x=found.right, width=box.right - found.right),
                drawn.right - found.right,
            ),
        )
        ends_with_room = [end for end in ends if end[1].width > 0 and not both.line.vertical]
        for words, end, across in ends_with_room:
            if end.width >= FINDING.mark_least_px and (words or seen.typical <= SEEING.like_font):
                there = moved(end, across, drawn.y - found.y)._replace(width=max(1, end.width - 2))
                charge_lacking_end(both.pair, words, end, self.page, there)
        for _, end, _ in ends_with_room:
            _without_end(both.pair, end, found)


def _settle(pair: Pair, line: Line, span: WordSpan, copy: Box) -> None:
    pair.page, pair.is_copy = Element("text", copy, text=span.text), True
    pair.drops = (copy.y - line.box.y,) * 2


def _without_end(pair: Pair, end: Box, words: Box) -> None:
    """Cut the source's line back to its `words`, if an `end` without any is the line's own."""
    assert pair.source
    box = pair.source.box
    left = words.x if end.x <= box.x + FINDING.text_margin_px and end.x < words.x else box.x
    right = words.right if end.right >= box.right - FINDING.text_margin_px and end.x > words.x else box.right
    pair.source = replace(pair.source, box=box._replace(x=left, width=right - left))
