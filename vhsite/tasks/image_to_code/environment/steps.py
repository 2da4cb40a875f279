"""An episode's steps as a worker takes them. Each opens a cell in a scratch folder, and returns what it left there.

The task's heavy parts are imported where the work runs, so a trainer's own process stays small.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from vhsite.harness.protocols import Case, CellContext, CellSetup, EpochRequest, ToolOutput
from vhsite.harness.task import load_task
from vhsite.models.clock import Clock
from vhsite.models.messages import Image, Text, ToolSpec
from vhsite.scratch import scratch
from vhsite.store.base import Files
from vhsite.store.cells import GateReport
from vhsite.store.experiment import Experiment, NewCase
from vhsite.store.files import read_files

if TYPE_CHECKING:
    from vhsite.models.client import Models
    from vhsite.page.page import Page
    from vhsite.source.source import Original

EXCERPT_SHARE = 0.5
"""A fragment in a reply that is shorter than this share of the page only quotes the page."""


@dataclass(frozen=True)
class Rules:
    """What all episodes of an environment share."""

    experiment: Experiment
    """It has one condition, and no models."""
    timeout: float | None = None
    """The seconds that a page has each time it is drawn."""


@dataclass(frozen=True)
class Progress:
    """All that an episode keeps between its steps."""

    workspace: Files = field(default_factory=dict)
    state: Files = field(default_factory=dict)
    epoch: int = 1
    briefing: Sequence[Text | Image] = ()
    """The message that opens this epoch."""
    report: GateReport | None = None
    """The gate's latest answer."""


@dataclass(frozen=True)
class OpenCell:
    context: CellContext
    setup: CellSetup

    def left(self, before: Progress) -> Progress:
        return replace(before, workspace=read_files(self.context.workspace), state=read_files(self.context.state))

    def briefing(self, epoch: int, report: GateReport | None = None, closing: str = "") -> list[Text | Image]:
        from vhsite.harness.controllers.conversation import briefing

        return briefing(self.setup, EpochRequest(epoch, report, Clock(math.inf), lambda line: None, note=closing))

    def call(self, name: str, arguments: Mapping[str, Any]) -> tuple[ToolOutput, bool]:
        """What the tool says, and whether the call failed. A failure of ours is raised."""
        from vhsite.harness.tool_calls import call_tool

        output, failed, fatal = call_tool(self.setup.tools, name, arguments)
        if fatal:
            raise fatal
        return output, failed

    def take(self, reply: str) -> bool:
        """Make the page from a reply, unless that holds none, or only quotes from a page that a tool can write."""
        from vhsite.page.page import MAIN, main_file, page_in
        from vhsite.page.reply import DOCTYPE

        page, standing = page_in(reply), main_file(self.context.workspace)
        fragment = page.main == MAIN and page.html.startswith(DOCTYPE.encode())
        short = standing and len(page.html) - len(DOCTYPE) < EXCERPT_SHARE * (standing.stat().st_size - len(DOCTYPE))
        if page.is_empty or (fragment and short and not self.setup.by_reply):
            return False
        self.setup.workbench.take_reply(reply)
        return True

    def page(self) -> Page:
        """The page as a run would store it. It is empty if there is none."""
        snapshot = self.setup.workbench.snapshot()
        return page_of(snapshot.files if snapshot else None)


@contextmanager
def open_cell(rules: Rules, case: NewCase, progress: Progress, gate_bank: Files | None = None) -> Iterator[OpenCell]:
    """The cell as the epoch loop sets it up: with only those files of the case that an agent's cell gets."""
    from vhsite.harness.identity import PREPARED
    from vhsite.harness.jobs import unpack

    task, (condition,) = load_task(rules.experiment.task), rules.experiment.conditions
    files = {name: data for name, data in case.files.items() if task.inputs(condition, name)}
    files |= {f"{PREPARED}/{name}": data for name, data in (gate_bank or {}).items()}
    with scratch() as private, scratch() as public:
        context = CellContext(
            experiment=rules.experiment,
            condition=condition,
            replicate=1,
            case=Case(case.record, unpack(files, private / "case")),
            workspace=unpack(progress.workspace, public / "workspace"),
            state=unpack(progress.state, private / "state"),
            system="",
            models=_no_models(),
            gate_models=_no_models(),
            event=lambda kind, data: None,
        )
        yield OpenCell(context, task.open(context))


def _no_models() -> Models:
    from vhsite.models.client import Models
    from vhsite.models.meter import MemoryMeter

    return Models({}, MemoryMeter(confirmed=False))


def tool_specs(rules: Rules) -> list[ToolSpec]:
    """The tools as a model is told of them. They are the same for every source."""
    from vhsite.harness.tool_calls import schema_of
    from vhsite.tasks.image_to_code.tools.registry import described

    (condition,) = rules.experiment.conditions
    found = {name: described(name, None) for name in condition.tools}
    return [ToolSpec(name, description, schema_of(arguments)) for name, (description, arguments) in found.items()]


def begin(rules: Rules, case: NewCase) -> tuple[NewCase, Progress]:
    with open_cell(rules, case, Progress()) as cell:
        return case, cell.left(Progress(briefing=cell.briefing(1)))


def gate_bank(rules: Rules, case: NewCase) -> Files:
    """What all gated episodes of a source share."""
    from vhsite.harness.jobs import unpack

    with scratch() as folder:
        stored = Case(case.record, unpack(case.files, folder))
        return load_task(rules.experiment.task).prepare(stored, rules.experiment, _no_models())


def call(
    rules: Rules, case: NewCase, before: Progress, name: str, arguments: Mapping[str, Any]
) -> tuple[Progress, tuple[ToolOutput, bool]]:
    from vhsite.browser.limits import time_limit

    with open_cell(rules, case, before) as cell, time_limit(rules.timeout):
        result = cell.call(name, arguments)
        return cell.left(before), result


def submit(
    rules: Rules, case: NewCase, before: Progress, reply: str, bank: Files | None
) -> tuple[Progress, Files | None]:
    """End an epoch and ask the gate. Also returns the files of the page, if there is one."""
    from vhsite.browser.limits import time_limit
    from vhsite.harness.epoch_loop import closing_words

    with open_cell(rules, case, before, bank) as cell:
        closing = "" if cell.take(reply) or cell.setup.by_reply else closing_words(reply)
        with time_limit(rules.timeout):
            snapshot = cell.setup.workbench.snapshot()
        after = replace(before, epoch=before.epoch + 1)
        if cell.setup.gate:
            with time_limit(rules.timeout):
                report = cell.setup.gate.check(snapshot, before.epoch, before.report)
            briefing = before.briefing if report.accepted else cell.briefing(after.epoch, report, closing)
            after = replace(after, report=report, briefing=briefing)
        return cell.left(after), snapshot.files if snapshot else None


def present_page(rules: Rules, case: NewCase, progress: Progress, reply: str, _: Original) -> Page:
    """The page in the workspace, after a closing reply."""
    with open_cell(rules, case, progress) as cell:
        cell.take(reply)
        return cell.page()


def page_of(files: Files | None, _: Original | None = None) -> Page:
    from vhsite.page.page import MAIN, Page

    return Page(files or {MAIN: b""})
