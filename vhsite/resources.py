"""Where vhsite's own files live: the bundled folders and the user's cache."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal


def bundled(name: Literal["templates", "devset"]) -> Path:
    """A bundled folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name


def cache_dir() -> Path:
    """The folder for results that can be computed again. `VHSITE_CACHE_DIR` moves it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("VHSITE_CACHE_DIR") or user_cache_path("vhsite"))
