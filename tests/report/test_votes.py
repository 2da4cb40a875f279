"""Blind votes: cast in Chromium, saved, read by `vhsite agreement`, and shown on the Method page."""

import csv
import json
import shutil

from playwright.sync_api import expect

from tests.report.graded import CASES, FIDELITIES
from tests.report.sample import vhsite
from tests.report.test_pages import read, texts
from vhsite.report.build import build_site
from vhsite.store.reader import Run

expect.set_options(timeout=30_000)
RATE = "runs/graded/rate.html"
PAIRS = 30
"""Six cases, each with four pages, of which two are replicates of one condition."""


def fidelity_by_picture(runs):
    run = Run(runs / "graded")
    return {
        cell.final.artifact.pictures[0].sha256[:20]: FIDELITIES[cell.key.condition][CASES.index(cell.key.case)]
        for cell in run.cells()
    }


def shown(page):
    """The hashes of the left and the right picture, once all have loaded."""
    for image in page.locator(".ballot img").all():
        expect(image).to_have_js_property("complete", True)
    return [image.get_attribute("src").rsplit("/")[-1][:20] for image in page.locator("[data-vote] img").all()]


def test_votes_are_cast_blind_kept_saved_and_read_by_the_agreement_command(page, runs, tmp_path):
    values, sides = fidelity_by_picture(runs), set()
    page.goto(RATE)
    assert not any(name in page.locator("body").inner_text() for name in FIDELITIES)
    for number in range(PAIRS):
        left, right = shown(page)
        if number == 3:
            page.keyboard.press("ArrowLeft")
            page.keyboard.press("u")
            page.reload()
            assert shown(page) == [left, right]
        sides.add(values[left] > values[right])
        better, worse = ("ArrowLeft", "ArrowRight") if values[left] > values[right] else ("ArrowRight", "ArrowLeft")
        page.keyboard.press({0: "t", 1: worse}.get(number, better))
        expect(page.locator("[data-progress]")).to_have_text(f"{number + 1} of {PAIRS} pairs seen")
    assert sides == {True, False}
    expect(page.locator("[data-done]")).to_be_visible()
    page.fill("[data-rater]", 'Zoë "Z", QA')
    with page.expect_download() as saved:
        page.click("[data-save]")
    votes = tmp_path / saved.value.suggested_filename
    saved.value.save_as(votes)
    assert votes.name == "graded-votes.csv" and next(csv.reader(votes.open()))[:3] == ["case", "better", "worse"]
    found = json.loads(vhsite("agreement", "--run", "graded", "--runs-dir", runs, votes, "--json").stdout)
    assert (found["votes"], found["left_out"], found["origin"]) == (29, [], 'Blind votes on the site, by Zoë "Z", QA')
    assert (found["metrics"][0]["metric"], found["metrics"][0]["agreed"]) == ("fidelity", 28)


def test_a_tap_on_a_picture_or_a_button_votes(phone):
    phone.goto(RATE)
    for number, target in enumerate(("figure[data-vote=right]", "button[data-vote=left]"), 1):
        shown(phone)
        phone.locator(target).tap(position={"x": 20, "y": 20})
        expect(phone.locator("[data-progress]")).to_have_text(f"{number} of {PAIRS} pairs seen")


def test_stored_agreement_is_on_the_method_page_of_its_own_run_alone(runs, tmp_path):
    for name in ("tall", "other"):
        shutil.copytree(runs / "tall", tmp_path / "runs" / name)
    (tmp_path / "votes.csv").write_text("case,better,worse,origin\npage,A,B,two designers\n")
    vhsite("agreement", "--run", "tall", "--runs-dir", tmp_path / "runs", tmp_path / "votes.csv", "--save")
    build_site(tmp_path / "runs", tmp_path / "site")
    own, other = (read(tmp_path / "site/runs" / name / "method.html") for name in ("tall", "other"))
    assert "two designers" in own.select_one("#agreement").text
    assert texts(own, "#agreement tbody tr")[0].startswith("Trusted score trusted_score 50.0%")
    assert "two designers" not in other.text
