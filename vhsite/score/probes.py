"""The Gate Score's visual part without a model: questions about the source's elements, answered by the match."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vhsite.primitives.pixels import hex_of
from vhsite.score.formula import rate
from vhsite.score.matching.faults import Fault, Pair, size_of
from vhsite.score.matching.match import Match
from vhsite.store.base import Box
from vhsite.store.scores import Measure, Question
from vhsite.thresholds.gate_score import PROBES

_MOST = {
    "box": PROBES.probed_boxes,
    "rule": PROBES.probed_rules,
    "icon": PROBES.probed_icons,
    "picture": PROBES.probed_pictures,
    "text": PROBES.probed_lines,
}
_MISSING = ("missing graphic", "missing text")
_LOOKS = {
    "box": (*_MISSING, "shape", "ground colour", "wrong picture", "wrong icon"),
    "rule": (*_MISSING, "graphic colour"),
    "icon": (*_MISSING, "wrong icon", "graphic colour"),
    "picture": (*_MISSING, "wrong picture", "graphic colour"),
    "text": (*_MISSING, "text colour", "text style", "text weight", "illegible text"),
}
"""The kinds of fault that each kind of element is asked about."""

_Answer = tuple[str, Box | None, str]
"""A question, its place, and why the page fails it; nothing if it passes."""


def answer_probes(match: Match) -> tuple[Measure, list[Question]]:
    """The pass rate above that of a blank page of the right colour."""
    free, asked = list(_about_the_whole(match)), list(_about_elements(match))
    questions = [
        Question(
            id=f"p{number}",
            metric="visual",
            question=question,
            expected="yes",
            answer="no" if reason else "yes",
            passed=not reason,
            reason=reason,
            origin="probes",
            bbox=box and box.rounded(),
        )
        for number, (question, box, reason) in enumerate([*free, *asked], 1)
    ]
    passed = sum(bool(question.passed) for question in questions)
    if not asked:
        return rate(int(passed == len(questions)), 1), questions
    reason = f"{passed} of {len(questions)} probes pass; {len(free)} are taken off both, as a blank page passes them."
    return rate(max(0, passed - len(free)), len(asked)).replace(reason=reason), questions


def _about_the_whole(match: Match) -> Iterator[_Answer]:
    """The background, and that no quarter of the page's height has a large shape that the source lacks."""
    height, width = match.target.pixels.shape[:2]
    grounds = [charge for charge in match.charges if charge.fault.subject and charge.fault.subject.kind == "ground"]
    is_off = sum(share for _, share in grounds) > PROBES.probe_share
    worst = max(grounds, key=lambda charge: charge.share).fault if is_off else None
    yield "Has the background the source's colour?", worst.expected if worst else None, _reason(worst)
    invented = [
        pair for pair in match.pairs if not pair.source and not pair.span and pair.weight >= PROBES.probe_invented
    ]
    for band in range(PROBES.probed_bands):
        box = Box(0, band * height / PROBES.probed_bands, width, height / PROBES.probed_bands)
        here = [pair for pair in invented if pair.page and box.y <= pair.page.box.y < box.bottom]
        reason = f"The page has a {here[0].page.kind} that the source lacks." if here and here[0].page else ""
        yield "Is nothing large drawn here that the source lacks?", box, reason


def _about_elements(match: Match) -> Iterator[_Answer]:
    for kind, most in _MOST.items():
        pairs = [pair for pair in match.pairs if pair.source and pair.source.kind == kind and pair.weight]
        for pair in _spread(pairs, most):
            assert pair.source
            box, name = pair.source.box, "writing" if kind == "text" else kind
            astray = _astray(pair)
            if kind == "picture":
                yield "Is there a picture here, or a placeholder?", box, astray
            faults = (
                fault for fault, share in pair.charges if fault.kind in _LOOKS[kind] and share > PROBES.probe_share
            )
            question = (
                f"Is there a box of {hex_of(pair.source.colour)} here?"
                if kind == "box"
                else f"Does the {name} here look as in the source?"
            )
            yield question, box, astray or _reason(next(faults, None))


def _spread(pairs: Sequence[Pair], most: int) -> list[Pair]:
    """The weightiest of each stretch, down the page. The choice depends on the source alone."""
    ordered = sorted(pairs, key=lambda pair: pair.source.box.y if pair.source else 0)
    count = min(most, len(ordered))
    stretches = (ordered[at * len(ordered) // count : (at + 1) * len(ordered) // count] for at in range(count))
    return [max(stretch, key=lambda pair: pair.weight) for stretch in stretches]


def _astray(pair: Pair) -> str:
    """Why an element is not in its place, if it is not. Text may be of any length."""
    if not (pair.source and pair.page):
        return _reason(pair.charges[0].fault) if pair.charges else "It is missing."
    ours, theirs = pair.source.box, pair.page.box
    across = sorted((abs(theirs.x - ours.x), abs(theirs.right - ours.right)))
    down = sorted((abs(theirs.y - ours.y), abs(theirs.bottom - ours.bottom)))
    if pair.source.kind == "text":
        across, down = [0 if ours.overlap(theirs._replace(y=ours.y)) else across[0]] * 2, down[:1] * 2
    reach = PROBES.probe_px + min(PROBES.probe_drift_px, PROBES.probe_drift * ours.y)
    slack = PROBES.probe_size_share * ours.width, PROBES.probe_size_share * ours.height
    if across[0] > PROBES.probe_px or down[0] > reach:
        return f"It lies at {theirs.x:.0f}, {theirs.y:.0f} instead of {ours.x:.0f}, {ours.y:.0f}."
    if across[1] > PROBES.probe_px + slack[0] or down[1] > reach + slack[1]:
        return f"It measures {size_of(theirs)} instead of {size_of(ours)}."
    return ""


def _reason(fault: Fault | None) -> str:
    return f"It {fault.said}." if fault else ""
