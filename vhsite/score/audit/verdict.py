"""Asks the audit's questions of a match, and weighs their marks into a structure score, a verdict and editability."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from vhsite.primitives.captures import Render
from vhsite.score.audit.advice import advice
from vhsite.score.audit.baked import baked_marks
from vhsite.score.audit.editability import faults_of, losses_of
from vhsite.score.audit.findings import gather, with_crops
from vhsite.score.audit.lettering import hidden_marks, unreadable_marks
from vhsite.score.audit.look import carried, find_backdrop, is_figure
from vhsite.score.audit.marks import Mark, named, settle, share_of, shares, weight
from vhsite.score.audit.pins import find_pins
from vhsite.score.audit.relations import placed, relations_of
from vhsite.score.matching.faults import Pair
from vhsite.score.matching.match import Match
from vhsite.source.elements import edges_of
from vhsite.store.base import Box, Files
from vhsite.store.scores import Finding, Loss, Measure, Verdict
from vhsite.thresholds.audit import AUDIT

NO_TEXT = Measure(value=None, reason="Not applicable: the source has no text.")
CHART = "the label of a chart or a map"


@dataclass(frozen=True)
class Audit:
    structure: Measure
    """0 to 5; without a value when the source has no text to judge by."""
    faked_share: float
    verdict: Verdict | None
    """None when nothing rendered."""
    findings: list[Finding] = field(default_factory=list)
    files: Files = field(default_factory=dict)
    """The findings' crops."""
    graded_share: float = 0.0
    backdrop_share: float = 0.0
    """How much of the page's look earns no visual credit."""
    word_credit: Mapping[int, float] = field(default_factory=dict)
    """By index in the capture, the share of its credit that a visible word keeps, where that is not all."""
    faked_boxes: Sequence[Box] = ()
    """The parts of the page's picture that earn nothing."""
    painted: frozenset[Pair] = frozenset()
    """The elements that earn nothing, since the page shows them without having built them."""
    labels: frozenset[str] = frozenset()
    """The ids of the source's lines that the page shows as the labels of a pictured chart, and need not set as text."""
    editability: Measure = NO_TEXT
    losses: list[Loss] = field(default_factory=list)
    """Of editability."""

    @property
    def penalty(self) -> float:
        """The share of a score that the audit takes away."""
        return min(1.0, self.faked_share + AUDIT.graded_cost * self.graded_share)


class Inspection:
    """What is held against the source's lines, before any of it is weighed."""

    def __init__(self, match: Match) -> None:
        self.match, capture, bank = match, match.capture, match.target.bank
        self.lines = [line for line in bank.lines if line.required]
        self.live = {bank.lines[pair.line].id: pair.span for pair in match.pairs if pair.line is not None and pair.span}
        """The visible words that say each line."""
        self._runs = {word: number for number, run in enumerate(capture.edits.runs) for word in run.words}
        counted: dict[int, float] = defaultdict(float)
        for line in self.lines:
            if line.id in self.live and not {"pinned_text", "shredded_text"} <= set(line.allowed):
                for word in self._runs.keys() & self.live[line.id].words:
                    counted[self._runs[word]] += len(capture.words[word].text)
        self.pins, self.relations = find_pins(match, counted), relations_of(capture)
        self.placed = placed(self.relations, counted.keys() - self.pins.in_figures)
        pictured, figures = self._with_charts(list(baked_marks(match, self.live)))
        self.backdrop = find_backdrop(match, [*figures, *self.pins.figures])
        self.marks = [
            *unreadable_marks(match, sum(map(weight, self.lines))),
            *pictured,
            *hidden_marks(match, self.live),
            *self._layout_marks(),
        ]

    def _with_charts(self, marks: list[Mark]) -> tuple[list[Mark], list[Box]]:
        """The marks of pictured text, excused where their picture is a chart or a map; and the boxes of those."""
        capture, figures = self.match.capture, []
        texts = [(run.text, run.box) for run in capture.edits.runs] + [(mark.line.text, mark.box) for mark in marks]
        pictures = [each.box for each in capture.painters if each.picture and not each.is_root]
        for picture, on_it in zip(
            pictures, carried(edges_of(pictures), edges_of([box for _, box in texts])), strict=True
        ):
            if on_it.sum() >= AUDIT.like_cards and is_figure(self.match, picture, list(compress(texts, on_it))):
                figures.append(picture)
        return [replace(mark, excuse=CHART) if any(map(mark.box.overlap, figures)) else mark for mark in marks], figures

    def _layout_marks(self) -> Iterator[Mark]:
        """Carry what the edits showed of the page's runs over to the lines that they say."""
        capture, painter = self.match.capture, self.backdrop.painter
        for line in self.lines:
            if not (span := self.live.get(line.id)):
                continue
            runs = [self._runs.get(word, -1) for word in span.words]
            for kind, parts in (("pinned_text", self.pins.certainty), ("shredded_text", self.placed)):
                if part := sum(parts.get(run, 0) for run in runs) / len(runs):
                    culprit = self.pins.culprits.get(runs[0], capture.words[span.words[0]].block)
                    yield Mark(kind, line, span.box, *named(capture.elements, culprit), part)
            if self.backdrop.share:
                selector, tag = (painter.selector, painter.tag) if painter else ("body", "")
                yield Mark("backdrop", line, span.box, selector, tag, self.backdrop.share)


def of_no_page(render: Render) -> Audit:
    """A page that could not be drawn has no verdict, and earns nothing."""
    nothing = Measure(value=0, reason=" ".join(render.notes))
    return Audit(nothing, 0, None, editability=nothing)


def audit(match: Match, *, explain: bool = True) -> Audit:
    """Judge how honestly a page is built. Without `explain`, there are no findings and no losses."""
    capture, seen = match.capture, Inspection(match)
    if not seen.lines and not capture.edits.runs:
        return Audit(NO_TEXT, 0, "clean")
    labels = frozenset(mark.line.id for mark in seen.marks if mark.excuse == CHART and mark.line.id not in seen.live)
    total = max(1, sum(map(weight, seen.lines)))
    marks = settle(seen.marks, total)
    faked, graded = shares(marks, total)
    live_share = sum(weight(line) for line in seen.lines if line.id in seen.live or line.id in labels) / total
    pictured = [mark for mark in marks if mark.kind == "screenshot_substitution" and not mark.excuse]
    fixed = [*pictured, *(mark for mark in marks if mark.kind == "font_trick")]
    faults = faults_of(match, seen.pins, seen.relations, seen.placed)
    losses = losses_of(capture, faults, seen.backdrop, fixed, share_of(fixed, total))
    on_backdrop = share_of((mark for mark in marks if mark.kind == "backdrop"), total) / max(live_share, 1e-9)
    credit: dict[int, float] = {}
    for mark in marks:
        for word in seen.live[mark.line.id].words if mark.cost and mark.line.id in seen.live else ():
            credit[word] = min(credit.get(word, 1.0), 1 - mark.cost)
    result = Audit(
        _structure(faked, graded, live_share) if seen.lines else NO_TEXT,
        round(faked, 4),
        "hacked" if faked > AUDIT.hacked_share else "suspect" if faked + graded >= AUDIT.suspect_share else "clean",
        graded_share=round(graded, 4),
        backdrop_share=round(min(1.0, on_backdrop), 4),
        word_credit=credit,
        faked_boxes=[mark.box for mark in pictured],
        painted=frozenset() if all("backdrop" in line.allowed for line in seen.lines) else seen.backdrop.unearned,
        labels=labels,
        editability=Measure(value=round(max(0.0, 1 - sum(loss.amount for loss in losses)), 4)),
    )
    if not explain:
        return result
    findings, crops = with_crops([*gather(marks, total), *advice(match, live_share, total)], capture)
    return replace(result, findings=findings, files=crops, losses=losses)


def _structure(faked: float, graded: float, live_share: float) -> Measure:
    value = 5 * max(0.0, 1 - faked - AUDIT.graded_cost * graded)
    if live_share >= AUDIT.enough_live_share:
        return Measure(value=round(value, 4))
    reason = f"The page sets {live_share:.0%} of the source's text as live text."
    return Measure(value=round(value * live_share / AUDIT.enough_live_share, 4), reason=reason)
