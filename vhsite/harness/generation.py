"""The coordinator's side of generation: prepares cases, then takes each unfinished cell to its end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from vhsite.errors import Halt
from vhsite.harness.dispatch import Assignment, Dispatcher
from vhsite.harness.epoch_loop import CellJob, awaits_gate
from vhsite.harness.identity import PREPARED, case_files, prepared_name
from vhsite.harness.jobs import Failed, Job, Link, LinkMeter, limit_used, unpack_case
from vhsite.harness.prompts import system_prompt
from vhsite.harness.task import load_task
from vhsite.models.client import Models
from vhsite.scratch import scratch
from vhsite.store.base import CellKey, Files, Usage
from vhsite.store.cells import Abandoned
from vhsite.store.experiment import Condition, Experiment, ModelProfile, NewCase
from vhsite.store.files import append_line, move_into_place, read_files, read_stored, write_files
from vhsite.store.history import events
from vhsite.store.history.endings import INTERRUPTED, conclusion
from vhsite.store.history.events import Event
from vhsite.store.reader import PENDING, Run
from vhsite.store.writer import CellWriter, close_generation


def generate(run: Run, dispatcher: Dispatcher, forbidden: Sequence[Path], environment: Mapping[str, str]) -> None:
    """Do every cell that is not finished, then seal what is. `environment` is that of the workers."""
    experiment, prepared = run.record.experiment, prepared_name(run, environment)
    todo = run.unfinished()
    gated = {key: experiment.condition(key.condition) for key in todo if experiment.condition(key.condition).gate}
    preparations = {
        key.case: _Preparation(run, key.case, _profiles(run, key.case, condition), prepared)
        for key, condition in gated.items()
        if not (run.case_dir(key.case) / prepared).is_dir()
    }
    dispatcher.run("Preparing the gate", preparations.values())
    ready = []
    for key in todo:
        if key in gated and not (run.case_dir(key.case) / prepared).is_dir():
            if failure := preparations[key.case].failure:
                CellWriter(run, key).update(status=failure.status, reason=f"Preparing the gate: {failure.reason}")
        else:
            ready.append(_CellWork(run, key, forbidden, prepared))
    dispatcher.run("Generating", ready, done=len(run.record.cells) - len(todo))
    close_generation(run)


def mark_interrupted(run: Run) -> None:
    """Record as stopped the cells that a command left under way when it ended. Hold the run's lock."""
    for cell in run.cells():
        if cell.status == "running":
            _CellWork(run, cell.key).hold_back(Failed(INTERRUPTED, halt=Halt(INTERRUPTED)))


def _profiles(run: Run, case_id: str, condition: Condition) -> dict[str, ModelProfile]:
    """The profiles that a cell may call, by name."""
    experiment = run.record.experiment
    if run.record.simulated:
        return {}
    names = {load.profile for load in load_task(experiment.task).estimate(run.cases[case_id], condition, experiment)}
    return {name: profile for name, profile in experiment.models.items() if name in {*names, condition.model}}


def _prepare(experiment: Experiment, case: NewCase, simulated: bool, link: Link) -> Files:
    models = Models(experiment.models, LinkMeter(link, "gate"), simulated=simulated)
    with scratch() as folder:
        return load_task(experiment.task).prepare(unpack_case(case, folder), experiment, models)


class _Preparation(Assignment[Files]):
    def __init__(self, run: Run, case_id: str, profiles: Mapping[str, ModelProfile], name: str) -> None:
        super().__init__(profiles)
        self.run, self.case_id, self.writer = run, case_id, self
        self.folder = run.content_dir(run.path / PENDING / "cases" / case_id, case_id) / name
        self.failure: Failed | None = None

    def start(self) -> Job[Files]:
        case = NewCase(self.run.cases[self.case_id], case_files(self.run, self.case_id))
        return partial(_prepare, self.run.record.experiment, case, self.run.record.simulated)

    def log(self, event: Event) -> None:
        append_line(self.folder / "events.jsonl", event)

    def succeed(self, result: Files) -> None:
        self.log(Event.of(events.CasePrepared()))
        write_files(self.folder, result)
        move_into_place(self.folder, self.run.case_dir(self.case_id) / self.folder.name)

    def fail(self, failure: Failed) -> None:
        self.failure = failure


class _CellWork(Assignment[None]):
    writer: CellWriter

    def __init__(self, run: Run, key: CellKey, forbidden: Sequence[Path] = (), prepared: str = PREPARED) -> None:
        self.run, self.key, self.forbidden, self.prepared = run, key, forbidden, prepared
        self.condition = run.record.experiment.condition(key.condition)
        super().__init__(_profiles(run, key.case, self.condition), key.condition)

    def start(self) -> Job[None] | None:
        self.writer = CellWriter(self.run, self.key)
        cell = self.writer.cell
        if cell.epochs and cell.epochs[-1].last and not awaits_gate(cell.epochs[-1]):
            self.succeed(None)
            return None
        if cell.status == "running":
            self._abandon(INTERRUPTED)
        self.writer.update(status="running", reason="Not finished.", attempts=cell.attempts + 1)
        self._log(events.AttemptStarted())
        latest = cell.epochs[-1] if cell.epochs else None
        kept = self.run.epoch_dir(self.key, len(cell.epochs))
        judged = [epoch.number for epoch in cell.epochs if epoch.gate and not awaits_gate(epoch)]
        return CellJob(
            experiment=self.run.record.experiment.seen_by(self.condition.model),
            system=system_prompt(self.run.record.prompts, self.condition),
            case=self._case(),
            # The user agreed to what the run lists, whatever a stored cell says of itself.
            cell=self.writer.cell.replace(key=self.key, simulated=self.run.record.simulated),
            artifact={n: read_stored(kept / n) for n in latest.artifact.files} if latest and latest.artifact else {},
            state=self.writer.state(),
            report=self.run.gate_report(self.key, judged[-1]) if judged else None,
            forbidden=self.forbidden,
            spent_usd=limit_used(cell, self.run.events(self.key)),
        )

    def _case(self) -> NewCase:
        task = load_task(self.run.record.experiment.task)
        files = case_files(self.run, self.key.case, lambda name: task.inputs(self.condition, name))
        if self.condition.gate:
            bank = read_files(self.run.case_dir(self.key.case) / self.prepared)
            files |= {f"{PREPARED}/{name}": data for name, data in bank.items()}
        return NewCase(self.run.cases[self.key.case], files)

    def succeed(self, result: None) -> None:
        cell = self.writer.cell
        status, reason = conclusion(cell, single_reply=self.condition.controller == "single")
        self._log(events.CellEnded(status=status))
        self.writer.finish(cell.replace(status=status, reason=reason))
        del self.writer

    def fail(self, failure: Failed) -> None:
        if failure.trace:
            self.writer.keep({"traceback.txt": failure.trace.encode(errors="replace")})
        self._abandon(failure.reason)
        self.writer.update(status=failure.status, reason=failure.reason)
        del self.writer

    def hold_back(self, failure: Failed) -> None:
        self.writer = CellWriter(self.run, self.key)
        if self.writer.cell.status == "running":
            self._abandon(INTERRUPTED)
        self.writer.update(status=failure.status, reason=failure.reason)
        del self.writer

    def _abandon(self, reason: str) -> None:
        """Record the attempt, with whatever the trace shows was spent and no epoch accounts for."""
        cell, trace = self.writer.cell, self.run.events(self.key)
        if any(attempt.attempt == cell.attempts for attempt in cell.abandoned):
            return
        recorded = [epoch.total_usage for epoch in cell.epochs] + [attempt.usage for attempt in cell.abandoned]
        usage = _beyond(events.usage_of(trace), sum(filter(None, recorded), Usage()))
        own = [event for event in trace if event.attempt == cell.attempts]
        in_flight = events.calls_never_ended(own) > 0
        cut_short = bool(usage.calls) and any(e.usage and e.usage.partial for e in own)
        attempt = Abandoned(attempt=cell.attempts, reason=reason, usage=usage.replace(partial=in_flight or cut_short))
        self._log(events.AttemptAbandoned(reason=reason))
        self.writer.update(abandoned=[*cell.abandoned, attempt])

    def _log(self, details: events.EventDetails) -> None:
        self.writer.log(Event.of(details, self.writer.cell.attempts))


def _beyond(total: Usage, part: Usage) -> Usage:
    counts = ("calls", "input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")
    rest = Usage().replace(**{name: max(0, getattr(total, name) - getattr(part, name)) for name in counts})
    if rest == Usage():
        return rest
    return rest.replace(cost_usd=None if total.cost_usd is None else max(0.0, total.cost_usd - (part.cost_usd or 0.0)))
