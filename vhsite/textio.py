"""Reads text files as people save them: any byte order mark, line ending or common encoding."""

from __future__ import annotations

import base64
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError

MAX_TEXT_BYTES = 64 << 20
MAX_DEPTH = 64

_MISTAKEN_FOR_WESTERN = ["iso-8859-1", "windows-1250"]
"""Western text that is declared or detected as one of these is really Windows-1252."""
BASE64 = re.compile(r"data:[^,]*,|(?=iVBORw0KGg|[/_]9j[/_]|UklGR|R0lGOD|JVBERi|.{256})", re.DOTALL)
"""The start of a data address, of an encoded PNG, JPEG, WebP, GIF or PDF, or of text too long for a file's name."""


def from_base64(text: str) -> bytes | None:
    """The file that a data address or base64 holds. None for any other text, such as a path."""
    letters = "".join(BASE64.sub("", text, count=1).split()).rstrip("=")
    with suppress(ValueError):
        if BASE64.match(text):
            return base64.b64decode(letters + "=" * (-len(letters) % 4), altchars="-_", validate=True)
    return None


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """A file's bytes, refused before reading when there are more than `limit`."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise VhsiteError(f"{path}: the file is {size / 2**20:.0f} MiB; the limit is {limit / 2**20:.0f} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise VhsiteError(f"{path}: cannot be read: {error.strerror}.") from error


def decode(data: bytes, name: object) -> str:
    """A file's text, with `\\n` line ends."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, is_html=True, user_encodings=["utf-8"], exclude_encodings=_MISTAKEN_FOR_WESTERN)
    if text.unicode_markup is None:
        raise VhsiteError(f"{name}: the text encoding cannot be told. Save the file as UTF-8.")
    return text.unicode_markup.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def read_json(path: Path) -> Any:
    try:
        return _parse(json.loads, read_text(path), path)
    except ValueError as error:
        raise VhsiteError(f"{path}: not valid JSON: {error}.") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(read_text(path), path)
    except ValueError as error:
        raise VhsiteError(f"{path}: not valid TOML: {error}.") from error


def parse_toml(text: str, name: object) -> dict[str, Any]:
    """The tables of a TOML text. Raises ValueError when it is not TOML."""
    tables: dict[str, Any] = _parse(tomllib.loads, text, name)
    return tables


def _parse(loads: Callable[[str], Any], text: str, name: object) -> Any:
    """The parsed text, unless it is nested so deeply that the parser, or code that walks it, would run out of stack."""
    with suppress(RecursionError):
        value = loads(text)
        level = [value]
        for _ in range(MAX_DEPTH):
            level = [child for parent in level for child in _children(parent)]
        if not level:
            return value
    raise VhsiteError(f"{name}: its tables or lists are nested more than {MAX_DEPTH} deep.")


def _children(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()
