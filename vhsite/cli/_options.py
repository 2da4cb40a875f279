"""Options that several commands share."""

from __future__ import annotations

import math
from pathlib import Path

import click


def _finite(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a number of dollars.")
    return value


def _one(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str:
    """Click would keep the last of several, and drop the others without a word."""
    if len(set(values)) > 1:
        raise click.BadParameter("this command takes one run.")
    return values[0]


runs_dir = click.option(
    "--runs-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs",
    envvar="VHSITE_RUNS_DIR",
    show_default=True,
    show_envvar=True,
    help="The folder of runs.",
)
devset = click.option(
    "--devset",
    type=click.Path(path_type=Path),
    envvar="VHSITE_DEVSET",
    show_envvar=True,
    help="The folder of cases.  [default: ./devset, else the bundled cases]",
)
run = click.option("--run", "run_id", required=True, multiple=True, callback=_one, metavar="ID", help="The run's id.")
interval = click.option(
    "--interval",
    type=click.Choice(["t", "cautious"]),
    default="t",
    show_default=True,
    help="Student's t over cases, or a wider interval that allows for a kind of case not seen.",
)
evaluation = click.option(
    "--evaluation", "evaluation_id", metavar="ID", help="The evaluation to use.  [default: the promoted one]"
)
workers = click.option(
    "--workers",
    type=click.IntRange(1, 256),
    envvar="VHSITE_WORKERS",
    show_envvar=True,
    help="Worker processes, each with one warm browser.  [default: one per core]",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster instead.")
confirm = click.option("--confirm", is_flag=True, help="Allow paid model calls. Without it none is made.")
max_cost = click.option(
    "--max-cost",
    type=click.FloatRange(min=0),
    callback=_finite,
    metavar="USD",
    help="Stop before any call that could take the total past this.",
)
