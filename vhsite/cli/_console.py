"""Terminal output: results on standard output, progress on standard error, and users' text never read as markup."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:  # `vhsite --help` loads every command, so what is slow to import waits until it is used.
    from rich.console import Console

    from vhsite.store.base import Table
    from vhsite.store.reader import Run


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 200)


def show(*blocks: str | Table, explain: bool = False) -> None:
    """Print paragraphs and tables. `explain` adds under each table what its columns mean."""
    import rich.table
    from rich.box import SIMPLE_HEAD
    from rich.text import Text

    from vhsite.analysis.markup import entry_text, figure_columns

    out = console()
    for block in filter(None, blocks):
        if isinstance(block, str):
            out.print(block + "\n", soft_wrap=True)
            continue
        grid = rich.table.Table(box=SIMPLE_HEAD, pad_edge=False)
        for name, figures in zip(block.columns, figure_columns(block), strict=True):
            grid.add_column(Text(name), justify="right" if figures else "left", overflow="fold")
        for row in block.rows:
            grid.add_row(*(Text(entry_text(entry)) for entry in row))
        terms = [f"{term}: {text}" for term, text in block.terms.items() if explain]
        parts = Text(block.title, "bold"), Text(block.description, "dim"), grid, Text(" ".join(terms), "dim")
        for part in filter(None, parts):
            out.print(part)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from vhsite.store.base import Table

    entries = [[entry if entry is None or isinstance(entry, float) else str(entry) for entry in row] for row in rows]
    show(Table.model_construct(title=title, columns=list(columns), rows=entries))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace"))


@contextmanager
def progress(*, ticking: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """Yields `report(stage, done, total)`: a bar per stage on a terminal, a line per tenth elsewhere.

    A `ticking` display is redrawn by a thread, which a process that forks must not have.
    """
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    out = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars: dict[str, TaskID] = {}
    tenths: dict[str, int] = {}
    with Progress(*columns, console=out, disable=not out.is_terminal, auto_refresh=ticking) as display:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                bars[stage] = display.add_task(stage)
            display.update(bars[stage], completed=done, total=total, refresh=not ticking)
            tenth = 10 * done // max(total, 1)
            if not out.is_terminal and tenths.get(stage) != tenth:
                tenths[stage] = tenth
                out.print(f"{stage}: {done}/{total}")

        yield report


def open_checked(runs_dir: Path, run_ids: Iterable[str]) -> dict[str, Run]:
    """Open each run once, and warn on standard error of any whose seal is broken."""
    from vhsite.store.reader import open_run
    from vhsite.store.seals import seal_warning

    runs = {run_id: open_run(runs_dir, run_id) for run_id in run_ids}
    for run in runs.values():
        if warning := seal_warning(run.path):
            warn(f"run '{run.id}': {warning}")
    return runs


def tell(*lines: object) -> None:
    """Print lines that are not the command's result."""
    for line in lines:
        click.echo(line, err=True)


def warn(text: str) -> None:
    tell(f"Warning: {text}")
