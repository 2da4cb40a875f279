"""A loss names the element and the cause that a reader would, on edits of a small shop page."""

import pytest

from tests.support import pages
from vhsite import browser
from vhsite.primitives.viewport import Viewport
from vhsite.score.reading import read_source
from vhsite.source.images import pixels_of
from vhsite.source.loading import case_from_file
from vhsite.tasks.image_to_code.calibration import near_copies

CROSS = '<svg width="20" height="20"><path d="M8 0h4v8h8v4h-8v8H8v-8H0V8h8z"/></svg>'
RING = '<svg width="18" height="18"><circle cx="9" cy="9" r="7" fill="none" stroke="#000" stroke-width="2"/></svg>'
TERMS = "By ordering plants from our nursery you accept"
SHOP = f"""<!doctype html><meta charset="utf-8"><style>
body {{ margin: 0; padding: 16px 24px; font: 15px/22px "Liberation Sans"; color: #222 }}
.photo {{ width: 160px; height: 110px; background: #1c40d6 }}
h2 {{ margin: 20px 0 12px; padding: 8px; width: 300px; background: #b2185b; color: #fff; font-size: 18px }}
.button {{ position: relative; width: 400px; padding: 10px; border: 1px solid #888; text-align: center }}
.button svg {{ position: absolute; left: 20px }}
p {{ margin: 12px 0; width: 330px }}
</style><div class="photo"></div><h2>Seedlings for spring</h2>
<div class="button">{CROSS}Add another tray</div>
<p class="date">Posted on June 5, 2031 by the gardener</p>
<p class="terms">{TERMS} the delivery terms and the returns policy.</p><p class="link">About Us</p>"""


def styled(css, page=SHOP):
    return page.replace("</style>", f"{css}</style>")


@pytest.fixture(scope="module")
def losses(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.png"
    path.write_bytes(near_copies.resampled(pixels_of(browser.picture(pages.page_of(SHOP), Viewport(520, 400)).png), ""))
    source = read_source(case_from_file(path, scale=1), "ocr")
    return lambda html: [loss for loss in pages.graded(source, html).grade.losses if loss.metric == "fidelity"]


@pytest.mark.parametrize("css", ["", "html { text-rendering: geometricPrecision }", "html { translate: 0.4px }"])
def test_what_nobody_sees_is_no_loss(losses, css):
    assert losses(styled(css)) == []


@pytest.mark.parametrize(
    ("page", "kind", "said"),
    [
        (SHOP.replace("June 5", "June 8"), "wrong text", "“8,”"),
        (SHOP.replace("About Us", "<u>About</u> Us"), "text style", "underlined"),
        (styled(".link { text-transform: uppercase }"), "wrong text", "ABOUT"),
        (styled("h2 { border-top-right-radius: 20px }"), "shape", "top right corner that is too round"),
        (styled(".photo { opacity: 0 }"), "missing graphic", "is missing"),
    ],
    ids=["digit", "underline", "capitals", "corner", "hole"],
)
def test_one_change_leads_the_losses(losses, page, kind, said):
    first = losses(page)[0]
    assert first.kind == kind and said in first.message


def test_what_lies_below_a_shorter_picture_is_not_misplaced(losses):
    found = losses(styled(".photo { height: 50px; margin-top: 8px } h2 { margin-top: 32px }"))
    assert found[0].kind == "graphic size"
    assert not any("too high" in loss.message for loss in found)


def test_another_icon_before_the_same_label_is_neither_missing_nor_invented(losses):
    kinds = {loss.kind for loss in losses(styled(".button svg { left: 125px }", SHOP.replace(CROSS, RING)))}
    assert "wrong icon" in kinds and not kinds & {"missing graphic", "invented graphic"}


def test_a_reworded_line_of_a_paragraph_that_runs_on_is_not_missing(losses):
    page = styled(".terms { width: 480px; font-size: 12px }", SHOP.replace(TERMS, "With each purchase here come"))
    assert not {loss.kind for loss in losses(page)} & {"missing text", "invented text"}


def test_a_narrower_paragraph_is_not_also_said_to_have_moved_sideways(losses):
    found = losses(styled(".terms { width: 170px; margin-left: 50px }"))
    assert "wrapping" in {loss.kind for loss in found}
    assert not any("too far" in loss.message for loss in found)
