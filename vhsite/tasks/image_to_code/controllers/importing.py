"""Plans a run from pages that were made elsewhere, and replays them through the epoch loop."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from vhsite import browser
from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.harness.experiment_file import Tables
from vhsite.harness.plan import Plan
from vhsite.harness.protocols import CaseLoaders, CaseSource, CellContext, EpochOutcome, EpochRequest, NewCase
from vhsite.harness.reported import Reported, read_reported
from vhsite.harness.task import load_task
from vhsite.models.providers.catalog import with_servers
from vhsite.page.outside import Outside
from vhsite.page.page import MAIN, TOO_LARGE, Page, PageTooLarge, read_page
from vhsite.primitives.viewport import Viewport
from vhsite.resources import DEFAULT_TASK
from vhsite.source.listing import CaseFiles, natural_key
from vhsite.source.loading import read_case, source_options
from vhsite.source.source import Original
from vhsite.store.base import CellKey, Files, Record
from vhsite.store.cells import Ending, GateReport
from vhsite.store.experiment import Condition, Experiment
from vhsite.store.reader import Run
from vhsite.store.slugs import slugs
from vhsite.store.writer import CellWriter
from vhsite.tasks.image_to_code.controllers.imported_pages import (
    ForeignCell,
    ForeignEpoch,
    find_conditions,
    match_names,
)
from vhsite.tasks.image_to_code.options import task_options
from vhsite.validation import validate

_STEPS = "steps.json"
_NO_PAGE = ForeignCell([ForeignEpoch(None, "No page was supplied for this case.")])


class _Step(Record):
    ended: Ending = "unknown"
    unavailable: str | None = None
    label: str = ""
    gate: GateReport | None = None
    seconds: float | None = None
    reported: Reported = Reported()


class _Steps(Record):
    steps: list[_Step]


def plan_import(folder: Path, devset: Path | None, title: str, changes: Tables, warn: Callable[[str], None]) -> Plan:
    """Each folder of pages becomes a condition. `changes` are the experiment's tables, as `--set` names them."""
    if "limits" in changes:
        raise UsageError("--set limits: an import runs no agent, so it has no limits.")
    fields = {"name": "import", "task": DEFAULT_TASK, "title": title, "conditions": [], **changes}
    experiment = validate(Experiment, fields, "--set")
    source = CaseSource(devset, experiment.options)
    found = find_conditions(folder)
    cases = _cases(found, source, experiment.task)
    found = {condition: _by_case(condition, cells, cases, warn) for condition, cells in found.items()}
    strays = [(c, name) for c, cells in found.items() for name in cells if name not in cases]
    covered = {name for cells in found.values() for name in cells}
    if not covered & set(cases):
        raise VhsiteError(
            f"{folder}: no page is named after a case; '{strays[0][1]}' is not one. "
            f"{suggestion(strays[0][1], cases)} Name the folder of sources with --devset."
        )
    for condition, name in strays[:20]:
        warn(f"'{name}' in '{condition}' is left out: no case has that name. {suggestion(name, cases)}")
    found = {condition: cells for condition, cells in found.items() if set(cells) & set(cases)}
    case_ids, condition_ids = slugs(cases), slugs(found)
    reader = _PageReader(Outside.of(task_options(experiment.options)), warn)
    cases = {name: partial(reader.case, load, case_ids[name]) for name, load in cases.items() if name in covered}
    conditions = [
        Condition(id=condition_ids[name], name=name, controller="import", input="not known (imported)")
        for name in found
    ]
    seeds = {
        CellKey(case_ids[case], condition_ids[condition], 1): partial(
            reader.seed, case_ids[case], cells.get(case, _NO_PAGE)
        )
        for case in cases
        for condition, cells in found.items()
    }
    experiment = experiment.replace(conditions=conditions, models=with_servers(experiment.models))
    return Plan(experiment, {}, cases, devset, "import", cells=list(seeds), seeds=seeds)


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


def _by_case(
    condition: str, cells: dict[str, ForeignCell], cases: CaseLoaders, warn: Callable[[str], None]
) -> dict[str, ForeignCell]:
    """One condition's pages, each under its case's name where it has one."""
    names = match_names(cells, cases)
    if renamed := [(page, case) for page, case in names.items() if page != case]:
        others = f", and {len(renamed) - 1} more likewise" if renamed[1:] else ""
        warn(f"In '{condition}', '{renamed[0][0]}' is taken as the page of '{renamed[0][1]}'{others}.")
    return {names.get(page, page): cell for page, cell in cells.items()}


def _cases(found: dict[str, dict[str, ForeignCell]], source: CaseSource, task: str) -> CaseLoaders:
    """A result's own `target.png` is its source, unless the user named a devset that has the case."""
    targets: dict[str, list[Path]] = {}
    for cells in found.values():
        for name, cell in cells.items():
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

    def case(self, load: Callable[[], NewCase], case_id: str) -> NewCase:
        case = load()
        self._viewports[case_id] = Original(case.record, case.files).viewport
        return NewCase(case.record.replace(id=case_id), case.files)

    def seed(self, case_id: str, cell: ForeignCell) -> Files:
        """The state from which `Replay` plays a cell."""
        files: Files = {}
        steps = []
        reports = read_reported(cell.folder, len(cell.epochs), self._warn) if cell.folder else None
        for number, epoch in enumerate(cell.epochs, 1):
            step = _Step(
                ended=epoch.ended,
                unavailable=epoch.unavailable,
                label=epoch.label,
                gate=epoch.gate,
                seconds=epoch.seconds,
                reported=reports[number - 1] if reports else Reported(usage=epoch.usage),
            )
            try:
                page = self._page(epoch, self._viewports[case_id])
            except PageTooLarge as error:
                self._warn(f"{error} It scores 0.")
                page = TOO_LARGE
            if page and page.is_empty:
                page, step = None, step.replace(ended="empty", unavailable="The file that was supplied holds no HTML.")
            files |= {f"{number}/{name}": data for name, data in page.files.items()} if page else {}
            steps.append(step)
        return {**files, _STEPS: _Steps(steps=steps).to_bytes()}

    def _page(self, epoch: ForeignEpoch, viewport: Viewport) -> Page | None:
        if epoch.page is None:
            return None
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
