"""Compares a drawn page with its source. The scores and the gate's feedback are views of the result."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

from vhsite.primitives.captures import Capture
from vhsite.score.audit import Audit, audit, of_no_page
from vhsite.score.bindings import bindings_of
from vhsite.score.fidelity import Fidelity, Honesty, fidelity_of
from vhsite.score.losses import Cause, causes_of
from vhsite.score.matching.match import Match, match_page
from vhsite.score.matching.target import Target, prepare
from vhsite.source.banks import Binding
from vhsite.source.source import Source


def compare(source: Source, capture: Capture, *, explain: bool = True) -> Comparison:
    """How a page differs from its source. Without `explain` the numbers are the same, with no findings or losses."""
    return Comparison(source, capture, explain)


@dataclass(frozen=True)
class Comparison:
    """Each part is worked out when it is first asked for."""

    source: Source
    capture: Capture
    explain: bool

    @cached_property
    def match(self) -> Match:
        """Each element of the source with the page's, and their faults. The page must have been drawn."""
        return match_page(_target(self.source), self.capture)

    @cached_property
    def bindings(self) -> list[Binding]:
        """For each line of the source, the page's words that say it."""
        pairs = [] if self.capture.pixels is None else self.match.pairs
        bank, labels = self.source.text, self.audit.labels
        lines = [line.replace(in_picture=True) if line.id in labels else line for line in bank.lines]
        return bindings_of(bank.replace(lines=lines) if labels else bank, self.capture.words, pairs)

    @cached_property
    def audit(self) -> Audit:
        """How much of the source's text the page fakes, and whether it can be edited."""
        return (
            of_no_page(self.capture.render) if self.capture.pixels is None else audit(self.match, explain=self.explain)
        )

    @cached_property
    def fidelity(self) -> Fidelity:
        """How close the page is, counting honest work only. The page must have been drawn."""
        found = self.audit
        honesty = Honesty(1 - found.penalty, found.word_credit, found.faked_boxes, found.labels, found.painted)
        return fidelity_of(self.match, honesty)

    @cached_property
    def causes(self) -> list[Cause]:
        """What is wrong with the page, the costliest first."""
        return causes_of(self.fidelity)


@lru_cache(maxsize=2)
def _target(source: Source) -> Target:
    """The pages of one source follow each other, so its preparation is kept for the next."""
    return prepare(source.text, source.pixels, source.shapes)
