"""A page as a value: its HTML and the files that it uses, from a text, a saved file or a workspace."""

from __future__ import annotations

import os
import posixpath
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import tinycss2
from bs4 import BeautifulSoup, Tag

from vhsite.errors import VhsiteError
from vhsite.page.components import APP_FILES, COMPILED, COMPONENTS, component_in, entry_of, imports_in, shell
from vhsite.page.outside import INDEX, frozen_names
from vhsite.page.reply import DOCTYPE, find_page, is_document, join_blocks
from vhsite.page.wrapping import unwrapped
from vhsite.store.base import Files
from vhsite.store.files import file_in, is_plain
from vhsite.textio import decode, read_bytes

MAIN = "code.html"
MAX_PAGE_BYTES = 32 << 20
MAX_ASSET_BYTES = 128 << 20
"""For all of a page's assets together."""
MAX_ASSETS = 5000
SIZE_LIMITS = (
    f"A page may hold {MAX_PAGE_BYTES >> 20} MiB of HTML, "
    f"and use {MAX_ASSETS:,} files of {MAX_ASSET_BYTES >> 20} MiB in all."
)
OVERSIZED = b"<!-- The page was past the size limits and was not kept. -->\n"
"""Stands for a page past those limits, wherever it goes or is stored. Drawing it gives the fault `page_too_large`."""

_SIGN_OF_REPLY = re.compile(r"```|~~~|</?(?:think|reason|scratch)|(?i:</html>[^<]*+<!doctype)")
_OPENS_A_FENCE = re.compile(r"^```(?:[jt]sx?|vue|react|javascript|typescript)\b", re.MULTILINE)
_CHARSET = re.compile(r"(<meta\b[^<>]{0,200}?charset\s*=\s*[\"']?\s*)([\w:.-]+)", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{30,64}")
_BUILT = ("dist/index.html", "build/index.html", "out/index.html", "index.html")
"""Where the page of an app's folder may be."""

MARKUP = (".html", ".htm", ".xhtml", ".svg")
SCRIPTS = (".js", ".mjs", *COMPILED)
_TEXT = (".css", *SCRIPTS)
MAX_ADDRESS = 1000

_ASSET = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|svg|bmp|ico|css|m?js|woff2?|[ot]tf)$", re.IGNORECASE)
_SOURCES = frozenset({"src", "href", "xlink:href", "poster", "data", "background"})
_MAY_LINK = re.compile(r"url\(|@import|image-set\(", re.IGNORECASE)
_NOT_LOCAL = re.compile(r"[a-z][a-z0-9+.-]*:|//|#|$", re.IGNORECASE)
_FILE_IN_SCRIPT = re.compile(
    r"[\"'`]([^\"'`\n<>]{1,300}?\.(?:png|jpe?g|gif|webp|avif|svg|bmp|ico|css|m?js|json|woff2?|[ot]tf))(?=[\"'`?#])",
    re.IGNORECASE,
)


class PageTooLarge(VhsiteError):
    """A page or its assets are past the limits."""


@dataclass(frozen=True)
class Page:
    """A candidate or a reference: UTF-8 `code.html`, the local files that it uses, and its frozen outside files."""

    files: Files

    @property
    def html(self) -> bytes:
        return self.files[MAIN]

    @property
    def main(self) -> str:
        """The file that its author wrote first: a component's, or else `code.html`."""
        entry = entry_of(self.html)
        return entry if entry in self.files else MAIN

    @property
    def is_empty(self) -> bool:
        """Whether there is no HTML at all, as in a file of no bytes or a refusal."""
        html = self.html.removeprefix(DOCTYPE.encode())
        return html != OVERSIZED and re.search(rb"<[a-zA-Z]", html) is None

    def with_files(self, folder: Path, names: Iterable[str]) -> Page:
        """The page with these files of `folder`, and those that they use in turn."""
        more = [name for name in names if name not in self.files]
        return _gather(folder / MAIN, self, more) if more else self


TOO_LARGE = Page({MAIN: OVERSIZED})


def read_page(path: Path, assets_from: Path | None = None) -> Page:
    """An HTML file, a component or a reply as people save it, with every local file that it names.

    Those are looked for beside it, unless another folder is given. Raises PageTooLarge.
    """
    folder = assets_from or path.parent
    text = _read_markup(path)
    if path.suffix.lower() in COMPONENTS and text.strip() and not _OPENS_A_FENCE.search(text):
        name = path.stem + path.suffix.lower()
        page = Page({MAIN: shell(name).encode(), name: text.encode()})
    else:
        page = page_in(text)
    return _gather(folder / path.name, page, frozen_names(read_plain(folder, INDEX)))


def page_beside(text: str, folder: Path) -> Page:
    """The page of a table's cell, with the pictures, fonts, styles and scripts of the table's folder that it names.

    That folder may be a whole project, so a page gets no other kind of file from it. Raises PageTooLarge.
    """
    return _gather(folder / MAIN, page_in(_declaring_utf8(re.sub(r"\r\n?", "\n", text))), only=_ASSET)


def app_file(folder: Path) -> Path | None:
    """The file to read for the page of a workspace or of an app's folder. A build comes before its sources."""
    names = (MAIN, *_BUILT, *APP_FILES, *(f"src/{name}" for name in APP_FILES))
    return next(filter(None, (plain_file(folder, name) for name in names)), None)


def collect(folder: Path) -> Page | None:
    """A workspace's `code.html`, or else its `App.jsx`, with the files that it names. Raises PageTooLarge."""
    if path := plain_file(folder, MAIN):
        return _gather(folder / MAIN, Page({MAIN: _read_markup(path).encode()}))
    app = main_file(folder)
    return _gather(folder / MAIN, Page({MAIN: shell(app.name).encode()})) if app else None


def main_file(folder: Path) -> Path | None:
    """The file that is `Page.main` of a workspace's page. None if it has no page."""
    entry = entry_of(read_plain(folder, MAIN) or b"")
    return next(filter(None, (plain_file(folder, name) for name in (entry or MAIN, MAIN, *APP_FILES))), None)


def page_in(text: str) -> Page:
    """The page of a text that is HTML, a component or a model's reply, with the reply's other code blocks.

    A text that is only a page stays as it is. One without HTML gives an empty page, and one past the limit `TOO_LARGE`.
    """
    if len(text.encode(errors="replace")) > MAX_PAGE_BYTES:
        return TOO_LARGE
    text = unwrapped(text.lstrip("\ufeff"))
    if component := component_in(text):
        return Page({MAIN: component[0].encode(errors="replace"), **component[1]})
    bare = text.strip()
    html, files = text, Files()
    if not (bare.startswith("<") and bare.endswith(">")) or _SIGN_OF_REPLY.search(bare):
        if (found := find_page(text)) is None:
            return Page({MAIN: b""})
        if found.html != bare:
            html, files = join_blocks(found.html, text[: found.start], text[found.resume :])
    return Page({MAIN: with_doctype(html).encode(errors="replace"), **files})


def with_doctype(html: str) -> str:
    """The HTML as a whole page. A fragment gets a doctype, or it would be laid out in quirks mode."""
    return html if is_document(html) else DOCTYPE + html


def _read_markup(path: Path) -> str:
    """A page's text, which declares the UTF-8 that it will be stored in."""
    _refuse_disguised(path)
    if path.is_file() and (size := path.stat().st_size) > MAX_PAGE_BYTES:
        raise PageTooLarge(f"{path}: the file is {size / 2**20:.0f} MiB; the limit is {MAX_PAGE_BYTES >> 20} MiB.")
    return _declaring_utf8(decode(read_bytes(path, MAX_PAGE_BYTES), path))


def _refuse_disguised(path: Path) -> None:
    """Raise if a page is a link to another kind of file. In a stranger's folder, it may be aimed at a key.

    Hugging Face's cache and DVC's keep a file under its hash, and link to that.
    """
    real = Path(os.path.realpath(path))
    if path.suffix and real.suffix.lower() not in (path.suffix.lower(), *MARKUP) and not _HASH.fullmatch(real.name):
        raise VhsiteError(f"{path}: this is a link to {real.name!r}, which is no page. If it is one, copy it here.")


def _declaring_utf8(text: str) -> str:
    return _CHARSET.sub(lambda meta: meta[0] if meta[2].lower() == "utf-8" else f"{meta[1]}utf-8", text, count=1)


def _gather(page: Path, known: Page, used: Iterable[str] = (), only: re.Pattern[str] | None = None) -> Page:
    files = dict(known.files)
    written = (name for name in files if name == MAIN or name.endswith(COMPILED))
    waiting = [*(link for name in written for link in local_links(files[name].decode(), name)), *used]
    seen = {*files, page.name}
    room = MAX_ASSET_BYTES - sum(len(data) for name, data in files.items() if name != MAIN)
    while waiting:
        name = waiting.pop()
        if name in seen or (only and not only.search(name)):
            continue
        seen.add(name)
        if (path := plain_file(page.parent, name)) is None:
            continue
        room -= path.stat().st_size
        if room < 0 or len(files) > MAX_ASSETS:
            raise PageTooLarge(f"{page}: a page may use at most {MAX_ASSETS} files and {MAX_ASSET_BYTES >> 20} MiB.")
        files[name] = read_bytes(path, MAX_ASSET_BYTES)
        if name.lower().endswith(_TEXT):
            files[name] = decode(files[name], path).encode()
        if name.lower().endswith(_TEXT + MARKUP):
            waiting += local_links(files[name].decode(errors="replace"), name)
    return Page(dict(sorted(files.items(), key=lambda item: (item[0] != MAIN, item[0]))))


def plain_file(folder: Path, name: str) -> Path | None:
    """The regular file of this name, unless it is hidden or a link leads out of the folder."""
    hidden = any(not part or part.startswith(".") for part in name.split("/"))
    return file_in(folder, name) if is_plain(name) and not hidden else None


def read_plain(folder: Path, name: str) -> bytes | None:
    """The contents of a `plain_file`; None if there is none, or it is unreadable or past the limit."""
    with suppress(OSError):
        if (path := plain_file(folder, name)) and path.stat().st_size <= MAX_ASSET_BYTES:
            return path.read_bytes()
    return None


def local_links(text: str, name: str) -> Iterator[str]:
    """The paths, from the page's folder, that the file `name` names in its text."""
    folders = {posixpath.dirname(name)}
    if name.lower().endswith(MARKUP):
        with warnings.catch_warnings(action="ignore"):  # Beautiful Soup remarks on SVG and on very short pages.
            page = BeautifulSoup(text, "lxml", multi_valued_attributes=None)
        urls = [url for tag in page.find_all(True) for url in _in_tag(tag)]
        folders |= {
            posixpath.dirname(str(base["href"])).lstrip("/") for base in page.find_all("base", href=True, limit=1)
        }
    elif name.lower().endswith(SCRIPTS):
        urls = _FILE_IN_SCRIPT.findall(text)
        yield from imports_in(text, name) if name.endswith(COMPILED) else ()
        folders.add("")  # A script's imports start from its own folder, and its pictures from the page's.
    else:
        urls = list(_in_css(text))
    for url in dict.fromkeys(url.strip() for url in urls if len(url) <= MAX_ADDRESS):
        if not _NOT_LOCAL.match(url):
            path = unquote(re.split(r"[?#]", url)[0].replace("\\", "/"))
            yield from (posixpath.normpath(posixpath.join(folder, path)).lstrip("/") for folder in sorted(folders))


def _in_tag(tag: Tag) -> Iterator[str]:
    if tag.name == "style":
        yield from _in_css(tag.get_text())
    elif tag.name == "script":
        yield from _FILE_IN_SCRIPT.findall(tag.get_text())
    for key, value in tag.attrs.items():
        if key in _SOURCES and tag.name not in ("a", "area", "base"):
            yield str(value)
        elif key.endswith("srcset"):
            yield from (candidate.split()[0] for candidate in str(value).split(",") if candidate.strip())
        elif key.startswith("on"):
            yield from _FILE_IN_SCRIPT.findall(str(value))
        else:
            yield from _in_css(str(value))


def _in_css(css: str) -> Iterator[str]:
    """Every `url()`, and every string, since `@import` and `image-set()` take bare ones."""
    waiting = tinycss2.parse_component_value_list(css, skip_comments=True) if _MAY_LINK.search(css) else []
    while waiting:
        token = waiting.pop()
        if token.type in ("url", "string"):
            yield token.value
        elif token.type == "function":
            waiting += token.arguments
        elif token.type.endswith("block"):
            waiting += token.content
