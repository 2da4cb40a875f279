"""Records of what happened in a cell: epochs, tool calls and gate verdicts."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from vhsite.store.base import Box, CellKey, Picture, Record, Usage

CellStatus = Literal[
    "ok",  # it ended with an artifact
    "truncated",  # the last reply was cut off
    "empty",  # the model replied with nothing
    "refused",  # the model declined
    "timeout",  # time ran out before there was any artifact
    "missing",  # it ended, for any other reason, without an artifact
    "pending",  # not started
    "running",  # under way, or its process died
    "stopped",  # held back by the run's cost cap, by a setting that the provider refused, or by the user
    "infrastructure_failure",  # our side failed
]
UNFINISHED: frozenset[CellStatus] = frozenset({"pending", "running", "stopped", "infrastructure_failure"})

Ending = Literal["natural", "timeout", "turn_limit", "cost_limit", "cut_off", "empty", "refused", "error", "unknown"]
"""Why the agent stopped working on an epoch. `error` is the failure of a user's own program."""

Admission = Literal[
    "admitted",
    "invalid_missing_image_bytes",
    "invalid_no_verdict",
    "invalid_empty_reply",
    "invalid_cut_off",
    "invalid_refused",
]


class Observation(Record):
    """Where a piece of evidence came from, and whether it counts."""

    answered_by: str
    """A model's id, or a method such as `ocr` or `pixels`."""
    inputs: dict[str, str] = {}
    """The SHA-256 of each input, by name."""
    artifact_version: str | None = None
    """The version of the artifact that was observed; None when only the source was."""
    admission: Admission = "admitted"
    stale: bool = False
    """The artifact had changed by the end of the epoch."""


class ToolCall(Record):
    """One use of a tool, shortened and free of local paths so that it can be published."""

    number: int
    """Counts from 1 within the epoch."""
    name: str
    arguments: dict[str, JsonValue] = {}
    result: str = ""
    is_error: bool = False
    seconds: float | None = None
    found: int | None = None
    """How many things a search or comparison returned."""
    observation: Observation | None = None
    pictures: list[Picture] = []
    """Small copies of the pictures that it showed the agent. Paths are relative to `epochs/<n>/`."""
    after: Picture | None = None
    """How the artifact then looked, if this call changed it."""


class Artifact(Record):
    """What an epoch produced. Paths are relative to `epochs/<n>/`."""

    main: str
    version: str
    """A hash of `files`."""
    files: list[str]
    """The main file and all that it uses."""
    pictures: list[Picture] = []
    """How it looks. Empty when it could not be drawn."""
    fault: str | None = None
    """Why it could not be drawn, as a short name."""


class Claim(Record):
    """A statement about the source that the gate holds the artifact to."""

    id: str
    text: str
    since_epoch: int = 0
    """The epoch that added it; 0 for those seeded from the source."""
    holds: bool | None = None
    bbox: Box | None = None
    details: dict[str, JsonValue] = {}


class GateIssue(Record):
    component: str
    message: str
    bbox: Box | None = None
    details: dict[str, JsonValue] = {}


class GateReport(Record):
    """One decision of the gate, with its whole bank as it then was: `epochs/<n>/gate.json`."""

    accepted: bool
    feedback: str = ""
    """All that the agent is told. It never holds a score."""
    issues: list[GateIssue] = []
    claims: list[Claim] = []
    version: str = ""
    """Of the artifact that was judged."""
    idle_epochs: int = 0
    """How many epochs in a row, up to this one, have mended nothing."""
    stuck: str | None = None
    """Why more feedback would not help. The cell then ends."""


class GateVerdict(Record):
    verdict: Literal["accepted", "rejected", "error"]
    """`error` is a failure of the gate itself: neither an acceptance nor a mismatch."""
    issues: int = 0
    tries: int = 1
    error: str | None = None
    usage: Usage = Usage()
    seconds: float | None = None


class Epoch(Record):
    number: int
    attempt: int = 1
    label: str = ""
    """The name of the step, where the controller is a pipeline."""
    ended: Ending = "natural"
    artifact: Artifact | None = None
    unavailable: str | None = None
    """Why there is no artifact."""
    gate: GateVerdict | None = None
    turns: int | None = None
    seconds: float | None = None
    usage: Usage | None = None
    """Of the agent and its tools. None when the epoch was made elsewhere, and its maker did not say."""
    usage_is_total: bool = False
    """`usage` covers the earlier epochs too: their maker reported only a total."""
    tool_calls: list[ToolCall] = []
    notes: list[str] = []
    closing: str = ""
    """The agent's closing words, shortened. The next epoch is told them."""
    stuck: str | None = None
    """Why the cell ends here, unaccepted, although it had epochs left."""
    last: bool = False
    """The cell ends with this epoch."""

    @property
    def pictures(self) -> list[Picture]:
        return self.artifact.pictures if self.artifact else []

    @property
    def gate_seconds(self) -> float | None:
        """The gate's time, which `seconds` leaves out. None where it was not recorded."""
        if self.gate:
            return self.gate.seconds
        return None if self.seconds is None else 0.0

    @property
    def total_usage(self) -> Usage | None:
        return self.usage + self.gate.usage if self.usage and self.gate else self.usage


class Abandoned(Record):
    """Work that was started, and perhaps paid for, but gave no epoch."""

    attempt: int
    reason: str
    usage: Usage = Usage()


class CellOrigin(Record):
    """The run in which an adopted cell was made, and its place there."""

    run: str
    created: datetime
    """Of that run, which tells it from another of the same name."""
    key: CellKey


class Cell(Record):
    """`cells/<case>/<condition>/r<n>/cell.json`."""

    key: CellKey
    status: CellStatus
    reason: str | None = None
    simulated: bool = False
    attempts: int = 0
    epochs: list[Epoch] = []
    abandoned: list[Abandoned] = []
    origin: CellOrigin | None = None
    """None for a cell that was made in this run."""

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def final(self) -> Epoch | None:
        """The last epoch that has an artifact: the cell's result."""
        return next((epoch for epoch in reversed(self.epochs) if epoch.artifact), None)

    @property
    def accepted(self) -> bool | None:
        """The gate's last word; None when the cell is unfinished or no gate spoke."""
        verdicts = [epoch.gate.verdict for epoch in self.epochs if epoch.gate]
        return verdicts[-1] == "accepted" if verdicts and self.finished else None

    @property
    def usage(self) -> Usage | None:
        """All that the cell spent, abandoned attempts included; None when that is not known."""
        epochs = [epoch for epoch in self.epochs if epoch.usage_is_total] or self.epochs
        spent = [epoch.total_usage for epoch in epochs] + [attempt.usage for attempt in self.abandoned]
        known = [usage for usage in spent if usage is not None]
        under_way = Usage(partial=self.status == "running")  # Its present attempt is in no record yet.
        return sum(known, under_way) if spent and len(known) == len(spent) else None

    @property
    def seconds(self) -> float | None:
        """The time of the agent and its tools."""
        return _total([epoch.seconds for epoch in self.epochs])

    @property
    def gate_seconds(self) -> float | None:
        return _total([epoch.gate_seconds for epoch in self.epochs])


def _total(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known and len(known) == len(values) else None
