"""Copies images and PDF pages into a devset as case folders: all of them, or none."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vhsite.errors import UsageError, VhsiteError
from vhsite.store.base import Files
from vhsite.store.files import TEMPORARY, move_into_place, write_files
from vhsite.tasks.image_to_code.cases import loading, sources


class Addition(NamedTuple):
    name: str
    path: Path
    page: int | None
    scale: float | None
    reference: Path | None


def plan(
    path: Path, name: str | None, pages: str | None, scale: float | None, reference: Path | None
) -> list[Addition]:
    """One addition for an image, and one for each chosen page of a PDF."""
    name = name or path.stem
    if name.startswith(".") or re.search(r"[/\\\0\n]", name):
        raise UsageError(f"{name!r} cannot be a case's name, which becomes a folder. Give another with --name.")
    data = sources.read_source(path)
    if not sources.is_pdf(data):
        return [Addition(name, path, None, scale, reference)]
    with sources.open_pdf(data, path) as document:
        count = len(document)
    if pages is None and count > 1:
        raise UsageError(f"{path}: the PDF has {count} pages. Choose with --page, such as 1, or 2-4, or all.")
    chosen = _pages(pages or "1", count, path)
    return [Addition(name if len(chosen) == 1 else f"{name}-p{page}", path, page, None, reference) for page in chosen]


def _pages(text: str, count: int, path: Path) -> list[int]:
    chosen: set[int] = set()
    for part in (f"1-{count}" if text == "all" else text).split(","):
        if not (span := re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part)):
            raise UsageError(f"--page {text}: expected pages such as 3, or 1,4-6, or all.")
        first, last = int(span[1]), int(span[2] or span[1])
        if not 1 <= first <= last <= count:
            raise VhsiteError(f"{path}: there is no page {part.strip()}; the PDF has {count}.")
        chosen.update(range(first, last + 1))
    return sorted(chosen)


def add_cases(devset: Path, additions: Sequence[Addition], settings: loading.CaseSettings) -> list[Path]:
    """The new folders. An existing case is never replaced."""
    entries = list(devset.iterdir()) if devset.is_dir() else []
    taken = {(path.name if path.is_dir() else path.stem).casefold() for path in entries}
    for addition in additions:
        if addition.name.casefold() in taken:
            raise VhsiteError(f"{devset}: the name '{addition.name}' is taken. Give another with --name.")
        taken.add(addition.name.casefold())
    devset.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=TEMPORARY, dir=devset) as staging:
            for addition in additions:
                write_files(Path(staging, addition.name), _folder_of(addition, settings))
            for addition in additions:
                move_into_place(Path(staging, addition.name), devset / addition.name)
    finally:
        # An empty ./devset would hide the bundled cases.
        if not any(devset.iterdir()):
            devset.rmdir()
    return [devset / addition.name for addition in additions]


def _folder_of(addition: Addition, settings: loading.CaseSettings) -> Files:
    case = loading.case_from_file(addition.path, scale=addition.scale, page=addition.page, reference=addition.reference)
    files = loading.reference_of(case)
    if loading.MAIN in files:
        files["src.html"] = files.pop(loading.MAIN)
    if loading.PDF in case.files:
        files["src.pdf"] = case.files[loading.PDF]
    # The snapshot is stored in CSS pixels and the PDF as one page, so neither setting may be applied again.
    described = settings.replace(scale=1, page=1).model_dump_json(indent=2, exclude_defaults=True)
    return files | {"page_snapshot.png": case.files[loading.SOURCE], "case.json": f"{described}\n".encode()}
