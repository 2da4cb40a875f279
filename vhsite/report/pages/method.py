"""The page that says how a run was made and scored."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.public import describe
from vhsite.store.base import Table
from vhsite.store.files import DamagedRun
from vhsite.store.reader import calibrations
from vhsite.store.scores import Calibration
from vhsite.store.slugs import slug


@dataclass(frozen=True)
class Prompt:
    name: str
    anchor: str
    text: str
    chinese: str | None
    used_by: list[str]


@dataclass(frozen=True)
class Model:
    """The part of a profile that may be published."""

    role: str
    provider: str
    model: str
    description: str
    max_tokens: int
    effort: str | None


def _prompts(context: RunContext) -> dict[str, Prompt]:
    scrub, found = context.run.scrub, dict[str, Prompt]()
    for key, module in context.run.record.prompts.items():
        if used_by := [condition.name for condition in context.grid.conditions if key in condition.prompts]:
            name = PurePosixPath(key.replace("\\", "/")).name
            anchor = f"prompt-{slug(name)}"
            anchor += f"-{len(found)}" if any(prompt.anchor == anchor for prompt in found.values()) else ""
            found[key] = Prompt(
                name, anchor, scrub.text(module.text), scrub.text(module.translations.get("zh")), used_by
            )
    return found


def _models(context: RunContext) -> list[Model]:
    profiles = list(context.run.record.experiment.models.items())
    profiles += context.evaluation.record.models.items() if context.evaluation else []
    text = context.run.scrub.text
    models = (
        Model(name, p.provider, text(p.model), text(p.description), p.max_tokens, p.effort) for name, p in profiles
    )
    return list(dict.fromkeys(models))


def _calibrations(context: RunContext) -> tuple[list[Calibration], str | None]:
    """The latest of each title for this task, and why there are none if they cannot be read."""
    runs_dir, task = context.run.path.parent, context.run.record.experiment.task
    try:
        found = [calibration for calibration in calibrations(runs_dir) if calibration.task == task]
    except DamagedRun as error:
        return [], describe(error, runs_dir)
    # One that was made under this run's own contract, and for real, is preferred to a later one that was not.
    found.sort(key=lambda calibration: (not calibration.simulated, calibration.contract == context.contract))
    return list({calibration.title: calibration for calibration in found}.values()), None


def write_method(context: RunContext, axes: list[Table]) -> None:
    prompts = _prompts(context)
    measured, damage = _calibrations(context)
    context.write(
        "method.html",
        "method.html",
        axes=axes,
        prompts=prompts,
        untranslated=[prompt.name for prompt in prompts.values() if not prompt.chinese],
        models=_models(context),
        calibrations=measured,
        calibration_damage=damage,
    )
