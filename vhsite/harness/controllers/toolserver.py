"""Serves a task's tools over MCP, and keeps a publishable record of each call."""

from __future__ import annotations

import base64
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from pydantic import JsonValue

from vhsite.errors import InfrastructureError
from vhsite.harness.protocols import Tool, ToolOutput
from vhsite.harness.tool_calls import call_tool, schema_of
from vhsite.redaction import without_paths
from vhsite.store.cells import ToolCall

NAME = "vhsite"
ARGUMENT_CHARS = 300
RESULT_CHARS = 1000
_ITEMS = 20
_DEPTH = 5


class CallLog:
    """An epoch's tool calls, shortened and without local paths. Each also goes to the event trace."""

    def __init__(
        self,
        workspace: Path,
        event: Callable[[str, Mapping[str, JsonValue]], None],
        hidden: Sequence[Path] = (),
        keep_step: Callable[[int, Sequence[bytes]], None] = lambda number, images: None,
    ) -> None:
        self.calls: list[ToolCall] = []
        self._event, self._keep_step = event, keep_step
        outside = sorted((str(path) for path in (*hidden, Path.home()) if path.name), key=len, reverse=True)
        self._swaps = [(f"{workspace}/", ""), (str(workspace), "."), *((path, "[outside]") for path in outside)]
        self._lock = threading.Lock()

    def add(
        self, name: str, arguments: Mapping[str, Any], output: ToolOutput, failed: bool, seconds: float | None
    ) -> None:
        with self._lock:
            call = ToolCall(
                number=len(self.calls) + 1,
                name=self._text(name, 80),
                arguments=self._value(dict(arguments), _DEPTH),
                result=self._text(output.text, RESULT_CHARS),
                is_error=failed,
                seconds=None if seconds is None else round(seconds, 3),
                found=output.found,
                observation=output.observation,
            )
            self.calls.append(call)
            self._keep_step(call.number, output.images)
        self._event("tool_call", call.model_dump(mode="json", exclude_none=True, exclude={"pictures"}))

    def _text(self, text: str, limit: int) -> str:
        for path, stand_in in self._swaps:
            text = text.replace(path, stand_in)
        clean = without_paths(text[: limit * 2]).encode(errors="replace").decode()
        return clean if len(clean) <= limit else f"{clean[:limit]}… ({len(text):,} characters)"

    def _value(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict) and depth:
            return {self._text(key, 80): self._value(item, depth - 1) for key, item in list(value.items())[:_ITEMS]}
        if isinstance(value, list) and depth:
            rest = [f"… ({len(value):,} items)"] if len(value) > _ITEMS else []
            return [self._value(item, depth - 1) for item in value[:_ITEMS]] + rest
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return self._text(str(value), ARGUMENT_CHARS)


class ToolServer(MCPServer[None]):
    """Runs one call at a time. `run()` serves it over stdio; `mcp.Client(server)` connects in this process."""

    def __init__(self, tools: Sequence[Tool], log: CallLog | None = None, instructions: str | None = None) -> None:
        # MCPServer configures logging for the whole process unless something already has.
        quiet = logging.NullHandler()
        logging.root.addHandler(quiet)
        super().__init__(NAME, instructions=instructions, lifespan=self._session)
        logging.root.removeHandler(quiet)
        self.tools = {tool.name: tool for tool in tools}
        self.fatal: Exception | None = None
        self._ended = False
        self._log = log
        self._busy = threading.Lock()
        self._closed = False

    @property
    def core(self) -> Server[None]:
        """The low-level server, which the Agent SDK connects to."""
        return self._lowlevel_server

    @asynccontextmanager
    async def _session(self, _: MCPServer[None]) -> AsyncIterator[None]:
        self._ended = False
        try:
            yield
        finally:
            self._ended = True

    async def list_tools(self) -> list[types.Tool]:
        return [
            types.Tool(name=tool.name, description=tool.description, input_schema=schema_of(tool.arguments))
            for tool in self.tools.values()
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> types.CallToolResult:
        try:
            output, failed = await anyio.to_thread.run_sync(self._call, name, arguments, abandon_on_cancel=True)
        except Exception as error:
            self.fatal = self.fatal or InfrastructureError(f"The tool server failed ({type(error).__name__}).")
            raise
        content: list[types.ContentBlock] = [types.TextContent(text=output.text.encode(errors="replace").decode())]
        for png in output.images:
            content.append(types.ImageContent(data=base64.b64encode(png).decode(), mime_type="image/png"))
        return types.CallToolResult(content=content, is_error=failed)

    def check(self) -> None:
        """Raise a failure that is not the agent's to handle. MCP can only tell the agent, so a controller asks here."""
        if self.fatal:
            raise self.fatal
        if self._ended:
            raise InfrastructureError("The tool server died while the agent was working.")

    def close(self, patience: float) -> None:
        """Start no more calls, and wait for the one under way: after this, no tool changes the workspace."""
        self._closed = True
        if not self._busy.acquire(timeout=patience):
            raise InfrastructureError(
                f"The tool server stopped answering: a call outlasted its epoch by {patience:g} s."
            )
        self._busy.release()

    def _call(self, name: str, arguments: dict[str, Any]) -> tuple[ToolOutput, bool]:
        with self._busy:
            if self._closed:
                return ToolOutput("The epoch has ended."), True
            started = time.monotonic()
            output, failed, fatal = call_tool(list(self.tools.values()), name, arguments)
            self.fatal = self.fatal or fatal
            if self._log:
                self._log.add(name, arguments, output, failed, time.monotonic() - started)
            return output, failed
