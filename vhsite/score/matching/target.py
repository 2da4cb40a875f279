"""Prepares a source for comparison: its elements, and how much each counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import paragraphs_of
from vhsite.source.banks import Line, TextBank
from vhsite.source.elements import Element, find_shapes, mark_at
from vhsite.source.lettering import Lettering, lettering_in
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, SEEING


@dataclass(frozen=True, eq=False)
class Target:
    """A source, prepared for comparison. Each list has an entry for each line of the bank."""

    bank: TextBank
    pixels: Pixels
    texts: list[Element]
    letterings: list[Lettering]
    weights: list[float]
    """How much each line counts: nothing, if a page need not set it as text."""
    found: Sequence[Element] | None = None
    """Its shapes, if they were found earlier."""

    @cached_property
    def shapes(self) -> list[Element]:
        """Its other elements."""
        if self.found is None:
            return find_shapes(self.pixels, _written(self.bank))
        written = _written(self.bank)
        return [
            mark_at(self.pixels, each.box, written) if each.kind in ("icon", "picture") else each for each in self.found
        ]


def shapes_to_keep(bank: TextBank, pixels: Pixels) -> tuple[Element, ...]:
    """A source's shapes without their pixels, for `prepare` in another process."""
    return tuple(replace(each, patch=None) for each in find_shapes(pixels, _written(bank)))


def _written(bank: TextBank) -> list[Box]:
    """Where a source has text. What OCR may have taken for a letter is left to be found among the shapes."""
    return [line.core.box if line.core else line.box for line in bank.lines if line.required]


def prepare(bank: TextBank, pixels: Pixels, shapes: Sequence[Element] | None = None) -> Target:
    """Find and measure the elements of a source, from its picture and its lines."""
    lines = bank.lines
    texts = [replace(mark_at(pixels, line.box), kind="text", text=_words_of(line)) for line in lines]
    letterings = [lettering_in(pixels, line.box, vertical=line.vertical) for line in lines]
    required = iter(text_weights([line.box for line in lines if line.required]))
    weights = [next(required) if line.required else 0.0 for line in lines]
    return Target(bank, pixels, texts, letterings, weights, shapes)


def _words_of(line: Line) -> str:
    """What a line is called: its reading, without what may be an icon at either end."""
    if not line.legible:
        return ""
    start, stop = (line.core.start, line.core.stop) if line.core else (0, len(line.text))
    head, tail = (part.strip() for part in (line.text[:start], line.text[stop:]))
    return line.text[
        start if head.isalnum() or not head.isascii() else 0 : stop if tail.isalnum() or not tail.isascii() else None
    ]


def is_strip(element: Element) -> bool:
    """Whether what was found as an icon is far too long for one, as a shadow or the track of a scroll bar is."""
    thickness, length = sorted(element.box[2:])
    return element.kind == "icon" and length > max(2 * FINDING.picture_px, FINDING.strip_lengths * thickness)


def weight_of(element: Element) -> float:
    """How much an element counts. A box counts by its outline here, and by its area with the page's colours."""
    box = element.box
    if element.kind in ("box", "rule") or is_strip(element):
        length = 2 * (box.width + box.height) if element.kind == "box" else max(box[2:])
        plain = min(1.0, element.contrast / COSTS.plain_contrast) ** COSTS.faint_power
        return float(
            plain
            * (COSTS.weight_box if element.kind == "box" else 1)
            * (length * COSTS.line_px) ** COSTS.prominence_power
        )
    if element.kind == "picture" and element.patch is not None:
        # A faint pattern is hardly a picture, and a sparse drawing is less than its box.
        plain = min(1.0, float(cv2.meanStdDev(element.patch)[1].max()) / COSTS.plain_spread)
        seen = (box.area * min(element.area, box.area)) ** 0.5
        return float(plain * COSTS.weight_picture * seen**COSTS.prominence_power)
    factor = COSTS.weight_icon if element.kind == "icon" else 1.0
    return float(factor * box.area**COSTS.prominence_power)


def text_weights(lines: Sequence[Box]) -> list[float]:
    """The eye takes in a block of stacked lines of one size as one mark, whose weight they share."""

    def is_of_its_size(block: list[int], index: int) -> bool:
        lower, higher = sorted((lines[block[-1]].height, lines[index].height))
        return higher <= SEEING.paragraph_sizes * lower

    weights = np.array([box.area for box in lines], float)
    downwards = sorted(range(len(lines)), key=lambda index: lines[index].y)
    leading = 1 / 2, SEEING.paragraph_leading
    for block in paragraphs_of(downwards, lines.__getitem__, leading, is_of_its_size, SEEING.open_paragraphs):
        weights[block] *= max(1.0, weights[block].sum()) ** (COSTS.prominence_power - 1)
    return [float(weight) for weight in weights]
