"""Checkpoints keep their order, and `--fail-on-regression` fails only on what is shown or lacking."""

import json
import random

import pytest
from click.testing import CliRunner

from tests.support.factory import Story, condition, mishap, scored_run
from vhsite import load_run
from vhsite.analysis import checkpoints, conditions, regressions
from vhsite.analysis.ranking import series
from vhsite.cli import main
from vhsite.harness.checkpoints import Checkpoint, names_of
from vhsite.harness.merge import edited
from vhsite.store.base import Box
from vhsite.store.scores import Loss


def around(level, seed, cases=12):
    noise = random.Random(seed)
    return [round(level + case / 20 + noise.uniform(-0.1, 0.1), 2) for case in range(cases)]


def stepped(runs_dir, run_id, by_step):
    scores = {f"ckpt-{step}": own for step, own in by_step.items()}
    listed = [condition(f"ckpt-{step}", step=step) for step in by_step]
    return scored_run(runs_dir, scores, run_id, conditions=listed)


def check(runs_dir, *words):
    done = CliRunner().invoke(main, ["compare", *words, "--fail-on-regression", "--json", "--runs-dir", str(runs_dir)])
    found = json.loads(done.stdout)["regression"]
    assert done.exit_code == found["failed"]
    return found


def test_steps_keep_their_order_and_each_is_compared_with_the_one_before(tmp_path):
    frames = load_run(stepped(tmp_path, "r", {1000: around(2, 1), 50: around(1, 2), 200: around(3, 3)}).path)
    assert [(s.condition.step, s.rank) for s in conditions.summaries(frames)] == [(50, 3), (200, 1), (1000, 2)]
    changes = [(c.label, round(c.difference.mean), c.told_apart) for c in checkpoints.changes(frames)]
    assert changes == [("ckpt-200 - ckpt-50", 2, True), ("ckpt-1000 - ckpt-200", -1, True)]
    assert set(frames.cells["step"]) == {50, 200, 1000}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({"base": 0, "ckpt-10": 10, "ckpt-20": 20, "final": 30}, {"": 4}),
        ({"sft-10": 10, "rl-10": 10, "sft-20": 20}, {"sft": 2, "rl": 1}),
        ({"a/step_010": 10, "b/step_020": 20, "a/step_030": 30, "b/step_040": 40}, {"a/step": 2, "b/step": 2}),
    ],
)
def test_two_training_runs_are_two_series(steps, expected):
    found = series([condition(name, step=step) for name, step in steps.items()])
    assert {name: len(own) for name, own in found.items()} == expected


def test_a_step_comes_from_a_name_only_when_none_is_stated():
    names = ("run/checkpoint-500", "global_step_20", "gpt-5", "footstep-3")
    assert [Checkpoint(name, None).with_step(None).step for name in names] == [500, 20, None, None]
    assert Checkpoint("ckpt-2", None).with_step(0).step == 0 and Checkpoint("ckpt-2", 9).with_step(0).step == 9
    assert [*names_of([Checkpoint("m", 1), Checkpoint("m", 2), Checkpoint("n", 2)]).values()] == [
        ("m@1", "m"),
        ("m@2", "m"),
        ("n", ""),
    ]


def test_a_merge_keeps_one_model_at_different_steps_apart(tmp_path):
    earlier = [condition(f"m@{step}", step=step, series="m") for step in (1, 2)]
    one = scored_run(tmp_path, {"m@1": [1], "m@2": [2]}, "one", conditions=earlier)
    other = scored_run(tmp_path, {"m": [3]}, "other", conditions=[condition("m", step=3)])
    parts = edited([one, other], (), (), ())
    assert [name for part in parts for name in part.conditions.values()] == ["m@1", "m@2", "m@3"]
    assert parts[1].series == {"m": "m"}


def test_only_the_newest_step_of_one_run_decides(tmp_path):
    stepped(tmp_path, "dipped", {1: around(3, 1), 2: around(2, 2), 3: around(2.5, 3)})
    stepped(tmp_path, "fell", {1: around(2, 1), 2: around(3, 2), 3: around(2.5, 3)})
    assert not check(tmp_path, "--run", "dipped")["failed"]
    found = check(tmp_path, "--run", "fell")
    assert found["failed"] and "ckpt-3 scores lower than ckpt-2" in found["worse"][0]
    falls = [round(fall["change"], 2) for fall in found["fell"]]
    assert falls == sorted(falls) and len(falls) == 10


def test_a_later_run_fails_when_it_is_shown_to_be_worse_and_not_for_noise(tmp_path):
    for run_id, scores in {"old": around(3, 1), "same": around(3, 2), "worse": around(2.5, 3)}.items():
        scored_run(tmp_path, {"m": scores}, run_id)
    assert [check(tmp_path, "old", new)["failed"] for new in ("same", "worse")] == [False, True]
    assert not check(tmp_path, "worse", "old")["failed"]


@pytest.mark.parametrize("last", [[], [mishap("missing")], [mishap("unscored")], [Story([4.0], partial=True)]])
def test_a_later_run_fails_when_it_lacks_a_result_however_well_it_does(tmp_path, last):
    scored_run(tmp_path, {"m": around(2, 1)}, "old")
    scored_run(tmp_path, {"m": [*around(4, 2, 11), *last]}, "new")
    found = check(tmp_path, "old", "new")
    assert (found["worse"], found["lacking"]) == ([], ["'m' lacks results that 'old' had, on 1 case: case-12."])
    assert not check(tmp_path, "old", "new", "--skip-case", "case-12")["failed"]


def test_a_lost_condition_fails_and_a_new_checkpoint_meets_the_last_one(tmp_path):
    scored_run(tmp_path, {"a": around(2, 1), "b": around(2, 2)}, "both")
    scored_run(tmp_path, {"a": around(2, 1)}, "one")
    assert check(tmp_path, "both", "one")["lacking"] == ["'one' has no condition 'b', which 'both' had."]
    stepped(tmp_path, "so-far", {1: around(1, 1), 2: around(3, 2)})
    stepped(tmp_path, "newest", {3: around(2, 3)})
    found = check(tmp_path, "so-far", "newest")
    assert found["lacking"] == [] and "lower than ckpt-2 in so-far" in found["worse"][0]


def test_a_fall_lists_only_the_losses_that_are_new(tmp_path):
    def loss(kind, top, amount):
        box = Box(0, top, 50, 10)
        return Loss(metric="fidelity", kind=kind, message=f"{kind} at {top}", amount=amount, expected_bbox=box)

    old = [loss("colour", 0, 0.1), loss("shift", 40, 0.02)]
    new = [loss("shift", 40, 0.2), loss("colour", 2, 0.11), loss("colour", 80, 0.1), loss("missing", 0, 0.05)]
    frames = load_run(stepped(tmp_path, "r", {1: [4], 2: [3]}).path)
    scores = frames.evaluation.final_scores
    scores.update({key: scores[key].replace(losses=own) for key, own in zip(list(scores), (old, new), strict=True)})
    found = regressions.find(frames, frames, "trusted_score")
    assert found.fell[0].new_losses == ["shift at 40", "colour at 80", "missing at 0"]
    assert not found.failed and "Too few cases" in found.untested[0]
