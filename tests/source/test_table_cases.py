"""A table as a devset."""

import base64
import json

import pytest
from PIL import Image

from tests.support.factory import picture
from tests.test_tabular import as_csv, as_lines, as_parquet
from vhsite.errors import VhsiteError
from vhsite.source.drawn import unusable_rows
from vhsite.source.listing import list_cases
from vhsite.source.loading import find_cases, private_cases
from vhsite.source.options import DrawingOptions
from vhsite.store.files import write_files

PNG = picture("a.png", "a")[1]["a.png"]
HTML = '<h1>Café</h1><img src="img/logo.png">'
ENCODED = base64.b64encode(PNG).decode()
FORMS = {
    "hub.parquet": as_parquet([{"id": 7, "image": {"bytes": PNG, "path": None}, "html": HTML}]),
    "unnamed.parquet": as_parquet([{"image": {"bytes": PNG, "path": "shots/7.png"}, "text": HTML}]),
    "bytes.parquet": as_parquet([{"id": "7", "screenshot": PNG, "reference": HTML}]),
    "base64.jsonl": as_lines([{"id": 7.0, "image": f"data:image/png;base64,{ENCODED}", "html": HTML}]).encode(),
    "metadata.jsonl": as_lines([{"file_name": "folder/7.png", "text": HTML}]).encode(),
    "printed.csv": as_csv([{"id": 7, "image": {"bytes": PNG, "path": None}, "html": HTML}]).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_row_is_the_same_case_as_its_files(tmp_path, name):
    own = {"folder/7.png": PNG, "folder/7.html": HTML.encode(), "folder/img/logo.png": PNG, "img/logo.png": PNG}
    write_files(tmp_path, {name: FORMS[name], **own}, durable=False)
    (from_table,), (from_folder,) = (find_cases(tmp_path / devset).values() for devset in (name, "folder"))
    assert from_table() == from_folder() and "reference/img/logo.png" in from_table().files


def test_the_shards_of_a_data_set_are_one_table_whose_rows_are_numbered_from_0(tmp_path):
    rows = [{"image": {"bytes": PNG, "path": None}, "difficulty": "hard", "private": True}] * 2
    write_files(tmp_path, {f"data/test-0000{n}-of-00002.parquet": as_parquet(rows) for n in (0, 1)}, durable=False)
    cases = find_cases(tmp_path)
    assert list(cases) == ["0", "1", "2", "3"]
    assert (cases["3"]().record.tags, cases["3"]().record.private) == ({"difficulty": "hard"}, True)
    assert private_cases(tmp_path) == set(cases) and private_cases(tmp_path / "absent") == set()
    (tmp_path / "data/train-00000-of-00001.parquet").write_bytes(as_parquet(rows))
    with pytest.raises(VhsiteError, match="several tables: test and train"):
        find_cases(tmp_path)


def test_bad_rows_are_named_and_a_table_that_changed_is_read_again(tmp_path, caplog):
    path = tmp_path / "cases.parquet"
    rows = [(1, PNG), (2, None), (1, PNG), (4, PNG[:200]), (5, PNG)]
    path.write_bytes(as_parquet([{"id": number, "image": data} for number, data in rows]))
    assert list(list_cases(path)) == ["1", "4", "5"]
    assert unusable_rows(path, ["1", "4", "5"], DrawingOptions(), (), 0) == {"4"}
    for said in ("row 2: it has no image", "row 3: it has the id of row 1", "row 4: case '4' is left out"):
        assert f"cases.parquet, {said}" in caplog.text
    path.write_bytes(as_parquet([{"id": 6, "image": PNG}]))
    assert list(list_cases(path)) == ["6"]


def test_a_row_gets_no_picture_from_outside_the_tables_folder(tmp_path, caplog):
    write_files(tmp_path, {"mine.png": PNG, "set/shots/own.png": PNG}, durable=False)
    folder = tmp_path / "set"
    (folder / "link.png").symlink_to(tmp_path / "mine.png")
    (folder / "up").symlink_to(tmp_path)
    outside = ["../mine.png", str(tmp_path / "mine.png"), "link.png", "up/mine.png", "shots/../../mine.png", "a\0.png"]
    paths = [*outside, "shots/own.png", str(folder / "shots/own.png")]
    (folder / "cases.jsonl").write_text(as_lines([{"id": n, "image": path} for n, path in enumerate(paths)]))
    assert list(list_cases(folder / "cases.jsonl")) == ["6", "7"]
    assert caplog.text.count("lies outside the table's folder") == len(outside)
    (folder / "cases.jsonl").write_text(as_lines([{"id": 1, "image": {"bytes": None, "path": outside[0]}}]))
    with pytest.raises(VhsiteError, match="every image lies outside"):
        list_cases(folder / "cases.jsonl")


def test_a_table_and_its_pictures_may_all_be_links_into_one_store(tmp_path):
    rows = as_lines([{"file_name": "7.png"}]).encode()
    write_files(tmp_path, {"blobs/a": rows, "blobs/b": PNG, "snapshot/README.md": b""}, durable=False)
    (tmp_path / "snapshot/metadata.jsonl").symlink_to("../blobs/a")
    (tmp_path / "snapshot/7.png").symlink_to("../blobs/b")
    assert list_cases(tmp_path / "snapshot/metadata.jsonl")["7"].source.read_bytes() == PNG


def test_a_private_row_writes_nothing_beside_the_pictures(tmp_path):
    rows = as_lines([{"image": "shots/7.png", "private": True}]).encode()
    write_files(tmp_path, {"cases.jsonl": rows, "shots/7.png": PNG}, durable=False)
    assert find_cases(tmp_path / "cases.jsonl")["7"]().record.private
    assert [path.name for path in (tmp_path / "shots").iterdir()] == ["7.png"]


def test_two_columns_of_pictures_need_a_choice(tmp_path):
    path = tmp_path / "cases.parquet"
    path.write_bytes(as_parquet([{"id": 1, "image": b"", "screenshot": PNG}]))
    with pytest.raises(VhsiteError, match=r"'image' and 'screenshot'\. Say which: --devset-column image="):
        list_cases(path)
    assert list_cases(path, ["image=screenshot"])["1"].source.read_bytes() == PNG


def test_a_row_of_html_alone_is_drawn_in_the_window_that_is_given(tmp_path):
    path = tmp_path / "pages.jsonl"
    path.write_text(json.dumps({"id": "red", "html": '<body style="margin:0;height:500px;background:#f00">'}))
    case = find_cases(path, DrawingOptions(viewport="400x300"))["red"]()
    assert (case.width, case.height, case.viewport.size) == (400, 500, (400, 300)) and case.reference
    assert Image.fromarray(case.pixels).getpixel((9, 9)) == (255, 0, 0)
