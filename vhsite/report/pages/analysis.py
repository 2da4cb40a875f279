"""The analysis page: for each topic its charts, its tables, and its findings in words."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.analysis import comparisons, designs
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.tables import result_tables
from vhsite.report.pages import charts
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.pairs.compare import compare_link
from vhsite.report.site.environment import plotly_script
from vhsite.report.views.parts import PageLink, TableView, table_view
from vhsite.report.views.scales import Scale
from vhsite.store.base import Table

FEW_SENTENCES = 6
"""More than these are folded away."""
_TOPICS = {
    "conditions": ("Conditions", charts.spread),
    "comparisons": ("Comparisons", charts.pairs),
    "designs": ("Factors and ablations", charts.design),
    "trajectories": ("Trajectories", charts.courses),
    "resources": ("Resources", charts.spending),
    "tools": ("Tool use", charts.tool_use),
}


class Topic(NamedTuple):
    id: str
    title: str
    charts: list[charts.Chart]
    tables: list[TableView]
    sentences: list[PageLink]
    unfolded: bool


class AnalysisPage(NamedTuple):
    answer: str
    method: str
    contents: list[PageLink]
    charted: bool
    topics: list[Topic]


def write_analysis(context: RunContext, frames: RunFrames, tables: dict[str, list[Table]], method: str) -> None:
    metric = context.scales.headline.id
    said = {
        "comparisons": comparisons.pairs(frames, metric),
        "designs": designs.effects(frames, metric) + designs.ablations(frames, metric),
    }
    topics = []
    for name, (title, draw) in _TOPICS.items():
        if tables[name]:
            sentences = [
                PageLink(one.sentence, compare_link(context, one.first, one.second)) for one in said.get(name, [])
            ]
            drawn, listed = draw(frames, metric), tables[name]
            if name == "trajectories" and (second := context.scales.second):
                drawn, listed = drawn + draw(frames, second.id), _with_second(frames, listed, second)
            shown = [table_view(table) for table in listed]
            topics.append(Topic(name, title, drawn, shown, sentences, len(sentences) <= FEW_SENTENCES))
    if charted := any(topic.charts for topic in topics):
        context.output.static("static/plotly.min.js", plotly_script())
    contents = [PageLink(topic.title, f"#{topic.id}") for topic in topics]
    page = AnalysisPage(comparisons.headline(frames, metric), method, contents, charted, topics)
    context.write("analysis.html", "analysis.html", page)


def _with_second(frames: RunFrames, tables: list[Table], second: Scale) -> list[Table]:
    """The tables of trajectories, each followed by its twin in the second leading figure, if that differs."""
    found = []
    for table, twin in zip(tables, result_tables.trajectories(frames, second.id), strict=True):
        found += [table] if twin == table else [table, twin.replace(title=f"{twin.title}: {second.label.lower()}")]
    return found
