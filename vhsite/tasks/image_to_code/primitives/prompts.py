"""Fills in the Markdown templates of the messages that this task sends to models."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def message(name: str, **values: object) -> str:
    """A message for an agent or the gate, from `prompts/messages/`."""
    return fill(Path(__file__).parents[1] / "prompts" / "messages", name, **values)


def fill(folder: Path, name: str, /, **values: object) -> str:
    """The prompt `<folder>/<name>.md`."""
    return _templates(folder).get_template(f"{name}.md").render(values).strip()


@cache
def _templates(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(folder), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    return environment
