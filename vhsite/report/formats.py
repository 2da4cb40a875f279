"""How numbers, dates and names are written on every page."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from vhsite.store.base import Box, Table

DASH = "–"
_FIGURE = re.compile(r"[-+−<>≥≤$ ]*\d[\d.,/%]*(?: .{0,28})?|unavailable|-")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def number(value: float | None, digits: int = 2) -> str:
    return DASH if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def signed(value: float | None, digits: int = 2) -> str:
    sign = "+" if value is not None and round(value, digits) > 0 else ""
    return sign + number(value, digits)


def whole(value: float | None) -> str:
    return number(value, 0)


def percent(share: float | None) -> str:
    """Only none and all are written as 0% and 100%."""
    if share is None:
        return DASH
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return DASH
    return f"${dollars:,.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return DASH
    if seconds < 0.05:
        return "<0.1 s"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size(count: float) -> str:
    for unit, step in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= step:
            return f"{count / step:.1f} {unit}"
    return f"{count:.0f} bytes"


def date(time: datetime, *, clock: bool = False) -> str:
    """In UTC and in English, whatever the machine's zone and locale."""
    time = time.astimezone(UTC) if time.tzinfo else time
    return f"{time.day} {_MONTHS[time.month - 1]} {time.year}" + (f", {time:%H:%M} UTC" if clock else "")


def words(name: str) -> str:
    """`pinned_text` as `pinned text`."""
    return name.replace("_", " ")


def sentence(name: str) -> str:
    return words(name[:1].upper() + name[1:])


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def plain(value: object) -> str:
    """A setting or a table's entry of any type."""
    if value is None:
        return DASH
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)


def digits_for(maximum: float | None) -> int:
    """The decimals that suit a scale: 4.08 of 5, but 0.987 of 1."""
    return 3 if maximum is not None and maximum <= 1 else 2


def measured(value: float, maximum: float | None) -> str:
    """A measure with no upper end, if it is whole, is a count."""
    return whole(value) if maximum is None and value == int(value) else number(value, digits_for(maximum))


def heat(value: float | None, maximum: float | None, minimum: float = 0) -> int | None:
    """Which fifth of a range a value lies in, 0 to 4."""
    if value is None or maximum is None or maximum <= minimum:
        return None
    return max(0, min(4, int(5 * (value - minimum) / (maximum - minimum))))


def along(value: float, maximum: float) -> str:
    """A place on a scale, as a CSS percentage."""
    return f"{100 * max(0, min(1, value / (maximum or 1))):.1f}%"


def box(found: Box | None) -> str:
    return "%g %g %g %g" % found if found else ""  # noqa: UP031 (twice as fast, and there are many boxes)


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names in a sentence: `a, b and c`, or `a, b, c and 4 more`."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def joined(*parts: object) -> str:
    """The parts that are not empty, with a dot between them."""
    return " · ".join(str(part) for part in parts if part)


def figures(table: Table) -> list[bool]:
    """For each column, whether it holds figures, which are aligned on the right."""
    return [
        index > 0
        and all(
            not isinstance(entry, str) or _FIGURE.fullmatch(entry)
            for row in table.rows
            for entry in row[index : index + 1]
        )
        for index in range(len(table.columns))
    ]
