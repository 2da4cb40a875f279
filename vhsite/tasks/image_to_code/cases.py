"""The work of `vhsite case`: adding images, PDF pages and HTML pages to a devset, and showing what is read in one."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from PIL import Image, ImageDraw

from vhsite.errors import UsageError, VhsiteError
from vhsite.page.outside import Outside
from vhsite.page.page import MAIN, Page, read_page
from vhsite.source import drawn, images, loading
from vhsite.source.listing import HTML_SUFFIXES, START
from vhsite.source.source import Original, Source
from vhsite.store.base import Box, Files
from vhsite.store.files import TEMPORARY, move_into_place, write_files
from vhsite.store.pictures import png_bytes

SNAPSHOT = "page_snapshot.png"
COLOURS = {"required": "#e6194b", "exempt": "#f5a300", "picture": "#0072ff"}
Note = Callable[[str], None]


class Addition(NamedTuple):
    name: str
    path: Path
    page: int | None
    scale: float | None
    reference: Path | None


def plan(
    path: Path, name: str | None, pages: str | None, scale: float | None, reference: Path | None
) -> list[Addition]:
    """One addition for an image or an HTML file, and one for each chosen page of a PDF."""
    name = name or path.stem
    if name.startswith(".") or re.search(r"[/\\\0\n]", name):
        raise UsageError(f"{name!r} cannot be a case's name, which becomes a folder. Give another with --name.")
    if _is_html(path) and reference:
        raise UsageError(f"{path}: an HTML file is its own reference. Leave out --reference.")
    data = images.read_source(path)
    if _is_html(path) or not images.is_pdf(data):
        return [Addition(name, path, None, scale, reference)]
    with images.open_pdf(data, path) as document:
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


def parse_tags(words: Sequence[str]) -> dict[str, str]:
    if wrong := [word for word in words if not re.fullmatch(r"[^=]+=.+", word)]:
        raise UsageError(f"--tag {wrong[0]}: expected KEY=VALUE.")
    return dict(word.split("=", 1) for word in words)


def add_cases(
    devset: Path,
    additions: Sequence[Addition],
    settings: loading.CaseSettings,
    outside: Outside,
    note: Note,
    start: Path | Callable[[Original], Page] | None = None,
) -> list[Path]:
    """The new folders: all of them, or none. An existing case is never replaced.

    `start` is the page to mend: its file, or a function that makes it from the case.
    """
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
                write_files(Path(staging, addition.name), _folder_of(addition, settings, outside, note))
                if start:
                    _add_start(Path(staging, addition.name), start, outside)
            for addition in additions:
                move_into_place(Path(staging, addition.name), devset / addition.name)
    finally:
        # An empty ./devset would hide the bundled cases.
        if not any(devset.iterdir()):
            devset.rmdir()
    return [devset / addition.name for addition in additions]


def _add_start(folder: Path, start: Path | Callable[[Original], Page], outside: Outside) -> None:
    case = loading.case_from_file(folder, outside=outside).with_url_map(outside.url_map)
    page = loading.with_start(case, start, outside).start if isinstance(start, Path) else start(case)
    assert page is not None
    files = {f"{START}.html" if name == MAIN else name: data for name, data in page.files.items()}
    for name, data in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != data:
            raise VhsiteError(f"{start}: it uses {name}, and the case has another file of that name. Rename one.")
    write_files(folder, files)


def _folder_of(addition: Addition, settings: loading.CaseSettings, outside: Outside, note: Note) -> Files:
    if _is_html(addition.path):
        return _drawn_folder(addition.path, settings, outside, note)
    case = loading.case_from_file(
        addition.path,
        scale=addition.scale,
        page=addition.page,
        reference=addition.reference,
        options=settings,
        outside=outside,
    )
    for sentence in case.notes():
        note(f"{addition.name}: {sentence}")
    reference = case.reference.files if case.reference else {}
    if case.pdf is None:
        suffix = addition.path.suffix.lower()
        name = f"page_snapshot{suffix if suffix in images.IMAGE_SUFFIXES else '.png'}"
        return _case_files(reference, settings) | {name: images.read_source(addition.path)}
    # The PDF is stored as one page, beside our own picture of it in CSS pixels.
    files = {"src.pdf": case.pdf, SNAPSHOT: case.png}
    return _case_files(reference, settings.replace(scale=1, page=1, crop=None)) | files


def _drawn_folder(path: Path, settings: loading.CaseSettings, outside: Outside, note: Note) -> Files:
    """A case whose source is this machine's picture of a page, and whose reference is the page."""
    window, page = drawn.window_for(settings, path), read_page(path)
    if page.is_empty:
        raise VhsiteError(f"{path}: the file holds no HTML.")
    page, png, notes = drawn.draw_source(page, path, window, outside)
    for sentence in notes:
        note(f"{path.name}: {sentence}")
    stored = settings.replace(**drawn.settings_for(window).model_dump(exclude={"page"}))
    return _case_files(page.files, stored) | {SNAPSHOT: png}


def _case_files(reference: Files, settings: loading.CaseSettings) -> Files:
    described = settings.model_dump_json(indent=2, exclude_defaults=True)
    files = {"src.html" if name == MAIN else name: data for name, data in reference.items()}
    if settings.private:
        files[".gitignore"] = loading.PRIVATE_IGNORE
    return files | {"case.json": f"{described}\n".encode()}


def _is_html(path: Path) -> bool:
    return path.suffix.lower() in HTML_SUFFIXES


def draw_bank(source: Source) -> bytes:
    """The source as a PNG, with the boxes of its lines and figures for a person to check."""
    image = Image.fromarray(source.pixels)
    pen = ImageDraw.Draw(image)

    def outline(box: Box, kind: str, width: int) -> None:
        pen.rectangle((box.x - 1, box.y - 1, box.right, box.bottom), outline=COLOURS[kind], width=width)

    for box in source.text.pictures:
        outline(box, "picture", 2)
    for line in source.text.lines:
        outline(line.box, "required" if line.required else "exempt", 1)
    return png_bytes(image)
