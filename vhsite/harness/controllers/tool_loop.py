"""The `tool_loop` controller: our own agent loop."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from contextvars import copy_context
from pathlib import Path
from threading import Thread

from pydantic import BaseModel

from vhsite.harness.controllers.conversation import ENDINGS, OUTGROWN, RETRIES, Conversation, why_no_artifact
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest, Tool, ToolFailure, ToolOutput
from vhsite.harness.tool_calls import Called, CallLog, ToolRunner, schema_of
from vhsite.models.messages import Block, Image, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.meter import CostLimitReached
from vhsite.models.providers.failures import RequestTooLarge
from vhsite.store.cells import Ending
from vhsite.store.files import within

_POLL_SECONDS = 0.05
_NOT_JSON = "The arguments were not a valid JSON object, so the tool was not run. Call it again."
# What the model is told after a reply that it can repair.
_SETBACKS = {
    "cut_off": Text(
        "Your last reply reached the length limit, and what it had not finished was lost. Use smaller steps."
    ),
    "malformed": Text("Your last tool call was malformed, so no tool was run. Call it again, with valid arguments."),
}


class ToolLoop(Conversation):
    def __init__(self, context: CellContext, setup: CellSetup, turn: EpochRequest) -> None:
        tools = [*_file_tools(context.condition.native_tools, context.workspace), *setup.tools]
        super().__init__(context, setup, turn, [ToolSpec(t.name, t.description, schema_of(t.arguments)) for t in tools])
        self.log = CallLog(context.workspace, context.event, context.forbidden, turn.keep_step)
        self.runner = ToolRunner(tools, self.log)

    def run(self) -> EpochOutcome:
        notes: list[str] = []
        with closing(self.runner):
            try:
                ended = self._converse()
            except CostLimitReached:
                ended = "cost_limit"
            except RequestTooLarge:
                if not self.turns:
                    raise
                ended, notes = "turn_limit", [OUTGROWN]
        reason = why_no_artifact(self.setup, self.log.calls) if ended == "natural" else None
        return EpochOutcome(ended, self.turns, self.log.calls, notes, unavailable=reason, closing=self.closing)

    def _converse(self) -> Ending:
        setbacks = 0
        while not self.out_of_turns:
            reply = self.ask()
            uses = [block for block in reply.content if isinstance(block, ToolUse)]
            if self.setup.by_reply and reply.outcome in ("ok", "cut_off") and not uses:
                self.setup.workbench.take_reply(reply.text)
            if reply.outcome in ("ok", "refused", "timeout"):
                return ENDINGS[reply.outcome]
            if reply.outcome == "tool_use":
                setbacks = 0
            elif (setbacks := setbacks + 1) > RETRIES or self.out_of_turns:
                return ENDINGS[reply.outcome]
            advice = [_SETBACKS[reply.outcome]] if reply.outcome in _SETBACKS else []
            if uses or reply.text.strip():
                self.keep(reply.content)
            elif not advice:
                continue
            results: list[Block] = []
            for use in uses:
                if not self.turn.clock.left() or (result := self._call(use)) is None:
                    return "timeout"
                results.append(result)
            self.tell([*results, *advice])
        return "turn_limit"

    def _call(self, use: ToolUse) -> ToolResult | None:
        """None when the time ran out first. The tool runs on a thread, since it may never return."""
        if use.malformed is not None:
            self.log.add(use.name, use.sent_back, ToolOutput(_NOT_JSON), True, 0.0)
            return ToolResult(use.id, [Text(_NOT_JSON)], is_error=True)
        done: list[Called] = []
        ours = copy_context()  # It holds the epoch's clock, which a tool stops while it waits.
        thread = Thread(target=lambda: done.append(ours.run(self.runner.call, use.name, use.arguments)), daemon=True)
        thread.start()
        while thread.is_alive() and self.turn.clock.left():
            thread.join(_POLL_SECONDS)
        self.runner.check()
        if not done:
            return None
        output, failed, _ = done[0]
        return ToolResult(use.id, [Text(output.text), *(Image(png, use.name) for png in output.images)], failed)


class _Read(BaseModel):
    file_path: str


class _Write(_Read):
    content: str


def _file_tools(native: Sequence[str], workspace: Path) -> list[Tool]:
    """Stand-ins for the Agent SDK's own tools, so that a dry run needs no SDK. Both stand in for Bash."""

    def path_of(call: _Read) -> Path:
        if (path := within(workspace, call.file_path)) is None:
            raise ToolFailure(f"{call.file_path} is outside the workspace.")
        return path

    def read(call: _Read) -> ToolOutput:
        return ToolOutput(path_of(call).read_text(encoding="utf-8", errors="replace"))

    def write(call: _Write) -> ToolOutput:
        path_of(call).parent.mkdir(parents=True, exist_ok=True)
        path_of(call).write_bytes(call.content.encode(errors="replace"))
        return ToolOutput(f"Wrote {call.file_path}.")

    tools = [Tool("Read", "Read a file in the workspace.", _Read, read)]
    tools.append(Tool("Write", "Write a file in the workspace.", _Write, write))
    return [tool for tool in tools if tool.name in native or "Bash" in native]
