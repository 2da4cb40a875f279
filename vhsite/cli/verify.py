"""`vhsite verify`: check a run's seals."""

from __future__ import annotations

from pathlib import Path

import click

from vhsite.cli import _options
from vhsite.errors import VhsiteError


@click.command("verify")
@_options.run
@_options.runs_dir
def command(run_id: str, runs_dir: Path) -> None:
    """Check a run's seals, naming each changed, missing or added file.

    \b
      vhsite verify --run demo
    """
    from vhsite.store.reader import PENDING, SEAL, Run, run_folder
    from vhsite.store.seals import verify

    path = run_folder(runs_dir, run_id)
    if not (path / SEAL).exists() and (path / PENDING).exists():
        raise VhsiteError(f"Run '{run_id}' is unfinished and has no seal. Use: vhsite run --run-id {run_id} --resume")
    breaches = verify(path)
    for breach in breaches:
        click.echo(f"{breach.kind}: {breach.path}")
    if breaches:
        raise VhsiteError(f"Run '{run_id}' does not match its seals in {len(breaches)} place(s).")
    run = Run(path)
    finished = sum(run.is_finished(key) for key in run.record.cells)
    click.echo(
        f"Run '{run_id}' matches its seals: {finished} of {len(run.record.cells)} cells finished, "
        f"{len(run.evaluation_ids())} evaluation(s)."
    )
