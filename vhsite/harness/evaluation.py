"""Scores a run into a new folder, and touches nothing else: first freezes each case's banks, then scores each cell."""

from __future__ import annotations

from collections import Counter, UserDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vhsite.errors import VhsiteError
from vhsite.harness.dispatch import Assignment, Dispatcher
from vhsite.harness.evaluation_request import EvaluationRequest, headline_for, method_for, metrics_for, pending_name
from vhsite.harness.evaluator import Evaluator, Graded, Subject, Work
from vhsite.harness.identity import case_files
from vhsite.harness.jobs import Failed, Job, Link, LinkMeter, unpack, unpack_case
from vhsite.harness.protocols import Case, NewCase
from vhsite.harness.task import load_task
from vhsite.models.client import Models
from vhsite.models.meter import NotConfirmed
from vhsite.models.providers.failures import RequestTooLarge, SettingsRefused
from vhsite.redaction import without_paths
from vhsite.scratch import scratch
from vhsite.store.base import CellKey, Files, now
from vhsite.store.cells import Artifact, Cell, Epoch
from vhsite.store.experiment import Condition
from vhsite.store.files import read_files, read_stored
from vhsite.store.reader import OUTAGE, Evaluation, Run
from vhsite.store.scores import Contract, EvaluationRecord, Score, signature
from vhsite.store.writer import EvaluationWriter, MemoEntry

_Packed = tuple[Artifact, Files] | None
"""An artifact on its way to a worker. None where a cell has none."""
_Made = tuple[list[Score], Files]
"""What a job gives: a case's banks, or a cell's scores with their evidence."""
_Step = Callable[[Evaluator, Case, Path], _Made]
"""What a job does, given a scratch folder."""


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
    dispatcher.run("Freezing banks", (_Work(shared, case) for case in unfrozen), len(case_ids) - len(unfrozen))
    shared.raise_if_halted(dispatcher)
    banks = {case: shared.writer.bank_dir(case) for case in case_ids if shared.writer.has_bank(case)}
    if not banks:
        shared.writer.discard_if_unpaid()
        raise VhsiteError(f"Run '{run.id}' cannot be evaluated. {next(iter(shared.failures.values()))}")
    ready = [key for key in run.record.cells if key.case in banks and run.is_finished(key)]
    unscored = [key for key in ready if not shared.writer.scores(key)]
    dispatcher.run("Scoring", (_Work(shared, key.case, key) for key in unscored), len(ready) - len(unscored))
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


class _Work(Assignment[_Made]):
    """Freezes a case's banks or, with a `key`, scores one of its cells."""

    writer: EvaluationWriter

    def __init__(self, shared: _Shared, case_id: str, key: CellKey | None = None) -> None:
        self.shared, self.run, self.writer, self.case_id, self.key = shared, shared.run, shared.writer, case_id, key
        request, artifacts = shared.request, Counter([key.condition] if key else [])
        loads = () if request.simulated else shared.evaluator.estimate(self.run.cases[case_id], artifacts)
        super().__init__({load.profile: request.models[load.profile] for load in loads})

    def start(self) -> Job[_Made] | None:
        run, request, case_id = self.run, self.shared.request, self.case_id
        if (step := self._scoring(self.key) if self.key else self._freezing()) is None:
            return None
        afresh = not self.key and request.banks_from is None and bool(run.evaluation_ids())
        case = NewCase(run.cases[case_id], case_files(run, case_id))  # The evaluator never gets the gate's bank.
        return partial(_on_worker, step, request, self.writer.memo(case_id, earlier=not afresh), case)

    def _freezing(self) -> _Step:
        earlier = self.shared.request.banks_from
        return partial(_freeze, read_files(self.run.evaluation(earlier).bank_dir(self.case_id)) if earlier else {})

    def _scoring(self, key: CellKey) -> _Step | None:
        run = self.run
        cell, condition = run.cell(key), run.record.experiment.condition(key.condition)
        keys = [key._replace(condition=name) for name in self.shared.evaluator.peers(condition)]
        peers = [run.cell(peer) for peer in keys if peer in run.record.cells]
        if unfinished := next((peer for peer in peers if not peer.finished), None):
            self.fail(Failed(f"it is judged against {unfinished.key.path}, which is not finished."))
            return None
        chosen = [e for e in cell.epochs if e.artifact and (self.shared.request.epochs == "all" or e is cell.final)]
        works = {epoch.number: self._pack(cell, epoch) for epoch in chosen}
        finals = {peer.key.condition: self._pack(peer, peer.final) for peer in peers}
        return partial(_score, read_files(self.writer.bank_dir(key.case)), condition, cell, works, finals)

    def _pack(self, cell: Cell, epoch: Epoch | None) -> _Packed:
        if epoch is None or epoch.artifact is None:
            return None
        folder = self.run.epoch_dir(cell.key, epoch.number)
        return epoch.artifact, {name: read_stored(folder / name) for name in epoch.artifact.files}

    def succeed(self, result: _Made) -> None:
        self.shared.failures.pop(self.key or self.case_id, None)
        if self.key:
            self.writer.save_scores(self.key, *result)
        else:
            self.writer.save_bank(self.case_id, result[1])

    def fail(self, failure: Failed) -> None:
        what = f"The bank of case '{self.case_id}' could not be made"
        what = f"{self.key.path} could not be scored" if self.key else what
        self.shared.failures[self.key or self.case_id] = f"{what}: {failure.reason}"


class _LinkedMemo(UserDict[str, str]):
    """Sends each new reply to the coordinator at once, so that a crash does not lose what was paid for."""

    def __init__(self, known: Mapping[str, str], link: Link, case_id: str) -> None:
        self.data, self._link, self._case_id = dict(known), link, case_id

    def __setitem__(self, key: str, reply: str) -> None:
        self.data[key] = reply
        self._link.write(EvaluationWriter.remember, self._case_id, MemoEntry(key=key, reply=reply))

    def __delitem__(self, key: str) -> None:
        del self.data[key]
        self._link.write(EvaluationWriter.remember, self._case_id, MemoEntry(key=key, reply=None))


def _on_worker(step: _Step, request: EvaluationRequest, known: Mapping[str, str], case: NewCase, link: Link) -> _Made:
    """Take a step. If a provider's failure left it incomplete, its files say so. Refused settings are raised."""
    memo = _LinkedMemo(known, link, case.record.id)
    models = Models(request.models, LinkMeter(link, "evaluator"), simulated=request.simulated, memo=memo)
    evaluator = load_task(request.task).evaluator(request.settings, models)
    with scratch() as folder:
        scores, files = step(evaluator, unpack_case(case, folder / "case"), folder)
    for failure in models.failures:
        if isinstance(failure, SettingsRefused):
            raise failure
    passing = [failure for failure in models.failures if not isinstance(failure, RequestTooLarge)]
    return scores, files | ({OUTAGE: without_paths(str(passing[0])).encode()} if passing else {})


def _freeze(previous: Files, evaluator: Evaluator, case: Case, folder: Path) -> _Made:
    bank = evaluator.freeze(case, unpack(previous, folder / "previous") if previous else None)
    return [], {name: data for name, data in bank.items() if name != OUTAGE}


def _score(
    bank: Files,
    condition: Condition,
    cell: Cell,
    works: Mapping[int, _Packed],
    finals: Mapping[str, _Packed],
    evaluator: Evaluator,
    case: Case,
    folder: Path,
) -> _Made:
    """`works` are by epoch, and `finals` are the peers', by condition. A cell with no work still has one score."""

    def unpacked(packed: _Packed, place: str) -> Work | None:
        return packed and Work(packed[0], unpack(packed[1], folder / place))

    subject = partial(Subject, case, unpack(bank, folder / "bank"), condition, cell)
    peers = {name: unpacked(peer, f"peers/{name}") for name, peer in finals.items()}
    final = cell.final.number if cell.final else None
    scores, files, by_version = list[Score](), Files(), dict[str, Graded]()
    for number, packed in works.items() or [(None, None)]:
        version = packed[0].version if packed else ""
        if version not in by_version:
            by_version[version] = evaluator.score(subject(unpacked(packed, f"work/{number}"), peers))
        graded = by_version[version]
        scores.append(Score(**dict(graded.grade), cell=cell.key, epoch=number, final=number == final))
        evidence = {**graded.files, "evidence.json": graded.evidence.model_dump_json().encode()}
        files |= {f"e{number or 0}/{name}": data for name, data in evidence.items()}
    return scores, files
