"""Options that several commands share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
_SETTINGS, _ASSIGNMENTS = "vhsite.settings", "vhsite.assignments"
PATH = click.Path(path_type=Path)
FILE, FOLDER = click.Path(dir_okay=False, path_type=Path), click.Path(file_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds several options, in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _finite(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a number of dollars.")
    return value


def _one(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str:
    """Click would keep the last of several, and drop the others without a word."""
    if len(set(values)) > 1:
        raise click.BadParameter("this command takes one run.")
    return values[0]


runs_dir = click.option(
    "--runs-dir",
    type=FOLDER,
    default="runs",
    envvar="VHSITE_RUNS_DIR",
    show_envvar=True,
    help="The folder of runs.",
)
devset = click.option(
    "--devset",
    type=PATH,
    envvar="VHSITE_DEVSET",
    show_envvar=True,
    help="The folder or the table of cases.  [default: ./devset, else the bundled cases]",
)
run = click.option("--run", "run_id", required=True, multiple=True, callback=_one, metavar="ID", help="The run's id.")
interval = click.option(
    "--interval",
    type=click.Choice(["t", "cautious"]),
    default="t",
    help="Student's t over cases, or a wider interval that allows for a kind of case not seen.",
)
evaluation = click.option(
    "--evaluation", "evaluation_id", metavar="ID", help="The evaluation to use.  [default: the promoted one]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead.")
workers = click.option(
    "--workers",
    type=click.IntRange(1, 256),
    envvar="VHSITE_WORKERS",
    show_envvar=True,
    help="Worker processes, each with one warm browser.  [default: one per core]",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster instead.")
confirm = click.option("--confirm", is_flag=True, help="Allow paid model calls. Without it none is made.")
max_cost = click.option(
    "--max-cost",
    type=click.FloatRange(min=0),
    callback=_finite,
    metavar="USD",
    help="Stop before any call that could take the total past this.",
)
work = together(confirm, max_cost, workers, scheduler)
"""How a command that writes a run does its work. `_running.watched` takes them."""


def setting(key: str, flag: str = "", **attributes: Any) -> Callable[[F], F]:
    """An option that is short for `--set KEY=VALUE`, named after the key. Read it with `changes` or `drawing_given`."""

    def remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
        if value is not None and value is not False and value != ():
            value = list(value) if isinstance(value, tuple) else value
            if key.startswith("options."):
                _check_drawing(key.removeprefix("options."), value)
            context.meta.setdefault(_SETTINGS, {})[key] = value

    flag = flag or "--" + key.rpartition(".")[2].replace("_", "-")
    return click.option(flag, expose_value=False, callback=remember, **attributes)


def _check_drawing(name: str, value: object) -> None:
    from pydantic import ValidationError

    from vhsite.tasks.image_to_code.options import ImageToCodeOptions

    try:
        ImageToCodeOptions.model_validate({name: value})
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"].removeprefix("Value error, ") + ".") from error


def changes() -> dict[str, Any]:
    """What `--set` and the options that are short for it change, as an experiment's tables."""
    from vhsite.harness.experiment_file import overrides

    given = click.get_current_context().meta
    return overrides(given.get(_ASSIGNMENTS, ()), given.get(_SETTINGS, {}))


def drawing_given() -> dict[str, Any]:
    """What the `drawing` options set, by the keys of an experiment's `[options]`."""
    given = click.get_current_context().meta.get(_SETTINGS, {})
    return {key.removeprefix("options."): value for key, value in given.items() if key.startswith("options.")}


assignments = click.option(
    "--set",
    multiple=True,
    expose_value=False,
    callback=lambda context, parameter, words: context.meta.update({_ASSIGNMENTS: words}),
    metavar="TABLE.KEY=VALUE",
    help="Change one setting, as in --set evaluation.visual=model. May be repeated.",
)
model = setting("models.agent.model", "--model", metavar="MODEL", help="The model of the 'agent' profile.")
judge = setting("models.judge.model", "--judge", metavar="MODEL", help="The model of the 'judge' profile.")
METRICS_HELP = "Also measure design2code, or the metrics of your own Python file or module. May be repeated."
metrics = setting("evaluation.metrics", multiple=True, metavar="NAME", help=METRICS_HELP)
truth = setting("evaluation.truth", metavar="SOURCE", help="The source of text truth: auto, pdf, dom, ocr or model.")
devset_column = setting(
    "options.columns",
    "--devset-column",
    multiple=True,
    metavar="ROLE=COLUMN",
    help="Which column of a table of cases holds the id, image or html.  [default: by its name]",
)
drawing = together(
    setting(
        "options.viewport",
        metavar="WxH|source",
        help="The browser's window, or 'source' for the source's own size.  [default: decided from the case]",
    ),
    setting(
        "options.scale",
        type=click.FloatRange(0.25, 8),
        help="Image pixels to one CSS pixel: 2 for a retina screenshot.  [default: decided from the case]",
    ),
    setting(
        "options.color_scheme",
        type=click.Choice(["light", "dark"]),
        help="The mode that the source was captured in.  [default: decided from the case]",
    ),
    setting(
        "options.device",
        type=click.Choice(["desktop", "phone", "app"]),
        help="A phone widens a page that has no viewport tag; an app does not.  [default: decided from the case]",
    ),
    setting(
        "options.crop",
        metavar="TOP,RIGHT,BOTTOM,LEFT",
        help="CSS pixels to cut off the source, such as a scrollbar. One number stands for all four.",
    ),
    setting(
        "options.assets",
        metavar="DIR",
        help="Files that every page may use, such as a benchmark's placeholder picture.",
    ),
    setting(
        "options.fetch_assets",
        is_flag=True,
        help="Fetch and freeze what pages ask of known public hosts.",
    ),
    setting(
        "options.asset_hosts",
        "--asset-host",
        multiple=True,
        metavar="HOST",
        help="Another host that --fetch-assets may ask. May be repeated.",
    ),
)
"""How sources are read and pages are drawn."""
one_source = together(
    click.option(
        "--truth",
        type=click.Choice(["auto", "pdf", "dom", "ocr"]),
        default="auto",
        help="Where the source's text comes from.",
    ),
    drawing,
    click.option("--page", type=click.IntRange(min=1), help="The page of a PDF.  [default: 1]"),
)
"""For a command that reads one source, outside any run."""
