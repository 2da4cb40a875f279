"""The online gate: renders a page afresh, decides alone, and says what to repair."""

from vhsite.tasks.image_to_code.gate.check import PageGate

__all__ = ["PageGate"]
