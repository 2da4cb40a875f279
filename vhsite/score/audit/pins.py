"""Finds the boxes that are not drawn where the flow puts them, and tells a page of them from overlays and figures."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vhsite.browser.editing import ancestry, removal_for
from vhsite.primitives.captures import Capture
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
    capture, runs = match.capture, match.capture.edits.runs
    unmoved = list(_unmoved(capture))
    found = {pin.element: pin for pin in sorted([*_shifted(capture), *unmoved], key=lambda pin: pin.points)}
    held: dict[int, list[int]] = defaultdict(list)
    for number, run in enumerate(runs):
        for element in found.keys() & ancestry(run.element, capture.elements):
            held[element].append(number)
    weights = {element: sum(counted.get(run, 0) for run in numbers) for element, numbers in held.items()}
    stages: dict[int, list[Pin]] = defaultdict(list)
    for pin in found.values():
        if weights.get(pin.element):
            stages[pin.stage].append(pin)
    pins: list[Pin] = []
    figures, in_figures = [], set()
    for stage, on_it in stages.items():
        labels = {number for pin in on_it for number in held[pin.element]}
        around = Box.around([capture.elements[stage].box, *(runs[number].box for number in labels)])
        if len(on_it) >= AUDIT.like_cards and is_figure(match, around, [(runs[n].text, runs[n].box) for n in labels]):
            figures.append(around)
            in_figures |= labels
        else:
            pins += _without_cards(capture, on_it, held)
    # Like cards have their badges and captions in like places, which are one decision.
    # So is one shift of many boxes, as long as they still follow the flow.
    shifted_only = found.keys() - {pin.element for pin in unmoved}
    places = {
        pin: tuple(map(round, capture.elements[pin.element].shift))
        if pin.element in shifted_only
        else _place(capture, pin, runs[held[pin.element][0]].box)
        for pin in pins
    }
    points = {places[pin]: pin.points for pin in pins}
    largest = {places[pin]: weights[pin.element] for pin in sorted(pins, key=lambda pin: weights[pin.element])}
    by_stage: Counter[int] = Counter()
    for pin in {(pin.stage, places[pin]): pin for pin in pins}.values():
        by_stage[pin.stage] += pin.points
    each, sizes = np.array(list(points.values())), np.array([largest[place] for place in points])
    certainty: dict[int, float] = {}
    culprits: dict[int, int] = {}
    for pin in sorted(pins, reverse=True):
        many = max(by_stage[pin.stage], each[sizes * AUDIT.comparable_pins >= weights[pin.element]].sum())
        for number in held[pin.element]:
            if (part := ramp(many, AUDIT.pins_from, AUDIT.pins_to)) > certainty.get(number, 0):
                certainty[number], culprits[number] = part, pin.element
    share = sum(part * counted.get(run, 0) for run, part in certainty.items()) / max(1, sum(counted.values()))
    whole = ramp(share, AUDIT.pinned_from, AUDIT.pinned_to)
    stuck = {run for pair, closes in capture.edits.closes_up.items() if not closes for run in pair}
    stuck &= {run for pin in found.values() if pin.points > 1 for run in held[pin.element]}
    certainty = {run: part * whole for run, part in certainty.items() if whole}
    return Pinning(
        {run for numbers in held.values() for run in numbers},
        stuck - in_figures,
        certainty,
        culprits,
        figures,
        in_figures,
    )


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
        closes, gap = edits.closes_up.get(pair), gap_below(upper, lower)
        if upper.block == lower.block and not (elements[upper.element].pinned and elements[lower.element].pinned):
            continue
        taken, watched, parent = removal_for(upper.element, lower.element, elements)
        is_near = gap < AUDIT.near_lines
        boxes = [
            box
            for run in (upper, lower)
            for box in [at for at in ancestry(run.element, elements) if at > parent and elements[at].pinned][-1:]
        ]
        if closes is not False:
            # It made room or closed up. A chain of anchors does so too.
            in_rows = elements[taken].box.overlap(upper.box) or elements[watched].box.overlap(lower.box)
            boxes = boxes if boxes == [taken, watched] or (len(boxes) == 2 and not in_rows) else []
        elif not boxes and elements[upper.element].origin != "control":
            is_like = elements[taken].box.height <= 2 * elements[watched].box.height + upper.box.height
            boxes = [box for box in [watched, taken][: 1 + is_like] if box != parent]
        points = 1 + is_near + (gap < AUDIT.tight_lines and are_alike(capture, upper, lower))
        yield from (Pin(box, _stage(capture, parent), points) for box in boxes)


def _place(capture: Capture, pin: Pin, text: Box) -> tuple[int, ...]:
    """How far a box's first text lies from the nearest corner of the box's parent."""
    around = capture.elements[max(0, capture.elements[pin.element].parent)].box
    across = min(text.x - around.x, text.right - around.right, key=abs)
    down = min(text.y - around.y, text.bottom - around.bottom, key=abs)
    return round(across), round(down)


def _without_cards(capture: Capture, pins: list[Pin], held: Mapping[int, list[int]]) -> list[Pin]:
    """Leave out like cards, and like rows that touch. Walls, calendars and long lists are built so."""
    runs = capture.edits.runs
    kinds: dict[tuple[int, float], list[Pin]] = defaultdict(list)
    for pin in pins:
        first = capture.elements[runs[held[pin.element][0]].element]
        kinds[round(capture.elements[pin.element].box.width), first.font_size].append(pin)
    excused: set[Pin] = set()
    for alike in kinds.values():
        boxes = {pin: capture.elements[pin.element].box for pin in alike}
        rows = {(round(box.y), round(box.height)) for box in boxes.values()}
        cards = [
            pin
            for pin, box in boxes.items()
            if box.height > (1 + AUDIT.tight_lines) * runs[held[pin.element][0]].box.height
            and box.overlap(runs[held[pin.element][0]].box)
            and (
                {(round(box.y + way * box.height), round(box.height)) for way in (-1, 1)} & rows or _shows(capture, box)
            )
        ]
        excused.update(cards if len(cards) >= AUDIT.like_cards else ())
    # The hours of a calendar stand beside its cards.
    ticks = (pin for pin in pins if sum(len(runs[run].text) for run in held[pin.element]) <= AUDIT.tick_letters)
    excused.update(ticks if excused else ())
    return [pin for pin in pins if pin not in excused]


def _shows(capture: Capture, box: Box) -> bool:
    """Whether the page has an edge on most sides of a box."""
    assert capture.textless is not None
    across = side_profiles(capture.textless, box)[:, INSIDE - 3 : INSIDE + 3]
    return int((np.ptp(across, axis=1).max(axis=1) > FINDING.edge_step).sum()) > 2
