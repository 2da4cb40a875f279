"""A run whose condition is a user's own program: consent, identity, and a program that cannot be found."""

import os
from contextlib import nullcontext
from unittest.mock import patch

import pytest

from tests.harness.lab import Lab
from tests.support.command import vhsite
from tests.support.slow import slow
from vhsite.errors import VhsiteError
from vhsite.harness import runner
from vhsite.harness.controllers.command import check, with_files
from vhsite.store.experiment import Condition
from vhsite.store.files import write_files
from vhsite.store.reader import Run

STUDY = """task = "guess"
[conditions.mine]
controller = "command"
command = {command}
"""
START = ("run", "study.toml", "--devset", "cases", "--workers", "1", "--run-id")


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path, a=2)
    (tmp_path / "study.toml").write_text(STUDY.format(command=["{python}", "-u", "guess.py"]))
    (tmp_path / "guess.py").write_text("print(1)")
    return lab


def test_a_program_is_shown_and_not_started_without_confirm(lab):
    (lab.folder / "guess.py").write_text(f"open({str(lab.folder / 'ran')!r}, 'w')")
    refusal = lab.vhsite(*START, "r", code=1).stderr
    assert "guess.py" in refusal and "--confirm" in refusal
    lab.vhsite(*START, "dry", "--dry-run")
    assert not (lab.folder / "ran").exists() and not lab.path.exists()


@slow
def test_cells_are_adopted_until_the_program_is_edited(lab):
    lab.vhsite(*START, "first", "--confirm")
    assert "Adopting 1 of 1" in lab.vhsite(*START, "same", "--reuse", "first").stdout
    (lab.folder / "guess.py").write_text("print(2)")
    said = lab.vhsite(*START, "r", "--reuse", "first", "--confirm").stdout
    assert "Adopting 0 of 1" in said and "guess.py" in said
    assert lab.scores() == {"a": 5}


def test_a_script_that_is_not_found_is_an_error_before_any_work(lab):
    (lab.folder / "guess.py").unlink()
    assert "'guess.py', which is not found" in lab.vhsite(*START, "r", "--confirm", code=1).stderr
    assert not lab.path.exists()


def test_a_resumed_run_finds_its_program_from_any_folder_and_refuses_an_edited_one(lab):
    down = lab.folder / "down"
    down.touch()
    program = f"import os, sys; sys.exit(127) if os.path.exists({str(down)!r}) else print(2)"
    (lab.folder / "guess.py").write_text(program)
    lab.vhsite(*START, "r", "--confirm", code=1)
    assert not lab.cell("a").finished
    down.unlink()
    resume = ("run", "--run-id", "r", "--resume", "--confirm", "--workers", "1", "--runs-dir", lab.path.parent)
    (lab.folder / "guess.py").write_text("print(1)")
    assert "'guess.py', which has changed" in vhsite(*resume, cwd=lab.faults, env=lab.env, code=1).stderr
    (lab.folder / "guess.py").write_text(program)
    vhsite(*resume, cwd=lab.faults, env=lab.env)
    assert lab.scores() == {"a": 5} and Run(lab.path).complete


def test_a_run_from_elsewhere_starts_its_program_only_once_the_user_names_it(lab):
    down, ran = lab.folder / "down", lab.folder / "ran"
    down.touch()
    program = f"import os, sys\nif os.path.exists({str(down)!r}): sys.exit(127)\nopen({str(ran)!r}, 'w'); print(2)"
    (lab.folder / "guess.py").write_text(program)
    lab.vhsite(*START, "r", "--confirm", code=1)
    down.unlink()
    lab.env["VHSITE_CACHE_DIR"] = str(lab.folder / "another user")
    assert "guess.py" in lab.resume("--confirm", code=2).stderr and not ran.exists()
    lab.resume("study.toml", "--confirm")
    assert lab.scores() == {"a": 5} and ran.exists()


def test_a_stored_cell_cannot_make_a_dry_run_start_its_program(lab):
    down, ran = lab.folder / "down", lab.folder / "ran"
    down.touch()
    program = f"import os; exit(127) if os.path.exists({str(down)!r}) else open({str(ran)!r}, 'w')"
    (lab.folder / "guess.py").write_text(program)
    lab.vhsite(*START, "r", "--confirm", code=1)
    down.unlink()
    run = lab.run
    run.record = run.record.replace(simulated=True)
    with patch.dict(os.environ, lab.env):
        runner.resume(run, runner.RunSettings(workers=1))
    assert lab.cell("a").finished and not ran.exists()


@pytest.mark.parametrize(
    ("command", "edited"),
    [
        (["{python}", "guess.py"], "parts/words.py"),
        (["python3", "-u", "-m", "parts"], "parts/words.py"),
        (["sh", "-c", "python3 HERE/guess.py {source} > code.html"], "parts/words.py"),
        (["{python}", "guess.py", "--prompt=prompt.txt"], "prompt.txt"),
        (["{python}", "guess.py", "--weights", "HERE/weights"], "weights/shard"),
    ],
)
def test_what_a_command_names_or_imports_in_any_form_is_part_of_it(tmp_path, monkeypatch, command, edited):
    code = {"guess.py": b"import json, numpy, parts.__main__", "parts/__main__.py": b"from . import words"}
    write_files(
        tmp_path, code | dict.fromkeys(("parts/words.py", "parts/plots.py", "prompt.txt", "weights/shard"), b"")
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    words = [word.replace("HERE", str(tmp_path)) for word in command]
    condition = Condition(id="mine", name="mine", controller="command", command=words)
    before = with_files(condition)
    (tmp_path / "parts/plots.py").write_text("1")
    assert with_files(condition) == before and not any("numpy" in name for name in before.command_files)
    (tmp_path / edited).write_text("1")
    assert with_files(condition).private_id != before.private_id
    with (
        nullcontext()
        if edited == "weights/shard"
        else pytest.raises(VhsiteError, match=f"{edited}', which has changed")
    ):
        check(before, simulated=False)


@pytest.mark.parametrize("words", [["-m", "absent"], ["-c", "import absent"], ["absent"]])
def test_a_module_that_is_not_found_is_no_zero(lab, words):
    (lab.folder / "study.toml").write_text(STUDY.format(command=["{python}", *words]))
    assert "could not be started" in lab.vhsite(*START, "r", "--confirm", code=1).stderr
    assert not lab.cell("a").finished
