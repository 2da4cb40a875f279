"""The metrics of an evaluation as readers meet them: which come first, and how their values are written."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from vhsite.report import formats
from vhsite.store.scores import EvaluationRecord, Grade, Metric

TRUSTED, RAW, FIDELITY, EDITABILITY = "trusted_score", "score", "fidelity", "editability"
_GATE_SCORER, _GATE_SCORE = "gate-score", "Gate Score"


class Scale(NamedTuple):
    """One metric."""

    id: str
    label: str
    maximum: float | None
    description: str = ""

    @property
    def digits(self) -> int:
        return formats.digits_for(self.maximum)

    @property
    def brief(self) -> str:
        """Its name where there is room for one word."""
        return self.label.lower().removesuffix(" score")

    @property
    def in_sentence(self) -> str:
        return f"the {self.label}" if self.label == _GATE_SCORE else self.label.lower()

    def of(self, grade: Grade | None) -> float | None:
        if grade is None:
            return None
        if self.id == TRUSTED:
            return grade.trusted_score
        if self.id == RAW:
            return grade.score
        measure = grade.measures.get(self.id)
        return measure.value if measure else None

    def text(self, value: float | None) -> str:
        return formats.DASH if value is None else formats.measured(value, self.maximum)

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
        return HeatRange(0, shown[0] or scale.maximum)

    def style(self, value: float | None, scale: Scale) -> str:
        """The class of a value's colour. One below the range has none."""
        if value is None or (shown := round(value, scale.digits)) < self.low:
            return ""
        return f"h{formats.heat(shown, self.high, self.low)}"


class Scales:
    """`leading` are the figures that answer a question of their own, starting with the one that ranks."""

    def __init__(self, record: EvaluationRecord | None, *, audited: bool) -> None:
        self._metrics = record.metrics if record else []
        maximum = record.contract.maximum if record else 1.0
        gate_scored = record is not None and record.contract.scorer.startswith(_GATE_SCORER)
        self.raw = Scale(RAW, _GATE_SCORE if gate_scored else "Score", maximum)
        self.trusted = Scale(TRUSTED, "Score", maximum)
        if audited:
            self.trusted = Scale(TRUSTED, "Trusted score", maximum, "Is it done? The Gate Score, less what is faked.")
        own = [_scale(metric) for metric in self._metrics if metric.kind == "headline"]
        ranks_by = record.headline if record else TRUSTED
        self.leading = sorted([self.trusted, *own], key=lambda scale: (scale.id != ranks_by, scale.id == EDITABILITY))
        self.headline = self.leading[0]
        self.second = self.leading[1] if len(self.leading) > 1 else None
        self.parts = [_scale(metric) for metric in self._metrics if metric.kind == "part" and not metric.part_of]
        """The parts of the score."""
        self.diagnostics = [
            _scale(metric)
            for metric in self._metrics
            if metric.kind in ("diagnostic", "secondary") and not metric.part_of
        ]
        rest = [_scale(metric) for metric in self._metrics if metric.kind != "headline"]
        self.every = [*self.leading, *([self.raw] if audited else []), *rest]
        self.by_id = {scale.id: scale for scale in self.every}
        self._mark = record.contract.pass_mark if record else None
        own_marks = record is not None and any(name.endswith("_to_pass") for name in record.contract.tolerances)
        self.mark_name = "mark" if own_marks else "pass"
        """A scorer whose tolerances say what it takes to pass only draws the contract's mark."""
        self.lacks_fidelity = gate_scored and FIDELITY not in self.by_id
        """It was made before fidelity was measured."""

    def mark_on(self, scale: Scale) -> float | None:
        """The contract's mark, if it lies on this scale."""
        return self._mark if scale.id in (TRUSTED, RAW) else None

    def full_label(self, scale: Scale) -> str:
        """A metric's name in a list of them all, where a part needs the name of its whole."""
        whole = next((metric.part_of for metric in self._metrics if metric.id == scale.id), None)
        return f"{self.by_id[whole].label}: {scale.label.lower()}" if whole in self.by_id else scale.label

    def whole_of(self, scale: Scale) -> Scale:
        """The metric that the parts of `scale` add up to."""
        return self.raw if scale.id == TRUSTED else scale

    def parts_of(self, scale: Scale) -> list[Scale]:
        if scale.id in (TRUSTED, RAW):
            return self.parts
        return [_scale(metric) for metric in self._metrics if metric.part_of == scale.id]


def is_audited(scores: Iterable[Grade]) -> bool:
    """Whether the task looks for hacks. Where it does not, nothing is said of trust and verdicts."""
    return any(score.verdict or score.findings for score in scores)


def _scale(metric: Metric) -> Scale:
    return Scale(metric.id, metric.label, metric.maximum, metric.description)
