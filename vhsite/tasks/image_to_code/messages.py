"""Fills in the messages that this task sends to models, which are kept in `prompts/messages/`."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from jinja2 import StrictUndefined, Template


def message(name: str, **values: object) -> str:
    return _template(name).render(values).strip()


@cache
def _template(name: str) -> Template:
    text = (Path(__file__).parent / "prompts" / "messages" / f"{name}.md").read_text(encoding="utf-8")
    template: Template = Template(text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return template
