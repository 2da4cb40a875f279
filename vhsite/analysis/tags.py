"""Results split by the tags of the cases, such as family or language."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.analysis.comparisons import ordered
from vhsite.analysis.frames import RunFrames, grouped, remembered
from vhsite.analysis.inference import Estimate
from vhsite.store.experiment import Condition

UNTAGGED = "(untagged)"


@dataclass(frozen=True)
class TagResult:
    tag: str
    value: str
    condition: Condition
    estimate: Estimate


@remembered
def by_tag(frames: RunFrames, metric: str | None = None) -> list[TagResult]:
    """For each tag that parts the cases into groups, at least one of them of two or more. Nothing is tested."""
    metric = metric or frames.headline
    if frames.evaluation is None:
        return []
    cases, found = frames.run.cases.values(), []
    for tag in sorted({tag for case in cases for tag in case.tags}):
        groups = grouped((case.tags.get(tag, UNTAGGED), row) for row, case in enumerate(cases))
        if 1 < len(groups) < len(cases):
            found += [
                TagResult(tag, value, condition, frames.grid(metric).estimate(condition, rows))
                for value, rows in sorted(groups.items())
                for condition in ordered(frames, metric)
            ]
    return found
