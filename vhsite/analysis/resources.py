"""What each condition spent, and how spending and quality move together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from vhsite.analysis import comparisons
from vhsite.analysis.frames import RunFrames, case_means, remembered
from vhsite.analysis.inference import Floats
from vhsite.store.cells import UNFINISHED
from vhsite.store.experiment import Condition
from vhsite.store.rows import Row

LABELS = {
    "input_tokens": "Uncached input",
    "cache_write_tokens": "Cache writes",
    "cache_read_tokens": "Cache reads",
    "processed_input": "Processed input",
    "output_tokens": "Output tokens",
    "cost_usd": "Cost (USD)",
    "turns": "Turns",
    "seconds": "Agent seconds",
    "gate_seconds": "Gate seconds",
}
CORRELATED = ("processed_input", "output_tokens", "cost_usd", "turns", "seconds")
FEWEST_CASES = 5
"""A rank correlation of fewer is noise, and is not given."""


@dataclass(frozen=True)
class Amount:
    """A mean over the cells that recorded it."""

    mean: float | None
    cells: int
    planned: int
    partial: bool
    """A call was cut short or a cell is unfinished, so the true mean is at least this."""


@dataclass(frozen=True)
class Resources:
    condition: Condition
    input_tokens: Amount
    cache_write_tokens: Amount
    cache_read_tokens: Amount
    processed_input: Amount
    output_tokens: Amount
    cost_usd: Amount
    turns: Amount
    seconds: Amount
    """Of the agent and its tools."""
    gate_seconds: Amount


@dataclass(frozen=True)
class Priced:
    """A condition's mean quality against the mean of one thing that it spent."""

    condition: Condition
    quality: float
    spent: float
    amount: Amount


@dataclass(frozen=True)
class Correlation:
    """Spearman's rank correlation over a condition's cases. Descriptive: a hard case may cost more and score less."""

    condition: Condition
    resource: str
    rho: float | None
    cases: int
    partial: bool


@remembered
def summaries(frames: RunFrames) -> list[Resources]:
    return [
        Resources(condition, **{name: _amount(frames.rows_of[condition.id], name) for name in LABELS})
        for condition in frames.conditions
    ]


def _amount(rows: list[Row], name: str) -> Amount:
    known, billed = [row for row in rows if row[name] is not None], name not in ("turns", "seconds", "gate_seconds")
    partial = any(row["status"] in UNFINISHED or (billed and row["usage_partial"]) for row in known)
    return Amount(sum(row[name] for row in known) / len(known) if known else None, len(known), len(rows), partial)


@remembered
def correlations(frames: RunFrames, metric: str | None = None) -> list[Correlation]:
    metric, found = metric or frames.headline, []
    for name in CORRELATED:
        for used in summaries(frames):
            rows = [row for row in frames.rows_of[used.condition.id] if None not in (row[name], row[metric])]
            x, y = (_ranked(case_means((row["case_id"], row[each]) for row in rows)) for each in (name, metric))
            rho = float(np.corrcoef(x, y)[0, 1]) if len(x) >= FEWEST_CASES and x.std() and y.std() else None
            found.append(Correlation(used.condition, name, rho, len(x), getattr(used, name).partial))
    return found


def _ranked(values: Floats) -> Floats:
    """Ranks, with ties at their mean. `scipy.stats` has this too, but takes a second to load."""
    _, places, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[places])


def priced(frames: RunFrames, metric: str, resource: str) -> tuple[list[Priced], list[str]]:
    """Each scored treatment and baseline by rank, with what it spent; and the names of those with no such record."""
    amounts = {used.condition.id: getattr(used, resource) for used in summaries(frames)}
    points, unknown = [], []
    for condition in comparisons.ordered(frames, metric):
        quality, amount = frames.grid(metric).estimate(condition).mean, amounts[condition.id]
        if condition.role == "control" or quality is None:
            continue
        if amount.mean is None:
            unknown.append(condition.name)
        else:
            points.append(Priced(condition, quality, amount.mean, amount))
    return points, unknown
