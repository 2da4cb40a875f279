"""Finds the files of each case in a devset, in either layout."""

from __future__ import annotations

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vhsite import textio
from vhsite.errors import VhsiteError
from vhsite.page.page import Page, local_links, page_beside, read_page
from vhsite.primitives.lines import grouped
from vhsite.source import images, table_cases
from vhsite.tabular import is_table

BOXES_SUFFIX = ".boxes.png"
"""Of the pictures that `vhsite case show` draws, which are never cases."""
HTML_SUFFIXES = (".html", ".htm")
START = "start"
"""The stem of a starting page in a case's folder. Beside a picture `NAME.png`, it is `NAME.start`."""


class NoCases(VhsiteError):
    """A devset is absent, or holds no case."""


@dataclass(frozen=True)
class CaseFiles:
    """Where the parts of one case lie."""

    source: Path
    pdf: Path | None = None
    """A PDF beside a screenshot."""
    reference: Path | None = None
    settings: Path | None = None
    content: bytes | None = None
    """The source itself, when it came as bytes. `source` is then only its name in messages."""
    start: Path | None = None
    """The page that is to be mended."""
    table: Path | None = None
    row: str = ""
    """The table and the row that the case was unpacked from, for messages."""

    @property
    def undrawn(self) -> bool:
        """It is a row of HTML alone, whose picture is still to be drawn."""
        return self.table is not None and self.source == self.reference

    def read_reference(self) -> Page | None:
        if self.reference and self.table:
            return page_beside(textio.read_text(self.reference), self.table.parent)
        return read_page(self.reference) if self.reference else None


def list_cases(devset: Path, columns: Sequence[str] = ()) -> dict[str, CaseFiles]:
    """The cases of a folder in either layout, of one case's folder, of one file, or of a table with these `columns`."""
    if devset.is_file() and is_table(devset):
        return _rows([devset], columns)
    if devset.is_file():
        by_stem = grouped(_entries(devset.parent), lambda path: path.stem)
        beside = by_stem.get(devset.stem, ())
        start = _with_suffix(by_stem.get(f"{devset.stem}.{START}", ()), HTML_SUFFIXES)
        pdf = None if devset.suffix.lower() == ".pdf" else _with_suffix(beside, [".pdf"])
        return {clean_name(devset.stem): CaseFiles(devset, pdf, _with_suffix(beside, HTML_SUFFIXES), start=start)}
    if not devset.is_dir():
        raise NoCases(f"{devset}: there is no such devset.")
    if single := case_folder(devset):
        return {clean_name(devset.resolve().name): single}
    entries = _entries(devset)
    found = {clean_name(path.name): files for path in entries if path.is_dir() and (files := case_folder(path))}
    for name, files in _flat_cases([path for path in entries if not path.is_dir()]).items():
        found[clean_name(files.source.name) if name in found else name] = files
    if not found and (shards := table_cases.shards_in(devset)):
        return _rows(shards, columns)
    if not found:
        raise NoCases(f"{devset}: no cases. Expected images or PDFs, or folders that hold a page_snapshot.png.")
    return {name: found[name] for name in sorted(found, key=natural_key)}


def _rows(tables: Sequence[Path], columns: Sequence[str]) -> dict[str, CaseFiles]:
    home, unpacked = table_cases.unpack(tables, columns)
    for warning in unpacked.warnings:
        tell(f"Warning: {warning}")
    found = {}
    for number, row in enumerate(unpacked.rows):
        folder, table = home / str(number), Path(row.table)
        own, place = {name: folder / name for name in row.files}, f"{table}, {row.place}"
        reference = own.get(table_cases.REFERENCE)
        source = _beside(table, row.image) if row.image else own.get(table_cases.PICTURE, reference)
        if source is None:
            tell(f"Warning: {place}: its image {row.image!r:.200} lies outside the table's folder, so it is left out.")
        else:
            found[row.name] = CaseFiles(source, None, reference, own[table_cases.SETTINGS], table=table, row=place)
    if not found:
        raise VhsiteError(f"{tables[0]}: every image lies outside the table's folder. Move the table above them.")
    return {name: found[name] for name in sorted(found, key=natural_key)}


def _beside(table: Path, name: str) -> Path | None:
    """The file that a row names, unless it is outside the table's folder: the table may be a stranger's.

    The table may itself be a link, as in Hugging Face's cache. The files beside its target then count too.
    """
    with suppress(OSError, ValueError, RuntimeError):
        real = (table.parent / name).resolve()
        if real.is_relative_to(table.parent.resolve()) or real.parent == table.resolve().parent:
            return table.parent / name
    return None


@cache
def tell(sentence: str) -> None:
    """Log a sentence once, however often a devset is listed. Python prints it on standard error by default."""
    logging.getLogger("vhsite").warning(sentence)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts `case-2` before `case-10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def clean_name(text: str) -> str:
    """A file's name as valid, composed Unicode, whichever system saved it."""
    return unicodedata.normalize("NFC", text.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def _entries(folder: Path) -> list[Path]:
    names = (path.name for path in folder.iterdir() if not path.name.endswith(BOXES_SUFFIX))
    return sorted(folder / name for name in names if not name.startswith((".", "~$", "__MACOSX")))


def _with_suffix(paths: Iterable[Path], suffixes: Iterable[str]) -> Path | None:
    return next((path for path in paths if path.suffix.lower() in suffixes), None)


def case_folder(folder: Path) -> CaseFiles | None:
    entries = _entries(folder)
    images = [path for path in entries if path.stem.lower() == "page_snapshot" and _is_picture(path)]
    if len(images) > 1:
        raise VhsiteError(f"{folder}: both {images[0].name} and {images[1].name} could be the source. Keep one.")
    named_src = [path for path in entries if path.stem.lower() == "src"]
    pdf = _with_suffix(named_src, [".pdf"])
    if (source := images[0] if images else pdf) is None:
        return None
    settings = next((path for path in entries if path.name.lower() == "case.json"), None)
    start = _with_suffix((path for path in entries if path.stem.lower() == START), HTML_SUFFIXES)
    return CaseFiles(source, pdf if images else None, _with_suffix(named_src, HTML_SUFFIXES), settings, start=start)


def _is_picture(path: Path) -> bool:
    """By its extension or, failing that, by how it begins."""
    return path.suffix.lower() in images.IMAGE_SUFFIXES or images.is_image(_head(path))


def _head(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(16)
    return b""


def _flat_cases(paths: list[Path]) -> dict[str, CaseFiles]:
    by_stem = grouped(paths, lambda path: clean_name(path.stem))
    found = {}
    for stem, group in by_stem.items():
        images = [path for path in group if path.suffix.lower() != ".pdf" and _is_picture(path)]
        pdfs = [path for path in group if path.suffix.lower() == ".pdf" or _head(path).startswith(b"%PDF-")]
        reference = _with_suffix(group, HTML_SUFFIXES)
        start = _with_suffix(by_stem.get(f"{stem}.{START}", ()), HTML_SUFFIXES)
        for source in (rivals := images or pdfs):
            beside = pdfs[0] if images and pdfs else None
            name = stem if len(rivals) == 1 else clean_name(source.name)
            found[name] = CaseFiles(source, beside, reference, start=start)
    references = [page for files in found.values() for page in (files.reference, files.start) if page]
    bare = {clean_name(files.source.name) for files in found.values() if not (files.reference or files.start)}
    styles = [path for path in paths if path.suffix.lower() == ".css"]
    assets = _used_as_assets(bare, [*references, *styles]) if references else set()
    return {name: files for name, files in found.items() if clean_name(files.source.name) not in assets}


def _used_as_assets(names: set[str], pages: Iterable[Path]) -> set[str]:
    """Those of the files that the pages beside them load."""
    wanted = {name for name in names if not name.lower().endswith(".pdf")}
    used: set[str] = set()
    for page in pages:
        if used == wanted:
            break
        try:
            text = textio.read_text(page)
        except VhsiteError:
            continue  # Reported when its own case is loaded.
        used |= wanted & {clean_name(path) for path in local_links(text, page.name)}
    return used
