"""Draws and measures untrusted pages in Chromium. Every function may be called from any thread."""

from __future__ import annotations

from vhsite.browser.drawing import draw, evaluate, gather, picture, restyled
from vhsite.browser.fonts import missing_fonts
from vhsite.browser.renderer import environment

__all__ = ["draw", "environment", "evaluate", "gather", "missing_fonts", "picture", "restyled"]
