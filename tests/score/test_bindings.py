import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.typeset import WHITE, bank, line, page, words
from vhsite.score import bindings as view


def bind(text_bank, capture, source=WHITE):
    return view.bind(text_bank, capture, source)


def failures(text_bank, capture, source=WHITE):
    return [binding.failure for binding in bind(text_bank, capture, source)]


@pytest.mark.parametrize(
    ("expected", "actual", "truth", "failure"),
    [
        ("Don’t pay “later”", 'DON\'T PAY "LATER"', "dom", None),
        ("ﬁnal order", "final order", "pdf", None),
        ("Copy", "Сору", "dom", None),
        ("Total 1,250.00", "Total 1,250.00", "dom", None),
        ("The total that is due this month is 1250", "The total that is due this month is 1256", "ocr", "wrong_text"),
        ("The price for each unit is 12.50", "The price for each unit is 1250", "ocr", "wrong_text"),
        ("The change over the year was -40", "The change over the year was 40", "dom", "wrong_text"),
        ("4821", "7154", "ocr", "wrong_text"),
        ("1200 units", "2100 units", "pdf", "wrong_text"),
        ("May 2,2010", "May 2, 2010", "ocr", None),
        ("Room 1O4, Il floor", "Room 104, II floor", "ocr", None),
        ("Thomby Halt", "Thornby Halt", "ocr", None),
        ("Cafe creme", "Café crème", "ocr", None),
        ("Cafe creme", "Café crème", "dom", "wrong_text"),
        ("Frequently asked queslions", "Frequently asked questions", "ocr", None),
        ("Frequently asked questions", "Frequently masked question", "dom", "wrong_text"),
        ("Opening hours", "Lorem ipsum d", "dom", "absent"),
    ],
)
def test_text_must_say_the_same_and_digits_must_match(expected, actual, truth, failure):
    assert failures(bank(line(expected, 20, 20), truth=truth), page(words(actual, 20, 20))) == [failure]


def test_a_digit_that_ocr_doubted_cannot_fail_a_page():
    doubted, sure = line("Seat 48", 20, 20, doubts=[6]), line("Seat 48", 20, 20)
    assert failures(bank(doubted, truth="ocr"), page(words("Seat 43", 20, 20))) == [None]
    assert failures(bank(sure, truth="ocr"), page(words("Seat 43", 20, 20))) == ["wrong_text"]


def test_identical_pixels_overrule_a_misreading_but_different_ones_do_not():
    source = WHITE.copy()
    source[22:30, 20:76:3] = 0
    changed = source.copy()
    changed[22:30, 72] = 0
    misread = bank(line("Seat 48", 20, 20), truth="ocr")
    (binding,) = bind(misread, page(words("Seat 43", 20, 20), pixels=source), source)
    assert binding.failure is None
    assert failures(misread, page(words("Seat 43", 20, 20), pixels=changed), source) == ["wrong_text"]
    assert failures(misread, page(words("xyzzy q", 20, 20), pixels=source), source) == ["absent"]


def test_each_failure_says_why():
    lines = [
        line(text, 20, 20 + 100 * row) for row, text in enumerate(["Gone away", "Moved down", "Grown big", "Sum 45"])
    ]
    capture = page(
        words("Moved down", 50, 160), words("Grown big", 20, 214, advance=16, height=24), words("Sum 46", 20, 320)
    )
    assert [(binding.failure, binding.message) for binding in bind(bank(*lines), capture)] == [
        ("absent", "No visible text says this."),
        ("displaced", "It is 30 px too far right and 40 px too low."),
        ("resized", "It measures 144 x 24 px; the source's is 72 x 12 px."),
        ("wrong_text", "The page says “Sum 46”: a number differs."),
    ]


@pytest.mark.parametrize(("shift", "failure"), [(12, None), (13, "displaced")])
def test_the_tolerance_is_twelve_pixels(shift, failure):
    assert failures(bank(line("Hello there", 20, 20)), page(words("Hello there", 20, 20 + shift))) == [failure]
    assert failures(bank(line("Hello there", 20, 20)), page(words("Hello there", 20 + shift, 20))) == [failure]


def test_lines_bind_across_split_and_merged_elements_in_any_dom_order():
    split = page(
        words("Price", 123, 25, block=2), words("Other", 400, 300, block=3), words("Item Quantity", 11, 25, block=1)
    )
    assert failures(bank(line("Item Quantity Price", 6, 20)), split) == [None]
    assert failures(bank(line("Item", 20, 20), line("Price", 60, 20)), page(words("Item Price", 25, 25))) == [
        None,
        None,
    ]


def test_a_number_is_never_found_inside_a_longer_one():
    assert failures(bank(line("100", 20, 20)), page(words("1000 or 21:100", 20, 200))) == ["absent"]


def test_the_best_assignment_wins_where_the_nearest_would_not():
    # The first line's nearest copy is the only one that the second can reach.
    lines = bank(line("Read more", 20, 100), line("Read more", 20, 114))
    assert failures(lines, page(words("Read more", 20, 89, block=1), words("Read more", 20, 105, block=2))) == [
        None,
        None,
    ]


def test_one_copy_serves_one_line():
    lines = bank(line("Read more", 20, 100), line("Read more", 20, 110))
    assert failures(lines, page(words("Read more", 20, 104))) == [None, "absent"]


def test_many_copies_far_away_are_all_found():
    cells = [(20 + 60 * column, 20 + 20 * row) for row in range(8) for column in range(5)]
    capture = page(*(words("n/a", x, y + 400, block=n) for n, (x, y) in enumerate(cells)))
    assert set(failures(bank(*(line("n/a", x, y) for x, y in cells)), capture)) == {"displaced"}


PARAGRAPH = [
    "the tide came in over the old salt marsh and",
    "covered every path that led to the sea wall",
    "before noon",
]
REWRAPPED = [
    "the tide came in over the old salt marsh",
    "and covered every path that led to the sea",
    "wall before noon",
]


def paragraph(rows, y=20):
    return page(*(words(text, 20, y + 20 * row) for row, text in enumerate(rows)))


def test_a_paragraph_in_its_box_may_break_at_other_words():
    lines = bank(*(line(text, 20, 20 + 20 * row) for row, text in enumerate(PARAGRAPH)))
    assert failures(lines, paragraph(REWRAPPED)) == [None] * 3
    assert None not in failures(lines, paragraph(REWRAPPED, y=60))
    narrow = [
        "the tide came in over the",
        "old salt marsh and covered",
        "every path that led to the",
        "sea wall before noon",
    ]
    assert {"absent", "wrong_text", None}.isdisjoint(failures(lines, paragraph(narrow)))


def test_a_hyphenated_word_may_be_whole_on_the_page():
    lines = bank(line("she was known to exagger-", 20, 20), line("ate almost everything", 20, 40))
    found = bind(lines, paragraph(["she was known to exaggerate", "almost everything"], y=300))
    assert [(binding.text, binding.similarity) for binding in found] == [
        ("she was known to exagger", 1),
        ("ate almost everything", 1),
    ]


def test_one_huge_element_does_not_win_by_holding_everything():
    lines = bank(line("Welcome aboard", 20, 20), line("Timetable", 400, 20), line("Fares and passes", 20, 300))
    huge = page(
        words("Welcome aboard Timetable", 20, 20, advance=30, height=150),
        words("Fares and passes", 20, 180, advance=30, height=150),
    )
    assert None not in failures(lines, huge)


def test_only_visible_text_binds():
    wanted = line("Opening hours", 20, 20)
    capture = page(words("Opening hours", 20, 20, seen=False), words("Something else", 20, 20))
    assert failures(bank(wanted), capture) == ["absent"]


def test_cjk_vertical_and_right_to_left_text_bind():
    lines = bank(
        line("今日は晴れです", 20, 20), line("湖の朝が始まる", 300, 20, vertical=True), line("مرحبا بكم 2025", 20, 200)
    )
    for shift, failure in ((6, None), (60, "displaced")):
        capture = page(
            words("今日は晴れです", 20, 20 + shift),
            words("湖の朝が始まる", 300 + shift, 20, vertical=True),
            words("مرحبا بكم ٢٠٢٥", 20, 200 + shift),
        )
        assert failures(lines, capture) == [failure] * 3


def test_writing_that_ocr_cannot_read_is_held_to_its_place_and_size():
    unread = bank(line("xxxxxxxxxxx", 20, 20, legible=False), truth="ocr")
    assert failures(unread, page(words("Привет всем", 24, 29))) == [None]
    assert failures(unread, page(words("Да", 20, 20))) == ["absent"]
    assert failures(unread, page(words("Привет всем", 20, 200))) == ["absent"]


VOCABULARY = [
    "Home",
    "Read more",
    "12.50",
    "0",
    "Read more about us",
    "about",
    "Total 12.50",
    "東京都",
    "the quick brown fox",
]
layouts = st.dictionaries(st.tuples(st.integers(0, 2), st.integers(0, 11)), st.sampled_from(VOCABULARY), min_size=1)


def placed(layout):
    return [(text, 20 + 250 * column, 20 + 30 * row) for (column, row), text in layout.items()]


@given(layouts, st.integers(-12, 12), st.integers(-12, 12), st.randoms(use_true_random=False))
def test_a_right_page_passes_in_any_dom_order_within_the_tolerance(layout, dx, dy, chance):
    runs = [words(text, x + dx, y + dy, block=n) for n, (text, x, y) in enumerate(placed(layout))]
    chance.shuffle(runs)
    assert set(failures(bank(*(line(*entry) for entry in placed(layout))), page(*runs))) == {None}


@given(layouts, layouts)
def test_no_word_serves_twice_and_deleting_text_never_passes_more(source, candidate):
    lines = bank(*(line(*entry) for entry in placed(source)))
    runs = [words(*entry, block=n) for n, entry in enumerate(placed(candidate))]
    bindings = bind(lines, page(*runs))
    used = [word for binding in bindings for word in binding.words]
    assert len(used) == len(set(used))
    assert bindings == bind(lines, page(*runs))
    assert failures(lines, page(*runs[1:])).count(None) <= [binding.failure for binding in bindings].count(None)


@given(
    st.lists(st.text(max_size=12), max_size=5),
    st.lists(st.text(min_size=1, max_size=12), max_size=5),
    st.sampled_from(["ocr", "pdf"]),
)
def test_any_text_at_all_can_be_bound(expected, actual, truth):
    lines = bank(*(line(text, 20, 20 + 9 * row) for row, text in enumerate(expected)), truth=truth)
    capture = page(*(words(text, 20, 20 + 9 * row) for row, text in enumerate(actual)))
    for binding in bind(lines, capture, np.asarray(WHITE)):
        assert bool(binding.words) == (binding.failure != "absent")
