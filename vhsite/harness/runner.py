"""The three things that write a run: starting it, finishing it, and evaluating it again."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vhsite.errors import Halt, VhsiteError
from vhsite.executor import Executor
from vhsite.harness.adoption import copy_adopted
from vhsite.harness.consent import note_named, note_servers, refuse_unnamed, refuse_unnamed_servers
from vhsite.harness.dispatch import Dispatcher, Progress
from vhsite.harness.evaluation import Evaluated, evaluate
from vhsite.harness.evaluation_request import EvaluationRequest, continued_request, first_request, request_name
from vhsite.harness.generation import generate
from vhsite.harness.identity import identities
from vhsite.harness.plan import Plan
from vhsite.harness.protocols import Case
from vhsite.harness.resume import check_repeated, original_source
from vhsite.harness.spending import (
    EVALUATION,
    Forecast,
    forecast_evaluation,
    forecast_generation,
    open_ledger,
    reevaluation_account,
    with_enough_cap,
)
from vhsite.harness.survey import NamedProfile, survey_workers
from vhsite.harness.task import load_task
from vhsite.models import prices
from vhsite.models.meter import NotConfirmed
from vhsite.models.providers.catalog import url_in_environment
from vhsite.resources import bundled, cache_dir
from vhsite.store.base import CellKey, now
from vhsite.store.experiment import Condition, Experiment, RunRecord
from vhsite.store.history.spending import LEDGER, LedgerFile
from vhsite.store.reader import Run
from vhsite.store.seals import refuse_altered
from vhsite.store.writer import EvaluationWriter, RunDraft, promote, sole_writer


@dataclass(frozen=True)
class RunSettings:
    """How work is carried out. Nothing here changes a result."""

    workers: int | None = None
    scheduler: str | None = None
    confirmed: bool = False
    max_cost: float | None = None
    progress: Progress = lambda stage, done, total: None
    warn: Callable[[str], None] = lambda message: None
    tell: Callable[[str], None] = lambda line: None
    """Hears what is adopted from other runs, and what cannot be."""


class NeedsConfirmation(NotConfirmed):
    """Carries the estimate that the user should see before deciding."""

    def __init__(self, lines: Sequence[Forecast], what: str = "call a paid model") -> None:
        super().__init__(f"This would {what}. Add --confirm to go ahead.")
        self.lines = lines


@dataclass(frozen=True)
class RunResult:
    run: Run
    evaluated: Evaluated | None
    """None when no cell is finished."""
    stopped: Halt | None = None
    """Why the work was halted, if it was."""


def forecast_plan(plan: Plan, tell: Callable[[str], None] = lambda line: None) -> list[Forecast]:
    """What starting a plan with its cases would do. `tell` hears what would be adopted, and why the rest is not."""
    experiment, kept = plan.experiment, plan.kept_scores({})
    if plan.reuse or plan.adoption.cells:
        for line in (*plan.adoption.account(len(plan.cells), len(kept.cells)), *(f"  {why}" for why in kept.remarks)):
            tell(line)
    unscored = {key: experiment.condition(key.condition).limits.epochs for key in plan.unmade}
    unscored |= {key: max(1, len(own.cell.epochs)) for key, own in plan.adoption.cells.items() if key not in kept.cells}
    scoring = forecast_evaluation(first_request(experiment, False), plan.cases, unscored, kept.banks)
    return [*forecast_generation(experiment, plan.cases, plan.unmade), scoring]


def forecast_rest(run: Run) -> list[Forecast]:
    """What resuming would do: make the unfinished cells, and score those that lack a whole score."""
    experiment, headline = run.record.experiment, run.headline()
    request = continued_request(run)
    refuse_unnamed(run, request.settings)
    begun = EvaluationWriter.begun(run, request_name(request))
    unscored = {}
    for cell in run.cells():
        if not cell.finished:
            unscored[cell.key] = experiment.condition(cell.key.condition).limits.epochs
        elif not (headline and headline.is_whole(cell.key)) and not (begun and begun.scores(cell.key)):
            unscored[cell.key] = max(1, len(cell.epochs))
    frozen = [case for case in run.cases if begun and begun.has_bank(case)]
    scoring = forecast_evaluation(request.replace(simulated=False), run.cases, unscored, frozen)
    return [*forecast_generation(experiment, run.cases, run.unfinished()), scoring]


def start(path: Path, plan: Plan, settings: RunSettings) -> RunResult:
    """Create a run at `path` and take it to its end. Nothing is created unless it can begin."""
    with sole_writer(path), Executor(settings.workers, settings.scheduler) as executor:
        if path.exists():
            raise VhsiteError(f"{path} exists, and nothing overwrites a run. Choose another --run-id, or add --resume.")
        draft = RunDraft(path)
        try:
            run = _create(draft, plan, executor, settings)
        finally:
            draft.discard()
        return _finish(run, executor, settings, run.record.environment)


def start_or_finish(
    path: Path, plan: Plan, settings: RunSettings, changed_cells: Callable[[Run, Plan], Iterable[str]]
) -> RunResult:
    """Start an import or a merge, or finish the same one if it was cut short."""
    if not path.exists():
        return start(path, plan, settings)
    run = check_repeated(Run(path), plan, changed_cells)
    note_named(path, plan.experiment.evaluation)
    return resume(run, settings)


def _create(draft: RunDraft, plan: Plan, executor: Executor, settings: RunSettings) -> Run:
    """Fill the draft, check that its work may and can be done, and publish it."""
    experiment, simulated, cases = plan.experiment, plan.simulated, []
    for load in plan.loaders.values():
        new = load()
        cases.append(Case(new.record, draft.add_case(new.record, new.files)))
        settings.progress("Reading cases", len(cases), len(plan.loaders))
    plan = plan.with_cases(case.record for case in cases)
    request = first_request(experiment, simulated)
    paid = _approve(experiment, request, forecast_plan(plan, settings.tell), settings)
    if plan.origin == "merge":  # Its profiles are the stored runs'. Any other plan's are the user's own.
        refuse_unnamed_servers(paid)
    else:
        note_servers(experiment.models.values())
    to_make = _narrowed(experiment, plan.unmade)
    environment = survey_workers(executor, to_make, paid, request)
    adoption, kept, told = plan.adoption, plan.kept_scores(environment), plan.kept_scores({}).remarks
    warnings = [
        *load_task(experiment.task).warnings([case for case in cases if case.record.id not in adoption.cases]),
        *(remark for remark in kept.remarks if remark not in told),
        *(adoption.warnings(environment) if plan.unmade else ()),
    ]
    for warning in warnings:
        settings.warn(warning)
    for key, read in plan.seeds.items():
        draft.seed(key, read())
    conditions = identities(experiment, plan.prompts, plan.cases, plan.cells)
    record = RunRecord(
        id=draft.path.name,
        created=now(),
        origin=plan.origin,
        simulated=simulated,
        experiment=experiment,
        prompts=plan.prompts,
        environment=environment,
        cases=list(plan.cases),
        cells=list(plan.cells),
        parents=adoption.parents(),
        identities={name: own.key for name, own in conditions.items()} | adoption.identities,
    )
    if adoption.cells:
        copy_adopted(draft, record, adoption, kept, settings.progress)
    if not simulated:
        LedgerFile(draft.folder / LEDGER).cap(settings.max_cost)
    note_named(draft.path, request.settings, to_make.conditions)
    return draft.publish(record, plan.source)


def resume(run: Run, settings: RunSettings) -> RunResult:
    """Make and score whatever the run still lacks."""
    experiment = run.record.experiment
    with sole_writer(run.path), Executor(settings.workers, settings.scheduler) as executor:
        request = continued_request(run)
        paid = _approve(experiment, request, forecast_rest(run), settings)
        refuse_unnamed_servers(paid)
        for name, profile in paid:
            if profile.env_url is None and not profile.base_url and url_in_environment(profile):
                settings.warn(f"The run does not record which server answered '{name}'. It must be the one named now.")
        environment = survey_workers(executor, _narrowed(experiment, run.unfinished()), paid, request)
        for name, value in sorted(environment.items()):
            if (first := run.record.environment.get(name, "absent")) != value:
                settings.warn(f"'{name}' is not what the run began with: {first:.80}.")
        return _finish(run, executor, settings, environment)


def reevaluate(run: Run, request: EvaluationRequest, settings: RunSettings, *, promoted: bool) -> Evaluated:
    """Score a run again. Stored replies are free, so confirmation is asked for only when a call would be made."""
    counts = {cell.key: max(1, len(cell.epochs)) if request.epochs == "all" else 1 for cell in run.cells()}
    line = forecast_evaluation(request, run.cases, counts)
    with sole_writer(run.path), Executor(settings.workers, settings.scheduler) as executor:
        refuse_altered(run.path)
        note_named(run.path, request.settings)
        if request.banks_from:
            refuse_altered(run.evaluation(request.banks_from).path)
        paid = _paid(run.record.experiment, request, [line]) if settings.confirmed else []
        refuse_unnamed_servers(paid)
        environment = survey_workers(executor, _narrowed(run.record.experiment, []), paid, request)
        account = reevaluation_account(request.models[name] for name in line.profiles)
        ledger = open_ledger(
            run, request.models, confirmed=settings.confirmed, cap_usd=settings.max_cost, account=account
        )
        try:
            evaluated = evaluate(run, request, Dispatcher(executor, ledger, settings.progress), environment)
        except NotConfirmed as refusal:
            raise NeedsConfirmation([line]) from refusal
        except Halt as halt:
            raise with_enough_cap(halt, ledger, lambda: [line]) from None
        if ledger.file and not evaluated.failures:
            ledger.file.close_account()
        if promoted or not run.promotions():
            promote(run, evaluated.evaluation.id)
        return evaluated


def _finish(run: Run, executor: Executor, settings: RunSettings, environment: Mapping[str, str]) -> RunResult:
    """Make the unfinished cells, then score the run unless its headline already has every score."""
    ledger = open_ledger(run, run.record.experiment.models, confirmed=settings.confirmed, cap_usd=settings.max_cost)
    dispatcher = Dispatcher(executor, ledger, settings.progress)
    forbidden = [run.path.parent, original_source(run), Path("devset"), bundled("devset"), cache_dir()]
    generate(run, dispatcher, [folder.resolve() for folder in forbidden if folder], environment)
    halt, dispatcher.halt = dispatcher.halt, None
    rest = partial(forecast_rest, run)
    if not any(run.is_finished(key) for key in run.record.cells):
        return RunResult(run, None, halt and with_enough_cap(halt, ledger, rest))
    earlier = run.headline()
    if earlier and all(map(earlier.is_whole, run.record.cells)):
        evaluated = Evaluated(earlier, [])
    else:
        try:
            evaluated = evaluate(run, continued_request(run), dispatcher, environment)
        except Halt as later:
            raise with_enough_cap(later, ledger, rest) from None
    if evaluated.evaluation is not earlier or not run.promotions():
        promote(run, evaluated.evaluation.id)
    return RunResult(run, evaluated, halt and with_enough_cap(halt, ledger, rest))


def _narrowed(experiment: Experiment, cells: Sequence[CellKey]) -> Experiment:
    """The experiment with only the conditions of these cells."""
    wanted = {key.condition for key in cells}
    return experiment.replace(conditions=[condition for condition in experiment.conditions if condition.id in wanted])


def _paid(experiment: Experiment, request: EvaluationRequest, lines: Sequence[Forecast]) -> list[NamedProfile]:
    """The profiles that the forecast work calls. An evaluation's need not be the experiment's."""
    if request.simulated:
        return []
    paid = []
    for line in lines:
        profiles = request.models if line.name == EVALUATION else experiment.models
        paid += [(name, profiles[name]) for name in sorted(line.profiles)]
    return paid


def _as_run(condition: Condition) -> str:
    rights = "with your rights" if condition.model else "with your rights and no cap on spending"
    return f"{'in a sandbox' if condition.confined else rights}: {shlex.join(condition.command)}"


def _approve(
    experiment: Experiment, request: EvaluationRequest, lines: Sequence[Forecast], settings: RunSettings
) -> list[NamedProfile]:
    """The profiles that will be paid for, provided that the user has agreed and that every cap can be held."""
    paid = _paid(experiment, request, lines)
    busy = {line.name for line in lines if line.cells}
    programs = [_as_run(own) for own in experiment.conditions if own.command and own.name in busy]
    if programs and not request.simulated and not settings.confirmed:
        also = "call a paid model, and " if paid else ""
        raise NeedsConfirmation(lines, f"{also}run, {'; and, '.join(programs)}")
    if paid and not settings.confirmed:
        raise NeedsConfirmation(lines)
    limited = {condition.model for condition in experiment.conditions if condition.limits.cost_usd}
    for name, profile in paid:
        if (settings.max_cost is not None or name in limited) and not prices.known(profile):
            raise VhsiteError(
                f"A cost limit cannot be held, because the price of '{profile.model}' is unknown. "
                f"Add price = {{ input = ..., output = ... }} (USD per million tokens) to [models.{name}]."
            )
    return paid
