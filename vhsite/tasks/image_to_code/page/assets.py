"""Reads a page together with the local files that it uses, and nothing else in or outside its folder."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from vhsite.errors import VhsiteError
from vhsite.store.base import Files
from vhsite.tasks.image_to_code.page.from_reply import extract_html, is_document
from vhsite.tasks.image_to_code.page.links import MARKUP, SCRIPTS, local_links
from vhsite.textio import decode, read_bytes

MAIN = "code.html"
MAX_PAGE_BYTES = 32 << 20
MAX_ASSET_BYTES = 128 << 20
"""For all of a page's assets together."""
MAX_ASSETS = 5000

_CHARSET = re.compile(r"(<meta\b[^<>]{0,200}?charset\s*=\s*[\"']?\s*)([\w:.-]+)", re.IGNORECASE)
_TEXT = (".css", *SCRIPTS)


class PageTooLarge(VhsiteError):
    """A page or its assets are past the limits."""


def read_page(path: Path, assets_from: Path | None = None) -> Files:
    """An HTML file as people save it, as UTF-8 `code.html`, with every local asset that it uses.

    The assets are looked for beside the page, unless another folder is given.
    """
    return _gather((assets_from or path.parent) / path.name, _as_page(_read_markup(path)), ())


def collect(folder: Path, used: Iterable[str] = ()) -> Files | None:
    """A workspace's `code.html` and its assets, or None without one. `used` are files that a render loaded."""
    page = _plain_file(folder, MAIN)
    if page is None:
        return None
    return _gather(folder / MAIN, _read_markup(page), used)


def with_doctype(html: str) -> str:
    """A fragment would be laid out in quirks mode, unlike the same markup in a page."""
    return html if is_document(html) else f'<!DOCTYPE html>\n<meta charset="utf-8">\n{html}'


def _within_limit(path: Path, limit: int) -> bytes:
    if path.is_file() and (size := path.stat().st_size) > limit:
        raise PageTooLarge(f"{path}: the file is {size / 2**20:.0f} MiB; the limit is {limit >> 20} MiB.")
    return read_bytes(path, limit)


def _read_markup(path: Path) -> str:
    """A page's text, which declares the UTF-8 that it will be stored in."""
    text = decode(_within_limit(path, MAX_PAGE_BYTES), path)
    return _CHARSET.sub(lambda meta: meta[0] if meta[2].lower() == "utf-8" else f"{meta[1]}utf-8", text, count=1)


def _as_page(text: str) -> str:
    """A saved reply gives up its page; a file that is only a page stays as it is."""
    bare = text.strip()
    if bare.startswith("<") and bare.endswith(">") and not re.search(r"```|~~~|</(?:think|reason|scratch)", bare):
        return with_doctype(text)
    page = extract_html(text)
    # Words before the first tag of a fragment are part of it, unless a fence shows that they are a reply's prose.
    if page is None or page == bare or not (is_document(page) or re.search(r"```|~~~|</think", text)):
        return with_doctype(text) if bare else text
    return with_doctype(page)


def _gather(page: Path, html: str, used: Iterable[str]) -> Files:
    files = {MAIN: html.encode()}
    waiting = [*local_links(html, MAIN), *used]
    seen = {MAIN, page.name}
    room = MAX_ASSET_BYTES
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        if (path := _plain_file(page.parent, name)) is None:
            continue
        room -= path.stat().st_size
        if room < 0 or len(files) > MAX_ASSETS:
            raise PageTooLarge(f"{page}: a page may use at most {MAX_ASSETS} files and {MAX_ASSET_BYTES >> 20} MiB.")
        files[name] = read_bytes(path, MAX_ASSET_BYTES)
        if name.lower().endswith(_TEXT):
            files[name] = decode(files[name], path).encode()
        if name.lower().endswith(_TEXT + MARKUP):
            waiting += local_links(files[name].decode(errors="replace"), name)
    return dict(sorted(files.items(), key=lambda item: (item[0] != MAIN, item[0])))


def _plain_file(folder: Path, name: str) -> Path | None:
    """The regular file of this name, unless it is hidden or a link leads out of the folder."""
    if any(not part or part.startswith(".") for part in name.split("/")) or re.search(r"[\\\x00-\x1f]", name):
        return None
    try:
        path = (folder / name).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None
