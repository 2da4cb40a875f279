"""`vhsite agreement`: check a run's metrics against votes."""

from __future__ import annotations

from pathlib import Path

import click

from vhsite.cli import _options
from vhsite.errors import UsageError

SHOWN = 5


@click.command("agreement")
@click.argument("votes", metavar="VOTES.csv", type=click.Path(path_type=Path))
@_options.run
@click.option("--origin", metavar="TEXT", help="Who or what voted.  [default: the file's origin column]")
@click.option("--save", is_flag=True, help="Store the result beside the runs, for the run's Method page.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")
@_options.evaluation
@_options.runs_dir
def command(
    votes: Path, run_id: str, origin: str | None, save: bool, as_json: bool, evaluation_id: str | None, runs_dir: Path
) -> None:
    """Report how often each metric of a run agrees with votes.

    Each row of VOTES.csv names a case, and the conditions whose pages are the better and the worse: the columns are
    case, better and worse. A run's rate.html on the site saves votes in this form.

    \b
      vhsite agreement --run mine votes.csv --origin "three designers, blind"
    """
    from vhsite.analysis.agreement import tally
    from vhsite.analysis.agreement.votes import read_ballot
    from vhsite.cli._console import print_table
    from vhsite.store.reader import open_run

    run = open_run(runs_dir, run_id)
    ballot = read_ballot(votes, run)
    if save and not (origin or ballot.origins):
        raise UsageError("--save publishes the result, so say who or what voted: add --origin TEXT.")
    agreement = tally.measure_agreement(run, run.evaluation(evaluation_id), ballot, origin)
    for cause in ballot.left_out[:SHOWN]:
        click.echo(f"Left out: {votes}, {cause}", err=True)
    if as_json:
        click.echo(agreement.to_bytes(), nl=False)
    else:
        table = tally.agreement_table(agreement)
        click.echo(tally.describe(agreement))
        print_table("", table.columns, table.rows, left=2)
        click.echo(table.description)
    if save:
        click.echo(f"Stored in {tally.save_agreement(agreement, run, votes.stem)}", err=True)
