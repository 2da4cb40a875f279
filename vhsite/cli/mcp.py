"""`vhsite mcp`: serve the agent's tools to any MCP client."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vhsite.cli import _options
from vhsite.errors import UsageError

if TYPE_CHECKING:
    from vhsite.models.client import Models

STATE = ".vhsite"


@dataclass(frozen=True)
class _Arguments:
    target: Path
    workspace: Path
    tools: tuple[str, ...]
    scale: float | None
    model: str | None
    provider: str
    confirm: bool
    max_cost: float | None


@click.command("mcp")
@click.option(
    "--target",
    required=True,
    type=click.Path(path_type=Path),
    metavar="IMAGE",
    help="The image, PDF or case folder to reproduce.",
)
@click.option(
    "--workspace",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder of code.html and its assets. It is made if need be.",
)
@click.option(
    "--tools",
    multiple=True,
    default=["atomic"],
    metavar="NAMES",
    help="Tools or sets, separated by commas. The sets: atomic, perception, verification, all.  [default: atomic]",
)
@click.option("--scale", type=click.FloatRange(0.25, 8), help="Image pixels to a CSS pixel: 2 for a retina screenshot.")
@click.option("--model", metavar="MODEL", help="The perception model. Without one, OCR and pixels answer.")
@click.option(
    "--provider",
    type=click.Choice(
        [
            "anthropic",
            "bedrock",
            "vertex",
            "openai",
            "azure",
            "gemini",
            "openrouter",
            "deepseek",
            "moonshot",
            "vllm",
            "ollama",
        ]
    ),
    default="anthropic",
    show_default=True,
    help="Where that model is.",
)
@_options.confirm
@_options.max_cost
def command(**options: Any) -> None:
    """Serve the agent's tools to an MCP client, over standard input and output.

    \b
      vhsite mcp --target devset/invoice/page_snapshot.png --workspace work
    """
    from vhsite.tasks.image_to_code import tools
    from vhsite.tasks.image_to_code.cases import loading

    given = _Arguments(**options)
    names = tools.expand(name for listed in given.tools for name in listed.replace(",", " ").split())
    if not names:
        raise UsageError("--tools names no tool.")
    models = _models(given)
    case = loading.case_from_file(given.target, scale=given.scale)

    from vhsite.harness.controllers.toolserver import build_server
    from vhsite.tasks.image_to_code.tools.perception import prompt

    workspace, viewport = given.workspace.resolve(), loading.viewport_of(case.record)
    workspace.mkdir(parents=True, exist_ok=True)
    served = tools.make_tools(
        names,
        target=case.files[loading.SOURCE],
        workspace=workspace,
        state=workspace / STATE,
        viewport=viewport,
        models=models,
        protected=given.target,
    )
    for note in [*loading.notes_of(case.record), f"Serving {', '.join(names)} over standard input and output."]:
        click.echo(note, err=True)
    build_server(served, instructions=prompt("server", target=case.record.pictures[0], viewport=viewport)).run()


def _models(given: _Arguments) -> Models | None:
    from vhsite.harness.validation import validate
    from vhsite.models.client import Models
    from vhsite.models.meter import MemoryMeter, NotConfirmed
    from vhsite.models.providers import credentials
    from vhsite.store.experiment import ModelProfile
    from vhsite.tasks.image_to_code.tools.catalog import PERCEPTION

    if given.model is None:
        return None
    if not given.confirm:
        raise NotConfirmed("With --model, the tools make paid model calls. Add --confirm to allow them.")
    profile = validate(ModelProfile, {"provider": given.provider, "model": given.model}, "--model")
    credentials.check(PERCEPTION, profile)
    return Models({PERCEPTION: profile}, MemoryMeter(max_cost=given.max_cost))
