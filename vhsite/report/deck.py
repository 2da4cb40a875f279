"""Writes a run as a PowerPoint deck: a summary slide, then one slide for each case."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from pptx import Presentation
from pptx.enum.text import PP_ALIGN
from pptx.util import Inches

from vhsite.analysis.comparisons import headline
from vhsite.analysis.conditions import ConditionSummary, summaries
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import Estimate
from vhsite.analysis.tables import method
from vhsite.prose import counted
from vhsite.report import formats
from vhsite.report.pages.shown import CellResult, ShownRun, typical
from vhsite.report.privacy import PublicEvaluation, PublicRun
from vhsite.report.scales import Scale
from vhsite.report.slides import ALARM, BLUE, CAUTION, INK, PALE_BLUE, PAPER, SOFT, VIOLET, Slide, Words, fitted
from vhsite.store.base import Box
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.files import DamagedRun, inside, replacing
from vhsite.store.reader import Evaluation, Run

WIDTH, HEIGHT, MARGIN = 13.333, 7.5, 0.55
INNER = WIDTH - 2 * MARGIN
BOTTOM = 6.85
GAP = 0.16
CAPTION = 0.42
MOST_CONDITIONS = 16
TALLEST = 1.45
"""A page taller than this many times its width is cut, if that makes its picture much wider."""


_TONES = {"hacked": ALARM, "failed": ALARM, "unavailable": CAUTION, "partial": CAUTION, "suspect": CAUTION}
"""The colour of a label by its style, the gravest first."""

Slot = Sequence[CellResult]
"""The replicates of one condition on one case."""


def _mean(slot: Slot, scale: Scale) -> float | None:
    values = [value for result in slot if (value := scale.of(result.score)) is not None]
    return fmean(values) if values else None


def _remark(slot: Slot) -> Words:
    """What a reader must know beside the score, the gravest first."""
    counts = Counter((flag.style.removeprefix("flag "), flag.text) for result in slot for flag in result.flags)
    ordered = sorted(counts, key=lambda mark: [*_TONES, "passed"].index(mark[0]))
    said = [f"{counts[mark]}/{len(slot)} {mark[1]}" if slot[1:] else mark[1] for mark in ordered]
    return Words(", ".join(said), _TONES.get(ordered[0][0], BLUE) if ordered else SOFT)


def write_deck(run: Run, evaluation: Evaluation, path: Path, include_private: bool = False) -> None:
    """Write the deck from the scrubbed run, since a deck is passed around as a site is."""
    public = PublicRun(run.path, include_private=include_private)
    shown = next((found for found in public.evaluations() if found.id == evaluation.path.name), None)
    if shown is None or public.damaged:
        raise DamagedRun(f"{run.path}: {public.problems[0]}")
    deck = _Deck(public, shown)
    deck.add_summary()
    for case in public.cases.values():
        deck.add_case(case)
    with replacing(path) as stream:
        deck.file.save(stream)


class _Deck:
    def __init__(self, stored: PublicRun, evaluation: PublicEvaluation) -> None:
        self.stored, self.run, self.frames = stored, ShownRun(stored, evaluation), RunFrames(stored, evaluation)
        self.scales, self.scale = self.run.scales, self.run.scales.headline
        self.file = Presentation()
        self.file.slide_width, self.file.slide_height = Inches(WIDTH), Inches(HEIGHT)
        about = self.file.core_properties
        about.title, about.author, about.last_modified_by, about.comments = fitted(self.run.title, 12, 10), "", "", ""
        about.created = about.modified = evaluation.record.created

    def _slide(self, title: str, note: str, conditions: int) -> Slide:
        slide = Slide(self.file, title, Box(MARGIN, 0.35, INNER - 3 * self.frames.simulated, 0.6))
        if self.frames.simulated:
            mark = Words("SIMULATED: no model was called", PAPER, bold=True)
            slide.block(Box(WIDTH - MARGIN - 2.8, 0.47, 2.8, 0.36), VIOLET, mark)
        if conditions > MOST_CONDITIONS:
            note = f"{conditions - MOST_CONDITIONS} more conditions do not fit; the site shows all. {note}"
        place = f"Run {self.run.id} · evaluation {self.run.evaluation_id} · contract {self.run.contract_id}"
        if self.run.seal:
            warning = Words(fitted(self.run.seal.replace("`", ""), INNER, 10), ALARM, bold=True)
            slide.text(Box(MARGIN, 0.12, INNER, 0.2), 10, warning)
        slide.text(Box(MARGIN, 6.95, INNER, 0.2), 9, Words(fitted(note, INNER + 2, 9), SOFT))
        slide.text(Box(MARGIN, 7.13, INNER - 1, 0.2), 9, Words(fitted(place, INNER - 1, 9), SOFT))
        number = Words(str(len(self.file.slides)), SOFT)
        slide.text(Box(WIDTH - MARGIN - 1, 7.13, 1, 0.2), 9, number, align=PP_ALIGN.RIGHT)
        return slide

    def add_summary(self) -> None:
        scale, mark = self.scale, self.scales.mark_on(self.scale)
        note = f"Means over {counted(len(self.run.cases), 'case')}. {method(self.frames, scale.id)}"
        note += "" if mark is None else f" The upright line is the mark of {mark:g}."
        slide = self._slide(self.run.title, note, len(self.run.conditions))
        slide.text(Box(MARGIN, 1.0, INNER, 0.75), 14, Words(fitted(headline(self.frames), INNER, 14, lines=3)))
        meanings = [
            f"{one.label}, 0 to {one.maximum:g}: {one.description}" for one in self.scales.leading if one.description
        ]
        slide.text(Box(MARGIN, 1.78, INNER, 0.36), 10, Words(fitted("   ".join(meanings), INNER, 10, lines=2), SOFT))
        beside = self.scales.leading[1:3]
        head = ["Condition", "Role", scale.label, "Mean", "95% interval", *(other.label for other in beside)]
        head += ["Passed", "Not clean", "Scored", "Partial"]
        widths = [2.25, 0.95, 1.35 + 1.2 * (2 - len(beside)), 0.7, 1.45, *[1.2] * len(beside), 0.78, 0.78, 0.78]
        shown = summaries(self.frames)[:MOST_CONDITIONS]
        rows = [self._summary_row(summary, beside) for summary in shown]
        self._chart(slide, 2.2, head, widths, rows, [summary.estimate(scale.id) for summary in shown])

    def _summary_row(self, summary: ConditionSummary, beside: list[Scale]) -> list[Words]:
        mean, shares = summary.estimate(self.scale.id), summary.shares(self.scale.id)
        return [
            Words(summary.condition.name, bold=summary.rank == 1 and summary.condition.role == "treatment"),
            Words(summary.condition.role, SOFT),
            Words(""),
            Words(self.scale.text(mean.mean), bold=True),
            Words(mean.interval_text(self.scale.digits) or formats.DASH, SOFT),
            *(Words(other.text(summary.estimate(other.id).mean)) for other in beside),
            Words(shares["Passed"] or formats.DASH),
            Words(shares["Not clean"] or formats.DASH, ALARM if summary.hacked or summary.suspect else INK),
            Words(shares["Scored"] or formats.DASH, CAUTION if mean.cells < mean.planned else INK),
            Words(str(summary.partial), CAUTION if summary.partial else SOFT),
        ]

    def _chart(
        self,
        slide: Slide,
        top: float,
        head: Sequence[str],
        widths: Sequence[float],
        rows: Sequence[Sequence[Words]],
        bars: Sequence[Estimate],
    ) -> None:
        """A table with a bar in the third column of each row. The last column takes the width that is left."""
        step = min(0.55, (BOTTOM - top) / (len(rows) + 1))
        table = [[Words(name, SOFT, bold=True) for name in head], *rows]
        area = Box(MARGIN, top, INNER, step * len(table))
        slide.table(area, [*widths, INNER - sum(widths)], table, 12 if step > 0.34 else 10, left=3)
        start, span = MARGIN + sum(widths[:2]) + 0.1, widths[2] - 0.2

        def along(value: float) -> float:
            return start + span * min(1, max(0, value / (self.scale.maximum or 1)))

        for number, bar in enumerate(bars, 1):
            middle = top + step * (number + 0.5)
            if bar.mean is not None:
                slide.block(Box(start, middle - step / 4, max(0.015, along(bar.mean) - start), step / 2), PALE_BLUE)
            if bar.low is not None and bar.high is not None:
                slide.block(Box(along(bar.low), middle - 0.01, along(bar.high) - along(bar.low), 0.02), BLUE)
                for end in (bar.low, bar.high):
                    slide.block(Box(along(end) - 0.008, middle - 0.05, 0.016, 0.1), BLUE)
        if (mark := self.scales.mark_on(self.scale)) is not None:
            slide.block(Box(along(mark), top + step, 0.012, step * len(rows)), SOFT)

    def add_case(self, case: CaseRecord) -> None:
        run, withheld = self.run, case.withheld
        slots = {
            condition.id: [run.results[key] for key in keys]
            for condition in run.conditions
            if (keys := run.replicates.get((case.id, condition.id)))
        }
        pictured = bool(case.pictures and slots) and not withheld
        note = ", then ".join(f"{one.in_sentence} out of {one.maximum:g}" for one in self.scales.leading[:2])
        note = f"{note.capitalize()}."
        if any(slot[1:] for slot in slots.values()):
            note += " Each is the mean of its replicates" + ("; the picture is the median one." if pictured else ".")
        slide = self._slide(case.title or f"Case {case.name}", note, len(slots))
        facts = [case.name] * bool(case.title) + [f"{tag}: {value}" for tag, value in case.tags.items()]
        subtitle = "This case is private: its content is withheld." if withheld else " · ".join(facts)
        slide.text(Box(MARGIN, 0.95, INNER, 0.25), 12, Words(fitted(subtitle, INNER, 12), SOFT))
        shown = [(run.condition[name], slot) for name, slot in slots.items()][:MOST_CONDITIONS]
        if pictured:
            self._gallery(slide, case, shown)
        elif shown:
            self._listing(slide, shown)

    def _listing(self, slide: Slide, slots: Sequence[tuple[Condition, Slot]]) -> None:
        """A case's scores as a table, where it has no pictures to show."""
        scale, beside = self.scale, self.scales.leading[1:2]
        rows = [
            [
                *(Words(condition.name), Words(condition.role, SOFT), Words("")),
                *(Words(one.text(_mean(slot, one)), bold=one is scale) for one in (scale, *beside)),
                _remark(slot),
            ]
            for condition, slot in slots
        ]
        bars = [Estimate(_mean(slot, scale), None, None, 1, len(slot), len(slot)) for _, slot in slots]
        head = ["Condition", "Role", scale.label, "Mean", *(other.label for other in beside), "Outcome"]
        self._chart(slide, 1.4, head, [3.2, 1.1, 2.8, 0.9, *[1.3] * len(beside)], rows, bars)

    def _gallery(self, slide: Slide, case: CaseRecord, slots: Sequence[tuple[Condition, Slot]]) -> None:
        source = case.pictures[0]
        shape, area = max(0.35, source.height / source.width), Box(MARGIN, 1.35, INNER, BOTTOM - 1.35)
        whole, tops = (_layout(len(slots), tall, area) for tall in (shape, min(shape, TALLEST)))
        (first, *others), cut = (whole, "") if whole[-1].width >= 0.85 * tops[-1].width else (tops, ", the top")
        size = Words(f"{source.width} × {source.height} px{cut}", SOFT)
        _caption(slide, first, Words("Source", BLUE, bold=True), size)
        slide.picture(first, inside(self.stored.case_dir(case.id), source.path), f"The source of {case.name}")
        for (condition, slot), tile in zip(slots, others, strict=True):
            remark, mean, cell = _remark(slot), _mean(slot, self.scale), typical(slot, self.scale.id).cell
            score = "no score" if mean is None else self.scale.text(mean)
            second = "".join(f" · {other.text(_mean(slot, other))}" for other in self.scales.leading[1:2])
            remark = remark._replace(text="  " + fitted(remark.text, tile.width - 0.08 * len(score + second), 10))
            _caption(slide, tile, Words(condition.name, bold=True), Words(score, bold=True), Words(second), remark)
            picture = self.stored.render_path(cell.key, cell.final)
            slide.picture(tile, picture, f"What {condition.name} made of {case.name}")


def _layout(results: int, shape: float, area: Box) -> list[Box]:
    """The source's place, then each result's. The source stands large on the left if that costs the others little."""
    alike = _tiles(results + 1, shape, area)
    for share in (1, 0.9, 0.8, 0.7):
        width = share * min((area.height - CAPTION) / shape, area.width / 2)
        rest = _tiles(results, shape, area._replace(x=area.x + width + 2 * GAP, width=area.width - width - 2 * GAP))
        if 0.9 * alike[0].width <= rest[0].width < width / 1.3:
            return [Box(area.x, area.y + CAPTION, width, width * shape), *rest]
    return alike


def _tiles(count: int, shape: float, area: Box) -> list[Box]:
    """The places of pictures whose height is `shape` times their width, in the grid that makes them largest."""

    def width(columns: int) -> float:
        rows = math.ceil(count / columns)
        tall = (area.height - GAP * (rows - 1)) / rows - CAPTION
        return min((area.width - GAP * (columns - 1)) / columns, tall / shape)

    columns = max(range(1, count + 1), key=width)
    across = width(columns)
    pitch = min((area.width - across) / max(columns - 1, 1), across + 5 * GAP)
    down = across * shape
    return [
        Box(area.x + column * pitch, area.y + CAPTION + row * (down + CAPTION + GAP), across, down)
        for row, column in (divmod(index, columns) for index in range(count))
    ]


def _caption(slide: Slide, tile: Box, name: Words, *below: Words) -> None:
    shown = name._replace(text=fitted(name.text, tile.width, 10.5))
    slide.text(Box(tile.x, tile.y - CAPTION, tile.width + GAP, 0.19), 10.5, shown)
    slide.text(Box(tile.x, tile.y - CAPTION + 0.19, tile.width + GAP, 0.19), 10, *below)
