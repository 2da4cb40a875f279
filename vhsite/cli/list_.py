"""`vhsite list`: the runs, or one run's evaluations."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from vhsite.cli import _options
from vhsite.errors import VhsiteError

if TYPE_CHECKING:
    from vhsite.store.reader import Run
    from vhsite.store.rows import Row


@click.command("list")
@click.option("--run", "run_id", metavar="ID", help="List this run's evaluations instead.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@_options.runs_dir
def command(run_id: str | None, as_json: bool, runs_dir: Path) -> None:
    """List the runs, or one run's evaluations.

    \b
      vhsite list
    """
    from vhsite.cli._console import print_table
    from vhsite.store.reader import open_run, run_folders
    from vhsite.store.rows import to_json

    rows = _evaluations(open_run(runs_dir, run_id)) if run_id else [_run(path) for path in run_folders(runs_dir)]
    if as_json:
        click.echo(to_json(rows).encode(), nl=False)
    elif rows:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        print_table("", columns, ([row.get(name) for name in columns] for row in rows), left=len(columns))
    else:
        click.echo(f"Run '{run_id}' has no evaluation." if run_id else f"No runs in {runs_dir}. Try: vhsite run")


def _run(path: Path) -> Row:
    from vhsite.store.reader import Run

    try:
        run = Run(path)
        headline = run.headline()
    except VhsiteError as error:
        return {"run": path.name, "state": f"unreadable: {error}"}
    return {
        "run": run.id,
        "state": "complete" if run.complete else "unfinished",
        "created": f"{run.record.created:%Y-%m-%d %H:%M}",
        "experiment": run.record.experiment.name,
        "simulated": run.record.simulated,
        "cells": len(run.record.cells),
        "finished": sum(run.is_finished(key) for key in run.record.cells),
        "evaluation": headline.id if headline else None,
        "contract": headline.record.contract.id if headline else None,
    }


def _evaluations(run: Run) -> list[Row]:
    headline = run.headline()
    return [
        {
            "evaluation": record.id,
            "promoted": headline is not None and record.id == headline.id,
            "created": f"{record.created:%Y-%m-%d %H:%M}",
            "epochs": record.epochs,
            "simulated": record.simulated,
            "contract": record.contract.id,
            "truth": record.contract.truth,
            "judge": record.contract.judge,
        }
        for record in (run.evaluation(name).record for name in run.evaluation_ids())
    ]
