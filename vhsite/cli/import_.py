"""`vhsite import`: make and evaluate a run from HTML produced elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from vhsite.cli import _drawing, _options, _overrides


@dataclass(frozen=True)
class _Arguments:
    folder: Path
    run_id: str
    title: str
    truth: str | None
    judge: str | None
    assignments: tuple[str, ...]
    confirm: bool
    max_cost: float | None
    workers: int | None
    scheduler: str | None
    devset: Path | None
    runs_dir: Path


@click.command("import")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--run-id", required=True, metavar="ID", help="The new run's name.")
@click.option("--title", default="Imported pages", show_default=True, help="The run's title on the site.")
@_overrides.truth
@_overrides.judge
@_drawing.options
@_overrides.settings
@_options.confirm
@_options.max_cost
@_options.workers
@_options.scheduler
@_options.devset
@_options.runs_dir
def command(**options: Any) -> None:
    """Make and evaluate a run from HTML produced elsewhere.

    DIR holds <condition>/<case>.html, or another harness's <case>/code.html with target.png, epochs/ and
    result.json. Cases that no condition covers are left out. To finish an import that was cut short, repeat it.

    \b
      vhsite import predictions --devset screenshots --run-id mine
    """
    from vhsite.cli._running import conclude, resume_hint, watched
    from vhsite.harness.planning.overrides import overrides
    from vhsite.harness.runner import RunSettings
    from vhsite.store.slugs import check_run_id
    from vhsite.tasks.image_to_code.controllers.import_order import ImportOrder

    given = _Arguments(**options)
    path = given.runs_dir / check_run_id(given.run_id)
    shorthands = {"evaluation.truth": given.truth, "models.judge.model": given.judge, **_drawing.shorthands()}
    order = ImportOrder(given.folder, path, given.devset, given.title, overrides(given.assignments, shorthands))
    settings = RunSettings(given.workers, given.scheduler, given.confirm, given.max_cost)
    with watched(settings, path, resume_hint(path)) as settings:
        result = order.carry_out(settings)
    conclude(result)
