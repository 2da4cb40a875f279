"""`vhsite mcp`: serve the agent's tools to any MCP client."""

from __future__ import annotations

from pathlib import Path
from typing import get_args

import click

from vhsite.cli import _options
from vhsite.cli._console import tell
from vhsite.resources import ProviderName


@click.command("mcp")
@click.option(
    "--target",
    required=True,
    type=_options.PATH,
    metavar="IMAGE",
    help="The image, PDF or case folder to reproduce.",
)
@click.option(
    "--workspace",
    required=True,
    type=_options.FOLDER,
    metavar="DIR",
    help="The folder of code.html and its assets. It is made if need be.",
)
@click.option(
    "--tools",
    multiple=True,
    default=["atomic"],
    metavar="NAMES",
    help="Tools or sets, separated by commas. The sets: atomic, perception, verification, all.",
)
@click.option("--scale", type=click.FloatRange(0.25, 8), help="Image pixels to a CSS pixel: 2 for a retina screenshot.")
@click.option("--model", metavar="MODEL", help="The perception model. Without one, OCR and pixels answer.")
@click.option(
    "--provider",
    type=click.Choice(get_args(ProviderName)),
    default="anthropic",
    help="Where that model is.",
)
@_options.confirm
@_options.max_cost
def command(
    target: Path,
    workspace: Path,
    tools: tuple[str, ...],
    scale: float | None,
    model: str | None,
    provider: str,
    confirm: bool,
    max_cost: float | None,
) -> None:
    """Serve the agent's tools to an MCP client, over standard input and output.

    \b
      vhsite mcp --target devset/invoice/page_snapshot.png --workspace work
    """
    from vhsite.store.experiment import ModelProfile
    from vhsite.tasks.image_to_code.tools.standalone import open_server
    from vhsite.validation import validate

    perception = None
    if model is not None:
        perception = validate(ModelProfile, {"provider": provider, "model": model}, "--model")
    server, notes = open_server(target, workspace, tools, scale, perception, confirmed=confirm, max_cost=max_cost)
    for note in notes:
        tell(note)
    server.run()
