"""Decides whether a stored run can be opened. A later format adds its migration on read here."""

from __future__ import annotations

import json
from pathlib import Path

from vhsite.errors import VhsiteError
from vhsite.store.experiment import FORMAT_VERSION, RunRecord
from vhsite.store.files import DamagedRun, parse, read_stored


class NewerFormat(VhsiteError):
    """The run was written by a later vhsite."""


def read_manifest(path: Path) -> RunRecord:
    data = read_stored(path)
    try:
        version = json.loads(data)["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedRun(f"{path}: damaged: it is not JSON with a format_version.") from error
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormat(
            f"{path}: this run has format version {version}, written by a newer vhsite; "
            f"this one reads up to version {FORMAT_VERSION}. Upgrade vhsite to open it."
        )
    return parse(RunRecord, data, path)
