"""A run under one evaluation: as rows, as DataFrames, and as a grid of cases by conditions for each metric."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from vhsite.analysis.inference import METHODS, Estimate, Floats, estimate
from vhsite.analysis.markup import digits_for
from vhsite.errors import UsageError, suggestion
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell, Epoch
from vhsite.store.experiment import Condition
from vhsite.store.reader import Evaluation, Run
from vhsite.store.rows import USAGE, Row, cell_rows, usage_fields
from vhsite.store.scores import RAW, TRUSTED, Score, metrics_of, value_of

if TYPE_CHECKING:  # It takes long to load, and the site's build needs no DataFrame.
    import pandas as pd

P = ParamSpec("P")
T = TypeVar("T")

_PLACE = ("case", "condition", "case_id", "condition_id", "replicate")
_SPENDING = ("turns", "seconds", "gate_seconds", *USAGE, "usage_partial")
_EPOCHS = ("epoch", "final", "available", "ended", "gate", RAW, TRUSTED, "passed", "partial", "tool_calls", *_SPENDING)
_FINDINGS = ("epoch", "final", "kind", "severity", "share", "selector", "message", "bbox")
_CALLS = ("epoch", "number", "tool", "arguments", "result", "is_error", "seconds", "found")
_OBSERVED = ("answered_by", "inputs", "admission", "stale")
_TYPES = {
    **dict.fromkeys([*_SPENDING, "processed_input", "share", "found"], "float64"),
    **dict.fromkeys(["replicate", "epoch", "number", "tool_calls"], "int64"),
    **dict.fromkeys(["final", "available", "partial", "is_error", "simulated"], "bool"),
    **dict.fromkeys(["usage_partial", "accepted", "passed", "stale"], "boolean"),
}
"""The type of each column of a DataFrame, but for metrics and text."""


def remembered(compute: Callable[Concatenate[RunFrames, P], T]) -> Callable[Concatenate[RunFrames, P], T]:
    """Keeps a result on the frames that it came from: pages, tables and exports all ask for the same ones."""

    @wraps(compute)
    def recall(frames: RunFrames, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = compute, args, tuple(kwargs.items())
        if key not in frames.memo:
            frames.memo[key] = compute(frames, *args, **kwargs)
        return cast(T, frames.memo[key])

    return recall


class RunFrames:
    """Every frame has a fixed set of columns, even when it is empty. A missing number is NaN, never zero."""

    def __init__(
        self, run: Run, evaluation: Evaluation | None, cells: Iterable[Cell] | None = None, *, interval: str = "t"
    ) -> None:
        """Pass `cells` when they are already read. `interval` is `t` or `cautious`."""
        if interval not in METHODS:
            raise UsageError(f"There is no interval '{interval}'. {suggestion(interval, METHODS)}")
        self.inference = METHODS[interval]
        self.run = run
        self.evaluation = evaluation
        self.records = list(run.cells() if cells is None else cells)
        self.scores = evaluation.final_scores if evaluation else {}
        record = evaluation.record if evaluation else None
        self.simulated = any(one and one.simulated for one in (run.record, record, *self.records))
        self.maximum = record.contract.maximum if record else None
        own = record.metrics if record else []
        self.described = metrics_of(record, self.scores.values())
        self.metrics = {name: metric.label for name, metric in self.described.items()}
        self.headline = record.headline if record else TRUSTED
        """The metric that everything ranks and tests by, unless another is named."""
        self.own_figures = [metric.id for metric in own if metric.kind == "headline"]
        """The task's metrics that answer a question of their own, as the trusted score does."""
        self.added = [metric.id for metric in own if metric.kind == "added"]
        """The metrics that were asked for with `--metrics`."""
        self.records_of = grouped((cell.key.condition, cell) for cell in self.records)
        self.conditions = [one for one in run.record.experiment.conditions if one.id in self.records_of]
        self.memo: dict[object, object] = {}

    def __repr__(self) -> str:
        evaluation = self.evaluation.id if self.evaluation else None
        marker = ", simulated" if self.simulated else ""
        return f"<RunFrames {self.run.id}, evaluation {evaluation}, {len(self.records)} cells{marker}>"

    @cached_property
    def rows(self) -> list[Row]:
        """The exported row of each of `records`."""
        return cell_rows(self.run, self.evaluation, self.records)

    @cached_property
    def rows_of(self) -> dict[str, list[Row]]:
        """Each condition's rows, by its id, with `processed_input`."""
        return grouped((row["condition_id"], row | _processed(row)) for row in self.rows)

    def score_of(self, cell: Cell, epoch: Epoch) -> Score | None:
        return self.evaluation.epoch_scores.get((cell.key, epoch.number)) if self.evaluation else None

    @cached_property
    def epoch_rows(self) -> list[Row]:
        return [self._epoch_row(cell, epoch) for cell in self.records for epoch in cell.epochs]

    def _epoch_row(self, cell: Cell, epoch: Epoch) -> Row:
        score, usage = self.score_of(cell, epoch), usage_fields(epoch.total_usage)
        return {
            **self._places[cell.key],
            "epoch": epoch.number,
            "final": cell.finished and epoch is cell.final,
            "available": epoch.artifact is not None,
            "ended": epoch.ended,
            "gate": epoch.gate.verdict if epoch.gate else None,
            **{metric: value_of(score, metric) for metric in (RAW, TRUSTED)},
            "passed": score.passed if score and score.score is not None else None,
            "partial": bool(score and score.partial),
            "tool_calls": len(epoch.tool_calls),
            **{name: getattr(epoch, name) for name in ("turns", "seconds", "gate_seconds")},
            **usage,
            "simulated": self.simulated,
            **_processed(usage),
            **{metric: value_of(score, metric) for metric in self.own_figures},
        }

    @cached_property
    def _places(self) -> dict[CellKey, Row]:
        pairs = zip(self.records, self.rows, strict=True)
        return {cell.key: {name: row[name] for name in _PLACE} for cell, row in pairs}

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each planned cell: the long export, and `processed_input`."""
        import pandas as pd

        frame = pd.DataFrame([row | _processed(row) for row in self.rows])
        numbers = [*self.metrics, *(name for name in frame if str(name).startswith(("hacks_", "hack_findings")))]
        types = {name: _TYPES[name] for name in (*_SPENDING, "processed_input", "accepted")}
        return frame.astype(types | dict.fromkeys(map(str, numbers), "float64"))

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """A row for each epoch, with its score where the evaluation has one."""
        return self._frame(self.epoch_rows, [*_EPOCHS, "simulated", "processed_input", *self.own_figures])

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding of each scored epoch. `final` picks those of the cells' results."""
        rows = [
            {**self._places[score.cell], "epoch": score.epoch, "final": score.final, **dict(finding)}
            for score in (self.evaluation.scores if self.evaluation else ())
            if score.cell in self._places
            for finding in score.findings
        ]
        return self._frame(rows, [*_FINDINGS, "simulated"], epoch="Int64")

    @cached_property
    def tool_calls(self) -> pd.DataFrame:
        """A row for each tool call. `arguments` and `inputs` are JSON text."""
        rows = [
            {**self._places[cell.key], "epoch": epoch.number, "tool": call.name, **dict(call), **dict(seen or ())}
            for cell in self.records
            for epoch in cell.epochs
            for call in epoch.tool_calls
            for seen in [call.observation]
        ]
        encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode
        for row in rows:
            row |= {name: encode(row[name]) for name in ("arguments", "inputs") if name in row}
        return self._frame(rows, [*_CALLS, *_OBSERVED, "simulated"])

    def _frame(self, rows: Sequence[Row], columns: Sequence[str], **own_types: str) -> pd.DataFrame:
        import pandas as pd

        types = dict.fromkeys([RAW, TRUSTED, *self.own_figures], "float64") | _TYPES | own_types
        values = {name: [row.get(name) for row in rows] for name in (*_PLACE, *columns)}
        frame = pd.DataFrame({name: pd.Series(own, dtype=types.get(name, "object")) for name, own in values.items()})
        return frame.assign(simulated=self.simulated)

    def maximum_of(self, metric: str) -> float | None:
        if metric not in self.metrics:
            newer = self.evaluation.record.unmeasured if self.evaluation else {}
            remedy = newer.get(metric) or suggestion(metric, self.metrics)
            raise UsageError(f"Run '{self.run.id}' has no metric '{metric}'. {remedy}")
        return self.described[metric].maximum

    def top_of(self, metric: str) -> float:
        """The maximum of a metric that is to be tested, which must have one."""
        if (maximum := self.maximum_of(metric)) is None:
            raise UsageError(f"'{metric}' has no fixed scale, so it cannot be tested. Use a score or one of its parts.")
        return maximum

    def minimum_of(self, metric: str) -> float:
        return self.described[metric].minimum if metric in self.described else 0

    def digits_of(self, metric: str) -> int:
        """How many decimals to show."""
        return digits_for(self.maximum_of(metric))

    def beside(self, metric: str) -> list[str]:
        """The metrics to show next to this one: the others that answer a question of their own.

        The score before the audit comes last, and only if the audit took something from it.
        """
        charged = any(score.score != score.trusted_score for score in self.scores.values())
        leading = dict.fromkeys([self.headline, TRUSTED, *self.own_figures, *[RAW] * charged])
        return [name for name in leading if name != metric and (charged or {name, metric} != {TRUSTED, RAW})]

    @remembered
    def grid(self, metric: str | None = None) -> ScoreGrid:
        return ScoreGrid(self, metric or self.headline)


class ScoreGrid:
    """A metric averaged over replicates, so that the case is the unit. Arrays are cases x conditions."""

    def __init__(self, frames: RunFrames, metric: str) -> None:
        self.maximum, self.minimum = frames.maximum_of(metric), frames.minimum_of(metric)
        self.inference = frames.inference
        self.row = {case: index for index, case in enumerate(frames.run.record.cases)}
        self.column = {condition.id: index for index, condition in enumerate(frames.conditions)}
        shape = len(self.row), len(self.column)
        slots = [self.row[row["case_id"]] * shape[1] + self.column[row["condition_id"]] for row in frames.rows]
        values, partial = (np.array([row[name] for row in frames.rows], float) for name in (metric, "partial"))
        known = ~np.isnan(values)
        self.planned, self.counted, self.partial, sums = (
            np.bincount(slots, per_cell, shape[0] * shape[1]).reshape(shape).astype(float)
            for per_cell in (None, known, known * partial, np.nan_to_num(values))
        )
        self.means: Floats = sums / np.where(self.counted > 0, self.counted, np.nan)

    def means_of(self, conditions: Iterable[Condition]) -> Floats:
        return self.means[:, [self.column[condition.id] for condition in conditions]]

    def estimate(self, condition: Condition, rows: Sequence[int] | slice = slice(None)) -> Estimate:
        at = rows, self.column[condition.id]
        cells, planned = int(self.counted[at].sum()), int(self.planned[at].sum())
        return estimate(self.means[at], self.maximum, cells, planned, self.inference, self.minimum)


def grouped(pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    """The values of each key, in the order in which they came."""
    found = defaultdict(list)
    for key, value in pairs:
        found[key].append(value)
    return dict(found)


def case_means(values: Iterable[tuple[str, float]]) -> Floats:
    """Each case's mean over its replicates, from pairs of a case and a value."""
    return np.array([sum(own) / len(own) for own in grouped(values).values()])


def _processed(row: Row) -> dict[str, Any]:
    kinds = [row[name] for name in ("input_tokens", "cache_write_tokens", "cache_read_tokens")]
    return {"processed_input": None if None in kinds else sum(kinds)}


def load_run(path: str | PathLike[str], evaluation: str | None = None, *, interval: str = "t") -> RunFrames:
    """Open a run folder under the named evaluation, or else the promoted one, if it has any."""
    run = Run(Path(path).expanduser())
    return RunFrames(run, run.headline() if evaluation is None else run.evaluation(evaluation), interval=interval)
