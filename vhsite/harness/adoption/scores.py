"""Finds the scores of adopted cells that the new run's own evaluation would give."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from vhsite.harness.adoption.choice import Adoption, StoredCell
from vhsite.harness.evaluation.requests import method_for
from vhsite.harness.evaluation.scoring_jobs import EvaluationRequest
from vhsite.harness.evaluator import Evaluator
from vhsite.harness.spending.estimate import planner
from vhsite.store.base import CellKey
from vhsite.store.differences import differences, machine_differences
from vhsite.store.experiment import CaseRecord, Experiment
from vhsite.store.files import read_files, version_of
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import Method, Score


@dataclass(frozen=True)
class StoredScores:
    """One cell's scores, and the evaluation that holds their evidence."""

    evaluation: Evaluation
    scores: list[Score]


@dataclass(frozen=True)
class KeptScores:
    """By the new run's ids. All the scores of a case rest on its one bank, on which its new cells are scored too."""

    method: Method
    banks: dict[str, Path] = field(default_factory=dict)
    cells: dict[CellKey, StoredScores] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def scores_to_keep(
    adoption: Adoption,
    experiment: Experiment,
    terms: EvaluationRequest,
    cases: Mapping[str, CaseRecord],
    cells: Sequence[CellKey],
    environment: Mapping[str, str],
) -> KeptScores:
    """`environment` is that of the workers, or empty before it is known."""
    evaluator = planner(terms)
    kept = KeptScores(method_for(evaluator, cases, cells))
    version = cache(lambda bank: version_of(read_files(bank)))
    offered = {run: list(_offers(run, evaluator, terms, environment, kept)) for run in adoption.runs}
    for key, stored in adoption.cells.items():
        if stored.run.cases[stored.key.case].sha256 != cases[key.case].sha256:
            continue
        if not _same_peers(adoption, key, experiment, evaluator):
            continue
        for evaluation, by_cell in offered[stored.run]:
            scores, bank = by_cell.get(stored.key, []), evaluation.bank_dir(stored.key.case)
            if not (evaluation.is_whole(stored.key) and _covers_every_epoch(stored, scores)):
                continue
            if version(kept.banks.setdefault(key.case, bank)) == version(bank):
                kept.cells[key] = StoredScores(evaluation, scores)
                break
    return kept


def _offers(
    run: Run, evaluator: Evaluator, terms: EvaluationRequest, environment: Mapping[str, str], kept: KeptScores
) -> Iterator[tuple[Evaluation, dict[CellKey, list[Score]]]]:
    """The run's evaluations that scored as the new one will, headline first, each with its artifacts' scores."""
    headline = run.headline()
    names = dict.fromkeys([*([headline.id] if headline else []), *reversed(run.evaluation_ids())])
    objections = []
    for evaluation in map(run.evaluation, names):
        if objection := _objection(evaluation, evaluator, kept.method, terms, environment):
            objections.append(objection)
            continue
        by_cell: dict[CellKey, list[Score]] = {}
        for score in evaluation.scores:
            if score.final or score.unavailable is None:
                by_cell.setdefault(score.cell, []).append(score)
        yield evaluation, by_cell
    if names and len(objections) == len(names):
        kept.remarks.append(f"The cells of '{run.id}' are scored again: {objections[0]}.")


def _objection(
    evaluation: Evaluation, evaluator: Evaluator, method: Method, terms: EvaluationRequest, machine: Mapping[str, str]
) -> str | None:
    record = evaluation.record
    if changes := list(differences(record.contract.method.model_dump(), method.model_dump())):
        more = ", and more" if len(changes) > 1 else ""
        return f"the contract differs ({changes[0].brief}{more})"
    if record.simulated != terms.simulated:
        return "its scores are simulated"
    if [metric.id for metric in record.metrics] != [metric.id for metric in evaluator.metrics()]:
        return "it has other metrics"
    if changes := machine_differences(record.environment, machine):
        return f"this machine differs ({changes[0].brief})"
    return None


def _covers_every_epoch(stored: StoredCell, scores: Sequence[Score]) -> bool:
    drawn = {epoch.number for epoch in stored.cell.epochs if epoch.artifact}
    return drawn <= {score.epoch for score in scores}


def _same_peers(adoption: Adoption, key: CellKey, experiment: Experiment, evaluator: Evaluator) -> bool:
    """Whether the cells against which this one is judged are those against which it was."""
    stored = adoption.cells[key]
    now = [key._replace(condition=name) for name in evaluator.peers(experiment.condition(key.condition))]
    then = evaluator.peers(stored.run.record.experiment.condition(stored.key.condition))
    before = [StoredCell(stored.run, stored.key._replace(condition=name)) for name in then]
    return [adoption.cells.get(peer) for peer in now] == before
