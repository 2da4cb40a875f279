"""Writes all the pages of one run, sharing a large run's cells among processes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vhsite.processes import forked
from vhsite.report.pages.cell import write_case, write_cell
from vhsite.report.pages.context import RunContext
from vhsite.report.site import Progress, RunCard
from vhsite.scratch import scratch

CELLS_PER_WORKER = 150
"""With fewer, starting a process costs more than it saves."""


@dataclass(frozen=True)
class SharedRange:
    """Hands out each number below `count` once, to whichever process asks next, by appending to a file in `folder`."""

    folder: Path
    count: int

    def __iter__(self) -> Iterator[int]:
        with (self.folder / "taken").open("ab", buffering=0) as taken:
            while taken.write(b".") and taken.tell() <= self.count:
                yield taken.tell() - 1


def write_run(context: RunContext, workers: int, progress: Progress | None) -> RunCard:
    run, output = context.stored, context.output
    count = len(run.record.cases)
    helpers = min(workers - 1, len(run.record.cells) // CELLS_PER_WORKER) if os.name == "posix" else 0
    with ExitStack() as stack:
        numbers = SharedRange(stack.enter_context(scratch()), count) if helpers > 0 else range(count)
        others = [stack.enter_context(forked(partial(_write_cases, context, numbers))) for _ in range(helpers)]
        # Imported here, so that the other processes are already at work while the statistics' libraries load.
        from vhsite.report.pages.statistics import Statistics

        statistics = Statistics(context)
        statistics.write_details()
        card = statistics.write_overview()
        _write_cases(context, numbers, progress)
        for pages, shared, problems in (result() for result in others):
            output.pages |= pages
            output.shared |= shared
            run.problems += problems
    if progress:
        progress(run.id, count, count)
    # The front page was written early, while the other processes were busy. It must name any damage that they met.
    return card if set(card.problems) == set(run.problems) else statistics.write_overview()


def _write_cases(
    context: RunContext, numbers: Iterable[int], progress: Progress | None = None
) -> tuple[dict[str, int], set[str], list[str]]:
    """Returns the sizes of this process's pages, the shared files that they use, and the damage that it has met."""
    cases = context.run.record.cases
    for number in numbers:
        if progress:
            progress(context.run.id, number, len(cases))
        write_case(context, cases[number])
        for key in context.run.of_case[cases[number]]:
            write_cell(context, key)
    return context.output.pages, context.output.shared, context.stored.problems
