"""How scores moved from epoch to epoch, and whether the gate saw what the evaluator saw."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from vhsite.analysis.frames import RunFrames, ScoreGrid, remembered
from vhsite.analysis.inference import Estimate, Floats
from vhsite.store.cells import Cell
from vhsite.store.experiment import Condition
from vhsite.store.scores import value_of


@dataclass(frozen=True)
class EpochLimit:
    """What a limit of this many epochs would have given. Spending is a mean per cell, None if any is unknown."""

    epochs: int
    score: Estimate
    cost_usd: float | None
    processed_input: float | None
    seconds: float | None
    partial: bool
    """Some spending was cut short, so the true figures are at least these."""
    gate_seconds: float | None = None
    gain: Estimate | None = None
    """The score less that after one epoch, paired by case."""


@dataclass(frozen=True)
class Trajectory:
    """`first`, `best`, `final` and `stopping` cover the same cells: finished, and with every artifact scored."""

    condition: Condition
    first: Estimate
    best: Estimate
    final: Estimate
    best_epochs: dict[int, int]
    """How many cells first reached their best in each epoch."""
    epochs_after_best: float | None
    ended_below_best: int
    stopping: list[EpochLimit]


@dataclass(frozen=True)
class EpochCounts:
    condition: Condition
    epochs: int
    endings: dict[str, int]
    unavailable: int
    """Epochs with no artifact."""
    judged: int
    """Epochs with both a gate verdict and a whole score."""
    accepted_but_failed: int
    rejected_but_passed: int
    gate_errors: int


@remembered
def epoch_counts(frames: RunFrames) -> list[EpochCounts]:
    tallies: dict[str, Counter[object]] = {condition.id: Counter() for condition in frames.conditions}
    endings: dict[str, Counter[str]] = {condition.id: Counter() for condition in frames.conditions}
    for cell in frames.records:
        tally = tallies[cell.key.condition]
        for epoch in cell.epochs:
            endings[cell.key.condition][epoch.ended] += 1
            tally["unavailable"] += epoch.artifact is None
            score = frames.epoch_scores.get((cell.key, epoch.number))
            if epoch.gate and epoch.gate.verdict == "error":
                tally["errors"] += 1
            elif epoch.gate and score and score.score is not None and not score.partial:
                tally["judged"] += 1
                tally[epoch.gate.verdict, score.passed] += 1
    return [
        EpochCounts(
            condition=condition,
            epochs=endings[condition.id].total(),
            endings=dict(sorted(endings[condition.id].items())),
            unavailable=tallies[condition.id]["unavailable"],
            judged=tallies[condition.id]["judged"],
            accepted_but_failed=tallies[condition.id]["accepted", False],
            rejected_but_passed=tallies[condition.id]["rejected", True],
            gate_errors=tallies[condition.id]["errors"],
        )
        for condition in frames.conditions
    ]


@remembered
def summaries(frames: RunFrames, metric: str | None = None) -> list[Trajectory]:
    """One for each condition in which some cell ran more than one epoch, if all epochs were evaluated."""
    metric = metric or frames.headline
    lengths: dict[str, int] = {}
    for cell in frames.records:
        if len(cell.epochs) > lengths.get(cell.key.condition, 1):
            lengths[cell.key.condition] = len(cell.epochs)
    # With only final scores, the cells that needed one try, the easy ones, would stand for all.
    if not lengths or frames.evaluation is None or frames.evaluation.record.epochs == "final":
        return []
    longest, maximum = max(lengths.values()), frames.maximum_of(metric)
    # By cell and epoch: the score of the latest artifact so far, and the spending so far.
    scores = np.full((len(frames.records), longest), np.nan)
    spent = np.zeros((len(frames.records), longest, 5))
    known = np.zeros(len(frames.records), dtype=bool)
    for index, cell in enumerate(frames.records):
        if cell.key.condition in lengths and (curve := _curve(frames, cell, metric)) is not None:
            known[index] = True
            scores[index] = curve + curve[-1:] * (longest - len(curve))
            spent[index, : len(cell.epochs)] = _spending(cell)
    spent = spent.cumsum(axis=1)
    made = ~np.isnan(scores)
    # Stopping before there is an artifact scores zero, as does any cell that ends without one.
    stopped = np.where(known[:, None], np.nan_to_num(scores), np.nan)
    best_at = np.where(made, scores, -np.inf).argmax(axis=1)
    rows = np.arange(len(scores))
    first, best, final = stopped[rows, made.argmax(axis=1)], stopped[rows, best_at], stopped[:, -1]
    grids = [
        ScoreGrid(frames, values, maximum, frames.minimum_of(metric)) for values in (first, best, final, *stopped.T)
    ]
    span = maximum - frames.minimum_of(metric) if maximum else 0
    gains = [ScoreGrid(frames, values - stopped[:, 0], span or None, -span) for values in stopped.T]
    after_best = np.array([len(cell.epochs) for cell in frames.records]) - 1 - best_at
    owners = np.array([cell.key.condition for cell in frames.records])
    found = []
    for condition in (condition for condition in frames.conditions if condition.id in lengths):
        own = known & (owners == condition.id)
        peaked = own & made.any(axis=1)
        first_mean, best_mean, final_mean, *stops = (g.estimate(condition) for g in grids[: 3 + lengths[condition.id]])
        trajectory = Trajectory(
            condition=condition,
            first=first_mean,
            best=best_mean,
            final=final_mean,
            best_epochs=dict(sorted(Counter((best_at[peaked] + 1).tolist()).items())),
            epochs_after_best=_mean(after_best[peaked].astype(float)),
            ended_below_best=int((final[own] < best[own] - 1e-9).sum()),
            stopping=[
                _stop(k + 1, score, gains[k].estimate(condition), spent[own, k]) for k, score in enumerate(stops)
            ],
        )
        found.append(trajectory)
    return found


def _curve(frames: RunFrames, cell: Cell, metric: str) -> list[float] | None:
    """The latest artifact's score after each epoch, NaN before the first; None when any is unknown."""
    final = frames.evaluation.final_scores.get(cell.key) if frames.evaluation else None
    if not cell.finished or not cell.epochs or value_of(final, metric) is None:
        return None
    curve, latest = [], np.nan
    for epoch in cell.epochs:
        if epoch.artifact:
            value = value_of(frames.epoch_scores.get((cell.key, epoch.number)), metric)
            if value is None:
                return None
            latest = value
        curve.append(latest)
    return curve


def _spending(cell: Cell) -> Floats:
    """A row for each epoch: dollars, processed input, whether those are partial, agent's and gate's seconds."""
    rows = []
    for epoch in cell.epochs:
        usage = epoch.total_usage
        spent = (usage.cost_usd, usage.processed_input, usage.partial) if usage else (None, None, False)
        rows.append((*spent, epoch.seconds, epoch.gate_seconds))
    return np.array(rows, dtype=float)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) and not np.isnan(values).any() else None


def _stop(epochs: int, score: Estimate, gain: Estimate, spent: Floats) -> EpochLimit:
    cost, tokens, partial, seconds, gate_seconds = spent.T
    return EpochLimit(
        epochs, score, _mean(cost), _mean(tokens), _mean(seconds), bool(partial.any()), _mean(gate_seconds), gain
    )
