"""A fault that the match proposes is told to an agent only if the pictures bear it out."""

import pytest

from tests.support.pages import page_of
from vhsite import browser
from vhsite.primitives.viewport import Viewport
from vhsite.score.matching.faults import Fault
from vhsite.score.matching.match import match_page
from vhsite.score.matching.target import prepare
from vhsite.source.banks import Line, TextBank
from vhsite.source.elements import Element
from vhsite.source.grounding import ground_image
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.differences.second_look import SecondLook

PAGE = """<body style="margin: 0; height: 200px; font: 20px/30px sans-serif">
<nav style="display: flex; gap: 60px; padding: 10px"><span>Timetable</span><span>Tickets</span></nav>
<div style="margin: 20px 0 0 20px; width: 300px; height: 1px; background: #eee"></div>
<div id="box" style="margin: 20px 0 0 20px; width: 60px; height: 40px; background: #f3f3f3"></div>"""
RULE, BOX = Box(20, 70, 300, 1), Box(20, 91, 60, 40)


@pytest.fixture(scope="module")
def look():
    """At a page whose first label is wider, and whose pale box has moved."""
    page = PAGE.replace("<span>", '<span style="letter-spacing: 1.5px">', 1) + "<style>#box { translate: 16px }</style>"
    source, drawn = (browser.draw(page_of(html), Viewport(400, 200)) for html in (PAGE, page))
    return SecondLook(match_page(prepare(ground_image(source.render.png), source.pixels), drawn), 6)


def moved(kind, box, pixels, contrast=12):
    name = "misplaced text" if kind == "text" else "misplaced graphic"
    subject = Element(kind, box, contrast=contrast, text="Tickets" * (kind == "text"))
    return Fault(name, subject, "", box, box._replace(x=box.x + pixels), "right", (pixels,))


def test_a_move_is_confirmed_only_where_the_pictures_differ(look):
    assert look.confirms(moved("box", BOX, 16))
    assert not look.confirms(moved("rule", RULE, 16))


def test_a_move_that_a_wider_label_beside_it_explains_is_not_asked_for(look):
    label = Box(160, 17, 60, 15)
    assert not look.confirms(moved("text", label, 13))
    assert look.confirms(moved("text", label, 40))


@pytest.mark.parametrize(("size", "is_confirmed"), [(20, False), (11, True)])
def test_a_word_is_not_too_small_because_ocr_boxed_it_with_an_icon(size, is_confirmed):
    html = """<body style="margin: 20px; font: {}px/40px sans-serif"><svg width="34" height="34"
    style="vertical-align: middle"><circle cx="17" cy="17" r="13" fill="none" stroke="#000"
    stroke-width="5"/></svg> main"""
    source, page = (browser.draw(page_of(html.format(each)), Viewport(200, 100)) for each in (20, size))
    box = Box.around([Box(21, 24, 32, 32), source.words[0].ink])
    bank = TextBank(truth="ocr", width=200, height=100, lines=[Line(id="t1", text="main", box=box)])
    match = match_page(prepare(bank, source.pixels), page)
    fault = match.pairs[0].charge("text size", 0.3, "is 44% too small", "small", (-58,))
    assert SecondLook(match, 6).confirms(fault) == is_confirmed


def test_a_word_that_ocr_passed_over_is_not_called_invented():
    source, page = (browser.draw(page_of(PAGE + more), Viewport(400, 200)) for more in ("", "<p>Closed"))
    look = SecondLook(match_page(prepare(ground_image(source.render.png), source.pixels), page), 6)
    faults = [Fault("invented text", Element("text", word.ink), "", None, word.ink) for word in page.words]
    assert [look.confirms(fault) for fault in faults] == [False, False, True]


def test_writing_that_nothing_can_read_is_not_asked_for_where_the_page_has_it(look):
    def missing(box):
        return Fault("missing text", Element("text", box), "", box, None)

    tickets = look.match.pairs[1].source.box
    assert look.confirms(missing(tickets))
    assert not SecondLook(look.match, 16).confirms(missing(tickets))
