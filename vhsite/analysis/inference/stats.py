"""Intervals and tests for means over cases. docs/analysis.md gives the reasons and the measured coverage."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtr

Floats = NDArray[np.float64]

ALPHA = 0.05
UNSEEN_WEIGHT = 0.6
"""The weight of one imagined case at the end of the scale: the least tenth that keeps 92% on pass-or-fail scores."""
EXACT_CASES = 26
_ENUMERATED = 10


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

    def text(self, digits: int = 2, *, signed: bool = False) -> str:
        if self.mean is None:
            return "unavailable"
        interval = "one case" if self.low is None else self.interval_text(digits, signed=signed)
        return f"{figure(self.mean, digits, signed=signed)} ({interval})"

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


def interval(values: Floats, lowest: float, highest: float) -> tuple[float, float]:
    """A 95% interval for the mean of values that can lie anywhere from `lowest` to `highest`."""
    return -_upper_limit(-values, -lowest) + 0.0, _upper_limit(values, highest)


def _upper_limit(values: Floats, highest: float) -> float:
    """The Bayesian bootstrap's upper quantile, with an unseen case at `highest`, from the beta of the same moments."""
    floor = float(values.min())
    span = max(highest, float(values.max())) - floor
    if span <= 0:
        return floor
    scaled = (values - floor) / span
    weight = len(values) + UNSEEN_WEIGHT
    mean = (float(scaled.sum()) + UNSEEN_WEIGHT) / weight
    variance = ((float(scaled @ scaled) + UNSEEN_WEIGHT) / weight - mean**2) / (weight + 1)
    size = mean * (1 - mean) / variance - 1
    return floor + span * float(betaincinv(mean * size, (1 - mean) * size, 1 - ALPHA / 2))


def estimate(by_case: Floats, maximum: float | None, cells: int, planned: int) -> Estimate:
    """From one value per case, NaN where there is none. One case, or a scale with no end, gives no interval."""
    values = by_case[~np.isnan(by_case)]
    low, high = interval(values, 0, maximum) if len(values) > 1 and maximum is not None else (None, None)
    return Estimate(float(values.mean()) if len(values) else None, low, high, len(values), cells, planned)


def difference_interval(first: Floats, second: Floats, maximum: float) -> tuple[float, float]:
    """For the mean of `first - second`. In the unseen case one side is at an end of the scale, the other as seen."""
    lowest = min(-second.max(), first.min() - maximum)
    highest = max(first.max(), maximum - second.min())
    return interval(first - second, float(lowest), float(highest))


def sign_flip_p(differences: Floats) -> float:
    """The chance of a sum this far from zero if the two sides of each case could as well be swapped."""
    sizes = np.sort(np.abs(differences[differences != 0]))[::-1]
    # The allowance keeps sums that differ only by rounding on the same side.
    observed = abs(float(differences.sum())) - 1e-9 * float(sizes.sum())
    if observed <= 0:
        return 1.0
    if len(sizes) <= EXACT_CASES:
        left, right = np.sort(_signed_sums(sizes[::2])), np.sort(_signed_sums(sizes[1::2]))
        tail = 1 - np.searchsorted(right, observed - left[::-1]).sum() / (len(left) * len(right))
    else:
        # The largest differences, which spoil a normal curve, are still counted exactly.
        rest = sizes[_ENUMERATED:]
        beyond = _signed_sums(sizes[:_ENUMERATED]) - observed + rest[-1]
        tail = max(ndtr(beyond / math.sqrt(rest @ rest)).mean(), 2.0 ** -len(sizes))
    return min(1.0, 2 * float(tail))


def _signed_sums(sizes: Floats) -> Floats:
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return sums


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false claim in the family stays within the level."""
    corrected, running = [1.0] * len(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, (len(p_values) - step) * p_values[index])
        corrected[index] = min(1.0, running)
    return corrected


def cases_needed(comparisons: int) -> int:
    """The fewest cases with which a clean sweep survives the correction."""
    return math.ceil(math.log2(2 * comparisons / ALPHA))
