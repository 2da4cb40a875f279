"""Tables as people save them: each form gives the same rows, or a message that names the cause."""

import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from vhsite.errors import VhsiteError
from vhsite.page.page import page_in
from vhsite.source.listing import list_cases
from vhsite.tabular import number_in
from vhsite.tasks.image_to_code.controllers.imported_pages import match_names
from vhsite.tasks.image_to_code.controllers.imported_rows import read_predictions

PAGES = ['<p class="a, b; c">Café\n  au lait, s’il vous plaît</p>', "<h1>Très bien, déjà prêt</h1>"]
ROWS = [{"id": 7, "model": "org/m", "response": PAGES[0]}, {"id": 8, "model": "org/m", "response": PAGES[1]}]
EXPECTED = {("org/m", None): {"7": [page_in(PAGES[0]).html], "8": [page_in(PAGES[1]).html]}}


def as_lines(rows=ROWS):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_csv(rows=ROWS, header=None, **form):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **form}).writerows([header or rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def as_parquet(rows=ROWS):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), data)
    return data.getvalue()


def epochs(tmp_path, name, content, *columns):
    path, warnings = tmp_path / name, []
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_predictions([path], columns, warnings.append)
    by_case = lambda cells: {case: [cell.epochs[0] for cell in own] for case, own in cells.items()}  # noqa: E731
    return {own: by_case(cells) for own, cells in found.items()}, warnings


def pages(*arguments):
    found, warnings = epochs(*arguments)
    html = lambda cells: {case: [e.page and e.page().html for e in own] for case, own in cells.items()}  # noqa: E731
    return {own: html(cells) for own, cells in found.items()}, warnings


FORMS = {
    "a.jsonl": as_lines(),
    "windows.jsonl": ("\ufeff" + as_lines().replace("\n", "\r\n\r\n")).encode(),
    "powershell.jsonl": as_lines().encode("utf-16"),
    "a.jsonl.gz": gzip.compress(as_lines().encode(), mtime=0),
    "array.json": json.dumps(ROWS, indent=2),
    "pandas.jsonl": as_lines([row | {"id": float(row["id"])} for row in ROWS]),
    "with-reference.jsonl": as_lines([row | {"html": "<p>The reference</p>", "index": 0} for row in ROWS]),
    "a.parquet": as_parquet(),
    "a.csv": as_csv(),
    "excel.csv": ("sep=;\nResults of June;;\n\n" + as_csv(delimiter=";") + ";;\n")
    .replace("\n", "\r\n")
    .encode("cp1252"),
    "unicode.tsv": as_csv(delimiter="\t").encode("utf-16"),
    "named.CSV": as_csv(header=["Case ID", " Model Name ", "Prediction"]).encode("utf-8-sig"),
    "joined.csv": as_csv(ROWS[:1]) + as_csv(ROWS[1:]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_usual_form_gives_the_same_pages(tmp_path, name):
    found, warnings = pages(tmp_path, name, FORMS[name])
    assert found == EXPECTED and ["read as Windows-1252" in each for each in warnings] == [True] * (name == "excel.csv")


@pytest.mark.parametrize(
    ("name", "bad", "said"),
    [
        ("a.jsonl", b'{"id": 9, "response": "<p>cut \xc3\n', "line 2: not valid JSON"),
        ("a.jsonl", b"[1, 2]\n", "line 2: not a JSON object"),
        ("a.jsonl", b'{"model": "org/m", "response": "<p>x"}\n', "line 2: it has no id"),
        ("a.jsonl", b'{"id": 9, "model": "org/m", "response": "<p>x", "step": "last"}\n', "line 2: its step cannot"),
        ("a.csv", b'9,org/m,"<p>never closed\nand more\n', "line 3: its quotes are broken"),
        ("a.csv", b"9,org/m,<p>one, two\n", "line 3: more values than columns"),
        ("a.csv", b"9,org/m," + b"x" * 32_767 + b"\n", "line 3: a spreadsheet cut a cell"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_and_loses_no_other(tmp_path, name, bad, said):
    first, rest = as_lines(ROWS[1:]), as_lines(ROWS[:1])
    if name == "a.csv":
        first, rest = as_csv(ROWS[1:]), as_csv(ROWS[:1]).partition("\n")[2]
    found, (warning,) = pages(tmp_path, name, first.encode() + bad + rest.encode())
    assert found == EXPECTED and f"{name}, {said}" in warning


def test_a_row_without_its_response_is_missing_and_is_not_read_from_another_column(tmp_path):
    found, (warning,) = pages(tmp_path, "m.jsonl", as_lines([{"id": 1, "html": "<p>Truth"}, {"id": 2, "output": ""}]))
    assert found == {("m", None): {"1": [None], "2": [b""]}} and "line 1: its 'output' holds no text" in warning


def test_ambiguous_columns_are_named_and_one_can_be_chosen(tmp_path):
    text = as_lines([row | {"completion": "<p>Other"} for row in ROWS])
    with pytest.raises(VhsiteError, match=r"could be in 'response' and 'completion'. Say which: --column response="):
        pages(tmp_path, "a.jsonl", text)
    assert pages(tmp_path, "a.jsonl", text, "response=response")[0] == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "id,page\n1,<p>x\n", "no column holds the response. Its columns are 'id' and 'page'"),
        ("a.csv", "id,text,mine\n1,<p>x</p>,<p>y</p>\n", "the response could be in 'mine' and 'text'"),
        ("a.jsonl", "", "It has no rows"),
        ("a.jsonl", json.dumps(ROWS[0], indent=1), "line 1: not valid JSON"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1", "a.parquet: cannot be read"),
        (
            "a.csv",
            "id,response\n1,<p>今日は良い天気ですね、散歩に行きましょう\n".encode("shift_jis"),
            "Save the file as UTF-8",
        ),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_its_cause(tmp_path, name, content, said):
    with pytest.raises(VhsiteError, match=said):
        pages(tmp_path, name, content)


def test_repeated_rows_and_lists_are_replicates_and_chats_give_their_last_reply(tmp_path):
    chat = [
        {"role": "user", "content": "<p>Asked"},
        {"role": "assistant", "content": [{"type": "text", "text": "<p>4"}]},
    ]
    answer = {"body": {"choices": [{"message": {"role": "assistant", "content": "<p>5"}}]}}
    rows = [{"id": 1, "response": response} for response in ("<p>1", ["<p>2", "<p>3"], chat, answer)]
    found, _ = pages(tmp_path, "m.jsonl", as_lines(rows))
    assert [page[-1:] for page in found["m", None]["1"]] == [b"1", b"2", b"3", b"4", b"5"]


def test_usage_is_kept_and_a_number_that_cannot_be_read_costs_only_itself(tmp_path):
    usage = {"prompt_tokens": 1500, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 500}}
    rows = [
        {"id": 1, "response": "<p>", "usage": usage, "finish_reason": "length", "latency_ms": 2500},
        {"id": 2, "response": "<p>", "Input Tokens": "1,500", "output_tokens": "20.0", "cost": "$0,25"},
        {"id": 3, "response": "<p>", "cost": "cheap"},
    ]
    found, (warning,) = epochs(tmp_path, "m.jsonl", as_lines(rows))
    (first,), (second,), (third,) = found["m", None].values()
    one, two = first.reported.usage, second.reported.usage
    assert (one.input_tokens, one.cache_read_tokens, one.cost_usd) == (1000, 500, None)
    assert (first.seconds, first.ended) == (2.5, "cut_off")
    assert (two.input_tokens, two.output_tokens, two.cost_usd) == (1500, 20, 0.25)
    assert third.page and third.reported.usage is None and "line 3: its page is kept, but not its 'cost'" in warning


def test_a_number_is_read_as_spreadsheets_write_it_unless_it_has_two_readings():
    assert {number_in(text, whole=True) for text in ("1500", "1,500", "1.500", "1 500", "1.5E+03", 1500.0)} == {1500}
    assert {number_in(text, whole=False) for text in ("1234.5", "1234,5", "1,234.50", "1.234,5")} == {1234.5}
    with pytest.raises(ValueError, match="two ways"):
        number_in("1,234", whole=False)


def test_an_id_finds_its_case_however_its_number_or_path_is_written():
    matched = match_names(["7", "8.0", "images/9.png", "10"], ["007", "8", "9", "010", "0010"])
    assert matched == {"7": "007", "8.0": "8", "images/9.png": "9"}


def test_a_page_gets_pictures_from_beside_its_table_and_no_other_file(tmp_path):
    for name in ("logo.png", "keys.json", "answer.html"):
        (tmp_path / name).write_text("x")
    row = {"id": 1, "response": '<img src="logo.png"><img src="keys.json"><iframe src="answer.html"></iframe>'}
    found, _ = epochs(tmp_path, "m.jsonl", as_lines([row]))
    assert list(found["m", None]["1"][0].page().files) == ["code.html", "logo.png"]


def test_a_cases_id_that_was_saved_as_a_float_is_the_whole_number(tmp_path):
    ids = ["1.0", "2", "2.0", "1.5", "1.10", "v3.0"]
    (tmp_path / "cases.csv").write_text(as_csv([{"id": own, "html": "<p>Hi</p>", "private": "1.0"} for own in ids]))
    cases = list_cases(tmp_path / "cases.csv")
    assert set(cases) == {"1", "2", "1.5", "1.10", "v3.0"}
    assert json.loads(cases["1"].settings.read_text())["private"] is True
    assert match_names(["1.0", "2"], cases) == {"1.0": "1", "2": "2"}
