"""Lays a run's results out as finished tables, which the terminal, the exports and the site all show."""

from __future__ import annotations

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from vhsite.analysis import axes, checkpoints, comparisons, conditions, designs, resources, tags, tools, trajectories
from vhsite.analysis.conditions import ConditionSummary
from vhsite.analysis.frames import RunFrames, grouped
from vhsite.analysis.inference import FEWEST_CASES, Estimate, figure, share
from vhsite.analysis.paired import Comparison, method_text, needed_text
from vhsite.analysis.resources import Amount
from vhsite.prose import counted, listed, lowered
from vhsite.store.base import Table
from vhsite.store.rows import Row

Entry = str | int | float | None
Line = Mapping[str, Entry]
_TERMS: dict[str, str] = tomllib.loads(Path(__file__).with_name("terms.toml").read_text(encoding="utf-8"))
_MARKS = {
    "≥": (re.compile(r"^≥"), "At least this: a call was cut short or has no price, or a cell is unfinished."),
    "(n/N)": (re.compile(r"\(\d+/\d+\)$"), "Only n of the N planned cells have a value."),
    "too few cases": (re.compile(r"\(too few cases\)$"), f"An interval takes {FEWEST_CASES} cases."),
    "every case alike": (re.compile(r"\(every case alike\)$"), "There is no spread from which to make an interval."),
}
FINDINGS = {
    "difference": "differs",
    "consistent": "consistent, size unsure",
    "inconclusive": "cannot be told apart",
    "too_few": "too few cases",
}
_ROLE_TITLES = {"treatment": "Conditions", "baseline": "Baselines", "control": "Controls"}
_ABOUT_FINDINGS = (
    "Cells with such a finding, of those audited. A cell whose findings are small is still clean. "
    "Advice is not counted."
)


def table(
    frames: RunFrames, title: str, description: str, lines: Iterable[Line], terms: Mapping[str, str] | None = None
) -> list[Table]:
    """One table, or none if it has no lines. A column with nothing in it is left out.

    It explains the columns and marks that it has, after any `terms` that are given.
    """
    given = list(lines)
    if not given:
        return []
    names = dict.fromkeys(name for line in given for name in line)
    columns = [name for name in names if any(line.get(name) is not None for line in given)]
    title += " (simulated)" if frames.simulated else ""
    rows = [[line.get(name) for name in columns] for line in given]
    known = dict(_TERMS)
    for metric in frames.described.values():
        span = f"From {metric.minimum:g} to {metric.maximum:g}." if metric.maximum else ""
        known[metric.label] = f"{metric.description} {span}".strip() or known.get(metric.label, "")
    explained = {**(terms or {}), **{name: known[name] for name in columns if known.get(name)}}
    figures = [entry for row in rows for entry in row[1:] if isinstance(entry, str)]
    explained |= {mark: meaning for mark, (form, meaning) in _MARKS.items() if any(map(form.search, figures))}
    return [Table(title=title, description=description, columns=columns, rows=rows, terms=explained)]


def mean_text(estimate: Estimate, digits: int) -> str | None:
    """A mean, with its denominator when some cells have no value."""
    if estimate.mean is None:
        return "unavailable" if estimate.planned else None
    gaps = f" ({estimate.cells}/{estimate.planned})" if estimate.cells < estimate.planned else ""
    return figure(estimate.mean, digits) + gaps


def error_text(estimate: Estimate, digits: int) -> str | None:
    return None if estimate.standard_error is None else figure(estimate.standard_error, digits)


def spent_text(name: str, value: float | None, partial: bool) -> str | None:
    digits = {"cost_usd": 4, "turns": 1, "seconds": 1, "gate_seconds": 1}.get(name, 0)
    return None if value is None else f"{'≥' if partial else ''}{value:,.{digits}f}"


def amount_text(name: str, amount: Amount) -> str:
    text = spent_text(name, amount.mean, amount.partial)
    gaps = f" ({amount.cells}/{amount.planned})" if amount.cells < amount.planned else ""
    return text + gaps if text else "unavailable"


def tally_text(counts: Mapping[str, int]) -> str | None:
    return ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in counts.items()) or None


def method(frames: RunFrames, metric: str) -> str:
    """Sentences that name the intervals and the tests which a run's figures of one metric really have."""
    means = [frames.grid(metric).estimate(condition) for condition in frames.conditions]
    asked = (comparisons.pairs, designs.contrasts) if frames.maximum_of(metric) else ()
    return method_text(frames.inference, means, [result for family in asked for result in family(frames, metric)])


def provenance(frames: RunFrames) -> str:
    """A sentence that names the run, the evaluation and the contract."""
    if frames.evaluation is None:
        return f"Run {frames.run.id}, not evaluated."
    contract = frames.evaluation.record.contract
    judge = f", judge {contract.judge}" if contract.judge else ""
    scored = f"evaluation {frames.evaluation.id}, contract {contract.id} (truth {contract.truth}{judge})"
    signature = frames.evaluation.record.signature
    versions = listed((f"{name} {frames.described[name].version}" for name in frames.added), len(frames.added))
    quoted = {"Signature": signature, "Versions of the added metrics": versions}
    return " ".join([f"Run {frames.run.id}, {scored}.", *(f"{name}: {text}." for name, text in quoted.items() if text)])


def ranking_tables(frames: RunFrames, metric: str) -> list[Table]:
    """A table for each role."""
    found: list[Table] = []
    summaries = conditions.summaries(frames, metric)
    for role, title in _ROLE_TITLES.items():
        lines = [_ranking_line(frames, summary, metric) for summary in summaries if summary.condition.role == role]
        about, terms = (
            ("", {}) if found else (f"Means over cases. {method(frames, metric)}", designs.factor_meanings(frames))
        )
        found += table(frames, title, about, lines, terms)
    return found


def _ranking_line(frames: RunFrames, summary: ConditionSummary, metric: str) -> Line:
    mean, digits = summary.estimate(metric), frames.digits_of(metric)
    return {
        "Condition": summary.condition.name,
        "Rank": summary.rank_text,
        frames.metrics[metric]: mean.text(digits),
        "Standard error": error_text(mean, digits),
        **{frames.metrics[m]: summary.estimate(m).text(frames.digits_of(m)) for m in frames.beside(metric)},
        "Cannot be told from": listed(summary.tied_with) or None,
        "Cases": mean.cases,
        **{name: text for name, text in summary.shares(metric).items() if name not in ("Suspect", "Partial")},
        "Failed": summary.failed,
        "Partial": summary.partial,
        "Unavailable": summary.unavailable,
    }


def condition_tables(frames: RunFrames, metric: str) -> list[Table]:
    summaries, digits = conditions.summaries(frames, metric), frames.digits_of(metric)
    kinds = sorted({kind for s in summaries for kind in s.hacks})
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
        *ranking_tables(frames, metric),
        *added_tables(frames, metric),
        *(made for title, parts in _parts(frames).items() for made in _means(frames, metric, title, parts)),
        *table(frames, "Findings by kind", _ABOUT_FINDINGS, hacks),
        *table(frames, "Failures by category", "Of the planned cells.", failures),
        *table(frames, "Spread between replicates", "Between repeats of one case, pooled over the cases.", spread),
    ]


def added_tables(frames: RunFrames, metric: str) -> list[Table]:
    """The metrics of `--metrics` beside the audit's verdicts, with the commonest reason why one has no value."""
    lacking = grouped(
        (reason, frames.metrics[name])
        for name in frames.added
        for reason, _ in Counter(row[f"{name}_reason"] for row in frames.rows if row[name] is None).most_common(1)
    )
    about = " The audit does not guard these metrics, so read them beside its verdicts."
    about += "".join(f" Where {listed(labels, 6)} had no value: {reason}" for reason, labels in lacking.items())
    return _means(frames, metric, "Added metrics", frames.added, about, "Not clean") if frames.added else []


def _parts(frames: RunFrames) -> dict[str, list[str]]:
    """By a table's title: the score's parts and diagnostics, and the parts of each headline measure."""
    return grouped(
        (f"Parts of {lowered(frames.metrics[one.part_of])}" if one.part_of else "Subscores", one.id)
        for one in frames.described.values()
        if one.kind not in ("headline", "added")
    )


def _means(frames: RunFrames, metric: str, title: str, names: list[str], about: str = "", *counts: str) -> list[Table]:
    lines = (
        {
            "Condition": s.condition.name,
            **{frames.metrics[name]: mean_text(s.measures[name], frames.digits_of(name)) for name in names},
            **{name: s.shares(metric)[name] for name in counts},
        }
        for s in conditions.summaries(frames, metric)
    )
    return table(frames, title, f"Means over cases.{about}", lines)


def checkpoint_tables(frames: RunFrames, metric: str) -> list[Table]:
    """For each series, its steps in order, each against the one before."""
    digits, found = frames.digits_of(metric), []
    for curve in (curve for curve in checkpoints.curves(frames, metric) if curve.points[1:]):
        lines: list[Line] = [
            {
                "Condition": point.condition.name,
                "Step": point.step,
                frames.metrics[metric]: point.mean.text(digits),
                "Scored": share(point.mean.cells, point.mean.planned),
                **(brief_comparison(point.change, digits) if point.change else {}),
            }
            for point in curve.points
        ]
        changes = [point.change for point in curve.points if point.change]
        about = f"Each step minus the one before, paired by case. {method_text(frames.inference, [], changes)}"
        found += table(frames, f"Checkpoints of {curve.name}" if curve.name else "Checkpoints", about.strip(), lines)
    return found


def comparison_line(result: Comparison, digits: int) -> Line:
    difference, p = result.difference, result.p_corrected
    return {
        "Difference": difference.text(digits, signed=True),
        "Standard error": error_text(difference, digits),
        "Cases": difference.cases,
        "Scored": share(difference.cells, difference.planned),
        "Wins": result.wins,
        "Ties": result.ties,
        "Losses": result.losses,
        "Corrected p": None if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        "Finding": FINDINGS[result.finding],
        "Cases needed": needed_text(result),
    }


def brief_comparison(result: Comparison, digits: int) -> Line:
    line = comparison_line(result, digits)
    return {name: line[name] for name in ("Difference", "Corrected p", "Finding", "Cases needed")}


def pair_tables(frames: RunFrames, metric: str) -> list[Table]:
    pairs = comparisons.pairs(frames, metric)
    about = f"{frames.metrics[metric]}, first minus second, paired by case. {method_text(frames.inference, [], pairs)}"
    lines = ({"First": p.first, "Second": p.second, **comparison_line(p, frames.digits_of(metric))} for p in pairs)
    return table(frames, "Paired comparisons", about, lines)


def design_tables(frames: RunFrames, metric: str) -> list[Table]:
    digits = frames.digits_of(metric)
    effects = ({"Effect": e.label, **comparison_line(e, digits)} for e in designs.effects(frames, metric))
    ablations = (
        {"Ablation": a.label, "Condition": a.first, "Against": a.second, **comparison_line(a, digits)}
        for a in designs.ablations(frames, metric)
    )
    about = (
        f"{frames.metrics[metric]}. A main effect is the higher level minus the lower. "
        "An interaction (x) is one factor's effect with the other, minus that without."
    )
    return [
        *table(frames, "Factor effects", about, effects, designs.factor_meanings(frames)),
        *table(frames, "Ablations", "A negative difference means that the missing tool helped.", ablations),
    ]


def tag_tables(frames: RunFrames, metric: str) -> list[Table]:
    lines: dict[str, dict[str, dict[str, Entry]]] = {}
    for result in tags.by_tag(frames, metric):
        line = lines.setdefault(result.tag, {}).setdefault(result.condition.id, {"Condition": result.condition.name})
        cases = sum(case.tags.get(result.tag, tags.UNTAGGED) == result.value for case in frames.run.cases.values())
        line[f"{result.value} (n={cases})"] = mean_text(result.estimate, frames.digits_of(metric))
    about = f"Mean {lowered(frames.metrics[metric])} over each group's n cases. Descriptive: nothing here is tested."
    return [made for tag, rows in lines.items() for made in table(frames, f"By {tag}", about, rows.values())]


def axis_tables(frames: RunFrames, metric: str) -> list[Table]:
    lines: list[Line] = [
        {
            "Condition": a.condition.name,
            "Input": a.input,
            "Truth source": a.truth,
            "Controller": a.controller,
            "Tool surface": a.tools,
            "Verification timing": a.verification,
            "Acceptance oracle": a.oracle,
            "Cost (USD)": amount_text("cost_usd", a.cost_usd),
            "Agent seconds": amount_text("seconds", a.seconds),
            "Gate seconds": amount_text("gate_seconds", a.gate_seconds) if a.condition.gate else None,
        }
        for a in axes.describe(frames)
    ]
    return table(frames, "Comparison axes", "How the conditions differ. Cost and time are means per cell.", lines)


def trajectory_tables(frames: RunFrames, metric: str) -> list[Table]:
    found, digits = trajectories.summaries(frames, metric), frames.digits_of(metric)
    about = f"{frames.metrics[metric]}: means over cases. {method_text(frames.inference, [t.final for t in found])}"
    courses: list[Line] = [
        {
            "Condition": t.condition.name,
            "Scored": share(t.final.cells, t.final.planned),
            "First available": t.first.text(digits),
            "Best": t.best.text(digits),
            "Final": t.final.text(digits),
            "Best reached in": ", ".join(f"epoch {k} ({counted(n, 'cell')})" for k, n in t.best_epochs.items()) or None,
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
            "Gain": stop.gain.text(digits, signed=True) if stop.gain and stop.epochs > 1 else None,
            "Scored": share(stop.score.cells, stop.score.planned),
            "Cost (USD)": spent_text("cost_usd", stop.cost_usd, stop.partial),
            "Processed input": spent_text("processed_input", stop.processed_input, stop.partial),
            "Agent seconds": spent_text("seconds", stop.seconds, False),
            "Gate seconds": spent_text("gate_seconds", stop.gate_seconds, False) if t.condition.gate else None,
        }
        for t in found
        for stop in t.stopping
    ]
    counts = [c for c in trajectories.epoch_counts(frames) if c.epochs and (c.condition.model or c.judged)]
    endings: list[Line] = [
        {
            "Condition": c.condition.name,
            "Natural ends": share(c.endings.get("natural", 0), c.epochs),
            "Timeouts": share(c.endings.get("timeout", 0), c.epochs),
            "Other ends": tally_text({name: n for name, n in c.endings.items() if name not in ("natural", "timeout")}),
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
        how += " Only final epochs were scored, so there are no scores by epoch."
    return [
        *table(frames, "Trajectories", about, courses),
        *table(frames, "Stopping after k epochs", "The latest artifact's score, and mean spending per cell.", stops),
        *table(frames, "How epochs ended", how, endings),
        *table(frames, "Gate against evaluator", "Of the epochs with both a verdict and a whole score.", gates),
    ]


def resource_tables(frames: RunFrames, metric: str) -> list[Table]:
    labels, used = resources.LABELS, resources.summaries(frames)
    names = [name for name in labels if any(getattr(r, name).mean for r in used)]
    if "gate_seconds" not in names and "seconds" in names and any(r.condition.gate for r in used):
        names.append("gate_seconds")
    spending: list[Line] = [
        {
            "Condition": r.condition.name,
            frames.metrics[metric]: mean_text(frames.grid(metric).estimate(r.condition), frames.digits_of(metric)),
            **{labels[name]: amount_text(name, getattr(r, name)) for name in names},
        }
        for r in used
        if names
    ]
    rhos: dict[str, dict[str, Entry]] = {}
    for c in resources.correlations(frames, metric):
        if c.rho is not None:
            text = f"{figure(c.rho, signed=True)} ({c.cases} cases{', partial' if c.partial else ''})"
            rhos.setdefault(c.condition.id, {"Condition": c.condition.name})[labels[c.resource]] = text
    caution = "Spearman's rank correlation over cases. It is descriptive: it does not say that spending causes quality."
    return [
        *table(frames, "Resources", "Means per cell.", spending),
        *table(frames, "Spending and quality", caution, rhos.values()),
    ]


def tool_tables(frames: RunFrames, metric: str) -> list[Table]:
    calls: list[Row] = [
        {"Epoch": epoch.number, "Case": frames.run.cases[cell.key.case].name, "tool": call.name}
        for cell in frames.records
        for epoch in cell.epochs
        for call in epoch.tool_calls
    ]
    lines: list[Line] = [
        {
            "Condition": use.condition.name,
            "Tool": use.tool,
            "Calls": use.calls,
            "Calls per cell": figure(use.per_cell, 1),
            "Calls per epoch": figure(use.per_epoch, 1),
            "Errors": share(use.errors, use.calls),
            "Non-empty": share(use.non_empty, use.searches),
            "Actionable": share(use.improved, use.followed),
            "Admitted": share(use.admitted, use.observations),
            "Stale": share(use.stale, use.observations),
            "Stable": share(use.same_result, use.repeats),
        }
        for use in tools.usage(frames, metric)
    ]
    found, names = table(frames, "Tool use", "", lines if calls else []), sorted({call["tool"] for call in calls})
    for column in ("Epoch", "Case"):
        counts = Counter((call[column], call["tool"]) for call in calls)
        by = ({column: key, **{name: counts[key, name] for name in names}} for key in sorted({k for k, _ in counts}))
        found += table(frames, f"Tool calls by {column.lower()}", "Summed over conditions and replicates.", by)
    return found


def sections(frames: RunFrames, metric: str | None = None) -> dict[str, list[Table]]:
    """Every table of a run, by topic."""
    makers = {
        "conditions": condition_tables,
        "checkpoints": checkpoint_tables,
        "comparisons": pair_tables,
        "designs": design_tables,
        "trajectories": trajectory_tables,
        "resources": resource_tables,
        "tools": tool_tables,
        "tags": tag_tables,
        "axes": axis_tables,
    }
    return {topic: make(frames, metric or frames.headline) for topic, make in makers.items()}
