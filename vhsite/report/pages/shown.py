"""A run as templates see it: scrubbed records, their order, and the labels that say how each cell came out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import urlencode

from vhsite.analysis.ranking import in_order, median_replicate
from vhsite.prose import counted
from vhsite.report import formats
from vhsite.report.privacy import PublicEvaluation, PublicRun
from vhsite.report.scales import HeatRange, Scale, Scales
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell
from vhsite.store.experiment import Condition
from vhsite.store.rows import cell_status
from vhsite.store.scores import Score

T = TypeVar("T")
State = Literal["scored", "partial", "failed", "unavailable"]


class Flag(NamedTuple):
    """A short label in a box."""

    text: str
    style: str = "tag"


def flag(text: str, style: str = "") -> Flag:
    """A coloured label. Its style is its text unless another is given."""
    return Flag(text, f"flag {style or text}")


class CellResult(NamedTuple):
    cell: Cell
    score: Score | None
    state: State
    label: str
    """A word or two for any state but `scored`."""
    reason: str

    @property
    def passed(self) -> bool:
        return bool(self.score and self.score.passed)

    @property
    def warnings(self) -> list[Flag]:
        """The labels of all that is wrong with it."""
        own = [flag(self.label, self.state)] if self.label else []
        return own + [mark for mark in score_warnings(self.score) if mark not in own]

    @property
    def flags(self) -> list[Flag]:
        return self.warnings + ([flag("passed")] if self.passed else [])


def result_of(cell: Cell, score: Score | None, *, damaged: bool = False) -> CellResult:
    status = cell_status(cell, score)
    reason = cell.reason or (score.unavailable if score else "This cell has not been evaluated.")
    state: State
    if damaged:
        state, label = "unavailable", "damaged"
    elif status == "infrastructure_failure":
        state, label = "unavailable", "our failure"
    elif not cell.finished:
        state, label = "unavailable", formats.words(status)
    elif status != "ok":
        state, label = "failed", formats.words(status)
    elif score is None:
        state, label = "unavailable", "not scored"
    elif score.score is None:
        state, label = "unavailable", "unavailable"
    elif score.partial:
        state, label = "partial", "partial"
    else:
        state, label = "scored", ""
    return CellResult(cell, score, state, label, formats.fact(reason))


def typical(replicates: Sequence[CellResult], metric: str) -> CellResult:
    """The replicate to picture: the median one, or the first if none has a score."""
    median = median_replicate(((result.cell, result.score) for result in replicates), metric)
    return next(result for result in replicates if median is None or result.cell is median[1])


def score_warnings(score: Score | None) -> list[Flag]:
    """The labels for a score that is partial, or that the audit doubts."""
    if score is None:
        return []
    marks = [flag("partial")] if score.partial else []
    return marks + ([flag(score.verdict)] if score.verdict and score.verdict != "clean" else [])


class ShownRun:
    """Holds only what `PublicRun` handed out, and no way back to it, to the run's folder or to its secrets.

    Cases run down as planned. Conditions run across by rank, with baselines and controls last.
    """

    def __init__(self, run: PublicRun, evaluation: PublicEvaluation | None) -> None:
        self.id, self.record, self.cases, self.condition = run.id, run.record, run.cases, run.conditions
        self.title = run.record.experiment.title or run.id
        self.withheld, self.seal = run.withheld, run.seal
        self.evaluation_id = evaluation.id if evaluation else ""
        self.evaluation = record = evaluation.record if evaluation else None
        self.contract = record.contract if record else None
        self.contract_id = record.contract.id if record else ""
        self.scores = evaluation.final_scores if evaluation else {}
        self.epoch_scores = evaluation.epoch_scores if evaluation else {}
        self.results = {
            cell.key: result_of(cell, self.scores.get(cell.key), damaged=cell.key in run.damaged)
            for cell in run.cells()
        }
        self.unfinished = sum(not cell.finished and cell.key not in run.damaged for cell in run.cells())
        self.simulated = (
            run.record.simulated or bool(record and record.simulated) or any(cell.simulated for cell in run.cells())
        )
        self.scales = Scales(record, self.scores.values())
        self.audited = self.scales.audited
        self._heat = self.heat(self.scales.headline)
        planned = {key.condition for key in self.results}
        entered = [condition for condition in run.conditions.values() if condition.id in planned]
        self.conditions = in_order(entered, self._values(self.scales.headline))
        self.comparable = record is not None and len(self.conditions) > 1
        self.repeated = {key.condition for key in self.results if key.replicate > 1}
        self._lay_out()
        self.ballots = {case: keys for case in self.cases if (keys := self._rivals(case))}
        """The cells of each case that can be voted on."""

    @property
    def size(self) -> str:
        parts = {"case": self.cases, "condition": self.conditions, "cell": self.results}
        return " · ".join(counted(len(part), noun) for noun, part in parts.items())

    def _lay_out(self) -> None:
        """Group the cells in the matrix's order, and find what stands before and after each."""
        columns = {condition.id: index for index, condition in enumerate(self.conditions)}
        rows = {case: index for index, case in enumerate(self.cases)}
        self.of_case: dict[str, list[CellKey]] = {case: [] for case in self.cases}
        self.replicates: dict[tuple[str, str], list[CellKey]] = {}
        down: dict[tuple[str, int], list[CellKey]] = {}
        for key in sorted(self.results, key=lambda key: (rows[key.case], columns[key.condition], key.replicate)):
            self.of_case[key.case].append(key)
            self.replicates.setdefault((key.case, key.condition), []).append(key)
            down.setdefault((key.condition, key.replicate), []).append(key)
        self.across = _adjacent(self.of_case.values())
        self.down = _adjacent(down.values())
        self.beside_case = _adjacent([list(self.cases)])

    def _rivals(self, case_id: str) -> list[CellKey]:
        """The finished cells of a case of one picture, controls aside, if two conditions drew it differently."""
        if len(self.cases[case_id].pictures) != 1 or self.cases[case_id].text:
            return []
        cells = (self.results[key].cell for key in self.of_case[case_id])
        drawn = {
            cell.key: final.pictures[0].sha256
            for cell in cells
            if cell.finished and (final := cell.final) and final.pictures
            if self.condition[cell.key.condition].role != "control"
        }
        return list(drawn) if len({key.condition for key in drawn}) > 1 and len(set(drawn.values())) > 1 else []

    def _values(self, scale: Scale) -> dict[CellKey, float]:
        return {key: value for key, score in self.scores.items() if (value := scale.of(score)) is not None}

    def heat(self, scale: Scale) -> HeatRange | None:
        """The range of a metric's colours. Controls do not stretch it, unless there is nothing else."""
        values = self._values(scale)
        ranked = [value for key, value in values.items() if self.condition[key.condition].role != "control"]
        return HeatRange.over(ranked or values.values(), scale)

    def colour(self, score: Score | None) -> str:
        """The class that colours a score by its headline."""
        scale = self.scales.headline
        return self._heat.style(scale.of(score), scale) if self._heat else ""

    def name(self, key: CellKey) -> str:
        """A cell's condition, with its replicate where there are several."""
        name = self.condition[key.condition].name
        return f"{name} · r{key.replicate}" if key.condition in self.repeated else name

    def full_name(self, key: CellKey) -> str:
        return f"{self.name(key)} on {self.cases[key.case].name}"

    def tags(self, condition: Condition, *, role: bool = True) -> list[Flag]:
        """The labels that set a condition apart: its role, and an input other than the image."""
        tags = [Flag(condition.role)] if role and condition.role != "treatment" else []
        if condition.input != "image" and not self.imported(condition):
            tags.append(Flag(f"input: {condition.input}", "tag input"))
        return tags

    def imported(self, condition: Condition) -> bool:
        """Whether a condition's work was made elsewhere, so that its input and limits are not known."""
        return self.record.origin == "import" or condition.controller == "import"

    def compare_link(self, first: str, second: str) -> str:
        """The address, from the run's folder, that sets two conditions side by side. Empty for a factor's levels."""
        ids = {condition.name: condition.id for condition in self.conditions}
        if first not in ids or second not in ids:
            return ""
        return f"compare.html?{urlencode({'first': ids[first], 'second': ids[second]})}"


def _adjacent(lines: Iterable[list[T]]) -> dict[T, tuple[T | None, T | None]]:
    """For each item of each line, the one before it and the one after."""
    found: dict[T, tuple[T | None, T | None]] = {}
    for line in lines:
        padded = [None, *line, None]
        found |= {item: (padded[index], padded[index + 2]) for index, item in enumerate(line)}
    return found
