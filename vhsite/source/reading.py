"""Reads one case's source and reference, and settles the window in which its pages are drawn."""

from __future__ import annotations

import json
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from vhsite import browser
from vhsite.cache import cached, made_by
from vhsite.page.outside import FOLDER, Outside
from vhsite.page.page import Page
from vhsite.primitives.captures import Pixels
from vhsite.primitives.viewport import Viewport
from vhsite.source import images
from vhsite.source import window as windows
from vhsite.source.listing import CaseFiles
from vhsite.source.options import NO_CROP, SourceOptions
from vhsite.source.screens import Reading
from vhsite.source.window import Window
from vhsite.source.window_search import WindowSearch
from vhsite.store.base import Files, digest_of
from vhsite.store.experiment import Doubt
from vhsite.store.files import version_of


class CaseReading:
    """One case's files, read under the given settings."""

    def __init__(self, found: CaseFiles, given: SourceOptions, outside: Outside | None) -> None:
        """With `outside`, the reference is drawn to settle the window. Without it, no browser is needed."""
        self.given = given
        self.data = images.read_source(found.source) if found.content is None else found.content
        self.sheet: images.PdfPage | None = None
        self.reference = reference.files if (reference := found.read_reference()) else {}
        self._files = {"source": self.data} | ({"pdf": images.read_source(found.pdf)} if found.pdf else {})
        self._screenshot: images.Screenshot | None = None
        self._density: int | None = None
        self.window = self._read_sheet(found.source) if images.is_pdf(self.data) else self._read_picture(found)
        self.supplied_digest = self._digest(self._unguessed_window())
        if found.reference and outside:
            self._consult(outside, found.reference.parent)
        self.image = self._image_in(self.window)
        if found.pdf and self._screenshot:
            self.sheet = images.render_pdf(self._files["pdf"], found.pdf, given.page or 1, self.image.width)

    def digest(self) -> str:
        """A hash of the case's files and of the window that was chosen."""
        return self._digest(self.window)

    def doubts(self) -> list[Doubt]:
        """What the picture suggests that the window does not allow for. A PDF leaves no doubts."""
        if self._screenshot is None or "pdf" in self._files:
            return []
        return list(windows.doubts_about(self._pixels_in(self.window), self.window, self.given, self._density))

    def full_image(self) -> Image.Image | None:
        """A retina screenshot, cropped as `image` is, with all its pixels. None for any other source."""
        if self._screenshot is None or self.window.scale <= 1:
            return None
        return self._screenshot.cropped(self.window.scale, self.window.crop)

    def _read_sheet(self, path: Path) -> Window:
        self.sheet = images.render_pdf(self.data, path, self.given.page or 1, self.given.viewport.width)
        size = windows.size_for(self.given, *self.sheet.image.size, sheet=True)
        return windows.as_given(self.given).replace(crop=NO_CROP).choose("viewport", *size)

    def _read_picture(self, found: CaseFiles) -> Window:
        given, sheet = self.given, found.pdf is not None
        self._density, width = images.stated_density(self.data, found.source)
        stated = windows.stated_scale(given, self._density, width)
        may_darken = given.color_scheme != "light" and not sheet
        shot = images.read_screenshot(self.data, found.source, stated.scale if stated else 1, may_darken=may_darken)
        self._screenshot, self._in_css_pixels = shot, lru_cache(maxsize=2)(shot.in_css_pixels)
        scale = stated or (Reading(1.0, windows.DEFAULT) if sheet else windows.scale_by_looks(np.asarray(shot.image)))
        window = windows.as_given(given).choose("scale", scale.scale, scale.reason)
        window = windows.with_crop(window, given, shot.alpha)
        image = self._image_in(window)
        window = window.choose("viewport", *windows.size_for(given, *image.size, sheet=sheet))
        if sheet:
            return window
        uncropped = np.asarray(self._in_css_pixels(scale.scale, NO_CROP))
        window = window.choose("color_scheme", *windows.scheme_for(given, np.asarray(image), on_dark=shot.on_dark))
        return window.choose("device", *windows.device_for(given, uncropped, resized=scale.resized))

    def _consult(self, outside: Outside, folder: Path) -> None:
        """Let the reference settle whatever the picture leaves open."""
        self.reference = browser.gather(Page(self.reference), folder, self.window.viewport, outside).files
        guessed_size = self.given.viewport.width is None or self.given.viewport.height is None
        if self._screenshot is None or not (guessed_size or self.window.guesses() or self.doubts()):
            return
        guess = self.window
        if self.given.device is None and guess.device == "app":
            guess = guess.choose("device", "phone", "The reference is a web page.")
        search = WindowSearch(guess, self.given, self._pixels_in, partial(self._reference_in, outside))
        settings = self.given.model_dump(mode="json")
        drawn_by = json.dumps([browser.environment(), version_of(outside.url_map)])
        key = digest_of([made_by(CaseReading), self.digest(), version_of(self.reference), settings, drawn_by])
        self.window = cached("windows", key, Window, search.run)

    def _reference_in(self, outside: Outside, viewport: Viewport) -> Pixels | None:
        png = browser.picture(Page(self.reference), viewport, Outside(outside.url_map)).png
        return images.pixels_of(png) if png else None

    def _image_in(self, window: Window) -> Image.Image:
        if self._screenshot:
            return self._in_css_pixels(window.scale, window.crop)
        assert self.sheet is not None
        return self.sheet.image

    def _pixels_in(self, window: Window) -> Pixels:
        return np.asarray(self._image_in(window))

    def _unguessed_window(self) -> Window:
        """The given settings with fixed defaults for the rest, so that its hash depends on no decision of ours."""
        window, (width, height) = windows.as_given(self.given), self._image_in(self.window).size
        if self._screenshot:
            width, height = (round(side / window.scale) for side in self._screenshot.image.size)
        return window.choose("viewport", *windows.size_for(self.given, width, height, sheet=True))

    def _digest(self, window: Window) -> str:
        """A hash of the case's files in this window. Frozen outside files are left out."""
        settings: list[object] = [[window.width, window.height], float(window.scale), self.given.page or 1]
        if window.color_scheme != "light" or window.crop != NO_CROP:
            settings += [window.color_scheme, window.crop]
        if window.device != "desktop":
            settings.append(window.device)
        own: Files = {f"reference/{name}": data for name, data in self.reference.items() if not name.startswith(FOLDER)}
        return version_of({**self._files, **own, "settings": json.dumps(settings).encode()})
