"""`formats/` has a small sealed run of each format version. They stand for users' runs: never regenerate one."""

import json
import shutil
from pathlib import Path

import pytest

import vhsite as package
from tests.support.command import rows, vhsite
from vhsite.store.experiment import FORMAT_VERSION
from vhsite.store.reader import Run
from vhsite.store.seals import verify


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, tmp_path):
    name = f"v{request.param}"
    return Run(shutil.copytree(Path(__file__).parent / "formats" / name, tmp_path / "runs" / name))


def test_an_old_run_opens_whole(old):
    assert verify(old.path) == []
    evaluation, cells = old.evaluation(), list(old.cells())
    assert all(evaluation.evidence(score).items for score in evaluation.scores)
    assert all(old.events(cell.key) for cell in cells)
    assert any(old.gate_report(cell.key, epoch.number) for cell in cells for epoch in cell.epochs)
    frames = package.load_run(old.path)
    assert len(frames.cells) == len(cells) and len(frames.findings) and len(frames.tool_calls)
    stored = json.loads((evaluation.path / "final-scores.json").read_text())
    for then, now in zip(stored, rows(old.path.parent, old.id), strict=True):
        assert then == {name: now[name] for name in then}


def test_an_old_run_is_evaluated_again_and_built(old, tmp_path):
    before = rows(old.path.parent, old.id)
    vhsite("reevaluate", "--run", old.id, "--promote", "--workers", "1", cwd=tmp_path)
    vhsite("build", cwd=tmp_path)
    after = rows(old.path.parent, old.id)
    assert [row["verdict"] for row in after] == [row["verdict"] for row in before]
    assert all(row["score"] is not None and (tmp_path / "site" / row["link"]).is_file() for row in after)
    assert verify(old.path) == []
