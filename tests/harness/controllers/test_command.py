"""A user's own program as a condition, and the checks made of every condition."""

import json

import pytest

from tests.support.standin.cell import TinyCell, png, processes_under
from vhsite.errors import VhsiteError
from vhsite.harness import controllers
from vhsite.harness.controllers import sandbox
from vhsite.models.messages import Text
from vhsite.store.cells import GateReport
from vhsite.store.experiment import ModelProfile


def shell(folder, text, *arguments, **settings):
    return TinyCell(folder, "command", command=["sh", "-c", text, "sh", *arguments], model=None, **settings)


def test_a_script_beside_the_user_gets_its_inputs_and_prints_the_artifact(tmp_path, monkeypatch):
    (tmp_path / "my script.py").write_text(
        "import json, os, pathlib, sys\n"
        "source, feedback, *rest = sys.argv[1:]\n"
        "print(json.dumps([len(open(source, 'rb').read()), open(feedback).read(), rest,"
        " open(os.environ['VHSITE_CELL_BRIEFING']).read(), os.listdir(os.environ['VHSITE_CELL_INPUTS'])]))"
    )
    monkeypatch.chdir(tmp_path)
    words = ["{python}", "my script.py", "{source}", "{feedback}", "{case}-{epoch}-r{replicate}", "$HOME; {a: 1}"]
    cell = TinyCell(tmp_path, "command", command=words, model=None)
    outcome = cell.run(GateReport(accepted=False, feedback="Wider."))
    expected = [len(png()), "Wider.", ["one-2-r2", "$HOME; {a: 1}"], "Epoch 2. Wider.", ["source.png"]]
    assert (json.loads(cell.artifact), outcome.ended, outcome.foreign) == (expected, "natural", True)


@pytest.mark.parametrize(
    ("text", "artifact"),
    [("printf written > answer.txt; echo log", "written"), ("touch asset; printf printed", "printed")],
)
def test_what_is_printed_counts_only_if_the_artifact_was_not_written(tmp_path, text, artifact):
    cell = shell(tmp_path, text)
    (cell.workspace / "answer.txt").write_text("from the epoch before")
    cell.run()
    assert cell.artifact == artifact


def test_a_failure_is_noted_without_what_the_program_said(tmp_path):
    cell = shell(tmp_path, 'echo half; echo "no such file $1" >&2; exit 3', "{source}")
    outcome = cell.run()
    assert (outcome.ended, cell.artifact) == ("error", None)
    assert "status 3" in outcome.notes[0] and "/" not in outcome.notes[0]
    assert "no such file" in cell.transcript[0]["stderr"]


@pytest.mark.parametrize(("rest", "ended"), [("trap '' TERM; sleep 600", "timeout"), ("true", "natural")])
def test_no_child_is_left_however_the_program_ends(tmp_path, rest, ended):
    daemon = "(perl -e 'use POSIX; setsid; sleep 600' &)"
    cell = shell(tmp_path, f"printf begun > answer.txt; sleep 600 & {daemon}; {rest}", limits={"seconds": 3})
    assert (cell.run().ended, cell.artifact) == (ended, "begun")
    assert not processes_under(tmp_path)


def test_a_program_that_prints_without_end_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("vhsite.harness.controllers.program.MAX_PRINTED", 1 << 20)
    cell = shell(tmp_path, "while :; do printf %01000d 0; done")
    outcome = cell.run()
    assert (outcome.ended, outcome.notes, cell.artifact) == ("error", ["The program printed more than 1 MiB."], None)


def test_a_dry_run_does_not_start_the_program(tmp_path):
    cell = shell(tmp_path, "touch ran", simulated=True)
    cell.bench.simulated = [[Text("Pretend.")]]
    assert "not run" in cell.run().notes[0]
    assert cell.artifact == "Pretend." and not (cell.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("controller", "settings", "words"),
    [
        ("command", {}, "needs `command`"),
        ("command", {"command": ["python generate.py"]}, "No shell is used"),
        ("command", {"command": ["sh", "{sorce}"]}, "Did you mean 'source'"),
        ("single", {"tools": ["look"]}, "sets `tools`"),
        ("tool_loop", {"native_tools": ["Bash"]}, "sets `native_tools`"),
        ("agent_sdk", {"native_tools": ["bash"]}, "Did you mean 'Bash'"),
        ("agent_sdk", {"profile": ModelProfile(provider="openai", model="m")}, "needs a Claude model"),
        ("agent_sdk", {"native_tools": ["Bash"]}, "only in a sandbox. Install it"),
    ],
)
def test_a_condition_that_cannot_run_is_refused_beforehand(tmp_path, monkeypatch, controller, settings, words):
    monkeypatch.setattr(sandbox, "obstacle", lambda: "Install it.")
    cell = TinyCell(tmp_path, controller, **settings)
    with pytest.raises(VhsiteError, match=words):
        controllers.check(cell.condition, cell.context.experiment, simulated=False)
