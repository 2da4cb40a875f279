"""Reads an epoch's private transcript as conversations in the chat form that TRL and chat templates take."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from vhsite.store.cells import Cell
from vhsite.store.files import DamagedRun, inside, read_stored
from vhsite.store.reader import Run

Line = dict[str, Any]
ChatMessage = dict[str, Any]

LACKS_PICTURES = "pictures that the run did not store"
LACKS_REASONING = "reasoning that the provider did not show"
LACKS_HISTORY = "the history as the agent shortened it"

_BILLING_BLOCK = "x-anthropic-billing-header:"
"""The Agent SDK's CLI puts this note for the provider among the blocks of the system prompt."""
_SCRATCH_WORKSPACE = re.compile(r"(?:/[\w.@+-]{1,100}){0,12}/vhsite-\w{8}/workspace")
_REASONING_FIELDS = {"thinking": "thinking", "reasoning": "text", "redacted_thinking": "text"}


def read_chats(path: Path, epoch: int, find_picture: Callable[[str], Path | None]) -> list[Chat]:
    """The epoch's conversations: one, or one for each request of a pipeline. `find_picture` takes a SHA-256."""
    with reading(path):
        return [Chat(lines, find_picture) for lines in conversations_in(path, epoch)]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Within the block, a line of an unknown shape is reported as damage to this transcript."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedRun(f"{path}: damaged: it cannot be read as a transcript ({type(error).__name__}).") from error


def pictures_of(run: Run, cell: Cell) -> dict[str, Path]:
    """Every picture that the run holds for the cell, by its SHA-256."""
    key = cell.key
    found = {path.stem: path for path in run.shown_pictures(key)}
    for epoch in cell.epochs:
        found |= {picture.sha256: inside(run.epoch_dir(key, epoch.number), picture.path) for picture in epoch.pictures}
    return found | {one.sha256: inside(run.case_dir(key.case), one.path) for one in run.cases[key.case].pictures}


def _lines(path: Path, epoch: int) -> Iterator[Line]:
    """A last line with no newline was torn by a crash, in an epoch that was never stored."""
    for text in read_stored(path).decode().split("\n")[:-1]:
        if "/workspace" in text:
            text = _SCRATCH_WORKSPACE.sub("/workspace", text)
        if text.strip() and (line := json.loads(text, parse_constant=str))["epoch"] == epoch:
            yield line


def conversations_in(path: Path, epoch: int) -> list[list[Line]]:
    """A relayed line names its conversation. Otherwise a system prompt opens one, unless it follows the user's turn."""
    conversations: list[list[Line]] = []
    for line in _lines(path, epoch):
        if line["role"] == "system" and (
            not conversations or "conversation" in line or conversations[-1][-1]["role"] == "assistant"
        ):
            conversations.append([])
        if conversations:
            conversations[line.get("conversation", 0) - 1].append(line)
    return conversations


class Chat:
    """One conversation: its messages and tools, a picture for each placeholder, and what it lacks."""

    def __init__(self, lines: list[Line], find_picture: Callable[[str], Path | None]) -> None:
        self.messages: list[ChatMessage] = []
        self.pictures: list[Path] = []
        self.lacks: set[str] = set()
        self._find_picture = find_picture
        self._unanswered: dict[str, str] = {}
        """The name of each tool call that awaits its result, by id."""
        opening, *rest = lines
        if system := system_of(opening):
            self.messages.append({"role": "system", "content": [_text(system)]})
        self.tools = [tool_of(tool) for tool in opening.get("tools", [])]
        if any(line.get("shortened") for line in rest):
            self.lacks.add(LACKS_HISTORY)
        spoken = (line for line in rest if line["role"] in ("user", "system", "assistant"))
        for is_reply, group in groupby(spoken, lambda line: line["role"] == "assistant"):
            if is_reply:
                self._add_reply(_kept(list(group)))
            else:
                self._add_turn([block for line in group for block in blocks_of(line["content"])])
        self.answered = any(message["role"] == "assistant" for message in self.messages)

    def _add_reply(self, line: Line) -> None:
        calls = [
            {"id": use["id"], "type": "function", "function": {"name": use["name"], "arguments": arguments_of(use)}}
            for use in line["content"]
            if use["type"] == "tool_use"
        ]
        words = words_of(line)
        if not calls and not words.strip():
            return
        message: ChatMessage = {"role": "assistant", "content": [_text(words)]}
        if any(thoughts := thoughts_of(line)):
            message["reasoning_content"] = "\n\n".join(filter(None, thoughts))
        elif thoughts:
            self.lacks.add(LACKS_REASONING)
        if calls:
            message["tool_calls"] = calls
        self._unanswered = {call["id"]: call["function"]["name"] for call in calls}
        self.messages.append(message)

    def _add_turn(self, blocks: list[dict[str, Any]]) -> None:
        """Tools' results, then all else as the user's. TRL fills no placeholder in a result, so its pictures follow."""
        said = []
        for block in blocks:
            if block["type"] != "tool_result":
                said.append(block)
            elif (call_id := block.get("id") or block["tool_use_id"]) in self._unanswered:
                inner = blocks_of(block.get("content"))
                text = "\n".join(item["text"] for item in inner if item["type"] == "text")
                result = {"tool_call_id": call_id, "name": self._unanswered.pop(call_id), "content": [_text(text)]}
                self.messages.append({"role": "tool", **result, "is_error": bool(block.get("is_error"))})
                said += [item for item in inner if item["type"] != "text"]
        parts = [part for block in said if (part := self._part(block))]
        if parts and self.messages and self.messages[-1]["role"] == "user":
            self.messages[-1]["content"] += parts
        elif parts:
            self.messages.append({"role": "user", "content": parts})

    def _part(self, block: dict[str, Any]) -> dict[str, str] | None:
        if block["type"] == "text":
            return _text(block["text"])
        if block["type"] not in ("image", "document"):
            return None
        picture = self._find_picture(block.get("source", block).get("sha256", ""))
        if picture is None:
            self.lacks.add(LACKS_PICTURES)
            return None
        self.pictures.append(picture)
        return {"type": "image"}


def _kept(tries: list[Line]) -> Line:
    """Of several replies to one request, the one that counted: the whole one, or else the longest fragment."""
    if tries[-1].get("outcome") in ("ok", "tool_use"):
        return tries[-1]
    return max(reversed(tries), key=lambda line: len(words_of(line)))


def system_of(line: Line) -> str:
    texts = [block.get("text", "") for block in blocks_of(line.get("content"))]
    return "\n\n".join(text for text in texts if not text.startswith(_BILLING_BLOCK))


def thoughts_of(line: Line) -> list[str | None]:
    """A reply's reasoning. A part that the provider did not show is empty."""
    opaque = [block["block"] for block in line["content"] if block["type"] == "opaque"]
    return [block.get(name) for block in opaque if (name := _REASONING_FIELDS.get(block.get("type")))]


def words_of(line: Line) -> str:
    return "".join(block["text"] for block in line["content"] if block["type"] == "text")


def blocks_of(content: str | list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [_text(content)] if isinstance(content, str) else content or []


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def tool_of(spec: dict[str, Any]) -> dict[str, Any]:
    parameters = spec.get("schema") or spec.get("input_schema") or {"type": "object", "properties": {}}
    function = {"name": spec["name"], "description": spec.get("description", ""), "parameters": parameters}
    return {"type": "function", "function": function}


def arguments_of(call: dict[str, Any]) -> Any:
    return {"INVALID_JSON": call["malformed"]} if "malformed" in call else call["input"]
