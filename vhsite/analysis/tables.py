"""Lays the results out as finished tables, which the terminal, the exports and the site all show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from vhsite.analysis import axes as _axes
from vhsite.analysis import comparisons as _comparisons
from vhsite.analysis import conditions as _conditions
from vhsite.analysis import designs as _designs
from vhsite.analysis import resources as _resources
from vhsite.analysis import tags as _tags
from vhsite.analysis import tools as _tools
from vhsite.analysis import trajectories as _trajectories
from vhsite.analysis.frames import HEADLINE, RunFrames
from vhsite.analysis.paired import Comparison, p_text
from vhsite.analysis.stats import Estimate, figure
from vhsite.store.base import Table

Entry = str | int | float | None
Line = Mapping[str, Entry]

FINDINGS = {
    "difference": "differs",
    "consistent": "consistent, size unsure",
    "inconclusive": "not shown",
    "too_few": "too few cases",
}


def table(frames: RunFrames, title: str, description: str, lines: Iterable[Line]) -> list[Table]:
    """One table, or none if it has no lines. A column with nothing in it is left out."""
    listed = list(lines)
    names = dict.fromkeys(name for line in listed for name in line)
    columns = [name for name in names if any(line.get(name) is not None for line in listed)]
    title += " (simulated)" if frames.simulated else ""
    rows = [[line.get(name) for name in columns] for line in listed]
    return [Table(title=title, description=description, columns=columns, rows=rows)] if rows else []


def share(count: int, total: int) -> str | None:
    return f"{count}/{total}" if total else None


def mean_text(estimate: Estimate, digits: int) -> str | None:
    """A mean, with its denominator when some cells have no value."""
    if estimate.mean is None:
        return "unavailable" if estimate.planned else None
    gaps = f" ({estimate.cells}/{estimate.planned})" if estimate.cells < estimate.planned else ""
    return figure(estimate.mean, digits) + gaps


def _spent(name: str, value: float | None, partial: bool) -> str | None:
    digits = {"cost_usd": 4, "turns": 1, "seconds": 1}.get(name, 0)
    return None if value is None else f"{'≥' if partial else ''}{value:,.{digits}f}"


def _amount(name: str, amount: _resources.Amount) -> str:
    text = _spent(name, amount.mean, amount.partial)
    gaps = f" ({amount.cells}/{amount.planned})" if amount.cells < amount.planned else ""
    return text + gaps if text else "unavailable"


def _tally(counts: Mapping[str, int] | Mapping[int, int]) -> str | None:
    return ", ".join(f"{str(name).replace('_', ' ')}: {count}" for name, count in counts.items()) or None


def ranking(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    """A table for each role."""
    other = "score" if metric == HEADLINE else HEADLINE
    about = (
        "Means over cases, with 95% intervals. A failed cell counts with the score it earned, zero if it made "
        "nothing; a partial score counts; an unavailable cell has no score and cannot pass."
    )
    found: list[Table] = []
    for role, title in zip(_conditions.ROLES, ("Conditions", "Baselines", "Controls"), strict=True):
        lines: list[Line] = [
            {
                "Condition": s.condition.name,
                "Rank": s.rank,
                frames.metrics[metric]: s.estimate(metric).text(frames.digits),
                frames.metrics[other]: s.estimate(other).text(frames.digits),
                "Cases": s.estimate(metric).cases,
                "Scored": share(s.estimate(metric).cells, s.planned),
                "Passed": share(s.passed, s.planned),
                "Accepted": share(s.accepted, s.gated),
                "Hacked": share(s.hacked, s.audited),
                "Suspect": share(s.suspect, s.audited),
                "Failed": s.failed,
                "Partial": s.partial,
                "Unavailable": s.unavailable,
            }
            for s in _conditions.summaries(frames, metric)
            if s.condition.role == role
        ]
        found += table(frames, title, "" if found else about, lines)
    return found


def conditions(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    summaries, digits = _conditions.summaries(frames, metric), frames.digits
    kinds = sorted({kind for s in summaries for kind in s.hacks})
    parts: list[Line] = [
        {"Condition": s.condition.name, **{frames.metrics[m]: mean_text(e, digits) for m, e in s.measures.items()}}
        for s in summaries
        if s.measures
    ]
    hacks: list[Line] = [
        {"Condition": s.condition.name, **{k.replace("_", " "): share(s.hacks.get(k, 0), s.audited) for k in kinds}}
        for s in summaries
        if kinds and s.audited
    ]
    failures: list[Line] = [
        {"Condition": s.condition.name, "Category": name.replace("_", " "), "Cells": share(count, s.planned)}
        for s in summaries
        for name, count in s.failures.items()
    ]
    spread: list[Line] = [
        {
            "Condition": s.condition.name,
            "Standard deviation": figure(s.replicate_sd, digits),
            "Cases that always pass or always fail": share(s.stable_cases, s.repeated_cases),
        }
        for s in summaries
        if s.replicate_sd is not None
    ]
    return [
        *ranking(frames, metric),
        *table(frames, "Subscores", "Means over cases. (n/N): only n of the N planned cells have a value.", parts),
        *table(frames, "Hacks by kind", "Cells with such a finding, of those audited. Advice is not counted.", hacks),
        *table(frames, "Failures by category", "Of the planned cells.", failures),
        *table(frames, "Spread between replicates", "Between repeats of one case, pooled over the cases.", spread),
    ]


def comparison_line(result: Comparison, digits: int) -> Line:
    difference = result.difference
    return {
        "Difference": difference.text(digits, signed=True),
        "Cases": difference.cases,
        "Cells": share(difference.cells, difference.planned),
        "Wins": result.wins,
        "Ties": result.ties,
        "Losses": result.losses,
        "Corrected p": None if result.p_corrected is None else p_text(result.p_corrected),
        "Finding": FINDINGS[result.finding],
    }


def comparisons(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    about = (
        f"{frames.metrics[metric]}, first minus second, paired by case. Each 95% interval stands alone; "
        "p is corrected for all the pairs by Holm's method."
    )
    pairs = _comparisons.pairs(frames, metric)
    lines = ({"First": p.first, "Second": p.second, **comparison_line(p, frames.digits)} for p in pairs)
    return table(frames, "Paired comparisons", about, lines)


def designs(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    effects = ({"Effect": e.label, **comparison_line(e, frames.digits)} for e in _designs.effects(frames, metric))
    ablations = (
        {"Ablation": a.label, "Condition": a.first, "Against": a.second, **comparison_line(a, frames.digits)}
        for a in _designs.ablations(frames, metric)
    )
    about = "A main effect is on minus off. An interaction is one factor's effect with the other, minus that without."
    return [
        *table(frames, "Factor effects", about, effects),
        *table(frames, "Ablations", "A negative difference means that the missing tool helped.", ablations),
    ]


def trajectories(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    found, digits = _trajectories.summaries(frames, metric), frames.digits
    about = f"{frames.metrics[metric]}. The best is picked with hindsight, which no agent has."
    courses: list[Line] = [
        {
            "Condition": t.condition.name,
            "Cells": share(t.final.cells, t.final.planned),
            "First available": t.first.text(digits),
            "Best": t.best.text(digits),
            "Final": t.final.text(digits),
            "Cells by best epoch": _tally(t.best_epochs),
            "Epochs after the best": None if t.epochs_after_best is None else figure(t.epochs_after_best),
            "Ended below the best": share(t.ended_below_best, t.final.cells),
        }
        for t in found
    ]
    stops: list[Line] = [
        {
            "Condition": t.condition.name,
            "Epochs": stop.epochs,
            frames.metrics[metric]: stop.score.text(digits),
            "Cells": share(stop.score.cells, stop.score.planned),
            "Cost (USD)": _spent("cost_usd", stop.cost_usd, stop.partial),
            "Processed input": _spent("processed_input", stop.processed_input, stop.partial),
            "Seconds": _spent("seconds", stop.seconds, False),
        }
        for t in found
        for stop in t.stopping
    ]
    counts = [c for c in _trajectories.epoch_counts(frames) if c.epochs and (c.condition.model or c.judged)]
    endings: list[Line] = [
        {
            "Condition": c.condition.name,
            "Natural ends": share(c.endings.get("natural", 0), c.epochs),
            "Timeouts": share(c.endings.get("timeout", 0), c.epochs),
            "Other ends": _tally({name: n for name, n in c.endings.items() if name not in ("natural", "timeout")}),
            "No artifact": share(c.unavailable, c.epochs),
        }
        for c in counts
    ]
    gates: list[Line] = [
        {
            "Condition": c.condition.name,
            "Disagree": share(c.accepted_but_failed + c.rejected_but_passed, c.judged),
            "Accepted but does not pass": c.accepted_but_failed,
            "Rejected but passes": c.rejected_but_passed,
            "Gate errors": c.gate_errors,
        }
        for c in counts
        if c.judged or c.gate_errors
    ]
    how = "Of all epochs."
    if not found and frames.evaluation and any(len(cell.epochs) > 1 for cell in frames.records):
        how += f" Scores by epoch are unavailable; make them with: vhsite reevaluate --run {frames.run.id} --epochs all"
    return [
        *table(frames, "Trajectories", about, courses),
        *table(frames, "Stopping after k epochs", "The latest artifact's score, and mean spending per cell.", stops),
        *table(frames, "How epochs ended", how, endings),
        *table(frames, "Gate against evaluator", "Of the epochs with both a verdict and a whole score.", gates),
    ]


def resources(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    labels, used = _resources.LABELS, _resources.summaries(frames)
    names = [name for name in labels if any(getattr(r, name).mean for r in used)]
    spending: list[Line] = [
        {
            "Condition": r.condition.name,
            frames.metrics[metric]: mean_text(frames.grid(metric).estimate(r.condition), frames.digits),
            **{labels[name]: _amount(name, getattr(r, name)) for name in names},
        }
        for r in used
        if names
    ]
    rhos: dict[str, dict[str, Entry]] = {}
    for c in _resources.correlations(frames, metric):
        if c.rho is not None:
            text = f"{figure(c.rho, signed=True)} ({c.cases} cases{', partial' if c.partial else ''})"
            rhos.setdefault(c.condition.id, {"Condition": c.condition.name})[labels[c.resource]] = text
    about = (
        "Means per cell. Processed input is uncached input, cache writes and cache reads together, which are priced "
        "differently. ≥ marks a partial figure; (n/N): only n of the N planned cells recorded one."
    )
    caution = "Spearman's rank correlation over cases. It is descriptive: it does not say that spending causes quality."
    return [
        *table(frames, "Resources", about, spending),
        *table(frames, "Spending and quality", caution, rhos.values()),
    ]


def tools(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    if not len(frames.tool_calls):
        return []
    lines: list[Line] = [
        {
            "Condition": use.condition.name,
            "Tool": use.tool,
            "Calls": use.calls,
            "Per cell": figure(use.per_cell, 1),
            "Per epoch": figure(use.per_epoch, 1),
            "Errors": share(use.errors, use.calls),
            "Non-empty": share(use.non_empty, use.searches),
            "Actionable": share(use.improved, use.followed),
            "Admitted": share(use.admitted, use.observations),
            "Stale": share(use.stale, use.observations),
            "Stable": share(use.same_result, use.repeats),
        }
        for use in _tools.usage(frames)
    ]
    about = (
        "Non-empty: it found something. Actionable: it found something in a rejected epoch, and the next scored "
        "higher. Admitted: its answer counts as evidence. Stable: a repeated call gave the same result."
    )
    found = table(frames, "Tool use", about, lines)
    for column in ("epoch", "case"):
        counts = frames.tool_calls.groupby([column, "tool"]).size().unstack(fill_value=0)
        rows = zip(counts.index.tolist(), counts.to_numpy().tolist(), strict=True)
        by = ({column.capitalize(): key, **dict(zip(counts.columns, row, strict=True))} for key, row in rows)
        found += table(frames, f"Tool calls by {column}", "Summed over conditions and replicates.", by)
    return found


def tags(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    lines: dict[str, dict[str, dict[str, Entry]]] = {}
    for result in _tags.by_tag(frames, metric):
        line = lines.setdefault(result.tag, {}).setdefault(result.condition.id, {"Condition": result.condition.name})
        cases = sum(case.tags.get(result.tag, _tags.UNTAGGED) == result.value for case in frames.run.cases.values())
        line[f"{result.value} (n={cases})"] = mean_text(result.estimate, frames.digits)
    about = f"Mean {frames.metrics[metric].lower()} over each group's n cases. Descriptive: nothing here is tested."
    return [made for tag, rows in lines.items() for made in table(frames, f"By {tag}", about, rows.values())]


def axes(frames: RunFrames, metric: str = HEADLINE) -> list[Table]:
    lines: list[Line] = [
        {
            "Condition": a.condition.name,
            "Input": a.input,
            "Truth source": a.truth,
            "Controller": a.controller,
            "Tool surface": a.tools,
            "Verification timing": a.verification,
            "Acceptance oracle": a.oracle,
            "Cost (USD)": _amount("cost_usd", a.cost_usd),
            "Seconds": _amount("seconds", a.seconds),
        }
        for a in _axes.describe(frames)
    ]
    return table(frames, "Comparison axes", "How the conditions differ. Cost and time are means per cell.", lines)


TOPICS: Sequence[Callable[[RunFrames, str], list[Table]]] = (
    conditions,
    comparisons,
    designs,
    trajectories,
    resources,
    tools,
    tags,
    axes,
)


def sections(frames: RunFrames, metric: str = HEADLINE) -> dict[str, list[Table]]:
    return {topic.__name__: topic(frames, metric) for topic in TOPICS}
