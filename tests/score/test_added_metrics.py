"""The hook for a user's own metrics, and Design2Code's five, which come in through it."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.command import rows, vhsite
from tests.support.factory import make_run
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from tests.test_tabular import as_lines, as_parquet
from vhsite.errors import UsageError
from vhsite.harness.consent import note_named
from vhsite.harness.evaluation_request import changed_request
from vhsite.harness.merge import plan_merge
from vhsite.harness.runner import RunSettings, forecast_rest, resume
from vhsite.page.outside import OFFLINE
from vhsite.page.page import page_in
from vhsite.score import design2code, grading
from vhsite.score.design2code import Block, Drawn, block_metrics, ciede2000, cleaned
from vhsite.score.metrics import AddedMetrics
from vhsite.source.loading import case_from_file
from vhsite.store.base import Box
from vhsite.store.rows import FIELDS, cell_rows
from vhsite.store.scores import Grade, Graded

EXAMPLE = Path(__file__).parents[2] / "examples" / "alt_text.py"
FOUR = ("d2c_block", "d2c_text", "d2c_position", "d2c_colour")


def measured(names, html=PAGE, *, source="ferry"):
    """`html=None` is a page that failed."""
    original = case_from_file(devset() / source)
    graded = Graded(Grade(score=0, trusted_score=0, notes=["It crashed."]))
    page = html and page_in(html)
    return AddedMetrics(names).add_to(graded, page, html and original.png, original, OFFLINE).grade.measures


def declared(tmp_path, body, arguments='"mine"'):
    path = tmp_path / "mine.py"
    path.write_text(f"import vhsite\n\n@vhsite.metric({arguments})\ndef mine(sample):\n    {body}\n")
    return [str(path)]


@pytest.mark.parametrize(
    ("body", "value", "reason"),
    [
        ("return sample.render.width / 960", 0.5, None),
        ("return 'ferry' in sample.reference and sample.case == 'ferry'", 1, None),
        ("raise vhsite.Unavailable('No tables.')", None, "No tables."),
        ("return 1 / 0", None, "The metric failed: ZeroDivisionError: division by zero"),
        ("return float('nan')", None, "The metric returned nan, which is not a number."),
        ("return 80", None, "The metric returned 80, which is not from 0 to its maximum of 1."),
        ("return sample.evaluate('() => nothing')", None, "ReferenceError: nothing is not defined"),
    ],
)
def test_a_metric_gives_its_value_or_the_reason_why_it_has_none(tmp_path, body, value, reason):
    measure = measured(declared(tmp_path, body))["mine"]
    assert measure.value == value and (reason or "") in (measure.reason or "")


def test_a_page_that_failed_scores_0_unless_no_page_could_be_measured(tmp_path):
    assert measured(declared(tmp_path, "return 1"), None)["mine"].value == 0
    assert measured(declared(tmp_path, "return 1 / 0"), None)["mine"].value == 0
    without_reference = measured(["design2code"], None, source="ferry/page_snapshot.png")
    assert {(m.value, m.reason) for m in without_reference.values()} == {
        (None, "Design2Code's metrics need the case's reference HTML.")
    }


@pytest.mark.parametrize("arguments", ['"fidelity"', '"cost_usd"', '"mine", label="Fidelity"', '"Not an id"'])
def test_a_name_that_would_hide_another_number_is_refused(tmp_path, arguments):
    with pytest.raises(UsageError, match=r"is taken|needs an id"):
        AddedMetrics(declared(tmp_path, "return 1", arguments), grading.METRICS)


def test_every_field_of_a_row_is_kept_from_metrics(tmp_path):
    run = make_run(tmp_path, cases=1, size=None)
    assert set(cell_rows(run, None)[0]) <= FIELDS


def test_a_metric_that_cannot_be_had_is_refused_and_so_is_one_that_a_run_brings(tmp_path):
    with pytest.raises(UsageError, match=r"there is no such metric\. Give design2code"):
        AddedMetrics(["design2cod"])
    with pytest.raises(UsageError, match="fails to load: SyntaxError"):
        AddedMetrics(declared(tmp_path, "return ("))
    with pytest.raises(UsageError, match="inside a run"):
        AddedMetrics(declared(make_run(tmp_path, cases=1, size=None).path, "return 1"))


def test_code_that_a_stored_run_names_is_run_only_when_the_user_names_it_too(tmp_path):
    run, (path,) = make_run(tmp_path, cases=1, size=None), declared(tmp_path, "return 1")
    ran = tmp_path / "ran"
    Path(path).write_text(f"{Path(path).read_text()}open({str(ran)!r}, 'w').close()\n")

    def stored(*metrics):
        return SimpleNamespace(record=SimpleNamespace(settings={"metrics": [*metrics]}, models={}))

    for name in (path, f"design2code,{path}:mine", "this"):
        with pytest.raises(UsageError, match="run only when you ask"):
            changed_request(run, {}, like=stored(name))
        with pytest.raises(UsageError, match="run only when you ask"):
            plan_merge([run], like=stored(name))
    assert changed_request(run, {}, like=stored("design2code")).settings == {"metrics": ["design2code"]}
    changed_request(run, {"evaluation": {"metrics": []}}, like=stored(path))
    assert not ran.exists()
    changed_request(run, {"evaluation": {"metrics": [path]}}, like=stored(path))
    assert ran.exists()


def test_a_resumed_run_loads_its_metric_only_where_the_user_has_named_it(tmp_path):
    (path,), ran = declared(tmp_path, "return 1"), tmp_path / "ran"
    Path(path).write_text(f"{Path(path).read_text()}open({str(ran)!r}, 'w').close()\n")
    run = make_run(tmp_path, cases=1, size=None)
    run.headline = lambda: None
    run.record = run.record.replace(experiment=run.record.experiment.replace(evaluation={"metrics": [path]}))
    note_named(tmp_path / "another run", {"metrics": [path]})
    for use in (forecast_rest, lambda run: resume(run, RunSettings(confirmed=True))):
        with pytest.raises(UsageError, match="run only when you ask"):
            use(run)
    assert not ran.exists()
    note_named(run.path, {"metrics": [path]})
    forecast_rest(run)
    assert ran.exists()


def test_a_changed_file_is_another_version(tmp_path):
    one, other = (AddedMetrics(declared(tmp_path, body)).metrics[0].version for body in ("return 1", "return 0"))
    assert one != other


def block(text, x, y, width=0.2, colour=(0, 0, 0)):
    return Block(text, Box(x, y, width, 0.1), colour)


def test_the_four_block_metrics_follow_their_definitions():
    expected = [block("timetable", 0, 0), block("zzzz", 0, 0.5, 0.4)]
    found = block_metrics([block("timetabl", 0.1, 0.3, colour=(255, 255, 255))], expected)
    assert [found[name] for name in FOUR] == pytest.approx([0.5, 16 / 17, 0.7, 0], abs=1e-3)
    assert set(block_metrics([], expected).values()) == set(block_metrics([block("q", 0, 0)], expected).values()) == {0}


def test_neighbours_are_joined_on_either_side_when_that_matches_better():
    whole, halves = [block("north pier ferry", 0, 0, 0.4)], [block("north pier", 0, 0), block("ferry", 0.2, 0)]
    for sides in ((whole, halves), (halves, whole)):
        assert block_metrics(*sides) == pytest.approx(dict.fromkeys(FOUR, 1))


def test_the_candidate_is_difflibs_first_text_as_in_the_papers_code():
    tide, diet = [block("tide", 0, 0)], [block("diet", 0, 0)]
    assert (block_metrics(diet, tide)["d2c_text"], block_metrics(tide, diet)["d2c_text"]) == (0.5, 0)


def test_of_two_equal_texts_the_one_with_the_right_neighbours_is_matched():
    expected = [block("price", 0, 0), block("wwww", 0, 0.2), block("kkkk", 0, 0.4), block("price", 0, 0.6)]
    assert block_metrics([block("kkkk", 0, 0.4), block("price", 0, 0.6)], expected)["d2c_position"] == 1


@pytest.mark.parametrize(
    ("one", "other", "difference"),
    [  # From the test data of Sharma, Wu and Dalal (2005).
        ((50, 2.6772, -79.7751), (50, 0, -82.7485), 2.0425),
        ((50, 0, 0), (50, -1, 2), 2.3669),
        ((50, 2.49, -0.001), (50, -2.49, 0.0011), 7.2195),
        ((50, 2.5, 0), (73, 25, -18), 27.1492),
        ((60.2574, -34.0099, 36.2677), (60.4626, -34.1751, 39.4387), 1.2644),
    ],
)
def test_colour_differences_are_those_of_the_standard(one, other, difference):
    assert ciede2000(one, other) == pytest.approx(difference, abs=1e-4) == ciede2000(other, one)


def test_the_clean_up_cuts_repeated_text_wraps_a_fragment_and_keeps_50_copies():
    start = f"<html><body><h1>{'ab' * 50}</h1>"
    assert cleaned(start + "".join(f"<p>Row {n:02} of the same list</p>" for n in range(40))).startswith(
        start + "<p></p></"
    )
    assert cleaned("Just words") == "<html><body><p>Just words</p></body></html>"
    assert cleaned(f"<html><body>{'<i><hr></i>' * 70}<i></i></body></html>").count("<i>") == 51


def test_blocks_are_found_by_recolouring_which_revives_clear_text():
    html = """<body style="margin:0;font:bold 40px Arial"><input value="Typed"><label>Unheld</label>
    <div style="position:absolute;left:640px;top:360px;color:#c00">Big <em>Sale</em></div>
    <p style="opacity:0">Clear</p><p hidden>Gone</p>"""
    big, sale, clear = design2code.draw(page_in(html), OFFLINE).blocks
    assert (big.text, sale.text, clear.text, big.box) == ("big", "sale", "clear", sale.box)
    assert big.box[:2] == pytest.approx((0.5, 0.51), abs=0.01) and clear.colour == (255, 255, 255)
    assert big.colour == pytest.approx((204, 0, 0), abs=3)


def test_the_source_says_which_element_holds_a_text_unless_a_script_made_it():
    html = """<div style="font:bold 40px Arial"><p><div></div>Outside its paragraph</p></div><h1>Title</h1>
    <main></main><script>document.querySelector("main").innerHTML = "<h1>Made</h1>"</script>"""
    assert [found.text for found in design2code.draw(page_in(html), OFFLINE).blocks] == ["title", "made"]


def test_text_is_found_past_the_4096th_element():
    html = "<div></div>" * 4100 + '<p style="font:bold 40px Arial">Last</p>'
    assert [found.text for found in design2code.draw(page_in(html), OFFLINE).blocks] == ["last"]


def test_clip_sees_a_square_picture_without_its_text():
    pixels = np.full((200, 100, 3), 255, np.uint8)
    pixels[40:60, 10:30] = 0
    seen = design2code.without_text(Drawn(pixels, [block("x", 0.1, 0.2)]))
    assert seen.size == (100, 100) and np.asarray(seen).min() > 240


@pytest.mark.skipif(not find_spec("transformers"), reason="needs the `clip` extra")
def test_clip_is_the_cosine_of_a_stand_in_models_embeddings(tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    tiny = {"hidden_size": 32, "intermediate_size": 37, "num_attention_heads": 4, "num_hidden_layers": 2}
    config = transformers.CLIPConfig(text_config=tiny, vision_config=tiny, projection_dim=16)
    transformers.CLIPModel(config).save_pretrained(tmp_path / "clip")
    (tmp_path / "dark.html").write_text(PAGE.replace("background: #fff", "background: #402"))
    words = "score", devset() / "ferry", devset() / "ferry/src.html", tmp_path / "dark.html", "--workers", 1, "--json"
    env = {"VHSITE_CLIP_MODEL": str(tmp_path / "clip"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    same, dark = json.loads(vhsite(*words, "--metrics", "design2code", env=env).stdout)
    assert same["d2c_clip"] == pytest.approx(1) == same["d2c_mean"] and dark["d2c_clip"] < 0.99
    assert dark["d2c_mean"] == pytest.approx(np.mean([dark[name] for name in (*FOUR, "d2c_clip")]), abs=1e-5)


@slow
def test_one_command_takes_two_tables_to_scores_with_added_metrics(tmp_path):
    png = (devset() / "ferry/page_snapshot.png").read_bytes()
    (tmp_path / "cases.parquet").write_bytes(as_parquet([{"id": 1, "image": {"bytes": png}, "html": PAGE}]))
    replies = {100: "I cannot.", 20: f"Here:\n```html\n{PAGE.replace('<svg', '<svg aria-hidden')}\n```"}
    table = [{"id": 1, "model": "org/m", "step": step, "response": text, "cost": 0.5} for step, text in replies.items()]
    (tmp_path / "replies.jsonl").write_text(as_lines(table))
    metrics = "--metrics", "design2code", "--metrics", EXAMPLE
    words = "import", "replies.jsonl", "--devset", "cases.parquet", *metrics, "--run-id", "r", "--workers", 1
    printed = vhsite(*words, cwd=tmp_path, env={"VHSITE_CLIP_MODEL": "absent", "HF_HUB_OFFLINE": "1"}).stdout
    assert "Checkpoints of org/m" in printed and "Where D2C CLIP and D2C Mean had no value" in printed
    empty, right = rows(tmp_path / "runs", "r")
    assert [right[name] for name in ("condition", "step", "score", "cost_usd", "alt_text")] == [
        "org/m@20",
        20,
        5,
        0.5,
        1,
    ]
    assert [right[name] for name in FOUR] == [1] * 4 and [empty[name] for name in FOUR] == [0] * 4
    assert (right["d2c_mean"], empty["d2c_mean"], empty["status"]) == (None, None, "empty")


@slow
def test_score_adds_metrics_and_two_versions_of_one_are_never_compared(tmp_path):
    page = devset() / "ferry/src.html"
    scored = vhsite("score", devset() / "ferry", page, "--metrics", f"{EXAMPLE}:alt_text", "--json").stdout
    assert json.loads(scored)["alt_text"] == 0 and "kilobytes" not in scored
    (tmp_path / "m.jsonl").write_text(as_lines([{"id": "ferry", "response": PAGE}]))
    for run_id, body in {"a": "return 1", "b": "return 0.5"}.items():
        given = "--devset", devset(), "--metrics", *declared(tmp_path, body), "--workers", 1
        vhsite("import", "m.jsonl", *given, "--run-id", run_id, cwd=tmp_path)
    vhsite("compare", "a", "b", cwd=tmp_path)
    assert "'mine' had version" in vhsite("compare", "a", "b", "--metric", "mine", cwd=tmp_path, code=1).stderr
    again = "--like", "b", "--metrics", "mine.py"
    vhsite("reevaluate", "--run", "a", *again, "--promote", "--workers", 1, cwd=tmp_path)
    assert "mine" in vhsite("compare", "a", "b", cwd=tmp_path).stdout.lower().partition("changes by condition")[2]
