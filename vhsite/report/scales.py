"""The metrics of an evaluation as readers meet them: their order, their parts, and the losses that explain them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from vhsite.analysis.markup import digits_for
from vhsite.prose import lowered
from vhsite.report import formats
from vhsite.store.base import Box
from vhsite.store.scores import GATE_SCORE, RAW, TRUSTED, EvaluationRecord, Grade, Loss, Score, metrics_of, value_of

FIDELITY, EDITABILITY, REPAIR, START_FIDELITY = "fidelity", "editability", "repair", "start_fidelity"
FAKED = "faked"
"""The part of a loss that the audit took from the score."""
_LEADING = {FIDELITY: 0, TRUSTED: 1, EDITABILITY: 3}
"""The order of the figures after the headline. Any other comes third."""
_TICKS = 4
"""About so many steps span an axis."""


class Scale(NamedTuple):
    """One metric."""

    id: str
    label: str
    maximum: float | None
    description: str
    digits: int

    @property
    def in_sentence(self) -> str:
        return lowered(self.label)

    def of(self, grade: Grade | None) -> float | None:
        return value_of(grade, self.id)

    def text(self, value: float | None) -> str:
        return formats.DASH if value is None else formats.measured(value, self.maximum, self.digits)

    def shown(self, grade: Grade | None) -> str:
        return self.text(self.of(grade))


class HeatRange(NamedTuple):
    """The range of values that the colours span."""

    low: float
    high: float

    @staticmethod
    def over(values: Iterable[float], scale: Scale) -> HeatRange | None:
        """From the lowest value to the highest, as they are shown; from zero if all are alike."""
        shown = [round(value, scale.digits) for value in values]
        if not shown or not scale.maximum:
            return None
        if min(shown) < max(shown):
            return HeatRange(min(shown), max(shown))
        return HeatRange(min(0, shown[0]), shown[0] if shown[0] > 0 else scale.maximum)

    def style(self, value: float | None, scale: Scale) -> str:
        """The class of a value's colour: the fifth of the range that it lies in. One below the range has none."""
        if value is None or (shown := round(value, scale.digits)) < self.low:
            return ""
        return f"h{min(4, int(5 * (shown - self.low) / (self.high - self.low)))}"


class Axis(NamedTuple):
    low: float
    high: float
    step: float

    @staticmethod
    def around(low: float, high: float, most: float = math.inf) -> Axis:
        """The axis with round ticks that holds both values, and goes no higher than `most`."""
        rough = ((high - low) or abs(high) or 1) / _TICKS
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        last = max(math.ceil(high / step - 1e-9), 1 if low >= 0 else 0)
        first = min(math.floor(low / step + 1e-9), last - 1)
        return Axis(step * first, min(step * last, most), step)

    def place(self, value: float, *, down: bool = False) -> str:
        """As a CSS percentage from the low end, or with `down` from the high one."""
        return formats.along(self.high - value if down else value - self.low, self.high - self.low)

    def ticks(self, prefix: str = "") -> list[tuple[str, str]]:
        """The place and the label of each."""
        digits = max(0, -math.floor(math.log10(self.step) + 1e-9))
        values = [self.low + self.step * count for count in range(int((self.high - self.low) / self.step + 1e-9) + 1)]
        return [(self.place(value), prefix + formats.number(value, digits)) for value in values]


class Scales:
    """`leading` are the figures that answer a question of their own, starting with the one that ranks."""

    def __init__(self, record: EvaluationRecord | None, grades: Collection[Grade]) -> None:
        metrics = metrics_of(record, grades).values()
        self.by_id = {m.id: Scale(m.id, m.label, m.maximum, m.description, digits_for(m.maximum)) for m in metrics}
        self.raw, self.trusted = self.by_id[RAW], self.by_id[TRUSTED]
        self.audited = any(grade.verdict or grade.findings for grade in grades)
        """Where the task looks for no hacks, nothing is said of verdicts."""
        self.of_pages = self.raw.label == GATE_SCORE

        def of_kind(*kinds: str) -> list[Scale]:
            return [self.by_id[m.id] for m in metrics if m.kind in kinds and not m.part_of and m.id != RAW]

        ranks_by = record.headline if record else TRUSTED
        self.leading = sorted(of_kind("headline"), key=lambda scale: (scale.id != ranks_by, _LEADING.get(scale.id, 2)))
        self.headline = self.leading[0]
        self.parts, self.added = of_kind("part"), of_kind("added")
        parts = {one.id: [self.by_id[m.id] for m in metrics if m.part_of == one.id] for one in self.leading}
        parts[TRUSTED] = self.parts
        self.telling = parts.get(FIDELITY if self.headline.id == REPAIR else self.headline.id, [])
        """The parts that tell why the headline differs between conditions. A repair is a gain in fidelity."""
        wholes = {TRUSTED: f"the {self.raw.in_sentence}"}
        groups = {f"Parts of {wholes.get(one.id, one.in_sentence)}": parts[one.id] for one in self.leading}
        groups |= {"Added metrics": self.added, "Diagnostics": of_kind("diagnostic", "secondary")}
        self.groups = {title: scales for title, scales in groups.items() if scales}
        """All but the leading figures, by title."""
        before = {"Before the audit": [self.raw]} if self.audited else {}
        self.menu = {"": self.leading} | before | self.groups
        self.every = [scale for scales in self.menu.values() for scale in scales]
        self._mark = record.contract.pass_mark if record else None
        own_marks = record is not None and any(name.endswith("_to_pass") for name in record.contract.tolerances)
        self.mark_name = "mark" if own_marks else "pass"
        """A scorer whose tolerances say what it takes to pass only draws the contract's mark."""

    def mark_on(self, scale: Scale) -> float | None:
        """The contract's mark, if it lies on this scale."""
        return self._mark if scale.id in (TRUSTED, RAW) else None

    def meaning(self, scale: Scale, grade: Grade) -> str:
        """What a leading figure answers, or why it is missing."""
        if scale.of(grade) is None:
            measure = grade.measures.get(scale.id)
            return formats.fact(measure.reason if measure else None) or "Unavailable."
        if scale.id == TRUSTED and scale.shown(grade) != self.raw.shown(grade):
            return f"Is it done? A {self.raw.in_sentence} of {self.raw.shown(grade)}, less what is faked."
        return scale.description


def explaining(score: Score, scales: Scales) -> tuple[Scale, list[Loss]]:
    """The metric whose losses say most about a page, and those losses, the largest first."""
    if FIDELITY in scales.by_id and (losses := losses_of(score, FIDELITY)):
        return scales.by_id[FIDELITY], losses
    return scales.trusted, _score_losses(score, scales)


def losses_of(score: Score, metric: str) -> list[Loss]:
    return sorted((loss for loss in score.losses if loss.metric == metric), key=lambda loss: -loss.amount)


def _score_losses(score: Score, scales: Scales) -> list[Loss]:
    """What each weighted part costs the score, and what the audit takes from it."""
    losses = []
    for part in scales.parts:
        value, weight = part.of(score), score.weights.get(part.id)
        if value is not None and weight and part.maximum and value < part.maximum:
            message = f"{part.label} earns {part.text(value)} of {part.maximum:g}."
            kind, amount = f"low {part.in_sentence}", weight * (part.maximum - value)
            losses.append(Loss(metric=TRUSTED, part=part.id, kind=kind, message=message, amount=amount))
    if score.score and score.trusted_score is not None and score.trusted_score < score.score:
        amount = score.score - score.trusted_score
        boxes = [finding.bbox for finding in score.hacks if finding.bbox]
        message = f"The audit finds {formats.percent(amount / score.score)} of the text faked."
        box = Box.around(boxes) if boxes else None
        losses.append(Loss(metric=TRUSTED, part=FAKED, message=message, amount=amount, actual_bbox=box))
    return sorted(losses, key=lambda loss: -loss.amount)
