"""The tool that compares the page with the target: diff. It lists differences and never sums them up."""

from __future__ import annotations

from functools import cache

from vhsite.harness.protocols import ToolOutput
from vhsite.primitives.pixels import show
from vhsite.prose import counted
from vhsite.score.fidelity import Honesty, fidelity_of
from vhsite.score.losses import Cause, causes_of
from vhsite.score.matching.faults import PART_OF
from vhsite.score.matching.match import Match, match_page
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.differences.choice import Difference, noticed, place_of
from vhsite.tasks.image_to_code.differences.patches import picture_of
from vhsite.tasks.image_to_code.tools import PERCEPTION, arguments
from vhsite.tasks.image_to_code.tools.perception import Found, Inquiry
from vhsite.tasks.image_to_code.tools.session import ToolSession
from vhsite.tasks.image_to_code.tools.views import View, answer, listing
from vhsite.thresholds.comparison import COSTS

NOTICED_PX = 3
"""Boxes of ink that agree this well are in the same place."""
ROWS, SHEETS = 6, 5
"""The differences in one picture, and the most pictures."""


def diff(session: ToolSession, given: arguments.DiffArguments) -> ToolOutput:
    target, page = session.target, session.view("render", words=session.needs_words)
    region = target.region(given.bbox) if given.bbox else Box.around([target.box, page.box])
    canvas = [f"The render is {page.size}; the target is {target.size}."] * (page.box != target.box)

    def report(found: Found) -> list[str]:
        head = f"{counted(len(found) + len(canvas), f'{given.mode} difference')} found"
        entries = listing([f"{number}. {show(box)} {text}" for number, (box, text) in enumerate(found, 1)], given.limit)
        return [head + (". Boxes are [x, y, width, height]." if found else "."), *canvas, *entries]

    if session.perceiver is None:
        differences, match = _measure(target, page, given.mode, region)
        causes = [difference.cause for difference in differences]
        text = report(_worded(differences))
        if shown := causes[: min(given.limit, ROWS * SHEETS)]:
            text.append(
                "The source is the target. In an overlay, red ink is only the source's, and blue only the page's."
            )
        text += target.unread_note(target.box)
        images = [picture_of(shown[at : at + ROWS], match, at + 1) for at in range(0, len(shown), ROWS)]
        return answer(text, "ocr+browser+pixels", target, page, found=len(causes) + len(canvas), images=images)
    inquiry = Inquiry("diff", session.perceiver, PERCEPTION, [target, page])
    shared = page.region(target.region(given.bbox))
    simulated = cache(lambda: _worded(_measure(target, page, given.mode, region)[0]))
    found = inquiry.locate(shared, "diff", simulated, mode=given.mode)
    return inquiry.output(report(found) if found or inquiry.admitted else canvas, len(found) + len(canvas))


def _measure(target: View, page: View, mode: str, region: Box) -> tuple[list[Difference], Match]:
    """The causes that a mode lists in a region, the largest first, and the match that they are from."""
    assert page.capture
    match = match_page(target.prepared, page.capture)
    every = causes_of(fidelity_of(match, Honesty()), least=0)
    return [
        difference
        for difference in noticed(every, match, pixels=NOTICED_PX, share=COSTS.slight_share)
        if (mode == "visual" or _is_spatial(difference.cause))
        and any(region.overlap(place_of(fault)) for fault in difference.cause.faults)
    ], match


def _is_spatial(cause: Cause) -> bool:
    """Whether it is about wording, place or size, or moves something."""
    faults = (*cause.faults, *cause.effects)
    return any(PART_OF[fault.kind] in ("content", "layout") or fault.kind == "text size" for fault in faults)


def _worded(differences: list[Difference]) -> Found:
    return [(difference.box, difference.sentence) for difference in differences]
