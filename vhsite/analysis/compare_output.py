"""What `vhsite compare` and the end of a run report: one headline for people, and every figure as JSON for scripts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass

from vhsite.analysis import checkpoints, comparisons, conditions, designs, tables
from vhsite.analysis.cautions import lacking_scores
from vhsite.analysis.changes import Changes, between
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import figure
from vhsite.analysis.paired import method_text
from vhsite.analysis.regressions import Regression
from vhsite.analysis.tables import Line, brief_comparison, mean_text, table
from vhsite.prose import counted
from vhsite.store.base import Table
from vhsite.store.scores import TRUSTED

Block = str | Table
_MORE = "For every pair and the cases that differ most, add --pairs. For every table, add --full."


@dataclass
class CompareOutput:
    blocks: list[Block]
    data: dict[str, object]


def _about(frames: RunFrames, metric: str) -> dict[str, object]:
    return {name: frames.rows[0][name] for name in ("run", "evaluation", "contract", "signature")} | {
        "metric": metric,
        "maximum": frames.maximum_of(metric),
        "simulated": frames.simulated,
        "interval": frames.inference.name,
    }


def _answered(frames: RunFrames, metric: str) -> list[str]:
    """The metrics that get an answer in JSON: the one asked for, and the one that stands beside it."""
    return [metric, *(name for name in frames.beside(metric)[:1] if name != "score")]


def _opening(frames: RunFrames, metric: str) -> list[Block]:
    row = frames.rows[0]
    scored = f", evaluation {row['evaluation']}. Signature: {row['signature']}" if frames.evaluation else ""
    return [f"{'SIMULATED: ' * frames.simulated}Run {row['run']}{scored}", comparisons.headline(frames, metric)]


def overview(frames: RunFrames, metric: str, top: int | None = None) -> list[Block]:
    """The signature, the answer, and each condition's mean with its pages that are not clean.

    A second figure is shown only where it orders two conditions the other way round, or the job was to mend pages.
    Passes are shown where they follow from the metric, or a gate's verdicts are to be held against them.
    """
    summaries, reversal = conditions.summaries(frames, metric), comparisons.reversal(frames, metric)
    metrics = [metric, *{"repair"}.intersection(frames.own_figures), *(reversal[:1] if reversal else ())]
    counts = ["Not clean", "Scored", *["Partial"] * any(s.partial for s in summaries)]
    counts += ["Passed", "Accepted"] if metric == TRUSTED or any(s.gated for s in summaries) else []
    lines = (
        {
            "Condition": s.label,
            "Rank": s.rank_text,
            **{frames.metrics[name]: s.estimate(name).text(frames.digits_of(name)) for name in metrics},
            **{name: s.shares(metric)[name] for name in counts},
            "Failures": tables.tally_text(s.failures),
        }
        for s in summaries[:top]
    )
    cut = f"The first {top} of {len(summaries)}. " if summaries[:top] != summaries else ""
    about = f"{cut}In brackets: the ranks left open, and each mean's 95% interval if it has one."
    return [
        *_opening(frames, metric),
        *table(frames, "Conditions", about, lines),
        *([f"{frames.metrics[reversal[0]]} says otherwise. {reversal[1].sentence}"] if reversal else []),
        *tables.added_tables(frames, metric),
        *tables.checkpoint_tables(frames, metric),
    ]


def within(frames: RunFrames, metric: str, top: int, *, full: bool = False, pairs: bool = False) -> CompareOutput:
    """The conditions of one run on one screen. `pairs` adds every comparison, and `full` every other table too."""
    answers = {name: comparisons.headline(frames, name) for name in _answered(frames, metric)}
    gaps = comparisons.widest_gaps(frames, metric)[:top]
    blocks = _in_detail(frames, metric, gaps, full) if full or pairs else _one_screen(frames, metric, top)
    data = _about(frames, metric) | {
        "headline": answers[metric],
        "answers": answers,
        "conditions": [
            asdict(summary) | {"condition": summary.condition.name, "role": summary.condition.role}
            for summary in conditions.summaries(frames, metric)
        ],
        "comparisons": [asdict(pair) for pair in comparisons.pairs(frames, metric)],
        "effects": [asdict(effect) for effect in designs.effects(frames, metric)],
        "ablations": [asdict(ablation) for ablation in designs.ablations(frames, metric)],
        "checkpoints": [
            {"series": curve.name, **asdict(point), "condition": point.condition.name}
            for curve in checkpoints.curves(frames, metric)
            for point in curve.points
        ],
        "widest_gaps": [asdict(gap) for gap in gaps],
    }
    if full:
        data["tables"] = [block.model_dump() for block in blocks if isinstance(block, Table)]
    return CompareOutput(blocks, data)


def _one_screen(frames: RunFrames, metric: str, top: int) -> list[Block]:
    """The overview, and the design's own questions or else each step down the ranking."""
    asked = designs.contrasts(frames, metric)
    steps = asked or ([] if checkpoints.changes(frames, metric) else comparisons.neighbours(frames, metric))
    digits = frames.digits_of(metric)
    lines = ({"Comparison": step.label, **brief_comparison(step, digits)} for step in steps[: max(0, top - 1)])
    about = f"{frames.metrics[metric]}. Only p is corrected for the other comparisons."
    factors = [f"{name}: {meaning}" for name, meaning in designs.factor_meanings(frames).items() if asked]
    return [
        *overview(frames, metric, top),
        *table(frames, "Effects" if asked else "Each against the next", about, lines),
        "\n".join([*factors, tables.method(frames, metric), _MORE]),
    ]


def _in_detail(frames: RunFrames, metric: str, gaps: list[comparisons.CaseGap], full: bool) -> list[Block]:
    digits, found = frames.digits_of(metric), tables.sections(frames, metric)
    lines = (
        {
            "Case": gap.case,
            "Highest": gap.highest,
            "Lowest": gap.lowest,
            "Scores": f"{figure(gap.high, digits)} against {figure(gap.low, digits)}",
        }
        for gap in gaps
    )
    if not full:
        found["conditions"] = [*tables.ranking_tables(frames, metric), *tables.added_tables(frames, metric)]
    blocks = [
        *_opening(frames, metric),
        *(made for topic in ("conditions", "checkpoints", "comparisons", "designs") for made in found.pop(topic)),
        "\n".join(result.sentence for result in designs.contrasts(frames, metric)),
        *table(frames, "Cases where the conditions differ most", "", lines),
    ]
    if full:
        blocks += [made for further in found.values() for made in further]
        blocks += lacking_scores(frames.run, frames.evaluation, frames.records)
    return blocks


def two_sides(
    before: RunFrames, after: RunFrames, metric: str, top: int, across_contracts: bool, skip_cases: Collection[str]
) -> CompareOutput:
    """Compare two runs or two evaluations on a metric, and on the added metrics that both have in one version.

    The metric beside it is shown only where it finds a change that the first does not.
    """
    answered = [name for name in _answered(after, metric) if name == metric or name in before.metrics]
    added = [name for name in after.added if name in before.added and after.maximum_of(name)]
    added = [name for name in added if before.described[name].version == after.described[name].version]
    found = {
        name: between(before, after, name, across_contracts=across_contracts, skip_cases=skip_cases)
        for name in dict.fromkeys([*answered, *added])
    }
    changes, answers = found[metric], {name: _what_changed(after, found[name], name) for name in answered}
    shown = {(result.label, result.direction) for result in changes.comparisons}
    for name in answered[1:]:
        if all(not one.direction or (one.label, one.direction) in shown for one in found[name].comparisons):
            del found[name]
    sides = [f"Before: {changes.before}", f"After: {changes.after}", f"Signature: {after.rows[0]['signature']}"]
    blocks: list[Block] = [
        "\n".join([*sides, *changes.contract_changes, *changes.notes]),
        *(answer for name, answer in answers.items() if name in found),
        *changes_table(after, found),
        *(moves_table(after, changes, metric, top) if changes.moved else ["No cell moved."]),
        method_text(after.inference, [], [result for each in found.values() for result in each.comparisons]),
    ]
    data: dict[str, object] = {
        "before": _about(before, metric),
        "after": _about(after, metric),
        "simulated": before.simulated or after.simulated,
        "answers": answers,
        "contract_changes": changes.contract_changes,
        "notes": changes.notes,
        "comparisons": [
            asdict(result) | dict(zip(("before", "after"), map(asdict, changes.means[result.label]), strict=True))
            for result in changes.comparisons
        ],
        "moved": [{k: v for k, v in asdict(move).items() if k != "key"} for move in changes.moved[:top]],
    }
    return CompareOutput(blocks, data)


def _what_changed(frames: RunFrames, changes: Changes, metric: str) -> str:
    label, results = frames.metrics[metric], changes.comparisons
    if len(results) == 1:
        return f"{label}. {results[0].sentence}"
    clauses = []
    for word, direction in (("rose", 1), ("fell", -1)):
        if names := [result.label for result in results if result.direction == direction]:
            clauses.append(f"{word} for {comparisons.some_of(names, len(results), 'conditions')}")
    if rest := [result for result in results if not result.told_apart]:
        few = all(result.finding == "too_few" for result in rest)
        reason = "has too few cases to show a change" if few else "is not shown to have changed"
        clauses.append(f"{reason} for {counted(len(rest), 'condition')}")
    return f"{'Simulated: ' if frames.simulated else ''}{label} {', and '.join(clauses)}."


def changes_table(frames: RunFrames, by_metric: dict[str, Changes]) -> list[Table]:
    lines = (
        {
            "Metric": frames.metrics[metric],
            "Condition": result.label,
            "Before": mean_text(changes.means[result.label][0], frames.digits_of(metric)),
            "After": mean_text(changes.means[result.label][1], frames.digits_of(metric)),
            "Not clean": changes.not_clean[result.label],
            "Cases": result.difference.cases,
            **brief_comparison(result, frames.digits_of(metric)),
        }
        for metric, changes in by_metric.items()
        for result in changes.comparisons
    )
    about = "After minus before, paired by case. Each metric is corrected by itself."
    return table(frames, "Changes by condition", about, lines)


def moves_table(frames: RunFrames, changes: Changes, metric: str, top: int) -> list[Table]:
    digits = frames.digits_of(metric)
    lines: list[Line] = [
        {
            "Case": move.case,
            "Condition": move.condition,
            "Replicate": move.replicate,
            "Before": figure(move.before, digits),
            "After": figure(move.after, digits),
            "Change": figure(move.change, digits, signed=True),
        }
        for move in changes.moved[:top]
    ]
    about = f"{frames.metrics[metric]}: {len(lines)} of the {len(changes.moved)} that moved."
    return table(frames, "Cells that moved most", about, lines)


def add_regression(output: CompareOutput, frames: RunFrames, metric: str, found: Regression, top: int) -> None:
    """Add the cases that fell most, and what the check could not tell."""
    digits = frames.digits_of(metric)
    lines: list[Line] = [
        {
            "Case": fall.case,
            "Condition": fall.condition,
            "Fall": f"{figure(fall.before, digits)} to {figure(fall.after, digits)}",
            "New losses": "\n".join(fall.new_losses) or "No loss is new.",
        }
        for fall in found.fell[:top]
    ]
    about = f"{frames.metrics[metric]}: {len(lines)} of the {len(found.fell)} that fell."
    output.blocks += table(frames, "Cases that fell most", about, lines)
    output.blocks += [] if found.failed else ["\n".join(["No regression is shown.", *found.untested])]
    fell = [asdict(fall) for fall in found.fell[:top]]
    output.data["regression"] = asdict(found) | {"fell": fell, "metric": metric, "failed": found.failed}
