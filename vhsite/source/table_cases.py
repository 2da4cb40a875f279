"""Unpacks a table of cases, as Hugging Face writes one, into a folder for each row in the cache."""

from __future__ import annotations

import ast
import json
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock

from vhsite.errors import VhsiteError
from vhsite.prose import listed
from vhsite.resources import cache_dir, code_version
from vhsite.store.base import Files, Record, digest_of
from vhsite.store.files import read_record, write_atomic, write_files
from vhsite.tabular import ID, BadRow, Role, Row, TableFile, name_in
from vhsite.textio import from_base64

OPTION = "--devset-column"
ROLES = {
    "id": ID._replace(lesser=ID.lesser.replace("file_name filename", "")),
    "image": Role("image screenshot picture img png", "images image_path image_bytes image_base64 file_name filename"),
    "html": Role("html reference reference_html ref_html gt_html source_html src_html ground_truth", "text code"),
    "private": Role("private"),
}
TAGS = ("category", "difficulty", "family", "subset")
"""The columns that become tags."""
PICTURE, REFERENCE, SETTINGS = "page_snapshot", "src.html", "case.json"
_INDEX = "index.json"
_SHARD = re.compile(r"-\d+-of-\d+$")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class UnpackedRow(Record):
    name: str
    table: str
    place: str
    image: str | None
    """The picture's path, where the row holds only that."""
    files: list[str]


class Unpacked(Record):
    """Row `n` of `rows` has its files in the folder `n`."""

    rows: list[UnpackedRow] = []
    warnings: list[str] = []


def shards_in(folder: Path) -> list[Path]:
    """The files of the one table in a data set's folder, or in its `data/`. Empty if it has none."""
    found = sorted(
        path for pattern in ("[!.]*.parquet", "[!.]*.arrow", "data/[!.]*.parquet") for path in folder.glob(pattern)
    )
    if len(splits := {_SHARD.sub("", path.stem) for path in found}) > 1:
        raise VhsiteError(f"{folder}: it holds several tables: {listed(sorted(splits), 6)}. Name one with --devset.")
    return found


def unpack(tables: Sequence[Path], columns: Sequence[str]) -> tuple[Path, Unpacked]:
    """The folder of a table's rows, and what it holds. It is made once for each state of the table's files."""
    home = cache_dir() / "tables" / digest_of([str(path.resolve()) for path in tables])[:16]
    states = [(path.stat(), str(path)) for path in tables]
    stamp = digest_of([[name, own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns] for own, name in states])
    folder = home / digest_of([stamp, [*columns], code_version()])[:16]
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not (folder / _INDEX).is_file():
            shutil.rmtree(home)
            write_atomic(folder / _INDEX, _Unpacking(folder, tables, columns).unpacked.to_bytes())
        return folder, read_record(Unpacked, folder / _INDEX)


class _Unpacking:
    def __init__(self, folder: Path, tables: Sequence[Path], columns: Sequence[str]) -> None:
        self.folder, self.unpacked = folder, Unpacked()
        self.places: dict[str, str] = {}
        self.above = 0
        """The rows of the earlier files."""
        for path in tables:
            self.table = TableFile(path, ROLES, columns, OPTION)
            if not self.table.columns.keys() & {"image", "html"}:
                raise self.table.lacks("image")
            self.table.read(self._take, self.unpacked.warnings.append)
            self.above += self.table.number + 1
        if not self.unpacked.rows:
            raise VhsiteError(f"{tables[0]}: no row is a case. {' '.join(self.unpacked.warnings[:1])}".strip())

    def _take(self, row: Row) -> None:
        table, files = self.table, Files()
        data, path = _image_in(table.value(row, "image"))
        text = table.value(row, "html")
        page = text.encode(errors="replace") if isinstance(text, str) else text
        if isinstance(page, bytes) and re.search(rb"<[a-zA-Z]", page):
            files[REFERENCE] = page
        if not (data or path if "image" in table.columns else REFERENCE in files):
            raise BadRow(f"it has no {'image' if 'image' in table.columns else 'HTML'}, so it is left out.")
        name = _label_in(table.value(row, "id")) if "id" in table.columns else self._unnamed(path)
        if name is None or name in self.places:
            raise BadRow(f"it has {f'the id of {self.places[name]}' if name else 'no id'}, so it is left out.")
        files |= {PICTURE: data} if data else {}
        files[SETTINGS] = self._settings(row)
        write_files(self.folder / str(len(self.places)), files, durable=False)
        self.places[name] = row.place
        self.unpacked.rows.append(
            UnpackedRow(name=name, table=str(table.path), place=row.place, image=None if data else path, files=[*files])
        )
        if REFERENCE not in files and name_in(text) and table.columns["html"] not in ROLES["html"].lesser.split():
            raise BadRow(f"its '{table.columns['html']}' is not HTML, so the case has no reference.")

    def _unnamed(self, path: str | None) -> str:
        """The name of the row's picture, or else the row's number from 0."""
        stem = PurePosixPath((path or "").replace("\\", "/")).stem
        return name_in(stem) or str(self.above + self.table.number)

    def _settings(self, row: Row) -> bytes:
        private = self.table.value(row, "private")
        word = str(private).lower() if isinstance(private, bool) else (_label_in(private) or "").lower()
        if word not in _TRUTHS:
            raise BadRow(f"its 'private' is {word!r:.40}, not true or false, so it is left out.")
        tags = {tag: value for tag in TAGS if (value := name_in(row.values.get(tag)))}
        return json.dumps({"tags": tags, "private": _TRUTHS[word]}).encode()


def _label_in(value: object) -> str | None:
    """pandas writes 1 as `1.0` in a column that has a gap, and a CSV does not say that it was a number."""
    name = name_in(value)
    return name and re.sub(r"^(0|[1-9][0-9]*)\.0$", r"\1", name)


def _image_in(value: object) -> tuple[bytes | None, str | None]:
    """The bytes and the path that a cell gives for its picture."""
    if isinstance(value, str) and value.startswith("{"):  # A CSV holds the record as Python prints it.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(value)
    if isinstance(value, list):
        if len(value) > 1:
            raise BadRow(f"it has {len(value)} images, so it is left out.")
        value = value[0] if value else None
    data, path = (value.get("bytes"), value.get("path")) if isinstance(value, dict) else (value, None)
    if isinstance(data, str):
        decoded = from_base64(data)
        data, path = decoded, path if decoded else data
    path = path.strip() if isinstance(path, str) else None
    if not data and path and re.match(r"\w+://", path):
        raise BadRow("its image is an address, which vhsite does not fetch, so it is left out.")
    return data if isinstance(data, bytes) else None, path
