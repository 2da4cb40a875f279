"""Lays a page's visible words end to end, so that a line of the source can be looked for in them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel

from vhsite.primitives.captures import Word
from vhsite.primitives.lines import are_level, as_row, gap_between, word_lines
from vhsite.primitives.text import blurred, is_right_to_left, is_unspaced, joined, key_of
from vhsite.source.alphabet import readable_key
from vhsite.store.base import Box
from vhsite.thresholds.comparison import MATCHING
from vhsite.thresholds.gate_score import GEOMETRY

Row = list[tuple[str, Box]]
"""The text and the ink of each word in one row of a page."""


class WordSlice(NamedTuple):
    """Some or all of one word's letters."""

    word: int
    start: int
    stop: int


class WordSpan(NamedTuple):
    """Words that may be one line of the source."""

    pieces: tuple[WordSlice, ...]
    text: str
    box: Box
    rows: list[Row]
    """Signs between the words are among them."""

    @classmethod
    def of(cls, pieces: Iterable[WordSlice], rows: list[Row]) -> WordSpan:
        texts, boxes = zip(*(word for row in rows for word in row), strict=True)
        return cls(tuple(pieces), joined(list(texts)), Box.around(boxes), rows)

    @property
    def words(self) -> tuple[int, ...]:
        return tuple(piece.word for piece in self.pieces)


class WordStream:
    """The words in DOM order, which follows wrapping; then the rows whose visual order is different."""

    def __init__(self, words: Sequence[Word], *, read: bool) -> None:
        self.words = words
        key_for = readable_key if read else key_of
        self.keys = {i: key for i, word in enumerate(words) if word.ink and (key := key_for(word.text)).letters}
        self.inks = {i: word.ink for i, word in enumerate(words) if word.ink and i in self.keys}
        self.seen = list(self.keys)
        self._read = read
        boxes = np.array([self.inks[index] for index in self.seen], float).reshape(-1, 4)
        self._left, self._top = boxes[:, 0], boxes[:, 1]
        self._x, self._y = boxes[:, 0] + boxes[:, 2] / 2, boxes[:, 1] + boxes[:, 3] / 2
        self._order: list[int] = []
        self._starts: list[int] = []
        self._cuts: list[int] = []
        self._letters = self._text = ""
        self._spans: dict[tuple[int, int], WordSpan] = {}
        self._exact: dict[str, tuple[list[int], np.ndarray]] = {}
        self._taken: dict[int, list[tuple[int, int]]] = {}

    def is_free(self, span: WordSpan) -> bool:
        """Whether none of its letters says a line yet."""
        return not any(
            start < until and since < stop
            for word, start, stop in span.pieces
            for since, until in self._taken.get(word, ())
        )

    def take(self, span: WordSpan) -> None:
        for word, start, stop in span.pieces:
            self._taken.setdefault(word, []).append((start, stop))

    def unused(self, words: Iterable[int]) -> list[int]:
        return [word for word in words if word not in self._taken]

    def beside(self, span: WordSpan, end: int) -> list[int]:
        """The unused words that go on from a span's start (0) or end (-1), in its row and its block."""
        own, step, run = span.words[end], 1 if end else -1, []
        at = bisect_left(self.seen, own) + step
        while 0 <= at < len(self.seen) and (word := self.seen[at]) not in self._taken:
            if len(word_lines(self.words, sorted((own, word)), MATCHING.row_gap)) > 1:
                break
            run.append(own := word)
            at += step
        return sorted(run)

    def unused_runs(self) -> list[WordSpan]:
        """The stretches of each row that say no line."""
        return [self.whole(run) for run in word_lines(self.words, self.unused(self.seen), MATCHING.row_gap)]

    def within(self, box: Box, pad: float = 0) -> list[int]:
        """The words whose middle is in a box, in DOM order."""
        x, y = self._x, self._y
        inside = (y >= box.y - pad) & (y <= box.bottom + pad) & (x >= box.x - pad) & (x <= box.right + pad)
        return [self.seen[at] for at in inside.nonzero()[0].tolist()]

    def whole(self, words: Sequence[int]) -> WordSpan:
        return self._span([WordSlice(word, 0, len(self.keys[word].letters)) for word in words])

    def in_reading_order(self, words: Sequence[int], vertical: bool = False) -> list[int]:
        backwards = not vertical and any(is_right_to_left(self.words[word].text) for word in words)
        return sorted(words, key=lambda word: self.inks[word][vertical], reverse=backwards)

    def exact(self, letters: str, near: Box, most: int) -> list[WordSpan]:
        """The nearest free places that have just these letters."""
        self._build()
        needle = self._fold(letters)
        if needle not in self._exact:
            long = len(needle) >= GEOMETRY.hyphenated_letters
            starts = [
                at for at in self._find(needle) if self._may_cut(at, long) and self._may_cut(at + len(needle), long)
            ]
            firsts = [self.inks[self._word_at(at)][:2] for at in starts]
            self._exact[needle] = starts, np.array(firsts, float).reshape(-1, 2)
        starts, corners = self._exact[needle]
        if len(starts) > 1:
            across = np.minimum(
                np.abs(corners[:, 0] - near.x), np.abs(corners[:, 0] - near.right) + GEOMETRY.position_px
            )
            starts = [starts[at] for at in np.argsort(across + np.abs(corners[:, 1] - near.y), kind="stable").tolist()]
        found = []
        for at in starts:
            if self.is_free(span := self._between(at, at + len(needle))):
                found.append(span)
                if len(found) == most:
                    break
        return found

    def similar(self, letters: str, near: Box, least: float) -> list[WordSpan]:
        """Places with nearly these letters: where parts of them cluster, and where the line should begin."""
        self._build()
        needle = self._fold(letters)
        begins = (np.abs(self._left - near.x) <= 2 * GEOMETRY.position_px) & (
            np.abs(self._top - near.y) <= GEOMETRY.position_px + near.height / 2
        )
        guesses = [(self._starts[at],) * 2 for at in begins.nonzero()[0].tolist()[: MATCHING.starts_tried]]
        found = {}
        for head, tail in [*guesses, *self._clusters(needle)]:
            ends = [(a, b) for a in self._cuts_near(head, needle) for b in self._cuts_near(tail + len(needle), needle)]
            fits = [
                (Indel.normalized_similarity(needle, part), a, b)
                for a, b in ends
                if (part := self._text[a:b]) and "\n" not in part
            ]
            if fits and (best := max(fits))[0] >= least:
                found[best[1:]] = best[0]
        return [
            self._between(*ends) for ends in sorted(found, key=lambda ends: -found[ends])[: MATCHING.likenesses_tried]
        ]

    def _fold(self, letters: str) -> str:
        return blurred(letters) if self._read else letters

    def _build(self) -> None:
        """Put off until it is needed: a page whose every line is in its place never is searched."""
        if self._cuts:
            return
        parts, at = [], 0
        for run in [self.seen, *self._reordered_rows()]:
            for word in run:
                letters, origins = self.keys[word]
                self._order.append(word)
                self._starts.append(at)
                self._cuts.append(at)
                if origins[-1] - origins[0] >= len(letters) or is_unspaced(letters):
                    self._cuts += [at + n for n in range(1, len(letters)) if _parts_at(letters, origins, n)]
                parts.append(letters)
                at += len(letters)
            self._cuts.append(at)
            parts.append("\n")
            at += 1
        self._letters = "".join(parts)
        self._text = self._fold(self._letters)

    def _reordered_rows(self) -> Iterator[list[int]]:
        rank = {word: at for at, word in enumerate(self.seen)}
        for vertical in (False, True):
            boxes = {i: as_row(self.words[i].box, vertical) for i in self.seen if self.words[i].vertical == vertical}
            for row in word_lines(self.words, _as_laid_out(boxes), MATCHING.column_gap, across_blocks=True):
                ordered = self.in_reading_order(row, vertical)
                if any(rank[second] - rank[first] != 1 for first, second in pairwise(ordered)):
                    yield ordered

    def _find(self, needle: str) -> Iterator[int]:
        at = self._text.find(needle)
        while at >= 0:
            yield at
            at = self._text.find(needle, at + 1)

    def _clusters(self, needle: str) -> list[tuple[int, int]]:
        """Where the needle would begin, going by its first and by its last part that is found."""
        if len(needle) < 2 * MATCHING.short_piece_letters:
            return []
        is_short = len(needle) < MATCHING.short_line_letters or is_unspaced(needle)
        size, some = (
            MATCHING.short_piece_letters if is_short else MATCHING.piece_letters,
            MATCHING.piece_share * len(needle),
        )
        votes = sorted(
            (at - offset, offset)
            for offset in range(0, len(needle) - size + 1, size)
            if self._text.count(needle[offset : offset + size]) < MATCHING.common_piece
            for at in self._find(needle[offset : offset + size])
        )
        groups: list[list[tuple[int, int]]] = []
        for vote in votes:
            if groups and vote[0] - groups[-1][0][0] <= max(MATCHING.short_piece_letters, some):
                groups[-1].append(vote)
            else:
                groups.append([vote])
        strong = sorted((group for group in groups if size * len(group) >= some), key=lambda group: -len(group))
        return [
            (min(group, key=lambda v: v[1])[0], max(group, key=lambda v: v[1])[0])
            for group in strong[: MATCHING.clusters_tried]
        ]

    def _may_cut(self, at: int, anywhere: bool) -> bool:
        if self._cuts[min(bisect_left(self._cuts, at), len(self._cuts) - 1)] == at:
            return True
        return anywhere and 0 < at < len(self._letters) and self._letters[at - 1 : at + 1].isalpha()

    def _cuts_near(self, at: int, needle: str) -> set[int]:
        index = bisect_left(self._cuts, at)
        near = set(self._cuts[max(0, index - 2) : index + 2])
        return near | {at} if self._may_cut(at, len(needle) >= GEOMETRY.hyphenated_letters) else near

    def _word_at(self, at: int) -> int:
        return self._order[bisect_right(self._starts, at) - 1]

    def _between(self, start: int, stop: int) -> WordSpan:
        if (start, stop) not in self._spans:
            pieces = []
            for slot in range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)):
                word, at = self._order[slot], self._starts[slot]
                pieces.append(WordSlice(word, max(0, start - at), min(len(self.keys[word].letters), stop - at)))
            self._spans[start, stop] = self._span(pieces)
        return self._spans[start, stop]

    def _span(self, pieces: list[WordSlice]) -> WordSpan:
        rows: list[Row] = []
        last: int | None = None
        for index, start, stop in pieces:
            word, ink, origins = self.words[index], self.inks[index], self.keys[index].origins
            first = origins[start] if start else 0
            end = origins[stop - 1] + 1 if stop < len(origins) else len(word.text)
            if last is None or not _on_one_row(self.words[last], word):
                rows.append([])
            elif all(between not in self.keys for between in range(last + 1, index)):
                signs = (sign for sign in self.words[last + 1 : index] if _on_one_row(sign, word))
                rows[-1] += [(sign.text, sign.ink) for sign in signs if sign.ink]
            rows[-1].append((word.text[first:end], _share_of(word, ink, first / len(word.text), end / len(word.text))))
            last = index
        return WordSpan.of(pieces, rows)


def with_signs(span: WordSpan, line: str, words: Sequence[Word]) -> WordSpan:
    """The span with the signs that stand apart before and after it, if its line too has signs at that end."""
    rows = [list(row) for row in span.rows]
    for end, step in ((0, -1), (-1, 1)):
        own, at = words[span.words[end]], span.words[end] + step
        if not (line and 0 <= at < len(words)):
            continue
        sign = words[at]
        if line[end].isalnum() or line[end] == span.text[end]:
            continue
        is_beside = _on_one_row(sign, own) and gap_between(sign.box, own.box) < MATCHING.row_gap * own.box.height / 2
        if sign.ink and is_beside and not key_of(sign.text).letters:
            rows[end].insert(len(rows[end]) if end else 0, (sign.text, sign.ink))
    return span if rows == span.rows else WordSpan.of(span.pieces, rows)


def _on_one_row(one: Word, other: Word) -> bool:
    return are_level(as_row(one.box, other.vertical), as_row(other.box, other.vertical))


def _as_laid_out(boxes: dict[int, Box]) -> list[int]:
    """The words from the top down and, at one height, from left to right."""
    bands: list[list[int]] = []
    middles = {word: box.y + box.height / 2 for word, box in boxes.items()}
    for word in sorted(boxes, key=middles.__getitem__):
        if bands and middles[word] - middles[bands[-1][0]] < MATCHING.level_share * boxes[word].height:
            bands[-1].append(word)
        else:
            bands.append([word])
    return [word for band in bands for word in sorted(band, key=lambda word: boxes[word].x)]


def _parts_at(letters: str, origins: Sequence[int], at: int) -> bool:
    """A word may be parted at its punctuation or between CJK characters, but never inside a number."""
    pair = letters[at - 1 : at + 1]
    return is_unspaced(pair) or (origins[at] - origins[at - 1] > 1 and not pair.isdigit())


def _share_of(word: Word, ink: Box, start: float, stop: float) -> Box:
    if word.vertical:
        return Box(ink.x, ink.y + start * ink.height, ink.width, (stop - start) * ink.height)
    if is_right_to_left(word.text):
        start, stop = 1 - stop, 1 - start
    return Box(ink.x + start * ink.width, ink.y, (stop - start) * ink.width, ink.height)
