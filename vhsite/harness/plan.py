"""Turns an experiment file and the command line's options into the exact matrix to run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.harness import controllers
from vhsite.harness.adoption import Adoption, KeptScores, check_adoptable, scores_to_keep
from vhsite.harness.controllers.command import with_files
from vhsite.harness.evaluation_request import first_request
from vhsite.harness.experiment_file import (
    AGENT,
    InheritedExperiment,
    Tables,
    builtin_conditions,
    builtins_of,
    overlay,
    overlay_models,
    read_experiment_file,
    sweep,
)
from vhsite.harness.prompts import load_prompts, with_own_modules
from vhsite.harness.protocols import CaseLoaders, CaseSource
from vhsite.harness.reuse import find_reusable
from vhsite.harness.task import Task, load_task
from vhsite.models.providers.catalog import with_servers
from vhsite.store.base import CellKey, Files
from vhsite.store.experiment import CaseRecord, Experiment, PromptModule
from vhsite.store.reader import Run
from vhsite.store.slugs import slugs
from vhsite.validation import validate


@dataclass(frozen=True)
class Plan:
    """All that is needed to create a run. Reading a case can be slow, so `with_cases` completes it afterwards."""

    experiment: Experiment
    prompts: dict[str, PromptModule]
    loaders: CaseLoaders
    source: Path | None
    origin: Literal["run", "import", "merge"] = "run"
    simulated: bool = False
    cells: Sequence[CellKey] = ()
    """An import and a merge know theirs from the start."""
    seeds: Mapping[CellKey, Callable[[], Files]] = field(default_factory=dict)
    """For an import: reads the state from which each cell is replayed."""
    reuse: Sequence[Run] = ()
    """The runs from which to adopt the cells that they have already made."""
    adoption: Adoption = field(default_factory=Adoption)
    cases: Mapping[str, CaseRecord] = field(default_factory=dict)

    def with_cases(self, read: Iterable[CaseRecord]) -> Plan:
        """The plan with its cases, its cells and all that it adopts. `read` is what its loaders gave."""
        cases = {case.id: case for case in read}
        cells, adoption = self.cells or _cells(self.experiment, cases.values()), self.adoption
        if self.reuse:
            adoption = find_reusable(self.reuse, self.experiment, self.prompts, cases, cells)
        cases |= {case_id: stored.record for case_id, stored in adoption.cases.items()}
        return replace(self, cases=cases, cells=cells, adoption=adoption)

    @property
    def unmade(self) -> list[CellKey]:
        return [key for key in self.cells if key not in self.adoption.cells]

    def kept_scores(self, environment: Mapping[str, str]) -> KeptScores:
        """The adopted cells' scores that workers with this environment would repeat. An empty one matches any."""
        request = first_request(self.experiment, self.simulated)
        return scores_to_keep(self.adoption, self.experiment, request, self.cases, self.cells, environment)


def make_plan(
    written: InheritedExperiment,
    source: Path | None = None,
    *,
    cases: Sequence[str] = (),
    conditions: Sequence[str] = (),
    replicates: int | None = None,
    changes: Tables | None = None,
    reuse: Sequence[Run] = (),
    simulated: bool = False,
    workers: int | None = None,
) -> Plan:
    """The plan of an experiment on the cases in the folder `source`, as the options of `vhsite run` narrow it."""
    check_adoptable(reuse, written.task, simulated=simulated)
    task = load_task(written.task)
    experiment = resolve_experiment(written, conditions=conditions, replicates=replicates, changes=changes)
    experiment = experiment.replace(conditions=[with_files(condition) for condition in experiment.conditions])
    experiment = experiment.replace(models=with_servers(experiment.models))
    given = CaseSource(source, experiment.options)
    available = task.cases(given)
    names = cases or written.cases
    if not names and written.default_cases and set(written.default_cases) <= set(available):
        names = written.default_cases
    prompts = load_prompts(task, experiment, written.prompt_files)
    loaders = task.usable(given, pick_cases(available, names), workers)
    return Plan(experiment, prompts, loaders, source, simulated=simulated, reuse=reuse)


def pick_cases(available: CaseLoaders, names: Sequence[str]) -> CaseLoaders:
    """The named cases, or all of them. A case also answers to its id."""
    by_id = {case_id: name for name, case_id in slugs(available).items()}
    picked = [name if name in available else by_id.get(name, name) for name in _split(names, available)]
    for name in picked:
        if name not in available:
            raise UsageError(f"There is no case '{name}'. {suggestion(name, available)}")
    return {name: available[name] for name in picked} or available


def resolve_experiment(
    written: InheritedExperiment,
    *,
    conditions: Sequence[str] = (),
    replicates: int | None = None,
    changes: Tables | None = None,
) -> Experiment:
    """The checked experiment, as it will be stored. `changes` are laid over its tables, as `--set` names them."""
    over = changes or {}
    tables, models = _pick_conditions(written, conditions, over.get("models", {}))
    if not tables:
        raise VhsiteError(f"{written.path}: the experiment has no [conditions].")
    for_all: dict[str, Any] = {"limits": over.get("limits", {})}
    if replicates:
        for_all["replicates"] = replicates
    title, notes = written.title, written.notes
    if set(tables) != set(written.conditions) and written.path in builtins_of(written.task).values():
        # A built-in's title and notes describe its own conditions, and would mislead over others.
        title, notes = ", ".join(tables), ""
    ids = slugs(tables)
    fields = {
        "name": written.name,
        "task": written.task,
        "title": title,
        "notes": notes,
        "conditions": [{**overlay(table, for_all), "id": ids[name], "name": name} for name, table in tables.items()],
        "models": models,
        "evaluation": overlay(written.evaluation, over.get("evaluation", {})),
        "options": overlay(written.options, over.get("options", {})),
    }
    task = load_task(written.task)
    experiment = task.adapt(validate(Experiment, fields, written.path))
    try:
        _check(task, experiment)
    except VhsiteError as error:
        raise VhsiteError(f"{written.path}: {error}") from error
    return with_own_modules(task, experiment)


def _split(names: Iterable[str], known: Iterable[str]) -> Iterator[str]:
    """`a,b` means two names, unless something is really called that."""
    whole = set(known)
    for name in names:
        yield from [name] if name in whole else filter(None, (part.strip() for part in name.split(",")))


def _pick_conditions(written: InheritedExperiment, names: Sequence[str], changes: Tables) -> tuple[Tables, Tables]:
    """The named conditions, or all of them, and the profiles with `changes` applied."""
    changed = overlay_models(written.models, {name: changes[name] for name in changes if name in written.models})
    swept = sweep(written.conditions, changed, written.path)
    models = written.models | swept.profiles
    tables: Tables = {}
    for name in _split(names, [*written.conditions, *swept.conditions]):
        if name in swept.members or name in swept.conditions:
            tables |= {member: swept.conditions[member] for member in swept.members.get(name, [name])}
            continue
        library = builtin_conditions(written.task)
        if name not in library:
            hint = suggestion(name, {*written.conditions, *swept.conditions, *library})
            raise UsageError(f"There is no condition '{name}'. {hint}")
        home = read_experiment_file(library[name], written.task)
        if home.conditions[name].get("model"):
            models = {**home.models, **models}
        tables[name] = overlay(home.conditions[name], written.defaults)
    tables = tables or swept.conditions
    agents = {table.get("model") for table in tables.values()}
    if "model" in changes.get(AGENT, {}) and AGENT not in agents and agents & swept.profiles.keys():
        raise UsageError(f"--model would change nothing: the conditions of {written.path} list their own `models`.")
    if AGENT in changes and AGENT not in models and (own := sorted(filter(None, agents))):
        if own[1:]:
            raise UsageError(
                f"These conditions have several profiles. Name one, as in --set models.{own[0]}.model=NAME."
            )
        changes = overlay({own[0]: changes[AGENT]}, {name: changes[name] for name in changes if name != AGENT})
    return tables, overlay_models(models, changes)


def _check(task: Task, experiment: Experiment) -> None:
    known = {*controllers.NAMES, *task.controllers}
    for condition in experiment.conditions:
        where = f"[conditions.{condition.name}]"
        if condition.controller not in known:
            hint = suggestion(condition.controller, known)
            raise VhsiteError(f"{where}: there is no controller '{condition.controller}'. {hint}")
        if condition.model and condition.model not in experiment.models:
            hint = suggestion(condition.model, experiment.models)
            raise VhsiteError(f"{where}: there is no profile [models.{condition.model}]. {hint}")
    task.check(experiment)


def _cells(experiment: Experiment, cases: Iterable[CaseRecord]) -> list[CellKey]:
    task = load_task(experiment.task)
    cells = [
        CellKey(case.id, condition.id, replicate)
        for case in cases
        for condition in experiment.conditions
        if task.applies(case, condition)
        for replicate in range(1, condition.replicates + 1)
    ]
    if not cells:
        names = ", ".join(condition.name for condition in experiment.conditions)
        raise VhsiteError(f"Nothing to run: the chosen cases lack what these conditions need: {names}.")
    return cells
