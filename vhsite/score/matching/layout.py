"""Judges where paired elements lie and how large they are.

Across the page an element is held to its own place. Down the page it is held to the elements above it: each wrong gap
is one fault, charged to all that it moves. So mending a gap always gains, and a second wrong gap never cancels it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from vhsite.primitives.captures import Word
from vhsite.primitives.lines import are_level, gap_between
from vhsite.score.matching.faults import Charge, Fault, Pair, quoted, severity, size_of
from vhsite.source.elements import Element
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, SEEING


@dataclass(eq=False)
class Block:
    """What is placed as one: an element, or the lines of a paragraph that breaks at other words."""

    pairs: list[Pair]
    subject: Element
    expected: Box
    actual: Box
    drops: tuple[float, float]
    """How much lower its top and its bottom lie on the page."""
    effects: list[tuple[Fault, int, float]] = field(default_factory=list)
    """Its faults of place and size, each with its axis and its pixels."""

    @property
    def is_text(self) -> bool:
        return self.subject.kind == "text"

    @property
    def is_point(self) -> bool:
        """Whether it is placed by its middle alone, as an icon and a single row of text are."""
        return self.subject.kind == "icon" or (self.is_text and len(self.pairs) == 1 and self.drops[0] == self.drops[1])

    @property
    def has_size(self) -> bool:
        """Whether its size is judged here. A text's follows from its type, and another icon's from its shape."""
        return not self.is_text and all(fault.kind != "wrong icon" for fault, _ in self.pairs[0].charges)

    def fault(self, kind: str, said: str, way: str, axis: int, pixels: float) -> Fault:
        fault = Fault(kind, self.subject, said, self.expected, self.actual, way, (pixels,))
        self.effects.append((fault, axis, pixels))
        return fault

    def charge(self, fault: Fault, share: float) -> None:
        for pair in self.pairs if share > 0 else ():
            pair.charges.append(Charge(fault, share))


@dataclass(eq=False)
class Edge:
    """The top or the bottom of a block."""

    block: Block
    y: float
    drop: float
    top: Edge | None = None
    """For a bottom, the top of the same block."""
    path: float = 0.0
    """The sum of the wrong gaps between the top of the page and this edge."""
    causes: tuple[tuple[float, Fault], ...] = ()
    anchor: Edge | None = None


def judge_layout(
    pairs: Sequence[Pair], words: Sequence[Word], width: int, height: int
) -> tuple[list[Block], list[Edge]]:
    """Charge each pair with its place and size, on a source of this size. Returns what was placed."""
    blocks = _blocks(pairs, words)
    for block in blocks:
        _judge_across(block, width)
    edges = _trace_drops(blocks)
    for edge in edges:
        _judge_down(edge, max(width, height))
    return blocks, edges


def _blocks(pairs: Sequence[Pair], words: Sequence[Word]) -> list[Block]:
    blocks, texts = [], []
    for pair in pairs:
        if pair.source and pair.page and pair.weight:
            ours, theirs = pair.source.box, pair.page.box
            block = Block(
                [pair], pair.source, ours, theirs, pair.drops or (theirs.y - ours.y, theirs.bottom - ours.bottom)
            )
            if pair.span and pair.drops:
                texts.append((pair.span.pieces[0], words[pair.span.words[0]].block, block))
            else:
                blocks.append(block)
    paragraphs: list[list[Block]] = []
    texts.sort(key=lambda text: text[0])
    for at, (_, holder, line) in enumerate(texts):
        if at and holder == texts[at - 1][1] and _follows(texts[at - 1][2].expected, line.expected):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    for lines in paragraphs:
        blocks += _as_paragraph(lines)
    return blocks


def _follows(upper: Box, lower: Box) -> bool:
    return (
        0 < lower.y - upper.y < SEEING.paragraph_leading * max(upper.height, lower.height)
        and gap_between(upper, lower) < 0
    )


def _as_paragraph(lines: list[Block]) -> list[Block]:
    """Lines that break as in the source stand alone. Others are one block, since no line has a place of its own."""
    pairs = [line.pairs[0] for line in lines]
    rows = [Box.around(box for _, box in row) for pair in pairs if pair.span for row in pair.span.rows]
    count = 1 + sum(not are_level(*both) for both in pairwise(rows))
    if len(rows) == count == len(lines):
        return lines
    expected, actual = (
        Box.around(boxes) for boxes in zip(*((line.expected, line.actual) for line in lines), strict=True)
    )
    block = Block(pairs, lines[0].subject, expected, actual, (lines[0].drops[0], lines[-1].drops[1]))
    wider = actual.width - expected.width
    said = (
        f"wraps onto {count} line{'s' * (count > 1)} instead of {len(lines)}"
        if count != len(lines)
        else "breaks at other words"
    )
    lost = severity(math.log(actual.width / expected.width), SEEING.ragged_share, COSTS.half_extent)
    if lost:
        said += f", and is {abs(wider):.0f} px too {'wide' if wider > 0 else 'narrow'}"
    fault = Fault("wrapping", block.subject, said, expected, actual, "wider" if count < len(lines) else "narrower")
    block.effects.append((fault, 0, wider))
    block.charge(fault, COSTS.cost_rewrapping + COSTS.cost_extent * lost)
    return [block]


def _judge_across(block: Block, width: int) -> None:
    ours, theirs = block.expected, block.actual
    start, end = theirs.x - ours.x, theirs.right - ours.right
    # Any of the start, the middle and the end may be the anchor.
    move = min(start, (start + end) / 2, end, key=abs)
    if lost := severity(move, SEEING.same_place_px, COSTS.half_across * width):
        way = "right" if move > 0 else "left"
        kind = "misplaced text" if block.is_text else "misplaced graphic"
        block.charge(block.fault(kind, f"lies {abs(move):.0f} px too far {way}", way, 0, move), COSTS.cost_place * lost)
    if block.has_size and (lost := _resized(ours.width, theirs.width, block.subject)):
        way = "wide" if end > start else "narrow"
        fault = block.fault("graphic size", _size_said(ours, theirs), way, 0, end - start)
        block.charge(fault, COSTS.cost_extent * lost)


def _resized(expected: float, actual: float, subject: Element) -> float:
    free = SEEING.same_extent_px * (2 if subject.kind == "rule" else 1)
    return severity(
        math.log(max(actual, 1) / max(expected, 1)), free / max(1, min(actual, expected)), COSTS.half_extent
    )


def _size_said(expected: Box, actual: Box) -> str:
    """Names each side that is wrong by at least half as much as the other."""
    errors = [
        math.log(max(theirs, 1) / max(ours, 1)) * (abs(theirs - ours) > SEEING.same_place_px)
        for ours, theirs in zip(expected[2:], actual[2:], strict=True)
    ]
    ways = [
        f"too {words[error > 0]}"
        for error, words in zip(errors, (("narrow", "wide"), ("short", "tall")), strict=True)
        if error and 2 * abs(error) >= max(map(abs, errors))
    ]
    return f"is {' and '.join(ways) or 'of another size'}: {size_of(actual)} instead of {size_of(expected)}"


def _trace_drops(blocks: Sequence[Block]) -> list[Edge]:
    """For each edge, the least sum of wrong gaps that leads to it from the top, by way of near neighbours."""
    edges = []
    for block in blocks:
        box, (upper, lower) = block.expected, block.drops
        if block.is_point:
            edges.append(Edge(block, box.y + box.height / 2, (upper + lower) / 2))
        else:
            top = Edge(block, box.y, upper)
            edges += [top, Edge(block, box.bottom, lower, top)]
    edges.sort(key=lambda edge: (edge.y, edge.top is None, edge.block.expected.x))
    if all(abs(edge.drop) <= SEEING.same_place_px for edge in edges):
        return edges
    left, right, level = np.array([(edge.block.expected.x, edge.block.expected.right, edge.y) for edge in edges]).T
    # Blank room above the first element is a wrong gap for all that follows, if the page too begins with it.
    first = edges[0] if edges[0].block.actual.y <= min(block.actual.y for block in blocks) else None
    for at, edge in enumerate(edges):
        above = slice(max(0, at - SEEING.edges_searched), at)
        away = edge.y - level[above] + np.maximum(0, np.maximum(left[above] - right[at], left[at] - right[above]))
        nearest = np.argsort(away, kind="stable")[: SEEING.neighbours]
        anchors: list[Edge | None] = [edges[above.start + other] for other in nearest.tolist()]
        if len(nearest) < 2 or away[nearest[1]] >= edge.y:
            anchors.append(first if at else None)
        edge.anchor = min(anchors, key=partial(_path_by, edge=edge))
        # Where its contents explain a box's height about as well, the fault is theirs.
        # An icon in its corner explains nothing: it moves with the box's edge.
        lead = -1 if edge.anchor and edge.anchor.block.subject.kind == "icon" else 1
        if edge.top and _path_by(edge.top, edge) < _path_by(edge.anchor, edge) - lead * SEEING.same_place_px * (
            edge.drop != edge.top.drop
        ):
            edge.anchor = edge.top
        edge.path, edge.causes = _path_by(edge.anchor, edge), edge.anchor.causes if edge.anchor else ()
        if step := edge.path - (edge.anchor.path if edge.anchor else 0):
            causes = sorted([*edge.causes, (step, _gap_fault(edge))], key=lambda cause: -cause[0])
            edge.causes = tuple(causes[: SEEING.most_gaps])
    return edges


def _path_by(anchor: Edge | None, edge: Edge) -> float:
    path, drop = (anchor.path, anchor.drop) if anchor else (0.0, 0.0)
    step = abs(edge.drop - drop)
    # Steps that are each too small to see still add up.
    return max(path + (step if step > SEEING.same_place_px else 0), abs(edge.drop) - SEEING.same_drift_px)


def _gap_fault(edge: Edge) -> Fault:
    block, anchor = edge.block, edge.anchor
    step = edge.drop - (anchor.drop if anchor else 0)
    taller = edge.drop - edge.top.drop if edge.top else 0
    if edge.top and abs(taller) >= SEEING.explained_share * abs(step):
        way = "tall" if taller > 0 else "short"
        if wrapping := next((fault for fault, _, _ in block.effects if fault.kind == "wrapping"), None):
            wrapping.said += f"; it is {abs(taller):.0f} px too {way}" * (abs(taller) > SEEING.same_place_px)
            return wrapping
        if abs(taller) > SEEING.same_place_px:
            return block.fault("graphic size", _size_said(block.expected, block.actual), way, 1, step)
    if abs(step) <= SEEING.same_place_px:
        anchor, step = None, edge.drop
    way = "low" if step > 0 else "high"
    said = f"lies {abs(step):.0f} px too {way}"
    if anchor and abs(anchor.drop) > SEEING.same_place_px:
        other = anchor.block.subject
        said += f", measured from {quoted(other.text, 30) if other.text else f'the {other.kind} before it'}"
    return block.fault("misplaced text" if block.is_text else "misplaced graphic", said, way, 1, step)


def _judge_down(edge: Edge, reach: int) -> None:
    block = edge.block
    kept = (1 - COSTS.cost_place * severity(edge.path, 0, COSTS.half_down * reach)) ** (1 if block.is_point else 1 / 2)
    total = sum(step for step, _ in edge.causes)
    for step, fault in edge.causes:
        block.charge(fault, 1 - kept ** (step / total))
    ours, theirs = block.expected, block.actual
    if (
        block.has_size
        and (edge.top or block.is_point)
        and (lost := _resized(ours.height, theirs.height, block.subject))
    ):
        # A box that grew with its contents has their fault as its cause.
        inside = [
            fault for _, fault in edge.causes if edge.top and all(fault is not other for _, other in edge.top.causes)
        ]
        taller = theirs.height - ours.height
        way = "tall" if taller > 0 else "short"
        fault = inside[0] if inside else block.fault("graphic size", _size_said(ours, theirs), way, 1, taller)
        block.charge(fault, COSTS.cost_extent * lost)
