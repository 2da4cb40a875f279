"""Fidelity: how close a page is to its source, from 0 to 1, counting honest work only; and what each fault costs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from vhsite.score.matching.faults import PART_OF, PARTS, Charge, Fault, Pair, ramp, severity
from vhsite.score.matching.match import Match
from vhsite.store.base import Box
from vhsite.store.scores import Measure, Metric
from vhsite.thresholds.comparison import COSTS

ID = "fidelity"
_ASKS = {
    "content": "The source's text is all there and right, and none is invented.",
    "graphics": "Boxes, rules, icons and pictures are there and right, and none is invented.",
    "layout": "Each element has its place and its size.",
    "type": "The text has the source's size, weight, style and typeface.",
    "colour": "Text, fills and icons have the source's colours.",
    "proportions": "The page is as wide and as tall as the source.",
    "honesty": "What is left after the audit's discount for faked work.",
}
METRICS = [
    Metric(id=ID, label="Fidelity", kind="headline", maximum=1, description="How close is it? Honest work only."),
    *(
        Metric(id=f"{ID}_{name}", label=name.title(), kind="diagnostic", maximum=1, description=text, part_of=ID)
        for name, text in _ASKS.items()
    ),
]
UNSUPPORTED = Fault("missing text", None, "", None, None)
"""Stands for all the missing text, where that lowers the credit of shapes."""
_ORDER = {kind: at for at, kind in enumerate(PART_OF)}
_DIGITS = 5
_NOTHING = 1e-9


@dataclass(frozen=True)
class Honesty:
    """What the audit holds against a page."""

    kept: float = 1.0
    """The share of its fidelity that the page keeps."""
    word_credit: Mapping[int, float] = field(default_factory=dict)
    """By index in `Capture.words`, the share of its credit that a faked or graded word keeps."""
    faked_boxes: Sequence[Box] = ()
    """The parts of the page's picture that earn nothing."""
    labels: frozenset[str] = frozenset()
    """The ids of the lines that belong to a chart which the page shows as a picture. They count as its shapes do."""
    painted: Collection[Pair] = ()
    """The boxes, rules and icons that the page shows without having built them. They earn nothing."""


@dataclass(frozen=True)
class Fidelity:
    value: float
    parts: dict[str, float | None]
    """Their product is the value. A part is None when nothing was left for it to judge."""
    costs: dict[Fault, float]
    """They add up to 1 less the value."""
    extents: dict[Fault, float]
    """The weight of the elements that each fault plainly spoils, however large the source is."""
    weight: float = 1.0
    """That of all the elements."""

    def measures(self) -> dict[str, Measure]:
        """By the ids of METRICS."""
        nothing = Measure(value=None, reason="Nothing of the source was found on the page.")
        values = {ID: self.value} | {f"{ID}_{name}": value for name, value in self.parts.items()}
        return {
            name: nothing if value is None else Measure(value=round(value, _DIGITS)) for name, value in values.items()
        }


def of_no_page(reason: str) -> dict[str, Measure]:
    """A page that failed has no fidelity and no content. Its other parts have nothing to judge."""
    return {
        metric.id: Measure(value=0.0 if metric.id in (ID, f"{ID}_content") else None, reason=reason)
        for metric in METRICS
    }


def fidelity_of(match: Match, honesty: Honesty) -> Fidelity:
    """The share of the source's weight that the page earns, with what it invented counted against it."""
    faked = Fault("faked work", None, "is discounted for work that the audit finds faked", None, None)
    wanted = [pair for pair in match.pairs if pair.source and pair.weight]
    charges = {pair: [*pair.charges, *_dishonest(pair, match, honesty, faked)] for pair in wanted}
    lines = match.target.bank.lines
    of_page = [pair for pair in wanted if pair.line is None or lines[pair.line].id not in honesty.labels]
    unsaid = _unsaid_share({pair: charges[pair] for pair in of_page})
    for pair in of_page:
        charges[pair] += _unsupported(pair, unsaid)
    weights = {pair: pair.weight for pair in wanted}
    for pair in match.pairs:
        if not pair.source:
            charges[pair], weights[pair] = pair.charges, COSTS.invented_cost * pair.weight

    lost: dict[Fault, float] = defaultdict(float)
    extents: dict[Fault, float] = defaultdict(float)
    taken = dict.fromkeys(PARTS, 0.0)
    for pair, weight in weights.items():
        left = weight
        for fault, share in sorted(charges[pair], key=lambda charge: _ORDER[charge.fault.kind]):
            taken[PART_OF[fault.kind]] += left * share
            left *= 1 - share
        plain = [
            Charge(fault, share * ramp(share, COSTS.slight_share, COSTS.plain_share))
            for fault, share in charges[pair]
            if fault.is_plain_kind and fault is not UNSUPPORTED
        ]
        _share_out(weight * (1 - math.prod(1 - share for _, share in plain)), plain, extents)
        _share_out(weight - left, charges[pair], lost)

    # Each part takes its share of what the parts before it have left.
    parts: dict[str, float | None] = {}
    left = whole = sum(weights.values()) or 1.0
    for part, amount in taken.items():
        is_judged = left > _NOTHING * whole
        parts[part] = max(0.0, 1 - amount / left) ** COSTS.scale_power if is_judged else None
        left -= amount
    earned = (left / whole) ** COSTS.scale_power if left > _NOTHING * whole else 0.0
    costs = defaultdict(
        float,
        {fault: (1 - earned) * amount / (whole - left) for fault, amount in lost.items() if amount > 0 < whole - left},
    )

    overall = [
        *(Charge(fault, 1 - (1 - share) ** COSTS.scale_power) for fault, share in match.charges),
        Charge(faked, 1 - honesty.kept),
        Charge(UNSUPPORTED, _by_chance(unsaid)),
    ]
    # A plain fault shows however large the page is, so the first few cost more than their share of it.
    if spoilt := sum(extents.values()):
        left_by_all = 1 - COSTS.cost_plain * severity(spoilt, 0, COSTS.half_plain)
        overall += [Charge(fault, 1 - left_by_all ** (extent / spoilt)) for fault, extent in extents.items()]
    parts |= {part: 1.0 for part in ("proportions", "honesty") if parts[part] is None}
    for fault, share in overall:
        if (value := parts[PART_OF[fault.kind]]) is not None:
            parts[PART_OF[fault.kind]] = value * (1 - share)
    kept = math.prod(1 - share for _, share in overall)
    _share_out(earned * (1 - kept), overall, costs)
    charged = {fault: cost for fault, cost in costs.items() if cost > 0}
    return Fidelity(earned * kept, parts, charged, dict(extents), whole)


def _share_out(amount: float, charges: Sequence[Charge], totals: dict[Fault, float]) -> None:
    """Add a loss to the faults that made it together, each by the logarithm of what it leaves."""
    strengths = [-math.log(max(1 - share, 1e-6)) for _, share in charges]
    if total := sum(strengths):
        for (fault, _), strength in zip(charges, strengths, strict=True):
            totals[fault] += amount * strength / total


def _dishonest(pair: Pair, match: Match, honesty: Honesty, faked: Fault) -> list[Charge]:
    """Faked words, and whatever lies in a faked picture, earn nothing."""
    if pair.span:
        letters = {word: len(match.capture.words[word].text) for word in pair.span.words}
        kept = sum(count * honesty.word_credit.get(word, 1.0) for word, count in letters.items()) / sum(
            letters.values()
        )
    elif pair in honesty.painted:
        kept = 0
    elif pair.page:
        kept = 1 - min(1.0, sum(map(pair.page.box.overlap, honesty.faked_boxes)) / max(pair.page.box.area, 1))
    else:
        return []
    return [Charge(faked, 1 - kept)] if kept < 1 else []


def _unsaid_share(charges: Mapping[Pair, list[Charge]]) -> float:
    """The share of the source's text that the page does not say rightly, in honest live words."""
    text = unsaid = drawing = 0.0
    for pair, charged in charges.items():
        if pair.line is None:
            drawing += pair.weight
            continue
        said = math.prod(1 - share for fault, share in charged if PART_OF[fault.kind] in ("content", "honesty"))
        text += pair.weight
        unsaid += pair.weight * (1 - said if pair.span else 1)
    return min(1.0, unsaid / (text + COSTS.drawing_support * drawing)) if text else 0.0


def _by_chance(unsaid: float) -> float:
    """Unrelated pages have a few words in common, so the first few hundredths of the text count for less."""
    said = 1 - ramp(unsaid, COSTS.logo_share, 1)
    return float(1 - (said * (1 + COSTS.chance_share) / (said + COSTS.chance_share)) ** COSTS.scale_power)


def _unsupported(pair: Pair, unsaid: float) -> list[Charge]:
    """What is not live text is believed as far as the page has the source's text.

    Any two pages have some boxes in common. And a logo may be a picture, but not every line.
    """
    if not (pair.source and pair.page) or pair.span or unsaid <= COSTS.logo_share:
        return []
    if pair.line is None:
        return [Charge(UNSUPPORTED, ramp(unsaid, COSTS.logo_share, 1) ** COSTS.support_power)]
    fault = Fault("pictured text", pair.source, "is a picture, not text", pair.source.box, pair.page.box)
    return [Charge(fault, ramp(unsaid, COSTS.logo_share, 1))]
