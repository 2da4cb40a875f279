"""What `build`, `serve` and `publish` share: the site's options, and a build that reports itself."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vhsite.cli import _options
from vhsite.cli._console import progress, tell, warn
from vhsite.errors import VhsiteError
from vhsite.prose import counted

if TYPE_CHECKING:
    from vhsite.report.build import Built
    from vhsite.report.site import SiteOptions

options = _options.together(
    _options.runs_dir,
    click.option(
        "--run", "runs", multiple=True, metavar="ID", help="Show only this run, and drop the others. May be repeated."
    ),
    click.option(
        "--out",
        type=_options.PATH,
        default="site",
        help="The site's folder: new, empty, or made by vhsite.",
    ),
    click.option("--include-private", is_flag=True, help="Show the text and images of private cases too."),
    click.option(
        "--epoch-images/--no-epoch-images",
        default=True,
        help="Without them, every epoch but the final one has only a thumbnail.",
    ),
    click.option("--title", default="Experiments", help="The heading of the home page."),
)

"""`runs_dir` and `out`, and the fields of `SiteOptions`."""


@contextmanager
def _tuned_for_building() -> Iterator[None]:
    # There is no large array to multiply, and OpenBLAS's idle threads would spin on the cores that write pages.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules and records live for the whole build, so searches for cycles would only go over them again and again.
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_tuned_for_building()
def build(runs_dir: Path, out: Path, chosen: SiteOptions) -> Built:
    from vhsite.processes import core_count
    from vhsite.report.build import PAGES_LIMIT, build_site
    from vhsite.report.formats import size

    if not runs_dir.is_dir():
        raise VhsiteError(
            f"{runs_dir}: there is no such folder of runs. Make a run with `vhsite run`, or give --runs-dir."
        )
    with progress(ticking=False) if sys.stderr.isatty() else nullcontext() as report:
        built = build_site(runs_dir, out, chosen, workers=min(core_count(), 8), progress=report)
    for card in built.runs:
        if card.seal:
            warn(f"run '{card.id}': {card.seal}")
        for problem in card.problems[:3]:
            warn(f"run '{card.id}': {problem}")
        if len(card.problems) > 3:
            warn(f"run '{card.id}': {len(card.problems) - 3} more, which its page and `vhsite verify` list.")
        for advice in card.advice if card.id in built.rebuilt else ():
            tell(f"Run '{card.id}': {advice}")
    kept = len(built.runs) - len(built.rebuilt)
    tell(
        f"Built {counted(len(built.runs), 'run')} ({kept} unchanged): "
        f"{counted(built.files, 'file')}, {size(built.size)}.",
    )
    if built.near_limit:
        remedy = "Build with --no-epoch-images, or from fewer runs" if chosen.epoch_images else "Build from fewer runs"
        state = "over" if built.size > PAGES_LIMIT else "near"
        warn(f"the site is {state} the {size(PAGES_LIMIT)} limit of GitHub Pages. {remedy}.")
    return built
