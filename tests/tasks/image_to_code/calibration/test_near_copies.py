import json

import pytest
from click.testing import CliRunner

from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from vhsite import browser
from vhsite.cli import main
from vhsite.page.page import page_in
from vhsite.primitives.viewport import Viewport
from vhsite.score.matching.faults import PART_OF
from vhsite.source.images import pixels_of
from vhsite.store.base import Box
from vhsite.store.scores import Loss
from vhsite.tasks.image_to_code.calibration.changes import CHANGES, is_unseen, is_visible, near_copy
from vhsite.tasks.image_to_code.calibration.near_copies import Outcome, near_copy_tables

WINDOW = Viewport(480, 300)
HERE, ELSEWHERE = Box(10, 10, 100, 20), Box(10, 200, 100, 20)


def drawn(page):
    return pixels_of(browser.picture(page, WINDOW).png)


def test_every_expected_loss_is_a_kind_that_the_comparison_has():
    assert {loss for change in CHANGES.values() for loss in change.losses} <= set(PART_OF)


@slow
def test_the_pixels_bear_out_every_kind_of_change():
    icon = '<svg width="24" height="24"><rect x="2" y="8" width="20" height="8"/></svg>'
    html = PAGE.replace("</main>", f"{icon}</main>").replace("#dff0d8", "#9c8; width: 200px").replace("M20 55", "M5 35")
    html = html.replace("<main>", '<main style="border-bottom: 2px solid #555">').replace("dusk,", "dusk.")
    html = html.replace("<circle", '<rect width="80" height="80" fill="#036"/><circle')  # a figure with corners
    html = html.replace("</main>", '</main><u style="box-shadow: 0 0 6px #000">Timetable</u>')
    html = html.replace('<rect x="2" y="8" width="20" height="8"/>', '<path d="M2 6l20 6-20 6z"/>')
    html = html.replace("dusk.", "dusk?").replace("charge.", "charge")  # a sign with enough pixels to be missed
    page = page_in(html.replace("border-radius: 8px", "border-radius: 12px"))
    before = drawn(page)

    def is_borne_out(kind):
        copy = near_copy(page, kind, 1, WINDOW)
        after = drawn(copy.page)
        return is_visible(before, after, copy.box) if CHANGES[kind].losses else is_unseen(before, after)

    assert [kind for kind in CHANGES if not is_borne_out(kind)] == []


def test_a_seed_picks_the_same_word_again_and_other_seeds_pick_others():
    page = page_in(PAGE)
    copies = [near_copy(page, "word", seed, WINDOW) for seed in (0, 0, 1, 2, 3)]
    assert copies[0] == copies[1]
    assert len({copy.box for copy in copies}) > 1
    before, after = drawn(page), drawn(copies[0].page)
    assert is_visible(before, after, copies[0].box)
    assert not is_unseen(before, after)
    assert not is_visible(before, after, Box(400, 270, 60, 20))


def test_a_copy_holds_what_scripts_wrote_and_no_script():
    page = page_in("<body><script>document.body.innerHTML += '<p>Gate 4</p>'</script></body>")
    html = near_copy(page, "digit", 0, WINDOW).page.html
    assert b"<p>Gate 7</p>" in html
    assert b"script" not in html
    assert near_copy(page, "no_icon", 0, WINDOW) is None


def test_a_wrong_place_a_wrong_kind_no_loss_and_a_tie_are_all_misses():
    def outcome(kind, fidelity, loss=None, at=HERE, counts=True):
        top = loss and Loss(metric="fidelity", kind=loss, message="", amount=1 - fidelity, expected_bbox=at)
        return Outcome(kind, HERE, counts, fidelity, top)

    outcomes = [
        outcome("word", 0.9, "wrong text"),
        outcome("italic", 0.9, "text style", at=ELSEWHERE),
        outcome("weight", 0.9, "typeface"),
        outcome("lower_case", 1),
        outcome("shadow", 1, counts=False),
        outcome("nothing", 1),
        outcome("hinting", 0.95, "typeface"),
    ]
    figures, kinds, misses = near_copy_tables({"form": outcomes})
    counts = {measure.split(":")[0]: (right, of) for measure, right, of, _ in figures.rows}
    assert [counts[measure] for measure in ("Visible", "Unseen", "Pairs")] == [(1, 4), (1, 2), (6, 8)]
    assert ["A shadow", "shape", 1, 0, 0, 0] in kinds.rows
    assert [row[3] for row in misses.rows] == ["text style", "typeface", "none", "typeface"]


@pytest.fixture
def calibrate(tmp_path):
    """Runs the command on a case without a reference, with the pages of `tmp_path`."""
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/ferry.png").write_bytes((devset() / "ferry/page_snapshot.png").read_bytes())
    folders = ["--devset", tmp_path / "cases", "--pages", tmp_path, "--runs-dir", tmp_path / "runs"]
    return lambda *more: CliRunner().invoke(main, ["calibrate", *map(str, folders), *more], catch_exceptions=False)


def test_a_models_pages_stand_in_for_references(calibrate, tmp_path):
    (tmp_path / "ferry.html").write_text(PAGE)
    stored = json.loads(calibrate("--only", "changes", "--changes", "3", "--seed", "5", "--json").stdout)
    rows = {table["title"]: table["rows"] for table in stored["tables"]}
    assert sum(row[2] for row in rows["Near copies, by kind of change"]) == 3
    assert any(row[2] for row in rows["Near copies"])
    assert "Ceiling" not in rows
    assert "the seed was 5" in stored["method"]


def test_a_folder_without_a_page_for_any_case_is_refused(calibrate, tmp_path):
    result = calibrate()
    assert result.exit_code == 1
    assert f"{tmp_path}: calibration needs reference HTML" in result.stderr
