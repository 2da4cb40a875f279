"""Reads a run that is being written into what the watch page shows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from vhsite.live.launcher import Launch
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell
from vhsite.store.experiment import Condition
from vhsite.store.files import DamagedRun
from vhsite.store.history.events import Event
from vhsite.store.reader import Run
from vhsite.store.scores import Score

EVENTS_SHOWN = 40


@dataclass(frozen=True)
class WatchedCell:
    number: int
    condition: Condition
    cell: Cell
    events: list[Event]
    """Newest first."""
    score: Score | None
    link: str | None


@dataclass(frozen=True)
class Watched:
    cells: list[WatchedCell]
    stage: str
    ended: bool
    trouble: list[str]
    """The command's warnings and errors."""


def watch(launch: Launch, runs_dir: Path) -> Watched:
    ended, log = launch.ended, list(launch.log)  # read first, so that an ended run is never shown half done
    start = next((n for n, line in enumerate(log) if line.startswith(("Error:", "Interrupted."))), len(log))
    trouble = [line for line in log[:start] if line.startswith("Warning:")] + log[start:]
    stage = ("Stopped" if launch.process.returncode else "Finished") if ended else log[-1] if log else "Starting"
    if not (runs_dir / launch.run_id).is_dir():
        return Watched([], stage, ended, trouble)
    run = Run(runs_dir / launch.run_id)
    headline = run.headline()
    cells = [
        WatchedCell(
            number=number,
            condition=run.record.experiment.condition(key.condition),
            cell=run.cell(key),
            events=_events(run, key),
            score=headline.final_scores[key] if headline else None,
            link=key.link(run.id) if ended and launch.built else None,
        )
        for number, key in enumerate(run.record.cells)
    ]
    return Watched(cells, stage, ended, trouble)


def _events(run: Run, key: CellKey) -> list[Event]:
    try:
        return run.events(key)[::-1][:EVENTS_SHOWN]
    except DamagedRun:  # the cell was moved into place between two reads
        return run.events(key)[::-1][:EVENTS_SHOWN]


def render_of(run: Run, cell_number: int, epoch_number: int) -> Path | None:
    """An epoch's picture. Nothing else of a run is served, least of all a candidate's own files."""
    if 0 <= cell_number < len(run.record.cells):
        key = run.record.cells[cell_number]
        for epoch in run.cell(key).epochs:
            if epoch.number == epoch_number and epoch.artifact and epoch.artifact.pictures:
                return run.epoch_dir(key, epoch_number) / epoch.artifact.pictures[0].path
    return None
