"""`vhsite agreement`: check a run's metrics against votes."""

from __future__ import annotations

from pathlib import Path

import click

from vhsite.cli import _options
from vhsite.cli._console import open_checked, show, tell
from vhsite.errors import UsageError

SHOWN = 5


@click.command("agreement")
@click.argument("votes", metavar="VOTES.csv...", nargs=-1, required=True, type=_options.PATH)
@_options.run
@click.option("--origin", metavar="TEXT", help="Who or what voted.  [default: the file's origin column]")
@click.option("--save", is_flag=True, help="Store the result beside the runs, for the run's Method page.")
@_options.as_json
@_options.evaluation
@_options.runs_dir
def command(
    votes: tuple[Path, ...],
    run_id: str,
    origin: str | None,
    save: bool,
    as_json: bool,
    evaluation_id: str | None,
    runs_dir: Path,
) -> None:
    """Report how often each metric of a run agrees with votes.

    Each row of a file names a case, and the conditions whose pages are the better and the worse: the columns are
    case, better and worse. A run's rate.html on the site saves votes in this form. The votes of several files
    are pooled, each counted once.

    \b
      vhsite agreement --run mine votes.csv --origin "three designers, blind"
    """
    from vhsite.analysis import agreement

    run = open_checked(runs_dir, [run_id])[run_id]
    ballot = agreement.read_ballot(votes, run)
    if save and not (origin or ballot.origins):
        raise UsageError("--save publishes the result, so say who or what voted: add --origin TEXT.")
    found = agreement.measure_agreement(run, run.evaluation(evaluation_id), ballot, origin)
    tell(*(f"Left out: {cause}" for cause in ballot.left_out[:SHOWN]))
    if ballot.repeats:
        remedy = "If they are another rater's, name the raters in a column `rater`."
        tell(f"Rows that repeat a vote, and are not counted: {ballot.repeats}. {remedy}")
    if as_json:
        click.echo(found.to_bytes(), nl=False)
    else:
        show(agreement.agreement_text(found), agreement.agreement_table(found))
    if save:
        path, new = agreement.save_agreement(found, ballot, run)
        tell(f"Stored in {path}" if new else f"These votes are already stored, in {path}")
