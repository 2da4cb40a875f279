"""Loads one page in a browser window, waits for its requests, freezes it, and takes its picture."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, Self

import cv2
import numpy as np
from playwright.async_api import BrowserContext, CDPSession, Page, Request, Route
from playwright.async_api import Error as PlaywrightError

from vhsite.browser.limits import LIMITS, PageFault, check_nodes
from vhsite.browser.serving import PAGE_URL, RequestRouter
from vhsite.page.reply import VIEWPORT_TAG
from vhsite.primitives.captures import Pixels
from vhsite.primitives.viewport import Viewport

MOST_PAGES = 200
"""A window is replaced after so many pages, which keeps its memory level."""
MOST_PIXELS = 12_000_000
"""A window is not kept after a page that is larger, whose memory the next would be charged for."""

_ACTS = re.compile(
    rb"""<(?:script|i?frame|object|embed) | [\s/"']on[a-z]+\s*= | javascript:
    | http-equiv(?!\s*=\s*["']?(?:content-type|x-ua-compatible))  # may be a refresh
    | \x00  # UTF-16, in which none of these would be found
    """,
    re.IGNORECASE | re.VERBOSE,
)

PATIENCE_SECONDS = 5
"""The end of some requests is never reported."""
POLL_SECONDS = 0.005
DIGEST_SECONDS = 0.05
BY_SCRIPT = ("Fetch", "XHR", "Script", "Image", "Stylesheet", "Font")

SCRIPTS = ("still", "letters", "icons", "controls", "generated", "words", "describe", "paint", "probes", "edits")
STRIP_PIXELS = 12_000_000
STRIP_HEIGHT = 8192
"""Chromium repeats or drops parts of a picture that is larger than its textures."""
SETTLE_MS, REACTION_MS, MAX_REACTIONS = 2500, 100, 4
HELD_BACK_PIXELS = 100
ERRORS_SHOWN, ERROR_LENGTH = 3, 300
ACTIONS = ("open a dialog", "open a window", "connect to a peer", "navigate away", "start a download")
STILL_CHANGING = f"The page was still changing by itself. It is pictured as it stood after {SETTLE_MS / 1000:g} s."
HALF_CHARACTER = re.compile(r"(\\\\)|\\ud[89a-f][0-9a-f]{2}")
"""JSON from the browser escapes a surrogate only when it is unpaired, and so cannot be stored. The group skips
an escaped backslash."""
LOCAL_REFUSAL = "Not allowed to load local resource: "


def may_act(html: bytes) -> bool:
    """Whether a page may run a script, load another document or navigate. It errs towards yes."""
    return _ACTS.search(html) is not None


class BrowserWindow:
    """A context with one tab. Making it costs more than drawing most pages.

    So pages that cannot act may follow each other in one. They are served with scripts forbidden, and so can leave
    nothing behind. Every other page gets a window of its own.
    """

    page: Page
    devtools: CDPSession

    def __init__(self, context: BrowserContext, viewport: Viewport) -> None:
        self.context = context
        self.pages = 0
        self._viewport = viewport
        self._router: RequestRouter | None = None
        self._listeners: list[tuple[Page | CDPSession, str, Callable[[Any], Any]]] = []

    async def start(self, prelude: str) -> Self:
        await asyncio.gather(self.context.add_init_script(prelude), self.context.route("**/*", self._answer))
        self.page = await self.context.new_page()
        self.devtools = await self.context.new_cdp_session(self.page)
        unbuffered = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0}
        await asyncio.gather(self.devtools.send("Log.enable"), self.devtools.send("Network.enable", unbuffered))
        return self

    def suits(self, viewport: Viewport) -> bool:
        desktops = self._viewport.device == viewport.device == "desktop"
        same_scheme = self._viewport.color_scheme == viewport.color_scheme
        # Only a desktop's window is resized for the next page: a phone's size is emulated.
        alike = viewport == self._viewport or (desktops and same_scheme)
        return alike and self.pages < MOST_PAGES and not self.page.is_closed()

    def listen(self, emitter: Page | CDPSession, event: str, handler: Callable[[Any], Any]) -> None:
        """Hear an event until the window is vacated."""
        self._listeners.append((emitter, event, handler))
        emitter.on(event, handler)  # type: ignore[call-overload]

    async def load(self, router: RequestRouter, viewport: Viewport) -> None:
        """Open the router's page at this size, as far as its first bytes."""
        if viewport != self._viewport:
            await self.page.set_viewport_size({"width": viewport.width, "height": viewport.height})
            self._viewport = viewport
        address = PAGE_URL
        if self.pages:
            await self.devtools.send("Emulation.setScriptExecutionDisabled", {"value": False})
            address += f"?{self.pages}"  # The same address would be a reload, which restores forms and scrolling.
        self.pages += 1
        self._router = router
        await self.page.goto(address, wait_until="commit", timeout=0)

    def vacate(self) -> None:
        self._router = None
        while self._listeners:
            emitter, event, handler = self._listeners.pop()
            emitter.remove_listener(event, handler)

    async def _answer(self, route: Route, request: Request) -> None:
        if self._router and (self._router.used or request.is_navigation_request()):
            await self._router.answer(route, request)
        else:
            with contextlib.suppress(PlaywrightError):  # It is the last page's, which may be gone.
                await route.abort()


class Traffic:
    """Follows the requests that a page still waits for."""

    def __init__(self, window: BrowserWindow, fetching: Callable[[], bool]) -> None:
        self._fetching = fetching
        self._waiting: set[str] = set()
        self._fresh = False
        window.listen(window.devtools, "Network.requestWillBeSent", self._started)
        for event in ("Network.responseReceived", "Network.loadingFailed", "Network.loadingFinished"):
            window.listen(window.devtools, event, lambda event: self._waiting.discard(event["requestId"]))

    def _started(self, event: dict[str, Any]) -> None:
        # A worker's own script is reported here but answered elsewhere; it has no loader.
        if event.get("type") in BY_SCRIPT and event["loaderId"]:
            self._waiting.add(event["requestId"])
            self._fresh |= event["initiator"]["type"] == "script"

    async def quiet(self) -> bool:
        """Wait for every answer. Returns whether a script has asked for anything since the last call."""
        waited = 0.0  # Counted in steps, since the clock runs on while this process is suspended.
        while self._waiting and waited < PATIENCE_SECONDS:
            await asyncio.sleep(POLL_SECONDS)
            waited = 0 if self._fetching() else waited + POLL_SECONDS
        self._waiting.clear()
        fresh, self._fresh = self._fresh, False
        if fresh:
            await asyncio.sleep(DIGEST_SECONDS)
        return fresh


@cache
def script(*names: str) -> str:
    return "\n".join((files(__package__) / "js" / f"{name}.js").read_text(encoding="utf-8") for name in names)


class ScriptFailed(Exception):
    """One of our scripts could not run in this page."""


def answer_of(reply: dict[str, Any]) -> Any:
    """The result in DevTools' reply to a script. Raises ScriptFailed if the script threw."""
    if failure := reply.get("exceptionDetails"):
        raise ScriptFailed(failure.get("exception", {}).get("description", failure["text"]))
    return reply["result"]


def decode_strips(strips: list[bytes]) -> Pixels:
    parts = [np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8) for png in strips]
    return parts[0] if len(parts) == 1 else np.vstack(parts)


class Tab:
    """A page on its way to being frozen. Once it is, its scripts never run again."""

    devtools: CDPSession
    world: int
    """The id of the context in which our own scripts run."""

    def __init__(self, site: RequestRouter, viewport: Viewport, density: int = 1) -> None:
        self.site = site
        self.viewport = viewport
        self.density = density
        self.width, self.height = viewport.size
        self.frozen = False
        self.crashed = asyncio.Event()
        self.notes: list[str] = []
        self._errors: list[str] = []
        self._compile_error: str | None = None
        self._left = 0

    async def open(self, window: BrowserWindow) -> None:
        self.devtools = window.devtools
        traffic = Traffic(window, lambda: self.site.fetching > 0)
        await self._load(window)
        await self._settle(traffic)
        if self.site.unreachable:
            raise self.site.unreachable
        if self._compile_error:
            raise PageFault("compile_error", f"It does not compile. {self._compile_error}", self.site.unloaded())
        await self._freeze()
        if self._errors:
            self.notes.append(f"A script failed, so the page may be blank or unfinished. {' '.join(self._errors)}")

    async def call(self, function: str, *arguments: object) -> Any:
        """Call one of our own functions, in the world that page scripts cannot reach."""
        call = f"{function}(...{json.dumps(arguments)})"
        # Once scripts are off, promises may never settle.
        expression = f"JSON.stringify({call} ?? null)" if self.frozen else f"{call}.then(JSON.stringify)"
        answer = await self._evaluate(expression, contextId=self.world)
        return json.loads(HALF_CHARACTER.sub(lambda found: found[1] or "\ufffd", answer))

    async def screenshot(self, *, quick: bool = True) -> list[bytes]:
        """The whole page, as PNG strips from the top down. A quick picture is as exact, but a larger file."""
        step = min(STRIP_HEIGHT, STRIP_PIXELS // (self.width * self.density)) // self.density
        strips = []
        for top in range(0, self.height, step):
            height = min(step, self.height - top)
            strips.append(await self._shoot(top, height, self.height, self.density, optimizeForSpeed=quick))
        return strips

    async def preview(self, width: int) -> tuple[bytes, int]:
        """A small JPEG, of this width at most, of the page as it has become; and the height that it shows."""
        height = min((await self.call("pageSize"))["height"], 2 * self.height, 2 * STRIP_HEIGHT)
        return await self._shoot(0, height, height, min(1, width / self.width), format="jpeg", quality=90), height

    async def _shoot(self, top: int, height: int, whole: int, scale: float, **encoding: object) -> bytes:
        """A picture of some rows of a page that is `whole` px tall. It is a PNG unless `encoding` says otherwise."""
        clip = {"x": self._left, "y": top, "width": self.width, "height": height, "scale": scale}
        options = {"clip": clip, "captureBeyondViewport": (self.width, whole) != self.viewport.size, **encoding}
        return base64.b64decode((await self.devtools.send("Page.captureScreenshot", options))["data"])

    async def _load(self, window: BrowserWindow) -> None:
        window.listen(window.page, "crash", lambda _: self.crashed.set())
        window.listen(window.page, "websocket", lambda socket: self.site.block(socket.url))
        window.listen(window.devtools, "Log.entryAdded", self._logged)
        if self.viewport.device == "phone":
            await self._emulate(mobile=True)
        window.listen(window.page, "pageerror", self._script_failed)
        if self.site.outside.may_redirect:
            window.listen(window.devtools, "Fetch.requestPaused", self._paused)
            await self.devtools.send("Fetch.enable", {"patterns": [{"urlPattern": "https://*"}]})
        await window.load(self.site, self.viewport)
        frame = (await self.devtools.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        world = await self.devtools.send("Page.createIsolatedWorld", {"frameId": frame, "worldName": "vhsite"})
        self.world = world["executionContextId"]
        await self._evaluate(script(*SCRIPTS), contextId=self.world)
        check_nodes(await self.call("loaded", LIMITS.nodes))

    async def _paused(self, event: dict[str, Any]) -> None:
        with contextlib.suppress(PlaywrightError):  # The page may be gone by now.
            await self.devtools.send(*self.site.after_redirect(event))

    def _script_failed(self, error: PlaywrightError) -> None:
        said = " ".join(error.message[:ERROR_LENGTH].encode(errors="replace").decode().split()).rstrip(".") + "."
        if error.name == "ComponentError":
            self._compile_error = self._compile_error or said
        elif len(self._errors) < ERRORS_SHOWN and said not in self._errors:
            self._errors.append(said)

    def _logged(self, event: dict[str, Any]) -> None:
        text = event["entry"]["text"]
        if text.startswith(LOCAL_REFUSAL):
            self.site.block(text.removeprefix(LOCAL_REFUSAL))

    async def _settle(self, traffic: Traffic) -> None:
        """Wind the page's clock on, and a little further for as long as it has answers or animations to react to."""
        await traffic.quiet()
        for span in (SETTLE_MS, *[REACTION_MS] * MAX_REACTIONS):
            await self._wind(span)
            state = await self.call("loadEverything", LIMITS.nodes)
            check_nodes(state["nodes"])
            if not await traffic.quiet() and not state.get("ended"):
                return

    async def _wind(self, span: int) -> None:
        # The answer comes from the page's world, so it may be anything.
        with contextlib.suppress(ScriptFailed, TypeError, ValueError):
            for action, url in json.loads(await self._evaluate(f"__settle({span})")):
                if action == "go on changing" and STILL_CHANGING not in self.notes:
                    self.notes.append(STILL_CHANGING)
                if action in ACTIONS:
                    self.site.prevented.add(action)
                    if url:
                        self.site.block(str(url).encode(errors="replace").decode())

    async def _freeze(self) -> None:
        await self.devtools.send("Emulation.setScriptExecutionDisabled", {"value": True})
        self.frozen = True
        if self.viewport.device == "phone":
            await self._keep_phone_layout()
        state = await self.call("comeToRest", LIMITS.nodes)
        check_nodes(state["nodes"])
        self.width, self.height, self._left = state["width"], state["height"], state["left"]
        if max(self.width, self.height) > LIMITS.side or self.width * self.height > LIMITS.pixels:
            raise PageFault(
                "page_too_large",
                f"The page is {self.width:,} x {self.height:,} px; the limits are {LIMITS.side:,} px a side and "
                f"{LIMITS.pixels // 10**6} million pixels.",
            )
        if self.site.refused_pictures:
            self.site.forget(await self.call("overriddenPictures", sorted(self.site.refused_pictures)))
        if state["heldBack"] >= HELD_BACK_PIXELS:
            self.notes.append(
                f"{state['heldBack']:,} px of content lies in an inner scroller or is cut off by `overflow`. "
                "The picture does not show it, and it earns no credit."
            )

    async def _keep_phone_layout(self) -> None:
        """Make the window as wide as the phone laid the page out, so that a pixel of its picture is a CSS pixel."""
        phone = self.viewport
        width = min(max(await self.call("layoutWidth") or phone.width, 1), LIMITS.side)
        self.viewport = replace(phone, width=width, height=round(phone.height * width / phone.width))
        await self._emulate(mobile=False)
        if width != phone.width:
            self.notes.append(
                f"The phone is {phone.width} px wide, but lays this page out at {width} px, since it has no "
                f"`{VIEWPORT_TAG}`."
            )

    async def _emulate(self, *, mobile: bool) -> None:
        width, height = self.viewport.size
        metrics = {"width": width, "height": height, "screenWidth": width, "screenHeight": height, "mobile": mobile}
        await self.devtools.send("Emulation.setDeviceMetricsOverride", metrics | {"deviceScaleFactor": 1})

    async def _evaluate(self, expression: str, **where: int) -> Any:
        options = {"expression": expression, "returnByValue": True, "awaitPromise": True, **where}
        return answer_of(await self.devtools.send("Runtime.evaluate", options)).get("value")
