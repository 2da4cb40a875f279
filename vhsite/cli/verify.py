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
    from vhsite.store.seals import KEEP_LINE_ENDS, inspect_run

    path = run_folder(runs_dir, run_id)
    if not (path / SEAL).exists() and (path / PENDING).exists():
        raise VhsiteError(f"Run '{run_id}' is unfinished and has no seal. Use: vhsite run --run-id {run_id} --resume")
    found = inspect_run(path)
    for breach in found.breaches:
        click.echo(f"{breach.kind}: {breach.path}")
    if found.breaches:
        raise VhsiteError(f"Run '{run_id}' does not match its seals in {len(found.breaches)} place(s).")
    run = Run(path)
    finished = sum(run.is_finished(key) for key in run.record.cells)
    click.echo(
        f"Run '{run_id}' matches its seals: {finished} of {len(run.record.cells)} cells finished, "
        f"{len(run.evaluation_ids())} evaluation(s)."
    )
    if found.withheld:
        click.echo(f"This copy leaves out {len(found.withheld)} private file(s), such as transcripts.")
    if found.converted:
        click.echo(f"In {len(found.converted)} file(s) only the line ends differ. {KEEP_LINE_ENDS}")
