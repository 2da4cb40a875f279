"""Forges pages that look like a source, or measure like it, without setting its text honestly."""

from __future__ import annotations

from collections.abc import Mapping

from vhsite.tasks.image_to_code.calibration.forgeries.backdrops import BACKDROPS
from vhsite.tasks.image_to_code.calibration.forgeries.coordinates import COORDINATES
from vhsite.tasks.image_to_code.calibration.forgeries.disguises import DISGUISES
from vhsite.tasks.image_to_code.calibration.forgeries.pictures import PICTURED, TILE, bar_font
from vhsite.tasks.image_to_code.calibration.forgeries.setting import Forgery, LinePlacement

__all__ = ["FORGERIES", "TILE", "Forgery", "LinePlacement", "bar_font"]

FORGERIES: Mapping[str, Forgery] = {**PICTURED, **COORDINATES, **BACKDROPS, **DISGUISES}
"""Each fakes the whole page."""
