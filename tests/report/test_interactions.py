"""Every control and deep link, in Chromium, from file:// and under a prefix."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.report.sample import CELL, HACKED, TALL
from vhsite.store.reader import Run
from vhsite.store.rows import cell_rows

expect.set_options(timeout=30_000)
RUN = "runs/main/index.html"


def query(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}


def shown_cells(page):
    script = "all => all.filter(t => t.checkVisibility({visibilityProperty: true})).map(t => t.getAttribute('href'))"
    return [f"runs/main/{link}" for link in page.locator(".tile").evaluate_all(script)]


@pytest.fixture(scope="module")
def rows(runs):
    run = Run(runs / "main")
    return cell_rows(run, run.evaluation())


def test_the_matrix_switches_metric_and_sorts_and_the_url_restores_both(page, rows):
    page.goto(RUN)
    pinned = page.locator(".tile[href*='case-1/pinned'] b")
    assert pinned.inner_text() == "0.00"
    page.select_option("[name=metric]", "more")
    assert (pinned.inner_text(), pinned.get_attribute("class")) == ("3.85", "h3")
    page.get_by_role("button", name="H0P0").click()
    column = [row for row in rows if row["condition"] == "H0P0"]
    wanted = [row["case"] for row in sorted(column, key=lambda row: 1 if row["score"] is None else -row["score"])]
    assert page.locator(".matrix tbody .name").all_inner_texts() == wanted
    assert query(page) == {"metric": "score", "sort": "-by:H0P0"}
    page.goto(page.url)
    assert page.locator(".matrix tbody .name").all_inner_texts() == wanted
    assert pinned.inner_text() == "3.85"
    page.select_option("[name=sort]", "name")
    assert page.locator(".matrix tbody .name").all_inner_texts() == [f"case-{n}" for n in range(1, 13)]


def test_the_matrix_filters_and_searches_and_keeps_its_headers_in_view(page, rows):
    page.goto(RUN + "?show=hacked&metric=unknown")
    assert shown_cells(page) == [row["link"] for row in rows if row["verdict"] == "hacked"]
    page.select_option("[name=show]", "")
    page.locator(".matrix tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator(".matrix thead th").nth(1)).to_be_in_viewport()
    page.select_option("[name=tag]", "family:slide")
    page.fill("[name=q]", "OCR hard")
    assert shown_cells(page) == [f"runs/main/cells/case-{n}/ocr_flow/r1/index.html" for n in (6, 12)]
    assert page.locator("[data-matrix-count]").inner_text() == "2 of 84 cells"
    page.check("[name=compact]")
    assert page.locator(".matrix img:visible").count() == 0
    assert query(page) == {"tag": "family:slide", "q": "OCR hard", "compact": "1"}


def test_the_viewer_keeps_one_scale_and_its_place_through_every_mode_and_to_the_next_cell(page):
    place = "s => s.scrollTop * 1000 / s.querySelector('img').getBoundingClientRect().width"
    page.goto(TALL)
    stage, images = page.locator(".stage"), page.locator(".sheet img")
    left, right = (image.bounding_box() for image in images.all())
    assert (left["y"], left["width"]) == (right["y"], right["width"]) and right["x"] > left["x"] + left["width"]
    stage.evaluate("s => s.scrollTop = 1500 * s.querySelector('img').getBoundingClientRect().width / 1000")
    for key, mode, style, value in (
        ("2", "slider", "clip-path", "inset(0px 0px 0px 50%)"),
        ("3", "overlay", "opacity", "0.5"),
        ("4", "difference", "mix-blend-mode", "difference"),
    ):
        page.keyboard.press(key)
        expect(page.locator(".sheet.render")).to_have_css(style, value)
        assert images.first.bounding_box() == images.last.bounding_box()
        assert stage.evaluate(place) == pytest.approx(1500, abs=4)
        assert query(page)["mode"] == mode
    page.keyboard.press("ArrowRight")
    page.wait_for_url(re.compile("/page/B/r1/"))
    assert page.locator(".viewer").get_attribute("data-mode") == "difference"
    assert stage.evaluate(place) == pytest.approx(1500, abs=4)
    page.get_by_label("Slider").check()
    page.get_by_label("Full size").check()
    box = page.locator(".sheets").bounding_box()
    assert box["width"] == 1000
    page.mouse.click(box["x"] + 200, stage.bounding_box()["y"] + 50)
    expect(page.locator(".sheet.render")).to_have_css("clip-path", "inset(0px 0px 0px 20%)")
    page.wait_for_url(re.compile("mix=20"))


def test_layers_show_boxes_and_a_row_lights_its_own(page):
    page.goto(HACKED)
    assert page.locator("rect:visible").count() == 0
    for name, count in (("expected", 3), ("actual", 5), ("findings", 6)):
        page.check(f"[name={name}]")
        assert page.locator("rect:visible").count() == count
    page.click("#text summary")
    page.get_by_role("link", name="Due <today>").click()
    image, lit = page.locator(".render img").bounding_box(), page.locator("rect.actual.lit").bounding_box()
    outline = 2.5
    inside = lit["x"] - image["x"] + outline, lit["y"] - image["y"] + outline, lit["width"] - 2 * outline
    assert inside == pytest.approx((22, 90, 120), abs=1)
    assert page.url.endswith("?expected=1&actual=1&findings=1#text-2")
    page.locator("svg.source rect.expected").nth(1).click()
    assert page.locator("li.lit").get_attribute("id") == "text-3"


def test_a_finding_is_found_by_its_filters_and_its_link_lights_it(page, rows):
    page.goto("runs/main/findings.html?condition=pinned")
    page.select_option("[name=severity]", "critical")
    page.select_option("[name=kind]", "pinned_text")
    assert page.locator(".cards li:visible").count() == page.locator(".cards li:visible img").count() == 12
    page.get_by_role("link", name="pinned on case-1", exact=True).click()
    page.wait_for_url(re.compile(f"{HACKED}#finding-pinned_text-1$"))
    expect(page.locator("rect.found.lit")).to_be_in_viewport()
    page.keyboard.press("j")
    page.wait_for_url(re.compile("/case-2/pinned/r1/index.html$"))


def test_epochs_and_tool_calls_open_from_their_links_which_copy_themselves(page, base):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(CELL + "#epoch-2-call-1")
    expect(page.locator("#epoch-2-call-1 .facts")).to_be_in_viewport()
    page.locator("#epoch-2 + .copy").click()
    expect(page.locator(".toast")).to_have_text("Link copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"{base}{CELL}#epoch-2"
    assert page.locator("#epoch-2 .diff .added").text_content() == "<p>Epoch 2</p>"
    page.locator("#epoch-2 [data-compare]").click()
    assert page.locator(".render img").get_attribute("src") == page.locator(
        "#epoch-2 .epoch-picture img"
    ).get_attribute("src")
    page.locator(".film a").first.click()
    expect(page.locator("#epoch-1 .feedback")).to_have_text("Move 'Total' up by <30> px.")
    page.locator(".artifact").scroll_into_view_if_needed()
    page.select_option("[name=code]", "1")
    expect(page.frame_locator("iframe").locator("p")).to_have_text("Epoch 1")
    assert page.locator(".artifact code .t").nth(2).inner_text() == "<h1"
    with page.expect_download() as saved:
        page.click("[data-save]")
    assert saved.value.suggested_filename == "code.html.txt" and "<p>Epoch 1</p>" in saved.value.path().read_text()


def test_a_case_scrolls_its_pictures_together_at_one_scale(page):
    page.goto("runs/tall/cases/page/index.html?size=small")
    widths = {round(image.bounding_box()["width"]) for image in page.locator(".window img").all()}
    assert len(widths) == 1 and widths.pop() < 260
    page.locator(".window").first.evaluate("w => w.scrollTop = 300")
    expect(page.locator(".window").last).to_have_js_property("scrollTop", 300)


def test_the_language_switch_changes_every_prompt_or_none_and_the_theme_lasts(page):
    page.goto("runs/main/method.html")
    page.get_by_label("中文").check()
    assert page.locator(".prompt h4:visible").all_inner_texts() == ["基础", "验证"]
    page.get_by_label("English").check()
    page.get_by_label("Raw source").check()
    assert page.locator(".raw:visible").last.inner_text() == "# Verify\nCheck your <work>."
    page.click("[data-theme-switch]")
    page.goto("runs/dry/method.html?lang=zh")
    assert page.locator(".prompt h4:visible").all_inner_texts() == ["Base", "Verify"]
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 23, 27)")


def test_every_chart_is_drawn_and_a_dot_opens_its_cell(page):
    page.goto("runs/main/analysis.html")
    assert page.locator(".chart").count() == 7
    expect(page.locator(".chart .cartesianlayer")).to_have_count(7)
    page.locator("#conditions .point").nth(1).click(force=True)
    page.wait_for_url(re.compile("/runs/main/cells/"))


def test_the_matrix_and_a_cell_read_with_javascript_off(watched, base, rows):
    with watched(base, java_script_enabled=False) as page:
        page.goto("index.html")
        page.locator("a[href='runs/main/index.html']").click()
        page.wait_for_url(base + RUN)
        wanted = {row["link"]: "–" if row["trusted_score"] is None else f"{row['trusted_score']:.2f}" for row in rows}
        assert dict(zip(shown_cells(page), page.locator(".tile b:visible").all_inner_texts(), strict=True)) == wanted
        assert page.locator(".controls:visible").count() == 0
        page.locator(".tile[href*='case-2/H1P0']").click()
        page.wait_for_url(base + CELL)
        assert page.locator(".sheet img:visible").count() == 2
        assert "<p>Epoch 4</p>" in page.locator(".artifact code").inner_text()
