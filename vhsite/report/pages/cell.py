"""The page of a cell, and the page of a case, which shows all its cells beside the source."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.diffs import character_diff
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.outcome import Outcome
from vhsite.report.pages.shown import result_of
from vhsite.report.pages.timeline import PastEpoch, read_timeline
from vhsite.report.privacy import MAX_SHOWN, read_text
from vhsite.report.site import PublishedImage, galleries, unlike
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell
from vhsite.store.experiment import CaseRecord

_USUAL_WINDOW = (1280, 720)


class Viewer(NamedTuple):
    """One picture beside another, and what else either side can show."""

    source: PublishedImage
    render: PublishedImage | None
    redrawn: bool
    """The render is the evaluator's own."""
    earlier: list[tuple[PastEpoch, str]]
    """Each earlier epoch that has a picture, and the data file with its scores and evidence."""
    others: str | None
    """The data file that lists every picture of the case."""


def write_case(context: RunContext, case_id: str) -> None:
    run, stored = context.run, context.stored
    case, sources = run.cases[case_id], context.sources(case_id)
    cells = [run.results[key].cell for key in run.of_case[case_id]]
    renders = {cell.key: context.renders(cell, cell.final) for cell in cells}
    every = [image for images in renders.values() for image in images]
    chosen = {choice.setting for choice in case.choices}
    context.write(
        "case.html",
        formats.case_path(case_id),
        case=case,
        source=sources[0] if len(sources) == 1 else None,
        galleries=galleries(sources, []) if len(sources) > 1 and unlike(sources, every) else [],
        extent=max((image.width for image in sources or every), default=1),
        text=context.source_text(case_id),
        start=context.start(case_id).images,
        renders=renders,
        written={
            cell.key: read_text(stored.epoch_dir(cell.key, final.number), final.artifact.main, stored.scrub)
            for cell in cells
            if case.text and (final := cell.final) and final.artifact
        },
        details={name: value for name, value in case.details.items() if name not in chosen},
    )


def write_cell(context: RunContext, key: CellKey) -> None:
    run = context.run
    result, case = run.results[key], run.cases[key.case]
    timeline = read_timeline(context, result.cell)
    outcome = Outcome(context, result, timeline.latest)
    sources, renders = context.sources(key.case), outcome.renders
    viewer = None
    if len(sources) == 1 and not renders and not case.text:
        viewer = Viewer(sources[0], None, False, [], None)
    elif len(sources) == len(renders) == 1 and not case.text:
        drawn = [past for past in timeline.epochs if past.images and past is not timeline.latest]
        earlier = [(past, _earlier(context, result.cell, past)) for past in drawn]
        viewer = Viewer(sources[0], renders[0], bool(outcome.redrawn), earlier, _others(context, key.case))
    context.write(
        "cell.html",
        formats.cell_path(key),
        key=key,
        case=case,
        withheld=key.case in run.withheld,
        outcome=outcome,
        timeline=timeline,
        renders=renders,
        viewer=viewer,
        texts=[(pair, character_diff(pair.left, pair.right) if pair.diff else None) for pair in outcome.evidence.texts],
        most_shown=MAX_SHOWN,
        galleries=[] if viewer else galleries(sources, unlike(renders, sources), run.name(key)),
        source_text=None if outcome.evidence.texts else context.source_text(key.case),
        window=_window(case, sources),
    )


def _earlier(context: RunContext, cell: Cell, past: PastEpoch) -> str:
    """Publish an earlier epoch's own scores and evidence, as markup that the viewer swaps in."""
    result = result_of(cell.model_copy(update={"status": "ok", "reason": None}), past.score)
    if past.score is None:
        result = result._replace(reason=f"Epoch {past.number} has no score.")
    outcome = Outcome(context, result, past)
    markup = context.render("cell/earlier.html", formats.cell_path(cell.key), outcome=outcome, renders=past.images)
    return context.output.data(markup)


def _others(context: RunContext, case_id: str) -> str:
    """Publish, once for all the cells of a case, the list of its pictures."""
    if case_id not in context.case_data:
        sides = [side for key in context.run.of_case[case_id] for side in _sides(context, key)]
        start = [{"cell": "start", "name": "The start", **image.sized} for image in context.start(case_id).images]
        context.case_data[case_id] = context.output.data(start + sides)
    return context.case_data[case_id]


def _sides(context: RunContext, key: CellKey) -> list[dict[str, object]]:
    """A cell's final picture, and then its earlier ones, as `viewer.js` reads them."""
    cell, scale, sides = context.run.results[key].cell, context.run.scales.headline, list[dict[str, object]]()
    scores = context.run.epoch_scores
    for epoch in sorted(cell.epochs, key=lambda epoch: epoch is not cell.final):
        for image in context.renders(cell, epoch)[:1]:
            value = scale.of(scores.get((key, epoch.number)))
            side: dict[str, object] = {
                "cell": f"{key.condition}/r{key.replicate}",
                "epoch": None if epoch is cell.final else epoch.number,
                "name": context.run.name(key),
                "score": "" if value is None else f"{scale.in_sentence} {scale.text(value)}",
                **image.sized,
            }
            sides.append(side)
    return sides


def _window(case: CaseRecord, sources: list[PublishedImage]) -> tuple[int, int]:
    """The size of the preview's window."""
    match case.details.get("viewport"):
        case [int(width), int(height)] if width > 0 and height > 0:
            return width, height
    return (sources[0].width, _USUAL_WINDOW[1]) if sources else _USUAL_WINDOW
