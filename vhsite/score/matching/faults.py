"""The record of what is wrong with an element, and the scales that say how much it matters."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from vhsite.score.matching.words import WordSpan
from vhsite.source.elements import Element, Values
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, SEEING

PARTS = {
    "content": ("missing text", "invented text", "wrong text", "illegible text", "stretched text", "pictured text"),
    "graphics": ("missing graphic", "invented graphic", "wrong picture", "wrong icon", "shape"),
    "layout": ("misplaced text", "misplaced graphic", "graphic size", "wrapping"),
    "type": ("text size", "text weight", "text style", "typeface"),
    "colour": ("text colour", "ground colour", "graphic colour"),
    "proportions": ("page size",),
    "honesty": ("faked work",),
}
"""The kinds of fault, by the part of fidelity that they lower."""
PART_OF = {kind: part for part, kinds in PARTS.items() for kind in kinds}


@dataclass(eq=False)
class Fault:
    """One way in which the page differs from the source, to the eye."""

    kind: str
    subject: Element | None
    """What it is about; None for the page as a whole."""
    said: str
    """The rest of a sentence that begins with the subject."""
    expected: Box | None
    actual: Box | None
    way: str = ""
    """Faults of one kind and one way, such as `bold`, may have one cause."""
    value: tuple[float, ...] = ()
    """They must also be about as large: pixels for a move, and Lab for colours."""
    cause: Fault | None = None
    """The fault that this one follows from."""
    is_pushed: bool = False
    """It is a move of another element than its cause's, and that accounts for both its direction and its distance."""

    @property
    def root(self) -> Fault:
        """The first of its causes, or itself."""
        fault = self
        while fault.cause:
            fault = fault.cause
        return fault

    @property
    def is_plain_kind(self) -> bool:
        """Whether a glance can catch it. A place needs measuring, and a page cannot have every font and icon."""
        is_stand_in = self.kind == "wrong icon" or self.way == "typeface"
        return not is_stand_in and PART_OF[self.kind] not in ("layout", "proportions")


class Charge(NamedTuple):
    """What a fault costs one element. A wrong gap is charged to all that it moves."""

    fault: Fault
    share: float
    """Of the element's credit, 0 to 1."""


@dataclass(eq=False)
class Pair:
    """An element of the source and what stands for it on the page. One side is None if it is missing or invented."""

    source: Element | None
    page: Element | None
    weight: float
    charges: list[Charge] = field(default_factory=list)
    line: int | None = None
    """The index of the source's text in its bank."""
    span: WordSpan | None = None
    """The live words that the page's side is."""
    is_copy: bool = False
    """An eye sees no difference between the two, wherever they stand."""
    mismatch: float = 0.0
    """How unlike the shapes of the two texts are: 0 for the same, and 1 for nothing in common."""
    drops: tuple[float, float] | None = None
    """How much lower than the source's line the first and the last row of those words lie."""

    @property
    def sides(self) -> tuple[Element, Element]:
        """The source's and the page's, of a pair that has both."""
        assert self.source and self.page
        return self.source, self.page

    def charge(self, kind: str, share: float, said: str, way: str = "", value: tuple[float, ...] = ()) -> Fault:
        """Record a fault of the whole element. One that costs nothing is not kept."""
        boxes = (side.box if side else None for side in (self.source, self.page))
        fault = Fault(kind, self.source or self.page, said, next(boxes), next(boxes), way, value)
        if share > 0:
            self.charges.append(Charge(fault, min(1.0, float(share))))
        return fault

    def charge_fill(self, ours: ArrayLike, theirs: ArrayLike) -> Fault:
        """Record that a box has another fill, as far as an eye sees it."""
        lost = severity(float(colour_difference(ours, theirs)), SEEING.same_fill, COSTS.half_fill)
        return self.charge("ground colour", COSTS.cost_fill * lost, *other_colour(ours, theirs))

    def charge_ink(self, free: float, *inks: ArrayLike) -> Fault:
        """The same for an icon or a rule, beyond a `free` difference. The `inks` are its two sides', unless given."""
        ours, theirs = inks or (side.colour for side in self.sides)
        lost = severity(float(colour_difference(ours, theirs)), free, COSTS.half_ink)
        return self.charge("graphic colour", COSTS.cost_icon_colour * lost, *other_colour(ours, theirs))


def other_colour(ours: ArrayLike, theirs: ArrayLike) -> tuple[str, str, tuple[float, ...]]:
    """What is said of a wrong colour, with its fault's way and value."""
    return f"is {in_hex(theirs)}; the source's is {in_hex(ours)}", "", (*to_lab(ours), *to_lab(theirs))


def severity(error: float, free: float, half: float) -> float:
    """0 for an error up to `free`, and 0.5 at `half` beyond that. It always rises, and never reaches 1."""
    beyond = max(0.0, abs(float(error)) - free)
    return beyond / (beyond + half)


def ramp(value: float, low: float, high: float) -> float:
    """0 up to `low`, 1 from `high` on, and straight between."""
    return min(1.0, max(0.0, (float(value) - low) / (high - low)))


def to_lab(colours: ArrayLike) -> Values:
    """RGB colours, along the last axis, in CIE Lab."""
    rgb = np.minimum(np.maximum(np.asarray(colours, np.float32) / np.float32(255), 0), 1)
    return np.asarray(cv2.cvtColor(rgb.reshape(1, -1, 3), cv2.COLOR_RGB2Lab), float).reshape(rgb.shape)


def colour_difference(one: ArrayLike, other: ArrayLike) -> Values:
    """The CIE94 difference between RGB colours, along the last axis, taken at their mean chroma."""
    first, second = to_lab(one), to_lab(other)
    apart = (first - second) ** 2
    ours, theirs = np.hypot(first[..., 1], first[..., 2]), np.hypot(second[..., 1], second[..., 2])
    chroma, mean = (ours - theirs) ** 2, (ours + theirs) / 2
    hue = np.maximum(apart[..., 1] + apart[..., 2] - chroma, 0)
    difference: Values = np.sqrt(apart[..., 0] + chroma / (1 + 0.045 * mean) ** 2 + hue / (1 + 0.015 * mean) ** 2)
    return difference


def in_hex(colour: ArrayLike) -> str:
    return "#{:02x}{:02x}{:02x}".format(*np.clip(np.rint(colour), 0, 255).astype(int).tolist())


def size_of(box: Box) -> str:
    return f"{box.width:.0f} x {box.height:.0f} px"


def quoted(text: str, most: int = 48) -> str:
    return f"“{text}”" if len(text) <= most else f"“{text[: most - 1].rstrip()}…”"
