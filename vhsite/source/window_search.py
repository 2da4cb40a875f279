"""Finds the window in which a case's reference page matches its source."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Pixels
from vhsite.primitives.viewport import Viewport
from vhsite.source import screens, signs
from vhsite.source.options import NO_CROP, SourceOptions
from vhsite.source.window import VIEWPORT_HEIGHT, Window, device_for, size_for

MATCH = 0.05
"""Pictures match when no more than this share of their marked blocks differ."""
NEAR = 0.35
"""A window is taken for a reference that does not match, as with other fonts, if it comes this near."""
WRONG_SIZE = 0.1
WINDOW_HEIGHTS = range(300, 4097)
WIDEST_SCREEN = 2560
OTHER_HEIGHT = 1080
USUAL_WIDTHS = (360, 375, 390, 412, 768, 1024, 1280, 1440, 1920)
MATCHES = "The reference matches the source best this way."
_BLOCK = 4


class WindowSearch:
    """Tries other windows for whatever the case leaves unset, one setting at a time, and keeps what helps."""

    def __init__(
        self,
        guess: Window,
        given: SourceOptions,
        source: Callable[[Window], Pixels],
        reference: Callable[[Viewport], Pixels | None],
    ) -> None:
        self.best, self.given = guess, given
        self._source, self._reference = source, reference
        self._distance = float("inf")
        self._sizes: dict[Viewport, tuple[int, int]] = {}
        """The reference's width and length in each window that was tried."""

    def run(self) -> Window:
        self._distance = self._measure(self.best)
        alternatives = self._alternatives()
        while self._distance > MATCH and (window := next(alternatives, None)):
            distance = self._measure(window)
            if self._is_better(window, distance):
                self.best, self._distance = window, distance
        return self.best.replace(confirmed=self._distance <= MATCH)

    def _is_better(self, window: Window, distance: float) -> bool:
        if window.width < (across := self._source(window).shape[1]) and self.given.viewport.width is None:
            # Only an overflow of just that much explains a source that is wider than its window.
            return self._sizes[window.viewport][0] == across and distance < self._distance
        other_mode = (window.color_scheme, window.device) != (self.best.color_scheme, self.best.device)
        return distance < self._distance * 2 / 3 and (distance < NEAR or other_mode)

    def _measure(self, window: Window) -> float:
        drawn = self._reference(window.viewport)
        if drawn is None:
            self._sizes[window.viewport] = 0, 0
            return float("inf")
        self._sizes[window.viewport] = drawn.shape[1], len(drawn)
        return distance_between(drawn, self._source(window))

    def _alternatives(self) -> Iterator[Window]:
        if self._sizes[self.best.viewport] == (0, 0):
            return
        given = self.given
        if given.color_scheme is None and self.best.color_scheme == "dark":
            yield self.best.choose("color_scheme", "light", MATCHES)
        if given.device is None and self.best.device == "phone":
            yield self.best.choose("device", "app", MATCHES)
        if given.scale is None and self.best.scale != 1 and self.best.width * self.best.scale <= WIDEST_SCREEN:
            yield self._refitted("scale", 1.0)
        elif given.scale is None and self.best.scale == 1 and (scale := self._likely_scale()):
            yield self._refitted("scale", scale)
        if given.crop is None and self.best.crop != NO_CROP:
            yield self._refitted("crop", NO_CROP)
        elif given.crop is None and (margins := signs.flattened_shadow(self._source(self.best))):
            yield self._refitted("crop", margins)
        if given.crop is None and (width := signs.scrollbar_width(self._source(self.best))):
            yield self._refitted("crop", self.best.crop._replace(right=self.best.crop.right + width))
        if given.viewport.width is None:
            yield from self._narrower()
        if given.viewport.height is None:
            yield from self._other_heights()

    def _likely_scale(self) -> float | None:
        source = self._source(self.best)
        letters = signs.letter_height(source)
        if reading := screens.possible_scale(source.shape[1], len(source), letters):
            return reading.scale
        large = source.shape[1] / 2 >= screens.PHONE_WIDTHS[0] and (letters or 0) / 2 >= screens.TINY_LETTERS
        return 2.0 if large else None

    def _narrower(self) -> Iterator[Window]:
        """The next usual width below, since a full-page capture of a page that overflows is wider than its window."""
        across = self.best.width
        usual = max((width for width in USUAL_WIDTHS if width <= across), default=across)
        if 0.75 * across <= usual < across:
            yield self._sized(width=usual)

    def _other_heights(self) -> Iterator[Window]:
        """A second height, and then the one at which a page that grows evenly would have the source's length."""
        wanted = len(self._source(self.best))
        if wanted <= VIEWPORT_HEIGHT:
            return
        first, first_length = self.best.height, self._sizes[self.best.viewport][1]
        second = min(wanted, OTHER_HEIGHT) if first == VIEWPORT_HEIGHT else VIEWPORT_HEIGHT
        yield self._sized(height=second)
        tried = {first, second}
        if growth := (self._sizes[self.best.replace(height=second).viewport][1] - first_length) / (second - first):
            solved = round(first + (wanted - first_length) / growth)
            if solved in WINDOW_HEIGHTS and solved <= wanted and solved not in tried:
                tried.add(solved)
                yield self._sized(height=solved)
        if wanted in WINDOW_HEIGHTS and wanted not in tried and growth:
            yield self._sized(height=wanted)

    def _sized(self, width: int | None = None, height: int | None = None) -> Window:
        return self.best.choose("viewport", (width or self.best.width, height or self.best.height), MATCHES)

    def _refitted(self, setting: str, value: object) -> Window:
        """A change of the source's size, with the window that suits the new size."""
        window = self.best.choose(setting, value, MATCHES)
        source = self._source(window)
        window = window.choose("viewport", *size_for(self.given, source.shape[1], len(source), sheet=False))
        return window.choose("device", *device_for(self.given, source, resized=False)) if setting == "scale" else window


def distance_between(drawn: Pixels, source: Pixels) -> float:
    """The share of blocks that differ, among those where either picture has a mark, plus a cost for another size."""
    height, width = max(len(drawn), len(source)), max(drawn.shape[1], source.shape[1])
    first, second = (_blocks(pixels, height, width) for pixels in (drawn, source))
    differ = cv2.absdiff(first, second) > 16
    edges = [cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 8 for grey in (first, second)]
    share = differ.sum() / max(1, (differ | edges[0] | edges[1]).sum())
    other_size = max(abs(len(drawn) - len(source)), abs(drawn.shape[1] - source.shape[1])) > 2
    return float(share) + WRONG_SIZE * other_size


def _blocks(pixels: Pixels, height: int, width: int) -> NDArray[np.uint8]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.copyMakeBorder(grey, 0, height - len(grey), 0, width - grey.shape[1], cv2.BORDER_REPLICATE)
    small = cv2.resize(grey, (max(1, width // _BLOCK), max(1, height // _BLOCK)), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.blur(small, (2, 2)), np.uint8)
