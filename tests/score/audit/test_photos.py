"""A photo's own details are no painted look, even where the page sets text on it."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from tests.support import pages
from vhsite import browser
from vhsite.primitives.viewport import Viewport
from vhsite.score.audit.look import find_backdrop
from vhsite.score.grading import compare_page
from vhsite.score.matching.faults import Pair
from vhsite.score.reading import read_source
from vhsite.source.elements import mark_at
from vhsite.source.loading import case_from_file
from vhsite.store.base import Box
from vhsite.store.pictures import png_bytes

CARD = """<!doctype html><body style="margin: 20px; font: 16px Arial"><h2>Jackets for the winter</h2>
<div style="position: relative; width: 300px"><img src="photo.png" style="display: block">
<b style="position: absolute; left: 125px; top: 112px; color: white">Gone</b></div>
<p>Each jacket is cut and sewn to order, and is sent within three weeks.</p>"""


def test_a_detail_of_a_photo_beside_a_label_is_not_faked_work(tmp_path):
    grain = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    photo = Image.fromarray(grain).resize((300, 240), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(photo)
    pen.ellipse((85, 65, 195, 175), fill="#222")
    pen.polygon([(104, 112), (118, 120), (104, 128)], fill="#fc6")
    page = pages.page_of(CARD, {"photo.png": png_bytes(photo)})
    (tmp_path / "card.png").write_bytes(browser.picture(page, Viewport(640, 400)).png)
    match = compare_page(read_source(case_from_file(tmp_path / "card.png"), "ocr"), page).match
    # OCR may take such a detail into the label's line, and it is then matched as an icon.
    photo_box = next(painter.box for painter in match.capture.painters if painter.image)
    detail = mark_at(match.target.pixels, Box(photo_box.x + 104, photo_box.y + 112, 14, 16).rounded())
    assert not find_backdrop(replace(match, pairs=[*match.pairs, Pair(detail, detail, 50)]), []).unearned
