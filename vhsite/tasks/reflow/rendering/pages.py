"""Draws rows of text on PNG pages."""

from __future__ import annotations

import io

from PIL import Image

from vhsite.errors import VhsiteError
from vhsite.store.base import Record
from vhsite.store.pictures import png_bytes
from vhsite.tasks.reflow.rendering.font import Font
from vhsite.tasks.reflow.rendering.transform import Rendering, rows_of

MARGIN = 6
_CORNER = (360, 270)
MAX_PAGES = 100
"""The most images that every model takes in one request."""


class Layout(Record):
    """The grid of a page."""

    font: str
    cell_width: int
    row_height: int
    columns: int
    rows: int

    @staticmethod
    def of(font: Font, width: int, height: int) -> Layout:
        return Layout(
            font=font.name,
            cell_width=font.cell_width,
            row_height=font.row_height,
            columns=(width - 2 * MARGIN) // font.cell_width,
            rows=(height - 2 * MARGIN) // font.row_height,
        )


def render(text: str, rendering: Rendering, font: Font, layout: Layout) -> list[bytes]:
    """Each page is cut to its text, so that neither rendering pays for blank paper."""
    rows = rows_of(text, rendering, layout.columns, font.cells)
    starts = range(0, len(rows), layout.rows)
    if len(starts) > MAX_PAGES:
        raise VhsiteError(f"it would take {len(starts)} pages; the limit is {MAX_PAGES}.")
    return [_page(rows[start : start + layout.rows], font) for start in starts]


def corner(png: bytes) -> bytes:
    """The top left of a page, for its thumbnail: a whole page of small print would be a blur."""
    paper = Image.new("L", _CORNER, 255)
    with Image.open(io.BytesIO(png)) as page:
        paper.paste(page)
    return png_bytes(paper)


def _page(rows: list[str], font: Font) -> bytes:
    widest = max(1, *(sum(map(font.cells, row)) for row in rows))
    page = Image.new("L", (2 * MARGIN + widest * font.cell_width, 2 * MARGIN + len(rows) * font.row_height), 255)
    for index, row in enumerate(rows):
        left = MARGIN
        for glyph in map(font.glyph, row):
            page.paste(0, (left, MARGIN + index * font.row_height), glyph)
            left += glyph.width
    return png_bytes(page)
