"""The site's folder: new files are made aside, and replace the old ones only when all of them exist."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from vhsite.errors import VhsiteError
from vhsite.report.site.manifest import Manifest, files_under
from vhsite.resources import cache_dir
from vhsite.store.files import sha256, write_atomic

MARKER = ".vhsite.json"
WORK = ".vhsite-build"
SHARED = ("images", "data", "static")
"""The folders of files that runs share."""
_HARMLESS = {".DS_Store", "Thumbs.db", ".gitkeep", WORK}


def is_site(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def size_of(folder: Path) -> tuple[int, int]:
    """How many files the site has, and their bytes."""
    sizes = [entry.stat().st_size for name, entry in files_under(folder) if not name.startswith(".git")]
    return len(sizes), sum(sizes)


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
