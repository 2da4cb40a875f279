"""Finds the panels, rules and icons of the source that a page shows but has not built as boxes of its own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.edits import Painter
from vhsite.primitives.lines import flipped
from vhsite.primitives.pixels import window
from vhsite.score.matching.faults import Pair, ramp
from vhsite.score.matching.match import Match
from vhsite.source.elements import Element, Values, edges_of, gaps_between, shares_inside
from vhsite.store.base import Box
from vhsite.thresholds.audit import AUDIT
from vhsite.thresholds.comparison import FINDING

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Backdrop:
    share: float = 0.0
    """How far the page's look counts as a backdrop, 0 to 1."""
    painted: list[Box] = field(default_factory=list)
    """The elements that are not built, on the page."""
    painter: Painter | None = None
    """What draws most of them."""
    unearned: frozenset[Pair] = frozenset()
    """Those elements; and on a page without a backdrop, any that are pixels of a picture behind text."""


def is_figure(match: Match, around: Box, labels: Sequence[tuple[str, Box]]) -> bool:
    """Whether a part of the page is a chart or a map: short labels in like type, on a drawing or scattered."""
    said = [pair.page.box for pair in match.pairs if pair.line is not None and pair.page and pair.weight]
    is_large = around.area > AUDIT.chart_share * match.target.pixels[..., 0].size
    if is_large or all(box.overlap(around) for box in said) or not _are_labels(labels):
        return False
    boxes = edges_of([box for _, box in labels])
    shapes = [
        pair.page
        for pair in match.pairs
        if pair.page
        and pair.page.kind in ("box", "icon", "picture")
        and pair.page.box.overlap(around) > FINDING.inside_share * pair.page.box.area
    ]
    bare = [each for each in shapes if each.kind == "picture" or not carried(edges_of([each.box]), boxes).any()]
    # Bars differ in length, and the photos of a gallery do not.
    drawing = {(round(each.box.width / 4), round(each.box.height / 4)): each.box.area for each in bare}
    is_drawn = len(drawing) >= AUDIT.like_cards or [each.kind for each in bare].count("picture") == 1
    if is_drawn and sum(drawing.values()) >= AUDIT.chart_drawing * sum(box.area for _, box in labels):
        return len(shapes) - len(bare) <= max(2, len(labels) / 4) or len(bare) > len(shapes) / 2
    return _are_scattered(boxes)


def _are_labels(texts: Sequence[tuple[str, Box]]) -> bool:
    """Whether texts are short, of like height and apart. The words of a sentence are short too, but crowded."""
    short = [len(text.split()) <= AUDIT.label_words and max(box[2:]) < 12 * min(box[2:]) for text, box in texts]
    heights, boxes = np.sort([min(box[2:]) for _, box in texts]), edges_of([box for _, box in texts])
    if np.mean(short) < AUDIT.chart_share or heights[-len(heights) // 10] > 2 * heights[len(heights) // 10]:
        return False
    is_near = gaps_between(boxes, boxes[: FINDING.most_shapes]) < AUDIT.tight_lines * np.median(heights) / 2
    return bool(np.mean(is_near.sum(axis=1) > 1) <= 1 / 2)


def _are_scattered(boxes: Values) -> bool:
    """Whether most boxes have no side and no middle in line with another's."""
    marks = np.column_stack([boxes, (boxes[:, 0] + boxes[:, 2]) / 2])
    in_line = (np.abs(marks[:, None] - marks[None, : FINDING.most_shapes]) <= AUDIT.alike_px).any(axis=2).sum(axis=1)
    return bool(np.mean(in_line > 1) < 1 / 2)


def find_backdrop(match: Match, figures: Sequence[Box]) -> Backdrop:
    """`figures` are the parts of the page in which anything may be painted."""
    if not match.capture.edits.runs:
        return Backdrop()
    paint = _Paint(match.capture)
    free = edges_of(figures)
    shown: list[tuple[Pair, Box, bool]] = []
    for pair in match.pairs:
        if pair.source and pair.page and pair.line is None and not (shares_inside(pair.page.box, free) > 1 / 2).any():
            is_built = paint.is_built(pair.source, pair.page.box, match)
            shown += [] if is_built is None else [(pair, pair.page.box, is_built)]
    painters = match.capture.painters
    culprits = {pair: paint.culprit(box) for pair, box, is_built in shown if not is_built}
    pictured = {pair for pair, at in culprits.items() if at >= 0 and painters[at].image}
    painted = {pair: box for pair, box, _ in shown if pair in culprits and _is_likeness(pair, pair in pictured)}
    share = sum(pair.weight for pair in painted) / max(1e-9, sum(pair.weight for pair, _, _ in shown))
    certainty = ramp(share, AUDIT.painted_from, AUDIT.painted_to)
    certainty *= ramp(len(painted), AUDIT.painted_least, 2 * AUDIT.painted_least)
    if not certainty:
        return Backdrop(unearned=frozenset(pictured & painted.keys()))
    worst = Counter(culprits[pair] for pair in painted).most_common(1)[0][0]
    return Backdrop(certainty, list(painted.values()), painters[worst] if worst >= 0 else None, frozenset(painted))


def _is_likeness(pair: Pair, is_pictured: bool) -> bool:
    """Whether the page's element earns most of the source's credit, wherever it stands. A rough stand-in does not.

    One in a picture may be blurred, and needs only the size.
    """
    lost = [
        share
        for fault, share in pair.charges
        if (fault.kind == "graphic size" if is_pictured else fault.kind != "misplaced graphic")
    ]
    return math.prod(1 - share for share in lost) > 1 / 2


def _repeats(grey: Pixels, box: Box) -> bool:
    """Whether the edges above and below the top of a box follow each other at one pitch."""
    rows = grey[window(Box(box.x, max(0, box.y - AUDIT.ruled_px), box.width, 2 * AUDIT.ruled_px))]
    if len(rows) <= 2 * FINDING.rule_most_px or not rows.size:
        return False
    steps = 1.0 * (np.abs(np.diff(np.median(rows[:, ::4], axis=1))) > FINDING.edge_step)
    repeated = np.correlate(steps, steps, "full")[len(steps) + FINDING.rule_most_px :].max()
    return bool(repeated >= max(2 * AUDIT.painted_least, AUDIT.built_share * steps.sum()))


def carried(around: Values, text: Values) -> Flags:
    """For each of some boxes, which texts have their middle in it."""
    middles = (text[:, :2] + text[:, 2:]) / 2
    return np.asarray(((around[:, None, :2] < middles) & (middles < around[:, None, 2:])).all(axis=2))


class _Paint:
    """The elements that paint, and how each stands to the text."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.painters, runs = capture, capture.painters, capture.edits.runs
        self.text = edges_of([capture.words[run.words[0]].box if capture.edits.is_turned else run.box for run in runs])
        self.sides = edges_of([each.box for each in self.painters])
        borders = np.array([each.borders for each in self.painters], float).reshape(-1, 4)
        self.inner = self.sides + borders[:, [3, 0, 1, 2]] * [1, 1, -1, -1]
        self.pictures = np.array([each.picture for each in self.painters], bool)
        self.images = np.array([each.image for each in self.painters], bool)
        self.boxed = np.array([each.outlined for each in self.painters], bool)
        self.roots = np.array([each.is_root for each in self.painters], bool)
        self.reach = np.where(self.roots[:, None], [0, 0, 1e6, 1e6], self.sides)
        self.carried = carried(self.reach, self.text)
        self.follows = (self.pictures | self.boxed) & ~self._left_behind()

    def _left_behind(self) -> Flags:
        """The boxes that lost the text on them when lines were added, or let the text above them run through."""
        edits = self.capture.edits
        if edits.is_turned:
            return np.zeros(len(self.painters), bool)
        after, moved = edges_of(edits.paint), edges_of([run.grown for run in edits.runs])
        behind = np.zeros(len(self.painters), bool)
        for number, (painter, (left, top, right, _)) in enumerate(zip(self.painters, self.sides, strict=True)):
            if painter.is_root or (painter.holder >= 0 and self.carried[number].any()):
                continue
            above = (np.minimum(self.text[:, 2], right) > np.maximum(self.text[:, 0], left)) & (self.text[:, 3] <= top)
            if (on_it := np.flatnonzero(self.carried[number])).size:
                last = edits.runs[on_it[self.text[on_it, 3].argmax()]]
                foot = (last.added or last.grown).bottom
                behind[number] = foot - after[number, 3] > last.box.bottom - self.sides[number, 3] + last.box.height / 2
            elif above.any():
                nearest = np.where(above, self.text[:, 3], -np.inf).argmax()
                behind[number] = moved[nearest, 1] > after[number, 1] + AUDIT.side_px
        return behind

    def is_built(self, element: Element, box: Box, match: Match) -> bool | None:
        """Whether the page's own boxes make an element of the source. None if a picture is as good."""
        inside = shares_inside(box, self.reach + np.array([-1, -1, 1, 1]) * AUDIT.side_px) > FINDING.inside_share
        bare = ~self.carried.any(axis=1)
        in_photo = (shares_inside(element.box, edges_of(match.target.bank.pictures)) > FINDING.inside_share).any()
        if element.kind in ("box", "rule"):
            if self._is_outlined(box, is_rule=element.kind == "rule"):
                return True
            # A placeholder for a photo looks like a box.
            is_one_image = self.images & (np.abs(self.sides - edges_of([box])).max(axis=1) <= AUDIT.side_px)
            in_photo |= is_one_image.any() and not any(
                line.box.overlap(element.box) for line in match.target.bank.lines
            )
            if in_photo or (inside & self.pictures & bare & self.follows).any() or self._is_ruled(element, box):
                return None
            # The box of a ::before or ::after cannot be measured, but its size can.
            near = np.flatnonzero(gaps_between(edges_of([box]), self.sides)[0] <= 8 * AUDIT.side_px)
            parts = (part for number in near for part in self.painters[number].parts)
            return any(abs(max(part) - max(box[2:])) <= 3 * AUDIT.side_px for part in parts)
        beside = gaps_between(edges_of([box]), self.text).min() <= box.height
        under = inside & ~bare & self.images
        if element.kind != "icon" or in_photo or not beside or not under.any():
            return None
        # The icon of a text that lies on a picture must have an element of its own.
        own = (shares_inside(box, self.sides) > 0) & (self.sides[:, 3] - self.sides[:, 1] < 4 * max(box[2:]))
        return None if own.any() or any(word.box.overlap(box) for word in self.capture.words) else False

    def _is_ruled(self, element: Element, box: Box) -> bool:
        """Whether it is a line of ruled paper, or some cells of squared paper."""
        assert self.capture.textless is not None
        page = self.capture.textless[..., 1]
        lengthwise, crosswise = [(page, box), (page.T, flipped(box))][:: 1 if box.width > box.height else -1]
        has_text = element.kind == "box" and carried(edges_of([box]), self.text).any()
        return _repeats(*lengthwise) and (not has_text or _repeats(*crosswise))

    def _is_outlined(self, box: Box, *, is_rule: bool) -> bool:
        """Whether most of a box's outline, or of a rule's length, is the sides of boxes that follow their text.

        A stretch where the page shows no edge at all was not painted either, and counts as built.
        """
        assert self.capture.textless is not None
        # A picture is a panel only as a whole, and the tiles of a mosaic are too small to be one.
        sizes = self.sides[:, 2:] - self.sides[:, :2]
        within = shares_inside(box, self.sides) * box.area >= AUDIT.built_share * sizes.prod(axis=1)
        holds_text = self.carried.any(axis=1)
        is_panel = carried(edges_of([box]), self.text).any()
        may_build = self.follows & (self.boxed | (within & holds_text) | (is_rule or not is_panel))
        reach = AUDIT.side_px + is_rule * min(box[2:]) / 2
        found = whole = 0.0
        for axis, at in self._sides_of(box, is_rule=is_rule):
            start, length = box[1 - axis], box[3 - axis]
            edges = np.hstack([self.sides[:, axis::2], self.inner[:, axis::2]])
            on_it = may_build & (holds_text | (sizes[:, 1 - axis] >= length / 4))
            on_it &= self.boxed | holds_text | (sizes[:, axis] >= box[2 + axis] / 2)
            on_it &= np.abs(edges - at).min(axis=1) <= reach
            built = float(np.diff(self.sides[on_it][:, 1 - axis :: 2].clip(start, start + length)).sum())
            if built < length:
                page = self.capture.textless if axis else self.capture.textless.swapaxes(0, 1)
                across = page[window(Box(start, at - 2 * reach, length, 4 * reach))]
                built += int((across == across[:1]).all(axis=(0, 2)).sum())
            found, whole = found + min(length, built), whole + length
        return found >= AUDIT.built_share * whole

    def _sides_of(self, box: Box, *, is_rule: bool) -> Iterator[tuple[int, float]]:
        """A rule's middle line, or a box's sides but for those at the page's edge: 0 and an x, or 1 and a y."""
        for axis, limit in enumerate((self.capture.render.width, self.capture.render.height)):
            near, size = box[axis], box[2 + axis]
            if not is_rule:
                yield from ((axis, at) for at in {near, near + size} if AUDIT.side_px < at < limit - AUDIT.side_px)
            elif size <= box[3 - axis]:
                yield axis, near + size / 2

    def culprit(self, box: Box) -> int:
        """The innermost painter that could have drawn an element, or -1."""
        suspects = np.flatnonzero((shares_inside(box, self.reach) > 1 / 2) & (self.pictures | ~self.follows))
        return int(suspects[-1]) if len(suspects) else -1
