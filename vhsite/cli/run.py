"""`vhsite run`: generate, then evaluate."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vhsite.cli import _options, _overrides
from vhsite.errors import UsageError, VhsiteError

if TYPE_CHECKING:
    from vhsite.harness.planning.plan import Choices, Plan
    from vhsite.store.reader import Run


@dataclass(frozen=True)
class _Arguments:
    experiment: str | None
    run_id: str | None
    cases: tuple[str, ...]
    conditions: tuple[str, ...]
    replicates: int | None
    model: str | None
    judge: str | None
    truth: str | None
    assignments: tuple[str, ...]
    resume: bool
    dry_run: bool
    estimate_only: bool
    confirm: bool
    max_cost: float | None
    workers: int | None
    scheduler: str | None
    devset: Path | None
    corpus: Path | None
    runs_dir: Path


@click.command("run")
@click.argument("experiment", required=False)
@click.option("--run-id", metavar="ID", help="The run's name.  [default: the experiment and the time]")
@click.option("--case", "cases", multiple=True, metavar="NAME", help="Run only this case. May be repeated.")
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    metavar="NAME",
    help="Run only this condition, or any built-in one. May be repeated.",
)
@click.option("--replicates", type=click.IntRange(1, 1000), help="Replicates of every condition.")
@click.option("--model", metavar="MODEL", help="The model of the 'agent' profile.")
@_overrides.judge
@_overrides.truth
@_overrides.settings
@click.option("--resume", is_flag=True, help="Finish the run named by --run-id from its stored experiment.")
@click.option("--dry-run", is_flag=True, help="Use a simulated model: no key, no cost, and marked so everywhere.")
@click.option("--estimate-only", is_flag=True, help="Print calls, tokens and cost, and do nothing.")
@_options.confirm
@_options.max_cost
@_options.workers
@_options.scheduler
@_options.devset
@click.option(
    "--corpus", type=click.Path(path_type=Path), help="For the reflow task: a folder made by 'vhsite corpus'."
)
@_options.runs_dir
def command(**options: Any) -> None:
    """Run an experiment, then score it.

    EXPERIMENT is a TOML file or a built-in: demo (the default; needs no model), ladder, atomic, ablation,
    verification, pdf, reflow, reflow-ocr or reflow-replay.

    \b
      vhsite run
      vhsite run ladder --dry-run --case invoice
    """
    from vhsite.cli._running import conclude, print_estimate, resume_hint, watched
    from vhsite.harness import runner
    from vhsite.harness.planning.plan import Choices
    from vhsite.store.base import now
    from vhsite.store.slugs import check_run_id, slug

    given = _Arguments(**options)
    shorthands = {"models.agent.model": given.model, "models.judge.model": given.judge, "evaluation.truth": given.truth}
    overrides = _overrides.overrides(given.assignments, shorthands)
    choices = Choices(_source(given), given.cases, given.conditions, given.replicates, overrides)
    settings = runner.RunSettings(given.workers, given.scheduler, given.confirm, given.max_cost)
    if given.run_id is not None:
        check_run_id(given.run_id)
    if given.resume and (run := _resumable(given, choices)):
        if given.estimate_only:
            return print_estimate(runner.forecast_rest(run))
        with watched(settings, run.path, resume_hint(run.path)) as settings:
            result = runner.resume(run, settings)
        return conclude(result)
    plan = _plan(given.experiment or "demo", choices)
    if given.estimate_only:
        return print_estimate(runner.forecast_plan(plan))
    name = f"{slug(plan.experiment.name)[:50]}{'-dry' if given.dry_run else ''}-{now():%Y%m%d-%H%M%S}"
    path = given.runs_dir / (given.run_id or name)
    with watched(settings, path, resume_hint(path)) as settings:
        result = runner.start(path, plan, settings, simulated=given.dry_run)
    return conclude(result)


def _source(given: _Arguments) -> Path | None:
    """The folder of cases. `VHSITE_DEVSET` is meant for the default task, and must not reach another."""
    from vhsite.harness.planning.experiment_file import find_experiment, read_recipe
    from vhsite.store.reader import open_run

    origin = click.get_current_context().get_parameter_source("devset")
    if given.corpus or origin != click.core.ParameterSource.ENVIRONMENT:
        return given.corpus or given.devset
    if given.resume and given.run_id and (given.runs_dir / given.run_id).exists():
        task = open_run(given.runs_dir, given.run_id).record.experiment.task
    else:
        task = read_recipe(*find_experiment(given.experiment or "demo", _overrides.DEFAULT_TASK)).task
    return given.devset if task == _overrides.DEFAULT_TASK else None


def _plan(experiment: str, choices: Choices) -> Plan:
    from vhsite.harness.planning.experiment_file import find_experiment, read_recipe
    from vhsite.harness.planning.plan import make_plan

    return make_plan(read_recipe(*find_experiment(experiment, _overrides.DEFAULT_TASK)), choices)


def _resumable(given: _Arguments, choices: Choices) -> Run | None:
    """The run to resume. None when it never came to exist, and the command says enough to start it."""
    from vhsite.harness.resume import check_resumable
    from vhsite.store.reader import open_run

    if given.run_id is None:
        raise UsageError("--resume needs --run-id.")
    if (given.experiment or given.cases or given.conditions or choices.source) and not (
        given.runs_dir / given.run_id
    ).exists():
        return None
    run = open_run(given.runs_dir, given.run_id)
    if given.dry_run and not run.record.simulated:
        raise VhsiteError(f"Run '{run.id}' is a real run, so it cannot be resumed with --dry-run.")
    check_resumable(run, given.experiment, choices)
    return run
