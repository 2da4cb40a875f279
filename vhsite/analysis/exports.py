"""A run as a compact matrix, a Markdown report or a LaTeX table. The long forms are in `store.rows`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from vhsite.analysis import checkpoints, comparisons, conditions, designs, resources, tables
from vhsite.analysis.conditions import ConditionSummary
from vhsite.analysis.frames import RunFrames, grouped
from vhsite.analysis.inference import figure
from vhsite.analysis.markup import latex, markdown, markdown_table
from vhsite.analysis.tables import FINDINGS, Line, method, provenance, sections, table
from vhsite.errors import UsageError, suggestion
from vhsite.prose import counted, listed, lowered
from vhsite.store.rows import Row, to_csv

FILE_NAMES = {"matrix": "matrix.csv", "markdown": "report.md", "latex": "table.tex"}
_COUNTS = ("scored", "partial", "passed", "not_clean")
_LETTERS_IN_A_COLUMN = 56
"""A wider table spans both columns of a paper."""


def render(
    frames: RunFrames, format: str, metric: str | None = None, columns: Sequence[str] = (), caption: str | None = None
) -> str:
    """The text of one of `FILE_NAMES`, by default on the headline. `columns` and `caption` are for LaTeX."""
    metric = metric or frames.headline
    frames.maximum_of(metric)
    if format == "latex":
        return _latex(frames, metric, columns, caption)
    return {"matrix": _matrix, "markdown": _markdown}[format](frames, metric)


def summary_rows(frames: RunFrames) -> list[Row]:
    """What to report: for each condition its headline, that mean's interval, its pages that are not clean."""
    return [
        {
            "condition": summary.condition.name,
            "role": summary.condition.role,
            frames.headline: (mean := summary.estimate(frames.headline)).mean,
            "low": mean.low,
            "high": mean.high,
            "cases": mean.cases,
            "scored": mean.cells,
            "planned": mean.planned,
            "not_clean": summary.hacked + summary.suspect if summary.audited else None,
            "simulated": frames.simulated,
            "signature": frames.rows[0]["signature"],
        }
        for summary in conditions.summaries(frames)
    ]


def citation(frames: RunFrames) -> str:
    """One sentence for a paper, with each condition's headline and the signature. Empty without a score."""
    digits, results = frames.digits_of(frames.headline), []
    for summary in conditions.summaries(frames):
        mean = summary.estimate(frames.headline)
        if mean.mean is not None and summary.condition.role != "control":
            interval, unclean = mean.interval_text(digits), summary.hacked + summary.suspect
            basis = [
                interval and f"95% interval {interval}",
                counted(mean.cases, "case"),
                mean.cells < mean.planned and f"{mean.cells} of {mean.planned} cells scored",
                summary.audited and f"{unclean} of {counted(summary.audited, 'page')} not clean",
            ]
            said = "; ".join(part for part in basis if isinstance(part, str))
            results.append(f"{figure(mean.mean, digits)} for {summary.condition.name} ({said})")
    if not results:
        return ""
    name = f"{lowered(frames.metrics[frames.headline])}, out of {frames.maximum_of(frames.headline):g}"
    mean_of = "In a simulated run, mean" if frames.simulated else "Mean"
    return (
        f"{mean_of} {name}, was {listed(results, len(results))}, as scored by vhsite ({frames.rows[0]['signature']})."
    )


def _matrix(frames: RunFrames, metric: str) -> str:
    """A row per case and a column per condition and replicate. An empty entry was never planned."""
    taken = {"case", "metric", "contract", "simulated"}
    headings = {}
    for condition in frames.conditions:
        for replicate in sorted({cell.key.replicate for cell in frames.records_of[condition.id]}):
            heading = f"{condition.name} r{replicate}" if condition.replicates > 1 or replicate > 1 else condition.name
            while heading in taken:
                heading += " (condition)"
            taken.add(heading)
            headings[condition.id, replicate] = heading
    about: Row = {"metric": metric, "contract": frames.rows[0]["contract"], "simulated": frames.simulated}
    blank: Row = dict.fromkeys(headings.values())
    lines: dict[str, Row] = {key: {"case": case.name, **blank, **about} for key, case in frames.run.cases.items()}
    for cell, row in zip(frames.records, frames.rows, strict=True):
        entry = row[metric]
        if entry is None:
            entry = "unavailable"
        elif row["partial"]:
            entry = f"{entry} (partial)"
        lines[cell.key.case][headings[cell.key.condition, cell.key.replicate]] = entry
    return to_csv(list(lines.values()))


def _markdown(frames: RunFrames, metric: str) -> str:
    experiment = frames.run.record.experiment
    blocks = [f"# {markdown(experiment.title or experiment.name)}"]
    blocks += ["**Simulated.** No figure here measures a model."] if frames.simulated else []
    blocks += [markdown(provenance(frames)), f"**Result:** {markdown(comparisons.headline(frames, metric))}"]
    said = {
        "checkpoints": checkpoints.changes(frames, metric),
        "comparisons": comparisons.neighbours(frames, metric),
        "designs": designs.contrasts(frames, metric),
    }
    for topic, found in sections(frames, metric).items():
        if found:
            blocks += [f"## {topic.capitalize()}", *map(markdown_table, found)]
        # A label leads each item, since a name such as "1. first" would open a list of its own.
        blocks += ["\n".join(f"- *{FINDINGS[c.finding]}:* {markdown(c.sentence)}" for c in said.get(topic, []))]
    blocks += ["## Cases"]
    for case, lines in grouped((row["case"], _cell_line(frames, row, metric)) for row in frames.rows).items():
        blocks += [markdown_table(made.replace(terms={})) for made in table(frames, case, "", lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cell_line(frames: RunFrames, row: Row, metric: str) -> Line:
    names = [metric, *frames.beside(metric)]
    names += (
        [part.id for part in frames.evaluation.record.metrics if part.kind != "diagnostic"] if frames.evaluation else []
    )
    return {
        "Condition": f"{row['condition']}" + ("" if row["role"] == "treatment" else f" ({row['role']})"),
        "Replicate": row["replicate"],
        "Status": f"{row['status']}" + (", partial" if row["partial"] else ""),
        **{frames.metrics[name]: figure(row[name], frames.digits_of(name)) for name in names},
        "Passed": "yes" if row["passed"] else "no",
        "Verdict": row["verdict"],
        "Hack findings": row["hack_findings"],
        "Epochs": row["epochs"],
    }


def _latex(frames: RunFrames, metric: str, columns: Sequence[str], caption: str | None) -> str:
    """A `booktabs` table in the order of `metric`. A caption is plain text, and a simulated run always says so."""
    summaries = conditions.summaries(frames, metric)
    offered = [_offered(frames, metric, summary) for summary in summaries]
    chosen = columns or (metric, *frames.beside(metric)[:1], *frames.added, *_COUNTS)
    for name in chosen:
        if name not in offered[0]:
            raise UsageError(f"There is no column '{name}'. {suggestion(name, offered[0])}")
    about = f"Means over cases; counts are of cells. {method(frames, metric)} {provenance(frames)}"
    marker = "Simulated: no figure here measures a model. " if frames.simulated else ""
    rows = [["Condition", *(latex(offered[0][name][0]) for name in chosen)]]
    body = [r"\toprule", _row(rows[0])]
    for role, group in groupby(zip(summaries, offered, strict=True), key=lambda pair: pair[0].condition.role):
        body.append(r"\midrule")
        if role != "treatment":
            body.append(_row([rf"\multicolumn{{{1 + len(chosen)}}}{{l}}{{\emph{{{role.title()}s}}}}"]))
        for summary, own in group:
            rows.append([latex(summary.condition.name), *(own[name][1] or "--" for name in chosen)])
            body.append(_row(rows[-1]).replace("≥", r"$\geq$"))
    letters = sum(2 + max(map(len, entries)) for entries in zip(*rows, strict=True))
    environment = "table*" if letters > _LETTERS_IN_A_COLUMN else "table"
    lines = [
        r"% Needs \usepackage{booktabs}.",
        f"% {' '.join(about.split())}",
        rf"\begin{{{environment}}}",
        r"\centering\small",
        rf"\caption{{{latex(marker + (caption or about))}}}",
        r"\smallskip",
        rf"\begin{{tabular}}{{l{'r' * len(chosen)}}}",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _row(entries: Sequence[str]) -> str:
    return " & ".join(entries) + r" \\"


def _offered(frames: RunFrames, metric: str, summary: ConditionSummary) -> dict[str, tuple[str, str | None]]:
    """By name, each column that can be asked for: its heading, and a condition's figure, which needs no escaping."""
    condition, own, found = summary.condition, summary.estimate(metric), {}
    for name, label in frames.metrics.items():
        mean, digits = summary.estimate(name), frames.digits_of(name)
        interval = "" if mean.low is None else f" [{figure(mean.low, digits)}, {figure(mean.high, digits)}]"
        brief = name in frames.added and name != metric  # Several of them would not fit a page with their intervals.
        found[name] = label, tables.mean_text(mean, digits) if brief else figure(mean.mean, digits) + interval
    spent = resources.summaries(frames)[frames.conditions.index(condition)]
    return found | {
        **{name: (label, tables.amount_text(name, getattr(spent, name))) for name, label in resources.LABELS.items()},
        **{label.lower().replace(" ", "_"): (label, text) for label, text in summary.shares(metric).items()},
        "step": ("Step", None if condition.step is None else str(condition.step)),
        "rank": ("Rank", summary.rank_text and summary.rank_text.replace(" to ", "--")),
        "standard_error": ("Standard error", tables.error_text(own, frames.digits_of(metric))),
        "cases": ("Cases", str(own.cases)),
    }
