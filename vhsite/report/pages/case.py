"""The page of a case: its source beside what every condition made of it."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.context import RunContext, case_path, cell_path
from vhsite.report.privacy.artifacts import PublishedFile, read_text
from vhsite.report.site.images import PublishedImage, unlike
from vhsite.report.views import inputs
from vhsite.report.views.parts import Fact, Flag, GalleryView, Notice, PageLink, StepLink, facts_of, galleries
from vhsite.store.base import CellKey
from vhsite.store.experiment import CaseRecord


class CaseEntry(NamedTuple):
    """One cell's panel."""

    link: PageLink
    value: str
    heat: str
    others: str
    """The other leading figures."""
    flags: list[Flag]
    images: list[PublishedImage]
    text: PublishedFile | None
    """What it wrote, where its work is text with no picture."""
    blank: str


class CasePage(NamedTuple):
    name: str
    title: str
    tags: list[Flag]
    steps: list[StepLink]
    withheld: bool
    notices: list[Notice]
    label: str
    extent: int
    source: PublishedImage | None
    """Where the source is one picture."""
    galleries: list[GalleryView]
    text: PublishedFile | None
    panels: list[CaseEntry]
    facts: list[Fact]


def source_text(context: RunContext, case_id: str) -> PublishedFile | None:
    name = context.run.cases[case_id].text
    return read_text(context.run.case_dir(case_id), name, context.run.scrub) if name else None


def write_case(context: RunContext, case_id: str) -> None:
    case, sources = context.run.cases[case_id], context.sources(case_id)
    panels = [_panel(context, case, key) for key in context.grid.of_case[case_id]]
    renders = [image for panel in panels for image in panel.images]
    page = CasePage(
        name=case.name,
        title=case.title if case.title != case.name else "",
        tags=[Flag(f"{tag}: {value}") for tag, value in case.tags.items()],
        steps=_steps(context, case_id),
        withheld=case_id in context.run.withheld,
        notices=inputs.doubt_notices(case),
        label=context.scales.headline.label,
        extent=max((image.width for image in sources or renders), default=1),
        source=sources[0] if len(sources) == 1 else None,
        galleries=galleries(sources, []) if len(sources) > 1 and unlike(sources, renders) else [],
        text=source_text(context, case_id),
        panels=panels,
        facts=_facts(case),
    )
    context.write("case.html", case_path(case_id), page)


def _panel(context: RunContext, case: CaseRecord, key: CellKey) -> CaseEntry:
    run, result = context.run, context.result(key)
    final, text = result.cell.final, None
    if case.text and final and final.artifact:
        text = read_text(run.epoch_dir(key, final.number), final.artifact.main, run.scrub)
    headline, *others = context.scales.leading
    known = [scale for scale in others if scale.of(result.score) is not None]
    heat = context.headline_heat
    return CaseEntry(
        link=PageLink(context.name(key), cell_path(key)),
        value=headline.shown(result.score),
        heat=heat.style(headline.of(result.score), headline) if heat else "",
        others=formats.joined(*(f"{scale.brief} {scale.shown(result.score)}" for scale in known)),
        flags=context.tags(run.conditions[key.condition]) + result.flags,
        images=context.renders(result.cell, final),
        text=text,
        blank="Withheld" if case.id in run.withheld else result.reason or "There is no picture.",
    )


def _steps(context: RunContext, case_id: str) -> list[StepLink]:
    ways = (("Previous case", "k ArrowLeft", "←"), ("Next case", "j ArrowRight", "→"))
    return [
        StepLink(case_path(other), context.run.cases[other].name, *way) if other else StepLink()
        for other, way in zip(context.grid.beside_case[case_id], ways, strict=True)
    ]


def _facts(case: CaseRecord) -> list[Fact]:
    if not case.sha256:
        return [Fact("SHA-256", "unavailable")]
    record = [Fact("SHA-256", case.sha256), Fact("Size", formats.size(case.size))]
    chosen = {choice.setting for choice in case.choices}
    details = {name: value for name, value in case.details.items() if name not in chosen}
    return inputs.window_facts(case) + record + facts_of(details)
