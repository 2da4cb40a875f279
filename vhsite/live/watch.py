"""Reads a run, whoever is writing it, into what the watch page shows."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vhsite.live.forms import for_the_page
from vhsite.live.launcher import Launch
from vhsite.report.scales import Scale, Scales
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell, Epoch, ToolCall
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.files import DamagedRun
from vhsite.store.history import events
from vhsite.store.history.endings import INTERRUPTED
from vhsite.store.history.spending import Spending
from vhsite.store.reader import Run
from vhsite.store.rows import cell_status
from vhsite.store.scores import Score
from vhsite.store.writer import is_being_written

EVENTS_SHOWN = 40
State = Literal["under way", "stopped", "finished"]


@dataclass(frozen=True)
class WatchedCell:
    key: CellKey
    condition: Condition
    status: str
    reason: str
    epochs: list[tuple[Epoch, str]]
    """Each with its caption."""
    events: list[tuple[events.Event, str]]
    """Newest first, each with its details in words."""
    score: Score | None


@dataclass(frozen=True)
class Watched:
    run_id: str
    name: str
    simulated: bool
    state: State
    stage: str
    can_stop: bool
    errors: list[str]
    cautions: list[str]
    cells: list[WatchedCell] = field(default_factory=list)
    """Empty until the run exists."""
    scales: Scales | None = None
    case: CaseRecord | None = None
    spending: Spending | None = None


def state_of(path: Path, launch: Launch | None) -> State:
    """From the store, so that it is true after a restart, or after the command line has resumed the run."""
    if (launch and not launch.ended) or is_being_written(path):
        return "under way"
    if not path.is_dir():
        return "stopped"
    run = Run(path)
    headline = run.headline()
    return "finished" if headline and all(map(headline.is_whole, run.record.cells)) else "stopped"


def watch(path: Path, launch: Launch | None) -> Watched:
    """`launch` is this server's latest command for the run. There must be a launch or a run."""
    state = state_of(path, launch)  # Read first, so that a run that has ended is never shown half done.
    can_stop = launch is not None and not launch.ended and not launch.stopping
    errors, cautions = _said(launch, state)
    if not path.is_dir():
        form = launch.form if launch else None
        name, simulated = (form.case_name, bool(form.simulated)) if form else (path.name, False)
        stage = _stage(launch) if state == "under way" else "The run ended before it began. Nothing was spent."
        return Watched(path.name, name, simulated, state, stage, can_stop, errors, cautions)
    run = Run(path)
    case, headline, spending = run.cases[run.record.cases[0]], run.headline(), run.spending()
    scores = headline.scores if headline else []
    scales = Scales(headline.record if headline else None, scores)
    cells = [_cell(run, key, scores, scales.headline, state) for key in run.record.cells]
    return Watched(
        run_id=run.id,
        name=run.record.experiment.title if run.record.experiment.name == "live" else case.name,
        simulated=run.record.simulated,
        state=state,
        stage=_stage(launch) if state == "under way" else state.capitalize(),
        can_stop=can_stop,
        errors=[error for error in errors if not any(cell.reason and cell.reason in error for cell in cells)],
        cautions=[*cautions, *(for_the_page(doubt.sentence) for doubt in case.doubts)],
        cells=cells,
        scales=scales,
        case=case,
        spending=spending if spending.calls and not run.record.simulated else None,
    )


def _stage(launch: Launch | None) -> str:
    if launch is None or launch.ended:
        return "Another command is writing this run"
    if launch.stopping:
        return "Stopping"
    progress = [line for line in launch.log if line.rpartition(": ")[2].replace("/", "").isdecimal()]
    return progress[-1].replace("/", " of ") if progress else "Starting"


def _said(launch: Launch | None, state: State) -> tuple[list[str], list[str]]:
    """The command's error, unless the run has since gone on, and its warnings."""
    log = list(launch.log) if launch else []
    start = next((number for number, line in enumerate(log) if line.startswith(("Error:", "Traceback"))), len(log))
    warnings = [for_the_page(line) for line in log[:start] if line.startswith("Warning:")]
    error = for_the_page("\n".join(log[start:]))
    return [error] if error and state == "stopped" else [], warnings


def _cell(run: Run, key: CellKey, scores: list[Score], headline: Scale, state: State) -> WatchedCell:
    cell, own = run.cell(key), {score.epoch: score for score in scores if score.cell == key}
    final = next((score for score in own.values() if score.final and score.score is not None), None)
    status, reason = _status(cell, final, state)
    return WatchedCell(
        key=key,
        condition=run.record.experiment.condition(key.condition),
        status=status,
        reason=for_the_page(reason or ""),
        epochs=[(epoch, _caption(epoch, own.get(epoch.number), headline, state)) for epoch in cell.epochs],
        events=[(event, _details(event)) for event in _events(run, key)],
        score=final,
    )


def _status(cell: Cell, score: Score | None, state: State) -> tuple[str, str | None]:
    if cell.status == "pending":
        return "waiting" if state == "under way" else "not started", None
    if cell.status == "running":  # A command that was killed could not say so.
        return ("running", None) if state == "under way" else ("stopped", INTERRUPTED)
    return cell_status(cell, score).replace("_", " "), cell.reason


def _caption(epoch: Epoch, score: Score | None, headline: Scale, state: State) -> str:
    words = [epoch.label or f"Epoch {epoch.number}"]
    if epoch.gate and epoch.gate.verdict != "error":
        words.append(epoch.gate.verdict)
    elif epoch.gate:
        words.append("at the gate" if state == "under way" else "not checked")
    if headline.of(score) is not None:
        words.append(f"{headline.in_sentence} {headline.shown(score)}")
    return " · ".join(words)


def _events(run: Run, key: CellKey) -> list[events.Event]:
    try:
        return run.events(key)[::-1][:EVENTS_SHOWN]
    except DamagedRun:  # the cell was moved into place between two reads
        return run.events(key)[::-1][:EVENTS_SHOWN]


def _details(event: events.Event) -> str:
    words = [f"epoch {event.epoch}"] if event.epoch else []
    match event.details:
        case events.ModelCalled(model=model, outcome=outcome, error=error):
            tokens = event.usage.output_tokens if event.usage else 0
            words += [model, error or outcome.replace("_", " "), f"{tokens:,} output tokens"]
        case ToolCall(name=name, is_error=failed):
            words.append(f"{name} failed" if failed else name)
        case events.GateAnswered(verdict=verdict, issues=issues):
            words.append(f"{verdict}, issues: {issues}" if issues else verdict)
        case events.EpochEnded(ended=ended) if ended != "natural":
            words.append(ended.replace("_", " "))
        case events.GateFailed(error=text) | events.AttemptAbandoned(reason=text) | events.CellEnded(status=text):
            words.append(for_the_page(text))
    return " · ".join(words)


def render_of(run: Run, cell_number: int, epoch_number: int) -> Path | None:
    """An epoch's picture. Nothing else of a run is served, least of all a candidate's own files."""
    if 0 <= cell_number < len(run.record.cells):
        key = run.record.cells[cell_number]
        for epoch in run.cell(key).epochs:
            if epoch.number == epoch_number:
                return run.render_path(key, epoch)
    return None
