"""Temporary folders that go even when their process is killed. They hold sources, so none may stay on a worker.

A local worker's folders lie in one that its owner removes. A cluster's worker has no such owner, so it starts a
janitor: this file, run as a program that waits for the worker's end.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_janitor: subprocess.Popen[bytes] | None = None
_starting = threading.Lock()


def hire() -> None:
    """From now on, this process's temporary folders are removed however it ends."""
    global _janitor
    with _starting:
        if _janitor is None or _janitor.poll() is not None:
            _janitor = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
            )


@contextmanager
def temporary_folder(parent: str | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="vhsite-", dir=parent, ignore_cleanup_errors=True) as folder:
        if _janitor and _janitor.stdin:
            _janitor.stdin.write(os.fsencode(folder) + b"\0")
        yield Path(folder).resolve()


if __name__ == "__main__":
    for name in sys.stdin.buffer.read().split(b"\0")[:-1]:
        shutil.rmtree(os.fsdecode(name), ignore_errors=True)
