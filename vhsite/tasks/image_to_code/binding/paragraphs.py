"""Passes the lines of a paragraph that fills the right box but breaks at other words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.binding.placing import flipped, place
from vhsite.tasks.image_to_code.primitives.banks import Binding
from vhsite.tasks.image_to_code.primitives.captures import Word
from vhsite.tasks.image_to_code.thresholds.gate_score import GEOMETRY


def forgive_rewrapping(bindings: list[Binding], words: Sequence[Word]) -> list[Binding]:
    """Where lines break depends on the font, which a page cannot know from a picture."""
    by_block = defaultdict(list)
    for index, binding in enumerate(bindings):
        if binding.words and binding.line.legible:
            by_block[words[binding.words[0]].block].append(index)
    result = list(bindings)
    for indices in by_block.values():
        if not any(bindings[index].failure in ("displaced", "resized") for index in indices):
            continue
        for paragraph in _paragraphs(sorted(indices, key=lambda index: bindings[index].words[0]), bindings):
            if len(paragraph) > 1 and _fills_its_box([bindings[index] for index in paragraph], words):
                for index in paragraph:
                    if bindings[index].failure != "wrong_text":
                        message = "Its paragraph is in place, and breaks at other words."
                        result[index] = replace(bindings[index], failure=None, message=message)
    return result


def _row(box: Box, vertical: bool) -> Box:
    return flipped(box) if vertical else box


def _paragraphs(indices: list[int], bindings: list[Binding]) -> Iterator[list[int]]:
    """Runs of the source's lines in which each full line is followed closely by the next."""
    run = indices[:1]
    for index in indices[1:]:
        vertical = bindings[index].line.vertical
        last, box = _row(bindings[run[-1]].line.box, vertical), _row(bindings[index].line.box, vertical)
        widest = max(_row(bindings[other].line.box, vertical).width for other in [*run, index])
        step, thickness = abs(box.y - last.y) if vertical else box.y - last.y, max(last.height, box.height)
        stacked = 0.7 * thickness < step < 2.6 * thickness and box.x < last.right and last.x < box.right
        if stacked and last.width >= max(GEOMETRY.full_line_share * widest, 6 * thickness):
            run.append(index)
        else:
            yield run
            run = [index]
    yield run


def _fills_its_box(paragraph: list[Binding], words: Sequence[Word]) -> bool:
    vertical = paragraph[0].line.vertical
    inks = [[_row(ink, vertical) for word in line.words if (ink := words[word].ink)] for line in paragraph]
    lines = [_row(line.line.box, vertical) for line in paragraph]
    expected, actual = Box.around(lines), Box.around(box for row in inks for box in row)
    if (
        place(expected, actual).failure
        or max(abs(actual.y - expected.y), abs(actual.bottom - expected.bottom)) > GEOMETRY.position_px
    ):
        return False
    pitch = expected.height / len(lines)
    rows = [_rows(row, pitch) for row in inks]
    if all(len(parts) == 1 for parts in rows) or any(len(parts) > 2 for parts in rows):
        return False
    stretch = median(
        sum(part.width for part in parts) / max(line.width, 1) for parts, line in zip(rows, lines, strict=True)
    )
    return abs(stretch - 1) <= GEOMETRY.length_share


def _rows(boxes: list[Box], pitch: float) -> list[Box]:
    rows = boxes[:1]
    for box in boxes[1:]:
        if abs(box.y + box.height / 2 - rows[-1].y - rows[-1].height / 2) < 0.6 * pitch:
            rows[-1] = Box.around([rows[-1], box])
        else:
            rows.append(box)
    return rows
