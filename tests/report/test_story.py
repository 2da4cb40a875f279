"""The pages about a whole run: the answer and its reasons, comparisons, terms, and tables that stay readable."""

import re
from statistics import fmean

import pytest
from playwright.sync_api import expect

from tests.report.graded import FIDELITIES, GRADED
from tests.report.test_pages import read, texts
from vhsite.report.scales import Axis

expect.set_options(timeout=30_000)
RUN = "runs/graded/index.html"


def test_the_ranking_matrix_and_arrow_keys_follow_the_declared_headline(site):
    page = read(site / RUN)
    assert texts(page, ".ranking th a") == texts(page, ".matrix thead .name") == ["careful", "quick", "weak"]
    assert texts(page, ".ranking .lead") == [f"{fmean(values):.3f}" for values in FIDELITIES.values()]
    assert texts(page, "#figures td:nth-child(2)") == ["2.00", "2.50", "3.00"]
    assert texts(page, ".ranking .level") == ["Cannot be told apart from quick", "Cannot be told apart from careful"]
    assert "paired t test" in page.select_one("#ranking").text
    assert [line.split("?")[0] for line in texts(page, "#figures dd")[:2]] == ["Is it done", "Can it be edited"]
    assert texts(read(site / GRADED), ".steps [href][data-key^=Arrow] span") == ["quick · r1"]
    assert texts(read(site / "index.html"), ".run-card:has([href*=graded]) .standings th")[0] == "careful"


def test_a_part_that_some_pages_lack_shows_how_many_have_it(site):
    assert texts(read(site / RUN), ".profile tbody tr:has(small) :is(th, small)") == ["weak", "5/6"]


def test_the_story_names_the_gaps_the_commonest_faults_and_what_quality_costs(site):
    page = read(site / RUN)
    assert texts(page, ".rivalries p:first-child") == [
        "careful against quick cannot be told apart",
        "quick against weak differs",
    ]
    assert texts(page, ".rivalries .soft")[0].startswith("+0.055 (")
    assert "ahead on 4 of 6 cases. They lie furthest apart in layout (+0.03)." in texts(page, ".rivalries .soft")[0]
    assert texts(page, ".faults article:first-child summary") == ["Missing graphic 6 of 6", "Pinned text 1 of 6"]
    assert texts(page, ".key-list li") == [
        "1 careful 0.725 $0.20",
        "2 quick 0.670 $0.0200",
        "3 weak 0.253 at least $0.0500",
    ]
    assert texts(page, ".field .frontier") == ["1", "2"]


@pytest.mark.parametrize(
    ("low", "high", "ticks", "top"),
    [(0.1, 4.9, "0 2 4", 5), (5, 5, "4", 5), (4.52, 4.96, "4.4 4.6 4.8 5.0", 5), (0, 0, "0.0 0.5", 0.5)],
)
def test_the_axis_of_quality_ends_with_its_scale(low, high, ticks, top):
    axis = Axis.around(low, high, 5)
    assert [label for _, label in axis.ticks()] == ticks.split()
    assert axis.low <= low and axis.high == pytest.approx(top)


def test_doubts_lacking_files_windows_origins_and_settings_are_shown_where_they_apply(site):
    run = site / "runs/graded"
    assert texts(read(run / "index.html"), ".notice summary") == [
        "1 of 24 pages asked for files from fonts.invalid and was drawn without them. 1 cell",
        "Case p3: It may be a retina capture. 1 case",
    ]
    assert "https://fonts.invalid/a.css" in read(run / "cells/p2/quick/r1/index.html").select_one("#unloaded").text
    assert "Window 1000x720 · The source is a long capture." in texts(read(run / "cases/p3/index.html"), ".facts div")
    assert "adopted from week-1" in texts(read(run / "cells/p4/weak/r1/index.html"), "#score .tag")
    method = read(run / "method.html")
    facts = set(texts(method, ".facts div"))
    assert {"Temperature 0.3", "Extra headers X-Team", "Adopted 1 cell from the run week-1, of 1 Mar 2026"} <= facts
    assert "TEAM_SECRET" not in method.text and "t test" in method.select_one("#statistics").text


def test_the_colours_span_the_results_of_whichever_metric_is_shown_and_the_legend_says_so(laptop):
    page, best, worst = laptop, laptop.locator("[href*='p5/careful'] b"), laptop.locator("[href*='p4/weak'] b")
    page.goto(RUN)
    assert re.search(r"0\.200\s+0\.850 · Colours span the range of the results", page.locator(".ramp").inner_text())
    assert (best.get_attribute("class"), worst.get_attribute("class")) == ("h4", "h0")
    page.select_option("[name=metric]", "trusted_score")
    assert re.search(r"2\.00\s+3\.00 ", page.locator(".ramp").inner_text())
    assert (best.get_attribute("class"), worst.get_attribute("class")) == ("h0", "h4")


def test_a_comparison_leads_to_the_cases_where_two_conditions_differ_most_side_by_side(laptop):
    page = laptop
    page.goto(RUN)
    page.get_by_role("link", name="Where they differ most").first.click()
    expect(page.locator("[data-case]").first).to_have_text("p1")
    assert page.locator("[data-gap]").first.inner_text() == "careful leads by 0.300"
    assert "do not show whether careful and quick differ" in page.locator("[data-verdict]").inner_text()
    page.get_by_label("Second leads").check()
    assert set(page.locator("[data-case]").all_inner_texts()[:2]) == {"p2", "p4"}
    shown = page.locator(".duels li").first.locator("img").evaluate_all("images => images.map(image => image.src)")
    page.get_by_role("link", name="Open side by side").first.click()
    page.wait_for_url(re.compile(r"/quick/r1/index.html\?against=careful/r1$"))
    assert page.locator(".sheet img").evaluate_all("images => images.map(image => image.src)") == shown[1:]


def test_the_analysis_explains_its_terms_counts_findings_as_findings_and_saves_its_charts(laptop):
    page = laptop
    page.goto("runs/main/analysis.html")
    assert {"H", "P"} <= set(page.locator("#designs .terms dt").all_text_contents())
    assert "Hacks by kind" not in page.locator("main").inner_text()
    assert {"Cost (USD)", "Agent seconds"} <= set(page.locator("#resources thead th").all_inner_texts())
    for form, start in (("svg", b"<svg"), ("png", b"\x89PNG")):
        with page.expect_download() as saved:
            page.locator(f"#conditions [data-format={form}]").click()
        assert saved.value.suggested_filename == f"main-every-cell-by-condition.{form}"
        assert saved.value.path().read_bytes().startswith(start)


def test_trajectories_are_given_in_the_headline_alone_where_the_second_figure_goes_the_same_way(site):
    titles = texts(read(site / "runs/graded/analysis.html"), "#trajectories .chart h3")
    assert [title.split(",")[0] for title in titles] == ["Gain in fidelity"]


@pytest.mark.parametrize("width", [390, 1280])
def test_a_cut_table_says_so_the_ranking_keeps_its_axis_and_the_simulated_tag_covers_nothing(laptop, width):
    page = laptop
    page.set_viewport_size({"width": width, "height": 720})
    page.goto("runs/dry/index.html")
    axis, plot = page.locator(".axis").bounding_box(), page.locator(".ranking .range").first.bounding_box()
    assert (axis["x"], axis["width"]) == pytest.approx((plot["x"], plot["width"]), abs=1)
    text = page.locator(".top").bounding_box()
    assert page.locator(".stamp").bounding_box()["x"] >= text["x"] + text["width"]
    page.goto("runs/main/method.html")
    page.add_style_tag(content="#conditions table { width: 1500px !important }")
    cue = page.locator("#conditions .more")
    expect(cue).to_have_text("Scroll sideways for more →")
    expect(cue).to_be_visible()
    page.locator("#conditions .scroll").evaluate("s => s.scrollLeft = s.scrollWidth")
    expect(cue).to_have_text("← Scroll back for more")


def test_the_language_switch_is_at_hand_beside_a_linked_prompt_which_it_keeps_in_view(laptop):
    page = laptop
    page.goto("runs/graded/method.html")
    page.get_by_role("link", name="verify", exact=True).click()
    expect(page.get_by_label("中文")).to_be_in_viewport()
    page.get_by_label("中文").check()
    expect(page.locator("#prompt-verify h3")).to_be_in_viewport()
