"""`vhsite init`: start a study."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from vhsite.cli import _options


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=_options.FOLDER)
def command(folder: Path) -> None:
    """Start a study in DIR, or in this folder.

    It writes a commented experiment, a folder for cases, git settings that keep seals intact and transcripts out,
    and a workflow for GitHub Pages. No file is replaced.

    \b
      vhsite init my-study
    """
    from vhsite.starter import VENDOR, write_project

    written = write_project(folder)
    for name in written:
        click.echo(folder / name)
    click.echo("\nNext:")
    if folder != Path():
        click.echo(f"  cd {shlex.quote(str(folder))}")
    click.echo("  vhsite case add SCREENSHOT...\n  vhsite run experiment.toml --dry-run --run-id trial\n  vhsite serve")
    if not any(name.startswith(VENDOR) for name in written):
        click.echo(
            f"\nThe Pages workflow installs vhsite from {VENDOR}/. If you use it, put a wheel there first:\n"
            f"  pip wheel --no-deps --wheel-dir {VENDOR} VHSITE_CHECKOUT"
        )
