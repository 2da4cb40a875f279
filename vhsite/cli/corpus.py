"""`vhsite corpus`: make a corpus for the reflow task from one's own logs."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from vhsite.errors import VhsiteError


@click.command("corpus")
@click.option(
    "--from",
    "source",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of chat logs (.jsonl) or text files. No other is read.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="corpus",
    show_default=True,
    help="Where to write.",
)
@click.option("--max-blocks", type=click.IntRange(0), default=20, show_default=True, help="Text blocks, to transcribe.")
@click.option("--max-sessions", type=click.IntRange(0), default=10, show_default=True, help="Conversations, to replay.")
@click.option("--force", is_flag=True, help="Replace the corpus in --out.")
@click.option("--verbose", is_flag=True, help="Name each file as it is read.")
def command(source: Path, out: Path, max_blocks: int, max_sessions: int, force: bool, verbose: bool) -> None:
    """Make a private corpus for the reflow task.

    \b
      vhsite corpus --from my-logs
      vhsite run reflow-ocr --corpus corpus
    """
    from vhsite.tasks.reflow.corpus import extract
    from vhsite.tasks.reflow.corpus.passages import BLOCKS, SESSIONS, write_corpus

    if not force and any((out / name).exists() for name in (BLOCKS, SESSIONS)):
        raise VhsiteError(f"{out} already holds a corpus. Choose another --out, or add --force.")

    def reading(path: Path) -> None:
        if verbose:
            click.echo(f"Reading {click.format_filename(path)}", err=True)

    corpus, tally = extract.extract(source, max_blocks, max_sessions, reading)
    for reason in tally.unreadable:
        click.echo(f"Skipped {reason}", err=True)
    read = f"Files read: {tally.files}. Damaged lines skipped: {tally.damaged_lines}."
    if not corpus.blocks and not corpus.sessions:
        raise VhsiteError(
            f"{source}: no text of {extract.SHORTEST} characters or more was found in files ending in "
            f"{', '.join(extract.LOGS + extract.PLAIN)}. {read}"
        )
    write_corpus(corpus, out)
    click.echo(f"{read}\nText blocks: {len(corpus.blocks)}. Conversations: {len(corpus.sessions)}.")
    click.echo(f"The corpus is private, and so is any run of it. Read it before you send it to a model: {out}")
    first = "reflow-ocr" if corpus.blocks else "reflow-replay"
    click.echo(f"Next: vhsite run {first} --corpus {shlex.quote(str(out))}")
