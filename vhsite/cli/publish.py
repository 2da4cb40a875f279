"""`vhsite publish`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from vhsite.cli import _options, _site
from vhsite.cli._console import tell
from vhsite.errors import VhsiteError


@click.command()
@_site.options
@_options.devset
@click.option("--remote", default="origin", help="The git remote to push to.")
@click.option("--branch", default="gh-pages", help="The branch that holds the site.")
@click.option("--message", "-m", default="Publish the site", help="The commit's message.")
@click.option("--replace", is_flag=True, help="Allow a branch whose files vhsite did not make to lose them.")
def command(
    runs_dir: Path, out: Path, devset: Path | None, remote: str, branch: str, message: str, replace: bool, **shown: Any
) -> None:
    """Build the site, commit it to a branch of this git repository, and push it.

    Your work tree, index and current branch are left as they are. A run of the live view is published only when
    --run names it. A run is refused if it shows a case that the devset has since marked private.

    \b
    Example:
      vhsite publish
    """
    from vhsite.report.hosting import Branch
    from vhsite.report.site import SiteOptions
    from vhsite.store.reader import run_folders

    target = Branch(Path.cwd(), remote, branch)
    built = _site.build(runs_dir, out, SiteOptions(**shown, live_runs=False))
    if not shown["runs"] and (left_out := len(run_folders(runs_dir)) - len(built.runs)):
        tell(f"Left out {left_out} run(s) of the live view. To publish one, name it with --run.")
    if not built.runs:
        raise VhsiteError(f"{runs_dir}: there are no runs to show, so nothing was published.")
    if not shown["include_private"]:
        _refuse_exposed([runs_dir / card.id for card in built.runs if card.readable], devset)
    published = target.publish(out, message, replace=replace)
    done = f"Pushed {published.commit[:10]} to {remote}/{branch}."
    click.echo(done if published.changed else f"{remote}/{branch} is already up to date.")
    if published.address:
        click.echo(f"With Pages set to deploy from that branch, the site is at {published.address}")


def _refuse_exposed(folders: list[Path], devset: Path | None) -> None:
    from vhsite.report.privacy import PublicRun
    from vhsite.source.loading import devset_folder, private_cases

    private = private_cases(devset_folder(devset))
    for run in map(PublicRun, folders if private else ()):
        if shown := [case.name for case in run.cases.values() if case.name in private and not case.private]:
            raise VhsiteError(
                f"Run '{run.id}' shows the case '{shown[0]}', which the devset marks private, so nothing was "
                f"published. Make a new run with --reuse {run.id}, then delete this one."
            )
