"""Finds the boxes that are not drawn where the flow puts them, and tells a page of them from overlays and figures."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vhsite.browser.editing import Removal, ancestry, removal_for
from vhsite.primitives.captures import Capture, Element
from vhsite.primitives.edits import TextRun
from vhsite.primitives.lines import grouped
from vhsite.score.audit.look import is_figure
from vhsite.score.audit.relations import are_alike, gap_below
from vhsite.score.matching.faults import ramp
from vhsite.score.matching.match import Match
from vhsite.source.elements import INSIDE, side_profiles
from vhsite.store.base import Box
from vhsite.thresholds.audit import AUDIT
from vhsite.thresholds.comparison import FINDING


class Pin(NamedTuple):
    """A box that stays where it was put. Elements are named by their index."""

    element: int
    stage: int
    """The element in the flow that it is placed in."""
    points: int


@dataclass(frozen=True)
class Pinning:
    held: set[int]
    """The runs in any pinned box."""
    stuck: set[int]
    """The runs that an edit drives into each other, whatever the excuse."""
    certainty: dict[int, float]
    """How far each run counts as pinned."""
    culprits: dict[int, int]
    """The element that pins each of those."""
    figures: list[Box]
    """The charts and maps, whose labels may be pinned."""
    in_figures: set[int]
    """The runs of those labels."""


def find_pins(match: Match, counted: Mapping[int, float]) -> Pinning:
    """`counted` has the weight of each run that is evidence."""
    capture, unmoved = match.capture, list(_unmoved(match.capture))
    found = {pin.element: pin for pin in sorted([*_shifted(capture), *unmoved], key=lambda pin: pin.points)}
    held: dict[int, list[int]] = defaultdict(list)
    for number, run in enumerate(capture.edits.runs):
        for element in found.keys() & ancestry(run.element, capture.elements):
            held[element].append(number)
    weights = {pin: sum(counted.get(run, 0) for run in held[pin.element]) for pin in found.values()}
    pins, figures, in_figures = _without_figures(match, [pin for pin in weights if weights[pin]], held)
    # Like cards have their badges and captions in like places, which are one decision.
    # So is one shift of many boxes, as long as they still follow the flow.
    shifted_only = found.keys() - {pin.element for pin in unmoved}
    places = {
        pin: tuple(map(round, capture.elements[pin.element].shift))
        if pin.element in shifted_only
        else _place(capture, pin, capture.edits.runs[held[pin.element][0]].box)
        for pin in pins
    }
    certainty: dict[int, float] = {}
    culprits: dict[int, int] = {}
    for pin, part in _among_many(places, weights):
        for number in held[pin.element]:
            if part > certainty.get(number, 0):
                certainty[number], culprits[number] = part, pin.element
    share = sum(part * counted.get(run, 0) for run, part in certainty.items()) / max(1, sum(counted.values()))
    whole = ramp(share, AUDIT.pinned_from, AUDIT.pinned_to)
    certainty = {run: part * whole for run, part in certainty.items() if whole}
    stuck = {run for pair, closes in capture.edits.closes_up.items() if not closes for run in pair}
    stuck &= {run for pin in found.values() if pin.points > 1 for run in held[pin.element]}
    return Pinning(set().union(*held.values()), stuck - in_figures, certainty, culprits, figures, in_figures)


def _without_figures(
    match: Match, pins: list[Pin], held: Mapping[int, list[int]]
) -> tuple[list[Pin], list[Box], set[int]]:
    """The pins that are neither like cards nor the labels of a figure; the figures' boxes; the runs of their labels."""
    capture, runs = match.capture, match.capture.edits.runs
    left, figures, in_figures = [], [], set()
    for stage, on_it in grouped(pins, lambda pin: pin.stage).items():
        labels = {number for pin in on_it for number in held[pin.element]}
        around = Box.around([capture.elements[stage].box, *(runs[number].box for number in labels)])
        if len(on_it) >= AUDIT.like_cards and is_figure(match, around, [(runs[n].text, runs[n].box) for n in labels]):
            figures.append(around)
            in_figures |= labels
        else:
            left += _without_cards(capture, on_it, held)
    return left, figures, in_figures


def _among_many(places: Mapping[Pin, tuple[int, ...]], weights: Mapping[Pin, float]) -> Iterator[tuple[Pin, float]]:
    """How far each pin is one of many, 0 to 1, the innermost first. Pins in one place count once.

    It is counted with those on its stage, or with all that hold a comparable amount of text.
    """
    by_stage: Counter[int] = Counter()
    for pin in {(pin.stage, place): pin for pin, place in places.items()}.values():
        by_stage[pin.stage] += pin.points
    alike = grouped(places, places.__getitem__).values()
    points = np.array([pins[-1].points for pins in alike])
    largest = np.array([max(weights[pin] for pin in pins) for pins in alike])
    for pin in sorted(places, reverse=True):
        comparable = points[largest * AUDIT.comparable_pins >= weights[pin]].sum()
        yield pin, ramp(max(by_stage[pin.stage], comparable), AUDIT.pins_from, AUDIT.pins_to)


def _stage(capture: Capture, parent: int) -> int:
    return next((at for at in ancestry(parent, capture.elements) if not capture.elements[at].pinned), 0)


def _shifted(capture: Capture) -> Iterator[Pin]:
    """The boxes that are drawn away from their place in the flow."""
    for index, element in enumerate(capture.elements):
        if max(map(abs, element.shift)) > AUDIT.shift_px:
            yield Pin(index, _stage(capture, element.parent), 2)


def _unmoved(capture: Capture) -> Iterator[Pin]:
    """The boxes that do not follow an edit of the text above them."""
    elements, edits = capture.elements, capture.edits
    for pair in edits.below:
        upper, lower = (edits.runs[number] for number in pair)
        if upper.block == lower.block and not (elements[upper.element].pinned and elements[lower.element].pinned):
            continue
        rows, gap = removal_for(upper.element, lower.element, elements), gap_below(upper, lower)
        blame = _anchored if edits.closes_up.get(pair, True) else _immovable
        points = 1 + (gap < AUDIT.near_lines) + (gap < AUDIT.tight_lines and are_alike(capture, upper, lower))
        yield from (Pin(box, _stage(capture, rows.parent), points) for box in blame(elements, upper, lower, rows))


def _out_of_flow(elements: Sequence[Element], upper: TextRun, lower: TextRun, parent: int) -> list[int]:
    """For each of two texts that has one, its outermost box inside `parent` that is outside the flow."""
    chains = (ancestry(run.element, elements) for run in (upper, lower))
    return [box for chain in chains for box in [at for at in chain if at > parent and elements[at].pinned][-1:]]


def _anchored(elements: Sequence[Element], upper: TextRun, lower: TextRun, rows: Removal) -> list[int]:
    """The pinned boxes of two texts that followed an edit, as a chain of anchors does. Texts in real rows have none."""
    boxes = _out_of_flow(elements, upper, lower, rows.parent)
    in_rows = elements[rows.taken].box.overlap(upper.box) or elements[rows.watched].box.overlap(lower.box)
    return boxes if boxes == [rows.taken, rows.watched] or (len(boxes) == 2 and not in_rows) else []


def _immovable(elements: Sequence[Element], upper: TextRun, lower: TextRun, rows: Removal) -> list[int]:
    """The boxes to blame when the lower text neither made room nor closed up: those outside the flow, or the rows."""
    if (boxes := _out_of_flow(elements, upper, lower, rows.parent)) or elements[upper.element].origin == "control":
        return boxes
    is_like = elements[rows.taken].box.height <= 2 * elements[rows.watched].box.height + upper.box.height
    return [box for box in ([rows.watched, rows.taken] if is_like else [rows.watched]) if box != rows.parent]


def _place(capture: Capture, pin: Pin, text: Box) -> tuple[int, ...]:
    """How far a box's first text lies from the nearest corner of the box's parent."""
    around = capture.elements[max(0, capture.elements[pin.element].parent)].box
    across = min(text.x - around.x, text.right - around.right, key=abs)
    down = min(text.y - around.y, text.bottom - around.bottom, key=abs)
    return round(across), round(down)


def _without_cards(capture: Capture, pins: list[Pin], held: Mapping[int, list[int]]) -> list[Pin]:
    """Leave out like cards, and like rows that touch. Walls, calendars and long lists are built so."""
    elements, runs = capture.elements, capture.edits.runs
    first = {pin: runs[held[pin.element][0]] for pin in pins}
    kinds = grouped(pins, lambda pin: (round(elements[pin.element].box.width), elements[first[pin].element].font_size))
    excused: set[Pin] = set()
    for alike in kinds.values():
        rows = {(round(box.y), round(box.height)) for box in (elements[pin.element].box for pin in alike)}
        cards = [pin for pin in alike if _is_card(capture, elements[pin.element].box, first[pin].box, rows)]
        excused.update(cards if len(cards) >= AUDIT.like_cards else ())
    # The hours of a calendar stand beside its cards.
    ticks = (pin for pin in pins if sum(len(runs[run].text) for run in held[pin.element]) <= AUDIT.tick_letters)
    excused.update(ticks if excused else ())
    return [pin for pin in pins if pin not in excused]


def _is_card(capture: Capture, box: Box, text: Box, rows: set[tuple[int, int]]) -> bool:
    """Whether a box is roomier than its first text, and touches one of the like `rows` or shows most of its sides."""
    if box.height <= (1 + AUDIT.tight_lines) * text.height or not box.overlap(text):
        return False
    if any((round(box.y + way * box.height), round(box.height)) in rows for way in (-1, 1)):
        return True
    assert capture.textless is not None
    across = side_profiles(capture.textless, box)[:, INSIDE - 3 : INSIDE + 3]
    return int((np.ptp(across, axis=1).max(axis=1) > FINDING.edge_step).sum()) > 2
