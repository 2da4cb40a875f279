"""What an evaluation is asked to do, for a new run, a resumed one and one that is scored again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import JsonValue

from vhsite.harness.consent import given_servers, note_servers
from vhsite.harness.evaluator import Evaluator
from vhsite.harness.experiment_file import overlay, overlay_models
from vhsite.harness.task import load_task
from vhsite.models.client import Models
from vhsite.models.meter import MemoryMeter
from vhsite.models.providers.catalog import with_servers
from vhsite.store.base import CellKey, Record, digest_of
from vhsite.store.experiment import CaseRecord, Experiment, ModelProfile
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import Method, Metric
from vhsite.validation import validate


class EvaluationRequest(Record):
    """What an evaluation was asked to do."""

    task: str
    settings: dict[str, JsonValue]
    models: dict[str, ModelProfile]
    simulated: bool
    epochs: Literal["final", "all"]
    banks_from: str | None = None
    """The evaluation whose banks are reused. None draws new ones."""

    def evaluator(self) -> Evaluator:
        """An evaluator that cannot call a model, for questions about its method. Making it checks the settings."""
        models = Models(self.models, MemoryMeter(confirmed=False), simulated=self.simulated)
        return load_task(self.task).evaluator(self.settings, models)


def first_request(experiment: Experiment, simulated: bool) -> EvaluationRequest:
    """The request that scores a new run."""
    return EvaluationRequest(
        task=experiment.task,
        settings=experiment.evaluation,
        models=experiment.models,
        simulated=simulated,
        epochs="all",
    )


def continued_request(run: Run) -> EvaluationRequest:
    """The request that scores a resumed run: its headline's, so that a promotion is not undone."""
    experiment, headline = run.record.experiment, run.headline()
    request = first_request(experiment, run.record.simulated)
    if headline is None:
        return request
    record = headline.record
    models = {name: _operated_like(profile, experiment.models.get(name)) for name, profile in record.models.items()}
    return request.replace(settings=record.settings, models=models, epochs=record.epochs, banks_from=headline.id)


def _operated_like(profile: ModelProfile, own: ModelProfile | None) -> ModelProfile:
    """The profile, at the speed and price that the run now sets for the same model."""
    if own is None or own.identity != profile.identity:
        return profile
    return profile.replace(**own.model_dump(include=set(ModelProfile.OPERATIONAL), exclude_defaults=True))


def usual_epochs(run: Run, *, promoted: bool) -> Literal["final", "all"]:
    """What to score when the user does not say. A new headline keeps the curves by epoch that the run has."""
    headline = run.headline()
    if headline is None:
        return "all"
    return headline.record.epochs if promoted else "final"


def changed_request(
    run: Run,
    changes: Mapping[str, Any],
    *,
    like: Evaluation | None = None,
    epochs: Literal["final", "all"] = "final",
    new_banks: bool = False,
    where: object = "--set",
) -> EvaluationRequest:
    """The request of `like`, or else of the headline, under `changes` to its `evaluation` and `models` tables."""
    run.require_content("scored again")
    experiment, headline = run.record.experiment, run.headline()
    settings, profiles = experiment.evaluation, experiment.models
    if pattern := like or headline:
        settings, profiles = pattern.record.settings, pattern.record.models
    given = changes.get("evaluation", {})
    load_task(experiment.task).check_inherited({key: value for key, value in settings.items() if key not in given})
    models = {name: profile.model_dump() for name, profile in profiles.items()}
    fields = {
        "task": experiment.task,
        "settings": overlay(settings, given),
        "models": overlay_models(models, changes.get("models", {})),
        "simulated": run.record.simulated,
        "epochs": epochs,
        "banks_from": headline.id if headline and not new_banks else None,
    }
    request = validate(EvaluationRequest, fields, where)
    note_servers(given_servers(request.models, changes))
    # A profile that scoring does not call keeps its server, so that a merge still describes the cells that it made.
    evaluator, one_each = request.evaluator(), {c.id: 1 for c in experiment.conditions}
    called = {load.profile for case in run.cases.values() for load in evaluator.estimate(case, one_each)}
    new_work = {name: own for name, own in request.models.items() if name in called or name not in profiles}
    return request.replace(models=request.models | with_servers(new_work))


def method_for(evaluator: Evaluator, cases: Mapping[str, CaseRecord], cells: Iterable[CellKey]) -> Method:
    return evaluator.method([cases[case] for case in dict.fromkeys(key.case for key in cells)])


def metrics_for(evaluator: Evaluator, run: Run) -> list[Metric]:
    return [each for each in evaluator.metrics() if any(evaluator.measures(each, case) for case in run.cases.values())]


def pending_name(request: EvaluationRequest, method: Method, environment: Mapping[str, str]) -> str:
    """`<what was asked>-<how it is scored>`. Work that was done under another method or browser is never continued."""
    versions = [metric.version for metric in request.evaluator().metrics() if metric.version]
    return f"{request_name(request)}-{digest_of([method.id, {**environment}, *versions])[:8]}"


def request_name(request: EvaluationRequest) -> str:
    asked = request.model_dump(mode="json", exclude={"models"})
    asked["models"] = {name: profile.identity for name, profile in request.models.items()}
    return digest_of(asked)[:16]


def headline_for(run: Run, earlier: Evaluation | None, request: EvaluationRequest) -> str:
    """The metric to rank by. That of `earlier` stays, unless the settings name one or it lacked the evaluator's."""
    chosen = request.evaluator().headline(run.record.experiment.conditions)
    if earlier and "headline" not in request.settings and any(metric.id == chosen for metric in earlier.record.metrics):
        return earlier.record.headline
    return chosen
