"""Scores near copies of a page against a resampled picture of it, and sums up how often the losses are right."""

from __future__ import annotations

import io
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from PIL import Image

from vhsite.page.page import Page
from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import show
from vhsite.score.comparison import Comparison
from vhsite.score.grading import compare_page
from vhsite.score.losses import loss_of
from vhsite.source.source import Source
from vhsite.store.base import Box, Table
from vhsite.store.pictures import png_bytes
from vhsite.store.scores import Loss
from vhsite.tasks.image_to_code.calibration import changes
from vhsite.tasks.image_to_code.calibration.changes import CHANGES, NearCopy

Row = list[str | int | float | None]
RESAMPLINGS = (
    (1.5, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR, None),
    (1.25, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS, None),
    (2, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, 85),
)
"""The factor, the filters that enlarge and reduce, and the quality of a JPEG."""
PLACE_SHARE = 0.5
"""A loss is in a change's place if their boxes share this much of the smaller."""


class Outcome(NamedTuple):
    """What the comparison made of one near copy."""

    kind: str
    box: Box
    counts: bool
    """Its pixels bear out its kind: a change that should be visible is so, and any other is unseen."""
    fidelity: float
    top: Loss | None

    @property
    def should_show(self) -> bool:
        return bool(CHANGES[self.kind].losses)

    @property
    def is_placed(self) -> bool:
        found = self.top and (self.top.expected_bbox or self.top.actual_bbox)
        if not found:
            return False
        x, y, width, height = self.box
        margin = changes.MARGIN_PX
        shared = found.overlap(Box(x - margin, y - margin, width + 2 * margin, height + 2 * margin))
        return shared > 0 and shared >= PLACE_SHARE * min(found.area, self.box.area)

    @property
    def is_right(self) -> bool:
        if self.top is None:
            return not self.should_show
        return self.top.kind in CHANGES[self.kind].losses and self.is_placed


def resampled(pixels: Pixels, seed: str) -> bytes:
    """A PNG of the picture after it was enlarged and reduced again, in a way that the seed picks."""
    factor, up, down, quality = random.Random(seed).choice(RESAMPLINGS)
    image = Image.fromarray(pixels)
    image = image.resize((round(image.width * factor), round(image.height * factor)), up).resize(image.size, down)
    if quality:
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=quality)
        image = Image.open(jpeg)
    return png_bytes(image)


def try_changes(source: Source, page: Page, exact: Pixels, seed: str, most: int | None) -> list[Outcome]:
    """Score a near copy of each kind, or of `most` kinds that the seed picks. `exact` is the page's own picture."""
    original = source.original
    kinds = random.Random(seed).sample(list(CHANGES), len(CHANGES))
    copies = (changes.near_copy(page, kind, seed, original.viewport, original.outside()) for kind in kinds)
    return [_outcome(copy, compare_page(source, copy.page), exact) for copy in islice(filter(None, copies), most)]


def _outcome(copy: NearCopy, comparison: Comparison, exact: Pixels) -> Outcome:
    pixels = comparison.capture.pixels
    if pixels is None:
        return Outcome(copy.kind, copy.box, False, 0.0, None)
    counts = (
        changes.is_visible(exact, pixels, copy.box) if CHANGES[copy.kind].losses else changes.is_unseen(exact, pixels)
    )
    top = loss_of(comparison.causes[0], comparison.match) if comparison.causes else None
    return Outcome(copy.kind, copy.box, counts, comparison.fidelity.value, top)


def near_copy_tables(by_case: Mapping[str, Sequence[Outcome]]) -> list[Table]:
    """The three figures, their counts by kind of change, and every miss. A table may have no rows."""
    misses: list[Row] = [
        [case, CHANGES[each.kind].label, show(each.box), *_top_loss(each)]
        for case, outcomes in by_case.items()
        for each in outcomes
        if each.counts and not each.is_right
    ]
    return [
        Table(
            title="Near copies",
            description="Each copy has one change, and is scored against a resampled picture of the unchanged page. "
            "A pair is two copies of one page. Every kind of change was used in tuning the comparison.",
            columns=["Measure", "Right", "Of", "Percent"],
            rows=list(_figures(list(by_case.values()))),
        ),
        _by_kind([each for outcomes in by_case.values() for each in outcomes]),
        Table(
            title="Near copies that were missed",
            description="Each row is an error.",
            columns=["Case", "Change", "At", "Top loss", "Its place"],
            rows=misses,
        ),
    ]


def _top_loss(outcome: Outcome) -> Row:
    if outcome.top is None:
        return ["none", None]
    box = outcome.top.expected_bbox or outcome.top.actual_bbox
    return [outcome.top.kind, show(box) if box else None]


def _figures(pages: Sequence[Sequence[Outcome]]) -> Iterator[Row]:
    found: list[bool] = []
    clean: list[bool] = []
    ordered: list[bool] = []
    for outcomes in pages:
        visible = [each for each in outcomes if each.counts and each.should_show]
        unseen = [each for each in outcomes if each.counts and not each.should_show]
        found += [each.is_right for each in visible]
        clean += [each.is_right for each in unseen]
        ordered += [one.fidelity < other.fidelity for one in visible for other in unseen]
    meant = [each.is_right for page in pages for each in page if not each.should_show]
    for measure, results in (
        ("Visible: the top loss has the right place and kind", found),
        ("Unseen: no loss", clean),
        ("The same, with those whose pixels show a change", meant),
        ("Pairs: the visible change has less fidelity", ordered),
    ):
        if results:
            yield [measure, sum(results), len(results), round(100 * sum(results) / len(results), 1)]


def _by_kind(outcomes: Sequence[Outcome]) -> Table:
    rows: list[Row] = []
    for kind, change in CHANGES.items():
        if made := [each for each in outcomes if each.kind == kind]:
            counted = [each for each in made if each.counts]
            placed = sum(each.is_placed for each in counted) if change.losses else None
            words = [change.label, " or ".join(change.losses) or "none"]
            rows.append([*words, len(made), len(counted), sum(each.is_right for each in counted), placed])
    return Table(
        title="Near copies, by kind of change",
        description="A copy counts if its pixels show a change that should be visible, or hide one that should not be.",
        columns=["Change", "Right loss", "Made", "Counted", "Right", "Right place"],
        rows=rows,
    )
