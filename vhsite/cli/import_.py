"""`vhsite import`: make and evaluate a run from HTML produced elsewhere."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from vhsite.cli import _options
from vhsite.cli._console import warn


@click.command("import")
@click.argument("folder", metavar="DIR|FILE", type=_options.PATH)
@click.option("--run-id", required=True, metavar="ID", help="The new run's name.")
@click.option("--title", default="Imported pages", help="The run's title on the site.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=COLUMN",
    help="Which column of FILE holds the id, model, response or step.  [default: by its name]",
)
@click.option("--step", type=click.IntRange(0, 10**15), help="The place in training of the pages that state none.")
@_options.truth
@_options.metrics
@_options.judge
@_options.drawing
@_options.assignments
@_options.work
@_options.devset
@_options.devset_column
@_options.runs_dir
def command(
    folder: Path,
    run_id: str,
    title: str,
    columns: tuple[str, ...],
    step: int | None,
    devset: Path | None,
    runs_dir: Path,
    **work: Any,
) -> None:
    """Make and evaluate a run from HTML produced elsewhere.

    DIR holds <condition>/<case>.html, or another harness's <case>/code.html with target.png, epochs/ and
    result.json. FILE is JSON Lines, CSV or Parquet, with the columns id, model and response. Cases that no condition
    covers are left out. To finish an import that was cut short, repeat it.

    \b
      vhsite import predictions --devset screenshots --run-id mine
      vhsite import replies.jsonl --devset benchmark.parquet --metrics design2code --run-id paper
    """
    from vhsite.cli._running import write_run
    from vhsite.harness.runner import start_or_finish
    from vhsite.store.slugs import check_run_id
    from vhsite.tasks.image_to_code.controllers.importing import changed_pages, plan_import

    path = runs_dir / check_run_id(run_id)
    changes = _options.changes()
    plan = plan_import(folder, devset, title, changes, warn, columns=columns, step=step, workers=work["workers"])
    write_run(path, work, lambda settings: start_or_finish(path, plan, settings, changed_pages))
