"""The small records that `templates/parts/bits.html` shows, and how each is made."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup, escape

from vhsite.report import formats
from vhsite.report.site.images import PublishedImage, series
from vhsite.store.base import Table

LONG_TABLE = 24
"""A table with more rows scrolls in a frame of its own."""
WORDY = 12
"""A column with a longer entry keeps its width in a crowded table, where it would break at every word."""
MOST_DETAILS = 50

_COLOUR = re.compile(r"(?<![&\w])#[0-9a-fA-F]{6}\b")


class PageLink(NamedTuple):
    text: str
    href: str


class Flag(NamedTuple):
    """A short label in a box."""

    text: str
    style: str = "tag"


class Fact(NamedTuple):
    name: str
    value: str
    href: str = ""


class MenuChoice(NamedTuple):
    value: str
    label: str


class Notice(NamedTuple):
    """Something that a reader must know before trusting the figures."""

    title: str
    text: str = ""
    remedy: str = ""
    """Our own words, with options and commands between backticks."""
    tone: Literal["", "caution", "bad"] = ""
    anchor: str = ""
    summary: str = ""
    """What the folded list of details is called."""
    details: Sequence[Fact] = ()
    unfolded: bool = False


class RangePlot(NamedTuple):
    """A mean and its interval on the scale of a score."""

    style: str
    bounded: bool
    marked: bool


class StepLink(NamedTuple):
    """The way to a neighbouring page. Without `href` it only keeps its place."""

    href: str = ""
    name: str = ""
    title: str = ""
    keys: str = ""
    cap: str = ""
    same_case: bool = False


class TableEntry(NamedTuple):
    text: str
    numeric: bool


class TableHead(NamedTuple):
    text: str
    style: str


class TableRowView(NamedTuple):
    name: str
    entries: list[TableEntry]
    href: str = ""


class TableView(NamedTuple):
    title: str
    description: str
    heads: list[TableHead]
    rows: list[TableRowView]
    long: bool
    terms: list[Fact]


class GalleryLeaf(NamedTuple):
    image: PublishedImage
    alt: str
    caption: str


class GalleryView(NamedTuple):
    name: str
    extent: int
    """The width of the widest picture beside it, which sets the scale."""
    leaves: list[GalleryLeaf]


def flag(text: str, style: str = "") -> Flag:
    """A coloured label. Its style is its text unless another is given."""
    return Flag(text, f"flag {style or text}")


def facts_of(values: Mapping[str, object]) -> list[Fact]:
    return [Fact(formats.sentence(name), formats.plain(value)) for name, value in values.items()]


def known(values: Mapping[str, object]) -> list[Fact]:
    """A fact for each entry that has a value."""
    return [Fact(name, str(value)) for name, value in values.items() if value]


def shortened(details: Sequence[Fact]) -> list[Fact]:
    rest = len(details) - MOST_DETAILS
    return [*details[:MOST_DETAILS], Fact("", f"And {rest:,} more.")] if rest > 0 else list(details)


def range_plot(
    mean: float, low: float | None, high: float | None, maximum: float, mark: float | None = None
) -> RangePlot:
    places = {"at": mean, "low": low, "high": high, "mark": mark}
    style = ";".join(f"--{name}:{formats.along(at, maximum)}" for name, at in places.items() if at is not None)
    return RangePlot(style, low is not None and high is not None, mark is not None)


def table_view(table: Table, links: Sequence[str] = ()) -> TableView:
    """A stored or computed table, ready to show. `links` has an address for each row."""
    numeric = formats.figures(table)
    rows = []
    for number, (name, *rest) in enumerate(filter(None, table.rows)):
        entries = [TableEntry(formats.plain(entry), right) for entry, right in zip(rest, numeric[1:], strict=False)]
        rows.append(TableRowView(formats.plain(name), entries, links[number] if links else ""))
    heads = [
        TableHead(name, "n" if numeric[column] else _words_style(table, column))
        for column, name in enumerate(table.columns)
    ]
    terms = [Fact(*term) for term in table.terms.items()]
    return TableView(table.title, table.description, heads, rows, len(rows) > LONG_TABLE, terms)


def _words_style(table: Table, column: int) -> str:
    entries = (str(entry) for row in table.rows for entry in row[column : column + 1])
    return "wordy" if any(len(entry) > WORDY for entry in entries) else ""


def galleries(sources: list[PublishedImage], renders: list[PublishedImage], name: str = "") -> list[GalleryView]:
    """The sources' pictures and then the renders, grouped by label, all at one scale."""
    extent = max((image.width for image in (*sources, *renders)), default=1)
    return [
        GalleryView(label, extent, [_leaf(image, label) for image in images])
        for label, images in (*series(sources, "Source"), *series(renders, name))
    ]


def _leaf(image: PublishedImage, group: str) -> GalleryLeaf:
    caption = formats.joined(image.label != group and image.label, f"{image.width} × {image.height}")
    return GalleryLeaf(image, image.label or group, caption)


def with_swatches(text: str) -> str:
    """The text, with a chip of each colour that it names in hexadecimal."""
    if "#" not in text:
        return text
    # A plain string goes in: pieces of a Markup would escape the chips that are joined to them.
    return Markup(_COLOUR.sub(r'<i class="swatch" style="background:\g<0>"></i>\g<0>', str(escape(text))))
