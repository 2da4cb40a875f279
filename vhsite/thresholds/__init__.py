"""The one home of the thresholds that decide a score.

They are not settings: a contract stores them all by name, and its id changes with any of them.
"""

from __future__ import annotations

from vhsite.store.base import Record
from vhsite.thresholds import comparison
from vhsite.thresholds.audit import AUDIT, AuditThresholds
from vhsite.thresholds.gate_score import (
    CANVAS,
    GEOMETRY,
    PROBES,
    REPAIR,
    SCREENING,
    CanvasThresholds,
    GeometryThresholds,
    ProbeThresholds,
    RepairThresholds,
    ScreeningThresholds,
)
from vhsite.thresholds.truth import INK, TRUTH, InkThresholds, TruthThresholds


class Thresholds(Record):
    """Every section. No two of them use the same name for a field."""

    truth: TruthThresholds = TRUTH
    ink: InkThresholds = INK
    canvas: CanvasThresholds = CANVAS
    geometry: GeometryThresholds = GEOMETRY
    probes: ProbeThresholds = PROBES
    screening: ScreeningThresholds = SCREENING
    repair: RepairThresholds = REPAIR
    audit: AuditThresholds = AUDIT
    finding: comparison.FindingThresholds = comparison.FINDING
    lettering: comparison.LetteringThresholds = comparison.LETTERING
    matching: comparison.MatchingThresholds = comparison.MATCHING
    seeing: comparison.SeeingThresholds = comparison.SEEING
    costs: comparison.CostThresholds = comparison.COSTS
    grouping: comparison.GroupingThresholds = comparison.GROUPING

    def flat(self) -> dict[str, float]:
        """Every threshold by its name, as a contract stores them."""
        return {name: float(value) for _, section in self for name, value in section}


THRESHOLDS = Thresholds()
