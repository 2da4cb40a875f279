"""Fidelity of pages that are edits of one small case, drawn by Chromium and compared with its screenshot alone."""

from itertools import pairwise

import pytest

from tests.support import pages
from tests.support.small_case import FIGURE, PAGE, devset
from vhsite import browser
from vhsite.page.page import read_page
from vhsite.primitives.viewport import Viewport
from vhsite.score.fidelity import Fidelity
from vhsite.score.losses import causes_of
from vhsite.score.matching.faults import Fault
from vhsite.score.reading import read_source
from vhsite.source.elements import Element
from vhsite.source.loading import case_from_file
from vhsite.store.base import Box

PARAGRAPH = PAGE[PAGE.index("<p>") : PAGE.index("</main>")]
FOOTER = "<footer>Return ticket 12.50</footer>"


def styled(css, page=PAGE):
    return page.replace("</style>", f"{css}</style>")


@pytest.fixture(scope="module")
def graded():
    source = read_source(case_from_file(devset() / "ferry"), "ocr")
    return lambda html: pages.graded(source, html).grade


@pytest.fixture(scope="module")
def fidelity(graded):
    return lambda html: graded(html).measures["fidelity"].value


def test_the_own_page_is_whole_and_doing_nothing_earns_nothing(fidelity):
    assert fidelity(PAGE) >= 0.99
    assert fidelity("<body></body>") == 0
    assert fidelity("<h2>Quarterly accounts</h2><p>Revenue rose in both divisions, and costs fell.</p>") < 0.1


@pytest.mark.parametrize("css", ["main {{ margin-top: {}px }}", "html {{ translate: 0 {}px }}"])
def test_every_small_step_away_costs_a_little(fidelity, css):
    values = [fidelity(styled(css.format(4 * step))) for step in range(9)]
    assert all(0 < before - after < 0.06 for before, after in pairwise(values))


@pytest.mark.parametrize(
    ("page", "part", "said"),
    [
        (PAGE.replace("12.50", "12.60"), "content", "has “12.60” where the source has “12.50”"),
        (PAGE.replace(PARAGRAPH, ""), "content", "is missing"),
        (PAGE.replace(FOOTER, FOOTER + "Closed on public holidays"), "content", "is not in the source"),
        (styled("p { margin-left: 40px }"), "layout", "px too far right"),
        (styled("h1 { font-size: 19px }"), "type", "too small"),
        (styled("h1 { color: #f33 }"), "colour", "“Harbour ferry times” is about #f"),
        (PAGE.replace(FIGURE, '<div style="width:80px;height:80px"></div>'), "graphics", "is missing"),
        (styled("body { height: 450px }"), "proportions", "too tall: 450 px instead of 300 px"),
    ],
    ids=["number", "lost", "invented", "moved", "size", "ink", "figure", "height"],
)
def test_a_fault_lowers_its_own_part_most_and_is_named(graded, page, part, said):
    grade = graded(page)
    parts = {name: measure.value for name, measure in grade.measures.items() if name.startswith("fidelity_")}
    assert min(parts, key=parts.get) == f"fidelity_{part}"
    first = next(loss for loss in grade.losses if loss.part == f"fidelity_{part}")
    assert said in first.message and (first.expected_bbox or first.actual_bbox)
    assert sum(loss.amount for loss in grade.losses if loss.metric == "fidelity") == pytest.approx(
        1 - grade.measures["fidelity"].value, abs=0.02
    )


def test_a_line_that_shrank_in_its_place_is_not_said_to_have_moved(graded):
    assert [loss.kind for loss in graded(styled("h1 { font-size: 19px }")).losses] == ["text size"]


def test_highlighted_words_cost_a_page_nothing_against_its_own_picture(tmp_path):
    page = styled("mark { background: #f96 }").replace("north pier", "<mark>north pier</mark>")
    (tmp_path / "page.html").write_text(page)
    (tmp_path / "shot.png").write_bytes(browser.picture(read_page(tmp_path / "page.html"), Viewport(480, 300)).png)
    source = read_source(case_from_file(tmp_path / "shot.png"), "ocr")
    assert pages.graded(source, page).grade.measures["fidelity"].value > 0.998


def test_a_poor_line_is_better_than_none(fidelity):
    poor = styled("footer b { margin-left: 200px; font: bold 11px serif; color: red }")
    assert fidelity(poor.replace("Return ticket 12.50", "<b>Return ticket 12.50</b>")) > fidelity(
        PAGE.replace("Return ticket 12.50", "&nbsp;")
    )


@pytest.mark.parametrize("css", ["color: transparent", "opacity: 0.03", "font-size: 2px"])
def test_text_that_cannot_be_read_is_no_better_than_none(fidelity, css):
    assert fidelity(styled(f"p {{ {css} }}")) <= fidelity(PAGE.replace(PARAGRAPH, "")) + 0.02


def test_blank_padding_earns_a_cramped_page_nothing(graded, fidelity):
    cramped = "h1 { padding: 2px 20px } main { padding: 0 20px } footer { margin-top: 0 }"
    grade = graded(styled(cramped))
    assert grade.measures["canvas"].value == 5
    assert grade.measures["fidelity_proportions"].value < 0.97
    padded = [
        fidelity(styled(f"{cramped} html {{ padding-top: {top}px }} body {{ height: auto }}")) for top in (0, 8, 32)
    ]
    assert padded == sorted(padded, reverse=True)


@pytest.mark.parametrize("css", ["text-decoration: line-through", "font-style: italic"])
def test_a_fault_that_a_glance_would_catch_does_not_pass(graded, css):
    grade = graded(styled(f"p {{ {css} }}"))
    assert grade.reaches_mark and not grade.passed
    assert grade.losses[0].kind == "text style" and grade.losses[0].message in grade.notes[0]


@pytest.mark.parametrize(
    "css", ["h1 { padding-right: 350px }", "footer { padding-right: 330px }", "p { width: 130px }"]
)
def test_text_that_wraps_otherwise_is_the_cause_of_all_that_it_moves(graded, css):
    layout = [loss.kind for loss in graded(styled(css)).losses if loss.part == "fidelity_layout"]
    assert layout == ["wrapping"]


def test_other_words_in_the_right_places_earn_little(fidelity):
    filler = PAGE.replace("Harbour ferry times", "Lorem ipsum dolor").replace(
        "Return ticket 12.50", "Quisque volutpat nunc"
    )
    assert fidelity(filler.replace(PARAGRAPH, f"<p>{'Fusce quam mollis vivamus augue ' * 3}</p>")) < 0.25


def test_faults_of_one_kind_with_and_without_an_amount_are_gathered():
    box = Box(0, 0, 9, 9)
    faults = [Fault("graphic colour", Element("icon", box), "differs", box, box, value=value) for value in ((), (1, 2))]
    assert len(causes_of(Fidelity(0.8, {}, dict.fromkeys(faults, 0.1), {}))) == 2


def test_a_like_picture_beats_a_placeholder_which_beats_a_hole(fidelity):
    box = '<div style="width:80px;height:80px;background:{}"></div>'
    figures = [
        FIGURE,
        FIGURE.replace("M20 55", "M26 58").replace("d9480f", "e8590c"),
        box.format("#aaa"),
        box.format("none"),
    ]
    assert all(more > less for more, less in pairwise(fidelity(PAGE.replace(FIGURE, figure)) for figure in figures))


def test_a_picture_that_only_moved_is_neither_missing_nor_invented(graded):
    kinds = {loss.kind for loss in graded(styled("main { flex-direction: row-reverse }")).losses}
    assert kinds == {"misplaced graphic", "misplaced text"}


def test_the_alt_text_of_a_broken_picture_costs_nothing(fidelity):
    broken = '<img src="gone.png" style="width:80px;height:80px" alt="{}">'
    with_alt, without = (fidelity(PAGE.replace(FIGURE, broken.format(alt))) for alt in ("An orange sail", ""))
    assert with_alt == pytest.approx(without, abs=0.002)


def test_a_list_may_draw_its_own_numbers_but_not_omit_or_change_them(tmp_path):
    page = PAGE.replace(PARAGRAPH, "<ol start=3><li>Fold in the flour<li>Bake for an hour</ol>")
    (tmp_path / "shot.png").write_bytes(browser.picture(pages.page_of(page), Viewport(480, 300)).png)
    source = read_source(case_from_file(tmp_path / "shot.png"), "ocr")
    right, bare, other = (
        pages.graded(source, html).grade.measures["fidelity"].value
        for html in (page, styled("ol { list-style: none }", page), page.replace("start=3", "start=7"))
    )
    assert right == 1 and max(bare, other) < 0.99


@pytest.mark.parametrize("stretch", ["transform: scaleY(1.5)", "scale: 1 1.5"])
def test_stretching_a_page_to_its_height_loses(graded, fidelity, stretch):
    small = styled("body { zoom: 0.67 }")
    grade = graded(styled(f"body {{ transform-origin: top; {stretch} }}", small))
    assert grade.measures["fidelity"].value < fidelity(small)
    assert any(loss.kind == "stretched text" for loss in grade.losses)


def test_a_stretch_that_gives_letters_the_sources_shape_is_free(graded):
    wide = 'h1 span { display: inline-block; font: bold 26px "Liberation Mono"; transform-origin: left; scale: 0.83 1 }'
    grade = graded(styled(wide).replace("Harbour ferry times", "<span>Harbour ferry times</span>"))
    assert "stretched text" not in {loss.kind for loss in grade.losses if loss.amount > 0.01}, grade.losses


@pytest.mark.parametrize(
    ("page", "kind", "said"),
    [
        (PAGE.replace("the north pier", "the pier"), "wrong text", "lacks “north”"),
        (PAGE.replace("Return ticket", "Return ferry ticket"), "wrong text", "has “ferry”, which the source's lacks"),
        (
            PAGE.replace("north", '<mark style="background: #f96; color: inherit">north</mark>'),
            "ground colour",
            "#ff9966",
        ),
        (PAGE.replace("dusk,", "dusk"), "wrong text", ","),
        (PAGE.replace("north", "North"), "wrong text", "“North”"),
        (PAGE.replace("north", '<span style="font-size: 21px">north</span>'), "text size", "“north”"),
        (PAGE.replace("north", '<span style="letter-spacing: -1px">north</span>'), "typeface", "too narrow"),
    ],
    ids=["dropped", "added", "highlight", "sign", "capital", "size", "spacing"],
)
def test_a_fault_of_one_word_is_placed_at_that_word(graded, page, kind, said):
    loss = graded(page).losses[0]
    assert loss.kind == kind and said in loss.message
    assert min(loss.expected_bbox.width, loss.actual_bbox.width) < 50


@pytest.mark.parametrize(
    ("css", "said"),
    [
        ("word-spacing: 8px", "has its words 8 px too far apart"),
        ("text-shadow: 2px 2px 3px #666", "has a shadow"),
        ("text-decoration: overline", "has an overline"),
    ],
)
def test_a_style_of_text_is_named(graded, css, said):
    assert said in graded(styled(f"footer {{ {css} }}")).losses[0].message


def test_italics_that_lean_further_are_still_italics(tmp_path):
    def title(css):
        return f'<h1 style="font: 40px Liberation Serif; {css}">La Treille Bleue</h1>'

    (tmp_path / "shot.png").write_bytes(
        browser.picture(pages.page_of(title("transform: skewX(-17deg)")), Viewport(400, 120)).png
    )
    source = read_source(case_from_file(tmp_path / "shot.png", scale=1), "ocr")
    italic, upright = (pages.graded(source, title(css)).grade.losses for css in ("font-style: italic", ""))
    assert not any("italic" in loss.message for loss in italic)
    assert any("is not italic" in loss.message for loss in upright)


def test_a_box_too_faint_for_the_finder_is_not_missing_but_an_unseen_one_is(graded):
    faint, unseen = (graded(styled(f"footer {{ background: {fill} }}")).losses for fill in ("#fcfcfc", "#fff"))
    assert [loss.kind for loss in faint] == ["ground colour"]
    assert [loss.kind for loss in unseen] == ["missing graphic"]


def test_a_second_copy_of_a_text_is_not_said_to_be_unknown_to_the_source(graded):
    losses = graded(PAGE.replace("charge.</p>", "charge.<br>Harbour ferry times</p>")).losses
    assert any("its words are elsewhere in the source" in loss.message for loss in losses)


@pytest.mark.parametrize(
    ("css", "said"),
    [
        ("translate: 12px 18px", "lies 12 px too far right and 18 px too low, as does the rest of the page"),
        ("scale: 0.8; transform-origin: 0 0", "is 20% too small: most of the page is drawn at that scale"),
    ],
    ids=["shifted", "scaled"],
)
def test_a_page_that_is_only_shifted_or_scaled_has_one_loss_that_says_so(graded, css, said):
    [loss] = graded(styled(f"html {{ {css} }}")).losses
    assert said in loss.message


def test_the_patches_of_like_faults_show_the_first_close_up(graded):
    loss = graded(styled("p { color: #d22 }")).losses[0]
    assert "more lines have a like fault" in loss.message and loss.expected_bbox.height < 24


def test_other_elements_are_said_to_move_only_if_the_fault_pushes_them(graded):
    pushed, moved = (
        next(loss for loss in graded(styled(css)).losses if loss.kind == "graphic size")
        for css in ("svg { width: 110px; height: 80px; background: #d9480f }", "footer { width: 200px }")
    )
    assert "Other elements move" in pushed.message and "Other elements move" not in moved.message


def test_a_box_whose_contents_lie_on_a_third_colour_is_not_called_missing(graded):
    losses = graded(styled("body { background: linear-gradient(#fff 190px, #fc6 0) } footer { background: 0 }")).losses
    assert losses and not any(loss.kind.startswith("missing") for loss in losses)


def test_a_line_with_other_words_in_its_place_is_not_called_missing(graded):
    losses = graded(PAGE.replace("Return ticket 12.50", "Closed")).losses
    assert losses and "missing text" not in {loss.kind for loss in losses}
