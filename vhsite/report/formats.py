"""How numbers, dates, names and addresses are written on every page. Each function is a filter of the templates."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import quote

from vhsite.analysis.markup import digits_for, figure_columns
from vhsite.report.site import PublishedImage
from vhsite.store.base import Box, CellKey, Table, Usage
from vhsite.store.cells import Observation
from vhsite.store.experiment import CaseRecord

DASH = "–"
_ADVICE = re.compile(
    r" ?\(run: vhsite setup\)| In the vhsite checkout, run: pip install '[^']*'\.?"
    r"|(?:^|(?<=[.?]) )(?=Use |Run |Set |With |To |Check |If so|`vhsite )"
    r"(?=(?:(?!\. ).)*(?:(?<= )--[a-z]|vhsite [a-z]|options\.|`page`)).*?(?:\.(?= )|$)"
)
"""A sentence that tells the run's operator which option or command to use."""
_WORDY = 12
"""A column with a longer entry keeps its width in a crowded table, where it would break at every word."""
_WINDOW = {"viewport": "Window", "color_scheme": "Colour scheme"}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def number(value: float | None, digits: int = 2) -> str:
    return DASH if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def minus(figures: str) -> str:
    """Figures that were written for a terminal, with true minus signs."""
    return re.sub(r"(?<!\w)-(?=\d)", "−", figures)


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


def plain(value: object) -> str:
    """A setting or a table's entry of any type."""
    if value is None:
        return DASH
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)


def measured(value: float, maximum: float | None, digits: int | None = None) -> str:
    """A measure with no upper end, if it is whole, is a count."""
    return whole(value) if maximum is None and value == int(value) else number(value, digits or digits_for(maximum))


def along(value: float, maximum: float) -> str:
    """A place on a scale, as a CSS percentage."""
    return f"{100 * max(0, min(1, value / (maximum or 1))):.1f}%"


def shape(source: PublishedImage | None) -> float:
    """The width over the height of the thumbnails that stand beside a source."""
    return round(min(max(source.width / source.height if source else 0, 4 / 3), 2), 3)


def box(found: Box | None) -> str:
    """To the nearest pixel, as the viewer draws it."""
    return "%.0f %.0f %.0f %.0f" % found if found else ""  # noqa: UP031 (twice as fast, and there are many boxes)


def run_path(run_id: str) -> str:
    return f"runs/{quote(run_id, errors='surrogateescape')}/index.html"


def cell_path(key: CellKey) -> str:
    return f"cells/{key.path}/index.html"


def case_path(case_id: str) -> str:
    return f"cases/{case_id}/index.html"


def state(passed: bool | None) -> str:
    """The class of a check or a claim."""
    return "unknown" if passed is None else "yes" if passed else "no"


def answerer(seen: Observation) -> str:
    """Who answered a tool's call, and the start of the hash of all that it was shown."""
    inputs = (f"{name} {digest[:10]}" for name, digest in seen.inputs.items())
    return joined(seen.answered_by, *inputs, seen.artifact_version and f"artifact {seen.artifact_version[:10]}")


def brief(arguments: Mapping[str, object]) -> str:
    """A tool's arguments on one short line."""
    line = " ".join(", ".join(f"{name}: {plain(value)}" for name, value in arguments.items()).split())
    return line if len(line) <= 120 else line[:119] + "…"


def severity(name: str) -> str:
    return "advice" if name == "info" else name


def outline(found: Box) -> str:
    """A box as the path of an SVG."""
    return f"M{found.x:g} {found.y:g}h{found.width:g}v{found.height:g}H{found.x:g}z"


def window(case: CaseRecord, *, reasons: bool = True) -> dict[str, str]:
    """Each setting with which a case was read and its pages drawn, and why."""
    return {_WINDOW.get(c.setting, sentence(c.setting)): joined(c.value, reasons and c.reason) for c in case.choices}


def joined(*parts: object) -> str:
    """The parts that are not empty, with a dot between them."""
    return " · ".join(str(part) for part in parts if part)


def settings(values: Mapping[str, object]) -> dict[str, str]:
    """Stored settings as a page lists them."""
    return {sentence(name): plain(value) for name, value in values.items()}


def cost(usage: Usage) -> str:
    """What some calls cost, with "at least" where the true figure may be higher."""
    if usage.cost_usd is None:
        return "price unknown"
    return f"at least {money(usage.cost_usd)}" if usage.partial else money(usage.cost_usd)


def tokens(usage: Usage | None) -> str:
    if usage is None:
        return "not recorded"
    if usage.only_cost:
        return joined("tokens not recorded", cost(usage))
    if not (usage.calls or usage.processed_input or usage.partial):
        return "none: no model was called"
    least = "at least " if usage.partial else ""
    read = f"{least}{usage.processed_input:,} in"
    if usage.processed_input != usage.input_tokens:
        read += f" ({usage.cache_read_tokens:,} read from the cache, {usage.cache_write_tokens:,} written to it)"
    return joined(read, f"{least}{usage.output_tokens:,} out", cost(usage))


def fact(text: str | None) -> str:
    """A stored reason or note without its advice, which a reader of the site could not follow."""
    return _ADVICE.sub("", text).strip() if text else ""


def column_styles(table: Table) -> list[str]:
    """The class of each column: `n` for figures, `wordy` for long entries, or none."""

    def wordy(column: int) -> bool:
        return any(len(str(entry)) > _WORDY for row in table.rows for entry in row[column : column + 1])

    return ["n" if figures else "wordy" * wordy(column) for column, figures in enumerate(figure_columns(table))]
