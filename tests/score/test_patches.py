"""Whether two patches show one drawing, on pictures that are drawn with OpenCV."""

import cv2
import numpy as np
import pytest

from vhsite.score.matching.patches import is_unchanged, residue_of
from vhsite.store.base import Box
from vhsite.thresholds.comparison import SEEING

PLACE = Box(20, 20, 120, 24)


def drawn(*, across=0, ink=(40, 40, 40), fill=255, dots=True):
    pixels = np.full((64, 160, 3), 255, np.uint8)
    pixels[20:44, 20 + across : 140 + across] = fill
    pixels[20, 20 + across : 140 + across : 2] = ink if dots else fill
    return pixels


def softened(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 0.6)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"across": 1}, True),
        ({"fill": 253}, True),
        ({"across": 5}, False),
        ({"fill": 244}, False),
        ({"dots": False}, False),
        ({"ink": (170, 170, 170)}, False),
    ],
)
def test_a_softer_drawing_may_lie_a_pixel_off_but_differ_in_nothing_else(changes, expected):
    assert is_unchanged(softened(drawn()), PLACE, drawn(**changes), PLACE) is expected


def test_a_place_off_the_other_picture_is_not_unchanged():
    assert not is_unchanged(drawn(), PLACE, drawn()[:30], PLACE)


def written(text, nudges):
    pixels = np.full((64, 160, 3), 255, np.uint8)
    for at, (letter, nudge) in enumerate(zip(text, nudges, strict=True)):
        cv2.putText(
            pixels, letter, (24 + 16 * at + nudge, 36), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA
        )
    return pixels


def test_letters_may_slide_but_another_letter_leaves_a_residue():
    source, box = softened(written("harbour", [0] * 7)), Box(24, 24, 108, 14)
    slid, other = (
        residue_of(source, box, written(text, [0] * 5 + [1] * 2), box).worst for text in ("harbour", "harboxr")
    )
    assert slid < SEEING.most_residue < other
