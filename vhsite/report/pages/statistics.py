"""Writes the pages of a run that rest on its statistics, which are computed once for all of them."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from vhsite.analysis import changes, checkpoints, comparisons, designs, exports, tables, trajectories
from vhsite.analysis.compare_output import changes_table, moves_table
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import Estimate
from vhsite.analysis.paired import Comparison
from vhsite.report import charts
from vhsite.report.charts import Chart
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.findings import write_findings
from vhsite.report.pages.method import write_method
from vhsite.report.pages.overview import Matrix, write_downloads, write_front
from vhsite.report.pages.pairs import write_compare, write_rate
from vhsite.report.privacy import PublicEvaluation
from vhsite.report.scales import Scale
from vhsite.report.site import RunCard
from vhsite.report.templating import plotly_script
from vhsite.store.base import Table
from vhsite.store.scores import EvaluationRecord

MOVES_SHOWN = 15
_TOPICS = {
    "conditions": ("Conditions", [charts.every_cell]),
    "checkpoints": ("Checkpoints", [charts.curve]),
    "comparisons": ("Comparisons", [charts.every_pair]),
    "designs": ("Factors and ablations", [charts.effects]),
    "trajectories": ("Trajectories", [charts.gains]),
    "resources": ("Resources", [charts.tokens, charts.spending]),
    "tools": ("Tool use", [charts.tool_use]),
}


class Topic(NamedTuple):
    id: str
    title: str
    charts: list[Chart]
    tables: list[Table]
    results: list[Comparison]


class EvaluationEntry(NamedTuple):
    id: str
    record: EvaluationRecord
    simulated: bool
    promoted: list[datetime]
    means: dict[str, dict[str, Estimate]]
    """By leading metric, where it has that, and by condition."""
    change: tuple[Scale, changes.Changes, list[Table], list[Table]] | None
    """What changed since the one before, in the first leading metric that both have."""
    refusal: str
    """Why it could not be compared with the one before."""


class Statistics:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.frames = RunFrames(context.stored, context.evaluation)
        self.tables = tables.sections(self.frames)
        self.method = tables.method(self.frames, self.frames.headline)
        self.downloads = write_downloads(context, self.frames)
        self.matrix = Matrix(context)

    def write_details(self) -> None:
        context = self.context
        self._write_analysis()
        if context.run.comparable:
            write_compare(context, self.frames)
        if context.run.audited:
            write_findings(context)
        self._write_evaluations()
        write_method(context, self.tables["axes"], self.method, exports.citation(self.frames))
        write_rate(context)

    def write_overview(self) -> RunCard:
        shared = {"matrix": self.matrix, "by_tag": self.tables["tags"], "downloads": self.downloads}
        return write_front(self.context, self.frames, method=self.method, **shared)

    def _write_analysis(self) -> None:
        frames, metric, second = self.frames, self.frames.headline, self._going_otherwise()
        results = {"comparisons": comparisons.pairs(frames, metric), "designs": designs.contrasts(frames, metric)}
        results["checkpoints"] = checkpoints.changes(frames, metric)
        topics = []
        for name, (title, drawers) in _TOPICS.items():
            if shown := self.tables[name]:
                drawn = [draw(frames, metric) for draw in drawers]
                if name == "trajectories" and second:
                    drawn.append(charts.gains(frames, second.id))
                    shown = _with_second(frames, shown, second)
                topics.append(Topic(name, title, [chart for chart in drawn if chart], shown, results.get(name, [])))
        if charted := any(topic.charts for topic in topics):
            self.context.output.write("static/plotly.min.js", plotly_script().read_bytes())
        answer = comparisons.headline(frames, metric)
        values = {"answer": answer, "topics": topics, "charted": charted, "data": self.downloads}
        self.context.write("analysis.html", "analysis.html", contents=[topic[:2] for topic in topics], **values)

    def _going_otherwise(self) -> Scale | None:
        """The second leading figure, if over the epochs it falls where the headline rises, or the other way round."""
        first, *others = self.context.run.scales.leading

        def gains(scale: Scale) -> list[float]:
            return [(t.final.mean or 0) - (t.first.mean or 0) for t in trajectories.summaries(self.frames, scale.id)]

        opposed = others and any(one * other < 0 for one, other in zip(gains(first), gains(others[0]), strict=True))
        return others[0] if opposed else None

    def _write_evaluations(self) -> None:
        context, entries, before = self.context, [], None
        for evaluation in context.stored.evaluations():
            frames = self.frames if evaluation is context.evaluation else RunFrames(context.stored, evaluation)
            entries.append(_entry(context, evaluation, frames, before))
            before = frames
        context.write("evaluations.html", "evaluations.html", entries=entries)


def _with_second(frames: RunFrames, first: list[Table], second: Scale) -> list[Table]:
    """The tables of trajectories, each followed by its twin in the second leading figure, if that differs."""
    found = []
    for table, twin in zip(first, tables.trajectory_tables(frames, second.id), strict=True):
        found += [table] if twin == table else [table, twin.replace(title=f"{twin.title}: {second.in_sentence}")]
    return found


def _entry(
    context: RunContext, evaluation: PublicEvaluation, frames: RunFrames, before: RunFrames | None
) -> EvaluationEntry:
    run = context.run
    measured = [scale for scale in run.scales.leading if scale.id in frames.metrics]
    means = {scale.id: {c.id: frames.grid(scale.id).estimate(c) for c in run.conditions} for scale in measured}
    promoted = [promotion.time for promotion in context.stored.promotions() if promotion.evaluation == evaluation.id]
    change, refusal = None, ""
    if before and before.evaluation:
        scale = next(scale for scale in measured if scale.id in before.metrics)
        try:
            found = changes.between(before, frames, scale.id, across_contracts=True)
            moves = moves_table(frames, found, scale.id, MOVES_SHOWN)
            change = scale, found, changes_table(frames, {scale.id: found}), moves
        except changes.NotComparable as error:
            refusal = context.stored.scrub.text(str(error))
    return EvaluationEntry(evaluation.id, evaluation.record, frames.simulated, promoted, means, change, refusal)
