"""Writes text and tables as Markdown or LaTeX, so that a name stays a name."""

from __future__ import annotations

import re

from vhsite.store.base import Table

_FIGURE = re.compile(r"[-+−<>≥≤$ ]*\d[\d.,/%]*(?: .{0,28})?|unavailable|-")
# An underscore inside a word is not emphasis, and names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~$#&!]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end, these would be read as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))


def digits_for(maximum: float | None) -> int:
    """The decimals that suit a scale: 4.08 of 5, but 0.987 of 1."""
    return 3 if maximum is not None and maximum <= 1 else 2


def entry_text(entry: str | int | float | None) -> str:
    if entry is None:
        return "-"
    return f"{entry:.2f}" if isinstance(entry, float) else str(entry)


def figure_columns(table: Table) -> list[bool]:
    """For each column, whether it holds figures, which are aligned on the right."""
    texts = [(at, entry) for row in table.rows for at, entry in enumerate(row) if isinstance(entry, str)]
    worded = {0, *(at for at, entry in texts if not _FIGURE.fullmatch(entry))}
    return [at not in worded for at in range(len(table.columns))]


def markdown_table(table: Table, level: int = 3) -> str:
    def line(entries: list[str]) -> str:
        return f"| {' | '.join(entries)} |"

    lines = [
        line([markdown(name) for name in table.columns]),
        line(["---:" if figures else "---" for figures in figure_columns(table)]),
        *(line([markdown(entry_text(entry)) for entry in row]) for row in table.rows),
    ]
    blocks = [f"{'#' * level} {markdown(table.title)}", markdown(table.description), "\n".join(lines)]
    blocks.append(" ".join(f"*{markdown(term)}:* {markdown(meaning)}" for term, meaning in table.terms.items()))
    return "\n\n".join(filter(None, blocks))
