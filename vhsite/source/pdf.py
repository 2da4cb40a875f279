"""Takes the source's lines from the text layer of its PDF."""

from __future__ import annotations

import ctypes
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from rapidfuzz import fuzz

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import are_level, as_row, gap_between
from vhsite.primitives.pixels import find_ink
from vhsite.primitives.text import MARKER, blurred, is_right_to_left, is_unspaced, key_of, letters
from vhsite.source.alphabet import is_unreadable
from vhsite.source.banks import Core, Line
from vhsite.source.checking import Unusable, require_likeness, with_gaps_filled
from vhsite.source.images import copy_of_page, open_pdf, render_pdf
from vhsite.source.ocr import read_line
from vhsite.store.base import Box
from vhsite.thresholds.truth import TRUTH

_SAMPLES = 3
_FONTS = 30
_LETTERS = range(8, 120)


@dataclass(frozen=True)
class _Glyph:
    text: str
    ink: Box
    cell: Box
    """The advance by the font's height."""
    size: float
    sideways: bool
    spaced: bool
    """A space comes before it."""
    font: int
    upright: bool


def pdf_lines(pdf: bytes, name: str, source: Pixels) -> list[Line]:
    """The source's lines. Raises Unusable if the PDF does not say what the source shows."""
    drawn = np.asarray(render_pdf(pdf, name, width=source.shape[1]).image)
    with open_pdf(_self_contained(pdf, name), name) as document:
        page = _flattened(document)
        place = _placer(page, source.shape[1])
        glyphs = list(_glyphs(page, place, Box(0, 0, source.shape[1], source.shape[0])))
        images = _images(page, place)
    covered = max((image.area for image in images), default=0) / (drawn.shape[0] * drawn.shape[1])
    if not glyphs or (covered > TRUTH.scan_cover and len(glyphs) < TRUTH.scan_stamp_letters):
        raise Unusable("it is a scan" if covered > TRUTH.scan_cover else "it has no text layer")
    if sum(map(_is_unmapped, glyphs)) > TRUTH.pdf_unmapped_share * len(glyphs):
        raise Unusable("its fonts do not say which characters they draw")
    runs = _with_right_to_left_joined(_runs(glyphs))
    set_lines = [(line, run) for run, vertical in runs if (line := _line(run, vertical, drawn))]
    if not set_lines:
        raise Unusable("none of its text layer is visible")
    false = false_fonts([(run[0].font, line) for line, run in set_lines if run[0].upright], drawn)
    lines = [line for line, run in set_lines if run[0].font not in false]
    if not lines:
        raise Unusable("its fonts name other characters than they draw")
    return with_gaps_filled(require_likeness(drawn, source, lines), source, images)


def _is_unmapped(glyph: _Glyph) -> bool:
    return unicodedata.category(glyph.text[0]) in ("Cc", "Co", "Cn")


def _self_contained(pdf: bytes, name: str) -> bytes:
    """The page with all that it inherits, and with a drawing for each annotation and field that had none."""
    with open_pdf(pdf, name) as document:
        document.init_forms()
        document[0].render(scale=16 / document[0].get_width())
        return copy_of_page(document, 1)


def _flattened(document: Any) -> Any:
    """The page, with what its annotations and form fields show as ordinary text."""
    import pypdfium2.raw as pdfium

    page = document[0]
    # Flattening takes the two boxes as they are written, where drawing takes what they share.
    page.set_cropbox(*page.get_bbox())
    if pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY) == pdfium.FLATTEN_SUCCESS:
        page.close()
        return document[0]
    return page


def _placer(page: Any, width: int) -> Callable[[float, float, float, float], Box]:
    """Turns a rectangle of the page's own space into pixels, whatever its rotation and crop."""
    left, bottom, right, top = page.get_bbox()
    scale, rotation = width / page.get_width(), page.get_rotation()

    def place(x0: float, y0: float, x1: float, y1: float) -> Box:
        x, y = {
            0: (x0 - left, top - y1),
            90: (y0 - bottom, x0 - left),
            180: (right - x1, y0 - bottom),
            270: (top - y1, right - x1),
        }[rotation]
        across, down = (y1 - y0, x1 - x0) if rotation % 180 else (x1 - x0, y1 - y0)
        return Box(x * scale, y * scale, across * scale, down * scale)

    return place


def _images(page: Any, place: Callable[..., Box]) -> list[Box]:
    """Where the page's images lie. One inside a form object is taken to fill that object."""
    import pypdfium2.raw as pdfium

    boxes, outermost = [], None
    for part in page.get_objects():
        if part.level == 0:
            outermost = part
        if outermost and part.type == pdfium.FPDF_PAGEOBJ_IMAGE:
            own, holder = place(*part.get_bounds()), place(*outermost.get_bounds())
            boxes.append(own if holder.overlap(own) > 0.99 * own.area else holder)
    return boxes


def _glyphs(page: Any, place: Callable[..., Box], sheet: Box) -> Iterator[_Glyph]:
    import pypdfium2.raw as pdfium

    layer, rotation, spaced, lead = page.get_textpage(), page.get_rotation(), False, 0
    for index in range(layer.count_chars()):
        code = pdfium.FPDFText_GetUnicode(layer, index)
        if 0xD800 <= code < 0xDC00:
            lead = code
            continue
        if 0xDC00 <= code < 0xE000:
            code = 0x10000 + ((lead & 0x3FF) << 10) + (code & 0x3FF)
        text = "-" if pdfium.FPDFText_IsHyphen(layer, index) == 1 else chr(min(code, 0x10FFFF))
        if text.isspace():
            spaced = True
            continue
        owner = pdfium.FPDFText_GetTextObject(layer, index)
        ink, cell = place(*layer.get_charbox(index)), place(*layer.get_charbox(index, loose=True))
        hidden = owner and pdfium.FPDFTextObj_GetTextRenderMode(owner) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
        if hidden or not ink.overlap(sheet):
            continue
        turns = round((math.degrees(pdfium.FPDFText_GetCharAngle(layer, index)) + rotation) / 90) % 4
        sideways = turns % 2 == 1
        font = ctypes.cast(pdfium.FPDFTextObj_GetFont(owner), ctypes.c_void_p).value or 0
        cell = Box.around([cell, ink])
        yield _Glyph(
            text, ink, cell, cell.width if sideways else cell.height, sideways, spaced, font, upright=turns == 0
        )
        spaced = False


def _runs(glyphs: list[_Glyph]) -> Iterator[tuple[list[_Glyph], bool]]:
    """Glyphs that follow each other along one line, and whether that line is vertical."""
    run, vertical, extent = [glyphs[0]], glyphs[0].sideways, glyphs[0].cell
    for glyph in glyphs[1:]:
        last = run[-1]
        if len(run) == 1 and is_unspaced(last.text + glyph.text) and not _follows(last, extent, glyph, vertical, 1):
            # Columns of CJK are made of upright glyphs, so only their places show the direction.
            vertical ^= _follows(last, extent, glyph, not vertical, 0.3)
        if _follows(last, extent, glyph, vertical, TRUTH.pdf_column_gap):
            run.append(glyph)
            extent = Box.around([extent, glyph.cell])
        else:
            yield run, vertical
            run, vertical, extent = [glyph], glyph.sideways, glyph.cell
    yield run, vertical


def _follows(last: _Glyph, extent: Box, glyph: _Glyph, vertical: bool, gap: float) -> bool:
    before, line, box = (as_row(each, vertical) for each in (last.cell, extent, glyph.cell))
    return are_level(before, box, 0.45) and gap_between(line, box) < gap * min(last.size, glyph.size) / 1.15


def _with_right_to_left_joined(runs: Iterable[tuple[list[_Glyph], bool]]) -> list[tuple[list[_Glyph], bool]]:
    """Writers store such text in any order and in scraps, so its lines are put together from where the glyphs lie."""
    done, rows = [], list[tuple[Box, list[_Glyph]]]()
    for run, vertical in runs:
        if vertical or not any(is_right_to_left(glyph.text) for glyph in run):
            done.append((run, vertical))
            continue
        box = Box.around(glyph.cell for glyph in run)
        while other := next((row for row in rows if _adjoin(box, row[0])), None):
            rows.remove(other)
            box, run = Box.around([box, other[0]]), [*other[1], *run]
        rows.append((box, run))
    return [*done, *((_leftwards(run, box.height), False) for box, run in rows)]


def _adjoin(a: Box, b: Box) -> bool:
    return are_level(a, b) and gap_between(a, b) < 0.5 * max(a.height, b.height)


def _leftwards(run: list[_Glyph], height: float) -> list[_Glyph]:
    """From right to left, but for numbers and Latin words."""
    ordered = sorted(run, key=lambda glyph: -glyph.ink.x - glyph.ink.right)
    glyphs: list[_Glyph] = []
    edge = ordered[0].cell.right
    for backwards, group in groupby(ordered, key=lambda glyph: unicodedata.bidirectional(glyph.text) in ("R", "AL")):
        for part in [[glyph] for glyph in group] if backwards else [list(group)[::-1]]:
            box = Box.around(glyph.cell for glyph in part)
            glyphs += [replace(part[0], spaced=edge - box.right > 0.12 * height), *part[1:]]
            edge = box.x
    return glyphs


def _line(run: list[_Glyph], vertical: bool, drawn: Pixels) -> Line | None:
    words: list[list[_Glyph]] = []
    for glyph in run:
        if glyph.spaced or not words:
            words.append([])
        words[-1].append(glyph)
    texts = ["".join(g.text for g in word if unicodedata.category(g.text) not in ("Cc", "Cs")) for word in words]
    worded = [index for index, text in enumerate(texts) if key_of(text).letters]
    if not worded:
        return None
    kept = slice(worded[0], worded[-1] + 1)
    box = Box.around(glyph.ink for word in words[kept] for glyph in word).rounded()
    if not (ink := find_ink(drawn, box, vertical=vertical, pad=1)):
        return None
    text = unicodedata.normalize("NFC", " ".join(texts[kept]))
    # Symbol fonts give their braces and arrows the codes of rare letters.
    optional = bool(MARKER.fullmatch(text)) or (len(text) == 1 and not text.isascii() and not is_unspaced(text))
    line = Line(text=text, box=box, vertical=vertical, colour=ink.colour, optional=optional)
    if len(worded) > 1 and MARKER.fullmatch(texts[worded[0]]):
        rest = Box.around(glyph.ink for word in words[worded[0] + 1 : kept.stop] for glyph in word).rounded()
        return line.replace(core=Core(start=len(texts[worded[0]]) + 1, stop=len(text), box=rest))
    return line


def false_fonts(lines: Sequence[tuple[int, Line]], drawn: Pixels) -> set[int]:
    """The fonts in which OCR is sure to read something else than the text layer says. Each line comes with its font."""
    by_font = defaultdict(list)
    for font, line in lines:
        if not line.vertical and len(letters(line.text)) in _LETTERS and not any(map(is_unreadable, line.text)):
            by_font[font].append(line)
    return {font for font, own in list(by_font.items())[:_FONTS] if _is_false(own[:_SAMPLES], drawn)}


def _is_false(samples: list[Line], drawn: Pixels) -> bool:
    """Whether OCR reads none of a font's lines as the text layer has it, and is sure of another text in one."""
    misread = False
    for line in samples:
        reading = read_line(drawn, line.box)
        said, shown = blurred(letters(line.text)), blurred(letters(reading.text))
        if fuzz.ratio(said, shown) >= TRUTH.pdf_font_likeness:
            return False
        misread |= reading.sureness >= TRUTH.ocr_legible and len(shown) >= _LETTERS.start
    return misread
