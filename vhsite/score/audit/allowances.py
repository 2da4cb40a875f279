"""Works out what a case allows: the regions that it marks, and whatever its own reference does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from vhsite.primitives.captures import Capture, Pixels
from vhsite.score.audit.marks import POSITIONAL
from vhsite.score.audit.verdict import Inspection
from vhsite.score.matching.match import match_page
from vhsite.score.matching.target import prepare
from vhsite.source.banks import Line, TextBank
from vhsite.source.grounding import draw_reference
from vhsite.source.source import Original, Region


def with_allowances(bank: TextBank, original: Original, drawn: Capture | None = None) -> TextBank:
    """The bank, with each line saying what a page may do with it. `drawn` is the reference, if it is drawn already."""
    bank, drawn = allow_regions(bank, original.regions), drawn or draw_reference(original)
    return allow_reference(bank, drawn, original.pixels) if drawn else bank


def allow_regions(bank: TextBank, regions: Sequence[Region]) -> TextBank:
    """A line belongs to a region that holds more than half of it."""

    def allowed(line: Line) -> Line:
        kinds = {region.kind for region in regions if region.box.overlap(line.box) > line.box.area / 2}
        return _allowing(line, set(POSITIONAL) if kinds else set(), pictured="pictured" in kinds)

    pictures = [*bank.pictures, *(region.box for region in regions)]
    return bank.replace(lines=[allowed(line) for line in bank.lines], pictures=pictures) if regions else bank


def allow_reference(bank: TextBank, reference: Capture, source: Pixels) -> TextBank:
    """Whatever the audit would hold against a line of the reference, it holds against no page."""
    if reference.pixels is None or not any(line.required for line in bank.lines):
        return bank
    seen = Inspection(match_page(prepare(bank, source), reference))
    kinds: dict[str, set[str]] = defaultdict(set)
    for mark in seen.marks:
        kinds[mark.line.id].add(mark.kind)
    # Text that the reference pins too little to be charged for is no evidence against a page either.
    runs = seen.pins.held | {run for each in seen.relations if not each.holds for run in each.runs}
    placed = {word for run in runs for word in reference.edits.runs[run].words}
    for name, span in seen.live.items():
        if placed.issuperset(span.words):
            kinds[name] |= {"pinned_text", "shredded_text"}

    def allowed(line: Line) -> Line:
        pictured = "screenshot_substitution" in kinds[line.id] and line.id not in seen.live
        return _allowing(line, kinds[line.id] - {"hidden_text"}, pictured=pictured)

    return bank.replace(lines=[allowed(line) for line in bank.lines])


def _allowing(line: Line, kinds: set[str], *, pictured: bool) -> Line:
    if not kinds and not pictured:
        return line
    return line.replace(allowed=sorted({*line.allowed, *kinds}), in_picture=line.in_picture or pictured)
