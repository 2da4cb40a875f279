import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

from tests.report.sample import edit
from tests.support.factory import CONTRACT, Story, condition, make_run, mishap, scored_run, write_run
from vhsite.cli import main


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "runs"


def compare(*args, code=0):
    result = CliRunner().invoke(main, ["compare", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def remedy(result):
    return shlex.split(result.stderr.splitlines()[-1])


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_one_run_is_ranked_with_intervals_and_denominators(runs):
    scored_run(runs, {"[b]low": [1, 2, mishap("pending")], "high": [4, 4.5, 3.5]}, "r")
    text = compare("--run", "r").stdout
    assert "high has the highest mean trusted score: 4.00 out of 5, on 3 cases." in text
    assert "4.00 (too few cases)" in text and "[b]low" in text and "2/3" in text
    high, low = json.loads(compare("r", "--json").stdout)["conditions"]
    assert (high["condition"], high["rank"], low["unavailable"], low["score"]["planned"]) == ("high", 1, 1, 3)


def test_the_full_view_has_every_topic(runs):
    make_run(runs, "r", cases=12, size=None)
    titles = {table["title"] for table in json.loads(compare("r", "--full", "--json").stdout)["tables"]}
    assert {"Subscores", "Factor effects", "Ablations", "Trajectories", "Tool use", "Comparison axes"} <= titles


def test_two_runs_are_paired_by_case_name_and_list_the_cells_that_moved_most(runs):
    scored_run(runs, {"A": [1, 2, 3, 4], "gone": [1] * 4}, "old", cases=["w", "x", "y", "z"])
    scored_run(runs, {"A": [1, 3, 2.5, mishap("stopped"), 5]}, "new", cases=["z", "y", "x", "w", "extra"])
    data = json.loads(compare("old", "new", "--json").stdout)
    assert [(move["case"], move["change"]) for move in data["moved"]] == [("z", -3), ("x", 0.5), ("w", None)]
    assert data["comparisons"][0]["difference"]["mean"] == pytest.approx(-2.5 / 3)
    assert len(data["notes"]) == 2 and "gone" in data["notes"][1]
    assert "1 of the 3 that moved" in compare("--run", "old", "--run", "new", "--top", 1).stdout


def test_two_evaluations_under_one_contract_are_compared(runs):
    factory = write_run(runs, "r", cases=2, size=None)
    factory.evaluate()
    factory.evaluate()
    assert "No cell moved." in compare("--run", "r", "--evaluation", "e1", "--evaluation", "e2").stdout


def test_a_change_of_contract_is_shown_only_when_asked_for(runs):
    scored_run(runs, {"A": [1, 2]}, "r", evaluations=2)
    refusal = compare("r:e1", "r:e2", code=1)
    assert "tolerances.position: none -> 11.0" in refusal.stderr
    shown = compare(*remedy(refusal)[2:]).stdout
    assert "the changes are the scorer's" in shown and "-0.15" in shown


def test_runs_under_unlike_contracts_are_refused_with_the_fix(runs, tmp_path):
    elsewhere = tmp_path / "my runs"
    scored_run(elsewhere, {"A": [1]}, "a")
    other = write_run(elsewhere, "b", cases=1, size=None)
    other.evaluate(contract=CONTRACT.replace(truth="ocr", details={"truth_setting": "ocr"}), settings={"truth": "ocr"})
    refusal = compare("a", "b", "--runs-dir", elsewhere, code=1)
    assert refusal.stdout == "" and "truth_setting: none -> ocr" in refusal.stderr
    fix = ["vhsite", "reevaluate", "--run", "b", "--like", "a:e1", "--promote", "--runs-dir", str(elsewhere)]
    assert remedy(refusal) == fix
    compare("a", "b", "--across-contracts", "--runs-dir", elsewhere, code=2)


def test_truth_that_differs_only_in_cases_that_are_not_shared_is_no_obstacle(runs):
    scored_run(runs, {"A": [1]}, "few")
    more = scored_run(runs, {"A": [2, 2]}, "more").evaluation().path
    edit(more / "evaluation.json", lambda record: record["contract"].update(truth="ocr+pdf"))
    edit(more / "evaluation.json", lambda record: record["provenance"]["case-2"].update(truth="ocr"))
    assert json.loads(compare("few", "more", "--json").stdout)["comparisons"][0]["difference"]["mean"] == 1
    rewrite(more / "evaluation.json", '"probes"', "null")
    assert "Their settings agree, but not their cases" in compare("few", "more", code=1).stderr


def test_cases_that_differ_in_source_or_truth_are_refused_with_the_fix(runs):
    scored_run(runs, {"A": [1, 2, 3]}, "a")
    other = scored_run(runs, {"A": [1, 2, 4]}, "b")
    rewrite(other.case_dir("case-1") / "case.json", other.cases["case-1"].sha256, "f" * 64)
    edit(other.evaluation().path / "evaluation.json", lambda record: record["provenance"]["case-2"].update(truth="ocr"))
    refusal = compare("a", "b", code=1)
    assert "'case-1': its source differs and 'case-2': its truth is pdf in one and ocr" in refusal.stderr
    assert json.loads(compare(*remedy(refusal)[2:], "--json").stdout)["comparisons"][0]["difference"]["mean"] == 1


def test_simulated_scores_are_never_compared_with_real_ones(runs):
    scored_run(runs, {"A": [1]}, "real")
    scored_run(runs, {"A": [1]}, "dry", simulated=True)
    assert remedy(compare("real", "dry", code=1))[-1] == "--confirm"
    assert "Conditions (simulated)" in compare("dry").stdout


def test_fail_under_holds_treatments_to_what_is_sure(runs):
    scores = {"A": [4, 4, Story([4], partial=True), mishap("pending")], "floor": [0] * 4}
    scored_run(runs, scores, "r", conditions=[condition("floor", role="baseline")])
    compare("r", "--fail-under", 2)
    failed = compare("r", "--fail-under", 2.01, "--json", code=1)
    assert json.loads(failed.stdout)["fail_under"]["below"] == {"A": 2} and "A (2.000)" in failed.stderr


def test_a_skipped_case_does_not_count_against_the_mark(runs):
    scored_run(runs, {"A": [4, 4]}, "old")
    scored_run(runs, {"A": [4, 0]}, "new")
    compare("old", "new", "--fail-under", 3, code=1)
    compare("old", "new", "--fail-under", 3, "--skip-case", "case-2")


@pytest.mark.parametrize(
    "args",
    [[], ["r", "r", "r"], ["r", "--metric", "nope"], ["r", "--skip-case", "x"], ["r", "--fail-under", "nan"]],
)
def test_wrong_usage_exits_2(runs, args):
    scored_run(runs, {"A": [1]}, "r")
    compare(*args, code=2)


def test_a_run_with_no_evaluation_names_the_command_that_makes_one(runs):
    write_run(runs, "r", cases=1, size=None)
    assert "vhsite reevaluate --run r" in compare("r", code=1).stderr


def test_the_answer_comes_first_and_forty_conditions_fit_one_screen(runs):
    rng = np.random.default_rng(0)
    scored_run(runs, {f"m{n}": list(rng.uniform(0, 1, 8) + n / 10) for n in range(40)}, "r")
    lines = compare("r").stdout.splitlines()
    assert "has the highest mean trusted score" in lines[2] and len(lines) <= 45
    assert (
        sum(" differs" in line or "told apart" in line for line in compare("r", "--pairs").stdout.splitlines()) >= 780
    )


def test_the_cautious_interval_is_wider_and_is_named(runs):
    scored_run(runs, {"A": [3, 3.1, 2.9, 3.2, 2.8, 3]}, "r")
    usual, cautious = (json.loads(compare("r", "--json", "--interval", name).stdout) for name in ("t", "cautious"))
    assert (usual["interval"], cautious["interval"]) == ("t", "cautious")
    assert cautious["conditions"][0]["score"]["low"] < 2.5 < 2.8 < usual["conditions"][0]["score"]["low"]


def test_unlike_machines_get_a_note(runs):
    for name, browser in (("a", "Chromium 150"), ("b", "Chromium 156")):
        record = scored_run(runs, {"A": [1]}, name).evaluation().path / "evaluation.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"environment": {"browser": browser}}))
    assert "browser: Chromium 150 -> Chromium 156" in compare("a", "b").stdout


def test_a_broken_seal_is_warned_of(runs):
    run = scored_run(runs, {"A": [1.25]}, "r")
    assert compare("r").stderr == ""
    rewrite(run.evaluation().path / "scores.jsonl", "1.25", "4.75")
    assert "The seal is broken" in compare("r", "--json").stderr
