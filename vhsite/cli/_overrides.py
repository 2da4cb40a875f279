"""Options that change an experiment's settings from the command line."""

from __future__ import annotations

import click

settings = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="TABLE.KEY=VALUE",
    help="Change one setting, as in --set evaluation.visual=model. May be repeated.",
)
truth = click.option("--truth", metavar="SOURCE", help="The source of text truth: auto, pdf, dom, ocr or model.")
judge = click.option("--judge", metavar="MODEL", help="The model of the 'judge' profile.")
