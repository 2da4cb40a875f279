"""The text of a view as lines of placed words, and searching in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz import fuzz

from vhsite.primitives.captures import Colour, Word
from vhsite.primitives.lines import as_row, gap_between, paragraphs_of, word_lines
from vhsite.primitives.text import folded
from vhsite.source.banks import Line
from vhsite.store.base import Box

NEAR = 85
"""The least similarity, of 100, at which text counts as a misreading of the query."""
MIN_NEAR_LENGTH = 5
_COLUMN_GAP = 1.5
_LEADING = (0.5, 2.2)


@dataclass(frozen=True)
class LineWord:
    """A word, with the space before it if there is one."""

    text: str
    box: Box


@dataclass(frozen=True)
class TextLine:
    pieces: tuple[LineWord, ...]
    colour: Colour | None = None
    vertical: bool = False

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces).strip()

    @property
    def box(self) -> Box:
        return Box.around(piece.box for piece in self.pieces)

    def only(self, pieces: Iterable[LineWord]) -> TextLine:
        return TextLine(tuple(pieces), self.colour, self.vertical)


@dataclass(frozen=True)
class Match:
    parts: tuple[TextLine, ...]
    """The matching words of each line that it touches."""
    context: str
    """Those lines in full."""
    exact: bool

    @property
    def box(self) -> Box:
        return Box.around(part.box for part in self.parts)

    @property
    def text(self) -> str:
        return " ".join(part.text for part in self.parts)


def alike(one: str, other: str) -> bool:
    """Whether one folded text could be a misreading of the other. Digits must agree."""
    same_digits = re.findall(r"\d", one) == re.findall(r"\d", other)
    return same_digits and len(one) >= MIN_NEAR_LENGTH and fuzz.ratio(one, other) >= NEAR


def within(lines: Iterable[TextLine], region: Box) -> list[TextLine]:
    """The words that lie mostly in a region, or that the region lies mostly in."""
    parts = (
        line.only(piece for piece in line.pieces if region.overlap(piece.box) >= min(piece.box.area, region.area) / 2)
        for line in lines
    )
    return [part for part in parts if part.pieces]


def search(lines: Sequence[TextLine], query: str) -> list[Match]:
    """Every place that says `query`, even across a line break; failing any, the places that nearly do."""
    downwards = sorted(lines, key=lambda line: line.box.y)
    paragraphs = paragraphs_of(downwards, lambda line: line.box, _LEADING, lambda _, line: not line.vertical)
    for exact in (True, False):
        if folded(query) and (found := [match for chain in paragraphs for match in _search_in(chain, query, exact)]):
            return sorted(found, key=lambda match: (match.box.y, match.box.x))
    return []


def _search_in(paragraph: Sequence[TextLine], query: str, exact: bool) -> Iterator[Match]:
    wanted, phrase = folded(query), len(query.split()) > 1
    pieces = [(number, piece, folded(piece.text)) for number, line in enumerate(paragraph) for piece in line.pieces]
    text = "".join(word for _, _, word in pieces)
    owners = [index for index, (_, _, word) in enumerate(pieces) for _ in word]
    spans = [found.span() for found in re.finditer(re.escape(wanted), text)] if exact else _near_spans(text, wanted)

    def whole(start: int, end: int) -> bool:
        """Spaces are ignored, but "heat" is not to be found in "the atlas"."""
        spaced = any(piece.text[0].isspace() for _, piece, _ in pieces[owners[start] + 1 : owners[end - 1] + 1])
        spaced |= pieces[owners[start]][0] != pieces[owners[end - 1]][0]
        begins, ends = start == 0 or owners[start - 1] != owners[start], owners[end : end + 1] != [owners[end - 1]]
        return not spaced or phrase or (begins and ends)

    for first, last in dict.fromkeys((owners[start], owners[end - 1]) for start, end in spans if whole(start, end)):
        touched = pieces[first : last + 1]
        numbers = list(dict.fromkeys(number for number, _, _ in touched))
        parts = (paragraph[number].only(piece for at, piece, _ in touched if at == number) for number in numbers)
        yield Match(tuple(parts), " ".join(paragraph[number].text for number in numbers), exact)


def _near_spans(text: str, wanted: str) -> list[tuple[int, int]]:
    spans = []
    while best := fuzz.partial_ratio_alignment(wanted, text, score_cutoff=NEAR):
        start, end = best.dest_start, best.dest_end
        if "\0" in text[start:end] or start == end:
            break
        if alike(wanted, text[start:end]):
            spans.append((start, end))
        text = text[:start] + "\0" * (end - start) + text[end:]
    return spans


def painted_lines(words: Iterable[Word]) -> list[TextLine]:
    """The words that a reader can see, joined into lines."""
    seen = [word for word in words if word.ink]
    return [_painted([seen[index] for index in line]) for line in word_lines(seen, range(len(seen)), _COLUMN_GAP)]


def _painted(words: Sequence[Word]) -> TextLine:
    boxes = [as_row(word.box, word.vertical) for word in words]
    spaced = [False, *(gap_between(a, b) > 0.1 * min(a.height, b.height) for a, b in pairwise(boxes))]
    pieces = (
        LineWord(" " * space + word.text, word.ink or word.box) for word, space in zip(words, spaced, strict=True)
    )
    return TextLine(tuple(pieces), words[0].colour, words[0].vertical)


def read_lines(lines: Iterable[Line], words: Sequence[tuple[str, Box]]) -> list[TextLine]:
    """The legible lines of a bank, split into the words that OCR found."""
    return [_split(line, words) for line in lines if line.legible]


def _split(line: Line, words: Sequence[tuple[str, Box]]) -> TextLine:
    """The line as the words that OCR found in its box, or whole if they do not spell it."""
    pieces, rest = [], line.text
    for text, box in words:
        if line.box.overlap(box) > box.area / 2 and rest.lstrip().startswith(text):
            length = rest.index(text) + len(text)
            pieces.append(LineWord(rest[:length], box))
            rest = rest[length:]
    return TextLine((LineWord(line.text, line.box),) if rest else tuple(pieces), line.colour, line.vertical)
