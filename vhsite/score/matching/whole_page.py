"""Finds that a page is shifted or scaled as a whole, and makes that the cause of all that follows from it.

This changes no cost: it only gathers faults into one loss.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.score.matching.faults import PART_OF, Fault, Pair
from vhsite.score.matching.patches import copy_near
from vhsite.score.matching.shapes import places_of
from vhsite.score.matching.text_match import Drift
from vhsite.source.elements import Element, Values, at_edges, edges_of
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, GROUPING, SEEING


class _Transform(NamedTuple):
    """A point of the source lies on the page at `scale` times its place, plus `shift`."""

    scale: float
    shift: Values
    fault: Fault
    is_exact: bool = False
    """It is scaled so evenly that its elements may be copies of the source's at another size."""

    def of(self, box: Box) -> Box:
        x, y, width, height = (self.scale * each for each in box)
        return Box(x + self.shift[0], y + self.shift[1], width, height)


def name_whole_page(pairs: Sequence[Pair], of_page: Sequence[Fault], source: Pixels, page: Pixels) -> None:
    """Give faults their cause if the page is shifted or scaled. `of_page` are those of its size and large areas."""
    paired = [pair for pair in pairs if pair.source and pair.page and pair.weight]
    lines = [pair for pair in paired if pair.span and len(pair.span.rows) == 1]
    if len(lines) < GROUPING.whole_lines:
        return
    inner = [pair for pair in paired if not (pair.span or at_edges(pair.sides[0].box, source).any())]
    if not (found := _scaled(lines) or _shifted(lines, inner)):
        return
    frame, drawn = Box(0, 0, *source.shape[1::-1]), Box(0, 0, *page.shape[1::-1])
    alike = set(_alike_at_scale(pairs, lines, found.scale, source, page)) if found.is_exact else set()
    for pair in pairs:
        ours, theirs = (side.box if side else None for side in (pair.source, pair.page))
        # What the move takes off the page is cut off, and what it bares is no work of the page's.
        is_cut = ours and drawn.overlap(place := found.of(ours)) < place.area - min(place[2:]) * SEEING.same_drift_px
        is_bared = theirs and not (ours or pair.span) and found.of(frame).overlap(theirs) < theirs.area / 2
        has_gone_along = bool(pair.charges and ours and theirs and _has_gone_along(pair, found, source, page))
        for fault, _ in pair.charges:
            is_own = fault.subject is pair.source and has_gone_along and _follows(fault, pair, found)
            if (
                is_own
                or (pair in alike and PART_OF[fault.kind] != "layout")
                or ((is_cut or is_bared) and PART_OF[fault.kind] in ("content", "graphics"))
            ):
                fault.cause, fault.is_pushed = found.fault, False
    for fault in of_page:
        if fault.kind == "page size" and fault.actual:
            axis = fault.way in ("short", "tall")
            expected = edges_of([found.of(frame)])[0, 2 + axis] - frame[2 + axis]
            if abs(drawn[2 + axis] - frame[2 + axis]) <= (1 + SEEING.explained_share) * abs(expected) + 1:
                fault.cause = found.fault


def _edges(pairs: Sequence[Pair]) -> tuple[Values, Values]:
    return edges_of([pair.sides[0].box for pair in pairs]), edges_of([pair.sides[1].box for pair in pairs])


def _middles(edges: Values) -> Values:
    return (edges[:, :2] + edges[:, 2:]) / 2


def _is_about(ratios: Values | float, scale: float) -> Values:
    """Whether each ratio of sizes is about the page's."""
    slack = SEEING.same_width + SEEING.explained_share * abs(math.log(scale))
    return np.asarray(np.abs(np.log(np.maximum(ratios, 1e-3) / scale)) <= slack)


def _scaled(lines: Sequence[Pair]) -> _Transform | None:
    """Most lines are longer or shorter by one factor, and so are the distances between them down the page."""
    ours, theirs = _edges(lines)
    ratios = (theirs[:, 2] - theirs[:, 0]) / np.maximum(ours[:, 2] - ours[:, 0], 1)
    scale = max(float(np.median(ratios)), 1e-3)
    if abs(math.log(scale)) <= SEEING.same_size or _is_about(ratios, scale).mean() < GROUPING.scaled_share:
        return None
    # Another typeface makes lines longer too, but no higher.
    higher = np.median((theirs[:, 3] - theirs[:, 1]) / np.maximum(ours[:, 3] - ours[:, 1], 1))
    is_other_font = np.median([line.mismatch for line in lines]) > SEEING.like_font
    if (
        is_other_font
        and abs(scale - 1) < SEEING.font_size_share
        and (higher - 1) / (scale - 1) < SEEING.explained_share
    ):
        return None
    downwards, half = np.argsort(ours[:, 1], kind="stable"), len(lines) // 2
    apart = [_middles(side)[downwards[-half:], 1] - _middles(side)[downwards[:half], 1] for side in (ours, theirs)]
    if not _is_about(float(np.median(apart[1] / np.maximum(apart[0], 1))), scale):
        return None
    typical = np.abs(np.log(np.maximum(ratios, 1e-3) / scale)) <= SEEING.same_width
    is_exact = bool(typical.mean() >= GROUPING.scaled_share)
    is_resized = np.array([any(fault.kind == "text size" for fault, _ in line.charges) for line in lines])
    example = lines[int(np.argmax((ours[:, 2] - ours[:, 0]) * (typical + 1e-3) * (is_resized + 1e-2)))]
    said = f"is {abs(scale - 1):.0%} too {'large' if scale > 1 else 'small'}"
    said += ": most of the page is drawn at that scale" if is_exact else ", like most of the page's text and spacing"
    fault = example.charge("text size", 0, said, "page", (100 * math.log(scale),))
    return _Transform(scale, np.median(_middles(theirs) - scale * _middles(ours), axis=0), fault, is_exact)


def _shifted(lines: Sequence[Pair], shapes: Sequence[Pair]) -> _Transform | None:
    """Nearly all elements have moved by one distance, and so has the first."""
    ours, theirs = _edges([*lines, *shapes])
    moves = _middles(theirs) - _middles(ours)
    shift = np.median(moves, axis=0)
    agree = np.abs(moves - shift).max(axis=1) <= SEEING.same_drift_px
    ways = [
        f"{abs(move):.0f} px too {words[move > 0]}"
        for move, words in zip(shift.tolist(), (("far left", "far right"), ("high", "low")), strict=True)
        if abs(move) > SEEING.same_drift_px
    ]
    if not (ways and agree.mean() >= GROUPING.shifted_share and agree[ours[:, 1].argmin()]):
        return None
    example = lines[int(np.argmin(np.where(agree, ours[:, 1], np.inf)[: len(lines)]))]
    said = f"lies {' and '.join(ways)}, as does the rest of the page"
    return _Transform(1.0, shift, example.charge("misplaced text", 0, said, "page", (max(shift.tolist(), key=abs),)))


def _alike_at_scale(
    pairs: Sequence[Pair], lines: Sequence[Pair], scale: float, source: Pixels, page: Pixels
) -> Iterator[Pair]:
    """The faulted elements that both pictures show alike, once the larger picture is reduced to the smaller."""
    factors = min(scale, 1), min(1 / scale, 1)
    small = [
        np.asarray(cv2.resize(each, None, fx=by, fy=by, interpolation=cv2.INTER_AREA), np.uint8)
        for each, by in zip((source, page), factors, strict=True)
    ]

    def reduced(element: Element, at: int) -> Box:
        return Box(*(factors[at] * each for each in element.box))

    for at in (0, 1):
        drift = Drift([(reduced(line.sides[at], at), reduced(line.sides[1 - at], 1 - at)) for line in lines])
        faulted = [
            (pair, reduced(side, at))
            for pair in pairs
            if (side := (pair.source, None if pair.source else pair.page)[at])
            and any(not fault.cause and PART_OF[fault.kind] != "layout" for fault, _ in pair.charges)
        ]
        for (pair, box), moves in zip(faulted, drift.moves([box for _, box in faulted]), strict=True):
            places = [reduced(pair.page, 1)] if pair.source and pair.page else []
            if any(copy_near(box, small[at], small[1 - at], place) for place in places + places_of(box, moves)):
                yield pair


def _has_gone_along(pair: Pair, found: _Transform, source: Pixels, page: Pixels) -> bool:
    """Whether each edge of an element is where the transform may take it, or is held by the picture's edge.

    On a zoomed page an element may keep to the start of the window, to its end or to anything between.
    """
    ours, theirs = (side.box for side in pair.sides)
    off = (edges_of([theirs]) - found.scale * edges_of([ours]))[0]
    anchors = [found.shift]
    if found.scale != 1:
        anchors += [np.zeros(2), (1 - found.scale) * np.array(source.shape[1::-1], float)]
    least, most = np.tile(np.min(anchors, axis=0), 2), np.tile(np.max(anchors, axis=0), 2)
    slack = FINDING.border_px + SEEING.explained_share * (most - least)
    is_held = (at_edges(ours, source) | at_edges(theirs, page))[[2, 0, 3, 1]]
    return bool((is_held | ((least - slack <= off) & (off <= most + slack))).all())


def _follows(fault: Fault, pair: Pair, found: _Transform) -> bool:
    """Whether the transform explains a fault of an element that has gone along with it."""
    if PART_OF[fault.kind] == "layout":
        return True
    ours, theirs = (side.box for side in pair.sides)
    is_wrapped = pair.span is not None and len(pair.span.rows) > 1
    if found.scale == 1 or not (is_wrapped or _is_about(theirs.width / max(ours.width, 1), found.scale)):
        return False
    is_same_font = pair.mismatch <= SEEING.plain_font
    return fault.kind == "text size" or (fault.kind in ("typeface", "text weight") and is_same_font)
