"""The cautious interval and the sign-flip test, which assume nothing about the shape of the scores."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import betaincinv, ndtr

from vhsite.analysis.inference.stats import ALPHA, Floats

UNSEEN_WEIGHT = 0.6
"""The weight of one imagined case at the end of the scale: the least tenth that keeps 92% on pass-or-fail scores."""
EXACT_CASES = 26
_ENUMERATED = 10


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


def cases_needed(comparisons: int) -> int:
    """The fewest cases with which a clean sweep survives the correction."""
    return math.ceil(math.log2(2 * comparisons / ALPHA))
