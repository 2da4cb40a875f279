"""The kind of record that holds one area's thresholds."""

from __future__ import annotations

from pydantic import ConfigDict

from vhsite.store.base import Record


class ThresholdSection(Record):
    """Numbers that decide a score. Each field's docstring says what it means."""

    model_config = ConfigDict(use_attribute_docstrings=True)
