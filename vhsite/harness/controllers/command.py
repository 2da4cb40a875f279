"""The `command` controller: a user's own program does the work, once per epoch."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vhsite.errors import VhsiteError, suggestion
from vhsite.harness.controllers import warden
from vhsite.harness.controllers.conversation import briefing
from vhsite.harness.execution.jobs import scratch
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
from vhsite.models.clock import Clock
from vhsite.models.messages import Message, Request, Text
from vhsite.store.experiment import Condition
from vhsite.store.files import walk
from vhsite.textio import decode

PLACEHOLDERS = (
    "source",
    "inputs",
    "workspace",
    "briefing",
    "feedback",
    "system",
    "case",
    "epoch",
    "replicate",
    "python",
)
MAX_PRINTED = 64 << 20
_GLANCE = 0.1
_KEPT_LOG = 64 << 10
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def check(condition: Condition, simulated: bool) -> None:
    who = f"The condition '{condition.name}'"
    if not condition.command or not condition.command[0]:
        raise VhsiteError(f'{who} needs `command`, a list such as ["python", "generate.py", "{{source}}"].')
    for word in condition.command:
        if "\0" in word:
            raise VhsiteError(f"{who} has a NUL character in its command.")
        if (found := _PLACEHOLDER.fullmatch(word)) and found[1] not in PLACEHOLDERS:
            raise VhsiteError(f"{who} uses the unknown placeholder {word}. {suggestion(found[1], PLACEHOLDERS)}")
    program = _anchored(condition.command)[0]
    if not simulated and not _PLACEHOLDER.search(program) and shutil.which(program) is None:
        hint = " No shell is used: give each argument as an item of its own." if " " in condition.command[0] else ""
        raise VhsiteError(f"{who} runs '{condition.command[0]}', which is not found or not executable.{hint}")


@dataclass(frozen=True)
class Command:
    context: CellContext
    setup: CellSetup

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        if self.context.models.simulated:
            return self._simulate(turn)
        with scratch() as folder:
            values = self._lay_out(folder, turn)
            before = _stamps(self.context.workspace)
            status = self._run(folder, values, turn.clock)
            stdout, stderr = _tail(folder / "stdout", _KEPT_LOG), _tail(folder / "stderr", _KEPT_LOG)
            turn.transcript({"role": "program", "status": status, "stdout": stdout, "stderr": stderr})
            if _flooded(folder):
                return _error(f"The program printed more than {MAX_PRINTED >> 20} MiB.")
            if status is None:
                return EpochOutcome("timeout", foreign=True)
            if status != 0:
                # What it printed may hold paths or keys, and notes are published.
                return _error(f"The program exited with status {status}. Its output is in the private transcript.")
            if stdout.strip() and not self._wrote_artifact(before):
                return self._take_printed(folder / "stdout")
        return EpochOutcome(foreign=True)

    def _simulate(self, turn: EpochRequest) -> EpochOutcome:
        """The program may spend money of its own, which a dry run must not."""
        request = Request("agent", [Message("user", briefing(self.setup, turn))], self.context.system)
        reply = self.setup.workbench.simulate(request)
        self.setup.workbench.take_reply("".join(block.text for block in reply if isinstance(block, Text)))
        return EpochOutcome(notes=["The program is not run in a dry run; its result is simulated."], foreign=True)

    def _lay_out(self, folder: Path, turn: EpochRequest) -> dict[str, str]:
        context, record = self.context, self.context.case.record
        inputs = folder / "inputs"
        # `prepared/` is the gate's.
        shutil.copytree(context.case.folder, inputs, ignore=shutil.ignore_patterns("prepared"))
        texts = {
            "briefing": "\n\n".join(block.text for block in briefing(self.setup, turn) if isinstance(block, Text)),
            "feedback": turn.previous.feedback if turn.previous else "",
            "system": context.system,
        }
        for name, text in texts.items():
            (folder / f"{name}.md").write_bytes(text.encode(errors="replace"))
        return {name: str(folder / f"{name}.md") for name in texts} | {
            "source": str(inputs / (record.text or next((picture.path for picture in record.pictures), ""))),
            "inputs": str(inputs),
            "workspace": str(context.workspace),
            "case": record.id,
            "epoch": str(turn.epoch),
            "replicate": str(context.replicate),
            "python": sys.executable,
        }

    def _run(self, folder: Path, values: dict[str, str], clock: Clock) -> int | None:
        """The program's exit status; None if we ended it."""
        words = _anchored(self.context.condition.command)
        program = [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word) for word in words]
        variables = {f"VHSITE_CELL_{name.upper()}": value for name, value in values.items()}
        lease = folder / "lease"
        with (
            (folder / "stdout").open("wb") as stdout,
            (folder / "stderr").open("wb") as stderr,
            subprocess.Popen(
                warden.guarded(lease, program),
                cwd=self.context.workspace,
                env={**os.environ, **variables, "PWD": str(self.context.workspace)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ) as process,
        ):
            clock.start()
            try:
                while (left := clock.left()) > 0 and not _flooded(folder):
                    with suppress(subprocess.TimeoutExpired):
                        return process.wait(min(left, _GLANCE))
                return None
            finally:
                lease.unlink(missing_ok=True)

    def _wrote_artifact(self, before: dict[str, tuple[int, int]]) -> bool:
        changed = {name for name, stamp in _stamps(self.context.workspace).items() if before.get(name) != stamp}
        snapshot = self.setup.workbench.snapshot() if changed else None
        return snapshot is not None and snapshot.main in changed

    def _take_printed(self, path: Path) -> EpochOutcome:
        try:
            text = decode(path.read_bytes(), "The program's output")
        except VhsiteError as error:
            return _error(str(error))
        self.setup.workbench.take_reply(text)
        return EpochOutcome(foreign=True)


def _error(note: str) -> EpochOutcome:
    return EpochOutcome("error", notes=[note], foreign=True)


def _flooded(folder: Path) -> bool:
    return any((folder / name).stat().st_size > MAX_PRINTED for name in ("stdout", "stderr"))


def _anchored(command: list[str]) -> list[str]:
    """The program runs in the workspace, so it and its script are first looked for where vhsite was started."""
    return [
        str(Path(word).absolute()) if (index == 1 or (index == 0 and "/" in word)) and _is_file(word) else word
        for index, word in enumerate(command)
    ]


def _is_file(word: str) -> bool:
    try:
        return Path(word).is_file()
    except OSError:
        return False


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    facts = {name: (folder / name).lstat() for name in walk(folder)}
    return {name: (fact.st_ctime_ns, fact.st_size) for name, fact in facts.items()}


def _tail(path: Path, limit: int) -> str:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - limit))
        return stream.read().decode(errors="replace")
