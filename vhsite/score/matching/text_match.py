"""Hands out the words of a page to the lines of its source, the surest pairs first and wherever they stand."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from vhsite.primitives.captures import Word
from vhsite.primitives.lines import as_row, gap_between
from vhsite.primitives.text import blurred, is_beyond_ocr, is_unspaced, key_of
from vhsite.score.matching import wording
from vhsite.score.matching.overlay import lacking_ends
from vhsite.score.matching.patches import moved
from vhsite.score.matching.words import WordSpan, WordStream
from vhsite.source.banks import Line, TextBank
from vhsite.source.elements import Values, edges_of, gaps_between
from vhsite.store.base import Box
from vhsite.thresholds.comparison import MATCHING, SEEING

_BATCH = 256


class Drift:
    """Where things are expected in one picture, going by how their paired neighbours moved from the other."""

    def __init__(self, pairs: Sequence[tuple[Box, Box]]) -> None:
        self._known = edges_of([pair[0] for pair in pairs])
        self._moves = edges_of([pair[1] for pair in pairs]) - self._known
        self._sizes = np.maximum(self._known[:, 2:] - self._known[:, :2], 1)

    def moves(self, boxes: Sequence[Box]) -> Values:
        """For each box, how its nearest paired neighbours moved, the nearest first: boxes x neighbours x 2.

        A neighbour that changed its size moved the box as much as its nearest part moved.
        """
        if not len(self._known):
            return np.zeros((len(boxes), 1, 2))
        edges, further = edges_of(boxes), MATCHING.large_neighbour * np.sqrt(self._sizes.prod(axis=1))
        distances = (
            gaps_between(batch, self._known) + further for batch in np.array_split(edges, len(boxes) // _BATCH + 1)
        )
        nearest = np.concatenate(
            [np.argsort(each, kind="stable")[:, : MATCHING.drift_neighbours] for each in distances]
        )
        middles, moves = (edges[:, None, :2] + edges[:, None, 2:]) / 2, self._moves[nearest]
        along = ((middles - self._known[nearest, :2]) / self._sizes[nearest]).clip(0, 1)
        between: Values = moves[..., :2] + along * (moves[..., 2:] - moves[..., :2])
        return between

    def expected(self, boxes: Sequence[Box]) -> list[Box]:
        """Each box, moved by the median of those moves."""
        moves = np.sort(self.moves(boxes), axis=1)
        return [moved(box, *move) for box, move in zip(boxes, moves[:, moves.shape[1] // 2].tolist(), strict=True)]


def match_text(bank: TextBank, words: Sequence[Word]) -> tuple[dict[int, WordSpan], list[WordSpan]]:
    """The words that say each line, by the line's index, and the runs of words that say none."""
    matcher = _Matcher(bank, words)
    matcher.take_landmarks()
    # A short line at the end of a paragraph stands alone only once the lines before it are paired.
    surest = matcher.copies, matcher.likenesses, matcher.parts, matcher.copies
    for offers in (*surest, matcher.stand_ins, matcher.continuations):
        while matcher.take_best_offers(offers):
            pass
    matcher.take_ends()
    matcher.uncross()
    return dict(sorted(matcher.spans.items())), matcher.stream.unused_runs()


def is_unread(bank: TextBank, line: Line, text: str) -> bool:
    """Whether the line's reading says nothing about a page's text, so that only the pictures can be compared."""
    return not line.legible or (bank.was_read(line) and is_beyond_ocr(text))


def is_other_text(bank: TextBank, line: Line, text: str) -> bool:
    """Whether a text is so unlike a sure reading that no misreading explains it, whatever the pictures show."""
    if is_unread(bank, line, text) or line.doubts or len(key_of(line.text).letters) < MATCHING.landmark_letters:
        return False
    return wording.compare(line.text, text, read=bank.was_read(line)).similarity < MATCHING.unrelated_similarity / 2


Offers = Iterator[tuple[float, WordSpan]]
"""Words that may say a line, each with how likely that is from 0 to 1."""


class _Matcher:
    def __init__(self, bank: TextBank, words: Sequence[Word]) -> None:
        self.bank, self.lines = bank, bank.lines
        self.stream = WordStream(words, read=bank.truth in ("ocr", "model"))
        self.letters = [key_of(line.text).letters if line.legible else "" for line in bank.lines]
        self.spans: dict[int, WordSpan] = {}
        self._has_landmarks = False
        self._depths = np.zeros(0)
        self._runs: list[WordSpan] | None = None

    def take_landmarks(self) -> None:
        """Pair the texts that the source has once and the page has once."""
        everything = "\n".join(self.letters)
        for index in sorted(range(len(self.lines)), key=lambda index: -len(self.letters[index])):
            line, letters = self.lines[index], self.letters[index]
            if line.required and len(letters) >= MATCHING.landmark_letters and everything.count(letters) == 1:
                spans = self.stream.exact(letters, line.box, 2)
                if len(spans) == 1 and self._stands_alone(line, spans[0]):
                    self._take(index, spans[0])
                    self._has_landmarks = True

    def take_best_offers(self, offers_for: Callable[[int, Box], Offers]) -> bool:
        """Give each waiting line the best free words that are offered. Returns whether some line was outbid."""
        waiting = [index for index in range(len(self.lines)) if index not in self.spans]
        drift = Drift([(self.lines[at].box, span.box) for at, span in self.spans.items() if len(span.rows) == 1])
        bids, self._runs = [], None
        for index, expected in zip(waiting, drift.expected([self.lines[at].box for at in waiting]), strict=True):
            line, letters = self.lines[index], len(self.letters[index])
            for likelihood, span in offers_for(index, expected):
                distance = _distance(expected, span.box)
                is_near = min(distance, _distance(line.box, span.box)) <= MATCHING.near_heights * min(line.box[2:])
                is_telling = (
                    letters >= MATCHING.short_letters
                    or not self._has_landmarks
                    or is_unread(self.bank, line, span.text)
                )
                may_roam = line.required and is_telling and self._stands_alone(line, span)
                if (is_near or may_roam) and self.stream.is_free(span):
                    # Of two copies of a text, the one of about its size is the likelier.
                    heights = sorted(
                        (
                            as_row(line.box, line.vertical).height,
                            max(as_row(box, line.vertical).height for _, box in span.rows[0]),
                        )
                    )
                    sized = min(1.0, MATCHING.half_size * heights[0] / max(heights[1], 1)) ** 2
                    nearness = 1 / (1 + distance / (MATCHING.half_reach * self.bank.width))
                    bids.append((line.required, likelihood * sized * (1 + letters) * nearness, index, span))
        for _, _, index, span in sorted(bids, key=lambda bid: bid[:2], reverse=True):
            if index not in self.spans and self.stream.is_free(span):
                self._take(index, span)
        return any(index not in self.spans for _, _, index, _ in bids)

    def take_ends(self) -> None:
        """Where a line's start or end has no words, the few free words beside its others stand for it."""
        for index, span in list(self.spans.items()):
            line = self.lines[index]
            if not (line.required and line.legible) or is_unread(self.bank, line, span.text):
                continue
            words = list(span.words)
            lacking = max(lacking_ends(line.text, span.text))
            for end in (0, -1) if lacking > SEEING.icon_letters else ():
                run = self.stream.beside(span, end)
                if sum(len(self.stream.words[word].text) for word in run) <= lacking + MATCHING.phrase_letters:
                    words = words + run if end else run + words
            if len(words) > len(span.words) and span == self.stream.whole(span.words):
                self._take(index, self.stream.whole(words))

    def uncross(self) -> None:
        """Share out the copies of each repeated text again, so that they move most like their neighbours."""
        twins: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, span in self.spans.items():
            twins[self.letters[index], key_of(span.text).letters].append(index)
        drift = Drift(
            [(self.lines[at].box, self.spans[at].box) for group in twins.values() if len(group) == 1 for at in group]
        )
        for group in (group for group in twins.values() if len(group) > 1):
            spans = [self.spans[at] for at in group]
            expected, actual = (
                edges_of(drift.expected([self.lines[at].box for at in group])),
                edges_of([span.box for span in spans]),
            )
            _, order = linear_sum_assignment(((expected[:, None] - actual) ** 2).sum(axis=2))
            self.spans |= {index: spans[at] for index, at in zip(group, order, strict=True)}

    def copies(self, index: int, expected: Box) -> Offers:
        """Words with just the line's letters, or with nearly those in its expected place."""
        line, letters = self.lines[index], self.letters[index]
        core = key_of(line.text[line.core.start : line.core.stop]).letters if line.core else ""
        for wanted in filter(None, (letters, core)):
            for span in self.stream.exact(wanted, expected, MATCHING.copies_tried):
                yield 1 if wanted == letters else MATCHING.core_likelihood, span
        if letters and (there := self._words_in(expected, line)):
            yield from (offer for offer in self._if_alike(line, there) if offer[0] > MATCHING.core_likelihood)

    def likenesses(self, index: int, expected: Box) -> Offers:
        """Words with nearly the line's letters."""
        line, letters = self.lines[index], self.letters[index]
        if letters and (there := self._words_in(expected, line)):
            yield from self._if_alike(line, there)
        if letters and line.required:
            for span in self.stream.similar(letters, expected, MATCHING.unrelated_similarity):
                if self.stream.is_free(span):
                    yield from self._if_alike(line, span)
                elif rest := self.stream.unused(span.words):
                    yield from self._if_alike(line, self.stream.whole(rest))

    def parts(self, index: int, expected: Box) -> Offers:
        """Runs of free words that are a phrase of the line, or that share one with it."""
        letters = blurred(self.letters[index])
        least = min(MATCHING.phrase_letters / (2 if is_unspaced(letters) else 1), len(letters) / 2)
        if len(letters) < 2 * MATCHING.short_letters or not self.lines[index].required:
            return
        for run in self._free_runs(expected):
            keys = [blurred(self.stream.keys[word].letters) for word in run.words]
            start = 0
            for stop in range(1, len(keys) + 1):
                while start < stop and "".join(keys[start:stop]) not in letters:
                    start += 1
                if (length := sum(map(len, keys[start:stop]))) >= least:
                    yield length / len(letters), self.stream.whole(run.words[start:stop])

    def stand_ins(self, index: int, expected: Box) -> Offers:
        """Words of about the line's size in its expected place, whatever they say."""
        line = self.lines[index]
        there = self._words_in(expected, line)
        for span in [*([there] if there else []), *self._free_runs(expected)]:
            unread = is_unread(self.bank, line, span.text)
            ours, theirs = as_row(expected, line.vertical), as_row(span.box, line.vertical)
            size = min(ours.width, theirs.width) / max(ours.width, theirs.width, 1)
            size *= min(ours.height, theirs.height) / max(ours.height, theirs.height, 1)
            if unread and is_beyond_ocr(span.text):
                is_there = abs(ours.y - theirs.y) <= MATCHING.near_heights * ours.height
            else:
                is_there = line.required and _distance(expected, span.box) <= ours.height
            if is_there and size >= MATCHING.stand_in_size:
                yield size**MATCHING.stand_in_power, span

    def continuations(self, index: int, expected: Box) -> Offers:
        """The free words that go on from those of the line above or below it, if the two are of one paragraph."""
        line = self.lines[index]
        for other, end in ((index - 1, -1), (index + 1, 0)) if line.required and line.legible else ():
            box = self.lines[other].box if other in self.spans else None
            if (
                not box
                or gap_between(box, line.box) >= 0
                or abs(box.y - line.box.y) > SEEING.paragraph_leading * line.box.height
            ):
                continue
            if run := self.stream.beside(self.spans[other], end):
                span = self.stream.whole(run)
                size = min(span.box.width, line.box.width) / max(span.box.width, line.box.width, 1)
                if size >= MATCHING.stand_in_size:
                    yield size**MATCHING.stand_in_power, span

    def _if_alike(self, line: Line, span: WordSpan) -> Offers:
        read = self.bank.was_read(line)
        similarity = wording.compare(line.text, span.text, read=read, doubts=line.doubts).similarity
        if self.bank.truth == "pdf" and wording.same_in_any_order(line.text, span.text):
            similarity = 1.0
        least, length = MATCHING.unrelated_similarity, len(key_of(line.text).letters)
        chance = least + (1 - least) / (1 + length / MATCHING.chance_letters)
        if similarity > chance:
            yield (similarity - chance) / (1 - chance), span

    def _stands_alone(self, line: Line, span: WordSpan) -> bool:
        """Whether the words are more than a few that happen to occur in a longer sentence."""
        if len(key_of(line.text).letters) >= MATCHING.phrase_letters:
            return True
        words, first, last = self.stream.words, span.words[0], span.words[-1]
        return not any(
            outer in self.stream.keys and words[outer].element == words[inner].element and self.stream.unused([outer])
            for outer, inner in ((first - 1, first), (last + 1, last))
        )

    def _words_in(self, box: Box, line: Line) -> WordSpan | None:
        words = self.stream.unused(self.stream.within(box, 1))
        return self.stream.whole(self.stream.in_reading_order(words, line.vertical)) if words else None

    def _free_runs(self, expected: Box) -> list[WordSpan]:
        """The runs of words that say no line yet. Of very many, those nearest to a place."""
        if self._runs is None:
            self._runs = self.stream.unused_runs()
            self._depths = np.array([run.box.y for run in self._runs])
        nearest = np.argsort(np.abs(self._depths - expected.y), kind="stable")[: MATCHING.runs_tried]
        return [self._runs[at] for at in sorted(nearest.tolist())]

    def _take(self, index: int, span: WordSpan) -> None:
        self.stream.take(span)
        self.spans[index] = span


def _distance(expected: Box, actual: Box) -> float:
    """Between the nearest of their starts, middles and ends, since any of those may be the anchor."""
    start, end = actual.x - expected.x, actual.right - expected.right
    down = actual.y + actual.bottom - expected.y - expected.bottom
    return min(abs(start), abs(end), abs(start + end) / 2) + abs(down) / 2
