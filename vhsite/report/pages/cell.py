"""The page of a cell: its score, the evidence behind it, its artifact and its epochs."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.report import formats
from vhsite.report.pages.case import source_text
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.findings import shown_findings
from vhsite.report.pages.timeline import timeline
from vhsite.report.privacy.artifacts import MAX_SHOWN
from vhsite.report.site.diffs import DiffSpan, character_diff
from vhsite.report.site.images import PublishedImage
from vhsite.store.base import CellKey
from vhsite.store.experiment import CaseRecord
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Evidence, Question, TextPair
from vhsite.store.slugs import slug


@dataclass(frozen=True)
class Compared:
    pair: TextPair
    left: list[DiffSpan]
    right: list[DiffSpan]
    marked: bool


@dataclass(frozen=True)
class Questions:
    """Those that count towards one measure."""

    label: str
    anchor: str
    numbered: list[tuple[int, Question]]


def _grouped(context: RunContext, questions: list[Question]) -> list[Questions]:
    labels, groups = {metric.id: metric.label for metric in context.metrics}, dict[str, Questions]()
    for number, question in enumerate(questions, 1):
        if (name := question.metric) not in groups:
            groups[name] = Questions(labels.get(name, formats.sentence(name)), f"questions-{slug(name)}", [])
        groups[name].numbered.append((number, question))
    return list(groups.values())


def _compared(pair: TextPair) -> Compared:
    if pair.diff and (spans := character_diff(pair.left, pair.right)):
        return Compared(pair, *spans, marked=True)
    left, right = (text[:MAX_SHOWN] + "…" * (len(text) > MAX_SHOWN) for text in (pair.left, pair.right))
    return Compared(pair, [DiffSpan(left, False)], [DiffSpan(right, False)], marked=False)


def _viewport(case: CaseRecord, sources: list[PublishedImage]) -> tuple[int, int]:
    """The size of the preview's window."""
    match case.details.get("viewport"):
        case [int(width), int(height)] if width > 0 and height > 0:
            return width, height
    return sources[0].width if sources else 1280, 720


def write_cell(context: RunContext, key: CellKey) -> None:
    run, evaluation = context.run, context.evaluation
    result, case = context.result(key), run.cases[key.case]
    epochs = timeline(context, result.cell)
    latest = next((step for step in reversed(epochs.steps) if step.epoch.artifact), None)
    renders = latest.images if latest else []
    evidence, damage, redrawn = Evidence(), None, []
    if evaluation and result.score:
        try:
            evidence = evaluation.evidence(result.score)
        except DamagedRun as error:
            damage = context.note(error)
        if evidence.pictures:
            redrawn = context.images(evaluation.evidence_dir(result.score), evidence.pictures)
    sources = context.sources(key.case)
    context.write(
        "cell.html",
        f"cells/{key.path}/index.html",
        key=key,
        case=case,
        condition=run.conditions[key.condition],
        result=result,
        score=result.score,
        neighbours=context.grid.neighbours(key),
        withheld=key.case in run.withheld,
        sources=sources,
        source_text=None if evidence.texts else source_text(context, key.case),
        renders=redrawn or renders,
        redrawn=bool(redrawn),
        latest=latest,
        timeline=epochs,
        findings=shown_findings(context, result.score),
        items=sorted(enumerate(evidence.items, 1), key=lambda numbered: numbered[1].passed),
        questions=_grouped(context, evidence.questions),
        texts=[_compared(pair) for pair in evidence.texts],
        damage=damage,
        viewport=_viewport(case, sources),
    )
