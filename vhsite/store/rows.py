"""Cells, runs and evaluations as flat rows, the form that every export and list shares."""

from __future__ import annotations

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError
from vhsite.store.base import Usage
from vhsite.store.cells import Cell
from vhsite.store.experiment import CaseRecord
from vhsite.store.history.endings import ending_of, fault_of
from vhsite.store.history.spending import Spending
from vhsite.store.reader import Evaluation, Run, run_folders
from vhsite.store.scores import EvaluationRecord, Score

Row = dict[str, Any]
"""Its values are text, numbers, booleans or None."""

USAGE = ("input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens", "cost_usd")
FIELDS = {
    *("run", "case", "condition", "replicate", "role", "step", "status", "simulated", "score", "trusted_score"),
    *("passed", "partial", "verdict", "hack_findings", "reason", "ended", "fault", "accepted", "epochs", "turns"),
    *("seconds", "gate_seconds", *USAGE, "usage_partial", "evaluation", "contract", "signature", "scorer", "truth"),
    *("judge", "viewport", "scale", "color_scheme", "device", "source_doubts", "blocked_files", "missing_files"),
    *("failed_files", "remedy", "adopted_from", "case_id", "condition_id", "link"),
}
"""The names in a cell's row that no metric may take."""


def cell_status(cell: Cell, score: Score | None) -> str:
    """The cell's status, or the artifact's own fault when generation itself went well."""
    return score.fault if cell.status == "ok" and score and score.fault else cell.status


def hack_counts(score: Score | None) -> Counter[str]:
    """Findings by kind, without the advisory ones."""
    return Counter(finding.kind for finding in (score.hacks if score else []))


def _reason(cell: Cell, score: Score | None) -> str | None:
    """Why the cell has no score, or was cut short."""
    if score is None:
        return cell.reason or "Not evaluated."
    if score.unavailable and not cell.finished:  # It may have been tried again since the evaluation.
        return f"The cell is not finished ({cell.status}). {cell.reason or ''}".strip()
    return score.unavailable or cell.reason


def usage_fields(usage: Usage | None) -> Row:
    known = () if usage is None else ("cost_usd",) if usage.only_cost else USAGE
    return {
        **{name: getattr(usage, name) if name in known else None for name in USAGE},
        "usage_partial": usage.partial if usage else None,
    }


def _measure_fields(record: EvaluationRecord, score: Score | None) -> Row:
    """The value of each metric, and for each headline or added one the reason why it has none."""
    measures = score.measures if score else {}
    fields: Row = {}
    for metric in record.metrics:
        measure = measures.get(metric.id)
        fields[metric.id] = measure.value if measure else None
        if metric.kind not in ("headline", "added"):
            continue
        if measure:
            fields[f"{metric.id}_reason"] = measure.reason if measure.value is None else None
        else:
            fields[f"{metric.id}_reason"] = score.unavailable if score else "Not evaluated."
    for name, reason in record.unmeasured.items():
        fields |= {name: None, f"{name}_reason": reason}
    return fields


def _drawing_fields(case: CaseRecord, score: Score | None) -> Row:
    """How the case was read, what is in doubt about it, and which files the artifact was drawn without."""
    unloaded = score.unloaded if score else None
    counts = Counter(file.cause for file in unloaded or ())
    remedies = [file.remedy for file in unloaded or () if file.remedy] + [doubt.remedy for doubt in case.doubts]
    chosen = {choice.setting: choice.value for choice in case.choices}
    return {
        **{setting: chosen.get(setting) for setting in ("viewport", "scale", "color_scheme", "device")},
        "source_doubts": " ".join(doubt.kind for doubt in case.doubts) if case.choices else None,
        **{f"{cause}_files": None if unloaded is None else counts[cause] for cause in ("blocked", "missing", "failed")},
        "remedy": "; ".join(f"use {remedy}" for remedy in dict.fromkeys(remedies)) or None,
    }


def cell_rows(run: Run, evaluation: Evaluation | None, cells: Iterable[Cell] | None = None) -> list[Row]:
    """A row for every planned cell. Pass `cells` when they are already read."""
    scores = evaluation.final_scores if evaluation else {}
    record = evaluation.record if evaluation else None
    contract_id = record.contract.id if record else None
    kinds = sorted({kind for score in scores.values() for kind in hack_counts(score)})
    conditions = {condition.id: condition for condition in run.record.experiment.conditions}
    stepped = any(condition.step is not None for condition in conditions.values())
    rows = []
    for cell in run.cells() if cells is None else cells:
        score = scores.get(cell.key)
        hacks = hack_counts(score)
        audited = score is not None and score.verdict is not None
        turns = [epoch.turns for epoch in cell.epochs if epoch.turns is not None]
        row: Row = {
            "run": run.id,
            "case": run.cases[cell.key.case].name,
            "condition": conditions[cell.key.condition].name,
            "replicate": cell.key.replicate,
            "role": conditions[cell.key.condition].role,
            **({"step": conditions[cell.key.condition].step} if stepped else {}),
            "status": cell_status(cell, score),
            "simulated": cell.simulated or bool(record and record.simulated),
            "score": score.score if score else None,
            "trusted_score": score.trusted_score if score else None,
            **(_measure_fields(record, score) if record else {}),
            **({record.contract.pass_field: bool(score and score.reaches_mark)} if record else {}),
            "passed": bool(score and score.passed),
            "partial": bool(score and score.partial),
            "verdict": score.verdict if score else None,
            "hack_findings": hacks.total() if audited else None,
            **{f"hacks_{kind}": hacks[kind] if audited else None for kind in kinds},
            "reason": _reason(cell, score),
            "ended": ending_of(cell),
            "fault": "model" if score and score.fault else fault_of(cell),
            "accepted": cell.accepted,
            "epochs": len(cell.epochs),
            "turns": sum(turns) if turns else None,
            "seconds": None if cell.seconds is None else round(cell.seconds, 3),
            "gate_seconds": None if cell.gate_seconds is None else round(cell.gate_seconds, 3),
            **usage_fields(cell.usage),
            "evaluation": record.id if record else None,
            "contract": contract_id,
            "signature": record.signature or contract_id if record else None,
            "scorer": record.contract.scorer if record else None,
            "truth": score.truth if score else None,
            "judge": record.contract.judge if record else None,
            **_drawing_fields(run.cases[cell.key.case], score),
            "adopted_from": cell.origin.run if cell.origin else None,
            "case_id": cell.key.case,
            "condition_id": cell.key.condition,
            "link": cell.key.link(run.id),
        }
        rows.append(row)
    return rows


def to_json(rows: Sequence[Row]) -> str:
    """An array with a row on each line."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    return "[" + ",".join(f"\n {encode(row)}" for row in rows) + "\n]\n"


def to_csv(rows: Sequence[Row]) -> str:
    """CSV in which a missing value is empty, and text that a spreadsheet would run is led by an apostrophe."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(_csv_value(name) for name in columns)
    writer.writerows([_csv_value(row.get(name)) for name in columns] for row in rows)
    return buffer.getvalue()


def _csv_value(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and (value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(tuple("=+-@"))):
        return "'" + value
    return value


def run_rows(runs_dir: Path) -> list[Row]:
    return [_run_row(path) for path in run_folders(runs_dir)]


def _run_row(path: Path) -> Row:
    try:
        run = Run(path)
        headline = run.headline()
        spending = Spending() if run.record.simulated else run.spending()
    except VhsiteError as error:
        return {"run": path.name, "state": f"unreadable: {error}"}
    return {
        "run": run.id,
        "state": "complete" if run.complete else "unfinished",
        "created": f"{run.record.created:%Y-%m-%d %H:%M}",
        "experiment": run.record.experiment.name,
        "simulated": run.record.simulated,
        "cells": len(run.record.cells),
        "finished": sum(run.is_finished(key) for key in run.record.cells),
        "evaluation": headline.id if headline else None,
        "contract": headline.record.contract.id if headline else None,
        "cost_usd": spending.known_usd,
        "cost_at_least": spending.at_least,
        "unsettled_calls": spending.unsettled_calls,
        "unpriced_calls": spending.unpriced_calls,
    }


def evaluation_rows(run: Run) -> list[Row]:
    headline = run.headline()
    return [
        {
            "evaluation": record.id,
            "promoted": headline is not None and record.id == headline.id,
            "created": f"{record.created:%Y-%m-%d %H:%M}",
            "epochs": record.epochs,
            "simulated": record.simulated,
            "contract": record.contract.id,
            "truth": record.contract.truth,
            "judge": record.contract.judge,
        }
        for record in (run.evaluation(name).record for name in run.evaluation_ids())
    ]
