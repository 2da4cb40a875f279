"""A page loses nothing against a resampled picture of itself, also where resampling smears its dotted lines."""

import pytest

from tests.support import pages
from vhsite import browser
from vhsite.primitives.viewport import Viewport
from vhsite.score.reading import read_source
from vhsite.source.images import pixels_of
from vhsite.source.loading import case_from_file
from vhsite.tasks.image_to_code.calibration import near_copies

TABLE = """<!doctype html><style>
body { margin: 20px; font: 15px Arial }
main { border: 1px dotted #036; padding: 12px }
table { border-collapse: collapse; margin: 10px auto }
td { border: 1px dotted maroon; padding: 5px 24px }
tr:first-child { background: wheat } tr:last-child { background: azure }
</style><main><p>Tides in the outer harbour</p><table>
<tr><td>Tide<td>Monday<td>Tuesday<tr><td>High<td>Morning<td>Noon<tr><td>Low<td>Evening<td>Night</table></main>"""


@pytest.mark.parametrize("resampling", near_copies.RESAMPLINGS, ids=["bilinear", "lanczos", "jpeg"])
def test_dotted_borders_cost_nothing_and_do_not_hide_a_real_fault(tmp_path, monkeypatch, resampling):
    monkeypatch.setattr(near_copies, "RESAMPLINGS", [resampling])
    exact = pixels_of(browser.picture(pages.page_of(TABLE), Viewport(480, 240)).png)
    (tmp_path / "tides.png").write_bytes(near_copies.resampled(exact, ""))
    source = read_source(case_from_file(tmp_path / "tides.png"), "ocr")

    def losses(html):
        return [loss.kind for loss in pages.graded(source, html).grade.losses if loss.metric == "fidelity"]

    assert losses(TABLE) == []
    assert losses(TABLE.replace("<p>", '<p style="color: #d22">')) == ["text colour"]
