"""`vhsite export`: a run's results in a form that other tools read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from vhsite.cli import _options
from vhsite.cli._console import open_checked, tell
from vhsite.errors import UsageError, require_extra

_ROWS = ("json", "csv")
_REPORTS = ("matrix", "markdown", "latex")
_TRAINING = ("messages", "preferences")
_FOLDERS = ("figures", *_TRAINING, "atif")
_ONLY_FOR = {
    "metric": (*_REPORTS, "figures", *_TRAINING),
    "interval": ("markdown", "latex", "figures"),
    "columns": ("latex",),
    "caption": ("latex",),
    "cases": ("figures",),
    "conditions": _FOLDERS,
    "width": ("figures",),
    **dict.fromkeys(("accepted", "verdicts", "min_fidelity", "helpful_repairs", "margin"), _TRAINING),
    "self_contained": ("preferences",),
}
_FILTERS = _options.together(
    click.option("--accepted", is_flag=True, help="Train only on epochs that a gate accepted."),
    click.option(
        "--verdict",
        "verdicts",
        multiple=True,
        type=click.Choice(["clean", "suspect", "hacked"]),
        help="Train only on epochs with this verdict. May be repeated.",
    ),
    click.option(
        "--min-fidelity", type=click.FloatRange(0, 1), metavar="X", help="Train only on epochs at least this close."
    ),
    click.option("--helpful-repairs", is_flag=True, help="Train only on repairs that raised the metric."),
    click.option(
        "--margin",
        type=click.FloatRange(min=0),
        metavar="X",
        help="What a chosen page or a repair must gain.  [default: a twentieth of the scale; anything for a repair]",
    ),
    click.option("--self-contained", is_flag=True, help="Pair only pages that use no file beside them."),
)


@click.command("export")
@click.option(
    "--run", "run_ids", required=True, multiple=True, metavar="ID", help="The run. Repeat it for rows or training data."
)
@click.option(
    "--format",
    "form",
    type=click.Choice([*_ROWS, *_REPORTS, "pptx", *_FOLDERS]),
    default="json",
    help="json and csv have a row per cell; matrix is a case-by-condition CSV; pptx is a deck; messages and "
    "preferences are training data; atif is each agent's steps, in Harbor's format.",
)
@click.option(
    "--out",
    type=_options.PATH,
    help="The file, or the folder for figures, training data or steps.  [default: standard output; ID.pptx; ID-FORMAT]",
)
@_options.evaluation
@click.option("--metric", metavar="NAME", help="What to rank by.  [default: the headline]")
@_options.interval
@click.option("--columns", metavar="NAME,...", help="The LaTeX table's columns, such as rank,fidelity,passed,cost_usd.")
@click.option("--caption", metavar="TEXT", help="The LaTeX table's caption, as plain text.")
@click.option("--case", "cases", multiple=True, metavar="NAME", help="A row of the figures' grid of cases.")
@click.option(
    "--condition", "conditions", multiple=True, metavar="NAME", help="A column of that grid, or one to export."
)
@click.option(
    "--width",
    type=click.FloatRange(2, 12),
    default=3.25,
    metavar="INCHES",
    help="The paper's column width, for figures.",
)
@click.option("--include-private", is_flag=True, help="Put private cases in the deck, figures, training data or steps.")
@_FILTERS
@_options.runs_dir
def command(
    run_ids: tuple[str, ...],
    form: str,
    out: Path | None,
    evaluation_id: str | None,
    metric: str | None,
    interval: str,
    columns: str | None,
    caption: str | None,
    cases: tuple[str, ...],
    conditions: tuple[str, ...],
    width: float,
    include_private: bool,
    runs_dir: Path,
    **filters: Any,
) -> None:
    """Print a run's results, one row per cell, or write them as a report, figures or training data.

    \b
      vhsite export --run demo --format csv
      vhsite export --run demo --format latex --columns trusted_score,fidelity,passed
      vhsite export --run demo --format figures --out figures
      vhsite export --run mine --format messages --accepted --out data
    """
    from vhsite.store.rows import cell_rows, to_csv, to_json

    _check_usage(form, run_ids, out)
    run, *_ = runs = list(open_checked(runs_dir, run_ids).values())
    target = out or Path(f"{run.id}.pptx" if form == "pptx" else f"{run.id}-{form}")
    if (out or form not in (*_ROWS, *_REPORTS)) and any(
        target.resolve().is_relative_to(r.path.resolve()) for r in runs
    ):
        raise UsageError(f"{target}: nothing may be written inside a run.")
    if form in _ROWS:
        evaluations = [run.evaluation(evaluation_id) if evaluation_id else run.headline() for run in runs]
        rows = [row for run, scores in zip(runs, evaluations, strict=True) for row in cell_rows(run, scores)]
        _write(to_json(rows) if form == "json" else to_csv(rows), out)
    elif form in _REPORTS:
        from vhsite.analysis.exports import render
        from vhsite.analysis.frames import RunFrames

        frames = RunFrames(run, run.evaluation(evaluation_id), interval=interval)
        _write(render(frames, form, metric, (columns or "").replace(",", " ").split(), caption), out)
    elif form == "figures":
        from vhsite.analysis.frames import RunFrames
        from vhsite.browser.printing import print_charts
        from vhsite.report.figures import FigureChoices, write_figures

        frames = RunFrames(run, run.evaluation(evaluation_id), interval=interval)
        choices = FigureChoices(metric or frames.headline, width, cases, conditions, include_private)
        written, left_out = write_figures(frames, choices, target, print_charts)
        click.echo("\n".join(map(str, written)))
        tell(*left_out)
    elif form == "pptx":
        require_extra("pptx", "deck", "--format pptx")
        from vhsite.report.deck import write_deck

        write_deck(run, run.evaluation(evaluation_id), target, include_private=include_private)
        click.echo(target)
    elif form == "atif":
        from vhsite.training.atif import export_trajectories

        tell(*export_trajectories(run, target, conditions, include_private))
        click.echo(target)
    else:
        from vhsite.training.export import export_training_data

        sources, path = [(run, run.evaluation(evaluation_id)) for run in runs], target / f"{form}.jsonl"
        tell(*export_training_data(sources, path, conditions, include_private, metric, **filters))
        click.echo(path)


def _check_usage(form: str, run_ids: tuple[str, ...], out: Path | None) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if given and form not in _ONLY_FOR.get(option.name or "", (form,)):
            raise UsageError(f"{option.opts[0]} is for --format {' or '.join(_ONLY_FOR[option.name or ''])}.")
    if len(set(run_ids)) > 1 and form not in (*_ROWS, *_TRAINING):
        raise UsageError(
            f"--format {form} shows one run. Join them first with: vhsite merge {' '.join(run_ids)} --run-id ID"
        )
    if out and out.exists() and out.is_dir() != (form in _FOLDERS):
        raise UsageError(f"{out}: --format {form} needs {'a file' if out.is_dir() else 'a folder'}.")


def _write(text: str, out: Path | None) -> None:
    from vhsite.store.files import write_atomic

    if out:
        write_atomic(out, text.encode())
    else:
        click.echo(text.encode(), nl=False)
