"""Draws a page in a window: its picture, and all that is measured on it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from vhsite.browser.editing import try_edits
from vhsite.browser.limits import PageFault, check_nodes
from vhsite.browser.serving import RequestRouter
from vhsite.browser.tab import Tab, decode_strips, may_act
from vhsite.browser.visit import visit
from vhsite.browser.words import find_words, measure, read_elements, read_painters, read_pieces, without_glyphs
from vhsite.page.outside import OFFLINE, Outside
from vhsite.page.page import MAX_PAGE_BYTES, OVERSIZED, SIZE_LIMITS, Page
from vhsite.primitives.captures import Capture, Render
from vhsite.primitives.viewport import Viewport
from vhsite.store.pictures import png_bytes

T = TypeVar("T")
START_TAG = re.compile(rb"<[a-zA-Z]")
"""Counted to refuse a page that is far past the limit without the seconds that parsing it takes."""
_RUNS_CODE = re.compile(rb"<script|<iframe|<object|<embed|\son[a-z]+\s*=", re.IGNORECASE)


def draw(
    page: Page,
    viewport: Viewport,
    outside: Outside = OFFLINE,
    *,
    beside: Path | None = None,
    edited_picture: bool = False,
    quick: bool = False,
) -> Capture:
    """A page's full-length picture, its painted words, and what edits do to it; or the fault that it has.

    Files that it lacks are looked for in the folder `beside`. `edited_picture` adds a picture of the page with its text
    edited, on which no score depends. With `quick`, the picture has the same pixels in a larger file.
    """
    work = partial(_capture, edited_picture=edited_picture, quick=quick)
    return _open(page, viewport, outside, beside, work, Capture)


def picture(
    page: Page, viewport: Viewport, outside: Outside = OFFLINE, *, beside: Path | None = None, density: int = 1
) -> Render:
    """The picture that `draw` gives and nothing else, with `density` pixels to each CSS pixel."""
    return _open(page, viewport, outside, beside, _render, lambda failed: failed, density)


def evaluate(page: Page, viewport: Viewport, outside: Outside, function: str, *arguments: object) -> Any:
    """What a JavaScript function of ours returns, as JSON, on the page at rest. None if the page has a fault."""
    return _open(page, viewport, outside, None, lambda tab: tab.call(f"({function})", *arguments), lambda _: None)


def restyled(
    page: Page, viewport: Viewport, outside: Outside, function: str, *arguments: object
) -> list[tuple[Any, bytes]]:
    """Calls a JavaScript function of ours with 0, 1, 2, ... on the page at rest, until it returns null.

    Gives each answer with a PNG of the page as the call left it, or nothing if the page has a fault.
    """

    async def work(tab: Tab) -> list[tuple[Any, bytes]]:
        steps: list[tuple[Any, bytes]] = []
        while (answer := await tab.call(f"({function})", len(steps), *arguments)) is not None:
            steps.append((answer, (await _render(tab, quick=True)).png or b""))
        return steps

    return _open(page, viewport, outside, None, work, lambda _: [])


def gather(page: Page, folder: Path, viewport: Viewport, outside: Outside = OFFLINE) -> Page:
    """A saved page with the files of its folder that it asks for as it loads, and what it fetches, frozen."""

    async def requests(tab: Tab) -> Render:
        return _with_requests(None, tab)

    fetcher = outside.fetcher
    names_host = fetcher and any(host.encode() in data for data in page.files.values() for host in fetcher.hosts)
    if not (names_host or (_RUNS_CODE.search(page.html) and (fetcher or _holds_more(folder, page)))):
        return page
    asked = _open(page, viewport, outside, folder, requests, lambda failed: failed)
    return Page(page.with_files(folder, asked.used).files | asked.frozen)


def _holds_more(folder: Path, page: Page) -> bool:
    """Whether the folder has anything besides pages that is not gathered yet."""
    names = (path.name for path in folder.iterdir())
    return any(name not in page.files and not name.startswith(".") and not name.endswith(".html") for name in names)


def _open(
    page: Page,
    viewport: Viewport,
    outside: Outside,
    beside: Path | None,
    work: Callable[[Tab], Awaitable[T]],
    instead: Callable[[Render], T],
    density: int = 1,
) -> T:
    """What `work` gives on the page at rest. If the page has a fault, what `instead` makes of its failed render."""
    try:
        if page.html == OVERSIZED or len(page.html) > MAX_PAGE_BYTES:
            raise PageFault("page_too_large", SIZE_LIMITS)
        if page.is_empty:
            raise PageFault("empty", "There is no HTML in it.")
        check_nodes(len(START_TAG.findall(page.html)) / 2)
        inert = density == 1 and not may_act(page.html)
        return visit(lambda: Tab(RequestRouter(page, outside, beside, inert=inert), viewport, density), work)
    except PageFault as fault:
        return instead(Render(None, fault=fault.fault, notes=(str(fault),), unloaded=fault.unloaded))


async def _render(tab: Tab, *, quick: bool = False) -> Render:
    strips = await tab.screenshot(quick=quick)
    png = strips[0] if len(strips) == 1 else png_bytes(Image.fromarray(decode_strips(strips)))
    return _with_requests(png, tab)


def _with_requests(png: bytes | None, tab: Tab) -> Render:
    router = tab.site
    return Render(
        png,
        tab.width,
        tab.height,
        notes=(*router.notes(), *tab.notes),
        used=tuple(sorted(router.used)),
        blocked=tuple(sorted(router.blocked)),
        unloaded=tuple(router.unloaded()),
        stand_ins=tuple(router.stand_ins()),
        fetched=tuple(router.fetched()),
        frozen=router.outside.frozen(),
    )


async def _capture(tab: Tab, *, edited_picture: bool, quick: bool) -> Capture:
    render = await _render(tab, quick=quick)
    assert render.png
    # The browser works on the next step while a picture is decoded.
    found, pixels = await asyncio.gather(measure(tab), asyncio.to_thread(decode_strips, [render.png]))
    pieces, elements = read_pieces(found["pieces"]), read_elements(found["elements"])
    textless = await without_glyphs(tab) if pieces else pixels
    words = await find_words(tab, pieces, elements, pixels, textless)
    edits = await try_edits(tab, words, elements, picture=edited_picture)
    return Capture(render, pixels, textless, words, elements, read_painters(found["painters"]), edits)
