"""A run, an import and `Scorer` take the same page from one text, and hold it to the same limit."""

import pytest

import vhsite
from tests.support.command import rows
from tests.support.command import vhsite as command
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset, open_cell
from vhsite import browser
from vhsite.page.page import MAX_PAGE_BYTES, Page, page_in, with_doctype
from vhsite.store.files import write_files

FRAGMENT = "<h1>Ferry</h1>\n<p>Return ticket</p>"
OVERSIZED = PAGE + "<!--" + "\u00e9" * (MAX_PAGE_BYTES // 2) + "-->"


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        (f"Here is the page:\n\n{FRAGMENT}\n\nTell me what to change.", FRAGMENT),
        (f"Sure: {FRAGMENT}", FRAGMENT),
        (f"Ferries\n{FRAGMENT}", f"Ferries\n{FRAGMENT}"),
        ("Only <b>twelve</b> left", "Only <b>twelve</b> left"),
        (f"<!DOCTYPE html>\n<html><p>Draft</p></html>\n\nBetter:\n\n{PAGE.strip()}", PAGE.strip()),
        ("I would use a <div> for this.", None),
    ],
)
def test_a_run_and_the_scorer_take_the_same_page_from_a_reply(tmp_path, reply, kept):
    context, rig = open_cell(tmp_path)
    rig.workbench.take_reply(reply)
    taken, page = context.workspace / "code.html", page_in(reply)
    if kept is None:
        assert page.is_empty and not taken.exists()
    else:
        assert taken.read_bytes() == page.html
        assert taken.read_text().removeprefix(with_doctype("")) == kept


@slow
def test_a_page_past_the_size_limit_scores_zero_by_every_road(tmp_path):
    write_files(tmp_path, {"pages/a/ferry.html": OVERSIZED.encode()}, durable=False)
    with vhsite.Scorer(workers=0) as scorer:
        results = scorer.score_many(devset() / "ferry", [OVERSIZED, tmp_path / "pages/a/ferry.html"])
    assert [(result.status, result.reward) for result in results] == [("page_too_large", 0)] * 2
    command("import", "pages", "--devset", devset(), "--run-id", "r", "--workers", 1, cwd=tmp_path)
    [row] = rows(tmp_path / "runs", "r")
    assert (row["status"], row["score"], row["verdict"]) == ("page_too_large", 0, None)


def test_what_a_run_stores_of_an_oversized_page_is_not_drawn_as_a_blank_one(tmp_path):
    context, rig = open_cell(tmp_path)
    (context.workspace / "code.html").write_text(OVERSIZED)
    assert (
        browser.picture(Page(rig.workbench.snapshot().files), rig.workbench.original.viewport).fault == "page_too_large"
    )
