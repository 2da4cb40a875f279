"""`vhsite run`: generate, then evaluate."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vhsite.cli import _drawing, _options, _overrides

if TYPE_CHECKING:
    from vhsite.harness.orders import RunOrder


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
    reuse: tuple[str, ...]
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
@_drawing.options
@_overrides.settings
@click.option(
    "--reuse", multiple=True, metavar="RUN", help="Adopt the cells that this run has already made. May be repeated."
)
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
      vhsite run study.toml --run-id week-2 --reuse week-1
    """
    from vhsite.cli._running import conclude, print_estimate, resume_hint, watched
    from vhsite.harness import runner

    given = _Arguments(**options)
    order = _order(given)
    settings = runner.RunSettings(given.workers, given.scheduler, given.confirm, given.max_cost)
    if run := order.resumed():
        if given.estimate_only:
            return print_estimate(runner.forecast_rest(run))
        with watched(settings, run.path, resume_hint(run.path)) as settings:
            result = runner.resume(run, settings)
        return conclude(result)
    plan = order.plan()
    if given.estimate_only:
        return print_estimate(runner.forecast_plan(plan, click.echo))
    path = order.path(plan)
    with watched(settings, path, resume_hint(path)) as settings:
        result = runner.start(path, plan, settings, simulated=given.dry_run)
    return conclude(result)


def _order(given: _Arguments) -> RunOrder:
    from vhsite.harness.orders import RunOrder
    from vhsite.harness.planning.overrides import overrides
    from vhsite.harness.planning.plan import Choices

    shorthands = {"models.agent.model": given.model, "models.judge.model": given.judge, "evaluation.truth": given.truth}
    changes = overrides(given.assignments, shorthands | _drawing.shorthands())
    named, usual = given.devset, None
    if click.get_current_context().get_parameter_source("devset") == click.core.ParameterSource.ENVIRONMENT:
        named, usual = None, given.devset
    return RunOrder(
        runs_dir=given.runs_dir,
        experiment=given.experiment,
        run_id=given.run_id,
        choices=Choices(given.corpus or named, given.cases, given.conditions, given.replicates, changes),
        resume=given.resume,
        simulated=given.dry_run,
        usual_source=usual,
        reuse=given.reuse,
    )
