"""Finds the font of the kit, with its weight and size, in which a line of text looks most like its pixels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from PIL import ImageFont

from vhsite.page.kit import FontFile, Kit
from vhsite.primitives.captures import Pixels
from vhsite.source.banks import Line
from vhsite.tasks.image_to_code.layout.typesetting import CJK, ink_shape, likeness, sketch

LIKE = 0.78
"""Below this likeness a font is only a poor stand-in."""
_SIZE = 40
_VOTERS = 4
_FINALISTS = 5
_SPACED = 1.12
"""A line that is so many times as long as its height explains may have spaced letters."""
_COMMON_BONUS = 0.04
"""A page has few families, so one that its other lines chose wins a close call."""


class FontFit(NamedTuple):
    family: str
    face: FontFile
    size: float
    spacing: float
    """Between letters, in em."""
    likeness: float

    @property
    def css(self) -> str:
        font = f'font: {"italic " * self.face.italic}{self.face.weight} {round(2 * self.size) / 2:g}px "{self.family}"'
        return font + f"; letter-spacing: {self.spacing:.2f}em" * bool(self.spacing)


def common_families(kit: Kit, pixels: Pixels, lines: Sequence[Line]) -> list[str]:
    """The families that a page's longer lines are most like."""
    longest = sorted((line for line in lines if _can_be_set(line)), key=lambda line: -len(line.text))[: 3 * _VOTERS]
    families: list[str] = []
    for line in longest[:: max(1, len(longest) // _VOTERS)][:_VOTERS]:
        if (fit := nearest_font(kit, pixels, line, families)) and fit.likeness >= LIKE and fit.family not in families:
            families.append(fit.family)
    return families


def nearest_font(
    kit: Kit, pixels: Pixels, line: Line, common: Sequence[str] = (), *, search: bool = False
) -> FontFit | None:
    """The best fit among the `common` families; and among all, with `search` or if none of those is like the line.

    None for a line that is upright, unread, or in a script that the kit has no choice of fonts for.
    """
    shape = ink_shape(pixels, line.box)
    if not _can_be_set(line) or min(shape.shape) < 4:
        return None
    height, width = shape.shape
    is_cjk = bool(CJK.search(line.text))
    families = [name for name in kit.text_fonts() if name.endswith((" SC", " JP", " KR")) == is_cjk]

    def fit(family: str, face: FontFile) -> FontFit:
        font = _font(str(kit.folder / face.file))
        if (plain := sketch(line.text, font)) is None:
            return FontFit(family, face, 0, 0, likeness(None, shape))
        fits = [FontFit(family, face, _SIZE * (width - 0.3) / plain.width, 0, likeness(plain, shape))]
        size = _SIZE * (height - 0.4) / plain.height
        if fits[0].size > _SPACED * size and line.text.isupper():
            spacing = (width / size - plain.width / _SIZE) / (len(line.text) - 1)
            fits.append(FontFit(family, face, size, spacing, likeness(sketch(line.text, font, spacing), shape)))
        return max(fits, key=merit)

    def merit(found: FontFit) -> float:
        return found.likeness + _COMMON_BONUS * (found.family in common)

    def best_of(names: Sequence[str]) -> FontFit | None:
        return max((fit(name, face) for name in names for face in kit.contents.fonts[name]), key=merit, default=None)

    known = [name for name in families if name in common]
    best = best_of(known)
    if best and best.likeness >= LIKE and not search:
        return best
    # Every family is tried in one face, which is like the best of a sans and a serif; then the best in all of theirs.
    first = best_of([name for name in families if name.startswith("Noto") or name == "Inter"])
    assert first is not None
    tried = [fit(name, _closest(kit.contents.fonts[name], first.face)) for name in families]
    finalists = [found.family for found in sorted(tried, key=merit, reverse=True)[:_FINALISTS]]
    return best_of(list(dict.fromkeys([*known, *finalists])))


def _can_be_set(line: Line) -> bool:
    is_known = all(ord(letter) < 0x250 or not letter.isalpha() or CJK.match(letter) for letter in line.text)
    return line.legible and not line.vertical and is_known and sum(map(str.isalnum, line.text)) > 1


def _closest(faces: Sequence[FontFile], like: FontFile) -> FontFile:
    return min(faces, key=lambda face: (face.italic != like.italic, abs(face.weight - like.weight)))


@lru_cache(maxsize=160)
def _font(path: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, _SIZE)
