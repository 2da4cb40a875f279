"""The reflow transform, and how each rendering lays text out in rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Literal

Rendering = Literal["baseline", "reflow"]
RENDERINGS: tuple[Rendering, ...] = ("baseline", "reflow")
MARKER = "\u21b5"
TAB_STOP = 4


def minify(text: str) -> str:
    """Strip the blanks that end a line; four or more newlines become three."""
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(line.rstrip(" \t") for line in text.split("\n")))


def normalise(text: str) -> str:
    """The text that both renderings show, and that a transcription is held to."""
    return minify(text).expandtabs(TAB_STOP)


def reflow(text: str) -> str | None:
    """One long line with a marker for each newline. None when the text holds the marker, and so could not come back."""
    return None if MARKER in text else normalise(text).replace("\n", MARKER)


def dereflow(packed: str) -> str:
    return packed.replace(MARKER, "\n")


def rows_of(text: str, rendering: Rendering, columns: int, cells: Callable[[str], int] = lambda _: 1) -> list[str]:
    """`cells` gives a character's width. Text that cannot be reflowed gets the baseline's rows."""
    packed = reflow(text) if rendering == "reflow" else None
    if packed is None:
        return [row for line in normalise(text).split("\n") for row in _wrap(line, columns, cells)]
    return [row for row in _wrap(packed, columns, cells) if row] or [""]


def _wrap(line: str, columns: int, cells: Callable[[str], int]) -> Iterator[str]:
    """A full row always runs on, so a line that fills its last row is followed by an empty one."""
    start = used = 0
    for index, character in enumerate(line):
        if used + cells(character) > columns:
            yield line[start:index]
            start, used = index, 0
        used += cells(character)
    yield line[start:]
    if used == columns:
        yield ""
