from itertools import combinations

import numpy as np
import pytest
from scipy import stats as reference

import vhsite
from tests.support.factory import Story, condition, mishap, scored_run, standard_conditions
from vhsite.analysis import comparisons, designs, paired


def frames_of(tmp_path, scores, interval="t", **options):
    return vhsite.load_run(scored_run(tmp_path, scores, **options).path, interval=interval)


def test_a_pair_is_compared_case_by_case(tmp_path):
    (pair,) = comparisons.pairs(frames_of(tmp_path, {"B": [1, 2, 3, 2, 1, 1], "A": [2, 4, 3, 1, 4, 2]}))
    assert (pair.first, pair.second, pair.wins, pair.ties, pair.losses) == ("A", "B", 4, 1, 1)
    expected = reference.ttest_rel([2, 4, 3, 1, 4, 2], [1, 2, 3, 2, 1, 1])
    assert (pair.difference.mean, pair.p_value, pair.finding) == (1, pytest.approx(expected.pvalue), "inconclusive")
    assert (pair.difference.low, pair.difference.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert pair.difference.standard_error == pytest.approx(1 / expected.statistic)
    assert pair.sentence.startswith("These 6 cases do not show whether A and B differ")
    # The usual tables give 18 pairs for 80% power at a standardised difference of 0.707.
    assert pair.cases_needed == 18 and pair.sentence.endswith("would take about 18 cases.")


def test_the_words_are_about_the_mean_as_the_test_is(tmp_path):
    frames = frames_of(tmp_path, {"A": [3.3] * 10 + [2.99] * 14, "B": [3] * 24})
    (pair,) = comparisons.pairs(frames)
    assert (pair.wins, pair.losses, pair.finding) == (10, 14, "difference") and pair.difference.low > 0
    assert comparisons.headline(frames).endswith("It scores higher than B.")
    (cautious,) = comparisons.pairs(vhsite.load_run(frames.run.path, interval="cautious"))
    assert "on average" in cautious.sentence and "of 24" not in cautious.sentence


def test_a_difference_lost_to_the_correction_says_so(tmp_path):
    noise = np.array([0.5, -0.5] * 4)
    scores = {"A": 3.5 + noise, "B": np.full(8, 3.0), "C": 3 + noise[::-1] / 9, "D": 3 + noise / 7}
    frames = frames_of(tmp_path, {name: list(values) for name, values in scores.items()})
    pair = next(pair for pair in comparisons.pairs(frames) if pair.label == "A - B")
    assert pair.difference.low > 0 and pair.p_value < 0.05 < pair.p_corrected
    assert "Taken alone the difference would be significant, but not as one of 6" in pair.sentence


def test_a_large_steady_gap_is_claimed(tmp_path):
    frames = frames_of(tmp_path, {"A": [4, 4.2] * 5, "B": [1, 1.4] * 5})
    (pair,) = comparisons.pairs(frames)
    assert pair.finding == "difference" and pair.p_corrected < 1e-9
    assert pair.sentence.startswith("A scores higher than B over 10 cases (mean difference +2.90")
    assert comparisons.headline(frames).endswith("It scores higher than B.")


def test_the_cautious_interval_does_not_claim_a_small_steady_gap(tmp_path):
    (pair,) = comparisons.pairs(frames_of(tmp_path, {"A": [3.1] * 10, "B": [3] * 10}, "cautious"))
    assert pair.finding == "consistent" and pair.difference.low < 0
    assert pair.p_value == 2 / 1024 and "could still cancel the mean" in pair.sentence


def test_a_gap_that_passes_alone_is_not_claimed_among_many(tmp_path):
    frames = frames_of(tmp_path, {"A": [5] * 6, "B": [2.5] * 6, "C": [0] * 6})
    for pair in comparisons.pairs(frames):
        assert (pair.p_value, pair.p_corrected, pair.finding) == (2 / 64, 6 / 64, "too_few")
        assert "with 3 comparisons it takes at least 7" in pair.sentence


def test_replicates_do_not_stand_in_for_cases(tmp_path):
    (pair,) = comparisons.pairs(frames_of(tmp_path, {"A": [(5,) * 20] * 2, "B": [(0,) * 20] * 2}))
    assert (pair.difference.cases, pair.p_value, pair.finding) == (2, 0.5, "too_few")


def test_a_one_case_run_claims_no_effect(tmp_path):
    totals = {"H0P0": [2.44], "H0P1": [2.62], "H1P0": [4.08], "H1P1": [3.26]}
    frames = frames_of(tmp_path, totals, conditions=standard_conditions())
    results = comparisons.pairs(frames) + designs.effects(frames)
    assert len(results) == 9
    assert all(r.sentence.startswith("Too few cases") and r.difference.low is None for r in results)
    assert [e.difference.mean for e in designs.effects(frames)] == pytest.approx([1.14, -0.32, -1.0])
    assert "4.08 out of 5, on 1 case. There are too few cases to conclude" in comparisons.headline(frames)


def test_gaps_in_the_data_are_in_the_sentence(tmp_path):
    scores = {"A": [4, Story([4], partial=True), mishap("stopped"), 4], "B": [1, 1, 1, None]}
    (pair,) = comparisons.pairs(frames_of(tmp_path, scores))
    assert (pair.difference.cases, pair.difference.cells, pair.difference.planned) == (2, 4, 6)
    assert pair.sentence.endswith("It rests on 4 of 6 cells, 1 of them partial.")


def test_a_condition_with_no_score_is_compared_with_nothing(tmp_path):
    (pair,) = comparisons.pairs(frames_of(tmp_path, {"A": [4, 4], "B": [mishap("pending")] * 2}))
    assert (pair.difference.mean, pair.p_value) == (None, None) and pair.sentence.startswith("No case has a score")


def test_controls_are_never_compared_nor_lead(tmp_path):
    frames = frames_of(
        tmp_path, {"A": [3, 1], "B": [2, 4], "copy": [5, 5]}, conditions=[condition("copy", role="control")]
    )
    assert [(p.first, p.second) for p in comparisons.pairs(frames)] == [("B", "A")]
    assert comparisons.headline(frames).startswith("B has the highest")
    assert [(g.case, g.highest, g.high - g.low) for g in comparisons.widest_gaps(frames)] == [
        ("case-2", "B", 3),
        ("case-1", "A", 1),
    ]


def test_simulated_sentences_say_so(tmp_path):
    frames = frames_of(tmp_path, {"A": [4] * 8, "B": [1] * 8}, simulated=True)
    assert comparisons.pairs(frames)[0].sentence.startswith("Simulated: ")
    assert comparisons.headline(frames).startswith("Simulated: ")


def test_equal_conditions_are_rarely_told_apart(tmp_path):
    frames = frames_of(tmp_path, {"A": [1]})
    rng, ones, claims = np.random.default_rng(0), np.ones(12), 0
    for _ in range(300):
        difficulty = rng.uniform(0, 3, 12)
        sides = [paired.Side(name, difficulty + 2 * rng.beta(0.5, 2, 12), ones, ones, 0 * ones) for name in "ABCD"]
        contrasts = [paired.Contrast(a, b) for a, b in combinations(sides, 2)]
        found = paired.compare(contrasts, "score", frames)
        claims += any(result.finding in ("difference", "consistent") for result in found)
    assert claims / 300 <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 300)


def test_main_effects_and_the_interaction_come_from_the_square(tmp_path):
    base = np.linspace(0.2, 0.8, 24)
    scores = {"H0P0": base, "H0P1": base + 0.2, "H1P0": base + 1, "H1P1": base + 3.2, "no_diff": base + 2}
    frames = frames_of(tmp_path, {name: list(v) for name, v in scores.items()}, conditions=standard_conditions())
    effects = {effect.label: effect for effect in designs.effects(frames)}
    assert {label: e.difference.mean for label, e in effects.items()} == pytest.approx({"H": 2, "P": 1.2, "H x P": 2})
    assert effects["H x P"].sentence.startswith("The effect of H is higher with P than without over 24 cases")
    (ablation,) = designs.ablations(frames)
    assert (ablation.label, ablation.second, ablation.losses) == ("without diff", "H1P1", 24)
    assert ablation.difference.mean == pytest.approx(-1.2)


def test_half_a_square_has_one_effect_and_three_corners_have_none(tmp_path):
    half = frames_of(tmp_path, {"H0P0": [1], "H1P0": [2]}, conditions=standard_conditions(), run_id="half")
    assert [effect.label for effect in designs.effects(half)] == ["H"]
    corners = frames_of(tmp_path, {"H0P0": [1], "H1P0": [2], "H1P1": [3]}, conditions=standard_conditions())
    assert designs.effects(corners) == []


def test_a_factor_is_explained_by_what_its_levels_change(tmp_path):
    scores = {name: [1] for name in ("H0P0", "H0P1", "H1P0", "H1P1")}
    meanings = designs.factor_meanings(frames_of(tmp_path, scores, conditions=standard_conditions()))
    assert "At H=0: no gate, one epoch. At H=1: the gate checks each epoch" in meanings["H"]
    assert meanings["P"].endswith("At P=1: the prompt includes verify.")


def test_a_design_swept_over_models_has_effects_for_each(tmp_path):
    swept = [condition(f"{m}-H{h}", model=m, factors={"H": h}) for m in ("small", "large") for h in (0, 1)]
    frames = frames_of(tmp_path, {c.name: [v] for c, v in zip(swept, (1, 3, 4, 4.5), strict=True)}, conditions=swept)
    assert {e.label: e.difference.mean for e in designs.effects(frames)} == {"H (small)": 2, "H (large)": 0.5}
