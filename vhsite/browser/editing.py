"""Edits a frozen page's text, takes rows away, and notes what moves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vhsite.browser.tab import Tab
from vhsite.primitives.captures import Element, Word
from vhsite.primitives.edits import EditedPicture, Edits, Pair, TextRun
from vhsite.primitives.lines import are_level, grouped, word_lines
from vhsite.store.base import Box
from vhsite.store.pictures import ILLUSTRATION_WIDTH

MAX_RUNS = 4000
MAX_ADDED_LINES = 4
MAX_ROUNDS = 4
"""Of taking rows away."""
CLOSED_UP = 0.4
"""A row follows another if removing that one moves it by this share of a line."""

CHUNK = 512
"""So many runs at a time are held against all the others, which bounds the memory."""
BAND = 32
"""Words are looked up by the strip of this height that they lie in."""
NOWHERE = Box(-1e7, -1e7, 0, 0)


class Removal(NamedTuple):
    """Elements, by their index: one to take away, one to watch, and the nearest that holds both."""

    taken: int
    watched: int
    parent: int


async def try_edits(tab: Tab, words: Sequence[Word], elements: Sequence[Element], *, picture: bool) -> Edits:
    """Edit the page. It is of no further use afterwards."""
    inked = [number for number, word in enumerate(words) if word.ink]
    # Readings that stand over words are no lines of their own, unless they are most of the page.
    lines = [number for number in inked if not elements[words[number].block].annotates]
    seen = lines if 2 * len(lines) >= len(inked) else inked
    if not seen:
        return Edits()
    rows = await tab.call("readRuns", list({words[number].block for number in seen}), MAX_RUNS)
    runs = _visible_runs(rows, seen, words, elements)
    grown = await tab.call("editRuns", list(runs), _lines_to_add(runs))
    edited = [_edited(*each) for each in zip(runs.values(), grown["ends"], grown["moved"], strict=True)]
    rest = set(seen).difference(*(run.words for run in edited))
    edited += _other_text(sorted(rest), words, elements, grown["holders"])[: max(0, MAX_RUNS - len(edited))]
    # Removing a row can blank a canvas, so the picture comes first.
    shot = None
    if picture:
        jpeg, height = await tab.preview(ILLUSTRATION_WIDTH)
        shot = EditedPicture(jpeg, tab.width, height)
    is_turned = 2 * sum(len(run.text) for run in edited if _is_column(run)) > sum(len(run.text) for run in edited)
    edited = [_turned(run) for run in edited] if is_turned else edited
    below, beside = _neighbours(edited)
    closes_up = await _remove_rows(tab, edited, below, elements)
    return Edits(edited, below, beside, closes_up, [Box(*box) for box in grown["paint"]], is_turned, shot)


def _visible_runs(
    rows: list[list[Any]], seen: list[int], words: Sequence[Word], elements: Sequence[Element]
) -> dict[int, TextRun]:
    """The runs that have ink, by the browser's number for them."""
    bands = grouped(seen, lambda at: (words[at].block, int(words[at].box.y + words[at].box.height / 2) // BAND))
    runs = {}
    for index, (element, text, sides) in enumerate(rows):
        box, block = Box(*sides), elements[element].block
        rungs = range(int(max(0, box.y)) // BAND, int(min(box.bottom, 2**15)) // BAND + 1)
        near = (number for band in rungs for number in bands.get((block, band), ()))
        own = [n for n in near if box.overlap(words[n].box) > 0.6 * min(box.area, words[n].box.area)]
        if own and elements[element].can_paint:
            runs[index] = TextRun(text, element, block, tuple(sorted(own)), box, box)
    return runs


def _lines_to_add(runs: dict[int, TextRun]) -> list[tuple[int, int]]:
    """For each block, its last run and how many lines to put after it: half as many as it has."""
    added = []
    for numbers in grouped(runs, lambda number: runs[number].block).values():
        numbers.sort(key=lambda number: (runs[number].words[-1], number))
        boxes = [runs[number].box for number in numbers]
        lines = 1 + sum(not are_level(one, other) for one, other in pairwise(boxes))
        added.append((numbers[-1], min(MAX_ADDED_LINES, math.ceil(lines / 2))))
    return added


def _edited(run: TextRun, ends: list[list[float]] | None, moved: list[list[float] | None]) -> TextRun:
    grown, added = (Box(*box) if box else None for box in moved)
    short = (Box(*ends[0]), Box(*ends[1])) if ends else None
    return replace(run, grown=grown or run.box, added=added, short=short)


def _other_text(
    rest: Sequence[int], words: Sequence[Word], elements: Sequence[Element], grown: list[list[float]]
) -> list[TextRun]:
    """The text that no text node holds, such as a control's. It cannot be edited, and moves with its element."""
    found = []
    for line in word_lines(words, rest, 2):
        first = words[line[0]]
        box, before, after = Box.around(words[n].box for n in line), elements[first.element].box, grown[first.element]
        moved = box._replace(x=box.x + after[0] - before.x, y=box.y + after[1] - before.y)
        found.append(
            TextRun(" ".join(words[n].text for n in line), first.element, first.block, tuple(line), box, moved)
        )
    return found


async def _remove_rows(
    tab: Tab, runs: Sequence[TextRun], below: Sequence[Pair], elements: Sequence[Element]
) -> dict[Pair, bool]:
    """For the texts that made no room for the lines above them, whether they close up when that row goes."""
    lengthened = {run.block: run for run in runs if run.added}
    trials = {}
    for first, second in below:
        upper, lower = runs[first], runs[second]
        last = lengthened.get(upper.block)
        took_lines = last and last.added and last.added.bottom - last.grown.bottom > 1.5 * CLOSED_UP * last.box.height
        if upper.block == lower.block:
            continue
        if not (last and took_lines) or opening(last if last.box.y < lower.box.y else upper, lower) < -CLOSED_UP:
            trials[first, second] = removal_for(upper.element, lower.element, elements)
    rounds = _in_rounds({trial for trial in trials.values() if trial.taken != trial.parent}, elements)
    answers = await tab.call("removeRows", rounds) if rounds else []
    moved = {trial: far for each in zip(rounds, answers, strict=True) for trial, far in zip(*each, strict=True)}
    # Text that is not in a box of its own has no fixed height to blame. A trial that was left out proves nothing.
    return {
        (first, second): trial.taken != trial.parent
        and moved.get(trial, math.inf) >= CLOSED_UP * min(runs[first].box.height, runs[second].box.height)
        for (first, second), trial in trials.items()
    }


def opening(upper: TextRun, lower: TextRun) -> float:
    """How much the gap between two runs widened when lines were added, in heights of the upper one."""
    bottom = max(upper.grown.bottom, upper.added.bottom if upper.added else upper.grown.bottom)
    return (lower.grown.y - bottom - lower.box.y + upper.box.bottom) / max(upper.box.height, 1)


def ancestry(index: int, elements: Sequence[Element]) -> list[int]:
    """The element, then its ancestors."""
    chain = []
    while index >= 0:
        chain.append(index)
        index = elements[index].parent
    return chain


def removal_for(upper: int, lower: int, elements: Sequence[Element]) -> Removal:
    """The largest elements that hold one text without the other."""
    first, second = ancestry(upper, elements), ancestry(lower, elements)
    parent = 0
    while first and second and first[-1] == second[-1]:
        parent = first.pop()
        second.pop()
    return Removal(first[-1] if first else parent, second[-1] if second else parent, parent)


def _in_rounds(trials: set[Removal], elements: Sequence[Element]) -> list[list[Removal]]:
    """Groups in which nothing that is watched is taken away. Trials that fit into none are left out."""
    rounds: list[list[Removal]] = [[] for _ in range(MAX_ROUNDS)]
    taken: list[set[int]] = [set() for _ in rounds]
    needed: list[set[int]] = [set() for _ in rounds]
    for trial in sorted(trials, key=lambda trial: (-trial.parent, trial)):
        chain = ancestry(trial.watched, elements)
        for members, gone, kept in zip(rounds, taken, needed, strict=True):
            if trial.taken not in kept and gone.isdisjoint(chain):
                members.append(trial)
                gone.add(trial.taken)
                kept.update(chain)
                break
    return [members for members in rounds if members]


def _is_column(run: TextRun) -> bool:
    """Whether its text runs down the page."""
    return len(run.text) > 2 and run.box.height > 2 * run.box.width


def _turned(run: TextRun) -> TextRun:
    """With its text running across, and each line below the one before."""

    def turn(box: Box) -> Box:
        return Box(box.y, -box.right, box.height, box.width)

    short = run.short and (turn(run.short[0]), turn(run.short[1]))
    return replace(run, box=turn(run.box), grown=turn(run.grown), added=run.added and turn(run.added), short=short)


def _neighbours(runs: Sequence[TextRun]) -> tuple[list[Pair], list[Pair]]:
    """Each run with the nearest one below it, and with the nearest to its right. One at right angles has neither."""
    boxes = (NOWHERE if _is_column(run) else run.box for run in runs)
    sides = np.array([(box.x, box.y, box.right, box.bottom) for box in boxes], np.float32).reshape(-1, 4).T
    left, top, right, bottom = sides
    below, beside = [], []
    for start in range(0, len(runs), CHUNK):
        x, y, end, base = sides[:, start : start + CHUNK, None]
        height = np.minimum(base - y, bottom - top)
        is_under = (np.minimum(end, right) - np.maximum(x, left) > 1) & (top - base > -0.45 * height)
        is_level = np.minimum(base, bottom) - np.maximum(y, top) > 0.6 * height
        below += _nearest(start, top - base + left * 1e-4, is_under)
        beside += _nearest(start, left - end, is_level & (left > x) & (left - end > -0.5 * height))
    return below, beside


def _nearest(start: int, gaps: NDArray[np.float32], possible: NDArray[np.bool_]) -> list[Pair]:
    """For each row, numbered from `start`, the possible column with the least gap."""
    best = np.where(possible, gaps, np.inf).argmin(axis=1)
    return [(start + int(row), int(best[row])) for row in np.flatnonzero(possible.any(axis=1))]
