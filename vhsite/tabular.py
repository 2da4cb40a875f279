"""Streams the rows of a JSON Lines, CSV or Parquet file, and finds its columns by their usual names."""

from __future__ import annotations

import csv
import gzip
import io
import json
import math
import re
import unicodedata
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.prose import listed
from vhsite.textio import read_json

MAX_ROW_CHARACTERS = 128 << 20
_JSON, _CSV, _ARROW = (".jsonl", ".ndjson", ".json"), (".csv", ".tsv"), (".parquet", ".arrow")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
"""A title may fill this many lines above the header."""
_HEAD_BYTES = 1 << 20
_ROWS_AT_ONCE = 16
_FULL_CELL = 32_767
"""The characters at which Excel cuts a cell."""
_MOST_NAMED = 20
_WESTERN = "cp1252"
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOTHING = ("", "nan", "none", "null", "na", "n/a", "#n/a", "-")
_GROUPED = r"[1-9]\d{0,2}(?:([,. '’])\d{3})(?:\1\d{3})*"


class BadRow(Exception):
    """One row cannot be used. Its text says why."""


class Role(NamedTuple):
    """What a column is for, by the names that it usually has."""

    names: str
    """Parted by spaces. A table with two of them is ambiguous."""
    lesser: str = ""
    """Names that count only when none of the others is there."""
    required: bool = False


ID = Role(
    "id case case_id sample_id task_id example_id instance_id question_id custom_id uid uuid",
    "idx index doc_id image_id page_id name file_name filename",
)


class Row(NamedTuple):
    place: str
    """For messages: `line 7` or `row 7`."""
    values: Mapping[str, Any]
    """By the `folded` name of each column."""
    problem: str = ""
    sheet: int = 0
    """How often the header has come again above it, as it does in CSV files that were joined."""


def is_table(path: Path) -> bool:
    """By its name. A workbook counts, so that it is refused with its remedy."""
    return _suffix(path) in (*_JSON, *_CSV, *_ARROW, *_WORKBOOKS) and not path.is_dir()


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def folded(name: object) -> str:
    """A column's name without its capitals and punctuation: `Case ID`, `caseId` and `case_id` are one."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).casefold()))


@dataclass
class TableFile:
    """A table whose columns are known. `named` holds the words `ROLE=COLUMN` that were given with `option`.

    A file whose name tells no other format is read as CSV.
    """

    path: Path
    roles: Mapping[str, Role]
    named: Sequence[str] = ()
    option: str = ""

    def __post_init__(self) -> None:
        if _suffix(self.path) in _WORKBOOKS:
            raise VhsiteError(f"{self.path}: a workbook cannot be read. Save it as CSV, JSON Lines or Parquet.")
        self._is_csv = _suffix(self.path) not in (*_JSON, *_ARROW)
        self.number = 0
        """Of the row that is being read, from 0."""
        self._guessed = False
        self.given: dict[str, str] = {}
        for word in self.named:
            role, _, column = word.partition("=")
            if role not in self.roles or "=" not in word:
                raise UsageError(f"{self.option} {word}: write it as ROLE=COLUMN. {suggestion(role, self.roles)}")
            self.given[role] = column
        with self._errors():
            self._names = self._column_names()
        self.columns = {role: found for role in self.roles if (found := self._column(role))}
        """The folded name of each role's column, where it has one."""

    def value(self, row: Row, role: str) -> Any:
        return row.values.get(self.columns.get(role, "?"))

    def lacks(self, role: str) -> VhsiteError:
        there = f"Its columns are {listed(map(repr, self._names), 12)}" if self._names else "It has no rows"
        remedy = f"Name one: {self.option} {role}=COLUMN" if self.option else f"Name one '{role}'."
        return VhsiteError(f"{self.path}: no column holds the {role}. {there}. {remedy}")

    def ambiguous(self, role: str, names: Sequence[str]) -> VhsiteError:
        alike = folded(names[0]) == folded(names[1])
        remedy = "Rename one." if alike else f"Say which: {self.option} {role}={folded(names[0])}"
        return VhsiteError(f"{self.path}: the {role} could be in {listed(map(repr, names), 6)}. {remedy}")

    def read(self, take: Callable[[Row], None], warn: Callable[[str], None]) -> None:
        """Give each row to `take`, which may raise BadRow. A bad row is named to `warn`, and the others go on."""
        if self._guessed:
            warn(f"{self.path} is not UTF-8, so it is read as Windows-1252. If that is wrong, save it as UTF-8.")
        bad = 0
        for number, row in enumerate(self.rows()):
            self.number = number
            try:
                if row.problem:
                    raise BadRow(row.problem)
                take(row)
            except BadRow as problem:
                if (bad := bad + 1) <= _MOST_NAMED:
                    warn(f"{self.path}, {row.place}: {problem}")
        if bad > _MOST_NAMED:
            warn(f"{self.path}: {bad - _MOST_NAMED:,} more rows have such a fault.")

    def _column(self, role: str) -> str | None:
        if self.given.get(role) == "":  # The table is to be read as if it had no such column.
            found = []
        elif role in self.given:
            given = self.given[role]
            if not (found := [name for name in self._names if folded(name) == folded(given)]):
                raise UsageError(f"{self.path}: there is no column '{given}'. {suggestion(given, self._names)}")
        else:
            free = [name for name in self._names if folded(name) not in map(folded, self.given.values())]
            usual, lesser = ([name for name in free if folded(name) in own.split()] for own in self.roles[role][:2])
            found = usual or lesser
        if len(found) > 1:
            raise self.ambiguous(role, found)
        if not found and self.roles[role].required:
            raise self.lacks(role)
        return folded(found[0]) if found else None

    def _column_names(self) -> list[str]:
        if self._is_csv:
            return self._header()[2]
        if _suffix(self.path) in _ARROW:
            return list(next((batch.schema.names for batch in self._batches()), []))
        names: dict[str, str] = {}
        first = None
        for row in self._json_rows():  # Any row may lack a key, and must not then be read from another.
            first = first or (row if row.problem else None)
            names = {folded(key): key for key in row.values} | names
        if first and not names:
            raise VhsiteError(f"{self.path}, {first.place}: {first.problem} Each line must hold one whole object.")
        return list(names.values())

    def rows(self) -> Iterator[Row]:
        with self._errors():
            is_arrow = _suffix(self.path) in _ARROW
            for row in self._csv_rows() if self._is_csv else self._arrow_rows() if is_arrow else self._json_rows():
                yield row._replace(values={folded(name): value for name, value in row.values.items()})

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, ValueError, NotImplementedError, zlib.error) as error:
            raise VhsiteError(f"{self.path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        """By its byte order mark, or else as UTF-8. A CSV may also be in Windows-1252, as Excel saves one."""
        from bs4.dammit import EncodingDetector
        from charset_normalizer import from_bytes

        with gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb") as stream:
            head, encoding = EncodingDetector.strip_byte_order_mark(stream.read(_HEAD_BYTES))
            lines = head.rpartition(b"\n")[0]
            if not encoding and self._is_csv and _UNDECODED.search(lines.decode(errors="surrogateescape")):
                if not from_bytes(lines, cp_isolation=[_WESTERN]):
                    raise VhsiteError(f"{self.path}: the text encoding cannot be told. Save the file as UTF-8.")
                encoding, self._guessed = _WESTERN, True
            stream.seek(0)
            yield io.TextIOWrapper(stream, encoding or "utf-8", errors="surrogateescape")

    def _lines(self) -> Iterator[str]:
        with self._text() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS), ""), 1):
                if len(line) == MAX_ROW_CHARACTERS:
                    raise VhsiteError(f"{self.path}, line {number}: the limit is {MAX_ROW_CHARACTERS >> 20} MiB a row.")
                yield line.lstrip("\ufeff")

    def _json_rows(self) -> Iterator[Row]:
        with self._text() as text:
            whole = re.match(r"\ufeff?\s*\[\s*[{\]]", text.read(1000))
        if whole:
            yield from (_object(f"row {number}", value) for number, value in enumerate(read_json(self.path), 1))
            return
        for number, line in enumerate(self._lines(), 1):
            if not line.strip() or line.lstrip().startswith(("#", "//")):
                continue
            try:
                if _UNDECODED.search(line):
                    raise ValueError("it is not saved as UTF-8")
                yield _object(f"line {number}", json.loads(line.strip().removesuffix(","), strict=False))
            except (ValueError, RecursionError) as error:
                yield Row(f"line {number}", {}, f"not valid JSON ({getattr(error, 'msg', error)}), so it is left out.")

    def _header(self) -> tuple[int, str, list[str]]:
        """The line, the delimiter and the names of the row near the top that names the most columns that we know."""
        csv.field_size_limit(MAX_ROW_CHARACTERS)
        known = {name for role in self.roles.values() for name in f"{role.names} {role.lesser}".split()}
        known |= set(map(folded, filter(None, self.given.values())))
        tried = [
            (number, delimiter, [cell.strip() for cell in cells])
            for number, line in enumerate(islice(self._lines(), _HEADER_WITHIN), 1)
            for delimiter in _DELIMITERS
            for cells in csv.reader([line[:_HEAD_BYTES]], delimiter=delimiter, skipinitialspace=True)
            if cells
        ]

        def worth(header: tuple[int, str, list[str]]) -> tuple[int, int, int]:
            return len(known & set(map(folded, header[2]))), -header[0], len(header[2])

        return max(tried, key=worth, default=(0, ",", []))

    def _csv_rows(self) -> Iterator[Row]:
        top, delimiter, names = self._header()
        header, sheet = [name.casefold() for name in names], 0
        astray = False
        """After a broken row come the further lines of its page, which are no rows."""
        for number, cells in _records(islice(enumerate(self._lines(), 1), top, None), delimiter):
            place = f"line {number}"
            if isinstance(cells, csv.Error):
                if not astray:
                    yield Row(place, {}, f"its quotes are broken ({cells}), so it is left out.")
                astray = True
                continue
            astray = astray and len(cells) != len(names)
            filled = [cell.strip() for cell in cells if cell.strip()]
            if astray or not filled:
                continue
            if [cell.strip().casefold() for cell in cells] == header:
                sheet += 1
            elif any(cell.strip() for cell in cells[len(names) :]):
                yield Row(place, {}, f"more values than columns, so it is left out. Quote any that has {delimiter!r}.")
            elif any(map(_UNDECODED.search, cells)):
                yield Row(place, {}, "it is not in the file's encoding, so it is left out. Save the file as UTF-8.")
            elif any(len(cell) == _FULL_CELL for cell in cells):
                yield Row(place, {}, f"a spreadsheet cut a cell at {_FULL_CELL:,} characters, so it is left out.")
            elif filled[1:] or not filled[0].startswith("#"):
                yield Row(place, dict(zip(names, cells, strict=False)), sheet=sheet)

    def _batches(self) -> Iterator[Any]:
        import pyarrow.parquet

        with self.path.open("rb") as stream:
            if _suffix(self.path) == ".arrow":
                yield from pyarrow.ipc.open_stream(stream)
            else:
                file = pyarrow.parquet.ParquetFile(stream, buffer_size=_HEAD_BYTES, pre_buffer=False)
                yield from file.iter_batches(_ROWS_AT_ONCE, use_threads=False)

    def _arrow_rows(self) -> Iterator[Row]:
        values = (row for batch in self._batches() for row in batch.to_pylist())
        return (Row(f"row {number}", row) for number, row in enumerate(values, 1))


def _object(place: str, value: object) -> Row:
    return Row(place, value) if isinstance(value, dict) else Row(place, {}, "not a JSON object, so it is left out.")


def _records(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Each record after its first line's number. After a broken one, reading goes on from its second line."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterable[str]:
        while line := again.popleft() if again else next(lines, None):
            taken.append(line)
            yield line[1]

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True))
        except StopIteration:
            return
        except csv.Error as error:
            again.extendleft(reversed(taken[1:]))
            yield taken[0][0], error
        else:
            yield taken[0][0], cells


def name_in(value: object) -> str | None:
    """An id or a name as text. The number 7, however it is stored, is `7`. None where there is none."""
    if isinstance(value, float | Decimal):
        value = None if not math.isfinite(value) else int(value) if value == int(value) else value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if value is None or isinstance(value, bool | list | dict):
        return None
    return " ".join(unicodedata.normalize("NFC", str(value).encode(errors="replace").decode()).split()) or None


def number_in(value: object, *, whole: bool) -> float | None:
    """A number of at least 0, as a program or a spreadsheet writes it. None where there is none. Raises ValueError."""
    text = name_in(value) or ""
    if text.casefold() in _NOTHING and not isinstance(value, bool | list | dict):
        return None
    if isinstance(value, str):
        text = text.removeprefix("US").strip("$ ").removesuffix("USD").strip()
        grouped = re.fullmatch(rf"{_GROUPED}(?:(?!\1)[.,](\d+))?", text)
        if grouped and (whole or grouped[2] or grouped[1] not in ",." or text.count(grouped[1]) > 1):
            text = text.replace(grouped[1], "")
        elif grouped and grouped[1] == ",":
            raise ValueError(f"{value!r} can be read in two ways. Write it with no separator, or a decimal point")
        text = text.replace(",", ".")
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text, re.IGNORECASE | re.ASCII) or float(text) >= 1e15:
        raise ValueError(f"{value!r:.40} is not a number of 0 or more")
    if whole and not float(text).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return float(text)
