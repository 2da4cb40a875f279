"""Takes back the faults of text whose two patches differ by no more than hinting and resampling explain.

The measures of a text are misled by whatever else lies in its box, and its reading may be wrong. Taking one patch
off the other needs neither.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import grouped
from vhsite.score.matching.faults import Fault, Pair
from vhsite.score.matching.patches import moved, residue_of
from vhsite.score.matching.text_pair import TextPair
from vhsite.score.matching.wording import has_other_number
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, MATCHING, SEEING


def take_back_unseen(judged: Sequence[TextPair], pairs: Sequence[Pair]) -> None:
    """Remove those faults of the `judged` lines and stretches. `pairs` are those of all the source's lines."""
    if not judged:
        return
    right = [pair for pair in pairs if pair.span and pair.weight and not pair.charges and len(pair.span.rows) == 1]
    usual = cache(partial(_usual_residue, right, *judged[0].pictures))
    for both in judged:
        unseen = set()
        for fault, worst, whole in _residues(both):
            is_number = fault.kind == "wrong text" and has_other_number(both.line, both.text, read=both.read)
            is_usual = SEEING.same_residue < worst <= SEEING.most_residue and not is_number and worst <= usual()
            if is_usual or worst <= SEEING.same_residue or (_is_slight(fault) and whole <= SEEING.hinted_residue):
                unseen.add(fault)
        both.pair.charges = [charge for charge in both.pair.charges if charge.fault not in unseen]


def _residues(both: TextPair) -> Iterator[tuple[Fault, float, float]]:
    """Each fault that lies in one row, with what is left of its worst letter and of all its letters."""
    (source, page), drops = both.pictures, both.seen.drops
    if both.line.vertical or drops[0] != drops[-1]:
        return
    for (ours, theirs), faults in grouped(both.faults, lambda fault: (fault.expected, fault.actual)).items():
        if not (ours and theirs) or abs(ours.width - theirs.width) > 2 * ours.height:
            continue
        across, down = round((theirs.x + theirs.right - ours.x - ours.right) / 2), round(drops[0])
        box = Box.around([ours, moved(theirs, -across, -down)]).rounded()
        if any("underlined" in fault.way for fault in faults):
            box = box._replace(height=round((1 + FINDING.underline_depth) * box.height))
        _, worst, whole = residue_of(source, box, page, moved(box, across, down))
        yield from ((fault, worst, whole) for fault in faults)


def _usual_residue(right: Sequence[Pair], source: Pixels, page: Pixels) -> float:
    """The most that a right letter leaves on this page, going by its faultless lines; 0 if they are in other fonts."""
    if len(right) < MATCHING.lines_sampled / 2:
        return 0.0
    sample = right[:: max(1, len(right) // MATCHING.lines_sampled)]
    worst = [residue_of(source, pair.sides[0].box.rounded(), page, pair.sides[1].box).worst for pair in sample]
    middle = float(np.median(worst))
    return SEEING.residue_spread * middle if middle <= SEEING.most_residue else 0.0


def _is_slight(fault: Fault) -> bool:
    """Whether it is a matter of degree, which hinting may feign. Other letters, a slant and a line are not."""
    return fault.kind in ("text colour", "text weight", "text size", "typeface") or "shadow" in fault.way
