"""The image-to-code task: rebuild a screenshot as an HTML page. Heavy parts are imported when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from vhsite.errors import VhsiteError
from vhsite.harness.protocols import Case, CaseLoaders, CaseSource, CellContext, CellSetup, Controller
from vhsite.harness.task import Task
from vhsite.page.kit import installed_kit
from vhsite.page.outside import SHARED, Outside, fetcher_for, hosts_of, read_shared
from vhsite.store.base import Files
from vhsite.store.experiment import CaseRecord, Condition, Experiment
from vhsite.store.scores import SETUP
from vhsite.tasks.image_to_code import tools
from vhsite.tasks.image_to_code.controllers.recorded import Recorded, recorded_pages
from vhsite.tasks.image_to_code.options import GateOptions, gate_options, task_options
from vhsite.tasks.image_to_code.tools import offered_profiles

if TYPE_CHECKING:
    from vhsite.harness.evaluator import Evaluator
    from vhsite.models.client import Models
    from vhsite.models.meter import Workload
    from vhsite.source.source import Original

MODEL_FREE = frozenset({"ocr_flow", "pinned", "screenshot", "reference", "import", "recorded"})


class ImageToCode(Task):
    folder = Path(__file__).parent
    controllers = MODEL_FREE | {"pdf_pipeline"}

    def cases(self, source: CaseSource) -> CaseLoaders:
        from vhsite.source.loading import find_cases

        options = task_options(source.options)
        outside = Outside.of(options)

        def load(read: Callable[[], Original]) -> Original:
            return read().with_url_map(outside.url_map)

        found = find_cases(source.folder, options, outside, options.columns)
        return {name: partial(load, read) for name, read in found.items()}

    def usable(self, source: CaseSource, chosen: CaseLoaders, workers: int | None) -> CaseLoaders:
        from vhsite.source.drawn import unusable_rows

        options = task_options(source.options)
        lost = unusable_rows(source.folder, chosen, options, options.columns, workers) if source.folder else ()
        return {name: load for name, load in chosen.items() if name not in lost}

    def open(self, context: CellContext) -> CellSetup:
        from vhsite.source.source import Original
        from vhsite.tasks.image_to_code.agent.workbench import PageWorkbench
        from vhsite.tasks.image_to_code.gate import PageGate
        from vhsite.tasks.image_to_code.tools.registry import make_tools
        from vhsite.tasks.image_to_code.tools.session import ToolSession
        from vhsite.tasks.image_to_code.tools.views import target_view

        original = Original.stored(context.case.record, context.case.folder)
        # Pages that were made elsewhere have had their outside files frozen already.
        supplied = context.condition.controller in ("import", "reference")
        outside = original.outside(None if supplied else fetcher_for(task_options(context.experiment.options)))
        workbench = PageWorkbench(context, original, outside)
        target, folders = target_view(original.png, original.full_png), (context.workspace, context.state)
        session = ToolSession(target, *folders, original.viewport, context.models, outside, context.condition.model)
        offered = make_tools(context.condition.tools, session)
        gate = PageGate(context, original, outside) if context.condition.gate else None
        return CellSetup(
            workbench,
            offered,
            gate,
            _controller(context, original, outside),
            by_reply=workbench.by_reply,
            artifact_name="HTML",
            drafts=workbench if offered or context.condition.native_tools or context.condition.command else None,
        )

    def evaluator(self, settings: Mapping[str, JsonValue], models: Models) -> Evaluator:
        from vhsite.tasks.image_to_code.evaluator import GateScore

        return GateScore(settings, models)

    def check_inherited(self, settings: Mapping[str, JsonValue]) -> None:
        from vhsite.score.metrics import refuse_stored_code

        refuse_stored_code(settings.get("metrics"))

    def adapt(self, experiment: Experiment) -> Experiment:
        """Tool sets are stored as the tools that they stand for.

        The PDF pipeline reads what the evaluator takes as truth, so beside image-only treatments it is a control.
        """
        conditions = [condition.replace(tools=_tools_of(condition)) for condition in experiment.conditions]
        if any(own.role == "treatment" and own.controller != "pdf_pipeline" for own in conditions):
            conditions = [
                own.replace(role="control") if own.controller == "pdf_pipeline" else own for own in conditions
            ]
        return experiment.replace(conditions=conditions)

    def check(self, experiment: Experiment) -> None:
        if (framework := task_options(experiment.options).framework) != "html" and installed_kit() is None:
            raise VhsiteError(f"[options]: framework = '{framework}' needs the kit. Run: {SETUP}")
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
        from vhsite import browser
        from vhsite.cache import made_by
        from vhsite.score.reading import make_bank
        from vhsite.source.ocr_engine import engine_name
        from vhsite.tasks.image_to_code.gate.seed import seed_files

        # Without the libraries' versions, in which the workers of a cluster may differ.
        code = [made_by(maker).partition(";")[0] for maker in (make_bank, seed_files)]
        return browser.environment() | {"ocr": engine_name(), "banks": "; ".join(code)}

    def warnings(self, cases: Sequence[Case]) -> Sequence[str]:
        from vhsite.tasks.image_to_code.preflight import warnings_for

        return warnings_for(cases)

    def applies(self, case: CaseRecord, condition: Condition) -> bool:
        if condition.controller == "recorded":
            return bool(recorded_pages(case))
        needs = {"reference": "has_reference", "pdf_pipeline": "has_pdf"}.get(condition.controller)
        return needs is None or bool(case.details.get(needs))

    def cell_options(self, experiment: Experiment, condition: Condition) -> Mapping[str, JsonValue]:
        """How sources are read, and `url_map`, are in each case's own hash."""
        options, bearing = task_options(experiment.options), dict[str, JsonValue]()
        if options.framework != "html" and condition.controller not in MODEL_FREE:
            bearing["framework"] = options.framework
        if condition.gate:
            bearing["gate"] = gate_options(experiment, condition).model_dump()
        if options.fetch_assets and condition.controller not in MODEL_FREE:
            bearing["fetch_assets"] = {"asset_hosts": [*sorted(options.asset_hosts)]}
        if "invoke_model" in _tools_of(condition):
            offered = offered_profiles(experiment.seen_by(condition.model).models)
            bearing["invoke_model"] = {name: experiment.models[name].identity_id for name in offered}
        return bearing

    def inputs(self, condition: Condition, path: str) -> bool:
        from vhsite.source.source import PDF, REFERENCE

        if path.startswith(REFERENCE):
            return condition.controller == "reference"
        return path != PDF or condition.controller == "pdf_pipeline"

    def prepare(self, case: Case, experiment: Experiment, models: Models) -> Files:
        from vhsite.source.source import Original
        from vhsite.tasks.image_to_code.gate.seed import seed_files

        return seed_files(Original.stored(case.record, case.folder), models)

    def prompt_variables(self, experiment: Experiment) -> Mapping[str, object]:
        options = task_options(experiment.options)
        kit = installed_kit()
        return {
            **tools.catalogs(experiment),
            "mapped_urls": sorted(options.url_map),
            "hosts": hosts_of(options),
            "shared_files": [name.removeprefix(SHARED) for name in read_shared(options.assets)],
            "framework": options.framework,
            # The defaults, since a gate's settings must not change the prompt of a condition without one.
            "place_px": round(GateOptions().position_px),
            "size_px": round(GateOptions().canvas_px),
            "fonts": kit.text_fonts() if kit else [],
            "packages": list(kit.contents.modules) if kit else [],
        }

    def estimate(self, case: CaseRecord, condition: Condition, experiment: Experiment) -> Sequence[Workload]:
        from vhsite.tasks.image_to_code.agent.estimate import workloads

        return workloads(case, condition, experiment)


def _tools_of(condition: Condition) -> list[str]:
    try:
        return tools.expand(condition.tools)
    except VhsiteError as error:
        raise VhsiteError(f"Condition '{condition.name}': {error}") from error


def _controller(context: CellContext, original: Original, outside: Outside) -> Controller | None:
    name = context.condition.controller
    if name == "recorded":
        return Recorded(context)
    if name == "import":
        from vhsite.tasks.image_to_code.controllers.importing import Replay

        return Replay(context)
    if name == "pdf_pipeline":
        from vhsite.tasks.image_to_code.controllers.pdf_pipeline import PdfPipeline

        return PdfPipeline(context, original, outside)
    from vhsite.tasks.image_to_code.controllers.baselines import CONTROLLERS

    return CONTROLLERS[name](context, original) if name in CONTROLLERS else None
