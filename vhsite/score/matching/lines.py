"""Pairs each line of a source with the page's words for it, and judges the pair."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.pixels import window
from vhsite.primitives.text import is_beyond_ocr, key_of
from vhsite.score.matching.faults import Pair, quoted
from vhsite.score.matching.overlay import Overlay, overlay
from vhsite.score.matching.patches import copy_near, looks_same, moved
from vhsite.score.matching.shapes import find_likeness
from vhsite.score.matching.target import Target
from vhsite.score.matching.text_faults import judge_highlights, judge_reading, judge_text, rendering_of
from vhsite.score.matching.text_match import Drift, is_other_text, is_unread, match_text
from vhsite.score.matching.words import WordSpan, with_signs
from vhsite.source.banks import Line
from vhsite.source.elements import Element
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING


def match_lines(target: Target, capture: Capture) -> tuple[list[Pair], list[WordSpan]]:
    """A pair for each line of the source, judged if the page has words for it; and the words that say no line."""
    bank, page = target.bank, capture.pixels
    assert page is not None
    spans, strays = match_text(bank, capture.words)
    pairs = [
        Pair(text, None, weight, line=at)
        for at, (text, weight) in enumerate(zip(target.texts, target.weights, strict=True))
    ]
    overlays: dict[int, Overlay] = {}
    copies: list[tuple[Pixels, Pixels]] = []
    expected = Drift([(bank.lines[at].box, span.box) for at, span in spans.items()]).expected(
        [line.box for line in bank.lines]
    )
    for at, span in spans.items():
        line, pair = bank.lines[at], pairs[at]
        span = spans[at] = with_signs(span, line.text, capture.words)
        pair.page, pair.span = Element("text", span.box, text=span.text), span
        if not line.required:
            continue
        if target.texts[at].contrast < FINDING.edge_step or is_other_text(bank, line, span.text):
            judge_reading(pair, line, read=bank.was_read(line), unread=is_unread(bank, line, span.text))
            continue
        if copy := _copy_of(line, target.pixels, span, page, expected[at]):
            pair.is_copy = True
            pair.page, pair.drops = replace(pair.page, box=copy), (copy.y - line.box.y,) * 2
            copies.append((target.pixels[window(line.box, 1)], page[window(copy, 1)]))
            continue
        seen = overlays[at] = overlay(
            line,
            target.letterings[at],
            target.pixels,
            span,
            page,
            read=bank.was_read(line),
            unread=is_unread(bank, line, span.text),
        )
        pair.mismatch = seen.typical
        if not line.vertical:
            pair.drops = seen.drops[0], seen.drops[-1]
    rendering = rendering_of(list(overlays.values()), copies)
    for at, seen in overlays.items():
        line, span = bank.lines[at], spans[at]
        styles = [capture.elements[capture.words[word].element] for word in span.words] if capture.elements else []
        if not (line.vertical or capture.textless is None) and judge_highlights(
            pairs[at], seen, target.pixels, capture.textless
        ):
            judge_reading(pairs[at], line, read=bank.was_read(line), unread=is_unread(bank, line, span.text))
            continue
        judge_text(
            pairs[at],
            line,
            seen,
            rendering,
            partial(_is_copy, seen, target.pixels, page, (line.box.x - expected[at].x, line.box.y - expected[at].y)),
            (target.pixels, page),
            read=bank.was_read(line),
            unread=is_unread(bank, line, span.text),
            is_italic=any(style.italic for style in styles),
        )
        # Half a pixel's shift changes small letters about as much as a like typeface does.
        kinds = {fault.kind for fault, _ in pairs[at].charges}
        if kinds == {"typeface"} and _copy_of(line, target.pixels, span, page, expected[at], exactly=False):
            pairs[at].charges.clear()
        _judge_ends(pairs[at], line, seen, page)
        _judge_stretch(pairs[at], seen, styles[0].stretch if styles else 0)
    return pairs, strays


def _copy_of(
    line: Line, source: Pixels, span: WordSpan, page: Pixels, expected: Box, *, exactly: bool = True
) -> Box | None:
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
    if len(span.rows) > 1 or words.width > box.width + 2 * box.height:
        return None
    down = (box.y + box.bottom - words.y - words.bottom) / 2
    start, end = box.x - words.x, box.right - words.right
    for across in ((start + end) / 2, start, end)[: 3 if abs(start - end) > MATCHING.search_px else 1]:
        if here := copy_near(words, page, source, moved(words, round(across), round(down)), exactly=exactly):
            both, back = Box.around([box, here]), (words.x - here.x, words.y - here.y)
            if both == here or looks_same(source, both, page, moved(both, *back), exactly=exactly):
                return moved(box, *back)
    return None


def _is_copy(seen: Overlay, source: Pixels, page: Pixels, drift: tuple[float, float], word: int, exactly: bool) -> bool:
    """Whether the source shows one of the page's words, about as far along the line as the page has it."""
    ours, theirs = seen.source.boxes, seen.page.boxes
    if SEEING.like_font < seen.typical < SEEING.other_font and len(ours) > 2 and not seen.may_be_copy:
        return False
    moves = {(round(ours[at].x - theirs[at].x), -round(seen.drops[at])) for at in (0, word)} | {
        (round(drift[0]), round(drift[1]))
    }
    return any(copy_near(theirs[word], page, source, moved(theirs[word], *move), exactly=exactly) for move in moves)


def _judge_ends(pair: Pair, line: Line, seen: Overlay, page: Pixels) -> None:
    """Charge a line's start or end that has no words. A character or two may be an icon that the page draws."""
    assert pair.source and pair.page
    found, (head, tail) = Box.around(seen.source.boxes), seen.lacking
    if line.vertical or found.width >= line.box.width:
        return
    drawn = pair.page.box
    for text, box, across in (
        (line.text[:head], Box(line.box.x, found.y, found.x - line.box.x, found.height), drawn.x - found.x),
        (
            line.text[len(line.text) - tail :],
            Box(found.right, found.y, line.box.right - found.right, found.height),
            drawn.right - found.right,
        ),
    ):
        if box.width < FINDING.mark_least_px or not (text or seen.typical <= SEEING.like_font):
            continue
        there = page[window(moved(box, across, drawn.y - found.y)._replace(width=max(1, box.width - 2)))]
        is_short = len(key_of(text).letters) <= SEEING.icon_letters
        if not (is_short and there.size and np.ptp(there, axis=(0, 1)).max() >= FINDING.mark_contrast):
            said = (
                f"lacks the mark at its {'start' if box.x < found.x else 'end'}"
                if is_short
                else f"lacks {quoted(text.strip())}"
            )
            fault = pair.charge("missing text", box.width / line.box.width, said, "part")
            fault.expected = box
    pair.source = replace(pair.source, box=found)


def _judge_stretch(pair: Pair, seen: Overlay, stretch: float) -> None:
    """A transform may pull letters only so far as that gives them the shape of the source's."""
    ours, theirs = (max(box.height for box in side.boxes) for side in (seen.source, seen.page))
    distortion = min(seen.taller - seen.wider, math.log(theirs / ours) - seen.wider, key=abs)
    mended = max(0.0, abs(distortion - stretch) - abs(distortion))
    pair.charge(
        "stretched text",
        -math.expm1(-COSTS.stretch_cost * max(0, abs(stretch) - mended - SEEING.like_width)),
        "is pulled out of shape",
        "stretched",
    )
