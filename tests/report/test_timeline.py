"""An agent's work on a cell's page: its steps, the gate's feedback and what came of it, repairs and components."""

from playwright.sync_api import expect

from tests.report.sample import KEY, plain_run
from tests.report.studies import AGENT, COMPONENT
from tests.report.test_viewer import sources
from tests.support import factory
from vhsite.report.build import build_site


def test_each_step_shows_what_it_did_and_saw_and_the_page_that_it_left(phone):
    phone.goto(AGENT)
    looked, wrote = phone.locator("#epoch-1 .calls > li").all()
    expect(looked).to_contain_text("The title is low.")
    assert [row.locator(".sights").inner_text().strip() for row in (looked, wrote)] == ["It saw", "The page then"]
    assert wrote.locator("img").get_attribute("src") == phone.locator("#epoch-1 .epoch-picture img").get_attribute(
        "src"
    )
    looked.locator("img").tap()
    expect(phone.locator("dialog img")).to_have_js_property("naturalWidth", 320)
    phone.get_by_text("Close", exact=True).tap()
    expect(phone.locator("#epoch-1 .said")).to_have_text("I could not find the <logo>.")
    expect(phone.locator("#epoch-2 .notice")).to_have_text("It is stuck. Two epochs mended nothing.")


def test_each_issue_says_whether_the_next_epoch_mended_it_and_shows_the_place_then(laptop):
    laptop.goto(AGENT)
    fates = laptop.locator("#epoch-1-issues .flag").all_inner_texts()
    assert fates == ["mended", "another fault there", "not mended", "partly mended"]
    expect(laptop.locator("#epoch-1-issues li > p").nth(2)).to_have_text("not mended The logo is missing.")
    assert laptop.locator("#epoch-2-issues .flag").count() == 0
    pictures = [laptop.locator(f"#epoch-{n} .epoch-picture img").get_attribute("src") for n in (1, 2)]
    patches = [
        patch.get_attribute("style") for patch in laptop.locator("#epoch-1-issues li:first-child .patches p").all()
    ]
    assert [url in patch for url, patch in zip([sources(laptop)[0][-25:], *pictures], patches, strict=True)] == [
        True
    ] * 3


def test_the_curve_of_a_repair_rises_from_its_start(laptop):
    laptop.goto(AGENT)
    assert laptop.locator(".curve text").all_text_contents() == ["0.000", "0.425", "0.450"]
    start, first, last = (dot.bounding_box()["y"] for dot in laptop.locator(".curve circle:not(.best)").all())
    assert start > first > last and start - last > 60


def test_a_small_gain_is_a_visible_slope(watched, tmp_path):
    plain_run(tmp_path / "runs", story=lambda *_: factory.Story([3.7, 3.8]))
    with watched(f"{build_site(tmp_path / 'runs', tmp_path / 'site').index.parent.as_uri()}/") as page:
        page.goto(KEY.link("plain"))
        first, last = (dot.bounding_box()["y"] for dot in page.locator(".curve circle:not(.best)").all())
    assert first - last > 25


def test_a_repair_shows_its_start_and_harm_lies_below_zero(laptop):
    page = laptop
    page.goto("runs/repair/index.html")
    assert page.locator(".ranking .lead").all_inner_texts() == ["0.450", "−0.250"]
    assert page.locator(".axis span").all_inner_texts() == ["−0.3", "0", "1"]
    assert "Fidelity of the start" not in page.locator("#separates").inner_text()
    page.goto("runs/repair/cases/page/index.html")
    start = page.get_by_alt_text("The start").evaluate("image => image.src")
    page.goto(AGENT)
    assert "<h1>Broken</h1>" in page.locator("#epoch-1 .diff .removed").text_content()
    page.locator(".film a").first.click()
    expect(page.locator(".sheet.source img")).to_have_js_property("src", start)


def test_a_component_is_shown_as_code_with_its_files_and_no_preview(laptop):
    laptop.goto(COMPONENT + "#artifact")
    expect(laptop.locator(".artifact code .t").first).to_have_text("<h1")
    assert "It uses App.css." in laptop.locator("#artifact").inner_text() and not laptop.locator(".preview").count()
    with laptop.expect_download() as saved:
        laptop.click("[data-save]")
    assert saved.value.suggested_filename == "App.jsx.txt"
