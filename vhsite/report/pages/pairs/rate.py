"""The page of blind votes."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from vhsite.report.pages.context import RunContext


class RatePage(NamedTuple):
    data: list[dict[str, object]]
    """What `rate.js` reads: the cases to vote on. It holds no score."""
    key: str
    """Tells this run's votes from those of any other that the browser has kept."""
    command: str


def write_rate(context: RunContext) -> None:
    run = context.run
    cases = [found for case_id in run.record.cases if (found := _case(context, case_id))]
    page = RatePage(
        data=cases,
        key=f"{run.id} {run.record.created.isoformat()}",
        command=shlex.join(["vhsite", "agreement", "--run", run.id, f"{run.id}-votes.csv", "--save"]),
    )
    context.write("rate.html", "rate.html", page)


def _case(context: RunContext, case_id: str) -> dict[str, object] | None:
    """A case's source and final pictures, if two conditions drew it differently."""
    sources = context.sources(case_id)
    if len(sources) != 1 or context.run.cases[case_id].text:
        return None
    drawn = {}
    for key in context.grid.of_case[case_id]:
        cell = context.run.cell(key)
        takes_part = cell.finished and context.run.conditions[key.condition].role != "control"
        if takes_part and (renders := context.renders(cell, cell.final)):
            drawn[key] = renders[0]
    if len({key.condition for key in drawn}) < 2 or len({image.url for image in drawn.values()}) < 2:
        return None
    pages = [
        {"condition": key.condition, "replicate": key.replicate, "picture": image.sized} for key, image in drawn.items()
    ]
    return {"id": case_id, "source": sources[0].sized, "pages": pages}
