"""Traces each move and each change of size to the fault that explains it. This changes no cost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from vhsite.primitives.lines import are_level, gap_between
from vhsite.score.matching.faults import PART_OF, Fault, Pair
from vhsite.score.matching.layout import Block, Edge
from vhsite.score.matching.picture_faults import REDRAWN
from vhsite.thresholds.comparison import COSTS, FINDING, SEEING


def name_causes(blocks: Sequence[Block], edges: Sequence[Edge], pairs: Sequence[Pair]) -> None:
    """Link each move and each change of size to the fault that explains it, if one does."""
    own = {block: fault for block in blocks if (fault := _own_fault(block))}
    sized = {
        block: fault
        for block in blocks
        for fault, axis, _ in block.effects
        if fault.kind == "graphic size" and axis == 0
    }
    grown = [
        (abs(block.actual.width - block.expected.width), block, fault)
        for block, fault in (*own.items(), *sized.items())
    ]
    gone = [fault for pair in pairs for fault, _ in pair.charges[:1] if not (fault.expected and fault.actual)]
    for fault in (fault for pair in pairs if not pair.source for fault, _ in pair.charges[:1]):
        fault.cause = fault.cause or _bared(fault, blocks)
    anchors = {fault: edge for edge in reversed(edges) for _, fault in edge.causes}
    for block in blocks:
        for fault, axis, pixels in block.effects:
            if redrawn := next((each for each, _ in block.pairs[0].charges if each.way == REDRAWN), None):
                fault.cause = redrawn
            elif fault.kind == "wrapping":
                holders = (
                    cause
                    for other, cause in sized.items()
                    if other.expected.overlap(block.expected) >= block.expected.area
                )
                fault.cause = own.get(block) or min(
                    holders, key=lambda cause: cause.expected.area if cause.expected else 0, default=None
                )
            elif axis == 0:
                fault.cause = _widened(block, pixels, grown[: len(own)] if fault.kind == "graphic size" else grown)
            elif fault.kind == "graphic size" and block in sized:
                fault.cause = sized[block]
            elif edge := anchors.get(fault):
                fault.cause = _heightened(edge, pixels, gone) or _rewrapped(edge, pixels, blocks)
                fault.cause = fault.cause or _centred(edge, pixels, anchors)
            fault.is_pushed = fault.kind.startswith("misplaced") and _is_pushed(fault, axis, pixels)


def _bared(fault: Fault, blocks: Sequence[Block]) -> Fault | None:
    """The sideways fault of the shape that has left bare a band of its own height, which was found as a new shape."""
    band = fault.actual
    if band is None or fault.kind not in ("invented graphic", "ground colour"):
        return None
    for block in (each for each in blocks if not each.is_text):
        was, now = block.expected._replace(y=block.actual.y), block.actual
        is_vacated = was.overlap(band) - now.overlap(band) > FINDING.inside_share * band.area
        if is_vacated and band.height > FINDING.inside_share * was.height:
            return next((each for each, axis, _ in block.effects if axis == 0), None)
    return None


def _is_pushed(move: Fault, axis: int, pixels: float) -> bool:
    """Whether a move's cause is another element, which grew or shrank by about as much, and in that direction."""
    cause = move.cause
    if not (cause and move.expected) or cause.subject is move.subject:
        return False
    growth = (cause.actual[2 + axis] if cause.actual else 0) - (cause.expected[2 + axis] if cause.expected else 0)
    if axis == 0 and cause.expected and cause.expected.x >= move.expected.right:
        growth = -growth
    return abs(growth - pixels) <= SEEING.explained_share * abs(pixels)


def _own_fault(block: Block) -> Fault | None:
    """The largest fault of a text that can change its size."""
    charges = [
        charge
        for pair in block.pairs
        for charge in pair.charges
        if block.is_text and PART_OF[charge.fault.kind] in ("content", "type") and charge.share >= COSTS.cost_rewrapping
    ]
    return max(charges, key=lambda charge: charge.share).fault if charges else None


def _widened(block: Block, pixels: float, grown: Sequence[tuple[float, Block, Fault]]) -> Fault | None:
    """The fault of the nearest block on the same level that is wider or narrower by enough to move this one so far."""
    least, most = (abs(pixels) - 1) / (1 + SEEING.explained_share), abs(pixels) / SEEING.explained_share
    causes = [
        (gap_between(other.expected, block.expected), fault)
        for change, other, fault in grown
        if least <= change <= most and other is not block and are_level(other.expected, block.expected, 0)
    ]
    return min(causes, key=lambda cause: cause[0], default=(0, None))[1]


def _heightened(edge: Edge, pixels: float, gone: Sequence[Fault]) -> Fault | None:
    """The fault of a text at either end of a wrong gap, or of what is missing from it or invented in it."""
    upper, lower = edge.anchor.block if edge.anchor else None, edge.block
    for block in (upper, lower):
        for fault, _ in block.pairs[0].charges if block else ():
            if fault.kind == "text size" and block:
                taller = math.expm1(fault.value[0] / 100) * block.expected.height
                if taller * pixels > 0 and SEEING.explained_share * abs(pixels) <= abs(taller) + 1:
                    return fault
    start, stop = edge.anchor.y if edge.anchor else 0, edge.y
    if pixels > 0:
        start, stop = start + (edge.anchor.drop if edge.anchor else 0), stop + edge.drop
    between = [
        (box.height, fault)
        for fault in gone
        if (box := fault.actual if pixels > 0 else fault.expected)
        and start <= box.y <= box.bottom <= stop
        and gap_between(box, lower.actual if pixels > 0 else lower.expected) < 0
    ]
    height, tallest = max(between, key=lambda found: found[0], default=(0, None))
    return tallest if height >= SEEING.explained_share * abs(pixels) else None


def _centred(edge: Edge, pixels: float, gaps: Mapping[Fault, Edge]) -> Fault | None:
    """The wrong gap or height further down that moves a centred group's top by half of itself, and its foot too."""
    slack = SEEING.same_place_px
    for fault, lower in gaps.items() if abs(edge.drop - pixels) <= slack < abs(pixels) / 2 else ():
        is_twice = fault.value and abs(fault.value[0] + 2 * pixels) <= slack and abs(lower.drop + pixels) <= slack
        if is_twice and lower.y > edge.y:
            return fault
    return None


def _rewrapped(edge: Edge, pixels: float, blocks: Sequence[Block]) -> Fault | None:
    """The fault of a paragraph that grew past the element beside it, from which the gap below both is measured."""
    for block in blocks:
        is_enough = (block.drops[1] - block.drops[0]) * pixels >= (1 - SEEING.explained_share) * pixels**2
        is_beside = is_enough and edge.anchor and are_level(block.expected, edge.anchor.block.expected, 0)
        if block.is_text and is_beside and block.expected.bottom <= edge.y:
            return next((fault for fault, _, _ in block.effects if fault.kind == "wrapping"), None)
    return None
