"""Whose fault each ending is, as the command reports it."""

import json

import pytest

from tests.harness.lab import JUDGED, Lab, counts_up
from tests.support.command import rows
from tests.support.slow import slow
from tests.support.standin import Answer, StandIn


@pytest.fixture
def server():
    with StandIn(counts_up) as server:
        yield server


def lab_of(folder, server, **secrets):
    lab = Lab(folder, **secrets)
    lab.env |= server.environment()
    return lab


def test_a_wrong_key_stops_its_profile_at_once_and_every_row_says_so(tmp_path, server):
    lab = lab_of(tmp_path, server, **{f"c{number}": 1 for number in range(40)})
    lab.env["ANTHROPIC_API_KEY"] = "sk-wrong"
    stopped = lab.vhsite(*lab.start("asker"), "--confirm", "--set", "models.agent.concurrency=3", code=1)
    assert "HTTP 401" in stopped.stderr and "Check the key" in stopped.stderr and len(server.requests) <= 3
    exported = rows(lab.path.parent, "r")
    assert {(row["status"], row["fault"], row["score"]) for row in exported} == {("stopped", "settings", None)}
    assert len(exported) == 40 and all("HTTP 401" in row["reason"] for row in exported)
    assert lab.run.spending().charged_usd == 0


@slow
def test_a_judges_wrong_key_stops_the_evaluation_early(tmp_path, server):
    lab = lab_of(tmp_path, server, **dict.fromkeys("abcdefgh", 1))
    lab.env["ANTHROPIC_API_KEY"] = "sk-wrong"
    stopped = lab.vhsite(*lab.start(), *JUDGED, "--set", "models.judge.concurrency=1", "--confirm", code=1)
    assert "HTTP 401" in stopped.stderr and len(server.requests) == 1 and set(lab.scores().values()) == {None}


@slow
def test_a_judges_outage_fails_the_command_and_resuming_completes_only_what_it_left(tmp_path, server):
    lab = lab_of(tmp_path, server, a=1, b=1, c=1)
    server.inject(None, "529")
    failed = lab.vhsite(*lab.start(), *JUDGED, "--confirm", code=1)
    assert "HTTP 529" in failed.stderr and "--resume" in failed.stderr
    assert sorted(score.partial for score in lab.run.evaluation().scores) == [False, False, True]

    forecast = next(line for line in lab.resume("--estimate-only").stdout.splitlines() if "(evaluation)" in line)
    assert forecast.split()[1:3] == ["1", "1"]  # cells and calls
    lab.resume("--confirm")
    assert all(score.passed for score in lab.run.evaluation().scores) and len(server.requests) == 4
    lab.resume()
    assert len(lab.run.evaluation_ids()) == 2


@slow
def test_a_reply_cut_by_its_time_is_scored_and_its_row_says_so(tmp_path, server):
    lab = lab_of(tmp_path, server, a=1)
    server.responder = lambda seen: Answer("1   ", fault="stall")
    lab.vhsite(*lab.start("asker"), "--confirm", "--set", "limits.seconds=1")
    [row] = rows(lab.path.parent, "r")
    assert (row["status"], row["ended"], row["fault"], row["score"]) == ("truncated", "timeout", "model", 5)
    assert "limits.seconds" in row["reason"] and row["usage_partial"]
    [listed] = json.loads(lab.vhsite("list", "--json").stdout)
    assert listed["cost_at_least"] and "at least $" in lab.vhsite("list").stdout


@slow
def test_an_error_before_any_message_is_free_and_a_broken_stream_stays_charged_on_resume(tmp_path, server):
    lab = lab_of(tmp_path, server, a=1)
    server.inject("early_error", "drop")
    capped = ("--confirm", "--max-cost", "0.15")
    lab.vhsite(*lab.start("asker"), *capped, code=1)
    assert lab.run.spending().charged_usd == 0
    lab.resume(*capped, code=1)
    assert "held for 1 unsettled call" in lab.resume(*capped, code=1).stderr and len(server.requests) == 2


@slow
def test_what_the_provider_broke_off_does_not_use_up_a_cells_own_limit(tmp_path, server):
    lab = lab_of(tmp_path, server, a=3)
    server.responder = lambda seen: Answer("x" * 600, fault="drop") if seen.fault else counts_up(seen)
    server.inject(None, "drop")
    lab.vhsite(*lab.start("asker"), "--confirm", "--set", "limits.cost_usd=0.025", code=1)
    assert lab.cell("a").usage.cost_usd > 0.025
    lab.resume("--confirm")
    assert lab.scores() == {"a": 5}
