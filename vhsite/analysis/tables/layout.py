"""How figures are written in tables, each with its denominator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference.stats import Estimate, figure
from vhsite.analysis.resources import Amount
from vhsite.store.base import Table

Entry = str | int | float | None
Line = Mapping[str, Entry]


def table(frames: RunFrames, title: str, description: str, lines: Iterable[Line]) -> list[Table]:
    """One table, or none if it has no lines. A column with nothing in it is left out."""
    listed = list(lines)
    names = dict.fromkeys(name for line in listed for name in line)
    columns = [name for name in names if any(line.get(name) is not None for line in listed)]
    title += " (simulated)" if frames.simulated else ""
    rows = [[line.get(name) for name in columns] for line in listed]
    return [Table(title=title, description=description, columns=columns, rows=rows)] if rows else []


def share(count: int, total: int) -> str | None:
    return f"{count}/{total}" if total else None


def mean_text(estimate: Estimate, digits: int) -> str | None:
    """A mean, with its denominator when some cells have no value."""
    if estimate.mean is None:
        return "unavailable" if estimate.planned else None
    gaps = f" ({estimate.cells}/{estimate.planned})" if estimate.cells < estimate.planned else ""
    return figure(estimate.mean, digits) + gaps


def spent_text(name: str, value: float | None, partial: bool) -> str | None:
    digits = {"cost_usd": 4, "turns": 1, "seconds": 1}.get(name, 0)
    return None if value is None else f"{'≥' if partial else ''}{value:,.{digits}f}"


def amount_text(name: str, amount: Amount) -> str:
    text = spent_text(name, amount.mean, amount.partial)
    gaps = f" ({amount.cells}/{amount.planned})" if amount.cells < amount.planned else ""
    return text + gaps if text else "unavailable"


def tally_text(counts: Mapping[str, int] | Mapping[int, int]) -> str | None:
    return ", ".join(f"{str(name).replace('_', ' ')}: {count}" for name, count in counts.items()) or None
