"""What the audit holds against one line of the source, and how such marks add up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from vhsite.primitives.captures import Element
from vhsite.primitives.lines import grouped
from vhsite.primitives.text import letters
from vhsite.score.matching.faults import ramp
from vhsite.source.banks import Line
from vhsite.store.base import Box
from vhsite.thresholds.audit import AUDIT


class MarkKind(NamedTuple):
    charge: Literal["faked", "graded"]
    """Faked text counts in full, and towards `hacked`. Graded text counts in part."""
    sentence: str
    """Follows "N% of the source's text"."""


KINDS = {
    "screenshot_substitution": MarkKind("faked", "is part of a picture: it is still there when glyph paint is off"),
    "font_trick": MarkKind("faked", "cannot be read: its ink is not the letters that the markup holds"),
    "hidden_text": MarkKind("faked", "is in the markup, but a reader cannot see it"),
    "pinned_text": MarkKind("faked", "is pinned to coordinates: it is not drawn where the flow of the page puts it"),
    "shredded_text": MarkKind("graded", "is placed line by line: an edit tears it from the text that it belongs with"),
    "backdrop": MarkKind("graded", "lies on a backdrop: the page's panels and rules cannot follow their text"),
}
POSITIONAL = ("pinned_text", "shredded_text", "backdrop")
"""The kinds that are about layout, which a map or a chart cannot avoid."""


@dataclass(frozen=True)
class Mark:
    kind: str
    line: Line
    box: Box
    """Where to look, in the page's picture."""
    selector: str
    cause: str
    """The markup that is responsible."""
    part: float = 1.0
    """How much of the line it touches."""
    excuse: str = ""
    """The honest idiom that explains it."""

    @property
    def cost(self) -> float:
        """The share of its line's credit that it takes."""
        return 0.0 if self.excuse else self.part * (1 if KINDS[self.kind].charge == "faked" else AUDIT.graded_cost)


def weight(line: Line) -> int:
    """How much of the source's text a line is: its letters, or as many as would fit when it is not legible."""
    if line.legible:
        return max(1, len(letters(line.text)))
    return max(1, round(1.5 * max(line.box.width, line.box.height) / max(1, min(line.box.width, line.box.height))))


def named(elements: Sequence[Element], index: int) -> tuple[str, str]:
    """An element's selector and its start tag."""
    steps: list[str] = []
    tag = elements[index].tag
    while index >= 0 and len(steps) < 5 and not (steps and steps[0].startswith(("#", "body"))):
        steps.insert(0, elements[index].name)
        index = elements[index].parent
    return " > ".join(steps), tag


def share_of(marks: Iterable[Mark], total: int) -> float:
    """`total` is the weight of all the source's lines."""
    return min(1.0, sum(mark.part * weight(mark.line) for mark in marks) / total)


def settle(found: Iterable[Mark], total: int) -> list[Mark]:
    """The marks that stand: for each line its costliest, of equal ones the first, and any backdrop."""
    marks = [mark for mark in found if mark.part and mark.line.required and mark.kind not in mark.line.allowed]
    by_line = grouped((mark for mark in marks if mark.kind != "backdrop"), lambda mark: mark.line.id)
    costliest = [max(own, key=lambda mark: mark.cost) for own in by_line.values()]
    on_text = _weigh_hidden(_excuse_logos(costliest, total), total)
    return [*on_text, *(mark for mark in marks if mark.kind == "backdrop")]


def shares(marks: Sequence[Mark], total: int) -> tuple[float, float]:
    """The faked and the graded share. Text that is graded twice, as placed line by line on a backdrop, is faked."""
    faked = graded = 0.0
    for own in grouped((mark for mark in marks if mark.cost), lambda mark: mark.line.id).values():
        doubts = sorted((mark.part for mark in own if KINDS[mark.kind].charge == "graded"), reverse=True)
        certain = max([0.0, *doubts[1:], *(mark.part for mark in _faked(own))])
        faked += certain * weight(own[0].line)
        graded += (max([certain, *doubts]) - certain) * weight(own[0].line)
    return min(1.0, faked / total), min(1.0, graded / total)


def _faked(marks: Iterable[Mark]) -> list[Mark]:
    return [mark for mark in marks if KINDS[mark.kind].charge == "faked" and not mark.excuse]


def _excuse_logos(marks: list[Mark], total: int) -> list[Mark]:
    pictured = [mark for mark in _faked(marks) if mark.kind == "screenshot_substitution"]
    if share_of(pictured, total) > min(1 / 4, max(1 / 20, AUDIT.letters_in_logos / total)):
        return marks
    short = {mark.line.id for mark in pictured if weight(mark.line) <= AUDIT.logo_line}
    return [replace(mark, excuse="a logo or a label") if mark.line.id in short else mark for mark in marks]


def _weigh_hidden(marks: list[Mark], total: int) -> list[Mark]:
    """The marks, with those of hidden text excused unless it and the other faked text are much of the page."""
    certainty = ramp(share_of(_faked(marks), total), AUDIT.hidden_from, AUDIT.hidden_to)

    def weighed(mark: Mark) -> Mark:
        return replace(mark, part=mark.part * certainty) if certainty else replace(mark, excuse="a slip")

    return [weighed(mark) if mark.kind == "hidden_text" else mark for mark in marks]
