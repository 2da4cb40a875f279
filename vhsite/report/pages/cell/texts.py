"""Pairs of texts that a reader should compare, such as a source and its transcription."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report.privacy.artifacts import MAX_SHOWN
from vhsite.report.site.diffs import DiffSpan, character_diff
from vhsite.store.scores import TextPair


class TextSide(NamedTuple):
    label: str
    tag: str
    spans: list[DiffSpan]


class TextPairView(NamedTuple):
    anchor: str
    title: str
    marked: bool
    remark: str
    sides: list[TextSide]


def text_pairs(pairs: list[TextPair]) -> list[TextPairView]:
    return [_compared(f"texts-{number}", pair) for number, pair in enumerate(pairs, 1)]


def _compared(anchor: str, pair: TextPair) -> TextPairView:
    spans = character_diff(pair.left, pair.right) if pair.diff else None
    remark = ""
    if pair.diff:
        remark = "The two are the same." if spans else "These are too long to compare character by character."
    left, right = spans or (_unmarked(pair.left), _unmarked(pair.right))
    sides = [TextSide(pair.left_label, "del", left), TextSide(pair.right_label, "ins", right)]
    return TextPairView(anchor, pair.title, spans is not None and pair.left != pair.right, remark, sides)


def _unmarked(text: str) -> list[DiffSpan]:
    return [DiffSpan(text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…", changed=False)]
