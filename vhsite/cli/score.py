"""`vhsite score`: pages against one source, with no run."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import click

from vhsite.cli import _drawing, _options
from vhsite.errors import VhsiteError

SHOWN = 10


@dataclass(frozen=True)
class _Arguments:
    source: Path
    candidates: tuple[Path, ...]
    as_json: bool
    truth: Literal["auto", "pdf", "dom", "ocr"]
    page: int | None
    reference: Path | None
    editability_weight: float
    timeout: float | None
    workers: int | None
    scheduler: str | None


@click.command("score")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("candidate", metavar="CANDIDATE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON object with all the evidence; for several pages, a list."
)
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
def command(candidate: tuple[Path, ...], **options: Any) -> None:
    """Score HTML files, or models' replies, against one image or PDF.

    SOURCE may also be a case's folder. Its banks are cached by its hash.

    \b
    Example:
      vhsite score devset/invoice/page_snapshot.png devset/invoice/src.html
    """
    from vhsite import Scorer
    from vhsite.cli import _scores

    given = _Arguments(candidates=candidate, **options)
    single = len(given.candidates) == 1
    with Scorer(
        editability_weight=given.editability_weight,
        timeout=given.timeout,
        workers=0 if single else given.workers,
        scheduler=given.scheduler,
        truth=given.truth,
        pdf_page=given.page,
        **_drawing.given(),
    ) as scorer:
        results = scorer.score_many(given.source, given.candidates, reference=given.reference)
    if given.as_json:
        objects = [
            {"candidate": str(path), **each.to_json()} for path, each in zip(given.candidates, results, strict=True)
        ]
        click.echo(json.dumps(results[0].to_json() if single else objects, indent=1, allow_nan=False))
    elif single:
        _scores.print_details(results[0], SHOWN)
    else:
        _scores.print_overview(given.candidates, results)
    _scores.print_notes(given.candidates, results)
    if failed := sum(result.reward is None for result in results):
        raise VhsiteError(f"{failed} of {len(results)} pages could not be scored, through no fault of theirs.")
