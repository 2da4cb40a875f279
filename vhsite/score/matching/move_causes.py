"""Traces each move and each change of size to the fault that explains it. This changes no cost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from vhsite.primitives.lines import are_level, gap_between
from vhsite.score.matching.faults import PART_OF, Fault, Pair
from vhsite.score.matching.layout import Block, Edge
from vhsite.score.matching.picture_faults import REDRAWN
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, SEEING


def name_causes(blocks: Sequence[Block], edges: Sequence[Edge], pairs: Sequence[Pair]) -> None:
    """Link each move and each change of size to the fault that explains it, if one does."""
    for fault in (fault for pair in pairs if not pair.source for fault, _ in pair.charges[:1]):
        fault.cause = fault.cause or _bared(fault, blocks)
    tracer = _Tracer(blocks, edges, pairs)
    for block in blocks:
        for fault, axis, pixels in block.effects:
            cause = tracer.cause_of(block, fault, axis, pixels)
            fault.cause = None if cause and cause.root is fault else cause
            fault.is_pushed = fault.kind.startswith("misplaced") and _is_pushed(fault, axis, pixels)


class _Tracer:
    def __init__(self, blocks: Sequence[Block], edges: Sequence[Edge], pairs: Sequence[Pair]) -> None:
        self.blocks = blocks
        self.own = {block: fault for block in blocks if (fault := _own_fault(block))}
        self.widths = {block: fault for block in blocks if (fault := _effect(block, "graphic size", 0))}
        self.grown = [
            (abs(block.actual.width - block.expected.width), block, fault)
            for block, fault in (*self.own.items(), *self.widths.items())
        ]
        self.gone = [fault for pair in pairs for fault, _ in pair.charges[:1] if not (fault.expected and fault.actual)]
        self.gaps = {fault: edge for edge in reversed(edges) for _, fault in edge.causes}

    def cause_of(self, block: Block, fault: Fault, axis: int, pixels: float) -> Fault | None:
        if replaced := _replaced(block):
            return replaced
        if fault.kind == "wrapping":
            return self.own.get(block) or self._holder_of(block)
        start, end = block.actual.x - block.expected.x, block.actual.right - block.expected.right
        if axis == 0 and fault.kind != "graphic size" and start * end < 0:
            # Its two ends have gone opposite ways, so it has only another width.
            return self.widths.get(block) or _effect(block, "wrapping", 0) or self.own.get(block)
        if axis == 0:
            return _widened(block, pixels, self.grown[: len(self.own)] if fault.kind == "graphic size" else self.grown)
        if fault.kind == "graphic size" and block in self.widths:
            return self.widths[block]
        if fault.kind == "graphic size" and (filling := _wrapped_within(block, self.blocks)):
            return filling
        if not (edge := self.gaps.get(fault)):
            return None
        cause = _heightened(edge, pixels, self.gone) or _rewrapped(edge, pixels, self.blocks)
        cause = cause or _centred(edge, pixels, self.gaps)
        if cause or fault.kind == "graphic size":
            return cause
        return (
            self._of_itself(block, pixels)
            or _resized_above(edge, pixels, self.blocks)
            or _crowded(edge, pixels, self.blocks)
        )

    def _holder_of(self, block: Block) -> Fault | None:
        """The wrong width of the smallest box around a block."""
        holders = [other for other in self.widths if other.expected.overlap(block.expected) >= block.expected.area]
        return self.widths[min(holders, key=lambda other: other.expected.area)] if holders else None

    def _of_itself(self, block: Block, pixels: float) -> Fault | None:
        """The fault of a text's type that shifts it a little, or of a shape that grew upwards from its foot."""
        if not block.is_text:
            return _effect(block, "graphic size", 1) if abs(block.drops[1]) <= SEEING.same_place_px else None
        of_type = [fault for fault, _ in block.pairs[0].charges if PART_OF[fault.kind] == "type"]
        return of_type[0].root if of_type and abs(pixels) <= SEEING.baseline_share * block.expected.height else None


def _effect(block: Block, kind: str, axis: int) -> Fault | None:
    return next((fault for fault, along, _ in block.effects if fault.kind == kind and along == axis), None)


def _replaced(block: Block) -> Fault | None:
    """The fault by which a block is mostly something else, so that its place and size say nothing more."""
    for fault, share in block.pairs[0].charges:
        is_reworded = fault.kind == "wrong text" and fault.way != "shapes" and share > 1 / 2
        if fault.way == REDRAWN or (is_reworded and len(block.pairs) == 1):
            return fault
    return None


def _wrapped_within(box: Block, blocks: Sequence[Block]) -> Fault | None:
    """The wrapping of a paragraph in a box that has grown or shrunk by about as much as the box."""
    taller = box.actual.height - box.expected.height
    for block in blocks:
        is_enough = abs(block.drops[1] - block.drops[0] - taller) <= SEEING.explained_share * abs(taller)
        if block.is_text and is_enough and box.expected.overlap(block.expected) >= block.expected.area:
            return _effect(block, "wrapping", 0)
    return None


def _resized_above(edge: Edge, pixels: float, blocks: Sequence[Block]) -> Fault | None:
    """The wrong height of a shape that lies in a wrong gap, and accounts for most of it."""
    start, lower = edge.anchor.y if edge.anchor else 0, edge.block.expected
    for block in blocks:
        box, taller = block.expected, block.drops[1] - block.drops[0]
        is_between = start - 1 <= box.y and box.bottom <= lower.y + 1 and gap_between(box, lower) < 0
        if is_between and 2 * taller * pixels >= pixels**2 and (fault := _effect(block, "graphic size", 1)):
            return fault
    return None


def _crowded(edge: Edge, pixels: float, blocks: Sequence[Block]) -> Fault | None:
    """The move of the first of the blocks that have come from beside a gap, if they fill most of its surplus."""
    if not (edge.anchor and pixels > edge.block.expected.height):
        return None
    start, stop, lower = edge.anchor.y + edge.anchor.drop, edge.y + edge.drop, edge.block
    come = [
        block
        for block in blocks
        if start <= block.actual.y <= block.actual.bottom <= stop and block.expected.bottom < edge.anchor.y
    ]
    if not come or 2 * Box.around(block.actual for block in come).height < pixels or lower in come:
        return None
    first = min(come, key=lambda block: block.actual.y)
    return next((fault for fault, _, _ in first.effects if fault.kind.startswith("misplaced")), None)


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
            return _effect(block, "wrapping", 0)
    return None
