"""What `build`, `serve` and `publish` share: the site's options, and a build that reports itself."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from vhsite.report.build import Built
    from vhsite.report.options import SiteOptions

_OPTIONS = (
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        default="site",
        show_default=True,
        help="The site's folder: new, empty, or made by vhsite.",
    ),
    click.option("--include-private", is_flag=True, help="Show the text and images of private cases too."),
    click.option(
        "--epoch-images/--no-epoch-images",
        default=True,
        help="Without them, every epoch but the final one has only a thumbnail.  [default: with them]",
    ),
    click.option("--title", default="Experiments", show_default=True, help="The heading of the home page."),
)

runs = click.option(
    "--run", "run_ids", multiple=True, metavar="ID", help="Show only this run, and drop the others. May be repeated."
)


def options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def build(runs_dir: Path, out: Path, chosen: SiteOptions) -> Built:
    from vhsite.cli._console import progress
    from vhsite.errors import VhsiteError
    from vhsite.processes import core_count
    from vhsite.report.build import PAGES_LIMIT, build_site
    from vhsite.report.formats import count, size

    if not runs_dir.is_dir():
        raise VhsiteError(
            f"{runs_dir}: there is no such folder of runs. Make a run with `vhsite run`, or give --runs-dir."
        )
    with ExitStack() as stack:
        # A run's records live for the whole build, so frequent searches for cycles would only go over them again.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)
        report = stack.enter_context(progress()) if sys.stderr.isatty() else None
        built = build_site(runs_dir, out, chosen, workers=min(core_count(), 8), progress=report)
    for card in built.runs:
        if card.seal:
            click.echo(f"Warning: run '{card.id}': {card.seal}", err=True)
        for problem in card.problems[:3]:
            click.echo(f"Warning: run '{card.id}': {problem}", err=True)
        if len(card.problems) > 3:
            click.echo(f"Warning: run '{card.id}': {len(card.problems) - 3} more, listed on its page.", err=True)
    kept = len(built.runs) - len(built.rebuilt)
    click.echo(
        f"Built {count(len(built.runs), 'run')} ({kept} unchanged): {count(built.files, 'file')}, {size(built.size)}.",
        err=True,
    )
    if built.near_limit:
        remedy = "Build with --no-epoch-images, or from fewer runs" if chosen.epoch_images else "Build from fewer runs"
        state = "over" if built.size > PAGES_LIMIT else "near"
        click.echo(f"Warning: the site is {state} the {size(PAGES_LIMIT)} limit of GitHub Pages. {remedy}.", err=True)
    return built
