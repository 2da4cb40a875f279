"""The `vhsite` command. Each public module here holds one subcommand, as `command`."""

from __future__ import annotations

import errno
import io
import os
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from vhsite.errors import UsageError, VhsiteError
from vhsite.version import __version__

_MODULES = {found.name.rstrip("_"): found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"}
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}


class _Commands(click.Group):
    """Loads a subcommand only when it is wanted, and turns expected failures into messages and exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{_MODULES[cmd_name]}").command if cmd_name in _MODULES else None

    def invoke(self, ctx: click.Context) -> Any:
        # A terminal that lacks a character shows its escape. Data is written as UTF-8 bytes, which this leaves alone.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except VhsiteError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt as interrupt:
            click.echo(" ".join(["\nInterrupted.", *getattr(interrupt, "__notes__", [])]), err=True)
            ctx.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            else:
                cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
                click.echo(" ".join([f"Error: {cause}", *getattr(error, "__notes__", [])]), err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings=_HELP)
@click.version_option(__version__, prog_name="vhsite")
def main() -> None:
    """Run controlled experiments on multimodal agents, score them, and publish the evidence.

    \b
    Try it, with no API key:
      vhsite run && vhsite build
    """
