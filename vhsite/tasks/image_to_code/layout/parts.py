"""A page as layout analysis sees it: panels that hold paragraphs, figures and further panels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel

from vhsite.primitives.captures import Colour
from vhsite.store.base import Box

Direction = Literal["across", "upright", "down", "up"]
"""`upright` is vertical CJK; `down` and `up` are lines turned a quarter."""


class Face(NamedTuple):
    family: str
    bold: bool = False
    italic: bool = False


class SetLine(BaseModel):
    """A line of the source, with the type that covers its ink."""

    text: str
    box: Box
    face: Face
    size: float
    colour: Colour
    spacing: float = 0.0
    """Between letters, in pixels."""
    direction: Direction = "across"


class Paragraph(BaseModel):
    kind: Literal["paragraph"] = "paragraph"
    lines: list[SetLine]
    align: Literal["left", "center", "right", "justify"] = "left"
    nudge: tuple[float, float] = (0.0, 0.0)

    @property
    def box(self) -> Box:
        return Box.around(line.box for line in self.lines)


class Figure(BaseModel):
    kind: Literal["figure"] = "figure"
    box: Box


class Panel(BaseModel):
    """A coloured box. With no parts it is a rule or a bar."""

    kind: Literal["panel"] = "panel"
    box: Box
    colour: Colour
    radius: int = 0
    border: tuple[int, Colour] | None = None
    backdrop: bool = False
    """Its text lies over a picture."""
    parts: list[Paragraph | Figure | Panel] = []

    def panels(self) -> Iterator[Panel]:
        """This panel and all within it, outer ones first."""
        yield self
        for part in self.parts:
            if isinstance(part, Panel):
                yield from part.panels()

    def innermost(self, box: Box) -> Panel:
        """The smallest panel that holds nearly all of a box, or else this one."""
        holders = (panel for panel in self.panels() if panel.box.overlap(box) >= 0.9 * box.area)
        return min(holders, key=lambda panel: panel.box.area, default=self)

    def paragraphs(self) -> list[Paragraph]:
        return [part for panel in self.panels() for part in panel.parts if isinstance(part, Paragraph)]


Part = Paragraph | Figure | Panel
