"""Checks, where the work will be done, that it can be, and that every machine would do it alike."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from vhsite import __version__
from vhsite.errors import VhsiteError
from vhsite.harness import controllers
from vhsite.harness.execution.dispatch import Executor
from vhsite.harness.execution.jobs import CoordinatorLink, Failed
from vhsite.harness.task import load_task
from vhsite.models.providers import credentials
from vhsite.resources import code_version
from vhsite.store.experiment import Experiment, ModelProfile

NamedProfile = tuple[str, ModelProfile]


@dataclass(frozen=True)
class Survey:
    """A job for each machine: keys, programs and the browser are each worker's own."""

    experiment: Experiment
    """With only the conditions that still have cells to make."""
    paid: Sequence[NamedProfile]
    simulated: bool
    code: str = field(default_factory=code_version)
    """The coordinator's."""

    def run(self, link: CoordinatorLink) -> dict[str, str]:
        if code_version() != self.code:
            raise VhsiteError(
                f"A worker's vhsite is other code ({code_version()}) than the coordinator's ({self.code}), "
                "so its results could differ. Install the same commit everywhere, and restart the workers."
            )
        task = load_task(self.experiment.task)
        for condition in self.experiment.conditions:
            if condition.controller not in task.controllers:
                controllers.check(condition, self.experiment, self.simulated)
        for name, profile in self.paid:
            credentials.check(name, profile)
        return {"vhsite": __version__, "code": self.code, "anthropic": version("anthropic"), **task.environment()}


def survey_workers(executor: Executor, survey: Survey) -> dict[str, str]:
    """The environment that all the workers share."""
    found: list[dict[str, str]] = []
    for outcome in executor.survey(survey):
        if isinstance(outcome, Failed):
            raise VhsiteError(outcome.reason)
        found.append(outcome.result)
    if unlike := sorted({name for other in found for name in other if other[name] != found[0].get(name)}):
        raise VhsiteError(f"The workers differ in {', '.join(unlike)}, so their scores would too. Make them alike.")
    return {"python": platform.python_version(), "system": platform.system(), **found[0]}
