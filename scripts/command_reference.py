"""Writes docs/commands.md from the real help output. With --check, fails when that page is stale."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from vhsite.cli import main

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
OPENING = """# Commands

`make docs` writes this page from each command's `--help`.

Results go to standard output and progress to standard error. The exit status is 0 when the job was done, whatever the
scores; 1 when it was not; 2 on wrong usage; and 130 on interrupt.
"""


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            if found := command.get_command(context, child):
                yield from sections(found, child, context)


if __name__ == "__main__":
    text = "\n".join([OPENING, *sections(main, "vhsite")])
    if "--check" not in sys.argv:
        PAGE.write_text(text, encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != text:
        sys.exit("docs/commands.md is stale. Run: make docs")
