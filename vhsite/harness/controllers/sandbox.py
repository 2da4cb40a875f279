"""What a confined agent is given and cannot reach: a `command`'s whole program, or the Agent SDK's CLI and shell."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from vhsite.errors import VhsiteError, require_extra
from vhsite.harness.controllers.cleanup import with_cleanup
from vhsite.processes import apparmor_remedy
from vhsite.resources import bundled, cache_dir
from vhsite.store.experiment import Condition

if TYPE_CHECKING:
    from claude_agent_sdk import SandboxSettings

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
FAILED = re.compile(r"Sandbox is required but failed|(Exit code \d+\s+)?(bwrap|apply-seccomp): ")
"""How the CLI begins its answer to a command that one of the sandbox's stages could not confine, and so did not run."""
_INSTALL = "Install it with: sudo apt-get install bubblewrap socat"
_SYSTEM_FOLDERS = {
    *("bin", "dev", "etc", "lib", "lib32", "lib64", "libx32", "proc", "sbin", "sys", "usr"),
    *(("Applications", "Library", "System", "opt", "private") if sys.platform == "darwin" else ()),
}
# The SDK's own words to its CLI. Nothing else of our environment is passed on.
_FROM_SDK = ("CLAUDE_CODE_ENTRYPOINT", "CLAUDE_AGENT_SDK_VERSION", "CLAUDE_CODE_SDK_READS_SESSION_STATE")


def check(condition: Condition) -> None:
    """Refuse a condition whose confinement, or whose Agent SDK, cannot be had on this machine."""
    who = f"The condition '{condition.name}'"
    if condition.confined and (problem := confinement_obstacle()):
        raise VhsiteError(f"{who} is confined, which needs a sandbox. {problem}")
    if condition.controller != "agent_sdk":
        return
    require_extra("claude_agent_sdk", "agent", who)
    if not cli().is_file():
        raise VhsiteError(f"{who} needs the CLI inside claude-agent-sdk, and this build of it has none.")
    if "Bash" in condition.native_tools and (problem := obstacle()):
        raise VhsiteError(f"{who} gives the agent Bash, which runs only in a sandbox. {problem}")


def cli() -> Path:
    """The CLI that ships with the SDK. One that the user has installed is never used."""
    spec = find_spec("claude_agent_sdk")
    return Path(spec.origin if spec and spec.origin else "").resolve().parent / "_bundled" / "claude"


@cache
def confinement_obstacle() -> str | None:
    """Why a program cannot be confined here."""
    if sys.platform != "linux":
        return "That needs Linux. In a container or a virtual machine of your own, set confined = false."
    if shutil.which("bwrap", path=SYSTEM_PATH) is None:
        return _INSTALL
    return _trial([], apparmor_remedy() or "Allow that, or set confined = false.")


@cache
def obstacle() -> str | None:
    """Why the CLI's shell cannot be sandboxed here. Left unasked, each command would fail and the agent be blamed."""
    if sys.platform == "darwin":
        return None
    if not all(shutil.which(name, path=SYSTEM_PATH) for name in ("bwrap", "socat")):
        return _INSTALL
    remedy = "Allow that, or take Bash out of `native_tools`."
    # Called by this name, the CLI is the sandbox's second stage, which makes namespaces of its own inside the first.
    return _trial([], apparmor_remedy() or remedy) or _trial([str(cli())] if cli().is_file() else [], remedy)


def _trial(second_stage: Sequence[str], remedy: str) -> str | None:
    words = [*_bubblewrap(["--ro-bind", "/", "/"]), *second_stage, "/bin/sh", "-c", ":"]
    ran = subprocess.run(words, env={"ARGV0": "apply-seccomp"}, capture_output=True, text=True, check=False)
    if ran.returncode == 0:
        return None
    return f"This system does not let the sandbox make namespaces ({ran.stderr.strip()[:200]}). {remedy}"


def _bubblewrap(mounts: Sequence[str]) -> list[str]:
    apart = ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent"]
    return [shutil.which("bwrap", path=SYSTEM_PATH) or "bwrap", *mounts, "--dev", "/dev", "--proc", "/proc", *apart]


def surroundings(folder: Path) -> dict[str, str]:
    """All the variables that a confined agent starts with. Its home and temporary folder are made in `folder`."""
    for name in ("home", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    own = {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
    return {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "SHELL": "/bin/bash", **own}


def _private(forbidden: Sequence[Path]) -> set[Path]:
    """The folders that stay hidden even where they lie inside one that is seen."""
    folders = [Path.home(), Path(tempfile.gettempdir()), Path.cwd(), cache_dir(), bundled("devset"), *forbidden]
    return {path.resolve() for path in folders if path.resolve().name}


def confinement(
    *,
    programs: Sequence[str],
    scripts: Sequence[Path],
    readable: Sequence[Path],
    writable: Sequence[Path],
    forbidden: Sequence[Path],
) -> tuple[list[str], str]:
    """The words that confine the command after them, and its PATH. It starts in the first of `writable`.

    It has no network. It sees the system's folders, the installations of `programs` and of Python, and the paths given.
    Nothing `readable` opens a `forbidden` folder.
    """
    found = [Path(name).absolute() for name in filter(None, map(shutil.which, programs))]
    found += filter(None, [_interpreter(program) for program in found])
    asked = [path for path in readable if not any(map(path.resolve().is_relative_to, forbidden))]
    seen = {Path("/", name) for name in _SYSTEM_FOLDERS - {"dev", "proc"} if Path("/", name).exists()}
    seen |= {part for path in (*found, Path(sys.executable).resolve()) for part in _installation(path)}
    seen |= {path.resolve() for path in (*asked, *scripts)}
    private = _private(forbidden) - {path.resolve() for path in asked}
    hidden = {path for path in private if path.exists() and not seen.isdisjoint({path, *path.parents})}
    mounts = [(Path("/tmp"), ["--tmpfs"]), *((path, ["--ro-bind", str(path)]) for path in seen)]
    mounts += [(path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]) for path in hidden]  # or a table
    mounts += [(path, ["--bind", str(path)]) for path in writable]
    for link in {link for path in (*found, *scripts, *asked) for link in _links(path) if link != link.resolve()}:
        covering = max((above for above in link.parents if above in seen | hidden), default=None)
        if covering is None or covering in hidden:
            mounts.append((link, ["--symlink", str(link.resolve())]))
    mounts.sort(key=lambda mount: len(mount[0].parts))  # A mount covers those above it, and an earlier at its place.
    words = [word for path, how in mounts for word in (*how, str(path))]
    folders = dict.fromkeys([*(str(path.parent) for path in found), *SYSTEM_PATH.split(":")])
    return [*_bubblewrap(words), "--cap-drop", "ALL", "--chdir", str(writable[0]), "--"], ":".join(folders)


def _links(path: Path) -> Iterator[Path]:
    """A path, and each that it leads to by one more link."""
    yield path
    if path.is_symlink():
        yield from _links(Path(os.path.normpath(path.parent.resolve() / path.readlink())))


def _interpreter(program: Path) -> Path | None:
    """The program that a script's first line names."""
    with program.open("rb") as stream:
        named = re.match(rb"#!\s*(?:\S*/env\s+(?:-\S+\s+)*)?(\S+)", stream.readline(1000))
    found = named and shutil.which(os.fsdecode(named[1]))
    return Path(found).absolute() if found else None


def _installation(program: Path) -> Iterator[Path]:
    """A program's file, and the folder that it was installed in by npm, or as Python or one of its environments."""
    yield (real := program.resolve())
    if "node_modules" in real.parts:
        yield Path(*real.parts[: real.parts.index("node_modules") + 1])
    for prefix in {program.parent.parent.resolve(), real.parent.parent}:
        if prefix.name and ((prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib*/python3*/os.py"))):
            yield prefix


def launcher(folder: Path, lease: Path, variables: Mapping[str, str]) -> Path:
    """A script that starts the CLI with only these variables. The SDK itself can only add some."""
    own = surroundings(folder)
    own |= {"CLAUDE_CONFIG_DIR": f"{own['HOME']}/.claude", "CLAUDE_CODE_TMPDIR": own["TMPDIR"], **variables}
    # The relay's token must not show in a list of processes, so it is exported by a script and never an argument.
    inner = folder / "cli"
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in own.items())
    script(inner, f'{exports}exec {shlex.quote(str(cli()))} "$@"')
    passed = " ".join(f'"{name}=${name}"' for name in _FROM_SDK)
    cleaned = shlex.join(with_cleanup(lease, ["/usr/bin/env", "-i"]))
    return script(folder / "launch", f'exec {cleaned} {passed} /bin/sh {shlex.quote(str(inner))} "$@"')


def settings(workspace: Path, folder: Path, forbidden: Sequence[Path]) -> SandboxSettings:
    """The shell sees the system's programs, the workspace and a scratch folder, and no network."""
    tops = [path for path in Path("/").iterdir() if path.name not in _SYSTEM_FOLDERS and os.path.isdir(path)]  # noqa: PTH112
    hidden = _private([*tops, *forbidden])
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "network": {"allowedDomains": [], "strictAllowlist": True},
        "filesystem": {
            "denyRead": sorted(str(path) for path in hidden if hidden.isdisjoint(path.parents)),
            "allowRead": [str(workspace), str(folder / "tmp"), str(folder / "home"), str(cli())],
        },
        "credentials": {"envVars": [{"name": "ANTHROPIC_API_KEY", "mode": "deny"}]},
    }


def script(path: Path, text: str) -> Path:
    path.write_text(f"#!/bin/sh\n{text}\n", encoding="utf-8")
    path.chmod(0o700)
    return path
