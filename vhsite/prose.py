"""Counts and lists as they stand in a sentence."""

from __future__ import annotations

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 case`, `1,200 cases`. Give `plural` where it is not the noun and an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def lowered(name: str) -> str:
    """A label as it stands inside a sentence: `trusted score`, but `Gate Score` and `CLIP`."""
    return name.lower() if name[1:] == name[1:].lower() else name


def listed(names: Iterable[str], most: int = 3) -> str:
    """`a, b and c`, or past `most` names `a, b, c and 4 more`."""
    shown = list(names)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
