"""Words the gate's issues for the agent: bounded, in the order in which to repair them, and without a score."""

from __future__ import annotations

from collections.abc import Sequence

from vhsite.store.cells import GateIssue
from vhsite.tasks.image_to_code.messages import message
from vhsite.tasks.image_to_code.options import GateOptions

_HEADINGS = {
    "page": "The page",
    "honesty": "Text that is not real text in normal flow",
    "canvas": "Canvas",
    "differences": "Differences, the largest first",
    "claims": "Claims that do not hold",
}


def _grouped(issues: Sequence[GateIssue]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {name: [] for name in _HEADINGS}
    for issue in issues:
        groups.get(issue.component, groups["differences"]).append(issue.message)
    return groups


def shown_of(issues: Sequence[GateIssue], options: GateOptions) -> dict[str, int]:
    """How many issues are told under each heading. Every kind is heard, however many there are of another."""
    groups, most = _grouped(issues), options.feedback_items
    shown = dict.fromkeys(groups, 0)
    while sum(shown.values()) < min(most, len(issues)):
        for name in (*groups, "differences"):
            if shown[name] < len(groups[name]) and sum(shown.values()) < most:
                shown[name] += 1
    return shown


def write_feedback(issues: Sequence[GateIssue], notes: Sequence[str], options: GateOptions) -> str:
    """The text for the agent. The issues that are left out are not counted."""
    groups, shown = _grouped(issues), shown_of(issues, options)
    sections = [
        {
            "heading": _HEADINGS[name],
            "lines": lines[: shown[name]],
            "more": len(lines) > shown[name],
            "numbered": name == "differences",
        }
        for name, lines in groups.items()
        if lines
    ]
    notes = [note[:300] for note in notes[:5]]
    of_text = any(issue.component == "geometry" for issue in issues)
    differs = bool(groups["differences"])
    return message("gate_feedback", sections=sections, notes=notes, differs=differs, of_text=of_text, options=options)
