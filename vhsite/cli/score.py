"""`vhsite score`: pages against one source, with no run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vhsite.cli import _options
from vhsite.cli._console import print_table
from vhsite.errors import VhsiteError

if TYPE_CHECKING:
    from vhsite.score.page_score import Basis, PageScore
    from vhsite.store.scores import Grade, Metric

SHOWN = 10


@click.command("score")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("candidate", metavar="CANDIDATE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON object with all the evidence; for several pages, a list."
)
@_options.one_source
@click.option("--reference", type=click.Path(path_type=Path), help="The source's own HTML, for dom truth.")
@click.option("--metrics", multiple=True, metavar="NAME", help=_options.METRICS_HELP)
@click.option(
    "--editability-weight",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="The share of `reward` that a page which cannot be edited loses.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="A page that takes longer in the browser scores 0.  [default: only the limits of a run]",
)
@_options.workers
@_options.scheduler
def command(
    source: Path,
    candidate: tuple[Path, ...],
    as_json: bool,
    page: int | None,
    reference: Path | None,
    workers: int | None,
    **settings: Any,
) -> None:
    """Score HTML files, components, apps' folders or models' replies against one image or PDF.

    SOURCE may also be a case's folder. Its banks are cached by its hash.

    \b
    Example:
      vhsite score devset/invoice/page_snapshot.png devset/invoice/src.html
    """
    from vhsite import Scorer

    single = len(candidate) == 1
    with Scorer(
        imported=True, workers=0 if single else workers, pdf_page=page, **settings, **_options.drawing_given()
    ) as scorer:
        results = scorer.score_many(source, candidate, reference=reference)
    if as_json:
        objects = [{"candidate": str(path), **each.to_json()} for path, each in zip(candidate, results, strict=True)]
        click.echo(json.dumps(results[0].to_json() if single else objects, indent=1, allow_nan=False))
    elif single:
        print_details(results[0], SHOWN)
    else:
        print_overview(candidate, results)
    print_notes(candidate, results)
    if failed := sum(result.reward is None for result in results):
        raise VhsiteError(f"{failed} of {len(results)} pages could not be scored, through no fault of theirs.")


def print_overview(candidates: Sequence[Path], results: Sequence[PageScore]) -> None:
    """A line for each of several pages."""
    from vhsite.store.scores import GATE_SCORE, TRUSTED_NAME

    names = {"fidelity": "Fidelity", "editability": "Editability", "trusted_score": TRUSTED_NAME}
    if any(each.score != each.trusted_score for each in results):
        names["score"] = GATE_SCORE
    if any(each.repair is not None for each in results):
        names["repair"] = "Repair"
    names |= {metric.id: metric.label for metric in (results[0].basis.added if results[0].basis else ())}
    rows = [
        (path, each.status, each.verdict, *(getattr(each, name) for name in names), _outcome(each))
        for path, each in zip(candidates, results, strict=True)
    ]
    columns = ["Page", "Status", "Verdict", *names.values(), "Outcome"]
    print_table("", columns, rows, left=3)
    if basis := results[0].basis:
        _print_basis(basis)


def print_details(result: PageScore, shown: int) -> None:
    """All about one page, with at most `shown` rows of each kind of evidence."""
    from vhsite.store.scores import GATE_SCORE, TRUSTED_NAME

    grade, basis = result.grade, result.basis
    if grade is None or basis is None or grade.score is None:
        return
    for headline in basis.headlines:
        _print_headline(grade, headline, basis.metrics)
    before = f" ({GATE_SCORE} {grade.score:.2f} before the audit)" if grade.score != grade.trusted_score else ""
    click.echo(
        f"{TRUSTED_NAME} {grade.trusted_score:.2f} of 5{before}: {_outcome(result)}, {grade.verdict or grade.fault}."
    )
    if added := [(own.label, grade.measures[own.id].value, grade.measures[own.id].reason or "") for own in basis.added]:
        print_table("", ["Added metric", "Value", f"Verdict: {grade.verdict or grade.fault}"], added, left=3)
    _print_basis(basis)
    for headline in basis.headlines:
        if losses := [(f"{loss.amount:.3f}", loss.message) for loss in grade.losses if loss.metric == headline.id]:
            print_table(f"Largest losses of {headline.label.lower()}", ["Cost", "What"], losses, left=2)
    _print_measures(grade, basis)
    _print_evidence(result, shown)


def _outcome(result: PageScore) -> str:
    return "passed" if result.passed else "not passed"


def _print_basis(basis: Basis) -> None:
    click.echo(f"Contract {basis.contract.id}, truth from {basis.contract.truth}.\nSignature: {basis.signature}")
    for choice in basis.case.choices:
        if (choice.setting, choice.value) not in (("scale", "1"), ("color_scheme", "light"), ("device", "desktop")):
            click.echo(f"{choice.setting.replace('_', ' ').capitalize()} {choice.value}. {choice.reason}")


def _print_headline(grade: Grade, headline: Metric, metrics: Sequence[Metric]) -> None:
    """A headline measure in one line with its parts. Its losses come later."""
    measure = grade.measures[headline.id]
    if measure.value is None:
        click.echo(f"{headline.label} is unavailable. {measure.reason}")
        return
    values = [(metric.label, grade.measures[metric.id].value) for metric in metrics if metric.part_of == headline.id]
    parts = ", ".join(f"{label.lower()} {value:.2f}" for label, value in values if value is not None)
    click.echo(f"{headline.label} {measure.value:.2f} of 1{f': {parts}' if parts else ''}.")


def _print_measures(grade: Grade, basis: Basis) -> None:
    labels = {metric.id: metric.label for metric in basis.metrics}
    rows = []
    for name in basis.contract.weights:
        part = grade.measures[name]
        checks = f"{part.passed} of {part.total}" if part.total else part.reason
        rows.append((labels[name], part.value, grade.weights.get(name), checks))
    print_table("", ["Part", "Of 5", "Weight", "Checks"], rows)
    others = [(metric.label, grade.measures[metric.id].value) for metric in basis.diagnostics]
    print_table("", ["Diagnostic", "Of 1"], others)


def _print_evidence(result: PageScore, shown: int) -> None:
    findings = [(each["kind"], each["severity"], f"{each['share']:.0%}", each["message"]) for each in result.findings]
    lines = [
        (item["failure"], item["expected"] or item["actual"], item["message"])
        for item in result.items
        if not item["passed"]
    ]
    questions = [
        (each["question"], _rounded(each["bbox"]), f"{each['answer']}. {each['reason']}")
        for each in result.questions
        if not each["passed"]
    ]
    for title, columns, rows in (
        ("Findings", ["Kind", "Severity", "Share", "What"], findings),
        ("Failed lines", ["Failure", "Text", "Why"], lines),
        ("Failed questions", ["Question", "Box", "Answer"], questions),
    ):
        if rows:
            more = f" ({shown} of {len(rows)}; --json has them all)" if len(rows) > shown else ""
            print_table(title + more, columns, rows[:shown], left=len(columns))


def _rounded(box: Sequence[float] | None) -> str:
    return "" if box is None else str([round(side) for side in box])


def print_notes(candidates: Sequence[Path], results: Sequence[PageScore]) -> None:
    """On standard error. A note that several pages share is printed once."""
    for note in dict.fromkeys(note for result in results for note in result.notes):
        pages = [str(path) for path, result in zip(candidates, results, strict=True) if note in result.notes]
        about = "" if len(pages) == len(results) else f" on {', '.join(pages)}"
        click.echo(f"Note{about}: {note}", err=True)
