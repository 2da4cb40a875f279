"""A run's charts as plotly data without colours. The site's script gives them its theme's, and `figures` a paper's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal

from vhsite.analysis import checkpoints, comparisons, conditions, designs, resources, tools, trajectories
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import Estimate
from vhsite.analysis.paired import Comparison, method_text
from vhsite.analysis.tables import mean_text
from vhsite.prose import counted, lowered
from vhsite.report import formats
from vhsite.store.experiment import Condition
from vhsite.store.rows import Row
from vhsite.store.slugs import slug

Json = dict[str, Any]
Tone = int | Literal["muted"]
_MOST_PAIRS = 10


@dataclass(frozen=True)
class Chart:
    """Each trace's `meta` holds its tone, and whether its marker has that tone's shape."""

    title: str
    caption: str
    data: list[Json]
    across: Json
    up: Json = field(default_factory=dict)
    rows: Sequence[tuple[str, str]] = ()
    """In place of `up`: a name and a figure for each row, from the top down."""
    row_height: int = 30

    @property
    def file_name(self) -> str:
        return slug("-".join(re.findall(r"\w+", self.title.lower())))

    @property
    def on_site(self) -> Json:
        """The figure that `charts.js` draws."""
        up = row_axis([plotly_text(name, 60) for name, _ in self.rows]) if self.rows else self.up
        height = 110 + self.row_height * len(self.rows) if self.rows else 400
        layout = {"height": height, "xaxis": self.across, "yaxis": up, "barmode": "stack", "bargap": 0.4}
        return {"data": self.data, "layout": layout}


def plotly_text(name: str, limit: int = 200) -> str:
    """A name, cut if it is too long, that plotly does not read as markup."""
    return escape(name if len(name) <= limit else name[: limit - 1] + "…", quote=False)


def row_axis(labels: Sequence[str]) -> Json:
    ticks = {"tickvals": list(range(len(labels))), "ticktext": list(labels)}
    return {**ticks, "range": [len(labels) - 0.4, -0.6], "showgrid": False, "zeroline": False}


def ranking(frames: RunFrames, metric: str) -> Chart | None:
    ranked = [summary for summary in conditions.summaries(frames, metric) if summary.estimate(metric).mean is not None]
    if not ranked:
        return None
    means, digits = [summary.estimate(metric) for summary in ranked], frames.digits_of(metric)
    name = "Mean and 95% interval" if any(mean.low is not None for mean in means) else "Mean"
    caption = f"Mean {lowered(frames.metrics[metric])} of each condition over {_cases(means)}, in order of rank."
    if any(mean.cells < mean.planned for mean in means):
        caption += " (n/N): only n of the N planned cells have a score."
    return Chart(
        title="Conditions",
        caption=f"{caption} {method_text(frames.inference, means)}",
        data=[_dots(name, dict(enumerate(means)), digits, 0)],
        across=_scale(frames, metric),
        rows=[(summary.label, mean_text(mean, digits) or "") for summary, mean in zip(ranked, means, strict=True)],
    )


def every_cell(frames: RunFrames, metric: str) -> Chart | None:
    """The ranking, with a dot under each mean for each of its cells."""
    if (means := ranking(frames, metric)) is None:
        return None
    ranked = (s for s in conditions.summaries(frames, metric) if s.estimate(metric).mean is not None)
    place = {summary.condition.id: index for index, summary in enumerate(ranked)}
    rows = [row for row in frames.rows if row[metric] is not None]
    cells = _cells("Cell", rows, "muted") | {
        "x": [row[metric] for row in rows],
        "y": [place[str(row["condition_id"])] + 0.26 for row in rows],
        "hovertext": [f"{plotly_text(str(row['case']))}: {row[metric]:.{frames.digits_of(metric)}f}" for row in rows],
    }
    title, caption = "Every cell, by condition", "Choose a grey dot to open its cell."
    return replace(means, title=title, caption=caption, data=[cells, *means.data], row_height=44)


def every_pair(frames: RunFrames, metric: str) -> Chart | None:
    pairs = comparisons.pairs(frames, metric)
    return _forest(frames, metric, "Differences between conditions", "between each two conditions", pairs)


def few_pairs(frames: RunFrames, metric: str) -> Chart | None:
    """Every pair if they are few, else the leader against each of the others."""
    pairs = [pair for pair in comparisons.pairs(frames, metric) if pair.difference.mean is not None]
    if len(pairs) <= _MOST_PAIRS:
        return every_pair(frames, metric)
    leader = comparisons.contenders(frames, metric)[0].name
    own = [pair for pair in pairs if leader in (pair.first, pair.second)]
    between = f"between {leader} and each other condition, of {len(pairs)} pairs tested"
    return _forest(frames, metric, "The leader against the others", between, own)


def effects(frames: RunFrames, metric: str) -> Chart | None:
    return _forest(frames, metric, "Effects", "made by each factor and ablation", designs.contrasts(frames, metric))


def gains(frames: RunFrames, metric: str) -> Chart | None:
    return courses(frames, metric, gained=True)


def courses(frames: RunFrames, metric: str, *, gained: bool = False) -> Chart | None:
    """Each condition's mean after each epoch, or its gain on the first, which the cases' own levels do not hide."""
    found = [course for course in trajectories.summaries(frames, metric) if course.final.mean is not None]
    if not found:
        return None
    data = []
    for index, course in enumerate(found):
        # Side by side, so that intervals do not hide each other.
        shift = 0.3 * (index - (len(found) - 1) / 2) / len(found)
        epochs = [stop.epochs + shift for stop in course.stopping]
        means = [stop.gain if gained and stop.gain else stop.score for stop in course.stopping]
        data.append(_series(frames, metric, course.condition, epochs, means))
    name, finals = frames.metrics[metric], [course.final for course in found]
    said = f"gain in {lowered(name)} on the first epoch," if gained else lowered(name)
    name = f"Gain in {lowered(name)}" if gained else name
    caption = f"Mean {said} had every cell stopped after so many epochs, over {_cases(finals)}."
    return Chart(
        title=f"{name}, had every cell stopped after k epochs",
        caption=f"{caption} {method_text(frames.inference, finals)}",
        data=data,
        across=_axis("Epochs allowed", dtick=1, showgrid=False),
        up=_axis(name, zeroline=gained),
    )


def curve(frames: RunFrames, metric: str) -> Chart | None:
    """Each series of checkpoints, step by step."""
    data, means = [], list[Estimate]()
    for tone, (series, points) in enumerate((one.name, one.points) for one in checkpoints.curves(frames, metric)):
        if known := [point for point in points if point.mean.mean is not None]:
            own = [point.mean for point in known]
            trace = _series(frames, metric, known[0].condition, [point.step for point in known], own)
            hover = [f"{plotly_text(p.condition.name)}: {p.mean.text(frames.digits_of(metric))}" for p in known]
            name = plotly_text(series or "Checkpoints", 60)
            data.append(trace | {"name": name, "hovertext": hover, "meta": {"tone": tone, "shaped": True}})
            means += own
    if not data:
        return None
    name = frames.metrics[metric]
    caption = f"Mean {lowered(name)} at each step of training, over {_cases(means)}."
    caption += f" {method_text(frames.inference, means)}"
    return Chart(
        f"{name} by step", caption, data, _axis("Step", showgrid=False, zeroline=False), _axis(name, zeroline=False)
    )


def cost(frames: RunFrames, metric: str) -> Chart | None:
    """Each condition's mean against dollars where any are known, else against output tokens."""
    for resource, title in (("cost_usd", "cost of a cell (USD)"), ("output_tokens", "output tokens of a cell")):
        points, unknown = resources.priced(frames, metric, resource)
        if not any(point.spent for point in points):
            continue
        name, means = frames.metrics[metric], [frames.grid(metric).estimate(point.condition) for point in points]
        data = [
            _series(frames, metric, point.condition, [point.spent], [mean], " (at least)" * point.amount.partial)
            for point, mean in zip(points, means, strict=True)
        ]
        caption = f"Mean {lowered(name)} of each condition against what it spent. "
        caption += method_text(frames.inference, means)
        if unknown:
            caption += f" Left out, as their spending is not known: {', '.join(unknown)}."
        return Chart("Quality against cost", caption, data, _axis(f"Mean {title}", rangemode="tozero"), _axis(name))
    return None


def spending(frames: RunFrames, metric: str) -> Chart | None:
    """Each cell's quality against the first of dollars, output tokens and time that is known."""
    used = resources.summaries(frames)
    spent = next((n for n in ("cost_usd", "output_tokens", "seconds") if any(getattr(r, n).mean for r in used)), None)
    if spent is None:
        return None
    known, data = [row for row in frames.rows if row[metric] is not None and row[spent] is not None], []
    for tone, condition in enumerate(frames.conditions):
        if rows := [row for row in known if row["condition_id"] == condition.id]:
            hover = [plotly_text(str(row["case"])) + " (partial spending)" * bool(row["usage_partial"]) for row in rows]
            places = {"x": [row[spent] for row in rows], "y": [row[metric] for row in rows], "hovertext": hover}
            data.append(_cells(condition.name, rows, tone) | places)
    across, caption = _axis(resources.LABELS[spent], rangemode="tozero"), "A dot for each cell. Descriptive only."
    return Chart("Spending against quality", caption, data, across, _scale(frames, metric)) if data else None


def tokens(frames: RunFrames, metric: str) -> Chart | None:
    used = [r for r in resources.summaries(frames) if r.processed_input.mean]
    kinds = ("input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")
    series = {resources.LABELS[kind]: [getattr(r, kind).mean or 0 for r in used] for kind in kinds}
    names = [r.condition.name + " (at least)" * r.processed_input.partial for r in used]
    return _bars("Tokens by kind", "Mean tokens per cell", names, series)


def tool_use(frames: RunFrames, metric: str) -> Chart | None:
    uses = tools.usage(frames, metric)
    names = list(dict.fromkeys(use.condition.name for use in uses))
    series = {use.tool: [0.0] * len(names) for use in uses}
    for use in uses:
        series[use.tool][names.index(use.condition.name)] = use.per_cell
    return _bars("Calls by tool", "Mean calls per cell", names, series)


def _bars(title: str, axis: str, names: list[str], series: dict[str, list[float]]) -> Chart | None:
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": plotly_text(name),
            "x": [_rounded(value) for value in values],
            "y": list(range(len(names))),
            "hovertext": [f"{plotly_text(name)}: {value:,.1f}" for value in values],
            "meta": {"tone": tone},
        }
        for tone, (name, values) in enumerate(series.items())
        if any(values)
    ]
    return Chart(title, "", data, _axis(axis), rows=[(name, "") for name in names], row_height=40) if data else None


def _forest(frames: RunFrames, metric: str, title: str, between: str, results: Sequence[Comparison]) -> Chart | None:
    known = [result for result in results if result.difference.mean is not None]
    if not known:
        return None
    name, digits = lowered(frames.metrics[metric]), frames.digits_of(metric)
    means = [result.difference for result in known]
    shown = {row: result.difference for row, result in enumerate(known) if result.told_apart}
    unshown = {row: mean for row, mean in enumerate(means) if row not in shown}
    data = [
        _dots("Difference shown", shown, digits, 0, signed=True),
        _dots("No difference shown", unshown, digits, "muted", signed=True),
    ]
    caption = (
        f"Mean difference in {name} {between}, paired over {_cases(means)}. A filled dot is a difference that the "
        f"corrected test shows. {method_text(frames.inference, [], known)}"
    )
    if any(mean.low is not None for mean in means):
        caption += " The intervals are not corrected."
    rows = [(result.label.replace(" - ", " − "), formats.signed(result.difference.mean, digits)) for result in known]
    across = _axis(f"Difference in {name}", rangemode="tozero", zeroline=True)
    return Chart(title, caption, [trace for trace in data if trace["x"]], across, rows=rows)


def _dots(name: str, means: Mapping[int, Estimate], digits: int, tone: Tone, *, signed: bool = False) -> Json:
    """Means and their intervals, by row. Muted ones are hollow."""
    return {
        "name": name,
        "mode": "markers",
        "x": [_rounded(mean.mean) for mean in means.values()],
        "y": list(means),
        "error_x": _whiskers(list(means.values())),
        "hovertext": [mean.text(digits, signed=signed) for mean in means.values()],
        "marker": {"size": 9, "symbol": "circle-open" if tone == "muted" else "circle"},
        "meta": {"tone": tone},
    }


def _series(
    frames: RunFrames, metric: str, condition: Condition, x: Sequence[float], means: Sequence[Estimate], note: str = ""
) -> Json:
    """A condition has one tone in every chart."""
    name = plotly_text(condition.name, 60) + note
    return {
        "name": name,
        "mode": "lines+markers" if len(means) > 1 else "markers",
        "x": list(x),
        "y": [_rounded(mean.mean) for mean in means],
        "error_y": _whiskers(means),
        "hovertext": [f"{name}: {mean.text(frames.digits_of(metric))}" for mean in means],
        "meta": {"tone": frames.conditions.index(condition), "shaped": True},
    }


def _cells(name: str, rows: Sequence[Row], tone: Tone) -> Json:
    """Dots that each lead to a cell's page."""
    return {
        "name": plotly_text(name),
        "mode": "markers",
        "customdata": [str(row["link"]).split("/", 2)[2] for row in rows],
        "marker": {"size": 7, "opacity": 0.55 if tone == "muted" else 0.8},
        "meta": {"tone": tone, "shaped": tone != "muted"},
    }


def _whiskers(estimates: Sequence[Estimate]) -> Json:
    def reach(end: float | None, mean: float | None) -> float | None:
        return None if end is None or mean is None else round(abs(end - mean), 4)

    above, below = [reach(e.high, e.mean) for e in estimates], [reach(e.low, e.mean) for e in estimates]
    return {"type": "data", "symmetric": False, "array": above, "arrayminus": below, "width": 0, "thickness": 2}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _cases(means: Sequence[Estimate]) -> str:
    fewest, most = min(mean.cases for mean in means), max(mean.cases for mean in means)
    return f"{fewest} to {most} cases" if fewest < most else counted(most, "case")


def _axis(title: str, **settings: object) -> Json:
    return {"title": {"text": plotly_text(title)}, **settings}


def _scale(frames: RunFrames, metric: str) -> Json:
    """An axis that spans a metric's whole scale, if it has one."""
    name, top = frames.metrics[metric], frames.maximum_of(metric)
    if top is None or frames.minimum_of(metric) < 0:
        return _axis(name)
    return _axis(f"{name}, 0 to {top:g}", range=[-0.03 * top, 1.03 * top], dtick=top / 5, zeroline=False)
