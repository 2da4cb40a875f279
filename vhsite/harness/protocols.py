"""What a task supplies to generate results, and what the harness hands it in return."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import BaseModel, JsonValue

from vhsite.models.clock import Clock
from vhsite.store.base import Files, Picture, Usage
from vhsite.store.cells import Ending, GateReport, Observation, ToolCall
from vhsite.store.experiment import CaseRecord, Condition, Experiment
from vhsite.store.experiment import NewCase as NewCase

if TYPE_CHECKING:
    from vhsite.models.client import Models
    from vhsite.models.messages import Block, Image, Request, Text


@dataclass(frozen=True)
class Case:
    """A stored case, in a folder that this process can read."""

    record: CaseRecord
    folder: Path


@dataclass(frozen=True)
class ToolOutput:
    text: str
    images: Sequence[bytes] = ()
    """PNG."""
    found: int | None = None
    observation: Observation | None = None


class ToolFailure(Exception):
    """The agent's request cannot be met. It reads the message and may try again."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    run: Callable[[Any], ToolOutput]
    """Takes an instance of `arguments`. Called from any thread, one call at a time."""


@dataclass(frozen=True)
class Snapshot:
    """The artifact as it stands."""

    main: str
    files: Files
    """The main file and all that it uses, by path in the workspace. Put back there when a cell resumes."""
    pictures: Sequence[Picture] = ()
    picture_files: Files = field(default_factory=dict)
    fault: str | None = None
    """Why it could not be drawn."""


class Workbench(Protocol):
    """A task's side of one cell."""

    def briefing(self, epoch: int, feedback: str | None) -> Sequence[Text | Image]:
        """The message that opens an epoch. Every epoch is a new conversation."""

    def take_reply(self, text: str) -> None:
        """Make the artifact from a reply that is meant to hold it. Leave the workspace alone if it holds none."""

    def snapshot(self) -> Snapshot | None:
        """None when there is no artifact."""

    def simulate(self, request: Request) -> Sequence[Block]:
        """The agent's next reply in a dry run."""


class Drafts(Protocol):
    """Lets the harness show how an artifact looked between two tool calls."""

    def draft(self) -> Files | None:
        """The artifact's files as they stand, or None if there is none. It is asked after each call, so be quick."""

    def picture(self, draft: Files) -> bytes | None:
        """A PNG of a draft. None if it cannot be drawn."""


class Gate(Protocol):
    def check(self, snapshot: Snapshot | None, epoch: int, previous: GateReport | None) -> GateReport:
        """Judge the artifact afresh. Raise InfrastructureError when a component cannot give its answer."""


@dataclass(frozen=True)
class EpochRequest:
    """What a controller is asked to do: one epoch."""

    epoch: int
    previous: GateReport | None
    """The gate's rejection of the epoch before."""
    clock: Clock
    """The epoch's time. Its first reply starts it; a controller that calls no model starts it itself."""
    transcript: Callable[[Mapping[str, JsonValue]], None]
    """Adds a line to the private transcript at once, so that a crash loses none."""
    keep_picture: Callable[[bytes], None] = lambda data: None
    """Stores, beside the transcript, a picture that one of its lines names by its hash."""
    note: str = ""
    """The agent's closing words in the epoch before."""
    keep_step: Callable[[int, Sequence[bytes]], None] = lambda number, images: None
    """Takes the number of each tool call as it ends, and the pictures that it returned."""


@dataclass(frozen=True)
class EpochOutcome:
    """How an epoch's work ended."""

    ended: Ending = "natural"
    turns: int | None = None
    tool_calls: Sequence[ToolCall] = ()
    notes: Sequence[str] = ()
    label: str = ""
    continues: bool = False
    """This was one step of a pipeline: run the next without asking the gate."""
    gives_up: bool = False
    """Another epoch would change nothing."""
    foreign: bool = False
    """The work was done outside vhsite, so its usage is not known."""
    reported_gate: GateReport | None = None
    """The verdict of the harness that made an imported epoch."""
    unavailable: str | None = None
    """Why the workspace holds no artifact, where the controller knows."""
    closing: str = ""
    """The agent's last reply, unless that held the artifact."""
    reported_usage: Usage | None = None
    """What the harness that made an imported epoch says that it spent."""
    usage_is_total: bool = False
    """That covers the earlier epochs too."""
    reported_seconds: float | None = None


class Controller(Protocol):
    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        """Work on the artifact in the workspace. Raise InfrastructureError when our side fails."""


@dataclass(frozen=True)
class CellContext:
    experiment: Experiment
    condition: Condition
    replicate: int
    case: Case
    """Holds only the files that `Task.inputs` allows, and what `Task.prepare` made under `prepared/`."""
    workspace: Path
    """The agent's folder. It is empty, or holds the last finished epoch when a cell resumes."""
    state: Path
    """A folder outside the workspace whose files are kept privately with each epoch and come back on resume."""
    system: str
    """The condition's prompt modules, joined."""
    models: Models
    """For the agent and its tools."""
    gate_models: Models
    """For the gate, which the cell's own cost limit does not stop."""
    event: Callable[[str, Mapping[str, JsonValue]], None]
    """Adds to the event trace."""
    forbidden: Sequence[Path] = ()
    """Folders with banks and references, which no agent may read."""


@dataclass(frozen=True)
class CellSetup:
    """Everything that a task sets up for one cell."""

    workbench: Workbench
    tools: Sequence[Tool] = ()
    gate: Gate | None = None
    controller: Controller | None = None
    """The task's own; None takes the harness's controller of the condition's name."""
    by_reply: bool = False
    """None of the agent's tools can write the artifact, so it is taken from the closing reply."""
    artifact_name: str = "artifact"
    """What to call it in a sentence such as "The reply held no ..."."""
    drafts: Drafts | None = None


@dataclass(frozen=True)
class CaseSource:
    """Where a task finds its cases."""

    folder: Path | None
    """The folder that the user named, if any."""
    options: Mapping[str, JsonValue]
    """The experiment's task options."""


CaseLoaders = Mapping[str, Callable[[], NewCase]]
"""For each case's name, in order, a function that reads it. Listing is cheap; reading need not be."""
