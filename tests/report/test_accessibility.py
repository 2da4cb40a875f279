"""Each kind of page passes axe-core in both themes, and fits a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.report.graded import GRADED
from tests.report.sample import CELL, HACKED, TEXT_CELL
from tests.report.studies import AGENT

PAGES = [
    "index.html",
    "runs/main/cases/case-1/index.html",
    CELL,
    HACKED + "?findings=1",
    "runs/main/findings.html",
    "runs/dry/index.html",
    "runs/dry/analysis.html",
    "runs/main/evaluations.html",
    "runs/main/method.html",
    "runs/graded/index.html",
    GRADED,
    "runs/graded/compare.html",
    "runs/graded/rate.html",
    "runs/steps/index.html",
    AGENT,
    "runs/text/index.html",
    TEXT_CELL,
    "runs/broken/index.html",
]


@pytest.fixture(scope="module")
def one_page(watched, host):
    with watched(f"{host}project/") as page:
        yield page


@pytest.mark.parametrize("path", PAGES)
def test_a_page_has_no_serious_violation_and_fits_a_phone(one_page, path):
    page, options = one_page, {"iframes": False, "resultTypes": ["violations"], "preload": False}
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto(path)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    found = Axe().run(page, options=options).response["violations"]
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 800})
    again = {**options, "runOnly": ["color-contrast", "scrollable-region-focusable"]}
    found += page.evaluate("options => axe.run(options)", again)["violations"]
    serious = [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]
    assert serious == []
    assert page.evaluate("[document.documentElement.scrollWidth, window.ran]") == [390, None]


def test_a_chart_that_is_still_to_be_redrawn_does_not_widen_a_narrowed_page(laptop):
    laptop.goto("runs/main/analysis.html")
    laptop.locator(".chart .cartesianlayer").last.wait_for(state="attached")
    laptop.evaluate("() => { window.setTimeout = () => 0; }")
    laptop.set_viewport_size({"width": 390, "height": 800})
    assert laptop.locator(".chart .main-svg").first.bounding_box()["width"] > 390
    assert laptop.evaluate("document.documentElement.scrollWidth") == 390


FOCUS_IS_SEEN = """() => {
    const focused = document.activeElement, { left, right, top, bottom } = focused.getClientRects()[0];
    const middle = (from, to, most) => (Math.max(from, 0) + Math.min(to, most)) / 2;
    const shown = document.elementFromPoint(middle(left, right, innerWidth), middle(top, bottom, innerHeight));
    return focused.contains(shown) || shown?.closest("label")?.contains(focused) || focused.outerHTML.slice(0, 80);
}"""


@pytest.mark.parametrize("path", ["runs/graded/index.html", "runs/graded/cases/p1/index.html", GRADED, CELL])
def test_the_bars_that_stay_in_view_never_cover_the_focus_as_it_goes_back_up_a_page(phone, path):
    phone.goto(path)
    phone.locator("footer a").last.focus()
    for _ in range(60):
        phone.keyboard.press("Shift+Tab")
        if phone.evaluate("document.activeElement.matches('.bar *')"):
            break
        assert phone.evaluate(FOCUS_IS_SEEN) is True


def test_the_preview_moves_nothing_when_it_loads(phone):
    phone.goto(GRADED)
    height = phone.evaluate("document.documentElement.scrollHeight")
    assert phone.locator(".preview iframe").count() == 0
    phone.locator("footer a").last.focus()
    phone.locator(".preview iframe").wait_for()
    assert phone.evaluate("document.documentElement.scrollHeight") == height
