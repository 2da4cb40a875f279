"""Decides when two cases, two conditions or two of the gate's banks are the same."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from pydantic import JsonValue

from vhsite.harness.prompts import system_prompt
from vhsite.harness.task import Task, load_task
from vhsite.store.base import CellKey, Files, digest_of
from vhsite.store.differences import differences, machine_key
from vhsite.store.experiment import CaseRecord, Condition, Experiment, PromptModule
from vhsite.store.files import read_stored, walk
from vhsite.store.reader import Run

PREPARED = "prepared"
_GATE_BANK = re.compile(PREPARED + r"(-[0-9a-f]{8})?/")
_LABELS = {"id", "name", "description", "role", "input", "factors", "ablates", "replicates", "command_folder"}
_LABELS |= {"step", "series"}
"""These say how cells are shown and how many there are. Every other key of a condition decides what a cell is."""


def same_source(old: CaseRecord, new: CaseRecord) -> bool:
    """Whether the user supplied the same files and settings, whatever vhsite then guessed of the rest."""
    if old.sha256 == new.sha256:
        return True
    return new.supplied_sha256 is not None and new.supplied_sha256 == old.supplied


def prepared_name(run: Run, environment: Mapping[str, str]) -> str:
    """The folder, in each of a run's cases, for the gate's first bank as workers with this environment draw it."""
    key = machine_key(environment)
    return PREPARED if key == machine_key(run.record.environment) else f"{PREPARED}-{key}"


def case_files(run: Run, case_id: str, wanted: Callable[[str], bool] = lambda name: True) -> Files:
    """The `wanted` files of a stored case, without the gate's banks."""
    folder = run.case_dir(case_id)
    return {name: read_stored(folder / name) for name in walk(folder) if not _GATE_BANK.match(name) and wanted(name)}


def settings_of(condition: Condition) -> dict[str, JsonValue]:
    """The keys of a condition that decide its cells."""
    return condition.model_dump(mode="json", exclude=_LABELS)


@dataclass(frozen=True)
class ConditionIdentity:
    key: str
    """The hash of `facts`, which a run stores. Conditions with one key make the same cells."""
    facts: dict[str, JsonValue]
    """All that decides its cells, with names replaced by what they stand for. They serve to name a difference."""
    profiles: frozenset[str]
    """The names of the profiles that its agent, tools and gate call."""

    def explain(self, old: ConditionIdentity) -> str:
        """What changed, for a message."""
        changes = [found.sentence for found in differences(old.facts, self.facts)]
        return "; ".join(changes[:4]) or "it ran with other profiles or options than its run lists"


def identities(
    experiment: Experiment,
    prompts: Mapping[str, PromptModule],
    cases: Mapping[str, CaseRecord],
    cells: Iterable[CellKey],
) -> dict[str, ConditionIdentity]:
    """By id, for each condition that has a cell."""
    example = {key.condition: cases[key.case] for key in cells}
    return {name: _identity(experiment, prompts, experiment.condition(name), case) for name, case in example.items()}


def identities_of(run: Run) -> dict[str, ConditionIdentity]:
    """With the keys that the run stored. One from before format 3 lacks them, and its task must work them out."""
    record = run.record
    found = identities(record.experiment, record.prompts, run.cases, record.cells)
    return {name: replace(own, key=record.identities.get(name, own.key)) for name, own in found.items()}


def _identity(
    experiment: Experiment, prompts: Mapping[str, PromptModule], condition: Condition, case: CaseRecord
) -> ConditionIdentity:
    task = load_task(experiment.task)
    called = {load.profile for load in task.estimate(case, condition, experiment)}
    if type(task).estimate is Task.estimate:  # The task does not say which profiles it calls.
        called = set(experiment.seen_by(condition.model).models)
    agent = experiment.models[condition.model].identity if condition.model else None
    helpers: dict[str, JsonValue] = {
        name: profile.identity for name, profile in experiment.models.items() if name in called - {condition.model}
    }
    facts: dict[str, JsonValue] = {
        **settings_of(condition),
        "model": agent,
        "models": helpers,
        "prompts": system_prompt(prompts, condition),
        "options": dict(task.cell_options(experiment, condition)),
    }
    given: dict[str, JsonValue] = {name: value for name, value in facts.items() if value}
    return ConditionIdentity(digest_of(given)[:16], facts, frozenset(filter(None, {*called, condition.model})))
