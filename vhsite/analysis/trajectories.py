"""How scores moved from epoch to epoch, and whether the gate saw what the evaluator saw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from vhsite.analysis.frames import RunFrames, case_means, grouped, remembered
from vhsite.analysis.inference import Estimate, estimate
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
    by_condition, found = grouped((row["condition_id"], row) for row in frames.epoch_rows), []
    for condition in frames.conditions:
        rows = by_condition.get(condition.id, [])
        judged = Counter((row["gate"], row["passed"]) for row in rows if not row["partial"])
        counts = EpochCounts(
            condition=condition,
            epochs=len(rows),
            endings=dict(sorted(Counter(row["ended"] for row in rows).items())),
            unavailable=sum(not row["available"] for row in rows),
            judged=sum(judged[verdict, passed] for verdict in ("accepted", "rejected") for passed in (True, False)),
            accepted_but_failed=judged["accepted", False],
            rejected_but_passed=judged["rejected", True],
            gate_errors=sum(row["gate"] == "error" for row in rows),
        )
        found.append(counts)
    return found


@remembered
def summaries(frames: RunFrames, metric: str | None = None) -> list[Trajectory]:
    """One for each condition in which some cell ran more than one epoch, if all epochs were evaluated."""
    # With only final scores, the cells that needed one try, the easy ones, would stand for all.
    if frames.evaluation is None or frames.evaluation.record.epochs == "final":
        return []
    looping = (one for one in frames.conditions if any(cell.epochs[1:] for cell in frames.records_of[one.id]))
    return [_trajectory(frames, condition, metric or frames.headline) for condition in looping]


def _trajectory(frames: RunFrames, condition: Condition, metric: str) -> Trajectory:
    planned = frames.records_of[condition.id]
    known = [(cell, curve) for cell in planned if (curve := _curve(frames, cell, metric))]
    cells, curves = [cell for cell, _ in known], [curve for _, curve in known]
    bottom, top = frames.minimum_of(metric), frames.maximum_of(metric)
    span = top - bottom if top else 0

    def mean(values: Iterable[float], lowest: float = bottom, highest: float | None = top) -> Estimate:
        by_case = case_means(zip((cell.key.case for cell in cells), values, strict=True))
        return estimate(by_case, highest, len(cells), len(planned), frames.inference, lowest)

    stopping = []
    for limit in range(1, 1 + max(len(cell.epochs) for cell in planned)):
        # Stopping before there is an artifact scores zero, as does any cell that ends without one.
        scores = [curve[:limit][-1] or 0.0 for curve in curves]
        gains = (score - (curve[0] or 0.0) for score, curve in zip(scores, curves, strict=True))
        stopping.append(_stop(cells, limit, mean(scores), mean(gains, -span, span or None)))
    made = [[score for score in curve if score is not None] or [0.0] for curve in curves]
    peaks = [
        (curve.index(max(own)) + 1, len(curve)) for curve, own in zip(curves, made, strict=True) if own[0] in curve
    ]
    return Trajectory(
        condition=condition,
        first=mean(own[0] for own in made),
        best=mean(map(max, made)),
        final=mean(own[-1] for own in made),
        best_epochs=dict(sorted(Counter(peak for peak, _ in peaks).items())),
        epochs_after_best=fmean(length - peak for peak, length in peaks) if peaks else None,
        ended_below_best=sum(own[-1] < max(own) - 1e-9 for own in made),
        stopping=stopping,
    )


def _curve(frames: RunFrames, cell: Cell, metric: str) -> list[float | None]:
    """The latest artifact's score after each epoch, None before the first. Empty when any score is unknown."""
    if not cell.finished or value_of(frames.scores.get(cell.key), metric) is None:
        return []
    curve, latest = [], None
    for epoch in cell.epochs:
        if epoch.artifact and (latest := value_of(frames.score_of(cell, epoch), metric)) is None:
            return []
        curve.append(latest)
    return curve


def _stop(cells: list[Cell], limit: int, score: Estimate, gain: Estimate) -> EpochLimit:
    def per_cell(amounts: Iterable[float | None]) -> float | None:
        given = list(amounts)
        return sum(filter(None, given)) / len(cells) if cells and None not in given else None

    epochs = [epoch for cell in cells for epoch in cell.epochs[:limit]]
    used = [epoch.total_usage for epoch in epochs]
    return EpochLimit(
        epochs=limit,
        score=score,
        cost_usd=per_cell(usage.cost_usd if usage else None for usage in used),
        processed_input=per_cell(usage.processed_input if usage and not usage.only_cost else None for usage in used),
        seconds=per_cell(epoch.seconds for epoch in epochs),
        partial=any(usage and usage.partial for usage in used),
        gate_seconds=per_cell(epoch.gate_seconds for epoch in epochs),
        gain=gain,
    )
