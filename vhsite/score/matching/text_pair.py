"""A line of the source, or a stretch of one, laid over the page's words for it: what the judges of text work on."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import Mask
from vhsite.primitives.text import joined
from vhsite.score.matching.faults import Fault, Pair, quoted
from vhsite.score.matching.overlay import Overlay
from vhsite.source.banks import Line
from vhsite.source.elements import Values
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, SEEING


@dataclass(eq=False)
class TextPair:
    """Its arrays have an entry for each of the page's words."""

    pair: Pair
    """That of the whole line, which is charged."""
    line: Line
    text: str
    """What the page's words say."""
    seen: Overlay
    pictures: tuple[Pixels, Pixels]
    """The source and the page."""
    read: bool
    """The line's text came from pixels."""
    unread: bool
    """It says nothing about the page's, so only the pictures are compared."""
    part: float
    """Its share of the whole line. The rest is shown exactly, so the page has the source's font."""
    faults: dict[Fault, str] = field(default_factory=dict)
    """What it was charged with, each with its sentence as if about a whole line."""

    @cached_property
    def letters(self) -> Values:
        return np.array([sum(map(str.isalnum, text)) for text in self.seen.texts], float)

    @cached_property
    def shares(self) -> Values:
        lengths = self.seen.source.sums.length
        shares: Values = lengths / lengths.sum()
        return shares

    @cached_property
    def height(self) -> float:
        return max(1.0, min(Box.around(self.seen.source.boxes)[2:]))

    @cached_property
    def slack(self) -> float:
        """How many times its allowance a line of so few letters has."""
        return 1 + SEEING.word_noise / max(1.0, float(self.letters.sum()))

    @cached_property
    def noise(self) -> Values:
        """How many times the line's allowance each word has on its own."""
        font = min(1.0, self.seen.typical / SEEING.like_font + SEEING.least_noise)
        return 1 + SEEING.word_noise * font / np.sqrt(np.maximum(self.letters, 0.1))

    @cached_property
    def is_aligned(self) -> Mask:
        """Whether each word lies well enough over the source's to be judged on its own."""
        seen = self.seen
        wider = np.log(seen.page.sums.length / seen.source.sums.length) - seen.wider
        fits: Mask = (self.letters > 1) & (seen.worst < SEEING.no_writing) & (abs(wider) < SEEING.aligned_width)
        return fits & (not self.unread)

    def beyond(self, errors: Values, free: float) -> tuple[Mask, float]:
        """The words whose error is plain, and its mean. If most of the line errs one way, that is all of it."""
        if np.abs(errors).max() <= free:
            return np.zeros(len(errors), bool), 0.0
        order = np.argsort(errors, kind="stable")
        middle = float(errors[order][np.searchsorted(np.cumsum(self.shares[order]), 0.5)])
        if abs(middle) > free * self.slack:
            return np.ones(len(errors), bool), middle
        words = (np.abs(errors) > free * self.noise) & self.is_aligned
        if not words.any():
            return words, 0.0
        words &= errors * errors[np.argmax(np.abs(errors) * words * self.shares)] > 0
        return words, float(errors[words].mean())

    def charge(
        self, kind: str, lost: float, said: str, way: str = "", value: tuple[float, ...] = (), words: Mask | None = None
    ) -> Fault | None:
        """Charge all its words, or some. A few words of a line count for more than their length, as they stand out."""
        if not lost > 0 or (words is not None and not words.any()):
            return None
        seen = self.seen
        at = list(range(len(seen.texts))) if words is None else np.flatnonzero(words).tolist()
        sentence = said
        if kind != "wrong text" and (self.part < 1 or len(at) < len(seen.texts)):
            lost *= float(self.part * self.shares[at].sum()) ** COSTS.part_power
            sentence = f"has {quoted(joined(seen.texts[at[0] : at[-1] + 1]), 30)}, which {said}"
        fault = self.pair.charge(kind, lost, sentence, way, value)
        fault.expected, fault.actual = (Box.around(side.boxes[i] for i in at) for side in (seen.source, seen.page))
        self.faults[fault] = said
        return fault
