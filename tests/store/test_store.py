import csv
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from vhsite.errors import VhsiteError
from vhsite.store import seals
from vhsite.store.base import Usage, now
from vhsite.store.files import append_line, file_in, inside, read_files, read_lines, version_of, within, write_files
from vhsite.store.history.events import Event
from vhsite.store.migrations import NewerFormat, read_manifest
from vhsite.store.rows import to_csv
from vhsite.store.scores import Measure
from vhsite.store.slugs import is_safe, slug, slugs

names = st.text(alphabet=st.sampled_from("aAbB1 #.%?/\\-_é汉\n"), max_size=12) | st.text(max_size=200)
trees = st.dictionaries(
    st.from_regex(r"(d[a-c]/){0,2}f[a-c #汉*]{0,3}", fullmatch=True), st.binary(max_size=40), min_size=1, max_size=5
)


@given(st.lists(names, unique=True, max_size=8))
def test_slugs_are_safe_and_distinct_whatever_the_letter_case(listed):
    ids = slugs(listed)
    assert all(map(is_safe, ids.values())) and len({value.lower() for value in ids.values()}) == len(listed)
    assert slugs(reversed(listed)) == ids


def test_a_plain_name_is_its_own_slug_and_others_stay_readable():
    assert [slug(name) for name in ("case-h1", "L1_direct_api", "v1.2")] == ["case-h1", "L1_direct_api", "v1.2"]
    assert slug("Café menu #2").startswith("Cafe-menu-2-")
    assert not any(map(is_safe, ("", "..", "CON", "index.html", "a/b", "-x", "x.")))


@given(trees, st.data())
def test_a_seal_catches_any_one_change(files, data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, files, durable=False)
        assert read_files(folder) == files
        seals.seal(folder)
        assert seals.verify(folder) == []
        victim = data.draw(st.sampled_from(sorted(files)))
        (folder / victim).write_bytes(files[victim] + b"!")
        assert version_of({**files, victim: files[victim] + b"!"}) != version_of(files)
        seals.seal(folder)  # sealing again must not bless the change
        assert seals.verify(folder) == [("changed", victim)]


@given(st.lists(st.text(), min_size=1, max_size=4), st.data())
def test_a_log_torn_at_any_byte_keeps_its_whole_lines_and_can_grow(texts, data):
    events = [Event(time=now(), kind=text) for text in texts]
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "events.jsonl"
        for event in events:
            append_line(path, event, durable=False)
        torn = path.read_bytes()[: data.draw(st.integers(0, path.stat().st_size))]
        path.write_bytes(torn)
        kept = events[: torn.count(b"\n")]
        assert read_lines(Event, path) == kept
        append_line(path, events[0], durable=False)
        assert read_lines(Event, path) == [*kept, events[0]]


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a/../../x", "a\\b", "a\nb", ""])
def test_a_stored_name_cannot_leave_its_folder(tmp_path, name):
    with pytest.raises(VhsiteError, match="not a plain path"):
        inside(tmp_path, name)


def test_nan_cannot_be_stored():
    with pytest.raises(ValidationError):
        Measure(value=float("nan"))


def test_one_unknown_price_makes_the_total_unknown():
    total = Usage(calls=1, cost_usd=0.5, input_tokens=3) + Usage(
        calls=1, cost_usd=None, cache_read_tokens=4, partial=True
    )
    assert (total.calls, total.cost_usd, total.processed_input, total.partial) == (2, None, 7, True)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    row = {"a": "=1+1", "b": " @cmd", "c": -1.5, "d": None, "e": 'say "hi",\nthen go', "=f": "-x"}
    assert list(csv.reader(io.StringIO(to_csv([row])))) == [
        ["a", "b", "c", "d", "e", "'=f"],
        ["'=1+1", "' @cmd", "-1.5", "", 'say "hi",\nthen go', "'-x"],
    ]


def test_a_run_from_a_newer_version_says_to_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99, "anything": "else"}))
    with pytest.raises(NewerFormat, match=r"format version 99.*Upgrade vhsite"):
        read_manifest(tmp_path / "run.json")


def test_a_name_or_link_that_leads_out_of_a_folder_gives_no_path(tmp_path):
    folder = tmp_path / "folder"
    write_files(tmp_path, {"secret": b"", "folder/a/page": b""})
    (folder / "out").symlink_to(tmp_path)
    (folder / "near").symlink_to(folder / "a")
    (folder / "loop").symlink_to("loop")
    for name in ("../secret", "out/secret", str(tmp_path / "secret"), "a/../../secret", "loop", "a\0", "x" * 5000):
        assert file_in(folder, name) is None
    for name in ("a/page", "near/page", "a/../a/page", str(folder / "a/page")):
        assert file_in(folder, name).samefile(folder / "a/page")
    assert within(folder, "new/file") == folder / "new/file" and within(folder, "out/new") is None
