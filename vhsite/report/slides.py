"""Puts text, tables, bars and pictures on a slide, in the site's colours. Places are boxes in inches."""

from __future__ import annotations

import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pptx.dml.color import RGBColor
from pptx.enum.shapes import MSO_SHAPE
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.util import Inches, Length, Pt

from vhsite.report.figures import top_of
from vhsite.store.base import Box

PAPER, WASH, INK, SOFT, EDGE = "FBFAF7", "F1EFE9", "1C1F24", "5D626B", "C4C1B8"
BLUE, PALE_BLUE, ALARM, CAUTION, VIOLET = "1B5F9C", "A9C9E6", "AD3A00", "755400", "6A3B98"
SANS, SERIF = "Arial", "Georgia"
DOTS_PER_INCH = 220
_NO_TABLE_STYLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"


class Words(NamedTuple):
    text: str
    colour: str = INK
    bold: bool = False


def fitted(text: str, inches: float, points: float, lines: int = 1) -> str:
    """Text that fits, cut in the middle if it must be: names often differ only at their ends."""
    text = "".join(char for char in " ".join(text.split()) if char.isprintable())
    room = lines * inches * 72 / (0.54 * points)
    width = sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
    if width <= room:
        return text
    half = max(1, int(len(text) * (room - 2) / width / 2))
    return f"{text[:half]}…{text[-half:]}"


def _colour(code: str) -> Any:
    return RGBColor(*bytes.fromhex(code))  # type: ignore[no-untyped-call]


def _place(box: Box) -> list[Length]:
    return [Inches(side) for side in box]


def _write(frame: Any, words: Sequence[Words], points: float, align: PP_ALIGN, font: str = SANS) -> None:
    paragraph = frame.paragraphs[0]
    paragraph.alignment, paragraph.font.size = align, Pt(points)
    for part in words:
        run = paragraph.add_run()
        run.text, run.font.name, run.font.size, run.font.bold = part.text, font, Pt(points), part.bold
        run.font.color.rgb = _colour(part.colour)


def _fill(shape: Any, colour: str) -> None:
    shape.fill.solid()
    shape.fill.fore_color.rgb = _colour(colour)


def _bare(frame: Any, anchor: MSO_ANCHOR) -> Any:
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = 0
    frame.word_wrap, frame.auto_size, frame.vertical_anchor = True, MSO_AUTO_SIZE.NONE, anchor
    return frame


class Slide:
    def __init__(self, deck: Any, title: str, box: Box) -> None:
        slide = deck.slides.add_slide(deck.slide_layouts.get_by_name("Title Only"))
        _fill(slide.background, PAPER)
        self._shapes = slide.shapes
        heading = slide.shapes.title
        heading.left, heading.top, heading.width, heading.height = _place(box)
        frame = _bare(heading.text_frame, MSO_ANCHOR.MIDDLE)
        _write(frame, [Words(fitted(title, box.width, 26))], 26, PP_ALIGN.LEFT, SERIF)

    def text(self, box: Box, points: float, *words: Words, align: PP_ALIGN = PP_ALIGN.LEFT) -> None:
        _write(_bare(self._shapes.add_textbox(*_place(box)).text_frame, MSO_ANCHOR.TOP), words, points, align)

    def block(self, box: Box, colour: str, label: Words | None = None) -> None:
        shape = self._shapes.add_shape(MSO_SHAPE.RECTANGLE, *_place(box))
        _fill(shape, colour)
        shape.line.fill.background()
        # The default theme's style would add a shadow.
        shape.element.remove(shape.element.xpath("p:style")[0])
        if label:
            _write(_bare(shape.text_frame, MSO_ANCHOR.MIDDLE), [label], 11, PP_ALIGN.CENTER)

    def picture(self, box: Box, path: Path | None, description: str) -> None:
        """At the box's width, from its top. What does not fit below is cut off."""
        if path is None:
            return self.block(box, WASH, Words("No picture", SOFT))
        try:
            top = top_of(path, box.width * DOTS_PER_INCH, box.height * DOTS_PER_INCH)
        except OSError:
            return self.block(box, WASH, Words("The stored picture is damaged", ALARM))
        shape = self._shapes.add_picture(io.BytesIO(top), *_place(box)[:3])
        shape.line.color.rgb, shape.line.width = _colour(EDGE), Pt(0.5)
        shape.element.xpath(".//p:cNvPr")[0].set("descr", fitted(description, 20, 10))
        return None

    def table(
        self, box: Box, widths: Sequence[float], rows: Sequence[Sequence[Words]], points: float, left: int
    ) -> None:
        """The first row is the head. The first `left` columns are words; the rest are figures."""
        table = self._shapes.add_table(len(rows), len(widths), *_place(box)).table
        table._tbl.tblPr[0].text = _NO_TABLE_STYLE
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Inches(width)
        for number, row in enumerate(rows):
            for index, words in enumerate(row):
                cell, size = table.cell(number, index), points if number else min(points, 11)
                cell.margin_top = cell.margin_bottom = 0
                cell.vertical_anchor = MSO_ANCHOR.MIDDLE
                if number % 2:
                    _fill(cell, WASH)
                shown = words._replace(text=fitted(words.text, widths[index] - 0.1, size) or " ")
                _write(cell.text_frame, [shown], size, PP_ALIGN.LEFT if index < left else PP_ALIGN.RIGHT)
