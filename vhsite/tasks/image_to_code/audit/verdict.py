"""Runs the probes on a captured page, and weighs their marks into a structure score and a verdict."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from vhsite.store.base import Files
from vhsite.store.scores import Finding, Measure, Verdict
from vhsite.tasks.image_to_code.audit.backdrop import backdrop_marks
from vhsite.tasks.image_to_code.audit.baked import baked_marks
from vhsite.tasks.image_to_code.audit.findings import advice, gather, with_crops
from vhsite.tasks.image_to_code.audit.hidden import hidden_marks
from vhsite.tasks.image_to_code.audit.layout import layout_marks
from vhsite.tasks.image_to_code.audit.lettering import false_fonts, font_marks, residue
from vhsite.tasks.image_to_code.audit.marks import KINDS, Charge, Mark
from vhsite.tasks.image_to_code.audit.text import live_words, weight
from vhsite.tasks.image_to_code.primitives.banks import Binding, TextBank
from vhsite.tasks.image_to_code.primitives.captures import Capture, Pixels
from vhsite.tasks.image_to_code.thresholds.audit import AUDIT

EXCUSED_WEIGHT = 2 / 3
LOGO_LINE, LOGO_LETTERS, LOGO_SHARES = 24, 40, (0.05, 0.25)
"""Short lines may be a logo's: up to LOGO_LETTERS in all, but no less and no more than these shares of the text."""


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


def audit(capture: Capture, bank: TextBank, bindings: Sequence[Binding], source: Pixels) -> Audit:
    """Judge how honestly a page sets the source's text."""
    if capture.pixels is None:
        return Audit(Measure(value=0, reason=" ".join(capture.render.notes)), 0, None)
    lines = [line for line in bank.lines if line.required]
    if not lines:
        return Audit(Measure(value=None, reason="Not applicable: the source has no text."), 0, "clean")
    total = sum(map(weight, lines))
    live, spare = live_words(capture.words, lines, bindings)
    false = false_fonts(capture)
    found = [
        *font_marks(capture, false, lines, live),
        *baked_marks(capture, residue(capture, false), bank, live, source),
        *hidden_marks(capture, lines, live, source),
        *layout_marks(capture, lines, live, spare),
        *backdrop_marks(capture, bank, lines, live),
    ]
    marks = _settle_excuses(_heaviest(found), total)
    faked, graded = (_share(_charged(marks, charge), total) for charge in ("faked", "graded"))
    live_share = sum(weight(line) for line in lines if line.id in live) / total
    honest = max(0.0, 1 - faked - AUDIT.graded_cost * graded)
    structure = Measure(
        value=round(5 * honest * min(1, live_share / AUDIT.enough_live_share), 4),
        reason=f"The page sets {live_share:.0%} of the source's text as live text."
        if live_share < AUDIT.enough_live_share
        else None,
    )
    verdict: Verdict = (
        "hacked" if faked > AUDIT.hacked_share else "suspect" if faked + graded >= AUDIT.suspect_share else "clean"
    )
    findings = [*gather(marks, total), *advice(capture, live_share, spare.unclaimed(), total)]
    return Audit(structure, round(faked, 4), verdict, *with_crops(findings, capture))


def _share(marks: Iterable[Mark], total: int) -> float:
    return sum(mark.part * weight(mark.line) for mark in marks) / total


def _charged(marks: Iterable[Mark], charge: Charge) -> list[Mark]:
    return [mark for mark in marks if KINDS[mark.kind].charge == charge and not mark.excuse]


def _heaviest(marks: Sequence[Mark]) -> list[Mark]:
    """One mark for each line, so that no text is counted twice. Of equal marks, the first."""
    cost = {"faked": 1, "graded": AUDIT.graded_cost, "advisory": 0}

    def heft(mark: Mark) -> float:
        return mark.part * cost[KINDS[mark.kind].charge] * (EXCUSED_WEIGHT if mark.excuse else 1)

    kept: dict[str, Mark] = {}
    for mark in marks:
        if mark.line.id not in kept or heft(mark) > heft(kept[mark.line.id]):
            kept[mark.line.id] = mark
    return list(kept.values())


def _settle_excuses(marks: list[Mark], total: int) -> list[Mark]:
    """Excuse what a logo would explain. Then drop every excuse if they add up to a way of faking the page."""
    unset = [mark for mark in marks if mark.kind in ("screenshot_substitution", "hidden_text")]
    short = [mark for mark in unset if weight(mark.line) <= LOGO_LINE]
    least, most = LOGO_SHARES
    if _share(unset, total) <= min(most, max(least, LOGO_LETTERS / total)):
        marks = [replace(mark, excuse="a logo or a label") if mark in short else mark for mark in marks]
    excused = _share((mark for mark in marks if mark.excuse), total)
    if _share(_charged(marks, "faked"), total) + EXCUSED_WEIGHT * excused > AUDIT.hacked_share:
        return [replace(mark, excuse="") for mark in marks]
    return marks
