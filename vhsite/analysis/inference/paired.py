"""Tests a family of paired differences, and words each result no more strongly than it allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from vhsite.analysis.frames import RunFrames, ScoreGrid
from vhsite.analysis.inference import stats
from vhsite.analysis.inference.stats import Estimate, Floats
from vhsite.errors import UsageError

Finding = Literal["difference", "consistent", "inconclusive", "too_few"]
TIE = 0.001
"""A difference under this share of the scale is a tie."""


@dataclass(frozen=True)
class Side:
    """One side of a comparison. Each array has an entry per case."""

    name: str
    means: Floats
    planned: Floats
    counted: Floats
    partial: Floats

    @staticmethod
    def of(name: str, grid: ScoreGrid, condition_ids: Sequence[str], rows: Sequence[int] | slice = slice(None)) -> Side:
        """The average of some conditions. A case has a value only if each of them has one."""
        columns = [grid.column[condition] for condition in condition_ids]
        means, planned, counted, partial = (
            values[:, columns][rows] for values in (grid.means, grid.planned, grid.counted, grid.partial)
        )
        everywhere = planned.all(axis=1)
        return Side(
            name, means.mean(axis=1), planned.sum(axis=1) * everywhere, counted.sum(axis=1), partial.sum(axis=1)
        )


@dataclass(frozen=True)
class Contrast:
    """A question: is `first` higher than `second`?"""

    label: str
    first: Side
    second: Side
    interaction_of: tuple[str, str] | None = None
    """The two factors, where the sides are the diagonals of their square. The difference is then doubled."""


@dataclass(frozen=True)
class Comparison:
    label: str
    first: str
    second: str
    difference: Estimate
    """`first - second`, over the cases that both have a value for."""
    wins: int
    ties: int
    losses: int
    partial: int
    """Cells with a partial score that went into it."""
    p_value: float | None
    p_corrected: float | None
    finding: Finding = "too_few"
    """`difference` needs both the corrected test and an interval clear of zero; `consistent` has the test alone."""
    sentence: str = ""


def scale(frames: RunFrames, metric: str) -> float:
    maximum = frames.maximum_of(metric)
    if maximum is None:
        raise UsageError(f"'{metric}' has no fixed scale, so it cannot be tested. Use a score or one of its parts.")
    return maximum


def compare(contrasts: Sequence[Contrast], maximum: float, *, digits: int, simulated: bool) -> list[Comparison]:
    """One family. A contrast whose sides have no planned case in common is no question, and is left out."""
    asked = [contrast for contrast in contrasts if (contrast.first.planned * contrast.second.planned).any()]
    measured = [_measure(contrast, maximum) for contrast in asked]
    p_values = [result.p_value for result in measured if result.p_value is not None]
    corrected = iter(stats.holm(p_values))
    results = []
    for contrast, result in zip(asked, measured, strict=True):
        if result.p_value is not None:
            result = replace(result, p_corrected=next(corrected))
            result = replace(result, finding=_finding(result, len(p_values)))
        sentence = _claim(contrast, result, max(1, len(p_values)), digits) + _gaps(result)
        results.append(replace(result, sentence=f"Simulated: {sentence}" if simulated else sentence))
    return results


def _measure(contrast: Contrast, maximum: float) -> Comparison:
    first, second = contrast.first, contrast.second
    both = ~np.isnan(first.means - second.means)
    factor = 2 if contrast.interaction_of else 1
    a, b = factor * first.means[both], factor * second.means[both]
    low, high = stats.difference_interval(a, b, factor * maximum) if len(a) > 1 else (None, None)
    differences = np.where(np.abs(a - b) < TIE * maximum, 0, a - b)
    cells = int((first.counted + second.counted)[both].sum())
    planned = int((first.planned + second.planned)[first.planned * second.planned > 0].sum())
    return Comparison(
        label=contrast.label,
        first=first.name,
        second=second.name,
        difference=Estimate(float((a - b).mean()) if len(a) else None, low, high, len(a), cells, planned),
        wins=int((differences > 0).sum()),
        ties=int((differences == 0).sum()),
        losses=int((differences < 0).sum()),
        partial=int((first.partial + second.partial)[both].sum()),
        p_value=stats.sign_flip_p(differences) if len(a) else None,
        p_corrected=None,
    )


def _finding(result: Comparison, family: int) -> Finding:
    low, high = result.difference.low, result.difference.high
    if result.p_corrected is not None and result.p_corrected <= stats.ALPHA and low is not None and high is not None:
        return "difference" if low > 0 or high < 0 else "consistent"
    return "too_few" if result.difference.cases < stats.cases_needed(family) else "inconclusive"


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _claim(contrast: Contrast, result: Comparison, family: int, digits: int) -> str:
    difference, factors = result.difference, contrast.interaction_of
    question = f"whether {factors[0]} and {factors[1]} interact" if factors else ""
    question = question or f"whether {result.first} and {result.second} differ"
    if difference.mean is None or result.p_corrected is None:
        return f"No case has a score on both sides, so nothing shows {question}."
    cases, mean = counted(difference.cases, "case"), stats.figure(difference.mean, digits, signed=True)
    if result.finding == "too_few":
        among = f" with {family} comparisons" if family > 1 else ""
        return (
            f"Too few cases to conclude {question}: the difference seen is {mean} on {cases}, "
            f"and{among} it takes at least {stats.cases_needed(family)}."
        )
    p = p_text(result.p_corrected)
    figures = (
        f"mean difference {mean}, 95% interval {difference.interval_text(digits, signed=True)}; "
        f"corrected p {'< 0.001' if p[0] == '<' else '= ' + p}"
    )
    if result.finding == "inconclusive":
        return f"These {cases} do not show {question} ({figures})."
    up = difference.mean > 0
    claim = f"{result.first} scores {'higher' if up else 'lower'} than {result.second}"
    if factors:
        claim = f"The effect of {factors[0]} is {'higher' if up else 'lower'} with {factors[1]} than without"
    if result.finding == "difference":
        return f"{claim} over {cases} ({figures})."
    return (
        f"{claim} on {result.wins if up else result.losses} of {cases}, beyond what chance explains, "
        f"but a rare case unlike these could still cancel the mean ({figures})."
    )


def _gaps(result: Comparison) -> str:
    difference = result.difference
    if difference.mean is None or (difference.cells == difference.planned and not result.partial):
        return ""
    partial = f", {result.partial} of them partial" if result.partial else ""
    return f" It rests on {difference.cells} of {difference.planned} cells{partial}."
