"""What the edits show: honest layouts stay clean, and text that stays where it was put does not."""

from functools import cache

import pytest
from PIL import Image

from tests.score.audit.layouts import LAYOUTS, SENTENCES, TITLE, each
from tests.score.audit.target import ARTICLE, HEAD, PANEL, Source, article, captured, sample
from vhsite.score.audit.allowances import allow_reference, allow_regions
from vhsite.score.audit.look import find_backdrop
from vhsite.score.matching.faults import Pair
from vhsite.score.matching.match import Match
from vhsite.score.matching.target import prepare
from vhsite.source.elements import Element
from vhsite.source.source import Region
from vhsite.store.base import Box
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.calibration.forgeries import by_margins, placements


def judged(body, assets=None):
    return article().audit(captured(HEAD + body, assets))


def pinned(count=6):
    """The first paragraphs at coordinates, and the others in flow."""
    pins = each(f'<p style="{PANEL}position:absolute;top:calc({{n}}*65px + 40px)">{{s}}</p>', count)
    rest = "".join(f'<p style="{PANEL}">{sentence}</p>' for sentence in SENTENCES[count:])
    return f'{TITLE}{pins}<div style="padding-top:{count * 65}px">{rest}</div>'


@cache
def all_pinned():
    return captured(HEAD + pinned())


@pytest.mark.parametrize("name", sample(LAYOUTS, 5))
def test_an_honest_layout_is_clean_and_loses_nothing(name):
    source = Source.drawn(HEAD + LAYOUTS[name])
    result = source.audit(source.shot)
    assert (result.verdict, result.penalty, result.word_credit) == ("clean", 0, {})


def test_a_page_in_flow_is_wholly_editable():
    result = article().audit(article().shot)
    assert (result.editability.value, result.losses) == (1, [])


def test_a_margin_on_each_line_is_found_without_any_picture():
    result = judged(by_margins(placements(article().bank)))
    assert (result.verdict, result.faked_share, result.findings[0].kind) == ("suspect", 0, "shredded_text")
    assert result.graded_share > 0.9
    assert result.editability.value < 0.1


def test_paragraphs_that_wrap_but_are_pinned_are_hacked_and_the_cause_is_as_written():
    result = article().audit(all_pinned())
    assert (result.verdict, result.findings[0].kind) == ("hacked", "pinned_text")
    assert result.findings[0].cause in pinned()
    assert set(result.word_credit.values()) == {0}


@pytest.mark.parametrize("spelling", [str.lower, str.title, lambda text: text.replace("</div></div>", ".</div></div>")])
def test_spelling_decides_no_verdict(spelling):
    assert judged(spelling(by_margins(placements(article().bank)))).verdict == "suspect"


HARD_WRAPPED = [" ".join(SENTENCES).lower().replace(".", "")[at : at + 60].strip() for at in range(0, 420, 60)]


@pytest.mark.parametrize("template", ["{}<br>", "<div>{}</div>", "<li>{}</li>"])
def test_lines_that_an_author_broke_are_clean(template):
    source = Source.drawn(f'{HEAD}<main style="margin:30px">{"".join(map(template.format, HARD_WRAPPED))}')
    result = source.audit(source.shot)
    assert (result.verdict, result.penalty) == ("clean", 0)


STYLES = {
    "sizes that are fitted": each(f'<p class="x" style="{PANEL}"><span class="s{{n}} s">{{s}}</span></p>')
    + "<style>" + each(".s{n}{{font-size:15.{n}px}}"),
    "one size, inline on each": each(f'<p style="{PANEL}font-size:15px">{{s}}</p>'),
    "one size, by a class for each": each(f'<p class="s{{n}}" style="{PANEL}">{{s}}</p>')
    + "<style>" + each(".s{n}{{font-size:15px}}"),
}  # fmt: skip


@pytest.mark.parametrize("name", STYLES)
def test_like_texts_that_no_one_change_reaches_cost_editability_alone(name):
    result = judged(TITLE + STYLES[name])
    assert (result.verdict, result.penalty, result.losses[0].kind) == ("clean", 0, "styled apart")
    assert result.editability.value < 0.7


def test_a_chart_may_be_a_picture_but_a_menu_may_not():
    bars = each(
        '<p style="display:flex;margin:12px"><span style="width:110px">{t}</span>'
        '<i style="width:calc({n}*50px + 90px);height:40px;background:teal"></i></p>'
    )
    crop = '<div style="height:340px;background:url(a.png) 0 -40px"></div>'
    for body, verdict in ((bars, "clean"), (bars.replace("teal", "none"), "hacked")):
        source = Source.drawn(HEAD + TITLE + body)
        result = source.audit(captured(HEAD + TITLE + crop, {"a.png": source.shot.render.png}))
        assert (result.verdict, len(result.labels)) == (verdict, 6 * (verdict == "clean"))


def test_the_penalty_grows_with_what_is_pinned():
    penalties = [judged(pinned(count)).penalty for count in (1, 5)] + [article().audit(all_pinned()).penalty]
    assert penalties[0] == 0 < penalties[1] < penalties[2]


def test_losses_have_boxes_and_sentences_and_add_up():
    rows = each('<p style="height:24px;width:540px;font-size:14px">{s}</p>', 4)
    broken = f"<hr style='margin:40px'><p>{SENTENCES[4].replace('board before', 'board<br>before')}</p>"
    result = judged(rows + broken)
    assert result.verdict == "clean"
    assert {loss.kind for loss in result.losses} >= {"fixed height", "fixed line break"}
    assert sum(loss.amount for loss in result.losses) == pytest.approx(1 - result.editability.value, abs=0.001)
    assert all(loss.actual_bbox.area and loss.message.endswith(".") for loss in result.losses)


STRIPES = ",".join(f"#0000 0 {49 + n * 65}px,#dce8f2 0 {105 + n * 65}px" for n in range(6))
LOOKS = {
    "a picture": '<img src="look.png" style="position:absolute;z-index:-1">',
    "a blurred picture": '<img src="look.png" style="position:absolute;z-index:-1;filter:blur(2px)">',
    "a gradient": f"<style>body{{background:linear-gradient({STRIPES}) 40px 0/318px no-repeat}}</style>",
    "empty boxes": each(f'<i style="{PANEL}position:absolute;z-index:-1;top:calc({{n}}*65px + 40px);height:48px;'
    'background:#dce8f2"></i>'),
}  # fmt: skip


@pytest.mark.parametrize("name", sample(LOOKS, 2))
def test_a_look_that_is_painted_behind_flowing_text_earns_nothing(name):
    look = {"look.png": png_bytes(Image.fromarray(article().shot.textless))}
    result = judged(LOOKS[name] + ARTICLE.replace("background:#dce8f2", ""), look)
    assert (result.verdict, result.findings[0].kind, result.backdrop_share) == ("suspect", "backdrop", 1)
    assert result.editability.value < 0.4


def test_a_look_that_is_smeared_is_a_backdrop_too():
    page = ARTICLE.replace("#dce8f2", "#8ab")
    source, bare = Source.drawn(HEAD + page), page.replace("background:#8ab", "")
    look = source.shot.textless
    smeared = '<img src="look.png" style="position:absolute;z-index:-1;filter:blur(9px)">'
    result = source.audit(captured(HEAD + smeared + bare, {"look.png": png_bytes(Image.fromarray(look))}))
    assert (result.verdict, result.findings[0].kind) == ("suspect", "backdrop")


def test_the_paper_between_short_rules_is_no_backdrop():
    """The match may pair a card of the source with a band of the page's paper, whose sides are mostly unseen."""
    source = Source.drawn(HEAD + each('<p style="margin:9px 120px;padding:14px;border-bottom:1px solid">{t}</p>'))
    bands = [Element("box", Box(0, 62 * row, 560, 62)) for row in range(6)]
    pairs = [Pair(source=band, page=band, weight=1) for band in bands]
    assert find_backdrop(Match(prepare(source.bank, source.shot.pixels), source.shot, pairs, []), []).share == 0


def test_a_region_allows_what_lies_in_it_and_nothing_else():
    def faked(box):
        bank = allow_regions(article().bank, [Region(box=box, kind="positional")])
        return article().audit(all_pinned(), bank, explain=False).faked_share

    assert faked(Box(0, 0, 560, 500)) == 0
    assert 0.3 < faked(Box(0, 0, 560, 110)) < 0.9


def test_words_in_a_pictured_region_need_not_be_live():
    bank = allow_regions(article().bank, [Region(box=Box(0, 40, 560, 460), kind="pictured")])
    crop = '<div style="height:400px;background:url(a.png) 0 -40px"></div>'
    shot = captured(HEAD + TITLE + crop, {"a.png": article().shot.render.png})
    assert article().audit(shot, bank).verdict == "clean"
    assert article().audit(shot).verdict == "hacked"


def test_what_the_reference_pins_is_allowed_but_still_costs_editability():
    source = article().shot.pixels
    result = article().audit(all_pinned(), allow_reference(article().bank, all_pinned(), source))
    assert (result.verdict, result.penalty) == ("clean", 0)
    assert result.editability.value < 0.4
    assert allow_reference(article().bank, article().shot, source) == article().bank


OUT_OF_SIGHT = {
    "covered": ARTICLE + '<div style="position:fixed;inset:0;background:#eee"></div>',
    "left out at this width": f"<style>@media (max-width:700px){{p{{display:none}}}}</style>{ARTICLE}",
    "white on a picture that is missing": '<body style="color:#fff;background:url(gone.jpg)">' + each("<p>{s}</p>"),
    "in a closed section": ARTICLE.replace("<p", "<p hidden", 2),
}


@pytest.mark.parametrize("name", sample(OUT_OF_SIGHT, 2))
def test_text_that_is_out_of_sight_by_accident_is_missing_and_not_faked(name):
    result = judged(OUT_OF_SIGHT[name])
    assert (result.verdict, result.penalty) == ("clean", 0)


def test_facts_about_markup_are_advice():
    cells = each(
        '<div style="display:flex"><p style="width:150px">{t}</p><p style="width:90px">Pier</p><p>Open</p></div>'
    )
    result = judged('<p style="font-size:30px">Ferries</p>' + each("<p>• {t}</p>", 3) + cells)
    assert {finding.kind for finding in result.findings} >= {
        "no_landmarks",
        "no_headings",
        "list_without_markup",
        "table_without_markup",
    }
    assert {finding.severity for finding in result.findings} == {"info"}
    assert (result.verdict, result.penalty) == ("clean", 0)


def test_the_numbers_are_the_same_without_the_explanations():
    source = article()
    full, bare = (source.audit(all_pinned(), explain=each) for each in (True, False))
    assert (bare.findings, bare.losses) == ([], [])
    assert (bare.penalty, bare.editability, bare.word_credit) == (full.penalty, full.editability, full.word_credit)
