"""Local stand-ins for remote files. They are stored with each case, so every later render of it sees the same."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from vhsite.harness.protocols import NewCase
from vhsite.store.base import Files
from vhsite.store.files import inside, sha256, version_of
from vhsite.textio import read_bytes, read_json

_INDEX = "mapped/index.json"


def mapped_contents(paths: Mapping[str, str]) -> dict[str, bytes]:
    """What answers each URL, given the local path for each."""
    return {url: read_bytes(Path(path).expanduser()) for url, path in sorted(paths.items())}


def read_mapped(paths: Mapping[str, str]) -> Files:
    """The files to store, given the local path for each URL."""
    contents = mapped_contents(paths)
    index = {url: f"mapped/{sha256(data)[:16]}" for url, data in contents.items()}
    return {_INDEX: json.dumps(index, indent=1).encode(), **{index[url]: data for url, data in contents.items()}}


def with_mapped(case: NewCase, mapped: Files) -> NewCase:
    def with_these(digest: str) -> str:
        return version_of({"case": digest.encode(), **mapped})

    record = case.record
    supplied = record.supplied_sha256 and with_these(record.supplied_sha256)
    return NewCase(record.replace(sha256=with_these(record.sha256), supplied_sha256=supplied), case.files | mapped)


def url_map_of(case_folder: Path) -> dict[str, bytes]:
    if not (case_folder / _INDEX).is_file():
        return {}
    return {url: read_bytes(inside(case_folder, name)) for url, name in read_json(case_folder / _INDEX).items()}
