"""Plans a run from pages that were made elsewhere, and replays them through the epoch loop."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vhsite import browser
from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.harness.checkpoints import Checkpoint, names_of
from vhsite.harness.evaluation_request import first_request
from vhsite.harness.experiment_file import Tables
from vhsite.harness.plan import Plan
from vhsite.harness.protocols import CaseLoaders, CaseSource, CellContext, EpochOutcome, EpochRequest, NewCase
from vhsite.harness.reported import read_reported
from vhsite.harness.task import load_task
from vhsite.models.providers.catalog import with_servers
from vhsite.page.outside import Outside
from vhsite.page.page import MAIN, TOO_LARGE, Page, PageTooLarge, read_page
from vhsite.primitives.viewport import Viewport
from vhsite.resources import DEFAULT_TASK
from vhsite.scratch import scratch
from vhsite.source.listing import CaseFiles, natural_key
from vhsite.source.loading import read_case, source_options
from vhsite.source.source import Original
from vhsite.store.base import CellKey, Files, Record
from vhsite.store.cells import Ending
from vhsite.store.experiment import MAX_REPLICATES, Condition, Experiment
from vhsite.store.reader import Run
from vhsite.store.slugs import slugs
from vhsite.store.writer import CellWriter
from vhsite.tabular import is_table
from vhsite.tasks.image_to_code.controllers.imported_pages import (
    ForeignCell,
    ForeignEpoch,
    Step,
    find_conditions,
    match_names,
)
from vhsite.tasks.image_to_code.controllers.imported_rows import Predictions, read_predictions
from vhsite.tasks.image_to_code.options import task_options
from vhsite.validation import validate

_MOST_NAMED = 20
_STEPS = "steps.json"
_NO_PAGE = ForeignCell([ForeignEpoch(None, unavailable="No page was supplied for this case.")])


class _Steps(Record):
    steps: list[Step]


def plan_import(
    path: Path,
    devset: Path | None,
    title: str,
    changes: Tables,
    warn: Callable[[str], None],
    *,
    columns: Sequence[str] = (),
    step: int | None = None,
    workers: int | None = None,
) -> Plan:
    """Each folder of pages, or each model of a table, becomes a condition.

    `changes` are the experiment's tables, as `--set` names them. `step` is for the pages that state none.
    """
    if "limits" in changes:
        raise UsageError("--set limits: an import runs no agent, so it has no limits.")
    fields = {"name": "import", "task": DEFAULT_TASK, "title": title, "conditions": [], **changes}
    experiment = validate(Experiment, fields, "--set")
    first_request(experiment, simulated=False).evaluator()  # Wrong settings are refused before a large table is read.
    source = CaseSource(devset, experiment.options)
    found = _predictions(path, devset, columns, step, warn)
    cases = _cases(found, source, experiment.task)
    found = _by_case(found, cases, path, warn)
    covered = {name: load for name, load in cases.items() if any(name in cells for cells in found.values())}
    usable = load_task(experiment.task).usable(source, covered, workers)
    names, case_ids = names_of(found), slugs(cases)
    condition_ids = slugs(name for name, _ in names.values())
    conditions = {
        own: Condition(
            id=condition_ids[name],
            name=name,
            controller="import",
            input="not known (imported)",
            replicates=max(map(len, found[own].values())),
            step=own.step,
            series=series,
        )
        for own, (name, series) in names.items()
    }
    reader = _PageReader(Outside.of(task_options(experiment.options)), warn)
    seeds = {
        CellKey(case_ids[case], condition.id, replicate): partial(reader.seed, case_ids[case], cell)
        for case in usable
        for own, condition in conditions.items()
        for replicate, cell in enumerate(found[own].get(case, [_NO_PAGE]), 1)
    }
    loaders = {name: partial(reader.case, load, case_ids[name]) for name, load in usable.items()}
    experiment = experiment.replace(conditions=list(conditions.values()), models=with_servers(experiment.models))
    return Plan(experiment, {}, loaders, devset, "import", cells=list(seeds), seeds=seeds)


def _predictions(
    path: Path, devset: Path | None, columns: Sequence[str], step: int | None, warn: Callable[[str], None]
) -> Predictions:
    """Those of a table, of a folder of pages, or else of a folder of tables."""
    if not path.exists():
        raise VhsiteError(f"{path}: there is no such folder or table.")
    pages = find_conditions(path) if path.is_dir() else {}
    files = (file for file in path.glob("[!.~]*") if not devset or file.resolve() != devset.resolve())
    tables = sorted(filter(is_table, files if path.is_dir() else [path]), key=lambda own: natural_key(own.name))
    if not (pages or tables):
        raise VhsiteError(
            f"{path}: no pages. Expected <condition>/<case>.html, or <case>/code.html with target.png, "
            "or a table in a .jsonl, .csv or .parquet file."
        )
    given = {Checkpoint(name, None): {case: [cell] for case, cell in cells.items()} for name, cells in pages.items()}
    found: Predictions = {}
    for own, cells in (given or read_predictions(tables, columns, warn)).items():
        if found.setdefault(own.with_step(step), cells) is not cells:
            raise VhsiteError(f"{path}: some rows of '{own.model}' have a step and some have none. Give each its step.")
    return found


def changed_pages(run: Run, plan: Plan) -> Iterator[str]:
    """For an import that is repeated: the pages of the unfinished run that are no longer those of the plan."""
    for key, read in plan.seeds.items():
        if _pages_in(read()) != _stored_pages(run, key):
            yield f"the page of '{run.cases[key.case].name}' in '{key.condition}' has changed"


def _pages_in(seed: Files) -> Sequence[bytes]:
    numbered = {int(name.split("/")[0]): data for name, data in seed.items() if name.partition("/")[2] == MAIN}
    return [numbered[number] for number in sorted(numbered)]


def _stored_pages(run: Run, key: CellKey) -> Sequence[bytes]:
    """Those that were replayed, then those that are still to be."""
    replayed = [epoch.number for epoch in run.cell(key).epochs if epoch.artifact]
    waiting = () if run.is_finished(key) else _pages_in(CellWriter(run, key).state())
    return [*((run.epoch_dir(key, number) / MAIN).read_bytes() for number in replayed), *waiting]


def _by_case(found: Predictions, cases: CaseLoaders, path: Path, warn: Callable[[str], None]) -> Predictions:
    """The pages under their cases' names. Those of no case are named and left out."""
    matched: Predictions = {}
    strays = []
    for own, cells in found.items():
        names = match_names(cells, cases)
        if renamed := [(page, case) for page, case in names.items() if page != case]:
            others = f", and {len(renamed) - 1} more likewise" if renamed[1:] else ""
            warn(f"In '{own.model}', '{renamed[0][0]}' is taken as the page of '{renamed[0][1]}'{others}.")
        strays += [(page, cells[page][0].place or f"'{own.model}'") for page in cells if page not in names]
        if crowded := [page for page in names if len(cells[page]) > MAX_REPLICATES]:
            raise VhsiteError(f"{path}: '{own.model}' has more than {MAX_REPLICATES:,} rows for case '{crowded[0]}'.")
        matched |= {own: {case: cells[page] for page, case in names.items()}} if names else {}
    if not matched:
        raise VhsiteError(
            f"{path}: no page is named after a case; '{strays[0][0]}' is not one. "
            f"{suggestion(strays[0][0], cases)} Name the folder of sources with --devset."
        )
    for page, place in strays[:_MOST_NAMED]:
        warn(f"'{page}' in {place} is left out: no case has that name. {suggestion(page, cases)}")
    if strays[_MOST_NAMED:]:
        warn(f"{len(strays) - _MOST_NAMED:,} more pages are left out likewise.")
    return matched


def _cases(found: Predictions, source: CaseSource, task: str) -> CaseLoaders:
    """A result's own `target.png` is its source, unless the user named a devset that has the case."""
    targets: dict[str, list[Path]] = {}
    for cells in found.values():
        for name, (cell, *_) in cells.items():
            if cell.target:
                targets.setdefault(name, []).append(cell.target)
    needs_devset = source.folder or any(name not in targets for cells in found.values() for name in cells)
    cases = dict(load_task(task).cases(source)) if needs_devset else {}
    for name in sorted(targets, key=natural_key):
        if source.folder is None or name not in cases:
            cases[name] = partial(_read_target, name, targets[name], source)
    return cases


def _read_target(name: str, paths: Sequence[Path], source: CaseSource) -> NewCase:
    defaults = source_options(source.options)
    first, *others = (read_case(CaseFiles(path), name, name, defaults) for path in paths)
    for path, other in zip(paths[1:], others, strict=True):
        if other.record.pictures[0].sha256 != first.record.pictures[0].sha256:
            raise VhsiteError(f"{path}: not the same image as {paths[0]}, so their pages cannot be compared.")
    return first


class _PageReader:
    """Reads each page whole, in the window of its case. A run reads its cases before their pages."""

    def __init__(self, outside: Outside, warn: Callable[[str], None]) -> None:
        self._outside, self._warn = outside, warn
        self._viewports: dict[str, Viewport] = {}
        self._starts: dict[str, Page] = {}
        """Only their HTML: the evaluator lays each imported page over its start's other files."""

    def case(self, load: Callable[[], NewCase], case_id: str) -> NewCase:
        case = load()
        original = Original(case.record, case.files)
        self._viewports[case_id] = original.viewport
        if start := original.start:
            self._starts[case_id] = Page({MAIN: start.html})
        return NewCase(case.record.replace(id=case_id), case.files)

    def seed(self, case_id: str, cell: ForeignCell) -> Files:
        """The state from which `Replay` plays a cell."""
        files: Files = {}
        steps: list[Step] = []
        reports = read_reported(cell.folder, len(cell.epochs), self._warn) if cell.folder else None
        for number, epoch in enumerate(cell.epochs, 1):
            step = replace(epoch, reported=reports[number - 1]) if reports else epoch
            try:
                page = self._page(epoch, self._viewports[case_id])
            except PageTooLarge as error:
                self._warn(f"{error} It scores 0.")
                page = TOO_LARGE
            if page and page.is_empty and case_id in self._starts:
                page = self._starts[case_id]
            elif page and page.is_empty:
                ended: Ending = "cut_off" if epoch.ended == "cut_off" else "empty"
                page, step = None, replace(step, ended=ended, unavailable="What was supplied holds no HTML.")
            files |= {f"{number}/{name}": data for name, data in page.files.items()} if page else {}
            steps.append(step)
        return {**files, _STEPS: _Steps(steps=steps).to_bytes()}

    def _page(self, epoch: ForeignEpoch, viewport: Viewport) -> Page | None:
        if epoch.page is None:
            return None
        if not isinstance(epoch.page, Path):
            with scratch() as nothing:
                return browser.gather(epoch.page(), nothing, viewport, self._outside)
        page = read_page(epoch.page)
        if epoch.assets_from:
            page = Page(read_page(epoch.page, epoch.assets_from).files | page.files)
            page = browser.gather(page, epoch.assets_from, viewport)
        return browser.gather(page, epoch.page.parent, viewport, self._outside)


class Replay:
    """The `import` controller: each epoch puts the next stored page in the workspace."""

    def __init__(self, context: CellContext) -> None:
        self.context, self.state, self.workspace = context, context.state, context.workspace
        if not (self.state / _STEPS).is_file():
            raise VhsiteError("The 'import' controller has no pages to replay. Use `vhsite import`.")
        self.steps = _Steps.model_validate_json((self.state / _STEPS).read_bytes()).steps

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        step, stored = self.steps[turn.epoch - 1], self.state / str(turn.epoch)
        shutil.rmtree(self.workspace)
        if stored.is_dir():
            shutil.move(stored, self.workspace)
        self.workspace.mkdir(exist_ok=True)
        reported = step.reported
        return EpochOutcome(
            ended=step.ended,
            turns=reported.steps.turns if reported.steps else None,
            tool_calls=reported.steps.replay(self.context, turn) if reported.steps else (),
            notes=["The tokens and cost are those of all epochs together."] if reported.usage_is_total else (),
            reported_usage=reported.usage,
            usage_is_total=reported.usage_is_total,
            reported_seconds=step.seconds,
            label=step.label,
            continues=turn.epoch < len(self.steps),
            foreign=True,
            reported_gate=step.gate,
            unavailable=step.unavailable,
        )
