"""Turns a comparison into a grade: the Gate Score, fidelity, editability and the diagnostics, with their evidence."""

from __future__ import annotations

import io
from collections.abc import Mapping

from PIL import Image

from vhsite import browser
from vhsite.errors import VhsiteError
from vhsite.page.outside import Fetcher
from vhsite.page.page import Page
from vhsite.primitives.captures import Render
from vhsite.primitives.edits import EditedPicture
from vhsite.score import diagnostics, fidelity, formula, losses, parts, probes
from vhsite.score.audit import EDITABILITY
from vhsite.score.comparison import Comparison, compare
from vhsite.score.judging import Judged
from vhsite.score.repair import StartScore
from vhsite.source.banks import Bank
from vhsite.source.source import Source
from vhsite.store.base import Files, Picture
from vhsite.store.pictures import store_illustration
from vhsite.store.scores import (
    NOT_PASSED,
    SETUP,
    Evidence,
    Grade,
    Graded,
    Measure,
    Method,
    Metric,
    Provenance,
    remedy_for,
)
from vhsite.thresholds import THRESHOLDS

SCORER = "gate-score-3"
"""Raise its number with any change that can move a score."""
MOST_LOSSES = 8

PARTS = [
    Metric(id=name, label=label, kind="part", maximum=formula.MAXIMUM, description=description)
    for name, label, description in (
        ("canvas", "Canvas", "The page is as wide and as tall as the source."),
        (
            "text_geometry",
            "Text geometry",
            "The source's lines that the page shows as live text, in place and at size.",
        ),
        ("visual", "Visual", "Questions drawn from the source alone that the page answers as the source does."),
        ("structure", "Structure", "The text is live and in flow: not pinned, hidden or baked into pictures."),
    )
]
METRICS = [*PARTS, *fidelity.METRICS, EDITABILITY, *diagnostics.METRICS]


def method(truth: str) -> Method:
    """All that decides a score in which no model has a part."""
    return Method(
        scorer=SCORER,
        maximum=formula.MAXIMUM,
        pass_mark=formula.PASS_MARK,
        weights=formula.WEIGHTS,
        tolerances=THRESHOLDS.flat(),
        visual_bank="probes",
        details={"truth_setting": truth},
    )


def provenance(bank: Bank) -> Provenance:
    """Where a bank's text came from, and who read it."""
    return {"truth": bank.truth} | ({"read_by": bank.reader} if bank.reader else {})


def compare_page(source: Source, page: Page, fetcher: Fetcher | None = None, *, explain: bool = True) -> Comparison:
    """Draw a page as its source requires, and compare the two."""
    original = source.original
    capture = browser.draw(page, original.viewport, original.outside(fetcher), quick=True)
    return compare(source, capture, explain=explain)


def grade(comparison: Comparison, judged: Judged | None = None) -> Graded:
    """Every measure of METRICS, and those of a judge. A page that could not be drawn gets 0."""
    source, capture, judged = comparison.source, comparison.capture, judged or Judged()
    if capture.pixels is None:
        return Graded(_at_fault(capture.render, judged.secondary).replace(truth=source.bank.truth))
    bindings, audited, closeness = comparison.bindings, comparison.audit, comparison.fidelity
    extra = parts.extra_text(comparison.match, bindings)
    canvas, questions = parts.canvas(source.text, capture, bindings)
    geometry, items = parts.text_geometry(bindings, extra)
    textless = geometry.value is None and not source.bank.unavailable
    if source.bank.unavailable:
        geometry, items = Measure(value=None, reason=source.bank.unavailable), []
    visual, asked = (judged.visual, []) if judged.visual else probes.answer_probes(comparison.match)
    visual = _without_backdrop(visual, audited.backdrop_share)
    combined = formula.combine(
        {"canvas": canvas, "text_geometry": geometry, "visual": visual, "structure": audited.structure},
        faked_share=audited.penalty,
        verdict=audited.verdict,
        not_applicable=("text_geometry", "structure") if textless else (),
        incomplete=judged.partial,
    )
    diagnosed = diagnostics.diagnose(source.text, capture, bindings, source.pixels, extra)
    causes = comparison.causes
    glaring = [losses.loss_of(cause, comparison.match) for cause in causes if combined.passed and cause.is_glaring][:1]
    whole = combined.replace(
        passed=combined.passed and not glaring,
        truth=source.bank.truth,
        measures=combined.measures
        | closeness.measures()
        | {EDITABILITY.id: audited.editability}
        | diagnosed
        | judged.secondary,
        losses=[*(losses.loss_of(cause, comparison.match) for cause in causes[:MOST_LOSSES]), *audited.losses],
        findings=list(audited.findings),
        notes=[
            *(f"{NOT_PASSED}, for a fault that a glance would catch. {loss.message}" for loss in glaring),
            *capture.render.notes,
            *source.original.notes(),
            *source.text.notes,
        ],
        unloaded=list(capture.render.unloaded),
        stand_ins=list(capture.render.stand_ins),
        fetched=list(capture.render.fetched),
    )
    edited, files = _stored(capture.edits.picture)
    evidence = Evidence(items=items, questions=[*questions, *asked, *judged.questions], edited=edited)
    return Graded(whole, evidence, audited.files | files)


def start_score(source: Source, start: Page, fetcher: Fetcher | None = None) -> StartScore:
    """What repairs are measured from. A start with a fault of its own has 0, so to make it work is a repair."""
    comparison = compare_page(source, start, fetcher)
    if any(file.needed and file.remedy == SETUP for file in comparison.capture.render.unloaded):
        raise VhsiteError(f"The starting page of '{source.original.record.name}' needs the kit. Run: {SETUP}")
    return StartScore.of(grade(comparison).grade)


def not_drawn(render: Render) -> Graded | None:
    """No score, if the page needs a script or a stylesheet that could not be given to it; otherwise None.

    This is for a page whose author was not told what is on offer. Any other is scored as it is drawn.
    """
    needed = [file for file in render.unloaded if file.needed]
    if not needed:
        return None
    more = f" and {len(needed) - 1} more" * (len(needed) > 1)
    remedy = remedy_for(needed)
    reason = f"It needs {needed[0].address}{more}, which vhsite lacks." + (f" Use {remedy}." if remedy else "")
    lacking = Grade(score=None, trusted_score=None, unavailable=reason, notes=[reason], unloaded=[*render.unloaded])
    return Graded(lacking)


def _at_fault(render: Render, secondary: Mapping[str, Measure]) -> Grade:
    reason = render.notes[0] if render.notes else "The page could not be drawn."
    zero = formula.at_fault(render.fault or "page_crashed", reason)
    measures = zero.measures | fidelity.of_no_page(reason) | diagnostics.of_no_page(reason) | dict(secondary)
    measures[EDITABILITY.id] = Measure(value=0.0, reason=reason)
    return zero.replace(measures=measures, notes=list(render.notes) or [reason], unloaded=[*render.unloaded] or None)


def _without_backdrop(visual: Measure, share: float) -> Measure:
    """The visual part without the `share` of its credit that a backdrop earned."""
    if visual.value is None or not share:
        return visual
    reason = f"{share:.0%} of the credit is withheld: the page's panels and rules are a backdrop."
    return visual.replace(value=round(visual.value * (1 - share), 4), reason=reason)


def _stored(edited: EditedPicture | None) -> tuple[list[Picture], Files]:
    if edited is None:
        return [], {}
    picture, files = store_illustration("edited", Image.open(io.BytesIO(edited.jpeg)), "With lines added to every text")
    return [picture.replace(width=edited.width, height=edited.height)], files
