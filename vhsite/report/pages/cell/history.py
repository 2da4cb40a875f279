"""Reads a cell's epochs, each as it was then, and publishes their files."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.artifacts import PublishedFile, publish_artifact
from vhsite.report.site.images import PublishedImage
from vhsite.store.cells import Cell, Epoch, GateReport
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Score


class PastEpoch(NamedTuple):
    epoch: Epoch
    images: list[PublishedImage]
    text: PublishedFile | None
    score: Score | None
    gate: GateReport | None
    final: bool

    @property
    def number(self) -> int:
        return self.epoch.number


class EpochHistory(NamedTuple):
    epochs: list[PastEpoch]
    latest: PastEpoch | None
    """The last epoch that has an artifact."""

    def label(self, past: PastEpoch) -> str:
        """An epoch's name in a menu."""
        if past is self.latest:
            return f"Epoch {past.number}, {'final' if past.final else 'latest'}"
        return f"Epoch {past.number}"


def epoch_history(context: RunContext, cell: Cell) -> EpochHistory:
    epochs = [_past(context, cell, epoch) for epoch in cell.epochs]
    return EpochHistory(epochs, next((past for past in epochs if past.epoch is cell.final), None))


def _past(context: RunContext, cell: Cell, epoch: Epoch) -> PastEpoch:
    run, key, last = context.run, cell.key, epoch is cell.final
    text = gate = None
    if epoch.artifact and key.case not in run.withheld:
        folder = run.epoch_dir(key, epoch.number)
        text = publish_artifact(context.output, folder, epoch.artifact, run.scrub, printed=last)
        if text is None:
            context.missing(folder, epoch.artifact.main)
    try:
        gate = run.gate_report(key, epoch.number) if epoch.gate else None
    except DamagedRun as error:
        context.note(error)
    score = context.evaluation.epoch_scores.get((key, epoch.number)) if context.evaluation else None
    return PastEpoch(epoch, context.renders(cell, epoch), text, score, gate, last and cell.finished)
