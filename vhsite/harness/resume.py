"""Refuses to resume a run whose experiment or sources are no longer what it began with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError
from vhsite.harness.adoption import bullets
from vhsite.harness.consent import given_servers, is_named, note_named, note_servers
from vhsite.harness.experiment_file import (
    InheritedExperiment,
    Tables,
    find_experiment,
    overlay_models,
    read_experiment_file,
)
from vhsite.harness.identity import settings_of
from vhsite.harness.plan import Plan, pick_cases, resolve_experiment
from vhsite.harness.prompts import load_prompts
from vhsite.harness.protocols import CaseLoaders, CaseSource
from vhsite.harness.task import load_task
from vhsite.store.differences import differences
from vhsite.store.experiment import Condition, Experiment, PromptModule
from vhsite.store.reader import Run
from vhsite.store.seals import refuse_altered
from vhsite.store.writer import read_origin, require_resumable
from vhsite.validation import validate


def original_source(run: Run) -> Path | None:
    """The folder of cases that the unfinished run was made from, if the user named one and it is still there."""
    origin = read_origin(run)
    folder = (run.path / origin.source).resolve() if origin and origin.source else None
    return folder if folder and folder.exists() else None


def check_resumable(
    run: Run,
    experiment: str | None = None,
    source: Path | None = None,
    *,
    cases: Sequence[str] = (),
    conditions: Sequence[str] = (),
    replicates: int | None = None,
    changes: Tables | None = None,
    simulated: bool = False,
) -> Run:
    """The run to resume, with its profiles at the speed and price that are now asked for.

    The other options of `vhsite run` must agree with the run. What they leave unsaid is taken from it.
    """
    if simulated and not run.record.simulated:
        raise VhsiteError(f"Run '{run.id}' is a real run, so it cannot be resumed with --dry-run.")
    _refuse_altered(run)
    stored, prompts, headline = run.record.experiment, run.record.prompts, run.headline()
    named = (changes or {}).get("evaluation", {})
    if headline:  # Naming a setting of a promoted evaluation changes nothing.
        others = {key: value for key, value in named.items() if headline.record.settings.get(key) != value}
        changes = {**(changes or {}), "evaluation": others}
    if run.record.origin == "run":
        written = read_experiment_file(*find_experiment(experiment, stored.task)) if experiment else _as_written(run)
        asked = resolve_experiment(written, conditions=conditions, replicates=replicates, changes=changes)
        if experiment:
            prompts = load_prompts(load_task(asked.task), asked, written.prompt_files)
            named = asked.evaluation | named
        of_cases = list(_changed_devset(run, source, cases or written.cases))
    else:
        asked, of_cases = _with_profiles(stored, (changes or {}).get("models", {})), []
    servers = {name: own.env_url for name, own in stored.models.items()}  # as the environment named them at the start
    models = {name: own.replace(env_url=servers.get(name, own.env_url)) for name, own in asked.models.items()}
    asked = asked.replace(models=models)
    if found := _changed_settings(run, asked, prompts) + of_cases:
        raise VhsiteError(
            f"Run '{run.id}' cannot be resumed, because this differs:{bullets(found)}\n"
            f"Undo it, or start a new run that adopts what still holds, with --reuse {run.id}."
        )
    run = _operated_as(run, asked)
    note_servers(models.values() if experiment and run.record.origin == "run" else given_servers(models, changes))
    note_named(run.path, named, _take_programs_from_here(run) if experiment and run.record.origin == "run" else ())
    return run


def check_repeated(run: Run, plan: Plan, changed_cells: Callable[[Run, Plan], Iterable[str]]) -> Run:
    """The run to resume, if it is this import or merge, unfinished. `changed_cells` says how its cells differ."""
    scored = run.headline() if run.complete and run.promotions() else None
    if run.record.origin != plan.origin or (scored and all(s.score is not None for s in scored.final_scores.values())):
        raise VhsiteError(f"{run.path} exists, and nothing overwrites a run. Choose another --run-id.")
    _refuse_altered(run)
    found = _changed_settings(run, plan.experiment, plan.prompts)
    if [own.step for own in plan.experiment.conditions] != [own.step for own in run.record.experiment.conditions]:
        found.append("it has other steps")
    if plan.experiment.title != run.record.experiment.title:
        found.append("it has another title")
    if set(plan.cells) != set(run.record.cells):
        found.append("it has other cases or conditions")
    if change := next(chain(found, _changed_sources(run, plan.loaders), changed_cells(run, plan)), None):
        raise VhsiteError(
            f"{run.path} holds an unfinished {plan.origin} that is not this one: {change}.\n"
            f"Choose another --run-id, or finish it as it was with: vhsite run --run-id {run.id} --resume"
        )
    return _operated_as(run, plan.experiment)


def _refuse_altered(run: Run) -> None:
    require_resumable(run)
    refuse_altered(run.path)
    if origin := read_origin(run):
        refuse_altered(run.path, origin.digests)


def _operated_as(run: Run, asked: Experiment) -> Run:
    adjusted = Run(run.path)
    adjusted.record = run.record.replace(experiment=run.record.experiment.replace(models=asked.models))
    return adjusted


def _take_programs_from_here(run: Run) -> list[Condition]:
    """Have each program that the user names for the first time found here, and not where the run says. Returns all."""
    stored = run.record.experiment
    conditions = [
        own if is_named(run, own) else own.replace(command_folder=str(Path.cwd())) for own in stored.conditions
    ]
    run.record = run.record.replace(experiment=stored.replace(conditions=conditions))
    return conditions


def _with_profiles(experiment: Experiment, changes: Tables) -> Experiment:
    models = overlay_models({name: profile.model_dump() for name, profile in experiment.models.items()}, changes)
    return validate(Experiment, {**dict(experiment), "models": models}, "--set")


def _as_written(run: Run) -> InheritedExperiment:
    stored = run.record.experiment
    return InheritedExperiment(
        name=stored.name,
        task=stored.task,
        path=run.path / "run.json",
        options=stored.options,
        evaluation=stored.evaluation,
        models={name: profile.model_dump() for name, profile in stored.models.items()},
        conditions={condition.name: condition.model_dump() for condition in stored.conditions},
    )


def _changed_settings(run: Run, asked: Experiment, prompts: Mapping[str, PromptModule]) -> list[str]:
    before = _outline(run.record.experiment, run.record.prompts)
    return [found.sentence for found in differences(before, _outline(asked, prompts))]


def _outline(experiment: Experiment, prompts: Mapping[str, PromptModule]) -> dict[str, Any]:
    """All that bears on results. A command's files are left to the workers, which check them where they run it."""
    return experiment.model_dump(mode="json", include={"task", "options", "evaluation"}) | {
        "conditions": {
            own.name: settings_of(own) | {"replicates": own.replicates, "command_files": None}
            for own in experiment.conditions
        },
        "models": {name: profile.identity for name, profile in experiment.models.items()},
        "prompts": {name: module.text for name, module in prompts.items()},
    }


def _changed_devset(run: Run, source: Path | None, chosen: Sequence[str]) -> Iterator[str]:
    stored, origin, folder = run.record.experiment, read_origin(run), source or original_source(run)
    if not folder and (origin is None or origin.source):
        return  # The run holds its own copies, so sources that have merely gone away are no obstacle.
    current = load_task(stored.task).cases(CaseSource(folder, stored.options))
    names = sorted(case.name for case in run.cases.values())
    if chosen and (asked := sorted(pick_cases(current, chosen))) != names:
        yield f"the cases were {', '.join(names)}, and are now {', '.join(asked)}"
    yield from _changed_sources(run, current)


def _changed_sources(run: Run, current: CaseLoaders) -> Iterator[str]:
    for case in run.cases.values():
        if case.name in current and (digest := current[case.name]().record.supplied) != case.supplied:
            yield f"the source of case '{case.name}' had SHA-256 {case.supplied[:12]}, and now has {digest[:12]}"
