"""Arranges a source's lines and shapes as nested panels, paragraphs and figures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from vhsite.page.page import MAIN
from vhsite.primitives.captures import Colour, Pixels
from vhsite.primitives.pixels import border_of, common_colour, distance, window
from vhsite.source.banks import Line
from vhsite.source.elements import INSIDE, Element, find_shapes, side_profiles
from vhsite.source.images import pixels_of
from vhsite.source.ocr import find_lines
from vhsite.store.base import Box, Files
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.layout.flow import write_flow
from vhsite.tasks.image_to_code.layout.parts import Figure, Panel, Paragraph, Part, SetLine
from vhsite.tasks.image_to_code.layout.typesetting import join_lines, set_lines

SAME = 4
"""Colours this close are one."""
BACKDROP_SHARE = 0.08
"""The most of a page that one drawing with text on it may cover as a background picture."""


@dataclass(frozen=True)
class AnalysedSource:
    pixels: Pixels
    textless: Pixels
    """With all writing erased, so that no crop can carry any."""
    page: Panel
    """Shared between cells: copy it before changing it."""

    def crop(self, box: Box) -> Image.Image:
        return Image.fromarray(self.textless[window(box)])

    def files(self, page: Panel) -> Files:
        files: Files = {}

        def store(box: Box) -> str:
            name = f"assets/figure-{len(files) + 1}.png"
            files[name] = png_bytes(self.crop(box))
            return name

        html = write_flow(page, store)
        return {MAIN: html.encode(), **files}


@lru_cache(maxsize=4)
def analyse(png: bytes) -> AnalysedSource:
    pixels = pixels_of(png)
    return analyse_lines(pixels, find_lines(pixels))


def analyse_lines(pixels: Pixels, lines: Sequence[Line]) -> AnalysedSource:
    """Writing that could not be read is erased like the rest, and left out of the page."""
    writing = [line for line in lines if line.required and line.box.area]
    # A large mark that OCR cannot read is more likely a drawing.
    writing = [line for line in writing if line.legible or min(line.box.width, line.box.height) < 60]
    boxes = [line.box for line in writing]
    legible = [line for line in writing if line.legible and line.text.strip()]
    textless = erased(pixels, boxes)
    return AnalysedSource(pixels, textless, _nested(textless, find_shapes(pixels, boxes), set_lines(pixels, legible)))


def _nested(textless: Pixels, shapes: Sequence[Element], lines: Sequence[SetLine]) -> Panel:
    """The page, with each shape and line in the innermost panel that holds it."""
    height, width = textless.shape[:2]
    rim = common_colour(border_of(textless))
    ground = rim if share_of(textless, rim) > 0.08 else common_colour(textless)
    page = Panel(box=Box(0, 0, width, height), colour=ground)
    for shape in sorted(shapes, key=lambda shape: -shape.box.area):
        home = page.innermost(shape.box)
        if part := _part_for(shape, home, textless, lines):
            home.parts.append(part)
    for line in lines:
        page.innermost(line.box).parts.append(Paragraph(lines=[line]))
    for panel in page.panels():
        panel.parts = join_lines(panel.parts)
    return page


def _part_for(shape: Element, home: Panel, textless: Pixels, lines: Sequence[SetLine]) -> Part | None:
    """None for a shape that `home` already paints."""
    x, y, width, height = shape.box
    box = Box(round(x), round(y), max(1, round(width)), max(1, round(height)))
    if shape.kind == "picture" and any(box.overlap(line.box) > line.box.area / 2 for line in lines):
        return Panel(box=box, colour=shape.colour, backdrop=True)
    if shape.kind in ("icon", "picture"):
        return Figure(box=box)
    border = _border(shape, textless) if shape.kind == "box" else None
    if not border and distance(np.array(shape.colour), home.colour) <= 1:
        return None
    return Panel(box=box, colour=shape.colour, radius=round(shape.radius), border=border)


def _border(shape: Element, pixels: Pixels) -> tuple[int, Colour] | None:
    """The width and colour of a line that runs along at least three sides of a box."""
    inwards = side_profiles(pixels, shape.box)[:, INSIDE - 1 :: -1].astype(np.uint8)
    widths = np.logical_and.accumulate(distance(inwards, shape.colour) > SAME, axis=1).sum(axis=1)
    width = int(np.sort(widths)[1])
    return (width, common_colour(inwards[widths >= width, :width])) if 0 < width < INSIDE else None


def erased(pixels: Pixels, boxes: Iterable[Box]) -> Pixels:
    """A copy with each box filled from its surroundings. A rule that runs along a box's edge stays."""
    clean = pixels.copy()
    for box in boxes:
        around = pixels[window(box, 3)]
        if min(around.shape[:2]) < 3:
            continue
        ring = border_of(around)
        ground = common_colour(pixels[window(box, 2)])
        plain = share_of(pixels[window(box, 2)], ground) > 0.3
        if (distance(ring, ground) <= SAME).mean() < 0.2 and not (plain and box.height < 20):
            ground, plain = common_colour(ring), False
        if not plain and (distance(ring, ground) <= 2 * SAME).mean() < 0.2:
            down = np.linspace(0, 1, around.shape[0])[:, None, None]
            clean[window(box, 3)] = (around[0] * (1 - down) + around[-1] * down).astype(np.uint8)
            continue
        other = distance(around, ground) > SAME
        ruled = (other.mean(axis=1) > 0.97)[:, None] | (other.mean(axis=0) > 0.97)[None, :]
        ruled[[0, -1]] = ruled[:, [0, -1]] = True
        clean[window(box, 3)][~ruled] = ground
        clean[window(box)] = ground
    return clean


def share_of(patch: Pixels, colour: Colour, within: int = SAME) -> float:
    step = 1 + min(patch.shape[:2]) // 150
    return float((distance(patch[::step, ::step], colour) <= within).mean())
