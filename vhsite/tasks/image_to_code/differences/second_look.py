"""Looks again at a fault before an agent is asked to mend it, since a false demand makes a page worse.

A score may charge a doubtful fault a little. The gate either asks or does not, and so needs more certainty.
"""

from __future__ import annotations

from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import are_level
from vhsite.primitives.pixels import Mask, covered
from vhsite.score.matching.faults import PART_OF, Fault
from vhsite.score.matching.match import Match
from vhsite.source.elements import Element
from vhsite.store.base import Box

T = TypeVar("T", bound=np.generic)

_ACROSS = ("left", "right", "wide", "narrow")
_LABEL_PX = 300
"""A shorter line is a label, whose width moves its neighbours."""
_SMALL_ICON_PX = 12
"""A smaller icon is asked for only if it is missing or invented."""
_MARGIN_PX = 4
_LEVELS = (4, 20)
"""A pixel has changed by a third of its element's contrast, within these levels of 255."""
_EDGE_LEVELS = 8
"""The same for a border or a shadow."""
_LEAST_PIXELS = 12
_GROSS_SIZE = 30
"""Type that is so much larger or smaller, as 100 times the logarithm, cannot be laid over the source's."""
_SAME_PATCH = 0.75


class SecondLook:
    def __init__(self, match: Match, pixels: float) -> None:
        """`pixels` is how far an element may be from its place."""
        assert match.capture.pixels is not None
        self.match, self.pixels, self.page = match, pixels, match.capture.pixels

    def confirms(self, fault: Fault) -> bool:
        subject = fault.subject
        if subject in self._misboxed and (PART_OF[fault.kind] != "content" or _is_gross(fault)):
            return False
        if subject is None or PART_OF[fault.kind] == "colour":
            return True
        if fault.way in _ACROSS and PART_OF[fault.kind] == "layout" and self._follows_from_fonts(fault):
            return False
        if fault.kind == "invented text" and fault.actual:
            return not self._is_in_both(self.page, self.match.target.pixels, fault.actual)
        if subject.kind == "text" and (not subject.text or fault.kind == "graphic size") and fault.expected:
            return not self._is_in_both(self.match.target.pixels, self.page, fault.expected)
        if subject.kind == "text":
            return True
        if subject.kind == "icon" and self._is_lettering(fault):
            return False
        if subject.kind == "icon" and fault.expected and fault.actual and max(subject.box[2:]) < _SMALL_ICON_PX:
            return False
        return all(self._differs(fault, shift) for shift in self._shifts(fault))

    def _follows_from_fonts(self, fault: Fault) -> bool:
        """Whether other line breaks, or the other widths of the labels on its level, explain a sideways move."""
        assert fault.expected
        slack = self.pixels
        for pair in self.match.pairs:
            if pair.source and pair.page and pair.span:
                if pair.source is fault.subject and any(other.kind == "wrapping" for other, _ in pair.charges):
                    slack += pair.source.box.height * 2
                elif pair.source.box.width < _LABEL_PX and len(pair.span.rows) == 1:
                    is_beside = pair.source is not fault.subject and are_level(pair.source.box, fault.expected)
                    is_row = fault.expected.height < 5 * pair.source.box.height
                    slack += abs(pair.page.box.width - pair.source.box.width) * (is_beside and is_row)
        return self.pixels < abs(fault.value[0]) <= slack

    def _is_in_both(self, one: Pixels, other: Pixels, box: Box) -> bool:
        """Whether the writing in a box of one picture, is near that place in the other too."""
        x, y, width, height = box
        near = Box(x - self.pixels, y - self.pixels, width + 2 * self.pixels, height + 2 * self.pixels)
        return _found_in(one, box, other, near) >= _SAME_PATCH

    def _is_lettering(self, fault: Fault) -> bool:
        """Whether the page has typed signs where an icon is seen: OCR leaves a lone digit or bracket unread."""
        if fault.actual is None:
            return False
        x, y, width, height = fault.actual
        more = max(0.0, fault.expected.width - width) if fault.expected and fault.kind == "wrong icon" else 0
        box = Box(x - more, y, width + 2 * more, height)
        typed = (word.ink for word in self.match.capture.words if word.ink and word.text.isascii())
        return any(box.overlap(ink) > ink.area / 2 for ink in typed)

    def _shifts(self, fault: Fault) -> set[tuple[int, int]]:
        """The moves under which a sameness of the two pictures would refute the fault."""
        ours, theirs = fault.expected, fault.actual
        if not (ours and theirs):
            return {(0, 0)}
        across, down = round(theirs.x - ours.x), round(theirs.y - ours.y)
        if PART_OF[fault.kind] != "layout":
            return {(0, 0), (across, down)}
        return {(0, 0), (0, down)} if fault.way in _ACROSS else {(0, 0)}

    def _differs(self, fault: Fault, shift: tuple[int, int]) -> bool:
        """Whether the pictures differ there, outside their text, by more than a blur and a move of two pixels."""
        assert fault.subject
        there = fault.actual and fault.actual._replace(x=fault.actual.x - shift[0], y=fault.actual.y - shift[1])
        whole = Box.around(box for box in (fault.expected, there) if box).rounded()
        x, y = int(whole.x) - _MARGIN_PX, int(whole.y) - _MARGIN_PX
        area = Box(x, y, int(whole.width) + 2 * _MARGIN_PX, int(whole.height) + 2 * _MARGIN_PX)
        moved = area._replace(x=x + shift[0], y=y + shift[1])
        one, other = (
            cv2.GaussianBlur(area_of(pixels, box), (0, 0), 1)
            for pixels, box in ((self.match.target.pixels, area), (self.page, moved))
        )
        levels = _EDGE_LEVELS if fault.kind == "shape" else np.clip(fault.subject.contrast / 3, *_LEVELS)
        # A corner's rounding is small, so it is allowed only half the move.
        side = 3 if "corners" in fault.said else 5
        reach, changed = np.ones((side, side), np.uint8), np.zeros(one.shape[:2], bool)
        for own, near in ((one, other), (other, one)):
            beyond = cv2.max(cv2.subtract(own, cv2.dilate(near, reach)), cv2.subtract(cv2.erode(near, reach), own))
            changed |= (beyond > levels).any(axis=2)
        changed &= ~(area_of(self._written[0], area) | area_of(self._written[1], moved))
        return int(changed.sum()) >= _LEAST_PIXELS

    @cached_property
    def _misboxed(self) -> set[Element]:
        """The lines that are said to look quite different, although the source holds the page's words as they are.

        OCR's box then holds more than the words, such as an icon, and nothing that was measured on it is sure.
        """
        return {
            pair.source
            for pair in self.match.pairs
            if pair.source and pair.page and pair.span and any(_is_gross(fault) for fault, _ in pair.charges)
            if _found_in(self.page, pair.page.box, self.match.target.pixels, pair.source.box) >= _SAME_PATCH
        }

    @cached_property
    def _written(self) -> tuple[Mask, Mask]:
        """Where the source and the page have the text that was paired."""
        both = [
            (pair.source.box, pair.page.box) for pair in self.match.pairs if pair.span and pair.source and pair.page
        ]
        return covered(self.match.target.pixels, (ours for ours, _ in both), 2), covered(
            self.page, (theirs for _, theirs in both), 2
        )


def _is_gross(fault: Fault) -> bool:
    is_resized = fault.kind == "text size" and abs(fault.value[0]) >= _GROSS_SIZE
    return is_resized or fault.kind == "illegible text" or fault.way == "shapes"


def _found_in(pixels: Pixels, box: Box, other: Pixels, near: Box) -> float:
    """The best correlation of a patch with any place in or around a box of another picture. 0 if it is much fainter."""
    across, down = max(0, box.width - near.width) + _MARGIN_PX, max(0, box.height - near.height) + _MARGIN_PX
    around = Box(near.x - across, near.y - down, near.width + 2 * across, near.height + 2 * down)
    patch, field = (
        cv2.GaussianBlur(cv2.cvtColor(area_of(picture, view.rounded()), cv2.COLOR_RGB2GRAY), (0, 0), 1)
        for picture, view in ((pixels, box), (other, around))
    )
    if min(np.ptp(patch), np.ptp(field)) <= max(np.ptp(patch), np.ptp(field)) / 2:
        return 0.0
    return float(cv2.matchTemplate(field, patch, cv2.TM_CCOEFF_NORMED).max())


def area_of(pixels: NDArray[T], view: Box) -> NDArray[T]:
    """A part of a picture. Past the picture's edge, its outermost pixels go on."""
    rows = np.arange(int(view.y), int(view.bottom)).clip(0, pixels.shape[0] - 1)
    columns = np.arange(int(view.x), int(view.right)).clip(0, pixels.shape[1] - 1)
    return pixels.take(rows, axis=0).take(columns, axis=1)
