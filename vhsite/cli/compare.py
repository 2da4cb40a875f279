"""`vhsite compare`: what the data supports about conditions, runs or evaluations."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vhsite.cli import _options
from vhsite.cli._console import console, open_checked, print_table
from vhsite.errors import UsageError, VhsiteError

if TYPE_CHECKING:
    from vhsite.analysis.compare_output import CompareOutput


@click.command("compare")
@click.argument("sides", nargs=-1, metavar="[BEFORE AFTER]")
@click.option("--run", "run_ids", multiple=True, metavar="ID", help="The run. Give it twice to compare two.")
@click.option(
    "--evaluation",
    "evaluation_ids",
    multiple=True,
    metavar="ID",
    help="The evaluation to use. Give it twice to compare two.  [default: the promoted one]",
)
@click.option(
    "--metric",
    metavar="NAME",
    help="fidelity, trusted_score, editability, a part or an added one.  [default: the headline]",
)
@click.option("--top", type=click.IntRange(0), default=10, show_default=True, help="How many rows to list.")
@click.option("--pairs", is_flag=True, help="For one run, list every pair, and the cases that differ most.")
@click.option("--full", is_flag=True, help="For one run, add subscores, trajectories, resources, tools and tags.")
@click.option("--skip-case", "skip_cases", multiple=True, metavar="NAME", help="Leave a case out of both sides.")
@click.option("--across-contracts", is_flag=True, help="Show how a change of contract moved one run's scores.")
@click.option(
    "--fail-under",
    type=click.FloatRange(min=0),
    metavar="SCORE",
    help="Exit 1 if a treatment's mean (in AFTER) is lower, counting partial and unavailable cells as zero.",
)
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit 1 if AFTER, or one run's newest checkpoint, is shown to be worse, or lacks results that the other had.",
)
@_options.interval
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_options.runs_dir
def command(
    sides: tuple[str, ...],
    run_ids: tuple[str, ...],
    evaluation_ids: tuple[str, ...],
    metric: str | None,
    top: int,
    pairs: bool,
    full: bool,
    skip_cases: tuple[str, ...],
    across_contracts: bool,
    fail_under: float | None,
    fail_on_regression: bool,
    interval: str,
    as_json: bool,
    runs_dir: Path,
) -> None:
    """Compare the conditions of a run, two runs, or two evaluations.

    BEFORE and AFTER are each RUN or RUN:EVALUATION.

    \b
    Examples:
      vhsite compare --run demo
      vhsite compare monday tuesday --fail-under 0.8
      vhsite compare monday tuesday --fail-on-regression
      vhsite compare demo:eval-1 demo:eval-2 --across-contracts
    """
    named = _named(sides, run_ids, evaluation_ids)
    if len(named) == 1 and (skip_cases or across_contracts):
        raise UsageError("--skip-case and --across-contracts need two runs or two evaluations.")
    if fail_on_regression and across_contracts:
        raise UsageError("--fail-on-regression needs both sides under one contract. Leave out --across-contracts.")
    if fail_under is not None and not math.isfinite(fail_under):
        raise UsageError("--fail-under needs a finite score.")

    from vhsite.analysis import regressions
    from vhsite.analysis.changes import shared_headline
    from vhsite.analysis.compare_output import two_sides, with_regression, within
    from vhsite.analysis.conditions import below_mark, check_mark
    from vhsite.analysis.frames import RunFrames

    runs = open_checked(runs_dir, [run_id for run_id, _ in named])
    frames = [RunFrames(runs[run], runs[run].evaluation(evaluation), interval=interval) for run, evaluation in named]
    before, after = frames[0], frames[-1]
    held = metric or after.headline
    if fail_under is not None:
        check_mark(after, metric, fail_under)
    shown = metric or shared_headline(before, after)
    if len(frames) == 1:
        output = within(after, held, top, full=full, pairs=pairs)
    else:
        output = two_sides(before, after, shown, top, across_contracts=across_contracts, skip_cases=skip_cases)
    failures = []
    if fail_on_regression:
        two = len(frames) == 2
        found = (
            regressions.between_runs(before, after, shown, skip_cases) if two else regressions.of_newest(after, held)
        )
        output = with_regression(output, after, shown, found, top)
        failures += [f"Regression in {shown}.", *found.worse, *found.lacking] if found.failed else []
    below = {} if fail_under is None else below_mark(after, held, fail_under)
    if as_json:
        verdict = {} if fail_under is None else {"fail_under": {"metric": held, "mark": fail_under, "below": below}}
        click.echo(json.dumps(output.data | verdict, indent=1, ensure_ascii=False, allow_nan=False).encode())
    else:
        _show(output)
    if below:
        listed = ", ".join(f"{name} ({mean:.3f})" for name, mean in below.items())
        failures.append(f"Under {fail_under:g} in {held}, counting partial and unavailable cells as zero: {listed}.")
    if failures:
        raise VhsiteError("\n".join(failures))


def _named(sides: tuple[str, ...], runs: tuple[str, ...], evaluations: tuple[str, ...]) -> list[tuple[str, str | None]]:
    """One or two pairs of a run and an evaluation."""
    named = [(run, evaluation or None) for run, _, evaluation in (side.partition(":") for side in (*runs, *sides))]
    if evaluations:
        named *= len(evaluations) if len(named) == 1 else 1
        if len(named) != len(evaluations) or any(evaluation for _, evaluation in named):
            raise UsageError("Name each side's evaluation once, as in: vhsite compare RUN:EVALUATION RUN:EVALUATION")
        named = [(run, evaluation) for (run, _), evaluation in zip(named, evaluations, strict=True)]
    if not 1 <= len(named) <= 2:
        raise UsageError("Name one run (vhsite compare --run ID) or two (vhsite compare BEFORE AFTER).")
    return named


def _show(output: CompareOutput) -> None:

    for block in output.blocks:
        if isinstance(block, str):
            console().print(block + "\n", soft_wrap=True)
            continue
        console().print(block.title, style="bold", soft_wrap=True)
        if block.description:
            console().print(block.description, style="dim")
        left = 2 if block.columns[0] in ("First", "Case", "Metric") or "Tool" in block.columns else 1
        left = len(block.columns) if "New losses" in block.columns else left
        print_table("", block.columns, block.rows, left=left)
        if block.terms:
            console().print(" ".join(f"{term}: {text}" for term, text in block.terms.items()) + "\n", style="dim")
