"""Plans a run from pages that were made elsewhere, and replays them through the epoch loop."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vhsite.errors import VhsiteError, suggestion
from vhsite.harness.planning.plan import Plan
from vhsite.harness.protocols import CaseLoaders, CaseSource, CellContext, EpochOutcome, EpochRequest, NewCase
from vhsite.harness.task import load_task
from vhsite.store.base import CellKey, Files, Record
from vhsite.store.cells import GateReport
from vhsite.store.experiment import Condition, Experiment
from vhsite.store.slugs import slugs
from vhsite.tasks.image_to_code.cases.loading import CaseFiles, CaseSettings, natural_key, read_case
from vhsite.tasks.image_to_code.controllers.imported_pages import ForeignCell, ForeignEpoch, find_conditions
from vhsite.tasks.image_to_code.page.assets import PageTooLarge, read_page

_STEPS = "steps.json"
_NO_PAGE = ForeignCell([ForeignEpoch(None, "No page was supplied for this case.")])


class _Step(Record):
    unavailable: str | None = None
    label: str = ""
    gate: GateReport | None = None


class _Steps(Record):
    steps: list[_Step]


def plan_import(folder: Path, source: CaseSource, experiment: Experiment, warn: Callable[[str], None]) -> Plan:
    """`experiment` has no conditions yet: each folder of pages becomes one."""
    found = find_conditions(folder)
    cases = _cases(found, source, experiment.task)
    strays = [(c, name) for c, cells in found.items() for name in cells if name not in cases]
    covered = {name for cells in found.values() for name in cells}
    if not covered & set(cases):
        raise VhsiteError(
            f"{folder}: no page is named after a case; '{strays[0][1]}' is not one. "
            f"{suggestion(strays[0][1], cases)} Name the folder of sources with --devset."
        )
    for condition, name in strays[:20]:
        warn(f"'{name}' in '{condition}' is left out: no case has that name.")
    found = {condition: cells for condition, cells in found.items() if set(cells) & set(cases)}
    case_ids, condition_ids = slugs(cases), slugs(found)
    cases = {name: partial(_with_id, load, case_ids[name]) for name, load in cases.items() if name in covered}
    conditions = [
        Condition(id=condition_ids[name], name=name, controller="import", input="not known (imported)")
        for name in found
    ]
    seeds = {
        CellKey(case_ids[case], condition_ids[condition], 1): partial(_seed, cells.get(case, _NO_PAGE), warn)
        for case in cases
        for condition, cells in found.items()
    }
    return Plan(experiment.replace(conditions=conditions), {}, cases, source.folder, seeds)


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
    defaults = CaseSettings.model_validate({"scale": source.options.get("scale")})
    first, *others = (read_case(CaseFiles(path), name, name, defaults) for path in paths)
    for path, other in zip(paths[1:], others, strict=True):
        if other.record.pictures[0].sha256 != first.record.pictures[0].sha256:
            raise VhsiteError(f"{path}: not the same image as {paths[0]}, so their pages cannot be compared.")
    return first


def _with_id(load: Callable[[], NewCase], case_id: str) -> NewCase:
    case = load()
    return NewCase(case.record.replace(id=case_id), case.files)


def _seed(cell: ForeignCell, warn: Callable[[str], None]) -> Files:
    files: Files = {}
    steps = []
    for number, epoch in enumerate(cell.epochs, 1):
        unavailable = epoch.unavailable
        try:
            page = read_page(epoch.page) if epoch.page else {}
        except PageTooLarge as error:
            warn(f"{error} It is recorded as missing.")
            page, unavailable = {}, "The page is past the size limits."
        if page and epoch.assets_from:
            page = read_page(epoch.page, epoch.assets_from) | page if epoch.page else page
        files |= {f"{number}/{name}": data for name, data in page.items()}
        steps.append(_Step(unavailable=unavailable, label=epoch.label, gate=epoch.gate))
    return {**files, _STEPS: _Steps(steps=steps).to_bytes()}


class Replay:
    """The `import` controller: each epoch puts the next stored page in the workspace."""

    def __init__(self, context: CellContext) -> None:
        self.state, self.workspace = context.state, context.workspace
        if not (self.state / _STEPS).is_file():
            raise VhsiteError("The 'import' controller has no pages to replay. Use `vhsite import`.")
        self.steps = _Steps.model_validate_json((self.state / _STEPS).read_bytes()).steps

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        step, stored = self.steps[turn.epoch - 1], self.state / str(turn.epoch)
        shutil.rmtree(self.workspace)
        if stored.is_dir():
            shutil.move(stored, self.workspace)
        self.workspace.mkdir(exist_ok=True)
        return EpochOutcome(
            ended="unknown",
            label=step.label,
            continues=turn.epoch < len(self.steps),
            foreign=True,
            reported_gate=step.gate,
            unavailable=step.unavailable,
        )
