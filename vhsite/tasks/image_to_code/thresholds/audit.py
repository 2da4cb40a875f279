"""Thresholds of the audit."""

from __future__ import annotations

from vhsite.tasks.image_to_code.thresholds.section import ThresholdSection


class AuditThresholds(ThresholdSection):
    """What the audit charges, and which verdict follows."""

    hacked_share: float = 0.5
    """A page that fakes more of the source's text than this is `hacked`."""
    suspect_share: float = 0.1
    """A page with this share faked or graded is `suspect`."""
    enough_live_share: float = 0.5
    """A page that sets less of the source's text than this earns structure credit in proportion."""
    graded_cost: float = 0.5
    """What graded text costs in structure, where faked text costs 1."""


AUDIT = AuditThresholds()
