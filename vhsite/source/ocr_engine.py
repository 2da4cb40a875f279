"""Runs the OCR models that ship inside RapidOCR over a picture of any size."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vhsite.cache import cached, made_by
from vhsite.errors import VhsiteError
from vhsite.models.clock import waiting_on_us
from vhsite.primitives.captures import Pixels
from vhsite.processes import core_count
from vhsite.store.base import Box, Record, digest_of
from vhsite.store.files import sha256

TILE = (2048, 1280)
OVERLAP = 192
SMALL_TEXT = 13
"""When the detector's boxes are lower than this, it looks again at twice the size."""
LONGEST_BLANK = 32
"""The detector is shown no more than this many equal rows, or columns, in succession."""
LINE_HEIGHT = 48
QUICK_HEIGHT = 32
"""A line is first read at this height, but as wide as at `LINE_HEIGHT`: in a narrower one, double letters merge."""
QUICK_SURE = 0.8
"""The least confidence in each character with which that reading stands."""
MOST_THREADS = 4
"""The pages of a new source all wait for its reading. The result is the same with any number of threads."""
_busy = threading.Lock()


class OcrLine(Record):
    """One line as the models saw it."""

    box: Box
    """The detector's box, which is loose."""
    text: str
    confidence: list[float]
    """For each character."""
    centres: list[float]
    """For each character, along the line, in page coordinates."""
    turn: int = 0
    """Quarter turns anticlockwise that made it readable."""

    @property
    def sureness(self) -> float:
        known = [value for value, letter in zip(self.confidence, self.text, strict=True) if letter != " "]
        return sum(known) / len(known) if known else 0.0


class Readings(Record):
    lines: list[OcrLine]


def engine_name() -> str:
    return f"rapidocr-{version('rapidocr')}"


@cache
def engine_version() -> str:
    """The engine's name, and a hash of all that decides a reading: its models, their runtime and our code."""
    models = [sha256(path.read_bytes()) for path in _model_files().values()]
    parts = [*models, version("onnxruntime"), made_by(recognise), made_by(recognise_line)]
    return f"{engine_name()}-{digest_of([*parts])[:8]}"


def _model_files() -> dict[str, Path]:
    """The detector and the recogniser, found without importing RapidOCR, which is slow."""
    package = find_spec("rapidocr")
    folder = Path(str(package and package.origin)).parent / "models"
    found = {part: sorted(folder.glob(f"*_{part.lower()}_*.onnx")) for part in ("Det", "Rec")}
    if not all(found.values()):
        raise VhsiteError("RapidOCR's models are missing. Run: pip install --force-reinstall rapidocr")
    return {part: paths[0] for part, paths in found.items()}


class Alphabet(Record):
    characters: str


@cache
def alphabet() -> frozenset[str]:
    """Every character that the recogniser can produce."""

    def listed() -> Alphabet:
        with _busy:
            return Alphabet(characters="".join(_models().characters))

    return frozenset(cached(f"ocr/{engine_version()}", "alphabet", Alphabet, listed).characters)


def recognise(pixels: Pixels) -> Readings:
    """One picture at a time in a process, which bounds the memory."""
    with ExitStack() as held:
        with waiting_on_us():
            held.enter_context(_busy)
        boxes = [box for window in _tiles(pixels) for box in _detect(pixels, window)]
        with ThreadPoolExecutor(_threads(), "vhsite-ocr") as pool:
            lines = list(pool.map(partial(_read, pixels), _stitch(boxes)))
        _free_memory()
        return Readings(lines=lines)


def recognise_line(pixels: Pixels) -> OcrLine:
    """A picture of one upright line, for which nothing need be detected."""
    with _busy:
        return _read_upright(pixels, Box(0, 0, pixels.shape[1], pixels.shape[0]))


def _threads() -> int:
    return min(MOST_THREADS, core_count())


class _Models(NamedTuple):
    detector: Any
    outlines: Any
    """Turns the detector's map into quadrilaterals."""
    recogniser: Any
    characters: list[str]
    """For each of the recogniser's classes. The first stands for no character."""


@cache
def _models() -> _Models:
    import onnxruntime
    from rapidocr.ch_ppocr_det.utils import DBPostProcess

    from vhsite.source.ocr_graph import quickened

    def session(model: Path | bytes, *, threads: int, keeps_memory: bool) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.enable_cpu_mem_arena, options.enable_mem_pattern = keeps_memory, False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    files = _model_files()
    detector = session(files["Det"], threads=_threads(), keeps_memory=False)
    recogniser = session(quickened(files["Rec"]), threads=1, keeps_memory=True)
    listed = recogniser.get_modelmeta().custom_metadata_map["character"].splitlines()
    outlines = DBPostProcess(thresh=0.3, box_thresh=0.5, max_candidates=10_000, unclip_ratio=1.6, use_dilation=True)
    return _Models(detector, outlines, recogniser, ["", *(entry[0] for entry in listed), " "])


def _free_memory() -> None:
    """The recogniser uses its memory again from line to line, and gives it back only at the end of a run."""
    import onnxruntime

    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    _models().recogniser.run(None, {"x": np.zeros((1, 3, QUICK_HEIGHT, 16), np.float32)}, options)


def _run(model: Any, pixels: Pixels, width: int) -> NDArray[np.float32]:
    """A model's output for a picture, which is padded with grey to `width`."""
    batch = np.zeros((1, 3, len(pixels), width), np.float32)
    batch[0, ::-1, :, : pixels.shape[1]] = pixels.transpose(2, 0, 1) / np.float32(127.5) - 1
    return np.asarray(model.run(None, {"x": batch})[0])


def _starts(length: int, size: int) -> Iterator[tuple[int, int]]:
    count = max(1, -(-(length - OVERLAP) // (size - OVERLAP)))
    step = -(-(length - OVERLAP) // count)
    yield from ((index * step, min(length, (index + 1) * step + OVERLAP)) for index in range(count))


def _tiles(pixels: Pixels) -> list[tuple[int, int, int, int]]:
    height, width = pixels.shape[:2]
    return [(x0, y0, x1, y1) for y0, y1 in _starts(height, TILE[1]) for x0, x1 in _starts(width, TILE[0])]


def _detect(pixels: Pixels, window: tuple[int, int, int, int]) -> list[tuple[Box, tuple[int, int]]]:
    """The boxes of one tile, each with the tile's origin."""
    x0, y0, x1, y1 = window
    tile = pixels[y0:y1, x0:x1]
    if (tile == tile[0, 0]).all():
        return []
    rows, columns = _kept_rows(tile), _kept_rows(tile.swapaxes(0, 1))
    packed = tile[rows][:, columns]
    boxes = _boxes(packed, 1)
    if boxes and np.median([_thickness(box) for box in boxes]) < SMALL_TEXT:
        boxes = _boxes(packed, 2)
    found = []
    for box in boxes:
        left, right = (x0 + columns[[int(box.x), int(box.right) - 1]]).tolist()
        top, bottom = (y0 + rows[[int(box.y), int(box.bottom) - 1]]).tolist()
        found.append((Box(left, top, right + 1 - left, bottom + 1 - top), (x0, y0)))
    return found


def _kept_rows(pixels: Pixels) -> NDArray[np.intp]:
    """The numbers of the rows, without the middle of each long run of equal ones."""
    changes = np.concatenate([[True], (pixels[1:] != pixels[:-1]).any(axis=(1, 2)), [True]])
    near = np.convolve(changes, np.ones(LONGEST_BLANK))[LONGEST_BLANK // 2 :]
    return np.flatnonzero(near[: len(pixels)])


def _boxes(tile: Pixels, zoom: int) -> list[Box]:
    height, width = tile.shape[:2]
    if zoom > 1:
        tile = np.asarray(Image.fromarray(tile).resize((width * zoom, height * zoom), Image.Resampling.BICUBIC))
    # The detector wants multiples of 32. Padding, unlike its own resizing, leaves the glyphs as they are.
    padded = np.pad(tile, ((0, -tile.shape[0] % 32), (0, -tile.shape[1] % 32), (0, 0)), mode="edge")
    quads, _ = _models().outlines(_run(_models().detector, padded, padded.shape[1]), padded.shape[:2])
    boxes = []
    for quad in quads / zoom:
        left, top = np.floor(quad.min(axis=0)).clip(0).tolist()
        right, bottom = np.minimum(np.ceil(quad.max(axis=0)), (width, height)).tolist()
        if right - left >= 3 and bottom - top >= 3:
            boxes.append(Box(left, top, right - left, bottom - top))
    return boxes


def _stitch(found: list[tuple[Box, tuple[int, int]]]) -> list[Box]:
    """Join the pieces and the twins of a line that two tiles saw."""
    kept: list[tuple[Box, tuple[int, int]]] = []
    for box, tile in sorted(found, key=lambda pair: -pair[0].area):
        for index, (other, other_tile) in enumerate(kept):
            if other_tile != tile and _same_line(box, other):
                kept[index] = (
                    Box.around([box, other]) if _thickness(box) > 0.7 * _thickness(other) else other,
                    other_tile,
                )
                break
        else:
            kept.append((box, tile))
    return sorted((box for box, _ in kept), key=lambda box: (box.y, box.x))


def _thickness(box: Box) -> float:
    return min(box.width, box.height)


def _same_line(box: Box, other: Box) -> bool:
    shared = box.overlap(other)
    return shared > 0.5 * min(box.area, OVERLAP * _thickness(box))


def _read(pixels: Pixels, box: Box) -> OcrLine:
    if box.height < 1.5 * box.width:
        return _read_upright(pixels, box)
    # A tall box is a narrow digit, a column of CJK, or a label set on its side.
    turns = (0, 1, 3) if box.height < 3 * box.width else (1, 3)
    return max((_read_turned(pixels, box, turn) for turn in turns), key=lambda r: r.sureness * len(r.text) ** 0.2)


def _read_upright(pixels: Pixels, box: Box) -> OcrLine:
    """The quick reading, if it is sure of every character. Otherwise the line is read again at full height."""
    quick = _read_turned(pixels, box, 0, QUICK_HEIGHT)
    letters = [sure for sure, letter in zip(quick.confidence, quick.text, strict=True) if letter != " "]
    return quick if min(letters, default=0) >= QUICK_SURE else _read_turned(pixels, box, 0)


def _read_turned(pixels: Pixels, box: Box, turn: int, height: int = LINE_HEIGHT) -> OcrLine:
    crop = np.rot90(pixels[int(box.y) : int(box.bottom), int(box.x) : int(box.right)], turn)
    width = min(6000, max(8, round(crop.shape[1] * LINE_HEIGHT / crop.shape[0])))
    line = np.asarray(Image.fromarray(crop).resize((width, height), Image.Resampling.BICUBIC))
    padded_width = max(64, width + 16 + -width % 8)
    # RapidOCR's own decoder keeps one confidence for a line; binding needs one for each character.
    steps = _run(_models().recogniser, line, padded_width)[0]
    best = steps.argmax(axis=1)
    sure = steps[np.arange(len(best)), best]
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    runs = [(start, end) for start, end in zip(starts, [*starts[1:], len(best)], strict=True) if best[start]]
    letters, confidence, centres = "", [], []
    for start, end in runs:
        along = min(1.0, (start + end) / 2 / len(best) * padded_width / width)
        centre = {0: box.x + along * box.width, 1: box.y + along * box.height, 3: box.bottom - along * box.height}
        letters += _models().characters[best[start]]
        confidence.append(round(float(sure[start:end].max()), 2))
        centres.append(round(float(centre[turn]), 1))
    return OcrLine(box=box, text=letters, confidence=confidence, centres=centres, turn=turn)
