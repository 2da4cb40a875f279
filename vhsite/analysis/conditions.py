"""How each condition did: its means, passes, hacks and failures, each with its denominator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from vhsite.analysis import comparisons, ranking
from vhsite.analysis.frames import RunFrames, case_means, grouped, remembered
from vhsite.analysis.inference import Estimate, share
from vhsite.errors import UsageError
from vhsite.store.cells import UNFINISHED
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
            "Partial": share(self.partial, self.planned),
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
    ranks: dict[str, int | None] = {}
    for role in ("treatment", "baseline"):
        members = [condition for condition in frames.conditions if condition.role == role]
        ranks |= zip((c.id for c in members), ranking.ranks(frames.grid(metric).means_of(members)), strict=True)
    tested = comparisons.pairs(frames, metric) if frames.maximum_of(metric) else []
    apart = {(pair.first, pair.second): pair.told_apart for pair in tested if pair.difference.cases}
    return [_summary(frames, metric, one, ranks.get(one.id), apart) for one in comparisons.ordered(frames, metric)]


def _summary(
    frames: RunFrames, metric: str, condition: Condition, rank: int | None, apart: dict[tuple[str, str], bool]
) -> ConditionSummary:
    """`apart` says for each pair of names that share a case, the higher first, whether the difference is shown."""
    rows, name = frames.rows_of[condition.id], condition.name

    def count(field: str) -> int:
        return sum(bool(row[field]) for row in rows)

    measures = {each: frames.grid(each).estimate(condition) for each in frames.metrics}
    scored = [row for row in rows if row["score"] is not None]
    verdicts = Counter(row["verdict"] for row in rows if row["verdict"])
    statuses = Counter("unscored" if row["status"] == "ok" and row["score"] is None else row["status"] for row in rows)
    by_case = grouped((row["case_id"], row) for row in rows if row[metric] is not None)
    repeated = [own for own in by_case.values() if len(own) > 1]
    squares = sum(len(own) * float(np.var([row[metric] for row in own])) for own in repeated)
    rivals = [other.name for other in frames.conditions if other.role == condition.role]
    surely_above = sum(apart.get((rival, name), False) for rival in rivals)
    perhaps_above = sum((rival, name) in apart or apart.get((name, rival)) is False for rival in rivals)
    undecided = [pair for pair, shown in apart.items() if name in pair and not shown]
    return ConditionSummary(
        condition=condition,
        rank=rank,
        score=measures.pop("score"),
        trusted_score=measures.pop(TRUSTED),
        measures=measures,
        planned=len(rows),
        scored=len(scored),
        partial=sum(row["partial"] for row in scored),
        unavailable=len(rows) - len(scored),
        failed=sum(row["status"] != "ok" and row["status"] not in UNFINISHED for row in rows),
        passed=count("passed"),
        reached_mark=count(frames.evaluation.record.contract.pass_field) if frames.evaluation else 0,
        gated=len(rows) if condition.gate or any(row["accepted"] is not None for row in rows) else 0,
        accepted=count("accepted"),
        audited=verdicts.total(),
        hacked=verdicts["hacked"],
        suspect=verdicts["suspect"],
        hacks={field[6:]: count(field) for field in rows[0] if field.startswith("hacks_") and count(field)},
        failures={status: cells for status, cells in sorted(statuses.items()) if status != "ok"},
        replicate_sd=(squares / sum(len(own) - 1 for own in repeated)) ** 0.5 if repeated else None,
        repeated_cases=len(repeated),
        stable_cases=sum(len({row["passed"] for row in own}) == 1 for own in repeated),
        rank_range=(1 + surely_above, 1 + perhaps_above) if rank else None,
        tied_with=tuple(second if first == name else first for first, second in undecided),
    )


def floors(frames: RunFrames, metric: str | None = None, skip_cases: Collection[str] = ()) -> dict[str, float]:
    """Each condition's mean, by name, when a partial or unavailable cell counts as the bottom of the scale."""
    metric = metric or frames.headline
    bottom, found = frames.grid(metric).minimum, {}
    for condition in frames.conditions:
        rows = [row for row in frames.rows_of[condition.id] if row["case"] not in skip_cases]
        sure = ((row["case_id"], bottom if row["partial"] or row[metric] is None else row[metric]) for row in rows)
        found[condition.name] = float(case_means(sure).mean()) if rows else bottom
    return found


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


def below_mark(frames: RunFrames, metric: str, mark: float, skip_cases: Collection[str]) -> dict[str, float]:
    """The treatments whose floor is under the mark. Baselines, then controls, stand in where the run has none."""
    role = min((condition.role for condition in frames.conditions), key=ranking.ROLES.index)
    sure = floors(frames, metric, skip_cases)
    return {c.name: sure[c.name] for c in frames.conditions if c.role == role and sure[c.name] < mark - 1e-9}
