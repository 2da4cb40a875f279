"""Reads each case of a devset into the record and the files that a run stores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import JsonValue, StringConstraints

from vhsite import browser, resources, textio
from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.page.outside import FOLDER, OFFLINE, Outside
from vhsite.page.page import page_in, read_page
from vhsite.source.drawn import with_picture
from vhsite.source.listing import CaseFiles, NoCases, case_folder, clean_name, list_cases
from vhsite.source.options import SourceOptions
from vhsite.source.reading import CaseReading
from vhsite.source.source import FULL, PDF, PICTURE, REFERENCE, START, Original, Region, with_regions
from vhsite.store.base import digest_of
from vhsite.store.cells import Artifact
from vhsite.store.experiment import CaseRecord
from vhsite.store.files import version_of
from vhsite.store.pictures import png_bytes, store_picture
from vhsite.store.slugs import slug, slugs
from vhsite.validation import validate

# A stray space would split one group of the analysis in two.
_Tag = Annotated[str, StringConstraints(strip_whitespace=True)]
PRIVATE_IGNORE = b"# The case is private.\n*\n"
"""The `.gitignore` in a private case's folder."""


class CaseSettings(SourceOptions):
    """A case's `case.json`."""

    title: str = ""
    tags: dict[_Tag, _Tag] = {}
    regions: list[Region] = []
    private: bool = False


def find_cases(
    devset: Path | None,
    options: SourceOptions | None = None,
    outside: Outside | None = None,
    columns: Sequence[str] = (),
) -> dict[str, Callable[[], Original]]:
    """Each case by name, in natural order. Nothing is decoded until a case is loaded."""
    found = list_cases(devset_folder(devset), columns)
    defaults = options or SourceOptions()
    ids = slugs(found)
    return {name: partial(read_case, files, name, ids[name], defaults, outside) for name, files in found.items()}


def named_case(
    name: str, devset: Path | None, options: SourceOptions, outside: Outside | None = None, columns: Sequence[str] = ()
) -> Original:
    """The devset's case of this name, or else the file or case folder at this path."""
    loaders = {} if Path(name).is_file() else find_cases(devset, options, outside, columns)
    if name in loaders:
        return loaders[name]()
    if not Path(name).exists():
        raise UsageError(f"There is no case or file named '{name}'. {suggestion(name, loaders)}")
    return case_from_file(Path(name), options=options, outside=outside)


def source_options(options: Mapping[str, JsonValue]) -> SourceOptions:
    """Those of an experiment's options that bear on reading a case."""
    return validate(
        SourceOptions, {key: options[key] for key in SourceOptions.model_fields if key in options}, "options"
    )


def devset_folder(named: Path | None) -> Path:
    return named or (Path("devset") if Path("devset").is_dir() else resources.bundled("devset"))


def case_from_file(
    file: Path | bytes,
    *,
    scale: float | None = None,
    page: int | None = None,
    reference: Path | None = None,
    options: SourceOptions | None = None,
    outside: Outside | None = None,
) -> Original:
    """An image or a PDF, by its path or its bytes, or a case's folder. Files that lie beside an image are not used.

    A window, colour scheme or device in `options` wins over the folder's own, since it can be meant for no other case.
    """
    path, content = (Path("The source's bytes"), file) if isinstance(file, bytes) else (file, None)
    files = case_folder(path) if path.is_dir() else CaseFiles(path, content=content)
    if files is None:
        raise VhsiteError(f"{path}: the folder has no page_snapshot.png or src.pdf.")
    name = clean_name(path.resolve().name if path.is_dir() else path.stem)
    files = replace(files, reference=reference or files.reference)
    given = validate(SourceOptions, {"scale": scale, "page": page}, path).over(options or SourceOptions())
    forced = SourceOptions(viewport=given.viewport, color_scheme=given.color_scheme, device=given.device)
    return _read(files, name, slug(name), forced.over(settings_of(files)).over(given), given, outside, for_site=False)


def settings_of(found: CaseFiles) -> CaseSettings:
    return (
        validate(CaseSettings, textio.read_json(found.settings), found.settings) if found.settings else CaseSettings()
    )


def private_cases(devset: Path) -> set[str]:
    """The names of the cases that are marked private. Git is told to leave out the folder of each."""
    try:
        return {name for name, files in list_cases(devset).items() if _kept_out_of_git(files).private}
    except NoCases:
        return set()


def _kept_out_of_git(found: CaseFiles) -> CaseSettings:
    """The case's settings. If they mark it private, its folder gets a `.gitignore`, unless it has one."""
    own = settings_of(found)
    if own.private and found.settings and not found.settings.with_name(".git").exists():
        with suppress(OSError), found.settings.with_name(".gitignore").open("xb") as stream:
            stream.write(PRIVATE_IGNORE)
    return own


def read_case(
    found: CaseFiles, name: str, case_id: str, defaults: SourceOptions, outside: Outside | None = None
) -> Original:
    """A case's own settings win over `defaults`. Without `outside`, the window is decided from the picture alone."""
    given = _kept_out_of_git(found).over(defaults)
    if found.undrawn:
        found, given = with_picture(found, given, outside or OFFLINE)
    return _read(found, name, case_id, given, defaults, outside, for_site=True)


def _read(
    found: CaseFiles,
    name: str,
    case_id: str,
    given: SourceOptions,
    asked: SourceOptions,
    outside: Outside | None,
    *,
    for_site: bool,
) -> Original:
    """`given` are the settings that apply; `asked` are the command's, which the case's own may have overruled."""
    source = CaseReading(found, given, outside)
    window, sheet, own = source.window, source.sheet, settings_of(found)
    picture, files = store_picture(PICTURE, png_bytes(source.image), "Source", compact=for_site)
    files |= {f"{REFERENCE}{path}": content for path, content in source.reference.items()}
    notes = list(_overruled(name, given, asked))
    if guesses := [] if window.confirmed else window.guesses():
        taken = " ".join(f"--{guess.setting.replace('_', '-')} {guess.value}" for guess in guesses)
        notes.append(f"'{name}' is read as with {taken}. {' '.join(guess.reason for guess in guesses)}")
    details: dict[str, JsonValue] = {
        "viewport": [window.width, window.height],
        "has_pdf": sheet is not None,
        "has_reference": found.reference is not None,
        **window.model_dump(include={"scale", "color_scheme", "device"}, exclude_defaults=True),
    }
    if full := source.full_image():
        files[FULL] = png_bytes(full)
    if sheet:
        files[PDF] = sheet.pdf
    if sheet and sheet.pages > 1:
        details |= {"page": given.page or 1, "pages": sheet.pages}
        if given.page is None:
            notes.append(f"The PDF of '{name}' has {sheet.pages} pages; the first is used. Set `page` for another.")
    if notes:
        details["notes"] = [*notes]
    digest = source.digest()
    record = CaseRecord(
        id=case_id,
        name=name,
        title=own.title,
        sha256=digest,
        supplied_sha256=None if source.supplied_digest == digest else source.supplied_digest,
        size=len(source.data),
        pictures=[picture],
        tags=own.tags,
        private=own.private,
        details=details,
        choices=window.choices(),
        doubts=source.doubts(),
    )
    original = Original(with_regions(record, own.regions, found.settings), files)
    return with_start(original, found.start, outside, pictured=for_site) if found.start else original


def with_start(original: Original, given: Path | str, outside: Outside | None, *, pictured: bool = False) -> Original:
    """The case with a page to mend, from a file or a text, in place of any that it had. That changes its hash.

    Without `outside`, no browser is needed: the page gets only the files that it names, and is not `pictured`.
    """
    page = read_page(given) if isinstance(given, Path) else page_in(given)
    if page.is_empty:
        raise VhsiteError(f"{given if isinstance(given, Path) else repr(given[:60])}: the starting page holds no HTML.")
    version = version_of({name: data for name, data in page.files.items() if not name.startswith(FOLDER)})
    if outside and isinstance(given, Path):
        page = browser.gather(page, given.parent, original.viewport, outside)
    own = {f"{START}{name}": data for name, data in page.files.items()}
    files = {name: data for name, data in original.files.items() if not name.startswith(START)} | own
    start = Artifact(main=f"{START}{page.main}", version=version_of(page.files), files=sorted(own))
    if outside and pictured:
        render = browser.picture(page, original.viewport, Outside(outside.url_map))
        start = start.replace(fault=render.fault)
        if render.png:
            picture, stored = store_picture("start.png", render.png, "Start")
            start, files = start.replace(pictures=[picture]), files | stored
    record = original.record
    digest, supplied = (digest_of([each, version]) for each in (record.sha256, record.supplied))
    return Original(record.replace(start=start, sha256=digest, supplied_sha256=supplied), files)


def _overruled(name: str, given: SourceOptions, asked: SourceOptions) -> Iterator[str]:
    both = asked.over(given)
    for key in ("viewport", "scale", "color_scheme", "device", "crop"):
        if getattr(both, key) != getattr(given, key):
            yield f"The case.json of '{name}' sets its own `{key}`, which is used instead of the one that was given."
