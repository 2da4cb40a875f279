"""Gathers the faults that have one cause into a loss, and words it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vhsite.score.fidelity import ID, UNSUPPORTED, Fidelity
from vhsite.score.matching.faults import PART_OF, Fault, quoted
from vhsite.score.matching.match import Match
from vhsite.score.matching.target import is_strip
from vhsite.source.elements import Element, edges_of, gaps_between
from vhsite.store.base import Box
from vhsite.store.scores import Loss
from vhsite.thresholds.comparison import FINDING, GROUPING, SEEING

_BY_PLACE = ("missing", "invented", "wrong", "pictured", "misplaced", "graphic size")
"""Faults of these kinds have one cause only where they lie together. A style may be wrong throughout a page."""
_NOUNS = {"text": "line", "box": "box", "ground": "background"}


@dataclass(eq=False)
class Cause:
    """Faults that are one to a reader."""

    faults: list[Fault]
    """The costliest first, but for those that are hard to name."""
    effects: list[Fault]
    """The moves and changes of size that follow from them."""
    cost: float
    extent: float

    @property
    def is_glaring(self) -> bool:
        """Whether a glance would catch it."""
        is_plain = self.extent > 0 or self.faults[0].kind == "ground colour"
        return self.extent >= GROUPING.glance_extent or (is_plain and self.cost >= GROUPING.glance_cost)


def causes_of(fidelity: Fidelity, least: float | None = None) -> list[Cause]:
    """All the faults, by cause, the costliest first. A cause that costs less than `least` is left out."""
    if least is None:
        least = min(GROUPING.least_loss, GROUPING.least_weight / fidelity.weight)
    costs: dict[Fault, float] = defaultdict(float)
    extents: dict[Fault, float] = defaultdict(float)
    effects: dict[Fault, list[Fault]] = defaultdict(list)
    for fault, cost in fidelity.costs.items():
        root = fault.root
        costs[root] += cost
        # What follows from another typeface or icon is no plainer than that.
        stays_plain = root.is_plain_kind or root.way == "page" or fault.kind == "illegible text"
        extents[root] += fidelity.extents.get(fault, 0) * stays_plain
        effects[root] += [fault] * (root is not fault)
    if unsupported := costs.pop(UNSUPPORTED, 0):
        unsaid = [
            fault for fault in costs if PART_OF[fault.kind] in ("content", "honesty") and fault.kind != "invented text"
        ]
        total = sum(costs[fault] for fault in unsaid)
        for fault in unsaid:
            costs[fault] *= 1 + unsupported / total
    sorts: dict[tuple[str, str, int], list[Fault]] = defaultdict(list)
    for fault in sorted(costs, key=lambda fault: (_is_vague(fault), -costs[fault])):
        is_whole = fault.kind.startswith(("missing", "invented", "misplaced")) and fault.way != "part"
        sorts[
            fault.kind.split()[0] if is_whole or fault.way == "redrawn" else fault.kind, fault.way, len(fault.value)
        ].append(fault)
    causes = [
        Cause(
            group,
            [effect for fault in group for effect in effects[fault]],
            sum(costs[fault] for fault in group),
            sum(extents[fault] for fault in group),
        )
        for faults in sorts.values()
        for group in _groups(faults)
    ]
    return sorted((cause for cause in causes if cause.cost >= least), key=lambda cause: -cause.cost)


def loss_of(cause: Cause, match: Match) -> Loss:
    """A cause as a sentence, with its patch of the source and its patch of the page."""
    first = cause.faults[0]
    message = f"{_name(first, match)} {first.said}."
    if others := len(cause.faults) - 1:
        kinds = {fault.subject.kind for fault in cause.faults[1:] if fault.subject}
        noun = _NOUNS.get(kind := kinds.pop(), kind) if len(kinds) == 1 else "element"
        plural = "" if others == 1 else "es" if noun == "box" else "s"
        message += f" {others} more {noun}{plural} {'has' if others == 1 else 'have'} a like fault."
    subjects = {fault.subject for fault in cause.faults}
    pushes = any(effect.is_pushed and effect.subject not in subjects for effect in cause.effects)
    if pushes and not first.kind.startswith("wrong") and first.way != "page":
        message += " Other elements move because of it."
    expected, actual = first.expected, first.actual
    if not (expected and actual):
        expected, actual = (box and _with_neighbours(box, cause.faults) for box in (expected, actual))
    return Loss(
        metric=ID,
        part=f"{ID}_{PART_OF[first.kind]}",
        kind=first.kind,
        message=message,
        amount=round(cause.cost, 6),
        expected_bbox=expected and expected.rounded(),
        actual_bbox=actual and actual.rounded(),
    )


def _is_vague(fault: Fault) -> bool:
    """A letter or two, a line or a faint box is a poor example of a fault that plainer elements share.

    So is a shape that moved with text, since it may have been paired with another of its sort.
    """
    subject = fault.subject
    if subject and subject.kind == "text" and len(subject.text) <= SEEING.icon_letters:
        return True
    if subject is None or subject.kind == "text":
        return False
    if fault.kind == "misplaced graphic":
        return True
    is_faint = subject.kind == "rule" or is_strip(subject) or subject.contrast < FINDING.mark_contrast
    return is_faint and fault.kind.startswith(("missing", "invented"))


def _groups(faults: Sequence[Fault]) -> list[list[Fault]]:
    """Faults of one kind and way, the costliest first, in groups that are alike and, where that matters, together."""
    first = faults[0]
    if first.subject is None or (first.kind == "wrong text" and not first.way):
        return [[fault] for fault in faults]
    if len(faults) > GROUPING.most_grouped:
        return [*_groups(faults[: GROUPING.most_grouped]), list(faults[GROUPING.most_grouped :])]
    linked = np.ones((len(faults), len(faults)), bool)
    if first.kind.startswith(_BY_PLACE) and first.way != "case":
        edges = edges_of([fault.expected or fault.actual or Box(0, 0, 0, 0) for fault in faults])
        linked = gaps_between(edges, edges) <= (GROUPING.together_px if not first.value else GROUPING.moved_together_px)
    values = np.array([fault.value for fault in faults], float)
    free, groups = np.ones(len(faults), bool), []
    for seed in range(len(faults)):
        if not free[seed]:
            continue
        allowance = (
            GROUPING.like_colour
            if values.shape[1] > 1
            else GROUPING.like_px + GROUPING.like_share * math.hypot(*values[seed])
        )
        alike = free & (np.linalg.norm(values - values[seed], axis=1) <= allowance)
        members = np.arange(len(faults)) == seed
        while (grown := members | (alike & linked[members].any(axis=0))).sum() > members.sum():
            members = grown
        free &= ~members
        groups.append([faults[at] for at in np.flatnonzero(members).tolist()])
    return groups


def _with_neighbours(patch: Box, faults: Sequence[Fault]) -> Box:
    """The patch of something missing or invented takes in the rest of it, as far as that can be shown close up."""
    for box in filter(None, (fault.expected or fault.actual for fault in faults)):
        both = Box.around([patch, box])
        if both.width <= max(patch.width, GROUPING.patch_px) and both.height <= max(
            patch.height, GROUPING.patch_px / 2
        ):
            patch = both
    return patch


def _name(fault: Fault, match: Match) -> str:
    """What a reader would call a fault's subject: its words, or its kind and the text in it or beside it."""
    subject = fault.subject
    if subject is None:
        return "The page"
    if subject.kind == "text":
        return quoted(_words(subject, match)) if subject.text else "A line of writing"
    if subject.kind == "ground":
        return "The background"
    # A box is best named by words that it holds on both sides.
    is_invented = subject.box == fault.actual != fault.expected
    there = None if is_invented else fault.actual
    pairs = sorted(match.pairs, key=lambda pair: not (there and pair.page and there.overlap(pair.page.box)))
    sides = (pair.page if is_invented else pair.source for pair in pairs if pair.weight)
    texts: list[Element] = [side for side in sides if side and side.text]
    box, noun = subject.box, _noun(fault, subject, match)
    if held := [text for text in texts if box.overlap(text.box) > text.box.area / 2]:
        return f"The {noun} {'around' if subject.kind == 'box' else 'behind'} {quoted(_words(held[0], match), 30)}"
    gaps = gaps_between(edges_of([box]), edges_of([text.box for text in texts]))[0]
    if gaps.min(initial=math.inf) > GROUPING.together_px:
        return f"The {noun} at {box.x:.0f}, {box.y:.0f}"
    text = texts[int(gaps.argmin())]
    ways = {
        "above": text.box.y - box.bottom,
        "below": box.y - text.box.bottom,
        "left of": text.box.x - box.right,
        "right of": box.x - text.box.right,
    }
    return f"The {noun} {max(ways, key=ways.__getitem__)} {quoted(_words(text, match), 30)}"


def _words(text: Element, match: Match) -> str:
    """A text's words. OCR loses spaces and reads icons as letters, so the page's spelling is used if it is right."""
    for pair in match.pairs if match.target.bank.truth == "ocr" else ():
        if pair.source and pair.span and pair.source.text == text.text and pair.source.box.overlap(text.box):
            return text.text if any(PART_OF[fault.kind] == "content" for fault, _ in pair.charges) else pair.span.text
    return text.text


def _noun(fault: Fault, subject: Element, match: Match) -> str:
    """What is found as an icon may be a sign that stands apart from the text, such as a brace, or a mere speck."""
    thickness, length = sorted(subject.box[2:])
    if subject.kind != "icon":
        is_bar = subject.kind == "box" and thickness < GROUPING.icon_px and length > FINDING.picture_px
        return "bar" if is_bar else "circle" if 2 * subject.radius > length - FINDING.rim_px > 0 else subject.kind
    there = fault.actual
    signs = [word for word in match.capture.words if there and word.ink and 2 * word.ink.overlap(there) > there.area]
    if signs and signs[0].text.isascii():
        return "sign"
    if length > max(FINDING.picture_px, GROUPING.icon_lengths * thickness):
        return "strip" if is_strip(subject) else "shape"
    return "icon" if thickness >= GROUPING.icon_px else "mark"
