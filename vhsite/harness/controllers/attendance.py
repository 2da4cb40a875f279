"""All that an agent in another process is served for one epoch: the cell's tools, the relay, and a record of both."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import anyio
from mcp.server.stdio import stdio_server

from vhsite.harness.controllers import sockets
from vhsite.harness.controllers.recorder import Recorder
from vhsite.harness.controllers.relay import Relay
from vhsite.harness.controllers.tool_loop import PATIENCE
from vhsite.harness.controllers.toolserver import CallLog, ToolServer
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
from vhsite.models.messages import Request
from vhsite.models.meter import CostLimitReached


class Attendance:
    def __init__(self, context: CellContext, setup: CellSetup, turn: EpochRequest, folder: Path) -> None:
        """`folder` is the agent's scratch folder, whose name is kept out of the log."""
        self.log = CallLog(context.workspace, context.event, [*context.forbidden, folder], turn.keep_step)
        self.server = ToolServer(setup.tools, self.log)
        self.connected = False
        """A program has connected to the socket of `serving_tools`."""
        self._context, self._turn = context, turn
        self._recorder = Recorder(turn, self.log, list(self.server.tools))

    def relay(self, check: Callable[[Request], None]) -> Relay:
        return Relay(self._context, self._turn, self._recorder, check)

    def check(self) -> None:
        """Raise a failure of ours in a tool. A program may open and close sessions as it likes."""
        if self.server.fatal:
            raise self.server.fatal

    @contextlib.contextmanager
    def serving_tools(self, path: Path) -> Iterator[None]:
        """Speak MCP, as over stdio, with whoever connects to this socket."""
        with sockets.serving(self._attend, path):
            yield

    def finish(self, relay: Relay | None, *, failed: bool) -> EpochOutcome:
        """Once the agent is gone: the outcome as far as the relay knows it, with every tool call."""
        self.server.close(PATIENCE)
        self._recorder.close()
        outcome = relay.outcome(failed=failed) if relay else EpochOutcome("unknown")
        if isinstance(self.server.fatal, CostLimitReached):
            outcome = replace(outcome, ended="cost_limit")
        else:
            self.check()
        return replace(outcome, tool_calls=self.log.calls)

    def _attend(self, connection: socket.socket, *_: object) -> None:
        async def serve() -> None:
            reader = anyio.wrap_file(connection.makefile("r", encoding="utf-8", errors="replace"))
            writer = anyio.wrap_file(connection.makefile("w", encoding="utf-8"))
            async with reader, writer, stdio_server(reader, writer) as (read, write):
                await self.server.core.run(read, write, self.server.core.create_initialization_options())

        self.connected = True
        with self._turn.clock.in_use():
            try:
                anyio.run(serve)
            except* OSError:
                pass  # The program has gone.
