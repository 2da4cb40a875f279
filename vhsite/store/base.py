"""The small records that every other record is made of."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from operator import add
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, JsonValue

Files = dict[str, bytes]
"""Files in transit, by relative POSIX path."""


class Record(BaseModel):
    """A stored value. NaN is refused: a missing number is None, with a reason beside it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def to_bytes(self) -> bytes:
        return (self.model_dump_json(indent=1) + "\n").encode()

    def replace(self, **changes: object) -> Self:
        """A copy with these fields changed, checked as a new record would be."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return self.model_validate(given | changes)


def digest_of(value: JsonValue) -> str:
    """The SHA-256 of a value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def now() -> datetime:
    return datetime.now(UTC)


class Box(NamedTuple):
    """A rectangle in CSS pixels from the top left corner. Stored as `[x, y, width, height]`."""

    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def area(self) -> float:
        return self.width * self.height

    def overlap(self, other: Box) -> float:
        """The area that both boxes cover."""
        across = min(self.right, other.right) - max(self.x, other.x)
        down = min(self.bottom, other.bottom) - max(self.y, other.y)
        return across * down if across > 0 and down > 0 else 0.0

    def rounded(self) -> Box:
        return Box(*(round(float(value), 1) for value in self))

    @staticmethod
    def around(boxes: Iterable[Box]) -> Box:
        """The smallest box that holds all of one or more boxes."""
        lefts, tops, widths, heights = zip(*boxes, strict=True)
        left, top = min(lefts), min(tops)
        return Box(left, top, max(map(add, lefts, widths)) - left, max(map(add, tops, heights)) - top)


class Picture(Record):
    """A stored image. Paths are relative to the folder of the case, epoch or evidence that lists it."""

    path: str
    sha256: str
    width: int
    height: int
    thumbnail: str | None = None
    compact: str | None = None
    """A smaller file with exactly the same pixels, which the site publishes in its place."""
    label: str = ""


class Usage(Record):
    """Tokens and money spent on model calls."""

    calls: int = 0
    input_tokens: int = 0
    """Uncached input only."""
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when a model's price is unknown."""
    partial: bool = False
    """A call was cut short, so the true figures are at least these."""

    @property
    def processed_input(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.cache_read_tokens

    @property
    def only_cost(self) -> bool:
        """Another harness reported a cost, and no tokens."""
        return bool(self.cost_usd) and not (self.processed_input or self.output_tokens)

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
            partial=self.partial or other.partial,
        )


class CellKey(NamedTuple):
    """Names a cell by the ids of its case and condition, and its replicate, counted from 1."""

    case: str
    condition: str
    replicate: int

    @property
    def path(self) -> str:
        return f"{self.case}/{self.condition}/r{self.replicate}"

    def link(self, run_id: str) -> str:
        """The cell's page, relative to the site's root."""
        return f"runs/{run_id}/cells/{self.path}/index.html"


class Table(Record):
    """A finished table that a task wants readers to see."""

    title: str
    description: str = ""
    columns: list[str]
    rows: list[list[str | int | float | None]]
    terms: dict[str, str] = {}
    """What its columns and marks mean."""
