"""A cell's page in Chromium: why it scored as it did, what it compares, and views that survive a step or a copy."""

import re

import pytest
from playwright.sync_api import expect

from tests.report.graded import GRADED, SIDEBAR
from tests.report.sample import HACKED

expect.set_options(timeout=30_000)
PLACE = "s => [s.scrollLeft, s.scrollTop].map(at => at * 1000 / s.querySelector('img').getBoundingClientRect().width)"


def sources(page):
    return page.locator(".sheet img").evaluate_all("images => images.map(image => image.src)")


def reopened(page):
    """Open the address anew, as a reader who was sent it does."""
    address = page.url
    page.goto("about:blank")
    page.goto(address)


def test_a_cell_opens_with_its_scores_losses_and_pictures_and_a_loss_lights_its_box(laptop):
    page = laptop
    page.goto(GRADED)
    assert page.locator(".scores dt").all_inner_texts() == ["Fidelity", "Trusted score", "Editability"]
    assert page.locator(".scores b").all_inner_texts() == ["0.800", "2.00", "0.900"]
    assert page.locator(".why .pick").all_inner_texts() == ["The sidebar is missing.", "The <b> text is small."]
    expect(page.locator("#loss-2 .patches")).to_be_in_viewport(ratio=1)
    expect(page.locator(".stage")).to_be_in_viewport()
    expect(page.get_by_text("Text recall")).to_be_hidden()
    width = page.locator("#loss-1 .patches").bounding_box()["width"]
    page.get_by_text("The sidebar is missing.").click()
    assert page.locator("#loss-1 .patches").bounding_box()["width"] > 2 * width
    page.evaluate("document.getElementById('compare').scrollIntoView()")
    lit, image = page.locator("svg.source rect.lit"), page.locator(".source img").bounding_box()
    expect(lit).to_be_in_viewport()
    assert (lit.bounding_box()["y"] - image["y"]) * 1000 / image["width"] == pytest.approx(SIDEBAR.y, abs=6)
    assert page.locator("#edited figcaption").all_inner_texts() == ["As it was made", "With more text"]
    page.get_by_text("A longer title runs into the text.").click()
    expect(page.locator("#edited path.lit")).to_be_in_viewport()


def test_evidence_has_colour_chips_one_count_named_extra_text_and_words_that_agree(laptop):
    page = laptop
    page.goto(GRADED)
    page.click("#questions-visual summary")
    assert page.locator("#question-1 p").inner_text() == "No."
    assert page.locator("#question-1 .pick").inner_text() == "Is there a <panel> of #336699?"
    expect(page.locator("#question-1 .swatch")).to_have_css("background-color", "rgb(51, 102, 153)")
    page.click("#measures summary")
    assert "1 of 2 pass" in page.locator("#questions-visual summary").inner_text()
    assert "1 of 2 pass" in page.locator("#measures dl > div", has_text="Visual").inner_text()
    assert page.locator("#text-4 .pick").text_content() == "Invented words"
    assert "clean, with 1 minor finding" in page.locator("#score .flags").inner_text()
    assert "hack" not in page.locator("main").inner_text().lower()
    assert "no landmarks" in page.locator("#advice").text_content()


def test_an_arrow_key_steps_to_the_next_cell_in_the_same_view_even_after_a_click_on_a_mode(laptop):
    page = laptop
    page.goto(GRADED)
    page.evaluate("document.getElementById('compare').scrollIntoView()")
    page.get_by_label("Overlay").click()
    page.locator(".stage").evaluate("s => s.scrollTop = 500")
    top, place = page.locator(".stage").bounding_box()["y"], page.locator(".stage").evaluate(PLACE)
    page.keyboard.press("ArrowRight")
    page.wait_for_url(re.compile(r"/p1/quick/r1/index.html\?mode=overlay&y=\d+$"))
    assert page.locator(".stage").bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.locator(".stage").evaluate(PLACE) == pytest.approx(place, abs=2)
    expect(page.locator("h1")).to_be_in_viewport()


def test_an_earlier_epoch_stands_beside_its_own_scores_and_evidence(page):
    page.goto(GRADED)
    expect(page.locator("#text summary")).to_contain_text("3 of 4 pass")
    page.select_option("[name=epoch]", "1")
    for _ in range(2):
        expect(page.locator("#text summary")).to_contain_text("0 of 4 pass")
        assert page.locator(".scores b").all_inner_texts() == ["0.100", "1.00", "0.900"]
        assert page.locator(".why .pick").first.inner_text() == "The whole page is blank."
        assert sources(page)[1] == page.locator("#epoch-1 .epoch-picture img").evaluate("image => image.src")
        reopened(page)
    page.select_option("[name=epoch]", "")
    expect(page.locator("#text summary")).to_contain_text("3 of 4 pass")


def test_a_copied_address_gives_the_same_view_with_one_chosen_row_that_escape_clears(laptop):
    page, stage = laptop, laptop.locator(".stage")
    page.goto(GRADED + "#text-1")
    page.click("#text-3")
    assert page.locator("#text li").evaluate_all(
        "rows => rows.filter(row => getComputedStyle(row).backgroundColor != 'rgba(0, 0, 0, 0)').map(row => row.id)"
    ) == ["text-3"]
    stage.evaluate("s => s.scrollTop = 0")
    page.wait_for_url(re.compile(r"\?y=0#text-3$"))
    reopened(page)
    expect(page.locator("li.lit")).to_have_id("text-3")
    assert stage.evaluate(PLACE) == [0, 0]
    page.select_option("[name=epoch]", "1")
    expect(page.locator("#text summary")).to_contain_text("0 of 4 pass")
    assert page.locator(".lit").count() == 0 and "#text" not in page.url
    page.click("#text-2")
    reopened(page)
    expect(page.locator("li.lit")).to_have_id("text-2")
    expect(page.locator("#text summary")).to_contain_text("0 of 4 pass")
    page.keyboard.press("Escape")
    assert page.locator(".lit").count() == 0 and "#" not in page.url


def test_side_by_side_at_full_size_has_two_panes_that_pan_together(laptop):
    page = laptop
    page.goto(GRADED + "?zoom=1")
    page.locator(".stage").evaluate("s => s.scrollTo(300, 200)")
    page.wait_for_url(re.compile("x=300&y=200"))
    reopened(page)
    frame = page.locator(".stage").bounding_box()
    for pane in page.locator(".sheet").all():
        box, image = pane.bounding_box(), pane.locator("img").bounding_box()
        assert frame["x"] <= box["x"] and box["x"] + box["width"] <= frame["x"] + frame["width"]
        assert (image["width"], box["x"] - image["x"]) == pytest.approx((1000, 300), abs=1)


def test_the_other_side_can_be_any_condition_replicate_or_epoch_in_every_mode(laptop):
    page, renders = laptop, {}
    for name, path in (("careful/r1/e1", "careful/r1/index.html?epoch=1"), ("weak/r1", "weak/r1/index.html")):
        page.goto(f"runs/graded/cells/p1/{path}")
        renders[name] = sources(page)[1]
    page.goto("runs/graded/cells/p1/quick/r2/index.html")
    renders["quick/r2"] = sources(page)[1]
    page.goto("runs/graded/cells/p1/quick/r1/index.html")
    source, own = sources(page)
    for mode, (name, render) in zip("234", renders.items(), strict=True):
        page.select_option("[name=against]", name)
        page.keyboard.press(mode)
        reopened(page)
        assert f"against={name}" in page.url and sources(page) == [render, own]
    assert page.locator("[data-caption=source]").inner_text().startswith("quick · r2 fidelity 0.500")
    page.locator("[data-caption=source] a").click()
    page.wait_for_url(re.compile(r"/quick/r2/index.html\?against=quick/r1$"))
    assert sources(page) == [own, renders["quick/r2"]]
    page.select_option("[name=against]", "")
    assert sources(page)[0] == source


def test_a_link_to_a_finding_keeps_the_cells_name_in_view_on_a_phone_too(phone):
    phone.goto(HACKED + "#finding-pinned_text-1")
    expect(phone.locator("rect.found.lit")).to_be_in_viewport()
    expect(phone.locator("h1")).to_be_in_viewport(ratio=1)
    assert phone.evaluate("scrollY") > 0
    phone.get_by_title("Next case").tap()
    phone.wait_for_url(re.compile("/case-2/pinned/r1/index.html$"))


def test_the_breadcrumb_returns_to_the_matrix_as_it_was_left(page):
    page.goto("runs/main/index.html?metric=visual&sort=name")
    tile = page.locator(".tile[href*='case-11/H0P1']")
    tile.click()
    page.click("[data-matrix-link]")
    page.wait_for_url(re.compile(r"/runs/main/index.html\?metric=visual&sort=name#matrix$"))
    expect(tile).to_be_in_viewport()
