"""The `single` controller: one request, whose reply holds the artifact."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.harness.controllers.conversation import RETRIES, Conversation, why_no_artifact
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
from vhsite.models.meter import CostLimitReached
from vhsite.store.cells import Ending

_ENDINGS: dict[str, Ending] = {
    "empty": "empty",
    "malformed": "empty",
    "cut_off": "cut_off",
    "refused": "refused",
    "timeout": "timeout",
}


@dataclass(frozen=True)
class Single:
    context: CellContext
    setup: CellSetup

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        conversation = Conversation(self.context, self.setup, turn)
        notes: list[str] = []
        fragment = ""
        while True:
            try:
                reply = conversation.ask()
            except CostLimitReached:
                if not conversation.turns:
                    raise
                return EpochOutcome("cut_off" if fragment else "cost_limit", conversation.turns, notes=notes)
            if conversation.turns > 1:
                notes.append("The request was repeated after an empty or cut-off reply.")
            ended = _ENDINGS.get(reply.outcome, "natural")
            if ended == "natural":
                self.setup.workbench.take_reply(reply.text)
                reason = why_no_artifact(self.setup, None)
                return EpochOutcome(ended, conversation.turns, notes=notes, unavailable=reason)
            if ended in ("cut_off", "timeout") and len(reply.text) > len(fragment):
                fragment = reply.text
                self.setup.workbench.take_reply(fragment)
            elif fragment:
                ended = "cut_off"  # What stands in the workspace came from the earlier reply.
            if reply.outcome in ("refused", "timeout") or conversation.turns > RETRIES or conversation.out_of_turns:
                return EpochOutcome(ended, conversation.turns, notes=notes)
