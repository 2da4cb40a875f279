"""Blind votes: cast in Chromium, saved, read by `vhsite agreement`, and shown on the Method page."""

import csv
import json
import re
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
    return [
        image.get_attribute("src").rsplit("/")[-1][:20]
        for image in page.locator(".ballot :is(.left, .right) img").all()
    ]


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
    assert re.fullmatch(r"graded-votes-zoë-z-qa-\w+\.csv", votes.name)
    assert next(csv.reader(votes.open()))[:3] == ["case", "better", "worse"]
    found = json.loads(vhsite("agreement", "--run", "graded", "--runs-dir", runs, votes, "--json").stdout)
    assert (found["votes"], found["left_out"], found["origin"]) == (29, [], 'Blind votes on the site, by Zoë "Z", QA')
    assert (found["metrics"][0]["metric"], found["metrics"][0]["agreed"]) == ("fidelity", 28)


def test_a_tap_enlarges_a_picture_and_only_a_button_votes_which_stays_in_its_place(phone):
    phone.goto(RATE)
    _, right = shown(phone)
    phone.locator(".ballot .left").tap(position={"x": 20, "y": 10})
    phone.locator("dialog").get_by_text("Right").tap()
    expect(phone.locator("dialog img")).to_have_attribute("src", re.compile(right))
    expect(phone.locator("dialog img")).to_have_js_property("width", 1000)
    phone.keyboard.press("ArrowLeft")
    phone.keyboard.press("Escape")
    expect(phone.locator("[data-progress]")).to_have_text(f"0 of {PAIRS} pairs seen")
    button = phone.locator("[data-vote=left]")
    place = button.bounding_box()
    expect(button).to_be_in_viewport(ratio=1)
    phone.add_style_tag(content=".ballot img { height: 20px }")
    button.tap()
    expect(phone.locator("[data-progress]")).to_have_text(f"1 of {PAIRS} pairs seen")
    assert button.bounding_box() == place


def test_a_pair_whose_picture_failed_to_load_takes_no_vote_and_can_be_skipped(watched, host):
    with watched(f"{host}project/", ignored=("Failed to load",)) as page:
        page.route("**/images/**", lambda route: route.abort())
        page.goto(RATE)
        expect(page.locator("[data-unloaded]")).to_be_visible()
        for key in ("ArrowLeft", "ArrowRight", "t"):
            page.keyboard.press(key)
        expect(page.locator("[data-progress]")).to_have_text(f"1 of {PAIRS} pairs seen")
        expect(page.locator("[data-save]")).to_be_disabled()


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
