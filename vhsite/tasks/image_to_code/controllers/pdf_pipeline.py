"""The `pdf_pipeline` controller: a PDF page becomes HTML in six steps.

Each step is one epoch, and needs only the PDF and the page before it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString
from rapidfuzz import fuzz

from vhsite import browser
from vhsite.harness.controllers.conversation import ENDINGS
from vhsite.harness.protocols import CellContext, EpochOutcome, EpochRequest
from vhsite.models.messages import Image, Message, Reply, Request, Text
from vhsite.models.records import describe
from vhsite.page.outside import Outside
from vhsite.page.page import MAIN, Page, page_in
from vhsite.primitives.pixels import hex_of, show
from vhsite.score.bindings import place
from vhsite.score.comparison import compare
from vhsite.source.banks import Bank, Binding, Line, TextBank
from vhsite.source.grounding import ground
from vhsite.source.source import Original, Source
from vhsite.store.base import Box, Files
from vhsite.store.cells import Ending, GateIssue
from vhsite.store.files import write_files
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.agent.simulated import SimulatedAgent
from vhsite.tasks.image_to_code.gate.findings import canvas_issues, honesty_issues
from vhsite.tasks.image_to_code.layout.analysis import AnalysedSource, analyse_lines
from vhsite.tasks.image_to_code.layout.flow import document
from vhsite.tasks.image_to_code.layout.parts import Figure
from vhsite.tasks.image_to_code.messages import message
from vhsite.tasks.image_to_code.options import gate_options

MAX_FIGURES = 60

_LEAST_LIKENESS = 85
_SHORTEST_TO_CORRECT = 12
_TAKEN = "\0"

CALIBRATIONS = 2
_MOST_PROBLEMS = 80


@dataclass(frozen=True)
class Extraction:
    """What is taken from a PDF: its lines with their type, and its figures."""

    bank: TextBank
    source: AnalysedSource
    figures: dict[str, Box]
    """By file name."""

    def figure_files(self) -> Files:
        return {name: png_bytes(self.source.crop(box)) for name, box in self.figures.items()}

    def line_list(self) -> list[str]:
        """A line's id, box, type and text, as the model reads them."""
        set_at = {line.box: line for paragraph in self.source.page.paragraphs() for line in paragraph.lines}
        listed = []
        for line in self.bank.lines:
            if (set_as := set_at.get(line.box)) is not None:
                traits = [f"{set_as.size:.1f}px", set_as.face.family, hex_of(set_as.colour)]
                traits += ["bold"] * set_as.face.bold + ["italic"] * set_as.face.italic + ["vertical"] * line.vertical
                listed.append(
                    f"{line.id} {show(line.box)} {' '.join(traits)} {json.dumps(line.text, ensure_ascii=False)}"
                )
        return listed

    def listing(self) -> str:
        """All of it in one column: what there is before any layout."""
        items = [(box, f'<img src="{name}" alt="">') for name, box in self.figures.items()]
        items += [
            (line.box, f'<p data-gt="{line.id}">{escape(line.text)}</p>') for line in self.bank.lines if line.legible
        ]
        body = "\n".join(html for _, html in sorted(items, key=lambda item: (item[0].y, item[0].x)))
        return document(
            "body { font: 13px sans-serif }\np { margin: 0 }\nimg { max-width: 100% }", f"<body>\n{body}\n</body>"
        )


def extract(original: Original) -> Extraction:
    """A page without a usable text layer is read by OCR, and the bank's notes say so."""
    bank = ground(original, "pdf")
    source = analyse_lines(original.pixels, bank.lines)
    boxes = [part.box for panel in source.page.panels() for part in panel.parts if isinstance(part, Figure)]
    boxes += [panel.box for panel in source.page.panels() if panel.backdrop]
    largest = sorted(sorted(boxes, key=lambda box: -box.area)[:MAX_FIGURES], key=lambda box: (box.y, box.x))
    return Extraction(bank, source, {f"assets/figure-{number}.png": box for number, box in enumerate(largest, 1)})


@dataclass(frozen=True)
class BoundDraft:
    html: str
    marked: int
    corrected: int


def bind_text(html: str, lines: Sequence[Line]) -> BoundDraft:
    """Mark each line's element with `data-gt`, going by its text alone, and give near misses the PDF's wording."""
    soup = BeautifulSoup(html, "html.parser")
    for element in soup.select("[data-gt]"):
        del element["data-gt"]
    nodes = [node for node in soup.descendants if type(node) is NavigableString and not node.find_parent("title")]
    letters = [(index, at) for index, node in enumerate(nodes) for at, char in enumerate(node) if not char.isspace()]
    free = "".join(nodes[index][at] for index, at in letters)
    marks: dict[int, list[str]] = {}
    edits: dict[int, list[tuple[int, int, str]]] = {}
    # Exact matches go first, and long lines before short ones, so that neither is robbed of its text.
    waiting = sorted(lines, key=lambda line: -len(line.text))
    for exact in (True, False):
        unbound = []
        for line in waiting:
            wanted = "".join(line.text.split())
            span = _exact(wanted, free) if exact else _near(wanted, free)
            if span is None:
                unbound.append(line)
                continue
            start, stop = span
            (first, begin), (last, end) = letters[start], letters[stop - 1]
            free = free[:start] + _TAKEN * (stop - start) + free[stop:]
            marks.setdefault(first, []).append(line.id)
            if not exact and first == last and (words := _whole_words(str(nodes[first]), begin, end + 1, line.text)):
                edits.setdefault(first, []).append((*words, line.text))
        waiting = unbound
    for index, ids in marks.items():
        if (parent := nodes[index].parent) is not None and parent is not soup:
            parent["data-gt"] = " ".join(
                sorted([*str(parent.get("data-gt", "")).split(), *ids], key=lambda i: (len(i), i))
            )
    corrected = 0
    for index, changes in edits.items():
        text, limit = str(nodes[index]), len(nodes[index])
        for begin, end, wording in sorted(changes, reverse=True):
            if end <= limit:
                text, limit, corrected = text[:begin] + wording + text[end:], begin, corrected + 1
        nodes[index].replace_with(text)
    return BoundDraft(str(soup), sum(map(len, marks.values())), corrected)


def _exact(wanted: str, free: str) -> tuple[int, int] | None:
    start = free.find(wanted) if wanted else -1
    return (start, start + len(wanted)) if start >= 0 else None


def _near(wanted: str, free: str) -> tuple[int, int] | None:
    if not _SHORTEST_TO_CORRECT <= len(wanted) <= len(free):
        return None
    match = fuzz.partial_ratio_alignment(wanted, free, score_cutoff=_LEAST_LIKENESS)
    if match is None:
        return None
    found = free[match.dest_start : match.dest_end]
    start = match.dest_end - len(found.lstrip(_TAKEN))
    return start, start + len(found.strip(_TAKEN))


def _whole_words(text: str, begin: int, end: int, wording: str) -> tuple[int, int] | None:
    """The run of whole words near a span that is most like the wording."""
    starts = [at for at in range(max(0, begin - 8), min(len(text), begin + 8)) if at == 0 or text[at - 1].isspace()]
    stops = [at for at in range(max(1, end - 8), min(len(text), end + 8) + 1) if at == len(text) or text[at].isspace()]
    spans = [(start, stop) for start in starts or [begin] for stop in stops or [end]]
    best = max(spans, key=lambda span: fuzz.ratio(text[slice(*span)], wording))
    return best if fuzz.ratio(" ".join(text[slice(*best)].split()), wording) >= _LEAST_LIKENESS else None


def polish(html: str) -> tuple[str, int]:
    """The page without its working marks, and with inline styles as shared classes; and how many styles moved."""
    soup = BeautifulSoup(html, "html.parser")
    for element in soup.select("[data-gt]"):
        del element["data-gt"]
    prefix = "s"
    while f"{prefix}1" in html:
        prefix += "s"
    classes: dict[str, str] = {}
    styled = [element for element in soup.select("[style]") if not set("<{}") & set(str(element["style"]))]
    for element in styled:
        if rule := str(element.attrs.pop("style")).strip().rstrip(";"):
            name = classes.setdefault(rule, f"{prefix}{len(classes) + 1}")
            element["class"] = " ".join([*filter(None, element.get_attribute_list("class")), name])
    if classes:
        sheet = soup.new_tag("style")
        # The class is doubled to outrank the single classes and short selectors that the inline style outranked.
        sheet.string = "".join(f"\n.{name}.{name} {{ {rule} }}" for rule, name in classes.items()) + "\n"
        home = soup.head or soup.body or soup
        assert isinstance(home, Tag)
        home.append(sheet)
    return str(soup), len(styled)


@dataclass(frozen=True)
class _Measured:
    """A version of the page against the PDF."""

    html: str
    png: bytes | None
    faults: list[GateIssue]
    """What makes it invalid: faked, absent or wrong text, a wrong canvas, a blocked request."""
    misplaced: list[GateIssue]
    distance: float
    """The sum of the misplaced lines' offsets."""
    pins: bool = False
    """Some text is pinned, if too little for the audit to charge."""

    @property
    def badness(self) -> tuple[bool, bool, bool, int, float]:
        faked = any(issue.component == "honesty" for issue in self.faults)
        return self.png is None, faked, self.pins, 2 * len(self.faults) + len(self.misplaced), self.distance


class PdfPipeline:
    def __init__(self, context: CellContext, original: Original, outside: Outside) -> None:
        self.context, self.original, self.outside = context, original, outside
        self.options = gate_options(context.experiment, context.condition)
        self.stand_in = SimulatedAgent(context, original)
        self.measured: _Measured | None = None
        self.steps: dict[str, Callable[[EpochRequest], EpochOutcome]] = {
            "extract": self._extract,
            "draft": self._draft,
            "bind": self._bind,
            "calibrate": self._calibrate,
            "validate": self._validate,
            "polish": self._polish,
        }

    @cached_property
    def pdf(self) -> Extraction:
        return extract(self.original)

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        label = list(self.steps)[turn.epoch - 1]
        # A resumed workspace holds only the figures that its page used.
        write_files(self.context.workspace, self.pdf.figure_files(), durable=False)
        outcome = self.steps[label](turn)
        return replace(outcome, label=label, continues=turn.epoch < len(self.steps) and not outcome.gives_up)

    def _extract(self, turn: EpochRequest) -> EpochOutcome:
        self._write(self.pdf.listing())
        origin = "the PDF's text layer" if self.pdf.bank.truth == "pdf" else "OCR"
        found = f"Lines from {origin}: {len(self.pdf.line_list())}. Figures: {len(self.pdf.figures)}."
        return EpochOutcome(notes=[found, *self.pdf.bank.notes])

    def _draft(self, turn: EpochRequest) -> EpochOutcome:
        reply = self._ask(turn, "draft", None, [])
        html = page_in(reply.text).html.decode()
        if html:
            self._write(html)
        if html and reply.outcome == "ok":
            return EpochOutcome(turns=1)
        ended: Ending = "empty" if reply.outcome == "ok" else ENDINGS.get(reply.outcome, "empty")
        note = "The model gave no whole page, so the pipeline stopped."
        return EpochOutcome(ended, 1, notes=[note], gives_up=True)

    def _bind(self, turn: EpochRequest) -> EpochOutcome:
        before = self._current()
        lines = [line for line in self.pdf.bank.lines if line.legible]
        bound = bind_text(before.html, lines)
        if (after := self._measure(bound.html)).badness[:3] > before.badness[:3]:
            return EpochOutcome(notes=["Binding made the page worse, and was undone."])
        self._keep(after)
        return EpochOutcome(
            notes=[f"Bound {bound.marked} of {len(lines)} lines; corrected the wording of {bound.corrected}."]
        )

    def _calibrate(self, turn: EpochRequest) -> EpochOutcome:
        start, turns = len(self._current().misplaced), 0
        notes: list[str] = []
        ended: Ending = "natural"
        while (
            self._current().misplaced and turns < min(CALIBRATIONS, self.context.condition.limits.turns) and not notes
        ):
            turns += 1
            ended, notes = self._revise(turn, "calibrate", self._current().misplaced)
        summary = f"Lines out of place: {start} before, {len(self._current().misplaced)} after."
        return EpochOutcome(ended, turns, notes=[summary, *notes])

    def _validate(self, turn: EpochRequest) -> EpochOutcome:
        if not (faults := self._current().faults):
            return EpochOutcome(notes=["Every line is live text, the canvas fits, and no request was blocked."])
        ended, notes = self._revise(turn, "validate", faults)
        left = self._current().faults
        summary = f"Failed checks: {len(faults)} before, {len(left)} after."
        return EpochOutcome(ended, 1, notes=[summary, *notes, *(issue.message for issue in left[:3])])

    def _polish(self, turn: EpochRequest) -> EpochOutcome:
        before = self._current()
        html, moved = polish(before.html)
        after = browser.picture(self._page(html), self.original.viewport, self.outside)
        if before.png is None or after.png != before.png:
            return EpochOutcome(notes=["Polishing could not be shown to leave the render unchanged, and was undone."])
        self._write(html)
        return EpochOutcome(
            notes=[f"Removed the marks and moved {moved} inline styles to classes. The render is the same."]
        )

    def _revise(self, turn: EpochRequest, step: str, issues: list[GateIssue]) -> tuple[Ending, list[str]]:
        """Ask for a better page and keep it if it is one. The notes say why not."""
        before = self._current()
        reply = self._ask(turn, step, before.html, [issue.message for issue in issues[:_MOST_PROBLEMS]])
        if reply.outcome != "ok" or not (html := page_in(reply.text).html.decode()):
            return ENDINGS.get(reply.outcome, "natural"), ["The model gave no whole page; the last one stands."]
        if (after := self._measure(html)).badness >= before.badness:
            return "natural", ["The model's revision was no better; the last page stands."]
        self._keep(after)
        return "natural", []

    def _ask(self, turn: EpochRequest, step: str, html: str | None, problems: list[str]) -> Reply:
        figures = [f"{name} {show(box)}" for name, box in self.pdf.figures.items()]
        text = message(
            "pdf_step",
            original=self.original,
            outside=self.outside,
            lines=self.pdf.line_list(),
            figures=figures,
            step=step,
            html=html,
            problems=problems,
        )
        content: list[Text | Image] = [Image(self.original.png, "page", tiled=True), Text(text)]
        request = Request(
            step,
            [Message("user", content)],
            self.context.system,
            simulate=lambda _: [Text(self.stand_in.page(self.pdf.source, int(step == "draft")))],
        )
        turn.transcript({"role": "system", "content": self.context.system})
        turn.transcript({"role": "user", "content": describe(content)})
        reply = self.context.models.call(self.context.condition.model or "", request)
        turn.transcript({"role": "assistant", "outcome": reply.outcome, "content": describe(reply.content)})
        return reply

    def _write(self, html: str) -> None:
        (self.context.workspace / MAIN).write_bytes(html.encode(errors="replace"))

    def _keep(self, measured: _Measured) -> None:
        self._write(measured.html)
        self.measured = measured

    def _current(self) -> _Measured:
        html = (self.context.workspace / MAIN).read_bytes().decode()
        if self.measured is None or self.measured.html != html:
            self.measured = self._measure(html)
        return self.measured

    def _page(self, html: str) -> Page:
        return Page({**self.pdf.figure_files(), MAIN: html.encode(errors="replace")})

    def _measure(self, html: str) -> _Measured:
        capture = browser.draw(self._page(html), self.original.viewport, self.outside)
        render, bank = capture.render, self.pdf.bank
        if render.fault:
            fault = GateIssue(component="page", message=f"The page could not be drawn ({render.fault}).")
            return _Measured(html, None, [fault], [], 0.0)
        comparison = compare(Source(self.original, Bank(text=bank)), capture)
        bindings, audited = comparison.bindings, comparison.audit
        required = [binding for binding in bindings if binding.line.required]
        unsaid = [binding for binding in required if binding.failure in ("absent", "wrong_text")]
        misplaced = [_issue(each) for each in required if each not in unsaid and self._is_misplaced(each)]
        blocked = render.blocked[:20]
        faults = [
            *honesty_issues(audited),
            *canvas_issues(render, bank, self.options.canvas_px),
            *(GateIssue(component="page", message=f"A request was blocked: {url[:200]}") for url in blocked),
            *map(_issue, unsaid),
        ]
        distance = sum(abs(b.box.x - b.line.box.x) + abs(b.box.y - b.line.box.y) for b in bindings if b.box)
        pins = any(loss.kind == "pinned text" for loss in audited.losses)
        return _Measured(html, render.png, faults, misplaced, distance, pins)

    def _is_misplaced(self, binding: Binding) -> bool:
        """The gate's `position_px` can hold a line closer than its binding does."""
        if binding.failure or not binding.box:
            return True
        placing = place(binding.line.box, binding.box, binding.line.vertical)
        return not placing.failure and max(abs(placing.dx), abs(placing.dy)) > self.options.position_px


def _issue(binding: Binding) -> GateIssue:
    line = binding.line
    found = f", and is at {show(binding.box)}" if binding.box else ""
    text = f"{line.id} belongs at {show(line.box)}{found}. {binding.message}"
    return GateIssue(component="geometry", message=text.strip(), bbox=line.box)
