"""Finds the cases of a devset, in either layout, and reads each into the files that a run stores."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, JsonValue, StringConstraints

from vhsite import resources, textio
from vhsite.errors import VhsiteError
from vhsite.harness.protocols import CaseLoaders, CaseSource, NewCase
from vhsite.harness.validation import validate
from vhsite.store.base import Files, Record
from vhsite.store.experiment import CaseRecord
from vhsite.store.files import version_of
from vhsite.store.pictures import png_bytes, store_picture
from vhsite.store.slugs import slug, slugs
from vhsite.tasks.image_to_code.cases import sources
from vhsite.tasks.image_to_code.primitives.captures import Viewport

SOURCE = "source.png"
PDF = "source.pdf"
REFERENCE = "reference"
"""The folder of the reference's files."""
MAIN = "code.html"
VIEWPORT_HEIGHT = 720
BOXES_SUFFIX = ".boxes.png"
"""Of the pictures that `vhsite case show` draws, which are never cases."""

_HTML_SUFFIXES = (".html", ".htm")
# A stray space would split one group of the analysis in two.
_Tag = Annotated[str, StringConstraints(strip_whitespace=True)]


class ViewportSetting(Record):
    width: int | None = Field(None, ge=sources.MIN_SIDE, le=sources.MAX_WIDTH)
    height: int | None = Field(None, ge=sources.MIN_SIDE, le=sources.MAX_HEIGHT)


class CaseSettings(Record):
    """A case's `case.json`."""

    title: str = ""
    tags: dict[_Tag, _Tag] = {}
    viewport: ViewportSetting = ViewportSetting()
    scale: float | None = Field(None, ge=0.25, le=8)
    """Image pixels to one CSS pixel: 2 for a retina screenshot."""
    page: int | None = Field(None, ge=1)
    """The page of the PDF."""


@dataclass(frozen=True)
class CaseFiles:
    """Where the parts of one case lie."""

    source: Path
    pdf: Path | None = None
    """A PDF beside a screenshot."""
    reference: Path | None = None
    settings: Path | None = None


def find_cases(source: CaseSource) -> CaseLoaders:
    """Each case by name, in natural order. Nothing is decoded until a case is loaded."""
    found = list_cases(devset_folder(source.folder))
    shared = {key: source.options[key] for key in ("scale", "page") if key in source.options}
    defaults = validate(CaseSettings, shared, "options")
    ids = slugs(found)
    return {name: partial(read_case, files, name, ids[name], defaults) for name, files in found.items()}


def devset_folder(named: Path | None) -> Path:
    return named or (Path("devset") if Path("devset").is_dir() else resources.bundled("devset"))


def case_from_file(
    path: Path, *, scale: float | None = None, page: int | None = None, reference: Path | None = None
) -> NewCase:
    """One image, PDF or case folder as a case. Files that merely lie beside an image are not used."""
    files = _case_folder(path) if path.is_dir() else CaseFiles(path)
    if files is None:
        raise VhsiteError(f"{path}: the folder has no page_snapshot.png or src.pdf.")
    name = _name(path.resolve().name if path.is_dir() else path.stem)
    files = CaseFiles(files.source, files.pdf, reference or files.reference, files.settings)
    return read_case(files, name, slug(name), validate(CaseSettings, {"scale": scale, "page": page}, path))


def viewport_of(record: CaseRecord) -> Viewport:
    match record.details.get("viewport"):
        case [int(width), int(height)]:
            return Viewport(width, height)
    return Viewport(record.pictures[0].width, min(record.pictures[0].height, VIEWPORT_HEIGHT))


def notes_of(record: CaseRecord) -> list[str]:
    """What the user should hear about how the case was read."""
    notes = record.details.get("notes")
    return [str(note) for note in notes] if isinstance(notes, list) else []


def reference_of(case: NewCase) -> Files:
    """The reference's `code.html` and assets; empty when there is none."""
    prefix = f"{REFERENCE}/"
    return {name.removeprefix(prefix): data for name, data in case.files.items() if name.startswith(prefix)}


def settings_of(found: CaseFiles) -> CaseSettings:
    return (
        validate(CaseSettings, textio.read_json(found.settings), found.settings) if found.settings else CaseSettings()
    )


def read_case(found: CaseFiles, name: str, case_id: str, defaults: CaseSettings) -> NewCase:
    """A case's own settings win over `defaults`."""
    own = settings_of(found)
    scale, page = own.scale or defaults.scale or 1.0, own.page or defaults.page
    data = sources.read_source(found.source)
    supplied: Files = {"source": data}
    sheet = None
    if sources.is_pdf(data):
        sheet = sources.render_pdf(data, found.source, page or 1, own.viewport.width)
        image = sheet.image
    else:
        image = sources.decode_image(data, found.source, scale)
        if found.pdf:
            supplied["pdf"] = sources.read_source(found.pdf)
            sheet = sources.render_pdf(supplied["pdf"], found.pdf, page or 1, image.width)
    picture, files = store_picture(SOURCE, png_bytes(image), "Source")
    notes: list[JsonValue] = []
    if sheet:
        files[PDF] = sheet.pdf
        if sheet.pages > 1 and page is None:
            notes.append(f"The PDF of '{name}' has {sheet.pages} pages; the first is used. Set `page` for another.")
    if found.reference:
        from vhsite.tasks.image_to_code.page.assets import read_page

        reference = {f"{REFERENCE}/{path}": content for path, content in read_page(found.reference).items()}
        files |= reference
        supplied |= reference
    viewport = [own.viewport.width or image.width, own.viewport.height or min(image.height, VIEWPORT_HEIGHT)]
    supplied["settings"] = json.dumps([viewport, float(scale), page or 1]).encode()
    details: Mapping[str, JsonValue] = {
        "viewport": [*viewport],
        "has_pdf": sheet is not None,
        "has_reference": found.reference is not None,
        **({"scale": scale} if scale != 1 else {}),
        **({"page": page or 1, "pages": sheet.pages} if sheet and sheet.pages > 1 else {}),
        **({"notes": notes} if notes else {}),
    }
    record = CaseRecord(
        id=case_id,
        name=name,
        title=own.title,
        sha256=version_of(supplied),
        size=len(data),
        pictures=[picture],
        tags=own.tags,
        details=dict(details),
    )
    return NewCase(record, files)


def list_cases(devset: Path) -> dict[str, CaseFiles]:
    """The cases of a folder in either layout, of one case's folder, or of one file."""
    if devset.is_file():
        beside = [path for path in _entries(devset.parent) if path.stem == devset.stem]
        pdf = None if devset.suffix.lower() == ".pdf" else _with_suffix(beside, [".pdf"])
        return {_name(devset.stem): CaseFiles(devset, pdf, _with_suffix(beside, _HTML_SUFFIXES))}
    if not devset.is_dir():
        raise VhsiteError(f"{devset}: there is no such devset.")
    if single := _case_folder(devset):
        return {_name(devset.resolve().name): single}
    entries = _entries(devset)
    found = {_name(path.name): files for path in entries if path.is_dir() and (files := _case_folder(path))}
    for name, files in _flat_cases([path for path in entries if not path.is_dir()]).items():
        found[_name(files.source.name) if name in found else name] = files
    if not found:
        raise VhsiteError(f"{devset}: no cases. Expected images or PDFs, or folders that hold a page_snapshot.png.")
    return {name: found[name] for name in sorted(found, key=natural_key)}


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts `case-2` before `case-10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _name(text: str) -> str:
    """A file's name as valid, composed Unicode, whichever system saved it."""
    return unicodedata.normalize("NFC", text.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def _entries(folder: Path) -> list[Path]:
    names = (path.name for path in folder.iterdir() if not path.name.endswith(BOXES_SUFFIX))
    return sorted(folder / name for name in names if not name.startswith((".", "~$", "__MACOSX")))


def _with_suffix(paths: Iterable[Path], suffixes: Iterable[str]) -> Path | None:
    return next((path for path in paths if path.suffix.lower() in suffixes), None)


def _case_folder(folder: Path) -> CaseFiles | None:
    entries = _entries(folder)
    images = [path for path in entries if path.stem.lower() == "page_snapshot" and _is_picture(path)]
    if len(images) > 1:
        raise VhsiteError(f"{folder}: both {images[0].name} and {images[1].name} could be the source. Keep one.")
    named_src = [path for path in entries if path.stem.lower() == "src"]
    pdf = _with_suffix(named_src, [".pdf"])
    if (source := images[0] if images else pdf) is None:
        return None
    settings = next((path for path in entries if path.name.lower() == "case.json"), None)
    return CaseFiles(source, pdf if images else None, _with_suffix(named_src, _HTML_SUFFIXES), settings)


def _is_picture(path: Path) -> bool:
    """By its extension or, failing that, by how it begins."""
    return path.suffix.lower() in sources.IMAGE_SUFFIXES or sources.is_image(_head(path))


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as stream:
            return stream.read(16)
    except OSError:
        return b""


def _flat_cases(paths: list[Path]) -> dict[str, CaseFiles]:
    by_stem: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        by_stem[_name(path.stem)].append(path)
    found = {}
    for stem, group in by_stem.items():
        images = [path for path in group if path.suffix.lower() != ".pdf" and _is_picture(path)]
        pdfs = [path for path in group if path.suffix.lower() == ".pdf" or _head(path).startswith(b"%PDF-")]
        reference = _with_suffix(group, _HTML_SUFFIXES)
        for source in (rivals := images or pdfs):
            beside = pdfs[0] if images and pdfs else None
            found[stem if len(rivals) == 1 else _name(source.name)] = CaseFiles(source, beside, reference)
    references = [files.reference for files in found.values() if files.reference]
    bare = {_name(files.source.name) for files in found.values() if not files.reference}
    styles = [path for path in paths if path.suffix.lower() == ".css"]
    assets = _used_as_assets(bare, [*references, *styles]) if references else set()
    return {name: files for name, files in found.items() if _name(files.source.name) not in assets}


def _used_as_assets(names: set[str], pages: Iterable[Path]) -> set[str]:
    """Those of the files that the pages beside them load."""
    from vhsite.tasks.image_to_code.page.links import local_links

    wanted = {name for name in names if not name.lower().endswith(".pdf")}
    used: set[str] = set()
    for page in pages:
        if used == wanted:
            break
        try:
            text = textio.read_text(page)
        except VhsiteError:
            continue  # Reported when its own case is loaded.
        used |= wanted & {_name(path) for path in local_links(text, page.name)}
    return used
