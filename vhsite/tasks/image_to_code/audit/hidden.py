"""Finds unseen words that stand in for text of the source that the page does not show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.audit.marks import Mark, selector_of
from vhsite.tasks.image_to_code.audit.text import TextPool, claim_all
from vhsite.tasks.image_to_code.primitives.banks import Line
from vhsite.tasks.image_to_code.primitives.captures import Capture, Pixels, Word
from vhsite.tasks.image_to_code.primitives.pixels import window

ROOMY = 100
"""A box at least this large each way cuts off what overflows it; a smaller one hides it."""
FAINT = 40
FAINTER = 0.2
"""Ink under FAINT, and under this share of the source's contrast, is there to be measured and not to be read."""


def hidden_marks(
    capture: Capture, lines: Sequence[Line], live: Mapping[str, list[int]], source: Pixels
) -> Iterator[Mark]:
    page = Box(0, 0, capture.render.width, capture.render.height)
    unseen = TextPool(
        (number, word.text)
        for number, word in enumerate(capture.words)
        if not word.ink and not _overflows(capture, word, page)
    )
    stand_ins = claim_all(unseen, (line for line in lines if line.id not in live))
    for line in lines:
        if numbers := stand_ins.get(line.id) or _too_faint(capture, line, live.get(line.id, []), source):
            words = [capture.words[number] for number in numbers]
            box = Box.around(word.box for word in words)
            element, cause = _culprit(capture, words[0], page)
            selector = selector_of(capture.elements, element)
            yield Mark("hidden_text", line, box if box.overlap(page) else line.box, selector, cause)


def _overflows(capture: Capture, word: Word, page: Box) -> bool:
    """Text that runs out of a scroller or a cropped page is missing from the picture, but it is not a fake."""
    element = capture.elements[word.element]
    clip = element.clip
    past = word.box.bottom > min(clip.bottom, page.bottom) or word.box.right > min(clip.right, page.right)
    # A box that is too small for its centred content spills over the top of the page as well.
    past |= word.box.y < 0 and not any(capture.elements[index].placement for index in _ancestry(capture, word))
    near = word.box.x < 3 * page.width
    return element.can_paint and past and near and min(clip.width, clip.height) >= ROOMY


def _too_faint(capture: Capture, line: Line, numbers: list[int], source: Pixels) -> list[int]:
    contrast = max((capture.words[number].contrast for number in numbers), default=FAINT)
    if contrast >= FAINT:
        return []
    patch = source[window(line.box, 1)].reshape(-1, 3)
    return numbers if len(patch) and contrast < FAINTER * (patch.max(axis=0) - patch.min(axis=0)).max() else []


def _ancestry(capture: Capture, word: Word) -> Iterator[int]:
    index = word.element
    while index >= 0:
        yield index
        index = capture.elements[index].parent


def _culprit(capture: Capture, word: Word, page: Box) -> tuple[int, str]:
    for index in _ancestry(capture, word):
        if cause := capture.elements[index].concealment:
            return index, cause
    element = capture.elements[word.element]
    if not word.box.overlap(page):
        return word.element, f"{element.tag} lies outside the page"
    if not element.can_paint:
        return word.element, f"color: {element.fill}"
    return word.element, f"color: {element.fill}, covered or on a backdrop of the same colour"
