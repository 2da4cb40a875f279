"""The lists of evidence beside the viewer. Each row knows its boxes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.history import PastEpoch
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.findings import FindingView, shown_findings
from vhsite.report.views.parts import with_swatches
from vhsite.report.views.scales import TRUSTED, Scale
from vhsite.store.base import Box
from vhsite.store.cells import GateReport
from vhsite.store.scores import Evidence, Item, Loss, Question, Score
from vhsite.store.slugs import slug

_ITEMS_METRIC = "text_geometry"
"""The measure that the items count towards."""
STATES = {True: "yes", False: "no", None: "unknown"}


class LossRow(NamedTuple):
    anchor: str
    sentence: str
    amount: str
    expected: str
    """Boxes in the source, with a semicolon between them."""
    actual: str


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
    findings: Sequence[FindingView] = ()
    losses: Sequence[LossRow] = ()
    checks: Sequence[CheckRow] = ()


class EvidenceView(NamedTuple):
    remark: str
    groups: list[EvidenceGroup]


def evidence_view(
    context: RunContext, score: Score | None, past: PastEpoch | None, evidence: Evidence, smaller: list[LossRow]
) -> EvidenceView:
    """`smaller` are the losses that the top of the page has no room for."""
    if score is None:
        return _unscored(context, past)
    findings = shown_findings(context, score)
    hacks = [finding for finding in findings if not finding.advice]
    advice = [finding for finding in findings if finding.advice]
    groups = []
    if hacks:
        groups.append(EvidenceGroup("findings", "Findings", str(len(hacks)), findings=hacks))
    if smaller:
        groups.append(EvidenceGroup("losses", "Smaller losses", str(len(smaller)), losses=smaller))
    if evidence.items:
        rows = [_item(number, item) for number, item in enumerate(evidence.items, 1)]
        groups.append(_checked("text", "Text", rows))
    groups += _questions(context, score, evidence.questions)
    if advice:
        note = "Facts about the markup. They decide nothing."
        groups.append(EvidenceGroup("advice" if hacks else "findings", "Advice", str(len(advice)), note, advice))
    return EvidenceView("" if groups else "There is no evidence to list.", groups)


def tally_of(metric: str, evidence: Evidence) -> tuple[int, int] | None:
    """How many of a measure's checks pass, and how many the evidence lists."""
    checks = _checks_of(metric, evidence)
    return (sum(bool(check.passed) for check in checks), len(checks)) if checks else None


def loss_rows(losses: list[Loss], scale: Scale, evidence: Evidence, prefix: str) -> list[LossRow]:
    rows = []
    for number, loss in enumerate(losses, 1):
        sentence, expected, actual = loss.message, [loss.expected_bbox], [loss.actual_bbox]
        if loss.metric == TRUSTED and (checks := _checks_of(loss.part, evidence)):
            failed = [check for check in checks if not check.passed]
            sentence += f" {len(checks) - len(failed)} of its {formats.count(len(checks), 'check')} pass."
            expected = [check.expected_bbox if isinstance(check, Item) else check.bbox for check in failed]
            actual = [check.actual_bbox for check in failed if isinstance(check, Item)]
        amount = formats.number(-loss.amount, scale.digits)
        rows.append(LossRow(f"{prefix}-{number}", sentence, amount, _boxes(expected), _boxes(actual)))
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
    return CheckRow(f"text-{number}", STATES[item.passed], title, detail, *boxes)


def _questions(context: RunContext, score: Score, questions: list[Question]) -> list[EvidenceGroup]:
    """A group for each measure that questions count towards."""
    rows: dict[str, list[CheckRow]] = {}
    for number, question in enumerate(questions, 1):
        rows.setdefault(question.metric, []).append(_question(number, question))
    groups = []
    for metric, listed in rows.items():
        scale, measure = context.scales.by_id.get(metric), score.measures.get(metric)
        title = scale.label if scale else formats.sentence(metric)
        groups.append(_checked(f"questions-{slug(metric)}", title, listed, measure.reason or "" if measure else ""))
    return groups


def _question(number: int, question: Question) -> CheckRow:
    answer = "Unavailable" if question.answer is None else f"Answer: {question.answer}"
    if question.expected and not question.passed:
        answer += f", not {question.expected}"
    detail = with_swatches(formats.joined(answer, question.origin and f"from {question.origin}", question.reason))
    title, box = with_swatches(question.question), formats.box(question.bbox)
    return CheckRow(f"question-{number}", STATES[question.passed], title, detail, box, region=True)


def _unscored(context: RunContext, past: PastEpoch | None) -> EvidenceView:
    """An epoch with no score has only the gate's word for evidence."""
    remark = "It has not been scored, so there is no evidence behind a score."
    if context.evaluation and context.evaluation.record.epochs == "final":
        remark = "Only the final epoch was scored. `vhsite reevaluate --epochs all --promote` scores them all."
    return EvidenceView(remark, [_gate_issues(past.gate)] if past and past.gate and past.gate.issues else [])


def _gate_issues(report: GateReport) -> EvidenceGroup:
    rows = [
        CheckRow(f"gate-{number}", "no", formats.sentence(issue.component), issue.message, formats.box(issue.bbox))
        for number, issue in enumerate(report.issues, 1)
    ]
    return EvidenceGroup("gate-issues", "The gate’s issues", str(len(rows)), checks=rows)
