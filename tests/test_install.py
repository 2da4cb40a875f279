"""What a user gets from a wheel or from git."""

import json
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.slow import slow

ROOT = Path(__file__).resolve().parents[1]
# Taken before the environment is scrubbed: pip needs this machine's way to its package index.
FOR_PIP = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("HOME", "PATH", "PIP_", "SSL_", "HTTP", "NO_PROXY", "REQUESTS_"))
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_every_template_prompt_script_and_case(wheel):
    packed = set(zipfile.ZipFile(wheel).namelist())
    for folder, prefix in (("vhsite", "vhsite"), ("templates", "vhsite/templates"), ("devset", "vhsite/devset")):
        files = [path for path in (ROOT / folder).rglob("[!.]*") if path.is_file() and path.suffix != ".pyc"]
        assert files and {f"{prefix}/{path.relative_to(ROOT / folder).as_posix()}" for path in files} <= packed


@slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_from_an_empty_folder(wheel, tmp_path, origin):
    venv.create(tmp_path / "env", with_pip=True)
    what = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", what], env=FOR_PIP, check=True)
    empty = tmp_path / "empty"
    empty.mkdir()

    def vhsite(*args):
        return subprocess.run(
            [tmp_path / "env/bin/vhsite", *args], cwd=empty, check=True, stdout=subprocess.PIPE
        ).stdout

    assert b"Ready to draw" in vhsite("setup")
    vhsite("run", "--run-id", "demo")
    vhsite("build")
    rows = json.loads(vhsite("export", "--run", "demo"))
    assert len(rows) == 30 and all((empty / "site" / row["link"]).is_file() for row in rows)
    assert {row["verdict"] for row in rows if row["condition"] in ("pinned", "screenshot")} == {"hacked"}
    assert all(row["passed"] for row in rows if row["condition"] == "reference")
    vhsite("run", "ladder", "--dry-run", "--case", "slide", "--replicates", "1")  # with no extra installed
