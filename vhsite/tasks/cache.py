"""Keeps slow, repeatable results on disk, so that each is computed once on a machine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeVar

from filelock import FileLock
from pydantic import ValidationError

from vhsite.models.clock import waiting_on_us
from vhsite.resources import cache_dir
from vhsite.store.base import Record
from vhsite.store.files import write_atomic

R = TypeVar("R", bound=Record)


def cached(section: str, key: str, kind: type[R], compute: Callable[[], R]) -> R:
    """The record under `key`. Other processes wait for the one that computes it; a broken cache only costs time."""
    path = cache_dir() / section / f"{key}.json"
    with ExitStack() as stack:
        with waiting_on_us(), suppress(OSError):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(path.with_suffix(".lock")))
        with suppress(OSError, ValidationError):
            return kind.model_validate_json(path.read_bytes())
        record = compute()
        with suppress(OSError):
            write_atomic(path, record.model_dump_json().encode())
        return record
