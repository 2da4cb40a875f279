"""A grid of cases: in each row the source, and beside it each condition's page."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from vhsite.analysis import ranks
from vhsite.analysis.frames import RunFrames, value_of
from vhsite.analysis.inference.stats import figure
from vhsite.errors import UsageError, suggestion
from vhsite.report.figures.paper import (
    FONT_SIZE,
    GREY,
    LINE,
    FigureChoices,
    Json,
    NothingToDraw,
    PaperFigure,
    label,
    page,
)
from vhsite.store.cells import Cell
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.files import inside
from vhsite.store.rows import cell_status

_GAP = 4
_GUTTER = 24
"""Between a paper's two columns, in pixels."""
_MOST_CONDITIONS = 6
_SHARPNESS = 5
"""Pixels of a picture for each pixel of the figure: 480 to the inch."""


@dataclass(frozen=True)
class _Tile:
    picture: Path | None
    text: str


def grid(frames: RunFrames, choices: FigureChoices) -> PaperFigure:
    cases, conditions = _cases(frames, choices), _conditions(frames, choices)
    wide = len(conditions) > 2
    width = 2 * choices.pixels + _GUTTER if wide else choices.pixels
    step = (width + _GAP - 2) / (1 + len(conditions))
    side, letters = step - _GAP, int((step - _GAP) / (0.55 * FONT_SIZE))
    headings = [label(name, letters) for name in ("Source", *(condition.name for condition in conditions))]
    top = LINE * (1 + any("<br>" in heading for heading in headings)) + 2.0
    texts = [
        _text(f"<b>{name}</b>", 1 + column * step + side / 2, top, "bottom") for column, name in enumerate(headings)
    ]
    images, boxes = [], []
    for case in cases:
        source = case.pictures[0]
        height = side * min(1.0, max(0.3, source.height / source.width))
        tiles = [_Tile(inside(frames.run.case_dir(case.id), source.path), case.name)]
        tiles += [_tile(frames, choices.metric, case, condition) for condition in conditions]
        for column, tile in enumerate(tiles):
            left = 1 + column * step
            if tile.picture:
                place = {"xref": "x", "yref": "y", "x": left, "y": top, "sizex": side, "sizey": height}
                images.append({"source": _top_of(tile.picture, side, height), **place, "layer": "below"})
            outline = {"x0": left, "x1": left + side, "y0": top, "y1": top + height}
            boxes.append({"type": "rect", **outline, "line": {"width": 0.5, "color": GREY}})
            texts.append(_text(label(tile.text, letters, lines=1), left + side / 2, top + height, "top"))
        top += height + LINE + _GAP
    layout = page(
        width,
        top,
        frames.simulated,
        margin={"l": 0, "r": 0, "b": 0},
        xaxis={"visible": False, "range": [0, width]},
        yaxis={"visible": False, "range": [top, 0]},
        images=images,
        shapes=boxes,
        annotations=texts,
    )
    return PaperFigure(_caption(frames, choices), [], layout, wide)


def _caption(frames: RunFrames, choices: FigureChoices) -> str:
    caption = f"The top of each source and of each condition's page, with its {frames.metrics[choices.metric].lower()}."
    if not choices.cases:
        caption += " The cases are those at the quartiles of the mean over conditions."
    if any(cell.key.replicate > 1 for cell in frames.records):
        caption += " Each page is the median replicate."
    return caption


def _cases(frames: RunFrames, choices: FigureChoices) -> list[CaseRecord]:
    """Those asked for, or else an easy, a middling and a hard one, so that none is picked for how it looks."""
    by_name = {case.name: case for case in frames.run.cases.values()}
    for name in choices.cases:
        if name not in by_name:
            raise UsageError(f"Run '{frames.run.id}' has no case '{name}'. {suggestion(name, by_name)}")
        if by_name[name].private and not choices.include_private:
            raise UsageError(f"Case '{name}' is private. To show it, add --include-private.")
    chosen = [by_name[name] for name in choices.cases] or _quartiles(frames, choices)
    if not (shown := [case for case in chosen if case.pictures]):
        raise NothingToDraw("no case that may be shown has both a picture and a score")
    return shown


def _quartiles(frames: RunFrames, choices: FigureChoices) -> list[CaseRecord]:
    scores = frames.grid(choices.metric)
    rows = scores.means[:, [scores.column[condition.id] for condition in _conditions(frames, choices)]]
    scored = [
        (float(np.nanmean(row)), case)
        for case, row in zip(frames.run.cases.values(), rows, strict=True)
        if case.pictures and (choices.include_private or not case.private) and not np.isnan(row).all()
    ]
    scored.sort(key=lambda pair: -pair[0])
    places = sorted({len(scored) * quarter // 4 for quarter in (1, 2, 3)})
    return [scored[place][1] for place in places if scored]


def _conditions(frames: RunFrames, choices: FigureChoices) -> Sequence[Condition]:
    by_name = {condition.name: condition for condition in frames.conditions}
    for name in choices.conditions:
        if name not in by_name:
            raise UsageError(f"Run '{frames.run.id}' has no condition '{name}'. {suggestion(name, by_name)}")
    ranked = ranks.contenders(frames, choices.metric) or frames.conditions
    return [by_name[name] for name in choices.conditions] or ranked[:_MOST_CONDITIONS]


def _tile(frames: RunFrames, metric: str, case: CaseRecord, condition: Condition) -> _Tile:
    """The median replicate's page, so that it is not a lucky one."""
    scores = frames.evaluation.final_scores if frames.evaluation else {}
    cells = [cell for cell in frames.records if (cell.key.case, cell.key.condition) == (case.id, condition.id)]
    values = [(value_of(scores.get(cell.key), metric), cell) for cell in cells]
    scored = sorted(((value, cell) for value, cell in values if value is not None), key=lambda pair: pair[0])
    if not scored:
        return _Tile(None, "unavailable" if cells else "not run")
    value, cell = scored[(len(scored) - 1) // 2]
    score = scores[cell.key]
    remarks = [cell_status(cell, score), score.verdict, "partial" if score.partial else None]
    said = [remark.replace("_", " ") for remark in remarks if remark and remark not in ("ok", "clean")]
    return _Tile(_render(frames, cell), ", ".join([figure(value, frames.digits_of(metric)), *said]))


def _render(frames: RunFrames, cell: Cell) -> Path | None:
    epoch = cell.final
    if epoch is None or epoch.artifact is None or not epoch.artifact.pictures:
        return None
    return inside(frames.run.epoch_dir(cell.key, epoch.number), epoch.artifact.pictures[0].path)


def _top_of(path: Path, width: float, height: float) -> str:
    """As much of a picture's top as fills the tile, as a data address."""
    with Image.open(path) as whole:
        top = whole.crop((0, 0, whole.width, min(whole.height, round(whole.width * height / width)))).convert("RGB")
    top.thumbnail((round(width * _SHARPNESS), round(height * _SHARPNESS)), Image.Resampling.LANCZOS)
    buffer = io.BytesIO()
    top.save(buffer, "JPEG", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _text(text: str, x: float, y: float, anchor: str) -> Json:
    return {"text": text, "x": x, "y": y, "xanchor": "center", "yanchor": anchor, "showarrow": False, "borderpad": 0}
