"""`vhsite score`: one page against one source, with no run."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vhsite.cli import _drawing

if TYPE_CHECKING:
    from vhsite.harness.evaluator import Graded
    from vhsite.store.scores import Contract, Grade, Metric

SHOWN = 10


@click.command("score")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("candidate", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with all the evidence.")
@click.option(
    "--truth",
    type=click.Choice(["auto", "pdf", "dom", "ocr"]),
    default="auto",
    show_default=True,
    help="Where the source's text comes from.",
)
@_drawing.options
@click.option("--page", type=click.IntRange(min=1), help="The page of a PDF.  [default: 1]")
@click.option("--reference", type=click.Path(path_type=Path), help="The source's own HTML, for dom truth.")
def command(
    source: Path,
    candidate: Path,
    as_json: bool,
    truth: str,
    page: int | None,
    reference: Path | None,
) -> None:
    """Score one HTML file against one image or PDF.

    SOURCE may also be a case's folder. Its banks are cached by its hash.

    \b
    Example:
      vhsite score devset/invoice/page_snapshot.png devset/invoice/src.html
    """
    from vhsite.tasks.image_to_code.browser import missing_fonts
    from vhsite.tasks.image_to_code.browser.references import viewer_for
    from vhsite.tasks.image_to_code.cases.loading import case_from_file, viewport_of
    from vhsite.tasks.image_to_code.options import task_options
    from vhsite.tasks.image_to_code.page.assets import read_page
    from vhsite.tasks.image_to_code.scoring.pairs import scorer_for

    options = task_options(_drawing.given())
    viewer = viewer_for(options)
    case = case_from_file(source, page=page, reference=reference, options=options, viewer=viewer)
    files = viewer.gather(read_page(candidate), candidate.parent, viewport_of(case.record))
    with scorer_for(case, truth) as scorer:
        graded, contract = scorer.score(files), scorer.contract
        lacking = missing_fonts("".join(line.text for line in scorer.text.lines if line.required and line.legible))
        metrics = list(scorer.evaluator.metrics())
    if as_json:
        click.echo(json.dumps(_fields(graded, contract, metrics), indent=1, allow_nan=False))
    else:
        _print(graded, contract, metrics)
    for note in (*graded.grade.notes, *(f"The source's text needs a font that is missing: {font}" for font in lacking)):
        click.echo(f"Note: {note}", err=True)


def _fields(graded: Graded, contract: Contract, metrics: list[Metric]) -> dict[str, object]:
    grade = graded.grade
    values = {name: measure.value for name, measure in grade.measures.items()}
    headlines = [metric.id for metric in metrics if metric.kind == "headline"]
    return {
        "score": grade.score,
        "trusted_score": grade.trusted_score,
        **{name: values[name] for name in (*headlines, *contract.weights)},
        **{metric.id: values[metric.id] for metric in metrics if metric.part_of},
        contract.pass_field: grade.reaches_mark,
        "passed": grade.passed,
        "partial": grade.partial,
        "verdict": grade.verdict,
        "status": grade.fault or "ok",
        "contract": contract.id,
        "scorer": contract.scorer,
        "truth": grade.truth,
        "visual_bank": contract.visual_bank,
        "weights": grade.weights,
        "findings": [finding.model_dump(mode="json", exclude={"crop"}) for finding in grade.findings],
        "losses": [loss.model_dump(mode="json") for loss in grade.losses],
        "notes": grade.notes,
        "diagnostics": {metric.id: values[metric.id] for metric in _diagnostics(metrics)},
        "reasons": {name: part.reason for name, part in grade.measures.items() if part.reason},
        **graded.evidence.model_dump(mode="json", include={"items", "questions"}),
    }


def _diagnostics(metrics: list[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.kind in ("diagnostic", "secondary") and not metric.part_of]


def _print_headline(grade: Grade, headline: Metric, metrics: list[Metric]) -> None:
    """A headline measure in one line with its parts. Its losses come later."""
    measure = grade.measures[headline.id]
    if measure.value is None:
        click.echo(f"{headline.label} is unavailable. {measure.reason}")
        return
    values = [(metric.label, grade.measures[metric.id].value) for metric in metrics if metric.part_of == headline.id]
    parts = ", ".join(f"{label.lower()} {value:.2f}" for label, value in values if value is not None)
    click.echo(f"{headline.label} {measure.value:.2f} of 1{f': {parts}' if parts else ''}.")


def _print(graded: Graded, contract: Contract, metrics: list[Metric]) -> None:
    from vhsite.cli._console import print_table

    grade = graded.grade
    labels = {metric.id: metric.label for metric in metrics}
    headlines = [metric for metric in metrics if metric.kind == "headline"]
    outcome = "passed" if grade.passed else "not passed"
    click.echo(
        f"Score {grade.score:.2f} of 5, trusted {grade.trusted_score:.2f}: {outcome}, {grade.verdict or grade.fault}."
    )
    for headline in headlines:
        _print_headline(grade, headline, metrics)
    click.echo(f"Contract {contract.id}, truth from {grade.truth}.")
    for headline in headlines:
        if losses := [(f"{loss.amount:.3f}", loss.message) for loss in grade.losses if loss.metric == headline.id]:
            print_table(f"Largest losses of {headline.label.lower()}", ["Cost", "What"], losses, left=2)
    parts = [(name, grade.measures[name]) for name in contract.weights]
    print_table(
        "",
        ["Part", "Of 5", "Weight", "Checks"],
        [
            (
                labels[name],
                part.value,
                grade.weights.get(name),
                f"{part.passed} of {part.total}" if part.total else part.reason,
            )
            for name, part in parts
        ],
    )
    others = [(metric.label, grade.measures[metric.id].value) for metric in _diagnostics(metrics)]
    print_table("", ["Diagnostic", "Of 1"], others)
    lines = [
        (item.failure, item.expected or item.actual, item.message) for item in graded.evidence.items if not item.passed
    ]
    checks = [
        (
            question.question,
            "" if question.bbox is None else str([round(side) for side in question.bbox]),
            f"{question.answer}. {question.reason}",
        )
        for question in graded.evidence.questions
        if not question.passed
    ]
    findings = [(finding.kind, finding.severity, f"{finding.share:.0%}", finding.message) for finding in grade.findings]
    for title, columns, rows in (
        ("Findings", ["Kind", "Severity", "Share", "What"], findings),
        ("Failed lines", ["Failure", "Text", "Why"], lines),
        ("Failed questions", ["Question", "Box", "Answer"], checks),
    ):
        if rows:
            more = f" ({SHOWN} of {len(rows)}; --json has them all)" if len(rows) > SHOWN else ""
            print_table(title + more, columns, rows[:SHOWN], left=len(columns))
