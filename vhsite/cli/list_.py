"""`vhsite list`: the runs, or one run's evaluations."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from vhsite.cli import _options
from vhsite.cli._console import print_table

_COST_FIELDS = ("cost_usd", "cost_at_least", "unsettled_calls", "unpriced_calls")


@click.command("list")
@click.option("--run", "run_id", metavar="ID", help="List this run's evaluations instead.")
@_options.as_json
@_options.runs_dir
def command(run_id: str | None, as_json: bool, runs_dir: Path) -> None:
    """List the runs, or one run's evaluations.

    \b
      vhsite list
    """
    from vhsite.store.reader import open_run
    from vhsite.store.rows import evaluation_rows, run_rows, to_json

    rows = evaluation_rows(open_run(runs_dir, run_id)) if run_id else run_rows(runs_dir)
    if as_json:
        click.echo(to_json(rows).encode(), nl=False)
    elif rows:
        rows = [_for_terminal(row) for row in rows]
        columns = list(dict.fromkeys(name for row in rows for name in row))
        print_table("", columns, ([row.get(name) for name in columns] for row in rows))
    else:
        click.echo(f"Run '{run_id}' has no evaluation." if run_id else f"No runs in {runs_dir}. Try: vhsite run")


def _for_terminal(row: dict[str, Any]) -> dict[str, Any]:
    """A run's row with its four fields of cost as one phrase."""
    if "cost_usd" not in row:
        return row
    shown = {name: value for name, value in row.items() if name not in _COST_FIELDS}
    return shown | {"cost": f"{'at least ' if row['cost_at_least'] else ''}${row['cost_usd']:,.4f}"}
