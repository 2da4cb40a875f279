"""The epoch loop. Every condition of every task is a configuration of this one loop."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.harness import controllers
from vhsite.harness.jobs import Link, LinkMeter, refusal_behind, unpack, unpack_case
from vhsite.harness.protocols import CellContext, EpochOutcome, EpochRequest, NewCase, Snapshot
from vhsite.harness.steps import Steps
from vhsite.harness.task import load_task
from vhsite.models.client import Models
from vhsite.models.clock import Clock
from vhsite.models.meter import CostLimitReached
from vhsite.redaction import without_paths
from vhsite.scratch import scratch
from vhsite.store.base import Files, Usage
from vhsite.store.cells import Artifact, Cell, Epoch, GateReport, GateVerdict, ToolCall
from vhsite.store.experiment import Experiment
from vhsite.store.files import read_files, sha256, version_of, walk
from vhsite.store.history.endings import NO_ARTIFACT
from vhsite.store.history.events import EpochEnded, EpochStarted, GateAnswered, GateFailed
from vhsite.store.writer import CellWriter

T = TypeVar("T")

TRIES_IN_PLACE = 3
CLOSING_CHARACTERS = 1500
SALVAGE_BYTES = 20 << 20
UNCHECKED = GateVerdict(verdict="error", tries=0, error="The gate has not answered yet.")


@dataclass(frozen=True)
class CellJob:
    """Runs a cell on from its last finished epoch."""

    experiment: Experiment
    system: str
    case: NewCase
    cell: Cell
    artifact: Files
    """What the last epoch left in the workspace."""
    state: Files
    report: GateReport | None
    """The gate's latest answer."""
    forbidden: Sequence[Path]
    spent_usd: float = 0.0
    """How much of the cell's own cost limit its finished epochs have used."""

    def __call__(self, link: Link) -> None:
        with scratch() as private, scratch() as public:
            workspace = unpack(self.artifact, public / "workspace")
            try:
                _Loop(self, link, private, workspace).run()
            except Exception:
                link.write(CellWriter.keep, _salvage(workspace))
                raise


class _Loop:
    def __init__(self, job: CellJob, link: Link, private: Path, workspace: Path) -> None:
        self.job, self.link, self.report = job, link, job.report
        self.condition = job.experiment.condition(job.cell.key.condition)
        link.attempt = job.cell.attempts
        self.meter = LinkMeter(link, "agent", self.condition.limits.cost_usd, job.spent_usd)
        self.gate_meter = LinkMeter(link, "gate")
        self.context = CellContext(
            experiment=job.experiment,
            condition=self.condition,
            replicate=job.cell.key.replicate,
            case=unpack_case(job.case, private / "case"),
            workspace=workspace,
            state=unpack(job.state, private / "state"),
            system=job.system,
            models=Models(
                job.experiment.models, self.meter, simulated=job.cell.simulated, replicate=job.cell.key.replicate
            ),
            gate_models=Models(job.experiment.models, self.gate_meter, simulated=job.cell.simulated),
            event=self.link.event,
            forbidden=[*job.forbidden, private],
        )
        self.setup = load_task(job.experiment.task).open(self.context)
        if self.condition.gate and self.setup.gate is None:
            raise VhsiteError(f"Condition '{self.condition.name}' asks for a gate, but its task has none.")
        own = self.setup.controller
        self.run_epoch = own.run_epoch if own else controllers.create(self.context, self.setup)

    def run(self) -> None:
        """Work, then ask the gate, until an epoch is the last: by `_is_last`, or by the gate's report."""
        epoch = self.job.cell.epochs[-1] if self.job.cell.epochs else None
        if epoch and awaits_gate(epoch):
            epoch = self._ask_gate(epoch, _retried(self.setup.workbench.snapshot))
        while epoch is None or not epoch.last:
            epoch, snapshot = self._work(epoch.number + 1, epoch.closing) if epoch else self._work(1, "")
            if awaits_gate(epoch):
                epoch = self._ask_gate(epoch, snapshot)

    def _is_last(self, number: int, outcome: EpochOutcome) -> bool:
        """The stopping rule: whether the cell ends with this epoch, whatever the gate says of it."""
        if outcome.ended == "cost_limit" or self.meter.exhausted:
            return True  # The cell's own money is spent.
        if outcome.gives_up:
            return True
        if outcome.continues:
            return False  # A pipeline has another step.
        if not self.condition.gate:
            return True  # Only a rejection earns another epoch.
        return number >= self.condition.limits.epochs

    def _work(self, number: int, note: str) -> tuple[Epoch, Snapshot | None]:
        """One epoch of the agent's. It is stored before the gate is asked, so a failing gate cannot lose it."""
        self.link.epoch = number
        self.link.log(EpochStarted())
        steps = Steps(self.setup.drafts)
        clock = Clock(self.condition.limits.seconds)
        outcome = self._run_controller(number, note, steps, clock)
        seconds, waited = round(clock.seconds, 3), round(clock.waited, 3)
        snapshot = _retried(self.setup.workbench.snapshot)
        outcome = replace(outcome, tool_calls=_retried(partial(steps.pictured, outcome.tool_calls, snapshot)))
        epoch = self._record(number, outcome, seconds, _artifact(snapshot) if snapshot else None)
        version = epoch.artifact.version if epoch.artifact else None
        self.link.log(EpochEnded(ended=epoch.ended, version=version, waited_seconds=waited))
        files = steps.files | ({**snapshot.files, **snapshot.picture_files} if snapshot else {})
        if outcome.reported_gate:
            files |= _gate_files(outcome.reported_gate)
        self._store(epoch, files)
        return epoch, snapshot

    def _run_controller(self, number: int, note: str, steps: Steps, clock: Clock) -> EpochOutcome:
        request = EpochRequest(
            epoch=number,
            previous=self.report,
            clock=clock,
            transcript=lambda line: self.link.write(CellWriter.transcribe, json.dumps({"epoch": number, **line})),
            keep_picture=self._keep_picture,
            note=note,
            keep_step=steps.keep,
        )
        try:
            with self.context.models.timed_by(clock):
                return self.run_epoch(request)
        except CostLimitReached:
            return EpochOutcome("cost_limit")

    def _record(self, number: int, outcome: EpochOutcome, seconds: float, artifact: Artifact | None) -> Epoch:
        usage = self.meter.take() + Usage(partial=outcome.ended == "timeout")
        return Epoch(
            number=number,
            attempt=self.job.cell.attempts,
            label=outcome.label,
            ended=outcome.ended,
            artifact=artifact,
            unavailable=None if artifact else outcome.unavailable or NO_ARTIFACT,
            gate=self._first_verdict(outcome),
            turns=outcome.turns,
            seconds=outcome.reported_seconds if self.condition.controller == "import" else seconds,
            usage=outcome.reported_usage if outcome.foreign else usage,
            usage_is_total=outcome.usage_is_total,
            tool_calls=[_mark_stale(call, artifact) for call in outcome.tool_calls],
            notes=[without_paths(note) for note in [*outcome.notes, *self.meter.take_notes()]],
            closing=closing_words(outcome.closing),
            last=self._is_last(number, outcome),
        )

    def _first_verdict(self, outcome: EpochOutcome) -> GateVerdict | None:
        """What is stored with the epoch before our gate is asked."""
        if self.condition.gate and not outcome.continues:
            return UNCHECKED
        return _verdict(outcome.reported_gate) if outcome.reported_gate else None

    def _keep_picture(self, data: bytes) -> None:
        """The run already holds the case's own pictures."""
        if sha256(data) not in (picture.sha256 for picture in self.job.case.record.pictures):
            self.link.write(CellWriter.keep_picture, data)

    def _ask_gate(self, epoch: Epoch, snapshot: Snapshot | None) -> Epoch:
        assert self.setup.gate is not None and epoch.gate is not None
        self.link.epoch = epoch.number
        errors: list[str] = []

        def note(error: InfrastructureError) -> None:
            errors.append(without_paths(str(error)))
            self.link.log(GateFailed(error=errors[-1]))

        clock = Clock(math.inf)
        clock.start()
        try:
            with self.context.gate_models.timed_by(clock):
                report = _retried(partial(self.setup.gate.check, snapshot, epoch.number, self.report), note)
        except InfrastructureError as error:
            usage = epoch.gate.usage + self.gate_meter.take()
            failed = GateVerdict(verdict="error", tries=len(errors), error=errors[-1], usage=usage)
            self._store(epoch.replace(gate=failed), {})
            times = f" {len(errors)} times" if len(errors) > 1 else ""
            raise InfrastructureError(f"The gate failed{times}: {error}") from error
        usage = epoch.gate.usage + self.gate_meter.take()
        verdict = _verdict(report).replace(tries=len(errors) + 1, usage=usage, seconds=round(clock.seconds, 3))
        # An agent that was cut short has not shown that it can do no more.
        stuck = report.stuck if epoch.ended == "natural" and not epoch.last else None
        epoch = epoch.replace(gate=verdict, stuck=stuck, last=epoch.last or report.accepted or bool(stuck))
        self.report = report
        self.link.log(GateAnswered(verdict="accepted" if report.accepted else "rejected", issues=verdict.issues))
        self._store(epoch, _gate_files(report))
        return epoch

    def _store(self, epoch: Epoch, files: Files) -> None:
        self.link.write(CellWriter.save_epoch, epoch, files, read_files(self.context.state))
        self.link.flush()


def closing_words(reply: str) -> str:
    """As much of an agent's last reply as is stored, and told to the next epoch."""
    return without_paths(reply.strip()[:CLOSING_CHARACTERS])


def awaits_gate(epoch: Epoch) -> bool:
    return epoch.gate is not None and epoch.gate.verdict == "error"


def _retried(action: Callable[[], T], note: Callable[[InfrastructureError], None] | None = None) -> T:
    tries = 0
    while True:
        try:
            return action()
        except InfrastructureError as error:
            tries += 1
            if note:
                note(error)
            if tries == TRIES_IN_PLACE or refusal_behind(error):
                raise


def _artifact(snapshot: Snapshot) -> Artifact:
    return Artifact(
        main=snapshot.main,
        version=version_of(snapshot.files),
        files=sorted(snapshot.files),
        pictures=list(snapshot.pictures),
        fault=snapshot.fault,
    )


def _verdict(report: GateReport) -> GateVerdict:
    return GateVerdict(verdict="accepted" if report.accepted else "rejected", issues=len(report.issues))


def _gate_files(report: GateReport) -> Files:
    return {"gate.json": report.to_bytes(), **({"feedback.md": report.feedback.encode()} if report.feedback else {})}


def _mark_stale(call: ToolCall, artifact: Artifact | None) -> ToolCall:
    seen = call.observation
    if seen and seen.artifact_version and seen.artifact_version != (artifact.version if artifact else None):
        return call.replace(observation=seen.replace(stale=True))
    return call


def _salvage(workspace: Path) -> Files:
    """The workspace's own files, smallest first, up to a total size."""
    plain = (name for name in walk(workspace) if name.isprintable() and "\\" not in name)
    real = [name for name in plain if (workspace / name).is_file() and not (workspace / name).is_symlink()]
    files: Files = {}
    room = SALVAGE_BYTES
    for size, name in sorted(((workspace / name).stat().st_size, name) for name in real):
        if (room := room - size) >= 0:
            files[name] = (workspace / name).read_bytes()
    return files
