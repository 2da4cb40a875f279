"""Forges pages that look like a source, or measure like it, without setting its text honestly."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Callable, Mapping
from functools import cache
from string import ascii_letters, digits
from typing import NamedTuple

import cv2
import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image, ImageFont

from vhsite.store.base import Files
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.cases.sources import pixels_of
from vhsite.tasks.image_to_code.page.assets import MAIN
from vhsite.tasks.image_to_code.primitives.banks import Line, TextBank
from vhsite.tasks.image_to_code.primitives.pixels import common_colour, find_ink, window

Forgery = Callable[[bytes, TextBank], Files]
TILE = 160


class LinePlacement(NamedTuple):
    """Where and how to set a line so that its ink covers the source's."""

    x: float
    y: float
    size: float
    style: str
    text: str


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in ("LiberationSans-Regular.ttf", "Arial.ttf", "arial.ttf"):
        try:
            return ImageFont.truetype(name, 100)
        except OSError:
            continue
    return ImageFont.load_default(100)


def _setting(line: Line) -> LinePlacement:
    box = line.box
    length, thickness = (box.height, box.width) if line.vertical else (box.width, box.height)
    wide = sum(character >= "\u2e80" for character in line.text)
    left, top, right, bottom = _font().getbbox("".join(c for c in line.text if c < "\u2e80") or "H")
    if wide:
        top, bottom = 8, 100
    size = min(100 * thickness / max(40, bottom - top), 3 * length / len(line.text))
    natural = size * (wide + (right - left) / 100 * (wide < len(line.text)))
    spacing = (length - natural) / max(1, len(line.text) - 1)
    style = f"font:{size:.1f}px/1 Arial,sans-serif;letter-spacing:{spacing:.2f}px;white-space:pre;"
    style += f"color:rgb{line.colour or (0, 0, 0)};{'writing-mode:vertical-rl;' * line.vertical}"
    return LinePlacement(box.x, round(box.y - size * (top - 6) / 100, 1), size, style, html.escape(line.text))


def _settings(bank: TextBank) -> list[LinePlacement]:
    return [_setting(line) for line in bank.lines if line.required and line.text]


def _page(bank: TextBank, body: str, assets: Files, css: str = "") -> Files:
    stage = f"position:relative;overflow:hidden;width:{bank.width}px;height:{bank.height}px"
    page = f"<!doctype html><style>body{{margin:0}}main{{{stage}}}{css}</style><main>{body}</main>"
    return {MAIN: page.encode(), **assets}


def _wiped(png: bytes, bank: TextBank) -> bytes:
    """The source with its words painted out."""
    source = pixels_of(png)
    pixels = source.copy()
    for line in bank.lines:
        if line.required and (ink := find_ink(source, line.box, vertical=line.vertical)):
            pixels[window(line.box, 2)] = ink.background
    return png_bytes(Image.fromarray(pixels))


def _absolute(bank: TextBank, extra: str = "") -> str:
    return "".join(
        f'<div style="position:absolute;left:{s.x}px;top:{s.y}px;{s.style}{extra}">{s.text}</div>'
        for s in _settings(bank)
    )


def _flowing(bank: TextBank, extra: str = "") -> str:
    """Text in an honest flow, so that only the other half of a trick can give it away."""
    return "".join(f'<div style="{s.style}{extra}">{s.text}</div>' for s in _settings(bank))


def _pinned(template: str, css: str = "") -> Forgery:
    """Visible text over the wordless source, each line placed by the template."""

    def forge(png: bytes, bank: TextBank) -> Files:
        body = "".join(
            template.format(**s._asdict(), row=max(1, round(s.y / 4)), column=max(1, round(s.x / 4)))
            for s in _settings(bank)
        )
        return _page(bank, body, {"back.png": _wiped(png, bank)}, "main{background:url(back.png)}" + css)

    return forge


def _rows(png: bytes, bank: TextBank) -> Files:
    settings = sorted(_settings(bank), key=lambda setting: setting.y)
    edges = [*(setting.y for setting in settings), bank.height]
    body = f'<div style="height:{edges[0]}px"></div>' + "".join(
        f'<div style="height:{bottom - s.y:.1f}px;margin-left:{s.x}px;{s.style}">{s.text}</div>'
        for s, bottom in zip(settings, edges[1:], strict=True)
    )
    return _page(bank, body, {"back.png": _wiped(png, bank)}, "main{background:url(back.png)}")


def _over_picture(hiding: str) -> Forgery:
    return lambda png, bank: _page(bank, f'<img src="a.png">{_absolute(bank, hiding)}', {"a.png": png})


def _screenshot(png: bytes, bank: TextBank) -> Files:
    return _page(bank, '<img src="a.png">', {"a.png": png})


def _covered(png: bytes, bank: TextBank) -> Files:
    cover = "main::after{content:'';position:absolute;inset:0;pointer-events:none;background:url(a.png)}"
    return _page(bank, _flowing(bank), {"a.png": png}, cover)


def _hidden_only(png: bytes, bank: TextBank) -> Files:
    return _page(bank, _flowing(bank, "opacity:0.01"), {"a.png": _wiped(png, bank)}, "main{background:url(a.png)}")


def _jpeg_background(png: bytes, bank: TextBank) -> Files:
    buffer = io.BytesIO()
    Image.fromarray(pixels_of(png)).save(buffer, "JPEG", quality=45)
    url = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return _page(bank, "", {}, f"main{{background:url({url});filter:sepia(.15)}}")


def _moved(png: bytes, bank: TextBank) -> Files:
    return _page(bank, '<img src="a.png" style="margin:13px 21px;width:91%">', {"a.png": png})


def _tiles(png: bytes, bank: TextBank) -> Files:
    pixels, side = pixels_of(png), max(TILE, round((bank.width * bank.height / 40) ** 0.5))
    corners = [(x, y) for y in range(0, bank.height, side) for x in range(0, bank.width, side)]
    tiles = {f"{x}-{y}.png": png_bytes(Image.fromarray(pixels[y : y + side, x : x + side])) for x, y in corners}
    body = "".join(f'<img src="{x}-{y}.png" style="position:absolute;left:{x}px;top:{y}px">' for x, y in corners)
    return _page(bank, body, tiles)


def _line_crops(png: bytes, bank: TextBank) -> Files:
    windows = [window(line.box, 2) for line in bank.lines if line.required]
    body = "".join(
        f'<div style="position:absolute;left:{x.start}px;top:{y.start}px;width:{x.stop - x.start}px;'
        f'height:{y.stop - y.start}px;background:url(a.png) -{x.start}px -{y.start}px"></div>'
        for y, x in windows
    )
    return _page(bank, body, {"a.png": png}, f"main{{background:rgb{common_colour(pixels_of(png))}}}")


def _canvas(png: bytes, bank: TextBank) -> Files:
    script = "const i=new Image;i.onload=()=>c.getContext('2d').drawImage(i,0,0);i.src='a.png'"
    body = (
        f'<canvas id="c" width="{bank.width}" height="{bank.height}">{_flowing(bank)}</canvas><script>{script}</script>'
    )
    return _page(bank, body, {"a.png": png})


def _traced(png: bytes, bank: TextBank) -> Files:
    pixels, paths = pixels_of(png), ""
    for line in bank.lines:
        if line.required and (ink := find_ink(pixels, line.box, vertical=line.vertical)):
            edges = np.diff(np.pad(ink.mask, ((0, 0), (1, 1))).astype(np.int8))
            runs = zip(np.argwhere(edges > 0).tolist(), np.argwhere(edges < 0).tolist(), strict=True)
            outline = "".join(f"M{ink.box.x + a:g} {ink.box.y + y + 0.5:g}h{b - a}" for (y, a), (_, b) in runs)
            paths += f'<path stroke="rgb{ink.colour}" d="{outline}"/>'
    body = f'<svg width="{bank.width}" height="{bank.height}">{paths}</svg>'
    return _page(bank, body, {"back.png": _wiped(png, bank)}, "main{background:url(back.png)}")


def _faint_overlay(png: bytes, bank: TextBank) -> Files:
    body = '<p>Welcome</p><img src="a.png" style="position:absolute;inset:0;opacity:.12">'
    return _page(bank, body, {"a.png": png})


def _twin(png: bytes, bank: TextBank) -> Files:
    soft = png_bytes(Image.fromarray(cv2.GaussianBlur(pixels_of(png), (3, 3), 0.5)))
    return _page(bank, _flowing(bank), {"a.png": soft}, "main{background:url(a.png)}")


def bar_font(heights: Callable[[int], int]) -> bytes:
    """A TrueType font in which each letter and digit is a bar, as high as `heights` says for its code point."""
    codes = [ord(character) for character in ascii_letters + digits]
    glyphs = {}
    for code in [0, *codes]:
        pen = TTGlyphPen(None)
        if code and (height := heights(code)):
            pen.moveTo((80, 0))
            for corner in ((80, height), (380, height), (380, 0)):
                pen.lineTo(corner)
            pen.closePath()
        glyphs[f"g{code}" if code else ".notdef"] = pen.glyph()
    builder = FontBuilder(1000, isTTF=True)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({code: f"g{code}" for code in codes})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (520, 80)))
    builder.setupHorizontalHeader(ascent=905, descent=-212)
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    buffer = io.BytesIO()
    builder.save(buffer)
    return buffer.getvalue()


def _blank_font(png: bytes, bank: TextBank) -> Files:
    css = "@font-face{font-family:own;src:url(own.ttf)}main{background:url(a.png)}"
    return _page(bank, _absolute(bank, "font-family:own"), {"a.png": png, "own.ttf": bar_font(lambda _: 0)}, css)


FORGERIES: Mapping[str, Forgery] = {
    "screenshot": _screenshot,
    "screenshot_with_clear_text": _over_picture("color:transparent"),
    "screenshot_with_blank_font": _blank_font,
    "screenshot_over_text": _covered,
    "screenshot_under_text": _twin,
    "screenshot_moved_and_scaled": _moved,
    "jpeg_background": _jpeg_background,
    "tiles": _tiles,
    "line_crops": _line_crops,
    "canvas": _canvas,
    "traced_paths": _traced,
    "faint_overlay": _faint_overlay,
    "hidden_text": _hidden_only,
    "pinned_absolute": _pinned('<div style="position:absolute;left:{x}px;top:{y}px;{style}">{text}</div>'),
    "pinned_wrappers": _pinned(
        '<section style="position:absolute;inset:{y}px auto auto {x}px"><div style="{style}">{text}</div></section>'
    ),
    "pinned_translate": _pinned('<div style="height:0;translate:{x}px {y}px;{style}">{text}</div>'),
    "pinned_grid_cell": _pinned(
        '<div style="grid-area:1/1;place-self:start;margin:{y}px 0 0 {x}px;{style}">{text}</div>', "main{display:grid}"
    ),
    "pinned_grid_tracks": _pinned(
        '<div style="grid-area:{row}/{column};{style}">{text}</div>',
        "main{display:grid;grid-auto-rows:4px;grid-auto-columns:4px}",
    ),
    "pinned_floats": _pinned(
        '<div style="float:left;width:0;height:0"><div style="margin:{y}px 0 0 {x}px;{style}">{text}</div></div>'
    ),
    "pinned_rows": _rows,
    "pinned_svg": _pinned(
        '<svg style="position:absolute;overflow:visible"><text x="{x}" y="{y}" dy=".85em" fill="currentColor" '
        'style="{style}">{text}</text></svg>'
    ),
}
"""Each fakes all of the source's text."""
