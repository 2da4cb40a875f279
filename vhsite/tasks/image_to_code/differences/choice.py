"""Chooses the causes that a reader would notice, and words them for an agent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from vhsite.page.kit import installed_kit
from vhsite.primitives.pixels import show
from vhsite.primitives.text import folded
from vhsite.score.losses import Cause, loss_of
from vhsite.score.matching.faults import PART_OF, Fault, Pair
from vhsite.score.matching.match import Match
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.differences.second_look import SecondLook
from vhsite.tasks.image_to_code.layout.nearest_font import LIKE, FontFit, common_families, nearest_font
from vhsite.tasks.image_to_code.layout.typesetting import ink_shape, likeness

_PLACES = 8
"""So many more places of a cause are named."""
_SPECK_PX = 7
"""A thinner element, such as a rule or the letters inside an icon, is asked for only if a glance catches its fault."""
_EDGE_PX = 3
"""What lies this near to the picture's side is the edge of the capture."""
_OF_FONT = ("typeface", "text size", "text weight")
_FONTS_NAMED = 12
_FONT_LETTERS = 6
"""Fewer letters do not tell a font."""
_NEARER = 0.3
"""So much more likeness makes a font plainly nearer."""
_LINE_PX = 24
"""A lower thing that the capture's last row cuts through cannot be judged."""
_FAINT, _FAINT_SLACK = 24, 3
"""An edge of less contrast, of 255, is hard to place by eye, and may be out by so many times the tolerance."""
_PHRASE = 8
"""Type is measured well in a text that is so many times as wide as it is high."""
_LOOKED_AT = 30
"""So many faults of a cause get a second look. The rest are not named."""
_DOWNWARDS = ("low", "high", "tall", "short", "wider", "narrower")


@dataclass(frozen=True)
class Difference:
    """A cause, and what the agent is told of it."""

    cause: Cause
    sentence: str

    @property
    def box(self) -> Box:
        return place_of(self.cause.faults[0])


def noticed(
    causes: Sequence[Cause], match: Match, *, pixels: float, share: float, also: Collection[Cause] = ()
) -> list[Difference]:
    """The causes that a reader would notice, and those in `also`, in their order. Faked work is told apart.

    That is whatever a glance catches, a move or a change of size of more than `pixels`, and any other fault that costs
    its element at least `share` of its credit. Less is enough for the size and weight of type, which are
    charged only beyond what another font explains. Another typeface, with all that follows from it, counts only if
    the kit has a font that is plainly nearer.
    """
    shares: dict[Fault, float] = defaultdict(float)
    for pair in match.pairs:
        for fault, lost in pair.charges:
            shares[fault] = max(shares[fault], lost)

    def is_plain(fault: Fault) -> bool:
        is_thin = min(place_of(fault)[2:]) < _SPECK_PX
        if fault.kind == "wrapping" and fault.expected and fault.actual:
            row = fault.subject.box.height if fault.subject else 0
            return abs(fault.actual.height - fault.expected.height) > max(pixels, row) or shares[fault] >= share
        if PART_OF[fault.kind] == "layout":
            is_faint = fault.subject is not None and fault.subject.contrast < _FAINT
            return abs(fault.value[0]) > pixels * (_FAINT_SLACK if is_faint else 1) and (
                not is_thin or fault.kind == "misplaced graphic"
            )
        least = share
        if fault.kind in ("text size", "text weight"):
            least *= 1 / 2 if place_of(fault).width >= _PHRASE * place_of(fault).height else 3 / 4
        # The right words in other shapes may be in a font that the page cannot have.
        return shares[fault] >= least and not is_thin and fault.way != "shapes"

    plain = set(filter(is_plain, shares))
    plain |= {gap for pair in match.pairs if (gap := _added_up(pair, plain, pixels))}
    fonts = _FontAdvice(match)

    def counts(cause: Cause) -> bool:
        if all(_is_edge(place_of(fault), match) for fault in cause.faults):
            return False
        if cause.faults[0].kind == "typeface":
            return fonts.has_nearer(cause)
        if cause.faults[0].kind == "wrapping":
            return any(map(is_plain, cause.faults))
        return cause.is_glaring or not plain.isdisjoint([*cause.faults, *cause.effects])

    look = SecondLook(match, pixels)

    def confirmed(cause: Cause) -> Cause | None:
        """The cause without the faults that a second look refutes, if it still counts."""
        if not (cause.faults[0].subject and (cause in also or counts(cause))):
            return None
        refuted = {fault for fault in cause.faults[:_LOOKED_AT] if not look.confirms(fault)}
        if not refuted:
            return cause
        faults = [fault for fault in cause.faults[:_LOOKED_AT] if fault not in refuted]
        rest = replace(cause, faults=faults, effects=[effect for effect in cause.effects if _root(effect) in faults])
        return rest if faults and (cause in also or counts(rest)) else None

    kept = filter(None, map(confirmed, causes))
    return [Difference(cause, _told(cause, match, fonts.nearest(cause))) for cause in kept]


def _root(fault: Fault) -> Fault:
    return _root(fault.cause) if fault.cause else fault


def _is_edge(box: Box, match: Match) -> bool:
    height, width = match.target.pixels.shape[:2]
    across = box.right <= _EDGE_PX or width - _EDGE_PX <= box.x < width
    is_cut_line = box.height < _LINE_PX and box.y < height < box.bottom
    return across or is_cut_line or box.bottom <= _EDGE_PX or height - _EDGE_PX <= box.y < height


def _added_up(pair: Pair, plain: Collection[Fault], pixels: float) -> Fault | None:
    """The largest of the gaps above a line, if each is slight but together they move it by more than `pixels`."""
    gaps = [charge for charge in pair.charges if charge.fault.way in _DOWNWARDS]
    if not gaps or not pair.drops or abs(pair.drops[0]) <= pixels or any(gap.fault in plain for gap in gaps):
        return None
    return max(gaps, key=lambda gap: gap.share).fault


def place_of(fault: Fault) -> Box:
    """Where a fault of an element is in the source or, if the element is invented, on the page."""
    box = fault.expected or fault.actual
    assert box is not None
    return box.rounded()


def _told(cause: Cause, match: Match, font: FontFit | None) -> str:
    """A cause's sentence as a loss, with the font that would mend it and the boxes of its like faults."""
    text = loss_of(cause, match).message
    if font:
        text += f" The source's line is nearest to `{font.css}`."
    if places := list(dict.fromkeys(show(place_of(fault)) for fault in cause.faults[1:]))[:_PLACES]:
        text += f" See also {', '.join(places)}."
    return text


class _FontAdvice:
    """The kit's fonts for the first few faults of type. Each takes a search."""

    def __init__(self, match: Match) -> None:
        self.match, self.kit = match, installed_kit()
        self.pairs = {pair.source: pair for pair in match.pairs if pair.line is not None}
        self.fits: dict[Cause, FontFit | None] = {}

    @cached_property
    def families(self) -> list[str]:
        target = self.match.target
        return common_families(self.kit, target.pixels, target.bank.lines) if self.kit else []

    def nearest(self, cause: Cause) -> FontFit | None:
        """The font that the cause's first line is like, if there is one."""
        first, target = cause.faults[0], self.match.target
        if cause not in self.fits and self.kit and first.kind in _OF_FONT and len(self.fits) < _FONTS_NAMED:
            pair = self.pairs.get(first.subject)
            if pair and pair.line is not None:
                fit = nearest_font(self.kit, target.pixels, target.bank.lines[pair.line], self.families)
                self.fits[cause] = fit if fit and fit.likeness >= LIKE else None
        return self.fits.get(cause)

    def has_nearer(self, cause: Cause) -> bool:
        """Whether that font is plainly more like the line than the page's own letters are."""
        pair, page = self.pairs.get(cause.faults[0].subject), self.match.capture.pixels
        if not (pair and pair.source and pair.page and pair.span and len(pair.span.rows) == 1) or page is None:
            return False
        is_same = folded(pair.source.text) == folded(pair.span.text)
        if not is_same or len(pair.source.text) < _FONT_LETTERS or (fit := self.nearest(cause)) is None:
            return False
        drawn = Image.fromarray((255 * ink_shape(page, pair.page.box)).astype(np.uint8))
        return fit.likeness - likeness(drawn, ink_shape(self.match.target.pixels, pair.source.box)) > _NEARER
