"""Options that change an experiment's settings from the command line."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import click

from vhsite.errors import UsageError, suggestion

DEFAULT_TASK = "image_to_code"
TABLES = ("options", "evaluation", "limits", "models")

settings = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="TABLE.KEY=VALUE",
    help="Change one setting, as in --set evaluation.visual=model. May be repeated.",
)
truth = click.option("--truth", metavar="SOURCE", help="The source of text truth: auto, pdf, dom, ocr or model.")
judge = click.option("--judge", metavar="MODEL", help="The model of the 'judge' profile.")


def overrides(assignments: Sequence[str], shorthands: Mapping[str, object]) -> dict[str, Any]:
    """Nested tables from `a.b=value` words, and from the `shorthands` that are not None."""
    pairs = [(key, value) for key, value in shorthands.items() if value is not None]
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {assignment}: write it as TABLE.KEY=VALUE.")
        pairs.append((key.strip(), _value(text.strip())))
    tables: dict[str, Any] = {}
    for key, value in pairs:
        *path, last = key.split(".")
        if not path or path[0] not in TABLES:
            raise UsageError(f"--set {key}: the key must begin with a table. {suggestion(key.split('.')[0], TABLES)}")
        if path == ["models"]:
            raise UsageError(f"--set {key}: name the profile and the key, as in models.agent.model.")
        table = tables
        for part in path:
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise UsageError(f"--set {key}: '{part}' is already set to a value.")
        table[last] = value
    return tables


def _value(text: str) -> object:
    """A TOML value where it is one, so that numbers and booleans work; otherwise the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
