"""Opens runs for a command that reports their numbers."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from vhsite.store.reader import Run, open_run
from vhsite.store.seals import seal_warning


def open_checked(runs_dir: Path, run_ids: Iterable[str]) -> dict[str, Run]:
    """Open each run once, and warn on standard error of any whose seal is broken."""
    runs = {run_id: open_run(runs_dir, run_id) for run_id in run_ids}
    for run in runs.values():
        if warning := seal_warning(run.path):
            click.echo(f"Warning: run '{run.id}': {warning}", err=True)
    return runs
