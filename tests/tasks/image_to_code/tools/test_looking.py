import re

import pytest

from tests.support.small_case import open_cell, snapshot
from tests.support.toolbench import FARE, PAGE, Bench, boxes, near, opened, source, true_box
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.tools.lines import LineWord, TextLine, search


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """With a perfect page, which no test changes."""
    bench = Bench(tmp_path_factory.mktemp("looking"))
    bench.write(html=PAGE)
    return bench


@pytest.mark.parametrize(("on", "method"), [("target", "ocr"), ("render", "browser")])
def test_grep_boxes_the_matching_words_and_says_what_answered(bench, on, method):
    output = bench.grep(query="NORTH  pier", on=on)
    assert near(*boxes(output.text), true_box("north", "pier"))
    assert (output.found, output.observation.answered_by) == (1, method)
    assert (output.observation.artifact_version is None) == (on == "target")
    assert near(*boxes(bench.grep(query="pier every", on=on).text), true_box("pier", "every"))
    assert bench.grep(query="*", on=on).found == 5


def test_grep_forgives_a_letter_but_not_a_digit(bench):
    assert "near match" in bench.grep(query="Bicycles travle free").text
    assert bench.grep(query="fare 1285 crowns").found == 0


def test_a_query_does_not_match_across_the_space_between_other_words():
    line = TextLine((LineWord("the", Box(0, 0, 30, 10)), LineWord(" atlas", Box(35, 0, 50, 10))))
    assert [len(search([line], query)) for query in ("heat", "he at", "theatlas", "tla")] == [0, 1, 1, 1]
    column = [TextLine((LineWord(text, Box(0, y, 20, 10)),)) for text, y in (("27", 0), ("28", 16))]
    assert [len(search(column, query)) for query in ("72", "27 28")] == [0, 1]


def test_grep_finds_a_colour_and_admits_that_it_cannot_find_a_description(bench):
    assert boxes(bench.grep(query="#E8710A").text) == [Box(20, 230, 120, 50)]
    output = bench.grep(query="the orange rectangle")
    assert output.found == 0
    assert "No perception model is set" in output.text


def test_a_long_list_is_cut_but_counted_whole(bench):
    output = bench.grep(query="*", limit=2)
    assert (len(boxes(output.text)), output.found) == (2, 5)
    assert "3 more" in output.text


def test_inspect_reads_only_its_region_and_always_samples_colour(bench):
    text = bench.inspect(bbox=list(true_box("1284", "crowns"))).text
    assert re.findall(r'"(.*)"', text) == ["1284 crowns"]
    assert "#123a6b" in bench.inspect(bbox=[0, 0, 480, 60]).text
    assert "#e8710a 75%, #ffffff 25%" in bench.inspect(format="color", bbox=[20, 230, 160, 50]).text
    assert opened(*bench.inspect(format="image", bbox=[20, 230, 100, 50]).images).size == (400, 200)
    assert "cannot be given as latex" in bench.inspect(format="latex").text


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Return fare 1284 crowns", "match"),
        ("Return fare 1234 crowns", "partial"),
        ("Return fare", "partial"),
        ("Bicycles travel free", "mismatch"),
    ],
)
def test_align_gives_a_verdict_and_quotes_the_region(bench, text, verdict):
    assert bench.align(text=text, bbox=FARE).text.startswith(f'{verdict}: the region reads "Return fare 1284 crowns"')


def test_a_script_that_ocr_cannot_read_is_unknown_rather_than_absent(bench):
    assert bench.align(text="مرحبا", bbox=FARE).text.startswith("unknown: OCR cannot read this script")
    assert bench.align(text="مرحبا", bbox=FARE, on="render").text.startswith("mismatch")
    assert "OCR cannot read this script" in bench.grep(query="Привет").text


def test_align_says_where_misplaced_text_really_is(bench):
    place = re.search(r"The text is at (\[.*\])", bench.align(text="Bicycles travel free", bbox=FARE).text)[1]
    assert near(*boxes(f"{place} x"), true_box("Bicycles", "free"))


def test_a_perfect_page_has_no_differences(bench):
    assert [bench.diff(mode=mode).found for mode in ("spatial", "visual")] == [0, 0]


def test_spatial_diff_names_each_fault_and_no_score(tmp_path):
    bench = Bench(tmp_path)
    bench.write(
        html=PAGE.replace("1284", "1234").replace("<h1>", '<h1 style="color:transparent">'),
        edits=[
            {"selector": "#first", "action": "set_style", "value": "padding-left: 50px"},
            {"selector": "#swatch", "action": "set_text", "value": "Surplus"},
            {"selector": "body", "action": "set_style", "value": "height: 400px"},
        ],
    )
    output = bench.diff()
    for words in (
        "The render is 480 x 400 px; the target is 480 x 300 px.",
        "“Harbour ferry times” is missing",
        "lies 30 px too far right. 1 more line has a like fault",
        "has “1234” where the source has “1284”",
        "“Surplus” is not in the source",
    ):
        assert words in output.text
    assert output.found == 5 and len(output.images) == 1
    assert set(output.observation.inputs) == {"target", "render"}
    assert not re.search("score|%|similar", output.text)


def test_only_visual_diff_names_a_change_of_colour(tmp_path):
    bench = Bench(tmp_path)
    bench.write(html=PAGE.replace("#e8710a", "#e8820a"))
    assert re.search(r"\[20, 230, 120, 50\] .* is #e8820a; the source's is #e8710a", bench.diff(mode="visual").text)
    assert bench.diff().found == 0 and not bench.diff().images


def test_diff_says_all_that_the_gate_says_in_the_same_words_and_slighter_faults_too(tmp_path):
    page = PAGE.replace("1284", "1234").replace("#e8710a", "#0a71e8").replace("<h1>", '<h1 style="text-indent: 5px">')
    (tmp_path / "target.png").write_bytes(source().render.png)
    gate = open_cell(tmp_path / "cell", source=tmp_path / "target.png", gate=True)[1].gate
    refused = [issue.message for issue in gate.check(snapshot(page), 1, None).issues if issue.component != "honesty"]
    bench = Bench(tmp_path)
    bench.write(html=page)
    listed = re.findall(r"^\d+\. (.*)", bench.diff(mode="visual").text, re.MULTILINE)
    [slight] = set(listed) - set(refused)
    assert len(refused) == 2 and set(refused) < set(listed) and "5 px too far right" in slight
