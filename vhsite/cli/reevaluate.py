"""`vhsite reevaluate`: score a run again, into a new evaluation."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import click

from vhsite.cli import _options


@click.command("reevaluate")
@_options.run
@click.option(
    "--epochs",
    type=click.Choice(["final", "all"]),
    help="What to score.  [default: final; for a new headline, what the present one scored]",
)
@click.option("--promote", is_flag=True, help="Make this the evaluation that the run shows.")
@click.option("--new-banks", is_flag=True, help="Draw the banks again instead of reusing the frozen ones.")
@click.option("--like", metavar="RUN[:EVALUATION]", help="Start from that evaluation's settings and models instead.")
@_options.truth
@_options.metrics
@_options.setting("evaluation.visual", metavar="KIND", help="The kind of visual bank: probes or model.")
@_options.judge
@_options.assignments
@click.option("--config", type=_options.PATH, help="A TOML file whose [evaluation] and [models] tables are applied.")
@_options.work
@_options.runs_dir
def command(
    run_id: str,
    epochs: Literal["final", "all"] | None,
    promote: bool,
    new_banks: bool,
    like: str | None,
    config: Path | None,
    runs_dir: Path,
    **work: Any,
) -> None:
    """Score a run again, into a new evaluation.

    Settings start from the promoted evaluation's. Nothing already in the run is changed.

    \b
      vhsite reevaluate --run demo --truth ocr --promote
    """
    from vhsite.cli._running import in_runs_dir, print_summary, refuse_unscored, watched
    from vhsite.harness import runner
    from vhsite.harness.evaluation_request import changed_request, usual_epochs
    from vhsite.harness.experiment_file import scoring_changes
    from vhsite.store.reader import open_evaluation, open_run

    run = open_run(runs_dir, run_id)
    request = changed_request(
        run,
        scoring_changes(_options.changes(), config),
        like=open_evaluation(runs_dir, like) if like else None,
        epochs=epochs or usual_epochs(run, promoted=promote),
        new_banks=new_banks,
        where=config or "--set",
    )

    with watched(run.path, f"To carry on, repeat the command{' with --confirm' * work['confirm']}", **work) as settings:
        evaluated = runner.reevaluate(run, request, settings, promoted=promote)
    print_summary(run, evaluated.evaluation)
    refuse_unscored(evaluated)
    promoted = run.evaluation().id == evaluated.evaluation.id
    outcome = "The run now shows it." if promoted else f"The run still shows {run.evaluation().id}; see --promote."
    click.echo(f"Stored in {evaluated.evaluation.path}. {outcome} To see it: vhsite build{in_runs_dir(run.path)}")
