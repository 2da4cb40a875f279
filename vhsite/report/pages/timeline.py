"""A cell's epochs, each as it was then."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.artifacts import PublishedFile, publish_artifact
from vhsite.report.site.diffs import LineDiff, line_diff
from vhsite.report.site.images import PublishedImage
from vhsite.store.cells import Cell, Epoch, GateReport
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Score


@dataclass(frozen=True)
class Step:
    epoch: Epoch
    images: list[PublishedImage]
    text: PublishedFile | None
    score: Score | None
    gate: GateReport | None
    against: int | None
    """The latest earlier epoch that has a text."""
    diff: LineDiff | None
    final: bool

    @property
    def trusted(self) -> float | None:
        return self.score.trusted_score if self.score else None


@dataclass(frozen=True)
class Timeline:
    steps: list[Step]

    @property
    def last_change(self) -> Step | None:
        """The epoch that a reader sees unfolded: the last that changed the artifact, or else simply the last."""
        changed = [step for step in self.steps if step.diff and step.diff.lines]
        return (changed or self.steps)[-1] if self.steps else None

    @property
    def all_scored(self) -> bool:
        return all(step.trusted is not None for step in self.steps if step.epoch.artifact)

    @property
    def best(self) -> Step | None:
        """The first to reach the highest score. Not known unless every artifact was scored."""
        scored = [step for step in self.steps if step.trusted is not None]
        return max(scored, key=lambda step: step.trusted or 0) if scored and self.all_scored else None


def timeline(context: RunContext, cell: Cell) -> Timeline:
    run, key = context.run, cell.key
    scores = context.evaluation.epoch_scores if context.evaluation else {}
    steps: list[Step] = []
    earlier: tuple[int, PublishedFile] | None = None
    for epoch in cell.epochs:
        text = gate = None
        if epoch.artifact and key.case not in run.withheld:
            folder = run.epoch_dir(key, epoch.number)
            if not (text := publish_artifact(context.output, folder, epoch.artifact, run.scrub)):
                context.missing(folder, epoch.artifact.main)
        try:
            gate = run.gate_report(key, epoch.number) if epoch.gate else None
        except DamagedRun as error:
            context.note(error)
        against, diff = (earlier[0], line_diff(earlier[1].text, text.text)) if earlier and text else (None, None)
        images, score = context.renders(cell, epoch), scores.get((key, epoch.number))
        steps.append(Step(epoch, images, text, score, gate, against, diff, cell.finished and epoch is cell.final))
        earlier = (epoch.number, text) if text else earlier
    return Timeline(steps)
