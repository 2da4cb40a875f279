"""Gathers the scores of each level, decides from them whether reflow may ship, and writes the reports.

No report quotes a private corpus.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from vhsite.analysis import inference
from vhsite.analysis.markup import markdown, markdown_table
from vhsite.prose import counted
from vhsite.store.base import Files, Record, Table
from vhsite.store.experiment import CaseRecord, ModelProfile
from vhsite.store.reader import Run
from vhsite.store.scores import Check, Score, Summary
from vhsite.tasks.reflow.cases import facts_of, image_tokens, pages_of
from vhsite.tasks.reflow.options import FAITHFUL, JUDGE_PASS, OCR, Level, arm_of
from vhsite.tasks.reflow.pages import Rendering

EMBEDDED_OCR = "the embedded OCR"

_TITLES = {"transcribe": "L1, transcription", "replay": "L2, replay"}
_STEMS = {"transcribe": "l1", "replay": "l2"}


class RenderingResult(Record):
    """One rendering of one case. Shares are means over its replicates."""

    images: int
    image_tokens: int
    score: float | None
    pass_rate: float | None
    notes: list[str]


class CaseResult(Record):
    case: str
    characters: int
    fallback: bool
    missing_characters: int
    baseline: RenderingResult
    reflow: RenderingResult


class Mean(Record):
    mean: float | None
    low: float | None = None
    high: float | None = None
    cases: int


class Totals(Record):
    """One rendering over all the cases of a level."""

    score: Mean
    macro_accuracy: float | None
    """Over all characters together. Only transcription has one."""
    pass_rate: float | None
    """Over the planned cells: one with no score does not pass."""
    images: int
    image_tokens: int


class LevelResult(Record):
    level: Level
    simulated: bool
    synthetic_corpus: bool
    reader: str
    judge: str | None
    font: str
    planned: int
    scored: int
    gaps: list[str]
    """Why these results are not complete."""
    baseline: Totals
    reflow: Totals
    difference: Mean
    """Reflow minus baseline, paired by case."""
    image_savings: float
    token_savings: float
    cases: list[CaseResult]


def level_result(
    run: Run, scores: Sequence[Score], level: Level, simulated: bool, judge: str | None
) -> LevelResult | None:
    """None when the run has no cell of this level."""
    experiment = run.record.experiment
    arms = {c.id: arm.rendering for c in experiment.conditions if (arm := arm_of(c)).level == level}
    own = [score for score in scores if score.cell.condition in arms]
    if not own:
        return None
    grouped: dict[str, dict[Rendering, list[Score]]] = defaultdict(lambda: {"baseline": [], "reflow": []})
    for score in own:
        grouped[score.cell.case][arms[score.cell.condition]].append(score)
    records = [run.cases[case] for case in grouped]
    conditions = [experiment.condition(condition) for condition in arms]
    model = experiment.models.get(conditions[0].model or "")
    cases = [_case_result(record, grouped[record.id], model) for record in records]
    baseline, reflow = (
        _totals(level, cases, side) for side in ([c.baseline for c in cases], [c.reflow for c in cases])
    )
    readers = {EMBEDDED_OCR if c.controller == OCR else experiment.models[c.model or ""].model for c in conditions}
    scored = sum(score.score is not None for score in own)
    # A baseline that broke off would flatter reflow. Reflow's own failures are results, and count as they scored.
    cells = (run.cell(score.cell) for score in own if arms[score.cell.condition] == "baseline")
    broken = sum(cell.finished and cell.status != "ok" for cell in cells)
    gaps = {
        "only one rendering was run": len(arms) < 2,
        f"{len(own) - scored} of {len(own)} cells have no score": scored < len(own),
        f"the baseline failed or was cut off in {broken} of its cells": broken > 0,
        "the renderings had different readers": len(readers) > 1,
        "no text could be reflowed": all(case.fallback for case in cases),
    }
    return LevelResult(
        level=level,
        simulated=simulated,
        synthetic_corpus=not any(record.private for record in records),
        reader=" and ".join(sorted(readers)),
        judge=judge if level == "replay" else None,
        font=facts_of(records[0]).layout.font,
        planned=len(own),
        scored=scored,
        gaps=[gap for gap, holds in gaps.items() if holds],
        baseline=baseline,
        reflow=reflow,
        difference=_difference(cases),
        image_savings=1 - reflow.images / baseline.images,
        token_savings=1 - reflow.image_tokens / baseline.image_tokens,
        cases=cases,
    )


def _case_result(case: CaseRecord, scores: dict[Rendering, list[Score]], model: ModelProfile | None) -> CaseResult:
    def outcome(rendering: Rendering) -> RenderingResult:
        own = scores[rendering]
        values = [score.score for score in own if score.score is not None]
        notes = (note for score in own for note in (*score.notes, score.unavailable) if note)
        return RenderingResult(
            images=len(pages_of(case, rendering)),
            image_tokens=image_tokens(case, rendering, model),
            score=fmean(values) if values else None,
            pass_rate=fmean(score.passed for score in own) if own else None,
            # A provider's error, like a judge's reason, may quote the text.
            notes=[] if case.private else list(dict.fromkeys(notes)),
        )

    facts = facts_of(case)
    return CaseResult(
        case=case.name,
        characters=facts.characters,
        fallback=facts.fallback,
        missing_characters=facts.missing_characters,
        baseline=outcome("baseline"),
        reflow=outcome("reflow"),
    )


def _totals(level: Level, cases: list[CaseResult], outcomes: list[RenderingResult]) -> Totals:
    values = np.array([outcome.score for outcome in outcomes], dtype=float)
    found = inference.estimate(values, 1, 0, 0, inference.CAUTIOUS)
    known = ~np.isnan(values)
    lengths = np.array([case.characters for case in cases])[known]
    rates = [outcome.pass_rate for outcome in outcomes if outcome.pass_rate is not None]
    return Totals(
        score=Mean(mean=found.mean, low=found.low, high=found.high, cases=found.cases),
        macro_accuracy=float(np.average(values[known], weights=lengths))
        if level == "transcribe" and known.any()
        else None,
        pass_rate=fmean(rates) if known.any() else None,
        images=sum(outcome.images for outcome in outcomes),
        image_tokens=sum(outcome.image_tokens for outcome in outcomes),
    )


def _difference(cases: list[CaseResult]) -> Mean:
    pairs = np.array([(case.reflow.score, case.baseline.score) for case in cases], dtype=float)
    reflow, baseline = pairs[~np.isnan(pairs).any(axis=1)].T
    low, high = inference.difference_interval(reflow, baseline, 1) if len(reflow) > 1 else (None, None)
    return Mean(mean=float((reflow - baseline).mean()) if len(reflow) else None, low=low, high=high, cases=len(reflow))


def percent(value: float) -> str:
    return f"{value:z.2%}"


def points(value: float) -> str:
    return f"{100 * value:+z.2f}"


@dataclass(frozen=True)
class Rule:
    label: str
    threshold: str
    passes_at: float
    fails_under: float
    show: Callable[[float], str]

    def check(self, value: float | None, level: LevelResult | None) -> Check:
        """The state is that of the figure. Whether the figure can decide anything is for `decide`."""
        state: Literal["pass", "investigate", "fail", "unavailable"] = "unavailable"
        if level is None:
            note = "This level was not run."
        elif level.gaps or value is None:
            note = f"Incomplete: {'; '.join(level.gaps)}."
        else:
            exact = round(value, 9)  # a mean of 0.8s must not fall short of 0.8
            state = "pass" if exact >= self.passes_at else "fail" if exact < self.fails_under else "investigate"
            note = "Simulated." if level.simulated else f"Read by {level.reader}."
        shown = "unavailable" if value is None else self.show(value)
        return Check(label=self.label, value=shown, threshold=self.threshold, state=state, note=note)


DIFFERENCE = Rule(
    "Accuracy difference",
    "-2 points or more; under -5 is materially worse",
    -0.02,
    -0.05,
    lambda value: f"{points(value)} points",
)
MACRO = Rule("Macro accuracy of reflow", "95% or more", FAITHFUL, FAITHFUL, percent)
JUDGE_MEAN = Rule("Mean judge score", "0.80 or more; investigate from 0.65", 0.8, 0.65, "{:.3f}".format)
PASS_RATE = Rule(f"Judge's pass rate at {JUDGE_PASS}", "80% or more; investigate from 60%", 0.8, 0.6, percent)


def decide(transcribed: LevelResult | None, replayed: LevelResult | None) -> Summary:
    """Only a model's real and complete results count, for or against."""
    first = [
        DIFFERENCE.check(transcribed.difference.mean if transcribed else None, transcribed),
        MACRO.check(transcribed.reflow.macro_accuracy if transcribed else None, transcribed),
    ]
    second = [
        JUDGE_MEAN.check(replayed.reflow.score.mean if replayed else None, replayed),
        PASS_RATE.check(replayed.reflow.pass_rate if replayed else None, replayed),
    ]
    levels = [level for level in (transcribed, replayed) if level]
    by_ocr = transcribed is not None and EMBEDDED_OCR in transcribed.reader
    deciding = second if by_ocr else first + second

    def named(state: str) -> str:
        return "; ".join(f"{check.label.lower()} is {check.value}" for check in deciding if check.state == state)

    if any(level.simulated for level in levels):
        decision, reason = "no decision", "A dry run decides nothing."
    elif failed := named("fail"):
        decision, reason = "do not ship", f"Reflow fails the shipping gate: {failed}."
    elif by_ocr:
        decision, reason = "no decision", "The embedded OCR read the pages, which says nothing of how a model would."
    elif any(check.state == "unavailable" for check in deciding):
        absent = [
            f"{name} was not run" for name, own in (("transcription", transcribed), ("replay", replayed)) if not own
        ]
        gaps = absent + [gap for level in levels for gap in level.gaps]
        decision, reason = "no decision", f"The results are incomplete: {'; '.join(gaps)}."
    elif doubtful := named("investigate"):
        decision, reason = "investigate", f"Reflow falls short of the shipping gate: {doubtful}."
    else:
        decision, reason = "ship", "Reflow passes all four checks of the shipping gate."
    return Summary(decision=decision, reason=" ".join([reason, *map(_finding, levels)]), checks=first + second)


def _finding(level: LevelResult) -> str:
    corpus = "synthetic " if level.synthetic_corpus else ""
    baseline, reflow, count = level.baseline.score.mean, level.reflow.score.mean, level.reflow.score.cases
    if baseline is None or reflow is None:
        return f"The {corpus}{'text blocks' if level.level == 'transcribe' else 'conversations'} lack scores."
    saved = f"{abs(level.token_savings):.0%} {'fewer' if level.token_savings >= 0 else 'more'} image tokens"
    if level.level == "replay":
        return f"On {counted(count, f'{corpus}conversation')}, the judge gave reflow {reflow:.2f} of 1, with {saved}."
    return (
        f"On {counted(count, f'{corpus}text block')}, reflow was read with {reflow:.1%} accuracy "
        f"against the baseline's {baseline:.1%}, with {saved}."
    )


def summarise(run: Run, scores: Sequence[Score], simulated: bool, judge: str | None) -> tuple[Summary, Files]:
    transcribed = level_result(run, scores, "transcribe", simulated, judge)
    replayed = level_result(run, scores, "replay", simulated, judge)
    levels = [level for level in (transcribed, replayed) if level]
    summary = decide(transcribed, replayed).replace(tables=[_overview(level) for level in levels])
    checklist = Table(
        title="Shipping gate",
        columns=["Check", "State", "Value", "Threshold", "Note"],
        rows=[[check.label, check.state, check.value, check.threshold, check.note] for check in summary.checks],
    )
    verdict = f"**Decision: {summary.decision}.** {markdown(summary.reason)}"
    files = {"summary.md": _document("summary", run, simulated, [verdict], [checklist, *summary.tables])}
    for level in levels:
        stem = _STEMS[level.level]
        files[f"{stem}-report.md"] = _document(
            _TITLES[level.level], run, simulated, [], [_overview(level), _cases(level)]
        )
        files[f"{stem}-results.json"] = level.to_bytes()
    return summary.replace(downloads=list(files)), files


def _document(title: str, run: Run, simulated: bool, opening: list[str], tables: list[Table]) -> bytes:
    marker = ["**Simulated.** No figure here measures a model."] if simulated else []
    blocks = [f"# Reflow: {title}", f"Run {markdown(run.id)}.", *marker, *opening]
    return ("\n\n".join([*blocks, *(markdown_table(table, 2) for table in tables)]) + "\n").encode()


def _shown(value: float | None, show: Callable[[float], str]) -> str:
    return "unavailable" if value is None else show(value)


def _interval(found: Mean, show: Callable[[float], str]) -> str:
    limits = "" if found.low is None or found.high is None else f" ({show(found.low)} to {show(found.high)})"
    return _shown(found.mean, show) + limits


def _saving(share: float) -> str:
    return f"{abs(share):.1%} {'fewer' if share >= 0 else 'more'}"


def _overview(level: LevelResult) -> Table:
    sides = level.baseline, level.reflow
    rows: list[list[str | int | float | None]]
    if level.level == "transcribe":
        difference = _interval(level.difference, points) + ("" if level.difference.mean is None else " points")
        rows = [
            ["Mean accuracy", *(_interval(side.score, percent) for side in sides), difference],
            ["Macro accuracy", *(_shown(side.macro_accuracy, percent) for side in sides), None],
            [f"Read at {FAITHFUL:.0%} or better", *(_shown(side.pass_rate, percent) for side in sides), None],
        ]
    else:
        rows = [
            ["Mean judge score", "the reference", _interval(level.reflow.score, "{:.3f}".format), None],
            [f"Pass rate at {JUDGE_PASS}", None, _shown(level.reflow.pass_rate, percent), None],
        ]
    rows += [
        ["Cases with a score", *(f"{side.score.cases}/{len(level.cases)}" for side in sides), None],
        ["Images", *(side.images for side in sides), _saving(level.image_savings)],
        ["Image tokens", *(f"{side.image_tokens:,}" for side in sides), _saving(level.token_savings)],
    ]
    fallbacks = sum(case.fallback for case in level.cases)
    missing = sum(case.missing_characters for case in level.cases)
    about = [
        f"Read by {level.reader}" + (f", judged by {level.judge}." if level.judge else "."),
        f"The corpus is {'synthetic' if level.synthetic_corpus else 'private'}. Font: {level.font}.",
        "In brackets: 95% intervals over cases.",
        *([f"Cases that hold the marker, and so fell back to the baseline: {fallbacks}."] if fallbacks else []),
        *([f"Characters that the font lacks, drawn as boxes: {missing}."] if missing else []),
        *([f"Incomplete: {'; '.join(level.gaps)}."] if level.gaps else []),
    ]
    title = _TITLES[level.level] + (" (simulated)" if level.simulated else "")
    return Table(title=title, description=" ".join(about), columns=["", "Baseline", "Reflow", "Change"], rows=rows)


def _cases(level: LevelResult) -> Table:
    def scores(case: CaseResult) -> list[str]:
        if level.level == "replay":
            return [_shown(case.reflow.score, "{:.2f}".format)]
        return [_shown(side.score, percent) for side in (case.baseline, case.reflow)]

    def notes(case: CaseResult) -> str:
        if level.level == "replay" and case.reflow.notes:
            return " ".join(case.reflow.notes)
        lacking = f"Characters that the font lacks: {case.missing_characters}." if case.missing_characters else ""
        return f"Fell back to the baseline. {lacking}" if case.fallback else lacking

    heads = ["Judge score"] if level.level == "replay" else ["Baseline accuracy", "Reflow accuracy"]
    return Table(
        title="Cases",
        description="Images and tokens are the baseline's / reflow's."
        + ("" if level.synthetic_corpus else " The judge's reasons could quote a private corpus, and are left out."),
        columns=["Case", "Characters", *heads, "Images", "Image tokens", "Notes"],
        rows=[
            [
                case.case,
                case.characters,
                *scores(case),
                f"{case.baseline.images} / {case.reflow.images}",
                f"{case.baseline.image_tokens} / {case.reflow.image_tokens}",
                notes(case) or None,
            ]
            for case in level.cases
        ],
    )
