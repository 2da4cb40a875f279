"""The records of what was read from a source, and how a page's words were bound to its lines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from vhsite.primitives.captures import Colour
from vhsite.store.base import Box, Record

Truth = Literal["pdf", "dom", "ocr", "model"]
TruthSetting = Literal["auto", "pdf", "dom", "ocr", "model"]


class Core(Record):
    """A line without the list marker or icon at either end, which a page may draw without DOM text."""

    start: int
    stop: int
    """Its characters in the line's text."""
    box: Box


class Line(Record):
    """One visual line of the source's text."""

    id: str = ""
    """Its name in a bank: t1, t2 and so on."""
    text: str
    """In reading order."""
    box: Box
    """Tight around its ink."""
    vertical: bool = False
    colour: Colour | None = None
    in_picture: bool = False
    """It belongs to a logo or photo, so a page need not set it as text."""
    optional: bool = False
    """It may be an icon or a list marker rather than text."""
    legible: bool = True
    """False when there is writing here, but `text` is a poor guess at it."""
    doubts: list[int] = []
    """The characters of `text` that OCR was unsure of."""
    core: Core | None = None
    allowed: list[str] = []
    """The kinds of finding that the audit does not hold against it: the case marks it so, or its reference does it."""
    fills_gap: bool = False
    """The reference or the PDF lacks it, and OCR read it from the picture."""

    @property
    def required(self) -> bool:
        """Whether it counts towards text geometry."""
        return not (self.in_picture or self.optional)


class TextBank(Record):
    truth: Truth
    width: int
    height: int
    lines: list[Line]
    pictures: list[Box] = []
    """The source's photos and figures."""
    notes: list[str] = []

    def was_read(self, line: Line) -> bool:
        """Whether a line's text was read from pixels, and so may be wrong."""
        return self.truth in ("ocr", "model") or line.fills_gap


class Bank(Record):
    """All that was read from a source. It is stored with an evaluation, and in the cache."""

    text: TextBank
    key: str = ""
    """A hash of all that drew it."""
    reader: str | None = None
    """The OCR engine or the model that read the text."""
    unavailable: str | None = None
    """Why the model gave no truth. The audit and the probes then rest on OCR, and text geometry has no value."""

    @property
    def truth(self) -> Truth:
        return "model" if self.unavailable else self.text.truth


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
    similarity: float = 0.0
    """How alike the two texts are, 0 to 1."""
