"""Trajectories, resources and tools: how the results came about."""

import pytest
from scipy.stats import spearmanr

import vhsite
from tests.support.factory import Story, condition, mishap, scored_run
from vhsite.analysis import compare_output, resources, tables, tools, trajectories
from vhsite.store.base import Usage
from vhsite.store.cells import Observation, ToolCall

GATED = [condition("A", gate=True, model="agent", tools=["grep", "diff", "crop"])]
COURSES = [
    Story([1, 3, 2], endings=["timeout", "natural", "timeout"], accepted=[False, False, True]),
    Story([None, 2, 4.5]),
    Story([4.2], accepted=[False]),
    mishap("refused"),
    mishap("running"),
]


def frames_of(tmp_path, stories, **options):
    return vhsite.load_run(scored_run(tmp_path, {"A": stories}, conditions=GATED, **options).path)


def call(name, found=None, result="", error=False, inputs=None, admission="admitted", **arguments):
    seen = Observation(answered_by="ocr", inputs={"page": inputs}, admission=admission) if inputs else None
    return ToolCall(
        number=1, name=name, found=found, result=result, is_error=error, observation=seen, arguments=arguments
    )


def test_first_best_and_final_cover_the_same_cells(tmp_path):
    (course,) = trajectories.summaries(frames_of(tmp_path, COURSES))
    means = course.first.mean, course.best.mean, course.final.mean
    assert means == pytest.approx(((1 + 2 + 4.2) / 4, (3 + 4.5 + 4.2) / 4, (2 + 4.5 + 4.2) / 4))
    assert (course.best.cells, course.best.planned) == (4, 5)
    assert (course.best_epochs, course.ended_below_best) == ({1: 1, 2: 1, 3: 1}, 1)
    assert course.epochs_after_best == pytest.approx(1 / 3)


def test_stopping_early_scores_what_existed_then_and_costs_what_was_spent(tmp_path):
    (course,) = trajectories.summaries(frames_of(tmp_path, COURSES))
    assert [stop.score.mean for stop in course.stopping] == pytest.approx([5.2 / 4, 9.2 / 4, 10.7 / 4])
    assert [stop.cost_usd for stop in course.stopping] == pytest.approx([0.04 / 4, 0.06 / 4, 0.08 / 4])
    assert all(stop.partial for stop in course.stopping)


def test_tokens_that_another_harness_did_not_report_are_unknown_at_every_stop(tmp_path):
    (course,) = trajectories.summaries(frames_of(tmp_path, [Story([1, 2], usage=[Usage(cost_usd=0.5)] * 2)]))
    assert [(stop.cost_usd, stop.processed_input) for stop in course.stopping] == [(0.5, None), (1, None)]


def test_endings_and_disagreements_are_counted_by_epoch(tmp_path):
    (counts,) = trajectories.epoch_counts(frames_of(tmp_path, COURSES))
    assert (counts.epochs, counts.unavailable, counts.endings) == (9, 2, {"natural": 6, "refused": 1, "timeout": 2})
    assert (counts.judged, counts.accepted_but_failed, counts.rejected_but_passed) == (6, 1, 1)


def test_unscored_epochs_give_no_trajectory_but_the_command_that_does(tmp_path):
    frames = frames_of(tmp_path, COURSES, epochs="final")
    assert trajectories.summaries(frames) == []
    assert any("Only final epochs" in table.description for table in tables.trajectory_tables(frames, frames.headline))
    said = compare_output.within(frames, frames.headline, 5, full=True).blocks[-1]
    assert "reevaluate --run synthetic --epochs all" in said


def test_spending_is_by_kind_and_an_unknown_price_is_not_zero(tmp_path):
    priced = Usage(input_tokens=10, cache_write_tokens=20, cache_read_tokens=300, output_tokens=4, cost_usd=0.5)
    cut = priced.replace(input_tokens=30, cost_usd=None, partial=True)
    frames = frames_of(tmp_path, [Story([1], usage=[priced]), Story([2], usage=[cut]), mishap("pending")])
    (used,) = resources.summaries(frames)
    assert used.processed_input == resources.Amount(340, 2, 3, True)
    assert (used.input_tokens.mean, used.cache_read_tokens.mean) == (20, 300)
    assert (used.cost_usd, used.seconds) == (resources.Amount(0.5, 1, 3, False), resources.Amount(10, 2, 3, False))
    assert "≥340 (2/3)" in tables.resource_tables(frames, frames.headline)[0].rows[0]


def test_correlations_are_spearmans_and_called_descriptive(tmp_path):
    scores, costs = [1, 3, 2, 2, 5, 4], [0.1, 0.5, 0.5, 0.2, 0.9, 0.3]
    frames = frames_of(tmp_path, [Story([s], usage=[Usage(cost_usd=c)]) for s, c in zip(scores, costs, strict=True)])
    found = {c.resource: c.rho for c in resources.correlations(frames)}
    assert found["cost_usd"] == pytest.approx(spearmanr(scores, costs).statistic)
    assert found["seconds"] is None
    assert "descriptive" in tables.resource_tables(frames, frames.headline)[1].description


def test_each_tool_rate_has_its_own_denominator(tmp_path):
    first = [
        call("grep", 2, "here", inputs="a", query="x"),
        call("grep", 2, "here", inputs="a", query="x"),
        call("grep", 0, "none", inputs="b", query="x", admission="invalid_no_verdict"),
        call("grep", error=True),
        call("diff", 3),
        call("diff", 1),
    ]
    stories = [
        Story([1, 2, 1.5, 3], calls=[first, [call("diff", 1)], [call("diff", 0)], [call("diff", 1)]]),
        Story([2], calls=[[call("grep", 1, "elsewhere", inputs="a", query="x")]]),
    ]
    frames = frames_of(tmp_path, stories)
    grep, diff, crop = tools.usage(frames)
    assert (grep.calls, grep.per_cell, grep.per_epoch, grep.errors) == (5, 2.5, 1, 1)
    assert (grep.non_empty, grep.searches, grep.admitted, grep.observations) == (3, 4, 3, 4)
    assert (grep.same_result, grep.repeats) == (1, 2)
    assert (diff.improved, diff.followed) == (1, 2)
    assert (crop.tool, crop.calls) == ("crop", 0)
    assert tools.calls_by(frames, "case").loc[("A", "case-1")].to_dict() == {"diff": 5, "grep": 4}
