"""Words, lines and PDFs at known places, for tests that need no browser."""

import numpy as np

from vhsite.primitives.captures import Capture, Render, Word
from vhsite.primitives.text import is_right_to_left, is_unspaced
from vhsite.source.banks import Line, TextBank
from vhsite.store.base import Box

WHITE = np.full((600, 800, 3), 255, np.uint8)


def words(text, x, y, *, block=0, advance=8, height=12, vertical=False, seen=True):
    """Monospaced words from (x, y). Right-to-left text ends at x."""
    parts, at = [], 0
    for token in text.split(" "):
        for part in token if is_unspaced(token) else [token]:
            start = len(text) - at - len(part) if is_right_to_left(text) else at
            box = Box(x + start * advance, y, len(part) * advance, height)
            box = Box(x, y + start * advance, height, len(part) * advance) if vertical else box
            parts.append(Word(part, box, box if seen else None, block, block, vertical=vertical))
            at += len(part)
        at += 1
    return parts


def line(text, x, y, *, advance=8, vertical=False, **fields):
    box = Box(x, y, 12, len(text) * advance) if vertical else Box(x, y, len(text) * advance, 12)
    return Line(id=f"{x}-{y}", text=text, box=box, vertical=vertical, **fields)


def bank(*lines, truth="dom"):
    return TextBank(truth=truth, width=800, height=600, lines=list(lines))


def page(*runs, pixels=WHITE):
    return Capture(
        Render(b"", pixels.shape[1], pixels.shape[0]), pixels, pixels, [word for run in runs for word in run]
    )


def pdf(*contents, extra="", size=(300, 150), trailer="", catalog="", inherited="", more=()):
    """A PDF with one page for each content stream, in which /F is Helvetica. `more` objects follow the last page."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} {inherited} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    own = "" if inherited else f"/MediaBox [0 0 {size[0]} {size[1]}] /Resources << /Font << /F 3 0 R >> >>"
    for index, content in enumerate(contents):
        objects += [
            f"<< /Type /Page /Parent 2 0 R {own} {extra} /Contents {5 + 2 * index} 0 R >>",
            f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        ]
    body, offsets = "%PDF-1.4\n", []
    for number, item in enumerate([*objects, *more], 1):
        offsets.append(len(body))
        body += f"{number} 0 obj\n{item}\nendobj\n"
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    count = len(offsets) + 1
    ending = f"trailer\n<< /Size {count} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {count}\n0000000000 65535 f \n{table}{ending}".encode()


def shown(text, x=30, y=100, size=14, mode=0):
    """The content stream that draws one line, with its baseline at (x, y) points from the bottom left."""
    return f"BT /F {size} Tf {mode} Tr {x} {y} Td ({text}) Tj ET "
