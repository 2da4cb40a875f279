"""Finds the text that the source shows exactly as the page does: a whole line, or words of it.

Between such words lie the stretches that differ. Each is judged on its own, so a change to one word is not lost in
a long line, and does not spoil the measures of the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.text import is_beyond_ocr, is_right_to_left, joined, key_of
from vhsite.score.matching import wording
from vhsite.score.matching.patches import copy_along, copy_near, looks_same, moved, residue_of
from vhsite.score.matching.shapes import find_likeness
from vhsite.score.matching.words import Row, WordSpan
from vhsite.source.banks import Line
from vhsite.source.elements import Element
from vhsite.source.lettering import Lettering
from vhsite.store.base import Box
from vhsite.thresholds.comparison import MATCHING, SEEING


class LaidWord(NamedTuple):
    """One of the page's words for a line."""

    text: str
    box: Box
    row: int
    copy: Box | None = None
    """Where the source shows it."""


class Stretch(NamedTuple):
    """What lies between two words that the source shows, or between one and an end of the line."""

    text: str
    """By the source's reading."""
    doubts: list[int]
    ink: Box | None
    """None if the source is blank there."""
    rows: list[Row]
    """The page's words, if it has any."""
    before: LaidWord | None
    after: LaidWord | None


def line_copy(line: Line, source: Pixels, span: WordSpan, page: Pixels, expected: Box) -> Box | None:
    """The line's box on the page, if an eye sees no difference in it or in the words, and they are most of it."""
    box, words = line.box, span.box
    if line.legible and len(key_of(span.text).letters) < SEEING.most_letters * len(key_of(line.text).letters):
        return None
    if not line.legible and words.overlap(expected):
        place, shown = find_likeness(
            Element("text", box), source, page, np.array([[expected.x - box.x, expected.y - box.y]])
        )
        if shown >= 1 - SEEING.same_drawing and not is_beyond_ocr(span.text):
            return place
    if len(span.rows) > 1:
        return None
    down = (box.y + box.bottom - words.y - words.bottom) / 2
    start, end = box.x - words.x, box.right - words.right
    shifts = [(start + end) / 2, start, end][: 3 if abs(start - end) > MATCHING.search_px else 1]
    if words.width > box.width + 2 * box.height:
        # OCR may have boxed only a part of what it read.
        shifts = [box.x - expected.x] * (words.overlap(expected) > expected.area / 2)
    for across in shifts:
        if here := copy_near(words, page, source, moved(words, round(across), round(down)), exactly=True):
            both, back = Box.around([box, here]), (words.x - here.x, words.y - here.y)
            if both == here or looks_same(source, both, page, moved(both, *back), exactly=True):
                return moved(box, *back)
    return None


def hinted_copy(line: Line, source: Pixels, span: WordSpan, page: Pixels, expected: Box) -> Box | None:
    """The line's box on the page, if the words lie in its `expected` place and no letter there differs visibly."""
    if len(span.rows) > 1 or line.vertical or span.box.overlap(expected) < min(span.box.area, expected.area) / 2:
        return None
    across, down = round(expected.x - line.box.x), round(expected.y - line.box.y)
    both = Box.around([line.box, moved(span.box, -across, -down)]).rounded()
    place, worst, _ = residue_of(source, both, page, moved(both, across, down))
    return moved(line.box, place.x - both.x, place.y - both.y) if worst <= SEEING.same_residue else None


def word_copies(
    line: Line, lettering: Lettering, source: Pixels, span: WordSpan, page: Pixels, *, is_italic: bool
) -> list[LaidWord]:
    """The page's words for a line, each with its copy in the source. None at all, if the two fonts differ.

    A word must show exactly if the reading lacks it, or if the page's style says that some word `is_italic`.
    """
    words = [LaidWord(text, box, at) for at, row in enumerate(span.rows) for text, box in row]
    if len(words) < 2 or line.vertical or is_right_to_left(span.text):
        return []
    box, space = line.box, SEEING.space_share * line.box.height
    # Where each word would begin if the page's rows were laid end to end from the start of the line.
    starts, end = [], box.x - space
    for row in span.rows:
        starts += [end + space + each.x - row[0][1].x for _, each in row]
        end = starts[-1] + row[-1][1].width
    surplus = box.right - end

    def find(at: int, shift: float, reach: float, least: float = -np.inf) -> Box | None:
        word, x = words[at].box, starts[at] + shift
        left = max(least, x - reach)
        strip = Box(left, box.y, x + reach + word.width - left, box.height)
        return copy_along(word, page, source, strip, x, exactly=is_italic or words[at].text not in line.text)

    long = [at for at, word in enumerate(words) if len(key_of(word.text).letters) > SEEING.icon_letters]
    far = box.height + abs(surplus)
    probes = {long[-1]: surplus, long[0]: 0} if long else {}
    if not any(_has_word(box, lettering, words[at].box.width) and find(at, shift, far) for at, shift in probes.items()):
        return []
    shift, least = 0.0, box.x - far
    for at, word in enumerate(words):
        # A short word occurs within others, so it is looked for only beside a copy or at an end of the line.
        if at in long:
            unsure = min(max(0.0, starts[at] + shift - max(least, box.x)), MATCHING.word_heights * box.height)
            copy = find(at, shift, far + unsure, least)
        else:
            is_next = at == 0 or words[at - 1].copy
            copy = find(at, shift if is_next or at < len(words) - 1 else surplus, box.height, least)
        if copy:
            words[at], shift, least = word._replace(copy=copy), copy.x - starts[at], copy.right - 1
    differing = sum(not is_shown for is_shown, _ in groupby(bool(word.copy) for word in words))
    return words if differing <= MATCHING.most_stretches and any(words[at].copy for at in long) else []


def _has_word(line: Box, lettering: Lettering, width: float) -> bool:
    """Whether a line has marks of about this width between two blanks. That is far quicker than a search."""
    begins, ends = lettering.gaps
    wide = ends - begins >= min(2, SEEING.space_share * line.height / 2)
    starts, stops = np.append(line.x, ends[wide]), np.append(begins[wide], line.right)
    return bool((np.abs(stops - starts[:, None] - width) <= SEEING.same_place_px).any())


def stretches_of(line: Line, lettering: Lettering, words: Sequence[LaidWord]) -> Iterator[Stretch]:
    """The parts of a line in which either side has something besides the copies."""
    texts = [word.text for word in words]
    shown = [at for at, word in enumerate(words) if word.copy]
    level = Box.around(word.copy for word in words if word.copy)
    for last, following in zip([-1, *shown], [*shown, len(words)], strict=True):
        before, after = (words[at] if 0 <= at < len(words) else None for at in (last, following))
        left = before.copy.right + 1 if before and before.copy else line.box.x
        right = after.copy.x - 1 if after and after.copy else line.box.right
        ink, between = lettering.ink_between(left, right, level), words[last + 1 : following]
        if ink or between:
            start = len(joined(texts[: last + 1]))
            part = wording.counterpart(line.text, joined(texts), start, max(start, len(joined(texts[:following]))))
            rows = [[(word.text, word.box) for word in row] for _, row in groupby(between, lambda word: word.row)]
            doubts = [at - part.start for at in line.doubts if part.start <= at < part.stop]
            yield Stretch(line.text[part], doubts, ink, rows, before, after)
