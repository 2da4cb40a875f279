"""A loss's two patches: what they frame, and what a browser then shows of them."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from tests.report.graded import GRADED, SIZE, graded_run
from tests.report.test_pages import read, texts
from vhsite.report.build import build_site
from vhsite.report.pages.outcome import loss_rows
from vhsite.report.patches import BESIDE, STACKED, Sides
from vhsite.report.scales import Scale
from vhsite.report.site import PublishedImage
from vhsite.store.base import Box
from vhsite.store.scores import NOT_PASSED, Evidence, Loss

RUN = "runs/graded/index.html"
SIDES = Sides(PublishedImage("s", "s", 1000, 2400, "", True), PublishedImage("p", "p", 1200, 900, "", True))
DOT, MOVED = Box(700, 1900, 4, 4), Box(300, 1500, 4, 4)
RED, GREEN = (255, 0, 0), (0, 255, 0)


def test_any_two_boxes_lie_within_their_patches_at_one_scale():
    rng = np.random.default_rng(0)
    for _ in range(300):
        boxes = [Box(*rng.uniform(-50, 2500, 2), *(rng.integers(0, 40, 2) ** 2)) for _ in range(2)]
        pair = SIDES.patches(*boxes, rng.choice(["misplaced text", "text size"]))
        width, height = STACKED if pair.stacked else BESIDE
        scale = pair.source.picture.width / 1000
        assert pair.page.picture.width / 1200 == pytest.approx(scale)
        for (_, picture, outline, _), box in zip(pair[:2], boxes, strict=True):
            assert (outline.x - picture.x, outline.y - picture.y) == pytest.approx((box.x * scale, box.y * scale))
            assert 1 < outline.x <= outline.right < width - 1 and 1 < outline.y <= outline.bottom < height - 1


def test_a_move_and_a_thing_that_one_side_lacks_show_the_same_place_twice():
    here, there, low = Box(400, 300, 80, 20), Box(460, 340, 80, 20), Box(400, 2000, 80, 20)
    for boxes, kind, states in [
        ((here, there), "misplaced text", ("", "")),
        ((here, None), "missing text", ("", "lacking")),
        ((None, here), "invented text", ("lacking", "")),
        ((low, None), "missing text", ("", "beyond")),
    ]:
        source, page, _ = SIDES.patches(*boxes, kind)
        assert (source.picture[:2], source.state, page.state) == (page.picture[:2], *states)
    assert SIDES.patches(None, None) is None


@pytest.fixture(scope="module")
def dotted(tmp_path_factory):
    """A site whose one loss is a dot of 4 px, red in the source and green elsewhere on a page stored at half size."""
    folder = tmp_path_factory.mktemp("dotted")
    run = graded_run(folder / "runs")
    loss = Loss(metric="fidelity", kind="graphic colour", message="The dot is green.", amount=0.2)
    changes = {"losses": [loss.replace(expected_bbox=DOT, actual_bbox=MOVED)], "notes": [f"{NOT_PASSED}, for a dot."]}
    evaluation = run.evaluation()
    lines = [score.replace(**changes).model_dump_json() + "\n" for score in evaluation.scores]
    (evaluation.path / "scores.jsonl").write_text("".join(lines))
    build_site(folder / "runs", folder / "site")
    cell = folder / "site" / GRADED
    pictures = read(cell).select(".sheet img")
    for picture, box, colour, shrunk in zip(pictures, (DOT, MOVED), (RED, GREEN), (1, 2), strict=True):
        image = Image.new("RGB", SIZE, "white")
        ImageDraw.Draw(image).rectangle((box.x, box.y, box.right - 1, box.bottom - 1), colour)
        image.reduce(shrunk).save(cell.parent / picture["src"], lossless=True)
    return folder / "site"


def assert_shows_the_dot(row):
    """Each patch has its dot, at least twice as large, with nothing drawn over it, in view with the sentence."""
    expect(row.get_by_text("The dot is green.")).to_be_in_viewport()
    for patch, colour in zip(row.locator(".patches p").all(), (RED, GREEN), strict=True):
        expect(patch).to_be_in_viewport(ratio=0.99)
        pixels = np.asarray(Image.open(io.BytesIO(patch.locator("i").screenshot())).convert("RGB"), int)[2:-2, 2:-2]
        tinted = pixels[..., colour.index(255)] > 240
        assert tinted.all() and (np.abs(pixels - colour).max(axis=2) < 128).sum() >= 3 * DOT.area


@pytest.mark.parametrize(("width", "scheme", "scripts"), [(1280, "light", True), (390, "dark", False)])
def test_a_small_thing_is_enlarged_on_both_sides_beside_its_sentence(watched, dotted, width, scheme, scripts):
    window = {"viewport": {"width": width, "height": 720}, "color_scheme": scheme, "java_script_enabled": scripts}
    with watched(f"{dotted.as_uri()}/", **window) as page:
        page.goto(GRADED)
        page.get_by_text("The dot is green.").click()
        header = page.locator(".place").bounding_box()
        assert page.locator("#loss-1").bounding_box()["y"] >= header["y"] + header["height"]
        assert_shows_the_dot(page.locator("#loss-1"))


def test_the_viewers_outline_stays_outside_a_small_thing(watched, dotted):
    with watched(f"{dotted.as_uri()}/") as page:
        page.goto(f"{GRADED}?zoom=1#loss-1")
        expect(page.locator("svg.source rect.lit")).to_be_visible()
        pixels = np.asarray(Image.open(io.BytesIO(page.locator(".stage").screenshot())).convert("RGB"), int)
        red, outline = ((np.abs(pixels - colour).max(axis=2) < 30).sum() for colour in (RED, (0, 0x72, 0xB2)))
        assert red >= 9 and outline >= 20


def test_a_runs_examples_load_only_in_view_and_lead_to_their_loss(watched, dotted):
    with watched(f"{dotted.as_uri()}/", viewport={"width": 390, "height": 720}) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(RUN)
        assert [url for url in asked if "/images/" in url and "-small" not in url] == []
        example = page.locator(".faults details").first
        with page.expect_response(lambda response: "/images/" in response.url and "-small" not in response.url):
            example.evaluate("fold => fold.scrollIntoView({ block: 'center' })")
        page.wait_for_load_state("networkidle")
        assert_shows_the_dot(example)
        example.get_by_role("link").click()
        expect(page.locator("#loss-1.lit")).to_be_in_viewport()


def test_a_loss_too_small_to_show_is_not_written_as_zero():
    losses = [Loss(metric="fidelity", message="Low.", amount=amount) for amount in (0.0004, 0.0006)]
    rows = loss_rows(losses, Scale("fidelity", "Fidelity", 1, "", 3), Evidence(), "loss")
    assert [row.amount for row in rows] == ["<0.001", "−0.001"]


def test_the_reason_for_not_passing_is_not_folded_away(dotted):
    page = read(dotted / GRADED)
    assert texts(page, "#score > .notice") == ["It does not pass, for a dot."]
    assert not page.select(".remarks")


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_losses_of_an_earlier_format_have_patches(tmp_path, version):
    shutil.copytree(Path(__file__).parents[1] / "store/formats" / version, tmp_path / "runs" / version)
    build_site(tmp_path / "runs", tmp_path / "site")
    rows = [row for path in (tmp_path / "site").rglob("cells/**/*.html") for row in read(path).select(".why li")]
    boxed = [row for row in rows if row.has_attr("data-expected") or row.has_attr("data-actual")]
    assert boxed and all(len(row.select(".patches p")) == 2 for row in boxed)


def test_a_private_case_has_no_patch_and_an_epoch_with_only_a_thumbnail_has_none(tmp_path):
    graded_run(tmp_path / "private", private=True)
    build_site(tmp_path / "private", tmp_path / "a")
    assert texts(read(tmp_path / "a" / RUN), ".faults summary")[0] == "Missing graphic 6 of 6"
    assert not any('class="patches' in path.read_text() for path in (tmp_path / "a").rglob("*.html"))
    thumbnail = PublishedImage("t", "t", 1000, 2400, "", False)
    assert Sides.of([SIDES.source], [thumbnail]) is None
