"""Renders and captures pages."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar

import cv2
import numpy as np
from PIL import Image

from vhsite.store.base import Box
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.browser.ink import InkMap
from vhsite.tasks.image_to_code.browser.limits import LIMITS, PageFault
from vhsite.tasks.image_to_code.browser.serving import Site, file_in
from vhsite.tasks.image_to_code.browser.supervise import visit
from vhsite.tasks.image_to_code.browser.tab import Tab
from vhsite.tasks.image_to_code.browser.words import find_ink, join, read_elements, read_pieces
from vhsite.tasks.image_to_code.measured import GROWTH, Capture, Carrier, Pixels, Render, Viewport

T = TypeVar("T")
NO_URLS: Mapping[str, bytes] = MappingProxyType({})


def render(folder: Path, main: str, viewport: Viewport, *, url_map: Mapping[str, bytes] = NO_URLS) -> Render:
    """A full-page picture of `folder/main`. `url_map` answers the given outside URLs with the given bytes."""
    try:
        return _open(folder, main, viewport, url_map, _render)
    except PageFault as fault:
        return _failed(fault)


def capture(folder: Path, main: str, viewport: Viewport, *, url_map: Mapping[str, bytes] = NO_URLS) -> Capture:
    """The same picture as `render` gives, with the page's words and the results of the probes."""
    try:
        return _open(folder, main, viewport, url_map, _capture)
    except PageFault as fault:
        return Capture(_failed(fault))


def _open(
    folder: Path, main: str, viewport: Viewport, url_map: Mapping[str, bytes], work: Callable[[Tab], Awaitable[T]]
) -> T:
    path = file_in(folder, main)
    if path is None:
        raise PageFault("page_missing", f"There is no {main}.")
    if path.stat().st_size > LIMITS.file_bytes:
        raise PageFault("page_too_large", f"{main} is larger than {LIMITS.file_bytes >> 20} MiB.")
    return visit(lambda: Tab(Site(folder, main, url_map), Viewport(*viewport)), work)


def _failed(fault: PageFault) -> Render:
    return Render(None, fault=fault.fault, notes=(str(fault),))


def _decode(strips: list[bytes]) -> Pixels:
    parts = [np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8) for png in strips]
    return parts[0] if len(parts) == 1 else np.vstack(parts)


async def _render(tab: Tab) -> Render:
    strips = await tab.screenshot(quick=False)
    png = strips[0] if len(strips) == 1 else png_bytes(Image.fromarray(_decode(strips)))
    notes = (*tab.site.notes(), *tab.notes)
    return Render(
        png, tab.width, tab.height, None, notes, tuple(sorted(tab.site.used)), tuple(sorted(tab.site.blocked))
    )


async def _capture(tab: Tab) -> Capture:
    picture = await _render(tab)
    assert picture.png
    found = await tab.call("measure", LIMITS.words)
    if found is None:
        raise PageFault("page_too_many_nodes", f"The page has more than {LIMITS.words:,} words.")
    pixels = _decode([picture.png])
    await tab.call("hideGlyphs", [])
    textless = _decode(await tab.screenshot())
    elements = read_elements(found["elements"], await tab.call("growLines", GROWTH))
    pieces = read_pieces(found["pieces"])
    ink_map = InkMap(pixels, textless)
    inks = [find_ink(piece, elements[piece.element], ink_map) for piece in pieces]
    carriers = [Carrier(Box(*entry["box"]), entry["selector"], entry["cause"]) for entry in found["pictures"]]
    return Capture(picture, pixels, textless, join(pieces, inks, elements), elements, carriers)
