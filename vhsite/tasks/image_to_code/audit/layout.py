"""Holds the way that live text is laid out against the lines of the source that it says."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.audit.marks import Mark, selector_of
from vhsite.tasks.image_to_code.audit.text import EXACT_BELOW, TextPool
from vhsite.tasks.image_to_code.browser.probes.flow import runs_on
from vhsite.tasks.image_to_code.primitives.banks import Line
from vhsite.tasks.image_to_code.primitives.captures import Capture, Word
from vhsite.tasks.image_to_code.primitives.text import letters

SPARE_COPIES = 4
MIN_STEPS = 6


def layout_marks(
    capture: Capture, lines: Sequence[Line], live: Mapping[str, list[int]], spare: TextPool
) -> Iterator[Mark]:
    """`spare` holds the visible words that no line of the source accounts for."""
    said = [(line, [capture.words[number] for number in live[line.id]]) for line in lines if line.id in live]
    shredded = _shredded_blocks(capture)
    scrambled = _is_scrambled(capture.words)
    in_source = Counter(letters(line.text) for line in lines)
    for line, words in said:
        box = Box.around(word.box for word in words)
        block = words[0].block
        selector, tag = selector_of(capture.elements, block), capture.elements[block].tag
        yield from _anchored(capture, line, words, box)
        if block in shredded:
            yield Mark("shredded_text", line, box, selector, f"{tag} white-space: nowrap")
        key = letters(line.text)
        if len(key) >= EXACT_BELOW and (copies := spare.count(key)) >= SPARE_COPIES * in_source[key]:
            yield Mark("repeated_text", line, box, selector, f"{copies} spare copies of the text of {tag}")
        if scrambled:
            yield Mark("scrambled_order", line, box, selector, tag)


def _anchored(capture: Capture, line: Line, words: list[Word], box: Box) -> Iterator[Mark]:
    held = [(word, word.anchor) for word in words if word.anchor]
    if held:
        anchor = max((anchor for _, anchor in held), key=lambda anchor: anchor.kind == "pinned")
        yield Mark(
            "pinned_regions" if anchor.kind == "region" else "pinned_text",
            line,
            box,
            selector_of(capture.elements, anchor.element),
            anchor.cause,
            part=sum(len(word.text) for word, _ in held) / sum(len(word.text) for word in words),
            excuse="the labels of a chart or map" if anchor.kind == "label" else "",
        )


def _by_block(words: Sequence[Word]) -> dict[int, list[Word]]:
    blocks: dict[int, list[Word]] = defaultdict(list)
    for word in words:
        if word.ink:
            blocks[word.block].append(word)
    return blocks


def _shredded_blocks(capture: Capture) -> set[int]:
    """Blocks that cannot wrap, where one breaks off a sentence and the next goes on with it, a line below."""
    shredded: set[int] = set()
    for (first, upper), (second, lower) in pairwise(_by_block(capture.words).items()):
        elements = capture.elements[first], capture.elements[second]
        if not any(element.wraps or element.monospace for element in elements) and runs_on(upper, lower):
            shredded |= {first, second}
    return shredded


def _is_scrambled(words: Sequence[Word]) -> bool:
    """Columns step back up the page now and then. Scrambled blocks do so all the time."""
    boxes = [Box.around(word.box for word in block) for block in _by_block(words).values()]
    steps = [(a, b) for a, b in pairwise(boxes) if min(a.right, b.right) > max(a.x, b.x)]
    return len(steps) >= MIN_STEPS and sum(b.bottom <= a.y for a, b in steps) > len(steps) / 3
