"""What the browser measured on a page."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.edits import Edits, Painter
from vhsite.store.base import Box, Files
from vhsite.store.scores import StandIn, Unloaded

Pixels = NDArray[np.uint8]
"""Height x width x RGB."""
Colour = tuple[int, int, int]

Fault = Literal[
    "empty", "page_timeout", "page_crashed", "page_too_large", "page_too_many_nodes", "page_missing", "compile_error"
]
"""The ways in which a page itself can fail. A failure of the browser is an InfrastructureError instead."""

Origin = Literal["text", "generated", "marker", "control"]
"""What writes a word: a text node, `::before` or `::after`, a list's marker, or the browser itself."""


@dataclass(frozen=True)
class Render:
    """A full-page picture of a page, or the reason why there is none."""

    png: bytes | None
    width: int = 0
    height: int = 0
    fault: Fault | None = None
    notes: tuple[str, ...] = ()
    """Sentences for the reader: the fault, blocked requests, content in an inner scroller."""
    used: tuple[str, ...] = ()
    """The files of the page's folder that it loaded."""
    blocked: tuple[str, ...] = ()
    unloaded: tuple[Unloaded, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()
    fetched: tuple[str, ...] = ()
    """The outside addresses that were answered."""
    frozen: Files = field(default_factory=dict, repr=False)
    """Those answers, as files to keep with the page."""


@dataclass(frozen=True)
class Word:
    """A run of live text without spaces on one line, or one character of a script that has no spaces."""

    text: str
    """As painted: after CSS casing, and with inline runs joined."""
    box: Box
    """The text range's box, in page coordinates."""
    ink: Box | None
    """The tight box of its glyphs' pixels; None when a reader cannot see the word."""
    block: int
    """Shared by the words of one block container."""
    element: int
    colour: Colour | None = None
    font_size: float = 0.0
    vertical: bool = False
    origin: Origin = "text"
    cut: bool = False
    """It is unseen because it is the rest of a text that an ellipsis, an edge or a cover cuts short."""


@dataclass(frozen=True)
class Element:
    """An element that holds text, itself or through its descendants. Numbers index `Capture.elements`."""

    parent: int
    """-1 for the root."""
    block: int
    name: str
    """One step of a selector."""
    tag: str
    box: Box
    clip: Box
    """What the `overflow` of it and its ancestors lets through."""
    insets: list[float]
    """The border and padding at its left and at its right."""
    pinned: bool
    """It is outside the flow: absolute, fixed, or a part of an SVG drawing."""
    shift: list[float]
    """How far across and down it is drawn from where the flow put it."""
    conceals: bool
    """It is switched on, and yet its style makes text too clear or too small to read."""
    can_paint: bool
    fill: str
    font_size: float
    own_font: str | None
    """Its font family, when the page itself supplies the font."""
    vertical: bool
    inline_styles: int
    face: str
    """Its font family, weight and letter spacing."""
    classes: list[str]
    inline_type: bool
    """Its own `style` sets its font or colour."""
    origin: Origin = "text"
    bold: bool = False
    italic: bool = False
    annotates: bool = False
    """It is a reading that stands over a word, and no line of its own."""
    stencil: bool = False
    """A picture shows through its glyphs."""
    stretch: float = 0.0
    """The logarithm of how much more it is scaled in height than in width."""


@dataclass(frozen=True)
class Capture:
    """A page, frozen and measured. With a fault, only `render` is filled."""

    render: Render
    pixels: Pixels | None = None
    textless: Pixels | None = None
    """The same state with glyph paint off."""
    words: list[Word] = field(default_factory=list)
    """In DOM order, the unseen ones too."""
    elements: list[Element] = field(default_factory=list)
    painters: list[Painter] = field(default_factory=list)
    edits: Edits = field(default_factory=Edits)
