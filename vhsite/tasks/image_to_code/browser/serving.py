"""Answers a page's requests from its own folder, and refuses and lists all the others."""

from __future__ import annotations

import contextlib
import mimetypes
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Request, Route

from vhsite.store.files import file_in
from vhsite.tasks.image_to_code.browser.limits import LIMITS

HOST = "page.invalid"
MAX_LISTED = 2000
# Without the other permissions a page can open no window, dialog or download.
SANDBOX = "sandbox allow-scripts allow-same-origin"
BY_USE = {"stylesheet": "text/css", "script": "text/javascript", "document": "text/html"}
# The built-in table alone: a machine's own would make renders differ between machines.
TYPES = mimetypes.MimeTypes()
TYPES.add_type("image/webp", ".webp")


def _address(url: str) -> str:
    return url.partition("#")[0].split("//", 1)[-1].rstrip("/")


class RequestRouter:
    """One page's view of the world."""

    def __init__(self, folder: Path, main: str, url_map: Mapping[str, bytes]) -> None:
        self.url = f"http://{HOST}/{quote(main)}"
        self.used: set[str] = set()
        self.blocked: set[str] = set()
        self.absent: set[str] = set()
        self.prevented: set[str] = set()
        self.refused_pictures: set[str] = set()
        self._folder = folder
        self._main = main
        self._mapped = {_address(url): body for url, body in url_map.items()}
        self._opened = False

    def block(self, url: str) -> None:
        if len(self.blocked) < MAX_LISTED:
            self.blocked.add(url.removeprefix(f"http://{HOST}/")[:300])

    def forget(self, urls: Iterable[str]) -> None:
        """Take refused requests off the lists."""
        for url in urls:
            parts = urlsplit(url)
            if parts.netloc == HOST:
                self.absent.discard(unquote(parts.path).lstrip("/")[:300])
            else:
                self.blocked.discard(url[:300])

    async def answer(self, route: Route, request: Request) -> None:
        with contextlib.suppress(PlaywrightError):  # The page may be gone by now.
            if request.is_navigation_request() and request.frame.parent_frame is None:
                await self._navigate(route, request)
            elif (body := self._body(request.url)) is not None:
                guessed = TYPES.guess_type(urlsplit(request.url).path)[0]
                framed = request.resource_type == "document" and guessed
                await _send(route, body, framed or BY_USE.get(request.resource_type) or guessed)
            else:
                await self._refuse(route, request)

    def notes(self) -> list[str]:
        notes = [f"The page tried to {action}; that was prevented." for action in sorted(self.prevented)]
        if self.blocked:
            notes.append(f"Requests outside the page's folder were blocked: {_some(self.blocked)}.")
        if self.absent:
            notes.append(f"The page asked for files that its folder lacks: {_some(self.absent)}.")
        return notes

    async def _refuse(self, route: Route, request: Request) -> None:
        if request.resource_type == "image" and len(self.refused_pictures) < MAX_LISTED:
            self.refused_pictures.add(request.url)
        if urlsplit(request.url).netloc == HOST:
            await route.fulfill(status=404, body="")
        else:
            await route.abort("aborted" if request.is_navigation_request() else "blockedbyclient")

    async def _navigate(self, route: Route, request: Request) -> None:
        if self._opened:
            self.prevented.add("navigate away")
            self.block(request.url)
            await route.fulfill(status=204)
        else:
            self._opened = True
            await _send(route, self._read(self._main) or b"", "text/html")

    def _body(self, url: str) -> bytes | None:
        parts = urlsplit(url)
        if parts.netloc == HOST:
            return self._read(unquote(parts.path).lstrip("/"))
        body = self._mapped.get(_address(url), self._mapped.get(_address(url.partition("?")[0])))
        if body is None:
            self.block(url)
        return body

    def _read(self, name: str) -> bytes | None:
        path = file_in(self._folder, name)
        with contextlib.suppress(OSError):
            if path and path.stat().st_size <= LIMITS.file_bytes:
                body = path.read_bytes()
                self.used.add(name)
                return body
        if name and name != "favicon.ico" and len(self.absent) < MAX_LISTED:
            self.absent.add(name[:300])
        return None


async def _send(route: Route, body: bytes, kind: str | None) -> None:
    kind = kind or "application/octet-stream"
    headers = {
        "Content-Type": f"{kind}; charset=utf-8" if kind.startswith("text/") else kind,
        "Content-Security-Policy": SANDBOX,
        "Access-Control-Allow-Origin": "*",
    }
    await route.fulfill(body=body, headers=headers)


def _some(names: set[str]) -> str:
    listed = ", ".join(name[:120] for name in sorted(names)[:5])
    return listed + (f" and {len(names) - 5} more" if len(names) > 5 else "")
