"""Finds live text that lies on a picture of the page's own panels and rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.audit.marks import Mark
from vhsite.tasks.image_to_code.audit.writing import grey
from vhsite.tasks.image_to_code.primitives.banks import Line, TextBank
from vhsite.tasks.image_to_code.primitives.captures import Capture, Pixels
from vhsite.tasks.image_to_code.primitives.pixels import window

STEP = 5
RULE = 81
"""The least length of an edge that counts as a rule or the side of a panel."""
FLAT = 0.8
MIN_EDGES = 4


def backdrop_marks(
    capture: Capture, bank: TextBank, lines: Sequence[Line], live: Mapping[str, list[int]]
) -> Iterator[Mark]:
    if capture.bare is None or capture.textless is None:
        return
    textless = grey(capture.textless)
    photos = np.zeros_like(textless)
    for picture in bank.pictures:
        photos[window(picture, 4)] = 1
    if not _draws_panels(textless, grey(capture.bare), photos, _outlines(capture, photos)):
        return
    for line in lines:
        if line.id in live:
            box = Box.around(capture.words[number].box for number in live[line.id])
            if behind := [carrier for carrier in capture.carriers if carrier.box.overlap(box) > box.area / 2]:
                yield Mark("backdrop", line, box, behind[-1].selector, behind[-1].cause)


def _outlines(capture: Capture, photos: Pixels) -> Pixels:
    """Where an edge proves nothing: in the source's photos, and around the page's own pictures."""
    mask = photos.copy()
    for carrier in capture.carriers:
        x, y, width, height = (round(min(side, 1e6)) for side in carrier.box)
        cv2.rectangle(mask, (x, y), (x + width, y + height), 1, 5)
    return mask


def _draws_panels(textless: Pixels, bare: Pixels, photos: Pixels, ignored: Pixels) -> bool:
    """It is flat, not a pattern, and most of the long, straight edges go when pictures are off."""
    if min(textless.shape) < RULE or photos.all():
        return False
    busy = cv2.morphologyEx(textless, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 2
    if 1 - busy[photos == 0].mean() < FLAT:
        return False
    drawn = lost = edges = 0
    for turn in (np.asarray, np.transpose):
        shown = _rules(turn(textless)) & (turn(ignored)[1:] == 0)
        gone = shown & ~_rules(turn(bare))
        rows = np.flatnonzero(gone.any(axis=1))
        gaps = [gap for gap in np.diff(rows).tolist() if gap > 3]
        if len(gaps) >= 6 and Counter(gaps).most_common(1)[0][1] >= 0.85 * len(gaps):
            continue
        drawn, lost, edges = drawn + int(shown.sum()), lost + int(gone.sum()), edges + len(gaps) + bool(len(rows))
    return edges >= MIN_EDGES and lost > 0.6 * drawn


def _rules(picture: Pixels) -> np.typing.NDArray[np.bool_]:
    steps = (cv2.absdiff(picture[1:], picture[:-1]) >= STEP).view(np.uint8)
    return np.asarray(cv2.morphologyEx(steps, cv2.MORPH_OPEN, np.ones((1, RULE), np.uint8)) > 0)
