"""Writes a relayed agent's requests and replies as a transcript, and the calls of its own tools to the call log."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from typing import Any

from vhsite.harness.protocols import EpochRequest, ToolOutput
from vhsite.harness.tool_calls import CallLog
from vhsite.models.images import pixels_of
from vhsite.models.messages import Block, Image, Message, Reply, Request, Text, ToolResult, ToolUse
from vhsite.models.outgoing import images_in
from vhsite.models.records import describe, describe_reply

_UNNAMED = "unnamed-"
"""Begins the id that we give a call that came with none."""


@dataclass
class _Conversation:
    number: int
    length: int = 0
    """Of its latest request, in messages."""
    waiting: dict[str, ToolUse] = field(default_factory=dict)
    """The calls that have no result yet, by id."""
    lone_call_at: float | None = None
    """When its latest reply came, if that held one call. The time of several cannot be told apart."""


class Recorder:
    """A program may hold several conversations, as with subagents. Each request is placed by the reply that it follows.

    Not safe to use from several threads.
    """

    def __init__(self, turn: EpochRequest, log: CallLog, served: Sequence[str]) -> None:
        """`served` names the tools whose calls the tool server logs itself."""
        self._turn, self._log, self._served = turn, log, served
        self._conversations: list[_Conversation] = []
        self._by_reply: dict[Hashable, _Conversation] = {}
        self._current = _Conversation(0)
        self._unanswered: list[Any] | None = None
        self._accounted: Counter[str] = Counter()
        """By name, the log's calls that are known to be the model's."""
        self._ids = count(1)

    def asked(self, request: Request, held: bool) -> list[Image]:
        """Record what is new in a request, and return its new pictures. With `held`, the provider has its history."""
        messages = list(request.messages)
        start = max((place + 1 for place, one in enumerate(messages) if one.role == "assistant"), default=0)
        news = [block for message in messages[start:] for block in message.content]
        marks = _marks(messages[start - 1].content) if start else []
        if [marks, describe(news)] == self._unanswered:  # The last request again, less something that was refused.
            return images_in(messages[start:])
        self._unanswered = [marks, describe(news)]
        known = next(filter(None, map(self._by_reply.get, marks)), None)
        if known:
            self._current = known
        elif not (held and self._conversations):
            self._open(request, messages[:start])
        if len(messages) < self._current.length and not held:
            self._write({"role": "cli", "shortened": True})
        self._current.length = len(messages)
        # Most APIs take only text in a result, so a lone result's pictures are those that follow it.
        beside = news if sum(isinstance(block, ToolResult) for block in news) == 1 else []
        with self._log.batch():
            answered = [self._answered(one, beside) if isinstance(one, ToolResult) else one for one in news]
        self._tell(Message("user", answered))
        return images_in(messages[start:])

    def replied(self, reply: Reply) -> None:
        self._by_reply |= dict.fromkeys(_marks(reply.content), self._current)
        content = [
            replace(block, id=f"{_UNNAMED}{next(self._ids)}") if isinstance(block, ToolUse) and not block.id else block
            for block in reply.content
        ]
        self._write(describe_reply(replace(reply, content=content)))
        uses = {block.id: block for block in content if isinstance(block, ToolUse)}
        self._current.waiting |= uses
        self._current.lone_call_at = time.monotonic() if len(uses) == 1 else None
        self._unanswered = None

    def close(self) -> None:
        """Log the calls whose result the model never got."""
        for conversation in self._conversations:
            for use in conversation.waiting.values():
                self._add(use, ToolOutput("The epoch ended before the model was given a result."), True, None)

    def _open(self, request: Request, history: Sequence[Message]) -> None:
        self._current = _Conversation(len(self._conversations) + 1)
        self._conversations.append(self._current)
        self._write({"role": "system", "content": request.system, "tools": [asdict(tool) for tool in request.tools]})
        for message in history:
            self._tell(message, copied=True)

    def _answered(self, result: ToolResult, beside: Sequence[Block]) -> ToolResult:
        """Log the call that a result answers: that of its id, or else the earliest that had none."""
        waiting, since = self._current.waiting, self._current.lone_call_at
        unnamed = (call_id for call_id in waiting if call_id.startswith(_UNNAMED))
        if (use := waiting.pop(result.tool_use_id, None) or waiting.pop(next(unnamed, ""), None)) is None:
            return result
        text = "\n".join(block.text for block in result.content if isinstance(block, Text))
        shown = (block.data for block in (*result.content, *beside) if isinstance(block, Image))
        pictures = [data for data in shown if pixels_of(data, whole=True)]
        self._add(use, ToolOutput(text, pictures), result.is_error, since and time.monotonic() - since)
        return replace(result, tool_use_id=use.id)

    def _add(self, use: ToolUse, output: ToolOutput, failed: bool, seconds: float | None) -> None:
        """Each program has its own prefix for our tools. A call of one is logged here only if it never reached us."""
        logged = Counter(call.name for call in self._log.calls) - self._accounted
        ours = (name for name in self._served if logged[name] and re.search(rf"(^|[\W_]){re.escape(name)}$", use.name))
        if (name := next(ours, None)) is None:
            self._log.add(name := use.name, use.sent_back, output, failed, seconds)
        self._accounted[name] += 1

    def _tell(self, message: Message, **facts: bool) -> None:
        if message.content:
            self._write({"role": message.role, "content": describe(message.content), **facts})
        for image in images_in([message]):
            if pixels_of(image.data):
                self._turn.keep_picture(image.data)

    def _write(self, line: dict[str, Any]) -> None:
        self._turn.transcript({**line, "conversation": self._current.number})


def _marks(reply: Sequence[Block]) -> list[Hashable]:
    """What a reply is known by when it comes back in a history, surest first. A program may add ids or trim words."""
    uses = [block for block in reply if isinstance(block, ToolUse)]
    words = "".join("".join(block.text.split()) for block in reply if isinstance(block, Text))
    return [*(("id", use.id) for use in uses if use.id), tuple(use.name for use in uses) or words]
