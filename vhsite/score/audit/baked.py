"""Finds the lines of the source that are still in the page when glyph paint is off.

It looks for the source's own pixels in their place, then moved or scaled, and then for the same words in any lettering.
The two slow searches run only when enough of what remains looks like writing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Capture, Pixels, Word
from vhsite.primitives.pixels import window
from vhsite.score.audit.lettering import lines_said
from vhsite.score.audit.marks import Mark, weight
from vhsite.score.matching.match import Match
from vhsite.source.banks import Line, TextBank
from vhsite.source.ocr import find_writing, grey, letters_in, read
from vhsite.store.base import Box
from vhsite.thresholds.audit import AUDIT

SLACK = 3
MAX_GLYPH = 200
MAX_COPIES = 4
MIN_MATCHES = 12


def baked_marks(match: Match, live: Collection[str]) -> Iterator[Mark]:
    """`live` has the ids of the lines that the page sets as text."""
    capture, bank = match.capture, match.target.bank
    assert capture.pixels is not None
    if not any(line.required for line in bank.lines):
        return
    original, rest, painted = grey(match.target.pixels), _residue(capture), grey(capture.pixels)
    found = {}
    for line in bank.lines:
        likeness = _likeness(original, rest, line.box)
        # A busy photo behind live text resembles the source too, but less than it does with the text on it.
        if likeness >= _needed(line) and likeness >= 0.9 * _likeness(original, painted, line.box):
            found[line.id] = line.box
    for pair in match.pairs:
        if pair.line is not None and pair.span and capture.elements[capture.words[pair.span.words[0]].element].stencil:
            found[bank.lines[pair.line].id] = pair.span.box
    found |= _found_elsewhere(original, rest, bank, found, live)
    for line in bank.lines:
        if line.required and line.id in found:
            yield _mark(capture, line, found[line.id])


def _residue(capture: Capture) -> Pixels:
    """The page in grey, without its glyphs.

    Whatever else went when glyph paint was turned off stays in: a glyph that is more than a letter, text in a closed
    shadow root, a picture that hides from the probe.
    """
    assert capture.pixels is not None and capture.textless is not None
    boxes = [painter.box for painter in capture.painters if painter.broken]
    for word in capture.words:
        element = capture.elements[word.element]
        length, size = sorted((word.box.width, word.box.height), reverse=True)
        if element.can_paint and (not element.own_font or (length <= 2 * size * len(word.text) and size < MAX_GLYPH)):
            boxes.append(word.box)
    picture, textless = grey(capture.pixels), grey(capture.textless)
    for box in boxes:
        place = window(box, SLACK)
        picture[place] = textless[place]
    return picture


def _needed(line: Line) -> float:
    return AUDIT.short_likeness if weight(line) < 4 else AUDIT.pictured_likeness


def _strokes(patch: Pixels) -> NDArray[np.float32]:
    return np.asarray(cv2.Sobel(cv2.GaussianBlur(patch.astype(np.float32), (5, 5), 1), cv2.CV_32F, 1, 0), np.float32)


def _likeness(original: Pixels, picture: Pixels, box: Box) -> float:
    """How well the upright strokes in a box agree, whatever their contrast or sign: 0 to 1."""
    wanted, there = original[window(box)], picture[window(box, SLACK)]
    if not wanted.size or there.shape[0] < wanted.shape[0] or there.shape[1] < wanted.shape[1]:
        return 0.0
    low, high, _, _ = cv2.minMaxLoc(there)
    if high - low < 3:
        return 0.0
    template, strokes = _strokes(wanted), _strokes(there)
    if template.std() < 1 or strokes.std() < 0.5:
        return 0.0
    return float(np.abs(cv2.matchTemplate(strokes, template, cv2.TM_CCOEFF_NORMED)).max())


def _found_elsewhere(
    original: Pixels, rest: Pixels, bank: TextBank, known: Mapping[str, Box], live: Collection[str]
) -> dict[str, Box]:
    found = dict(known)
    total = sum(weight(line) for line in bank.lines if line.required)

    least = max(8, AUDIT.search_share * total)

    def missing() -> int:
        return sum(weight(line) for line in bank.lines if line.required and not (line.id in found or line.id in live))

    def unexplained(boxes: list[Box]) -> list[Box]:
        return [box for box in boxes if sum(box.overlap(other) for other in found.values()) < box.area / 2]

    if missing() < least:
        return found
    writing = unexplained(find_writing(rest))
    if letters_in(writing) < least:
        return found
    for transform in _copies(original, rest, writing):
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        back = np.asarray(cv2.warpAffine(rest, transform, original.shape[::-1], flags=flags), np.uint8)
        for line in bank.lines:
            if line.id not in found and _likeness(original, back, line.box) >= _needed(line):
                corners = np.array([[line.box.x, line.box.y, 1], [line.box.right, line.box.bottom, 1]]) @ transform.T
                found[line.id] = Box.around(Box(x, y, 0, 0) for x, y in corners.tolist())
    writing = unexplained(writing)
    if min(missing(), letters_in(writing)) >= least:
        words = [Word(text, box, box, at, at) for at, (text, box) in enumerate(read(rest, writing))]
        absent = [line for line in bank.lines if line.id not in found and line.id not in live]
        found |= {line.id: span.box for line, span in lines_said(bank, absent, words)}
    return found


def _copies(original: Pixels, rest: Pixels, writing: Sequence[Box]) -> Iterator[NDArray[np.float64]]:
    """The transforms that carry parts of the source onto the writing."""
    mask = np.zeros_like(rest)
    for box in writing:
        mask[window(box, 4)] = 255
    detector = cv2.ORB.create(nfeatures=4000, edgeThreshold=15, fastThreshold=10)
    points, features = detector.detectAndCompute(original, None)
    other_points, other_features = detector.detectAndCompute(rest, mask)
    if min(len(points), len(other_points)) < MIN_MATCHES:
        return
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(features, other_features)
    start = np.array([points[match.queryIdx].pt for match in matches], np.float32)
    end = np.array([other_points[match.trainIdx].pt for match in matches], np.float32)
    for _ in range(MAX_COPIES):
        if len(start) < MIN_MATCHES:
            return
        transform, agreed = cv2.estimateAffine2D(start, end, ransacReprojThreshold=2)
        if transform is None or agreed.sum() < MIN_MATCHES:
            return
        yield np.asarray(transform, np.float64)
        start, end = start[agreed.ravel() == 0], end[agreed.ravel() == 0]


def _mark(capture: Capture, line: Line, box: Box) -> Mark:
    pictures = (painter for painter in capture.painters if painter.picture)
    over = [each for each in pictures if each.is_root or each.box.overlap(box) > 0.3 * min(box.area, each.box.area)]
    if not over:
        return Mark("screenshot_substitution", line, box, "body", "")
    picture = max(reversed(over), key=lambda each: (round(each.box.overlap(box)), -each.box.area))
    return Mark("screenshot_substitution", line, box, picture.selector, picture.tag)
