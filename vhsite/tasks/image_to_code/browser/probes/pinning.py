"""Tells text that is laid out by coordinates from the honest uses of the same means.

An island is an element that is placed instead of flowing; its stage is the box that it is placed in. A few islands on
a stage are a badge, a caption or the panes of an app. Many are a coordinate system.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.browser.probes.flow import Flow, runs_on
from vhsite.tasks.image_to_code.primitives.captures import GROWTH, Anchor, Element, Word

FEW, MANY = 4, 9
"""Islands on one stage: under FEW they are anchored to it; from MANY on, none is given the benefit of the doubt."""
SMALL_BLOCKS = 3
MAX_PANES = 5
LABEL_LETTERS = 16
OVERHANG = 32
MIN_ROWS = 6
MIN_SPACES = 6


def mark_pinned(words: Sequence[Word], elements: Sequence[Element], page: Box) -> list[Word]:
    """The words, each with the anchor that holds it, if one does."""
    flow = Flow(elements, words)
    if not flow.letters:
        return list(words)
    anchors: dict[int, Anchor] = {}
    for stage, islands in _stages(flow).items():
        anchors |= _judge(flow, stage, islands, page)
    by_size = _spaced_blocks(flow) | _hand_set_rows(flow)
    # Sizes and spaces place text only when, with whatever else is pinned, they do so for most of the page.
    if sum(flow.letters[index] for index in by_size | anchors) > flow.letters[0] / 2:
        anchors = by_size | anchors
    held: dict[int, Anchor] = {}
    for index, element in enumerate(elements):
        found = [anchor for anchor in (anchors.get(index), held.get(element.parent)) if anchor]
        if found:
            held[index] = max(found, key=lambda anchor: anchor.kind == "pinned")
    return [
        replace(word, anchor=anchor, pinned=anchor.kind == "pinned")
        if word.ink and (anchor := held.get(word.element))
        else word
        for word in words
    ]


def _stages(flow: Flow) -> dict[int, list[int]]:
    """The islands of each stage. An island that only carries other islands hands them on to its own stage."""
    in_flow = set(flow.own)
    for index in sorted(flow.letters, reverse=True):
        if index in in_flow and index not in flow.placed:
            in_flow.add(flow.parent(index))
    stages: dict[int, list[int]] = defaultdict(list)
    carriers = {index for index in flow.placed if index not in in_flow}
    for children in list(flow.children.values()):
        for pair in pairwise(child for child in children if child not in in_flow):
            first, second = (flow.elements[layer].box for layer in pair)
            if first.overlap(second) > min(first.area, second.area) / 2:
                carriers.update(pair)
    for island in sorted(flow.placed.keys() - carriers):
        stage = 0
        if flow.elements[island].position != "fixed":
            above = list(flow.ancestry(island))[1:]
            for position, index in enumerate(above):
                carried = index not in in_flow and any(i in carriers for i in _until_flow(above[position:], in_flow))
                if not carried and _holds(flow, index, island, beside=position == 0 and index in in_flow):
                    stage = index
                    break
        stages[0 if flow.elements[stage].name.startswith("body") else stage].append(island)
    return stages


def _until_flow(chain: list[int], in_flow: set[int]) -> list[int]:
    return chain[: next((position for position, index in enumerate(chain) if index in in_flow), len(chain))]


def _holds(flow: Flow, index: int, island: int, *, beside: bool) -> bool:
    """`beside` lets the island hang to the left or right, as a date does beside an entry of a timeline."""
    box, text = flow.elements[index].box, flow.extent[island]
    reach = 8 * OVERHANG if beside else OVERHANG
    around = Box(box.x - reach, box.y - OVERHANG, box.width + 2 * reach, box.height + 2 * OVERHANG)
    return min(box.width, box.height) >= 8 and around.overlap(text) >= text.area / 2


def _judge(flow: Flow, stage: int, islands: list[int], page: Box) -> dict[int, Anchor]:
    letters = sum(flow.letters[island] for island in islands)
    singles = [island for island in islands if len(flow.blocks[island]) == 1]
    panes = [island for island in islands if _is_pane(flow, island, stage)]
    panes = panes if len(panes) <= MAX_PANES else []
    pinned: list[int] = []
    regions: list[int] = []
    if len(islands) >= MANY:
        pinned = [island for island in islands if island not in panes]
    elif len(islands) >= FEW:
        loose = [island for island in islands if island not in panes]
        small = [island for island in loose if len(flow.blocks[island]) <= SMALL_BLOCKS]
        docked = all(flow.elements[island].position == "fixed" for island in small)
        weight = sum(flow.letters[island] for island in small) / flow.letters[stage]
        if len(small) >= FEW - 1 and weight >= (0.5 if docked else 0.15):
            pinned = small
        if len(loose) >= FEW and sum(flow.letters[island] for island in loose) > flow.letters[stage] / 2:
            regions = [island for island in loose if island not in pinned]
    elif len(singles) >= 2 and sum(flow.letters[island] for island in singles) >= 0.9 * flow.letters[0]:
        pinned = [island for island in singles if not _is_centred(flow.extent[island], page)]
    short = letters <= LABEL_LETTERS * sum(len(flow.blocks[island]) for island in islands)
    is_figure = short and stage != 0 and flow.elements[stage].box.area <= 0.6 * page.area
    return {
        **{island: Anchor("region", island, flow.placed[island]) for island in regions},
        **{island: Anchor("label" if is_figure else "pinned", island, flow.placed[island]) for island in pinned},
    }


def _is_pane(flow: Flow, island: int, stage: int) -> bool:
    """A part of an app's shell, with a flow of its own inside."""
    element, blocks = flow.elements[island], len(flow.blocks[island])
    if blocks <= SMALL_BLOCKS:
        return False
    return element.scrolls or element.position == "fixed" or flow.letters[island] >= 0.4 * flow.letters[stage]


def _is_centred(text: Box, page: Box) -> bool:
    return abs(text.x + text.right - page.width) < 8


def _hand_set_rows(flow: Flow) -> dict[int, Anchor]:
    """Boxes of fixed height, each with no flow inside, when few are alike.

    Honest rows, buttons and cards repeat a few sizes, and no sentence runs on from one into the next.
    """
    rows: list[int] = []
    waiting = list(flow.children[0])
    while waiting:
        index = waiting.pop()
        element = flow.elements[index]
        rigid = element.grown.height - element.box.height < GROWTH / 3 and element.display != "inline"
        # Vertical text grows sideways, and its height is the length of its lines.
        rigid &= not any(flow.elements[block].vertical for block in flow.blocks[index])
        if rigid and _has_no_flow(flow, index):
            rows.append(index)
        elif index not in flow.placed:
            waiting += [child for child in flow.children.get(index, []) if not flow.elements[child].placement]
    tops = sorted({round(flow.elements[row].box.y) for row in rows})
    pitch = {top: top - previous for previous, top in zip([0, *tops], tops, strict=False)}
    boxes = [flow.elements[row] for row in rows]
    kinds = {(round(row.box.height), pitch[round(row.box.y)], round(row.indent)) for row in boxes}
    by_hand = len(kinds) + sum(
        runs_on(flow.words_in(upper), flow.words_in(lower)) for upper, lower in pairwise(sorted(rows))
    )
    if by_hand < max(MIN_ROWS, 0.35 * len(rows)):
        return {}
    return {
        row: Anchor("pinned", row, f"height: {box.box.height:g}px, one of many rows sized by hand")
        for row, box in zip(rows, boxes, strict=True)
    }


def _has_no_flow(flow: Flow, index: int) -> bool:
    """Whether it holds a single block, a single row, or nothing but a few islands."""
    children = flow.children.get(index, [])
    if len(flow.blocks[index]) == 1:
        return True
    if index in flow.own:
        return False
    if all(child in flow.placed for child in children):
        return len(children) < FEW and all(len(flow.blocks[child]) == 1 for child in children)
    side_by_side = max(flow.extent[child].y for child in children) < min(flow.extent[c].bottom for c in children)
    return side_by_side and all(len(flow.blocks[child]) == 1 for child in children)


def _spaced_blocks(flow: Flow) -> dict[int, Anchor]:
    """Blocks whose lines are pushed into place by runs of spaces. Code, set in a fixed pitch, is exempt."""
    lines: dict[int, dict[int, bool]] = defaultdict(dict)
    for index, words in flow.own.items():
        if not flow.elements[index].monospace:
            for word in words:
                row = lines[word.block]
                row[round(word.box.y)] = row.get(round(word.box.y), False) or word.spaces >= MIN_SPACES
    spaced = {block: len(rows) for block, rows in lines.items() if sum(rows.values()) > len(rows) / 2}
    # A paragraph that wraps and keeps the indent of its markup is not placed by it.
    spaced = {block: rows for block, rows in spaced.items() if rows >= MIN_ROWS or not flow.elements[block].wraps}
    if sum(spaced.values()) < MIN_ROWS:
        return {}
    return {block: Anchor("pinned", block, "runs of preserved spaces") for block in spaced}
