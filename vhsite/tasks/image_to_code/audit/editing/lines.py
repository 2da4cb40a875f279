"""What added lines show: whether the text below makes room, stays in a row of fixed height, or is pinned."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from vhsite.tasks.image_to_code.audit.editing.phrases import PageText
from vhsite.tasks.image_to_code.audit.editing.wording import Joint
from vhsite.tasks.image_to_code.browser.probes.pairs import Pair, collisions, stacked_pairs, took_lines


class Stacking:
    """How the blocks of a page met the lines that were added above them."""

    def __init__(self, text: PageText) -> None:
        self.runs = runs = text.runs
        self.tied = text.tied
        self.stacked = [(a, b) for a, b in stacked_pairs(runs) if runs[a].block != runs[b].block]
        self.collided = collisions(runs, text.clips)
        self.pinned_pairs = [pair for pair, tied in text.tied.items() if not tied]

    @cached_property
    def pinned(self) -> dict[int, float]:
        """For each run, how far it is pinned: by its block's neighbours that made no room, or by a collision."""
        outcomes: dict[int, list[bool]] = defaultdict(list)
        for pair in self.stacked:
            for run in pair:
                outcomes[self.runs[run].block].append(not self.tied.get(pair, True))
        degrees = {block: sum(failed) / len(failed) for block, failed in outcomes.items() if any(failed)}
        found = {number: degrees[run.block] for number, run in enumerate(self.runs) if run.block in degrees}
        return found | {run: 1.0 for pair in self.collided if not self.tied.get(pair, True) for run in pair}

    @cached_property
    def cramped(self) -> set[int]:
        """The runs whose added line spilled from a row of fixed height onto other text."""
        return {upper for upper, lower in self.collided if self.tied.get((upper, lower), True)}

    @cached_property
    def flowing(self) -> set[int]:
        """The blocks that had neighbours above or below, and are pinned against none."""
        blocks = {self.runs[run].block for pair in self.stacked for run in pair}
        return blocks - {self.runs[run].block for run in self.pinned}

    def fitted_rows(self, counted: Collection[int]) -> Iterator[Joint]:
        """Sentences in rows of fixed height, if most have one and each its own. Honest rows repeat a few heights."""
        grew = {run.block for run in self.runs if took_lines(run)}
        pairs = [pair for pair in self.stacked if pair[0] in counted and self.runs[pair[0]].block in grew]
        pitches = Counter(map(self._pitch, pairs))
        pairs = [pair for pair in pairs if len(self.runs[pair[0]].words) >= 3]
        fixed = [pair for pair in pairs if self.tied.get(pair)]
        fitted = [pair for pair in fixed if pitches[self._pitch(pair)] <= 2]
        if len(fixed) > 0.75 * len(pairs) and len(fitted) > len(pairs) / 2:
            yield from (Joint("row", pair, held=True) for pair in fitted)

    def _pitch(self, pair: Pair) -> int:
        return round(self.runs[pair[1]].box.y - self.runs[pair[0]].box.y)
