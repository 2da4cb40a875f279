"""Asks of neighbouring texts whether what holds between them in the picture still holds after an edit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from vhsite.browser.editing import CLOSED_UP, opening, removal_for
from vhsite.primitives.captures import Capture
from vhsite.primitives.edits import TextRun
from vhsite.primitives.lines import are_level
from vhsite.primitives.pixels import window
from vhsite.score.matching.faults import ramp
from vhsite.store.base import Box
from vhsite.thresholds.audit import AUDIT
from vhsite.thresholds.comparison import FINDING

Kind = Literal["paragraph", "hard break", "phrase", "centre", "stack", "row"]
EVIDENCE: dict[Kind, tuple[float, float]] = {
    "paragraph": (1.0, 1.0),
    "hard break": (0.0, 0.0),
    "phrase": (1.0, 0.2),
    "centre": (0.5, 0.5),
    "stack": (1.0, 0.0),
    "row": (0.7, 0.0),
}
"""What a relation weighs when it broke, and when it held. A forger can keep the others, but hardly a paragraph."""


class Relation(NamedTuple):
    kind: Kind
    runs: tuple[int, ...]
    holds: bool


def relations_of(capture: Capture) -> list[Relation]:
    return [*_paragraphs(capture), *_phrases(capture), *_centres(capture), *_stacks(capture)]


def placed(relations: Sequence[Relation], counted: Collection[int]) -> dict[int, float]:
    """How far each of the counted runs is placed line by line. One that no edit could test is like the rest."""
    evidence = [each for each in relations if any(run in counted for run in each.runs)]
    broken = sum(EVIDENCE[each.kind][0] for each in evidence if not each.holds)
    kept = sum(EVIDENCE[each.kind][1] for each in evidence if each.holds)
    by_chance = len(counted) / 100
    rate = broken / (broken + kept + by_chance + AUDIT.held_benefit)
    certainty = ramp(rate, AUDIT.held_rate_from, AUDIT.held_rate_to)
    certainty *= ramp(broken, AUDIT.broken_by_chance, 2 * AUDIT.broken_by_chance)
    rewrapped = {run for each in evidence if each.kind == "paragraph" and each.holds for run in each.runs}
    rewrapped -= {run for each in evidence if not each.holds for run in each.runs}
    return {run: certainty for run in counted if certainty and run not in rewrapped}


def gap_below(upper: TextRun, lower: TextRun) -> float:
    """In heights of the upper run."""
    return (lower.box.y - upper.box.bottom) / max(upper.box.height, 1)


def are_alike(capture: Capture, one: TextRun, other: TextRun) -> bool:
    """Whether two runs have about one size, weight, slant and colour."""
    first, second = capture.elements[one.element], capture.elements[other.element]
    colours = (capture.words[run.words[0]].colour or () for run in (one, other))
    return (
        (first.bold, first.italic) == (second.bold, second.italic)
        and abs(first.font_size - second.font_size) <= 3 * AUDIT.alike_size * first.font_size
        and all(abs(a - b) <= 2 * AUDIT.alike_colour for a, b in zip(*colours, strict=False))
    )


def _middle(box: Box) -> float:
    return box.x + box.width / 2


def _paragraphs(capture: Capture) -> Iterator[Relation]:
    """For lines that read on from each other, whether they rewrap when their words are cut short.

    If they do not, the author broke them, unless each was brought to its place on its own.
    """
    edits, runs = capture.edits, capture.edits.runs
    before = {right: runs[left] for left, right in edits.beside}
    for first, second in edits.below:
        upper, lower = runs[first], runs[second]
        if gap_below(upper, lower) > 2 * AUDIT.tight_lines:
            continue
        if upper.short and lower.short and are_level(upper.short[1], lower.short[0]):
            yield Relation("paragraph", (first, second), holds=True)
        elif (upper.element != lower.element or upper.short) and _reads_on(capture, upper, lower):
            # The cells of a table have their rows beside them.
            in_rows = all(
                at in before and abs(before[at].box.bottom - runs[at].box.bottom) <= AUDIT.aligned_px
                for at in (first, second)
            )
            has_moved = _anchor(lower) is None or (upper.short and not are_level(*upper.short))
            if in_rows or (upper.block == lower.block and has_moved):
                continue
            around = removal_for(upper.element, lower.element, capture.elements).parent
            apart = upper.element != lower.element and min(_lead(capture, run, around) for run in (upper, lower))
            # Blocks that follow each other with no gap may share an indent.
            gap = capture.elements[lower.block].box.y - capture.elements[upper.block].box.bottom
            free = AUDIT.alike_px if gap else AUDIT.near_lines * upper.box.height
            yield Relation("paragraph" if apart > free else "hard break", (first, second), holds=False)


def _anchor(run: TextRun) -> float | None:
    """Which point of a run stayed when its words were cut short: 0 for its left, 0.5 or 1. None if none did."""
    if not run.short:
        return 0
    short = run.short[0]
    moves = {at: abs(short.x + at * short.width - run.box.x - at * run.box.width) for at in (0, 0.5, 1)}
    return next((at for at, move in moves.items() if move <= AUDIT.aligned_px), None)


def _reads_on(capture: Capture, upper: TextRun, lower: TextRun) -> bool:
    """Whether they look like two lines of a paragraph: alike, aligned, too full for the next word, with no bullet."""
    a, b, words = upper.box, lower.box, capture.words
    aligned = min(abs(a.x - b.x), abs(_middle(a) - _middle(b)), abs(a.right - b.right)) <= AUDIT.alike_px
    is_long = a.width > 2 * AUDIT.label_words * a.height and len(upper.words) >= min(AUDIT.label_words, 3)
    is_full = a.width + words[lower.words[0]].box.width + a.height / 2 > b.width
    if not (aligned and is_long and is_full and gap_below(upper, lower) < AUDIT.tight_lines):
        return False
    assert capture.pixels is not None
    margin = capture.pixels[window(Box(b.x - 2 * b.height, b.y + 2, 2 * b.height - 2, b.height - 4))]
    has_bullet = margin.size and np.ptp(margin, axis=0).max() >= FINDING.mark_contrast
    return are_alike(capture, upper, lower) and not (has_bullet and not capture.edits.is_turned)


def _lead(capture: Capture, run: TextRun, around: int) -> float:
    """How far a run lies from where an element around it would set it."""
    if capture.edits.is_turned:
        return 0
    anchor, outer = _anchor(run), capture.elements[around]
    left, right = outer.box.x + outer.insets[0], outer.box.right - outer.insets[1]
    points = (0, 0.5, 1) if anchor is None else (anchor,)
    return min(abs(run.box.x + at * run.box.width - left - at * (right - left)) for at in points)


def _phrases(capture: Capture) -> Iterator[Relation]:
    """For runs that are a space apart, whether they stay so when their words are cut short."""
    runs = capture.edits.runs
    for pair in capture.edits.beside:
        left, right = (runs[number] for number in pair)
        gap = right.box.x - left.box.right
        if left.short and right.short and gap < AUDIT.tight_lines * min(left.box.height, right.box.height):
            end, start = left.short[1], right.short[0]
            lost = left.box.width - end.width
            if lost > left.box.height / 2 and are_level(end, start):
                if start.x - end.right - gap < lost / 2:
                    yield Relation("phrase", pair, holds=True)
                elif _anchor(right) is not None and not _fills_a_cell(capture, left):
                    yield Relation("phrase", pair, holds=False)


def _fills_a_cell(capture: Capture, run: TextRun) -> bool:
    """Whether the room after it is its block's padding, or the block is wide for the sake of other lines."""
    block = capture.elements[run.block]
    return block.insets[1] > 0 or block.box.height > 2 * run.box.height


def _centres(capture: Capture) -> Iterator[Relation]:
    """For lines that are centred on each other or on the page, whether they stay so."""
    runs, centre = capture.edits.runs, capture.render.width / 2
    groups: list[tuple[int, ...]] = [
        (first, second)
        for first, second in capture.edits.below
        if runs[first].block != runs[second].block
        and abs(_middle(runs[first].box) - _middle(runs[second].box)) <= AUDIT.aligned_px
        and abs(runs[first].box.x - runs[second].box.x) > runs[first].box.height / 2
        and gap_below(runs[first], runs[second]) < AUDIT.near_lines
    ]
    # Like cards repeat one coincidence.
    groups = list({tuple(round(runs[number].box.width) for number in group): group for group in groups}.values())
    groups += [
        (number,)
        for number, run in enumerate(runs)
        if abs(_middle(run.box) - centre) <= AUDIT.aligned_px and run.box.width < centre
    ]
    for group in groups:
        anchors = {_anchor(runs[number]) if runs[number].short else None for number in group}
        if anchors in ({0}, {0.5}):
            yield Relation("centre", group, holds=anchors == {0.5})


def _stacks(capture: Capture) -> Iterator[Relation]:
    """For a line that lies close under another, whether it stays so when all texts grow.

    If most rows have a fixed height that few others share, each of those is a broken `row`.
    """
    edits, runs = capture.edits, capture.edits.runs
    stacked = [(a, b) for a, b in edits.below if runs[a].block != runs[b].block and runs[a].added]
    mates = {a: b for pair in edits.beside for a, b in (pair, pair[::-1]) if runs[a].box.y == runs[b].box.y}
    pitches = Counter(round(runs[b].box.y - runs[a].box.y) for a, b in stacked)
    fixed = [pair for pair in stacked if edits.closes_up.get(pair)]
    for first, second in stacked:
        upper, lower = runs[first], runs[second]
        if gap_below(upper, lower) < 2 * AUDIT.tight_lines and abs(upper.box.x - lower.box.x) <= AUDIT.alike_px:
            is_torn = opening(upper, lower) > 2 * CLOSED_UP and not (first in mates and second in mates)
            yield Relation("stack", (first, second), holds=not is_torn)
    fitted = [(a, b) for a, b in fixed if pitches[round(runs[b].box.y - runs[a].box.y)] <= 2]
    if 4 * len(fixed) > 3 * len(stacked) and 2 * len(fitted) > len(stacked):
        yield from (Relation("row", pair, holds=False) for pair in fitted)
