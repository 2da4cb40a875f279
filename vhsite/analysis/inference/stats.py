"""A mean with its uncertainty, how it is written, and the correction for many tests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean over cases, its 95% interval, and what it rests on."""

    mean: float | None
    low: float | None
    high: float | None
    cases: int
    cells: int
    """Those that have a value."""
    planned: int
    standard_error: float | None = None

    def text(self, digits: int = 2, *, signed: bool = False) -> str:
        """The mean, and in brackets its interval or the reason why it has none."""
        if self.mean is None:
            return "unavailable"
        if self.cases == 1:
            doubt = "one case"
        elif self.low is not None and self.low == self.high:
            doubt = "every case alike"
        else:
            doubt = self.interval_text(digits, signed=signed) or "too few cases"
        return f"{figure(self.mean, digits, signed=signed)} ({doubt})"

    def interval_text(self, digits: int = 2, *, signed: bool = False) -> str | None:
        if self.low is None or self.high is None:
            return None
        return f"{figure(self.low, digits, signed=signed)} to {figure(self.high, digits, signed=signed)}"

    def __str__(self) -> str:
        return self.text()


def figure(value: float, digits: int = 2, *, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}z.{digits}f}"


def number(value: float) -> float | None:
    """A plain float, with None for the NaN by which pandas marks a gap."""
    return None if math.isnan(value) else float(value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false claim in the family stays within the level."""
    corrected, running = [1.0] * len(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, (len(p_values) - step) * p_values[index])
        corrected[index] = min(1.0, running)
    return corrected
