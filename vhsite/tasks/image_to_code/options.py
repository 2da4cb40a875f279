"""The settings that this task defines under an experiment's `[options]`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, JsonValue, NonNegativeInt, field_validator, model_validator

from vhsite.harness.validation import validate
from vhsite.store.base import Record
from vhsite.store.experiment import Condition, Experiment

MIN_SIDE = 16
MAX_WIDTH = 8192
MAX_HEIGHT = 30_000
ColorScheme = Literal["light", "dark"]


class Crop(NamedTuple):
    """Margins to cut off a source, in CSS's order."""

    top: NonNegativeInt
    right: NonNegativeInt
    bottom: NonNegativeInt
    left: NonNegativeInt

    def as_option(self) -> str:
        return ",".join(map(str, self))


NO_CROP = Crop(0, 0, 0, 0)


class ViewportSetting(Record):
    """Either side of the window, or both. It may be written as `1440x900` or as `source`."""

    width: int | None = Field(None, ge=MIN_SIDE, le=MAX_WIDTH)
    height: Annotated[int, Field(ge=MIN_SIDE, le=MAX_HEIGHT)] | Literal["source"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.strip().lower() == "source":
            return {"height": "source"}
        if size := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", value):
            return {"width": int(size[1]), "height": int(size[2])}
        raise ValueError(f"expected WIDTHxHEIGHT, such as 1440x900, or 'source', not {value!r}")


class SourceOptions(Record):
    """How a source is read and its pages are drawn. What is left unset is decided from the case."""

    viewport: ViewportSetting = ViewportSetting()
    scale: float | None = Field(None, ge=0.25, le=8)
    """Image pixels to one CSS pixel: 2 for a retina screenshot."""
    color_scheme: ColorScheme | None = None
    crop: Crop | None = None
    """In CSS pixels."""
    page: int | None = Field(None, ge=1)
    """The page of the PDF."""

    @field_validator("crop", mode="before")
    @classmethod
    def _four_margins(cls, value: object) -> object:
        if not isinstance(value, str | int):
            return value
        margins = re.split(r"[\s,]+", str(value).strip())
        if len(margins) not in (1, 4) or not all(margin.isdecimal() for margin in margins):
            raise ValueError(f"expected TOP,RIGHT,BOTTOM,LEFT, such as 0,15,0,0, or one number, not {value!r}")
        return [int(margin) for margin in margins] * (4 // len(margins))

    def over(self, defaults: SourceOptions) -> SourceOptions:
        """These options, with `defaults` wherever they are unset."""
        own = {key: getattr(self, key) for key in SourceOptions.model_fields}
        fields = {key: getattr(defaults, key) if value is None else value for key, value in own.items()}
        fields["viewport"] = defaults.viewport.replace(**self.viewport.model_dump(exclude_none=True))
        return SourceOptions(**fields)


def is_host_name(text: str) -> bool:
    """Whether this is a name with a domain: no port, path or numeric address."""
    return re.fullmatch(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]*", text) is not None


class FetchOptions(Record):
    fetch_assets: bool = False
    """Fetch and freeze what pages ask of known public hosts."""
    asset_hosts: list[str] = []
    """Hosts to allow besides the known ones."""

    @field_validator("asset_hosts")
    @classmethod
    def _host_names(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not is_host_name(host.lower()):
                raise ValueError(f"expected a host's name, such as cdn.example.org, not {host!r}")
        return [host.lower() for host in hosts]


class GateOptions(Record):
    canvas_px: float = Field(8, ge=0)
    """How far the page's width or height may be from the target's."""
    position_px: float = Field(6, ge=0)
    """How far either end of a line of text may be from its place."""
    feedback_items: int = Field(24, ge=4, le=200)
    """How many problems the agent is told of at a time."""


class ConditionOptions(Record):
    gate: GateOptions = GateOptions()


class ImageToCodeOptions(ConditionOptions, SourceOptions, FetchOptions):
    url_map: dict[str, str] = {}
    """For a URL that pages ask for, the local file that answers."""


def task_options(options: Mapping[str, JsonValue]) -> ImageToCodeOptions:
    return validate(ImageToCodeOptions, options, "[options]")


def gate_options(experiment: Experiment, condition: Condition) -> GateOptions:
    """The experiment's, with the condition's own laid over them."""
    own = validate(ConditionOptions, condition.options, f"[conditions.{condition.name}.options]").gate
    return task_options(experiment.options).gate.replace(**own.model_dump(exclude_unset=True))
