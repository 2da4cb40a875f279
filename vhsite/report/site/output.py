"""Writes new pages into the staging folder, and stores each image and data file once, under its hash."""

from __future__ import annotations

import filecmp
import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from vhsite.report.site.folder import SiteFolder
from vhsite.report.site.images import PublishedImage
from vhsite.store.base import Picture
from vhsite.store.files import file_in, sha256

_HASH = re.compile(r"[0-9a-f]{64}")
_RASTER = (".png", ".webp", ".jpg", ".jpeg", ".gif")


def stored_file(folder: Path, relative: str) -> Path | None:
    """A file that a record names, unless it is absent or leads out of its folder."""
    return file_in(folder, relative, follow_links=False)


class SiteWriter:
    """`shared` collects the names of the files outside a run's folder that its pages use."""

    def __init__(self, site: SiteFolder) -> None:
        self.site = site
        self.shared: set[str] = set()
        self._staging, self._published = f"{site.staging}/", f"{site.path}/"

    def write(self, name: str, content: str | bytes) -> None:
        """Stage a file. One that is as it was keeps its date, so that mirrors and caches can pass over it."""
        data = content.encode(errors="replace") if isinstance(content, str) else content
        target, old = self._staged(name), self._published + name
        with open(target, "wb") as stream:
            stream.write(data)
        with suppress(OSError):
            before = os.stat(old)
            if before.st_size == len(data) and Path(old).read_bytes() == data:
                os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))

    def image(self, folder: Path, picture: Picture, *, full: bool = True) -> PublishedImage | None:
        """None when the file is missing."""
        if not _HASH.fullmatch(picture.sha256):
            return None
        stem = f"images/{picture.sha256[0]}/{picture.sha256[:20]}"
        small = self._raster(folder, picture.thumbnail, f"{stem}-small") if picture.thumbnail else None
        large = None
        if full or not small:
            large = self._raster(folder, picture.compact, stem) if picture.compact else None
            large = large or self._raster(folder, picture.path, stem)
        if not (url := large or small) or min(picture.width, picture.height) < 1:
            return None
        return PublishedImage(url, small or url, picture.width, picture.height, picture.label, large is not None)

    def data(self, value: object) -> str:
        """Publish a value as a script that hands it over: the one way to load data that works from `file://`."""
        text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
        key = sha256(text.encode())[:20]
        name = f"data/{key[0]}/{key}.js"
        if name not in self.shared:
            self.shared.add(name)
            script = f"vhsite.receive({text});\n"
            if _size(self._published + name) != len(script):
                self.write(name, script)
        return name

    def static(self, name: str, source: Path) -> None:
        if name not in self.shared:
            self.shared.add(name)
            old = self.site.path / name
            if not (old.is_file() and filecmp.cmp(old, source, shallow=False)):
                self.write(name, source.read_bytes())

    def _raster(self, folder: Path, relative: str, stem: str) -> str | None:
        name = stem + relative[relative.rfind(".") :].lower()
        if name in self.shared:
            return name
        if not name.endswith(_RASTER) or not (source := stored_file(folder, relative)):
            return None
        if (size := _size(source)) is None:
            return None
        if size != _size(self._staging + name) and size != _size(self._published + name):
            # A copy, not a hard link: a tool that shrinks the site's images in place must not break a run's seal.
            try:
                shutil.copyfile(source, self._staged(name))
            except (FileNotFoundError, PermissionError):
                return None
        self.shared.add(name)
        return name

    def _staged(self, name: str) -> str:
        """Where a file is staged. Its folder is made."""
        target = self._staging + name
        if not os.path.isdir(folder := os.path.dirname(target)):
            os.makedirs(folder, exist_ok=True)
        return target


def _size(path: Path | str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None
