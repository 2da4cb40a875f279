"""A run's page says one thing, in one name, to a reader who cannot run anything."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.report.graded import graded_run
from tests.report.sample import plain_run, vhsite
from tests.report.test_pages import read, texts
from tests.support import factory
from vhsite.report.formats import fact

RUN = "runs/graded/index.html"
ADVICE = re.compile(r"(?<![\w-])--[a-z]|vhsite (reevaluate|verify|setup|build|run)")


def test_the_ranking_has_one_figure_and_the_others_are_one_step_away(laptop):
    page = laptop
    page.goto("runs/steps/index.html")
    heads = [head.text_content().strip() for head in page.locator(".ranking thead .n").all()]
    assert heads == ["Trusted score", "95% interval", "Not clean", "Scored"]
    expect(page.locator(".signature")).to_be_in_viewport()
    assert "Closeness" not in page.locator("#ranking").inner_text()
    page.get_by_text("Other figures").click()
    assert page.locator("#figures thead th").all_inner_texts() == ["Condition", "Closeness", "Passed"]
    page.goto(RUN)
    menu = page.locator("[name=metric]")
    assert menu.locator("option").all_inner_texts() == ["Fidelity", "Trusted score", "Editability", "More…"]
    menu.select_option("more")
    menu.select_option("fidelity_layout")
    page.reload()
    expect(page.locator(".tile b").first).to_have_text("0.400")


def test_a_second_figure_stands_beside_it_only_when_it_gives_another_order(site):
    page = read(site / RUN)
    assert texts(page, ".ranking thead .n")[:3] == ["Fidelity", "95% interval", "Trusted score"]
    assert "because it puts weak above quick" in texts(page, "#ranking > .note")[0]


def test_the_method_gives_a_sentence_to_paste_and_the_summary_the_same_figures(page, site):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(RUN)
    signature = page.locator(".signature").inner_text()
    page.get_by_text("A sentence for a paper").click()
    page.get_by_text("Copy the sentence").click()
    expect(page.locator(".toast")).to_have_text("Copied")
    best = next(csv.DictReader((site / "runs/graded/downloads/summary.csv").open()))
    mean, low, high = (f"{float(best[name]):.3f}" for name in ("fidelity", "low", "high"))
    assert (best["condition"], mean, best["not_clean"], best["signature"]) == ("careful", "0.725", "0", signature)
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.endswith(f", as scored by vhsite ({signature}).")
    assert copied.startswith(
        "Mean fidelity, out of 1, was 0.725 for careful "
        f"(95% interval {low} to {high}; 6 cases; 0 of 6 pages not clean), 0.670 for quick ("
    )


def test_readers_get_the_fact_and_the_terminal_gets_the_advice(watched, tmp_path):
    graded_run(tmp_path / "runs")
    plain_run(tmp_path / "runs", "final", story=lambda *_: factory.Story([1.0, 2.0]), epochs="final")
    shutil.copytree(Path(__file__).parents[1] / "store/formats/v1", tmp_path / "runs/v1")
    said = vhsite("build", "--runs-dir", tmp_path / "runs", "--out", tmp_path / "site").stderr
    for advice in ("Use --fetch-assets.", "use --scale 2.", "--run final --epochs all", "--run v1 --promote"):
        assert advice in said
    for path in (tmp_path / "site").rglob("*.html"):
        prose = [text for text in read(path).main.find_all(string=ADVICE) if not text.find_parent(["pre", "script"])]
        assert prose == [] or path.name == "rate.html", path
    with watched(f"{(tmp_path / 'site').as_uri()}/") as page:
        page.goto(RUN)
        expect(page.locator(".notice").first).to_contain_text("asked for files from fonts.invalid")


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        (
            "It needs a.js, which vhsite lacks. Use --fetch-assets --asset-host a.io.",
            "It needs a.js, which vhsite lacks.",
        ),
        ("With vhsite setup, the page would get its files from the kit.", ""),
        ("It is odd. If so, use --scale 1.5. It stays.", "It is odd. It stays."),
        ("It needs 'clip'. In the vhsite checkout, run: pip install '.[clip]' So.", "It needs 'clip'. So."),
        ("No font for Tamil (run: vhsite setup).", "No font for Tamil."),
        ("To the left it is blank. The script set --gap to 0.", "To the left it is blank. The script set --gap to 0."),
    ],
)
def test_only_advice_is_taken_out_of_a_stored_reason(stored, shown):
    assert fact(stored) == shown


@pytest.mark.parametrize("name", ["index", "analysis", "findings", "evaluations"])
def test_on_a_phone_no_table_hides_a_figure_or_a_name(phone, name):
    phone.goto(f"runs/main/{name}.html")
    phone.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    phone.wait_for_function(
        "() => [...document.querySelectorAll('.scroll')].every(s => s.scrollWidth <= s.clientWidth + 1)"
    )
    if name == "analysis":
        row = phone.locator("#comparisons tbody tr").first
        assert row.locator("td").evaluate_all("all => all.map(td => td.dataset.label)")[:2] == ["Second", "Difference"]


def test_the_analysis_says_what_its_counts_are_and_links_its_data(laptop):
    page = laptop
    page.goto("runs/main/analysis.html")
    said = page.locator("main").inner_text()
    assert re.search(r"epoch \d \(\d+ cells?\)", said) and "Calls per cell" in said and "Calls." not in said
    page.wait_for_function("() => document.querySelector('#trajectories [role=img]').data")
    assert page.locator("#trajectories [role=img]").evaluate("chart => chart.data.map(line => line.y[0])") == [0] * 3
    with page.expect_download() as saved:
        page.get_by_role("link", name="epochs.csv").click(modifiers=["Alt"])
    assert {"case", "epoch", "trusted_score"} <= set(next(csv.reader(saved.value.path().open())))


def test_a_task_of_text_has_no_vote_tab_and_one_name_for_its_score(laptop):
    for name in ("index", "analysis", "compare", "evaluations", "cells/case-1/lines/r1/index"):
        laptop.goto(f"runs/text/{name}.html")
        assert "Vote" not in laptop.locator(".tabs").inner_text()
        assert "trusted" not in laptop.locator("main").inner_text().lower()


def test_a_title_keeps_its_route_and_a_case_that_a_condition_lacks_is_not_covered(watched, site, tmp_path):
    assert texts(read(site / "runs/steps/index.html"), "h1") == ["Calls to /v1/orders"]
    plain_run(
        tmp_path / "runs", cases=2, story=lambda case, one, _: None if case and one.id == "B" else factory.Story([1])
    )
    vhsite("build", "--runs-dir", tmp_path / "runs", "--out", tmp_path / "site")
    with watched(f"{(tmp_path / 'site').as_uri()}/") as page:
        page.goto("runs/plain/index.html")
        expect(page.locator(".absent")).to_have_text("not covered")


def test_checkpoints_are_a_curve_and_an_added_metric_is_on_the_front_page(laptop):
    page = laptop
    page.goto("runs/steps/index.html")
    dots = [dot.bounding_box() for dot in page.locator("#steps circle").all()]
    assert [dot["x"] for dot in dots] == sorted(dot["x"] for dot in dots)
    assert sorted(range(4), key=lambda at: dots[at]["y"]) == [2, 3, 1, 0]
    assert page.locator("#steps .whisker").count() == 4
    assert page.locator(".rivalries li").first.inner_text().startswith("step-2000 against step-1000")
    expect(page.locator("#added td").first).to_have_text("40.00")
    page.goto("index.html")
    assert page.locator(".run-card:has([href*=steps]) .standings th").first.inner_text() == "step-1000"
