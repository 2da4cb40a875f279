"""One epoch's exchange with the agent's model, and the `single` controller, whose exchange is one request."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import asdict, replace

from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
from vhsite.models.messages import Block, Image, Message, Reply, Request, Text, ToolSpec
from vhsite.models.meter import CostLimitReached
from vhsite.models.outgoing import images_in
from vhsite.models.records import describe, describe_reply
from vhsite.store.cells import Ending, ToolCall

RETRIES = 1
"""How often, in a row, an empty or cut-off reply is followed by another try."""
OUTGROWN = "The conversation outgrew what the provider takes in one request."
ENDINGS: dict[str, Ending] = {
    "ok": "natural",
    "empty": "empty",
    "malformed": "empty",
    "cut_off": "cut_off",
    "refused": "refused",
    "timeout": "timeout",
}
"""How an epoch ends whose last reply has this outcome."""


def briefing(setup: CellSetup, turn: EpochRequest) -> list[Text | Image]:
    """The epoch's opening message. Its images must stay legible, so they may be tiled."""
    feedback = turn.previous.feedback if turn.previous else None
    if feedback and turn.note:
        feedback += f"\n\n## The closing words of that attempt\n\n{textwrap.indent(turn.note, '> ')}"
    blocks = setup.workbench.briefing(turn.epoch, feedback)
    return [replace(block, tiled=True) if isinstance(block, Image) else block for block in blocks]


def why_no_artifact(setup: CellSetup, calls: Sequence[ToolCall] | None) -> str:
    """The reason, should an epoch that the model ended itself have left nothing. `calls` is None with no tools."""
    if calls is None or setup.by_reply:
        return f"The reply held no {setup.artifact_name}."
    if not calls:
        return (
            f"The model never called a tool, so no {setup.artifact_name} was written. "
            "Its server may not pass tools on: check with `vhsite doctor --ping`."
        )
    return f"The model used its tools, but wrote no {setup.artifact_name} with them."


class Conversation:
    """The messages so far: append-only, counted, and written to the transcript."""

    def __init__(
        self, context: CellContext, setup: CellSetup, turn: EpochRequest, tools: Sequence[ToolSpec] = ()
    ) -> None:
        self.turns = 0
        self.closing = ""
        """The words of the latest reply, if it ended the work and was not meant to hold the artifact."""
        self.context, self.setup, self.turn, self._tools = context, setup, turn, tools
        self._messages: list[Message] = []
        turn.transcript({"role": "system", "content": context.system, "tools": [asdict(tool) for tool in tools]})
        self.tell(briefing(setup, turn))

    @property
    def out_of_turns(self) -> bool:
        return self.turns >= self.context.condition.limits.turns

    def tell(self, content: Sequence[Block]) -> None:
        self._messages.append(Message("user", content))
        self.turn.transcript({"role": "user", "content": describe(content)})
        for image in images_in([self._messages[-1]]):
            self.turn.keep_picture(image.data)

    def ask(self) -> Reply:
        """The next reply. It joins the history only through `keep`."""
        context, simulate = self.context, self.setup.workbench.simulate
        request = Request("agent", tuple(self._messages), context.system, self._tools, simulate=simulate)
        reply = context.models.call(context.condition.model or "", request)
        self.turns += reply.outcome != "timeout"
        self.closing = reply.text if reply.outcome == "ok" and not self.setup.by_reply else ""
        self.turn.transcript(describe_reply(reply))
        return reply

    def keep(self, content: Sequence[Block]) -> None:
        self._messages.append(Message("assistant", content))


class Single(Conversation):
    """The `single` controller: one request, whose reply holds the artifact."""

    def run(self) -> EpochOutcome:
        notes: list[str] = []
        fragment = ""
        while True:
            try:
                reply = self.ask()
            except CostLimitReached:
                if not self.turns:
                    raise
                return EpochOutcome("cut_off" if fragment else "cost_limit", self.turns, notes=notes)
            if self.turns > 1:
                notes.append("The request was repeated after an empty or cut-off reply.")
            ended = ENDINGS.get(reply.outcome, "natural")
            if ended == "natural":
                self.setup.workbench.take_reply(reply.text)
                reason = why_no_artifact(self.setup, None)
                return EpochOutcome(ended, self.turns, notes=notes, unavailable=reason)
            if ended in ("cut_off", "timeout") and len(reply.text) > len(fragment):
                fragment = reply.text
                self.setup.workbench.take_reply(fragment)
            elif fragment:
                ended = "cut_off"  # What stands in the workspace came from the earlier reply.
            if reply.outcome in ("refused", "timeout") or self.turns > RETRIES or self.out_of_turns:
                return EpochOutcome(ended, self.turns, notes=notes)
