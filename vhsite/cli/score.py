"""`vhsite score`: pages against one source, with no run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vhsite.cli import _options
from vhsite.cli._console import print_json, print_table, tell
from vhsite.errors import VhsiteError

if TYPE_CHECKING:
    from vhsite.score.page_score import Basis, PageScore
    from vhsite.store.scores import Grade, Metric

SHOWN = 10


@click.command("score")
@click.argument("source", type=_options.PATH)
@click.argument("candidate", metavar="CANDIDATE...", nargs=-1, required=True, type=_options.PATH)
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON object with all the evidence; for several pages, a list."
)
@click.option("--full", is_flag=True, help="Also print the other scores, their parts and the failed checks.")
@_options.one_source
@click.option("--reference", type=_options.PATH, help="The source's own HTML, for dom truth.")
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
    full: bool,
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
        print_json(results[0].to_json() if single else objects)
    elif single:
        _print_page(results[0], full)
    else:
        _print_pages(candidate, results, full)
    for note in dict.fromkeys(note for result in results for note in result.notes):
        pages = [str(path) for path, result in zip(candidate, results, strict=True) if note in result.notes]
        tell(f"Note: {note}" if len(pages) == len(results) else f"Note on {', '.join(pages)}: {note}")
    if failed := sum(result.reward is None for result in results):
        raise VhsiteError(f"{failed} of {len(results)} pages could not be scored, through no fault of theirs.")


def _print_pages(candidates: Sequence[Path], results: Sequence[PageScore], full: bool) -> None:
    """A line for each page. The trusted score is shown where it puts two of them the other way round."""
    from vhsite.store.scores import GATE_SCORE, TRUSTED_NAME

    basis, names = results[0].basis, {"fidelity": "Fidelity"}
    names |= {"repair": "Repair"} if any(each.repair is not None for each in results) else {}
    trusted = [two[1] for two in sorted((each.fidelity or 0, each.trusted_score or 0) for each in results)]
    names |= {"trusted_score": TRUSTED_NAME} if full or trusted != sorted(trusted) else {}
    names |= {"score": GATE_SCORE, "editability": "Editability"} if full else {}
    names |= {metric.id: metric.label for metric in (basis.added if basis else ())}
    rows = [
        (path, each.verdict or each.status, *(_figure(name, getattr(each, name)) for name in names))
        for path, each in zip(candidates, results, strict=True)
    ]
    print_table("", ["Page", "Verdict", *names.values()], rows)
    if basis:
        _print_basis(basis)


def _figure(name: str, value: float | None) -> str:
    """With as many decimals as a run's tables give it."""
    return "unavailable" if value is None else f"{value:z.{2 if name in ('score', 'trusted_score') else 3}f}"


def _print_page(result: PageScore, full: bool) -> None:
    """Fidelity with its verdict, signature and losses. `full` adds the other scores and their evidence."""
    from vhsite.store.scores import GATE_SCORE, TRUSTED_NAME

    grade, basis = result.grade, result.basis
    if grade is None or basis is None or grade.score is None:
        return
    verdict = grade.verdict or grade.fault
    headlines = [metric for metric in basis.headlines if full or metric.id != "editability"]
    for metric in (*headlines, *basis.added):
        click.echo(_sentence(grade, metric, basis.metrics))
    click.echo(f"Verdict: {verdict}.")
    _print_basis(basis)
    for metric in headlines:
        losses = [(f"{loss.amount:.3f}", loss.message) for loss in grade.losses if loss.metric == metric.id]
        _print_some(f"Largest losses of {metric.label.lower()}", ["Cost", "What"], losses)
    findings = [
        (one.kind, one.severity, f"{one.share:.0%}", one.message) for one in (grade.findings if full else grade.hacks)
    ]
    _print_some("Findings", ["Kind", "Severity", "Share", "What"], findings)
    if not full:
        click.echo("For the other scores and their evidence, add --full.")
        return
    before = f" ({GATE_SCORE} {grade.score:.2f} before the audit)" if grade.score != grade.trusted_score else ""
    click.echo(
        f"{TRUSTED_NAME} {grade.trusted_score:.2f} of 5{before}: {'not ' * (not grade.passed)}passed, {verdict}."
    )
    _print_checks(result, grade, basis)


def _sentence(grade: Grade, metric: Metric, metrics: Sequence[Metric]) -> str:
    """A measure in one line with its parts."""
    measure = grade.measures[metric.id]
    if measure.value is None:
        return f"{metric.label} is unavailable. {measure.reason}"
    values = [(part.label, grade.measures[part.id].value) for part in metrics if part.part_of == metric.id]
    parts = ", ".join(f"{label.lower()} {value:.3f}" for label, value in values if value is not None)
    scale = f" of {metric.maximum:g}" if metric.maximum else ""
    return f"{metric.label} {measure.value:.3f}{scale}{f': {parts}' if parts else ''}."


def _print_basis(basis: Basis) -> None:
    click.echo(f"Signature: {basis.signature}\nTruth from {basis.contract.truth}.")
    for choice in basis.case.choices:
        if (choice.setting, choice.value) not in (("scale", "1"), ("color_scheme", "light"), ("device", "desktop")):
            click.echo(f"{choice.setting.replace('_', ' ').capitalize()} {choice.value}. {choice.reason}")


def _print_checks(result: PageScore, grade: Grade, basis: Basis) -> None:
    """The Gate Score's parts, the diagnostics, and the lines and questions that failed."""
    parts = [
        (
            metric.label,
            part.value,
            grade.weights.get(metric.id),
            f"{part.passed} of {part.total}" if part.total else part.reason,
        )
        for metric in basis.metrics
        if metric.id in basis.contract.weights and (part := grade.measures[metric.id])
    ]
    print_table("", ["Part", "Of 5", "Weight", "Checks"], parts)
    print_table("", ["Diagnostic", "Of 1"], [(one.label, grade.measures[one.id].value) for one in basis.diagnostics])
    lines = [(it["failure"], it["expected"] or it["actual"], it["message"]) for it in result.items if not it["passed"]]
    _print_some("Failed lines", ["Failure", "Text", "Why"], lines)
    questions = [
        (each["question"], each["bbox"] and [*map(round, each["bbox"])], f"{each['answer']}. {each['reason']}")
        for each in result.questions
        if not each["passed"]
    ]
    _print_some("Failed questions", ["Question", "Box", "Answer"], questions)


def _print_some(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        more = f" ({SHOWN} of {len(rows)}; --json has them all)" if len(rows) > SHOWN else ""
        print_table(title + more, columns, rows[:SHOWN])
