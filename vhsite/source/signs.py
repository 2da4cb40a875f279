"""Reads from a screenshot's pixels the signs of how it was taken: a scrollbar, a shadow, dark mode, large text."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vhsite.primitives.captures import Pixels
from vhsite.source.options import Crop

SCROLLBAR_WIDTHS = range(20, 7, -1)
DARK = 70
"""The median brightness, of 255, below which a picture is dark."""
SHADOW_WIDTHS = range(8, 131)
FEWEST_LETTERS = 20
SAMPLED_ROWS = 2400
"""Text is measured in the top of a long capture."""


def scrollbar_width(pixels: Pixels) -> int | None:
    """The width of a grey track that runs down the whole right edge."""
    if pixels.shape[1] < 10 * SCROLLBAR_WIDTHS[0]:
        return None
    return next((width for width in SCROLLBAR_WIDTHS if _ends_in_track(pixels, width)), None)


def _ends_in_track(pixels: Pixels, width: int) -> bool:
    strip = pixels[:, -width:].astype(np.int16)
    if (np.ptp(strip, axis=2) > 12).mean() > 0.02:
        return False
    edge, middle = strip[:, 0, 1], strip[:, width // 2, 1]
    track = np.median(edge)
    if (np.abs(edge - track) > 6).mean() > 0.03:
        return False
    set_off = (np.abs(pixels[:, -width - 1] - strip[:, 0]).max(axis=1) >= 2).mean() > 0.5
    # The thumb or the arrows lie in the middle, with track on both sides.
    has_thumb = (np.abs(middle - strip[:, -2, 1]) > 20).sum() >= 4 and np.ptp(middle) > 20
    # A margin of the page has its twin on the left.
    one_sided = (np.abs(pixels[:, width // 2, 1] - middle) >= 2).mean() > 0.5
    return bool(set_off and (has_thumb or (one_sided and 12 <= width <= 17 and np.ptp(middle) <= 6)))


def transparent_shadow(alpha: Image.Image) -> Crop | None:
    """The margins around an opaque window whose shadow lies on transparency, in the picture's pixels."""
    opaque = alpha.point(lambda value: 255 * (value == 255))
    box = opaque.getbbox()
    if box is None:
        return None
    left, top, right, bottom = box
    margins = Crop(top, alpha.width - right, alpha.height - bottom, left)
    fills_its_box = np.asarray(opaque.crop(box)).mean() > 0.98 * 255
    large = (right - left) * (bottom - top) > 0.3 * alpha.width * alpha.height
    if not (fills_its_box and large and min(margins) > 0):
        return None
    shaded = alpha.getpixel(((left + right) // 2, min(bottom + 2, alpha.height - 1))) != 0
    return margins if shaded else None


def flattened_shadow(pixels: Pixels) -> Crop | None:
    """The margins around a window whose shadow was laid on white."""
    height, width = pixels.shape[:2]
    across = np.median(pixels[height // 3 : 2 * height // 3 : 8, :, 1], axis=0)
    down = np.median(pixels[:, width // 3 : 2 * width // 3 : 8, 1], axis=1)
    margins = Crop(*(_fade(profile) for profile in (down, across[::-1], down[::-1], across)))
    return margins if min(margins) > 0 and abs(margins.left - margins.right) <= 2 else None


def _fade(profile: NDArray[np.float64]) -> int:
    """How far brightness falls gently from white before it meets an edge; 0 if it does not."""
    steps = np.diff(profile[: SHADOW_WIDTHS[-1] + 1])
    edges = np.flatnonzero((steps > 4) | (steps < -12))
    if profile[0] < 240 or not len(edges) or edges[0] + 1 not in SHADOW_WIDTHS:
        return 0
    return int(edges[0]) + 1 if (steps[: edges[0]] < 0).sum() >= 6 else 0


def is_dark(pixels: Pixels) -> bool:
    return bool(np.median(pixels[::8, ::8].mean(axis=2)) < DARK)


def letter_height(pixels: Pixels) -> float | None:
    """The height of the picture's small letters: about 9 px for text of 16 px. None when it has too few."""
    letters = _letters(pixels)
    return float(np.percentile(letters, 30)) if len(letters) >= FEWEST_LETTERS else None


def needs_dark_ground(on_white: Pixels, on_dark: Pixels) -> bool:
    """Whether clearly more letters show with a picture's transparency laid on a dark ground than on white."""
    seen = len(_letters(on_white))
    return len(_letters(on_dark)) - seen >= max(FEWEST_LETTERS / 2, seen / 4)


def _letters(pixels: Pixels) -> NDArray[np.int32]:
    """The height of each mark that has the size and the shape of a letter."""
    return _letters_of(cv2.cvtColor(pixels[:SAMPLED_ROWS], cv2.COLOR_RGB2GRAY).tobytes(), pixels.shape[1])


@lru_cache(maxsize=1)
def _letters_of(data: bytes, row: int) -> NDArray[np.int32]:
    """`_letters` of a grey picture with rows of this length. Cached, since each source is asked about twice."""
    grey = np.frombuffer(data, np.uint8).reshape(-1, row)
    marks = (cv2.absdiff(grey, cv2.medianBlur(grey, 31)) > 60).view(np.uint8)
    _, _, width, height, area = np.asarray(cv2.connectedComponentsWithStats(marks)[2][1:]).T
    sized = (height >= 5) & (height <= 80) & (width >= 3) & (width <= 3 * height)
    return np.asarray(height[sized & (area < 0.85 * width * height)], np.int32)
