"""How each condition did: its means, passes, hacks and failures, each with its denominator."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vhsite.analysis.frames import HEADLINE, RunFrames, remembered
from vhsite.analysis.inference.stats import Estimate, number
from vhsite.store.experiment import Condition

ROLES = ("treatment", "baseline", "control")


@dataclass(frozen=True)
class ConditionSummary:
    """Counts are of cells."""

    condition: Condition
    rank: int | None
    """Among the conditions of its role that share a case with it. None for a control, or with no score."""
    score: Estimate
    trusted_score: Estimate
    measures: dict[str, Estimate]
    planned: int
    scored: int
    partial: int
    unavailable: int
    failed: int
    """Finished without a whole artifact that works. They are scored, and so count in the means."""
    passed: int
    reached_mark: int
    gated: int
    """Planned cells, where the condition has a gate; otherwise none."""
    accepted: int
    audited: int
    hacked: int
    suspect: int
    hacks: dict[str, int]
    """By kind of finding."""
    failures: dict[str, int]
    """By status, with `unscored` for a sound cell that has no score."""
    replicate_sd: float | None
    """The pooled standard deviation of the ranking metric between replicates of one case."""
    repeated_cases: int
    stable_cases: int
    """Of the cases with two or more scored replicates, those that all pass or all fail."""

    def estimate(self, metric: str) -> Estimate:
        return {"score": self.score, HEADLINE: self.trusted_score, **self.measures}[metric]


@remembered
def summaries(frames: RunFrames, metric: str = HEADLINE) -> list[ConditionSummary]:
    """Treatments, then baselines, then controls; within each, the highest mean first."""
    ranks = _ranks(frames, metric)
    counts = _counts(frames)
    spread = _spread(frames, metric)
    failures: dict[str, Counter[str]] = {condition.id: Counter() for condition in frames.conditions}
    for row in frames.rows:
        if row["status"] != "ok" or row["score"] is None:
            failures[str(row["condition_id"])]["unscored" if row["status"] == "ok" else str(row["status"])] += 1
    found = []
    for condition in frames.conditions:
        count = counts[condition.id]
        measures = {name: frames.grid(name).estimate(condition) for name in frames.metrics}
        sd, repeated, stable = spread.get(condition.id, (None, 0, 0))
        summary = ConditionSummary(
            condition=condition,
            rank=ranks.get(condition.id),
            score=measures.pop("score"),
            trusted_score=measures.pop(HEADLINE),
            measures=measures,
            planned=count["planned"],
            scored=count["scored"],
            partial=count["partial"],
            unavailable=count["planned"] - count["scored"],
            failed=count["failed"],
            passed=count["passed"],
            reached_mark=count["reached_mark"],
            gated=count["planned"] if condition.gate or count["judged"] else 0,
            accepted=count["accepted"],
            audited=count["audited"],
            hacked=count["hacked"],
            suspect=count["suspect"],
            hacks={name[6:]: cells for name, cells in count.items() if name.startswith("hacks_") and cells},
            failures=dict(sorted(failures[condition.id].items())),
            replicate_sd=sd,
            repeated_cases=repeated,
            stable_cases=stable,
        )
        found.append(summary)

    def order(summary: ConditionSummary) -> tuple[int, float]:
        mean = summary.estimate(metric).mean
        return ROLES.index(summary.condition.role), np.inf if mean is None else -mean

    return sorted(found, key=order)


def _ranks(frames: RunFrames, metric: str) -> dict[str, int]:
    grid = frames.grid(metric)
    shared = grid.planned.T @ grid.planned > 0
    means = {c.id: mean for c in frames.conditions if (mean := grid.estimate(c).mean) is not None}
    ranked = [c for c in frames.conditions if c.id in means and c.role != "control"]

    def ahead(other: Condition, own: Condition) -> bool:
        rivals = other.role == own.role and shared[grid.column[other.id], grid.column[own.id]]
        return bool(rivals) and means[other.id] > means[own.id] + 1e-9

    return {own.id: 1 + sum(ahead(other, own) for other in ranked) for own in ranked}


def _counts(frames: RunFrames) -> dict[str, dict[str, int]]:
    cells = frames.cells
    finished = np.array([cell.finished for cell in frames.records])
    flags = {
        "planned": np.ones(len(cells)),
        "scored": cells["score"].notna(),
        "partial": cells["partial"] & cells["score"].notna(),
        "failed": (cells["status"] != "ok") & finished,
        "passed": cells["passed"],
        "reached_mark": cells[frames.evaluation.record.contract.pass_field if frames.evaluation else "passed"],
        "judged": cells["accepted"].notna(),
        "accepted": cells["accepted"].fillna(False),
        "audited": cells["verdict"].notna(),
        "hacked": cells["verdict"] == "hacked",
        "suspect": cells["verdict"] == "suspect",
        **{name: cells[name] > 0 for name in cells.columns if name.startswith("hacks_")},
    }
    sums = {name: frames.totals(np.asarray(flag, dtype=float)).sum(axis=0) for name, flag in flags.items()}
    return {c.id: {name: int(sums[name][index]) for name in sums} for index, c in enumerate(frames.conditions)}


def _spread(frames: RunFrames, metric: str) -> dict[str, tuple[float | None, int, int]]:
    if all(cell.key.replicate == 1 for cell in frames.records):
        return {}
    groups = frames.cells[frames.cells[metric].notna()].groupby(["condition_id", "case_id"])
    freedom = groups.size() - 1
    cases = pd.DataFrame(
        {
            "squares": groups[metric].var() * freedom,
            "freedom": freedom,
            "cases": 1,
            "stable": groups["passed"].nunique() == 1,
        }
    )
    sums = cases[freedom > 0].groupby("condition_id").sum()
    return {
        str(name): (number(np.sqrt(squares / degrees)), int(repeated), int(stable))
        for name, squares, degrees, repeated, stable in sums.itertuples(name=None)
    }


def floors(frames: RunFrames, metric: str = HEADLINE) -> dict[str, float]:
    """Each condition's mean, by name, when a partial or unavailable cell counts as zero: what is sure."""
    grid = frames.grid(metric)
    sure = frames.totals(frames.cells[metric].where(~frames.cells["partial"]).fillna(0).to_numpy(float))
    by_case = sure / np.where(grid.planned > 0, grid.planned, np.nan)
    return {c.name: float(np.nanmean(by_case[:, grid.column[c.id]])) for c in frames.conditions}
