"""The gate's issues and claims, from the audit, the page's size and the comparison's causes."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import JsonValue

from vhsite.primitives.captures import Render
from vhsite.primitives.pixels import show
from vhsite.score.audit import Audit
from vhsite.score.audit.marks import KINDS
from vhsite.score.comparison import Comparison
from vhsite.score.losses import Cause, causes_of
from vhsite.score.matching.faults import PART_OF, Fault
from vhsite.source.banks import TextBank
from vhsite.store.cells import Claim, GateIssue
from vhsite.tasks.image_to_code.differences.choice import Difference, noticed, place_of
from vhsite.tasks.image_to_code.options import GateOptions
from vhsite.thresholds.comparison import COSTS

_UNDONE = " The attempt before had this right."
_CLAIMED = {
    "content": "text",
    "graphics": "drawing",
    "layout": "place and size",
    "type": "type",
    "colour": "colour",
}


def honesty_issues(result: Audit) -> list[GateIssue]:
    """The audit's shares are part of a score, and stay out.

    On a page that is clean as a whole, hidden lines are left to the comparison, which finds them missing.
    """
    kinds = ("pinned_text", "font_trick", "screenshot_substitution") if result.verdict == "clean" else KINDS
    counted = [finding for finding in result.findings if finding.severity != "info" and finding.kind in kinds]
    issues = [
        GateIssue(
            component="honesty",
            message=f"The text{f' at {show(finding.bbox)}' if finding.bbox else ''} {KINDS[finding.kind].sentence}."
            + (f" See `{finding.selector[:120]}`." if finding.selector else ""),
            bbox=finding.bbox,
            details={"kind": finding.kind},
        )
        for finding in counted
    ]
    if issues or result.verdict == "clean":
        return issues
    return [GateIssue(component="honesty", message="Set the target's text as visible text in normal flow.")]


def canvas_issues(render: Render, bank: TextBank, tolerance: float) -> list[GateIssue]:
    if max(abs(render.width - bank.width), abs(render.height - bank.height)) <= tolerance:
        return []
    sizes = f"The page is {render.width} x {render.height}; the target is {bank.width} x {bank.height}."
    return [GateIssue(component="canvas", message=sizes, details={"width": render.width, "height": render.height})]


def refused(comparison: Comparison, options: GateOptions) -> list[Difference]:
    """The causes for which the gate refuses a page, the largest first. A wrong canvas adds its own, however slight."""
    match, causes = comparison.match, causes_of(comparison.fidelity, least=0)
    resizes = abs(match.capture.render.height - match.target.bank.height) > options.canvas_px
    also = [cause for cause in causes if resizes and sets_height(cause)]
    return noticed(causes, match, pixels=options.position_px, share=COSTS.plain_share, also=also)


def sets_height(cause: Cause) -> bool:
    """Whether the page's wrong height follows from it."""
    return any(effect.kind == "page size" for effect in cause.effects)


def issue_of(difference: Difference, mended: Sequence[Claim]) -> GateIssue:
    """`mended` are the claims that held for the page before.

    The details have each fault's two boxes, its words, and a key that is the same in every epoch.
    """
    cause, first = difference.cause, difference.cause.faults[0]
    message = f"{show(difference.box)} {difference.sentence}"
    if sets_height(cause):
        message += " The page's height is wrong because of it."
    if any(_breaks(cause, claim) for claim in mended):
        message += _UNDONE
    is_text = first.subject is not None and first.subject.kind == "text"
    faults: list[JsonValue] = [
        {
            "expected": [*fault.expected.rounded()] if fault.expected else None,
            "actual": [*fault.actual.rounded()] if fault.actual else None,
            "key": f"{PART_OF[fault.kind]} {show(fault.subject.box) if fault.subject else ''}",
            "text": fault.subject.text if fault.subject else "",
        }
        for fault in cause.faults
    ]
    return GateIssue(
        component="geometry" if is_text else "appearance",
        message=message,
        bbox=place_of(first),
        details={"kind": first.kind, "faults": faults},
    )


def none_mended(before: Sequence[GateIssue], now: Sequence[GateIssue]) -> bool:
    """Whether every earlier issue is still there in the same words, and so at the same place and as large."""
    said = {issue.message.removesuffix(_UNDONE) for issue in now}
    return bool(before) and all(issue.message.removesuffix(_UNDONE) in said for issue in before)


def new_claims(causes: Sequence[Cause], known: Sequence[Claim]) -> list[Claim]:
    """A claim, still without an id, for each cause that breaks none of the known ones."""
    firsts = (cause.faults[0] for cause in causes if not any(_breaks(cause, claim) for claim in known))
    return [
        Claim(
            id="",
            text=f"At {show(place_of(fault))} the page has the source's {_CLAIMED[PART_OF[fault.kind]]}.",
            bbox=place_of(fault),
            details={"part": PART_OF[fault.kind]},
        )
        for fault in firsts
    ]


def tested(claim: Claim, causes: Sequence[Cause]) -> Claim:
    """The claim with its verdict. One without a box is a model's to check."""
    return claim.replace(holds=not any(_breaks(cause, claim) for cause in causes)) if claim.bbox else claim


def _breaks(cause: Cause, claim: Claim) -> bool:
    def is_about(fault: Fault) -> bool:
        box, claimed = place_of(fault), claim.bbox
        is_there = claimed is not None and box.overlap(claimed) >= max(box.area, claimed.area) / 2
        return is_there and claim.details.get("part") == PART_OF[fault.kind]

    return any(map(is_about, cause.faults))
