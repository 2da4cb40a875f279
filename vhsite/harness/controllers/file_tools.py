"""Stand-ins for the Agent SDK's own file tools, so that a dry run needs neither the SDK nor its CLI."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from vhsite.harness.protocols import Tool, ToolFailure, ToolOutput
from vhsite.store.files import within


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
    """No shell runs in a dry run: Bash is stood in for by all three."""
    files = _Files(workspace)
    tools = [
        Tool("Read", "Read a file in the workspace.", _Read, files.read),
        Tool("Write", "Write a file in the workspace.", _Write, files.write),
        Tool("Edit", "Replace text in a file in the workspace.", _Edit, files.edit),
    ]
    return [tool for tool in tools if tool.name in native or "Bash" in native]
