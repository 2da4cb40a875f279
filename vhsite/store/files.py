"""Durable writes and careful reads of the files in a run."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from pydantic import ValidationError

from vhsite.errors import VhsiteError
from vhsite.store.base import Files, Record

R = TypeVar("R", bound=Record)
TEMPORARY = ".vhsite-tmp-"
_UNLISTABLE = re.compile(r"[\\\x00-\x1f]")


class DamagedRun(VhsiteError):
    """A stored file is missing or does not hold what it should."""


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_of_file(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 (making a Path takes longer than a small read)
        digest = hashlib.sha256()
        while block := stream.read(1 << 16):  # `file_digest` would clear a large buffer for each small file.
            digest.update(block)
    return digest.hexdigest()


def version_of(files: Mapping[str, bytes]) -> str:
    """One hash for a set of files: their names and their contents."""
    return sha256("".join(f"{sha256(files[name])}  {name}\n" for name in sorted(files)).encode())


def is_plain(relative: str) -> bool:
    """Whether a name is relative, has no `..`, and holds nothing that a seal could not list."""
    parts = set(relative.split("/")) - {"", "."}
    return bool(parts) and not relative.startswith("/") and ".." not in parts and not _UNLISTABLE.search(relative)


def require_plain(folder: Path, relative: str) -> None:
    if not is_plain(relative):
        raise VhsiteError(f"{relative!r} is not a plain path inside {folder}.")


def inside(folder: Path, relative: str) -> Path:
    """`folder/relative`, for a folder that we write ourselves. A name that is not plain is refused."""
    require_plain(folder, relative)
    return folder / relative


def within(folder: Path, name: str) -> Path | None:
    """The path that `name` stands for, for a folder that others write. None if it leads out, by a link or otherwise."""
    try:
        path = folder / name
        if is_plain(name) and not any(step.is_symlink() for step in (path, *path.parents[: name.count("/")])):
            return path
        if path.resolve().is_relative_to(folder.resolve()):
            return path.resolve()
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def file_in(folder: Path, name: str) -> Path | None:
    """Like `within`, and None too unless a regular file is there."""
    path = within(folder, name)
    return path if path and path.is_file() else None


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file beside the target, synced and renamed after the block: a reader sees the old file or the whole new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    beside = path.with_name(TEMPORARY + secrets.token_hex(6))
    try:
        with beside.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)


def write_atomic(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def write_files(folder: Path, files: Mapping[str, bytes], *, durable: bool = True) -> None:
    """Write files under a folder. Scratch copies need not be `durable`."""
    for name, data in files.items():
        path = inside(folder, name)
        if durable:
            write_atomic(path, data)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def move_into_place(source: Path, target: Path) -> None:
    """Make a finished folder appear by one rename."""
    for leftover in source.rglob(TEMPORARY + "*"):
        leftover.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
    sync_folder(target.parent)


def walk(folder: Path) -> Iterator[str]:
    """The relative path of every file under a folder, in a stable order."""
    top = os.fspath(folder)
    for parent, folders, names in os.walk(top):
        folders.sort()
        # Joined as text: on a large run, making a Path for each file takes longer than reading it.
        prefix = f"{parent}/".removeprefix(top).replace(os.sep, "/").lstrip("/")
        yield from (prefix + name for name in sorted(names) if not name.startswith(TEMPORARY))


def read_files(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in walk(folder)}


def read_stored(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DamagedRun(f"{path}: cannot be read: {error.strerror}.") from error


def parse(kind: type[R], data: bytes, path: Path) -> R:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"])
        raise DamagedRun(f"{path}: damaged: {place + ': ' if place else ''}{first['msg']}.") from error


def read_record(kind: type[R], path: Path) -> R:
    return parse(kind, read_stored(path), path)


def read_lines(kind: type[R], path: Path) -> list[R]:
    """The records of an append-only file. A last line with no newline was torn by a crash and is ignored."""
    if not path.exists():
        return []
    return [parse(kind, line, path) for line in read_stored(path).split(b"\n")[:-1] if line.strip()]


def to_lines(records: Iterable[Record]) -> bytes:
    return "".join(record.model_dump_json() + "\n" for record in records).encode()


def append_line(path: Path, record: Record, *, durable: bool = True) -> None:
    """Add a record to an append-only file, first dropping a torn last line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as stream:
        if stream.tell():
            stream.seek(-1, os.SEEK_END)
            if stream.read(1) != b"\n":
                stream.seek(0)
                stream.truncate(stream.read().rfind(b"\n") + 1)
        stream.write(record.model_dump_json().encode() + b"\n")
        stream.flush()
        if durable:
            os.fsync(stream.fileno())
