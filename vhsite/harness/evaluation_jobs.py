"""What an evaluation is asked to do, and the workers' jobs that do it: freezing a case's banks, and scoring a cell."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue

from vhsite.harness.evaluator import Evaluator, Graded, Subject, Work
from vhsite.harness.experiment_file import overlay, overlay_models
from vhsite.harness.jobs import CoordinatorLink, LinkMeter, PackedCase, Remembered, Trace, unpack
from vhsite.harness.task import load_task
from vhsite.models.client import Models
from vhsite.models.meter import MemoryMeter
from vhsite.models.providers.catalog import with_servers
from vhsite.models.providers.failures import RequestTooLarge, SettingsRefused
from vhsite.redaction import without_paths
from vhsite.scratch import scratch
from vhsite.store.base import CellKey, Files, Record, digest_of
from vhsite.store.cells import Artifact, Cell
from vhsite.store.experiment import CaseRecord, Condition, Experiment, ModelProfile
from vhsite.store.reader import OUTAGE, Evaluation, Run
from vhsite.store.scores import Method, Metric, Score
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


class _LinkedMemo(UserDict[str, str]):
    """Sends each new reply to the coordinator at once, so that a crash does not lose what was paid for."""

    def __init__(self, known: Mapping[str, str], link: CoordinatorLink) -> None:
        self.data, self.link = dict(known), link

    def __setitem__(self, key: str, reply: str) -> None:
        self.data[key] = reply
        self.link.tell(Remembered(key, reply))

    def __delitem__(self, key: str) -> None:
        del self.data[key]
        self.link.tell(Remembered(key, None))


class _Judging:
    """A job's evaluator, and the models that it calls."""

    def __init__(self, request: EvaluationRequest, memo: Mapping[str, str], link: CoordinatorLink) -> None:
        meter = LinkMeter(Trace(link), "evaluator")
        self.models = Models(request.models, meter, simulated=request.simulated, memo=_LinkedMemo(memo, link))
        self.evaluator = load_task(request.task).evaluator(request.settings, self.models)

    def outage(self) -> Files:
        """A note to store with the work if a provider's failure left it incomplete. Refused settings are raised."""
        for failure in self.models.failures:
            if isinstance(failure, SettingsRefused):
                raise failure
        passing = [failure for failure in self.models.failures if not isinstance(failure, RequestTooLarge)]
        return {OUTAGE: without_paths(str(passing[0])).encode()} if passing else {}


@dataclass(frozen=True)
class FreezeJob:
    request: EvaluationRequest
    memo: Mapping[str, str]
    case: PackedCase
    previous: Files | None

    def run(self, link: CoordinatorLink) -> Files:
        judging = _Judging(self.request, self.memo, link)
        with scratch() as folder:
            previous = None if self.previous is None else unpack(self.previous, folder / "previous")
            bank = judging.evaluator.freeze(self.case.unpack(folder / "case"), previous)
        return {name: data for name, data in bank.items() if name != OUTAGE} | judging.outage()


@dataclass(frozen=True)
class PackedWork:
    artifact: Artifact
    files: Files

    def unpack(self, folder: Path) -> Work:
        return Work(self.artifact, unpack(self.files, folder))


@dataclass(frozen=True)
class CellScores:
    scores: list[Score]
    files: Files


@dataclass(frozen=True)
class ScoreJob:
    request: EvaluationRequest
    memo: Mapping[str, str]
    case: PackedCase
    bank: Files
    condition: Condition
    cell: Cell
    works: Mapping[int | None, PackedWork | None]
    """By epoch. A cell with no artifact at all has the one entry `None: None`."""
    peers: Mapping[str, PackedWork | None]

    def run(self, link: CoordinatorLink) -> CellScores:
        judging = _Judging(self.request, self.memo, link)
        evaluator = judging.evaluator
        final = self.cell.final.number if self.cell.final else None
        result = CellScores([], {})
        by_version: dict[str, Graded] = {}
        with scratch() as folder:
            case, bank = self.case.unpack(folder / "case"), unpack(self.bank, folder / "bank")
            peers = {name: peer.unpack(folder / "peers" / name) if peer else None for name, peer in self.peers.items()}
            for number, packed in self.works.items():
                version = packed.artifact.version if packed else ""
                if version not in by_version:
                    work = packed.unpack(folder / "work" / str(number)) if packed else None
                    by_version[version] = evaluator.score(Subject(case, bank, self.condition, self.cell, work, peers))
                graded = by_version[version]
                result.scores.append(
                    Score(**dict(graded.grade), cell=self.cell.key, epoch=number, final=number == final)
                )
                files = {**graded.files, "evidence.json": graded.evidence.model_dump_json().encode()}
                result.files.update({f"e{number or 0}/{name}": data for name, data in files.items()})
        result.files.update(judging.outage())
        return result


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
