"""Writes all the pages of one run, sharing a large run's cells among processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial

from vhsite.processes import Pool
from vhsite.report.options import SiteOptions
from vhsite.report.pages.case import write_case
from vhsite.report.pages.cell.page import write_cell
from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.public import PublicRun
from vhsite.report.site.manifest import RunCard
from vhsite.report.site.output import SiteWriter

CELLS_PER_WORKER = 150
"""With fewer, starting a process costs more than it saves."""
_CELLS_PER_JOB = 40

Done = tuple[set[str], list[str]]
"""The shared files that some pages use, and the damage that was found on the way."""


def write_run(
    run: PublicRun,
    folder_name: str,
    output: SiteWriter,
    options: SiteOptions,
    workers: int,
    progress: Callable[[str, int, int], None] | None,
) -> RunCard:
    run.id = folder_name  # of a linked folder, the link's own name
    context = RunContext(run, output, options)
    cases, cells = run.record.cases, len(run.record.cells)
    step = max(1, _CELLS_PER_JOB * len(cases) // max(cells, 1))
    jobs = [cases[start : start + step] for start in range(0, len(cases), step)]
    problems = list(run.problems)
    helpers = min(workers - 1, cells // CELLS_PER_WORKER) if os.name == "posix" else 0
    with Pool(partial(_write_cases, context.afresh()), max(helpers, 1)) as pool:
        futures = [pool.submit(job) for job in jobs if helpers > 0]
        # Imported here, so that the other processes are already at work while pandas loads.
        from vhsite.report.pages.statistics import Statistics

        statistics = Statistics(context)
        statistics.write_details()
        # This process takes the jobs that no other has begun, from the far end.
        for count, index in enumerate(reversed(range(len(jobs))), 1):
            here = not futures or futures[index].cancel()
            shared, found = _write_cases(context, jobs[index]) if here else futures[index].result()
            output.shared |= shared
            problems += found
            if progress:
                progress(run.id, count, len(jobs))
    return statistics.write_overview(list(dict.fromkeys(problems)))


def _write_cases(context: RunContext, cases: Sequence[str]) -> Done:
    context = context.afresh()
    for case in cases:
        write_case(context, case)
        for key in context.grid.of_case[case]:
            write_cell(context, key)
    return context.output.shared, context.problems
