"""Renames and links the faults that are a part of a text's change, or follow from its move."""

from __future__ import annotations

from collections.abc import Sequence

from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.pixels import common_colour, distance, window
from vhsite.score.matching.faults import PART_OF, Fault, Pair
from vhsite.source.elements import edges_of, shares_inside
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, SEEING


def trace_to_texts(pairs: Sequence[Pair], capture: Capture) -> None:
    """Takes pairs that are judged, with their layout. No cost changes."""
    texts = [(pair, pair.source.box, pair.page.box) for pair in pairs if pair.span and pair.source and pair.page]
    for pair in pairs:
        if (shape := pair.source or pair.page) and shape.kind == "rule" and not (pair.source and pair.page):
            for fault, _ in pair.charges:
                _name_overline(fault, shape.box, texts, is_drawn=not pair.source)
    for pair, expected, _ in texts:
        moves = [charge for charge in pair.charges if PART_OF[charge.fault.kind] == "layout"]
        for fault, _ in pair.charges:
            if not (fault.actual and _is_of_look(fault)) or fault.cause:
                continue
            if fault.way == "shapes" and _is_overprinted(pair, fault.actual, capture):
                fault.kind, fault.said = "illegible text", "runs into other text or shapes, and is hard to read"
            if moves and capture.textless is not None and _left_its_ground(capture.textless, expected, fault.actual):
                _turn_into_effect(fault, max(moves, key=lambda charge: charge.share).fault)


def _is_overprinted(pair: Pair, box: Box, capture: Capture) -> bool:
    """Whether much of a text's box on the page has other words in it, or no one ground."""
    own = set(pair.span.words if pair.span else ())
    others = edges_of([word.ink for at, word in enumerate(capture.words) if word.ink and at not in own])
    behind = None if capture.textless is None else capture.textless[window(box)]
    uneven = _share_unlike(behind, behind) if behind is not None else 0
    return max(float(shares_inside(box, others).sum()), uneven) > SEEING.other_ground_share


def _share_unlike(patch: Pixels, ground: Pixels) -> float:
    """The share of a patch that is far from the commonest colour of another."""
    if not (patch.size and ground.size):
        return 0.0
    return float((distance(patch, common_colour(ground)) > FINDING.mark_contrast).mean())


def _name_overline(fault: Fault, rule: Box, texts: Sequence[tuple[Pair, Box, Box]], *, is_drawn: bool) -> None:
    """A rule that only one side has is a style of the text that it runs just above."""
    for pair, expected, actual in texts:
        text = actual if is_drawn else expected
        is_within = text.x - text.height < rule.x and rule.right < text.right + text.height
        if is_within and rule.width > rule.height and 0 < text.y - rule.y <= SEEING.overline_height * text.height:
            fault.kind, fault.subject, fault.expected, fault.actual = "text style", pair.source, expected, actual
            fault.said = fault.way = "has an overline that the source's lacks" if is_drawn else "lacks its overline"
            return


def _is_of_look(fault: Fault) -> bool:
    return PART_OF[fault.kind] in ("type", "colour") or fault.way == "shapes" or fault.kind == "illegible text"


def _left_its_ground(textless: Pixels, expected: Box, actual: Box) -> bool:
    """Whether the page is even where a text should be, and partly of another colour where it is."""
    here, there = textless[window(expected)], textless[window(actual)]
    if not (here.size and there.size) or distance(there, here[0, 0]).max() <= FINDING.edge_step:
        return False
    return _share_unlike(here, here) < SEEING.other_ground_share < _share_unlike(there, here)


def _turn_into_effect(fault: Fault, move: Fault) -> None:
    """The layout may have taken the fault for the move's cause, so that link is cut."""
    root = move
    while root.cause and root.cause is not fault:
        root = root.cause
    root.cause, fault.cause = None, move
