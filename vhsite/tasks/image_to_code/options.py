"""The settings that this task defines under an experiment's `[options]`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from pydantic import Field, JsonValue

from vhsite.source.options import DrawingOptions
from vhsite.store.base import Record
from vhsite.store.experiment import Condition, Experiment
from vhsite.validation import validate


class GateOptions(Record):
    canvas_px: float = Field(8, ge=0)
    """How far the page's width or height may be from the target's."""
    position_px: float = Field(6, ge=0)
    """How far an element may be from its place."""
    feedback_items: int = Field(12, ge=4, le=200)
    """How many problems the agent is told of at a time."""


class ConditionOptions(Record):
    gate: GateOptions = GateOptions()


class ImageToCodeOptions(ConditionOptions, DrawingOptions):
    """An experiment's `[options]`."""

    framework: Literal["html", "react", "vue"] = "html"
    """What the agents are asked to write."""
    columns: list[str] = []
    """`ROLE=COLUMN`, for a table of cases whose columns' names do not tell."""


def task_options(options: Mapping[str, JsonValue]) -> ImageToCodeOptions:
    return validate(ImageToCodeOptions, options, "[options]")


def gate_options(experiment: Experiment, condition: Condition) -> GateOptions:
    """The experiment's, with the condition's own laid over them."""
    own = validate(ConditionOptions, condition.options, f"[conditions.{condition.name}.options]").gate
    return task_options(experiment.options).gate.replace(**own.model_dump(exclude_unset=True))
