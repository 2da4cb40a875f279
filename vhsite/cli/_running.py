"""What the commands that write a run print: progress, estimates and the closing summary."""

from __future__ import annotations

import shlex
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from vhsite.cli._console import print_table, progress, show, warn
from vhsite.errors import Halt, VhsiteError
from vhsite.harness.evaluation import Evaluated
from vhsite.harness.runner import NeedsConfirmation, RunResult, RunSettings
from vhsite.harness.spending import Forecast, total
from vhsite.models.meter import BudgetExhausted
from vhsite.store.reader import Evaluation, Run


def in_runs_dir(path: Path) -> str:
    """The option that a suggested command needs to find this run."""
    return "" if path.parent == Path("runs") else f" --runs-dir {shlex.quote(str(path.parent))}"


def _resume_hint(path: Path, confirm: bool) -> str:
    """The run's cap is stored, and need not be given again."""
    return f"To finish the run: vhsite run --run-id {path.name} --resume{in_runs_dir(path)}{' --confirm' * confirm}"


def _with_cap(hint: str, halt: Halt | None) -> str:
    """A hint that ends in options, with the cap that the halt offers."""
    enough = halt.enough_usd if isinstance(halt, BudgetExhausted) else None
    return hint if enough is None else f"{hint} --max-cost {enough:.2f}"


@contextmanager
def watched(
    path: Path, hint: str, *, confirm: bool, max_cost: float | None, workers: int | None, scheduler: str | None
) -> Iterator[RunSettings]:
    """Settings that report to the terminal. If the work is cut short, the message says how to go on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress() as report:
            yield RunSettings(workers, scheduler, confirm, max_cost, report, warn, click.echo)
    except NeedsConfirmation as refusal:
        print_estimate(refusal.lines)
        raise
    except Halt as halt:
        raise VhsiteError(f"{halt}\n{_with_cap(hint, halt)}") from halt
    except (KeyboardInterrupt, OSError) as error:
        if path.exists():
            error.add_note(f"Nothing finished is lost. {hint}")
        raise


def print_estimate(lines: Sequence[Forecast]) -> None:
    def span(pair: tuple[int, int]) -> str:
        return f"{pair[0]:,}" if pair[0] == pair[1] else f"{pair[0]:,} to {pair[1]:,}"

    def cost(line: Forecast) -> str:
        if not line.calls[1]:
            return "free"
        return f"${line.cost_usd[0]:,.2f} to ${line.cost_usd[1]:,.2f}" if line.cost_usd else "unavailable (no price)"

    rows = [
        (line.name, line.cells, span(line.calls), span(line.input_tokens), span(line.output_tokens), cost(line))
        for line in ([*lines, total(lines)] if len(lines) > 1 else lines)
    ]
    print_table("Estimate", ["Condition", "Cells", "Calls", "Processed input", "Output tokens", "Cost"], rows)


def print_summary(run: Run, evaluation: Evaluation | None) -> None:
    from vhsite.analysis.cautions import cautions
    from vhsite.analysis.compare_output import overview
    from vhsite.analysis.frames import RunFrames

    frames = RunFrames(run, evaluation)
    show(*overview(frames, frames.headline))
    if evaluation and (summary := evaluation.record.summary).checks:
        checks = [(check.label, check.state, check.value, check.threshold) for check in summary.checks]
        print_table("Checks" + " (simulated)" * frames.simulated, ["Check", "State", "Value", "Threshold"], checks)
        click.echo(f"Decision: {summary.decision}.")
    for caution in cautions(run, evaluation):
        click.echo(f"Caution: {caution.sentence}")
    spending = run.spending()
    if spending.calls and not run.record.simulated:
        click.echo(f"Model calls so far: {spending.calls}, {spending}.")


def refuse_unscored(evaluated: Evaluated, hint: str = "To try again, repeat the command.") -> None:
    if evaluated.failures:
        raise VhsiteError(f"Some scores are unavailable or partial. {evaluated.failures[0]}\n{hint}")


def write_run(path: Path, work: Mapping[str, Any], job: Callable[[RunSettings], RunResult]) -> None:
    """Do the job as the options `work` say, print the summary, and fail if the run is not finished."""
    hint = _resume_hint(path, work["confirm"])
    with watched(path, hint, **work) as settings:
        result = job(settings)
    run = result.run
    print_summary(run, result.evaluated.evaluation if result.evaluated else None)
    if unfinished := [cell for cell in run.cells() if not cell.finished]:
        reason = result.stopped or f"{unfinished[0].key.path}: {unfinished[0].reason}"
        hint = _with_cap(hint, result.stopped)
        raise VhsiteError(f"{len(unfinished)} of {len(run.record.cells)} cells are not finished. {reason}\n{hint}")
    if result.evaluated:
        refuse_unscored(result.evaluated, hint)
    click.echo(f"Stored in {run.path}. To see it: vhsite build{in_runs_dir(run.path)}")
