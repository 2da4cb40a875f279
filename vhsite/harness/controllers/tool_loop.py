"""The `tool_loop` controller: our own agent loop, which reaches its tools through an MCP client."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, types
from pydantic import BaseModel

from vhsite.errors import InfrastructureError
from vhsite.harness.controllers.conversation import ENDINGS, RETRIES, Conversation, why_no_artifact
from vhsite.harness.controllers.toolserver import CallLog, ToolServer
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest, Tool, ToolFailure, ToolOutput
from vhsite.models.clock import Clock
from vhsite.models.messages import Block, Image, Reply, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.meter import CostLimitReached
from vhsite.models.providers.failures import RequestTooLarge
from vhsite.store.cells import Ending
from vhsite.store.files import within

PATIENCE = 120.0
"""Seconds for which a tool that is running when the time is up may go on."""
OUTGROWN = "The conversation outgrew what the provider takes in one request."
_POLL_SECONDS = 0.05
_NOT_JSON = "The arguments were not a valid JSON object, so the tool was not run. Call it again."
# What the model is told after a reply that it can repair.
_SETBACKS = {
    "cut_off": Text(
        "Your last reply reached the length limit, and what it had not finished was lost. Use smaller steps."
    ),
    "malformed": Text("Your last tool call was malformed, so no tool was run. Call it again, with valid arguments."),
}


@dataclass(frozen=True)
class ToolLoop:
    context: CellContext
    setup: CellSetup

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        log = CallLog(self.context.workspace, self.context.event, self.context.forbidden, turn.keep_step)
        server = ToolServer(self.setup.tools, log)
        ended: Ending
        notes: list[str] = []
        with self.context.models.timed_by(turn.clock), _connect(server, log, turn.clock) as tools:
            conversation = Conversation(self.context, self.setup, turn, tools.specs())
            try:
                ended = self._converse(conversation, tools)
            except CostLimitReached:
                ended = "cost_limit"
            except RequestTooLarge:
                if not conversation.turns:
                    raise
                ended, notes = "turn_limit", [OUTGROWN]
        reason = why_no_artifact(self.setup, log.calls) if ended == "natural" else None
        return EpochOutcome(
            ended, conversation.turns, log.calls, notes, unavailable=reason, closing=conversation.closing
        )

    def _converse(self, conversation: Conversation, tools: _Tools) -> Ending:
        setbacks = 0
        while not conversation.out_of_turns:
            reply = conversation.ask()
            if self.setup.by_reply and reply.outcome in ("ok", "cut_off") and not _uses(reply):
                self.setup.workbench.take_reply(reply.text)
            if reply.outcome in ("ok", "refused", "timeout"):
                return ENDINGS[reply.outcome]
            if reply.outcome == "tool_use":
                setbacks = 0
            elif (setbacks := setbacks + 1) > RETRIES or conversation.out_of_turns:
                return ENDINGS[reply.outcome]
            advice = [_SETBACKS[reply.outcome]] if reply.outcome in _SETBACKS else []
            if not _uses(reply) and not reply.text.strip():
                if advice:
                    conversation.tell(advice)
                continue
            conversation.keep(reply.content)
            results: list[Block] = []
            for use in _uses(reply):
                if not tools.clock.left() or (result := tools.call(use)) is None:
                    return "timeout"
                results.append(result)
            conversation.tell([*results, *advice])
        return "turn_limit"


def _uses(reply: Reply) -> list[ToolUse]:
    return [block for block in reply.content if isinstance(block, ToolUse)]


@dataclass(frozen=True)
class _Tools:
    """The asynchronous MCP client, for a loop that reads from top to bottom."""

    server: ToolServer
    log: CallLog
    portal: BlockingPortal
    client: Client
    clock: Clock

    def specs(self) -> Sequence[ToolSpec]:
        with _served():
            listed = self.portal.call(self.client.list_tools)
        return [ToolSpec(tool.name, tool.description or "", tool.input_schema) for tool in listed.tools]

    def call(self, use: ToolUse) -> ToolResult | None:
        """None when the time ran out first."""
        if use.malformed is not None:
            self.log.add(use.name, use.sent_back, ToolOutput(_NOT_JSON), True, 0.0)
            return ToolResult(use.id, [Text(_NOT_JSON)], is_error=True)
        with _served():
            result = self._result(use)
        self.server.check()
        if result is None:
            return None
        content: list[Text | Image] = []
        for block in result.content:
            if isinstance(block, types.TextContent):
                content.append(Text(block.text))
            elif isinstance(block, types.ImageContent):
                content.append(Image(base64.b64decode(block.data), use.name))
        return ToolResult(use.id, content, result.is_error)

    def _result(self, use: ToolUse) -> types.CallToolResult | None:
        future = self.portal.start_task_soon(self.client.call_tool, use.name, use.arguments)
        while not wait([future], _POLL_SECONDS).done:
            if not self.clock.left():
                future.cancel()
                return None
        result: types.CallToolResult = future.result()
        return result


@contextmanager
def _connect(server: ToolServer, log: CallLog, clock: Clock) -> Iterator[_Tools]:
    with start_blocking_portal() as portal:
        connection = portal.wrap_async_context_manager(Client(server))
        with _served():
            client = connection.__enter__()
        try:
            yield _Tools(server, log, portal, client, clock)
        finally:
            # The client is not shown our exception, which its task group would wrap beyond recognition.
            with _served():
                connection.__exit__(None, None, None)
            server.close(PATIENCE)


@contextmanager
def _served() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InfrastructureError(f"The tool server stopped answering ({type(error).__name__}).") from error


class _Read(BaseModel):
    file_path: str


class _Write(_Read):
    content: str


class _Edit(_Read):
    old_string: str
    new_string: str
    replace_all: bool = False


@dataclass(frozen=True)
class _Files:
    workspace: Path

    def read(self, call: _Read) -> ToolOutput:
        data = self._existing(call).read_bytes()
        return ToolOutput(call.file_path, [data]) if data.startswith(b"\x89PNG") else ToolOutput(_text(data))

    def write(self, call: _Write) -> ToolOutput:
        path = self._path(call)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(call.content.encode(errors="replace"))
        return ToolOutput(f"Wrote {call.file_path}.")

    def edit(self, call: _Edit) -> ToolOutput:
        path = self._existing(call)
        text = _text(path.read_bytes())
        count = text.count(call.old_string) if call.old_string else 0
        if count == 0 or (count > 1 and not call.replace_all):
            raise ToolFailure(f"old_string occurs {count} times in {call.file_path}; it must occur once.")
        path.write_bytes(text.replace(call.old_string, call.new_string).encode(errors="replace"))
        return ToolOutput(f"Edited {call.file_path}.")

    def _path(self, call: _Read) -> Path:
        path = within(self.workspace, call.file_path)
        if path is None:
            raise ToolFailure(f"{call.file_path} is outside the workspace.")
        return path

    def _existing(self, call: _Read) -> Path:
        if not (path := self._path(call)).is_file():
            raise ToolFailure(f"There is no file {call.file_path}.")
        return path


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def file_tools(native: Sequence[str], workspace: Path) -> list[Tool]:
    """Stand-ins for the Agent SDK's own tools, so that a dry run needs no SDK. All three stand in for Bash."""
    files = _Files(workspace)
    tools = [
        Tool("Read", "Read a file in the workspace.", _Read, files.read),
        Tool("Write", "Write a file in the workspace.", _Write, files.write),
        Tool("Edit", "Replace text in a file in the workspace.", _Edit, files.edit),
    ]
    return [tool for tool in tools if tool.name in native or "Bash" in native]
