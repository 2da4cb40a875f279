"""Checks the lines of a reference or a PDF against the source's picture, and adds the writing that they lack."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import border_of, common_colour, window
from vhsite.primitives.text import letters
from vhsite.source import ocr
from vhsite.source.banks import Line
from vhsite.source.ocr import find_writing, grey
from vhsite.store.base import Box
from vhsite.thresholds.truth import TRUTH

_BLOCK = 8

_MARGIN = 2


class Unusable(Exception):
    """This evidence cannot be the truth. The message is a clause that says why."""


def require_likeness(drawn: Pixels, source: Pixels, lines: Sequence[Line]) -> list[Line]:
    """The lines that the source shows too. Allows for another rasteriser or for JPEG, but not for a change of text."""
    if max(abs(drawn.shape[0] - source.shape[0]), abs(drawn.shape[1] - source.shape[1])) > TRUTH.likeness_size_px:
        sizes = (f"{pixels.shape[1]} x {pixels.shape[0]}" for pixels in (drawn, source))
        raise Unusable("it is drawn at {} px and the source is {} px".format(*sizes))
    if np.array_equal(drawn, source):
        return list(lines)
    height, width = min(drawn.shape[0], source.shape[0]), min(drawn.shape[1], source.shape[1])
    ours, theirs = _soft(drawn[:height, :width]), _soft(source[:height, :width])
    alike = [
        line
        for line in lines
        if _correlation(ours[window(line.box, 2)], theirs[window(line.box, 2)]) >= TRUTH.likeness_correlation
    ]
    strays = len(lines) - len(alike)
    if strays > TRUTH.likeness_stray_lines * len(lines):
        raise Unusable(f"{strays} of its {len(lines)} lines look different in the source image")
    coarse = [np.asarray(Image.fromarray(grey).reduce(_BLOCK), np.int16) for grey in (ours, theirs)]
    marked = sum(np.abs(np.diff(grey, axis=0, prepend=grey[:1])) > 4 for grey in coarse)
    if (np.abs(coarse[0] - coarse[1]) > 28).sum() > TRUTH.likeness_stray_blocks * np.count_nonzero(marked):
        raise Unusable("it looks different from the source image")
    return alike


def _soft(pixels: Pixels) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(pixels).convert("L").filter(ImageFilter.GaussianBlur(1.5)))


def _correlation(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    if np.array_equal(first, second):
        return 1.0
    return float(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED)[0, 0]) if np.ptp(second) else 0.0


def with_gaps_filled(lines: Sequence[Line], source: Pixels, pictures: Sequence[Box]) -> list[Line]:
    """The lines, and after them what OCR reads in the rest of the source.

    `pictures` are those that the reference or the PDF embeds. A page may show their words as pictures too, unless
    they are much of the source's text.
    """
    rest = _without(source, [line.box for line in lines])
    if not find_writing(grey(rest)):
        return list(lines)
    found = [line.replace(fills_gap=True) for line in ocr.find_lines(rest) if _is_writing(line, lines)]
    pictured = [any(line.box.overlap(box) > 0.8 * line.box.area for box in pictures) for line in found]
    exempt = sum(len(line.text) for line, inside in zip(found, pictured, strict=True) if inside)
    total = sum(len(line.text) for line in [*lines, *found])
    if exempt > max(TRUTH.photo_text_share * total, TRUTH.logo_letters):
        return [*lines, *found]
    return [*lines, *(line.replace(in_picture=inside) for line, inside in zip(found, pictured, strict=True))]


def _without(source: Pixels, boxes: Sequence[Box]) -> Pixels:
    rest = source.copy()
    for box in boxes:
        if (around := source[window(box, _MARGIN + 1)]).size:
            rest[window(box, _MARGIN)] = common_colour(border_of(around))
    return rest


def _is_writing(line: Line, known: Sequence[Line]) -> bool:
    """Whether a reading is new, and too long to be an icon or a scrap of a known line."""
    said = letters(line.text)
    long_enough = len(said) >= TRUTH.gap_letters or (len(said) >= 2 and said.isdecimal())
    is_new = sum(line.box.overlap(other.box) for other in known) < 0.3 * line.box.area
    return line.required and line.legible and long_enough and is_new
