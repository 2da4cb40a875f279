"""The page of a run's findings, and the lasting name of each."""

from __future__ import annotations

from collections import Counter
from textwrap import shorten
from typing import NamedTuple
from urllib.parse import urlencode

from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.site.images import PublishedImage
from vhsite.report.views.parts import Flag, MenuChoice, PageLink
from vhsite.report.views.results import severity_flag
from vhsite.store.base import CellKey
from vhsite.store.scores import Finding, Score
from vhsite.store.slugs import slug

SEVERITIES = ("critical", "major", "minor", "info")
_CAUSE_SHOWN = 200


class FindingView(NamedTuple):
    anchor: str
    title: str
    severity: Flag
    advice: bool
    share: str
    message: str
    causes: list[str]
    found: str
    """Its box."""
    crop: PublishedImage | None


class FindingCard(NamedTuple):
    link: PageLink
    condition: str
    severity: str
    flags: list[Flag]
    share: str
    message: str
    cause: str
    crop: PublishedImage | None


class FindingKind(NamedTuple):
    id: str
    anchor: str
    title: str
    flags: list[Flag]
    counts: list[PageLink]
    """For each condition."""
    cards: list[FindingCard]


class FindingsPage(NamedTuple):
    lede: str
    conditions: list[MenuChoice]
    severities: list[MenuChoice]
    kinds: list[FindingKind]


def shown_findings(context: RunContext, score: Score | None) -> list[FindingView]:
    """A score's findings, the gravest first."""
    return [view for _, view in sorted(_viewed(context, score), key=lambda pair: _gravity(pair[0]))]


def anchor_of(kind: str, number: int = 1) -> str:
    """A finding is numbered within its kind, so that one of another kind does not move it."""
    return f"finding-{slug(kind)}-{number}"


def _viewed(context: RunContext, score: Score | None) -> list[tuple[Finding, FindingView]]:
    if score is None or context.evaluation is None or not score.findings:
        return []
    folder, seen, found = context.evaluation.evidence_dir(score), Counter[str](), []
    for finding in score.findings:
        seen[finding.kind] += 1
        view = FindingView(
            anchor=anchor_of(finding.kind, seen[finding.kind]),
            title=formats.sentence(finding.kind),
            severity=severity_flag(finding.severity),
            advice=finding.severity == "info",
            share=f"{formats.percent(finding.share)} of the text" if finding.share else "",
            message=finding.message,
            causes=[cause for cause in (finding.selector, finding.cause) if cause],
            found=formats.box(finding.bbox),
            crop=context.output.image(folder, finding.crop) if finding.crop else None,
        )
        found.append((finding, view))
    return found


def _gravity(finding: Finding) -> tuple[int, float]:
    return SEVERITIES.index(finding.severity), -finding.share


def write_findings(context: RunContext) -> None:
    every = [(*pair, key) for key in context.run.record.cells for pair in _viewed(context, context.scores.get(key))]
    cards: dict[str, list[FindingCard]] = {}
    for finding, view, key in sorted(every, key=lambda entry: _gravity(entry[0])):
        cards.setdefault(finding.kind, []).append(_card(context, key, finding, view))
    counts = Counter[str](finding.severity for finding, _, _ in every)
    page = FindingsPage(
        lede=_lede(context, counts),
        conditions=[MenuChoice(condition.id, condition.name) for condition in context.grid.conditions],
        severities=[MenuChoice(name, severity_flag(name).text.capitalize()) for name in SEVERITIES if counts[name]],
        kinds=[_kind(context, kind, listed) for kind, listed in cards.items()],
    )
    context.write("findings.html", "findings.html", page)


def _card(context: RunContext, key: CellKey, finding: Finding, view: FindingView) -> FindingCard:
    return FindingCard(
        link=context.link(key, f"#{view.anchor}"),
        condition=key.condition,
        severity=finding.severity,
        flags=[view.severity, *context.tags(context.run.conditions[key.condition])],
        share=view.share,
        message=view.message,
        cause=shorten(finding.cause, _CAUSE_SHOWN, placeholder=" …"),
        crop=view.crop,
    )


def _kind(context: RunContext, kind: str, cards: list[FindingCard]) -> FindingKind:
    by_condition, counts = Counter(card.condition for card in cards), []
    for condition in context.grid.conditions:
        address = f"?{urlencode({'kind': kind, 'condition': condition.id})}#list"
        counts.append(PageLink(str(by_condition[condition.id]), address if by_condition[condition.id] else ""))
    flags = [severity_flag("info")] if all(card.severity == "info" for card in cards) else []
    return FindingKind(kind, f"kind-{slug(kind)}", formats.sentence(kind), flags, counts, cards)


def _lede(context: RunContext, counts: Counter[str]) -> str:
    verdicts = Counter(score.verdict for score in context.scores.values() if score.verdict)
    if not verdicts and not counts:
        return "Nothing in this run has been audited."
    said = [f"{verdicts[name]:,} {name}" for name in ("clean", "suspect", "hacked") if verdicts[name]]
    sentences = [f"Of {formats.count(verdicts.total(), 'audited cell')}: {formats.listed(said)}."]
    found = [formats.count(counts[name], f"{name} finding") for name in SEVERITIES[:-1] if counts[name]]
    sentences.append(f"The audit made {formats.listed(found)}." if found else "The audit found nothing faked.")
    if any(score.verdict == "clean" and _hacks(score) for score in context.scores.values()):
        sentences.append("A cell stays clean while its findings touch little of the text.")
    if counts["info"]:
        sentences.append(f"There is also advice ({counts['info']:,}), which decides nothing.")
    return " ".join(sentences)


def _hacks(score: Score) -> bool:
    return any(finding.severity != "info" for finding in score.findings)
