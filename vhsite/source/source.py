"""A source as a value: the case as it was supplied, in its window, and the bank of what was read from it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from vhsite.errors import VhsiteError
from vhsite.page.outside import Fetcher, Outside
from vhsite.page.page import Page
from vhsite.primitives.captures import Pixels
from vhsite.primitives.viewport import Viewport
from vhsite.source.banks import Bank, TextBank
from vhsite.source.elements import Element
from vhsite.source.images import pixels_of
from vhsite.source.window import VIEWPORT_HEIGHT, Window
from vhsite.store.base import Box, Files, Record, digest_of
from vhsite.store.experiment import CaseRecord, NewCase
from vhsite.store.files import read_stored, sha256, version_of, walk

PICTURE, PDF = "source.png", "source.pdf"
FULL = "source.full.png"
"""A retina screenshot with all its pixels. Only the tools use it, and no score depends on it."""
REFERENCE, START, MAPPED = "reference/", "start/", "mapped/"
"""The folders of the reference's files, of the starting page's, and of the files that stand in for URLs."""
_URL_INDEX = f"{MAPPED}index.json"

_decoded = lru_cache(maxsize=2)(pixels_of)
"""The pages of one source follow each other. A cell that waits for a model keeps no pixels."""


@dataclass(frozen=True)
class Original(NewCase):
    """A case before its text is read: its record, and its files as a run stores them."""

    @classmethod
    def stored(cls, record: CaseRecord, folder: Path) -> Original:
        """From a case's folder in a run. It has a reference or a PDF only if the folder does."""
        names = [PICTURE, *(name for name in walk(folder) if _is_original(name) or name == FULL)]
        return cls(record, {name: read_stored(folder / name) for name in dict.fromkeys(names)})

    @property
    def version(self) -> str:
        """A hash of its picture, pages and mapped files. The record covers the PDF, whose copies all differ."""
        return version_of({name: data for name, data in self.files.items() if _is_original(name) and name != PDF})

    @property
    def png(self) -> bytes:
        return self.files[PICTURE]

    @property
    def full_png(self) -> bytes | None:
        return self.files.get(FULL)

    @property
    def pixels(self) -> Pixels:
        return _decoded(self.png)

    @property
    def width(self) -> int:
        return self.record.pictures[0].width

    @property
    def height(self) -> int:
        return self.record.pictures[0].height

    @property
    def viewport(self) -> Viewport:
        """The window in which its pages are drawn."""
        details = self.record.details
        stored = details.get("viewport")
        width, height = stored if isinstance(stored, list) else (self.width, min(self.height, VIEWPORT_HEIGHT))
        modes = {key: details[key] for key in ("color_scheme", "device") if key in details}
        return Window.model_validate({"width": width, "height": height, **modes}).viewport

    @property
    def pdf(self) -> bytes | None:
        return self.files.get(PDF)

    @property
    def reference(self) -> Page | None:
        return self._page_in(REFERENCE)

    @property
    def start(self) -> Page | None:
        """The page that is to be mended, if the case has one."""
        return self._page_in(START)

    def _page_in(self, folder: str) -> Page | None:
        files = {name.removeprefix(folder): data for name, data in self.files.items() if name.startswith(folder)}
        return Page(files) if files else None

    def over_start(self, page: Page) -> Page:
        """A reply's page with the files of the starting page, or that page itself if the reply holds none."""
        if (start := self.start) is None:
            return page
        return start if page.is_empty else Page(start.files | page.files)

    @property
    def regions(self) -> list[Region]:
        stored = self.record.details.get("regions")
        return [Region.model_validate(region) for region in stored] if isinstance(stored, list) else []

    def notes(self, *, doubts: bool = True) -> list[str]:
        """What the user should hear about how the case was read."""
        stored = self.record.details.get("notes")
        notes = [str(note) for note in stored] if isinstance(stored, list) else []
        return notes + [doubt.sentence for doubt in self.record.doubts if doubts]

    def outside(self, fetcher: Fetcher | None = None) -> Outside:
        """What its pages may get besides their own files: the URLs that it maps, and what this fetcher allows."""
        return Outside(url_map_in(self.files), fetcher)

    def with_url_map(self, url_map: Mapping[str, bytes]) -> Original:
        """The case with these answers to URLs too. They change its scores, and so its hash."""
        if not url_map:
            return self
        mapped = url_map_files({**url_map_in(self.files), **url_map})

        def with_these(digest: str) -> str:
            return version_of({"case": digest.encode(), **mapped})

        supplied = self.record.supplied_sha256 and with_these(self.record.supplied_sha256)
        record = self.record.replace(sha256=with_these(self.record.sha256), supplied_sha256=supplied)
        return Original(record, self.files | mapped)


@dataclass(frozen=True)
class Source:
    """What a page is compared with."""

    original: Original
    bank: Bank
    shapes: tuple[Element, ...] | None = field(default=None, compare=False, repr=False)
    """Those of its picture, if they were found once for all the processes that will need them."""

    def __hash__(self) -> int:
        return hash((self.original.png, self.bank.key))

    @property
    def pixels(self) -> Pixels:
        return self.original.pixels

    @property
    def text(self) -> TextBank:
        return self.bank.text


def _is_original(name: str) -> bool:
    return name in (PICTURE, PDF) or name.startswith((REFERENCE, START, MAPPED))


def url_map_files(url_map: Mapping[str, bytes]) -> Files:
    """The answers to URLs as files to store, so that every later drawing gets the same."""
    index = {url: f"{MAPPED}{sha256(data)[:16]}" for url, data in url_map.items()}
    files = {index[url]: data for url, data in url_map.items()}
    return {_URL_INDEX: json.dumps(index, indent=1).encode(), **files} if files else {}


def url_map_in(files: Files) -> dict[str, bytes]:
    return {url: files[name] for url, name in json.loads(files.get(_URL_INDEX, b"{}")).items()}


class Region(Record):
    box: Box
    """In the pixels of the source as it is scored: after any crop and scale."""
    kind: Literal["positional", "pictured"]
    """Text may be placed at coordinates in a `positional` region. In a `pictured` one it need not be live at all."""


def with_regions(record: CaseRecord, regions: Sequence[Region], settings: Path | None) -> CaseRecord:
    """The case with its regions. They change its scores, and so its hash."""
    if not regions:
        return record
    picture = record.pictures[0]
    for number, region in enumerate(regions, 1):
        if not region.box.overlap(Box(0, 0, picture.width, picture.height)):
            raise VhsiteError(
                f"{settings}: region {number} covers no part of the source, which is {picture.width} x "
                f"{picture.height} px as it is scored. A box is [x, y, width, height]."
            )
    stored: JsonValue = [region.model_dump(mode="json") for region in regions]
    return record.replace(
        sha256=digest_of([record.sha256, stored]),
        supplied_sha256=record.supplied,
        details=record.details | {"regions": stored},
    )
