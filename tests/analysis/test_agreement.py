import json

import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

from tests.support.factory import scored_run
from vhsite.analysis.agreement import interval_over_cases
from vhsite.cli import main

VOTES = "case,better,worse\ncase-1,A,B\ncase-2,A,B\ncase-3,A,B\ncase-4,B,A\n"


@pytest.fixture
def agreement(tmp_path):
    scored_run(tmp_path, {"A": [4, 3, 2, 5], "B": [1, 1, 2, 1]}, "r")

    def ask(votes, *options, code=0):
        (tmp_path / "votes.csv").write_bytes(votes if isinstance(votes, bytes) else votes.encode())
        args = ["agreement", "--run", "r", "--runs-dir", str(tmp_path), str(tmp_path / "votes.csv"), "--json", *options]
        result = CliRunner().invoke(main, args, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else json.loads(result.stdout)

    return ask


def test_a_tie_counts_half_and_the_origin_is_what_was_stated(agreement):
    found = agreement(VOTES)
    trusted = found["metrics"][0]
    assert (trusted["metric"], trusted["agreed"], trusted["tied"], trusted["votes"]) == ("trusted_score", 2, 1, 4)
    assert trusted["low"] < trusted["agreement"] == 2.5 / 4 < trusted["high"]
    assert found["origin"] == "not stated"
    assert agreement(VOTES, "--origin", "a vision model")["origin"] == "a vision model"


@pytest.mark.parametrize(
    "saved",
    [
        VOTES.replace("\n", "\r\n").encode("utf-8-sig"),
        VOTES.replace(",", "\t").encode("utf-16"),
        VOTES.replace(",", "; ").upper(),
        "Votes of March\n\n" + VOTES + ",,\n",
        VOTES.replace("case-3", "case,better,worse\ncase-3"),
    ],
    ids=["excel", "unicode text", "retyped", "titled", "joined"],
)
def test_a_file_as_people_save_it_counts_as_the_clean_one(agreement, saved):
    assert agreement(saved) == agreement(VOTES)


def test_a_vote_on_what_the_run_lacks_is_named_and_left_out(agreement):
    found = agreement(VOTES + "case-9,A,B\n")
    assert found["votes"] == 4 and "line 6" in found["left_out"][0]


@pytest.mark.parametrize(
    ("votes", "cause"),
    [
        ("case,winner,loser\ncase-1,A,B\n", "no column holds the better"),
        (VOTES + "case-1,A,\n", "line 6: 'worse' is empty"),
        (VOTES + "case-1,A,A\n", "both the better and the worse"),
        ("case,better,worse\nother,A,B\n", "no vote is on the pages"),
    ],
)
def test_a_file_that_cannot_be_read_as_votes_is_refused(agreement, votes, cause):
    message = agreement(votes, code=1)
    assert "votes.csv" in message and cause in message


def test_votes_that_repeat_within_a_case_do_not_narrow_the_interval():
    single = [[1.0]] * 160 + [[0.0]] * 40
    assert interval_over_cases(single) == pytest.approx(tuple(binomtest(160, 200).proportion_ci()), abs=0.002)
    assert interval_over_cases([case * 5 for case in single]) == pytest.approx(interval_over_cases(single))


def pooled(tmp_path, *sheets, options=()):
    paths = [tmp_path / str(number) / "votes.csv" for number in range(len(sheets))]
    for path, sheet in zip(paths, sheets, strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_text(sheet)
    args = ["agreement", "--run", "r", "--runs-dir", str(tmp_path), "--json", *map(str, paths), *options]
    return json.loads(CliRunner().invoke(main, args, catch_exceptions=False).stdout)


OTHER = "case,better,worse\ncase-2,A,B\ncase-1,B,A\n"
SIGNED = 'case,better,worse,origin\ncase-{},{},"Blind votes on the site, by {}"\n'


@pytest.mark.parametrize(
    ("sheets", "votes", "repeats"),
    [
        ([VOTES, OTHER], 6, 0),
        ([VOTES, VOTES], 4, 4),
        ([VOTES + VOTES], 4, 4),
        ([VOTES.removesuffix("case-4,B,A\n"), VOTES], 4, 3),
        ([VOTES + "case-1,A,B\n"], 5, 0),
        ([SIGNED.format(1, "A,B", "Ann"), SIGNED.format(1, "A,B", "Bo")], 2, 0),
        ([SIGNED.format(1, "A,B", "Ann"), SIGNED.format(1, "B,A", "Ann")], 1, 1),
    ],
    ids=["two raters", "a copy", "joined to itself", "an earlier save", "a panel", "two names", "a changed mind"],
)
def test_several_files_are_pooled_and_each_vote_counts_once(agreement, tmp_path, sheets, votes, repeats):
    found = pooled(tmp_path, *sheets)
    assert (found["votes"], found["repeats"]) == (votes, repeats)


def test_a_second_rater_is_stored_beside_the_first_and_the_same_votes_only_once(agreement, tmp_path):
    for sheet in (VOTES, OTHER, VOTES):
        pooled(tmp_path, sheet, options=["--save", "--origin", "a designer"])
    stored = [json.loads(path.read_text())["method"] for path in (tmp_path / "_calibration").iterdir()]
    assert sorted(method.split("Votes: ")[1][0] for method in stored) == ["2", "4"]
