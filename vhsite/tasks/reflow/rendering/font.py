"""Finds the monospace font, and draws single characters of it."""

from __future__ import annotations

import os
import threading
from functools import cache
from pathlib import Path

from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageDraw, ImageFont

from vhsite.errors import VhsiteError
from vhsite.store.files import sha256
from vhsite.tasks.reflow.rendering.transform import MARKER

VARIABLE = "VHSITE_MONO_FONT"
USUAL = ("DejaVuSansMono.ttf", "Menlo.ttc")
_REMEDY = f"Install DejaVu Sans Mono (Debian: fonts-dejavu-core), or set {VARIABLE} to a monospace font file."


class Font:
    """Characters are set on a grid, with no kerning or ligatures, so that a page is the same wherever it is drawn."""

    def __init__(self, face: ImageFont.FreeTypeFont) -> None:
        path = Path(os.fsdecode(str(face.path)))
        with TTFont(path, fontNumber=0, lazy=True) as tables:
            self._known = frozenset(map(chr, tables.getBestCmap() or ()))
        self._face, self._drawing = face, threading.Lock()
        self._glyphs: dict[str, Image.Image] = {}
        self.name = f"{face.getname()[0]}, {face.size:g} px (SHA-256 {sha256(path.read_bytes())[:12]})"
        self.cell_width = max(1, round(face.getlength("0")))
        self.row_height = sum(face.getmetrics())
        if face.getlength("i") != face.getlength("W"):
            raise VhsiteError(f"{path}: the font is not monospace. {_REMEDY}")
        if MARKER not in self._known:
            raise VhsiteError(f"{path}: the font has no {MARKER} (U+21B5). {_REMEDY}")

    def missing(self, text: str) -> list[str]:
        """Each occurrence of a character that the font lacks."""
        return [character for character in text if character not in self._known and character != "\n"]

    def cells(self, character: str) -> int:
        return self.glyph(character).width // self.cell_width

    def glyph(self, character: str) -> Image.Image:
        """A mask of whole cells. A character that the font lacks is an empty box, so that its loss shows."""
        if character not in self._glyphs:
            with self._drawing:
                known = character in self._known
                cells = 2 if known and self._face.getlength(character) > 1.5 * self.cell_width else 1
                mask = Image.new("L", (cells * self.cell_width, self.row_height))
                if known:
                    ImageDraw.Draw(mask).text((0, 0), character, 255, self._face)
                else:
                    ImageDraw.Draw(mask).rectangle((1, 2, self.cell_width - 2, self.row_height - 3), outline=255)
                self._glyphs[character] = mask
        return self._glyphs[character]


def find_font(size: int) -> Font:
    return _open(os.environ.get(VARIABLE, ""), size)


@cache
def _open(named: str, size: int) -> Font:
    for name in [named] if named else USUAL:
        try:
            # Given a bare file name, Pillow looks in the system's font folders.
            return Font(ImageFont.truetype(name, size, layout_engine=ImageFont.Layout.BASIC))
        except (OSError, TTLibError):
            continue
    cause = f"{named}: cannot be read as a font." if named else "No monospace font was found."
    raise VhsiteError(f"{cause} {_REMEDY}")
