"""The page of a case: its source beside what every condition made of it."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.report.pages.context import CellResult, RunContext
from vhsite.report.privacy.artifacts import PublishedFile, read_text
from vhsite.report.site.images import PublishedImage


@dataclass(frozen=True)
class CaseEntry:
    result: CellResult
    images: list[PublishedImage]
    text: PublishedFile | None
    """What it wrote, where its work is text with no picture."""


def source_text(context: RunContext, case_id: str) -> PublishedFile | None:
    name = context.run.cases[case_id].text
    return read_text(context.run.case_dir(case_id), name, context.run.scrub) if name else None


def write_case(context: RunContext, case_id: str) -> None:
    run, entries = context.run, []
    case = run.cases[case_id]
    for key in context.grid.of_case[case_id]:
        result = context.result(key)
        final, text = result.cell.final, None
        if case.text and final and final.artifact:
            text = read_text(run.epoch_dir(key, final.number), final.artifact.main, run.scrub)
        entries.append(CaseEntry(result, context.renders(result.cell, final), text))
    sources = context.sources(case_id)
    context.write(
        "case.html",
        f"cases/{case_id}/index.html",
        case=case,
        details=run.scrub.settings(case.details),
        sources=sources,
        text=source_text(context, case_id),
        entries=entries,
        beside=context.grid.beside_case[case_id],
        extent=max((image.width for image in sources or [i for entry in entries for i in entry.images]), default=1),
    )
