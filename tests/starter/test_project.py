"""The project that `vhsite init` writes."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from PIL import Image

from tests.report.sample import vhsite
from vhsite.store.files import read_files
from vhsite.store.seals import inspect_run

V1 = Path(__file__).parents[1] / "store" / "formats" / "v1"


@pytest.fixture
def project(tmp_path, monkeypatch):
    assert vhsite("init", tmp_path / "my study").exit_code == 0
    monkeypatch.chdir(tmp_path / "my study")
    return tmp_path / "my study"


def test_the_experiment_is_priced_once_it_has_a_case(project):
    assert "devset: no cases" in vhsite("run", "experiment.toml", "--estimate-only").stderr
    Image.new("RGB", (640, 480), "teal").save("devset/home.png")
    estimate = vhsite("run", "experiment.toml", "--estimate-only").stdout
    assert len(re.findall(r"(?:direct|gated)-claude\S+ +1 .*\$", estimate)) == 4


def test_its_commented_settings_work_when_they_are_switched_on(project):
    text = re.sub(r"(?m)^# (?=\[models|\w+ = )", "", Path("experiment.toml").read_text())
    Path("experiment.toml").write_text(text.replace('models = ["', 'models = ["local", "'))
    for name in tomllib.loads(text)["cases"]:
        Image.new("RGB", (640, 480), "teal").save(f"devset/{name}.png")
    assert re.search(r"gated-local +2 ", vhsite("run", "experiment.toml", "--estimate-only").stdout)


def test_a_clone_has_no_transcript_and_verifies_whatever_the_users_git_settings(project, tmp_path):
    shutil.copytree(V1, project / "runs" / "private")
    (tmp_path / "ignored").write_text("*.jsonl\n*.png\n")
    settings = [
        "user.name=Test",
        "user.email=test@example.invalid",
        "core.autocrlf=true",
        "core.excludesFile=../ignored",
    ]
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for words in (["init"], ["add", "."], ["commit", "-m", "Add a run"], ["clone", ".", "../clone"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    found = inspect_run(tmp_path / "clone/runs/private")
    assert (found.breaches, found.converted) == ([], [])
    assert found.withheld == ["cells/ferry/atomic/r1/private/transcript-1.jsonl"]
    assert "leaves out 1 private" in vhsite("verify", "--run", "private", "--runs-dir", "../clone/runs").stdout


@pytest.mark.parametrize("name", [".gitignore", "devset"])
def test_nothing_is_written_where_a_file_would_be_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    refused = vhsite("init", tmp_path)
    assert refused.exit_code == 1 and name in refused.stderr
    assert read_files(tmp_path) == {name: b"mine"}
