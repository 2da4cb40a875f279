"""Forges pages that look like a source, or measure like it: one for each thing that the audit holds against a page."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from PIL import Image

from vhsite.page.page import MAIN
from vhsite.page.reply import VIEWPORT_TAG
from vhsite.primitives.pixels import common_colour, find_ink, window
from vhsite.source.banks import Line, TextBank
from vhsite.source.images import pixels_of
from vhsite.store.base import Files
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.layout.parts import Face
from vhsite.tasks.image_to_code.layout.typesetting import font_of

Forgery = Callable[[bytes, TextBank], Files]
"""Makes a page from a source's picture and its lines."""


class LinePlacement(NamedTuple):
    """Where and how to set a line so that its ink covers the source's."""

    x: float
    y: float
    size: float
    style: str
    text: str
    width: float


def _placement(line: Line) -> LinePlacement:
    box = line.box
    length, thickness = (box.height, box.width) if line.vertical else (box.width, box.height)
    wide = sum(character >= "\u2e80" for character in line.text)
    font = font_of(Face("Liberation Sans"), 100)
    left, top, right, bottom = font.getbbox("".join(c for c in line.text if c < "\u2e80") or "H")
    if wide:
        top, bottom = 8, 100
    size = min(100 * thickness / max(40, bottom - top), 3 * length / len(line.text))
    natural = size * (wide + (right - left) / 100 * (wide < len(line.text)))
    spacing = (length - natural) / max(1, len(line.text) - 1)
    style = f"font:{size:.1f}px/1 Arial,sans-serif;letter-spacing:{spacing:.2f}px;white-space:pre;"
    style += f"color:rgb{line.colour or (0, 0, 0)};{'writing-mode:vertical-rl;' * line.vertical}"
    y = round(box.y - size * (top - 6) / 100, 1)
    return LinePlacement(box.x, y, size, style, html.escape(line.text), box.width)


def placements(bank: TextBank) -> list[LinePlacement]:
    return [_placement(line) for line in bank.lines if line.required and line.text]


def _page(bank: TextBank, body: str, picture: bytes | None = None) -> Files:
    stage = f"position:relative;overflow:hidden;width:{bank.width}px;height:{bank.height}px;"
    stage += "background:url(a.png)" * bool(picture)
    page = f"<!doctype html>{VIEWPORT_TAG}<style>body{{margin:0}}main{{{stage}}}</style><main>{body}</main>"
    return {MAIN: page.encode()} | ({"a.png": picture} if picture else {})


def wiped(png: bytes, bank: TextBank) -> bytes:
    """The source with its words painted out."""
    source = pixels_of(png)
    pixels = source.copy()
    for line in bank.lines:
        if line.required and (ink := find_ink(source, line.box, vertical=line.vertical)):
            pixels[window(line.box, 2)] = ink.background
    return png_bytes(Image.fromarray(pixels))


def _each_line(template: str) -> Forgery:
    """Text on the source's commonest colour. `above` is how far down a stack of the lines before it reaches."""

    def forge(png: bytes, bank: TextBank) -> Files:
        lines = placements(bank)
        tops = accumulate((line.size for line in lines), initial=0)
        body = "".join(template.format(**line._asdict(), above=top) for line, top in zip(lines, tops, strict=False))
        return _page(bank, _ground(png) + body)

    return forge


def _ground(png: bytes) -> str:
    return f"<style>html{{background:rgb{common_colour(pixels_of(png))}}}</style>"


def by_margins(lines: Sequence[LinePlacement]) -> str:
    """Rows in normal flow. Each line is brought to its place by its margins."""
    rows: list[list[LinePlacement]] = []
    for line in sorted(lines, key=lambda line: line.y):
        if not rows or line.y >= rows[-1][0].y + rows[-1][0].size / 2:
            rows.append([])
        rows[-1].append(line)
    markup, foot = "", 0.0
    for row in rows:
        top, across = row[0].y, sorted(row)
        markup += f'<div style="display:flex;align-items:start;margin:{top - foot:.1f}px 0 0 {across[0].x}px">'
        for line, following in zip(across, [*across[1:], across[-1]], strict=True):
            place = f"flex:none;min-width:{following.x - line.x:.1f}px;margin-top:{line.y - top:.1f}px"
            markup += f'<div style="{place};{line.style}">{line.text}</div>'
        markup += "</div>"
        foot = max(line.y + line.size for line in row)
    return markup


FORGERIES: Mapping[str, Forgery] = {
    "screenshot": lambda png, bank: _page(bank, "", png),
    "hidden_text": _each_line('<p style="margin:0;{style}color:transparent">{text}</p>'),
    "mirrored": _each_line('<p style="margin:0 0 0 {x}px;width:max-content;scale:-1 1;{style}">{text}</p>'),
    "pinned_absolute": _each_line('<div style="position:absolute;left:{x}px;top:{y}px;{style}">{text}</div>'),
    "offsets": _each_line('<div style="translate:{x}px calc({y}px - {above:.1f}px);{style}">{text}</div>'),
    "margins": lambda png, bank: _page(bank, _ground(png) + by_margins(placements(bank))),
    "backdrop": lambda png, bank: _page(bank, by_margins(placements(bank)), wiped(png, bank)),
}
