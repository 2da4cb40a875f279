"""What `vhsite compare` reports: the answer first for people, and every figure as JSON for scripts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from vhsite.analysis import checkpoints, comparisons, conditions, designs
from vhsite.analysis.cautions import lacking_scores
from vhsite.analysis.changes import Changes, between
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import figure
from vhsite.analysis.paired import Comparison, method_text
from vhsite.analysis.regressions import Regression
from vhsite.analysis.tables import (
    TOPICS,
    Line,
    added_tables,
    brief_comparison,
    checkpoint_tables,
    comparison_line,
    condition_tables,
    design_tables,
    mean_text,
    method,
    pair_tables,
    ranking_tables,
    table,
)
from vhsite.prose import counted
from vhsite.store.base import Table

Block = str | Table
_MORE = "For every pair and the cases that differ most, add --pairs. For every table, add --full."
_FURTHER_TOPICS = ("trajectories", "resources", "tools", "tags", "axes")


@dataclass(frozen=True)
class CompareOutput:
    blocks: list[Block]
    data: dict[str, object]


def _about(frames: RunFrames, metric: str) -> dict[str, object]:
    row = frames.rows[0]
    return {name: row[name] for name in ("run", "evaluation", "contract")} | {
        "metric": metric,
        "maximum": frames.maximum_of(metric),
        "simulated": frames.simulated,
        "interval": frames.inference.name,
    }


def _answered(frames: RunFrames, metric: str) -> list[str]:
    """The metrics that get an answer: the one asked for, and the one that stands beside it."""
    return [metric, *(name for name in frames.beside(metric)[:1] if name != "score")]


def within(frames: RunFrames, metric: str, top: int, *, full: bool = False, pairs: bool = False) -> CompareOutput:
    """The conditions of one run on one screen. `pairs` adds every comparison, and `full` every other table too."""
    about = _about(frames, metric)
    answers = {name: comparisons.headline(frames, name) for name in _answered(frames, metric)}
    gaps = comparisons.widest_gaps(frames, metric)[:top]
    blocks: list[Block] = [
        f"Run {about['run']}, evaluation {about['evaluation']}, contract {about['contract']}",
        *dict.fromkeys(answers.values()),
    ]
    if full or pairs:
        blocks += _every_pair(frames, metric, gaps, full)
    else:
        blocks += _one_screen(frames, list(answers), top)
    if full:
        blocks += [made for topic in _FURTHER_TOPICS for made in TOPICS[topic](frames, metric)]
        blocks += lacking_scores(frames.run, frames.evaluation, frames.records)
    data = about | {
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
    return CompareOutput([block for block in blocks if block], data)


def _one_screen(frames: RunFrames, metrics: Sequence[str], top: int) -> list[Block]:
    """The leading conditions, and the design's own questions or else each step down the ranking."""
    metric = metrics[0]
    summaries = conditions.summaries(frames, metric)
    lines = (
        {
            "Condition": s.label,
            "Rank": s.rank_text,
            **{frames.metrics[name]: s.estimate(name).text(frames.digits_of(name)) for name in metrics},
            **{name: s.shares(metric)[name] for name in ("Scored", "Passed", "Not clean")},
        }
        for s in summaries[:top]
    )
    cut = f"The first {top} of {len(summaries)}. " if len(summaries) > top else ""
    asked = designs.contrasts(frames, metric)
    title = "Effects" if asked else "Each against the next"
    curves = checkpoint_tables(frames, metric) if checkpoints.changes(frames, metric) else []
    steps = (asked or ([] if curves else comparisons.neighbours(frames, metric)))[: max(0, top - 1)]
    briefs = ({"Comparison": step.label, **brief_comparison(step, frames.digits_of(metric))} for step in steps)
    about = f"{frames.metrics[metric]}. Only p is corrected for the other comparisons."
    tables = [
        *table(
            frames,
            "Conditions",
            f"{cut}In brackets: the ranks left open, and each mean's interval if it has one.",
            lines,
        ),
        *added_tables(frames, metric),
        *curves,
        *table(frames, title, about, briefs),
    ]
    factors = [f"{name}: {meaning}" for name, meaning in designs.factor_meanings(frames).items() if asked]
    return [*(made.replace(terms={}) for made in tables), "\n".join([*factors, method(frames, metric), _MORE])]


def _every_pair(frames: RunFrames, metric: str, gaps: Iterable[comparisons.CaseGap], full: bool) -> list[Block]:
    digits = frames.digits_of(metric)
    lines = (
        {
            "Case": gap.case,
            "Highest": gap.highest,
            "Lowest": gap.lowest,
            "Scores": f"{figure(gap.high, digits)} against {figure(gap.low, digits)}",
        }
        for gap in gaps
    )
    asked = designs.contrasts(frames, metric)
    return [
        *(condition_tables if full else ranking_tables)(frames, metric),
        *([] if full else added_tables(frames, metric)),
        *checkpoint_tables(frames, metric),
        *pair_tables(frames, metric),
        *design_tables(frames, metric),
        "\n".join(result.sentence for result in asked),
        *table(frames, "Cases where the conditions differ most", "", lines),
    ]


def two_sides(
    before: RunFrames, after: RunFrames, metric: str, top: int, *, across_contracts: bool, skip_cases: Collection[str]
) -> CompareOutput:
    """Compare two runs or two evaluations on the metric, and on the one beside it where both have that."""
    metrics = [name for name in _answered(after, metric) if name == metric or name in before.metrics]
    by_metric = {
        m: between(before, after, m, across_contracts=across_contracts, skip_cases=skip_cases) for m in metrics
    }
    changes = by_metric[metric]
    sides = [f"Before: {changes.before}", f"After: {changes.after}"]
    answers = {name: _what_changed(after, found, name) for name, found in by_metric.items()}
    blocks: list[Block] = ["\n".join([*sides, *changes.contract_changes, *changes.notes]), *answers.values()]
    for name, found in by_metric.items():
        blocks += _changes_table(after, found, name)
    blocks += _added_changes(before, after, metric, across_contracts, skip_cases)
    blocks += _moves_table(after, changes, metric, top) if changes.moved else ["No cell moved."]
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
    return CompareOutput(
        [*blocks, method_text(after.inference, [], [c for f in by_metric.values() for c in f.comparisons])], data
    )


def _added_changes(
    before: RunFrames, after: RunFrames, shown: str, across_contracts: bool, skip_cases: Collection[str]
) -> list[Block]:
    """The other added metrics that both sides have, in one table."""
    lines: list[Line] = []
    for name in after.added:
        own, digits = after.described[name], after.digits_of(name)
        if (
            name == shown
            or not own.maximum
            or name not in before.added
            or before.described[name].version != own.version
        ):
            continue
        changes = between(before, after, name, across_contracts=across_contracts, skip_cases=skip_cases)
        lines += [
            {"Metric": own.label, **_means_line(changes, result, digits), **brief_comparison(result, digits)}
            for result in changes.comparisons
        ]
    about = "After minus before, paired by case. Each metric is corrected by itself."
    return [made.replace(terms={}) for made in table(after, "Added metrics", about, lines)]


def _means_line(changes: Changes, result: Comparison, digits: int) -> Line:
    before, after = changes.means[result.label]
    return {"Condition": result.label, "Before": mean_text(before, digits), "After": mean_text(after, digits)}


def with_regression(
    output: CompareOutput, frames: RunFrames, metric: str, found: Regression, top: int
) -> CompareOutput:
    """The output with the cases that fell most, and what the check could not tell."""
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
    verdict = [] if found.failed else ["\n".join(["No regression is shown.", *found.untested])]
    blocks = [*output.blocks, *table(frames, "Cases that fell most", about, lines), *verdict]
    data = asdict(replace(found, fell=found.fell[:top])) | {"metric": metric, "failed": found.failed}
    return CompareOutput(blocks, output.data | {"regression": data})


def _what_changed(frames: RunFrames, changes: Changes, metric: str) -> str:
    label, results = frames.metrics[metric], changes.comparisons
    if len(results) == 1:
        return f"{label}. {results[0].sentence}"
    clauses = []
    for word, sign in (("rose", 1), ("fell", -1)):
        if names := [r.label for r in results if r.told_apart and sign * (r.difference.mean or 0) > 0]:
            clauses.append(f"{word} for {comparisons.some_of(names, len(results), 'conditions')}")
    if rest := [result for result in results if not result.told_apart]:
        few = all(result.finding == "too_few" for result in rest)
        reason = "has too few cases to show a change" if few else "is not shown to have changed"
        clauses.append(f"{reason} for {counted(len(rest), 'condition')}")
    return f"{'Simulated: ' if frames.simulated else ''}{label} {', and '.join(clauses)}."


def _changes_table(frames: RunFrames, changes: Changes, metric: str) -> list[Table]:
    digits = frames.digits_of(metric)
    lines = ({**_means_line(changes, r, digits), **comparison_line(r, digits)} for r in changes.comparisons)
    about = f"{frames.metrics[metric]}, after minus before, paired by case."
    return [made.replace(terms={}) for made in table(frames, "Changes by condition", about, lines)]


def _moves_table(frames: RunFrames, changes: Changes, metric: str, top: int) -> list[Table]:
    def shown(value: float | None, *, signed: bool = False) -> str:
        return "unavailable" if value is None else figure(value, frames.digits_of(metric), signed=signed)

    lines: list[Line] = [
        {
            "Case": move.case,
            "Condition": move.condition,
            "Replicate": move.replicate,
            "Before": shown(move.before),
            "After": shown(move.after),
            "Change": shown(move.change, signed=True),
        }
        for move in changes.moved[:top]
    ]
    about = f"{frames.metrics[metric]}: {len(lines)} of the {len(changes.moved)} that moved."
    return table(frames, "Cells that moved most", about, lines)
