"""The history of a run's evaluations, and what changed from each to the next."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from vhsite.analysis import changes, conditions
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference.stats import Estimate
from vhsite.errors import VhsiteError
from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.public import PublicEvaluation

MOVES_SHOWN = 15


@dataclass(frozen=True)
class EvaluationEntry:
    evaluation: PublicEvaluation
    frames: RunFrames
    means: dict[str, Estimate]
    """By condition id."""
    promoted: list[datetime]
    previous: str | None
    changes: changes.Changes | None
    refusal: str | None
    """Why it could not be compared with the one before."""


def write_evaluations(context: RunContext, headline: RunFrames) -> None:
    run, entries = context.run, list[EvaluationEntry]()
    for evaluation in run.evaluations():
        frames = headline if evaluation is context.evaluation else RunFrames(run, evaluation)
        previous = difference = refusal = None
        if entries:
            previous = entries[-1].evaluation.id
            try:
                difference = changes.between(entries[-1].frames, frames, across_contracts=True)
            except VhsiteError as error:
                refusal = run.scrub.text(str(error))
        means = {summary.condition.id: summary.trusted_score for summary in conditions.summaries(frames)}
        promoted = [promotion.time for promotion in run.promotions() if promotion.evaluation == evaluation.id]
        entries.append(EvaluationEntry(evaluation, frames, means, promoted, previous, difference, refusal))
    context.write("evaluations.html", "evaluations.html", entries=entries, moves_shown=MOVES_SHOWN)
