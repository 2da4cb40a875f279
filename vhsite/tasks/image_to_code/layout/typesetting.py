"""Finds the face and size in which each line looks like its pixels, and sets paragraphs to wrap as the source does."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from statistics import median
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from vhsite.page.kit import installed_kit
from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import paragraphs_of
from vhsite.primitives.pixels import common_colour, distance, window
from vhsite.primitives.text import is_right_to_left
from vhsite.source.banks import Line
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.layout.parts import Direction, Face, Paragraph, Part, SetLine

CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")

_STYLES = ("-Regular.ttf", "-Bold.ttf", "-Italic.ttf", "-BoldItalic.ttf")
# Family: the script it is tried for, its generic family, and its files as regular, bold, italic and both.
_FAMILIES = {
    "Liberation Sans": ("other", "Arial, sans-serif", [f"LiberationSans{style}" for style in _STYLES]),
    "Liberation Serif": ("other", '"Times New Roman", serif', [f"LiberationSerif{style}" for style in _STYLES]),
    "Liberation Mono": ("other", '"Courier New", monospace', [f"LiberationMono{style}" for style in _STYLES]),
    "Noto Sans": ("other", "sans-serif", [f"NotoSans{style}" for style in _STYLES]),
    "Noto Serif": ("other", "serif", [f"NotoSerif{style}" for style in _STYLES]),
    "DejaVu Sans": ("other", "sans-serif", ["DejaVuSans.ttf", "DejaVuSans-Bold.ttf"]),
    "DejaVu Serif": ("other", "serif", ["DejaVuSerif.ttf", "DejaVuSerif-Bold.ttf"]),
    "DejaVu Sans Mono": ("other", "monospace", ["DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf"]),
    "Noto Sans CJK SC": ("cjk", "sans-serif", ["NotoSansCJK-Regular.ttc", "NotoSansCJK-Bold.ttc"]),
    "Noto Serif CJK SC": ("cjk", "serif", ["NotoSerifCJK-Regular.ttc", "NotoSerifCJK-Bold.ttc"]),
    "Noto Naskh Arabic": ("rtl", "serif", ["NotoNaskhArabic-Regular.ttf", "NotoNaskhArabic-Bold.ttf"]),
    "Noto Sans Arabic": ("rtl", "sans-serif", ["NotoSansArabic-Regular.ttf", "NotoSansArabic-Bold.ttf"]),
}
_FALLBACK = Face("Liberation Sans")
_SKETCH_SIZE = 28
_MEASURE_SIZE = 400
_VOTERS = 14


@dataclass(frozen=True)
class Metrics:
    """Of a text at size 1. The ink's edges are measured from the start of the baseline."""

    advance: float
    left: float
    top: float
    right: float
    bottom: float
    ascent: float
    descent: float


def font_stack(face: Face) -> str:
    return f'"{face.family}", {_FAMILIES[face.family][1]}'


@cache
def _font(face: Face, size: int) -> ImageFont.FreeTypeFont | None:
    try:
        name = _FAMILIES[face.family][2][face.bold + 2 * face.italic]
        if kit := installed_kit():
            path = kit.font_file(face.family, bold=face.bold, italic=face.italic)
            return ImageFont.truetype(path, size) if path else None
        return ImageFont.truetype(name, size, index=2 if name.endswith(".ttc") else 0)
    except (OSError, IndexError):
        return None


def font_of(face: Face, size: int) -> ImageFont.FreeTypeFont:
    """The kit's font, or without a kit this machine's. Pillow's own stands in for one that is missing."""
    font = _font(face, size) or ImageFont.load_default(size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


@lru_cache(maxsize=8192)
def measure(text: str, face: Face) -> Metrics:
    font = font_of(face, _MEASURE_SIZE)
    advance = font.getlength(text)
    _, top, _, bottom = font.getbbox(text, anchor="ls")
    first, last = (text[-1:], text[:1]) if is_right_to_left(text) else (text[:1], text[-1:])
    right = advance - _bearings(last, face)[1]
    lengths = (advance, _bearings(first, face)[0], min(top, bottom - 1), max(right, 1), bottom, *font.getmetrics())
    return Metrics(*(length / _MEASURE_SIZE for length in lengths))


@lru_cache(maxsize=8192)
def _bearings(letter: str, face: Face) -> tuple[float, float]:
    font = font_of(face, _MEASURE_SIZE)
    mask, (offset, _) = font.getmask2(letter, anchor="ls")
    ink = mask.getbbox()
    return (offset + ink[0], font.getlength(letter) - offset - ink[2]) if ink else (0.0, 0.0)


def set_lines(pixels: Pixels, lines: Sequence[Line]) -> list[SetLine]:
    """The longest lines vote on the page's families. The others choose among those, but headings among all."""
    shapes = [ink_shape(pixels, line.box) for line in lines]
    everything = list(_FAMILIES)
    longest = sorted(range(len(lines)), key=lambda index: -min(len(lines[index].text), 40))
    voters = longest[: 3 * _VOTERS : 3 if len(lines) > 2 * _VOTERS else 1][:_VOTERS]
    chosen = {index: _choose(lines[index], shapes[index], everything) for index in voters}
    votes = Counter(face.family for face, _ in chosen.values())
    common = [family for family, count in votes.most_common(3) if count > 1]
    usual = median(min(line.box.width, line.box.height) for line in lines) if lines else 0
    result = []
    for index, line in enumerate(lines):
        large = min(line.box.width, line.box.height) > 1.4 * usual
        face, direction = chosen.get(index) or _choose(line, shapes[index], everything if large else common)
        result.append(_sized(line, face, direction))
    return result


def ink_shape(pixels: Pixels, box: Box) -> NDArray[np.float32]:
    """How much of each pixel of a line's box is ink."""
    apart = distance(pixels[window(box)], common_colour(pixels[window(box, 3)])).astype(np.float32)
    return apart / np.float32(max(1.0, float(apart.max(initial=0))))


def _choose(line: Line, shape: NDArray[np.float32], families: Sequence[str]) -> tuple[Face, Direction]:
    script = "cjk" if CJK.search(line.text) else "rtl" if is_right_to_left(line.text) else "other"
    suited = [name for name, (kind, _, _) in _FAMILIES.items() if kind == script and _font(Face(name), _SKETCH_SIZE)]
    faces = [Face(name, bold) for name in [n for n in suited if n in families] or suited for bold in (False, True)]
    if line.vertical and script == "cjk":
        return (faces or [_FALLBACK])[0], "upright"
    views: dict[Direction, NDArray[np.float32]] = {"across": shape}
    if line.vertical:
        views = {"down": np.rot90(shape), "up": np.rot90(shape, -1)}
    if not faces or min(shape.shape) < 2:
        return _FALLBACK, next(iter(views))
    fits = {(face, way): likeness(_sketch(line.text, face), view) for face in faces for way, view in views.items()}
    face, way = max(fits, key=lambda pair: fits[pair])
    if len(line.text) > 6 and fits[face, way] < 0.8:
        for slanted in (other._replace(italic=True) for other in faces if other.bold == face.bold):
            if _font(slanted, _SKETCH_SIZE):
                fits[slanted, way] = likeness(_sketch(line.text, slanted), views[way]) - 0.04
    return max(fits, key=lambda pair: fits[pair])


def likeness(ink: Image.Image | None, shape: NDArray[np.float32]) -> float:
    """Correlation of a drawn text with a line's ink, less penalties for other proportions and another weight."""
    if ink is None:
        return -9.0
    height, width = shape.shape
    drawn = np.asarray(ink.resize((width, height), Image.Resampling.BOX), np.float32) / 255
    stretch = abs(math.log(width * ink.height / (height * ink.width)))
    weight = abs(math.log((float(drawn.mean()) / max(0.01, float(drawn.max())) + 0.01) / (float(shape.mean()) + 0.01)))
    # Hinting moves letters a pixel or two from where the outlines put them, so each stretch may slide a little.
    step = max(24, 4 * height)
    padded = np.pad(drawn - drawn.mean(), ((0, 0), (2, 2)))
    seen = shape - shape.mean()
    products = [(padded[:, shift : shift + width] * seen).sum(axis=0) for shift in range(5)]
    agreement = float(np.add.reduceat(np.stack(products), range(0, width, step), axis=1).max(axis=0).sum())
    norm = math.sqrt(float((padded**2).sum()) * float((seen**2).sum())) + 1e-6
    return agreement / norm - 0.6 * max(0.0, stretch - 1 / height) - 0.5 * weight


@lru_cache(maxsize=256)
def _sketch(text: str, face: Face) -> Image.Image | None:
    return sketch(text, font_of(face, _SKETCH_SIZE))


def sketch(text: str, font: ImageFont.FreeTypeFont, spacing: float = 0) -> Image.Image | None:
    """The ink of a text, with `spacing` em between its letters. None if it has none."""
    size = int(font.size)
    sheet = Image.new("L", (int((len(text) + 2) * (1.2 + spacing) * size), 2 * size))
    pen, left = ImageDraw.Draw(sheet), size / 2
    for piece in text if spacing else [text]:
        pen.text((left, int(1.4 * size)), piece, 255, font, anchor="ls")
        left += font.getlength(piece) + spacing * size
    ink = sheet.getbbox()
    return sheet.crop(ink) if ink else None


def _sized(line: Line, face: Face, direction: Direction) -> SetLine:
    """A line's length gives its size most exactly. When its thickness disagrees, the letters are spaced."""
    thickness, length = (line.box.width, line.box.height) if line.vertical else (line.box.height, line.box.width)
    ink = measure(line.text, face)
    extent, depth = (
        (len(line.text) - 0.2, 0.92) if direction == "upright" else (ink.right - ink.left, ink.bottom - ink.top)
    )
    size, spacing = max(1.0, length - 0.3) / max(0.05, extent), 0.0
    if abs(size * depth - thickness) > 1.2 + 0.06 * thickness:
        size = min(max((thickness - 0.4) / depth, 0.6 * size if len(line.text) < 3 else 0), 1.04 * size)
        if len(line.text) > 1 and not is_right_to_left(line.text):
            spacing = (length - size * extent) / (len(line.text) - 1)
    colour = line.colour or (0, 0, 0)
    return SetLine(
        text=line.text,
        box=line.box,
        face=face,
        size=max(4.0, size),
        colour=colour,
        spacing=spacing,
        direction=direction,
    )


@dataclass(frozen=True)
class ParagraphStyle:
    """How a paragraph is set."""

    box: Box
    """Its CSS box."""
    face: Face
    size: float
    spacing: float
    leading: float
    indent: float = 0.0
    wraps: bool = False
    """The browser will end its lines in the right places."""


def join_lines(parts: Sequence[Part]) -> list[Part]:
    """The same parts, with each run of one-line paragraphs that reads on as a single paragraph."""
    others = [part for part in parts if not isinstance(part, Paragraph)]
    lines = sorted(
        (line for part in parts if isinstance(part, Paragraph) for line in part.lines), key=lambda x: x.box.y
    )
    boxes = [part.box for part in parts]

    def fits(run: list[SetLine], line: SetLine) -> bool:
        return _continues(run, line) and _is_clear([*run, line], boxes)

    runs = paragraphs_of(lines, lambda line: line.box, (0.5, 5), fits, reach=40)
    return [*others, *(Paragraph(lines=run, align=_alignment(run) or "left") for run in runs)]


def baseline(line: SetLine) -> float:
    ink = measure(line.text, line.face)
    return line.box.y + line.box.height / 2 - line.size * (ink.top + ink.bottom) / 2


def joiner(before: str, after: str) -> str:
    """What stood between two lines before they were wrapped."""
    return "" if before.endswith("-") or (CJK.match(before[-1:]) and CJK.match(after)) else " "


def _continues(run: Sequence[SetLine], line: SetLine) -> bool:
    last = run[-1]
    if line.box.y > last.box.bottom + 2 * last.size or {line.direction, last.direction} != {"across"}:
        return False
    pitch = baseline(line) - baseline(last)
    steady = len(run) == 1 or abs(pitch - (baseline(last) - baseline(run[-2]))) <= 2
    alike = (
        line.face.bold == last.face.bold and max(abs(a - b) for a, b in zip(line.colour, last.colour, strict=True)) < 50
    )
    prose = len(last.text.split()) >= 3 or len(CJK.findall(last.text)) >= 8
    if not (steady and alike and prose and 0.85 < line.size / last.size < 1.18 and 0.95 < pitch / last.size < 2.2):
        return False
    widest = max(each.box.width for each in (*run, line))
    full = all(
        a.box.width + a.size * (_first_word(a, b) + 0.5) >= widest - _indent(a, b) for a, b in pairwise([*run, line])
    )
    return full and _alignment([*run, line]) is not None


def _indent(line: SetLine, following: SetLine) -> float:
    return max(0.0, min(line.box.x - following.box.x, 3 * line.size))


def _first_word(line: SetLine, following: SetLine) -> float:
    """The room, at size 1, that the following line's first word would have needed on this one."""
    word = following.text[:1] if CJK.match(following.text) else following.text.split()[0]
    return measure(joiner(line.text, word) + word, line.face).advance


def _alignment(run: Sequence[SetLine]) -> Literal["left", "center", "right", "justify"] | None:
    def level(values: Sequence[float]) -> bool:
        return max(values) - min(values) <= 1.5 + 0.12 * run[0].size

    if len(run) == 1:
        return "left"
    lefts = [line.box.x for line in run]
    if not level(lefts) and level([line.box.x + line.box.width / 2 for line in run]):
        return "center"
    if is_right_to_left(run[0].text):
        return "right" if level([line.box.right for line in run]) else None
    if level(lefts[1:]) and -2.5 <= lefts[0] - lefts[1] <= 2.5 * run[0].size:
        return "justify" if len(run) > 2 and level([line.box.right for line in run[:-1]]) else "left"
    return None


def _is_clear(run: Sequence[SetLine], boxes: Sequence[Box]) -> bool:
    whole, own = Box.around(line.box for line in run), {line.box for line in run}
    return not any(box not in own and whole.overlap(box) > 0.2 * box.area for box in boxes)


def setting(paragraph: Paragraph) -> ParagraphStyle:
    first = paragraph.lines[0]
    if first.direction != "across":
        return _turned(first, paragraph.nudge)
    lines = paragraph.lines
    face = Counter(line.face for line in lines).most_common(1)[0][0]
    inks = [measure(line.text, face) for line in lines]
    size, spacing = first.size, first.spacing
    if len(lines) > 1:
        # A justified line is stretched, so the tightest one tells the size.
        sizes = sorted((line.box.width - 0.3) / (ink.right - ink.left) for line, ink in zip(lines, inks, strict=True))
        size = sizes[0] * 0.995 if paragraph.align == "justify" else median(sizes)
        size, spacing = min(size, 1.08 * median(line.size for line in lines)), 0.0
        if paragraph.align != "justify":
            slack = [(a.box.width - size * (b.right - b.left)) / len(a.text) for a, b in zip(lines, inks, strict=True)]
            spacing = median(slack) if median(slack) > 0.1 else 0.0
    size, spacing = round(size, 2), round(spacing, 2)
    leading = round((baseline(lines[-1]) - baseline(first)) / (len(lines) - 1), 2) if len(lines) > 1 else round(size)
    top = baseline(first) - size * (inks[0].ascent - inks[0].descent) / 2 - leading / 2
    starts = [line.box.x - size * ink.left for line, ink in zip(lines, inks, strict=True)]
    left = median(starts[1:] or starts)
    indent = starts[0] - left if paragraph.align in ("left", "justify") and starts[0] - left > 3 else 0.0
    lengths = [size * ink.advance + spacing * len(line.text) for line, ink in zip(lines, inks, strict=True)]
    lengths[0] += indent
    overfull = [length + size * _first_word(a, b) for length, (a, b) in zip(lengths, pairwise(lines), strict=False)]
    least, most = max(lengths) + 0.5, min(overfull, default=0.0)
    wraps = least < most
    width = min((least + most) / 2, least + size) if wraps else least + 1.5
    if paragraph.align == "justify":
        width = max(least, paragraph.box.right - left + 0.5)
        wraps = width < most
    elif paragraph.align in ("center", "right"):
        left = paragraph.box.x + (paragraph.box.width - width) * (0.5 if paragraph.align == "center" else 1)
    box = Box(left + paragraph.nudge[0], top + paragraph.nudge[1], width, leading * len(lines))
    return ParagraphStyle(box, face, size, spacing, leading, indent, wraps)


def _turned(line: SetLine, nudge: tuple[float, float]) -> ParagraphStyle:
    leading = round(line.size)
    length = line.box.height + line.size + abs(line.spacing)
    top = line.box.bottom - length + 1 if line.direction == "up" else line.box.y - 0.06 * line.size
    box = Box(line.box.x + (line.box.width - leading) / 2 + nudge[0], top + nudge[1], leading, length)
    return ParagraphStyle(box, line.face, round(line.size, 2), round(line.spacing, 2), leading)
