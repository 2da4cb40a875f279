"""The three things that write a run: starting it, finishing it, and evaluating it again."""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from vhsite import __version__
from vhsite.errors import VhsiteError, require_extra
from vhsite.harness import controllers
from vhsite.harness.evaluation.coordinator import Evaluated, evaluate
from vhsite.harness.evaluation.scoring_jobs import EvaluationRequest
from vhsite.harness.execution.dispatch import Dispatcher, Executor, Progress
from vhsite.harness.execution.jobs import CoordinatorLink, Failed
from vhsite.harness.execution.local import LocalExecutor
from vhsite.harness.generation.coordinator import generate
from vhsite.harness.planning.plan import Plan, plan_cells
from vhsite.harness.protocols import Case
from vhsite.harness.resume import original_source
from vhsite.harness.spending.budget import Budget
from vhsite.harness.spending.estimate import Forecast, forecast_evaluation, forecast_generation, total
from vhsite.harness.task import load_task
from vhsite.models import prices
from vhsite.models.meter import NotConfirmed
from vhsite.models.providers import credentials
from vhsite.resources import bundled, cache_dir
from vhsite.store.base import CellKey, now
from vhsite.store.experiment import CaseRecord, Experiment, RunRecord
from vhsite.store.reader import Run
from vhsite.store.seals import refuse_altered
from vhsite.store.writing.run_writer import RunDraft, promote, sole_writer


@dataclass(frozen=True)
class RunSettings:
    """How work is carried out. Nothing here changes a result."""

    workers: int | None = None
    scheduler: str | None = None
    confirmed: bool = False
    max_cost: float | None = None
    progress: Progress = lambda stage, done, total: None
    warn: Callable[[str], None] = lambda message: None


class NeedsConfirmation(NotConfirmed):
    """Carries the estimate that the user should see before deciding."""

    def __init__(self, lines: Sequence[Forecast]) -> None:
        super().__init__("This would call a paid model. Add --confirm to go ahead.")
        self.lines = lines


@dataclass(frozen=True)
class RunResult:
    run: Run
    evaluated: Evaluated | None
    """None when no cell is finished."""
    stopped: str | None = None
    """Why the work was halted, if it was."""


def first_terms(experiment: Experiment, simulated: bool) -> EvaluationRequest:
    return EvaluationRequest(
        task=experiment.task,
        settings=experiment.evaluation,
        models=experiment.models,
        simulated=simulated,
        epochs="all",
    )


def forecast(experiment: Experiment, cases: Mapping[str, CaseRecord], cells: Sequence[CellKey]) -> list[Forecast]:
    """A line per condition, and one for the evaluation."""
    artifacts = {key: experiment.condition(key.condition).limits.epochs for key in cells}
    scoring = forecast_evaluation(first_terms(experiment, False), cases, artifacts)
    return [*forecast_generation(experiment, cases, cells), scoring]


def forecast_plan(plan: Plan) -> list[Forecast]:
    cases = {case.id: case for case in (load().record for load in plan.cases.values())}
    return forecast(
        plan.experiment, cases, plan_cells(load_task(plan.experiment.task), plan.experiment, cases.values())
    )


def forecast_rest(run: Run) -> list[Forecast]:
    return forecast(run.record.experiment, run.cases, [key for key in run.record.cells if not run.is_finished(key)])


def start(path: Path, plan: Plan, settings: RunSettings, *, simulated: bool = False) -> RunResult:
    """Create a run at `path` and take it to its end. Nothing is created unless it can begin."""
    experiment, task = plan.experiment, load_task(plan.experiment.task)
    with sole_writer(path), _executor(settings) as executor:
        if path.exists():
            raise VhsiteError(f"{path} exists, and nothing overwrites a run. Choose another --run-id, or add --resume.")
        draft = RunDraft(path)
        try:
            cases = []
            for load in plan.cases.values():
                new = load()
                cases.append(Case(new.record, draft.add_case(new.record, new.files)))
                settings.progress("Reading cases", len(cases), len(plan.cases))
            records = {case.record.id: case.record for case in cases}
            cells = plan_cells(task, experiment, records.values()) if plan.seeds is None else list(plan.seeds)
            paid = _approve(experiment, forecast(experiment, records, cells), settings, simulated)
            environment = _survey(executor, _Survey(experiment, paid, simulated))
            for warning in task.warnings(cases):
                settings.warn(warning)
            for key, read in (plan.seeds or {}).items():
                draft.seed(key, read())
            record = RunRecord(
                id=path.name,
                created=now(),
                origin="run" if plan.seeds is None else "import",
                simulated=simulated,
                experiment=experiment,
                prompts=plan.prompts,
                environment=environment,
                cases=list(records),
                cells=cells,
            )
            run = draft.publish(record, plan.source)
        finally:
            draft.discard()
        return _finish(run, executor, settings, environment)


def resume(run: Run, settings: RunSettings) -> RunResult:
    experiment, simulated = run.record.experiment, run.record.simulated
    with sole_writer(run.path), _executor(settings) as executor:
        paid = _approve(experiment, forecast_rest(run), settings, simulated)
        environment = _survey(executor, _Survey(experiment, paid, simulated))
        for name in sorted(name for name, value in environment.items() if run.record.environment.get(name) != value):
            settings.warn(f"'{name}' is not what the run began with: {run.record.environment.get(name, 'absent'):.80}.")
        return _finish(run, executor, settings, environment)


def reevaluate(run: Run, terms: EvaluationRequest, settings: RunSettings, *, promoted: bool) -> Evaluated:
    """Stored replies are free, so confirmation is asked for only when a call would really be made."""
    counts = {cell.key: max(1, len(cell.epochs)) if terms.epochs == "all" else 1 for cell in run.cells()}
    line = forecast_evaluation(terms, run.cases, counts)
    with sole_writer(run.path), _executor(settings) as executor:
        refuse_altered(run.path)
        if terms.banks_from:
            refuse_altered(run.evaluation(terms.banks_from).path)
        paid = line.profiles if settings.confirmed and not terms.simulated else frozenset()
        judging = run.record.experiment.replace(conditions=[], models=terms.models)
        environment = _survey(executor, _Survey(judging, paid, terms.simulated))
        try:
            evaluated = evaluate(run, terms, _dispatcher(executor, settings, terms.simulated, 0.0), environment)
        except NotConfirmed as refusal:
            raise NeedsConfirmation([line]) from refusal
        if promoted or not run.promotions():
            promote(run, evaluated.evaluation.id)
        return evaluated


def _finish(run: Run, executor: Executor, settings: RunSettings, environment: Mapping[str, str]) -> RunResult:
    dispatcher = _dispatcher(executor, settings, run.record.simulated, run.spent().cost_usd or 0.0)
    secret = [run.path.parent, original_source(run), Path("devset"), bundled("devset"), cache_dir()]
    generate(run, dispatcher, [folder.resolve() for folder in secret if folder])
    stopped, dispatcher.halt = str(dispatcher.halt) if dispatcher.halt else None, None
    if not any(run.is_finished(key) for key in run.record.cells):
        return RunResult(run, None, stopped)
    earlier = run.headline()
    if earlier and all(score.score is not None for score in earlier.final_scores.values()):
        evaluated = Evaluated(earlier, [])
    else:
        terms = first_terms(run.record.experiment, run.record.simulated).replace(banks_from=earlier and earlier.id)
        evaluated = evaluate(run, terms, dispatcher, environment)
    if evaluated.evaluation is not earlier or not run.promotions():
        promote(run, evaluated.evaluation.id)
    return RunResult(run, evaluated, stopped)


def _approve(
    experiment: Experiment, lines: Sequence[Forecast], settings: RunSettings, simulated: bool
) -> frozenset[str]:
    """The profiles that will be paid for, provided that the user has agreed and that every cap can be held."""
    paid = frozenset() if simulated else total(lines).profiles
    if paid and not settings.confirmed:
        raise NeedsConfirmation(lines)
    limited = {condition.model for condition in experiment.conditions if condition.limits.cost_usd}
    for name in sorted(paid):
        if (settings.max_cost is not None or name in limited) and not prices.known(experiment.models[name]):
            raise VhsiteError(
                f"A cost limit cannot be held, because the price of '{experiment.models[name].model}' is unknown. "
                f"Add price = {{ input = ..., output = ... }} (USD per million tokens) to [models.{name}]."
            )
    return paid


def _dispatcher(executor: Executor, settings: RunSettings, simulated: bool, spent_usd: float) -> Dispatcher:
    cap = None if simulated else settings.max_cost
    budget = Budget(allowed=settings.confirmed or simulated, cap_usd=cap, spent_usd=spent_usd)
    return Dispatcher(executor, budget, settings.progress)


@contextmanager
def _executor(settings: RunSettings) -> Iterator[Executor]:
    if settings.scheduler:
        require_extra("distributed", "cluster", "--scheduler")
        from vhsite.harness.execution.cluster import ClusterExecutor

        with closing(ClusterExecutor(settings.scheduler)) as cluster:
            yield cluster
    else:
        with closing(LocalExecutor(settings.workers)) as local:
            yield local


@dataclass(frozen=True)
class _Survey:
    """Checks, where the work will be done, that it can be: keys and programs are each worker's own."""

    experiment: Experiment
    paid: frozenset[str]
    simulated: bool

    def run(self, link: CoordinatorLink) -> dict[str, str]:
        task = load_task(self.experiment.task)
        for condition in self.experiment.conditions:
            if condition.controller not in task.controllers:
                controllers.check(condition, self.experiment, self.simulated)
        for name in sorted(self.paid):
            credentials.check(name, self.experiment.models[name])
        return {"vhsite": __version__, "anthropic": version("anthropic"), **task.environment()}


def _survey(executor: Executor, survey: _Survey) -> dict[str, str]:
    found: list[dict[str, str]] = []
    for outcome in executor.survey(survey):
        if isinstance(outcome, Failed):
            raise VhsiteError(outcome.reason)
        found.append(outcome.result)
    if unlike := sorted({name for other in found for name in other if other[name] != found[0].get(name)}):
        raise VhsiteError(f"The workers differ in {', '.join(unlike)}, so their scores would too. Make them alike.")
    return {"python": platform.python_version(), "system": platform.system(), **found[0]}
