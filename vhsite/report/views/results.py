"""How a cell came out, and the labels that say so."""

from __future__ import annotations

from typing import Literal, NamedTuple

from vhsite.report import formats
from vhsite.report.views.parts import Flag, flag
from vhsite.store.base import CellKey, Usage
from vhsite.store.cells import Cell
from vhsite.store.history.endings import reason_of
from vhsite.store.rows import cell_status
from vhsite.store.scores import Score

State = Literal["scored", "partial", "failed", "unavailable"]


class CellResult(NamedTuple):
    cell: Cell
    score: Score | None
    state: State
    label: str
    """A word or two for any state but `scored`."""
    reason: str | None

    @property
    def key(self) -> CellKey:
        return self.cell.key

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
    reason = reason_of(cell) or (score.unavailable if score else "This cell has not been evaluated.")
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
    return CellResult(cell, score, state, label, reason)


def score_warnings(score: Score | None) -> list[Flag]:
    """The labels for a score that is partial, or that the audit doubts."""
    if score is None:
        return []
    marks = [flag("partial")] if score.partial else []
    return marks + ([flag(score.verdict)] if score.verdict and score.verdict != "clean" else [])


def severity_flag(severity: str) -> Flag:
    return flag("advice" if severity == "info" else severity, severity)


def cost_text(usage: Usage) -> str:
    """What some calls cost, with "at least" where the true figure may be higher."""
    if usage.cost_usd is None:
        return "price unknown"
    return f"at least {formats.money(usage.cost_usd)}" if usage.partial else formats.money(usage.cost_usd)
