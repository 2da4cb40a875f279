"""Finds a Chromium, and says how to start it so that it is repeatable and reaches nothing."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError
from vhsite.resources import temp_dir_for_sockets

PROGRAMS = ("chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "chrome")

# These hold even for connections that request interception never sees: no name or address resolves, and WebRTC
# may use only a proxy, of which there is none.
OFFLINE = (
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


def install_command() -> str:
    return f"{Path(sys.executable).name} -m playwright install --with-deps chromium"


def no_chromium() -> VhsiteError:
    return VhsiteError(
        f"No Chromium was found in VHSITE_CHROMIUM, on PATH or among Playwright's browsers. Run: {install_command()}"
    )


def find_chromium() -> str | None:
    """The program named by `VHSITE_CHROMIUM`, else one on PATH. None leaves the choice to Playwright."""
    if setting := os.environ.get("VHSITE_CHROMIUM"):
        if found := shutil.which(Path(setting).expanduser()):
            return found
        raise VhsiteError(f"VHSITE_CHROMIUM is '{setting}', which is not a program. Correct it or unset it.")
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def sandboxed() -> bool:
    """Chromium cannot use its sandbox as root. `VHSITE_NO_SANDBOX=1` is for containers that forbid it."""
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    return not root and os.environ.get("VHSITE_NO_SANDBOX") != "1"


def launch_options() -> dict[str, Any]:
    """Keyword arguments for Playwright's `chromium.launch`."""
    return {
        "executable_path": find_chromium(),
        "args": [*OFFLINE, *REPEATABLE, *BOUNDED, f"--disable-features={','.join(FEATURES_OFF)}"],
        "chromium_sandbox": sandboxed(),
        "env": {**os.environ, "TMPDIR": temp_dir_for_sockets(len(SOCKET))},
        "handle_sigint": False,
    }
