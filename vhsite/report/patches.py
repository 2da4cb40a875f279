"""Frames a loss on the source and on the page, so that a browser can crop both pictures to it."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report.site import PublishedImage
from vhsite.store.base import Box

STACKED, BESIDE = (100, 28), (49, 61)
"""The width and height of one patch, in hundredths of the pair's width. The style sheet has the same."""
_MARGIN = 4
"""Room around the box for its outline and its surroundings, in the same unit."""
_LEAST_SPAN = 130
"""The pair's width spans at least this many pixels of a picture, which limits the enlargement."""
_OF_PLACE = ("misplaced", "displaced", "page size")
"""Losses of these kinds show only when both patches frame the same place."""


class Patch(NamedTuple):
    """One picture, cropped. Lengths are in hundredths of the pair's width, from the patch's top left corner."""

    url: str
    picture: Box
    """Where the whole picture lies."""
    outline: Box
    state: str
    """`lacking` if the outline is only the place of the other side's box, `beyond` if the picture ends before it."""


class Patches(NamedTuple):
    source: Patch
    page: Patch
    stacked: bool
    """One stands above the other, as suits a wide thing."""

    def later(self, page: PublishedImage, source: PublishedImage) -> Patch:
        """The place of the source's patch, on a later picture of the page."""
        x, y, width, _ = self.source.picture
        scale = width / source.width
        return Patch(page.url, Box(x, y, page.width * scale, page.height * scale), self.source.outline, "later")


class Sides(NamedTuple):
    """The two pictures that a score's boxes lie on."""

    source: PublishedImage
    page: PublishedImage

    @staticmethod
    def of(sources: list[PublishedImage], renders: list[PublishedImage]) -> Sides | None:
        """None unless each side is one whole picture. A thumbnail may lack the foot of its page."""
        is_pair = len(sources) == len(renders) == 1 and sources[0].full and renders[0].full
        return Sides(sources[0], renders[0]) if is_pair else None

    def patches(self, expected: Box | None, actual: Box | None, kind: str = "") -> Patches | None:
        """Both patches at one scale. A side that has no box shows the place of the other's. None if neither has."""
        ours, theirs = expected or actual, actual or expected
        if ours is None or theirs is None:
            return None
        one_place = ours is theirs or kind.startswith(_OF_PLACE)
        held = (Box.around([ours, theirs]),) * 2 if one_place and ours is not theirs else (ours, theirs)
        width, height = max(1, held[0].width, held[1].width), max(1, held[0].height, held[1].height)
        stacked, beside = _scale(width, height, STACKED), _scale(width, height, BESIDE)
        frame, scale = (STACKED, stacked) if stacked >= beside else (BESIDE, beside)
        both = max(self.source.width, self.page.width), max(self.source.height, self.page.height)

        def patch(image: PublishedImage, shown: Box, box: Box, *, own: bool) -> Patch:
            across, down = both if one_place else (image.width, image.height)
            x = _start(shown.x * scale, shown.width * scale, frame[0], across * scale)
            y = _start(shown.y * scale, shown.height * scale, frame[1], down * scale)
            state = "beyond" if box.x >= image.width or box.y >= image.height else "" if own else "lacking"
            outline = Box(box.x * scale - x, box.y * scale - y, box.width * scale, box.height * scale)
            return Patch(image.url, Box(-x, -y, image.width * scale, image.height * scale), outline, state)

        source = patch(self.source, held[0], ours, own=expected is not None)
        return Patches(source, patch(self.page, held[1], theirs, own=actual is not None), frame == STACKED)


def _scale(width: float, height: float, frame: tuple[int, int]) -> float:
    """The largest length of a pixel at which a box of this size fits a frame."""
    return min((frame[0] - 2 * _MARGIN) / width, (frame[1] - 2 * _MARGIN) / height, 100 / _LEAST_SPAN)


def _start(at: float, length: float, frame: float, picture: float) -> float:
    """Where a frame starts on one axis: centred on the box, then moved onto the picture as far as its outline lets."""
    centred = at + (length - frame) / 2
    inside = centred if picture < frame else min(max(centred, 0), picture - frame)
    return min(max(inside, at + length + _MARGIN / 2 - frame), at - _MARGIN / 2)
