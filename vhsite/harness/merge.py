"""Plans a run that joins the cells of several into one matrix, and refuses a clash with its remedy."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.harness.adoption import Adoption, StoredCase, StoredCell, bullets, check_adoptable, quoted
from vhsite.harness.checkpoints import Checkpoint, names_of
from vhsite.harness.evaluation_request import changed_request, headline_for
from vhsite.harness.experiment_file import Tables
from vhsite.harness.identity import identities, identities_of, same_source
from vhsite.harness.plan import Plan
from vhsite.harness.task import load_task
from vhsite.store.base import CellKey
from vhsite.store.differences import case_difference, differences
from vhsite.store.experiment import CaseRecord, Condition, Experiment, ModelProfile, PromptModule
from vhsite.store.reader import Evaluation, Run
from vhsite.store.slugs import slugs


class MergedRun:
    """One of the runs, after the edits."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.identities = identities_of(run)
        self.cases = {case.id: case.name for case in run.cases.values()}
        self.conditions = {c.id: c.name for c in run.record.experiment.conditions if c.id in self.identities}
        """The names, by id, of the cases and conditions that it gives."""
        self.series: dict[str, str] = {}
        """By id, for the checkpoints that the merge makes into a series."""

    @property
    def keys(self) -> list[CellKey]:
        return [key for key in self.run.record.cells if key.case in self.cases and key.condition in self.conditions]

    def option(self, flag: str, value: str) -> str:
        return f"{flag} {shlex.quote(f'{self.run.id}:{value}')}"


def edited(
    runs: Sequence[Run], renames: Sequence[str], skipped_cases: Sequence[str], skipped_conditions: Sequence[str]
) -> list[MergedRun]:
    """The runs under `--rename`, `--skip-case` and `--skip-condition`."""
    parts = [MergedRun(run) for run in runs]
    for word in skipped_cases:
        for names, found in _named({part.run.id: part.cases for part in parts}, word, "--skip-case"):
            del names[found]
    conditions = {part.run.id: part.conditions for part in parts}
    for word in skipped_conditions:
        for names, found in _named(conditions, word, "--skip-condition"):
            del names[found]
    renamed = []
    for word in renames:
        old, _, new = word.rpartition("=")
        if not old or not new.strip():
            raise UsageError(f"--rename {word}: write it as RUN:CONDITION=NAME.")
        renamed += [(names, found, new.strip()) for names, found in _named(conditions, old, "--rename")]
    for names, found, new in renamed:
        names[found] = new
    _name_checkpoints(parts)
    for part in parts:
        if len(set(part.conditions.values())) < len(part.conditions):
            raise UsageError(f"--rename gives two conditions of '{part.run.id}' one name.")
    return parts


def _name_checkpoints(parts: Sequence[MergedRun]) -> None:
    """Conditions of one name at different steps stay apart, as a series."""
    checkpoints = {
        (part, key): Checkpoint.of(part.run.record.experiment.condition(key), name)
        for part in parts
        for key, name in part.conditions.items()
    }
    names = names_of(checkpoints.values())
    for (part, key), checkpoint in checkpoints.items():
        if names[checkpoint][1]:
            part.conditions[key], part.series[key] = names[checkpoint]


def _named(tables: Mapping[str, dict[str, str]], word: str, flag: str) -> list[tuple[dict[str, str], str]]:
    """The table and the id of all that `NAME` or `RUN:NAME` stands for."""
    run_id, _, name = word.partition(":")
    searched, name = ([tables[run_id]], name) if run_id in tables and name else (list(tables.values()), word)
    found = [(names, key) for names in searched for key, own in names.items() if own == name]
    if not found:
        known = {own for names in searched for own in names.values()}
        raise UsageError(f"{flag} {word}: there is no '{name}'. {suggestion(name, known)}")
    return found


@dataclass
class Matrix:
    """The joined cells, under the new run's ids."""

    case_ids: dict[str, str]
    condition_ids: dict[str, str]
    """By name."""
    adoption: Adoption = field(default_factory=Adoption)
    conditions: dict[str, tuple[MergedRun, str]] = field(default_factory=dict)
    """For each condition, the first run that has it, and its id there."""
    clashes: list[str] = field(default_factory=list)


def join(parts: Sequence[MergedRun]) -> Matrix:
    """Cells are ordered as a run plans them: by case, condition and replicate."""
    matrix = Matrix(
        slugs(dict.fromkeys(part.cases[key.case] for part in parts for key in part.keys)),
        slugs(dict.fromkeys(part.conditions[key.condition] for part in parts for key in part.keys)),
    )
    if not matrix.case_ids:
        raise UsageError("Every cell is skipped, so there is nothing to merge.")
    for part in parts:
        _refuse_unfinished(part)
    # Agents were shown their run's reading of a case, while imported pages saw none.
    for part in sorted(parts, key=lambda part: part.run.record.origin == "import"):
        _join_cases(matrix, part)
    cells: dict[CellKey, StoredCell] = {}
    for part in parts:
        _join_cells(matrix, part, cells)
    if matrix.clashes:
        raise VhsiteError(f"The runs cannot be merged as they are:{bullets(matrix.clashes)}")
    rows, columns = ({key: n for n, key in enumerate(ids.values())} for ids in (matrix.case_ids, matrix.condition_ids))
    for key in sorted(cells, key=lambda key: (rows[key.case], columns[key.condition], key.replicate)):
        matrix.adoption.cells[key] = cells[key]
    if repeats := sum(len(part.keys) for part in parts) - len(cells):
        matrix.adoption.remarks.append(f"{repeats} cell(s) are in more than one run, and are taken once.")
    matrix.adoption.remarks.extend(_on_gaps(matrix))
    return matrix


def _refuse_unfinished(part: MergedRun) -> None:
    if unfinished := [key for key in part.keys if not part.run.is_finished(key)]:
        raise VhsiteError(
            f"Run '{part.run.id}' has {len(unfinished)} unfinished cell(s), such as {unfinished[0].path}, and leaving "
            f"them out would flatter it. Finish it first: vhsite run --run-id {part.run.id} --resume"
        )


def _join_cases(matrix: Matrix, part: MergedRun) -> None:
    cases = matrix.adoption.cases
    for old_id in dict.fromkeys(key.case for key in part.keys):
        own = part.run.cases[old_id]
        case_id = matrix.case_ids[own.name]
        if (first := cases.get(case_id)) is None:
            cases[case_id] = StoredCase(part.run, old_id, own.replace(id=case_id))
        elif _same_case(first.record, own, imported=part.run.record.origin == "import"):
            labels = {"tags": own.tags | first.record.tags, "private": own.private or first.record.private}
            cases[case_id] = StoredCase(first.run, first.id, first.record.replace(**labels))
        else:
            why = case_difference(
                first.record, own, first.run.record.experiment.options, part.run.record.experiment.options
            )
            matrix.clashes.append(
                f"Case '{own.name}' is not the same in '{first.run.id}' and '{part.run.id}': {why}. "
                f"Leave one out with {part.option('--skip-case', own.name)}"
            )


def _same_case(first: CaseRecord, other: CaseRecord, *, imported: bool) -> bool:
    """Imported pages may join another reading of their source, since they are then scored again under it."""
    if first.sha256 == other.sha256:
        facts = differences(first.details, other.details)
        return not any(fact.old is not None and fact.new is not None and fact.path != "notes" for fact in facts)
    sizes = [[(picture.width, picture.height) for picture in case.pictures] for case in (first, other)]
    return imported and sizes[0] == sizes[1] and (same_source(first, other) or same_source(other, first))


def _join_cells(matrix: Matrix, part: MergedRun, cells: dict[CellKey, StoredCell]) -> None:
    keys: dict[str, list[CellKey]] = {}
    for key in part.keys:
        keys.setdefault(key.condition, []).append(key)
    for old_id, old_keys in keys.items():
        name = part.conditions[old_id]
        condition_id = matrix.condition_ids[name]
        first, first_id = matrix.conditions.setdefault(condition_id, (part, old_id))
        clash = None
        if part.identities[old_id].key != first.identities[first_id].key:
            change = part.identities[old_id].explain(first.identities[first_id])
            clash = f"is not the same in '{first.run.id}' and '{part.run.id}' ({change})"
        for old in old_keys:
            key = CellKey(matrix.case_ids[part.cases[old.case]], condition_id, old.replicate)
            own = StoredCell(part.run, old)
            other = cells.setdefault(key, own)
            if clash is None and not _same_cell(other, own):
                clash = f"has a result for case '{part.cases[old.case]}' in both '{other.run.id}' and '{part.run.id}'"
        if clash:
            typed = part.run.record.experiment.condition(old_id).name
            matrix.clashes.append(
                f"Condition '{name}' {clash}. Keep both with {part.option('--rename', f'{typed}={name}-{part.run.id}')}"
                f", or leave one out with {part.option('--skip-condition', typed)}"
            )


def _same_cell(one: StoredCell, other: StoredCell) -> bool:
    """Whether they are copies of one cell, or the same artifacts made without a model."""
    if one.lineage == other.lineage:
        return True
    versions = [[epoch.artifact and epoch.artifact.version for epoch in s.cell.epochs] for s in (one, other)]
    paid = any(stored.cell.usage and stored.cell.usage.calls for stored in (one, other))
    return versions[0] == versions[1] and not paid


def _on_gaps(matrix: Matrix) -> Iterator[str]:
    filled = {(key.case, key.condition) for key in matrix.adoption.cells}
    cases = matrix.case_ids.values()
    if short := [name for name, own in matrix.condition_ids.items() if any((c, own) not in filled for c in cases)]:
        gaps = len(cases) * len(matrix.condition_ids) - len(filled)
        yield f"{gaps} place(s) of the matrix have no cell, under {quoted(short)}. Comparisons use shared cases."


def plan_merge(
    runs: Sequence[Run],
    *,
    renames: Sequence[str] = (),
    skipped_cases: Sequence[str] = (),
    skipped_conditions: Sequence[str] = (),
    title: str | None = None,
    like: Evaluation | None = None,
    changes: Tables | None = None,
) -> Plan:
    """The plan of a run that holds the cells of these.

    A rename is `RUN:CONDITION=NAME`, and what is skipped is `NAME` or `RUN:NAME`. All cells are scored as `like` did,
    or else the first run's headline, with `changes` laid over its `evaluation` and `models` tables.
    """
    if len({run.path for run in runs}) < len(runs):
        raise UsageError("Name the runs, each once: vhsite merge A B --run-id C")
    request = changed_request(runs[0], changes or {}, like=like)
    if (kept := headline_for(runs[0], runs[0].headline(), request)) != headline_for(runs[0], None, request):
        request = request.replace(settings=request.settings | {"headline": kept})
    check_adoptable(runs, request.task, simulated=request.simulated)
    matrix = join(edited(runs, renames, skipped_cases, skipped_conditions))
    models, prompts = dict(request.models), dict[str, PromptModule]()
    conditions = [_condition(matrix, condition_id, models, prompts) for condition_id in matrix.condition_ids.values()]
    generated = next((run for run in runs if run.record.origin != "import"), runs[0])
    experiments = {run.id: run.record.experiment for run in runs}
    experiment = Experiment(
        name="merge",
        task=request.task,
        title=title or " + ".join(dict.fromkeys(own.title or run_id for run_id, own in experiments.items())),
        notes=_notes(experiments),
        conditions=conditions,
        models=models,
        evaluation=request.settings,
        options=generated.record.experiment.options,
    )
    task = load_task(request.task)
    experiment = task.adapt(experiment)
    task.check(experiment)
    experiment, adoption = _with_caveats(experiment, prompts, matrix), matrix.adoption
    return Plan(experiment, prompts, {}, None, "merge", request.simulated, list(adoption.cells), adoption=adoption)


def _notes(experiments: Mapping[str, Experiment]) -> str:
    authors = {own.notes.strip(): run_id for run_id, own in reversed([*experiments.items()]) if own.notes.strip()}
    return "\n\n".join(f"From `{run_id}`:\n\n{notes}" for notes, run_id in reversed(authors.items()))


def _condition(
    matrix: Matrix, condition_id: str, models: dict[str, ModelProfile], prompts: dict[str, PromptModule]
) -> Condition:
    """The condition under its new name. Its profiles and prompts are added, renamed where a name is taken."""
    part, old_id = matrix.conditions[condition_id]
    record = part.run.record
    old = record.experiment.condition(old_id)
    profiles, modules = {}, []
    for name in sorted(part.identities[old_id].profiles):
        profiles[name], profile = name, record.experiment.models[name]
        while models.setdefault(profiles[name], profile).identity != profile.identity:
            profiles[name] += f"-{part.run.id}"
    for name in old.prompts:
        module = record.prompts[name]
        while prompts.setdefault(name, module).text != module.text:
            name = f"{part.run.id}/{name}"
        modules.append(name)
    ablated = next((own.id for own in record.experiment.conditions if own.name == old.ablates), "")
    return old.replace(
        id=condition_id,
        name=part.conditions[old_id],
        model=profiles[old.model] if old.model else None,
        prompts=modules,
        replicates=max(key.replicate for key in matrix.adoption.cells if key.condition == condition_id),
        ablates=part.conditions.get(ablated),
        series=old.series or part.series.get(old_id, ""),
    )


def _with_caveats(experiment: Experiment, prompts: Mapping[str, PromptModule], matrix: Matrix) -> Experiment:
    """Mark each condition that ran with other options, or other helpers, than one experiment can state for all."""
    adoption = matrix.adoption
    cases = {case_id: stored.record for case_id, stored in adoption.cases.items()}
    stated = identities(experiment, prompts, cases, adoption.cells)
    conditions = []
    for condition in experiment.conditions:
        part, old_id = matrix.conditions[condition.id]
        true, description = part.identities[old_id], condition.description
        if true.key != stated[condition.id].key:
            adoption.identities[condition.id] = true.key
            if paths := ", ".join(found.path for found in differences(true.facts, stated[condition.id].facts)):
                caveat = f"In run '{part.run.id}' it had other settings than this run lists: {paths}."
                adoption.remarks.append(f"'{condition.name}': {caveat}")
                description = f"{description} {caveat}".strip()
        conditions.append(condition.replace(description=description))
    return experiment.replace(conditions=conditions)


def changed_origins(run: Run, plan: Plan) -> Iterator[str]:
    """For a merge that is repeated: the cells of the unfinished run that the plan takes from elsewhere."""
    for key, stored in plan.adoption.cells.items():
        if stored.origin != run.cell(key).origin:
            yield f"{key.path} comes from another run"
