"""Student's t interval and test for a mean over cases, and how many cases a difference needs."""

from __future__ import annotations

import math

from scipy.special import ndtri, stdtr, stdtrit

from vhsite.analysis.inference.stats import ALPHA, Floats

FEWEST_CASES = 6
"""With fewer, one side could win every case by a toss of coins more than 5% of the time."""
POWER = 0.8
_ROUNDING = 1e-12


def standard_error(values: Floats) -> float:
    """Of the mean of two or more values. It is exactly zero when they differ only by rounding."""
    error = float(values.std(ddof=1)) / math.sqrt(len(values))
    return error if error > _ROUNDING else 0.0


def interval(values: Floats) -> tuple[float, float]:
    reach = float(stdtrit(len(values) - 1, 1 - ALPHA / 2)) * standard_error(values)
    mean = float(values.mean())
    return mean - reach, mean + reach


def p_value(differences: Floats) -> float:
    """The two-sided p of a mean of zero, for differences that are not all alike."""
    t = float(differences.mean()) / standard_error(differences)
    return 2 * float(stdtr(len(differences) - 1, -abs(t)))


def cases_to_show(differences: Floats, alpha: float) -> int | None:
    """How many cases find a difference of this mean and spread four times in five. None if there is no difference."""
    mean = abs(float(differences.mean()))
    if mean < _ROUNDING:
        return None
    noise = (float(differences.std(ddof=1)) / mean) ** 2
    cases = max(FEWEST_CASES, math.ceil(noise * (ndtri(1 - alpha / 2) + ndtri(POWER)) ** 2))
    while cases < noise * (stdtrit(cases - 1, 1 - alpha / 2) + stdtrit(cases - 1, POWER)) ** 2:
        cases += 1 + cases // 1000
    return cases
