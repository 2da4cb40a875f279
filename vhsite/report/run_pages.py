"""Writes all the pages of one run, sharing a large run's cells among processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vhsite.processes import forked
from vhsite.report.pages.cell import write_case, write_cell
from vhsite.report.pages.context import RunContext
from vhsite.report.privacy import PublicRun
from vhsite.report.site import RunCard, SiteOptions, SiteWriter
from vhsite.scratch import scratch

CELLS_PER_WORKER = 150
"""With fewer, starting a process costs more than it saves."""

Done = tuple[dict[str, int], set[str], list[str]]
"""The sizes of some pages, the shared files that they use, and the damage that was found on the way."""


@dataclass(frozen=True)
class SharedRange:
    """Hands out each number below `count` once, to whichever process asks next, by appending to a file in `folder`."""

    folder: Path
    count: int

    def __iter__(self) -> Iterator[int]:
        with (self.folder / "taken").open("ab", buffering=0) as taken:
            while taken.write(b".") and taken.tell() <= self.count:
                yield taken.tell() - 1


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
    cases = run.record.cases
    helpers = min(workers - 1, len(run.record.cells) // CELLS_PER_WORKER) if os.name == "posix" else 0
    with ExitStack() as stack:
        numbers = SharedRange(stack.enter_context(scratch()), len(cases)) if helpers > 0 else range(len(cases))
        others = [stack.enter_context(forked(partial(_write_cases, context, numbers))) for _ in range(helpers)]
        # Imported here, so that the other processes are already at work while pandas loads.
        from vhsite.report.pages.statistics import Statistics

        statistics = Statistics(context)
        statistics.write_details()
        card = statistics.write_overview(list(dict.fromkeys(run.problems)))
        done = _write_cases(context, _reported(numbers, run.id, cases, progress))
        for result in others:
            done |= result()
    problems = list(run.problems)
    for _, (pages, shared, found) in sorted(done.items()):
        output.pages |= pages
        output.shared |= shared
        problems += found
    # The front page was written early, while the other processes were busy. It must name any damage that they met.
    problems = list(dict.fromkeys(problems))
    return card if problems == card.problems else statistics.write_overview(problems)


def _reported(
    numbers: Iterable[int], run_id: str, cases: Sequence[str], progress: Callable[[str, int, int], None] | None
) -> Iterator[int]:
    for number in numbers:
        if progress:
            progress(run_id, number, len(cases))
        yield number
    if progress:
        progress(run_id, len(cases), len(cases))


def _write_cases(context: RunContext, numbers: Iterable[int]) -> dict[int, Done]:
    return {number: _write_case(context.afresh(), context.run.record.cases[number]) for number in numbers}


def _write_case(context: RunContext, case: str) -> Done:
    write_case(context, case)
    for key in context.run.of_case[case]:
        write_cell(context, key)
    return context.output.pages, context.output.shared, context.problems
