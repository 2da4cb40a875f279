import csv
import io

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.factory import Story, condition, mishap, scored_run
from vhsite.analysis import exports, markup
from vhsite.analysis.frames import load_run
from vhsite.errors import UsageError

AWKWARD = r"=a|b *c* <i> [d](e) _f_ 50% & $g$ \h #1 ~{^}"


def html(text):
    return BeautifulSoup(MarkdownIt().enable(["table", "strikethrough"]).render(text), "html.parser")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    scores = {AWKWARD: [1.5, mishap("pending")], "case": [Story([4], partial=True), None], "copy": [(5, 4), (5, 3)]}
    options = {"cases": ["@first", "第二"], "conditions": [condition("copy", role="control")], "simulated": True}
    return scored_run(tmp_path_factory.mktemp("runs"), scores, **options)


def test_the_matrix_keeps_names_as_text_and_shows_what_is_missing(run):
    head, *rows = csv.reader(io.StringIO(exports.render(load_run(run.path), "matrix")))
    assert head == ["case", f"'{AWKWARD}", "case (condition)", "copy r1", "copy r2", "metric", "contract", "simulated"]
    assert [row[:5] for row in rows] == [
        ["'@first", "1.5", "4.0 (partial)", "5.0", "4.0"],
        ["第二", "unavailable", "", "5.0", "3.0"],
    ]
    assert {row[-1] for row in rows} == {"true"}


def test_the_report_has_the_aggregate_and_then_a_table_per_case(run):
    page = html(exports.render(load_run(run.path), "markdown"))
    headings = [heading.text for heading in page.find_all("h3")]
    assert headings[0] == "Conditions (simulated)" and headings[-2:] == ["@first (simulated)", "第二 (simulated)"]
    assert AWKWARD in [entry.text for entry in page.find("table").find_all("td")]
    assert not page.find(["a", "i"])
    assert [len(table.tbody.find_all("tr")) for table in page.find_all("table")[-2:]] == [4, 3]


@given(st.text("ab_*`[]()<>|~\\&!#$;: -1.\n", min_size=1).filter(str.strip))
def test_any_name_survives_a_markdown_table(name):
    assert html(f"| h |\n| - |\n| {markup.markdown(name)} |").td.text == " ".join(name.split())


def test_latex_escapes_names_and_sets_controls_apart(run):
    text = exports.render(load_run(run.path), "latex")
    assert r"\_f\_ 50\% \& \$g\$ \textbackslash{}h \#1 \textasciitilde{}\{\textasciicircum{}\}" in text
    assert r"\caption{Simulated" in text and text.index("Controls") < text.index("copy &")
    rows = [line for line in text.splitlines() if line.endswith(r"\\") and "multicolumn" not in line]
    assert [row.replace(r"\&", "").count("&") for row in rows] == [5] * 4
    assert "1.50 & 1/2 & 0/2 & 0/2 & 0/1" in text


def test_an_unknown_metric_is_named(run):
    with pytest.raises(UsageError, match="Did you mean 'visual'"):
        exports.render(load_run(run.path), "matrix", "visul")
