"""Finds writing in a picture and reads its lines, with boxes tight around their ink."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from vhsite.cache import cached
from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import Ink, extent, find_ink, window
from vhsite.primitives.text import MARKER, UNSPACED, is_unspaced, key_of
from vhsite.source.banks import Core, Line
from vhsite.source.ocr_engine import OcrLine, Readings, engine_version, recognise, recognise_line
from vhsite.store.base import Box
from vhsite.store.files import sha256
from vhsite.thresholds.truth import TRUTH

_WORD = rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})\S)+"

STRENGTHS = (4, 40, 100)
"""Faint copies show at the first step between neighbouring pixels; words on a photo stand apart only at the last."""
HEIGHTS = (4, 40)
SHRINK = 3
MAX_SHEET_PIXELS = 6_000_000


def readings(pixels: Pixels) -> list[OcrLine]:
    """The models' raw output, cached by the pixels however they were encoded."""
    return cached(f"ocr/{engine_version()}", _key(pixels), Readings, lambda: recognise(pixels)).lines


def read_line(pixels: Pixels, box: Box) -> OcrLine:
    """What the one line with this ink says."""
    cut = pixels[window(box, box.height / 4 + 1)]
    return cached(f"ocr/{engine_version()}/lines", _key(cut), OcrLine, lambda: recognise_line(cut))


def _key(pixels: Pixels) -> str:
    return f"{sha256(np.ascontiguousarray(pixels).tobytes())}-{pixels.shape[1]}"


def find_lines(pixels: Pixels) -> list[Line]:
    """All that looks like writing, including lines that OCR cannot read."""
    return [line for strip in _strips(pixels) for line in _lines_of(strip)]


def find_words(pixels: Pixels) -> list[tuple[str, Box]]:
    """Every word with its box. In a script without spaces, each character is a word."""
    words = ((strip.word(at), strip.box(at, at)) for strip in _strips(pixels, _WORD) for at in range(len(strip.tokens)))
    return [(text, box) for text, box in words if box]


def _strips(pixels: Pixels, token: str = r"\S+") -> Iterator[_Strip]:
    for reading in readings(pixels):
        if ink := find_ink(pixels, reading.box, vertical=reading.turn > 0, loose=True):
            yield _Strip(reading, ink, token)


class _Strip:
    """Relates a reading's characters to the columns of its ink, both in reading order."""

    def __init__(self, reading: OcrLine, ink: Ink, token: str) -> None:
        self.reading, self.ink = reading, ink
        self.mask = np.rot90(ink.mask, reading.turn)
        centres = np.array(reading.centres)
        self.centres = {0: centres - ink.box.x, 1: centres - ink.box.y, 3: ink.box.bottom - centres}[reading.turn]
        filled = np.flatnonzero(self.mask.any(axis=0))
        self.gaps = [(int(filled[at]) + 1, int(filled[at + 1])) for at in np.flatnonzero(np.diff(filled) > 1)]
        self.tokens: list[tuple[int, int]] = []
        for match in re.finditer(token, reading.text):
            cuts = [at for at in range(match.start() + 1, match.end()) if self._unread_space(at)]
            self.tokens += pairwise([match.start(), *cuts, match.end()])

    def _unread_space(self, at: int) -> bool:
        """Whether a wide blank lies before this character. OCR often joins a line to an arrow or the next cell."""
        thickness = self.mask.shape[0]
        if self.centres[at] - self.centres[at - 1] < thickness:
            return False
        begin, end = self.gap_between(at - 1, at)
        return bool(end - begin > (TRUTH.ocr_column_gap if is_unspaced(self.reading.text) else 0.9) * thickness)

    def gap_between(self, left: int, right: int) -> tuple[int, int]:
        """The widest blank between two characters."""
        low, high = self.centres[left], self.centres[right]
        inside = [gap for gap in self.gaps if gap[1] > low and gap[0] < high]
        middle = round((low + high) / 2)
        return max(inside, key=lambda gap: min(gap[1], high) - max(gap[0], low), default=(middle, middle))

    def box(self, first: int, last: int) -> Box | None:
        """The ink of the tokens from `first` to `last`, both included."""
        tokens, length = self.tokens, self.mask.shape[1]
        start = self.gap_between(tokens[first - 1][1] - 1, tokens[first][0])[1] if first else 0
        stop = self.gap_between(tokens[last][1] - 1, tokens[last + 1][0])[0] if last + 1 < len(tokens) else length
        # Ink that no character accounts for, such as a checkbox or an arrow, is not part of the text.
        head, tail = self.centres[tokens[first][0]], self.centres[tokens[last][1] - 1]
        thickness = self.mask.shape[0]
        wide = [gap for gap in self.gaps if gap[1] - gap[0] >= 0.3 * thickness]
        start = max([start, *(end for begin, end in wide if end <= head and begin < head - 0.6 * thickness)])
        stop = min([stop, *(begin for begin, end in wide if begin >= tail and end > tail + 0.6 * thickness)])
        part = np.zeros_like(self.mask)
        part[:, max(0, start) : max(0, stop)] = self.mask[:, max(0, start) : max(0, stop)]
        return extent(np.rot90(part, -self.reading.turn), self.ink.box.x, self.ink.box.y)

    def word(self, token: int) -> str:
        return self.reading.text[slice(*self.tokens[token])]

    def is_doubtful_mark(self, token: int) -> bool:
        """Whether it is a character or two that OCR is not sure of, as when it reads a telephone as 0."""
        start, stop = self.tokens[token]
        return stop - start <= 2 and min(self.reading.confidence[start:stop]) < TRUTH.ocr_sure


def _lines_of(strip: _Strip) -> Iterator[Line]:
    reading, ink = strip.reading, strip.ink
    thickness, length = strip.mask.shape
    if reading.sureness < TRUTH.ocr_legible or 3 * thickness * len(reading.text) < length:
        # Only a long, unbroken mark is surely writing; a short one is as likely an icon.
        unsure = length < 3 * thickness or thickness < 5 or strip.mask.mean() > 0.7 or len(strip.gaps) < 2
        unsure |= bool(strip.mask.any(axis=0).mean() < 0.55)
        text = reading.text.strip()
        yield Line(text=text, box=ink.box, vertical=reading.turn > 0, colour=ink.colour, legible=False, optional=unsure)
        return
    cuts = [0]
    for token, (before, after) in enumerate(pairwise(strip.tokens), 1):
        begin, end = strip.gap_between(before[1] - 1, after[0])
        if end - begin > TRUTH.ocr_column_gap * thickness:
            cuts.append(token)
    for start, stop in pairwise([*cuts, len(strip.tokens)]):
        worded = [token for token in range(start, stop) if key_of(strip.word(token)).letters]
        if worded and (box := strip.box(worded[0], worded[-1])):
            yield _line(strip, worded, box)


def _line(strip: _Strip, worded: list[int], box: Box) -> Line:
    reading = strip.reading
    start, stop = strip.tokens[worded[0]][0], strip.tokens[worded[-1]][1]
    text = reading.text[start:stop]
    first, last = worded[0], worded[-1]
    if first < last and (_may_be_drawn(strip.word(first)) or strip.is_doubtful_mark(first)):
        first = worded[1]
    if first < last and (_may_be_icon(strip.word(last)) or strip.is_doubtful_mark(last)):
        last = worded[-2]
    core = None
    if (first, last) != (worded[0], worded[-1]) and (inner := strip.box(first, last)):
        core = Core(start=strip.tokens[first][0] - start, stop=strip.tokens[last][1] - start, box=inner)
    elif marker := re.match(r"\d{1,3}[.)](?=[^\d\s]{2})", text):
        cut = strip.gap_between(start + marker.end() - 1, start + marker.end())[1] + strip.ink.box.x
        if reading.turn == 0 and box.x < cut < box.right:
            core = Core(start=marker.end(), stop=len(text), box=Box(cut, box.y, box.right - cut, box.height))
    # A radio button is read as 0, a person as 8 and a solid shape as 1.
    doubtful_digit = len(text) == 1 and (reading.confidence[start] < 0.95 or box.width > 0.85 * box.height)
    return Line(
        text=text,
        box=box,
        vertical=reading.turn > 0,
        colour=strip.ink.colour,
        optional=all(_may_be_drawn(strip.word(token)) for token in worded) or doubtful_digit,
        doubts=[
            at for at, sure in enumerate(reading.confidence[start:stop]) if sure < TRUTH.ocr_sure and text[at] != " "
        ],
        core=core,
    )


def _may_be_icon(word: str) -> bool:
    """Whether a word is one letter. OCR reads a magnifier as Q, a menu as 三 and a caret as v."""
    letters = key_of(word).letters
    return len(letters) == 1 and not letters.isdigit() and (len(word) == 1 or not is_unspaced(word))


def _may_be_drawn(word: str) -> bool:
    return _may_be_icon(word) or bool(MARKER.fullmatch(word))


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def find_writing(picture: Pixels) -> list[Box]:
    """Low, wide runs of upright strokes with quiet rows above and below, in a grey picture."""
    found = np.zeros(picture.shape, np.uint8)
    for scale in (1, SHRINK):
        if min(picture.shape) < 8 * scale:
            continue
        view = (
            picture
            if scale == 1
            else cv2.resize(picture, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
        )
        steps = np.asarray(cv2.absdiff(view[:, 1:], view[:, :-1]), np.uint8)
        for strength in STRENGTHS:
            for x, y, width, height in _runs(steps, strength):
                if scale == 1 or height * scale >= HEIGHTS[1] / 2:
                    found[y * scale : (y + height) * scale, x * scale : (x + width) * scale] = 1
    outlines = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return sorted((Box(*cv2.boundingRect(outline)) for outline in outlines), key=lambda box: (box.y, box.x))


def _runs(steps: Pixels, strength: int) -> list[tuple[int, int, int, int]]:
    strokes = cv2.threshold(steps, strength, 1, cv2.THRESH_BINARY)[1]
    strokes = cv2.morphologyEx(strokes, cv2.MORPH_TOPHAT, np.ones((HEIGHTS[1] + 1, 1), np.uint8))
    joined = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, 11), np.uint8))
    runs = []
    for outline in cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        if not HEIGHTS[0] <= height <= HEIGHTS[1] or width < max(16, 2 * height):
            continue
        middle = strokes[y + height // 2, x : x + width]
        crossings = np.count_nonzero(middle[1:] > middle[:-1])
        inside = steps[y : y + height, x : x + width].mean()
        beside = np.concatenate(
            [steps[max(0, y - 2) : y, x : x + width], steps[y + height : y + height + 2, x : x + width]]
        )
        busy = crossings >= max(4, 0.8 * width / height)
        if busy and beside.size and beside.mean() < inside / 4 and joined[y : y + height, x : x + width].mean() > 0.45:
            runs.append((x, y, width, height))
    return runs


def letters_in(boxes: Sequence[Box]) -> float:
    """About how many letters the boxes hold."""
    return sum(1.5 * box.width / box.height for box in boxes)


def read(picture: Pixels, boxes: Sequence[Box]) -> list[tuple[str, Box]]:
    """OCR of those parts of a grey picture, each at full contrast and the rest left blank."""
    sheet = np.full_like(picture, 255)
    for box in boxes:
        wide = Box(box.x - 3 * box.height, box.y, box.width + 6 * box.height, box.height)
        rows, columns = window(wide, max(2, box.height / 5))
        patch, core = picture[rows, columns].astype(np.float32), picture[window(box, 1)]
        if core.size:
            apart = np.abs(patch - np.median(core))
            full = max(1.0, float(np.abs(core - np.median(core)).max()))
            sheet[rows, columns] = 255 - np.clip(apart * 255 / full, 0, 255)
    # Blank rows cost as much to read as full ones.
    kept = np.flatnonzero(
        cv2.dilate((sheet.min(axis=1, keepdims=True) < 255).view(np.uint8), np.ones((17, 1), np.uint8))
    )
    zoom = 2 if boxes and np.median([box.height for box in boxes]) < 9 else 1
    kept = kept[: MAX_SHEET_PIXELS // (sheet.shape[1] * zoom**2)]
    if not len(kept):
        return []
    packed = cv2.resize(sheet[kept], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    found = []
    for reading in readings(np.dstack([packed] * 3).astype(np.uint8)):
        x, y, width, height = (value / zoom for value in reading.box)
        middle = int(kept[min(len(kept) - 1, int(y + height / 2))])
        found.append((reading.text, Box(x, middle - height / 2, width, height)))
    return found
