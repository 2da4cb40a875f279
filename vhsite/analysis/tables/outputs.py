"""What `vhsite compare` reports: tables and sentences for people, and the same figures as JSON for scripts."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from vhsite.analysis import comparisons, conditions, designs
from vhsite.analysis.changes import Changes
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference.stats import figure
from vhsite.analysis.tables import result_tables
from vhsite.store.base import Table


@dataclass(frozen=True)
class CompareOutput:
    blocks: list[str | Table]
    data: dict[str, object]


def _about(frames: RunFrames, metric: str) -> dict[str, object]:
    row = frames.rows[0]
    return {name: row[name] for name in ("run", "evaluation", "contract")} | {
        "metric": metric,
        "maximum": frames.maximum_of(metric),
        "simulated": frames.simulated,
    }


def within(frames: RunFrames, metric: str, top: int, *, full: bool = False) -> CompareOutput:
    """The conditions of one run. `full` adds every other table."""
    pairs = comparisons.pairs(frames, metric)
    effects, ablations = designs.effects(frames, metric), designs.ablations(frames, metric)
    about, headline = _about(frames, metric), comparisons.headline(frames, metric)
    gaps = comparisons.widest_gaps(frames, metric)[:top]
    lines: list[result_tables.Line] = [
        {
            "Case": gap.case,
            "Highest": gap.highest,
            "Lowest": gap.lowest,
            "Scores": f"{figure(gap.high, frames.digits)} against {figure(gap.low, frames.digits)}",
        }
        for gap in gaps
    ]
    blocks: list[str | Table] = [
        f"Run {about['run']}, evaluation {about['evaluation']}, contract {about['contract']}\n{headline}",
        *(result_tables.conditions if full else result_tables.ranking)(frames, metric),
        *result_tables.comparisons(frames, metric),
        "\n".join(pair.sentence for pair in pairs),
        *result_tables.designs(frames, metric),
        "\n".join(result.sentence for result in effects + ablations),
        *result_tables.table(frames, "Cases where the conditions differ most", "", lines),
    ]
    if full:
        topics = (
            result_tables.trajectories,
            result_tables.resources,
            result_tables.tools,
            result_tables.tags,
            result_tables.axes,
        )
        blocks += [made for topic in topics for made in topic(frames, metric)]
    summaries = [
        asdict(summary) | {"condition": summary.condition.name, "role": summary.condition.role}
        for summary in conditions.summaries(frames, metric)
    ]
    data = about | {
        "headline": headline,
        "conditions": summaries,
        "comparisons": [asdict(pair) for pair in pairs],
        "effects": [asdict(effect) for effect in effects],
        "ablations": [asdict(ablation) for ablation in ablations],
        "widest_gaps": [asdict(gap) for gap in gaps],
    }
    if full:
        data["tables"] = [block.model_dump() for block in blocks if isinstance(block, Table)]
    return CompareOutput([block for block in blocks if block], data)


def across(before: RunFrames, after: RunFrames, changes: Changes, metric: str, top: int) -> CompareOutput:
    def shown(value: float | None, *, signed: bool = False) -> str:
        return "unavailable" if value is None else figure(value, after.digits, signed=signed)

    lines = (
        {
            "Condition": result.label,
            "Before": result_tables.mean_text(changes.means[result.label][0], after.digits),
            "After": result_tables.mean_text(changes.means[result.label][1], after.digits),
            **result_tables.comparison_line(result, after.digits),
        }
        for result in changes.comparisons
    )
    moves: list[result_tables.Line] = [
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
    about = f"{after.metrics[metric]}, after minus before, paired by case; p is corrected by Holm's method."
    blocks: list[str | Table] = [
        "\n".join([f"Before: {changes.before}", f"After: {changes.after}", *changes.contract_changes, *changes.notes]),
        *result_tables.table(after, "Changes by condition", about, lines),
        "\n".join(result.sentence for result in changes.comparisons),
        *result_tables.table(
            after, "Cells that moved most", f"{len(moves)} of the {len(changes.moved)} that moved.", moves
        ),
        "" if changes.moved else "No cell moved.",
    ]
    data: dict[str, object] = {
        "before": _about(before, metric),
        "after": _about(after, metric),
        "simulated": before.simulated or after.simulated,
        "contract_changes": changes.contract_changes,
        "notes": changes.notes,
        "comparisons": [
            asdict(result) | dict(zip(("before", "after"), map(asdict, changes.means[result.label]), strict=True))
            for result in changes.comparisons
        ],
        "moved": [{k: v for k, v in asdict(move).items() if k != "key"} for move in changes.moved[:top]],
    }
    return CompareOutput([block for block in blocks if block], data)
