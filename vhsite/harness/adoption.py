"""What a new run takes from other runs: cases, cells and scores, and how they are copied into it."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from vhsite.errors import VhsiteError
from vhsite.harness.evaluation_request import EvaluationRequest, first_request, method_for, metrics_for, pending_name
from vhsite.harness.evaluator import Evaluator
from vhsite.harness.identity import PREPARED, case_files, prepared_name
from vhsite.prose import listed
from vhsite.store.base import CellKey, Files
from vhsite.store.cells import Cell, CellOrigin
from vhsite.store.differences import differences, machine_differences
from vhsite.store.experiment import CaseRecord, Condition, Experiment, ParentRun, RunRecord
from vhsite.store.files import read_files, version_of, write_atomic, write_files
from vhsite.store.history.spending import LEDGER
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import EvaluationRecord, Method, Metric, Score
from vhsite.store.seals import refuse_altered, refuse_broken, without_litter
from vhsite.store.writer import CellWriter, EvaluationWriter, MemoEntry, RunDraft, read_origin, stored_replies


@dataclass(frozen=True)
class StoredCell:
    """A finished cell of another run."""

    run: Run
    key: CellKey

    @cached_property
    def cell(self) -> Cell:
        return self.run.cell(self.key)

    @property
    def condition(self) -> Condition:
        return self.run.record.experiment.condition(self.key.condition)

    @property
    def origin(self) -> CellOrigin:
        return self.run.origin_of(self.cell)

    @property
    def made_in(self) -> ParentRun:
        record = self.run.record
        own = ParentRun(id=self.run.id, created=record.created, environment=record.environment)
        return next((parent for parent in record.parents if parent.created == self.origin.created), own)

    @property
    def lineage(self) -> object:
        """The same for every copy of one cell, even after its run was renamed."""
        return self.origin.created, self.origin.key


@dataclass(frozen=True)
class StoredCase:
    """A case of another run, with the record that the new run gives it."""

    run: Run
    id: str
    record: CaseRecord


@dataclass(frozen=True)
class Adoption:
    """By the new run's ids. A case comes with its cells, so that all its cells, old and new, see the same input."""

    cases: dict[str, StoredCase] = field(default_factory=dict)
    cells: dict[CellKey, StoredCell] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """What the user should hear of the rest."""
    identities: dict[str, str] = field(default_factory=dict)
    """The key of each merged condition that had other settings than the merged experiment can state."""

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(stored.run for stored in self.cells.values()))

    def parents(self) -> list[ParentRun]:
        """The runs in which the cells were made."""
        known = {parent.created: parent for parent in (stored.made_in for stored in self.cells.values())}
        return [known[created] for created in sorted(known)]

    def account(self, planned: int, scored: int) -> Iterator[str]:
        """Lines that say what is adopted of so many planned cells, and why the rest is not."""
        counts = Counter(stored.run.id for stored in self.cells.values())
        shares = ", ".join(f"{count} from '{run_id}'" for run_id, count in counts.items())
        head = f"Adopting {len(self.cells)} of {planned} cells"
        yield f"{head} ({shares}), {scored} with their scores." if counts else f"{head}."
        yield from (f"  {remark}" for remark in self.remarks)

    def warnings(self, environment: Mapping[str, str]) -> Iterator[str]:
        """What sets adopted cells apart from those that are made now, though their settings are the same."""
        for parent in self.parents():
            changes = [found.path for found in machine_differences(parent.environment, environment)]
            if parent.environment.get("code") != environment.get("code"):
                changes.append("code of vhsite")
            if changes:
                yield (
                    f"The cells of '{parent.id}' had the same settings, but not the same {' or '.join(changes)}. "
                    "Their tools and gate may have answered otherwise than they now will."
                )


def check_adoptable(runs: Sequence[Run], task: str, *, simulated: bool) -> None:
    """Refuse runs of another task or kind, and runs with changed files, which the new run's seal would hide."""
    for run in runs:
        if run.record.experiment.task != task:
            raise VhsiteError(f"Run '{run.id}' is of the task {run.record.experiment.task}, not {task}.")
        if run.record.simulated != simulated:
            its, ours = ("simulated", "real") if run.record.simulated else ("real", "simulated")
            raise VhsiteError(
                f"Run '{run.id}' is {its} and the new run would be {ours}. Simulated and real cells never mix: "
                f"leave '{run.id}' out."
            )
        run.require_content("built on")
        refuse_broken(run.path)
        if origin := read_origin(run):
            refuse_altered(run.path, origin.digests)


def quoted(names: Iterable[str]) -> str:
    """Up to five distinct names in quotes, and how many more there are."""
    return listed((f"'{name}'" for name in dict.fromkeys(names)), 5)


def bullets(lines: Sequence[str], most: int = 10) -> str:
    """A list for the end of a message, with a line for each of the first items."""
    more = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return "".join(f"\n  - {line}" for line in [*lines[:most], *more])


@dataclass(frozen=True)
class KeptScores:
    """By the new run's ids. All the scores of a case rest on its one bank, on which its new cells are scored too."""

    method: Method
    banks: dict[str, Path] = field(default_factory=dict)
    cells: dict[CellKey, tuple[Evaluation, list[Score]]] = field(default_factory=dict)
    """Each cell's scores, after the evaluation that holds their evidence."""
    remarks: list[str] = field(default_factory=list)


def scores_to_keep(
    adoption: Adoption,
    experiment: Experiment,
    request: EvaluationRequest,
    cases: Mapping[str, CaseRecord],
    cells: Sequence[CellKey],
    environment: Mapping[str, str],
) -> KeptScores:
    """`environment` is that of the workers, or empty before it is known."""
    evaluator = request.evaluator()
    kept = KeptScores(method_for(evaluator, cases, cells))
    version = cache(lambda bank: version_of(read_files(bank)))
    offered = {run: list(_offers(run, evaluator, request, environment, kept)) for run in adoption.runs}
    for key, stored in adoption.cells.items():
        if stored.run.cases[stored.key.case].sha256 != cases[key.case].sha256:
            continue
        if not _same_peers(adoption, key, experiment, evaluator):
            continue
        drawn = {epoch.number for epoch in stored.cell.epochs if epoch.artifact}
        for evaluation, by_cell in offered[stored.run]:
            scores, bank = by_cell.get(stored.key, []), evaluation.bank_dir(stored.key.case)
            if not (evaluation.is_whole(stored.key) and drawn <= {score.epoch for score in scores}):
                continue
            if version(kept.banks.setdefault(key.case, bank)) == version(bank):
                kept.cells[key] = evaluation, scores
                break
    return kept


def _offers(
    run: Run, evaluator: Evaluator, request: EvaluationRequest, environment: Mapping[str, str], kept: KeptScores
) -> Iterator[tuple[Evaluation, dict[CellKey, list[Score]]]]:
    """The run's evaluations that scored as the new one will, headline first, each with its artifacts' scores."""
    headline = run.headline()
    names = dict.fromkeys([*([headline.id] if headline else []), *reversed(run.evaluation_ids())])
    objections, metrics = [], metrics_for(evaluator, run)
    for evaluation in map(run.evaluation, names):
        if objection := _objection(evaluation.record, metrics, kept.method, request.simulated, environment):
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
    record: EvaluationRecord, metrics: Sequence[Metric], method: Method, simulated: bool, machine: Mapping[str, str]
) -> str | None:
    here = method.on(machine or record.environment)
    if changes := list(differences(record.contract.method.model_dump(), here.model_dump())):
        more = ", and more" if len(changes) > 1 else ""
        return f"the contract differs ({changes[0].brief}{more})"
    if record.simulated != simulated:
        return "its scores are simulated"
    if [(own.id, own.version) for own in record.metrics] != [(own.id, own.version) for own in metrics]:
        return "it has other metrics"
    if changes := machine_differences(record.environment, machine):
        return f"this machine differs ({changes[0].brief})"
    return None


def _same_peers(adoption: Adoption, key: CellKey, experiment: Experiment, evaluator: Evaluator) -> bool:
    """Whether the cells against which this one is judged are those against which it was."""
    stored = adoption.cells[key]
    now = [key._replace(condition=name) for name in evaluator.peers(experiment.condition(key.condition))]
    before = [StoredCell(stored.run, stored.key._replace(condition=name)) for name in evaluator.peers(stored.condition)]
    return [adoption.cells.get(peer) for peer in now] == before


def copy_adopted(
    draft: RunDraft, record: RunRecord, adoption: Adoption, kept: KeptScores, progress: Callable[[str, int, int], None]
) -> None:
    """Fill a draft with all that it adopts."""
    for case in adoption.cases.values():
        shutil.rmtree(draft.folder / "cases" / case.record.id, ignore_errors=True)  # as it was read just now
        draft.add_case(case.record, without_litter(case_files(case.run, case.id)))
    draft.write_manifest(record)
    run = Run(draft.folder)
    for done, (key, stored) in enumerate(adoption.cells.items(), 1):
        CellWriter(run, key).copy(stored.cell.replace(key=key, origin=stored.origin), stored.run, stored.key)
        # New gated cells start from the bank that the adopted ones did, if it was drawn in the same environment.
        bank, earlier = run.case_dir(key.case) / PREPARED, stored.run.case_dir(stored.key.case)
        if stored.condition.gate and key.condition not in adoption.identities and not bank.exists():
            write_files(bank, _files(earlier / prepared_name(stored.run, record.environment)))
        progress("Adopting", done, len(adoption.cells))
    write_atomic(run.path / LEDGER, b"")  # Without a ledger, a run is charged for every call in its traces.
    name = pending_name(first_request(record.experiment, record.simulated), kept.method, record.environment)
    _copy_scores(EvaluationWriter(run, name), adoption, kept)


def _copy_scores(writer: EvaluationWriter, adoption: Adoption, kept: KeptScores) -> None:
    """Begin the evaluation as if it had been interrupted after scoring the adopted cells."""
    for case_id, bank in kept.banks.items():
        writer.save_bank(case_id, _files(bank))
    for key, (evaluation, scores) in kept.cells.items():
        evidence = _files(evaluation.evidence_dir(scores[0]).parent)
        writer.save_scores(key, [score.replace(cell=key) for score in scores], evidence)
    sources = dict.fromkeys((key.case, stored.run, stored.key.case) for key, stored in adoption.cells.items())
    for case_id, run, old_id in reversed(sources):  # a later line outranks an earlier one
        for question, reply in stored_replies(run, old_id).items():
            writer.remember(case_id, MemoEntry(key=question, reply=reply))


def _files(folder: Path) -> Files:
    return without_litter(read_files(folder))
