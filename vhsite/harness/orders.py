"""Works out what a request to run an experiment means: which run to resume, or what to start and where."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vhsite.errors import UsageError, VhsiteError
from vhsite.harness.adoption.choice import check_adoptable
from vhsite.harness.planning.experiment_file import find_experiment, read_recipe
from vhsite.harness.planning.plan import Choices, Plan, make_plan
from vhsite.harness.resume import check_resumable
from vhsite.resources import DEFAULT_TASK
from vhsite.store.base import now
from vhsite.store.reader import Run, open_run
from vhsite.store.slugs import check_run_id, slug

DEFAULT_EXPERIMENT = "demo"


@dataclass(frozen=True)
class RunOrder:
    """What `vhsite run` was asked."""

    runs_dir: Path
    experiment: str | None
    run_id: str | None
    choices: Choices
    resume: bool = False
    simulated: bool = False
    usual_source: Path | None = None
    """The folder of cases that the environment names. It is meant for the default task, and must not reach another."""
    reuse: Sequence[str] = ()
    """The ids of the runs from which to adopt cells."""

    def __post_init__(self) -> None:
        if self.run_id is not None:
            check_run_id(self.run_id)
        if self.run_id in self.reuse:
            raise UsageError(f"A run never changes, so '{self.run_id}' cannot grow in place. Give a new --run-id.")

    def resumed(self) -> Run | None:
        """The run to resume. None when a run is to be started, as one that was stopped before it existed is."""
        if not self.resume:
            return None
        if self.run_id is None:
            raise UsageError("--resume needs --run-id.")
        choices = self.choices
        says_enough = self.experiment or choices.cases or choices.conditions or choices.source or self.usual_source
        if says_enough and not (self.runs_dir / self.run_id).exists():
            return None
        run = open_run(self.runs_dir, self.run_id)
        if self.simulated and not run.record.simulated:
            raise VhsiteError(f"Run '{run.id}' is a real run, so it cannot be resumed with --dry-run.")
        return check_resumable(run, self.experiment, self._choices_for(run.record.experiment.task))

    def plan(self) -> Plan:
        recipe = read_recipe(*find_experiment(self.experiment or DEFAULT_EXPERIMENT, DEFAULT_TASK))
        earlier = [open_run(self.runs_dir, run_id) for run_id in dict.fromkeys(self.reuse)]
        check_adoptable(earlier, recipe.task, simulated=self.simulated)
        return replace(make_plan(recipe, self._choices_for(recipe.task)), reuse=earlier)

    def path(self, plan: Plan) -> Path:
        """Where the new run goes. Without an id it is named for its experiment and the time."""
        dry = "-dry" if self.simulated else ""
        return self.runs_dir / (self.run_id or f"{slug(plan.experiment.name)[:50]}{dry}-{now():%Y%m%d-%H%M%S}")

    def _choices_for(self, task: str) -> Choices:
        if self.choices.source or task != DEFAULT_TASK:
            return self.choices
        return replace(self.choices, source=self.usual_source)
