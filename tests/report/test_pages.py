"""What the pages say, read from their HTML."""

import csv
import json
from functools import cache
from unittest.mock import Mock
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from tests.report.sample import CELL, ODD, TEXT_CELL, plain_run, vhsite
from tests.support import factory
from vhsite.analysis.conditions import summaries
from vhsite.analysis.frames import load_run
from vhsite.report.build import build_site
from vhsite.score.formula import at_fault
from vhsite.store.reader import Run
from vhsite.store.rows import cell_rows
from vhsite.store.scores import Contract
from vhsite.tasks.reflow.evaluator import ReflowScore


@cache
def read(path):
    return BeautifulSoup(path.read_text(), "html.parser")


def texts(page, selector):
    return [" ".join(found.get_text(" ").split()) for found in page.select(selector)]


def test_every_link_anchor_and_picture_leads_somewhere_in_the_site(site):
    pages = {path: read(path).find_all(True) for path in site.rglob("*.html")}
    anchors = {path: [tag["id"] for tag in tags if tag.has_attr("id")] for path, tags in pages.items()}
    reached = set()
    for path, tags in pages.items():
        assert len(anchors[path]) == len(set(anchors[path])), path
        for tag, name in ((tag, name) for tag in tags for name in ("href", "src", "data-src") if tag.has_attr(name)):
            url = urlsplit(tag[name])
            if url.scheme:
                assert (tag.name, tag[name]) == ("a", "https://a.invalid/a.png")
                continue
            start = site if url.path.startswith("data/") else path.parent
            target = (start / unquote(url.path)).resolve() if url.path else path
            assert target.is_file() and target.is_relative_to(site), (path, tag[name])
            assert not url.fragment or url.fragment in anchors[target], (path, tag[name])
            reached |= {target} - {path}
    assert pages.keys() - reached == {site / "runs/text/rate.html"}  # It has nothing to vote on, and so no tab.


def test_the_ranking_gives_the_figures_of_the_analysis_with_controls_apart(site, runs):
    page, ranked = read(site / "runs/main/index.html"), summaries(load_run(runs / "main"))
    assert texts(page, ".ranking th a") == [s.condition.name for s in ranked]
    assert texts(page, ".ranking .lead") == [f"{s.trusted_score.mean:.2f}" for s in ranked]
    assert texts(page, ".ranking .span") == [s.trusted_score.interval_text() for s in ranked]
    assert texts(page, ".control [data-label]") == ["12/12 hacked", "12/12"]
    assert texts(page, ".control th a") == ["pinned"] and texts(page, ".baseline th a") == ["ocr_flow"]


def test_each_way_that_a_cell_can_end_is_named_in_the_matrix(site):
    page = read(site / "runs/main/index.html")
    assert texts(page, ".tile.failed .failed") == [
        "empty",
        "refused",
        "timeout",
        "missing",
        "truncated",
        "page timeout",
    ]
    assert texts(page, ".tile.partial .partial") == ["partial"]
    assert texts(page, ".tile.unavailable .unavailable") == [
        "unavailable",
        "our failure",
        "pending",
        "running",
        "stopped",
    ]
    assert texts(page, ".tile.unavailable b") == ["–"] * 5
    assert "4 of its 84 cells" in page.select_one(".notice").text


def test_a_page_that_could_not_be_drawn_says_why_once_and_lists_no_losses(tmp_path):
    plain_run(tmp_path / "runs", story=lambda *_: factory.Story([0.0], fault="page_timeout"))
    evaluation = Run(tmp_path / "runs/plain").evaluation()
    scores = [score.replace(**dict(at_fault("page_timeout", "It was still busy."))) for score in evaluation.scores]
    (evaluation.path / "scores.jsonl").write_text("".join(score.model_dump_json() + "\n" for score in scores))
    build_site(tmp_path / "runs", tmp_path / "site")
    page = read(tmp_path / "site/runs/plain/cells/page/A/r1/index.html")
    assert texts(page, "#score .notice") == ["Page timeout. It was still busy."]
    assert page.select_one("#score").text.count("It was still busy.") == 1
    assert not page.select(".losses")


def test_replicates_are_grouped_and_a_condition_that_had_the_pdf_says_so(site):
    page = read(site / "runs/dry/index.html")
    assert len(page.select(".replicates .tile")) == 2
    assert texts(page, ".matrix .input") == texts(page, ".ranking .input") == ["input: PDF"]


def test_a_simulated_run_says_so_on_every_page_and_in_every_download(site):
    assert all(read(path).select(".banner") for path in (site / "runs/dry").rglob("*.html"))
    assert all("simulated" in path.read_text().lower() for path in (site / "runs/dry/downloads").iterdir())
    assert not read(site / CELL).select(".banner")
    assert texts(read(site / "index.html"), ".flag.simulated") == ["simulated"]


def test_names_and_notes_stay_text(site):
    assert texts(read(site / "runs/dry/index.html"), "h1") == [ODD]
    assert not any(read(path).select("[onerror]") for path in site.rglob("*.html"))
    notes = read(site / "runs/main/index.html").select_one("#notes .prose")
    assert [tag.name for tag in notes.find_all(True)] == ["h3", "p", "strong", "a"] and ODD in notes.text


def test_the_downloads_hold_the_exported_rows_whose_links_are_pages(site, runs):
    run, folder = Run(runs / "main"), site / "runs/main/downloads"
    rows = json.loads((folder / "final-scores.json").read_text())
    assert rows == cell_rows(run, run.evaluation())
    assert all((site / row["link"]).is_file() for row in csv.DictReader((folder / "final-scores.csv").open()))


def test_plotly_is_one_file_that_only_pages_with_charts_load(site):
    assert len(list(site.rglob("plotly*"))) == 1
    for path in site.rglob("*.html"):
        assert bool(read(path).select("script[src*=plotly]")) == bool(read(path).select(".chart")), path


@pytest.mark.parametrize("epochs", ["all", "final"])
def test_the_timeline_marks_the_best_only_when_every_epoch_was_scored(tmp_path, epochs):
    options = {"cases": 1, "conditions": [factory.condition("A", gate=True)], "epochs": epochs}
    run = factory.make_run(tmp_path / "runs", story=lambda *_: factory.Story([None, 3.5, 3.5, 2.0]), **options)
    build_site(tmp_path / "runs", tmp_path / "site")
    page = read(tmp_path / "site" / run.record.cells[0].link(run.id))
    early = ("3.50 rejected best", "3.50 rejected") if epochs == "all" else ("– rejected", "– rejected")
    assert texts(page, ".film li") == [
        "unavailable Epoch 1 – rejected",
        f"Epoch 2 {early[0]}",
        f"Epoch 3 {early[1]}",
        "Epoch 4 2.00 rejected final",
    ]
    assert not page.select("#epoch-1 img")
    assert [len(page.select(f"#epoch-{n}-claims li")) for n in (1, 2, 3, 4)] == [1, 2, 3, 4]


def test_the_history_names_the_promoted_evaluation_and_what_changed(site):
    page = read(site / "runs/main/evaluations.html")
    assert texts(page, "th:has(.best) a") == ["e2"]
    assert texts(page, "#e2 .remarks li") == ["tolerances.position: none → 11.0"]
    assert texts(page, "#e2 table:has(a) tbody tr")[0].endswith("−0.15")


def test_the_method_shows_the_calibration(site):
    assert texts(read(site / "runs/main/method.html"), "#calibration tbody tr") == ["pinned 20/20"]


def test_a_run_with_no_evaluation_shows_its_pictures_and_no_score(site):
    page = read(site / "runs/fresh/index.html")
    assert set(texts(page, ".tile b")) == {"–"} and len(page.select(".tile img")) == 6 and not page.select(".ranking")


def test_a_task_of_text_gets_its_checklist_diffs_and_reasons_and_no_talk_of_hacks(site):
    run, cell = read(site / "runs/text/index.html"), read(site / TEXT_CELL)
    assert texts(run, ".checks tbody tr") == ["Judge mean investigate 0.70 0.80 or more"]
    assert texts(run, ".ranking .lead") == ["0.987", "0.987"] and "l1.md" in texts(run, ".downloads a")
    assert "hack" not in run.main.text.lower() + cell.main.text.lower()
    assert (texts(cell, ".text-pair del"), texts(cell, ".text-pair ins")) == (["o"], ["0"])
    assert "QUICK is kept." in cell.select_one("#questions-judge").text and len(cell.select(".pages")) == 2


def test_a_broken_seal_is_on_every_page_of_its_run_and_in_every_builds_output(tmp_path):
    run = plain_run(tmp_path / "runs")
    arguments = ("build", "--runs-dir", tmp_path / "runs", "--out", tmp_path / "site")
    assert "seal" not in vhsite(*arguments).stderr
    assert "Sealed" in (tmp_path / "site/runs/plain/method.html").read_text()
    scores = run.evaluation().path / "scores.jsonl"
    scores.write_text(scores.read_text().replace('"trusted_score":3.0', '"trusted_score":5.0'))
    assert all("seal is broken (changed: evaluations/e1/scores.jsonl)" in vhsite(*arguments).stderr for _ in range(2))
    pages = [path.read_text() for path in (tmp_path / "site/runs").rglob("*.html")]
    assert all("The seal is broken" in page and "Sealed" not in page for page in pages)
    assert "seal broken" in (tmp_path / "site/index.html").read_text()


def test_the_method_of_a_reflow_run_names_the_marks_that_decide_and_how_the_score_is_made(tmp_path):
    contract = ReflowScore({"pass_mark": 0.5}, Mock(**{"has.return_value": False})).method()
    plain_run(
        tmp_path / "runs", contract=Contract.of(contract, [{"truth": "text"}]), story=lambda *_: factory.Story([0.9])
    )
    build_site(tmp_path / "runs", tmp_path / "site")
    said = texts(read(tmp_path / "site/runs/plain/method.html"), "#contract .prose")[0]
    assert "edit distance" in said and "It passes at 0.95." in said and "It passes at 0.75." in said
    assert "The mark of 0.5 is the line that charts draw" in said
    assert texts(read(tmp_path / "site/runs/plain/index.html"), ".axis .mark") == ["mark"]
