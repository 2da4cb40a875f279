"""`vhsite calibrate`: measure the evaluator's own error."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vhsite.cli import _options
from vhsite.cli._console import progress, show
from vhsite.errors import UsageError, VhsiteError, suggestion

if TYPE_CHECKING:
    from vhsite.source.banks import TruthSetting
    from vhsite.source.source import Original
    from vhsite.store.scores import Calibration
    from vhsite.tasks.image_to_code.calibration.trials import Plan

    Loaders = Mapping[str, Callable[[], Original]]

SECTIONS = ("ceiling", "copies", "changes", "floor", "damage", "steps", "forgeries")


@click.command("calibrate")
@_options.devset
@click.option("--case", "names", multiple=True, metavar="NAME", help="Only this case. Repeatable.")
@click.option(
    "--pages",
    type=_options.EXISTING_FOLDER,
    help="Take the references from this folder, as CASE.html. A model's pages will do.",
)
@click.option(
    "--truth",
    type=click.Choice(["ocr", "dom", "pdf", "auto"]),
    default="ocr",
    help="The truth to measure. OCR is the one that can be wrong.",
)
@click.option(
    "--only",
    "sections",
    multiple=True,
    type=click.Choice(SECTIONS),
    help="Measure only this. All but `changes` bring the ceiling. Repeatable.  [default: all]",
)
@click.option("--forgery", "forgeries", multiple=True, metavar="KIND", help="Only this kind of forgery. Repeatable.")
@click.option("--changes", type=click.IntRange(min=1), metavar="N", help="Make only so many near copies of each page.")
@click.option("--seed", default=0, help="Picks the near copies' changes and the resampling.")
@click.option("--tools", is_flag=True, help="Measure the agent's perception tools instead of the evaluator.")
@click.option("--model", metavar="MODEL", help="With --tools: the model that answers them, instead of OCR and pixels.")
@_options.confirm
@_options.max_cost
@click.option("--json", "as_json", is_flag=True, help="Print the stored record instead of tables.")
@_options.workers
@_options.runs_dir
def command(
    devset: Path | None,
    names: tuple[str, ...],
    pages: Path | None,
    truth: TruthSetting,
    sections: tuple[str, ...],
    forgeries: tuple[str, ...],
    changes: int | None,
    seed: int,
    tools: bool,
    model: str | None,
    confirm: bool,
    max_cost: float | None,
    as_json: bool,
    workers: int | None,
    runs_dir: Path,
) -> None:
    """Measure the evaluator on a devset that has reference HTML.

    Scores each reference against its own render and a 2x capture, then near copies with one change each, and blank,
    damaged and forged pages: about 150 pages for each case. The result is stored with the runs, and the site shows it.

    \b
    Example:
      vhsite calibrate --case invoice --case slide
    """
    from vhsite.harness.plan import pick_cases
    from vhsite.processes import core_count
    from vhsite.source import listing, loading
    from vhsite.store.files import write_atomic
    from vhsite.store.reader import CALIBRATIONS
    from vhsite.tasks.image_to_code.calibration.trials import Plan, with_reference

    if model and not tools:
        raise UsageError("--model goes with --tools.")
    folder = loading.devset_folder(devset)
    available = loading.find_cases(folder)
    if pages:
        paths = {name: pages / f"{name}.html" for name in available}
        referenced: Loaders = {
            name: partial(with_reference, available[name], path) for name, path in paths.items() if path.is_file()
        }
    else:
        referenced = {name: available[name] for name, files in listing.list_cases(folder).items() if files.reference}
    picked = list(pick_cases(available, names) if names else referenced)
    if lacking := [name for name in picked if name not in referenced] or ([] if picked else ["any case"]):
        raise VhsiteError(
            f"{pages or folder}: calibration needs reference HTML, and there is none for {', '.join(lacking)}."
        )
    chosen, title = {name: referenced[name] for name in picked}, (pages or folder).resolve().name
    with progress() as report:
        if tools:
            result = _tools(chosen, title, model, confirm, max_cost, runs_dir, report)
        else:
            plan = Plan(truth, sections or SECTIONS, forgeries, seed, changes)
            result = _evaluator(chosen, referenced, title, plan, workers or core_count(), report)
    path = runs_dir / CALIBRATIONS / f"{result.id}.json"
    write_atomic(path, result.to_bytes())
    if as_json:
        click.echo(result.to_bytes(), nl=False)
    else:
        show(*result.tables)
    click.echo(f"Stored in {path}", err=True)


def _tools(
    chosen: Loaders,
    devset: str,
    model: str | None,
    confirm: bool,
    max_cost: float | None,
    runs_dir: Path,
    report: Callable[[str, int, int], None],
) -> Calibration:
    from vhsite.harness.spending import paid_models
    from vhsite.models.meter import BudgetExhausted, FileMeter
    from vhsite.store.experiment import ModelProfile
    from vhsite.store.history.spending import LEDGER, LedgerFile
    from vhsite.store.reader import CALIBRATIONS
    from vhsite.tasks.image_to_code.calibration.tools import calibrate_tools, most_calls

    def advance(done: int) -> None:
        report("Calibrating", done, len(chosen))

    if not model:
        return calibrate_tools(chosen, devset, None, advance)
    file = LedgerFile(runs_dir / CALIBRATIONS / LEDGER, f"calibrate {model}")
    meter = FileMeter(file, confirmed=confirm, max_cost=max_cost)
    models = paid_models("perception", ModelProfile(model=model), meter)
    try:
        result = calibrate_tools(chosen, devset, models, advance)
    except BudgetExhausted as halt:
        if halt.call_usd is None:
            raise
        spent = meter.ledger.spending
        each = spent.known_usd / max(spent.calls, 1) or halt.call_usd
        enough = spent.charged_usd + most_calls(chosen, models) * each + halt.call_usd
        offer = "A new try starts afresh. By the high estimate, --max-cost {} is enough to finish."
        raise meter.ledger.refusal(halt.call_usd).offering(enough, offer) from None
    meter.close_account()
    click.echo(f"Model calls: {meter.ledger.spending.calls}, {meter.ledger.spending}.", err=True)
    return result


def _evaluator(
    chosen: Loaders,
    referenced: Loaders,
    devset: str,
    plan: Plan,
    workers: int,
    report: Callable[[str, int, int], None],
) -> Calibration:
    from vhsite.tasks.image_to_code.calibration import tables, trials
    from vhsite.tasks.image_to_code.calibration.forgeries import FORGERIES

    for kind in plan.forgeries:
        if kind not in FORGERIES:
            raise UsageError(f"There is no forgery named '{kind}'. {suggestion(kind, FORGERIES)}")
    names = list(referenced)
    others = dict(zip(names, [*names[1:], names[0]], strict=True))
    jobs = [
        trials.CalibrationJob(load, referenced[others[name]] if len(names) > 1 else None, plan)
        for name, load in chosen.items()
    ]
    measured = trials.run_all(jobs, workers, lambda done: report("Calibrating", done, len(jobs)))
    return tables.summarise(measured, devset, plan.seed)
