"""The viewer of a cell: its two pictures, and the others that either side can show."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.history import EpochHistory, PastEpoch
from vhsite.report.pages.cell.outcome import outcome_view, read_evidence
from vhsite.report.pages.context import RunContext, cell_path
from vhsite.report.site.images import PublishedImage
from vhsite.report.views.parts import MenuChoice
from vhsite.report.views.results import CellResult, result_of
from vhsite.store.base import CellKey
from vhsite.store.scores import Evidence


class EpochChoice(NamedTuple):
    value: str
    label: str
    image: PublishedImage
    outcome: str
    """The data file with its scores and evidence. The latest epoch's are in the page itself."""


class ViewerView(NamedTuple):
    cell: str
    source: PublishedImage
    render: PublishedImage | None
    blank: str
    """Why there is no render."""
    extent: int
    redrawn: bool
    layers: list[MenuChoice]
    epochs: list[EpochChoice]
    others: str | None
    """The data file that lists every picture of the case."""


def viewer_view(
    context: RunContext,
    result: CellResult,
    history: EpochHistory,
    source: PublishedImage,
    renders: list[PublishedImage],
    evidence: Evidence,
    *,
    redrawn: bool,
) -> ViewerView:
    render, latest = renders[0] if renders else None, history.latest
    fault = latest.epoch.artifact.fault if latest and latest.epoch.artifact else None
    layers = [MenuChoice("expected", "Expected"), MenuChoice("actual", "Actual")] if evidence.items else []
    if any(past.score and past.score.findings for past in history.epochs):
        layers.append(MenuChoice("findings", "Findings"))
    epochs = [_earlier(context, result, history, past) for past in history.epochs if past.images and past is not latest]
    if epochs and latest and render:
        epochs.insert(0, EpochChoice("", history.label(latest), render, ""))
    return ViewerView(
        cell=side_name(result.key),
        source=source,
        render=render,
        blank=f"The render is unavailable: {formats.words(fault)}." if fault else "The render is unavailable.",
        extent=max(source.width, render.width if render else 0),
        redrawn=redrawn,
        layers=layers,
        epochs=epochs if render else [],
        others=_others(context, result.key.case) if render else None,
    )


def _earlier(context: RunContext, final: CellResult, history: EpochHistory, past: PastEpoch) -> EpochChoice:
    """Publish an earlier epoch's own scores and evidence, as markup that the viewer swaps in."""
    result = result_of(final.cell.model_copy(update={"status": "ok", "reason": None}), past.score)
    if past.score is None:
        result = result._replace(reason=f"Epoch {past.number} has no score.")
    evidence, damage = read_evidence(context, past.score)
    outcome = outcome_view(context, result, past, evidence, damage, past.images)
    markup = context.render("cell/earlier.html", cell_path(final.key), outcome)
    label = history.label(past) + ("" if past.images[0].full else ", thumbnail only")
    return EpochChoice(str(past.number), label, past.images[0], context.output.data(markup))


def _others(context: RunContext, case_id: str) -> str:
    """Publish, once for all the cells of a case, the list of its pictures."""
    if case_id not in context.case_data:
        sides = [side for key in context.grid.of_case[case_id] for side in _sides(context, key)]
        context.case_data[case_id] = context.output.data(sides)
    return context.case_data[case_id]


def _sides(context: RunContext, key: CellKey) -> list[dict[str, object]]:
    """A cell's final picture, and then its earlier ones, as `viewer.js` reads them."""
    cell, scale, sides = context.run.cell(key), context.scales.headline, list[dict[str, object]]()
    scores = context.evaluation.epoch_scores if context.evaluation else {}
    for epoch in sorted(cell.epochs, key=lambda epoch: epoch is not cell.final):
        for image in context.renders(cell, epoch)[:1]:
            value = scale.of(scores.get((key, epoch.number)))
            side: dict[str, object] = {
                "cell": side_name(key),
                "epoch": None if epoch is cell.final else epoch.number,
                "name": context.name(key),
                "score": "" if value is None else f"{scale.brief} {scale.text(value)}",
                **image.sized,
            }
            sides.append(side)
    return sides


def side_name(key: CellKey) -> str:
    """How the viewer's `against` parameter names a cell of the same case."""
    return f"{key.condition}/r{key.replicate}"
