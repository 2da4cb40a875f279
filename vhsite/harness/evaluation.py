"""The coordinator's side of evaluation: scores a run into a new folder, and touches nothing else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vhsite.errors import VhsiteError
from vhsite.harness.dispatch import Assignment, Dispatcher, R, providers_of
from vhsite.harness.evaluation_jobs import (
    CellScores,
    EvaluationRequest,
    FreezeJob,
    PackedWork,
    ScoreJob,
    method_for,
    metrics_for,
    pending_name,
)
from vhsite.harness.identity import case_files
from vhsite.harness.jobs import Failed, Job, PackedCase, Remembered, ToStore
from vhsite.models.meter import NotConfirmed
from vhsite.store.base import CellKey, Files, now
from vhsite.store.cells import Cell, Epoch
from vhsite.store.files import read_files, read_stored
from vhsite.store.history.events import Event
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import Contract, EvaluationRecord, Score, signature
from vhsite.store.writer import EvaluationWriter, MemoEntry


@dataclass(frozen=True)
class Evaluated:
    evaluation: Evaluation
    failures: Sequence[str]
    """Why our side or a provider left finished cells without a score, or with a part of one."""


def evaluate(run: Run, request: EvaluationRequest, dispatcher: Dispatcher, environment: Mapping[str, str]) -> Evaluated:
    """Score a run into a new evaluation. After an interruption, the same request and method carry on."""
    shared = _Shared(run, request, environment)
    dispatcher.refusals.clear()  # An evaluation's profiles need not be the experiment's.
    case_ids = list(dict.fromkeys(key.case for key in run.record.cells))
    unfrozen = [case for case in case_ids if not shared.writer.has_bank(case)]
    dispatcher.run("Freezing banks", (_Freeze(shared, case) for case in unfrozen), len(case_ids) - len(unfrozen))
    shared.raise_if_halted(dispatcher)
    banks = {case: shared.writer.bank_dir(case) for case in case_ids if shared.writer.has_bank(case)}
    if not banks:
        shared.writer.discard_if_unpaid()
        raise VhsiteError(f"Run '{run.id}' cannot be evaluated. {next(iter(shared.failures.values()))}")
    ready = [key for key in run.record.cells if key.case in banks and run.is_finished(key)]
    unscored = [key for key in ready if not shared.writer.scores(key)]
    dispatcher.run("Scoring", (_Scoring(shared, key) for key in unscored), len(ready) - len(unscored))
    shared.raise_if_halted(dispatcher)

    scores = [score for key in run.record.cells for score in shared.scores_of(key)]
    summary, reports = shared.evaluator.summarise(run, [score for score in scores if score.final], request.simulated)
    provenance = {case: found for case, bank in banks.items() if (found := shared.evaluator.provenance(bank))}
    contract = Contract.of(shared.method.on(environment), provenance.values())
    record = EvaluationRecord(
        id=shared.writer.next_id(),
        created=now(),
        contract=contract,
        signature=signature(contract, environment, run.record.experiment.options),
        provenance=provenance,
        metrics=shared.metrics,
        headline=headline_for(run, run.headline(), request),
        epochs=request.epochs,
        simulated=request.simulated,
        settings=request.settings,
        models=request.models,
        environment=dict(environment),
        banks_from=request.banks_from,
        usage=shared.writer.spent(),
        summary=summary,
    )
    evaluation = shared.writer.commit(record, scores, reports)
    return Evaluated(evaluation, [*shared.failures.values(), *evaluation.outages()])


class _Shared:
    """What the jobs of one evaluation share."""

    def __init__(self, run: Run, request: EvaluationRequest, environment: Mapping[str, str]) -> None:
        self.run, self.request = run, request
        self.evaluator = request.evaluator()
        self.method = method_for(self.evaluator, run.cases, run.record.cells)
        headline = self.evaluator.headline(run.record.experiment.conditions)
        self.metrics = metrics_for(self.evaluator, run)
        if any(each.id == headline for each in self.evaluator.metrics() if each not in self.metrics):
            raise VhsiteError(f"evaluation: headline = '{headline}' applies to no case of run '{run.id}'.")
        self.writer = EvaluationWriter(run, pending_name(request, self.method, environment))
        self.writer.take_over()
        self.failures: dict[str | CellKey, str] = {}

    def profiles(self, case_id: str, conditions: Sequence[str]) -> frozenset[str]:
        """Those that a job may call."""
        loads = () if self.request.simulated else self.evaluator.estimate(self.run.cases[case_id], Counter(conditions))
        return frozenset(load.profile for load in loads)

    def case(self, case_id: str) -> PackedCase:
        """The evaluator never gets the gate's bank."""
        return PackedCase(self.run.cases[case_id], case_files(self.run, case_id))

    def raise_if_halted(self, dispatcher: Dispatcher) -> None:
        if isinstance(dispatcher.halt, NotConfirmed):
            self.writer.discard_if_unpaid()
        if dispatcher.halt:
            raise dispatcher.halt

    def scores_of(self, key: CellKey) -> list[Score]:
        """Every planned cell has a final score, if only one that says why it is unavailable."""
        cell = self.run.cell(key)
        scores = self.writer.scores(key)
        if not scores:
            ours = self.failures.get(key) or self.failures.get(key.case)
            reason = ours if cell.finished else f"The cell is not finished ({cell.status}). {cell.reason or ''}".strip()
            return [Score(cell=key, score=None, trusted_score=None, unavailable=reason)]
        if self.request.epochs == "all" and cell.final:
            scores += [
                Score(cell=key, epoch=e.number, final=False, score=None, trusted_score=None, unavailable=e.unavailable)
                for e in cell.epochs
                if not e.artifact
            ]
        return sorted(scores, key=lambda score: score.epoch or 0)


class _CaseWork(Assignment[R]):
    def __init__(self, shared: _Shared, case_id: str, conditions: Sequence[str]) -> None:
        self.shared, self.case_id = shared, case_id
        self.profiles = shared.profiles(case_id, conditions)
        self.providers = providers_of(shared.request.models[name] for name in sorted(self.profiles))

    def handle(self, message: ToStore) -> None:
        match message:
            case Event():
                self.shared.writer.log(message)
            case Remembered(key, reply):
                self.shared.writer.remember(self.case_id, MemoEntry(key=key, reply=reply))


class _Freeze(_CaseWork[Files]):
    def __init__(self, shared: _Shared, case_id: str) -> None:
        super().__init__(shared, case_id, [])

    def start(self) -> Job[Files]:
        shared, earlier = self.shared, self.shared.request.banks_from
        previous = read_files(shared.run.evaluation(earlier).bank_dir(self.case_id)) if earlier else None
        afresh = earlier is None and bool(shared.run.evaluation_ids())
        memo = shared.writer.memo(self.case_id, earlier=not afresh)
        return FreezeJob(shared.request, memo, shared.case(self.case_id), previous or None)

    def succeed(self, result: Files) -> None:
        self.shared.writer.save_bank(self.case_id, result)
        self.shared.failures.pop(self.case_id, None)

    def fail(self, failure: Failed) -> None:
        self.shared.failures[self.case_id] = f"The bank of case '{self.case_id}' could not be made: {failure.reason}"


class _Scoring(_CaseWork[CellScores]):
    def __init__(self, shared: _Shared, key: CellKey) -> None:
        super().__init__(shared, key.case, [key.condition])
        self.key = key

    def start(self) -> Job[CellScores] | None:
        shared, run = self.shared, self.shared.run
        cell, condition = run.cell(self.key), run.record.experiment.condition(self.key.condition)
        peers = [run.cell(self.key._replace(condition=name)) for name in shared.evaluator.peers(condition)]
        peers = [peer for peer in peers if peer.key in run.record.cells]
        if unfinished := next((peer for peer in peers if not peer.finished), None):
            self.fail(Failed(f"it is judged against {unfinished.key.path}, which is not finished."))
            return None
        chosen = [e for e in cell.epochs if e.artifact and (shared.request.epochs == "all" or e is cell.final)]
        return ScoreJob(
            request=shared.request,
            memo=shared.writer.memo(self.case_id),
            case=shared.case(self.case_id),
            bank=read_files(shared.writer.bank_dir(self.case_id)),
            condition=condition,
            cell=cell,
            works={epoch.number: self._pack(cell, epoch) for epoch in chosen} or {None: None},
            peers={peer.key.condition: self._pack(peer, peer.final) for peer in peers},
        )

    def _pack(self, cell: Cell, epoch: Epoch | None) -> PackedWork | None:
        if epoch is None or epoch.artifact is None:
            return None
        folder = self.shared.run.epoch_dir(cell.key, epoch.number)
        return PackedWork(epoch.artifact, {name: read_stored(folder / name) for name in epoch.artifact.files})

    def succeed(self, result: CellScores) -> None:
        self.shared.writer.save_scores(self.key, result.scores, result.files)
        self.shared.failures.pop(self.key, None)

    def fail(self, failure: Failed) -> None:
        self.shared.failures[self.key] = f"{self.key.path} could not be scored: {failure.reason}"


def headline_for(run: Run, earlier: Evaluation | None, request: EvaluationRequest) -> str:
    """The metric to rank by. That of `earlier` stays, unless the settings name one or it lacked the evaluator's."""
    chosen = request.evaluator().headline(run.record.experiment.conditions)
    if earlier and "headline" not in request.settings and any(metric.id == chosen for metric in earlier.record.metrics):
        return earlier.record.headline
    return chosen
