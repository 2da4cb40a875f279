"""Writes samples as JSON Lines beside their pictures, and counts what there is to say about them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vhsite.store.files import TEMPORARY, read_stored, sha256, write_atomic

_PICTURE_NAME = re.compile(r"[0-9a-f]{64}\.\w+")
# Some readers end a line at these, and JSON lets them stand unescaped.
_LINE_BREAKS = {ord(character): f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"}


@dataclass(frozen=True)
class TrainingSample:
    fields: dict[str, Any]
    pictures: Sequence[Path]
    """The files behind its placeholders."""
    simulated: bool
    private: bool
    lacks: Sequence[str] = ()


@dataclass
class Tally:
    """What an export wrote and what it left out."""

    samples: int = 0
    simulated: int = 0
    private: int = 0
    pictures: int = 0
    unfinished: int = 0
    """Cells."""
    lacking: Counter[str] = field(default_factory=Counter)
    """Samples, by what they lack."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Epochs, by the reason."""


def write_samples(path: Path, samples: Iterable[TrainingSample], tally: Tally) -> None:
    """The file appears whole or not at all. Pictures that only an earlier export of the same name used are removed."""
    pictures = path.with_name(f"{path.stem}-images")
    names: dict[Path, str] = {}
    draft = path.with_name(TEMPORARY + path.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="\n") as stream:
            for sample in samples:
                names |= {picture: _copy(picture, pictures) for picture in sample.pictures if picture not in names}
                images = [f"{pictures.name}/{names[picture]}" for picture in sample.pictures]
                marks = {"simulated": sample.simulated, "private": sample.private, "lacks": list(sample.lacks)}
                line = json.dumps({**marks, "images": images, **sample.fields}, ensure_ascii=False)
                stream.write(line.translate(_LINE_BREAKS) + "\n")
                _count(sample, tally)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    used = set(names.values())
    tally.pictures = len(used)
    for picture in pictures.glob("*"):
        if _PICTURE_NAME.fullmatch(picture.name) and picture.name not in used:
            picture.unlink()


def _copy(picture: Path, folder: Path) -> str:
    data = read_stored(picture)
    name = sha256(data) + picture.suffix
    if not (folder / name).exists():
        write_atomic(folder / name, data)
    return name


def _count(sample: TrainingSample, tally: Tally) -> None:
    tally.samples += 1
    tally.simulated += sample.simulated
    tally.private += sample.private
    tally.lacking.update(sample.lacks)
