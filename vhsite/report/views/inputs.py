"""What readers must know about a run's inputs: how each case was drawn, and what its pages could not load."""

from __future__ import annotations

import re

from vhsite.report import formats
from vhsite.report.views.parts import Fact, Notice, shortened
from vhsite.store.experiment import CaseRecord
from vhsite.store.scores import Score, Unloaded

_SETTINGS = {"viewport": "Window", "color_scheme": "Colour scheme"}
_OPTION = re.compile(r"--[a-z][\w-]*(?: (?!--|and\b|or\b|to\b)[^\s`]*[^\s`.,])?|\boptions\.\w+")


def window_facts(case: CaseRecord) -> list[Fact]:
    """Each setting with which the case was read and its pages drawn, and why."""
    return [
        Fact(_SETTINGS.get(choice.setting, formats.sentence(choice.setting)), f"{choice.value} · {choice.reason}")
        for choice in case.choices
    ]


def with_options_marked(remedy: str) -> str:
    """A remedy, with each option that it names between backticks."""
    return _OPTION.sub(r"`\g<0>`", remedy)


def doubt_notices(case: CaseRecord) -> list[Notice]:
    return [
        Notice("The source is in doubt.", doubt.message, f"If so, use `{doubt.remedy}`.", tone="caution")
        for doubt in case.doubts
    ]


def unloaded_notices(score: Score | None) -> list[Notice]:
    """The files that a page was drawn without, folded into one line."""
    if score is None or not score.unloaded:
        return []
    details = shortened([Fact("", _described(file)) for file in score.unloaded])
    summary = f"It was drawn without {formats.count(len(score.unloaded), 'file')} that it asked for"
    return [Notice("", tone="caution", anchor="unloaded", summary=summary, details=details)]


def _described(file: Unloaded) -> str:
    remedy = f" Use {file.remedy}." if file.remedy else ""
    return f"{file.address}: {file.reason.removesuffix('.') or file.cause}.{remedy}"
