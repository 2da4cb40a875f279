"""What pixels alone can tell: colours, patches of one colour, and the strokes of text."""

from __future__ import annotations

import cv2
import numpy as np

from vhsite.primitives.captures import Colour, Pixels
from vhsite.primitives.pixels import Mask, covered, distance, hex_of
from vhsite.store.base import Box

SAMPLES = 250_000
SAME_COLOUR = 3
"""The most that a channel may differ between colours that count as one."""
INK_CONTRAST = 40
MIN_PATCH = 7


def palette(pixels: Pixels, most: int = 5) -> list[tuple[Colour, float]]:
    """The commonest colours with their shares. Each is a colour that really occurs, and stands for those near it."""
    flat = pixels.reshape(-1, 3)
    if len(flat) > SAMPLES:
        flat = flat[np.random.default_rng(0).integers(len(flat), size=SAMPLES)]
    wide = flat.astype(np.int32)
    codes, counts = np.unique(wide[:, 0] << 16 | wide[:, 1] << 8 | wide[:, 2], return_counts=True)
    colours = np.stack([codes >> 16, codes >> 8 & 255, codes & 255], axis=1)
    found: list[tuple[Colour, float]] = []
    while len(found) < most and counts.any():
        red, green, blue = (int(channel) for channel in colours[counts.argmax()])
        near = np.abs(colours - (red, green, blue)).max(axis=1) <= SAME_COLOUR
        found.append(((red, green, blue), float(counts[near].sum() / len(flat))))
        counts = np.where(near, 0, counts)
    return sorted(found, key=lambda entry: -entry[1])


def describe_colours(pixels: Pixels) -> str:
    colours = palette(pixels)
    shown = [colours[0], *(entry for entry in colours[1:] if entry[1] >= 0.005)]
    words = ", ".join(f"{hex_of(colour)} {share:.0%}" if share >= 0.01 else hex_of(colour) for colour, share in shown)
    if sum(share for _, share in colours) < 0.5:
        red, green, blue = (round(float(channel)) for channel in pixels.mean(axis=(0, 1)))
        words += f"; no colour dominates, and the mean is {hex_of((red, green, blue))}"
    return f"Colours, sampled from pixels: {words}."


def patches(pixels: Pixels, colour: Colour) -> list[Box]:
    """The connected areas of one colour, largest first. Strokes as thin as text are left out."""
    same = (distance(pixels, colour) <= SAME_COLOUR).astype(np.uint8)
    stats = cv2.connectedComponentsWithStats(cv2.morphologyEx(same, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))[2]
    large = (row for row in stats[1:].tolist() if row[4] >= MIN_PATCH**2)
    return [Box(*row[:4]) for row in sorted(large, key=lambda row: -row[4])]


def glyphs(pixels: Pixels, box: Box) -> Mask:
    """The strokes of the text in a box, with a margin: what differs from the backdrop's local median."""
    reach = min(2 * int(min(box.width, box.height)) + 1, 255)
    top, left = max(0, int(box.y) - reach), max(0, int(box.x) - reach)
    around = np.s_[top : int(box.bottom) + reach, left : int(box.right) + reach]
    backdrop = np.asarray(cv2.medianBlur(np.ascontiguousarray(pixels[around]), max(reach, 3)), np.uint8)
    strokes = np.zeros(pixels.shape[:2], bool)
    strokes[around] = distance(pixels[around], backdrop) > INK_CONTRAST // 2
    strokes &= covered(pixels, [box], 2)
    return np.asarray(cv2.dilate(strokes.astype(np.uint8), np.ones((5, 5), np.uint8)), bool)


def painted_out(pixels: Pixels, mask: Mask) -> Pixels:
    """The picture with the masked pixels filled in from those around them."""
    return np.asarray(cv2.inpaint(np.ascontiguousarray(pixels), mask.astype(np.uint8), 3, cv2.INPAINT_NS), np.uint8)
