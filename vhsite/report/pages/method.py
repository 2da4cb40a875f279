"""The page that says what each condition was given, how its work was scored, and how well that was checked."""

from __future__ import annotations

from collections import Counter

from vhsite.prose import counted
from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.shown import ShownRun
from vhsite.report.privacy import describe
from vhsite.report.scales import Scale
from vhsite.report.templating import environment
from vhsite.store.base import Table
from vhsite.store.experiment import DEFAULT_MAX_TOKENS, ModelProfile
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Calibration, Contract
from vhsite.store.slugs import slugs

_WORDED = {"provider", "model", "max_tokens", "temperature", "top_p", "seed", "headers_env", "withheld"}
"""The keys of a profile that have words of their own below."""


def write_method(context: RunContext, axes: list[Table], statistics: str, citation: str) -> None:
    """`statistics` names the method of the intervals and tests, and `citation` is the passage for a paper."""
    run, damage = context.run, ""
    try:
        stored = context.stored.calibrations()
    except DamagedRun as error:
        stored, damage = [], describe(error, context.stored.path.parent)
    users = {key: [one.name for one in run.conditions if key in one.prompts] for key in run.record.prompts}
    prompts = {key: module for key, module in run.record.prompts.items() if users[key]}
    context.write(
        "method.html",
        "method.html",
        explanation=_explanation(run, run.contract) if run.contract else "",
        measures=[_measure_table(*group, run.contract) for group in run.scales.groups.items() if run.contract],
        statistics=statistics,
        citation=citation,
        axes=axes,
        models=_profiles(run),
        prompts=prompts,
        anchors={key: f"prompt-{name}" for key, name in slugs(prompts).items()},
        users=users,
        untranslated=[key for key, module in prompts.items() if not module.translations.get("zh")],
        agreements=[found for found in reversed(stored) if found.run == run.id],
        calibrations=_general(run, stored),
        damage=damage,
        spent=_spent(context),
        seal=_seal(context),
        adopted=_parents(run),
        environment=_environment(run),
    )


def _explanation(run: ShownRun, contract: Contract) -> str:
    """A scorer is explained by the file with its id, or else with its id less the version."""
    names = contract.scorer, contract.scorer.rpartition("-")[0], "other"
    template = environment().select_template([f"scorers/{name}.md" for name in names])
    return template.render(
        maximum=formats.plain(contract.maximum),
        mark=formats.plain(contract.pass_mark),
        tolerances={name: formats.plain(value) for name, value in contract.tolerances.items()},
        audited=run.audited,
    )


def _measure_table(title: str, scales: list[Scale], contract: Contract) -> Table:
    if not any(scale.id in contract.weights for scale in scales):
        rows = [[scale.label, scale.description] for scale in scales]
        return Table(title=title, columns=["Measure", "What it measures"], rows=rows)
    rows = [[scale.label, formats.percent(contract.weights.get(scale.id)), scale.description] for scale in scales]
    return Table(title=title, columns=["Measure", "Weight", "What it measures"], rows=rows)


def _general(run: ShownRun, stored: list[Calibration]) -> list[Calibration]:
    """The latest of each title that is about no one run. One made for real, and under this run's contract, wins."""

    def merit(found: Calibration) -> tuple[bool, bool]:
        return not found.simulated, found.contract is not None and found.contract.id == run.contract_id

    return list({found.title: found for found in sorted(stored, key=merit) if found.run is None}.values())


def _profiles(run: ShownRun) -> list[tuple[str, str, dict[str, str]]]:
    """The name, description and settings of the experiment's profiles, and of the evaluation's that differ."""
    found = []
    for name, profile in (
        *run.record.experiment.models.items(),
        *(run.evaluation.models if run.evaluation else {}).items(),
    ):
        if (shown := (name, profile.description, _profile(profile))) not in found:
            found.append(shown)
    return found


def _profile(profile: ModelProfile) -> dict[str, str]:
    limit = counted(profile.max_tokens, "token")
    if profile.max_tokens == DEFAULT_MAX_TOKENS:
        limit += ", or the model’s own limit if that is lower"
    return {
        "Model": profile.model,
        "Provider": profile.provider,
        "Output limit": limit,
        "Temperature": _setting(profile.temperature),
        "Top p": _setting(profile.top_p),
        "Seed": "none" if profile.seed is None else f"{profile.seed}, and 1 more for each later replicate",
        **formats.settings({key: value for key, value in profile.identity.items() if key not in _WORDED}),
        "Extra headers": ", ".join(profile.headers_env),
        "Identity": profile.identity_id,
    }


def _setting(value: float | None) -> str:
    return "the provider’s default" if value is None else f"{value:g}"


def _spent(context: RunContext) -> str:
    try:
        spending = context.stored.spending()
    except DamagedRun as error:
        return f"Not known. {context.stored.note(error)}"
    if not spending.calls:
        return ""
    calls = counted(spending.calls, "simulated call" if context.run.record.simulated else "model call")
    return f"{spending}, on {calls}" + (
        ". Adopted cells were paid for in their own runs." if context.run.record.parents else ""
    )


def _parents(run: ShownRun) -> list[str]:
    """For each run that cells were adopted from: how many, and how its machine differed."""
    made = Counter((cell.origin.run, cell.origin.created) for cell, *_ in run.results.values() if cell.origin)
    own, facts = run.record.environment, []
    for parent in run.record.parents:
        cells = counted(made[parent.id, parent.created], "cell")
        said = f"{cells} from the run {parent.id}, of {formats.date(parent.created)}"
        unlike = [
            f"{formats.words(name)} {value}" for name, value in parent.environment.items() if value != own.get(name)
        ]
        facts.append(f"{said}, which had {', '.join(unlike)}" if unlike else said)
    return facts


def _environment(run: ShownRun) -> dict[str, str]:
    """The machine that made the run, and all in which the one that scored it differed."""
    made, scored = run.record.environment, run.evaluation.environment if run.evaluation else {}
    return made | {f"{name}, when scored": value for name, value in scored.items() if value != made.get(name)}


def _seal(context: RunContext) -> str:
    if context.run.seal:
        return "Broken: some of its files changed after they were stored."
    if not context.stored.complete:
        return "Not sealed as complete."
    return "Sealed, and whole when this site was built."
