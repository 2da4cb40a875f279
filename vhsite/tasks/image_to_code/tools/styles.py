"""Tells what no picture shows: the fonts of the target's text, and the fonts, boxes and styles of the page."""

from __future__ import annotations

import json
from pathlib import Path
from statistics import median
from typing import Any

from vhsite import browser
from vhsite.page.kit import installed_kit
from vhsite.primitives.pixels import hex_of, show
from vhsite.score.matching.faults import quoted
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.layout.nearest_font import LIKE, nearest_font
from vhsite.tasks.image_to_code.tools.session import ToolSession
from vhsite.tasks.image_to_code.tools.views import View, listing

MOST_LINES = 40
MOST_ELEMENTS = 25
_FEW_LINES = 3
_SURE = 0.88
_HEADING = 1.4
_SMALLER = "Inspect a smaller region to see them."


def target_fonts(target: View, region: Box) -> list[str]:
    """The nearest font of each line in the region. For a heading, and for a few lines, every family is tried."""
    kit, every = installed_kit(), target.bank.lines
    if kit is None:
        return ["The kit of fonts is not installed, so none can be named."]
    inside = [line for line in every if region.overlap(line.box) >= min(line.box.area, region.area) / 2]
    if not inside:
        return ["There is no text here."]
    usual = median(line.box.height for line in every)
    entries = []
    for line in inside[:MOST_LINES]:
        search = len(inside) <= _FEW_LINES or line.box.height > _HEADING * usual
        fit = nearest_font(kit, target.pixels, line, target.families, search=search)
        # Among many families, one is fairly like any line by chance.
        least = LIKE if fit and fit.family in target.families else _SURE
        font = fit.css + " (a poor match)" * (fit.likeness < least) if fit else "no font can be told"
        colour = f"; color: {hex_of(line.colour)}" if line.colour else ""
        entries.append(f"{show(line.box)} {quoted(line.text)} {font}{colour}")
    entries += [""] * (len(inside) - len(entries))
    head = "The box of each line's ink, and the nearest installed font. A line of mixed styles matches poorly."
    return [head, *listing(entries, MOST_LINES, _SMALLER)]


def page_styles(session: ToolSession, region: Box) -> list[str]:
    """The elements whose boxes are most like the region, in the order of the page's source."""
    found = _ask(session, region)
    entries = [
        f"{show(Box(*each['box']))} `{each['selector']}` "
        + f"{json.dumps(each['text'], ensure_ascii=False)} " * bool(each["text"])
        + each["css"]
        for each in found["elements"]
    ]
    entries += [""] * (found["count"] - len(entries))
    head = "Each element's border box, selector and computed style:" if entries else "There is no element here."
    return [head, *listing(entries, MOST_ELEMENTS, _SMALLER), *_fallbacks(found)]


def font_notes(session: ToolSession) -> list[str]:
    """A sentence for each font that the page names first and is not drawn in."""
    return _fallbacks(_ask(session, None))


def _ask(session: ToolSession, region: Box | None) -> Any:
    function = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    found = browser.evaluate(session.page(), session.viewport, session.outside, function, region, MOST_ELEMENTS)
    return found or {"fonts": [], "elements": [], "count": 0}


def _fallbacks(found: Any) -> list[str]:
    kit = installed_kit()
    aliases = kit.contents.aliases if kit else {}
    notes = (
        f"The font “{font['asked'][:60]}” is not installed. Its text is drawn in "
        f"“{aliases.get(font['drawn'], font['drawn'])[:60]}”."
        for font in found["fonts"]
        if font["asked"] != font["drawn"]
    )
    return list(dict.fromkeys(notes))[:8]
