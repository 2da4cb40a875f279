"""All that an agent in another process is served for one epoch: the cell's tools, the relay, and a record of both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from vhsite.harness.controllers.recorder import Recorder
from vhsite.harness.controllers.relay import Relay
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
from vhsite.harness.tool_calls import CallLog, ToolRunner
from vhsite.models.messages import Request
from vhsite.models.meter import CostLimitReached
from vhsite.resources import temp_dir_for_sockets
from vhsite.scratch import scratch

_SOCKET_BYTES = 79
"""The longest path of a socket below an agent's folder."""


class Attendance(ABC):
    """One epoch of such an agent."""

    def __init__(self, context: CellContext, setup: CellSetup, turn: EpochRequest) -> None:
        self.context, self.setup, self.turn, self.condition = context, setup, turn, context.condition

    def run(self) -> EpochOutcome:
        context, turn = self.context, self.turn
        with scratch(temp_dir_for_sockets(_SOCKET_BYTES)) as folder:
            self.folder: Path = folder
            """The agent's own, whose name is kept out of the log."""
            self.log = CallLog(context.workspace, context.event, [*context.forbidden, folder], turn.keep_step)
            self.runner = ToolRunner(self.setup.tools, self.log)
            self._recorder = Recorder(turn, self.log, [tool.name for tool in self.setup.tools])
            return self.attend()

    @abstractmethod
    def attend(self) -> EpochOutcome:
        """Start the agent, serve it, and end with `finish`."""

    def new_relay(self) -> Relay:
        return Relay(self.context, self.turn, self._recorder, self.check)

    def check(self, request: Request) -> None:
        """Raise when this request must not go out."""
        self.runner.check()

    def finish(self, relay: Relay | None, *, failed: bool) -> EpochOutcome:
        """Once the agent is gone: the outcome as far as the relay knows it, with every tool call."""
        self.runner.close()
        self._recorder.close()
        outcome = relay.outcome(failed=failed) if relay else EpochOutcome("unknown")
        if isinstance(self.runner.fatal, CostLimitReached):
            outcome = replace(outcome, ended="cost_limit")
        else:
            self.runner.check()
        return replace(outcome, tool_calls=self.log.calls)
