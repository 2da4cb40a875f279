"""Reads a run, whoever is writing it, into what the watch page shows."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vhsite.live.forms import SETTINGS, for_the_page
from vhsite.live.launcher import Launch
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell, Epoch, ToolCall
from vhsite.store.experiment import Condition
from vhsite.store.files import DamagedRun
from vhsite.store.history import events
from vhsite.store.history.endings import INTERRUPTED
from vhsite.store.history.spending import Spending
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import RAW, TRUSTED, Score, metrics_of, value_of
from vhsite.store.writer import is_being_written

EVENTS_SHOWN = 40
State = Literal["under way", "stopped", "finished"]


@dataclass(frozen=True)
class ShownFigure:
    label: str
    text: str
    scale: str
    """The most that it can be, or why it has no value."""


@dataclass(frozen=True)
class WatchedEpoch:
    number: int
    drawn: bool
    caption: str


@dataclass(frozen=True)
class WatchedEvent:
    time: str
    kind: str
    details: str


@dataclass(frozen=True)
class WatchedCell:
    number: int
    condition: Condition
    status: str
    reason: str | None
    epochs: list[WatchedEpoch]
    events: list[WatchedEvent]
    """Newest first."""
    score: Score | None
    figures: list[ShownFigure]
    link: str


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
    window: str = ""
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
    cells = [_cell(run, number, headline, state) for number in range(len(run.record.cells))]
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
        window=" · ".join(
            f"{SETTINGS.get(choice.setting, choice.setting).lower()} {choice.value}" for choice in case.choices
        ),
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


def _cell(run: Run, number: int, headline: Evaluation | None, state: State) -> WatchedCell:
    key = run.record.cells[number]
    cell = run.cell(key)
    status, reason = _status(cell, state)
    scores = {score.epoch: score for score in headline.scores if score.cell == key} if headline else {}
    final = next((score for score in scores.values() if score.final and score.score is not None), None)
    return WatchedCell(
        number=number,
        condition=run.record.experiment.condition(key.condition),
        status=status,
        reason=for_the_page(reason) if reason else None,
        epochs=[_epoch(epoch, scores.get(epoch.number), state) for epoch in cell.epochs],
        events=[_event(event) for event in _events(run, key)],
        score=final,
        figures=_figures(final, headline) if final and headline else [],
        link=key.link(run.id),
    )


def _status(cell: Cell, state: State) -> tuple[str, str | None]:
    if cell.status == "pending":
        return "waiting" if state == "under way" else "not started", None
    if cell.status == "running":  # A command that was killed could not say so.
        return ("running", None) if state == "under way" else ("stopped", INTERRUPTED)
    return cell.status.replace("_", " "), cell.reason


def _figures(score: Score, evaluation: Evaluation) -> list[ShownFigure]:
    """The trusted score and the headline measures, such as fidelity. The one that the run ranks by is first."""
    named, scale = metrics_of(evaluation.record, [score]), f"of {evaluation.record.contract.maximum:g}"
    if score.trusted_score != score.score:
        scale += f"; {named[RAW].label} {score.score:.2f} before the audit"
    figures = {TRUSTED: ShownFigure(named[TRUSTED].label, f"{score.trusted_score:.2f}", scale)}
    for metric in evaluation.record.metrics:
        if metric.kind == "headline" and (measure := score.measures.get(metric.id)):
            if measure.value is None:
                figures[metric.id] = ShownFigure(metric.label, "unavailable", measure.reason or "")
            else:
                figures[metric.id] = ShownFigure(metric.label, f"{measure.value:.3f}", f"of {metric.maximum:g}")
    return [figures[name] for name in sorted(figures, key=lambda name: name != evaluation.record.headline)]


def _epoch(epoch: Epoch, score: Score | None, state: State) -> WatchedEpoch:
    words = [epoch.label or f"Epoch {epoch.number}"]
    if epoch.gate and epoch.gate.verdict != "error":
        words.append(epoch.gate.verdict)
    elif epoch.gate:
        words.append("at the gate" if state == "under way" else "not checked")
    if (fidelity := value_of(score, "fidelity")) is not None:
        words.append(f"fidelity {fidelity:.3f}")
    return WatchedEpoch(epoch.number, bool(epoch.pictures), " · ".join(words))


def _events(run: Run, key: CellKey) -> list[events.Event]:
    try:
        return run.events(key)[::-1][:EVENTS_SHOWN]
    except DamagedRun:  # the cell was moved into place between two reads
        return run.events(key)[::-1][:EVENTS_SHOWN]


def _event(event: events.Event) -> WatchedEvent:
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
    return WatchedEvent(f"{event.time.astimezone():%H:%M:%S}", event.kind.replace("_", " "), " · ".join(words))


def render_of(run: Run, cell_number: int, epoch_number: int) -> Path | None:
    """An epoch's picture. Nothing else of a run is served, least of all a candidate's own files."""
    if 0 <= cell_number < len(run.record.cells):
        key = run.record.cells[cell_number]
        for epoch in run.cell(key).epochs:
            if epoch.number == epoch_number:
                return run.render_path(key, epoch)
    return None
