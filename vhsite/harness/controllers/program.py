"""The `command` controller: a user's own program does the work, once per epoch."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.harness.controllers import command, sandbox, sockets
from vhsite.harness.controllers.attendance import Attendance
from vhsite.harness.controllers.cleanup import with_cleanup
from vhsite.harness.controllers.conversation import briefing
from vhsite.harness.protocols import CellContext, EpochOutcome
from vhsite.models.messages import Image, Message, Request, Text
from vhsite.models.providers import catalog
from vhsite.store.files import walk, write_files
from vhsite.store.pictures import suffix_of
from vhsite.textio import decode

MAX_PRINTED = 64 << 20
GRACE_SECONDS = 2.0
"""How long a program may go on once the relay has told it that the epoch has ended."""
BRIEFING = ".briefing"
"""The workspace's folder for `{prompt}` and `{picture}`, since some agents attach only files that lie there."""
_NOT_STARTED = (126, 127)
"""The statuses with which a shell, and we, say that a program could not be run."""
_NOT_FOUND = re.compile(
    r"^(\S*[Pp]ython\S*: (No module named|Error while finding module|can't open file)|Error: Cannot find module)"
    r"|^ModuleNotFoundError: .*\s*\Z",
    re.MULTILINE,
)
"""How Python and Node say so. Their status is that of any other error."""
_POLL_SECONDS = 0.1
_KEPT_LOG = 64 << 10
_SEE_OUTPUT = "Its output is in the private transcript."
# The variables from which each provider's SDK takes its server and its key.
_SDK_VARIABLES = {
    "messages": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "chat": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "responses": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
}
_CLOUD_VARIABLES = {"bedrock": "AWS_", "vertex": "GOOGLE_APPLICATION_CREDENTIALS"}
"""How the names begin of the variables with which a cloud's SDK signs in."""
_SHORTEST_SECRET = 8


class Command(Attendance):
    def attend(self) -> EpochOutcome:
        if self.context.models.simulated:
            return self._simulate()
        self.given = self.folder / "cell"
        """All that is made for the program. Its output and its lease lie outside, beyond a confined one's reach."""
        self.relay = self.new_relay() if self.condition.model else None
        self.pictures: list[str] = []
        self.connected = False
        """The program has connected to its tools."""
        self.values = self._lay_out()
        before = _stamps(self.context.workspace)
        with ExitStack() as servers:
            if not command.is_plain(self.condition):
                servers.enter_context(sockets.serving(self._serve_tools, self.given / "tools"))
            if self.relay:
                inside = self.given / "relay" if self.condition.confined else None
                url = servers.enter_context(self.relay.serving(inside))
                self.values |= {"base_url": url, "api_key": self.relay.token, "model": self.relay.profile.model}
            status = self._run()
        stdout, stderr = _tail(self.folder / "stdout", _KEPT_LOG), _tail(self.folder / "stderr", _KEPT_LOG)
        self.turn.transcript({"role": "program", "status": status, "stdout": stdout, "stderr": stderr})
        if status in _NOT_STARTED or (status and (_NOT_FOUND.search(stderr) or stderr.startswith("bwrap: "))):
            raise InfrastructureError(
                f"The program, or one that it calls or imports, could not be started (status {status}). {_SEE_OUTPUT}"
            )
        outcome = self._ended(self.finish(self.relay, failed=bool(status)), status, before)
        if status == 0 and stdout.strip() and not self.condition.ignore_stdout and not self._wrote_artifact(before):
            outcome = self._take_printed(outcome)
        return self._accounted(outcome)

    def _simulate(self) -> EpochOutcome:
        """The program may spend money of its own, which a dry run must not."""
        request = Request("agent", [Message("user", briefing(self.setup, self.turn))], self.context.system)
        reply = self.setup.workbench.simulate(request)
        self.setup.workbench.take_reply("".join(block.text for block in reply if isinstance(block, Text)))
        return EpochOutcome(notes=["The program is not run in a dry run; its result is simulated."], foreign=True)

    def _serve_tools(self, connection: socket.socket, *_: object) -> None:
        """A program may open and close sessions as it likes."""
        from vhsite.harness.controllers.toolserver import ToolServer

        self.connected = True
        with self.turn.clock.in_use():
            ToolServer(self.runner).attend(connection)

    def _ended(self, outcome: EpochOutcome, status: int | None, before: dict[str, tuple[int, int]]) -> EpochOutcome:
        """What the relay saw comes before the exit status: a program that is stopped there is expected to fail."""
        if _flooded(self.folder):
            return _error(outcome, f"The program printed more than {MAX_PRINTED >> 20} MiB.")
        if outcome.ended not in ("natural", "unknown", "empty"):
            return outcome
        if status is None:
            return replace(outcome, ended="timeout")
        if not status:
            return replace(outcome, ended="natural")
        if self.relay and not outcome.turns and not self._wrote_artifact(before):
            raise InfrastructureError(
                f"The program exited with status {status} before it asked its model. {_SEE_OUTPUT}"
            )
        # What it printed may hold paths or keys, and notes are published.
        return _error(outcome, f"The program exited with status {status}. {_SEE_OUTPUT}")

    def _accounted(self, outcome: EpochOutcome) -> EpochOutcome:
        """The usage is known if the program could reach no model but through the relay, or was seen to use it."""
        notes = list(outcome.notes)
        known = self.condition.confined or bool(self.relay and self.relay.asked)
        if self.relay and not known:
            notes.append("The program never used the relay, so what it spent is not known.")
        if self.setup.tools and not self.connected:
            notes.append("The program never connected to the condition's tools.")
        return replace(outcome, notes=notes, foreign=not known, turns=outcome.turns if known else None)

    def _lay_out(self) -> dict[str, str]:
        """Write the program's files. Returns the placeholders' values, but for the relay's."""
        context, record, given = self.context, self.context.case.record, self.given
        # `prepared/` is the gate's.
        shutil.copytree(context.case.folder, given / "inputs", ignore=shutil.ignore_patterns("prepared"))
        blocks = briefing(self.setup, self.turn)
        texts = {
            "briefing": "\n\n".join(block.text for block in blocks if isinstance(block, Text)),
            "feedback": self.turn.previous.feedback if self.turn.previous else "",
            "system": context.system,
        }
        for name, text in texts.items():
            (given / f"{name}.md").write_bytes(text.encode(errors="replace"))
        values = {name: str(given / f"{name}.md") for name in texts} | {
            "source": str(given / "inputs" / (record.text or next((picture.path for picture in record.pictures), ""))),
            "inputs": str(given / "inputs"),
            "workspace": str(context.workspace),
            "case": record.id,
            "epoch": str(self.turn.epoch),
            "replicate": str(context.replicate),
            "python": sys.executable,
        }
        if command.is_plain(self.condition):
            return values
        prompt = "\n\n".join(filter(None, (texts["system"], texts["briefing"])))
        return values | self._brief(prompt, [block for block in blocks if isinstance(block, Image)]) | self._equip()

    def _brief(self, prompt: str, images: list[Image]) -> dict[str, str]:
        folder = self.context.workspace / BRIEFING
        with suppress(OSError):
            folder.unlink()  # The agent may have left a link here.
        shutil.rmtree(folder, ignore_errors=True)
        pictures = {f"picture-{number}{suffix_of(image.data)}": image.data for number, image in enumerate(images, 1)}
        write_files(folder, {"prompt.md": prompt.encode(errors="replace"), **pictures}, durable=False)
        self.pictures = [str(folder / name) for name in pictures]
        return {"prompt": str(folder / "prompt.md"), "picture": next(iter(self.pictures), "")}

    def _equip(self) -> dict[str, str]:
        """A home, and the program through which an MCP client reaches the tools."""
        given = self.given
        shutil.copyfile(sockets.__file__, given / "sockets.py")
        start = sandbox.script(given / "mcp", f"exec {shlex.join(self._bridge('tools'))}")
        servers = {"vhsite": {"command": str(start), "args": []}}
        (given / "mcp.json").write_text(json.dumps({"mcpServers": servers}), encoding="utf-8")
        home = sandbox.surroundings(given)["HOME"]
        return {"home": home, "mcp_config": str(given / "mcp.json"), "mcp_command": str(start)}

    def _bridge(self, socket: str) -> list[str]:
        return [os.path.realpath(sys.executable), "-I", "-S", str(self.given / "sockets.py"), str(self.given / socket)]

    def _command(self) -> tuple[list[str], dict[str, str]]:
        """The words to run, and the environment. A word that holds `{picture}` is repeated for each picture."""
        condition, values = self.condition, self.values
        try:
            words = command.located(condition)
        except VhsiteError as error:
            raise InfrastructureError(
                "The program is gone or has changed. Resume the run to see which file."
            ) from error
        program = [
            command.filled(word, values | own)
            for word in words
            for own in ([{"picture": path} for path in self.pictures] if self._repeats(word) else [{}])
        ]
        variables = self._inherited() | {f"VHSITE_CELL_{name.upper()}": value for name, value in values.items()}
        if self.relay:
            url, key = _SDK_VARIABLES[catalog.api_of(self.relay.profile)]
            variables |= {url: values["base_url"], key: values["api_key"]}
        if condition.confined:
            runs = [program[0], *([sys.executable] if any("{python}" in word for word in words) else [])]
            walls, variables["PATH"] = sandbox.confinement(
                programs=runs,
                scripts=command.scripts_of(condition, words),
                readable=command.readable(condition),
                writable=[self.context.workspace, self.given],
                forbidden=self.context.forbidden,
            )
            program = [*walls, *self._bridge("relay"), shutil.which(program[0]) or program[0], *program[1:]]
        own = {name: command.filled(value, values) for name, value in condition.env.items()}
        return program, variables | {"PWD": str(self.context.workspace)} | own

    def _repeats(self, word: str) -> bool:
        return "{picture}" in word and "picture" in self.values

    def _inherited(self) -> dict[str, str]:
        """The variables that the program starts from: none of ours if it is confined, and no key if it has a relay."""
        if self.condition.confined:
            # The process that cleans up imports vhsite.
            return sandbox.surroundings(self.given) | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        variables = _without_keys(os.environ, self.context) if self.relay else dict(os.environ)
        return variables | {"HOME": self.values["home"]} if self.condition.home_files else variables

    def _run(self) -> int | None:
        """The program's exit status; None if we ended it."""
        folder, condition, workspace = self.folder, self.condition, self.context.workspace
        program, variables = self._command()
        texts = {name: command.filled(text, self.values).encode() for name, text in condition.home_files.items()}
        write_files(self.given / "home", texts, durable=False)
        stdin = Path(command.filled(condition.stdin, self.values) or os.devnull)
        lease = folder / "lease"
        with (
            stdin.open("rb") as given,
            (folder / "stdout").open("wb") as stdout,
            (folder / "stderr").open("wb") as stderr,
            subprocess.Popen(
                with_cleanup(lease, program), cwd=workspace, env=variables, stdin=given, stdout=stdout, stderr=stderr
            ) as process,
        ):
            self.turn.clock.start()
            try:
                return self._wait(process)
            finally:
                lease.unlink(missing_ok=True)

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        clock, relay = self.turn.clock, self.relay
        while (left := clock.left()) > 0 and not _flooded(self.folder):
            ending = (relay and relay.stopped.is_set()) or self.runner.fatal
            with suppress(subprocess.TimeoutExpired):
                return process.wait(GRACE_SECONDS if ending else min(left, _POLL_SECONDS))
            if ending:
                return None
        if relay:
            relay.stop("timeout")
        return None

    def _wrote_artifact(self, before: dict[str, tuple[int, int]]) -> bool:
        changed = {name for name, stamp in _stamps(self.context.workspace).items() if before.get(name) != stamp}
        snapshot = self.setup.workbench.snapshot() if changed else None
        return snapshot is not None and snapshot.main in changed

    def _take_printed(self, outcome: EpochOutcome) -> EpochOutcome:
        try:
            text = decode((self.folder / "stdout").read_bytes(), "The program's output")
        except VhsiteError as error:
            return _error(outcome, str(error))
        self.setup.workbench.take_reply(text)
        return replace(outcome, closing="")


def _without_keys(variables: Mapping[str, str], context: CellContext) -> dict[str, str]:
    """Without any provider's key or address, nor any other variable that holds one of the experiment's keys."""
    profiles = context.experiment.models.values()
    names = {name for facts in catalog.PROVIDERS.values() for name in (*facts.key_variables, facts.url_variable)}
    names |= {name for own in profiles for name in (*catalog.key_variables(own), *own.headers_env.values())}
    clouds = tuple(filter(None, (_CLOUD_VARIABLES.get(own.provider) for own in profiles)))
    keys = [key for own in profiles for key in catalog.endpoint(own).secrets if len(key) >= _SHORTEST_SECRET]
    kept = {
        name: value
        for name, value in variables.items()
        if name not in names and not name.startswith(clouds) and not any(key in value for key in keys)
    }
    direct = ",".join(filter(None, (kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1")))
    return kept | {"no_proxy": direct, "NO_PROXY": direct}


def _error(outcome: EpochOutcome, note: str) -> EpochOutcome:
    return replace(outcome, ended="error", notes=[note], closing="")


def _flooded(folder: Path) -> bool:
    return any((folder / name).stat().st_size > MAX_PRINTED for name in ("stdout", "stderr"))


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    facts = {name: (folder / name).lstat() for name in walk(folder)}
    return {name: (fact.st_ctime_ns, fact.st_size) for name, fact in facts.items()}


def _tail(path: Path, limit: int) -> str:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - limit))
        return stream.read().decode(errors="replace")
