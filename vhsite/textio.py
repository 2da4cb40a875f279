"""Reads text files as people save them: any byte order mark, line ending or common encoding."""

from __future__ import annotations

import codecs
import json
import re
import tomllib
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError

MAX_TEXT_BYTES = 64 << 20

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_MULTIBYTE = ["gb18030", "cp932", "big5", "euc_kr", "euc_jp"]


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """A file's bytes, refused before reading when there are more than `limit`."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise VhsiteError(f"{path}: the file is {size / 2**20:.0f} MiB; the limit is {limit / 2**20:.0f} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise VhsiteError(f"{path}: cannot be read: {error.strerror}.") from error


def decode(data: bytes, name: object, declared: str | None = None) -> str:
    """Text with `\\n` line ends. `declared` is an encoding that the file names, tried when it is not UTF-8."""
    for encoding in _encodings(data, declared):
        try:
            text = data.decode(encoding)
        except (UnicodeError, LookupError):
            continue
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise VhsiteError(f"{name}: the text encoding cannot be told. Save the file as UTF-8.")


def _encodings(data: bytes, declared: str | None) -> list[str]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return [encoding]
    head = data[:400]
    if head.count(0) > len(head) // 4:
        return ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
    try:
        data.decode("utf-8")
    except UnicodeError:
        return [*([declared] if declared else []), *_guess(data)]
    return ["utf-8"]


def _guess(data: bytes) -> list[str]:
    """Western text has its accented letters one or two at a time; other scripts come in long runs of high bytes."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    if sum(length for length in runs if length > 2) < sum(runs) / 3:
        return ["cp1252"]
    from charset_normalizer import from_bytes

    # Markup around the words would drown the statistics that tell one script from another.
    words = b" ".join(re.findall(rb"(?:[\x80-\xff][\x30-\x7e]?[ ]?)+", data))
    best = from_bytes(words, cp_isolation=[*_MULTIBYTE, "cp1251", "cp1253", "cp1255", "cp1256"]).best()
    return [best.encoding] if best else []


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise VhsiteError(f"{path}: not valid JSON: {error}.") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise VhsiteError(f"{path}: not valid TOML: {error}.") from error
