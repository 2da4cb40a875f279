"""`vhsite case`: add to a devset, and look at what the evaluator sees in it."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Literal

import click

from vhsite.cli import _options
from vhsite.cli._console import print_table, tell
from vhsite.errors import UsageError, VhsiteError


@click.group("case")
def command() -> None:
    """Add, list and inspect the cases of a devset.

    \b
    Example:
      vhsite case show invoice
    """


@command.command("list")
@_options.devset
@_options.devset_column
def list_(devset: Path | None) -> None:
    """List the cases, with what each one holds."""
    from vhsite.source import listing, loading

    rows = []
    columns = _options.drawing_given().get("columns", ())
    for name, files in listing.list_cases(loading.devset_folder(devset), columns).items():
        settings = loading.settings_of(files)
        held = [files.source.name, *(path.name for path in (files.pdf, files.reference, files.start) if path)]
        if files.table:
            held = [files.row, *["image"] * (not files.undrawn), *["html"] * bool(files.reference)]
        rows.append(
            (name, settings.title, " ".join(f"{key}={value}" for key, value in settings.tags.items()), ", ".join(held))
        )
    print_table("", ["Case", "Title", "Tags", "Files"], rows)


@command.command("add")
@click.argument("files", nargs=-1, required=True, type=_options.FILE)
@click.option(
    "--devset",
    type=_options.FOLDER,
    default="devset",
    envvar="VHSITE_DEVSET",
    show_envvar=True,
    help="The folder to add to.",
)
@click.option("--name", help="The case's name.  [default: the file's]")
@click.option("--page", "--pages", "pages", metavar="PAGES", help="Of a PDF: 3, or 1,4-6, or all. Each becomes a case.")
@_options.drawing
@click.option("--title", default="", show_default=False, help="Shown on the site.")
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="The site groups results by tag. Repeatable.")
@click.option("--private", is_flag=True, help="Keep its content, and that of its results, out of the site and git.")
@click.option("--reference", type=_options.FILE, help="The source's own HTML.")
@click.option("--start", type=_options.FILE, help="A page that cells begin with and mend.")
@click.option(
    "--damage", type=click.IntRange(1, 50), metavar="N", help="Make that page from the reference, with N changes."
)
@click.option("--seed", type=int, default=0, help="Picks the changes of --damage.")
def add(
    files: tuple[Path, ...],
    devset: Path,
    name: str | None,
    pages: str | None,
    title: str,
    tags: tuple[str, ...],
    private: bool,
    reference: Path | None,
    start: Path | None,
    damage: int | None,
    seed: int,
) -> None:
    """Put images, PDF pages or HTML files into a devset as new cases.

    An HTML file is drawn, 1280 x 720 unless --viewport says otherwise, and becomes the reference of its picture.

    \b
    Example:
      vhsite case add devset/invoice/src.pdf --name my-invoice --tag family=business --devset mine
    """
    from vhsite.page.outside import Outside
    from vhsite.source import loading
    from vhsite.tasks.image_to_code import cases
    from vhsite.tasks.image_to_code.damaging import damaged
    from vhsite.tasks.image_to_code.options import task_options

    if len(files) > 1 and (name or reference or start):
        raise UsageError("--name, --reference and --start belong to one file.")
    if start and damage:
        raise UsageError("--damage makes the starting page. Give it or --start, not both.")
    drawing = loading.source_options(_options.drawing_given())
    settings = loading.CaseSettings(**dict(drawing), title=title, tags=cases.parse_tags(tags), private=private)
    additions = [addition for path in files for addition in cases.plan(path, name, pages, drawing.scale, reference)]
    outside = Outside.of(task_options(_options.drawing_given()))
    begun = partial(damaged, count=damage, seed=seed) if damage else start
    for folder in cases.add_cases(devset, additions, settings, outside, _note, begun):
        click.echo(folder)


def _note(sentence: str) -> None:
    tell(f"Note: {sentence}")


@command.command("show")
@click.argument("case")
@_options.devset
@_options.devset_column
@_options.one_source
@click.option("--out", type=_options.FILE, help="The PNG to write.  [default: CASE.boxes.png]")
@click.option("--json", "as_json", is_flag=True, help="Print the bank as JSON instead of a table.")
def show(
    case: str,
    devset: Path | None,
    truth: Literal["auto", "pdf", "dom", "ocr"],
    page: int | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Draw the grounded boxes of a case, or of any image or PDF.

    Red lines count towards text geometry, amber ones are exempt, and blue boxes are figures.

    \b
    Example:
      vhsite case show invoice --truth ocr --out boxes.png
    """
    from vhsite.page.outside import Outside
    from vhsite.score.reading import read_source
    from vhsite.source.listing import BOXES_SUFFIX
    from vhsite.source.loading import named_case
    from vhsite.store.files import write_atomic
    from vhsite.tasks.image_to_code.cases import draw_bank
    from vhsite.tasks.image_to_code.options import task_options

    options = task_options({**_options.drawing_given(), "page": page})
    new = named_case(case, devset, options, Outside.of(options), options.columns)
    out = out or Path(f"{new.record.id}{BOXES_SUFFIX}")
    if out.resolve() == Path(case).resolve():
        raise VhsiteError(f"{out}: that is the source itself. Choose another --out.")
    source = read_source(new, truth)
    bank = source.text
    write_atomic(out, draw_bank(source))
    if as_json:
        click.echo(bank.model_dump_json(indent=1).encode())
    else:
        rows = [(line.id, line.text, "" if line.required else "exempt", *map(round, line.box)) for line in bank.lines]
        title = f"{new.record.name}: {bank.width} x {bank.height} px, truth from {bank.truth}"
        print_table(title, ["Line", "Text", "", "x", "y", "Width", "Height"], rows)
        choices = [(choice.setting, choice.value, choice.reason) for choice in new.record.choices]
        print_table("How its pages are drawn", ["Setting", "Value", "Why"], choices)
    for note in (*new.notes(), *bank.notes):
        _note(note)
    tell(f"Drew {len(bank.lines)} lines and {len(bank.pictures)} figures in {out}")
