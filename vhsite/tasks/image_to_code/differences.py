"""What an agent is told of the comparison, by the gate and by `diff`: the causes that a reader would notice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from vhsite.page.kit import installed_kit
from vhsite.primitives.pixels import show
from vhsite.score.losses import Cause, loss_of
from vhsite.score.matching.faults import PART_OF, Fault, Pair
from vhsite.score.matching.match import Match
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.layout.nearest_font import LIKE, nearest_font

_PLACES = 8
"""So many more places of a cause are named."""
_SPECK_PX = 7
"""A thinner element, such as a rule or the letters inside an icon, is asked for only if a glance catches its fault."""
_EDGE_PX = 3
"""What lies this near to the picture's side is the edge of the capture."""
_OF_FONT = ("typeface", "text size", "text weight")
_FONTS_NAMED = 6
_DOWNWARDS = ("low", "high", "tall", "short", "wider", "narrower")


def noticed(causes: Sequence[Cause], match: Match, *, pixels: float, share: float) -> list[Cause]:
    """The causes that a reader would notice, in their order. Faked work and the page's size are told apart.

    That is whatever a glance catches, a move or a change of size of more than `pixels`, and any other fault that costs
    its element at least `share` of its credit. Half as much is enough for the size and weight of type, which are
    charged only beyond what another font explains. A move that follows from another typeface is not asked for.
    """
    shares: dict[Fault, float] = defaultdict(float)
    for pair in match.pairs:
        for fault, lost in pair.charges:
            shares[fault] = max(shares[fault], lost)

    def is_plain(fault: Fault) -> bool:
        is_thin = min(place_of(fault)[2:]) < _SPECK_PX
        if fault.kind == "wrapping" and fault.expected and fault.actual:
            return abs(fault.actual.height - fault.expected.height) > pixels or shares[fault] >= share
        if PART_OF[fault.kind] == "layout":
            return abs(fault.value[0]) > pixels and (not is_thin or fault.kind == "misplaced graphic")
        least = share / 2 if fault.kind in ("text size", "text weight") else share
        # The right words in other shapes may be in a font that the page cannot have.
        return shares[fault] >= least and not is_thin and fault.way != "shapes"

    plain = set(filter(is_plain, shares))
    plain |= {gap for pair in match.pairs if (gap := _added_up(pair, plain, pixels))}
    return [
        cause
        for cause in causes
        if cause.faults[0].subject
        and not all(_is_edge(place_of(fault), match) for fault in cause.faults)
        and (
            cause.is_glaring
            or not plain.isdisjoint(cause.faults)
            or (cause.faults[0].kind != "typeface" and not plain.isdisjoint(cause.effects))
        )
    ]


def _is_edge(box: Box, match: Match) -> bool:
    height, width = match.target.pixels.shape[:2]
    across = box.right <= _EDGE_PX or width - _EDGE_PX <= box.x < width
    return across or box.bottom <= _EDGE_PX or height - _EDGE_PX <= box.y < height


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


def told(causes: Sequence[Cause], match: Match) -> list[str]:
    """Each cause's sentence as a loss, with the boxes of its like faults. The first faults of type name a font."""
    kit, target = installed_kit(), match.target
    lines = {pair.source: target.bank.lines[pair.line] for pair in match.pairs if pair.line is not None}
    of_type = [cause for cause in causes if cause.faults[0].kind in _OF_FONT][:_FONTS_NAMED]
    families: list[str] = []
    sentences = []
    for cause in causes:
        text = loss_of(cause, match).message
        if kit and cause in of_type and (line := lines.get(cause.faults[0].subject)):
            fit = nearest_font(kit, target.pixels, line, families)
            if fit and fit.likeness >= LIKE:
                families.append(fit.family)
                text += f" The source's line is nearest to `{fit.css}`."
        if places := list(dict.fromkeys(show(place_of(fault)) for fault in cause.faults[1:]))[:_PLACES]:
            text += f" See also {', '.join(places)}."
        sentences.append(text)
    return sentences
