"""Tests a family of paired differences, and words each result no more strongly than it allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vhsite.analysis import inference
from vhsite.analysis.frames import RunFrames, ScoreGrid
from vhsite.analysis.inference import ALPHA, FEWEST_CASES, TIE, Estimate, Floats, Inference, PairedTest, figure
from vhsite.prose import counted
from vhsite.store.experiment import Condition

Conclusion = Literal["difference", "consistent", "inconclusive", "too_few"]
_HOPELESS = 100_000
"""More cases than this are not worth naming."""


@dataclass(frozen=True)
class Side:
    """One side of a comparison. Each array has an entry per case."""

    name: str
    means: Floats
    planned: Floats
    counted: Floats
    partial: Floats

    @staticmethod
    def of(grid: ScoreGrid, *conditions: Condition, name: str = "", rows: Sequence[int] | slice = slice(None)) -> Side:
        """The average of some conditions. A case has a value only if each of them has one."""
        columns = [grid.column[condition.id] for condition in conditions]
        means, planned, counted, partial = (
            values[:, columns][rows] for values in (grid.means, grid.planned, grid.counted, grid.partial)
        )
        name = name or " + ".join(condition.name for condition in conditions)
        return Side(name, means.mean(1), planned.sum(1) * planned.all(1), counted.sum(1), partial.sum(1))


@dataclass(frozen=True)
class Contrast:
    """A question: is `first` higher than `second`?"""

    first: Side
    second: Side
    label: str = ""
    """By default `first - second`."""
    interaction_of: tuple[str, str] | None = None
    """The two factors, where the sides are the diagonals of their square. The difference is then doubled."""

    @property
    def shared(self) -> NDArray[np.bool_]:
        """Which cases have a value on both sides."""
        return ~np.isnan(self.first.means - self.second.means)

    @property
    def differences(self) -> Floats:
        return (2 if self.interaction_of else 1) * (self.first.means - self.second.means)[self.shared]

    def test(self, method: Inference, minimum: float, maximum: float) -> PairedTest:
        factor = 2 if self.interaction_of else 1
        first, second = (factor * (side.means[self.shared] - minimum) for side in (self.first, self.second))
        return method.test(first, second, factor * (maximum - minimum))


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
    p_value: float | None = None
    p_corrected: float | None = None
    finding: Conclusion = "too_few"
    """`consistent` arises only with the cautious interval, when it holds zero though the corrected test passes."""
    sentence: str = ""
    cases_needed: int | None = None
    """Where no difference is shown: about how many cases would show one like that seen."""
    test: str | None = None
    """The test that gave the p-value."""

    @property
    def told_apart(self) -> bool:
        return self.finding in ("difference", "consistent")

    @property
    def direction(self) -> int:
        """1 where the first side is shown to be higher, -1 where it is shown to be lower, and else 0."""
        return int(np.sign(self.difference.mean or 0)) * self.told_apart


def compare(contrasts: Sequence[Contrast], metric: str, *runs: RunFrames) -> list[Comparison]:
    """Test one family, on one run or two. A contrast whose sides have no planned case in common is left out."""
    frames = runs[-1]
    if frames.evaluation is None:
        return []
    minimum, maximum = frames.minimum_of(metric), max(run.top_of(metric) for run in runs)
    asked = [contrast for contrast in contrasts if (contrast.first.planned * contrast.second.planned).any()]
    tests = [one.test(frames.inference, minimum, maximum) if one.shared.any() else None for one in asked]
    p_values = [test.p_value for test in tests if test]
    corrected, family = iter(inference.holm(p_values)), len(p_values)
    marker, results = "Simulated: " * any(run.simulated for run in runs), []
    for contrast, test in zip(asked, tests, strict=True):
        result = _measure(contrast, test, maximum)
        if test:
            result = _judge(result, test, next(corrected), family)
        # There is no formula for the power of the cautious method's test.
        if result.finding == "inconclusive" and frames.inference is inference.STUDENT:
            result = replace(result, cases_needed=inference.t_cases_needed(contrast.differences, ALPHA / family))
        sentence = marker + _claim(contrast, result, family, frames.digits_of(metric)) + _gaps(result)
        results.append(replace(result, sentence=sentence))
    return results


def _measure(contrast: Contrast, test: PairedTest | None, maximum: float) -> Comparison:
    first, second, shared, differences = contrast.first, contrast.second, contrast.shared, contrast.differences
    tied = np.abs(differences) < TIE * maximum
    cells = int((first.counted + second.counted)[shared].sum())
    planned = int((first.planned + second.planned)[first.planned * second.planned > 0].sum())
    return Comparison(
        label=contrast.label or f"{first.name} - {second.name}",
        first=first.name,
        second=second.name,
        difference=inference.summarise(differences, test.limits if test else (None, None), cells, planned),
        wins=int((differences[~tied] > 0).sum()),
        ties=int(tied.sum()),
        losses=int((differences[~tied] < 0).sum()),
        partial=int((first.partial + second.partial)[shared].sum()),
    )


def _judge(result: Comparison, test: PairedTest, p_corrected: float, family: int) -> Comparison:
    """The result with its test and its finding."""
    result = replace(result, p_value=test.p_value, p_corrected=p_corrected, test=test.name)
    low, high = test.limits
    if p_corrected <= ALPHA and low is not None and high is not None:
        return replace(result, finding="difference" if low > 0 or high < 0 else "consistent")
    fewest = inference.sweep_cases_needed(family) if test.exact else FEWEST_CASES
    if result.difference.cases < fewest:
        return replace(result, finding="too_few", cases_needed=fewest)
    return replace(result, finding="inconclusive")


def method_text(method: Inference, means: Sequence[Estimate], results: Sequence[Comparison] = ()) -> str:
    """Sentences that name the intervals which these figures have, and the tests which these results had."""
    figures = [found for found in (*means, *(result.difference for result in results)) if found.mean is not None]
    few, sentences = any(found.cases < method.fewest_cases for found in figures), []
    if any(found.low is not None for found in figures):
        sentences.append(f"Intervals are {method.intervals}.")
        sentences += [f"A mean of fewer than {method.fewest_cases} cases has none."] * few
    elif few:
        sentences.append(f"There are no intervals, which take {method.fewest_cases} cases.")
    where = {
        inference.PAIRED_T: "",
        inference.SIGN_FLIP: f" under {method.fewest_cases} cases",
        inference.SIGN: " where every case is alike",
    }
    if used := [test for test in where if any(result.test == test for result in results)]:
        tests = " and ".join(f"by the {test}{where[test] if used[1:] else ''}" for test in used)
        sentences.append(f"Differences are tested {tests}, corrected by Holm's method.")
    return " ".join(sentences)


def needed_text(result: Comparison) -> str | None:
    """How many cases it would take to show the difference, in a few words."""
    if result.cases_needed is None:
        return None
    if result.finding == "too_few":
        return f"at least {result.cases_needed}"
    if result.cases_needed > _HOPELESS:
        return f"over {_HOPELESS:,}"
    return f"about {round(result.cases_needed, 2 - len(str(result.cases_needed))):,}"


def _claim(contrast: Contrast, result: Comparison, family: int, digits: int) -> str:
    difference, factors = result.difference, contrast.interaction_of
    question = f"whether {result.first} and {result.second} differ"
    if factors:
        question = f"whether {factors[0]} and {factors[1]} interact"
    if difference.mean is None or result.p_corrected is None:
        return f"No case has a score on both sides, so nothing shows {question}."
    cases, mean = counted(difference.cases, "case"), figure(difference.mean, digits, signed=True)
    if result.finding == "too_few":
        among = f" with {family} comparisons" if result.cases_needed != FEWEST_CASES else ""
        return (
            f"Too few cases to conclude {question}: the difference seen is {mean} on {cases}, "
            f"and{among} it takes {needed_text(result)}."
        )
    p = "< 0.001" if result.p_corrected < 0.001 else f"= {result.p_corrected:.3f}"
    figures = f"mean difference {mean}, 95% interval {difference.interval_text(digits, signed=True)}; corrected p {p}"
    if result.finding == "inconclusive":
        sentence = f"These {cases} do not show {question} ({figures})."
        if result.p_value is not None and result.p_value <= ALPHA:
            sentence += f" Taken alone the difference would be significant, but not as one of {family} comparisons."
        if needed := needed_text(result):
            sentence += f" To show a difference of this size would take {needed} cases."
        return sentence
    direction = "higher" if difference.mean > 0 else "lower"
    claim = f"{result.first} scores {direction} than {result.second}"
    if factors:
        claim = f"The effect of {factors[0]} is {direction} with {factors[1]} than without"
    if result.finding == "difference":
        return f"{claim} over {cases} ({figures})."
    return (
        f"{claim} over {cases} on average, by more than chance explains, "
        f"but a rare case unlike these could still cancel the mean ({figures})."
    )


def _gaps(result: Comparison) -> str:
    difference = result.difference
    if difference.mean is None or (difference.cells == difference.planned and not result.partial):
        return ""
    partial = f", {result.partial} of them partial" if result.partial else ""
    return f" It rests on {difference.cells} of {difference.planned} cells{partial}."
