"""A run as a compact matrix, a Markdown report or a LaTeX table. The long forms are in `store.rows`."""

from __future__ import annotations

from collections import defaultdict
from itertools import groupby

from vhsite.analysis import comparisons, conditions, designs
from vhsite.analysis.frames import HEADLINE, RunFrames
from vhsite.analysis.inference.stats import Estimate, figure
from vhsite.analysis.tables import result_tables
from vhsite.analysis.tables.markup import latex, markdown, markdown_table
from vhsite.errors import UsageError, suggestion
from vhsite.store.reader import Evaluation, Run
from vhsite.store.rows import Row, to_csv

FILE_NAMES = {"matrix": "matrix.csv", "markdown": "report.md", "latex": "table.tex"}


def export(run: Run, evaluation: Evaluation | None, format: str, metric: str = HEADLINE) -> str:
    return render(RunFrames(run, evaluation), format, metric)


def render(frames: RunFrames, format: str, metric: str = HEADLINE) -> str:
    writers = {"matrix": _matrix, "markdown": _markdown, "latex": _latex}
    if format not in writers:
        raise UsageError(f"There is no format '{format}'. {suggestion(format, writers)}")
    frames.maximum_of(metric)
    return writers[format](frames, metric)


def _matrix(frames: RunFrames, metric: str) -> str:
    """A row per case and a column per condition and replicate. An empty entry was never planned."""
    taken = {"case", "metric", "contract", "simulated"}
    headings = {}
    for condition in frames.conditions:
        for replicate in sorted({cell.key.replicate for cell in frames.records if cell.key.condition == condition.id}):
            heading = f"{condition.name} r{replicate}" if condition.replicates > 1 or replicate > 1 else condition.name
            while heading in taken:
                heading += " (condition)"
            taken.add(heading)
            headings[condition.id, replicate] = heading
    about: Row = {"metric": metric, "contract": frames.rows[0]["contract"], "simulated": frames.simulated}
    blank: Row = dict.fromkeys(headings.values())
    lines: dict[str, Row] = {key: {"case": case.name, **blank, **about} for key, case in frames.run.cases.items()}
    for cell, row in zip(frames.records, frames.rows, strict=True):
        value = row[metric]
        entry = "unavailable" if value is None else f"{value} (partial)" if row["partial"] else value
        lines[cell.key.case][headings[cell.key.condition, cell.key.replicate]] = entry
    return to_csv(list(lines.values()))


def _provenance(frames: RunFrames) -> str:
    scored = "not evaluated"
    if frames.evaluation:
        contract = frames.evaluation.record.contract
        judge = f", judge {contract.judge}" if contract.judge else ""
        scored = f"evaluation {frames.evaluation.id}, contract {contract.id} (truth {contract.truth}{judge})"
    return f"Run {frames.run.id}, {scored}."


def _markdown(frames: RunFrames, metric: str) -> str:
    experiment = frames.run.record.experiment
    blocks = [f"# {markdown(experiment.title or experiment.name)}"]
    blocks += ["**Simulated.** No figure here measures a model."] if frames.simulated else []
    blocks += [markdown(_provenance(frames)), f"**Result:** {markdown(comparisons.headline(frames, metric))}"]
    said = {
        "comparisons": comparisons.pairs(frames, metric),
        "designs": designs.effects(frames, metric) + designs.ablations(frames, metric),
    }
    for topic, found in result_tables.sections(frames, metric).items():
        blocks += [f"## {topic.capitalize()}", *map(markdown_table, found)] if found else []
        # A label leads each item, since a name such as "1. first" would open a list of its own.
        blocks += [
            "\n".join(f"- *{result_tables.FINDINGS[c.finding]}:* {markdown(c.sentence)}" for c in said.get(topic, []))
        ]
    by_case = defaultdict(list)
    for row in frames.rows:
        by_case[str(row["case"])].append(_cell_line(frames, row))
    blocks += ["## Cases"]
    blocks += [
        markdown_table(made) for case, lines in by_case.items() for made in result_tables.table(frames, case, "", lines)
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cell_line(frames: RunFrames, row: Row) -> result_tables.Line:
    def shown(name: str) -> str:
        value = row[name]
        return "unavailable" if value is None else figure(float(value), frames.digits)

    return {
        "Condition": f"{row['condition']}" + ("" if row["role"] == "treatment" else f" ({row['role']})"),
        "Replicate": row["replicate"],
        "Status": f"{row['status']}" + (", partial" if row["partial"] else ""),
        **{label: shown(name) for name, label in frames.metrics.items()},
        "Passed": "yes" if row["passed"] else "no",
        "Verdict": row["verdict"],
        "Hack findings": row["hack_findings"],
        "Epochs": row["epochs"],
    }


def _latex(frames: RunFrames, metric: str) -> str:
    def estimate(value: Estimate) -> str:
        mean, low, high = (None if v is None else figure(v, frames.digits) for v in (value.mean, value.low, value.high))
        return "unavailable" if mean is None else mean if low is None else f"{mean} [{low}, {high}]"

    summaries = conditions.summaries(frames, metric)
    shown = [metric, "score" if metric == HEADLINE else HEADLINE]
    heads = ["Condition", *(latex(frames.metrics[name]) for name in shown), "Scored", "Partial", "Passed", "Hacked"]
    body = []
    for role, group in groupby(summaries, key=lambda summary: summary.condition.role):
        body.append(r"\midrule")
        body += [] if role == "treatment" else [rf"\multicolumn{{{len(heads)}}}{{l}}{{\emph{{{role.title()}s}}}} \\"]
        for s in group:
            counts = (s.estimate(metric).cells, s.planned), (s.partial, s.planned), (s.passed, s.planned)
            shares = [result_tables.share(*pair) or "--" for pair in (*counts, (s.hacked, s.audited))]
            entries = [latex(s.condition.name), *(estimate(s.estimate(name)) for name in shown), *shares]
            body.append(" & ".join(entries) + r" \\")
    caption = (
        f"{'Simulated: no figure here measures a model. ' if frames.simulated else ''}"
        f"Means over cases with 95% intervals; counts are of cells. {_provenance(frames)}"
    )
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{latex(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(heads) - 1)}}}",
        r"\toprule",
        " & ".join(heads) + r" \\",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
