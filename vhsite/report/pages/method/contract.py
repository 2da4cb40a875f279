"""Says how a run's scores are made, and how well they have been checked."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.public import describe
from vhsite.report.site.environment import environment
from vhsite.report.views.parts import Fact, Flag, TableView, facts_of, flag, known, table_view
from vhsite.report.views.scales import Scale
from vhsite.store.base import Table
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Calibration, Contract

_EXPLAINED = {
    "gate-score-1": "gate-score-1",
    "gate-score-2": "gate-score-2",
    "reflow-1": "reflow",
}
"""The file in `templates/scorers/` that explains each scorer."""


class ContractView(NamedTuple):
    explanation: str
    """Markdown."""
    measures: list[TableView]
    facts: list[Fact]
    tolerances_title: str
    tolerances: list[Fact]


class CalibrationView(NamedTuple):
    title: str
    flags: list[Flag]
    note: str
    method: str
    """Markdown."""
    tables: list[TableView]


class ChecksView(NamedTuple):
    """What has been measured about the scores themselves."""

    agreements: list[TableView]
    agreement_note: str
    calibrations: list[CalibrationView]
    calibration_note: str


def contract_view(context: RunContext, contract: Contract) -> ContractView:
    facts = {
        "Contract": contract.id,
        "Scorer": contract.scorer,
        "Ranked by": context.scales.headline.label,
        "Truth": contract.truth,
        "Visual bank": contract.visual_bank,
        "Judge": contract.judge or "none",
    }
    return ContractView(
        explanation=_explanation(context, contract),
        measures=_measures(context, contract),
        facts=known(facts) + facts_of(contract.provenance or {}) + facts_of(contract.details),
        tolerances_title=formats.count(len(contract.tolerances), "tolerance"),
        tolerances=facts_of(contract.tolerances),
    )


def _explanation(context: RunContext, contract: Contract) -> str:
    template = environment().get_template(f"scorers/{_EXPLAINED.get(contract.scorer, 'other')}.md")
    return template.render(
        maximum=formats.plain(contract.maximum),
        mark=formats.plain(contract.pass_mark),
        tolerances={name: formats.plain(value) for name, value in contract.tolerances.items()},
        audited=context.audited,
    )


def _measures(context: RunContext, contract: Contract) -> list[TableView]:
    scales, tables = context.scales, []
    for scale in scales.leading:
        tables.append(_listed(f"Parts of {scales.whole_of(scale).in_sentence}", scales.parts_of(scale), contract))
    tables.append(_listed("Diagnostics, which decide nothing", scales.diagnostics, contract))
    return [table_view(table) for table in tables if table.rows]


def _listed(title: str, scales: list[Scale], contract: Contract) -> Table:
    if not any(scale.id in contract.weights for scale in scales):
        rows = [[scale.label, scale.description] for scale in scales]
        return Table(title=title, columns=["Measure", "What it measures"], rows=rows)
    rows = [[scale.label, formats.percent(contract.weights.get(scale.id)), scale.description] for scale in scales]
    return Table(title=title, columns=["Measure", "Weight", "What it measures"], rows=rows)


def checks_view(context: RunContext) -> ChecksView:
    absent = "No calibration for this task is stored with these runs."
    try:
        stored = context.run.calibrations()
    except DamagedRun as error:
        stored, absent = [], f"The calibrations cannot be read. {describe(error, context.run.path.parent)}"
    agreements = [found for found in stored if found.run == context.run.id]
    command = f"`vhsite agreement --run {shlex.quote(context.run.id)} VOTES.csv --save`"
    note = (
        "" if agreements else f"No agreement is stored. {command} checks each score against votes, and shows it here."
    )
    general = [found for found in stored if found.run is None]
    # One that was made under this run's own contract, and for real, is preferred to a later one that was not.
    general.sort(key=lambda found: (not found.simulated, _is_own(context, found)))
    latest = {found.title: found for found in general}
    return ChecksView(
        agreements=[_agreement(context, found, table) for found in reversed(agreements) for table in found.tables],
        agreement_note=note,
        calibrations=[_calibration(context, found) for found in latest.values()],
        calibration_note=absent,
    )


def _is_own(context: RunContext, calibration: Calibration) -> bool:
    return calibration.contract is not None and calibration.contract.id == context.frame.contract


def _agreement(context: RunContext, stored: Calibration, table: Table) -> TableView:
    title = f"Measured on {formats.date(stored.created)}"
    if stored.evaluation != context.frame.evaluation:
        title += f", under {stored.evaluation}, which is not the evaluation that this site shows"
    return table_view(table.replace(title=title, description=f"{stored.method} {table.description}"))


def _calibration(context: RunContext, calibration: Calibration) -> CalibrationView:
    note = f"Measured on {formats.date(calibration.created)}"
    if calibration.contract:
        note += f" under contract {calibration.contract.id}"
        note += "" if _is_own(context, calibration) else ", which is not this run’s"
    return CalibrationView(
        title=calibration.title,
        flags=[flag("simulated")] if calibration.simulated else [],
        note=f"{note}.",
        method=calibration.method,
        tables=[table_view(table) for table in calibration.tables],
    )
