"""Puts a cell's page together."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report.pages.case import source_text
from vhsite.report.pages.cell.artifact import ArtifactView, artifact_view
from vhsite.report.pages.cell.history import epoch_history
from vhsite.report.pages.cell.outcome import OutcomeView, outcome_view, read_evidence
from vhsite.report.pages.cell.texts import TextPairView, text_pairs
from vhsite.report.pages.cell.timeline import TimelineView, timeline
from vhsite.report.pages.cell.viewer import ViewerView, viewer_view
from vhsite.report.pages.context import RunContext, case_path, cell_path
from vhsite.report.privacy.artifacts import PublishedFile
from vhsite.report.site.images import unlike
from vhsite.report.views.parts import GalleryView, PageLink, StepLink, galleries
from vhsite.store.base import CellKey


class CellPage(NamedTuple):
    name: str
    case: PageLink
    steps: list[StepLink]
    withheld: bool
    outcome: OutcomeView
    viewer: ViewerView | None
    """Where one picture stands beside another. Otherwise there are texts and galleries."""
    texts: list[TextPairView]
    galleries: list[GalleryView]
    source_text: PublishedFile | None
    timeline: TimelineView
    artifact: ArtifactView | None


def write_cell(context: RunContext, key: CellKey) -> None:
    result, case = context.result(key), context.run.cases[key.case]
    withheld = key.case in context.run.withheld
    history = epoch_history(context, result.cell)
    evidence, damage = read_evidence(context, result.score)
    redrawn = []
    if context.evaluation and result.score and evidence.pictures:
        redrawn = context.images(context.evaluation.evidence_dir(result.score), evidence.pictures)
    sources = context.sources(key.case)
    renders = redrawn or (history.latest.images if history.latest else [])
    outcome = outcome_view(context, result, history.latest, evidence, damage, renders)
    viewer = None
    if len(sources) == 1 and len(renders) <= 1 and not case.text:
        viewer = viewer_view(context, result, history, sources[0], renders, evidence, redrawn=bool(redrawn))
    page = CellPage(
        name=context.name(key),
        case=PageLink(case.name, case_path(case.id)),
        steps=_steps(context, key),
        withheld=withheld,
        outcome=outcome,
        viewer=viewer,
        texts=text_pairs(evidence.texts),
        galleries=[] if viewer else galleries(sources, unlike(renders, sources), context.name(key)),
        source_text=None if evidence.texts else source_text(context, key.case),
        timeline=timeline(context, result.cell, history, comparable=bool(viewer and viewer.epochs)),
        artifact=None if withheld else artifact_view(case, sources, history, result.score),
    )
    context.write("cell.html", cell_path(key), page)


def _steps(context: RunContext, key: CellKey) -> list[StepLink]:
    def across(other: CellKey | None, title: str, keys: str, cap: str) -> StepLink:
        return StepLink(cell_path(other), context.name(other), title, keys, cap, True) if other else StepLink()

    def down(other: CellKey | None, title: str, keys: str) -> StepLink:
        if other is None:
            return StepLink()
        return StepLink(cell_path(other), context.run.cases[other.case].name, title, keys, keys.upper())

    beside = context.grid.neighbours(key)
    return [
        across(beside.left, "Previous condition", "ArrowLeft h", "←"),
        across(beside.right, "Next condition", "ArrowRight l", "→"),
        down(beside.up, "Previous case", "k"),
        down(beside.down, "Next case", "j"),
    ]
