"""Draws a corpus from the chat logs and text files in a folder that the user names."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vhsite.errors import VhsiteError
from vhsite.store.files import sha256
from vhsite.tasks.reflow.corpus.logs import Log, LogTurn, clean
from vhsite.tasks.reflow.corpus.passages import BLOCKS, SESSIONS, Corpus, Passage, turn_text, write_corpus
from vhsite.textio import read_text

LOGS = (".jsonl", ".ndjson")
PLAIN = (".txt", ".text", ".md", ".rst", ".log")
SHORTEST = 200
LONGEST_BLOCK = 4000
LONGEST_TURN = 2000
HISTORY = (2000, 8000)
"""Characters. Shorter histories are taken only when there are too few others."""


@dataclass
class Tally:
    files: int = 0
    damaged_lines: int = 0
    unreadable: list[str] = field(default_factory=list)
    """Why each file that was skipped could not be read."""

    @property
    def summary(self) -> str:
        return f"Files read: {self.files}. Damaged lines skipped: {self.damaged_lines}."


class _Sample:
    """The distinct texts with the lowest hashes: a fair draw that does not depend on the order of the files."""

    def __init__(self, size: int, preferred: int = 0) -> None:
        self._size, self._preferred = size, preferred
        self._kept: dict[tuple[bool, str], str] = {}

    def offer(self, text: str) -> None:
        if len(text) >= SHORTEST:
            self._kept[len(text) < self._preferred, sha256(text.encode())] = text
            if len(self._kept) > 2 * self._size:
                self._kept = dict(sorted(self._kept.items())[: self._size])

    def passages(self) -> list[Passage]:
        return [Passage(text=text) for _, text in sorted(self._kept.items())[: self._size]]


class _History:
    """Follows one conversation, and keeps its longest stretch that fits and ends with the user's turn."""

    def __init__(self) -> None:
        self._turns: deque[str] = deque()
        self.best = ""

    def add(self, said: LogTurn) -> None:
        first, *more = _pieces(said.text, LONGEST_TURN)
        self._turns.append(turn_text(said.role, first + ("\n[...]" if more else "")))
        while sum(len(turn) + 2 for turn in self._turns) > HISTORY[1]:
            self._turns.popleft()
        if said.role == "user":
            self.best = max(self.best, "\n\n".join(self._turns), key=len)


def make_corpus(
    folder: Path, out: Path, max_blocks: int, max_sessions: int, *, replace: bool, reading: Callable[[Path], None]
) -> tuple[Corpus, Tally]:
    """Draw a corpus from `folder` and write it to `out`."""
    if not replace and any((out / name).exists() for name in (BLOCKS, SESSIONS)):
        raise VhsiteError(f"{out} already holds a corpus. Choose another --out, or add --force.")
    corpus, tally = extract(folder, max_blocks, max_sessions, reading)
    if not corpus.blocks and not corpus.sessions:
        skipped = "".join(f"\nSkipped {reason}" for reason in tally.unreadable)
        raise VhsiteError(
            f"{folder}: no text of {SHORTEST} characters or more was found in files ending in "
            f"{', '.join(LOGS + PLAIN)}. {tally.summary}{skipped}"
        )
    write_corpus(corpus, out)
    return corpus, tally


def extract(
    folder: Path, max_blocks: int, max_sessions: int, reading: Callable[[Path], None] = lambda path: None
) -> tuple[Corpus, Tally]:
    blocks, sessions, tally = _Sample(max_blocks), _Sample(max_sessions, HISTORY[0]), Tally()
    for path in _files(folder, tally):
        reading(path)
        try:
            for text in _logged(path, sessions, tally) if path.suffix.lower() in LOGS else [_plain(path)]:
                for piece in _pieces(text, LONGEST_BLOCK):
                    blocks.offer(clean(piece))
            tally.files += 1
        except OSError as error:
            tally.unreadable.append(f"{path}: cannot be read: {error.strerror}.")
        except VhsiteError as error:
            tally.unreadable.append(str(error))
    return Corpus(blocks.passages(), sessions.passages()), tally


def _files(folder: Path, tally: Tally) -> Iterator[Path]:
    """Links are not followed, since they could lead out of the folder. Hidden names are passed over."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.name[0] != "." and not path.is_symlink())
    except OSError as error:
        tally.unreadable.append(f"{folder}: cannot be read: {error.strerror}.")
        return
    for path in paths:
        if path.is_dir():
            yield from _files(path, tally)
        elif path.is_file() and path.suffix.lower() in LOGS + PLAIN:
            yield path


def _plain(path: Path) -> str:
    text = read_text(path)
    if "\0" in text:
        raise VhsiteError(f"{path}: it is not text.")
    return clean(text)


def _logged(path: Path, sessions: _Sample, tally: Tally) -> Iterator[str]:
    """The text of each turn. The file's conversations go to `sessions` on the way."""
    log, history = Log(path), _History()
    for said in log:
        if said.opens:
            sessions.offer(history.best)
            history = _History()
        history.add(said)
        yield said.text
    sessions.offer(history.best)
    tally.damaged_lines += log.damaged


def _pieces(text: str, longest: int) -> Iterator[str]:
    """Cuts after a paragraph where it can, else after a line, else after a word."""
    start = 0
    while len(text) - start > longest:
        breaks = (text.rfind(mark, start + longest // 2, start + longest) for mark in ("\n\n", "\n", " "))
        stop = next((place for place in breaks if place > 0), start + longest)
        yield text[start:stop]
        start = stop + (text[stop] == " ")
    yield text[start:]
