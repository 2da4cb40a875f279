"""Serves a task's tools over MCP. Importing this takes a second."""

from __future__ import annotations

import base64
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.server.stdio import stdio_server

from vhsite.harness.tool_calls import ToolRunner, schema_of
from vhsite.models.outgoing import encodable

NAME = "vhsite"


class ToolServer(MCPServer[None]):
    """`run()` serves it over stdio; `mcp.Client(server)` connects in this process."""

    def __init__(self, runner: ToolRunner, instructions: str | None = None) -> None:
        # MCPServer configures logging for the whole process unless something already has.
        quiet = logging.NullHandler()
        logging.root.addHandler(quiet)
        super().__init__(NAME, instructions=instructions, lifespan=self._session)
        logging.root.removeHandler(quiet)
        self._runner = runner
        self.ended = False
        """Its latest session is over."""

    @property
    def core(self) -> Server[None]:
        """The low-level server, which the Agent SDK connects to."""
        return self._lowlevel_server

    @asynccontextmanager
    async def _session(self, _: MCPServer[None]) -> AsyncIterator[None]:
        self.ended = False
        try:
            yield
        finally:
            self.ended = True

    async def list_tools(self) -> list[types.Tool]:
        return [
            types.Tool(name=tool.name, description=tool.description, input_schema=schema_of(tool.arguments))
            for tool in self._runner.tools
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> types.CallToolResult:
        output, failed, _ = await anyio.to_thread.run_sync(self._runner.call, name, arguments, abandon_on_cancel=True)
        content: list[types.ContentBlock] = [types.TextContent(text=encodable(output.text))]
        for png in output.images:
            content.append(types.ImageContent(data=base64.b64encode(png).decode(), mime_type="image/png"))
        return types.CallToolResult(content=content, is_error=failed)

    def attend(self, connection: socket.socket) -> None:
        """Speak MCP, as over stdio, on a connection until it is closed."""

        async def serve() -> None:
            reader = anyio.wrap_file(connection.makefile("r", encoding="utf-8", errors="replace"))
            writer = anyio.wrap_file(connection.makefile("w", encoding="utf-8"))
            async with reader, writer, stdio_server(reader, writer) as (read, write):
                await self.core.run(read, write, self.core.create_initialization_options())

        try:
            anyio.run(serve)
        except* OSError:
            pass  # The program has gone.
