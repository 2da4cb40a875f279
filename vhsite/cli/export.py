"""`vhsite export`: a run's results in a form that other tools read."""

from __future__ import annotations

from pathlib import Path

import click

from vhsite.cli import _options
from vhsite.errors import UsageError, require_extra


@click.command("export")
@_options.run
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv", "matrix", "markdown", "latex", "pptx"]),
    default="json",
    show_default=True,
    help="json and csv have a row per cell; matrix is a case-by-condition CSV; pptx is a deck.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file.  [default: standard output; ID.pptx for pptx]",
)
@_options.evaluation
@click.option("--include-private", is_flag=True, help="Put the images of private cases in the deck.")
@_options.runs_dir
def command(
    run_id: str, form: str, out: Path | None, evaluation_id: str | None, include_private: bool, runs_dir: Path
) -> None:
    """Print a run's results, one row per cell, or as a report.

    \b
      vhsite export --run demo --format csv
    """
    from vhsite.store.files import write_atomic
    from vhsite.store.reader import open_run
    from vhsite.store.rows import cell_rows, to_csv, to_json

    run = open_run(runs_dir, run_id)
    if out and out.resolve().is_relative_to(run.path.resolve()):
        raise UsageError(f"{out}: nothing may be written inside a run.")
    if form == "pptx":
        require_extra("pptx", "deck", "--format pptx")
        from vhsite.report.deck.presentation import write_deck

        out = out or Path(f"{run.id}.pptx")
        write_deck(run, run.evaluation(evaluation_id), out, include_private=include_private)
        click.echo(out)
        return
    if form in ("json", "csv"):
        rows = cell_rows(run, run.evaluation(evaluation_id) if evaluation_id else run.headline())
        text = to_json(rows) if form == "json" else to_csv(rows)
    else:
        from vhsite.analysis.tables.exports import export

        text = export(run, run.evaluation(evaluation_id), form)
    if out:
        write_atomic(out, text.encode())
    else:
        click.echo(text.encode(), nl=False)
