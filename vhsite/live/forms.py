"""The live view's forms: what can be chosen, uploads, and the estimate that is shown before money is spent."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlencode

from pydantic import ValidationError
from starlette.datastructures import FormData, QueryParams

from vhsite.errors import UsageError, VhsiteError
from vhsite.harness import controllers, runner
from vhsite.harness.experiment_file import builtin_conditions, find_experiment, overrides, read_experiment_file
from vhsite.harness.plan import Plan, make_plan, resolve_experiment
from vhsite.harness.spending import Forecast, enough_cap, stored_cap, total
from vhsite.harness.task import load_task
from vhsite.models.meter import whole_cents
from vhsite.models.providers import credentials
from vhsite.resources import DEFAULT_TASK
from vhsite.source import images
from vhsite.source.listing import clean_name, list_cases
from vhsite.source.loading import case_from_file
from vhsite.source.options import SourceOptions
from vhsite.store.experiment import CaseRecord, Condition, Experiment, ModelProfile
from vhsite.store.files import sha256, write_atomic, write_files
from vhsite.store.history.spending import Spending
from vhsite.store.reader import Run

UPLOADS = "_uploads"
SETTINGS = {"page": "Page", "viewport": "Window", "scale": "Scale", "color_scheme": "Colour scheme", "crop": "Crop"}
"""The options for reading a source that the form offers, with their labels."""
_UPLOADED = re.compile(rf"{UPLOADS}/[0-9a-f]{{12}}/[^/\\\0]+")
_NEEDS = {"pdf_pipeline": "a PDF", "reference": "a reference page"}
_REWORDINGS = (
    (r", or try --dry-run, which needs none\.", " where the server is started, and start the server again."),
    (r"To finish the run: vhsite .*", ""),
    (r"--max-cost (\d[\d.]*\d|\d)", r"the cap of $\1"),
    (r"--max-cost", "the cap"),
    (r"use --(scale|crop|viewport) ", r"set the \1 to "),
    (r"use --color-scheme ", "set the colour scheme to "),
    (r"^(Error|Warning): ", ""),
)


@dataclass(frozen=True)
class StartForm:
    """The start form as it was filled in, so that it can be shown again."""

    case: str = ""
    """A case of the devset, or an upload by its path in the folder of runs."""
    condition: tuple[str, ...] = ()
    simulated: str = ""
    page: str = ""
    viewport: str = ""
    scale: str = ""
    color_scheme: str = ""
    crop: str = ""

    @classmethod
    def read(cls, fields: FormData | QueryParams) -> StartForm:
        texts = {name: str(fields.get(name, "")).strip() for name in ("simulated", *SETTINGS)}
        conditions = dict.fromkeys(map(str, fields.getlist("condition")))
        return cls(case=str(fields.get("case", "")), condition=tuple(conditions), **texts)

    def fields(self) -> list[tuple[str, str]]:
        """The names and values that a browser would send."""
        single = [(name, value) for name, value in asdict(self).items() if value and name != "condition"]
        return [*single, *(("condition", name) for name in self.condition)]

    @property
    def address(self) -> str:
        """Of the start page, filled in like this."""
        return f"/?{urlencode(self.fields())}"

    @property
    def upload_name(self) -> str | None:
        return PurePosixPath(self.case).name if _UPLOADED.fullmatch(self.case) else None

    @property
    def case_name(self) -> str:
        return self.upload_name or self.case

    def settings(self) -> tuple[str, ...]:
        """Those that were filled in, checked, as `--set` takes them."""
        given = {name: value for name in SETTINGS if (value := getattr(self, name))}
        try:
            options = SourceOptions.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            raise UsageError(f"{SETTINGS[str(first['loc'][0])]}: {problem}.") from error
        values = options.model_dump(mode="json", include=set(given))
        if "viewport" in given:
            values["viewport"] = "".join(self.viewport.split())
        return tuple(f"options.{name}={json.dumps(value)}" for name, value in values.items())

    def _inputs(self, runs_dir: Path, devset: Path) -> tuple[Path, Path]:
        """The experiment file, which holds only a title, and the folder of cases."""
        title = f"{self.case_name}, page {self.page}" if self.page else self.case_name
        text = f'task = "{DEFAULT_TASK}"\ntitle = {json.dumps(title, ensure_ascii=False)}\n'.encode()
        experiment = _uploads(runs_dir).resolve() / "experiments" / sha256(text)[:12] / "live.toml"
        write_atomic(experiment, text)
        return experiment, runs_dir / self.case if self.upload_name else devset

    def arguments(self, runs_dir: Path, devset: Path) -> list[str]:
        """For `vhsite run`. Each value is joined to its option, so that none can be read as an option itself."""
        experiment, source = self._inputs(runs_dir, devset)
        chosen = [*(f"--condition={name}" for name in self.condition), *(f"--set={word}" for word in self.settings())]
        dry = ["--dry-run"] if self.simulated else []
        return [str(experiment), f"--devset={source}", f"--case={self.case_name}", "--replicates=1", *chosen, *dry]

    def quote(self, runs_dir: Path, devset: Path) -> Quote:
        """The estimate of the run. Raises VhsiteError, in words for the form, if it is not filled in well."""
        if not ((runs_dir / self.case).is_dir() if self.upload_name else self.case in list_cases(devset)):
            raise UsageError("Choose a case, or upload one.")
        if not self.condition:
            raise UsageError("Choose at least one condition.")
        experiment, source = self._inputs(runs_dir, devset)
        file, changes = read_experiment_file(experiment, DEFAULT_TASK), overrides(self.settings(), {})
        plan = make_plan(file, source, cases=[self.case_name], conditions=self.condition, replicates=1, changes=changes)
        case = _checked_case(plan, source, self.case_name)
        return _quote(case, plan.experiment, runner.forecast_plan(plan.with_cases([case])))


def offered_conditions() -> list[Condition]:
    """The free ones first. Ablations only make sense as a set, and recordings fit only the demo's cases."""
    file = read_experiment_file(*find_experiment("baselines", DEFAULT_TASK))
    conditions = resolve_experiment(file, conditions=list(builtin_conditions(DEFAULT_TASK))).conditions
    offered = (condition for condition in conditions if not condition.ablates and condition.controller != "recorded")
    return sorted(offered, key=lambda condition: condition.model is not None)


def _checked_case(plan: Plan, source: Path, name: str) -> CaseRecord:
    """The plan's one case. Raises VhsiteError if it cannot be read, or if a condition does not apply to it."""
    try:
        case = plan.loaders[name]().record
    except VhsiteError as error:
        file = list_cases(source)[name].source
        raise UsageError(str(error).replace(str(file), name + file.suffix)) from error
    if plan.experiment.options.get("page") and not case.details.get("has_pdf"):
        raise UsageError(f"'{case.name}' is not a PDF, so it has no pages. Leave the page empty.")
    for condition in plan.experiment.conditions:
        if not load_task(DEFAULT_TASK).applies(case, condition):
            need = _NEEDS.get(condition.controller, "something")
            raise UsageError(
                f"The condition {condition.name} needs {need}, which '{case.name}' lacks. "
                "Untick it, or choose another case."
            )
    return case


def keep_upload(runs_dir: Path, filename: str, data: bytes) -> Path:
    """Store an uploaded image or PDF as the folder of a private case, once it has proved readable."""
    stem = re.sub(r"[^\w .#()-]", "_", PurePosixPath(filename.replace("\\", "/")).stem)[:60].strip(" .") or "upload"
    folder = _uploads(runs_dir) / sha256(data)[:12] / clean_name(stem)
    path = folder / ("src.pdf" if images.is_pdf(data) else "page_snapshot.png")
    write_files(folder, {"case.json": b'{"private": true}\n', path.name: data})
    try:
        case_from_file(path)
    except VhsiteError as error:
        shutil.rmtree(folder)
        raise UsageError(str(error).replace(str(path), filename)) from error
    return folder


def _uploads(runs_dir: Path) -> Path:
    """The folder of uploads, which git is told to leave out."""
    write_atomic(runs_dir / UPLOADS / ".gitignore", b"*\n")
    return runs_dir / UPLOADS


@dataclass(frozen=True)
class Quote:
    case: str
    lines: Sequence[Forecast]
    total: Forecast
    models: Mapping[str, ModelProfile]
    """Those that would be paid, by the name of their profile."""
    obstacles: Sequence[str]
    """Why the work cannot begin on this machine."""
    spent: Spending | None = None
    """By a run that is to be resumed."""
    cap: float | None = None
    """The one that such a run has."""

    @property
    def enough(self) -> float | None:
        """A cap under which the work can be done, by the high estimate."""
        usd = enough_cap(self.lines, self.spent)
        return usd and whole_cents(usd)


def quote_rest(run: Run) -> Quote:
    quote = _quote(run.cases[run.record.cases[0]], run.record.experiment, runner.forecast_rest(run))
    return replace(quote, spent=run.spending(), cap=stored_cap(run))


def _quote(case: CaseRecord, experiment: Experiment, lines: Sequence[Forecast]) -> Quote:
    whole = total(lines)
    models = {name: profile for name, profile in experiment.models.items() if name in whole.profiles}
    checks = [partial(credentials.check, name, profile) for name, profile in models.items()]
    for condition in experiment.conditions:
        if any(line.name == condition.name and line.cells for line in lines):
            checks.append(partial(controllers.check, condition, experiment, False))
    obstacles = []
    for check in checks:
        try:
            check()
        except VhsiteError as error:
            obstacles.append(for_the_page(str(error)))
    return Quote(case.name, [line for line in lines if line.calls[1]], whole, models, obstacles)


def for_the_page(message: str) -> str:
    """A message of the command line, reworded for a reader who has fields and buttons in place of options."""
    for pattern, words in _REWORDINGS:
        message = re.sub(pattern, words, message)
    return message.strip()
