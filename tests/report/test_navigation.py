"""The address, the matrix's order and the keys agree with what a reader sees, also after Back."""

import re

from playwright.sync_api import expect

from tests.report.graded import GRADED
from tests.report.sample import plain_run
from tests.report.test_interactions import query, shown_cells
from tests.report.test_viewer import sources
from tests.support import factory
from vhsite.report.build import build_site

RUN = "runs/graded/index.html"


def cases(page):
    return page.locator(".matrix tbody .name:visible").all_inner_texts()


def test_after_back_the_page_shows_what_its_address_says(laptop):
    page = laptop
    page.goto(RUN + "?sort=unknown")
    assert query(page) == {}
    page.click(".jumps [href='#matrix']")
    page.select_option("[name=metric]", "trusted_score")
    page.fill("[name=q]", "p2")
    page.go_back()
    expect(page.locator("[name=q]")).to_have_value("")
    assert (query(page), len(cases(page)), page.locator(".tile b").first.inner_text()) == ({}, 6, "0.800")
    page.go_forward()
    expect(page.locator(".tile:visible b").first).to_have_text("2.00")
    page.goto(GRADED)
    page.locator(".film a").first.click()
    page.get_by_label("Overlay").check()
    page.select_option("[name=epoch]", "1")
    page.go_back()
    expect(page.locator(".scores b").first).to_have_text("0.800")
    assert (query(page), page.locator(".viewer").get_attribute("data-mode")) == ({}, "side")


def test_the_matrix_sorts_both_ways_by_the_columns_that_are_shown(laptop):
    for asked, order in {
        "sort=-name": "654321",
        "sort=spread&q=weak": "123456",
        "sort=-mean": "532164",
        "sort=-mean&q=quick": "523461",
    }.items():
        laptop.goto(f"{RUN}?{asked}")
        assert "".join(name[1] for name in cases(laptop)) == order, asked
    laptop.goto(f"{RUN}?sort=spread")
    assert cases(laptop)[:2] == ["p6", "p4"]


def test_a_number_finds_its_case_and_not_a_models_version(watched, tmp_path):
    conditions = [factory.condition("gemini-2"), factory.condition("gpt-5.2")]
    plain_run(tmp_path / "runs", cases=["1", "2", *map(str, range(11, 21))], conditions=conditions)
    build_site(tmp_path / "runs", tmp_path / "site")
    with watched(f"{(tmp_path / 'site').as_uri()}/") as page:
        for words, found in {
            "2": (["2"], 2),
            "case 2": (["2"], 2),
            "5.2 12": (["12"], 1),
            "gem 20": (["20"], 1),
        }.items():
            page.goto(f"runs/plain/index.html?q={words}")
            assert (cases(page), len(shown_cells(page))) == found, words
        page.goto("runs/plain/compare.html")
        assert query(page) == {"first": "gemini-2", "second": "gpt-5.2"}
        page.click("[data-more-cases]")
        page.locator("[data-case]").last.click()
        page.go_back()
        expect(page.locator(".duels li")).to_have_count(12)


def test_the_keys_follow_the_matrix_as_it_was_sorted_and_filtered(laptop):
    page = laptop
    page.goto(RUN + "?sort=-by:careful&q=careful")
    page.locator(".tile:visible").first.click()
    expect(page.locator("h1")).to_have_text("careful on p5")
    assert page.locator(".steps a[href]").all_inner_texts() == ["↓\np1"]
    for key, case in (("j", "p1"), ("j", "p3"), ("k", "p1")):
        page.keyboard.press(key)
        page.wait_for_url(re.compile(f"/{case}/careful/"))
    page.locator(".eyebrow a").last.click()
    page.wait_for_url(re.compile("/cases/p1/"))
    page.keyboard.press("k")
    page.wait_for_url(re.compile("/cases/p5/"))


def test_no_step_or_address_compares_a_page_with_itself(laptop):
    page = laptop
    page.goto(GRADED + "?against=quick/r1")
    before = sources(page)
    page.keyboard.press("ArrowRight")
    page.wait_for_url(re.compile(r"/quick/r1/index.html\?against=careful/r1"))
    assert sources(page) == before[::-1]
    page.goto(GRADED + "?against=careful/r1")
    assert query(page) == {} and len(set(sources(page))) == 2


def test_of_two_replicates_the_comparison_shows_the_first_with_its_own_figure(watched, tmp_path):
    conditions = [factory.condition("A", replicates=2), factory.condition("B")]
    plain_run(tmp_path / "runs", conditions=conditions, story=lambda _, __, replicate: factory.Story([5.0 - replicate]))
    build_site(tmp_path / "runs", tmp_path / "site")
    with watched(f"{(tmp_path / 'site').as_uri()}/") as page:
        page.goto("runs/plain/compare.html")
        assert "mean of 2; the picture is r1, with 4.00" in page.locator(".duels small").all_inner_texts()


def test_on_a_phone_each_step_names_where_it_leads(phone):
    phone.goto("runs/graded/cells/p2/quick/r1/index.html")
    steps = phone.locator(".steps a")
    assert [text.split("\n") for text in steps.all_inner_texts()] == [
        ["←", "careful"],
        ["→", "quick · r2"],
        ["↑", "p1"],
        ["↓", "p3"],
    ]
    assert all(name.bounding_box()["width"] > 10 for name in steps.locator("span").all())
