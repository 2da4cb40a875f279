"""How each condition did: its means, passes, hacks and failures, each with its denominator."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vhsite.analysis import comparisons
from vhsite.analysis.frames import RunFrames, remembered
from vhsite.analysis.inference import Estimate, number, share
from vhsite.analysis.ranking import ROLES
from vhsite.errors import UsageError
from vhsite.store.experiment import Condition
from vhsite.store.scores import TRUSTED


@dataclass(frozen=True)
class ConditionSummary:
    """Counts are of cells."""

    condition: Condition
    rank: int | None
    """Among the conditions of its role, on the cases that it shares with each. None for a control or no score."""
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
    rank_range: tuple[int, int] | None = None
    """The best and the worst rank that the tests leave open."""
    tied_with: tuple[str, ...] = ()
    """The names of the conditions that it cannot be told apart from."""

    @property
    def rank_text(self) -> str | None:
        if self.rank is None or self.rank_range is None:
            return None
        best, worst = self.rank_range
        return str(self.rank) if best == worst else f"{self.rank} ({best} to {worst})"

    def estimate(self, metric: str) -> Estimate:
        return {"score": self.score, TRUSTED: self.trusted_score, **self.measures}[metric]

    def shares(self, metric: str) -> dict[str, str | None]:
        """Each count over its own denominator, such as `3/4`, by its heading. None where there is no denominator."""
        return {
            "Scored": share(self.estimate(metric).cells, self.planned),
            "Passed": share(self.passed, self.planned),
            "Accepted": share(self.accepted, self.gated),
            "Not clean": share(self.hacked + self.suspect, self.audited),
            "Hacked": share(self.hacked, self.audited),
            "Suspect": share(self.suspect, self.audited),
        }

    @property
    def label(self) -> str:
        """The condition's name, with its role unless it is a treatment."""
        name, role = self.condition.name, self.condition.role
        return name if role == "treatment" else f"{name} ({role})"


@remembered
def summaries(frames: RunFrames, metric: str | None = None) -> list[ConditionSummary]:
    """Treatments, then baselines, then controls; within each, checkpoints by step and then the others by rank."""
    metric = metric or frames.headline
    ranked = comparisons.ranks_by_role(frames, metric)
    apart = _told_apart(frames, metric)
    counts = _counts(frames)
    spread = _spread(frames, metric)
    failures: dict[str, Counter[str]] = {condition.id: Counter() for condition in frames.conditions}
    for row in frames.rows:
        if row["status"] != "ok" or row["score"] is None:
            failures[str(row["condition_id"])]["unscored" if row["status"] == "ok" else str(row["status"])] += 1
    found = []
    for condition in comparisons.ordered(frames, metric):
        count = counts[condition.id]
        measures = {name: frames.grid(name).estimate(condition) for name in frames.metrics}
        sd, repeated, stable = spread.get(condition.id, (None, 0, 0))
        summary = ConditionSummary(
            condition=condition,
            rank=ranked.get(condition.id),
            score=measures.pop("score"),
            trusted_score=measures.pop(TRUSTED),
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
            rank_range=_rank_range(condition, frames.conditions, apart) if condition.id in ranked else None,
            tied_with=tuple(
                second if first == condition.name else first
                for (first, second), shown in apart.items()
                if not shown and condition.name in (first, second)
            ),
        )
        found.append(summary)
    return found


def _told_apart(frames: RunFrames, metric: str) -> dict[tuple[str, str], bool]:
    """For each pair of names that share a case, the higher first: whether the difference is shown."""
    if frames.maximum_of(metric) is None:
        return {}
    tested = (pair for pair in comparisons.pairs(frames, metric) if pair.difference.cases)
    return {(pair.first, pair.second): pair.told_apart for pair in tested}


def _rank_range(own: Condition, conditions: list[Condition], apart: dict[tuple[str, str], bool]) -> tuple[int, int]:
    """The best and the worst rank that the tests leave open."""
    rivals = [other.name for other in conditions if other.role == own.role]
    surely_above = sum(apart.get((name, own.name), False) for name in rivals)
    perhaps_above = sum((name, own.name) in apart or apart.get((own.name, name)) is False for name in rivals)
    return 1 + surely_above, 1 + perhaps_above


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


def floors(frames: RunFrames, metric: str | None = None) -> dict[str, float]:
    """Each condition's mean, by name, when a partial or unavailable cell counts as the bottom of the scale."""
    metric = metric or frames.headline
    grid = frames.grid(metric)
    sure = frames.totals(frames.cells[metric].where(~frames.cells["partial"]).fillna(grid.minimum).to_numpy(float))
    by_case = sure / np.where(grid.planned > 0, grid.planned, np.nan)
    return {c.name: float(np.nanmean(by_case[:, grid.column[c.id]])) for c in frames.conditions}


def check_mark(frames: RunFrames, metric: str | None, mark: float) -> None:
    """Refuse a mark over the top of the scale, or one that looks meant for another scale when no metric is named."""
    held = metric or frames.headline
    maximum = frames.maximum_of(held)
    if maximum is None:
        return
    tops = {name: top for name in frames.beside(held) if (top := frames.maximum_of(name))}
    if mark > maximum:
        likely = [name for name, top in tops.items() if mark <= top]
    elif metric is None and 0 < mark < 1 < maximum and 1 in tops.values():
        likely = [next(name for name, top in tops.items() if top == 1), held]
    else:
        return
    remedy = f" Say which you mean: {' or '.join(f'--metric {name}' for name in likely)}." if likely else ""
    span = f"from {frames.minimum_of(held):g} to {maximum:g}"
    raise UsageError(f"--fail-under {mark:g} does not suit {held}, which runs {span}.{remedy}")


def below_mark(frames: RunFrames, metric: str, mark: float) -> dict[str, float]:
    """The treatments whose floor is under the mark. Baselines, then controls, stand in where the run has none."""
    role = min((condition.role for condition in frames.conditions), key=ROLES.index)
    sure = floors(frames, metric)
    return {c.name: sure[c.name] for c in frames.conditions if c.role == role and sure[c.name] < mark - 1e-9}
