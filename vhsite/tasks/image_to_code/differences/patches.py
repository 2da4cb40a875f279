"""Draws differences for an agent: for each cause, the source, the page and their overlay, enlarged."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vhsite.primitives.captures import Colour, Pixels
from vhsite.primitives.pixels import common_colour, distance, window
from vhsite.score.losses import Cause
from vhsite.score.matching.faults import Fault
from vhsite.score.matching.match import Match
from vhsite.score.matching.text_match import Drift
from vhsite.store.base import Box
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.differences.choice import place_of
from vhsite.tasks.image_to_code.differences.second_look import area_of

PICTURE = "differences.png"
"""The gate's picture, in a cell's state and in its workspace."""
_MOST_ROWS = 24
_WIDTH, _ROW_HEIGHT = 1200, 240
_GAP_PX, _LABEL_PX = 8, 22
_RULE = (130, 50)
_MARGIN_PX = 14
_MOST_ZOOM = 4
_LEAST_CONTRAST = 24
_SHARED_INK = 0.35
_BACKDROP = "#444"


def picture_of(causes: Sequence[Cause], match: Match, first: int = 1) -> bytes:
    """A PNG with a row for each cause, numbered from `first`."""
    both = [(pair.source.box, pair.page.box) for pair in match.pairs if pair.source and pair.page]
    there, back = Drift(both), Drift([(page, source) for source, page in both])
    rows = []
    for number, cause in enumerate(causes[:_MOST_ROWS], first):
        fault = cause.faults[0]
        ours = fault.expected or back.expected([place_of(fault)])[0]
        rows.append(_row(number, fault, ours, fault.actual or there.expected([ours])[0], match))
    sheet = Image.new("RGB", (_WIDTH, sum(row.height for row in rows)), _BACKDROP)
    for at, row in enumerate(rows):
        sheet.paste(row, (0, sum(above.height for above in rows[:at])))
    return png_bytes(sheet)


def _row(number: int, fault: Fault, ours: Box, theirs: Box, match: Match) -> Image.Image:
    """Three labelled panels: side by side, or one under another where that shows a wide thing larger."""
    assert match.capture.pixels is not None
    if fault.subject and fault.subject.kind == "rule" and fault.kind != "graphic size":
        # The whole of a long rule would be too small to see.
        ours, theirs = (Box(box.x, box.y, *map(min, box[2:], _RULE)) for box in (ours, theirs))
    views = _views(ours, theirs, is_move=fault.kind.startswith(("misplaced", "graphic size", "wrapping")))
    width, height = views[0].width, views[0].height
    beside = min((_WIDTH / 3 - 2 * _GAP_PX) / width, _ROW_HEIGHT / height, _MOST_ZOOM)
    under = min((_WIDTH - 2 * _GAP_PX) / width, _ROW_HEIGHT / 2 / height, _MOST_ZOOM / 2)
    is_stacked = beside < min(1.2, under)
    zoom = under if is_stacked else beside
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    source, page = _shown(match.target.pixels, views[0]), _shown(match.capture.pixels, views[1])
    is_text = fault.subject is not None and fault.subject.kind == "text"
    ground = common_colour(area_of(match.target.pixels, ours.rounded()) if is_text and ours.area > 4 else source)
    step = size[1] + _LABEL_PX
    row = Image.new("RGB", (_WIDTH, step * (3 if is_stacked else 1) + _GAP_PX), _BACKDROP)
    panels = (("source", source, ours), ("page", page, theirs), ("overlay", _overlay(source, page, ground), None))
    for at, (name, pixels, box) in enumerate(panels):
        panel = Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS)
        if box:
            x, y = (box.x - views[at].x) * zoom, (box.y - views[at].y) * zoom
            frame = x - 6, y - 6, x + box.width * zoom + 6, y + box.height * zoom + 6
            ImageDraw.Draw(panel).rectangle(frame, outline="#f0f", width=2)
        left, top = (_GAP_PX, at * step) if is_stacked else (_GAP_PX + at * _WIDTH // 3, 0)
        ImageDraw.Draw(row).text((left, top + 3), f"{number}: {name}", "white", ImageFont.load_default(15))
        row.paste(panel, (left, top + _LABEL_PX))
    return row


def _views(ours: Box, theirs: Box, *, is_move: bool) -> list[Box]:
    """Two areas of one size around two boxes. A short move is shown in one area, so that it can be seen."""
    whole = Box.around([ours, theirs])
    if is_move and whole.width <= ours.width + _WIDTH / 3 and whole.height <= ours.height + _ROW_HEIGHT:
        ours = theirs = whole
    width = max(round(max(ours.width, theirs.width)) + 2 * _MARGIN_PX, _WIDTH // 3 // _MOST_ZOOM)
    height = round(max(ours.height, theirs.height)) + 2 * _MARGIN_PX
    return [
        Box(round(box.x + (box.width - width) / 2), round(box.y + (box.height - height) / 2), width, height)
        for box in (ours, theirs)
    ]


def _shown(pixels: Pixels, view: Box) -> Pixels:
    """A part of a picture, on the sheet's backdrop where it passes the edge."""
    area = Image.new("RGB", (int(view.width), int(view.height)), _BACKDROP)
    area.paste(Image.fromarray(pixels[window(view)]), (max(0, -int(view.x)), max(0, -int(view.y))))
    return np.asarray(area)


def _overlay(source: Pixels, page: Pixels, ground: Colour) -> Pixels:
    """On white, whatever the ground: red where only the source has ink, blue where only the page has, else grey."""
    ours, theirs = (distance(side, ground).astype(np.float32) for side in (source, page))
    strongest = max(float(ours.max()), float(theirs.max()), _LEAST_CONTRAST)
    ours, theirs = np.sqrt(ours / strongest), np.sqrt(theirs / strongest)
    both = np.minimum(ours, theirs)
    inks = np.stack([theirs, np.maximum(ours, theirs), ours], axis=2) - (1 - _SHARED_INK) * both[..., None]
    return np.asarray(255 * (1 - inks), np.uint8)
