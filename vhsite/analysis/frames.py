"""A run under one evaluation, as DataFrames."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps
from os import PathLike
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd

from vhsite.analysis.inference import Estimate, Floats, estimate, method_named
from vhsite.analysis.markup import digits_for
from vhsite.errors import UsageError, suggestion
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell, Epoch
from vhsite.store.experiment import Condition
from vhsite.store.reader import Evaluation, Run
from vhsite.store.rows import Row, cell_rows, usage_fields
from vhsite.store.scores import RAW, TRUSTED, Score, metrics_of, value_of

P = ParamSpec("P")
T = TypeVar("T")

INPUT_KINDS = ["input_tokens", "cache_write_tokens", "cache_read_tokens"]

_USAGE = dict.fromkeys([*INPUT_KINDS, "output_tokens", "cost_usd"], "float64") | {"usage_partial": "boolean"}
_PLACE = dict.fromkeys(["case", "condition", "case_id", "condition_id"], "object") | {"replicate": "int64"}
_EPOCHS = {
    **_PLACE,
    "epoch": "int64",
    "final": "bool",
    "available": "bool",
    "ended": "object",
    "gate": "object",
    "score": "float64",
    "trusted_score": "float64",
    "passed": "boolean",
    "partial": "bool",
    "tool_calls": "int64",
    "turns": "float64",
    "seconds": "float64",
    "gate_seconds": "float64",
    **_USAGE,
}
_FINDINGS = {
    **_PLACE,
    "epoch": "Int64",
    "final": "bool",
    "kind": "object",
    "severity": "object",
    "share": "float64",
    "selector": "object",
    "message": "object",
    "bbox": "object",
}
_TOOL_CALLS = {
    **_PLACE,
    "epoch": "int64",
    "number": "int64",
    "tool": "object",
    "arguments": "object",
    "result": "object",
    "is_error": "bool",
    "seconds": "float64",
    "found": "float64",
    "answered_by": "object",
    "inputs": "object",
    "admission": "object",
    "stale": "boolean",
}


class RunFrames:
    """Every frame has a fixed set of columns, even when it is empty. A missing number is NaN, never zero."""

    def __init__(
        self, run: Run, evaluation: Evaluation | None, cells: Iterable[Cell] | None = None, *, interval: str = "t"
    ) -> None:
        """Pass `cells` when they are already read. `interval` is `t` or `cautious`."""
        self.inference = method_named(interval)
        self.run = run
        self.evaluation = evaluation
        self.records = list(run.cells() if cells is None else cells)
        record = evaluation.record if evaluation else None
        self.simulated = (
            run.record.simulated or bool(record and record.simulated) or any(cell.simulated for cell in self.records)
        )
        self.maximum = record.contract.maximum if record else None
        own = record.metrics if record else []
        self.described = metrics_of(record, evaluation.final_scores.values() if evaluation else ())
        self.metrics = {name: metric.label for name, metric in self.described.items()}
        self.headline = record.headline if record else TRUSTED
        """The metric that everything ranks and tests by, unless another is named."""
        self.own_figures = [metric.id for metric in own if metric.kind == "headline"]
        """The task's metrics that answer a question of their own, as the trusted score does."""
        self.added = [metric.id for metric in own if metric.kind == "added"]
        """The metrics that were asked for with `--metrics`."""
        planned = {cell.key.condition for cell in self.records}
        self.conditions = [condition for condition in run.record.experiment.conditions if condition.id in planned]
        self.memo: dict[object, object] = {}

    def __repr__(self) -> str:
        evaluation = self.evaluation.id if self.evaluation else None
        marker = ", simulated" if self.simulated else ""
        return f"<RunFrames {self.run.id}, evaluation {evaluation}, {len(self.records)} cells{marker}>"

    @cached_property
    def rows(self) -> list[Row]:
        return cell_rows(self.run, self.evaluation, self.records)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each planned cell: the long export, and `processed_input`."""
        types = dict.fromkeys([*self.metrics, "turns", "seconds", "gate_seconds"], "float64")
        types |= _USAGE | {"accepted": "boolean"}
        frame = pd.DataFrame(self.rows)
        counts = {name: "float64" for name in frame.columns if name.startswith(("hacks_", "hack_findings"))}
        return _with_processed_input(frame.astype(types | counts))

    @property
    def epoch_scores(self) -> dict[tuple[CellKey, int | None], Score]:
        return self.evaluation.epoch_scores if self.evaluation else {}

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """A row for each epoch, with its score where the evaluation has one."""
        rows = [self._epoch_row(cell, epoch) for cell in self.records for epoch in cell.epochs]
        frame = _with_processed_input(self._frame(rows, _EPOCHS))
        return frame.assign(**{metric: self.epoch_values(metric) for metric in self.own_figures})

    def epoch_values(self, metric: str) -> pd.Series[float]:
        """A metric for each row of `epochs`."""
        scores = (self.epoch_scores.get((cell.key, epoch.number)) for cell in self.records for epoch in cell.epochs)
        return pd.Series([value_of(score, metric) for score in scores], dtype="float64")

    def _epoch_row(self, cell: Cell, epoch: Epoch) -> tuple[object, ...]:
        score = self.epoch_scores.get((cell.key, epoch.number))
        return (
            *self._places[cell.key],
            epoch.number,
            cell.finished and epoch is cell.final,
            epoch.artifact is not None,
            epoch.ended,
            epoch.gate.verdict if epoch.gate else None,
            score.score if score else None,
            score.trusted_score if score else None,
            score.passed if score and score.score is not None else None,
            bool(score and score.partial),
            len(epoch.tool_calls),
            epoch.turns,
            epoch.seconds,
            epoch.gate_seconds,
            *usage_fields(epoch.total_usage).values(),
        )

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding of each scored epoch. `final` picks those of the cells' results."""
        rows = [
            (*self._places[s.cell], s.epoch, s.final, f.kind, f.severity, f.share, f.selector, f.message, f.bbox)
            for s in self.epoch_scores.values()
            if s.cell in self._places
            for f in s.findings
        ]
        return self._frame(rows, _FINDINGS)

    @cached_property
    def tool_calls(self) -> pd.DataFrame:
        """A row for each tool call. `arguments` and `inputs` are JSON text."""
        encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode
        rows = [
            (
                *self._places[cell.key],
                epoch.number,
                call.number,
                call.name,
                encode(call.arguments),
                call.result,
                call.is_error,
                call.seconds,
                call.found,
                *(
                    (seen.answered_by, encode(seen.inputs), seen.admission, seen.stale)
                    if (seen := call.observation)
                    else (None,) * 4
                ),
            )
            for cell in self.records
            for epoch in cell.epochs
            for call in epoch.tool_calls
        ]
        return self._frame(rows, _TOOL_CALLS)

    @cached_property
    def _places(self) -> dict[CellKey, tuple[object, ...]]:
        names = {condition.id: condition.name for condition in self.conditions}
        keys = (cell.key for cell in self.records)
        return {key: (self.run.cases[key.case].name, names[key.condition], *key) for key in keys}

    def _frame(self, rows: Sequence[tuple[object, ...]], types: dict[str, str]) -> pd.DataFrame:
        columns = zip(*rows, strict=True) if rows else [()] * len(types)
        typed = zip(types.items(), columns, strict=True)
        frame = pd.DataFrame({name: pd.Series(list(values), dtype=kind) for (name, kind), values in typed})
        return frame.assign(simulated=self.simulated)

    def maximum_of(self, metric: str) -> float | None:
        if metric not in self.metrics:
            newer = self.evaluation.record.unmeasured if self.evaluation else {}
            remedy = newer.get(metric) or suggestion(metric, self.metrics)
            raise UsageError(f"Run '{self.run.id}' has no metric '{metric}'. {remedy}")
        return self.described[metric].maximum

    def minimum_of(self, metric: str) -> float:
        return self.described[metric].minimum if metric in self.described else 0

    def digits_of(self, metric: str) -> int:
        """How many decimals to show."""
        return digits_for(self.maximum_of(metric))

    def beside(self, metric: str) -> list[str]:
        """The metrics to show next to this one: the others that answer a question of their own.

        The score before the audit comes last, and only if the audit took something from it.
        """
        scores = self.evaluation.final_scores.values() if self.evaluation else ()
        charged = any(score.score != score.trusted_score for score in scores)
        leading = dict.fromkeys([self.headline, TRUSTED, *self.own_figures, *[RAW] * charged])
        return [name for name in leading if name != metric and (charged or {name, metric} != {TRUSTED, RAW})]

    @cached_property
    def _slots(self) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
        rows = {case: index for index, case in enumerate(self.run.record.cases)}
        columns = {condition.id: index for index, condition in enumerate(self.conditions)}
        keys = (cell.key for cell in self.records)
        return np.array([rows[key.case] * len(columns) + columns[key.condition] for key in keys], dtype=np.intp)

    def totals(self, per_cell: Floats) -> Floats:
        """Values in the order of `cells`, summed over replicates: a row per case and a column per condition."""
        shape = len(self.run.record.cases), len(self.conditions)
        return np.bincount(self._slots, per_cell, shape[0] * shape[1]).reshape(shape).astype(float)

    def grid(self, metric: str | None = None) -> ScoreGrid:
        metric = metric or self.headline
        if ("grid", metric) not in self.memo:
            maximum, minimum = self.maximum_of(metric), self.minimum_of(metric)
            self.memo["grid", metric] = ScoreGrid(self, self.cells[metric].to_numpy(float), maximum, minimum)
        return cast(ScoreGrid, self.memo["grid", metric])


class ScoreGrid:
    """One number per cell, averaged over replicates so that the case is the unit. Arrays are cases x conditions."""

    def __init__(self, frames: RunFrames, per_cell: Floats, maximum: float | None, minimum: float = 0) -> None:
        known = ~np.isnan(per_cell)
        self.maximum, self.minimum = maximum, minimum
        self.inference = frames.inference
        self.column = {condition.id: index for index, condition in enumerate(frames.conditions)}
        self.planned = frames.totals(np.ones(len(per_cell)))
        self.counted = frames.totals(known.astype(float))
        self.partial = frames.totals((known & frames.cells["partial"].to_numpy(bool)).astype(float))
        self.means = frames.totals(np.where(known, per_cell, 0)) / np.where(self.counted > 0, self.counted, np.nan)

    def means_of(self, conditions: Iterable[Condition]) -> Floats:
        return self.means[:, [self.column[condition.id] for condition in conditions]]

    def estimate(self, condition: Condition, rows: Sequence[int] | slice = slice(None)) -> Estimate:
        at = rows, self.column[condition.id]
        cells, planned = int(self.counted[at].sum()), int(self.planned[at].sum())
        return estimate(self.means[at], self.maximum, cells, planned, self.inference, self.minimum)


def remembered(compute: Callable[Concatenate[RunFrames, P], T]) -> Callable[Concatenate[RunFrames, P], T]:
    """Keeps a result on the frames that it came from: pages, tables and exports all ask for the same ones."""

    @wraps(compute)
    def recall(frames: RunFrames, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = compute, args, tuple(kwargs.items())
        if key not in frames.memo:
            frames.memo[key] = compute(frames, *args, **kwargs)
        return cast(T, frames.memo[key])

    return recall


def _with_processed_input(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(processed_input=frame[INPUT_KINDS].to_numpy(float).sum(axis=1))


def load_run(path: str | PathLike[str], evaluation: str | None = None, *, interval: str = "t") -> RunFrames:
    """Open a run folder under the named evaluation, or else the promoted one, if it has any."""
    run = Run(Path(path).expanduser())
    return RunFrames(run, run.headline() if evaluation is None else run.evaluation(evaluation), interval=interval)
