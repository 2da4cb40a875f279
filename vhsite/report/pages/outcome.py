"""How one epoch was judged: its labels, its largest losses, and the evidence, where each row knows its boxes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from vhsite.prose import counted, listed
from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.findings import ShownFinding, shown_findings
from vhsite.report.pages.shown import CellResult, Flag, ShownRun, flag
from vhsite.report.pages.timeline import PastEpoch
from vhsite.report.patches import Patches, Sides
from vhsite.report.scales import EDITABILITY, Scale, explaining, losses_of
from vhsite.store.base import Box
from vhsite.store.cells import GateReport
from vhsite.store.files import DamagedRun
from vhsite.store.scores import NOT_PASSED, TRUSTED, Evidence, Item, Loss, Question, Score
from vhsite.store.slugs import slug

LOSSES_SHOWN = 4
_ITEMS_METRIC = "text_geometry"
"""The measure that the items count towards."""


class Notice(NamedTuple):
    """Something that a reader must know before trusting a score."""

    title: str
    text: str
    tone: Literal["", "caution", "bad"] = ""


class LossRow(NamedTuple):
    anchor: str
    sentence: str
    amount: str
    expected: str
    """Boxes in the source, with a semicolon between them."""
    actual: str
    patches: Patches | None


class CheckRow(NamedTuple):
    anchor: str
    state: str
    title: str
    detail: str
    expected: str
    actual: str = ""
    region: bool = False
    """Its box is an area, which is drawn only when the row is chosen."""


class EvidenceGroup(NamedTuple):
    anchor: str
    title: str
    tally: str
    note: str = ""
    findings: Sequence[ShownFinding] = ()
    losses: Sequence[LossRow] = ()
    checks: Sequence[CheckRow] = ()


class Outcome:
    """The outcome of the epoch `past`, whose score is that of `result`. Making it publishes the evidence's pictures."""

    def __init__(self, context: RunContext, result: CellResult, past: PastEpoch | None) -> None:
        run, score = context.run, result.score
        self.result, self.score = result, score
        self.evidence, damage = read_evidence(context, score)
        self.redrawn = context.evidence_images(score, self.evidence.pictures)
        self.renders = self.redrawn or (past.images if past else [])
        """The pictures that the boxes lie on: the evaluator's own, where they differ from the epoch's."""
        self.flags, self.notices = _flags(run, result, past), _notices(run, result, damage)
        said = [
            *(notice.text for notice in self.notices),
            *(d.sentence for d in run.cases[result.cell.key.case].doubts),
        ]
        notes = dict.fromkeys(map(formats.fact, score.notes if score else ()))
        self.remarks = [note for note in notes if note and not any(note in text for text in said)]
        """The notes that no notice already gives."""
        measured = score.measures if score and score.score is not None else {}
        titled = {title: [one for one in scales if one.id in measured] for title, scales in run.scales.groups.items()}
        self.measures = {title: scales for title, scales in titled.items() if scales}
        public = score if result.cell.key.case not in run.withheld else None
        self.lost, losses = run.scales.trusted, list[Loss]()
        """The metric that `losses` are of."""
        if public and past and not public.fault:
            self.lost, losses = explaining(public, run.scales)
        sides = Sides.of(context.sources(result.cell.key.case), self.renders) if losses else None
        rows = loss_rows(losses, self.lost, self.evidence, "loss", sides)
        self.losses = rows[:LOSSES_SHOWN]
        if score:
            self.groups = _groups(run, score, self.evidence, shown_findings(context, [score]), rows[LOSSES_SHOWN:])
        else:
            self.groups = [_gate_issues(past.gate)] if past and past.gate and past.gate.issues else []
        editability = run.scales.by_id.get(EDITABILITY)
        losses = losses_of(public, EDITABILITY) if public and editability else []
        self.edit_rows = loss_rows(losses, editability, self.evidence, "edit-loss") if editability else []
        self.edit_boxes = {
            row.anchor: loss.actual_bbox for row, loss in zip(self.edit_rows, losses, strict=True) if loss.actual_bbox
        }
        self.edited = context.evidence_images(public, self.evidence.edited) if editability else []

    def note_on(self, scale: Scale) -> str:
        """What stands under one of the score's measures: its weight, and its count of checks or why it has no value."""
        if self.score is None:
            return ""
        measure, weight = self.score.measures[scale.id], self.score.weights.get(scale.id)
        passed, total = measure.passed, measure.total
        # Where the evidence lists the checks, its count is the one that a reader can verify.
        if checks := _checks_of(scale.id, self.evidence):
            passed, total = sum(bool(check.passed) for check in checks), len(checks)
        tally = f"{passed} of {total} pass" if total and passed is not None else ""
        reason = None if measure.reason in self.score.notes else measure.reason  # one for the whole page is given once
        return formats.joined(weight and f"weight {formats.percent(weight)}", formats.fact(reason) or tally)


def read_evidence(context: RunContext, score: Score | None) -> tuple[Evidence, str | None]:
    """The evidence behind a score, and why there is none if it cannot be read."""
    if context.evaluation is None or score is None:
        return Evidence(), None
    try:
        return context.evaluation.evidence(score), None
    except DamagedRun as error:
        return Evidence(), context.stored.note(error)


def _flags(run: ShownRun, result: CellResult, past: PastEpoch | None) -> list[Flag]:
    cell, score = result.cell, result.score
    earlier = past if past and past.epoch is not cell.final else None
    flags = [flag(f"epoch {earlier.number} of {len(cell.epochs)}", "final")] if earlier else []
    flags += run.tags(run.condition[cell.key.condition]) + result.flags
    if score and score.verdict:
        counts = Counter(finding.severity for finding in score.hacks)
        found = [counted(count, f"{severity} finding") for severity, count in counts.items()]
        if score.verdict == "clean":
            flags.append(Flag(f"clean, with {listed(found)}" if found else "clean"))
        elif found:
            flags.append(Flag(listed(found)))
    accepted = cell.accepted
    if earlier:
        accepted = earlier.epoch.gate.verdict == "accepted" if earlier.epoch.gate else None
    if accepted is not None:
        flags.append(Flag("accepted by the gate" if accepted else "not accepted by the gate"))
    if cell.origin:
        flags.append(Flag(f"adopted from {cell.origin.run}"))
    return flags + ([flag("simulated")] if run.simulated else [])


def why_lost(result: CellResult) -> str:
    """Why a cell failed or has no score."""
    score = result.score
    unscored = formats.fact(score.unavailable if score else None)
    reasons = (
        [result.reason] if result.reason and result.reason in unscored else [*filter(None, [result.reason, unscored])]
    )
    return " ".join(dict.fromkeys(reasons or map(formats.fact, score.notes if score and score.fault else []))).strip()


def _notices(run: ShownRun, result: CellResult, damage: str | None) -> list[Notice]:
    score, notices = result.score, []
    if result.state in ("failed", "unavailable"):
        title = f"{formats.sentence(result.label)}."
        notices.append(Notice(title, why_lost(result), "bad" if result.state == "failed" else ""))
    elif result.reason:
        notices.append(Notice("", result.reason))
    if score and score.partial:
        lacking = [(part, score.measures.get(part.id)) for part in run.scales.parts]
        why = [
            f"{part.label}: {formats.fact(found.reason)}" for part, found in lacking if found and found.value is None
        ]
        text = " ".join(["We could not measure every part, so it cannot pass.", *why])
        notices.append(Notice("This score is partial.", text, "caution"))
    notices += [Notice("", note, "caution") for note in (score.notes if score else ()) if note.startswith(NOT_PASSED)]
    if damage:
        notices.append(Notice("The evidence is unavailable.", damage, "bad"))
    return notices


def _groups(
    run: ShownRun, score: Score, evidence: Evidence, findings: list[ShownFinding], smaller: list[LossRow]
) -> list[EvidenceGroup]:
    """The lists beside the viewer. `smaller` are the losses that the top of the page has no room for."""
    hacks = [shown for shown in findings if shown.finding.severity != "info"]
    advice = [shown for shown in findings if shown.finding.severity == "info"]
    groups = []
    if hacks:
        groups.append(EvidenceGroup("findings", "Findings", str(len(hacks)), findings=hacks))
    if smaller:
        groups.append(EvidenceGroup("losses", "Smaller losses", str(len(smaller)), losses=smaller))
    if evidence.items:
        rows = [_item(number, item) for number, item in enumerate(evidence.items, 1)]
        groups.append(_checked("text", "Text", rows))
    groups += _questions(run, score, evidence.questions)
    if advice:
        note = "Facts about the markup. They decide nothing."
        groups.append(EvidenceGroup("advice" if hacks else "findings", "Advice", str(len(advice)), note, advice))
    return groups


def loss_rows(
    losses: list[Loss], scale: Scale, evidence: Evidence, prefix: str, sides: Sides | None = None
) -> list[LossRow]:
    """The patches of a part of the Gate Score are those of its first failed check that has a box."""
    rows = []
    for number, loss in enumerate(losses, 1):
        sentence, expected, actual = loss.message, [loss.expected_bbox], [loss.actual_bbox]
        shown = loss.expected_bbox, loss.actual_bbox
        if loss.metric == TRUSTED and (checks := _checks_of(loss.part, evidence)):
            failed = [check for check in checks if not check.passed]
            sentence += f" {len(checks) - len(failed)} of its {counted(len(checks), 'check')} pass."
            pairs = [
                (one.expected_bbox, one.actual_bbox) if isinstance(one, Item) else (one.bbox, None) for one in failed
            ]
            expected, actual = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
            shown = next(filter(any, pairs), shown)
            if sides and any(shown):
                sentence += " This is one that does not."
        least = 10**-scale.digits
        amount = formats.number(-loss.amount, scale.digits) if loss.amount > least / 2 else f"<{scale.text(least)}"
        patches = sides.patches(*shown, loss.kind) if sides else None
        rows.append(LossRow(f"{prefix}-{number}", sentence, amount, _boxes(expected), _boxes(actual), patches))
    return rows


def _checks_of(metric: str, evidence: Evidence) -> Sequence[Item | Question]:
    if metric == _ITEMS_METRIC:
        return evidence.items
    return [question for question in evidence.questions if question.metric == metric]


def _boxes(boxes: Iterable[Box | None]) -> str:
    return ";".join(formats.box(box) for box in boxes if box)


def _checked(anchor: str, title: str, rows: list[CheckRow], note: str = "") -> EvidenceGroup:
    """A list of checks, with those that fail first."""
    rows = sorted(rows, key=lambda row: row.state == "yes")
    tally = f"{sum(row.state == 'yes' for row in rows)} of {len(rows)} pass"
    return EvidenceGroup(anchor, title, tally, note, checks=rows)


def _item(number: int, item: Item) -> CheckRow:
    detail = ""
    if not item.passed:
        detail = item.message or f"{formats.sentence(item.failure or 'failed')}."
        if item.expected and item.actual and item.actual != item.expected:
            detail += f" Found: “{item.actual}”"
    title = item.expected or item.actual or "Writing that could not be read"
    boxes = formats.box(item.expected_bbox), formats.box(item.actual_bbox)
    return CheckRow(f"text-{number}", formats.state(item.passed), title, detail, *boxes)


def _questions(run: ShownRun, score: Score, questions: list[Question]) -> list[EvidenceGroup]:
    """A group for each measure that questions count towards."""
    rows: dict[str, list[CheckRow]] = {}
    for number, question in enumerate(questions, 1):
        rows.setdefault(question.metric, []).append(_question(number, question))
    groups = []
    for metric, checks in rows.items():
        scale, measure = run.scales.by_id.get(metric), score.measures.get(metric)
        title = scale.label if scale else formats.sentence(metric)
        groups.append(_checked(f"questions-{slug(metric)}", title, checks, measure.reason or "" if measure else ""))
    return groups


def _question(number: int, question: Question) -> CheckRow:
    said = question.answer or "not answered"
    answer = f"{said[0].upper()}{said[1:].rstrip('.')}."
    if question.expected and question.passed is False and question.expected not in ("yes", "no"):
        answer += f" In the source: {question.expected}."
    detail = formats.joined(f"{answer} {question.reason}".strip(), question.origin and f"from {question.origin}")
    title, box = question.question, formats.box(question.bbox)
    return CheckRow(f"question-{number}", formats.state(question.passed), title, detail, box, region=True)


def _gate_issues(report: GateReport) -> EvidenceGroup:
    rows = [
        CheckRow(f"gate-{number}", "no", formats.sentence(issue.component), issue.message, formats.box(issue.bbox))
        for number, issue in enumerate(report.issues, 1)
    ]
    return EvidenceGroup("gate-issues", "The gate’s issues", str(len(rows)), checks=rows)
