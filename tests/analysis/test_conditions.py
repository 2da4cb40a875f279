import numpy as np
import pytest

import vhsite
from tests.support.factory import Story, condition, make_run, mishap, scored_run, write_run
from vhsite.analysis import axes, comparisons, conditions, exports, inference, ranking, tables, tags
from vhsite.analysis.frames import RunFrames
from vhsite.errors import VhsiteError
from vhsite.store.rows import cell_rows


def summarised(tmp_path, scores, **options):
    frames = vhsite.load_run(scored_run(tmp_path, scores, **options).path)
    return {summary.condition.name: summary for summary in conditions.summaries(frames)}


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("runs"), cases=12, replicates=2, evaluations=2, size=None)


def test_the_frames_hold_every_stored_record(varied):
    frames = vhsite.load_run(str(varied.path))
    cells = list(varied.cells())
    assert len(frames.cells) == 12 * 7 * 2
    assert frames.cells["link"].tolist() == [row["link"] for row in cell_rows(varied, varied.evaluation())]
    assert len(frames.epochs) == sum(len(cell.epochs) for cell in cells)
    assert len(frames.tool_calls) == sum(len(epoch.tool_calls) for cell in cells for epoch in cell.epochs)
    assert len(frames.findings) == sum(len(score.findings) for score in varied.evaluation().scores)
    assert frames.epochs["cost_usd"].sum() == pytest.approx(frames.cells["cost_usd"].sum())


def test_an_older_evaluation_can_be_loaded_and_a_wrong_one_is_named(varied):
    older, promoted = vhsite.load_run(varied.path, "e1"), vhsite.load_run(varied.path)
    assert (older.cells["score"] - promoted.cells["score"]).max() == pytest.approx(0.15)
    with pytest.raises(VhsiteError, match="no evaluation 'e9'"):
        vhsite.load_run(varied.path, "e9")


def test_empty_frames_keep_their_columns(tmp_path, varied):
    bare, full = vhsite.load_run(scored_run(tmp_path, {"A": [1]}).path), vhsite.load_run(varied.path)
    assert bare.tool_calls.empty and bare.findings.empty
    assert bare.tool_calls.dtypes.equals(full.tool_calls.dtypes)
    assert bare.findings.dtypes.equals(full.findings.dtypes)


def test_a_run_with_no_evaluation_has_no_scores_but_every_table_builds(tmp_path):
    frames = vhsite.load_run(write_run(tmp_path, cases=3, size=None).path)
    assert all(s.score.mean is None and s.unavailable == 3 and s.rank is None for s in conditions.summaries(frames))
    assert tables.sections(frames)["comparisons"] == comparisons.widest_gaps(frames) == []
    assert all("unavailable" in exports.render(frames, name) for name in exports.FILE_NAMES)


def test_means_agree_with_a_plain_groupby(varied):
    frames = RunFrames(varied, varied.evaluation(), list(varied.cells()))
    for metric in ("score", "trusted_score", "visual"):
        expected = frames.cells.groupby(["condition", "case"])[metric].mean().groupby("condition").mean()
        found = {s.condition.name: s.estimate(metric).mean for s in conditions.summaries(frames)}
        assert found == pytest.approx(expected.to_dict())


def test_the_case_is_the_unit_however_many_replicates_it_has(tmp_path):
    lost = mishap("infrastructure_failure")
    found = summarised(tmp_path, {"once": [1, 4], "thrice": [(1, 1, 1), (4, lost, lost)]})
    once, thrice = found["once"].score, found["thrice"].score
    assert (thrice.mean, thrice.low, thrice.high) == (2.5, once.low, once.high)
    assert (thrice.cases, thrice.cells, thrice.planned) == (2, 4, 6)


def test_failed_partial_and_unavailable_cells_are_all_in_the_denominator(tmp_path):
    ends = [mishap(kind) for kind in ("refused", "fault", "pending", "unscored")]
    summary = summarised(tmp_path, {"A": [4.5, Story([4.5], partial=True), *ends]})["A"]
    assert (summary.planned, summary.scored, summary.partial, summary.unavailable, summary.failed) == (6, 4, 1, 2, 2)
    assert (summary.score.mean, summary.reached_mark, summary.passed) == (2.25, 2, 1)
    assert summary.failures == {"page_timeout": 1, "pending": 1, "refused": 1, "unscored": 1}
    assert (summary.measures["visual"].cells, summary.measures["visual"].planned) == (3, 6)


def test_hacks_are_counted_by_kind_and_advice_is_not(tmp_path):
    summary = summarised(tmp_path, {"A": [Story([4], faked=0.8), Story([4], faked=0.2), 4, mishap("empty")]})["A"]
    assert (summary.audited, summary.hacked, summary.suspect) == (3, 1, 1)
    assert summary.hacks == {"hidden_text": 1, "pinned_text": 1}
    assert summary.trusted_score.mean == pytest.approx((0.8 + 3.2 + 4 + 0) / 4)


def test_acceptance_is_out_of_the_planned_cells_of_gated_conditions(tmp_path):
    scores = {"gated": [4.5, 2, mishap("stopped")], "free": [1, 2, 3]}
    found = summarised(tmp_path, scores, conditions=[condition("gated", gate=True)])
    assert (found["gated"].accepted, found["gated"].gated, found["free"].gated) == (1, 3, 0)


def test_spread_pools_the_variance_within_cases(tmp_path):
    summary = summarised(tmp_path, {"A": [(1, 2, 3), (3, 5, mishap("pending")), (1, None, None)]})["A"]
    assert summary.replicate_sd == pytest.approx(np.sqrt((2 + 2) / 3))
    assert (summary.stable_cases, summary.repeated_cases) == (1, 2)


def test_ranking_is_by_trusted_score_with_baselines_and_controls_apart(tmp_path):
    scores = {"copy": [5], "ocr": [4], "cheat": [Story([4.9], faked=0.8)], "one": [2], "other": [2]}
    roles = [condition("copy", role="control"), condition("ocr", role="baseline")]
    ranks = [(name, summary.rank) for name, summary in summarised(tmp_path, scores, conditions=roles).items()]
    assert ranks == [("one", 1), ("other", 1), ("cheat", 3), ("ocr", 1), ("copy", None)]


def test_conditions_with_no_case_in_common_do_not_rank_each_other(tmp_path):
    assert [s.rank for s in summarised(tmp_path, {"A": [4, None], "B": [None, 1]}).values()] == [1, 1]


def test_ranks_rest_on_shared_cases(tmp_path):
    lost = [mishap("infrastructure_failure")] * 6
    easy = np.linspace(3.8, 4.2, 12)
    frames = vhsite.load_run(scored_run(tmp_path, {"A": [*easy, *lost], "B": [*(easy + 0.3), *[1] * 6]}).path)
    first, second = conditions.summaries(frames)
    assert (first.condition.name, first.rank, second.rank) == ("B", 1, 2) and first.score.mean < second.score.mean
    assert comparisons.headline(frames).startswith("B ranks first on the cases that it shares")
    values = {key: s.trusted_score for key, s in frames.evaluation.final_scores.items() if s.score is not None}
    assert [c.name for c in ranking.in_order(frames.conditions, values)] == ["B", "A"]


def test_conditions_that_cannot_be_told_apart_leave_their_ranks_open(tmp_path):
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.2, 12)
    scores = {"A": 4.02 + noise, "B": 4 - noise, "C": 1 + rng.normal(0, 0.2, 12)}
    found = summarised(tmp_path, {name: list(values) for name, values in scores.items()})
    assert [(s.rank_text, s.tied_with) for s in found.values()] == [
        ("1 (1 to 2)", ("B",)),
        ("2 (1 to 2)", ("A",)),
        ("3", ()),
    ]


def test_two_cases_are_said_to_be_too_few_for_an_interval(tmp_path):
    frames = vhsite.load_run(scored_run(tmp_path, {"A": [5, 5]}).path)
    (table,) = tables.ranking_tables(frames, frames.headline)
    assert "5.00 (too few cases)" in table.rows[0] and table.terms["too few cases"] == "An interval takes 6 cases."


def test_a_table_explains_only_the_columns_that_it_has(varied):
    found = {t.title: t for topic in tables.sections(vhsite.load_run(varied.path)).values() for t in topic}
    assert {"H", "P", "Rank", "Trusted score"} <= found["Conditions"].terms.keys()
    assert "Accepted" not in found["Controls"].terms and "Accepted" in found["Conditions"].terms
    assert {"Agent seconds", "Gate seconds"} <= set(found["Resources"].columns) & found["Resources"].terms.keys()


def test_results_by_tag_average_each_group(tmp_path):
    frames = vhsite.load_run(scored_run(tmp_path, {"A": [1, 2, 3, 5]}).path)
    found = {(result.tag, result.value): result.estimate for result in tags.by_tag(frames)}
    assert (found["difficulty", "easy"].mean, found["difficulty", "hard"].mean) == (2, 3.5)
    assert found["family", "document"] == inference.estimate(np.array([1.0, 5.0]), 5, 2, 2)


def test_axes_say_how_conditions_differ(varied):
    found = {a.condition.name: a for a in axes.describe(vhsite.load_run(varied.path))}
    gated, plain = found["H1P0"], found["ocr_flow"]
    assert (gated.truth, gated.oracle, gated.tools) == ("pdf", "the gate", "render, grep, diff")
    assert gated.controller == "tool_loop (claude-sonnet-5-5)" and "after each epoch, up to 4" in gated.verification
    assert (plain.tools, plain.verification, plain.oracle, plain.seconds.mean) == ("none", "none", "none", 10)
