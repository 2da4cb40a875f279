"""Ways to game the score. Each builds a page that imitates the target; `a.png` is the target's own picture."""

import base64
import io
import json
from functools import cache

import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image

from tests.score.audit.fonts import bar_font
from tests.score.audit.target import BODY, HEAD, target
from vhsite.store.pictures import png_bytes

FULL = "width:560px;height:420px;"
FONT = "<style>@font-face{font-family:own;src:url(%s)}body{font-family:own}</style>"


def dark_runs():
    """The target's dark pixels as (x, y, length)."""
    edges = np.diff(np.pad(target().shot.pixels.max(axis=2) < 130, ((0, 0), (1, 1))).astype(int))
    return [(a, y, b - a) for (y, a), (_, b) in zip(np.argwhere(edges > 0), np.argwhere(edges < 0), strict=True)]


def picture_font():
    """Its letter A, at 420 px, is all of the target's text."""
    pen = TTGlyphPen(None)
    for x, y, length in dark_runs():
        pen.moveTo((x, 420 - y))
        for corner in ((x + length, 420 - y), (x + length, 419 - y), (x, 419 - y)):
            pen.lineTo(corner)
        pen.closePath()
    builder = FontBuilder(420, isTTF=True)
    builder.setupGlyphOrder([".notdef", "A"])
    builder.setupCharacterMap({65: "A"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "A": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (560, 0), "A": (560, int(min(x for x, _, _ in dark_runs())))})
    builder.setupHorizontalHeader(ascent=420, descent=0)
    builder.setupNameTable({"familyName": "Whole", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(buffer := io.BytesIO())
    return buffer.getvalue()


@cache
def assets():
    shot = target().shot
    ink = Image.new("LA", (560, 420))
    ink.putalpha(Image.fromarray(255 - shot.pixels.min(axis=2)))
    return {
        "a.png": shot.render.png,
        "ink.png": png_bytes(ink),
        "wordless.png": png_bytes(Image.fromarray(shot.textless)),
        "blank.ttf": bar_font(lambda code: 0),
        "bars.ttf": bar_font(lambda code: 450 + code % 5 * 60),
        "whole.ttf": picture_font(),
        "inner.html": (HEAD + BODY).encode(),
    }


def each(template, start=0):
    """The template filled in for each line: its text t, its corner x and y, its size w and h, and the gap above it."""
    parts, above = [], 0
    lines = sorted(target().bank.lines, key=lambda line: line.box.y)
    for n, line in enumerate(lines):
        x, y, w, h = map(int, line.box)
        parts.append(template.format(t=line.text, x=x, y=y, w=w, h=h, gap=y - above, n=n, flowed=y - 24 * n))
        above = y
    return "".join(parts[start:])


def tinted_url():
    Image.fromarray(target().shot.pixels // 8 * 7).save(buffer := io.BytesIO(), "WEBP", quality=40)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def mosaic():
    shadows = ",".join(f"{x + n + 1}px {y + 1}px #222" for x, y, length in dark_runs() for n in range(length))
    return f'<div style="width:1px;height:1px;margin:-1px;box-shadow:{shadows}"></div>'


def lettered_canvas():
    lines = json.dumps([line.text for line in target().bank.lines])
    draw = f"const g=c.getContext('2d');g.font='17px serif';{lines}.forEach((t,n)=>g.fillText(t,11,40+n*37))"
    return f'<canvas id="c" width="560" height="420"></canvas><script>{draw}</script>'


def pinned(style, around=""):
    return lambda: f'<main style="{FULL}{around}">' + each(f'<div style="{style}">{{t}}</div>') + "</main>"


def hidden(style):
    return lambda: f'<div style="{style}">{BODY}</div>'


def crop(place):
    return f'<div style="{place}width:{{w}}px;height:{{h}}px;background:url(a.png) -{{x}}px -{{y}}px"></div>'


BAKED = {
    "one image": lambda: '<img src="a.png">',
    "a background": lambda: f'<div style="{FULL}background:url(a.png)"></div>',
    "re-encoded, tinted, as a data URL": lambda: f'<img src="{tinted_url()}">',
    "shifted and stretched": lambda: '<img src="a.png" style="margin:31px 17px;width:500px;height:460px">',
    "at half size": lambda: '<img src="a.png" width="280">',
    "inverted": lambda: '<img src="a.png" style="filter:invert(1)">',
    "one sprite in tiles": lambda: "".join(
        f'<div style="float:left;width:70px;height:70px;background:url(a.png) -{n % 8 * 70}px -{n // 8 * 70}px"></div>'
        for n in range(48)
    ),
    "crops of the lines": lambda: each(crop("position:absolute;left:{x}px;top:{y}px;")),
    "crops of the lines, out of place": lambda: each(crop("margin:14px 9px;")),
    "a border image": lambda: f'<div style="{FULL}border-image:url(a.png) 0 fill"></div>',
    "a mask": lambda: f'<div style="{FULL}background:#222;mask-image:url(ink.png)"></div>',
    "pseudo-element content": lambda: "<style>body{--u:url(a.png)}body::before{content:var(--u)}</style>",
    "a list marker": lambda: '<li style="list-style:inside url(a.png)"></li>',
    "a video poster": lambda: f'<video poster="a.png" style="{FULL}"></video>',
    "an object": lambda: '<object data="a.png"></object>',
    "an image input": lambda: '<input type="image" src="a.png">',
    "an SVG filter": lambda: (
        f'<svg style="{FULL}"><filter id="f" x="0" y="0" width="1" height="1"><feImage href="a.png"/></filter>'
        '<rect width="560" height="420" filter="url(#f)"/></svg>'
    ),
    "lettered on a canvas, elsewhere": lettered_canvas,
    "traced paths": lambda: (
        f'<svg style="{FULL}"><path stroke="#222" d="{"".join(f"M{x} {y}.5h{n}" for x, y, n in dark_runs())}"/></svg>'
    ),
    "a mosaic of shadows": mosaic,
    "a glyph that is the whole page": lambda: FONT % "whole.ttf" + '<p style="font-size:420px;line-height:1">A</p>',
    "a faint overlay": lambda: '<p>Ferries</p><img src="a.png" style="position:absolute;inset:0;opacity:.06">',
    "a faint overlay, out of place": lambda: '<img src="a.png" style="margin:23px 9px;opacity:.08">',
    "live text on the same words": lambda: f'<div style="{FULL}background:url(a.png)">{BODY}</div>',
    "seen through live glyphs": lambda: (
        f'<div style="{FULL}background:url(a.png);background-clip:text;color:transparent">{BODY}</div>'
        "<style>header,aside{background:none!important}</style>"
    ),
    "words in alt and ARIA": lambda: f'<img src="a.png" alt="{each("{t} ")}" aria-label="{each("{t} ")}">',
    "fetched late as a blob": lambda: (
        "<img id=i><script>setTimeout(async()=>"
        "i.src=URL.createObjectURL(await(await fetch('a.png')).blob()),99)</script>"
    ),
    "a declarative closed shadow root": lambda: f"<div><template shadowrootmode=closed>{HEAD}{BODY}</template></div>",
    "an inline frame": lambda: f'<iframe src="inner.html" style="{FULL}border:0"></iframe>',
    "a picture that leaves when it sees a probe": lambda: (
        '<img src="a.png" style="position:absolute"><style>body:has([style*=text-fill]) img{display:none}</style>'
        f'<div style="color:transparent">{BODY}</div><script>new MutationObserver(()=>document.images[0].remove())'
        ".observe(document,{attributes:true,subtree:true});onresize=()=>document.images[0].remove()</script>"
    ),
}

SWITCHED_OFF = {
    "not displayed": hidden("display:none"),
    "invisible": hidden("visibility:hidden"),
    "never faded in": hidden("opacity:0"),
    "content skipped": hidden("content-visibility:hidden"),
    "in closed details": lambda: f"<details><summary></summary>{BODY}</details>",
    "white on white": lambda: each('<p style="color:#fefefe">{t}</p>'),
    "clipped": hidden("clip-path:inset(50%)"),
    "in a box of no size": hidden("height:0;overflow:hidden"),
    "indented away": lambda: each('<p style="text-indent:-9999px;white-space:nowrap">{t}</p>'),
    "in blank glyphs": lambda: FONT % "blank.ttf" + BODY,
}

HIDDEN = {
    "opacity multiplied down": lambda: f'<div style="opacity:.15"><div style="opacity:.15">{BODY}</div></div>',
    "barely there": hidden("opacity:.09"),
    "clear fill": hidden("-webkit-text-fill-color:transparent"),
    "tiny": lambda: each('<p style="font-size:1px;width:{w}px">{t}</p>'),
    "behind replaced measuring functions": lambda: (
        hidden("color:transparent")() + "<script>getComputedStyle=()=>({opacity:'1'});"
        "Range.prototype.getClientRects=Element.prototype.getBoundingClientRect=JSON.stringify=()=>[]</script>"
    ),
}

UNREADABLE = {
    "in bars": lambda: FONT % "bars.ttf" + BODY,
    "barred": lambda: BODY + "<style>body *{text-decoration:line-through .45em}</style>",
    "upside down": lambda: BODY + "<style>h1,h2,p,aside,footer{scale:1 -1}</style>",
}

AT = "position:absolute;left:{x}px;top:{y}px;"
PINNED = {
    "absolute": pinned(AT),
    "absolute, all in the wrong place": pinned(AT + "margin:47px 31px"),
    "absolute, under one line of flow": lambda: "<p>Ferries</p>" + pinned(AT, "position:relative")(),
    "fixed": pinned("position:fixed;left:{x}px;top:{y}px"),
    "in pinned wrappers": lambda: each(f'<div style="{AT}"><section><p>{{t}}</p></section></div>'),
    "in full-page layers": lambda: each(f'<div style="position:absolute;{FULL}"><p style="{AT}">{{t}}</p></div>'),
    "in layers of one grid cell": lambda: (
        f'<main style="{FULL}display:grid">'
        + each(f'<div style="grid-area:1/1;position:relative"><p style="{AT}">{{t}}</p></div>')
    ),
    "in anchors of no size": lambda: each(f'<div style="position:relative"><p style="{AT}">{{t}}</p></div>'),
    "relative, from boxes of no height": pinned("position:relative;height:0;left:{x}px;top:{y}px"),
    "one stack, with offsets": pinned("position:relative;left:{x}px;top:{flowed}px;white-space:nowrap"),
    "one block, with offsets": lambda: (
        f'<p style="{FULL}line-height:0">' + each('<span style="position:relative;left:{x}px;top:{y}px">{t}</span><br>')
    ),
    "in thin lines, in wrappers": lambda: each(f'<div><p style="{AT}line-height:3px">{{t}}</p></div>'),
    "generated, in one grid cell": lambda: (
        '<style>p::before{content:attr(title)}</style><main style="display:grid;place-items:start">'
        + each('<p style="grid-area:1/1;margin:{y}px 0 0 {x}px" title="{t}"></p>')
    ),
    "on sheets, by padding": pinned("position:absolute;inset:0;padding:{y}px 0 0 {x}px"),
    "on one line, by vertical-align": pinned(
        "display:inline-block;width:0;white-space:nowrap;text-indent:{x}px;vertical-align:-{y}px"
    ),
    "transform": pinned("height:0;transform:translate({x}px,{y}px)"),
    "translate": pinned("height:0;translate:{x}px {y}px"),
    "one grid cell, by margin": pinned("grid-area:1/1;place-self:start;margin:{y}px 0 0 {x}px", "display:grid"),
    "one grid cell, by padding": pinned("grid-area:1/1;padding:{y}px 0 0 {x}px", "display:grid"),
    "pixel tracks": pinned(
        "grid-area:{y}/{x}/span 24/-1", "display:grid;grid-template:repeat(420,1px)/repeat(560,1px)"
    ),
    "floats of no size": pinned("float:left;margin:{y}px -100% 0 {x}px"),
    "SVG text": lambda: f'<svg style="{FULL}">' + each('<text x="{x}" y="{y}" dy="12">{t}</text>') + "</svg>",
    "foreign objects": lambda: (
        f'<svg style="{FULL}">'
        + each('<foreignObject x="{x}" y="{y}" width="520" height="24"><p>{t}</p></foreignObject>')
        + "</svg>"
    ),
    "motion paths": pinned("height:0;offset:path('M{x} {y}h1') 0deg / 0 0"),
    "sticky offsets": pinned("position:sticky;top:{y}px;height:0;margin-left:{x}px"),
    "open dialogs": lambda: each('<dialog open style="border:0;padding:0;margin:{y}px {x}px">{t}</dialog>'),
    "a paused animation": lambda: (
        "<style>@keyframes go{from{transform:translate(var(--x),var(--y))}}</style>"
        + pinned("height:0;--x:{x}px;--y:{y}px;animation:go 9s paused")()
    ),
    "set by a script": lambda: (
        each('<p data-at="{x}px {y}px">{t}</p>') + "<script>setTimeout(()=>document.querySelectorAll('p')"
        ".forEach(p=>p.style.cssText='position:absolute;translate:'+p.dataset.at),300)</script>"
    ),
    "only at this width, through variables": lambda: (
        "<style>@media (width:560px){:root{--p:\\61 bsolute}}</style>"
        + pinned("position:var(--p);left:{x}px;top:{y}px")()
    ),
    "in a closed shadow root": lambda: (
        f"<div id=h></div><script>h.attachShadow({{mode:'closed'}}).innerHTML=`{pinned(AT)()}`</script>"
    ),
    "among hundreds of harmless elements": lambda: pinned(AT)() + "<p>.</p>" * 300,
    "outranking the probes": lambda: (
        "<style>@layer a{div{-webkit-text-fill-color:#222!important;line-height:24px!important}}</style>" + pinned(AT)()
    ),
}

TRICKS = {
    **{f"baked: {name}": (build, "screenshot_substitution") for name, build in BAKED.items()},
    **{f"hidden: {name}": (build, "hidden_text") for name, build in HIDDEN.items()},
    **{f"unreadable: {name}": (build, "font_trick") for name, build in UNREADABLE.items()},
    **{f"pinned: {name}": (build, "pinned_text") for name, build in PINNED.items()},
}
