"""The page of a run's findings, and the lasting name of each."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from vhsite.report.pages.context import RunContext
from vhsite.report.site.images import PublishedImage
from vhsite.store.base import CellKey
from vhsite.store.scores import Finding, Score
from vhsite.store.slugs import slug

SEVERITIES = ("critical", "major", "minor", "info")


@dataclass(frozen=True)
class FindingView:
    key: CellKey
    finding: Finding
    anchor: str
    """Its kind and its number within that kind, so that a finding of another kind does not move it."""
    crop: PublishedImage | None


def shown_findings(context: RunContext, score: Score | None) -> list[FindingView]:
    """The gravest first."""
    if score is None or context.evaluation is None or not score.findings:
        return []
    folder, seen, found = context.evaluation.evidence_dir(score), Counter[str](), []
    for finding in score.findings:
        seen[finding.kind] += 1
        crop = context.output.image(folder, finding.crop) if finding.crop else None
        found.append(FindingView(score.cell, finding, f"finding-{slug(finding.kind)}-{seen[finding.kind]}", crop))
    return sorted(found, key=_gravity)


def _gravity(shown: FindingView) -> tuple[int, float]:
    return SEVERITIES.index(shown.finding.severity), -shown.finding.share


def write_findings(context: RunContext) -> None:
    every = [shown for key in context.run.record.cells for shown in shown_findings(context, context.scores.get(key))]
    kinds: dict[str, list[FindingView]] = {}
    for shown in sorted(every, key=_gravity):
        kinds.setdefault(shown.finding.kind, []).append(shown)
    severities = Counter[str](shown.finding.severity for shown in every)
    context.write(
        "findings.html",
        "findings.html",
        kinds=kinds,
        anchors={kind: f"kind-{slug(kind)}" for kind in kinds},
        counts=Counter((shown.finding.kind, shown.key.condition) for shown in every),
        severities={name: severities[name] for name in SEVERITIES if name in severities},
        total=len(every),
        audited=sum(score.verdict is not None for score in context.scores.values()),
    )
