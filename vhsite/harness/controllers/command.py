"""What a `command` condition runs: its placeholders, where its program is, and the files that make its identity."""

from __future__ import annotations

import ast
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path

from vhsite.errors import VhsiteError, suggestion
from vhsite.store.base import digest_of
from vhsite.store.experiment import Condition
from vhsite.store.files import is_plain as is_plain_path
from vhsite.store.files import sha256_of_file, walk

KEYS = ("env", "home_files", "stdin", "ignore_stdout", "confined", "readable")
"""The keys of a condition, beside `command`, that only this controller uses."""
_OF_ALL = ("source", "inputs", "workspace", "briefing", "feedback", "system", "case", "epoch", "replicate", "python")
_OF_AGENTS = ("prompt", "picture", "home", "mcp_config", "mcp_command")
_OF_MODELS = ("model", "base_url", "api_key")
_SCRIPT = re.compile(r"[^-{][^\n;{]*\.(py|[cm]?js|ts|sh|rb|pl|R|jl)")
_INTERPRETER = re.compile(
    r"\{python\}|python[\d.]*|uv|poetry|conda|env|node|deno|bun|(ba|z)?sh|ruby|perl|Rscript|julia"
)
"""The programs whose first argument that looks like a script is one. For others it may name a file to write."""
_MODULE = re.compile(r"python[\d.]*\}?(?:\s+-\w+)*\s+-m\s+([\w.]+)")
_IN_FOLDER = "/*"
_MOST_LISTED = 10_000
"""Files of a folder that count towards a command's identity."""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def is_plain(condition: Condition) -> bool:
    """Whether the condition only names a program: one that is served nothing, and keeps the user's surroundings."""
    return not any(getattr(condition, key) for key in ("model", "tools", *KEYS))


def placeholders(condition: Condition) -> list[str]:
    """The names that stand for something. Any other `{name}` within an argument is the program's own text."""
    return [*_OF_ALL, *(() if is_plain(condition) else _OF_AGENTS), *(_OF_MODELS if condition.model else ())]


def filled(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def check(condition: Condition, simulated: bool) -> None:
    who, known = f"The condition '{condition.name}'", placeholders(condition)
    if not condition.command or not condition.command[0]:
        raise VhsiteError(f'{who} needs `command`, a list such as ["python", "generate.py", "{{source}}"].')
    for word in (*condition.command, *condition.env.values(), *condition.readable):
        if "\0" in word:
            raise VhsiteError(f"{who} has a NUL character in its command.")
        if (found := _PLACEHOLDER.fullmatch(word)) and found[1] not in known:
            if found[1] in (*_OF_AGENTS, *_OF_MODELS):
                needs = "`model`" if found[1] in _OF_MODELS else "`model` or `tools`"
                raise VhsiteError(f"{who} uses the placeholder {word}, which needs {needs} to be set.")
            raise VhsiteError(f"{who} uses the unknown placeholder {word}. {suggestion(found[1], known)}")
    for name in condition.home_files:
        if not is_plain_path(name):
            raise VhsiteError(f"{who}: '{name}' in `home_files` must be a path below the home, such as '.app/config'.")
    if condition.readable and not condition.confined:
        raise VhsiteError(f"{who} sets `readable`, which needs confined = true.")
    if simulated:
        return
    # A folder may be where the program keeps its logs, so a change there must not strand a run.
    located(condition, [name for name in condition.command_files if not name.endswith(_IN_FOLDER)])
    for path in readable(condition):
        if not path.exists():
            raise VhsiteError(f"{who} names '{path}' in `readable`, which is not found.")


def readable(condition: Condition) -> list[Path]:
    return [Path(condition.command_folder or "").absolute() / Path(name).expanduser() for name in condition.readable]


def scripts_of(condition: Condition, words: Sequence[str]) -> list[Path]:
    """The program's scripts and the Python files that they import. `words` is its located command."""
    names = filter(_SCRIPT.fullmatch, (*words[1:], *condition.command_files))
    return [path for name in names if (path := _file(name, Path(condition.command_folder or "").absolute(), ""))]


def with_files(condition: Condition) -> Condition:
    """The condition with a hash of all that its command names or imports, and the folder in which that was found."""
    if not condition.command:
        return condition
    folder, line = Path.cwd(), " ".join(condition.command)
    names = [name for word in condition.command for name in (word, word.partition("=")[2])]
    scripts = filter(_SCRIPT.fullmatch, re.findall(r"[^\s'\"=;&|()]+", line))  # also those in a shell's `-c`
    found = {name: path for name in (*names, *scripts) if (path := _file(name, folder, condition.command[0]))}
    python = [path for path in found.values() if path.suffix == ".py"]
    for path in sorted(_imported(python, _MODULE.findall(line)) - set(python)):
        found[str(path.relative_to(folder) if path.is_relative_to(folder) else path)] = path
    # A package's launcher stays the same from one version to the next.
    if (program := found.get(condition.command[0])) and "node_modules" in program.resolve().parts:
        manifests = filter(Path.is_file, (parent / "package.json" for parent in program.resolve().parents))
        found |= {str(path): path for path in islice(manifests, 1)}
    hashes = {name: sha256_of_file(path) for name, path in found.items()}
    folders = filter(os.path.isdir, filter(os.path.isabs, names))  # Others are in the workspace, where it runs.
    hashes |= {name + _IN_FOLDER: _listing(Path(name)) for name in folders}
    return condition.replace(command_files=hashes, command_folder=str(folder))


def _listing(folder: Path) -> str:
    """A hash of the names, sizes and dates in a folder, which may hold a model's weights."""
    facts: list[str] = []
    for name in islice(walk(folder), _MOST_LISTED):
        with suppress(OSError):
            fact = (folder / name).stat()
            facts.append(f"{name} {fact.st_size} {fact.st_mtime_ns}")
    return digest_of([*facts])


def _imported(scripts: Sequence[Path], modules: Sequence[str]) -> set[Path]:
    """The files that these Python scripts and `-m` modules are made of, but for installed libraries. None is run."""
    roots = [path.resolve().parent for path in scripts]
    roots += [Path(entry).absolute() for entry in sys.path if not entry.endswith("-packages")]

    def files_of(dotted: str, bases: Sequence[Path]) -> Iterator[Path]:
        if bases is not roots or dotted.partition(".")[0] not in {*sys.stdlib_module_names, "vhsite"}:
            steps = accumulate(filter(None, dotted.split(".")), "{}/{}".format)
            paths = (base / f"{step}{end}" for step in steps for base in bases for end in (".py", "/__init__.py"))
            yield from filter(os.path.isfile, paths)

    unread = [*scripts, *(path for module in modules for path in files_of(f"{module}.__main__", roots))]
    read: set[Path] = set()
    while unread:
        if (path := unread.pop()) not in read:
            read.add(path)
            with suppress(SyntaxError, ValueError):
                for node in ast.walk(ast.parse(path.read_bytes())):
                    if isinstance(node, ast.Import):
                        unread += [file for alias in node.names for file in files_of(alias.name, roots)]
                    elif isinstance(node, ast.ImportFrom):
                        bases = path.parents[node.level - 1 : node.level] if node.level else roots
                        dotted = (f"{node.module or ''}.{alias.name}" for alias in node.names)
                        unread += [file for name in dotted for file in files_of(name, bases)]
    return read


def _file(name: str, folder: Path, program: str) -> Path | None:
    """The file that a word names. A program on PATH counts if it is a script, unlike an interpreter such as `sh`."""
    try:
        if name != program or "/" in name:
            return folder / name if (folder / name).is_file() else None
        if found := shutil.which(name):
            with Path(found).open("rb") as stream:
                return Path(found).absolute() if stream.read(2) == b"#!" else None
    except (OSError, ValueError):
        pass  # The word is too long for a path, or could not be one.
    return None


def located(condition: Condition, verified: Collection[str] = ()) -> list[str]:
    """The command with the whole path of its program, its script and its first argument, since it runs elsewhere.

    Raises VhsiteError if the program or the script is absent, or if either or a `verified` file has changed.
    """
    who, words = f"The condition '{condition.name}'", list(condition.command)
    program, folders = words[0], [Path(condition.command_folder or "").absolute(), Path.cwd()]

    def find(name: str) -> Path | None:
        found = [path for folder in folders if (path := _file(name, folder, program))]
        if (digest := condition.command_files.get(name)) is None:
            return next(iter(found), None)
        if same := next((path for path in found if sha256_of_file(path) == digest), None):
            return same
        fault = "has changed since the run began" if found else "is not found"
        raise VhsiteError(f"{who} names '{name}', which {fault}. Put it back as it was, or start a new run.")

    for name in verified:
        find(name)
    words[0] = str(find(program) or program)
    if not _PLACEHOLDER.search(program) and shutil.which(words[0]) is None:
        hint = " No shell is used: give each argument as an item of its own." if " " in program else ""
        raise VhsiteError(f"{who} runs '{program}', which is not found or not executable.{hint}")
    interpreted = _INTERPRETER.fullmatch(Path(program).name) is not None
    for index, word in enumerate(words[1:], 1):
        is_script = _SCRIPT.fullmatch(word) is not None
        if (index == 1 or is_script) and (path := find(word)):
            words[index] = str(path)
        elif is_script and " " not in word and interpreted:
            raise VhsiteError(f"{who} runs '{word}', which is not found in {folders[-1]}.")
        if is_script:
            break
    return words
