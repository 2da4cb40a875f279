"""Reads the turns of chat logs, a line at a time, so that their size does not matter."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

MAX_LINE = 32 << 20
_ROLES: dict[str, Literal["user", "assistant", "tool"]] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "tool": "tool",
}


@dataclass(frozen=True)
class LogTurn:
    role: Literal["user", "assistant", "tool"]
    text: str
    opens: bool = False
    """It begins a new conversation in the same file."""


class Log:
    """A JSON Lines file with a message on each line, or a whole conversation under `messages`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = 0

    def __iter__(self) -> Iterator[LogTurn]:
        for entry in self._entries():
            whole = entry.get("messages")
            turns = [said for message in (whole if isinstance(whole, list) else [entry]) for said in _turns(message)]
            for index, (role, text) in enumerate(turns):
                yield LogTurn(role, text, opens=isinstance(whole, list) and index == 0)

    def _entries(self) -> Iterator[dict[str, object]]:
        with self.path.open("rb") as stream:
            wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # Bytes that are not UTF-8 become lone surrogates, which mark their line as damaged.
        encoding, errors = ("utf-16", "replace") if wide else ("utf-8", "surrogateescape")
        with self.path.open(encoding=encoding, errors=errors) as lines:
            while line := lines.readline(MAX_LINE):
                too_long = len(line) == MAX_LINE
                while too_long and line and not line.endswith("\n"):
                    line = lines.readline(MAX_LINE)
                if too_long or line.strip("\ufeff \t\n"):
                    entry = None if too_long else _parsed(line)
                    if isinstance(entry, dict):
                        yield entry
                    else:
                        self.damaged += 1


def _parsed(line: str) -> object:
    try:
        return json.loads(line.lstrip("\ufeff").encode())
    except (ValueError, RecursionError):
        return None


def _turns(entry: object) -> Iterator[tuple[Literal["user", "assistant", "tool"], str]]:
    """Lines that are no part of the talk, such as summaries and a subagent's asides, give nothing."""
    if not isinstance(entry, dict) or entry.get("isMeta") or entry.get("isSidechain"):
        return
    inner = entry.get("message")
    message = inner if isinstance(inner, dict) else entry
    role = _ROLES.get(str(message.get("role") or entry.get("type")))
    if role is None:
        return
    content = message.get("content")
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and part.get("type") == "tool_result":
            if text := clean(_text(part.get("content"))):
                yield "tool", text
        elif text := clean(_text(part)):
            yield role, text


def _text(part: object) -> str:
    if isinstance(part, list):
        return "\n".join(_text(inner) for inner in part if not isinstance(inner, list))
    if isinstance(part, dict) and str(part.get("type")).endswith("text"):
        part = part.get("text")
    return part if isinstance(part, str) else ""


def clean(text: str) -> str:
    """Text with plain line ends and no blank edges. Half a surrogate pair, which JSON allows, becomes U+FFFD."""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]
