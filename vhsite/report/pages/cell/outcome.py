"""How one epoch was judged: its scores, the evidence, and what editing its text did."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.evidence import EvidenceView, LossRow, evidence_view, loss_rows
from vhsite.report.pages.cell.history import PastEpoch
from vhsite.report.pages.cell.scores import LOSSES_SHOWN, ScoreView, score_view
from vhsite.report.pages.context import RunContext
from vhsite.report.site.images import PublishedImage
from vhsite.report.views.losses import explaining, losses_of
from vhsite.report.views.results import CellResult
from vhsite.report.views.scales import EDITABILITY
from vhsite.store.base import Box
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Evidence, Score


class BoxMark(NamedTuple):
    anchor: str
    """The row that lights it."""
    path: str


class EditedPicture(NamedTuple):
    caption: str
    image: PublishedImage
    marks: list[BoxMark]


class EditedView(NamedTuple):
    sentence: str
    extent: int
    pictures: list[EditedPicture]
    losses: list[LossRow]


class OutcomeView(NamedTuple):
    score: ScoreView
    evidence: EvidenceView
    edited: EditedView | None


def read_evidence(context: RunContext, score: Score | None) -> tuple[Evidence, str | None]:
    """The evidence behind a score, and why there is none if it cannot be read."""
    if context.evaluation is None or score is None:
        return Evidence(), None
    try:
        return context.evaluation.evidence(score), None
    except DamagedRun as error:
        return Evidence(), context.note(error)


def outcome_view(
    context: RunContext,
    result: CellResult,
    past: PastEpoch | None,
    evidence: Evidence,
    damage: str | None,
    renders: list[PublishedImage],
) -> OutcomeView:
    """The outcome of the epoch `past`, whose score is that of `result`."""
    score, losses, scale = result.score, [], context.scales.trusted
    public = result.key.case not in context.run.withheld
    if score and public and past and not score.fault:
        scale, found = explaining(score, context.scales)
        losses = loss_rows(found, scale, evidence, "loss")
    return OutcomeView(
        score=score_view(context, result, past, evidence, damage, scale, losses[:LOSSES_SHOWN]),
        evidence=evidence_view(context, score, past, evidence, losses[LOSSES_SHOWN:]),
        edited=_edited(context, score, evidence, renders) if score and public else None,
    )


def _edited(context: RunContext, score: Score, evidence: Evidence, renders: list[PublishedImage]) -> EditedView | None:
    scale, losses = context.scales.by_id.get(EDITABILITY), losses_of(score, EDITABILITY)
    if context.evaluation is None or scale is None or not (losses or evidence.edited):
        return None
    rows = loss_rows(losses, scale, evidence, "edit-loss")
    marks = [
        BoxMark(row.anchor, _outline(loss.actual_bbox))
        for row, loss in zip(rows, losses, strict=True)
        if loss.actual_bbox
    ]
    edited = context.images(context.evaluation.evidence_dir(score), evidence.edited)
    pictures = [EditedPicture("As it was made", image, marks) for image in renders[:1]]
    pictures += [EditedPicture(image.label or "Edited", image, []) for image in edited]
    outcome = f"It has {formats.count(len(rows), 'loss', 'losses')}, boxed on the page as it was made."
    sentence = (
        f"{scale.label} is {scale.shown(score)}. {outcome if rows else 'The page takes the edits in its stride.'}"
    )
    return EditedView(sentence, max((shown.image.width for shown in pictures), default=1), pictures, rows)


def _outline(box: Box) -> str:
    return f"M{box.x:g} {box.y:g}h{box.width:g}v{box.height:g}H{box.x:g}z"
