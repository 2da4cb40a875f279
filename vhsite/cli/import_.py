"""`vhsite import`: make and evaluate a run from HTML produced elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from vhsite.cli import _options, _overrides
from vhsite.errors import UsageError


@dataclass(frozen=True)
class _Arguments:
    folder: Path
    run_id: str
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
@_overrides.truth
@_overrides.judge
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
    result.json. Cases that no condition covers are left out.

    \b
      vhsite import predictions --devset screenshots --run-id mine
    """
    from vhsite.cli._running import conclude, resume_hint, watched
    from vhsite.harness import runner
    from vhsite.harness.planning.experiment_file import DEFAULT_TASK
    from vhsite.harness.planning.overrides import overrides
    from vhsite.harness.protocols import CaseSource
    from vhsite.harness.validation import validate
    from vhsite.store.experiment import Experiment
    from vhsite.store.slugs import check_run_id
    from vhsite.tasks.image_to_code.controllers.importing import plan_import

    given = _Arguments(**options)
    path = given.runs_dir / check_run_id(given.run_id)
    over = overrides(given.assignments, {"evaluation.truth": given.truth, "models.judge.model": given.judge})
    if "limits" in over:
        raise UsageError("--set limits: an import runs no agent, so it has no limits.")
    fields = {"name": "import", "task": DEFAULT_TASK, "title": "Imported pages", "conditions": [], **over}
    experiment = validate(Experiment, fields, "--set")
    settings = runner.RunSettings(given.workers, given.scheduler, given.confirm, given.max_cost)
    with watched(settings, path, resume_hint(path)) as settings:
        plan = plan_import(given.folder, CaseSource(given.devset, experiment.options), experiment, settings.warn)
        result = runner.start(path, plan, settings)
    conclude(result)
