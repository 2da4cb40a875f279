"""`vhsite corpus`: make a corpus for the reflow task from one's own logs."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from vhsite.cli import _options
from vhsite.cli._console import tell


@click.command("corpus")
@click.option(
    "--from",
    "source",
    required=True,
    type=_options.EXISTING_FOLDER,
    help="The folder of chat logs (.jsonl) or text files. No other is read.",
)
@click.option(
    "--out",
    type=_options.FOLDER,
    default="corpus",
    help="Where to write.",
)
@click.option("--max-blocks", type=click.IntRange(0), default=20, help="Text blocks, to transcribe.")
@click.option("--max-sessions", type=click.IntRange(0), default=10, help="Conversations, to replay.")
@click.option("--force", is_flag=True, help="Replace the corpus in --out.")
@click.option("--verbose", is_flag=True, help="Name each file as it is read.")
def command(source: Path, out: Path, max_blocks: int, max_sessions: int, force: bool, verbose: bool) -> None:
    """Make a private corpus for the reflow task.

    \b
      vhsite corpus --from my-logs
      vhsite run reflow-ocr --corpus corpus
    """
    from vhsite.tasks.reflow.corpus import make_corpus

    def reading(path: Path) -> None:
        if verbose:
            tell(f"Reading {click.format_filename(path)}")

    corpus, tally = make_corpus(source, out, max_blocks, max_sessions, replace=force, reading=reading)
    for reason in tally.unreadable:
        tell(f"Skipped {reason}")
    click.echo(f"{tally.summary}\nText blocks: {len(corpus.blocks)}. Conversations: {len(corpus.sessions)}.")
    click.echo(f"The corpus is private, and so is any run of it. Read it before you send it to a model: {out}")
    first = "reflow-ocr" if corpus.blocks else "reflow-replay"
    click.echo(f"Next: vhsite run {first} --corpus {shlex.quote(str(out))}")
