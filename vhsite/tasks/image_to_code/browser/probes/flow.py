"""The PUSH probe: finds the elements that do not take their place from the text before them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.primitives.captures import GROWTH, Element, Word

NEIGHBOURS = 40
"""How far back among its siblings to look for the text above an element."""
COORDINATE_ROWS = 8
PROSE_LETTERS = 35


class Flow:
    """The tree of the elements that hold visible text. Elements are named by their index."""

    def __init__(self, elements: Sequence[Element], words: Sequence[Word]) -> None:
        self.elements = elements
        self.own: dict[int, list[Word]] = defaultdict(list)
        for word in words:
            if word.ink:
                self.own[word.element].append(word)
        self.children: dict[int, list[int]] = defaultdict(list)
        self.letters: dict[int, int] = {}
        self.blocks: dict[int, set[int]] = {}
        self.extent: dict[int, Box] = {}
        for index in reversed(range(len(elements))):
            self._gather(index)

    def _gather(self, index: int) -> None:
        own, children = self.own.get(index, []), self.children.get(index, [])
        if not own and not children:
            return
        children.reverse()
        self.letters[index] = sum(len(word.text) for word in own) + sum(self.letters[child] for child in children)
        self.blocks[index] = {word.block for word in own}.union(*(self.blocks[child] for child in children))
        self.extent[index] = Box.around([*(word.box for word in own), *(self.extent[child] for child in children)])
        self.children[self.parent(index)].append(index)

    def parent(self, index: int) -> int:
        """The nearest ancestor that has a box; -1 for the root."""
        parent = self.elements[index].parent
        while parent > 0 and self.elements[parent].display == "contents":
            parent = self.elements[parent].parent
        return parent

    def ancestry(self, index: int) -> Iterator[int]:
        """The element, then its ancestors."""
        while index >= 0:
            yield index
            index = self.parent(index)

    def words_in(self, index: int) -> list[Word]:
        inner = (word for child in self.children.get(index, []) for word in self.words_in(child))
        return [*self.own.get(index, []), *inner]

    @cached_property
    def placed(self) -> dict[int, str]:
        """The elements that are put in their place instead of flowing to it, each with the cause."""
        placed = {index: self.elements[index].placement for index in self.letters if self.elements[index].placement}
        spans: dict[int, tuple[Box, Box]] = {}
        for index in sorted(self.letters, reverse=True):
            element = self.elements[index]
            flowing = [child for child in self.children.get(index, []) if child in spans and child not in placed]
            placed |= self._unmoved(element, flowing, spans)
            parts = [spans[child] for child in flowing]
            if index in self.own and element.text_box and element.grown_text and not element.vertical:
                parts.append((element.text_box, element.grown_text))
            if parts:
                spans[index] = Box.around(part[0] for part in parts), Box.around(part[1] for part in parts)
        return placed

    def _unmoved(self, parent: Element, siblings: list[int], spans: dict[int, tuple[Box, Box]]) -> dict[int, str]:
        """The siblings that the text above them failed to push, for any reason but a roomy box of fixed height."""
        found = {}
        ordered = sorted(siblings, key=lambda index: spans[index][0].y)
        tracks = max((self.elements[index].grid_row for index in siblings), default=0) >= COORDINATE_ROWS
        for position, lower in enumerate(ordered):
            text, grown = spans[lower]
            before = ordered[max(0, position - NEIGHBOURS) : position]
            above = [index for index in before if spans[index][0].bottom <= text.y + min(8, text.height / 2)]
            if not above:
                continue
            upper = max(above, key=lambda index: (_share_columns(spans[index][0], text), spans[index][0].bottom))
            if (grown.y - spans[upper][1].bottom) - (text.y - spans[upper][0].bottom) >= GROWTH / 3:
                continue
            first, second = self.elements[upper], self.elements[lower]
            if tracks and first.grid_row and second.grid_row:
                cause = "a numbered row in a grid of fixed tracks"
            elif _overlaid(first, second, parent):
                cause = "boxes laid over one another, set apart by margin or padding"
            elif _spills(first, spans[upper][0]) or _spills(second, text):
                cause = "a box that takes no room for its text"
            else:
                continue
            found[upper] = found[lower] = cause
        if len(found) > max(3, len(siblings) / 2):
            # The few lines that had nothing above them to fail against are placed as the others are.
            lines = [index for index in siblings if len(self.blocks[index]) == 1]
            found = dict.fromkeys(lines, next(iter(found.values()))) | found
        return found


def runs_on(upper: Sequence[Word], lower: Sequence[Word]) -> bool:
    """Whether a long line breaks off a sentence, and the line right below it goes on with it."""
    step = lower[0].box.y - upper[0].box.y
    unfinished = upper[-1].text[-1] not in ".!?:" and lower[0].text[0].islower()
    return unfinished and 0 < step < 2 * upper[0].font_size and sum(len(word.text) for word in upper) >= PROSE_LETTERS


def _share_columns(first: Box, second: Box) -> bool:
    return min(first.right, second.right) > max(first.x, second.x)


def _with_margins(element: Element) -> Box:
    left, top, right, bottom = element.margin
    box = element.box
    return Box(box.x - left, box.y - top, box.width + left + right, box.height + top + bottom)


def _overlaid(first: Element, second: Element, parent: Element) -> bool:
    if parent.display.endswith("grid"):
        a, b = _with_margins(first), _with_margins(second)
        return min(a.right, b.right) - max(a.x, b.x) > 4 and min(a.bottom, b.bottom) - max(a.y, b.y) > 4
    return first.box.overlap(second.box) > min(first.box.area, second.box.area) / 2


def _spills(element: Element, text: Box) -> bool:
    shown = text.overlap(element.clip)
    return min(element.box.overlap(text), _with_margins(element).overlap(text)) < 0.3 * shown
