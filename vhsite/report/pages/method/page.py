"""Puts the method page together."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.pages.method import conditions
from vhsite.report.pages.method.contract import ChecksView, ContractView, checks_view, contract_view
from vhsite.report.views.parts import Fact, PageLink, TableView, facts_of, known, table_view
from vhsite.store.base import Table
from vhsite.store.files import DamagedRun


class MethodPage(NamedTuple):
    contents: list[PageLink]
    contract: ContractView | None
    statistics: str
    conditions: list[conditions.ConditionView]
    axes: list[TableView]
    models: list[conditions.ProfileView]
    models_note: str
    prompts: list[conditions.Prompt]
    translated: bool
    language_note: str
    checks: ChecksView
    provenance: list[Fact]


def write_method(context: RunContext, axes: list[Table], statistics: str = "") -> None:
    """`statistics` names the method of the intervals and tests."""
    prompts, models = conditions.prompt_views(context), conditions.profile_views(context)
    lacking = conditions.untranslated(context)
    absent = {"statistics": not statistics, "models": not models, "prompts": not prompts}
    sections = ("contract", "statistics", "conditions", "models", "prompts", "agreement", "calibration", "provenance")
    never_called = context.run.record.simulated and context.evaluation and context.evaluation.record.simulated
    page = MethodPage(
        contents=[PageLink(name.capitalize(), f"#{name}") for name in sections if not absent.get(name)],
        contract=contract_view(context, context.contract) if context.contract else None,
        statistics=statistics,
        conditions=[conditions.condition_view(context, condition, prompts) for condition in context.grid.conditions],
        axes=[table_view(table) for table in axes],
        models=models,
        models_note="None was really called." if never_called else "",
        prompts=list(prompts.values()),
        translated=not lacking,
        language_note=_language_note(lacking),
        checks=checks_view(context),
        provenance=_provenance(context),
    )
    context.write("method.html", "method.html", page)


def _language_note(lacking: list[str]) -> str:
    if not lacking:
        return "The models got the English. The Chinese is a translation for readers."
    return f"No translation is shown, because {', '.join(lacking)} {'has' if len(lacking) == 1 else 'have'} none."


def _provenance(context: RunContext) -> list[Fact]:
    record = context.run.record
    began = {"run": "started", "import": "imported", "merge": "merged"}[record.origin]
    facts = {
        "Run": f"{context.run.id}, {began} {formats.date(record.created, clock=True)}",
        "Experiment": f"{record.experiment.name}, of the task {record.experiment.task}",
        "Seal": _seal(context),
        "Spent": _spent(context),
    }
    scoring = context.evaluation.record.environment if context.evaluation else {}
    later = {f"{name}, when scored": value for name, value in scoring.items() if value != record.environment.get(name)}
    return known(facts) + _parents(context) + facts_of(record.environment | later) + facts_of(record.experiment.options)


def _spent(context: RunContext) -> str:
    try:
        spending = context.run.spending()
    except DamagedRun as error:
        return f"Not known. {context.note(error)}"
    if not spending.calls:
        return ""
    calls = formats.count(spending.calls, "simulated call" if context.run.record.simulated else "model call")
    return f"{spending}, on {calls}" + (
        ". Adopted cells were paid for in their own runs." if context.run.record.parents else ""
    )


def _parents(context: RunContext) -> list[Fact]:
    """For each run that cells were adopted from: how many, and how its machine differed."""
    made = Counter((cell.origin.run, cell.origin.created) for cell in context.run.cells() if cell.origin)
    own, facts = context.run.record.environment, []
    for parent in context.run.record.parents:
        cells = formats.count(made[parent.id, parent.created], "cell")
        said = f"{cells} from the run {parent.id}, of {formats.date(parent.created)}"
        unlike = [
            f"{formats.words(name)} {value}" for name, value in parent.environment.items() if value != own.get(name)
        ]
        facts.append(Fact("Adopted", f"{said}, which had {', '.join(unlike)}" if unlike else said))
    return facts


def _seal(context: RunContext) -> str:
    if context.frame.seal_broken:
        return "Broken: some of its files changed after they were stored."
    if not context.run.complete:
        return "Not sealed as complete."
    return "Sealed, and whole when this site was built. Whoever has the run’s folder can check it with vhsite verify."
