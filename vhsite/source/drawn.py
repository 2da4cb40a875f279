"""Draws a page to make a case's source of it: for `case add`, and for each row of a table that has only HTML."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from vhsite import browser
from vhsite.errors import InfrastructureError, UsageError, VhsiteError
from vhsite.executor import TRIES, Executor
from vhsite.page.outside import Outside
from vhsite.page.page import Page
from vhsite.source import images, screens
from vhsite.source.listing import CaseFiles, list_cases, tell
from vhsite.source.options import NO_CROP, DrawingOptions, SourceOptions, ViewportSetting
from vhsite.source.window import VIEWPORT_HEIGHT, Window
from vhsite.store.base import digest_of
from vhsite.store.files import version_of, write_atomic

PAGE_WIDTH = 1280
"""Of the window in which a page is drawn, unless another is given."""


def window_for(given: SourceOptions, name: object) -> Window:
    height = given.viewport.height or VIEWPORT_HEIGHT
    if height == "source" or given.scale or given.crop:
        raise UsageError(f"{name}: a page is drawn whole and at scale 1. Give no --scale, --crop or --viewport source.")
    width = given.viewport.width or PAGE_WIDTH
    device = given.device or ("phone" if screens.is_phone(width, height) else "desktop")
    return Window(width=width, height=height, color_scheme=given.color_scheme or "light", device=device)


def settings_for(window: Window) -> SourceOptions:
    """Those of a case that was drawn in this window, so that nothing about it is guessed."""
    viewport = ViewportSetting(width=window.width, height=window.height)
    return SourceOptions(
        viewport=viewport, scale=1, crop=NO_CROP, color_scheme=window.color_scheme, device=window.device
    )


def draw_source(page: Page, path: Path, window: Window, outside: Outside) -> tuple[Page, bytes, Sequence[str]]:
    """The page that is saved at `path` with all that it loads, its picture as a PNG, and the notes on drawing it."""
    page = browser.gather(page, path.parent, window.viewport, outside)
    render = browser.picture(page, window.viewport, Outside(outside.url_map))
    if render.png is None:
        raise VhsiteError(f"{path}: the page could not be drawn. {' '.join(render.notes)}")
    images.decode_image(render.png, path)  # Refuses what is past the limits of a source.
    return page, render.png, render.notes


def with_picture(found: CaseFiles, given: SourceOptions, outside: Outside) -> tuple[CaseFiles, SourceOptions]:
    """A row of HTML alone with its picture, which is kept beside it, and the settings that the picture was drawn in."""
    window, page = window_for(given, found.row), found.read_reference()
    assert page is not None
    hosts = sorted(outside.fetcher.hosts) if outside.fetcher else []
    drawn_by = [version_of(page.files), version_of(outside.url_map), window.model_dump_json(), *hosts]
    path = found.source.parent / ".drawn" / f"{digest_of([*drawn_by, {**browser.environment()}])[:16]}.png"
    if not path.exists():
        write_atomic(path, draw_source(page, found.source, window, outside)[1])
    return replace(found, source=path), settings_for(window)


def unusable_rows(
    devset: Path, names: Collection[str], options: DrawingOptions, columns: Sequence[str], workers: int | None
) -> set[str]:
    """Of the named cases, the rows of a table whose picture cannot be read or drawn. Each is told to the user.

    The rows of HTML alone are drawn side by side.
    """
    rows = {name: files for name, files in list_cases(devset, columns).items() if files.row and name in names}
    lost: set[str] = set()
    with Executor(workers) as executor:
        calls = {name: executor.submit(_draw, own, options, tries=TRIES) for name, own in rows.items() if own.undrawn}
        for done, (name, files) in enumerate(rows.items()):
            if calls and 10 * done // len(rows) != 10 * (done - 1) // len(rows):
                tell(f"Drawing cases: {done}/{len(rows)}")
            try:
                if name in calls:
                    calls[name].result()
                elif not images.is_pdf(data := images.read_source(files.source)):
                    images.read_screenshot(data, files.source, options.scale or 1)
            except (InfrastructureError, UsageError):
                raise
            except VhsiteError as error:
                lost.add(name)
                in_cache = files.settings and files.source.parent == files.settings.parent
                cause = str(error).removeprefix(f"{files.source}: ") if in_cache else error
                tell(f"Warning: {files.row}: case '{name}' is left out: {cause}")
    if len(lost) == len(names):
        raise VhsiteError(f"{devset}: none of the chosen cases has a picture that can be used.")
    return lost


def _draw(found: CaseFiles, options: DrawingOptions) -> None:
    with_picture(found, options, Outside.of(options))
