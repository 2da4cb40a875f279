"""Sets up the agent's tools for an outside MCP client, with no run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from vhsite.errors import UsageError
from vhsite.harness.controllers.toolserver import ToolServer
from vhsite.harness.spending import paid_models
from vhsite.harness.tool_calls import ToolRunner
from vhsite.models.meter import FileMeter
from vhsite.source import loading
from vhsite.store.experiment import ModelProfile
from vhsite.store.history.spending import LEDGER, LedgerFile
from vhsite.tasks.image_to_code import tools
from vhsite.tasks.image_to_code.tools import PERCEPTION
from vhsite.tasks.image_to_code.tools.perception import prompt
from vhsite.tasks.image_to_code.tools.registry import make_tools
from vhsite.tasks.image_to_code.tools.session import ToolSession
from vhsite.tasks.image_to_code.tools.views import target_view

STATE = ".vhsite"
"""The folder, in the workspace, of the tools' own files and the ledger."""


def open_server(
    target: Path,
    workspace: Path,
    listed: Sequence[str],
    scale: float | None,
    perception: ModelProfile | None,
    *,
    confirmed: bool,
    max_cost: float | None,
) -> tuple[ToolServer, list[str]]:
    """A server of the listed tools and sets, and what to tell the user before it runs.

    `max_cost` covers every session in the workspace, since clients restart their servers unasked.
    """
    names = tools.expand(name for words in listed for name in words.replace(",", " ").split())
    if not names:
        raise UsageError("--tools names no tool.")
    workspace, models, notes = workspace.resolve(), None, []
    if perception:
        meter = FileMeter(LedgerFile(workspace / STATE / LEDGER), confirmed=confirmed, max_cost=max_cost)
        models = paid_models(PERCEPTION, perception, meter)
        if meter.ledger.spending.calls:
            notes.append(f"Earlier sessions in this workspace spent {meter.ledger.spending}.")
    case = loading.case_from_file(target, scale=scale)
    workspace.mkdir(parents=True, exist_ok=True)
    view = target_view(case.png, case.full_png)
    served = make_tools(names, ToolSession(view, workspace, workspace / STATE, case.viewport, models, protected=target))
    server = ToolServer(ToolRunner(served), prompt("server", target=case.record.pictures[0], viewport=case.viewport))
    return server, [*case.notes(), *notes, f"Serving {', '.join(names)} over standard input and output."]
