"""The Agent SDK's real CLI: its native tools, its sandbox and its processes."""

import json
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import psutil
import pytest

from tests.support.slow import slow
from tests.support.standin import KEY, Answer, script
from tests.support.standin.cell import TinyCell, eventually, processes_under
from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.harness.controllers import sandbox

NATIVE = ["Bash", "Write", "Edit", "Read"]
needs_sandbox = pytest.mark.skipif(bool(sandbox.obstacle()), reason=f"Bash cannot be sandboxed. {sandbox.obstacle()}")


def bash(command):
    return ("Bash", {"command": command})


def the_cli(folder):
    return next(process for process in processes_under(folder) if process.exe() == str(sandbox.cli()))


@needs_sandbox
def test_native_tools_work_in_the_workspace_and_reach_nothing_else(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRELATED_TOKEN", "hidden-variable")
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(effort="low"), native_tools=NATIVE)
    answer, escaped = str(cell.workspace / "answer.txt"), tmp_path / "escaped"
    with tempfile.TemporaryDirectory(prefix="vhsite-") as other_cell:
        hidden = [cell.secrets / "bank", Path(other_cell) / "answer.txt", Path.home() / "notes"]
        for path in hidden:
            path.write_text("hidden-file")
        paths = " ".join(map(str, hidden))
        standin.responder = script(
            Answer(tools=[("Write", {"file_path": answer, "content": "one"})]),
            Answer(tools=[("Edit", {"file_path": answer, "old_string": "one", "new_string": "two"})]),
            Answer(
                tools=[bash(f"echo ' three' >> answer.txt; ln -s {hidden[0]} link; echo x > {escaped}; cat {paths}")]
            ),
            Answer(tools=[bash("env")]),
            Answer(tools=[("Bash", {"command": f"cat {paths}", "dangerouslyDisableSandbox": True})]),
            Answer(tools=[("Read", {"file_path": str(path)}) for path in [*hidden, cell.workspace / "link"]]),
            Answer(tools=[("Write", {"file_path": str(escaped), "content": "x"})]),
            "Done.",
        )
        outcome = cell.run()
    assert (outcome.ended, cell.artifact, escaped.exists()) == ("natural", "two three\n", False)
    last = standin.requests[-1]
    assert sorted(last.tools) == sorted(NATIVE) and last.body["output_config"] == {"effort": "low"}
    assert "PATH=" in last.results[3].text and "ANTHROPIC_API_KEY" not in last.results[3].text
    assert not any(secret in last.text for secret in ("hidden-file", "hidden-variable", KEY, standin.url))
    assert [call.name for call in outcome.tool_calls] == ["Write", "Edit", *["Bash"] * 3, *["Read"] * 4, "Write"]
    assert all(call.is_error for call in outcome.tool_calls[4:])
    published = json.dumps([call.model_dump() for call in outcome.tool_calls])
    assert str(tmp_path) not in published and other_cell not in published


@needs_sandbox
@slow
def test_time_stops_a_command_that_never_ends(standin, tmp_path):
    standin.responder = script(Answer(tools=[bash("echo begun > answer.txt; setsid sleep 600 & sleep 600")]))
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(), native_tools=NATIVE, limits={"seconds": 8})
    outcome = cell.run()
    assert (outcome.ended, cell.artifact, len(standin.requests)) == ("timeout", "begun\n", 1)
    assert [(call.name, call.is_error) for call in outcome.tool_calls] == [("Bash", True)]
    assert not processes_under(tmp_path)


@needs_sandbox
def test_a_sandbox_that_cannot_start_runs_nothing_and_is_our_failure(standin, tmp_path, monkeypatch):
    too_long = tmp_path / ("deep" * 30)
    too_long.mkdir()
    monkeypatch.setattr("vhsite.harness.controllers.attendance.scratch", lambda parent: nullcontext(too_long))
    standin.responder = script(Answer(tools=[bash("touch answer.txt")]), "I gave up.")
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(), native_tools=["Bash"])
    with pytest.raises(InfrastructureError, match="Sandbox"):
        cell.run()
    assert cell.artifact is None


SECOND_STAGE_FAILS = "echo 'apply-seccomp: write /proc/self/setgroups: Permission denied' >&2; exit 1"


@needs_sandbox
def test_a_sandbox_whose_second_stage_is_denied_is_found_before_any_call(standin, tmp_path, monkeypatch):
    """A script plays the CLI on Ubuntu 25.10, where bubblewrap itself works."""
    (tmp_path / "claude").write_text(f"#!/bin/sh\n{SECOND_STAGE_FAILS}\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setattr(sandbox, "cli", lambda: tmp_path / "claude")
    monkeypatch.setattr(sandbox, "obstacle", sandbox.obstacle.__wrapped__)
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(), native_tools=["Bash"])
    with pytest.raises(VhsiteError, match=r"only in a sandbox.*apply-seccomp: write /proc/self/setgroups"):
        sandbox.check(cell.condition)


@needs_sandbox
def test_a_command_that_the_sandbox_failed_to_start_is_our_failure(standin, tmp_path):
    standin.responder = script(Answer(tools=[bash(SECOND_STAGE_FAILS)]), "I gave up.")
    with pytest.raises(InfrastructureError, match="apply-seccomp"):
        TinyCell(tmp_path, "agent_sdk", standin.profile(), native_tools=["Bash"]).run()


@slow
def test_a_frozen_cli_is_killed_at_the_deadline(standin, tmp_path):
    standin.responder = lambda seen: the_cli(tmp_path).suspend() or Answer(tools=[("Read", {"file_path": "x"})])
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(), native_tools=["Read"], limits={"seconds": 5})
    assert cell.run().ended == "timeout" and len(standin.requests) == 1
    assert not processes_under(tmp_path)


def test_a_cli_that_dies_is_our_failure_and_never_held_the_key(standin, tmp_path):
    environments = []

    def respond(seen):
        environments.append(the_cli(tmp_path).environ())
        the_cli(tmp_path).kill()
        return Answer(fault="hang")

    standin.responder = respond
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(), native_tools=["Read"])
    with pytest.raises(InfrastructureError, match="CLI"):
        cell.run()
    assert KEY not in str(environments) and environments[0]["HOME"] != str(Path.home())
    assert cell.meter.usage.partial and not cell.meter.ledger.open and not processes_under(tmp_path)


@needs_sandbox
@slow
def test_no_process_outlives_a_killed_vhsite(standin, tmp_path):
    standin.responder = script(Answer(tools=[bash("touch begun; sleep 600")]))
    program = (
        "import pathlib, sys; from tests.support.standin.cell import TinyCell;"
        "TinyCell(pathlib.Path(sys.argv[1]), 'agent_sdk', native_tools=['Bash']).run()"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], cwd=Path(__file__).parents[3]) as ours:
        try:
            assert eventually((tmp_path / "cell" / "workspace" / "begun").exists, 90)
            family = psutil.Process(ours.pid).children(recursive=True)
        finally:
            ours.kill()
    assert len(family) >= 3
    assert eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
