"""The order of a run's cases and conditions, and which cells lie next to which."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from vhsite.analysis.inference.ranking import in_order
from vhsite.store.base import CellKey
from vhsite.store.experiment import RunRecord

T = TypeVar("T")


@dataclass(frozen=True)
class Neighbours:
    left: CellKey | None
    right: CellKey | None
    up: CellKey | None
    down: CellKey | None


class CellOrder:
    """Cases run down as planned. Conditions run across by rank, with baselines and controls last."""

    def __init__(self, record: RunRecord, values: Mapping[CellKey, float] | None = None) -> None:
        """`values` are the figures that the conditions are ranked by."""
        planned = {key.condition for key in record.cells}
        listed = [condition for condition in record.experiment.conditions if condition.id in planned]
        self.conditions = in_order(listed, values or {})
        columns = {condition.id: index for index, condition in enumerate(self.conditions)}
        rows = {case: index for index, case in enumerate(record.cases)}
        self.of_case: dict[str, list[CellKey]] = {case: [] for case in record.cases}
        self.replicates: dict[tuple[str, str], list[CellKey]] = {}
        down: dict[tuple[str, int], list[CellKey]] = {}
        for key in sorted(record.cells, key=lambda key: (rows[key.case], columns[key.condition], key.replicate)):
            self.of_case[key.case].append(key)
            self.replicates.setdefault((key.case, key.condition), []).append(key)
            down.setdefault((key.condition, key.replicate), []).append(key)
        self.repeated = {key.condition for key in record.cells if key.replicate > 1}
        self._across = {key: pair for line in self.of_case.values() for key, pair in adjacent(line).items()}
        self._down = {key: pair for line in down.values() for key, pair in adjacent(line).items()}
        self.beside_case = adjacent(record.cases)

    def neighbours(self, key: CellKey) -> Neighbours:
        return Neighbours(*self._across[key], *self._down[key])


def adjacent(line: list[T]) -> dict[T, tuple[T | None, T | None]]:
    padded = [None, *line, None]
    return {item: (padded[index], padded[index + 2]) for index, item in enumerate(line)}
