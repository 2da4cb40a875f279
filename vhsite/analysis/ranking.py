"""Ranks conditions on the cases that they share, so that lacking a hard case is no advantage."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vhsite.store.base import CellKey
from vhsite.store.cells import Cell
from vhsite.store.experiment import Condition
from vhsite.store.scores import Score, value_of

if TYPE_CHECKING:  # The site's build ranks before it forks, and scipy takes long to load.
    from vhsite.analysis.inference import Floats

ROLES = ("treatment", "baseline", "control")
ROUNDING = 1e-9


def ranks(means: Floats) -> list[int | None]:
    """The rank of each column of a cases x conditions array, or None for one with no value.

    Each two meet on the cases that both have, and the fewer meetings one loses, the higher it ranks. When no value is
    missing, that is the order of the means.
    """
    known = (~np.isnan(means)).astype(float)
    shared = known.T @ known
    sums = np.nan_to_num(means).T @ known
    lost = (sums.T - sums > ROUNDING * shared).sum(axis=1)
    ahead = (lost[None, :] < lost[:, None]) & (shared > 0)
    return [1 + int(row.sum()) if cases else None for row, cases in zip(ahead, shared.diagonal(), strict=True)]


def order(means: Floats) -> list[int]:
    """The columns by rank, then by their own mean, with those that have no value last."""
    ranked = ranks(means)
    averages = np.nansum(means, axis=0) / np.maximum(1, (~np.isnan(means)).sum(axis=0))
    return sorted(range(len(ranked)), key=lambda column: (ranked[column] or np.inf, -round(averages[column], 9)))


def by_role(conditions: Sequence[Condition], means: Floats) -> list[Condition]:
    """Treatments, then baselines, then controls; within each, checkpoints by step and then the others by rank.

    `means` has a column for each condition.
    """
    found = []
    for role in ROLES:
        columns = [column for column, condition in enumerate(conditions) if condition.role == role]
        ranked = [conditions[columns[place]] for place in order(means[:, columns])]
        found += [checkpoint for own in series([conditions[c] for c in columns]).values() for checkpoint in own]
        found += [condition for condition in ranked if condition.step is None]
    return found


def series(conditions: Sequence[Condition]) -> dict[str, list[Condition]]:
    """The conditions that have a step, by the name of their series and in order of step.

    Those that name no series are one, unless a step comes twice or their names, without the step, form several groups.
    """
    stepped = [condition for condition in conditions if condition.step is not None]
    unnamed = [condition for condition in stepped if not condition.series]
    groups = sum(count > 1 for count in Counter(map(family, unnamed)).values())
    apart = groups > 1 or len({condition.step for condition in unnamed}) < len(unnamed)
    found: dict[str, list[Condition]] = {}
    for condition in stepped:
        found.setdefault(family(condition) if apart else condition.series, []).append(condition)
    return {name: sorted(own, key=lambda checkpoint: checkpoint.step or 0) for name, own in found.items()}


def family(checkpoint: Condition) -> str:
    """Its series, or else its name without the step: `sft/checkpoint` for `sft/checkpoint-500`."""
    return checkpoint.series or re.sub(rf"[-_@ ]?(?<!\d)0*{checkpoint.step}(?!\d)(?=\D*$)", "", checkpoint.name)


def in_order(conditions: Sequence[Condition], values: Mapping[CellKey, float]) -> list[Condition]:
    """`by_role`, from the values of the cells that have one."""
    rows = {case: row for row, case in enumerate(dict.fromkeys(key.case for key in values))}
    columns = {condition.id: column for column, condition in enumerate(conditions)}
    sums, counts = np.zeros((2, len(rows), len(columns)))
    for key, value in values.items():
        sums[rows[key.case], columns[key.condition]] += value
        counts[rows[key.case], columns[key.condition]] += 1
    return by_role(conditions, sums / np.where(counts > 0, counts, np.nan))


def median_replicate(results: Iterable[tuple[Cell, Score | None]], metric: str) -> tuple[float, Cell] | None:
    """The value and the cell to show for several replicates, so that it is not a lucky one. None if none is scored."""
    scored = [(value, cell) for cell, score in results if (value := value_of(score, metric)) is not None]
    return sorted(scored, key=lambda pair: (pair[0], pair[1].key))[(len(scored) - 1) // 2] if scored else None
