"""Reads CSV files of votes on which of two pages is the better, and counts how often each metric agrees."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from vhsite.analysis.frames import grouped
from vhsite.errors import VhsiteError, suggestion
from vhsite.store.base import CellKey, Record, Table, digest_of, now
from vhsite.store.files import write_atomic
from vhsite.store.reader import CALIBRATIONS, Evaluation, Run
from vhsite.store.scores import Calibration, Score, metrics_of, value_of
from vhsite.store.slugs import slug
from vhsite.tabular import Role, TableFile, name_in

COLUMNS = ("case", "better", "worse")
_SIGNED = "Blind votes on the site, by "
"""How the origin begins in the file of a rater who gave the site a name."""
_ROLES = {name: Role(name, required=name in COLUMNS) for name in (*COLUMNS, "origin", "rater")}
UNSTATED = "not stated"
_TAIL = 0.025


class Vote(NamedTuple):
    better: CellKey
    worse: CellKey


@dataclass(frozen=True)
class Ballot:
    """The votes of some files, each once."""

    votes: list[Vote]
    origins: list[str]
    """The different entries of the `origin` column."""
    left_out: list[str]
    """For each vote on something that the run lacks, its file, its line and the cause."""
    repeats: int
    """Rows that were not counted, because they give a vote that is counted already."""


class _Cast(NamedTuple):
    """One row of a file."""

    vote: Vote
    origin: str
    rater: str


class _NotInRun(Exception):
    pass


def read_ballot(paths: Sequence[Path], run: Run) -> Ballot:
    """Read the votes on a run's cells. A file with none is refused.

    A sheet that copies another, or is an earlier save of it, adds nothing. A named rater has one vote on each pair of
    pages: the last.
    """
    cells = _Cells(run)
    left_out: list[str] = []
    sheets = [sheet for path in paths for sheet in _sheets(path, cells, left_out)]
    distinct: list[list[_Cast]] = []
    for sheet in sheets:
        if not any(_repeats(sheet, other) for other in distinct):
            distinct = [*(other for other in distinct if not _repeats(other, sheet)), sheet]
    rows = enumerate(cast for sheet in distinct for cast in sheet)
    kept = {(cast.rater, frozenset(cast.vote)) if cast.rater else place: cast for place, cast in rows}.values()
    origins = list(dict.fromkeys(cast.origin for cast in kept if cast.origin))
    return Ballot(
        [cast.vote for cast in kept], origins, list(dict.fromkeys(left_out)), sum(map(len, sheets)) - len(kept)
    )


def _repeats(sheet: list[_Cast], other: list[_Cast]) -> bool:
    """Whether a sheet holds just the first rows of another, in any order."""
    return Counter(sheet) == Counter(other[: len(sheet)])


def _sheets(path: Path, cells: _Cells, left_out: list[str]) -> list[list[_Cast]]:
    """The votes under each header of a file: files that were joined have several. Adds to `left_out`."""
    sheets: dict[int, list[_Cast]] = defaultdict(list)
    table, causes = TableFile(path, _ROLES), []
    for row in table.rows():
        case, better, worse, origin, rater = texts = [name_in(table.value(row, role)) or "" for role in _ROLES]
        if row.problem:
            raise VhsiteError(f"{path}, {row.place}: {row.problem.replace(', so it is left out', '')}")
        if not (case and better and worse):
            raise VhsiteError(
                f"{path}, {row.place}: '{COLUMNS[texts.index('')]}' is empty. For a tie, leave out the row."
            )
        try:
            vote = Vote(cells.find(case, better), cells.find(case, worse))
        except _NotInRun as cause:
            causes.append(f"{row.place}: {cause}".strip())
            continue
        if vote.better == vote.worse:
            raise VhsiteError(f"{path}, {row.place}: '{better}' is both the better and the worse page.")
        rater = rater or (origin.removeprefix(_SIGNED) if origin.startswith(_SIGNED) else "")
        sheets[row.sheet].append(_Cast(vote, origin, rater))
    if not sheets:
        raise VhsiteError(f"{path}: no vote is on the pages of run '{cells.run_id}'. {' '.join(causes[:1])}".strip())
    left_out += [f"{path}, {cause}" for cause in causes]
    return list(sheets.values())


def _folded(name: str) -> str:
    """A name without what typing or a spreadsheet may change: case, spacing, a guarding apostrophe, a number's form."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")
    whole_number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", plain)
    return whole_number[1] if whole_number else plain


class _Cells:
    """Finds the cell that names stand for: exactly if it can, and else as they may have been retyped."""

    def __init__(self, run: Run) -> None:
        self.run_id, self.planned = run.id, set(run.record.cells)
        self.exact = {
            noun: {one.name: one.id for one in records} | {one.id: one.id for one in records}
            for noun, records in (("case", list(run.cases.values())), ("condition", run.record.experiment.conditions))
        }
        self.loose = {
            noun: grouped((_folded(name), key) for name, key in names.items()) for noun, names in self.exact.items()
        }

    def find(self, case: str, page: str) -> CellKey:
        """`page` is a condition, with `/r2` for a replicate other than the first."""
        condition, replicate = page, 1
        if _folded(page) not in self.loose["condition"] and (parts := re.fullmatch(r"(.+)/[rR](\d{1,6})", page)):
            condition, replicate = parts[1], int(parts[2])
        key = CellKey(self._id("case", case), self._id("condition", condition), replicate)
        if key not in self.planned:
            raise _NotInRun(f"the run has no cell {key.path}.")
        return key

    def _id(self, noun: str, name: str) -> str:
        exact = self.exact[noun]
        found = [exact[name]] if name in exact else sorted(set(self.loose[noun].get(_folded(name), ())))
        if not found:
            raise _NotInRun(f"the run has no {noun} '{name}'. {suggestion(name, exact)}")
        if len(found) > 1:
            raise _NotInRun(f"the {noun} '{name}' could be {' or '.join(map(repr, found))}.")
        return found[0]


class MetricAgreement(Record):
    metric: str
    label: str
    agreement: float | None
    """The share of the votes in which the metric is higher for the better page. A tie counts half."""
    low: float | None
    high: float | None
    """A 95% interval over cases. None with fewer than two cases."""
    agreed: int
    tied: int
    votes: int
    """The votes for whose two pages the metric has a value."""
    cases: int


class Agreement(Record):
    run: str
    evaluation: str
    contract: str
    simulated: bool
    origin: str
    """Who or what voted, as the user stated it."""
    votes: int
    cases: int
    left_out: list[str]
    repeats: int = 0
    """Rows that gave a vote again, and were not counted."""
    metrics: list[MetricAgreement]


def measure_agreement(run: Run, evaluation: Evaluation, ballot: Ballot, origin: str | None = None) -> Agreement:
    """Tally every metric of an evaluation: the headline first, then the other leading ones, then the rest."""
    record = evaluation.record
    labels = {record.headline: ""} | {metric.id: metric.label for metric in record.metrics if metric.kind == "headline"}
    for metric in metrics_of(record, evaluation.final_scores.values()).values():
        labels[metric.id] = f"{labels[metric.part_of]}: {metric.label}" if metric.part_of in labels else metric.label
    return Agreement(
        run=run.id,
        evaluation=evaluation.id,
        contract=record.contract.id,
        simulated=run.record.simulated or record.simulated,
        origin=origin or "; ".join(ballot.origins) or UNSTATED,
        votes=len(ballot.votes),
        cases=len({vote.better.case for vote in ballot.votes}),
        left_out=ballot.left_out,
        repeats=ballot.repeats,
        metrics=[_tally(name, label, ballot.votes, evaluation.final_scores) for name, label in labels.items()],
    )


def _tally(metric: str, label: str, votes: Sequence[Vote], scores: Mapping[CellKey, Score]) -> MetricAgreement:
    by_case: dict[str, list[float]] = {}
    for vote in votes:
        better, worse = (value_of(scores.get(key), metric) for key in vote)
        if better is not None and worse is not None:
            by_case.setdefault(vote.better.case, []).append(0.5 if better == worse else float(better > worse))
    outcomes = [outcome for of_case in by_case.values() for outcome in of_case]
    low, high = interval_over_cases(list(by_case.values())) if len(by_case) > 1 else (None, None)
    return MetricAgreement(
        metric=metric,
        label=label,
        agreement=sum(outcomes) / len(outcomes) if outcomes else None,
        low=low,
        high=high,
        agreed=outcomes.count(1.0),
        tied=outcomes.count(0.5),
        votes=len(outcomes),
        cases=len(by_case),
    )


def interval_over_cases(outcomes: Sequence[Sequence[float]]) -> tuple[float, float]:
    """A 95% interval for the mean of outcomes from 0 to 1 that come in two or more cases.

    It is Clopper and Pearson's, for as many independent votes as would vary as much as the cases do. Where the cases
    do not vary at all, each counts as one vote.
    """
    sums, counts = np.array([sum(case) for case in outcomes]), np.array([len(case) for case in outcomes])
    cases, share = len(outcomes), float(sums.sum() / counts.sum())
    variance = cases / (cases - 1) * float(((sums - share * counts) ** 2).sum()) / counts.sum() ** 2
    size = float(cases)
    if not np.isclose(variance, 0, atol=1e-15):
        size = min(share * (1 - share) / variance, counts.sum()) * (ndtri(_TAIL) / stdtrit(cases - 1, _TAIL)) ** 2
    agreed, disagreed = share * size, (1 - share) * size
    low = float(betaincinv(agreed, disagreed + 1, _TAIL)) if share > 0 else 0.0
    high = float(betaincinv(agreed + 1, disagreed, 1 - _TAIL)) if share < 1 else 1.0
    return low, high


def agreement_text(agreement: Agreement) -> str:
    """What was compared with what, in a few sentences."""
    simulated = "SIMULATED pages. " if agreement.simulated else ""
    left_out = f" Left out, as the run lacks their pages: {len(agreement.left_out)}." if agreement.left_out else ""
    return (
        f"{simulated}Run {agreement.run}, evaluation {agreement.evaluation}. "
        f"Votes: {agreement.votes}; cases: {agreement.cases}.{left_out} Origin of the votes: {agreement.origin}"
    ).removesuffix(".") + "."


def agreement_table(agreement: Agreement) -> Table:
    rows: list[list[str | int | float | None]] = []
    for each in agreement.metrics:
        share = None if each.agreement is None else f"{each.agreement:.1%}"
        interval = None if each.low is None else f"{each.low:.0%} to {each.high:.0%}"
        rows.append([each.label, each.metric, share, interval, each.agreed, each.tied, each.votes, each.cases])
    return Table(
        title="Agreement with votes",
        description=(
            "A metric agrees with a vote when it is higher for the better page, and a tie counts half, so chance is "
            "50%. The interval is over cases. A vote is not counted where the metric lacks a value."
        ),
        columns=["Metric", "Name", "Agreement", "95% interval", "Agreed", "Tied", "Votes", "Cases"],
        rows=rows,
    )


def save_agreement(agreement: Agreement, ballot: Ballot, run: Run) -> tuple[Path, bool]:
    """Store a result beside the runs, for the run's Method page. Returns its file, and whether that is new.

    Its name follows from the votes and their origin, so it never replaces another, and the same votes are stored once.
    """
    votes = sorted([vote.better.path, vote.worse.path] for vote in ballot.votes)
    name = digest_of([run.record.created.isoformat(), agreement.origin, *map(" ".join, votes)])[:12]
    record = Calibration(
        id=slug(f"agreement-{run.id}-{agreement.evaluation}-{name}"),
        created=now(),
        task=run.record.experiment.task,
        title="Agreement with votes",
        method=agreement_text(agreement),
        simulated=agreement.simulated,
        run=run.id,
        evaluation=agreement.evaluation,
        tables=[agreement_table(agreement)],
    )
    path = run.path.parent / CALIBRATIONS / f"{record.id}.json"
    if new := not path.exists():
        write_atomic(path, record.to_bytes())
    return path, new
