"""The frozen truth about a source's text, and how a page's words were bound to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from vhsite.store.base import Box, Record
from vhsite.tasks.image_to_code.measured import Colour

Truth = Literal["pdf", "dom", "ocr", "model"]


class Line(Record):
    """One visual line of the source's text."""

    id: str
    text: str
    """In reading order."""
    box: Box
    """Tight around its ink."""
    vertical: bool = False
    colour: Colour | None = None
    in_picture: bool = False
    """It belongs to a logo or photo, so a page need not set it as text."""


class TextBank(Record):
    truth: Truth
    width: int
    height: int
    lines: list[Line]
    pictures: list[Box] = []
    """The source's photos and figures."""
    notes: list[str] = []


@dataclass(frozen=True)
class Binding:
    """What became of one line of the source."""

    line: Line
    words: tuple[int, ...]
    """Indices in `Capture.words` of the words that say it; empty when it is absent."""
    text: str | None
    box: Box | None
    failure: Literal["absent", "wrong_text", "displaced", "resized"] | None
    message: str = ""
