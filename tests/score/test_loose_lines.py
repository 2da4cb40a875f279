"""OCR's box for a line may take in the icons beside it without reading them."""

from tests.support import pages
from vhsite import browser
from vhsite.primitives.viewport import Viewport
from vhsite.score.matching.match import match_page
from vhsite.score.matching.target import prepare
from vhsite.source.banks import Line, TextBank
from vhsite.store.base import Box

BAR = """<!doctype html><body style="margin: 20px; display: flex; gap: 6px; align-items: center; font: 14px {font}">
<svg width="20" height="22"><circle cx="10" cy="11" r="9" fill="none" stroke="black" stroke-width="3"/></svg>
{word}<svg width="14" height="22"><path d="M0 0L14 11L0 22Z"/></svg>"""


def drawn(word, font):
    return browser.draw(pages.page_of(BAR.format(word=word, font=font)), Viewport(200, 62), quick=True)


def test_a_word_between_tall_icons_is_compared_without_them():
    source = drawn("remote", "Arial")
    loose = Box(20, 20, source.words[0].box.right, 22).rounded()
    bank = TextBank(truth="ocr", width=200, height=62, lines=[Line(id="t1", text="remote", box=loose)])
    target = prepare(bank, source.pixels)

    def faults(word):
        return {fault.kind for fault, _ in match_page(target, drawn(word, "Roboto")).pairs[0].charges}

    assert not faults("remote") & {"wrong text", "text size"}
    assert "wrong text" in faults("resume")
