"""What became of a page when its text was edited."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from vhsite.store.base import Box

Pair = tuple[int, int]
"""Indices in `Edits.runs`."""


@dataclass(frozen=True)
class TextRun:
    """Visible text of one element on one line, and where the edits took it."""

    text: str
    element: int
    block: int
    words: tuple[int, ...]
    """Indices in `Capture.words`."""
    box: Box
    grown: Box
    """Where it lay once every block had more lines."""
    added: Box | None = None
    """The new lines, if they were put after this run."""
    short: tuple[Box, Box] | None = None
    """Its first and its last line once every word was cut short. None for text that no text node holds."""


class Painter(NamedTuple):
    """An element that paints something besides text: a picture, a panel or a rule."""

    box: Box
    holder: int
    """Its index in `Capture.elements`, or -1 if it holds no text."""
    selector: str
    tag: str
    picture: bool
    """It shows a picture or a gradient, by any means."""
    image: bool
    """What it shows is more than a gradient."""
    outlined: bool
    """Its own box shows, by a colour, a border or a shadow."""
    borders: list[float]
    """Top, right, bottom, left."""
    parts: list[list[float]]
    """The width and height of its ::before, its ::after and the rule between its columns, where those show."""
    is_root: bool
    """Its background fills the page."""
    broken: bool
    """It is an image that did not load, and shows its `alt` text."""


class EditedPicture(NamedTuple):
    """The page with its added lines. The picture is smaller than the page."""

    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Edits:
    """The outcome of all the edits of one page."""

    runs: list[TextRun] = field(default_factory=list)
    below: list[Pair] = field(default_factory=list)
    """Each run with the nearest one under it."""
    beside: list[Pair] = field(default_factory=list)
    """Each run with the nearest one to its right."""
    closes_up: dict[Pair, bool] = field(default_factory=dict)
    """For the pairs whose lower run made no room: whether it moves when the upper one's row is taken away."""
    paint: list[Box] = field(default_factory=list)
    """Where each of `Capture.painters` lay once the lines were added."""
    is_turned: bool = False
    """Most of the text runs down the page, so the runs' boxes are turned by a quarter to read across."""
    picture: EditedPicture | None = None
