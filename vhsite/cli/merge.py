"""`vhsite merge`: join runs into one matrix under one contract."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from vhsite.cli import _options


@click.command("merge")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--run-id", required=True, metavar="ID", help="The new run's name.")
@click.option("--title", help="The run's title on the site.  [default: the runs' titles]")
@click.option(
    "--rename", "renames", multiple=True, metavar="RUN:CONDITION=NAME", help="Rename a condition. May be repeated."
)
@click.option("--skip-case", "skipped_cases", multiple=True, metavar="[RUN:]NAME", help="Leave a case out.")
@click.option(
    "--skip-condition", "skipped_conditions", multiple=True, metavar="[RUN:]NAME", help="Leave a condition out."
)
@click.option("--like", metavar="RUN[:EVALUATION]", help="Score as this evaluation did.  [default: the first run]")
@_options.truth
@_options.metrics
@_options.judge
@_options.assignments
@click.option("--estimate-only", is_flag=True, help="Print what would be adopted and paid for, and do nothing.")
@_options.work
@_options.runs_dir
def command(
    runs: tuple[str, ...],
    run_id: str,
    title: str | None,
    renames: tuple[str, ...],
    skipped_cases: tuple[str, ...],
    skipped_conditions: tuple[str, ...],
    like: str | None,
    estimate_only: bool,
    runs_dir: Path,
    **work: Any,
) -> None:
    """Join runs, generated or imported, into one matrix under one contract.

    The new run is whole by itself, and the others are not changed. Scores under that contract are kept, and the
    other cells are scored again. To finish a merge that was cut short, repeat it.

    \b
      vhsite merge ours theirs --run-id both
      vhsite merge monday tuesday --run-id both --rename tuesday:direct=direct-again
    """
    from vhsite.cli._running import print_estimate, write_run
    from vhsite.harness.experiment_file import scoring_changes
    from vhsite.harness.merge import changed_origins, plan_merge
    from vhsite.harness.runner import forecast_plan, start_or_finish
    from vhsite.store.reader import open_evaluation, open_run
    from vhsite.store.slugs import check_run_id

    path = runs_dir / check_run_id(run_id)
    plan = plan_merge(
        [open_run(runs_dir, name) for name in runs],
        renames=renames,
        skipped_cases=skipped_cases,
        skipped_conditions=skipped_conditions,
        title=title,
        like=open_evaluation(runs_dir, like) if like else None,
        changes=scoring_changes(_options.changes(), None),
    )
    if estimate_only:
        return print_estimate(forecast_plan(plan.with_cases([]), click.echo))
    return write_run(path, work, lambda settings: start_or_finish(path, plan, settings, changed_origins))
