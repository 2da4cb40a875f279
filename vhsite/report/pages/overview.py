"""The front page of a run: its card, ranking, matrix and downloads, and what separates its conditions."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from vhsite.analysis import checkpoints, comparisons, conditions, exports
from vhsite.analysis.cautions import cautions, lacking_scores
from vhsite.analysis.checkpoints import Curve
from vhsite.analysis.conditions import ConditionSummary
from vhsite.analysis.frames import RunFrames
from vhsite.analysis.paired import Comparison
from vhsite.analysis.resources import Priced, priced
from vhsite.analysis.tables import FINDINGS, added_tables
from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.findings import anchor_of
from vhsite.report.pages.outcome import loss_rows, read_evidence, why_lost
from vhsite.report.pages.shown import CellResult, ShownRun
from vhsite.report.patches import Patches, Sides
from vhsite.report.privacy import read_text
from vhsite.report.scales import REPAIR, Axis, HeatRange, Scale, explaining
from vhsite.report.site import RunCard
from vhsite.store.base import CellKey
from vhsite.store.experiment import Condition
from vhsite.store.rows import to_csv, to_json
from vhsite.store.scores import Finding, Loss, Summary
from vhsite.store.slugs import slug

MOST_ACROSS = 3
"""Replicates in one line of a slot."""
_INERT = (".csv", ".json", ".md", ".tex", ".txt")
_FORMATS = {"latex": "The ranking in LaTeX", "matrix": "The headline of every cell", "markdown": "A report in Markdown"}
PAIRS_SHOWN = 5
_NOTABLE = 0.01
"""A gap in a part is named only from this share of its scale."""
FAULTS_SHOWN = 4
LARGEST = 3
"""Of the kinds of loss in a cell, only so many count as its faults."""
LEAST_SHARE = 0.02
"""A kind of loss that costs less of the scale than this is no fault."""


class Tile(NamedTuple):
    """One cell in the matrix."""

    result: CellResult
    values: list[str]
    """One for each metric, as it is shown; empty where there is none."""
    thumbnail: str | None


class Matrix:
    """Making it publishes the thumbnails."""

    def __init__(self, context: RunContext) -> None:
        run = context.run
        self.sources = {case: next(iter(context.sources(case)), None) for case in run.cases}
        self.tiles = {key: _tile(context, result) for key, result in run.results.items()}
        self.pictured = any(tile.thumbnail for tile in self.tiles.values())
        self.states = {result.state for result in run.results.values()}
        self.across = {c.id: min(c.replicates, MOST_ACROSS) if c.id in run.repeated else 1 for c in run.conditions}
        self.apart = {after.id for before, after in pairwise(run.conditions) if before.role != after.role}
        """The first condition of each role but the first."""
        tags: dict[str, set[str]] = {}
        for case in run.cases.values():
            for tag, value in case.tags.items():
                tags.setdefault(tag, set()).add(value)
        self.tags = {tag: sorted(values) for tag, values in sorted(tags.items()) if len(values) > 1}


def _tile(context: RunContext, result: CellResult) -> Tile:
    score, renders = result.score, context.renders(result.cell, result.cell.final)
    every = context.run.scales.every
    values = ["" if (value := scale.of(score)) is None else f"{value:z.{scale.digits}f}" for scale in every]
    return Tile(result, values, renders[0].thumbnail if renders else None)


def write_front(context: RunContext, frames: RunFrames, **values: object) -> RunCard:
    """Write the front page, which names all the damage met so far, and return the run's card."""
    run, summaries, metric = context.run, conditions.summaries(frames), frames.headline
    problems, warned = sorted(set(context.stored.problems)), cautions(context.stored, context.evaluation)
    ends = [end for one in summaries if (mean := one.estimate(metric)) for end in (mean.mean, mean.low) if end]
    by_id = {one.condition.id: one for one in summaries if one.estimate(metric).mean is not None}
    reversal = comparisons.reversal(frames, metric)
    values |= {
        "problems": problems,
        "answer": comparisons.headline(frames, metric),
        "summary": run.evaluation.summary if run.evaluation else Summary(),
        "axis": Axis(math.floor(10 * min([0, *ends])) / 10, run.scales.headline.maximum or 1, 1),
        "leaders": [by_id[one.id] for one in comparisons.contenders(frames, metric) if one.id in by_id],
    }
    context.write(
        "run.html",
        "index.html",
        origins=[result.cell.origin.run for result in run.results.values() if result.cell.origin],
        cautions=warned,
        roles=[(role, list(members)) for role, members in groupby(summaries, key=lambda one: one.condition.role)],
        beside=[one for one in run.scales.leading[1:] if one.id == REPAIR or (reversal and one.id == reversal[0])],
        reversal=reversal,
        others=[run.scales.by_id[name] for name in frames.beside(metric)],
        gated=any(summary.gated for summary in summaries),
        added=added_tables(frames, metric),
        steps=step_chart(frames),
        pairs=leading_pairs(run, frames),
        findings=FINDINGS,
        parts_heat=parts_heat(run, summaries),
        faults=commonest_faults(context),
        fault_limits=(LARGEST, LEAST_SHARE),
        cost=cost_chart(frames),
        **values,
    )
    return RunCard(
        id=run.id,
        markup=context.render("run/card.html", "", **values).encode(errors="replace").decode(),
        created=run.record.created,
        cells=len(run.results),
        problems=problems,
        advice=[one.sentence for one in warned] + lacking_scores(context.stored, context.evaluation, frames.records),
        seal=run.seal,
    )


def write_downloads(context: RunContext, frames: RunFrames) -> list[tuple[str, str, int]]:
    """Write the files that readers can take away. Returns the name, the description and the size of each."""
    files = {}
    if context.evaluation:
        files["summary.csv"] = "What to report, for each condition", to_csv(exports.summary_rows(frames))
        files |= {exports.FILE_NAMES[form]: (about, exports.render(frames, form)) for form, about in _FORMATS.items()}
    files["final-scores.csv"] = "Every figure of every cell", to_csv(frames.rows)
    files["final-scores.json"] = "The same rows in JSON", to_json(frames.rows)
    if any(len(cell.epochs) > 1 for cell in frames.records):
        files["epochs.csv"] = "Scores and spending of every epoch", to_csv(frames.epoch_rows)
    for name, content in _task_reports(context).items():
        files[f"task-{name}" if name in files else name] = ("From the task", content)
    downloads = []
    for name, (about, content) in files.items():
        context.output.write(f"runs/{context.run.id}/downloads/{name}", content)
        downloads.append((name, about, len(content.encode(errors="replace"))))
    return downloads


def _task_reports(context: RunContext) -> dict[str, str]:
    """A task's own reports, by name. They may quote its cases, so a run with a private case publishes none."""
    if context.evaluation is None or context.run.withheld:
        return {}
    reports = {}
    for stored in context.evaluation.record.summary.downloads:
        if found := read_text(context.evaluation.path, stored, context.stored.scrub):
            name = slug(stored.replace("/", "-") + ("" if stored.endswith(_INERT) else ".txt"))
            reports[name] = _scrubbed(context, found.text)
    return reports


def _scrubbed(context: RunContext, text: str) -> str:
    try:
        return json.dumps(context.stored.scrub.value(json.loads(text)), indent=1, ensure_ascii=False) + "\n"
    except ValueError:
        return context.stored.scrub.text(text)


class CellFault(NamedTuple):
    """One fault in one cell."""

    label: str
    tone: str
    weight: float
    key: CellKey
    anchor: str = ""
    cause: Loss | Finding | None = None
    """None for a failure, and for any fault of a private case."""


class CommonFault(NamedTuple):
    """A fault of one condition, with its worst example."""

    worst: CellFault
    cells: int
    sentence: str
    patches: Patches | None


class StepChart(NamedTuple):
    curves: list[Curve]
    across: Axis
    up: Axis


class CostChart(NamedTuple):
    points: list[Priced]
    across: Axis
    up: Axis
    frontier: list[Priced]
    """Those that have no rival which is both as good and as cheap."""
    unknown: list[str]
    """The names of the conditions whose cost is not known."""


def leading_pairs(run: ShownRun, frames: RunFrames) -> list[tuple[Comparison, list[str]]]:
    """Each leading condition against the next, or each late step against the one before, and their widest parts."""
    asked = checkpoints.changes(frames)[::-1] or comparisons.neighbours(frames)
    pairs = [pair for pair in asked if pair.difference.mean is not None]
    return [(pair, _widest_parts(run, frames, pair)) for pair in pairs[:PAIRS_SHOWN]]


def _widest_parts(run: ShownRun, frames: RunFrames, pair: Comparison) -> list[str]:
    """Name the parts in which two conditions lie furthest apart, over the cases that both have."""
    ids = {condition.name: condition.id for condition in run.conditions}
    gaps: dict[Scale, float] = {}
    for part in run.scales.telling:
        grid = frames.grid(part.id)
        by_case = grid.means[:, grid.column[ids[pair.first]]] - grid.means[:, grid.column[ids[pair.second]]]
        if not np.isnan(by_case).all() and abs(gap := float(np.nanmean(by_case))) >= _NOTABLE * (part.maximum or 1):
            gaps[part] = gap
    widest = sorted(gaps, key=lambda part: -abs(gaps[part]) / (part.maximum or 1))[:2]
    return [f"{part.in_sentence} ({formats.signed(gaps[part], 2)})" for part in widest]


def parts_heat(run: ShownRun, summaries: list[ConditionSummary]) -> HeatRange | None:
    """The range of the means of the headline's parts, controls aside. None where it has no parts."""
    parts = run.scales.telling
    means = [one.estimate(part.id).mean for one in summaries if one.condition.role != "control" for part in parts]
    return HeatRange.over((mean for mean in means if mean is not None), parts[0]) if parts else None


def commonest_faults(context: RunContext) -> list[tuple[Condition, int, list[CommonFault]]]:
    """For each condition but the controls: its count of cells, and its faults, the commonest first."""
    run, found = context.run, []
    for condition in (condition for condition in run.conditions if condition.role != "control"):
        keys = [key for key in run.results if key.condition == condition.id]
        by_label: defaultdict[str, list[CellFault]] = defaultdict(list)
        for fault in (fault for key in keys for fault in _cell_faults(run, key)):
            by_label[fault.label].append(fault)
        commonest = sorted(by_label.values(), key=lambda seen: (-len(seen), -sum(one.weight for one in seen)))
        faults = [_with_example(context, seen) for seen in commonest[:FAULTS_SHOWN]]
        found.append((condition, len(keys), faults))
    return found if run.evaluation and any(faults for _, _, faults in found) else []


def _with_example(context: RunContext, seen: list[CellFault]) -> CommonFault:
    """The example is the worst that is not of a private case, if there is one."""
    run = context.run
    worst = max(seen, key=lambda one: (one.key.case not in run.withheld, one.weight))
    result, cause = run.results[worst.key], worst.cause
    if cause is None:
        sentence = "This case is private." if worst.key.case in run.withheld else why_lost(result)
        return CommonFault(worst, len(seen), sentence, None)
    evidence, _ = read_evidence(context, result.score)
    redrawn = context.evidence_images(result.score, evidence.pictures)
    sides = Sides.of(context.sources(worst.key.case), redrawn or context.renders(result.cell, result.cell.final))
    if isinstance(cause, Finding):
        return CommonFault(worst, len(seen), cause.message, sides.patches(None, cause.bbox) if sides else None)
    [row] = loss_rows([cause], run.scales.headline, evidence, "loss", sides)
    return CommonFault(worst, len(seen), row.sentence, row.patches)


def _cell_faults(run: ShownRun, key: CellKey) -> list[CellFault]:
    result = run.results[key]
    if result.state == "failed":
        return [CellFault(f"Failed: {result.label}", "bad", 1, key)]
    if result.score is None or result.cell.final is None:
        return []
    public = key.case not in run.withheld
    found: dict[str, CellFault] = {}
    for finding in result.score.hacks:
        fault = CellFault(formats.sentence(finding.kind), "bad", finding.share, key)
        found.setdefault(
            fault.label, fault._replace(anchor=anchor_of(finding.kind), cause=finding) if public else fault
        )
    return [
        *found.values(),
        *(seen for seen in _largest_losses(run, key, public=public) if seen.label not in found),
    ]


def _largest_losses(run: ShownRun, key: CellKey, *, public: bool) -> list[CellFault]:
    """A cell's costliest kinds of loss. Each links to the largest loss of its kind."""
    scale, losses = explaining(run.scores[key], run.scales)
    kinds: dict[str, CellFault] = {}
    for number, loss in enumerate(losses, 1):
        if loss.kind in ("", "faked work"):  # The findings name what is faked.
            continue
        fault = CellFault(formats.sentence(loss.kind), "", 0, key)
        first = kinds.get(loss.kind, fault._replace(anchor=f"loss-{number}", cause=loss) if public else fault)
        kinds[loss.kind] = first._replace(weight=first.weight + loss.amount / (scale.maximum or 1))
    costly = [seen for seen in kinds.values() if seen.weight >= LEAST_SHARE]
    return sorted(costly, key=lambda seen: -seen.weight)[:LARGEST]


def step_chart(frames: RunFrames) -> StepChart | None:
    """None unless two checkpoints have a score."""
    curves = [Curve(c.name, [p for p in c.points if p.mean.mean is not None]) for c in checkpoints.curves(frames)]
    points = [point for curve in curves for point in curve.points]
    if len(points) < 2:
        return None
    ends = [end for point in points for end in (point.mean.mean, point.mean.low, point.mean.high) if end is not None]
    steps, top = [point.step for point in points], frames.maximum_of(frames.headline) or math.inf
    across = Axis.around(min(steps), max(*steps, min(steps) + 4))
    return StepChart(curves, across, Axis.around(min(ends), max(ends), top))


def cost_chart(frames: RunFrames) -> CostChart | None:
    """None unless two conditions have a known cost, and one of them is not free."""
    points, unknown = priced(frames, frames.headline, "cost_usd")
    if len(points) < 2 or not any(point.spent for point in points):
        return None
    qualities = [point.quality for point in points]
    up = Axis.around(min(qualities), max(qualities), frames.maximum_of(frames.headline) or math.inf)
    frontier = [point for point in points if not any(_outdoes(other, point) for other in points)]
    return CostChart(points, Axis.around(0, max(point.spent for point in points)), up, frontier, unknown)


def _outdoes(one: Priced, other: Priced) -> bool:
    no_worse = one.quality >= other.quality and one.spent <= other.spent
    return no_worse and (one.quality, one.spent) != (other.quality, other.spent)
