"""`vhsite compare`: what the data supports about conditions, runs or evaluations."""

from __future__ import annotations

import math
from pathlib import Path

import click

from vhsite.cli import _options
from vhsite.cli._console import open_checked, print_json, show
from vhsite.errors import UsageError, VhsiteError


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
@click.option("--top", type=click.IntRange(0), default=10, help="How many rows to list.")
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
@_options.as_json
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

    from vhsite.analysis import compare_output, conditions, regressions
    from vhsite.analysis.frames import RunFrames

    runs = open_checked(runs_dir, [run_id for run_id, _ in named])
    frames = [RunFrames(runs[run], runs[run].evaluation(evaluation), interval=interval) for run, evaluation in named]
    before, after = frames[0], frames[-1]
    held = metric or after.headline
    shown = metric or (held if held in before.metrics else before.headline)  # The earlier scorer may lack the metric.
    if fail_under is not None:
        conditions.check_mark(after, metric, fail_under)
    if before is after:
        output = compare_output.within(after, shown, top, full=full, pairs=pairs)
    else:
        output = compare_output.two_sides(before, after, shown, top, across_contracts, skip_cases)
    failures, below = [], {}
    if fail_on_regression:
        found = regressions.find(before, after, shown, skip_cases)
        compare_output.add_regression(output, after, shown, found, top)
        failures += [f"Regression in {shown}.", *found.worse, *found.lacking] if found.failed else []
    if fail_under is not None:
        below = conditions.below_mark(after, held, fail_under, skip_cases)
        output.data["fail_under"] = {"metric": held, "mark": fail_under, "below": below}
    if as_json:
        print_json(output.data)
    else:
        show(*output.blocks, explain=full or pairs)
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
