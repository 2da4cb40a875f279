"""Thresholds of fidelity and the diagnostics."""

from __future__ import annotations

from vhsite.tasks.image_to_code.thresholds.section import ThresholdSection


class FidelityThresholds(ThresholdSection):
    """How graded measures fall off."""

    half_credit_px: float = 48.0
    """The distance at which a line earns half of the diagnostic `placement`."""


FIDELITY = FidelityThresholds()
