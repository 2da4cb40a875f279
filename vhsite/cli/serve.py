"""`vhsite serve`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from vhsite.cli import _options, _site
from vhsite.errors import require_extra


@click.command()
@_site.options
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="The port. 0 takes any free one.")
@click.option("--live", is_flag=True, help="Also start runs from the browser, and watch them. Needs the web extra.")
@_options.devset
def command(runs_dir: Path, out: Path, port: int, live: bool, devset: Path | None, **shown: Any) -> None:
    """Build the site and serve it to this machine alone, until Ctrl-C.

    \b
    Example:
      vhsite serve --port 8000
    """
    from vhsite.report.hosting import HOST, open_server
    from vhsite.report.site import SiteOptions, is_site

    options = SiteOptions(**shown)
    if live:
        if options != SiteOptions():
            raise click.UsageError("--live cannot be used with --run, --include-private, --no-epoch-images or --title.")
        require_extra("fastapi", "web", "The live view")
        from vhsite.live.app import serve

        serve(runs_dir=runs_dir, devset=devset, port=port)
        return
    with open_server(out, port) as server:
        # A site that came without its runs is served as it is.
        if runs_dir.is_dir() or not is_site(out):
            _site.build(runs_dir, out, options)
        click.echo(f"http://{HOST}:{server.server_port}/")
        server.serve_forever()
