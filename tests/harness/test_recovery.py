import errno
import os
import signal

import pytest

from tests.harness.lab import TOY, Lab, gone, until
from tests.support.command import vhsite
from tests.support.slow import slow
from vhsite.harness import runner
from vhsite.harness.experiment_file import read_experiment_file
from vhsite.harness.plan import make_plan
from vhsite.store.seals import verify


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, a=1, b=3)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_goes_on_from_its_last_epoch(lab, stop, code):
    lab.fault("hang-b-3")
    process = lab.spawn(*lab.start())
    worker = lab.hanging()
    assert "another vhsite process is writing" in lab.resume(code=1).stderr
    process.send_signal(stop)
    message = process.communicate()[1]
    assert process.returncode == code
    assert stop == signal.SIGKILL or "vhsite run --run-id r --resume" in message
    until(lambda: gone(worker))
    assert (lab.cell("a").status, lab.cell("b").status, len(lab.cell("b").epochs)) == ("ok", "running", 2)

    lab.resume()
    assert [lab.visits(f"die-{step}") for step in ("a-1", "b-1", "b-2", "b-3")] == [1, 1, 1, 1]
    assert [epoch.attempt for epoch in lab.cell("b").epochs] == [1, 1, 2]
    assert [attempt.reason for attempt in lab.cell("b").abandoned] == ["The run was interrupted."]
    assert lab.scores() == {"a": 5, "b": 5} and verify(lab.path) == []


def test_a_site_can_be_built_while_a_run_is_under_way(lab):
    lab.fault("hang-b-2")
    process = lab.spawn(*lab.start())
    try:
        lab.hanging()
        lab.vhsite("build")
    finally:
        process.terminate()
        process.communicate()
    assert "unfinished" in (lab.folder / "site/runs/r/index.html").read_text().lower()


@slow
def test_an_evaluation_resumes_without_scoring_a_cell_twice(lab):
    lab.fault("hang-score-b")
    process = lab.spawn(*lab.start())
    lab.hanging()
    process.kill()
    process.communicate()
    assert lab.run.evaluation_ids() == []
    lab.resume()
    assert lab.visits("score-a") == 1 and lab.scores() == {"a": 5, "b": 5}
    assert not (lab.path / "pending").exists()


def test_the_cell_of_a_dead_worker_is_redone_at_once(lab):
    lab.fault("die-b-2")
    vhsite(*lab.start(), cwd=lab.folder, env=lab.env)
    assert lab.scores() == {"a": 5, "b": 5} and lab.visits("die-b-1") == 1
    assert "worker process died" in lab.cell("b").abandoned[0].reason


def test_a_gate_that_fails_briefly_is_retried_in_place(lab):
    lab.fault("gate-b-2", times=2)
    lab.vhsite(*lab.start())
    assert [epoch.gate.tries for epoch in lab.cell("b").epochs] == [1, 3, 1] and not lab.cell("b").abandoned
    assert all(epoch.gate.seconds is not None for epoch in lab.cell("b").epochs)


@slow
def test_a_gate_that_stays_down_is_an_infrastructure_failure_and_loses_no_epoch(lab):
    lab.fault("gate-b-3", times=9)
    assert "oracle is down" in lab.vhsite(*lab.start(), code=1).stderr
    cell = lab.cell("b")
    assert (cell.status, cell.accepted, cell.epochs[-1].gate.verdict) == ("infrastructure_failure", None, "error")
    assert lab.scores() == {"a": 5, "b": None} and verify(lab.path) == []

    lab.resume()
    assert lab.cell("b").accepted and lab.visits("die-b-3") == 1
    assert lab.scores() == {"a": 5, "b": 5} and verify(lab.path) == []


def test_a_score_that_our_side_could_not_make_is_unavailable_not_zero(lab):
    lab.fault("score-a", times=3)
    assert "scales are broken" in lab.vhsite(*lab.start(), code=1).stderr
    assert lab.scores() == {"a": None, "b": 5}
    lab.resume()
    assert lab.scores() == {"a": 5, "b": 5}


@slow
def test_resuming_with_a_change_is_refused_and_the_change_is_named(lab):
    mine = lab.folder / "mine.toml"
    mine.write_text('extends = "guess"\nconditions = ["counter"]\n')
    lab.fault("gate-b-1", times=9)
    lab.vhsite("run", "mine.toml", "--run-id", "r", "--devset", "cases", code=1)

    mine.write_text(mine.read_text() + "limits.epochs = 2\n")
    assert "conditions.counter.limits.epochs was 5, and is now 2" in lab.resume("mine.toml", code=1).stderr
    assert "replicates was 1, and is now 2" in lab.resume("--replicates", "2", code=1).stderr
    assert "the cases were a, b, and are now a" in lab.resume("--case", "a", code=1).stderr
    assert "cannot be resumed with --dry-run" in lab.resume("--dry-run", code=1).stderr
    (lab.folder / "cases/b.txt").write_text("4")
    assert "the source of case 'b'" in lab.resume(code=1).stderr

    (lab.folder / "cases").rename(lab.folder / "moved away")
    lab.resume()
    assert lab.scores() == {"a": 5, "b": 5}


def test_a_full_disk_at_any_write_loses_nothing(lab, monkeypatch):
    """Every attempt gets a few more writes done before the disk fills again."""
    monkeypatch.syspath_prepend(TOY)
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    plan = make_plan(
        read_experiment_file(TOY / "experiments/guess.toml", "guess"), lab.folder / "cases", conditions=["counter"]
    )
    room, sync = 0, os.fsync

    def fsync(descriptor):
        nonlocal room
        if (room := room - 1) < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    failures = 0
    for room in (3, 17, 11, 13, 9, 12, 14, 10_000):  # noqa: B007 (fsync reads it)
        try:
            settings = runner.RunSettings(workers=1)
            runner.resume(lab.run, settings) if lab.path.exists() else runner.start(lab.path, plan, settings)
        except OSError as error:
            assert error.errno == errno.ENOSPC
            failures += 1
    assert failures >= 5
    assert lab.scores() == {"a": 5, "b": 5} and verify(lab.path) == []
    assert [len(cell.epochs) for cell in lab.run.cells()] == [1, 3]
