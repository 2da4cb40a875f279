"""The site's folder: its options, what it remembers of the last build, and how new files are staged and moved in."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from filelock import FileLock
from pydantic import ValidationError

from vhsite.errors import VhsiteError
from vhsite.resources import bundled, cache_dir, code_version
from vhsite.store.base import Picture, Record
from vhsite.store.files import is_plain, sha256, write_atomic

_IMAGES = (".png", ".webp")
_LIBRARIES = ("plotly", "jinja2", "markdown-it-py", "pandas")
MARKER = ".vhsite.json"
WORK = ".vhsite-build"
SHARED = ("images", "data", "static")
"""The folders of files that runs share."""
_HARMLESS = {".DS_Store", "Thumbs.db", ".gitkeep", WORK}
_PAGE_NUMBER = re.compile(r"[\s,:]*\b(?:page )?\d+(?: of \d+)?$", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{64}")
_RASTER = (".png", ".webp", ".jpg", ".jpeg", ".gif")

Progress = Callable[[str, int, int], None]
"""Is given a run's id, the number of its cases that are written, and their total."""


@dataclass(frozen=True)
class SiteOptions:
    include_private: bool = False
    """Publish the content of private cases."""
    epoch_images: bool = True
    """False keeps only the thumbnail of each epoch but the final one."""
    title: str = "Experiments"
    """The heading of the home page."""
    runs: tuple[str, ...] = ()
    """The ids of the only runs to show. None are named when the site shows all."""
    live_runs: bool = True
    """False leaves out the runs of the live view, unless `runs` names them."""


class RunCard(Record):
    """What the home page and the terminal say of a run."""

    id: str
    markup: str
    created: datetime | None = None
    cells: int = 0
    problems: list[str] = []
    advice: list[str] = []
    """What its operator could do about it. The terminal prints this, and no page does."""
    seal: str | None = None
    """The warning, if its seal is broken."""

    @property
    def readable(self) -> bool:
        return self.created is not None


class BuiltRun(Record):
    inputs: str
    """The hash of everything that its pages were made from."""
    outputs: str
    """The hash of the pages, which tells when one was deleted or edited."""
    files: int
    size: int
    """Of the pages."""
    shared: list[str]
    """The files outside its own folder that it uses."""
    card: RunCard


class Manifest(Record):
    runs: dict[str, BuiltRun] = {}


def files_under(folder: Path | str, skip: str = "", prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file's relative path and entry, in a stable order. A folder that vanishes meanwhile is passed over."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        if not entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, entry
        elif not (entry.name == skip and prefix.count("/") >= 4):  # above a cell's folder, it is a user's own name
            yield from files_under(entry.path, skip, f"{prefix}{entry.name}/")


def folder_hash(folder: Path, salt: str = "", *, skip: str = "") -> str:
    """A hash of a folder that ignores its place and its dates. An image counts by its size: records hold its hash."""
    digest = hashlib.sha256(salt.encode())
    for name, entry in files_under(folder, skip):
        if "__pycache__" in name:
            continue
        try:
            if not name.endswith(_IMAGES):
                with open(entry.path, "rb", buffering=0) as stream:
                    data = stream.read()
                digest.update(os.fsencode(f"{name}\0{len(data)}\0") + data)
            else:
                digest.update(os.fsencode(f"{name}\0{entry.stat().st_size}\0"))
        except OSError:
            digest.update(b"unreadable")
    return digest.hexdigest()[:24]


def sizes_hash(sizes: Mapping[str, int]) -> str:
    """A hash of some files' names and sizes."""
    return sha256(os.fsencode("".join(f"{name}\0{size}\0" for name, size in sorted(sizes.items()))))[:24]


@cache
def generator() -> str:
    """Changes whenever any of vhsite's code, its templates or the libraries that it draws with change."""
    return " ".join([code_version(), folder_hash(bundled("templates")), *map(version, _LIBRARIES)])


def is_site(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def size_of(folder: Path, runs: Collection[BuiltRun] = ()) -> tuple[int, int]:
    """How many files the site has, and their bytes. Given its `runs`, their many folders are not read again."""
    tops = [top for top in folder.glob("*") if not top.name.startswith(".git") and not (runs and top.name == "runs")]
    sizes = [entry.stat().st_size for top in tops for _, entry in files_under(top)]
    sizes += [top.stat().st_size for top in tops if top.is_file()]
    return len(sizes) + sum(run.files for run in runs), sum(sizes) + sum(run.size for run in runs)


class SiteFolder:
    """`staging` mirrors `path` and holds only what is new. Files that vhsite did not make, such as CNAME, stay."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.staging = path / WORK / "new"
        self._aside = path / WORK / "old"

    def previous(self) -> Manifest:
        try:
            return Manifest.model_validate_json((self.path / MARKER).read_bytes())
        except (OSError, ValidationError):
            return Manifest()

    def commit(self, manifest: Manifest, own: Collection[str]) -> None:
        """Move the staged files in, then drop the runs and the shared files that nothing uses any longer."""
        if not is_site(self.path):
            write_atomic(self.path / MARKER, Manifest().to_bytes())
        fresh = [top for top in SHARED if (self.staging / top).is_dir() and not (self.path / top).exists()]
        older = [top for top in SHARED if top not in fresh]
        shared = [f"{top}/{name}" for top in older for name, _ in files_under(self.staging / top)]
        runs = [f"runs/{path.name}" for path in sorted((self.staging / "runs").glob("*"))]
        pages = sorted(path.name for path in self.staging.iterdir() if path.is_file())
        self._swap([*fresh, *shared, *runs, *pages])
        if manifest != self.previous():
            write_atomic(self.path / MARKER, manifest.to_bytes())
        self._prune(manifest, {*own, *(name for run in manifest.runs.values() for name in run.shared)})

    def _swap(self, names: list[str]) -> None:
        moves: list[tuple[Path, Path]] = []
        self._aside.mkdir()
        try:
            for number, name in enumerate(names):
                target = self.path / name
                target.parent.mkdir(parents=True, exist_ok=True)
                steps = [(target, self._aside / str(number))] if target.exists() else []
                for source, destination in (*steps, (self.staging / name, target)):
                    source.rename(destination)
                    moves.append((source, destination))
        except BaseException:
            for source, destination in reversed(moves):
                destination.rename(source)
            raise

    def _prune(self, manifest: Manifest, used: set[str]) -> None:
        for path in (self.path / "runs").glob("*"):
            if path.name not in manifest.runs and path.is_dir():
                shutil.rmtree(path)
        for top in SHARED:
            for name, entry in files_under(self.path / top):
                if f"{top}/{name}" not in used:
                    Path(entry.path).unlink()
        folders = [folder for top in SHARED for folder in (self.path / top).glob("*/")]
        for folder in (*folders, *(self.path / top for top in (*SHARED, "runs"))):
            with suppress(OSError):  # unless it is empty, it stays
                folder.rmdir()


@contextmanager
def open_site(out: Path, runs_dir: Path) -> Iterator[SiteFolder]:
    """The folder, for one build at a time. Whatever happens, no half-made file is left in it."""
    path, runs = out.resolve(), runs_dir.resolve()
    if path.is_relative_to(runs) or runs.is_relative_to(path):
        raise VhsiteError(
            f"The site ({out}) and the runs ({runs_dir}) may not contain each other. Choose another --out."
        )
    if path.exists() and not path.is_dir():
        raise VhsiteError(f"{out}: is a file, not a folder. Choose another --out.")
    with _lock(path):
        existed = path.exists()
        if existed and not is_site(path) and any(found.name not in _HARMLESS for found in path.iterdir()):
            raise VhsiteError(f"{out}: this folder has files that vhsite did not make. Choose a new or empty --out.")
        site = SiteFolder(path)
        shutil.rmtree(path / WORK, ignore_errors=True)
        site.staging.mkdir(parents=True)
        try:
            yield site
        finally:
            shutil.rmtree(path / WORK, ignore_errors=True)
            if not existed and not any(path.iterdir()):
                path.rmdir()


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """The lock lives in the cache, so that it is never published. Without a writable cache there is none."""
    lock = FileLock(cache_dir() / "locks" / f"site-{sha256(os.fsencode(path))[:16]}")
    with suppress(OSError):
        Path(lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class PublishedImage:
    """A published picture. Its addresses are relative to the site's root."""

    url: str
    thumbnail: str
    width: int
    height: int
    label: str
    full: bool
    """False when only the thumbnail was published."""

    @property
    def sized(self) -> dict[str, str | int]:
        """Its address and size, as the site's scripts read them."""
        return {"src": self.url, "width": self.width, "height": self.height}


def series(images: list[PublishedImage], name: str) -> list[tuple[str, list[PublishedImage]]]:
    """Pictures grouped by label, with the pages of one thing together. Those with no label go under `name`."""
    groups: dict[str, list[PublishedImage]] = {}
    for image in images:
        groups.setdefault(_PAGE_NUMBER.sub("", image.label) or name, []).append(image)
    return list(groups.items())


def galleries(
    sources: list[PublishedImage], renders: list[PublishedImage], name: str = ""
) -> list[tuple[str, list[PublishedImage]]]:
    """The sources' pictures and then the renders, grouped by label."""
    return series(sources, "Source") + series(renders, name)


def unlike(images: list[PublishedImage], shown: list[PublishedImage]) -> list[PublishedImage]:
    """Those that are not already shown."""
    addresses = {image.url for image in shown}
    return [image for image in images if image.url not in addresses]


def stored_file(folder: Path, relative: str) -> tuple[str, int] | None:
    """The path and size of a file that a record names. None if it is absent, outside its folder, or behind a link."""
    path = str(folder)
    try:
        steps = [os.lstat(path := f"{path}/{part}") for part in relative.split("/")] if is_plain(relative) else []
    except (OSError, ValueError):
        return None
    is_file = steps and S_ISREG(steps[-1].st_mode) and all(S_ISDIR(step.st_mode) for step in steps[:-1])
    return (path, steps[-1].st_size) if is_file else None


class SiteWriter:
    """`pages` collects the size of each file of a run's folder, and `shared` the names of the others that it uses."""

    def __init__(self, site: SiteFolder) -> None:
        self.site = site
        self.pages: dict[str, int] = {}
        self.shared: set[str] = set()
        self._staging, self._published = f"{site.staging}/", f"{site.path}/"
        self._made: set[str] = set()

    def write(self, name: str, content: str | bytes) -> None:
        """Stage a file. One that is as it was keeps its date, so that mirrors and caches can pass over it."""
        data = content.encode(errors="replace") if isinstance(content, str) else content
        target, old = self._staged(name), self._published + name
        if name.startswith("runs/"):
            self.pages[name] = len(data)
        else:
            self.shared.add(name)
        with open(target, "wb") as stream:
            stream.write(data)
        if _size(old) == len(data):
            with suppress(OSError):
                if Path(old).read_bytes() == data:
                    shutil.copystat(old, target)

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
        script = f"vhsite.receive({text});\n"
        if name not in self.shared and _size(self._published + name) != len(script):
            self.write(name, script)
        self.shared.add(name)
        return name

    def _raster(self, folder: Path, relative: str, stem: str) -> str | None:
        name = stem + relative[relative.rfind(".") :].lower()
        if name in self.shared:
            return name
        if not name.endswith(_RASTER) or not (found := stored_file(folder, relative)):
            return None
        source, size = found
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
        if (folder := os.path.dirname(target)) not in self._made:
            os.makedirs(folder, exist_ok=True)
            self._made.add(folder)
        return target


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None
