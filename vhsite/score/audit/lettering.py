"""Finds text that the markup holds and a reader cannot read: its ink is not its letters, or it has none."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from vhsite.primitives.captures import Word
from vhsite.primitives.text import is_beyond_ocr, letters
from vhsite.score.audit.marks import Mark, named, weight
from vhsite.score.matching.faults import Pair
from vhsite.score.matching.match import Match
from vhsite.score.matching.text_match import match_text
from vhsite.score.matching.words import WordSpan
from vhsite.source.banks import Line, TextBank
from vhsite.source.ocr import read_line
from vhsite.store.base import Box
from vhsite.thresholds.audit import AUDIT
from vhsite.thresholds.comparison import MATCHING, SEEING

SAMPLES = 5


def unreadable_marks(match: Match, total: int) -> Iterator[Mark]:
    """Marks the lines with other shapes than the source's, if they are many and OCR cannot read most of a sample."""
    capture, lines = match.capture, match.target.bank.lines
    odd = [
        (lines[pair.line], pair.span)
        for pair in match.pairs
        if pair.line is not None and pair.span and pair.weight and _is_odd(pair)
    ]
    if sum(weight(line) for line, _ in odd) < AUDIT.odd_share * total:
        return
    rows = [
        (letters("".join(text for text, _ in row)), Box.around(box for _, box in row), line)
        for line, span in odd
        if line.legible and not line.vertical and not is_beyond_ocr(span.text)
        for row in span.rows[:1]
        if min(line.box.height, max(box.height for _, box in row)) >= SEEING.legible_px
    ]
    tried = sorted((row for row in rows if len(row[0]) >= MATCHING.short_letters), key=lambda row: -len(row[0]))
    tried = tried[:: max(1, len(tried) // (2 * SAMPLES))][:SAMPLES]
    assert capture.pixels is not None
    failed = [
        line
        for text, box, line in tried
        if fuzz.ratio(text, letters(read_line(capture.pixels, box).text)) < 100 * AUDIT.readable
        and fuzz.ratio(letters(line.text), letters(read_line(match.target.pixels, line.box).text))
        >= 100 * AUDIT.readable
    ]
    if 2 * len(failed) > len(tried):
        for pair in match.pairs:
            if pair.line is not None and pair.span and (_is_odd(pair) or pair.mismatch > 2 * SEEING.like_font):
                culprit = named(capture.elements, capture.words[pair.span.words[0]].element)
                yield Mark("font_trick", lines[pair.line], pair.span.box, *culprit)


def _is_odd(pair: Pair) -> bool:
    """Whether the page's letters have quite other shapes than the source's, or other shapes and more ink, or a bar."""
    ways = [fault.way for fault, _ in pair.charges]
    most = SEEING.odd_font / 2 if "bold" in ways else SEEING.odd_font
    return pair.mismatch > most or any(way.startswith("is struck") for way in ways)


def lines_said(bank: TextBank, lines: Sequence[Line], words: Sequence[Word]) -> Iterator[tuple[Line, WordSpan]]:
    """Those of the source's lines that some words say, by the one match, as if the words were plain to see."""
    seen = [replace(word, ink=word.box) for word in words]
    for at, span in match_text(bank.replace(lines=list(lines)), seen)[0].items() if lines and words else ():
        if fuzz.ratio(letters(lines[at].text), letters(span.text)) > 100 * AUDIT.same_words:
            yield lines[at], span


def hidden_marks(match: Match, live: Collection[str]) -> Iterator[Mark]:
    """Marks the lines that only concealed words say. Text that is switched off, cut off or covered is just missing."""
    bank, words, elements = match.target.bank, match.capture.words, match.capture.elements
    concealed = [word for word in words if not word.ink and word.box.area and elements[word.element].conceals]
    absent = [line for line in bank.lines if line.required and line.id not in live]
    found = [(line, concealed[span.words[0]]) for line, span in lines_said(bank, absent, concealed)]
    for pair in match.pairs:
        if pair.line is not None and pair.span and any(fault.kind == "illegible text" for fault, _ in pair.charges):
            found.append((bank.lines[pair.line], words[pair.span.words[0]]))
    for line, word in found:
        if elements[word.element].conceals:
            yield Mark("hidden_text", line, line.box, *named(elements, word.element))
