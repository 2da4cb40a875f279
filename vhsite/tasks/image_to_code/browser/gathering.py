"""Gathers a saved page's files by what it asks for when it is loaded, so that paths made at run time work."""

from __future__ import annotations

import re
from pathlib import Path

from vhsite.harness.execution.jobs import scratch, unpack
from vhsite.store.base import Files
from vhsite.tasks.image_to_code.browser.pages import requests_of
from vhsite.tasks.image_to_code.page.assets import MAIN, with_files
from vhsite.tasks.image_to_code.page.fetching import Fetcher
from vhsite.tasks.image_to_code.primitives.captures import Viewport

_RUNS_CODE = re.compile(rb"<script|<iframe|<object|<embed|\son[a-z]+\s*=", re.IGNORECASE)


def whole_page(page: Files, beside: Path, viewport: Viewport, fetcher: Fetcher | None = None) -> Files:
    """The page, with what it loads from the folder `beside` and, given a fetcher, its outside files frozen."""
    runs_code = _RUNS_CODE.search(page[MAIN]) is not None
    names_host = fetcher and any(host.encode() in data for data in page.values() for host in fetcher.hosts)
    if not (names_host or (runs_code and (fetcher or _holds_more(beside, page)))):
        return page
    with scratch() as folder:
        asked = requests_of(unpack(page, folder), MAIN, viewport, beside=beside, fetcher=fetcher)
    return with_files(page, beside, asked.used) | asked.frozen


def _holds_more(folder: Path, page: Files) -> bool:
    """Whether the folder has anything besides pages that is not gathered yet."""
    names = (path.name for path in folder.iterdir())
    return any(name not in page and not name.startswith(".") and not name.endswith(".html") for name in names)
