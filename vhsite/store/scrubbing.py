"""Scrubs every text in a stored record, so that a field which is added later is safe without anyone remembering it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar, cast, get_args, get_origin

from pydantic import JsonValue

from vhsite.redaction import WITHHELD, Scrubber
from vhsite.store.base import Picture, Record
from vhsite.store.cells import Artifact, Cell, Claim, GateIssue, GateReport, ToolCall
from vhsite.store.experiment import CaseRecord, Condition, Experiment, ModelProfile
from vhsite.store.scores import (
    FETCH_OPTION,
    Contract,
    Finding,
    Item,
    Loss,
    Question,
    Score,
    StandIn,
    TextPair,
    Unloaded,
)

R = TypeVar("R", bound=Record)
Rule = Literal["text", "quoting", "content", "name", "value", "settings", "stored"]

_IN_PLACE_OF_TEXT = "Withheld: the case is private."

_IDS = {
    "id",
    "cases",
    "ablates",
    "metric",
    "part",
    "part_of",
    "headline",
    "sha256",
    "downloads",
    "withheld",
    "stored_id",
}
"""Fields that, in any record, refer to another record or a file, and so must stay as they are."""
_LABELS = {"kind", "fault", "truth", "name", "label", "answered_by", "inputs", "artifact_version", "run"}
"""Fields that never quote a case, and so are shown even for a private one."""
_OF_A_PRIVATE_CASE = ("id", "name", "sha256", "size", "tags", "private", "choices", "doubts")
"""The fields of its record that are published."""
_RULES: dict[type[Record], dict[str, Rule]] = {
    Artifact: {"main": "stored", "files": "stored", "version": "stored"},
    CaseRecord: {"title": "quoting", "text": "stored"},
    Claim: {"text": "quoting"},
    Condition: {"name": "name", "model": "name"},
    Contract: {"judge": "name"},
    Experiment: {"title": "quoting"},
    Finding: {"message": "quoting", "cause": "content", "selector": "content"},
    GateIssue: {"message": "quoting"},
    GateReport: {"feedback": "quoting"},
    Item: {"expected": "content", "actual": "content", "message": "quoting", "failure": "stored"},
    Loss: {"message": "quoting"},
    ModelProfile: {"model": "name", "extra_body": "stored"},
    Picture: {"path": "stored", "thumbnail": "stored", "compact": "stored"},
    Question: {"question": "quoting", "reason": "quoting"},
    TextPair: {"left": "content", "right": "content"},
    StandIn: {"address": "quoting"},
    Unloaded: {"address": "quoting"},
    ToolCall: {"arguments": "value"},
}
"""The `Scrubber` method for a field, where it is not `text`, the strictest, or `settings` for JSON."""


class _FieldRule(NamedTuple):
    name: str
    rule: Rule
    label: bool


def _leaves(annotation: object) -> set[object]:
    """The types that a field is made of, without the values of a `Literal`."""
    if get_origin(annotation) is Literal:
        return set()
    inner = get_args(annotation)
    return set().union(*map(_leaves, inner)) if inner else {annotation}


@cache
def _rules_of(kind: type[Record]) -> list[_FieldRule]:
    """The fields that can hold a text, each with its rule."""
    found = []
    for name, field in kind.model_fields.items():
        leaves = _leaves(field.annotation)
        nested = any(isinstance(leaf, type) and issubclass(leaf, Record) for leaf in leaves)
        rule = _RULES.get(kind, {}).get(name, "settings" if JsonValue in leaves else "text")
        if (nested or leaves & {str, JsonValue}) and rule != "stored" and name not in _IDS:
            found.append(_FieldRule(name, rule, name in _LABELS))
    return found


@cache
def _has_private_settings(kind: type[Record]) -> bool:
    """Remembered, since `isinstance` is slow for records and a site has many."""
    return issubclass(kind, ModelProfile | Condition)


class RecordScrubber:
    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._known: dict[tuple[Rule, str], str] = {}
        """Most texts come again in every cell of a case."""

    def record(self, record: R, *, private: bool = False) -> R:
        """The record as it may be published. With `private`, all that could quote the case is withheld."""
        changes: dict[str, Any] = {}
        if _has_private_settings(type(record)):
            record = cast(Any, record).public()
            if isinstance(record, ModelProfile):
                changes["withheld"] = record.identity_id  # Scrubbing the model's name must not change it.
        for name, rule, label in _rules_of(type(record)):
            value = getattr(record, name)
            if value and (private or type(value) is not str or self._known.get((rule, value)) != value):
                shown = self._value(value, rule, private and not label)
                if shown is not value and shown != value:
                    changes[name] = shown
        if changes and isinstance(record, Contract):
            changes["stored_id"] = record.id
        return record.model_copy(update=changes) if changes else record

    def _value(self, value: Any, rule: Rule, private: bool) -> Any:
        if isinstance(value, str):
            return _IN_PLACE_OF_TEXT if private and value else self._text(value, rule)
        if rule in ("value", "settings") and isinstance(value, dict):
            return {} if private else getattr(self._scrubber, rule)(value)
        if isinstance(value, Record):
            return self.record(value, private=private)
        if isinstance(value, list):
            return [self._value(inner, rule, private) for inner in value]
        if isinstance(value, dict):
            return {self._text(key, "name"): self._value(inner, rule, private) for key, inner in value.items()}
        return value

    def _text(self, text: str, rule: Rule) -> str:
        if (rule, text) not in self._known:
            shown = getattr(self._scrubber, "text" if rule in ("value", "settings") else rule)(text)
            self._known[rule, text] = text if shown == text else shown
        return self._known[rule, text]


def known_secrets(experiment: Experiment, others: Iterable[ModelProfile] = ()) -> set[str]:
    """The private settings of an experiment and of further profiles, but for words that its public names hold."""
    profiles = [*experiment.models.values(), *others]
    names = [*experiment.models, *(condition.name for condition in experiment.conditions)]
    names += [f"{profile.provider} {profile.model}" for profile in profiles]
    public = " ".join(names).casefold()
    found = [secret for profile in profiles for secret in profile.secrets()]
    found += [secret for condition in experiment.conditions for secret in condition.secrets()]
    return {secret for secret in found if secret.casefold() not in public}


def public_case(case: CaseRecord) -> CaseRecord:
    """What may be shown of a private case."""
    return CaseRecord(**{name: getattr(case, name) for name in _OF_A_PRIVATE_CASE}, withheld=True)


def public_cell(cell: Cell) -> Cell:
    """What may be shown of a cell of a private case: its statuses, counts and costs."""
    epochs = [
        epoch.replace(artifact=epoch.artifact and epoch.artifact.replace(files=[epoch.artifact.main]))
        for epoch in cell.epochs
    ]
    return withhold(cell.replace(epochs=epochs))


def public_score(score: Score) -> Score:
    """What may be shown of a score of a private case: its numbers, and the kinds of its faults."""
    findings = [finding.replace(cause="", selector=None, crop=None, bbox=None) for finding in score.findings]
    losses = [loss.replace(expected_bbox=None, actual_bbox=None) for loss in score.losses]
    unloaded = score.unloaded and [
        Unloaded(address=WITHHELD, cause=file.cause, remedy=FETCH_OPTION if file.remedy == FETCH_OPTION else None)
        for file in score.unloaded
    ]
    return withhold(score.replace(findings=findings, losses=losses)).replace(unloaded=unloaded)


def withhold(record: R) -> R:
    """The record without any text that could quote its case."""
    return RecordScrubber(Scrubber()).record(record, private=True)
