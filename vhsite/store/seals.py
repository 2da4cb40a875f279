"""Writes and checks `SHA256SUMS` files, in the form that `sha256sum -c` reads."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from vhsite.errors import VhsiteError
from vhsite.store.files import DamagedRun, inside, read_stored, walk, write_atomic
from vhsite.store.history.spending import LEDGER
from vhsite.store.reader import PENDING, SEAL, Run

_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")
_OUTSIDE_RUN_SEAL = {SEAL, PENDING, "evaluations", "promotions.jsonl", LEDGER}
# File browsers leave these behind when a person merely looks at a run.
_LITTER = {".DS_Store", "Thumbs.db"}


class Breach(NamedTuple):
    kind: Literal["changed", "missing", "added"]
    path: str


def digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in names:
        with (folder / name).open("rb") as stream:
            found[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return found


def sealed_names(folder: Path) -> list[str]:
    """The files that the folder's seal answers for."""
    paths = (PurePosixPath(name) for name in walk(folder))
    return [str(path) for path in paths if path.parts[0] not in _OUTSIDE_RUN_SEAL and path.name not in _LITTER]


def read_seal(folder: Path) -> dict[str, str]:
    path = folder / SEAL
    entries = {}
    for number, line in enumerate(read_stored(path).decode(errors="replace").split("\n"), 1):
        if match := _LINE.fullmatch(line.rstrip("\r")):
            entries[match[2]] = match[1]
        elif line.strip():
            raise DamagedRun(f"{path}: damaged: line {number} is not a checksum and a path.")
    return entries


def seal(folder: Path) -> None:
    """Seal a folder. An earlier seal is extended, never revised, so it cannot be used to bless a change."""
    entries = read_seal(folder) if (folder / SEAL).exists() else {}
    entries |= digests(folder, (name for name in sealed_names(folder) if name not in entries))
    write_atomic(folder / SEAL, "".join(f"{entries[name]}  {name}\n" for name in sorted(entries)).encode())


def altered(folder: Path, entries: Mapping[str, str]) -> Iterator[Breach]:
    """The listed files that are no longer as listed."""
    for name, digest in entries.items():
        if not inside(folder, name).is_file():
            yield Breach("missing", name)
        elif digests(folder, [name])[name] != digest:
            yield Breach("changed", name)


def check(folder: Path) -> list[Breach]:
    if not (folder / SEAL).is_file():
        return [Breach("missing", SEAL)]
    entries = read_seal(folder)
    added = (Breach("added", name) for name in sealed_names(folder) if name not in entries)
    return [*altered(folder, entries), *added]


def verify(path: Path) -> list[Breach]:
    """Every breach of a run's seal and of its evaluations' seals, even where `run.json` is unreadable."""
    breaches = check(path)
    evaluations = path / "evaluations"
    for entry in sorted(evaluations.iterdir()) if evaluations.is_dir() else []:
        prefix = f"evaluations/{entry.name}"
        if entry.is_dir():
            breaches += [Breach(kind, f"{prefix}/{name}") for kind, name in check(entry)]
        elif entry.name not in _LITTER:
            breaches.append(Breach("added", prefix))
    if not breaches:
        promoted = {promotion.evaluation for promotion in Run(path).promotions()}
        breaches += [Breach("missing", f"evaluations/{e}") for e in sorted(promoted) if not (evaluations / e).is_dir()]
    return breaches


def refuse_altered(folder: Path, entries: Mapping[str, str] | None = None) -> None:
    """Refuse to build on files that changed after they were stored. By default the folder's seal lists them."""
    if entries is None:
        entries = read_seal(folder) if (folder / SEAL).exists() else {}
    for breach in altered(folder, entries):
        raise VhsiteError(f"{folder / breach.path}: {breach.kind} since it was stored. Restore it from a copy.")
