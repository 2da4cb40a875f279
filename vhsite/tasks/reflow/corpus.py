"""A corpus of text blocks and conversations: its files, the synthetic one, and drawing one from a user's logs."""

from __future__ import annotations

import codecs
import json
import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jinja2 import Environment, StrictUndefined
from pydantic import Field

from vhsite.errors import VhsiteError
from vhsite.store.base import Record
from vhsite.store.files import sha256, write_atomic
from vhsite.textio import read_json, read_text, read_toml
from vhsite.validation import validate

BLOCKS = "text-blocks.json"
SESSIONS = "sessions.json"
MAX_CHARACTERS = 200_000

MAX_LINE = 32 << 20
Role = Literal["user", "assistant", "tool"]
_ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant", "tool": "tool"}

LOGS = (".jsonl", ".ndjson")
PLAIN = (".txt", ".text", ".md", ".rst", ".log")
SHORTEST = 200
LONGEST_BLOCK = 4000
LONGEST_TURN = 2000
HISTORY = (2000, 8000)
"""Characters. Shorter histories are taken only when there are too few others."""


class Passage(Record):
    """A text block, or the history of a conversation up to a turn of the user's."""

    text: str = Field(pattern=r"\S", max_length=MAX_CHARACTERS)
    title: str = ""
    genre: str = ""


class PassageFile(Record):
    passages: list[Passage]


@dataclass(frozen=True)
class Corpus:
    blocks: list[Passage]
    sessions: list[Passage]
    synthetic: bool = False


def read_corpus(folder: Path) -> Corpus:
    if not any((folder / name).is_file() for name in (BLOCKS, SESSIONS)):
        raise VhsiteError(f"{folder}: not a corpus: it has no {BLOCKS}. Make one with: vhsite corpus --from LOGS")
    blocks, sessions = (
        validate(PassageFile, read_json(path), path).passages if path.is_file() else []
        for path in (folder / BLOCKS, folder / SESSIONS)
    )
    return Corpus(blocks, sessions)


def write_corpus(corpus: Corpus, folder: Path) -> None:
    """Only the owner can read the files, and a folder made for them is ignored by git."""
    if not folder.exists():
        folder.mkdir(mode=0o700, parents=True)
        write_atomic(folder / ".gitignore", b"*\n")
    for name, passages in ((BLOCKS, corpus.blocks), (SESSIONS, corpus.sessions)):
        text = PassageFile(passages=passages).model_dump_json(indent=1, exclude_defaults=True)
        write_atomic(folder / name, f"{text}\n".encode())
        (folder / name).chmod(0o600)


def synthetic_corpus() -> Corpus:
    return Corpus(_synthetic("blocks"), _synthetic("sessions"), synthetic=True)


def _synthetic(name: str) -> list[Passage]:
    """Templates fill logs and tables with figures that no reader could guess. Each is seeded by its title."""
    jinja = Environment(undefined=StrictUndefined, trim_blocks=True, comment_start_string="{##")
    passages = []
    for entry in read_toml(Path(__file__).parent / "synthetic" / f"{name}.toml")["passage"]:
        draw = random.Random(entry["title"]).random  # the one method whose stream Python promises to keep
        text = jinja.from_string(entry["text"]).render(
            n=lambda low, high, draw=draw: low + int(draw() * (high - low + 1)),
            pick=lambda words, draw=draw: words.split("|")[int(draw() * (words.count("|") + 1))],
            hex=lambda length, draw=draw: "".join(f"{int(draw() * 16):x}" for _ in range(length)),
        )
        passages.append(Passage(text=text.strip("\n"), title=entry["title"], genre=entry["genre"]))
    return passages


def _entries(path: Path, tally: Tally) -> Iterator[dict[str, object]]:
    """The objects of a JSON Lines file. Any other line is counted as damaged."""
    with path.open("rb") as stream:
        wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    # Bytes that are not UTF-8 become lone surrogates, which mark their line as damaged.
    encoding, errors = ("utf-16", "replace") if wide else ("utf-8", "surrogateescape")
    with path.open(encoding=encoding, errors=errors) as lines:
        while line := lines.readline(MAX_LINE):
            too_long = len(line) == MAX_LINE
            while too_long and line and not line.endswith("\n"):
                line = lines.readline(MAX_LINE)
            if not too_long and isinstance(entry := _parsed(line), dict):
                yield entry
            elif too_long or line.strip("\ufeff \t\n"):
                tally.damaged_lines += 1


def _parsed(line: str) -> object:
    try:
        return json.loads(line.lstrip("\ufeff").encode())
    except (ValueError, RecursionError):
        return None


def _turns(entry: object) -> Iterator[tuple[Role, str]]:
    """Lines that are no part of the talk, such as summaries and a subagent's asides, give nothing."""
    if not isinstance(entry, dict) or entry.get("isMeta") or entry.get("isSidechain"):
        return
    inner = entry.get("message")
    message = inner if isinstance(inner, dict) else entry
    role = _ROLES.get(str(message.get("role") or entry.get("type")))
    if role is None:
        return
    content = message.get("content")
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and part.get("type") == "tool_result":
            if text := clean(_text(part.get("content"))):
                yield "tool", text
        elif text := clean(_text(part)):
            yield role, text


def _text(part: object) -> str:
    if isinstance(part, list):
        return "\n".join(_text(inner) for inner in part if not isinstance(inner, list))
    if isinstance(part, dict) and str(part.get("type")).endswith("text"):
        part = part.get("text")
    return part if isinstance(part, str) else ""


def clean(text: str) -> str:
    """Text with plain line ends and no blank edges. Half a surrogate pair, which JSON allows, becomes U+FFFD."""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]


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

    def add(self, role: Role, text: str) -> None:
        first, *more = _pieces(text, LONGEST_TURN)
        self._turns.append(f"[{role}]\n{first}" + "\n[...]" * bool(more))
        while sum(len(turn) + 2 for turn in self._turns) > HISTORY[1]:
            self._turns.popleft()
        if role == "user":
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
    """The text of each turn. The file's conversations go to `sessions` on the way.

    A line holds one message, or a whole conversation under `messages`.
    """
    history = _History()
    for entry in _entries(path, tally):
        if isinstance(messages := entry.get("messages"), list):
            sessions.offer(history.best)
            history = _History()
        for message in messages if isinstance(messages, list) else [entry]:
            for role, text in _turns(message):
                history.add(role, text)
                yield text
    sessions.offer(history.best)


def _pieces(text: str, longest: int) -> Iterator[str]:
    """Cuts after a paragraph where it can, else after a line, else after a word."""
    start = 0
    while len(text) - start > longest:
        breaks = (text.rfind(mark, start + longest // 2, start + longest) for mark in ("\n\n", "\n", " "))
        stop = next((place for place in breaks if place > 0), start + longest)
        yield text[start:stop]
        start = stop + (text[stop] == " ")
    yield text[start:]
