"""How the agents used their tools, and how well the tools served them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from vhsite.analysis.frames import RunFrames, grouped, remembered
from vhsite.analysis.inference import TIE
from vhsite.store.cells import Cell, ToolCall
from vhsite.store.experiment import Condition
from vhsite.store.scores import value_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ToolStatistics:
    """One tool in one condition. Each count after `errors` follows its own denominator."""

    condition: Condition
    tool: str
    calls: int
    per_cell: float
    """Over the cells that ran an epoch."""
    per_epoch: float
    errors: int
    searches: int
    """Calls that report how many things they found."""
    non_empty: int
    observations: int
    admitted: int
    stale: int
    repeats: int
    """Calls that repeat an earlier one: the same arguments, inputs and answerer."""
    same_result: int
    followed: int
    """Rejected epochs in which it found something, where that epoch and the next have whole scores."""
    improved: int


@remembered
def usage(frames: RunFrames, metric: str | None = None) -> list[ToolStatistics]:
    """A tool that was offered and never called is listed with no calls."""
    return [use for one in frames.conditions for use in _usage(frames, one, metric or frames.headline)]


def _usage(frames: RunFrames, condition: Condition, metric: str) -> Iterator[ToolStatistics]:
    cells = [cell for cell in frames.records_of[condition.id] if cell.epochs]
    epochs = [epoch for cell in cells for epoch in cell.epochs]
    by_tool = grouped((call.name, call) for epoch in epochs for call in epoch.tool_calls)
    sequels = grouped(sequel for cell in cells for sequel in _sequels(frames, cell, metric))
    for tool in dict.fromkeys([*condition.tools, *condition.native_tools, *sorted(by_tool)]) if cells else ():
        calls = by_tool.get(tool, [])
        sound = [call for call in calls if not call.is_error]
        seen, repeats = [call.observation for call in calls if call.observation], _repeats(sound)
        yield ToolStatistics(
            condition=condition,
            tool=tool,
            calls=len(calls),
            per_cell=len(calls) / len(cells),
            per_epoch=len(calls) / len(epochs),
            errors=len(calls) - len(sound),
            searches=sum(call.found is not None for call in sound),
            non_empty=sum(bool(call.found) for call in sound),
            observations=len(seen),
            admitted=sum(one.admission == "admitted" for one in seen),
            stale=sum(one.stale for one in seen),
            repeats=len(repeats),
            same_result=sum(repeats),
            followed=len(sequels.get(tool, [])),
            improved=sum(sequels.get(tool, [])),
        )


def _repeats(calls: list[ToolCall]) -> list[bool]:
    """For each call that repeats an earlier one, whether it had the same result as the first."""
    results = grouped(
        (json.dumps([call.arguments, seen.inputs, seen.answered_by], sort_keys=True), call.result)
        for call in calls
        if (seen := call.observation) and seen.inputs
    )
    return [result == first for first, *later in results.values() for result in later]


def _sequels(frames: RunFrames, cell: Cell, metric: str) -> Iterator[tuple[str, bool]]:
    """Each tool that found something in a rejected epoch, and whether the next epoch scored higher."""
    for epoch, following in pairwise(cell.epochs):
        scores = frames.score_of(cell, epoch), frames.score_of(cell, following)
        before, after = (None if score and score.partial else value_of(score, metric) for score in scores)
        if epoch.gate and epoch.gate.verdict == "rejected" and before is not None and after is not None:
            for tool in {call.name for call in epoch.tool_calls if call.found and not call.is_error}:
                yield tool, after - before >= TIE * (frames.maximum_of(metric) or 0)


def calls_by(frames: RunFrames, column: str) -> pd.DataFrame:
    """Calls, with a row for each condition and value of `column` (`case` or `epoch`), and a column for each tool."""
    return frames.tool_calls.groupby(["condition", column, "tool"]).size().unstack(fill_value=0)
