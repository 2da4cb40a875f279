"""Prepares a page's picture for a judge, so that words which the source does not have cannot speak to it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import PIL.Image
from scipy import ndimage

from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.bank import Binding
from vhsite.tasks.image_to_code.ink import distance, window
from vhsite.tasks.image_to_code.measured import Capture, Pixels

MOST_OVERSIZE = 2
"""A judge sees no more of a page than this many times the source's width and height."""
ICON_SHAPE = 2.5
"""Glyphs that are no word of the DOM are an icon or a list marker, unless they are wider than this for a height."""
_LETTER_GAP = 9
_SAME = 24


def screened(capture: Capture, bindings: Sequence[Binding], source: Pixels) -> bytes | None:
    """The render without the text that was bound to no line of the source, such as a caption or an instruction."""
    if capture.pixels is None or capture.textless is None:
        return capture.render.png
    seen = np.s_[: MOST_OVERSIZE * source.shape[0], : MOST_OVERSIZE * source.shape[1]]
    pixels, textless = capture.pixels[seen].copy(), capture.textless[seen]
    bound = {index for binding in bindings for index in binding.words}
    strange = (pixels != textless).any(axis=2)
    extra = []
    for index, word in enumerate(capture.words):
        if index in bound or not any(char.isalnum() for char in word.text):
            strange[window(word.ink or word.box, 2)] &= word.ink is None
        else:
            extra.append(window(word.box, 2))
    runs, _ = ndimage.label(ndimage.maximum_filter1d(strange, _LETTER_GAP, axis=1), np.ones((3, 3)))
    for rows, columns in ndimage.find_objects(runs):
        if columns.stop - columns.start - _LETTER_GAP > ICON_SHAPE * max(rows.stop - rows.start, _LETTER_GAP):
            extra.append((rows, columns))
    for place in extra:
        if not _as_in_source(capture.pixels[seen][place], source[place]):
            pixels[place][strange[place]] = textless[place][strange[place]]
    if np.array_equal(pixels, capture.pixels):
        return capture.render.png
    return png_bytes(PIL.Image.fromarray(pixels))


def _as_in_source(page: Pixels, source: Pixels) -> bool:
    """Then the source has these words too, and its grounding missed them."""
    return page.shape == source.shape and (page.size == 0 or bool((distance(page, source) > _SAME).mean() < 0.02))
