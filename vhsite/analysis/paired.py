"""Tests a family of paired differences, and words each result no more strongly than it allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vhsite.analysis.frames import RunFrames, ScoreGrid
from vhsite.analysis.inference import (
    ALPHA,
    FEWEST_CASES,
    PAIRED_T,
    SIGN,
    SIGN_FLIP,
    STUDENT,
    TIE,
    Estimate,
    Floats,
    Inference,
    PairedTest,
    figure,
    holm,
    summarise,
)
from vhsite.errors import UsageError
from vhsite.prose import counted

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

    @property
    def shared(self) -> NDArray[np.bool_]:
        """Which cases have a value on both sides."""
        return ~np.isnan(self.first.means - self.second.means)

    @property
    def factor(self) -> int:
        return 2 if self.interaction_of else 1

    def values(self) -> tuple[Floats, Floats]:
        """Both sides on their shared cases."""
        return self.factor * self.first.means[self.shared], self.factor * self.second.means[self.shared]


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


def scale(frames: RunFrames, metric: str) -> float:
    maximum = frames.maximum_of(metric)
    if maximum is None:
        raise UsageError(f"'{metric}' has no fixed scale, so it cannot be tested. Use a score or one of its parts.")
    return maximum


def compare(
    contrasts: Sequence[Contrast],
    maximum: float,
    *,
    digits: int,
    simulated: bool,
    inference: Inference = STUDENT,
    minimum: float = 0,
) -> list[Comparison]:
    """Test one family. A contrast whose sides have no planned case in common is no question, and is left out."""
    asked = [contrast for contrast in contrasts if (contrast.first.planned * contrast.second.planned).any()]

    def tested(contrast: Contrast) -> PairedTest:
        first, second = (values - contrast.factor * minimum for values in contrast.values())
        return inference.test(first, second, contrast.factor * (maximum - minimum))

    tests = [tested(contrast) if contrast.shared.any() else None for contrast in asked]
    p_values = [test.p_value for test in tests if test]
    corrected, family = iter(holm(p_values)), len(p_values)
    results = []
    for contrast, test in zip(asked, tests, strict=True):
        result = _measure(contrast, test, maximum)
        if test:
            result = _judge(replace(result, p_corrected=next(corrected)), test, family)
        if result.finding == "inconclusive":
            first, second = contrast.values()
            result = replace(result, cases_needed=inference.cases_to_show(first - second, family))
        sentence = _claim(contrast, result, family, digits) + _gaps(result)
        results.append(replace(result, sentence=f"Simulated: {sentence}" if simulated else sentence))
    return results


def compare_within(frames: RunFrames, contrasts: Sequence[Contrast], metric: str) -> list[Comparison]:
    """Test one family on a metric of one run."""
    return compare(
        contrasts,
        scale(frames, metric),
        digits=frames.digits_of(metric),
        simulated=frames.simulated,
        inference=frames.inference,
        minimum=frames.minimum_of(metric),
    )


def _measure(contrast: Contrast, test: PairedTest | None, maximum: float) -> Comparison:
    first, second, shared = contrast.first, contrast.second, contrast.shared
    differences = np.subtract(*contrast.values())
    tied = np.abs(differences) < TIE * maximum
    cells = int((first.counted + second.counted)[shared].sum())
    planned = int((first.planned + second.planned)[first.planned * second.planned > 0].sum())
    return Comparison(
        label=contrast.label,
        first=first.name,
        second=second.name,
        difference=summarise(differences, test.limits if test else (None, None), cells, planned),
        wins=int((differences[~tied] > 0).sum()),
        ties=int(tied.sum()),
        losses=int((differences[~tied] < 0).sum()),
        partial=int((first.partial + second.partial)[shared].sum()),
        p_value=test.p_value if test else None,
        p_corrected=None,
        test=test.name if test else None,
    )


def _judge(result: Comparison, test: PairedTest, family: int) -> Comparison:
    """Give the result its finding."""
    low, high = test.limits
    if result.p_corrected is not None and result.p_corrected <= ALPHA and low is not None and high is not None:
        return replace(result, finding="difference" if low > 0 or high < 0 else "consistent")
    fewest = test.fewest_cases(family)
    if result.difference.cases < fewest:
        return replace(result, finding="too_few", cases_needed=fewest)
    return replace(result, finding="inconclusive")


def method_text(inference: Inference, means: Sequence[Estimate], results: Sequence[Comparison] = ()) -> str:
    """Sentences that name the intervals which these figures have, and the tests which these results had."""
    figures = [found for found in (*means, *(result.difference for result in results)) if found.mean is not None]
    sentences = []
    if any(found.low is not None for found in figures):
        sentences.append(f"Intervals are {inference.intervals}.")
        if any(found.cases < inference.fewest_cases for found in figures):
            sentences.append(f"A mean of fewer than {inference.fewest_cases} cases has none.")
    elif any(found.cases < inference.fewest_cases for found in figures):
        sentences.append(f"There are no intervals, which take {inference.fewest_cases} cases.")
    where = {PAIRED_T: "", SIGN_FLIP: f" under {inference.fewest_cases} cases", SIGN: " where every case is alike"}
    if used := [test for test in where if any(result.test == test for result in results)]:
        tests = " and ".join(f"by the {test}{where[test] if used[1:] else ''}" for test in used)
        sentences.append(f"Differences are tested {tests}, corrected by Holm's method.")
    return " ".join(sentences)


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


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
        return f"These {cases} do not show {question} ({figures}).{_what_it_would_take(result, family)}"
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


def _what_it_would_take(result: Comparison, family: int) -> str:
    sentence = ""
    if result.p_value is not None and result.p_value <= ALPHA:
        sentence += f" Taken alone the difference would be significant, but not as one of {family} comparisons."
    if needed := needed_text(result):
        sentence += f" To show a difference of this size would take {needed} cases."
    return sentence


def _gaps(result: Comparison) -> str:
    difference = result.difference
    if difference.mean is None or (difference.cells == difference.planned and not result.partial):
        return ""
    partial = f", {result.partial} of them partial" if result.partial else ""
    return f" It rests on {difference.cells} of {difference.planned} cells{partial}."
