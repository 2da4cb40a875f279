import json
from xml.etree import ElementTree

import pypdfium2
import pytest
from click.testing import CliRunner

from tests.support.factory import make_run, scored_run
from tests.support.slow import slow
from vhsite.cli import main


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "runs"


def export(*args, code=0):
    result = CliRunner().invoke(main, ["export", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def words(svg):
    return " ".join(ElementTree.parse(svg).getroot().itertext())


def test_several_runs_give_all_their_rows_or_a_refusal(runs):
    scored_run(runs, {"A": [1]}, "a")
    scored_run(runs, {"A": [2, 3]}, "b")
    assert [row["run"] for row in json.loads(export("--run", "a", "--run", "b").stdout)] == ["a", "b", "b"]
    assert "vhsite merge a b" in export("--run", "a", "--run", "b", "--format", "latex", code=2).stderr
    assert "takes one run" in CliRunner().invoke(main, ["verify", "--run", "a", "--run", "b"]).stderr


def test_a_broken_seal_is_warned_of_apart_from_the_rows(runs):
    scores = scored_run(runs, {"A": [1.25]}, "r").evaluation().path / "scores.jsonl"
    scores.write_text(scores.read_text().replace("1.25", "4.75"))
    result = export("--run", "r")
    assert "The seal is broken" in result.stderr and json.loads(result.stdout)[0]["score"] == 4.75


def test_the_latex_table_takes_columns_and_a_caption(runs):
    scored_run(runs, {"A": [1, 2], "B": [4, 5]}, "r", simulated=True)
    text = export("--run", "r", "--format", "latex", "--columns", "visual, passed", "--caption", "50% & up").stdout
    assert r"Condition & Visual & Passed \\" in text and r"B & 4.50 & 2/2 \\" in text
    assert r"\caption{Simulated: no figure here measures a model. 50\% \& up}" in text
    assert "Did you mean 'passed'" in export("--run", "r", "--format", "latex", "--columns", "pased", code=2).stderr
    assert "--caption is for --format latex" in export("--run", "r", "--caption", "x", code=2).stderr


def test_figures_are_drawn_at_the_columns_width_with_their_text_as_text(runs, tmp_path):
    make_run(runs, "r", cases=["<b>one</b>", *"bcdefg"], simulated=True)
    export("--run", "r", "--format", "figures", "--width", 3, "--case", "<b>one</b>", "--condition", "H1P1")
    folder = tmp_path / "r-figures"
    for name in ("ranking", "differences", "effects", "trajectories", "cost", "cases"):
        (page,) = pypdfium2.PdfDocument(folder / f"{name}.pdf")
        assert page.get_width() == pytest.approx(3 * 72, abs=1)
        assert "Simulated" in page.get_textpage().get_text_range() and "Simulated" in words(folder / f"{name}.svg")
        assert f"{{{name}.pdf}}" in (folder / "figures.tex").read_text()
    assert "<b>one</b>" in words(folder / "cases.svg") and "ocr_flow (baseline)" in words(folder / "ranking.svg")
    assert (folder / "cases.svg").read_text().count("data:image/jpeg") == 2


@slow
def test_a_figure_that_the_run_cannot_give_is_named_and_private_cases_stay_out(runs, tmp_path):
    make_run(runs, "r", cases=2, private=True)
    assert "add --include-private" in export("--run", "r", "--format", "figures", "--case", "case-1", code=2).stderr
    assert "No figure of cases" in export("--run", "r", "--format", "figures").stderr
    assert not (tmp_path / "r-figures" / "cases.svg").exists()
