"""Failures that are expected, and are shown as a message instead of a traceback."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterable
from importlib.util import find_spec


class VhsiteError(Exception):
    """The job cannot be done. The message names the cause and, where there is one, the remedy."""


class UsageError(VhsiteError):
    """The request itself is wrong, such as an unknown case name."""


class InfrastructureError(VhsiteError):
    """Our side failed (a provider, the browser, a tool server). It says nothing of the agent; a retry may work."""


class Halt(VhsiteError):
    """All work must stop and wait for the user. Never catch it to record something as unavailable."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists the known words."""
    choices = sorted(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[near[0]]}'?"
    if not choices:
        return "There are none."
    return f"Choose from: {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}."


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse, with the command that installs it, when an optional dependency is absent."""
    if find_spec(module) is None:
        raise VhsiteError(f"{purpose} needs the '{extra}' extra. In the vhsite checkout, run: pip install '.[{extra}]'")


def require_posix() -> None:
    """Refuse to start workers on Windows, which lacks the process groups and pipes that they rest on."""
    if sys.platform == "win32":
        raise VhsiteError(
            "vhsite cannot start its workers on Windows. Run it in WSL: install that with `wsl --install`."
        )
