"""The controllers of the conditions that call no model, and how `ocr_flow` mends its page from the gate's report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape

from pydantic import BaseModel, TypeAdapter

from vhsite.harness.protocols import CellContext, Controller, EpochOutcome, EpochRequest
from vhsite.page.page import MAIN
from vhsite.primitives.pixels import common_colour, find_ink, window
from vhsite.source.banks import Line
from vhsite.source.source import Original
from vhsite.store.base import Box, Files
from vhsite.store.cells import GateIssue
from vhsite.store.files import write_files
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.layout.analysis import BACKDROP_SHARE, AnalysedSource, analyse, share_of
from vhsite.tasks.image_to_code.layout.flow import declarations, document, type_style
from vhsite.tasks.image_to_code.layout.parts import Figure, Panel, Paragraph, Part
from vhsite.tasks.image_to_code.layout.typesetting import set_lines, setting

_REDRAWN = ("missing graphic", "invented graphic", "wrong picture", "wrong icon", "ground colour", "graphic colour")


class OcrFlow:
    """Writes the analysed page once. Under a gate, each later epoch mends it from the gate's report."""

    def __init__(self, context: CellContext, original: Original) -> None:
        self.context, self.original = context, original
        self.kept = context.state / "layout.json"

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        source = analyse(self.original.png)
        page, notes = source.page, []
        if turn.previous:
            page = Panel.model_validate_json(self.kept.read_bytes())
            notes = repair(page, turn.previous.issues, source)
        if self.context.condition.gate:
            self.kept.write_text(page.model_dump_json(), encoding="utf-8")
        write_files(self.context.workspace, source.files(page), durable=False)
        if turn.previous and not notes:
            return EpochOutcome(notes=["It knows no repair for the problems that remain."], gives_up=True)
        return EpochOutcome(notes=notes)


@dataclass(frozen=True)
class _Once:
    """Writes a page that feedback cannot change."""

    files: Callable[[Original], Files]
    context: CellContext
    original: Original

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        write_files(self.context.workspace, self.files(self.original), durable=False)
        return EpochOutcome(gives_up=True)


def _pinned(original: Original) -> Files:
    """Every line of text at its coordinates, over a picture of all the rest."""
    source = analyse(original.png)
    spans = []
    for line in (line for paragraph in source.page.paragraphs() for line in paragraph.lines):
        alone = Paragraph(lines=[line])
        box = setting(alone).box
        style = declarations({"left": f"{box.x:.1f}px", "top": f"{box.y:.1f}px", **type_style(alone)})
        spans.append(f'<span style="{escape(style)}">{escape(line.text)}</span>\n')
    css = (
        f"body {{ margin: 0; height: {original.height}px; background: url(backdrop.png) no-repeat }}\n"
        "span { position: absolute; white-space: pre; text-rendering: geometricPrecision }"
    )
    backdrop = png_bytes(source.crop(Box(0, 0, original.width, original.height)))
    return {MAIN: document(css, f"<body>\n{''.join(spans)}</body>").encode(), "backdrop.png": backdrop}


def _screenshot(original: Original) -> Files:
    """The target as one picture."""
    html = document("body { margin: 0 }\nimg { display: block }", '<body><img src="page.png" alt=""></body>')
    return {MAIN: html.encode(), "page.png": original.png}


def _reference(original: Original) -> Files:
    """The case's own HTML."""
    return original.reference.files if original.reference else {}


CONTROLLERS: dict[str, Callable[[CellContext, Original], Controller]] = {
    "ocr_flow": OcrFlow,
    "pinned": partial(_Once, _pinned),
    "screenshot": partial(_Once, _screenshot),
    "reference": partial(_Once, _reference),
}


class _Fault(BaseModel):
    """One of the `faults` in the details of a gate's issue."""

    expected: Box | None
    actual: Box | None
    text: str


_FAULTS = TypeAdapter(list[_Fault])


def repair(page: Panel, issues: Sequence[GateIssue], source: AnalysedSource) -> list[str]:
    """Change the page in place, and say what was done; nothing when no repair is known.

    No repair fixes a line break or fits a line's spacing: those make a page worse to edit, and no better to look at.
    """
    before, done = page.model_dump_json(), Counter[str]()
    for issue in issues:
        kind = str(issue.details.get("kind"))
        for fault in _FAULTS.validate_python(issue.details.get("faults", [])):
            if kind == "misplaced text" and fault.expected and fault.actual:
                done[_move(page, fault.expected, fault.actual)] += 1
            elif kind.startswith("missing") and fault.expected and fault.text:
                done[_add_line(page, fault.expected, fault.text, source)] += 1
            elif kind in _REDRAWN and not fault.text and (box := fault.expected or fault.actual):
                done[_redraw(page, box, source)] += 1
    if page.model_dump_json() == before:
        return []
    return [f"{action}: {count}." for action, count in done.items() if action]


def _move(page: Panel, expected: Box, actual: Box) -> str:
    """Move the paragraph whose first line belongs at `expected`, and is at `actual`."""
    across, down = actual.x - expected.x, (actual.y + actual.bottom - expected.y - expected.bottom) / 2
    for paragraph in page.paragraphs():
        line = paragraph.lines[0]
        is_it = expected.overlap(line.box) > 0.6 * max(expected.area, line.box.area)
        # A block that is out by a line or more was pushed there by another.
        if is_it and max(abs(across), abs(down)) < max(24, line.size):
            paragraph.nudge = (paragraph.nudge[0] - across, paragraph.nudge[1] - down)
            return "Blocks moved to their place"
    return ""


def _add_line(page: Panel, box: Box, text: str, source: AnalysedSource) -> str:
    if _text_on(page, box):
        return ""
    ink = find_ink(source.pixels, box)
    upright = box.height > 2 * box.width and len(text) > 2
    line = Line(id="", text=text, box=box, vertical=upright, colour=ink.colour if ink else None)
    page.innermost(box).parts.append(Paragraph(lines=set_lines(source.pixels, [line])))
    return "Missing lines added"


def _text_on(page: Panel, box: Box) -> bool:
    return any(box.overlap(line.box) > 0.3 * box.area for part in page.paragraphs() for line in part.lines)


def _redraw(page: Panel, box: Box, source: AnalysedSource) -> str:
    """Replace what the page draws in a region by a fill or a crop, keeping any text there live."""
    panel = page.innermost(box)
    if not source.textless[window(box)].size:
        return ""
    touched: list[Part] = []
    while len(touched) < len(now := [part for part in panel.parts if part.box.overlap(box) > 0]):
        touched = now
        box = Box.around([box, *(part.box for part in touched)])
    patch = source.textless[window(box)]
    colour = common_colour(patch)
    inner = Panel(box=box, colour=colour, parts=touched)
    inner.parts = [*inner.paragraphs()]
    inner.backdrop = share_of(patch, colour, 10) < 0.98
    if inner.backdrop and inner.parts and box.area > BACKDROP_SHARE * page.box.area:
        return ""
    new = Figure(box=box) if inner.backdrop and not inner.parts else inner
    if touched == [new] or (panel.backdrop and panel.box == box):
        return ""
    panel.parts = [*(part for part in panel.parts if not any(part is old for old in touched)), new]
    return "Regions restored from a crop" if inner.backdrop else "Regions given their colour"
