"""Reads the lines of text in a picture, with boxes tight around their ink."""

from __future__ import annotations

import numpy as np

from vhsite.store.base import Box
from vhsite.store.files import sha256
from vhsite.tasks.image_to_code.bank import Line
from vhsite.tasks.image_to_code.cache import cached
from vhsite.tasks.image_to_code.ink import find_ink
from vhsite.tasks.image_to_code.measured import Pixels
from vhsite.tasks.image_to_code.recognition import Reading, Readings, engine_version, recognise
from vhsite.tasks.image_to_code.sources import pixels_of


def readings(pixels: Pixels) -> list[Reading]:
    """The models' raw output, cached by the pixels however they were encoded."""
    key = f"{sha256(np.ascontiguousarray(pixels).tobytes())}-{pixels.shape[1]}"
    return cached(f"ocr/{engine_version()}", key, Readings, lambda: recognise(pixels)).lines


def read_lines(png: bytes) -> list[Line]:
    """The legible lines, from top to bottom."""
    pixels = pixels_of(png)
    lines: list[Line] = []
    for reading in readings(pixels):
        if reading.sureness >= 0.6 and (ink := find_ink(pixels, reading.box, vertical=reading.turn > 0)):
            box: Box = ink.box
            lines.append(
                Line(
                    id=f"t{len(lines) + 1}",
                    text=reading.text.strip(),
                    box=box,
                    vertical=reading.turn > 0,
                    colour=ink.colour,
                )
            )
    return lines
