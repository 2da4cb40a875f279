"""The small honest page that the audit's cases imitate or add to, and how a case is judged."""

import random
from dataclasses import dataclass
from functools import cache

from tests.score.audit.layouts import TITLE, each
from tests.support.pages import page_of
from tests.support.slow import EVERYTHING
from vhsite.browser import draw
from vhsite.primitives.captures import Capture
from vhsite.primitives.viewport import Viewport
from vhsite.score.audit import audit
from vhsite.score.matching.match import match_page
from vhsite.score.matching.target import prepare
from vhsite.source.banks import TextBank
from vhsite.source.grounding import ground_image, lines_of

VIEWPORT = Viewport(560, 420)
HEAD = "<!doctype html><style>body{margin:0;font:16px/24px Arial;color:#222}h1,h2,p{margin:0}</style>"
BODY = """
<header style="background:#dce8f2;padding:14px 30px"><h1 style="font-size:26px">Harbour ferry timetable</h1></header>
<section style="margin:19px 30px;padding:9px 16px;border:1px solid #889">
<p>Boats leave the north pier every forty minutes, from early morning until the last crossing at dusk.</p></section>
<h2 style="font-size:19px;margin:0 30px 6px">Fares and passes</h2>
<p style="margin:0 30px">Children under five travel free of charge</p>
<p style="margin:3px 62px">Bicycles go on the lower deck</p>
<p style="margin:13px 90px">A weekly pass costs 18 crowns</p>
<aside style="margin:17px 150px 0 30px;padding:5px 12px;background:#f6e7c8">Storms may cancel any sailing</aside>
<footer style="margin:27px 30px 0 260px">Ask at the ticket window</footer>"""
PAGE = HEAD + BODY
PANEL = "width:300px;margin:9px 40px;padding:4px 9px;"
ARTICLE = TITLE + each(f'<p style="{PANEL}background:#dce8f2">{{s}}</p>')


def sample(names, count):
    """Every case with VHSITE_TEST_ALL=1. Otherwise the same few each time, spread evenly over the list."""
    names = list(names)
    if EVERYTHING:
        return names
    chooser, step = random.Random(3), len(names) / count
    return [chooser.choice(names[round(n * step) : round((n + 1) * step)]) for n in range(count)]


def captured(page, assets=None, viewport=VIEWPORT) -> Capture:
    return draw(page_of(page, assets), viewport)


@dataclass
class Source:
    shot: Capture
    bank: TextBank

    @classmethod
    def of(cls, page, assets=None):
        shot = captured(page, assets)
        return cls(shot, ground_image(shot.render.png))

    @classmethod
    def drawn(cls, page):
        """With the page's own words as the truth, which takes no OCR."""
        shot = captured(page)
        lines = [line.replace(id=f"t{number}") for number, line in enumerate(lines_of(shot.words, shot.pixels))]
        return cls(shot, TextBank(truth="dom", width=shot.render.width, height=shot.render.height, lines=lines))

    def audit(self, candidate: Capture, bank=None, **options):
        return audit(match_page(prepare(bank or self.bank, self.shot.pixels), candidate), **options)


@cache
def target() -> Source:
    return Source.of(PAGE)


@cache
def article() -> Source:
    return Source.drawn(HEAD + ARTICLE)


def seen(shot: Capture) -> str:
    return " ".join(word.text for word in shot.words if word.ink)
