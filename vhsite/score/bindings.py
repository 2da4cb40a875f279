"""The match as the Gate Score, the audit and the gate see it: for each line of the source, its words and a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Literal, NamedTuple

from vhsite.primitives.captures import Capture, Pixels, Word
from vhsite.primitives.lines import as_row, flipped, grouped, paragraphs_of, word_lines
from vhsite.score.matching import wording
from vhsite.score.matching.faults import Pair
from vhsite.score.matching.lines import match_lines
from vhsite.score.matching.target import prepare
from vhsite.score.matching.text_match import is_unread
from vhsite.source.banks import Binding, Line, TextBank
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, SEEING
from vhsite.thresholds.gate_score import GEOMETRY

_TOO = (("far left", "far right"), ("high", "low"))
_LEADING = (GEOMETRY.least_leading, SEEING.paragraph_leading)
_UPWARDS = (-SEEING.paragraph_leading, -GEOMETRY.least_leading)


def bind(bank: TextBank, capture: Capture, source: Pixels) -> list[Binding]:
    """One binding for each line of a bank, where nothing else of the match is needed."""
    return bindings_of(bank, capture.words, match_lines(prepare(bank, source), capture)[0] if capture.words else [])


def bindings_of(bank: TextBank, words: Sequence[Word], pairs: Sequence[Pair]) -> list[Binding]:
    """Hold each line's pair to the tolerances of text geometry. Only live words count."""
    said = {pair.line: pair for pair in pairs if pair.span}
    bindings = [_binding(bank, line, said.get(at)) for at, line in enumerate(bank.lines)]
    return _forgive_rewrapping(bindings, words)


def _binding(bank: TextBank, line: Line, pair: Pair | None) -> Binding:
    if not (pair and pair.source and pair.page and (span := pair.span)):
        return Binding(line, (), None, None, "absent", "No visible text says this.")
    bound = Binding(line, span.words, span.text, pair.page.box.rounded(), None, similarity=1.0)
    unsaid = ("wrong text", "missing text")
    seen = max((share for fault, share in pair.charges if fault.kind in unsaid or fault.way == "shapes"), default=0)
    if seen:
        similarity, problem = wording.compare(line.text, span.text, read=bank.was_read(line), doubts=line.doubts)
        if is_unread(bank, line, span.text) or not problem:
            similarity = 1 - seen / 2
            problem = "it does not look like the source" if seen > 2 * COSTS.cost_wrong_word else None
        elif similarity < GEOMETRY.similar_text and 2 * sum(map(str.isdigit, line.text)) < len(line.text):
            return Binding(line, (), None, None, "absent", f"No visible text says this. Its place holds “{span.text}”.")
        bound = replace(bound, similarity=similarity)
        if problem:
            return replace(bound, failure="wrong_text", message=f"The page says “{span.text}”: {problem}.")
    placing = place(pair.source.box, pair.page.box, line.vertical)
    message = _explain(pair.source.box, pair.page.box, placing, len(span.rows)) if placing.failure else ""
    return replace(bound, failure=placing.failure, message=message)


class Placing(NamedTuple):
    dx: float
    dy: float
    failure: Literal["displaced", "resized"] | None


def place(expected: Box, actual: Box, vertical: bool = False) -> Placing:
    """Along the line, the nearest of start, middle and end counts, since any of them may be the anchor."""
    if vertical:
        turned = place(flipped(expected), flipped(actual))
        return Placing(turned.dy, turned.dx, turned.failure)
    start, longer = actual.x - expected.x, actual.width - expected.width
    dx = min(start, start + longer / 2, start + longer, key=abs)
    thicker = actual.height - expected.height
    dy = actual.y - expected.y + thicker / 2
    slack = GEOMETRY.position_px
    right_length = abs(longer) <= max(slack, GEOMETRY.length_share * expected.width)
    right_thickness = abs(thicker) <= max(GEOMETRY.thickness_px, GEOMETRY.thickness_share * expected.height)
    if right_length and right_thickness:
        return Placing(dx, dy, None if max(abs(dx), abs(dy)) <= slack else "displaced")
    nearest_edge = min(abs(dy - thicker / 2), abs(dy), abs(dy + thicker / 2))
    return Placing(dx, dy, "resized" if max(abs(dx), nearest_edge) <= slack else "displaced")


def _explain(expected: Box, actual: Box, placing: Placing, rows: int) -> str:
    if placing.failure == "resized":
        wrap = f"It wraps onto {rows} lines, and" if rows > 1 else "It"
        return (
            f"{wrap} measures {actual.width:.0f} x {actual.height:.0f} px; "
            f"the source's is {expected.width:.0f} x {expected.height:.0f} px."
        )
    wraps = f", and wraps onto {rows} lines" if rows > 1 else ""
    offsets = zip((placing.dx, placing.dy), _TOO, strict=True)
    said = [f"{abs(offset):.0f} px too {ways[offset > 0]}" for offset, ways in offsets if abs(offset) >= 1]
    return f"It is {' and '.join(said)}{wraps}."


def _forgive_rewrapping(bindings: list[Binding], words: Sequence[Word]) -> list[Binding]:
    """Passes rewrapped paragraphs: where lines break depends on the font, which a page cannot know from a picture."""
    said = (binding for binding in bindings if binding.words and binding.line.legible)
    forgiven: set[int] = set()
    for block in grouped(said, lambda binding: words[binding.words[0]].block).values():
        if any(binding.failure in ("displaced", "resized") for binding in block):
            block.sort(key=lambda binding: binding.words[0])
            # Columns may follow each other leftwards, and so upwards once they are turned into rows.
            leftwards = block[0].line.vertical and block[-1].line.box.x < block[0].line.box.x
            leading = _UPWARDS if leftwards else _LEADING
            for paragraph in paragraphs_of(block, _row_of, leading, _follows_a_full_line, reach=1):
                if len(paragraph) > 1 and _fills_its_box(paragraph, words):
                    forgiven.update(id(binding) for binding in paragraph if binding.failure != "wrong_text")
    message = "Its paragraph is in place, and breaks at other words."
    return [replace(each, failure=None, message=message) if id(each) in forgiven else each for each in bindings]


def _row_of(binding: Binding) -> Box:
    return as_row(binding.line.box, binding.line.vertical)


def _follows_a_full_line(paragraph: list[Binding], binding: Binding) -> bool:
    boxes = [_row_of(each) for each in [*paragraph, binding]]
    widest, thickness = max(box.width for box in boxes), max(box.height for box in boxes[-2:])
    return boxes[-2].width >= max(GEOMETRY.full_line_share * widest, GEOMETRY.full_line_heights * thickness)


def _fills_its_box(paragraph: list[Binding], words: Sequence[Word]) -> bool:
    vertical = paragraph[0].line.vertical

    def ink_of(indices: Sequence[int]) -> Box:
        return as_row(Box.around(ink for index in indices if (ink := words[index].ink)), vertical)

    lines = [_row_of(binding) for binding in paragraph]
    rows = [[ink_of(row) for row in word_lines(words, binding.words, across_blocks=True)] for binding in paragraph]
    expected, actual = Box.around(lines), Box.around(box for parts in rows for box in parts)
    off_by = max(abs(actual.y - expected.y), abs(actual.bottom - expected.bottom))
    if place(expected, actual).failure or off_by > GEOMETRY.position_px or max(map(len, rows)) != 2:
        return False
    stretch = median(
        sum(part.width for part in parts) / max(line.width, 1) for parts, line in zip(rows, lines, strict=True)
    )
    return abs(stretch - 1) <= GEOMETRY.length_share
