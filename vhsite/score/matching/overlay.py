"""Lays a line of the source over the page's words for it, and measures both word by word."""

from __future__ import annotations

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import as_row
from vhsite.primitives.pixels import find_ink
from vhsite.primitives.text import blurred, is_right_to_left, joined, key_of
from vhsite.score.matching.wording import whole_words
from vhsite.score.matching.words import Row
from vhsite.source.banks import Line
from vhsite.source.elements import Values
from vhsite.source.lettering import Lettering, Sums, lettering_in, mismatch
from vhsite.store.base import Box
from vhsite.thresholds.comparison import LETTERING, SEEING


@dataclass(frozen=True)
class Side:
    """The words of a line as one picture shows them. Each array has an entry for each word."""

    boxes: list[Box]
    sums: Sums
    strongest: Values
    ground: Values


@dataclass(frozen=True)
class Overlay:
    """A line and the page's words for it, word by word from the left."""

    texts: list[str]
    source: Side
    page: Side
    lacking: tuple[int, int]
    """How many characters at the line's start and end the page has no word for."""
    drops: list[float]
    """How much lower each word's row lies on the page."""
    wider: float
    taller: float
    """The logarithms of the page's letters' width and height over the source's."""
    worst: Values
    """The mismatch of each word's least alike letter."""
    typical: float
    mean: float
    """The median and the mean mismatch along the line."""
    with_icons: bool = False
    """OCR read icons among the words, so the line was laid over the page's whole row as one word."""
    dropped: tuple[tuple[str, Box], ...] = ()
    """Words within the line that the page lacks, each with its box on the source."""
    added: tuple[tuple[str, Box, int], ...] = ()
    """Words of the page that the line lacks, each with its box and the index of the word that follows it."""


class _Fitting(NamedTuple):
    """One way to lay a line over the page's words. Columns of text are turned into rows."""

    ours: Lettering
    place: Box
    """The part of the source's line that the words stand for."""
    rows: list[Row]
    theirs: list[Lettering]
    lacking: tuple[int, int]
    by_blanks: bool = True
    """Words end at the source's blanks. Else the line is stretched evenly."""
    with_icons: bool = False
    dropped: tuple[tuple[int, str], ...] = ()
    """Words of the line that are passed over, each after so many of the page's."""
    added: tuple[tuple[str, Box, int], ...] = ()


def overlay(
    line: Line, ours: Lettering, source: Pixels, words: list[Row], page: Pixels, *, read: bool, unread: bool
) -> Overlay:
    """Find each of the page's words in the source's line, and measure both.

    The boxes too are only proposals: either may take in an icon, a sign or the tips of the next line. So while the
    two fit badly, other ways to lay them are tried.
    """
    text = joined([text for row in words for text, _ in row])
    lacking = (0, 0) if unread or is_right_to_left(text) else lacking_ends(line.text, text)
    rows = [
        sorted(((text, as_row(box, line.vertical)) for text, box in row), key=lambda word: word[1].x) for row in words
    ]
    rows = rows[::-1] if is_right_to_left(text) else rows
    theirs = [lettering_in(page, as_row(_around(row), line.vertical), vertical=line.vertical) for row in rows]
    chosen = _Fitting(ours, as_row(line.box, line.vertical), rows, theirs, lacking)
    best = _laid(chosen, line.vertical)
    trials: list[Callable[[_Fitting, Overlay], Iterator[_Fitting]]] = [_evenly]
    if not (unread or is_right_to_left(text)) and key_of(line.text).letters != key_of(text).letters:
        trials.insert(0, partial(_by_whole_words, line.text))
    if read and not line.vertical:
        trials += [partial(_lowered, source, page), partial(_without_signs, line.text), _shortened]
        trials.append(partial(_between_icons, source))
        is_longer = len(line.text.split()) > len(text.split()) or len(line.text) > len(text)
        if (is_longer or best.typical > SEEING.other_font) and has_icons(line.text, text):
            trials.append(partial(_with_icons, line.box, page))
    for trial in trials:
        for fitting in trial(chosen, best):
            share = LETTERING.better_share if (fitting.dropped, fitting.added) == (chosen.dropped, chosen.added) else 1
            if (other := _laid(fitting, line.vertical)).mean < share * best.mean:
                chosen, best = fitting, other
    is_whole = chosen.with_icons or (chosen.place == line.box and not any(chosen.lacking))
    return replace(best, lacking=(0, 0) if is_whole else lacking, with_icons=chosen.with_icons)


def _around(row: Row) -> Box:
    return Box.around(box for _, box in row)


def _by_whole_words(line: str, fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """Without the words that, by the reading, only one side has."""
    dropped, added = whole_words(line, seen.texts)
    numbers, boxes = count(), [box for row in fitting.rows for _, box in row]
    rows = [[word for word in row if next(numbers) not in added] for row in fitting.rows]
    if (dropped or added) and all(rows):
        yield fitting._replace(
            rows=rows,
            dropped=tuple((at - bisect_left(added, at), text) for at, text in dropped.items()),
            added=tuple((seen.texts[at], boxes[at], at - bisect_left(added, at)) for at in added),
        )


def _evenly(fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """A very short word may have been given the wrong blank."""
    if len(seen.texts) > 2 and seen.worst.max() > SEEING.other_letter:
        yield fitting._replace(by_blanks=False)


def _lowered(source: Pixels, page: Pixels, fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """The top or the bottom of the box that is too high for its words."""
    if seen.typical <= SEEING.like_font or not any(each.has_tips() for each in (fitting.ours, *fitting.theirs)):
        return
    place, scale = fitting.place, math.exp(seen.wider)
    if place.height > LETTERING.loose_box * (height := max(row.height for row in fitting.theirs) / scale):
        for top in (place.y, place.bottom - height):
            yield fitting._replace(ours=lettering_in(source, Box(place.x, top, place.width, height)))
    elif (
        len(fitting.rows) == 1 and (box := _around(fitting.rows[0])).height > LETTERING.loose_box * place.height * scale
    ):
        for top in (box.y, box.bottom - place.height * scale):
            yield fitting._replace(theirs=[lettering_in(page, Box(box.x, top, box.width, place.height * scale))])


def _without_signs(line: str, fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """The page's words without the signs at either end that OCR left out of its line."""
    if seen.typical <= LETTERING.poor_fit:
        return
    rows = [list(row) for row in fitting.rows]
    for end in (0, -1):
        text, box = rows[end][end]
        origins = key_of(text).origins
        signs = (len(text) - 1 - origins[-1] if end else origins[0]) if origins else 0
        if signs and line[end] != text[end]:
            cut = box.width * signs / len(text)
            rows[end][end] = text, Box(box.x + (0 if end else cut), box.y, box.width - cut, box.height)
    if rows != fitting.rows:
        yield fitting._replace(rows=rows)


def _shortened(fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """The stretches of the line that are as wide as the words would be at its size."""
    may_be_longer = any(fitting.lacking) or seen.wider < seen.taller - SEEING.like_width
    if seen.typical <= (LETTERING.poor_fit if may_be_longer else SEEING.other_font):
        return
    if any(fitting.lacking):
        yield fitting._replace(lacking=(0, 0))
    for stretch in _stretches(fitting, sum(_around(row).width for row in fitting.rows) / math.exp(seen.taller)):
        yield fitting._replace(place=stretch, lacking=(0, 0))


def _between_icons(source: Pixels, fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """A stretch as wide as the words, measured alone. Tall icons in OCR's box make the whole line seem larger."""
    if seen.typical > SEEING.other_font and len(fitting.rows) == 1:
        for stretch in _stretches(fitting, _around(fitting.rows[0]).width):
            if ink := find_ink(source, stretch):
                yield fitting._replace(ours=lettering_in(source, ink.box), place=ink.box, lacking=(0, 0))


def _stretches(fitting: _Fitting, width: float) -> Iterator[Box]:
    """The few parts of the line, from one blank to another, that are nearest to this width."""
    place, (begins, ends) = fitting.place, fitting.ours.gaps
    wide = (begins > place.x) & (ends < place.right) & (ends - begins >= SEEING.space_share * place.height / 2)
    starts, stops = np.r_[place.x, ends[wide]], np.r_[begins[wide], place.right]
    errors = np.abs(stops - starts[:, None] - width) / width
    errors[0, -1] = np.inf
    for at in np.argsort(errors, axis=None, kind="stable")[: LETTERING.stretches_tried].tolist():
        first, last = divmod(at, len(stops))
        if errors[first, last] < LETTERING.stretch_error:
            yield place._replace(x=float(starts[first]), width=float(stops[last] - starts[first]))


def _with_icons(place: Box, page: Pixels, fitting: _Fitting, seen: Overlay) -> Iterator[_Fitting]:
    """The whole line over as much of the page's row, as one word."""
    words = _around(fitting.rows[0])
    if seen.typical > LETTERING.poor_fit and len(fitting.rows) == 1 and words.width < place.width + place.height:
        for left in sorted({words.x, words.right - place.width}):
            box = Box.around([words, Box(max(0, left), words.y + (words.height - place.height) / 2, *place[2:])])
            row = [(" ".join(seen.texts), box)]
            yield _Fitting(fitting.ours, place, [row], [lettering_in(page, box)], (0, 0), with_icons=True)


def has_icons(line: str, words: str) -> bool:
    """Whether the line has all the words' letters, and no more than a few at a time besides."""
    steps = Indel.opcodes(blurred(key_of(line).letters), blurred(key_of(words).letters))
    return all(
        step.tag == "equal" or (step.tag == "delete" and step.src_end - step.src_start <= SEEING.icon_letters)
        for step in steps
    )


def _laid(fitting: _Fitting, vertical: bool) -> Overlay:
    ours, place, rows, letterings, lacking, *_ = fitting
    texts, boxes = [text for row in rows for text, _ in row], [box for row in rows for _, box in row]
    starts, stops = np.array([box.x for box in boxes], float), np.array([box.right for box in boxes], float)
    ends_of_words, ends_of_dropped = _word_ends(fitting, starts, stops, sum(map(len, texts)))
    firsts, lasts = ends_of_words.T
    sums, strongest, worst, along, drops, taller, done = [], [], [], [], [], 0.0, 0
    for row, theirs in zip(rows, letterings, strict=True):
        words = slice(done, done := done + len(row))
        sums.append(np.array(theirs.sums(starts[words], stops[words])))
        strongest.append(theirs.strongest(starts[words], stops[words]))
        ends = [
            np.maximum.accumulate(np.column_stack(side)[words].ravel()) for side in ((firsts, lasts), (starts, stops))
        ]
        unlike = mismatch(ours, theirs, *ends)
        stretches = [
            unlike[slice(*word)] for word in np.maximum(ends[1] - theirs.left, 0).astype(int).reshape(-1, 2).tolist()
        ]
        worst += [stretch.max(initial=0) for stretch in stretches]
        along += stretches
        here, there = (side.sums(at[:1], at[-1:]) for side, at in zip((ours, theirs), ends, strict=True))
        drops += [float(there.middle[0] - here.middle[0])] * len(row)
        taller += len(row) / len(boxes) * math.log(there.spread[0] / here.spread[0])
    found, passed = (
        [as_row(Box(first, place.y, last - first, place.height), vertical) for first, last in each.tolist()]
        for each in (ends_of_words, ends_of_dropped)
    )
    source = Side(found, ours.sums(firsts, lasts), ours.strongest(firsts, lasts), ours.ground)
    drawn = Side(
        [as_row(box, vertical) for box in boxes], Sums(*np.hstack(sums)), np.concatenate(strongest), theirs.ground
    )
    columns = np.sort(np.concatenate([*along, [0]]))
    wider = math.log(max(1, (stops - starts).sum()) / (lasts - firsts).sum())
    return Overlay(
        texts,
        source,
        drawn,
        lacking,
        drops,
        wider,
        taller,
        np.array(worst, float),
        float(columns[len(columns) // 2]),
        float(columns.mean()),
        dropped=tuple((text, box) for (_, text), box in zip(fitting.dropped, passed, strict=True)),
        added=tuple((text, as_row(box, vertical), at) for text, box, at in fitting.added),
    )


def lacking_ends(line: str, words: str) -> tuple[int, int]:
    """How many characters at the start and at the end of a line the words have nothing for."""
    ours, theirs = key_of(line), key_of(words)
    steps = Levenshtein.opcodes(blurred(ours.letters), blurred(theirs.letters))
    head, tail = 0, len(ours.letters)
    if (at := blurred(ours.letters).find(blurred(theirs.letters))) >= 0 and theirs.letters:
        head, tail = at, at + len(theirs.letters)
    elif len(steps) > 1:
        head = steps[0].src_end if steps[0].tag == "delete" else 0
        tail = steps[-1].src_start if steps[-1].tag == "delete" else tail
    if head >= tail:
        return 0, 0
    # A bullet or an arrow that OCR read with the line may be drawn on the page, not written.
    first, last = (_is_symbol(line[end]) and words[end].isalnum() for end in (0, -1))
    return (
        ours.origins[head] if head or first else 0,
        len(line) - 1 - ours.origins[tail - 1] if tail < len(ours.letters) or last else 0,
    )


def _is_symbol(character: str) -> bool:
    return character in "•·›»‹«>" or (unicodedata.category(character) in ("So", "Sm") and not character.isascii())


def _word_ends(fitting: _Fitting, starts: Values, stops: Values, characters: int) -> tuple[Values, Values]:
    """Where the page's words start and stop in the source's line, and the dropped ones: at the blanks that fit best."""
    ours, place, lacking = fitting.ours, fitting.place, fitting.lacking
    space = SEEING.space_share * place.height
    advance = (stops - starts).sum() / characters
    head, tail = ([max(letters * advance, place.height)] if letters else [] for letters in lacking)
    before = [len(head) + at for at, _ in fitting.dropped]
    widths = np.array([*head, *(stops - starts), *tail])
    if before:
        widths = np.insert(widths, before, [advance * len(text) for _, text in fitting.dropped])
    shares = np.cumsum(widths)
    begins, ends = ours.gaps
    inner = (begins > place.x) & (ends < place.right) & (ends - begins >= min(2, space / 2))
    begins, ends = begins[inner], ends[inner]
    # The page's words in one row with plain spaces, and the columns of that row whose places in the source are known.
    row = np.column_stack([shares - widths, shares]) + space * np.arange(len(widths))[:, None]
    if 1 < len(widths) == len(starts) and (between := starts[1:] - stops[:-1]).min() >= 0:
        row += np.r_[0, np.cumsum((np.minimum(between, space) if fitting.by_blanks else between) - space)][:, None]
    known, places = [0.0], [place.x]
    if fitting.by_blanks and len(begins) and len(widths) > 1:
        # Blanks between words are left out of the measure, since two fonts or two layouts may space words otherwise.
        spaces = np.zeros(len(begins))
        widest = np.argsort(begins - ends, kind="stable")[: len(widths) - 1]
        spaces[widest] = (ends - begins)[widest]
        marked = begins - place.x - (np.cumsum(spaces) - spaces)
        away = np.abs(shares[:-1, None] / shares[-1] * (place.width - spaces.sum()) - marked) / place.height
        best = (away - LETTERING.blank_pull * np.minimum(ends - begins, space) / place.height).argmin(axis=1)
        in_order = np.sort(widest)
        if len(in_order) == len(best) and away[np.arange(len(best)), in_order].max() <= LETTERING.blank_reach / 3:
            best = in_order
        for word, blank in enumerate(best.tolist()):
            is_own = away[word, blank] <= min(LETTERING.blank_reach, away[best == blank, blank].min())
            if is_own and spaces[blank] and begins[blank] > places[-1]:
                known += [row[word, 1], row[word + 1, 0]]
                places += [begins[blank], ends[blank]]
    found = np.interp(row, [*known, row[-1, 1]], [*places, place.right])
    found[:, 1] = np.maximum(found[:, 1], found[:, 0] + 1)
    is_dropped = np.zeros(len(found), bool)
    is_dropped[[at + earlier for earlier, at in enumerate(before)]] = True
    return found[~is_dropped][len(head) : len(head) + len(starts)], found[is_dropped]
