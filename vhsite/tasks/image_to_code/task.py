"""The image-to-code task: rebuild a screenshot as an HTML page. Heavy parts are imported when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from vhsite.errors import VhsiteError
from vhsite.harness.protocols import Case, CaseLoaders, CaseSource, CellContext, CellSetup, Controller, NewCase
from vhsite.harness.task import Task
from vhsite.store.base import Files
from vhsite.store.experiment import CaseRecord, Condition, Experiment
from vhsite.tasks.image_to_code import tools
from vhsite.tasks.image_to_code.cases.url_map import read_mapped, with_mapped
from vhsite.tasks.image_to_code.options import gate_options, task_options

if TYPE_CHECKING:
    from vhsite.harness.evaluator import Evaluator
    from vhsite.models.client import Models
    from vhsite.models.meter import Workload
    from vhsite.tasks.image_to_code.browser.case_renderer import CaseRenderer

MODEL_FREE = frozenset({"ocr_flow", "pinned", "screenshot", "reference", "import"})


class ImageToCode(Task):
    folder = Path(__file__).parent
    controllers = MODEL_FREE | {"pdf_pipeline"}

    def cases(self, source: CaseSource) -> CaseLoaders:
        from vhsite.tasks.image_to_code.cases.loading import find_cases

        options, loaders = task_options(source.options), find_cases(source)
        if not options.url_map:
            return loaders
        mapped = read_mapped(options.url_map)

        def load(read: Callable[[], NewCase]) -> NewCase:
            return with_mapped(read(), mapped)

        return {name: partial(load, read) for name, read in loaders.items()}

    def open(self, context: CellContext) -> CellSetup:
        from vhsite.tasks.image_to_code.agent.workbench import PageWorkbench
        from vhsite.tasks.image_to_code.browser.case_renderer import CaseRenderer
        from vhsite.tasks.image_to_code.gate import PageGate

        stage = CaseRenderer(context.case)
        workbench = PageWorkbench(context, stage)
        offered = context.condition.tools and tools.make_tools(
            context.condition.tools,
            target=stage.source,
            workspace=context.workspace,
            state=context.state,
            viewport=stage.viewport,
            models=context.models,
            url_map=stage.url_map,
            own_profile=context.condition.model,
        )
        gate = PageGate(context, stage) if context.condition.gate else None
        return CellSetup(workbench, offered or (), gate, _controller(context, stage), by_reply=workbench.by_reply)

    def evaluator(self, settings: Mapping[str, JsonValue], models: Models) -> Evaluator:
        from vhsite.tasks.image_to_code.scoring.evaluator import GateScore

        return GateScore(settings, models)

    def adapt(self, experiment: Experiment) -> Experiment:
        """Tool sets are stored as the tools that they stand for."""
        conditions = [condition.replace(tools=_tools_of(condition)) for condition in experiment.conditions]
        return experiment.replace(conditions=conditions)

    def check(self, experiment: Experiment) -> None:
        task_options(experiment.options)
        for condition in experiment.conditions:
            gate_options(experiment, condition)
            where = f"Condition '{condition.name}'"
            if (_tools_of(condition) or condition.native_tools) and condition.controller in self.controllers:
                raise VhsiteError(f"{where}: the controller '{condition.controller}' uses no tools.")
            if condition.controller in MODEL_FREE and condition.model:
                raise VhsiteError(f"{where}: the controller '{condition.controller}' calls no model.")
            if condition.controller == "pdf_pipeline" and (condition.gate or not condition.model):
                raise VhsiteError(f"{where}: the controller 'pdf_pipeline' needs a model, and takes no gate.")

    def environment(self) -> Mapping[str, str]:
        from vhsite.tasks.image_to_code import browser

        return browser.environment()

    def warnings(self, cases: Sequence[Case]) -> Sequence[str]:
        from vhsite.tasks.image_to_code.preflight import warnings_for

        return warnings_for(cases)

    def applies(self, case: CaseRecord, condition: Condition) -> bool:
        needs = {"reference": "has_reference", "pdf_pipeline": "has_pdf"}.get(condition.controller)
        return needs is None or bool(case.details.get(needs))

    def inputs(self, condition: Condition, path: str) -> bool:
        from vhsite.tasks.image_to_code.cases.loading import PDF, REFERENCE

        if path.startswith(f"{REFERENCE}/"):
            return condition.controller == "reference"
        return path != PDF or condition.controller == "pdf_pipeline"

    def prepare(self, case: Case, experiment: Experiment, models: Models) -> Files:
        from vhsite.tasks.image_to_code.gate.seed import seed_files

        return seed_files(case, models)

    def prompt_variables(self, experiment: Experiment) -> Mapping[str, object]:
        return {**tools.catalogs(experiment), "mapped_urls": sorted(task_options(experiment.options).url_map)}

    def estimate(self, case: CaseRecord, condition: Condition, experiment: Experiment) -> Sequence[Workload]:
        from vhsite.tasks.image_to_code.agent.estimate import workloads

        return workloads(case, condition, experiment)


def _tools_of(condition: Condition) -> list[str]:
    try:
        return tools.expand(condition.tools)
    except VhsiteError as error:
        raise VhsiteError(f"Condition '{condition.name}': {error}") from error


def _controller(context: CellContext, stage: CaseRenderer) -> Controller | None:
    name = context.condition.controller
    if name == "import":
        from vhsite.tasks.image_to_code.controllers.importing import Replay

        return Replay(context)
    if name == "pdf_pipeline":
        from vhsite.tasks.image_to_code.controllers.pdf_pipeline import PdfPipeline

        return PdfPipeline(context, stage)
    from vhsite.tasks.image_to_code.controllers.baselines import CONTROLLERS

    return CONTROLLERS[name](context, stage) if name in CONTROLLERS else None
