"""Compares a page with its source, and weighs what was found into fidelity and its parts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.fidelity.drawing import CELL, drawing_of
from vhsite.tasks.image_to_code.fidelity.graphics import JudgedGraphics, judge_graphics
from vhsite.tasks.image_to_code.fidelity.lines import JudgedLines, judge_lines
from vhsite.tasks.image_to_code.fidelity.matching import Match, Stray, match_lines
from vhsite.tasks.image_to_code.fidelity.scales import Values, prominence, ratio_closeness
from vhsite.tasks.image_to_code.fidelity.target import Target
from vhsite.tasks.image_to_code.primitives.captures import Capture
from vhsite.tasks.image_to_code.primitives.text import key_of
from vhsite.tasks.image_to_code.thresholds.fidelity import FIDELITY

EXPONENTS = {
    "content": 1.0,
    "layout": FIDELITY.weight_layout,
    "type": FIDELITY.weight_type,
    "colour": FIDELITY.weight_colour,
    "graphics": FIDELITY.weight_graphics,
    "proportions": FIDELITY.weight_proportions,
    "honesty": 1.0,
}
"""Layout, type and colour are means over what was found. Their exponents add up to at most 1, so that leaving out a
poor line never pays."""


@dataclass(frozen=True)
class Honesty:
    """What the audit holds against a page."""

    kept: float = 1.0
    """The share of its fidelity that the page keeps."""
    line_credit: Mapping[str, float] = field(default_factory=dict)
    """By line id, the share of its credit that a faked line keeps."""
    faked_boxes: Sequence[Box] = ()
    """The parts of the page's picture that earn nothing."""


@dataclass(frozen=True)
class Comparison:
    """All that was found in comparing one page with its source."""

    target: Target
    page_size: tuple[int, int]
    lines: JudgedLines
    strays: list[Stray]
    graphics: JudgedGraphics
    honesty: Honesty
    parts: dict[str, float | None]
    """None for a mean over nothing."""

    @property
    def fidelity(self) -> float:
        return float(math.prod(value ** EXPONENTS[name] for name, value in self.parts.items() if value is not None))


def compare_page(target: Target, capture: Capture, honesty: Honesty) -> Comparison:
    """Compare a page that was drawn with its source."""
    page = capture.pixels
    if page is None:
        raise ValueError("A page that failed cannot be compared.")
    found, strays = match_lines(target, capture.words, page)
    matches = [match for match in found if target.lines[match.index].required]
    lines = judge_lines(target, matches, _earned(target, matches, honesty), page)
    text = [*(box for match in matches for box in match.pieces), *(stray.box for stray in strays)]
    drawing = drawing_of(page, page if capture.textless is None else capture.textless, text)
    graphics = judge_graphics(target, drawing, lines, honesty.faked_boxes)
    size = page.shape[1], page.shape[0]
    parts = _parts(target, lines, strays, graphics) | {
        "proportions": _proportions(target, size),
        "honesty": honesty.kept,
    }
    return Comparison(target, size, lines, strays, graphics, honesty, parts)


def _earned(target: Target, matches: Sequence[Match], honesty: Honesty) -> Values:
    """Each line's weight, times how right and how honest its words are."""
    indices = [match.index for match in matches]
    kept = [honesty.line_credit.get(target.lines[index].id, 1.0) for index in indices]
    earned: Values = target.weights[indices] * [match.credit for match in matches] * kept
    live = np.array([match.is_live for match in matches], bool)
    if not live.all():
        # A logo may be a picture. The more of a page's text is, the less that is believed.
        earned[~live] *= earned[live].sum() / target.weights.sum()
    return earned


def invented_weight(target: Target, match: Match) -> float:
    """The weight of the wrong words in a line that is partly right."""
    line = target.lines[match.index]
    length = min(1.0, len(key_of(match.text).letters) / max(1, len(key_of(line.text).letters)))
    return float(target.weights[match.index]) * (1 - match.credit) * length


def drawing_weight(target: Target) -> float:
    """The drawing counts as one more line, as large as its edges. That matters where a source has little text."""
    return prominence(float(target.drawing.edges.sum()) * CELL)


def _parts(
    target: Target, lines: JudgedLines, strays: Sequence[Stray], graphics: JudgedGraphics
) -> dict[str, float | None]:
    drawn = drawing_weight(target) * graphics.likeness
    found = float(lines.earned.sum()) + drawn
    invented = sum(prominence(stray.box.area) for stray in strays)
    invented += sum(invented_weight(target, match) for match in lines.matches)
    whole = float(target.weights.sum()) + drawing_weight(target) + FIDELITY.invented_cost * invented

    def mean(credits: Values, for_drawing: float) -> float | None:
        return (float(lines.earned @ credits) + drawn * for_drawing) / found if found else None

    grounds = float(graphics.grounds.mean())
    of_text = mean((lines.ink + lines.ground) / 2, grounds)
    return {
        "content": found / whole if whole else graphics.likeness,
        "layout": mean(lines.layout, 1.0),
        "type": mean(lines.type, 1.0),
        "colour": grounds if of_text is None else (2 * of_text + grounds) / 3,
        "graphics": graphics.credit,
    }


def _proportions(target: Target, size: tuple[int, int]) -> float:
    width, height = size
    return float(ratio_closeness(abs(math.log(width / target.bank.width)) + abs(math.log(height / target.bank.height))))
