"""The pages of a run that rest on its statistics: the overview and the analysis."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.analysis import comparisons, conditions, designs
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.tables import result_tables
from vhsite.report.pages import charts
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.downloads import write_downloads
from vhsite.report.pages.evaluations import write_evaluations
from vhsite.report.pages.findings import write_findings
from vhsite.report.pages.matrix import matrix
from vhsite.report.pages.method import write_method
from vhsite.report.site.environment import plotly_script
from vhsite.report.site.manifest import RunCard, Standing
from vhsite.store.base import Table

_TOPICS = {
    "conditions": ("Conditions", charts.spread),
    "comparisons": ("Comparisons", charts.pairs),
    "designs": ("Factors and ablations", charts.design),
    "trajectories": ("Trajectories", charts.courses),
    "resources": ("Resources", charts.spending),
    "tools": ("Tool use", charts.tool_use),
}


@dataclass(frozen=True)
class Topic:
    id: str
    title: str
    charts: list[charts.Chart]
    tables: list[Table]
    sentences: list[str]


class Statistics:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.frames = RunFrames(context.run, context.evaluation)
        self.tables = result_tables.sections(self.frames)
        self.downloads = write_downloads(context, self.frames)
        self.matrix = matrix(context)

    def write_details(self) -> None:
        self._write_analysis()
        if self.context.audited:
            write_findings(self.context)
        write_evaluations(self.context, self.frames)
        write_method(self.context, self.tables["axes"])

    def _write_analysis(self) -> None:
        context, frames = self.context, self.frames
        said = {
            "comparisons": comparisons.pairs(frames),
            "designs": designs.effects(frames) + designs.ablations(frames),
        }
        topics = [
            Topic(name, title, draw(frames, context.score_label), found, [c.sentence for c in said.get(name, [])])
            for name, (title, draw) in _TOPICS.items()
            if (found := self.tables[name])
        ]
        if charted := any(topic.charts for topic in topics):
            context.output.static("static/plotly.min.js", plotly_script())
        answer = comparisons.headline(frames)
        context.write("analysis.html", "analysis.html", topics=topics, charted=charted, answer=answer)

    def write_overview(self, problems: list[str]) -> RunCard:
        context, run = self.context, self.context.run
        summaries = conditions.summaries(self.frames)
        summary = context.evaluation.record.summary if context.evaluation else None
        card = RunCard(
            id=run.id,
            title=context.title,
            created=run.record.created,
            task=run.record.experiment.task,
            imported=run.record.origin == "import",
            simulated=context.simulated,
            cases=len(run.record.cases),
            conditions=len(context.grid.conditions),
            cells=len(run.record.cells),
            unfinished=sum(not cell.finished and cell.key not in run.damaged for cell in run.cells()),
            contract=context.contract_id,
            maximum=context.maximum,
            answer=run.scrub.text(comparisons.headline(self.frames)),
            decision=summary.decision if summary else None,
            standings=[
                Standing(
                    name=s.condition.name,
                    role=s.condition.role,
                    mean=e.mean,
                    low=e.low,
                    high=e.high,
                    scored=e.cells,
                    cells=e.planned,
                )
                for s in summaries
                if (e := s.trusted_score).mean is not None and s.condition.role != "control"
            ],
            thumbnails=[row.thumbnail for row in self.matrix.rows if row.thumbnail][:4],
            problems=problems,
        )
        context.write(
            "run.html",
            "index.html",
            card=card,
            summaries=summaries,
            summary=summary,
            matrix=self.matrix,
            by_tag=self.tables["tags"],
            downloads=self.downloads,
        )
        return card
