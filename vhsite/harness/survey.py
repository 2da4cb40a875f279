"""Checks, where the work will be done, that it can be, and that every machine would do it alike."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version

from vhsite.errors import VhsiteError
from vhsite.executor import Executor
from vhsite.harness import controllers
from vhsite.harness.evaluation_request import EvaluationRequest
from vhsite.harness.task import load_task
from vhsite.models.providers import credentials
from vhsite.resources import code_version
from vhsite.store.experiment import Experiment, ModelProfile
from vhsite.version import __version__

NamedProfile = tuple[str, ModelProfile]


def survey_workers(
    executor: Executor, experiment: Experiment, paid: Sequence[NamedProfile], request: EvaluationRequest
) -> dict[str, str]:
    """The environment that all the workers share. `experiment` has only the conditions with cells still to make."""
    shared = executor.survey(partial(_check_machine, experiment, paid, request, request.evaluator().method().id))
    return {"python": platform.python_version(), "system": platform.system(), **shared}


def _check_machine(
    experiment: Experiment, paid: Sequence[NamedProfile], request: EvaluationRequest, method_id: str
) -> dict[str, str]:
    """Keys, programs, the evaluation's files and the browser are each worker's own."""
    task = load_task(experiment.task)
    for condition in experiment.conditions:
        if condition.controller not in task.controllers:
            controllers.check(condition, experiment, request.simulated)
    for name, profile in paid:
        credentials.check(name, profile)
    if request.evaluator().method().id != method_id:
        raise VhsiteError(
            "A worker would score by another method than the coordinator. Give it the same copy of each file "
            "that [evaluation] names, and the same version of the task."
        )
    return {"vhsite": __version__, "code": code_version(), "anthropic": version("anthropic"), **task.environment()}
