"""The `recorded` controller, which replays the pages that a model wrote for the demo's cases."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from vhsite import resources
from vhsite.harness.protocols import CellContext, EpochOutcome, EpochRequest
from vhsite.store.experiment import CaseRecord

_PAGES = Path(__file__).parents[1] / "recorded"


def recorded_pages(case: CaseRecord) -> list[Path]:
    """A bundled case's pages, one for each epoch. A user's own case of the same name has none."""
    pages = sorted((_PAGES / case.id).glob("*.html"))
    bundled = resources.bundled("devset") / case.id / "page_snapshot.png"
    return pages if pages and bundled.stat().st_size == case.size else []


@dataclass(frozen=True)
class Recorded:
    """Each epoch writes the next page. The cell ends when the gate accepts one, or with the last."""

    context: CellContext

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        from vhsite.page.page import MAIN

        pages = recorded_pages(self.context.case.record)
        (self.context.workspace / MAIN).write_bytes(pages[turn.epoch - 1].read_bytes())
        note = "This page is model-written, and is replayed from a recording."
        return EpochOutcome(notes=[note], foreign=True, gives_up=turn.epoch == len(pages))
