"""Finds the losses that best explain a score."""

from __future__ import annotations

from vhsite.report import formats
from vhsite.report.views.scales import FIDELITY, TRUSTED, Scale, Scales
from vhsite.store.base import Box
from vhsite.store.scores import Loss, Score

FAKED = "faked"
"""The part of a loss that the audit took from the score."""


def explaining(score: Score, scales: Scales) -> tuple[Scale, list[Loss]]:
    """The metric whose losses say most about a page, and those losses, the largest first."""
    if FIDELITY in scales.by_id and (losses := losses_of(score, FIDELITY)):
        return scales.by_id[FIDELITY], losses
    return scales.trusted, _score_losses(score, scales)


def losses_of(score: Score, metric: str) -> list[Loss]:
    return sorted((loss for loss in score.losses if loss.metric == metric), key=lambda loss: -loss.amount)


def _score_losses(score: Score, scales: Scales) -> list[Loss]:
    """What each weighted part costs the score, and what the audit takes from it."""
    losses = []
    for part in scales.parts:
        value, weight = part.of(score), score.weights.get(part.id)
        if value is not None and weight and part.maximum and value < part.maximum:
            message = f"{part.label} earns {part.text(value)} of {part.maximum:g}."
            kind, amount = f"low {part.label.lower()}", weight * (part.maximum - value)
            losses.append(Loss(metric=TRUSTED, part=part.id, kind=kind, message=message, amount=amount))
    if score.score and score.trusted_score is not None and score.trusted_score < score.score:
        amount = score.score - score.trusted_score
        boxes = [finding.bbox for finding in score.findings if finding.bbox and finding.severity != "info"]
        message = f"The audit finds {formats.percent(amount / score.score)} of the text faked."
        box = Box.around(boxes) if boxes else None
        losses.append(Loss(metric=TRUSTED, part=FAKED, message=message, amount=amount, actual_bbox=box))
    return sorted(losses, key=lambda loss: -loss.amount)
