"""Writes a run's figures for a paper: its charts in print's size and colours, a grid of cases, and their LaTeX."""

from __future__ import annotations

import base64
import math
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from html import escape, unescape
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from vhsite.analysis import comparisons
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import figure
from vhsite.analysis.markup import latex
from vhsite.errors import UsageError, suggestion
from vhsite.prose import lowered
from vhsite.report import charts
from vhsite.report.charts import Chart, Json
from vhsite.report.pages.shown import result_of, typical
from vhsite.report.templating import plotly_script
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.files import inside, write_atomic
from vhsite.store.pictures import encoded
from vhsite.store.scores import value_of

Named = TypeVar("Named", CaseRecord, Condition)
PIXELS_PER_INCH = 96
INK, GREY, RULE = "#111111", "#6b6b6b", "#e3e3e3"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which readers with any common colour blindness tell apart."""
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")
FONT_SIZE = 9.5
"""In pixels: just over 7 points."""
LINE = 12
_AXIS_HEIGHT = 36
_PLOT_HEIGHT = 190
Printer = Callable[[Path, Sequence[Json]], list[tuple[bytes, bytes]]]
"""Given plotly.js and some figures, it returns each as SVG and as PDF."""
_CHARTS = {
    "ranking": (charts.ranking, "no condition has a score"),
    "differences": (charts.few_pairs, "no two conditions share a case"),
    "effects": (charts.effects, "the experiment has no factors or ablations"),
    "trajectories": (charts.courses, "no condition has scores for more than one epoch"),
    "checkpoints": (charts.curve, "no condition has a step"),
    "cost": (charts.cost, "no cell recorded a cost or any tokens"),
}
"""By file name: the chart, and why a run may lack it."""
_GAP = 4
_GUTTER = 24
"""Between a paper's two columns, in pixels."""
_MOST_CONDITIONS = 6
_SHARPNESS = 5
"""Pixels of a picture for each pixel of the figure: 480 to the inch."""


@dataclass(frozen=True)
class FigureChoices:
    metric: str
    width: float = 3.25
    """Of one column, in inches."""
    cases: Sequence[str] = ()
    conditions: Sequence[str] = ()
    include_private: bool = False

    @property
    def pixels(self) -> int:
        return round(self.width * PIXELS_PER_INCH)


@dataclass(frozen=True)
class PaperFigure:
    """A plotly figure, and the caption that says how to read it."""

    caption: str
    data: list[Json]
    layout: Json
    wide: bool = False
    """It spans two columns."""


def _label(name: str, letters: int = 24, lines: int = 2) -> str:
    """A name as plotly shows it: wrapped, cut if it is still too long, and never read as markup."""
    wrapped = textwrap.wrap(name, letters) or [""]
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = [wrapped[lines - 1][: letters - 1] + "…"]
    return "<br>".join(escape(line, quote=False) for line in wrapped)


def _page(width: int, height: float, simulated: bool, **settings: Any) -> Json:
    """A figure's layout. A simulated run's says so above the drawing."""
    top = 4 + LINE * simulated
    marker = {"text": "Simulated: no figure here measures a model", "font": {"size": FONT_SIZE, "color": "#b00020"}}
    return {
        "width": width,
        "height": round(height + top),
        "margin": {"l": 4, "r": 8, "t": top, "b": 4, **settings.pop("margin", {})},
        "font": {"family": "Helvetica, Arial, 'Liberation Sans', sans-serif", "size": FONT_SIZE, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": False,
        **({"title": {**marker, "x": 0.5, "y": 1, "yanchor": "top", "pad": {"t": 3}}} if simulated else {}),
        **settings,
    }


def write_figures(
    frames: RunFrames, choices: FigureChoices, folder: Path, printer: Printer
) -> tuple[list[Path], list[str]]:
    """Returns the files written, and a sentence for each figure that the run cannot give."""
    frames.maximum_of(choices.metric)
    figures, left_out = {}, []
    for name, (draw, reason) in _CHARTS.items():
        if chart := draw(frames, choices.metric):
            figures[name] = _on_paper(chart, choices.pixels, frames.simulated)
        else:
            left_out.append(f"No figure of {name}: {reason}.")
    if cases := _cases(frames, choices):
        figures["cases"] = _grid(frames, choices, cases)
    else:
        left_out.append("No figure of cases: no case that may be shown has both a picture and a score.")
    printed = printer(plotly_script(), [{"data": made.data, "layout": made.layout} for made in figures.values()])
    files: dict[str, bytes] = {}
    for name, (svg, pdf) in zip(figures, printed, strict=True):
        files |= {f"{name}.svg": svg, f"{name}.pdf": pdf}
    floats = (_float(name, made, frames.simulated) for name, made in figures.items())
    files["figures.tex"] = "\n".join([r"% Needs \usepackage{graphicx}.", *floats]).encode()
    _remove_stale(folder, figures)
    for name, data in files.items():
        write_atomic(folder / name, data)
    return [folder / name for name in files], left_out


def _remove_stale(folder: Path, drawn: Collection[str]) -> None:
    """Delete the figures of an earlier export that this one lacks: they may show other scores, or private cases."""
    listing = folder / "figures.tex"
    placed = listing.read_bytes() if listing.is_file() else b""
    for name in (*_CHARTS, "cases"):
        if name not in drawn and f"{{{name}.pdf}}".encode() in placed:
            for suffix in ("svg", "pdf"):
                (folder / f"{name}.{suffix}").unlink(missing_ok=True)


def _float(name: str, made: PaperFigure, simulated: bool) -> str:
    environment = "figure*" if made.wide else "figure"
    caption = f"Simulated. {made.caption}" if simulated else made.caption
    lines = [
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"\includegraphics[width=\linewidth]{{{name}.pdf}}",
        rf"\caption{{{latex(caption)}}}",
        rf"\label{{fig:{name}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _on_paper(chart: Chart, width: int, simulated: bool) -> PaperFigure:
    """A chart of rows has each row's figure at the right. Any other has a legend of two columns below."""
    data, across = [_paper_trace(trace) for trace in chart.data], _paper_axis(chart.across)
    if not chart.rows:
        legend = {"orientation": "h", "yref": "container", "xref": "container", "x": 0.5, "xanchor": "center", "y": 0}
        legend |= {"yanchor": "bottom", "font": {"size": FONT_SIZE}}
        height = _PLOT_HEIGHT + 19 * math.ceil(len(data) / 2) + 6
        axes = {"xaxis": across, "yaxis": _paper_axis(chart.up)}
        return PaperFigure(chart.caption, data, _page(width, height, simulated, **axes, showlegend=True, legend=legend))
    names = [_row_label(name) for name, _ in chart.rows]
    values = [
        {"text": text, "x": 1, "xref": "paper", "xanchor": "left", "xshift": 5, "y": row, "showarrow": False}
        for row, (_, text) in enumerate(chart.rows)
    ]
    layout = _page(
        width,
        _AXIS_HEIGHT + (4 + LINE * (1 + any("<br>" in name for name in names))) * len(names),
        simulated,
        xaxis=across,
        yaxis=_paper_axis(charts.row_axis(names)) | {"showline": False, "ticks": "", "ticklabelstandoff": 4},
        annotations=values,
        margin={"r": 10 + 0.56 * FONT_SIZE * max(len(text) for _, text in chart.rows)},
    )
    return PaperFigure(chart.caption, data, layout)


def _paper_trace(trace: Json) -> Json:
    tone = trace["meta"]["tone"]
    colour = GREY if tone == "muted" else COLOURS[tone % len(COLOURS)]
    symbol = SYMBOLS[tone % len(SYMBOLS)] if trace["meta"].get("shaped") else trace["marker"]["symbol"]
    whiskers = {key: trace[key] | {"color": colour, "thickness": 1.2} for key in trace if key.startswith("error_")}
    return {
        **trace,
        **whiskers,
        "name": _label(unescape(trace["name"]), 35, lines=1),
        "marker": {"size": 6, "color": colour, "symbol": symbol},
        "line": {"width": 1.2, "color": colour},
        "cliponaxis": False,
    }


def _paper_axis(axis: Json) -> Json:
    style = {"gridcolor": RULE, "linecolor": INK, "showline": True, "ticks": "outside", "ticklen": 3}
    title = {**axis.get("title", {}), "standoff": 4, "font": {"size": FONT_SIZE}}
    return {**style, "automargin": True, "zeroline": False, "zerolinecolor": INK, **axis, "title": title}


def _row_label(name: str) -> str:
    """A difference of two long names breaks between them."""
    first, minus, second = name.partition(" − ")
    if not minus:
        return _label(name)
    return f"{_label(first, lines=1)}{' ' if len(name) <= 32 else '<br>'}− {_label(second, lines=1)}"


def _grid(frames: RunFrames, choices: FigureChoices, cases: list[CaseRecord]) -> PaperFigure:
    """In each row a source, and beside it each condition's page."""
    conditions = _conditions(frames, choices)
    wide = len(conditions) > 2
    width = 2 * choices.pixels + _GUTTER if wide else choices.pixels
    step = (width + _GAP - 2) / (1 + len(conditions))
    side, letters = step - _GAP, int((step - _GAP) / (0.55 * FONT_SIZE))
    headings = [_label(name, letters) for name in ("Source", *(condition.name for condition in conditions))]
    top = LINE * (1 + any("<br>" in heading for heading in headings)) + 2.0
    texts = [
        _text(f"<b>{name}</b>", 1 + column * step + side / 2, top, "bottom") for column, name in enumerate(headings)
    ]
    images, boxes = [], []
    for case in cases:
        source = case.pictures[0]
        height = side * min(1.0, max(0.3, source.height / source.width))
        tiles = [(inside(frames.run.case_dir(case.id), source.path), case.name)]
        pages = (_tile(frames, choices.metric, case, condition) for condition in conditions)
        for column, (picture, text) in enumerate([*tiles, *pages]):
            left = 1 + column * step
            if picture:
                place = {"xref": "x", "yref": "y", "x": left, "y": top, "sizex": side, "sizey": height}
                jpeg = base64.b64encode(top_of(picture, side * _SHARPNESS, height * _SHARPNESS)).decode()
                images.append({"source": f"data:image/jpeg;base64,{jpeg}", **place, "layer": "below"})
            outline = {"x0": left, "x1": left + side, "y0": top, "y1": top + height}
            boxes.append({"type": "rect", **outline, "line": {"width": 0.5, "color": GREY}})
            texts.append(_text(_label(text, letters, lines=1), left + side / 2, top + height, "top"))
        top += height + LINE + _GAP
    layout = _page(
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
    caption = (
        f"The top of each source and of each condition's page, with its {lowered(frames.metrics[choices.metric])}."
    )
    if not choices.cases:
        caption += " The cases are those at the quartiles of the mean over conditions."
    if any(cell.key.replicate > 1 for cell in frames.records):
        caption += " Each page is the median replicate."
    return caption


def _named(frames: RunFrames, noun: str, names: Sequence[str], known: Iterable[Named]) -> list[Named]:
    by_name = {one.name: one for one in known}
    for name in names:
        if name not in by_name:
            raise UsageError(f"Run '{frames.run.id}' has no {noun} '{name}'. {suggestion(name, by_name)}")
    return [by_name[name] for name in names]


def _cases(frames: RunFrames, choices: FigureChoices) -> list[CaseRecord]:
    """Those asked for, or else an easy, a middling and a hard one, so that none is picked for how it looks."""
    chosen = _named(frames, "case", choices.cases, frames.run.cases.values()) or _quartiles(frames, choices)
    for case in chosen:
        if case.private and not choices.include_private:
            raise UsageError(f"Case '{case.name}' is private. To show it, add --include-private.")
    return [case for case in chosen if case.pictures]


def _quartiles(frames: RunFrames, choices: FigureChoices) -> list[CaseRecord]:
    rows = frames.grid(choices.metric).means_of(_conditions(frames, choices))
    scored = [
        (float(np.nanmean(row)), case)
        for case, row in zip(frames.run.cases.values(), rows, strict=True)
        if case.pictures and (choices.include_private or not case.private) and not np.isnan(row).all()
    ]
    scored.sort(key=lambda pair: -pair[0])
    places = sorted({len(scored) * quarter // 4 for quarter in (1, 2, 3)})
    return [scored[place][1] for place in places if scored]


def _conditions(frames: RunFrames, choices: FigureChoices) -> Sequence[Condition]:
    ranked = comparisons.contenders(frames, choices.metric) or frames.conditions
    return _named(frames, "condition", choices.conditions, frames.conditions) or ranked[:_MOST_CONDITIONS]


def _tile(frames: RunFrames, metric: str, case: CaseRecord, condition: Condition) -> tuple[Path | None, str]:
    """The median replicate's picture, and the words under it."""
    scores = frames.evaluation.final_scores if frames.evaluation else {}
    cells = [cell for cell in frames.records if (cell.key.case, cell.key.condition) == (case.id, condition.id)]
    if not cells:
        return None, "not covered"
    shown = typical([result_of(cell, scores.get(cell.key)) for cell in cells], metric)
    if (value := value_of(shown.score, metric)) is None:
        return None, "unavailable"
    words = [figure(value, frames.digits_of(metric)), *(flag.text for flag in shown.warnings)]
    return frames.run.render_path(shown.cell.key, shown.cell.final), ", ".join(words)


def top_of(path: Path, width: float, height: float) -> bytes:
    """As much of a picture's top as has this shape, as a JPEG of at most this size."""
    with Image.open(path) as whole:
        down = max(1, min(whole.height, round(whole.width * height / width)))
        top = whole.crop((0, 0, whole.width, down)).convert("RGB")
    top.thumbnail((round(width), round(height)), Image.Resampling.LANCZOS)
    return encoded(top, "JPEG", quality=90, subsampling=0)


def _text(text: str, x: float, y: float, anchor: str) -> Json:
    return {"text": text, "x": x, "y": y, "xanchor": "center", "yanchor": anchor, "showarrow": False, "borderpad": 0}
