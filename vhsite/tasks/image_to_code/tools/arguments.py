"""What each tool takes. The schemas state one way to say a thing; validation accepts the usual others too."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from vhsite.store.base import Box

BBOX = "[x, y, width, height] in page pixels from the top left corner"


def _decoded(value: object) -> object:
    """Agents often send a list or an object as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return value


def _box(value: object) -> Box:
    given = _decoded(value)
    if isinstance(given, str):
        given = re.split(r"[\s,]+", given.strip("[]() "))
    if isinstance(given, Mapping):
        given = [
            given.get("x"),
            given.get("y"),
            given.get("width", given.get("w")),
            given.get("height", given.get("h")),
        ]
    try:
        box = Box(*(float(number) for number in given)) if isinstance(given, list | tuple) else None
    except (TypeError, ValueError, OverflowError):
        box = None
    if box is None or not all(math.isfinite(number) for number in (box.right, box.bottom)):
        raise ValueError(f"a bbox is four numbers, {BBOX}")
    if box.width <= 0 or box.height <= 0:
        raise ValueError(f"the width and height must be above zero: a bbox is {BBOX}")
    return box


def _listed(value: object) -> object:
    given = _decoded(value)
    return given if isinstance(given, list | tuple) else [given]


def _boxes(value: object) -> object:
    given = _decoded(value)
    return [given] if isinstance(given, list) and given and isinstance(given[0], int | float) else _listed(given)


def _also(**meanings: str) -> BeforeValidator:
    """Takes any letter case, and for each choice the other words that mean it."""
    choices = {word: choice for choice, words in meanings.items() for word in words.split()}

    def choose(value: object) -> object:
        word = value.strip().lower().replace("-", "_") if isinstance(value, str) else None
        return value if word is None else choices.get(word, word)

    return BeforeValidator(choose)


Region = Annotated[
    Box,
    BeforeValidator(_box),
    WithJsonSchema({"type": "array", "items": {"type": "number"}, "minItems": 4, "maxItems": 4}),
]
Side = Literal["target", "render"]
On = Annotated[
    Side,
    _also(target="source original reference target.png", render="current candidate page render.png code.html"),
    Field(description="`target` is the image to reproduce; `render` is code.html as it is now."),
]
Format = Literal["text", "describe", "colour", "markdown", "html", "latex", "image", "style", "code"]
Action = Literal[
    "replace",
    "set_html",
    "set_text",
    "set_attribute",
    "remove_attribute",
    "set_style",
    "append",
    "prepend",
    "before",
    "after",
    "remove",
]


class Arguments(BaseModel):
    """A null stands for the default. An unknown name is an error, since ignoring it would answer another question."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    synonyms: ClassVar[Mapping[str, str]] = {"box": "bbox", "region": "bbox"}

    @classmethod
    def reshape(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        return cls.reshape({cls.synonyms.get(key, key): value for key, value in given.items() if value is not None})


class GrepArguments(Arguments):
    query: str = Field(
        max_length=2000,
        description="Words to find; `*` for every line of text; `figures` for photos and drawings; a colour such as "
        "`#1a73e8`; or, with a perception model, a description such as `the search button`.",
    )
    on: On = "target"
    limit: int = Field(80, ge=1, le=2000, description="The most matches to list.")


class InspectArguments(Arguments):
    format: Annotated[
        Format,
        _also(
            text="plain txt ocr transcribe transcript plain_text",
            describe="description summary visual layout",
            style="font fonts typeface css styles box element",
            code="source",
            colour="color colors colours palette",
            markdown="md table",
            latex="tex formula math",
            image="png zoom picture",
        ),
    ] = Field("text", description="What to return for the region.")
    bbox: Region | None = Field(None, description=f"The region, as {BBOX}. Default: the whole page.")
    on: On = "target"


class AlignArguments(Arguments):
    text: str = Field(min_length=1, max_length=5000, description="The text that you expect.")
    bbox: Region = Field(description=f"Where you expect it, as {BBOX}.")
    on: On = "target"


class DiffArguments(Arguments):
    mode: Annotated[
        Literal["spatial", "visual"],
        _also(spatial="layout geometry position text", visual="pixel pixels appearance colour color style"),
    ] = Field("spatial", description="`spatial` compares text and its place; `visual` compares how things look.")
    limit: int = Field(12, ge=1, le=500, description="The most differences to list.")
    bbox: Region | None = Field(None, description=f"Only those in this region, as {BBOX}. Default: the whole page.")


class RenderArguments(Arguments):
    pass


class Edit(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = {
        "op": "action",
        "html": "value",
        "text": "value",
        "content": "value",
        "attribute": "name",
        "old": "find",
        "new": "value",
    }

    selector: str | None = Field(None, description="A CSS selector for the element to change.")
    find: str | None = Field(None, description="In place of a selector: exact source text, which `value` replaces.")
    action: Annotated[
        Action,
        _also(
            remove="delete",
            set_html="inner_html replace_inner",
            set_text="text",
            set_attribute="set_attr attribute",
            remove_attribute="remove_attr",
            set_style="style",
            before="insert_before",
            after="insert_after",
        ),
    ] = "replace"
    value: str | None = Field(
        None, description="HTML, text or an attribute's value; for `set_style`, declarations such as `margin-top: 8px`."
    )
    name: str | None = Field(None, description="The attribute, for `set_attribute` and `remove_attribute`.")
    all: bool = Field(False, description="Change every match. Otherwise there must be exactly one.")


class WriteArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = {"content": "html", "code": "html"}

    html: str | None = Field(None, description="The whole document. It replaces code.html.")
    edits: Annotated[list[Edit], BeforeValidator(_listed)] = Field(
        [], max_length=500, description="Changes to the present code.html, applied in order: all of them or none."
    )

    @classmethod
    def reshape(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"edits": [given]} if given.keys() & {"selector", "find", "old"} else given


class Cut(Arguments):
    bbox: Region = Field(description=f"The region, as {BBOX}.")
    name: str | None = Field(None, description="Saved as assets/<name>.png. Default: a name made from the bbox.")


class CropArguments(Arguments):
    bbox: Region | None = Field(None, description=f"The region, as {BBOX}.")
    name: str | None = Field(None, description="Saved as assets/<name>.png. Default: a name made from the bbox.")
    regions: Annotated[list[Cut], BeforeValidator(_listed)] = Field(
        [], max_length=60, description="In place of `bbox` and `name`: several regions, each with its own."
    )
    on: On = "target"


class InpaintArguments(Cut):
    on: On = "target"
    erase: Annotated[list[Region], BeforeValidator(_boxes)] = Field(
        [], max_length=200, description=f"The parts to paint out, each as {BBOX}. Default: all text in the region."
    )


class CheckpointArguments(Arguments):
    name: str = Field("latest", description="The checkpoint's name.")


class Attachment(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = {**Arguments.synonyms, "path": "source", "on": "source", "file": "source"}

    source: str = Field(description="`target`, `render`, or the path of an image in the workspace.")
    bbox: Region | None = Field(None, description=f"Send only this region, as {BBOX}.")

    @classmethod
    def reshape(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in given.items() if not (key in ("type", "kind") and value == "image")}


def _attachments(value: object) -> object:
    listed = _listed(value)
    assert isinstance(listed, list | tuple)
    return [{"source": entry} if isinstance(entry, str) else entry for entry in listed]


class InvokeModelArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = {
        "prompt": "instruction",
        "image": "images",
        "inputs": "images",
        "capability": "recipe",
        "model": "profile",
    }

    instruction: str = Field(
        "", max_length=50_000, description="What to do. The model knows nothing else of your work."
    )
    images: Annotated[list[Attachment], BeforeValidator(_attachments)] = Field(
        [], max_length=8, description="The images to attach. Default: those that the recipe names."
    )
    claim: str | None = Field(None, max_length=5000, description="A statement to check. The reply gives a verdict.")
    recipe: str | None = Field(None, description="A name from the recipe catalog.")
    profile: str | None = Field(None, description="A name from the model-profile catalog. Usually left out.")
