"""Decides whether a later run or checkpoint has regressed, and lists the cases that fell, with their new losses."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from vhsite.analysis import checkpoints
from vhsite.analysis.changes import between, matched_conditions
from vhsite.analysis.frames import RunFrames, grouped
from vhsite.analysis.inference import TIE
from vhsite.analysis.ranking import median_replicate, series
from vhsite.errors import UsageError
from vhsite.prose import counted, listed
from vhsite.store.cells import Cell
from vhsite.store.experiment import Condition
from vhsite.store.rows import cell_status
from vhsite.store.scores import Loss, Score, value_of

_GROWN = 2
"""A loss that costs this many times what it did is new."""
_MOST_LOSSES = 3
_Results = dict[str, list[tuple[Cell, Score]]]
"""One condition's scored replicates, by the case's name."""


@dataclass(frozen=True)
class Fall:
    """A case whose mean over replicates fell."""

    case: str
    condition: str
    before: float
    after: float
    change: float
    new_losses: list[str]
    """Of its median replicate, the costliest first."""
    link: str


@dataclass(frozen=True)
class Regression:
    worse: list[str]
    """A sentence for each comparison that shows the later side to be worse."""
    lacking: list[str]
    """A sentence for each condition that lacks results which the earlier side had."""
    untested: list[str]
    """A sentence for each comparison that has too few cases to show anything."""
    fell: list[Fall]
    """The largest fall first."""

    @property
    def failed(self) -> bool:
        return bool(self.worse or self.lacking)


def find(before: RunFrames, after: RunFrames, metric: str, skipped: Collection[str] = ()) -> Regression:
    """Hold a later run against an earlier one. Given one run twice, hold each newest checkpoint against the last."""
    if before is after:
        after.top_of(metric)
        ends = [curve.points[-2:] for curve in checkpoints.curves(after, metric) if curve.points[1:]]
        if not ends:
            raise UsageError("--fail-on-regression needs two runs, or one that has checkpoints at two steps.")
        pairs, gone = [(old.condition, new.condition) for old, new in ends], []
        tested = [new.change for _, new in ends if new.change]
    else:
        pairs, tested = (
            matched_conditions(before, after),
            between(before, after, metric, skip_cases=skipped).comparisons,
        )
        paired = {old.id for old, _ in pairs}
        # A later run need not hold the old steps of a series that it carries on.
        paired |= {old.id for own in series(before.conditions).values() if own[-1].id in paired for old in own}
        gone = [condition.name for condition in before.conditions if condition.id not in paired]
    lacking = [f"'{after.run.id}' has no condition '{name}', which '{before.run.id}' had." for name in gone]
    fell: list[Fall] = []
    for old, new in pairs:
        earlier = {case: own for case, own in _results(before, old, metric).items() if case not in skipped}
        later = _results(after, new, metric)
        if short := [case for case, own in earlier.items() if _whole(later.get(case, [])) < _whole(own)]:
            had = f"'{old.name}' had" if before is after else f"'{before.run.id}' had"
            lacking.append(
                f"'{new.name}' lacks results that {had}, on {counted(len(short), 'case')}: {listed(short, 8)}."
            )
        fell += _falls(after, metric, new, earlier, later)
    return Regression(
        worse=[found.sentence for found in tested if found.direction < 0],
        lacking=lacking,
        untested=[found.sentence for found in tested if found.finding == "too_few"],
        fell=sorted(fell, key=lambda fall: round(fall.change, 9)),
    )


def _results(frames: RunFrames, condition: Condition, metric: str) -> _Results:
    cells = (
        cell for cell in frames.records_of[condition.id] if value_of(frames.scores.get(cell.key), metric) is not None
    )
    return grouped((frames.run.cases[cell.key.case].name, (cell, frames.scores[cell.key])) for cell in cells)


def _whole(results: Sequence[tuple[Cell, Score]]) -> int:
    """How many are results: the zero of a page that is missing is none, nor is a partial score."""
    return sum(cell.status != "missing" and not score.partial for cell, score in results)


def _falls(frames: RunFrames, metric: str, new: Condition, earlier: _Results, later: _Results) -> Iterator[Fall]:
    for case in (case for case in earlier if case in later):
        was, now = (sum(value_of(s, metric) or 0 for _, s in own) / len(own) for own in (earlier[case], later[case]))
        median = median_replicate(later[case], metric)
        if median and was - now >= TIE * frames.top_of(metric):
            cell = median[1]
            losses = _new_losses(cell, frames.scores[cell.key], [old for _, old in earlier[case]], metric)
            yield Fall(case, new.name, was, now, now - was, losses, cell.key.link(frames.run.id))


def _new_losses(cell: Cell, score: Score, earlier: Sequence[Score], metric: str) -> list[str]:
    if score.fault or cell.final is None:
        return [f"{cell_status(cell, score)}: {cell.reason or ' '.join(score.notes[:1])}".strip(": ")]
    kinds = {finding.kind for old in earlier for finding in old.hacks}
    hacks = [f"{score.verdict}: {finding.message}" for finding in score.hacks if finding.kind not in kinds]
    # A metric without losses of its own is explained by those of the first measure that has them.
    explained = metric if any(loss.metric == metric for loss in score.losses) else None
    explained = explained or next((loss.metric for loss in score.losses), None)
    known = [loss for old in earlier for loss in old.losses]
    new = [loss for loss in score.losses if loss.metric == explained and not any(_same(loss, old) for old in known)]
    return [*hacks[:1], *(loss.message for loss in new)][:_MOST_LOSSES]


def _same(new: Loss, old: Loss) -> bool:
    """Whether a loss was there before: of that kind, in that place, and about as costly."""
    if (new.metric, new.kind) != (old.metric, old.kind) or new.amount >= _GROWN * old.amount:
        return False
    for here, there in ((new.expected_bbox, old.expected_bbox), (new.actual_bbox, old.actual_bbox)):
        if here and there:
            return here == there or here.overlap(there) > 0
    return True
