"""Reads a page's runs of text as a person would: as phrases on lines, whatever elements hold them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from vhsite.store.base import Box
from vhsite.tasks.image_to_code.browser.probes.pairs import Pair, level_pairs, stacked_pairs, turn_for, turned
from vhsite.tasks.image_to_code.primitives.edits import Edits, TextRun
from vhsite.tasks.image_to_code.primitives.text import is_right_to_left

WORD_GAP = 0.55
"""Runs that are closer than this share of their height read as one phrase."""


@dataclass(frozen=True)
class Phrase:
    """Runs that follow each other on one line, no more than a space apart."""

    runs: tuple[int, ...]
    """In reading order."""
    text: str
    box: Box
    short: Box | None
    """Around its runs once their words were cut short, if they could be and stayed on one line."""


class PageText:
    """The runs of an edited page, turned so that they read across, and who lies beside and below whom."""

    def __init__(self, edits: Edits) -> None:
        turn = turn_for(edits.runs)
        self.runs = [turned(run, turn) for run in edits.runs]
        self.clips = [turn(clip) for clip in edits.clips]
        self.tied = edits.tied
        self.beside = level_pairs(self.runs)
        self.phrases = [_phrase(chain, self.runs) for chain in _chains(self.runs, self.beside)]
        as_runs = [TextRun("", -1, -1, (), phrase.box, phrase.box) for phrase in self.phrases]
        self.below = [(self.phrases[upper], self.phrases[lower]) for upper, lower in stacked_pairs(as_runs)]


def is_word_gap(left: TextRun, right: TextRun) -> bool:
    return right.box.x - left.box.right < WORD_GAP * min(left.box.height, right.box.height)


def _chains(runs: Sequence[TextRun], beside: Sequence[Pair]) -> list[list[int]]:
    before = {right: left for left, right in beside if is_word_gap(runs[left], runs[right])}
    after = {left: right for right, left in before.items()}
    chains = [[number] for number in range(len(runs)) if number not in before]
    for chain in chains:
        while chain[-1] in after:
            chain.append(after[chain[-1]])
    return chains


def _phrase(chain: list[int], runs: Sequence[TextRun]) -> Phrase:
    members = [runs[number] for number in chain]
    text = members[0].text
    for left, right in pairwise(members):
        text += " " * (right.box.x - left.box.right > 0.1 * left.box.height) + right.text
    if sum(is_right_to_left(run.text) for run in members) > len(members) / 2:
        chain = chain[::-1]
        text = " ".join(runs[number].text for number in chain)
    box = Box.around(run.box for run in members)
    short = None
    if all(run.short for run in members):
        short = Box.around(end for run in members for end in run.short or ())
    on_one_line = short is not None and short.height < 1.3 * box.height
    return Phrase(tuple(chain), text, box, short if on_one_line else None)
