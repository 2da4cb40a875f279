"""`vhsite run`: generate, then evaluate."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from vhsite.cli import _options
from vhsite.errors import UsageError
from vhsite.resources import DEFAULT_TASK

DEFAULT_EXPERIMENT = "demo"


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
@_options.model
@_options.judge
@_options.truth
@_options.metrics
@_options.drawing
@_options.assignments
@click.option(
    "--reuse", multiple=True, metavar="RUN", help="Adopt the cells that this run has already made. May be repeated."
)
@click.option("--resume", is_flag=True, help="Finish the run named by --run-id from its stored experiment.")
@click.option("--dry-run", is_flag=True, help="Use a simulated model: no key, no cost, and marked so everywhere.")
@click.option("--estimate-only", is_flag=True, help="Print calls, tokens and cost, and do nothing.")
@_options.work
@_options.devset
@_options.devset_column
@click.option("--corpus", type=_options.PATH, help="For the reflow task: a folder made by 'vhsite corpus'.")
@_options.runs_dir
def command(
    experiment: str | None,
    run_id: str | None,
    cases: tuple[str, ...],
    conditions: tuple[str, ...],
    replicates: int | None,
    reuse: tuple[str, ...],
    resume: bool,
    dry_run: bool,
    estimate_only: bool,
    devset: Path | None,
    corpus: Path | None,
    runs_dir: Path,
    **work: Any,
) -> None:
    """Run an experiment, then score it.

    EXPERIMENT is a TOML file or a built-in: demo (the default; needs no model), baselines, ladder, atomic, ablation,
    verification, pdf, reflow, reflow-ocr or reflow-replay.

    \b
      vhsite run
      vhsite run ladder --dry-run --case invoice
      vhsite run study.toml --run-id week-2 --reuse week-1
    """
    from vhsite.cli._running import print_estimate, write_run
    from vhsite.harness import runner
    from vhsite.harness.experiment_file import find_experiment, read_experiment_file
    from vhsite.harness.plan import make_plan
    from vhsite.harness.resume import check_resumable
    from vhsite.store.base import now
    from vhsite.store.reader import open_run
    from vhsite.store.slugs import check_run_id, slug

    if resume and run_id is None:
        raise UsageError("--resume needs --run-id.")
    if run_id is not None and check_run_id(run_id) in reuse:
        raise UsageError(f"A run never changes, so '{run_id}' cannot grow in place. Give a new --run-id.")
    chosen: dict[str, Any] = {"cases": cases, "conditions": conditions, "replicates": replicates}
    chosen |= {"changes": _options.changes(), "simulated": dry_run}
    # A run that was stopped before it existed is started, if the command says enough to start it.
    can_start = experiment or cases or conditions or corpus or devset
    if resume and run_id and ((runs_dir / run_id).exists() or not can_start):
        run = open_run(runs_dir, run_id)
        run = check_resumable(run, experiment, corpus or _devset_for(run.record.experiment.task, devset), **chosen)
        if estimate_only:
            return print_estimate(runner.forecast_rest(run))
        return write_run(run.path, work, partial(runner.resume, run))
    written = read_experiment_file(*find_experiment(experiment or DEFAULT_EXPERIMENT, DEFAULT_TASK))
    earlier = [open_run(runs_dir, name) for name in dict.fromkeys(reuse)]
    plan = make_plan(
        written, corpus or _devset_for(written.task, devset), reuse=earlier, workers=work["workers"], **chosen
    )
    if estimate_only:
        plan = plan.with_cases(load().record for load in plan.loaders.values())
        return print_estimate(runner.forecast_plan(plan, click.echo))
    path = runs_dir / (run_id or f"{slug(written.name)[:50]}{'-dry' if dry_run else ''}-{now():%Y%m%d-%H%M%S}")
    return write_run(path, work, partial(runner.start, path, plan))


def _devset_for(task: str, devset: Path | None) -> Path | None:
    """The folder that `VHSITE_DEVSET` names is meant for the default task, and must not reach another."""
    from_variable = click.get_current_context().get_parameter_source("devset") is ParameterSource.ENVIRONMENT
    return None if from_variable and task != DEFAULT_TASK else devset
