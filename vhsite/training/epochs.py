"""Chooses the cells to export, sets their epochs beside their scores, and filters those."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from vhsite.errors import UsageError, suggestion
from vhsite.prose import counted
from vhsite.store.cells import Cell, Epoch
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import Score, value_of

FIDELITY = "fidelity"
METRICS = (FIDELITY, "editability", "trusted_score", "score")
_VERDICTS = ("clean", "suspect", "hacked")
"""From the best to the worst."""


def chosen_cells(
    runs: Sequence[Run], conditions: Collection[str], include_private: bool
) -> tuple[list[list[Cell]], list[str]]:
    """Each run's finished cells of these conditions, or of all; and a sentence for each kind that is left out."""
    known = {condition.name for run in runs for condition in run.record.experiment.conditions}
    if unknown := sorted(set(conditions) - known):
        raise UsageError(f"There is no condition '{unknown[0]}'. {suggestion(unknown[0], known)}")
    chosen, left_out = [], Counter[str]()
    for run in runs:
        if include_private:
            run.require_content("exported whole")
        ids = {one.id for one in run.record.experiment.conditions if not conditions or one.name in conditions}
        cells = [run.cell(key) for key in run.record.cells if key.condition in ids]
        shown = [cell for cell in cells if include_private or not run.cases[cell.key.case].private]
        chosen.append([cell for cell in shown if cell.finished])
        left_out["of a private case (to export it: --include-private)"] += len(cells) - len(shown)
        left_out["unfinished"] += len(shown) - len(chosen[-1])
    return chosen, left_out_sentences(left_out, "cell")


def left_out_sentences(reasons: Counter[str], noun: str) -> list[str]:
    return [f"Left out {counted(count, noun)}: {reason}." for reason, count in reasons.most_common() if count]


@dataclass(frozen=True)
class ScoredEpoch:
    run: Run
    evaluation: Evaluation
    cell: Cell
    epoch: Epoch
    score: Score | None
    before: ScoredEpoch | None
    """The cell's previous epoch."""

    @property
    def case(self) -> CaseRecord:
        return self.run.cases[self.cell.key.case]

    @cached_property
    def condition(self) -> Condition:
        return self.run.record.experiment.condition(self.cell.key.condition)

    @property
    def simulated(self) -> bool:
        """No real model made it, or none scored it."""
        return self.cell.simulated or self.evaluation.record.simulated

    @property
    def accepted(self) -> bool | None:
        """None where no gate spoke."""
        return self.epoch.gate.verdict == "accepted" if self.epoch.gate else None

    @property
    def is_repair(self) -> bool:
        return self.before is not None and self.before.accepted is False

    @property
    def verdict(self) -> str | None:
        return self.score.verdict if self.score else None

    def value(self, metric: str) -> float | None:
        return value_of(self.score, metric)

    def gain(self, metric: str) -> float | None:
        """What this epoch added to the one before. An epoch that left no artifact stood at 0."""
        if self.before is None:
            return None
        earlier = self.before.value(metric) if self.before.epoch.artifact else 0.0
        later = self.value(metric)
        return None if earlier is None or later is None else round(later - earlier, 6)

    def why_unmeasured(self, metric: str) -> str:
        """Why `value` is None, with the command that mends it where there is one."""
        again = f"vhsite reevaluate --run {self.run.id} --epochs all --promote"
        if self.score is None and self.epoch.artifact is None:
            return "no score, as the epoch left no artifact"
        if self.score is None or self.score.unavailable:
            return f"no score in this evaluation (to gain it: {again})"
        if metric in self.score.measures or metric in ("score", "trusted_score"):
            return f"no {metric}, which could not be measured"
        return f"no {metric} in this evaluation (a newer scorer may have it: {again})"

    def facts(self) -> dict[str, JsonValue]:
        """Where the epoch came from and how it did."""
        profile = self.run.record.experiment.models.get(self.condition.model or "")
        return {
            "run": self.run.id,
            "condition": self.condition.name,
            "role": self.condition.role,
            "model": ("simulated" if self.cell.simulated else profile.model) if profile else None,
            "replicate": self.cell.key.replicate,
            "epoch": self.epoch.number,
            "ended": self.epoch.ended,
            "accepted": self.accepted,
            **{metric: self.value(metric) for metric in METRICS},
            "verdict": self.verdict,
            "partial": self.score.partial if self.score else None,
            "evaluation": self.evaluation.id,
        }


def scored_epochs(run: Run, evaluation: Evaluation, cell: Cell) -> Iterator[ScoredEpoch]:
    """A finished cell's epochs. If it has no artifact, its score goes with the last."""
    before, scores = None, evaluation.epoch_scores
    for epoch in cell.epochs:
        last = epoch is cell.epochs[-1]
        score = scores.get((cell.key, epoch.number)) or (scores.get((cell.key, None)) if last else None)
        before = ScoredEpoch(run, evaluation, cell, epoch, score, before)
        yield before


@dataclass(frozen=True)
class TrainingFilters:
    """Which epochs may be a sample, or the chosen side of a pair."""

    accepted: bool = False
    verdicts: Collection[str] = ()
    min_fidelity: float | None = None
    helpful_repairs: bool = False
    metric: str = FIDELITY
    """What a repair must raise, and what orders the pages of a pair."""
    margin: float | None = None
    """By how much. None asks any gain of a repair, and a twentieth of the metric's scale of a pair."""
    self_contained: bool = False

    def objection(self, scored: ScoredEpoch) -> str | None:
        """Why the epoch is left out. One that lacks a score never passes a filter on that score."""
        if self.accepted and not scored.accepted:
            return "not accepted by a gate"
        if self.verdicts and scored.verdict not in self.verdicts:
            return "another verdict" if scored.score else scored.why_unmeasured("score")
        if self.min_fidelity is not None:
            fidelity = scored.value(FIDELITY)
            if fidelity is None:
                return scored.why_unmeasured(FIDELITY)
            if fidelity < self.min_fidelity:
                return f"fidelity below {self.min_fidelity:g}"
        return self._objection_to_repair(scored) if self.helpful_repairs else None

    def _objection_to_repair(self, scored: ScoredEpoch) -> str | None:
        if scored.before is None or not scored.is_repair:
            return "not a repair"
        gain = scored.gain(self.metric)
        if gain is None:
            lacking = scored if scored.value(self.metric) is None else scored.before
            return lacking.why_unmeasured(self.metric)
        if gain <= (self.margin or 0.0) or _badness(scored.verdict) > _badness(scored.before.verdict):
            return "a repair that did not help"
        return None


def _badness(verdict: str | None) -> int:
    return _VERDICTS.index(verdict) if verdict else 0
