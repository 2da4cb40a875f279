"""What every figure for a paper shares: the user's choices, its size, its type and its colours."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

Json = dict[str, Any]

PIXELS_PER_INCH = 96
INK, GREY, RULE = "#111111", "#6b6b6b", "#e3e3e3"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which readers with any common colour blindness tell apart."""
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")
FONT_SIZE = 9.5
"""In pixels: just over 7 points."""
LINE = 12


@dataclass(frozen=True)
class FigureChoices:
    metric: str
    width: float = 3.25
    """Of one column, in inches."""
    cases: Sequence[str] = ()
    conditions: Sequence[str] = ()
    include_private: bool = False

    @property
    def pixels(self) -> int:
        return round(self.width * PIXELS_PER_INCH)


@dataclass(frozen=True)
class PaperFigure:
    """A plotly figure, and the caption that says how to read it."""

    caption: str
    data: list[Json]
    layout: Json
    wide: bool = False
    """It spans two columns."""


class NothingToDraw(Exception):
    """The run lacks what a figure shows. The message says what."""


def label(name: str, letters: int = 24, lines: int = 2) -> str:
    """A name as plotly shows it: wrapped, cut if it is still too long, and never read as markup."""
    wrapped = textwrap.wrap(name, letters) or [""]
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = [wrapped[lines - 1][: letters - 1] + "…"]
    return "<br>".join(escape(line, quote=False) for line in wrapped)


def axis(title: str, **settings: object) -> Json:
    style = {"gridcolor": RULE, "linecolor": INK, "showline": True, "ticks": "outside", "ticklen": 3}
    heading = {"text": escape(title, quote=False), "standoff": 4, "font": {"size": FONT_SIZE}}
    return {**style, "title": heading, "automargin": True, "zeroline": False, **settings}


def page(width: int, height: float, simulated: bool, **settings: Any) -> Json:
    """A figure's layout. A simulated run's says so above the drawing."""
    top = 4 + LINE * simulated
    marker = {"text": "Simulated: no figure here measures a model", "font": {"size": FONT_SIZE, "color": "#b00020"}}
    return {
        "width": width,
        "height": round(height + top),
        "margin": {"l": 4, "r": 8, "t": top, "b": 4, **settings.pop("margin", {})},
        "font": {"family": "Helvetica, Arial, 'Liberation Sans', sans-serif", "size": FONT_SIZE, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": False,
        **({"title": {**marker, "x": 0.5, "y": 1, "yanchor": "top", "pad": {"t": 3}}} if simulated else {}),
        **settings,
    }
