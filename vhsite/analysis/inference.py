"""Intervals and tests over cases: Student's t, the cautious interval, and Holm's correction."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtr, ndtri, stdtr, stdtrit

Floats = NDArray[np.float64]
ALPHA = 0.05
FEWEST_CASES = 6
"""With fewer, one side could win every case by a toss of coins more than 5% of the time."""
POWER = 0.8
_ROUNDING = 1e-12
UNSEEN_WEIGHT = 0.6
"""The weight of one imagined case at the end of the scale: the least tenth that keeps 92% on pass-or-fail scores."""
EXACT_CASES = 26
_ENUMERATED = 10
Limits = tuple[float, float] | tuple[None, None]
TIE = 0.001
"""A difference under this share of the scale is a tie."""
PAIRED_T, SIGN_FLIP, SIGN = "paired t test", "sign-flip test", "sign test"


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

    __str__ = text


def figure(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    return "unavailable" if value is None else f"{value:{'+' if signed else ''}z.{digits}f}"


def share(count: int, total: int) -> str | None:
    return f"{count}/{total}" if total else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false claim in the family stays within the level."""
    corrected, running = [1.0] * len(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, (len(p_values) - step) * p_values[index])
        corrected[index] = min(1.0, running)
    return corrected


def standard_error(values: Floats) -> float:
    """Of the mean of two or more values. It is exactly zero when they differ only by rounding."""
    error = float(values.std(ddof=1)) / math.sqrt(len(values))
    return error if error > _ROUNDING else 0.0


def t_interval(values: Floats) -> tuple[float, float]:
    reach = float(stdtrit(len(values) - 1, 1 - ALPHA / 2)) * standard_error(values)
    mean = float(values.mean())
    return mean - reach, mean + reach


def t_test_p(differences: Floats) -> float:
    """The two-sided p of a mean of zero, for differences that are not all alike."""
    t = float(differences.mean()) / standard_error(differences)
    return 2 * float(stdtr(len(differences) - 1, -abs(t)))


def t_cases_needed(differences: Floats, alpha: float) -> int | None:
    """How many cases find a difference of this mean and spread four times in five. None if there is no difference."""
    mean = abs(float(differences.mean()))
    if mean < _ROUNDING:
        return None
    noise = (float(differences.std(ddof=1)) / mean) ** 2
    cases = max(FEWEST_CASES, math.ceil(noise * (ndtri(1 - alpha / 2) + ndtri(POWER)) ** 2))
    while cases < noise * (stdtrit(cases - 1, 1 - alpha / 2) + stdtrit(cases - 1, POWER)) ** 2:
        cases += 1 + cases // 1000
    return cases


def cautious_interval(values: Floats, lowest: float, highest: float) -> tuple[float, float]:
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


def difference_interval(first: Floats, second: Floats, maximum: float) -> tuple[float, float]:
    """For the mean of `first - second`. In the unseen case one side is at an end of the scale, the other as seen."""
    lowest = min(-second.max(), first.min() - maximum)
    highest = max(first.max(), maximum - second.min())
    return cautious_interval(first - second, float(lowest), float(highest))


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


def sweep_cases_needed(comparisons: int) -> int:
    """The fewest cases with which a clean sweep survives the correction."""
    return math.ceil(math.log2(2 * comparisons / ALPHA))


@dataclass(frozen=True)
class PairedTest:
    """What the differences of one pair of conditions show, before any correction."""

    limits: Limits
    p_value: float
    name: str
    """The test that gave the p-value."""
    exact: bool = False
    """The p-value counts swaps of sign, and would with a few more cases too: few cases put a floor under it."""


class StudentInference:
    """The t interval and the paired t test, which always agree."""

    name = "t"
    intervals = "95% Student's t intervals over cases, with replicates averaged first"
    fewest_cases = FEWEST_CASES

    def interval(self, values: Floats, maximum: float | None) -> Limits:
        if len(values) < FEWEST_CASES:
            return None, None
        low, high = t_interval(values)
        if maximum is None or low == high:
            return low, high
        return max(0.0, low), min(maximum, high)

    def test(self, first: Floats, second: Floats, maximum: float) -> PairedTest:
        differences = first - second
        if len(differences) < FEWEST_CASES:
            return PairedTest((None, None), sign_flip_p(differences), SIGN_FLIP)
        if standard_error(differences) == 0:
            # There is no t without a spread.
            same = round(float(differences.mean()), 12)
            return PairedTest((same, same), 2.0 ** (1 - len(differences)) if same else 1.0, SIGN, exact=bool(same))
        return PairedTest(t_interval(differences), t_test_p(differences), PAIRED_T)


class CautiousInference:
    """A wider interval that allows for a kind of case that was not seen, beside the sign-flip test."""

    name = "cautious"
    intervals = "95% Bayesian bootstrap intervals over cases, widened by one imagined case at the end of the scale"
    fewest_cases = 2

    def interval(self, values: Floats, maximum: float | None) -> Limits:
        if len(values) < self.fewest_cases or maximum is None:
            return None, None
        return cautious_interval(values, 0, maximum)

    def test(self, first: Floats, second: Floats, maximum: float) -> PairedTest:
        limits: Limits = difference_interval(first, second, maximum) if len(first) > 1 else (None, None)
        untied = np.where(np.abs(first - second) < TIE * maximum, 0, first - second)
        return PairedTest(limits, sign_flip_p(untied), SIGN_FLIP, exact=True)


Inference = StudentInference | CautiousInference
"""Gives intervals and tests from one value for each case. `intervals` names them, and they take `fewest_cases`."""
STUDENT, CAUTIOUS = StudentInference(), CautiousInference()
METHODS: dict[str, Inference] = {STUDENT.name: STUDENT, CAUTIOUS.name: CAUTIOUS}


def estimate(
    by_case: Floats, maximum: float | None, cells: int, planned: int, inference: Inference = STUDENT, minimum: float = 0
) -> Estimate:
    """The mean of one value for each case, where NaN marks a case that has none."""
    values = by_case[~np.isnan(by_case)]
    # Every method takes a scale that begins at 0.
    low, high = inference.interval(values - minimum, maximum and maximum - minimum)
    limits = (None, None) if low is None or high is None else (low + minimum, high + minimum)
    return summarise(values, limits, cells, planned)


def summarise(values: Floats, limits: Limits, cells: int, planned: int) -> Estimate:
    """The mean and standard error of the values, beside limits that are already known."""
    mean = float(values.mean()) if len(values) else None
    error = standard_error(values) if len(values) > 1 else None
    return Estimate(mean, limits[0], limits[1], len(values), cells, planned, error)
