"""The core is generic: it names no task, and runs one that is installed from elsewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import rows, vhsite
from tests.support.standin import StandIn

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("package", ["store", "models", "harness", "analysis"])
def test_the_core_names_neither_task(package):
    sources = list((ROOT / "vhsite" / package).rglob("*.py"))
    naming = re.compile(r"reflow|image.?to.?code|vhsite\.tasks\.", re.IGNORECASE)
    assert sources and [path.name for path in sources if naming.search(path.read_text("utf-8"))] == []


def test_the_example_task_is_installed_run_evaluated_and_built(tmp_path):
    source = shutil.copytree(ROOT / "examples" / "sums", tmp_path / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check", "--quiet"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "lib", source], check=True)
    shutil.rmtree(source)
    installed = {"PYTHONPATH": str(tmp_path / "lib")}

    def forgets_to_carry(seen):
        return {"2": "4", "58": "115", "90417": "129112"}[seen.text.split()[2]]

    with StandIn(forgets_to_carry) as server:
        env = {**installed, **server.environment()}
        vhsite("run", "sums", "--run-id", "r", "--confirm", "--workers", 1, cwd=tmp_path, env=env)
    assert {row["case"]: row["score"] for row in rows(tmp_path / "runs", "r")} == {"small": 1, "carry": 0, "large": 1}
    # Reading a run needs only the store, so the task is no longer on the path.
    vhsite("build", cwd=tmp_path)
    assert "Can the model add?" in (tmp_path / "site" / "runs" / "r" / "index.html").read_text("utf-8")
    assert "The sum" in (tmp_path / "site/runs/r/cells/carry/direct/r1/index.html").read_text("utf-8")
