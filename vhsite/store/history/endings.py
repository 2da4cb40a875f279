"""Every way in which a cell ends: whose fault it is, the status that follows, and the words for it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from vhsite.store.cells import Cell, CellStatus, Ending

Fault = Literal[
    "model",  # the cell is finished, and scored as it stands
    "provider",  # or our own machine: the cell is unfinished, and resuming tries again
    "settings",  # the cell is unfinished until the user changes something
]
Interruption = Literal["failure", "refused_settings", "cap"]
"""Why an epoch could not be finished."""

NO_ARTIFACT = "The epoch left no artifact."
INTERRUPTED = "The run was interrupted."


class EndingRule(NamedTuple):
    fault: Fault | None
    status: CellStatus
    """Of a cell with no artifact."""
    reason: str = NO_ARTIFACT
    """Why there is none, unless the controller or the error says."""
    kept_status: CellStatus = "ok"
    """Of a cell whose result is this epoch's artifact."""
    kept_reason: str | None = None


ENDINGS: dict[Ending | Interruption | Literal["reply_timeout"], EndingRule] = {
    "natural": EndingRule(None, "missing"),
    "unknown": EndingRule(None, "missing"),
    "cut_off": EndingRule(
        "model",
        "truncated",
        "The reply was cut off before it held anything usable.",
        kept_status="truncated",
        kept_reason="The reply was cut off.",
    ),
    "reply_timeout": EndingRule(
        "model",
        "timeout",
        "Time ran out before the reply held anything usable.",
        kept_status="truncated",
        kept_reason="The reply was cut off when its time (limits.seconds) ran out.",
    ),
    "timeout": EndingRule(
        "model",
        "timeout",
        "Time ran out before there was any artifact.",
        kept_reason="Time (limits.seconds) ran out, and the work was scored as it stood.",
    ),
    "turn_limit": EndingRule(
        "model",
        "missing",
        "The turn limit was reached before there was any artifact.",
        kept_reason="The turns (limits.turns) or the context ran out, and the work was scored as it stood.",
    ),
    "cost_limit": EndingRule(
        "model",
        "missing",
        "The cell's cost limit was reached before there was any artifact.",
        kept_reason="The cell's money (limits.cost_usd) ran out, and the work was scored as it stood.",
    ),
    "empty": EndingRule("model", "empty", "The model's reply was empty.", kept_reason="The last reply was empty."),
    "refused": EndingRule("model", "refused", "The model refused.", kept_reason="The model refused to go on."),
    "error": EndingRule("model", "missing", kept_reason="The program failed, and its work was scored as it stood."),
    "failure": EndingRule("provider", "infrastructure_failure"),
    "refused_settings": EndingRule("settings", "stopped"),
    "cap": EndingRule("settings", "stopped"),
}


def conclusion(cell: Cell, *, single_reply: bool = False) -> tuple[CellStatus, str | None]:
    """The status and the reason of a cell whose last epoch is over. `single_reply`: its artifact is one reply."""
    epoch = cell.final or cell.epochs[-1]
    rule = ENDINGS["reply_timeout" if single_reply and epoch.ended == "timeout" else epoch.ended]
    if epoch.artifact:
        return rule.kept_status, cell.epochs[-1].stuck or rule.kept_reason
    own_words = epoch.unavailable if epoch.unavailable != NO_ARTIFACT else None
    return rule.status, " ".join(dict.fromkeys([own_words or rule.reason, *epoch.notes]))


def ending_of(cell: Cell) -> Ending | None:
    """How the epoch that is the cell's result ended. None while the cell is unfinished."""
    return (cell.final or cell.epochs[-1]).ended if cell.finished and cell.epochs else None


def fault_of(cell: Cell) -> Fault | None:
    """None when nothing went wrong, or nothing has yet."""
    if ended := ending_of(cell):
        return ENDINGS[ended].fault if cell.final else "model"
    if cell.reason == INTERRUPTED:
        return None
    return next((rule.fault for rule in ENDINGS.values() if rule.status == cell.status), None)
