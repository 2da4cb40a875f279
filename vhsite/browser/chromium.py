"""Finds and starts Chromium, keeps one warm for each process, and lends it to one job at a time."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

import psutil
from playwright.async_api import Browser, CDPSession, Playwright, async_playwright
from playwright.async_api import Error as PlaywrightError

from vhsite.browser.tab import BrowserWindow
from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.models.clock import waiting_on_us
from vhsite.page.kit import Kit, installed_kit
from vhsite.processes import apparmor_remedy, kill_tree
from vhsite.resources import temp_dir_for_sockets
from vhsite.store.scores import SETUP

PROGRAMS = ("chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "chrome")
VERSION_SECONDS = 60

# These hold even for connections that request interception never sees: no name or address resolves, and WebRTC
# may use only a proxy, of which there is none.
NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
)
REPEATABLE = (
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-partial-raster",
    "--disable-skia-runtime-opts",
    "--disable-checker-imaging",
    "--disable-smooth-scrolling",
    "--force-color-profile=srgb",
    "--hide-scrollbars",
    "--lang=en-US",
    # Animated images show their first frame, and the device has a mouse.
    "--blink-settings=imageAnimationPolicy=2,primaryHoverType=2,availableHoverTypes=2,"
    "primaryPointerType=4,availablePointerTypes=4",
)
# This list replaces Playwright's, so it repeats those of its entries that matter here. The others each start a
# process for every context, to preload parts of a browser window that nobody sees.
FEATURES_OFF = (
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "HttpsFirstBalancedModeAutoEnable",
    "PaintHolding",
    "MediaRouter",
    "Translate",
    "LensOverlay",
    "OptimizationHints",
    "NetworkTimeServiceQuerying",
    "AimEnabled",
    "PreconnectToSearch",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "ThirdPartyStoragePartitioning",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "PreloadTopChromeWebUI",
    "InitialWebUI",
    "WebUIReloadButton",
    "SpareRendererForSitePerProcess",
)
BOUNDED = ("--js-flags=--max-old-space-size=512",)
SOCKET = "/.org.chromium.Chromium.XXXXXX/SingletonSocket"
"""Chromium makes this in the temporary folder, and does not start if the path is too long."""

T = TypeVar("T")
CLOSE_SECONDS = 10


class NoChromium(VhsiteError):
    """There is no browser to start."""


def install_chromium() -> None:
    """Download Playwright's Chromium. Only root can also install the system's libraries that it needs."""
    libraries = ["--with-deps"] if sys.platform == "linux" and os.geteuid() == 0 else []
    if subprocess.run([sys.executable, "-m", "playwright", "install", *libraries, "chromium"], check=False).returncode:
        raise VhsiteError("Playwright could not install Chromium. Install one yourself, and put it on PATH.")


def no_chromium() -> VhsiteError:
    missing = "No Chromium was found in VHSITE_CHROMIUM, on PATH or among Playwright's browsers."
    remedy = f"Run `{SETUP}`, or: {Path(sys.executable).name} -m playwright install --with-deps chromium"
    return NoChromium(" ".join([missing, *passed_over(), remedy]))


def find_chromium() -> str | None:
    """The program named by `VHSITE_CHROMIUM`, else the first on PATH that starts. None means Playwright's own."""
    if setting := os.environ.get("VHSITE_CHROMIUM"):
        found = shutil.which(Path(setting).expanduser())
        if found and not _complaint(found):
            return found
        problem = f"does not start ({_complaint(found)})" if found else "is not a program"
        raise VhsiteError(f"VHSITE_CHROMIUM is '{setting}', which {problem}. Correct it or unset it.")
    return next((program for program in _on_path() if not _complaint(program)), None)


def passed_over() -> list[str]:
    """A sentence for each program on PATH that would have been chosen, had it started."""
    tried = [] if os.environ.get("VHSITE_CHROMIUM") else takewhile(_complaint, _on_path())
    return [f"{program} was passed over, since it does not start ({_complaint(program)})." for program in tried]


def _on_path() -> list[str]:
    found = (shutil.which(name, path=folder) for name in PROGRAMS for folder in os.get_exec_path())
    return list(dict.fromkeys(filter(None, found)))


@cache
def _complaint(program: str) -> str | None:
    """What a program says when it cannot even print its version, as Ubuntu's stub for the snap cannot."""
    try:
        ran = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=VERSION_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = (ran.stderr + ran.stdout).decode(errors="replace").strip().partition("\n")[0][:200]
    return (said or f"exit status {ran.returncode}") if ran.returncode else None


def launch_failure(message: str) -> VhsiteError:
    """Playwright's message about a failed launch, as an error with its remedy."""
    if "Executable doesn't exist" in message:
        return no_chromium()
    if "sandboxing failed" in message or "No usable sandbox" in message:
        other = "Allow user namespaces, or set VHSITE_NO_SANDBOX=1 if this machine is itself a sandbox."
        return VhsiteError(f"Chromium's sandbox cannot start here. {apparmor_remedy() or other}")
    return InfrastructureError(f"Chromium did not start: {message.splitlines()[0]}")


def sandboxed() -> bool:
    """Whether Chromium uses its sandbox: not as root, nor with `VHSITE_NO_SANDBOX=1`."""
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    return not root and os.environ.get("VHSITE_NO_SANDBOX") != "1"


def launch_options() -> dict[str, Any]:
    """Keyword arguments for Playwright's `chromium.launch`. With the kit installed, it sees only the kit's fonts."""
    kit = installed_kit()
    return {
        "executable_path": find_chromium(),
        "args": [*NO_NETWORK, *REPEATABLE, *BOUNDED, f"--disable-features={','.join(FEATURES_OFF)}"],
        "chromium_sandbox": sandboxed(),
        "env": {**os.environ, **(kit.font_environment() if kit else {}), "TMPDIR": temp_dir_for_sockets(len(SOCKET))},
        "handle_sigint": False,
    }


@dataclass
class Chromium:
    browser: Browser
    devtools: CDPSession
    process: psutil.Process
    kit: Kit | None
    """The one whose fonts it was started with."""
    killed: bool = False
    kept: BrowserWindow | None = None
    """A window that the next inert page may use."""

    async def renderers(self) -> dict[int, float]:
        """The processor seconds that each process that runs or paints pages has used, by process id."""
        answer = await self.devtools.send("SystemInfo.getProcessInfo")
        return {each["id"]: each["cpuTime"] for each in answer["processInfo"] if each["type"] in ("renderer", "GPU")}

    def kill(self) -> None:
        self.killed = True
        kill_tree(self.process)

    def alive(self) -> bool:
        try:
            running = self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
        return running and not self.killed and self.browser.is_connected()


class BrowserHost:
    """Keeps one Chromium and lends it out. It exits when its pipes to this process close, however that ends."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._turn = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._chromium: Chromium | None = None
        threading.Thread(target=self._loop.run_forever, name="vhsite-browser", daemon=True).start()

    def run(self, job: Callable[[Chromium], Awaitable[T]]) -> T:
        """Wait for the browser, then run the job. Its limits start only when its turn comes."""
        future = asyncio.run_coroutine_threadsafe(self._in_turn(job), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        if self.owner == os.getpid():
            with contextlib.suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(2 * CLOSE_SECONDS)

    async def _in_turn(self, job: Callable[[Chromium], Awaitable[T]]) -> T:
        async with contextlib.AsyncExitStack() as held:
            with waiting_on_us():
                await held.enter_async_context(self._turn)
                if self._chromium is None or not self._chromium.alive() or self._chromium.kit is not installed_kit():
                    await self._stop()
                    self._chromium = await self._start()
            return await job(self._chromium)

    async def _start(self) -> Chromium:
        options = launch_options()
        self._playwright = await async_playwright().start()
        try:
            browser = await self._playwright.chromium.launch(**options)
            devtools = await browser.new_browser_cdp_session()
            processes = (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
        except PlaywrightError as error:
            raise launch_failure(error.message) from error
        pid = next(entry["id"] for entry in processes if entry["type"] == "browser")
        return Chromium(browser, devtools, psutil.Process(pid), installed_kit())

    async def _stop(self) -> None:
        chromium, playwright = self._chromium, self._playwright
        self._chromium = self._playwright = None
        if chromium:
            if chromium.alive():
                # Only a browser that closes by itself removes its temporary files.
                with contextlib.suppress(Exception):
                    await asyncio.wait_for(chromium.browser.close(), CLOSE_SECONDS)
            chromium.kill()
        if playwright:
            # A driver that has died raises a bare Exception.
            with contextlib.suppress(Exception):
                await asyncio.wait_for(playwright.stop(), CLOSE_SECONDS)


_host: BrowserHost | None = None
_creating = threading.Lock()


def host() -> BrowserHost:
    """This process's host. A forked process gets its own."""
    global _host
    with _creating:
        if _host is None or _host.owner != os.getpid():
            _host = BrowserHost()
            atexit.register(_host.close)
        return _host
