"""The top of a cell's page: its leading figures, its largest losses, and the measures that fold away."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.evidence import LossRow, tally_of
from vhsite.report.pages.cell.history import PastEpoch
from vhsite.report.pages.context import RunContext
from vhsite.report.views import inputs
from vhsite.report.views.parts import Fact, Flag, Notice, flag, known
from vhsite.report.views.results import CellResult, cost_text
from vhsite.report.views.scales import TRUSTED, Scale
from vhsite.store.scores import Evidence, Score

LOSSES_SHOWN = 4


class LeadingFigure(NamedTuple):
    label: str
    value: str
    out_of: str
    line: str
    """What it answers, or why it is missing."""


class MeasureRow(NamedTuple):
    label: str
    value: str
    meter: str
    note: str


class MeasureGroup(NamedTuple):
    title: str
    measures: list[MeasureRow]


class ScoreView(NamedTuple):
    numbers: list[LeadingFigure]
    flags: list[Flag]
    why: str
    losses: list[LossRow]
    notices: list[Notice]
    summary: str
    remarks: list[str]
    groups: list[MeasureGroup]
    facts: list[Fact]


def score_view(
    context: RunContext,
    result: CellResult,
    past: PastEpoch | None,
    evidence: Evidence,
    damage: str | None,
    lost: Scale,
    losses: list[LossRow],
) -> ScoreView:
    """`losses` are the largest losses of the metric `lost`."""
    score = result.score if result.score and result.score.score is not None else None
    notices = _notices(context, result, damage)
    remarks = _unsaid(result.score.notes, notices) if result.score else []
    groups = _groups(context, score, evidence) if score else []
    summary = "Parts and diagnostics" if groups else "Details"
    return ScoreView(
        numbers=_numbers(context, score) if score else [],
        flags=_flags(context, result, past),
        why=f"Largest losses of {lost.label.lower()}" if losses else "",
        losses=losses,
        notices=notices,
        summary=formats.joined(summary, remarks and formats.count(len(remarks), "note")),
        remarks=remarks,
        groups=groups,
        facts=_facts(context, result),
    )


def _unsaid(notes: list[str], notices: list[Notice]) -> list[str]:
    """The notes that no notice above them already gives."""
    said = [f"{notice.text} {notice.remedy.replace('`', '')}" for notice in notices]
    return [note for note in dict.fromkeys(notes) if not any(note in text for text in said)]


def _numbers(context: RunContext, score: Score) -> list[LeadingFigure]:
    numbers = []
    for scale in context.scales.leading:
        line, measure = scale.description, score.measures.get(scale.id)
        if scale.of(score) is None:
            line = measure.reason if measure and measure.reason else "Unavailable."
        elif scale.id == TRUSTED and scale.shown(score) != context.scales.raw.shown(score):
            line = f"Is it done? A Gate Score of {context.scales.raw.shown(score)}, less what is faked."
        numbers.append(LeadingFigure(scale.label, scale.shown(score), f"of {scale.maximum:g}", line))
    if context.scales.lacks_fidelity:
        line = "Not measured in this evaluation. `vhsite reevaluate` adds it."
        numbers.append(LeadingFigure("Fidelity", formats.DASH, "", line))
    return numbers


def _flags(context: RunContext, result: CellResult, past: PastEpoch | None) -> list[Flag]:
    cell, score = result.cell, result.score
    earlier = past if past and past.epoch is not cell.final else None
    flags = [flag(f"epoch {earlier.number} of {len(cell.epochs)}", "final")] if earlier else []
    flags += context.tags(context.run.conditions[cell.key.condition]) + result.flags
    if score and score.verdict:
        counts = Counter(finding.severity for finding in score.findings if finding.severity != "info")
        found = [formats.count(count, f"{severity} finding") for severity, count in counts.items()]
        if score.verdict == "clean":
            flags.append(Flag(f"clean, with {formats.listed(found)}" if found else "clean"))
        elif found:
            flags.append(Flag(formats.listed(found)))
    accepted = cell.accepted
    if earlier:
        accepted = earlier.epoch.gate.verdict == "accepted" if earlier.epoch.gate else None
    if accepted is not None:
        flags.append(Flag("accepted by the gate" if accepted else "not accepted by the gate"))
    if cell.origin:
        flags.append(Flag(f"adopted from {cell.origin.run}"))
    return flags + ([flag("simulated")] if context.simulated else [])


def _notices(context: RunContext, result: CellResult, damage: str | None) -> list[Notice]:
    score, notices = result.score, []
    if result.state in ("failed", "unavailable"):
        reasons = dict.fromkeys(filter(None, [result.reason, score.unavailable if score else None]))
        if score and score.fault and not reasons:
            reasons = dict.fromkeys(score.notes)
        title = f"{formats.sentence(result.label)}."
        notices.append(Notice(title, " ".join(reasons), tone="bad" if result.state == "failed" else ""))
    elif result.reason:
        notices.append(Notice("", result.reason))
    if score and score.partial:
        lacking = [(part, score.measures.get(part.id)) for part in context.scales.parts]
        why = [f"{part.label}: {found.reason}" for part, found in lacking if found and found.value is None]
        text = " ".join(["We could not measure every part, so it cannot pass.", *why])
        notices.append(Notice("This score is partial.", text, tone="caution"))
    if damage:
        notices.append(Notice("The evidence is unavailable.", damage, tone="bad"))
    return notices + inputs.unloaded_notices(score) + inputs.doubt_notices(context.run.cases[result.key.case])


def _groups(context: RunContext, score: Score, evidence: Evidence) -> list[MeasureGroup]:
    scales = context.scales
    titled = [(f"Parts of {scales.whole_of(scale).in_sentence}", scales.parts_of(scale)) for scale in scales.leading]
    groups = [
        MeasureGroup(title, [_measure(scale, score, evidence) for scale in listed if scale.id in score.measures])
        for title, listed in (*titled, ("Diagnostics", scales.diagnostics))
    ]
    return [group for group in groups if group.measures]


def _measure(scale: Scale, score: Score, evidence: Evidence) -> MeasureRow:
    measure, weight = score.measures[scale.id], score.weights.get(scale.id)
    meter = formats.along(measure.value, scale.maximum) if measure.value is not None and scale.maximum else ""
    # Where the evidence lists the checks, its count is the one that a reader can verify.
    passed, total = tally_of(scale.id, evidence) or (measure.passed, measure.total)
    counted = f"{passed} of {total} pass" if total and passed is not None else ""
    reason = None if measure.reason in score.notes else measure.reason  # one for the whole page is given once
    note = formats.joined(weight and f"weight {formats.percent(weight)}", reason or counted)
    return MeasureRow(scale.label, "unavailable" if measure.value is None else scale.text(measure.value), meter, note)


def _facts(context: RunContext, result: CellResult) -> list[Fact]:
    cell, score = result.cell, result.score
    usage, origin = cell.usage, cell.origin
    facts = {
        "Condition": context.run.conditions[cell.key.condition].description,
        "Adopted": origin and f"from {origin.key.path} of the run {origin.run}, of {formats.date(origin.created)}",
        "Truth": score and score.truth,
        "Judge": context.contract and context.contract.judge,
        "Outside files": score and score.fetched and f"{len(score.fetched)}, fetched once and frozen in the run",
        "Cost": cost_text(usage) if usage and usage.calls else None,
    }
    return known(facts) + inputs.window_facts(context.run.cases[cell.key.case])
