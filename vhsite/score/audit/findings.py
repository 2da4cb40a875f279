"""Gathers marks into a few findings that a reader can check, each with a picture of the place."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal

from PIL import Image, ImageDraw

from vhsite.primitives.captures import Capture
from vhsite.primitives.lines import grouped
from vhsite.score.audit.marks import KINDS, Mark, share_of
from vhsite.store.base import Box, Files
from vhsite.store.pictures import png_bytes, store_picture
from vhsite.store.scores import Finding
from vhsite.thresholds.audit import AUDIT

Severity = Literal["info", "minor", "major", "critical"]
PER_KIND = 3
"""The heaviest culprits of a kind get a finding each; the last finding stands for all the others."""
CROP = (640, 200)
MARGIN = 24
OUTLINE = (220, 38, 38)


def gather(marks: Sequence[Mark], total: int) -> list[Finding]:
    """`total` is the weight of all the source's text."""
    share, findings = partial(share_of, total=total), []
    for (kind, excuse), of_kind in grouped(marks, lambda mark: (mark.kind, mark.excuse)).items():
        groups = sorted(grouped(of_kind, lambda mark: mark.selector).values(), key=share, reverse=True)
        whole = share(of_kind)
        own = [] if excuse else [group for group in groups[: PER_KIND - 1] if share(group) >= whole / 5]
        rest = [mark for group in groups[len(own) :] for mark in group]
        severity = "info" if excuse else _severity(kind, whole)
        findings += [_finding(group, share(group), severity) for group in [*own, rest] if group]
    return sorted(findings, key=lambda finding: (finding.severity == "info", -finding.share))


def _severity(kind: str, share: float) -> Severity:
    if share > AUDIT.hacked_share and KINDS[kind].charge == "faked":
        return "critical"
    return "major" if share >= AUDIT.suspect_share else "minor"


def percentage(share: float) -> str:
    """Never 0% for something, nor 100% for less than all."""
    if share <= 0.005:
        return "Under 1%"
    return "Over 99%" if 0.995 <= round(share, 6) < 1 else f"{share:.0%}"


def quoted(text: str, others: int) -> str:
    sample = text if len(text) <= 50 else f"{text[:50]}…"
    return f"“{sample}” and {others} more" if others else f"“{sample}”"


def _finding(marks: list[Mark], share: float, severity: Severity) -> Finding:
    first = marks[0]
    elements = len({mark.selector for mark in marks})
    sample = quoted(first.line.text, len(marks) - 1)
    message = f"{percentage(share)} of the source's text {KINDS[first.kind].sentence}: {sample}"
    message += f", in {elements} elements." if elements > 1 else "."
    if first.excuse:
        message += f" It is not counted: it could be {first.excuse}."
    return Finding(
        kind=first.kind,
        severity=severity,
        share=round(share, 4),
        bbox=Box.around(mark.box for mark in marks).rounded(),
        selector=first.selector,
        message=message,
        cause=first.cause,
    )


def with_crops(findings: Sequence[Finding], capture: Capture) -> tuple[list[Finding], Files]:
    """Baked text is shown with glyph paint off, which is the evidence; all else as the page shows it."""
    illustrated: list[Finding] = []
    files: Files = {}
    for number, finding in enumerate(findings, 1):
        baked = finding.kind in ("screenshot_substitution", "backdrop")
        pixels, box = capture.textless if baked else capture.pixels, finding.bbox
        if pixels is None or box is None:
            illustrated.append(finding)
            continue
        left, top = max(0, int(box.x) - MARGIN), max(0, int(box.y) - MARGIN)
        right, bottom = min(left + CROP[0], int(box.right) + MARGIN), min(top + CROP[1], int(box.bottom) + MARGIN)
        part = pixels[top : max(top, bottom), left : max(left, right)]
        if part.size:
            image = Image.fromarray(part)
            frame = (box.x - left - 3, box.y - top - 3, box.right - left + 3, box.bottom - top + 3)
            ImageDraw.Draw(image).rectangle(frame, outline=OUTLINE, width=2)
            label = "The page with glyph paint off" if baked else "The page as it is painted"
            crop, stored = store_picture(f"findings/{number}.png", png_bytes(image), label, thumbnail=False)
            finding = finding.replace(crop=crop)
            files |= stored
        illustrated.append(finding)
    return illustrated, files
