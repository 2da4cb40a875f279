"""`export --format messages|preferences`: filters, pairs, marks, and what an older run lacks."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.factory import CONTRACT, Story, condition, scored_run
from vhsite.cli import main
from vhsite.page.reply import extract_html
from vhsite.store.cells import CellOrigin
from vhsite.store.experiment import Limits
from vhsite.store.reader import Run

FIRST_FORMAT = Path(__file__).parents[1] / "store" / "formats" / "v1"
GATED = condition("gated", controller="tool_loop", model="agent", gate=True, limits=Limits(epochs=4))


def export(folder, form, *options, runs=("synthetic",), code=0):
    """The samples, and what the command said."""
    arguments = [word for run in runs for word in ("--run", run)]
    arguments += ["--runs-dir", folder, "--format", form, "--out", folder / "data", *options]
    done = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    lines = [] if code else (folder / "data" / f"{form}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines], done.stderr


def make(folder, scores, run_id="synthetic", reply="Done.", **options):
    """A synthetic run that ranks by fidelity, which is a fifth of its score, with a short transcript for each epoch."""
    run = scored_run(folder, scores, run_id, conditions=[GATED], size=(64, 48), **options)
    evaluation = run.evaluation()
    (evaluation.path / "evaluation.json").write_bytes(evaluation.record.replace(headline="fidelity").to_bytes())
    scores = [score.model_dump(mode="json") for score in evaluation.scores]
    with (evaluation.path / "scores.jsonl").open("w") as stream:
        for score in scores:
            score["measures"]["fidelity"] = {"value": score["score"] and score["score"] / 5}
            stream.write(json.dumps(score) + "\n")
    for cell in (cell for cell in run.cells() if cell.epochs):
        source = {"type": "image", "sha256": run.cases[cell.key.case].pictures[0].sha256}
        lines = [{"role": "system", "content": "Rules."}, {"role": "user", "content": [source]}]
        lines.append({"role": "assistant", "outcome": "ok", "content": [{"type": "text", "text": reply}]})
        text = "".join(json.dumps({"epoch": epoch.number, **line}) + "\n" for epoch in cell.epochs for line in lines)
        run.transcript_path(cell.key, 1).write_text(text)
    return run


@pytest.fixture
def repairs(tmp_path):
    stories = [Story([2.0, 3.0, 2.5, 4.5]), Story([None, 1.0], faked=0.8), Story([], status="pending")]
    make(tmp_path, {"gated": stories, "plain": [1, 1, 1]})
    return tmp_path


@pytest.mark.parametrize(
    ("options", "fidelities"),
    [
        ([], [0.4, 0.6, 0.5, 0.9, None, 0.2]),
        (["--accepted"], [0.9]),
        (["--verdict", "hacked"], [0.2]),
        (["--min-fidelity", "0.5"], [0.6, 0.5, 0.9]),
        (["--helpful-repairs"], [0.6, 0.9]),
        (["--helpful-repairs", "--margin", "0.3"], [0.9]),
        (["--condition", "plain"], []),
    ],
)
def test_filters_choose_epochs(repairs, options, fidelities):
    samples, _ = export(repairs, "messages", *options)
    assert [sample["fidelity"] for sample in samples] == fidelities


def test_a_sample_has_its_own_epochs_scores_and_feedback_and_all_that_is_left_out_is_counted(repairs):
    samples, words = export(repairs, "messages")
    second = samples[1]
    assert (second["epoch"], second["score"], second["accepted"], second["cell_accepted"]) == (2, 3.0, False, True)
    assert (second["repair"], second["fidelity_gain"], second["gate_feedback"][:4]) == (True, 0.2, "Move")
    source = repairs / "synthetic" / "cases" / "case-1" / "source.png"
    assert (repairs / "data" / second["images"][0]).read_bytes() == source.read_bytes()
    assert "transcripts are leaving the run" in words
    assert "3 epochs: made without a model" in words and "1 cell: unfinished" in words


@pytest.mark.parametrize("form", ["messages", "preferences"])
@pytest.mark.parametrize("mark", ["simulated", "private"])
def test_simulated_and_private_data_are_marked(tmp_path, form, mark):
    make(tmp_path, {"gated": [Story([1.0, 4.0])]}, **{mark: True})
    samples, words = export(tmp_path, form, "--include-private")
    assert {(sample["simulated"], sample["private"]) for sample in samples} == {
        (mark == "simulated", mark == "private")
    }
    assert f"Marked `{mark}`" in words


@pytest.mark.parametrize("form", ["messages", "preferences"])
def test_private_cases_stay_in_the_run_unless_they_are_asked_for(tmp_path, form):
    make(tmp_path, {"gated": [Story([1.0, 4.0])]}, private=True)
    samples, words = export(tmp_path, form)
    assert not samples and "--include-private" in words and not list((tmp_path / "data").rglob("*.png"))


def test_a_conversation_that_two_runs_hold_is_exported_once(tmp_path):
    shutil.copytree(make(tmp_path, {"gated": [Story([1.0, 4.0])]}).path, tmp_path / "copy")
    make(tmp_path, {"gated": [Story([1.0, 4.0])]}, run_id="adopter")
    first = Run(tmp_path / "synthetic")
    (cell,) = Run(tmp_path / "adopter").cells()
    adopted = cell.replace(origin=CellOrigin(run=first.id, created=first.record.created, key=cell.key))
    (tmp_path / "adopter" / "cells" / cell.key.path / "cell.json").write_bytes(adopted.to_bytes())
    samples, words = export(tmp_path, "messages", runs=["synthetic", "copy", "adopter"])
    assert [sample["epoch"] for sample in samples] == [1, 2] and "4 epochs: a copy" in words


def test_what_a_first_format_run_lacks_is_reported_and_not_made_up(tmp_path):
    run = Run(shutil.copytree(FIRST_FORMAT, tmp_path / "v1"))
    samples, words = export(tmp_path, "messages", runs=["v1"])
    assert [(sample["epoch"], sample["fidelity"]) for sample in samples] == [(1, None), (2, None)]
    assert [sample["score"] for sample in samples] == [
        s.score for s in run.evaluation().scores if s.cell[1] == "atomic"
    ]
    for sample in samples:
        places = [part for message in sample["messages"] for part in message["content"] if part["type"] == "image"]
        assert len(places) == len(sample["images"]) >= 2  # The source and the epoch's render are in the run.
    assert "pictures that the run did not store" in samples[0]["lacks"] and "did not store" in words
    pairs, words = export(tmp_path, "preferences", "--metric", "fidelity", runs=["v1"])
    assert pairs == [] and "no fidelity in this evaluation" in words and "vhsite reevaluate --run v1" in words


def test_any_text_stays_on_its_line(tmp_path):
    make(tmp_path, {"gated": [Story([4.0])]}, reply="a\u2028b\x85c 汉 \ud83d")
    [sample], _ = export(tmp_path, "messages")
    assert sample["messages"][-1]["content"][0]["text"] == "a\u2028b\x85c 汉 ?"


def test_a_narrower_export_takes_away_the_pictures_of_the_one_before(repairs):
    export(repairs, "messages")
    (repairs / "data" / "messages-images" / "mine.png").touch()
    [sample], _ = export(repairs, "messages", "--accepted")
    left = {path.name for path in (repairs / "data" / "messages-images").iterdir()}
    assert left == {"mine.png", Path(sample["images"][0]).name}


def pairs_of(samples):
    return [(sample["chosen_condition"], sample["rejected_condition"]) for sample in samples]


def test_each_page_loses_to_the_nearest_clean_page_past_the_margin(tmp_path):
    scores = {"a": [1.0], "b": [1.1], "c": [2.0], "d": [3.0], "partial": [Story([4.0], partial=True)]}
    run = make(tmp_path, scores | {"suspect": [Story([2.5], faked=0.2)], "hacked": [Story([5.0], faked=0.8)]})
    samples, _ = export(tmp_path, "preferences")
    assert pairs_of(samples) == [("c", "a"), ("c", "b"), ("d", "c"), ("d", "suspect")]
    assert pairs_of(export(tmp_path, "preferences", "--margin", "0.3")[0]) == [("d", "a"), ("d", "b")]
    assert pairs_of(export(tmp_path, "preferences", "--min-fidelity", "0.6")[0])[0] == ("d", "a")
    first = samples[0]
    page = run.epoch_dir(run.record.cells[2], 1) / "code.html"
    assert extract_html(first["chosen"][0]["content"][0]["text"]).strip() == page.read_text().strip()
    assert "64 x 48 CSS pixels" in first["prompt"][1]["content"][1]["text"] and len(first["images"]) == 1


def test_a_page_that_uses_a_crop_is_marked_or_left_out(tmp_path):
    run = make(tmp_path, {"a": [1.0], "b": [2.0], "cropped": [3.0]})
    record = run.cell_dir(run.record.cells[2]) / "cell.json"
    cell = json.loads(record.read_text())
    cell["epochs"][0]["artifact"]["files"].append("logo.png")
    record.write_text(json.dumps(cell))
    assert [bool(sample["lacks"]) for sample in export(tmp_path, "preferences")[0]] == [False, True]
    assert pairs_of(export(tmp_path, "preferences", "--self-contained")[0]) == [("b", "a")]


def test_pages_are_paired_across_runs_but_never_across_sources_or_contracts(tmp_path):
    make(tmp_path, {"a": [1.0, 4.0]}, "one")
    make(tmp_path, {"b": [2.0, 4.0]}, "two")
    make(tmp_path, {"c": [5.0, 5.0]}, "other", contract=CONTRACT.replace(tolerances={"position": 1.0}))
    samples, _ = export(tmp_path, "preferences", runs=["one", "two", "other"])
    assert pairs_of(samples) == [("b", "a")] and samples[0]["case"] == "case-1"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--condition", "gatde"], "Did you mean 'gated'"),
        (["--metric", "fidelty"], "Did you mean 'fidelity'"),
        (["--margin", "nan"], "not a number"),
        (["--self-contained"], "is for --format preferences"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(repairs, options, words):
    assert words in export(repairs, "messages", *options, code=2)[1] and not (repairs / "data").exists()


def test_a_run_that_ranks_by_repair_gives_training_data(tmp_path):
    make(tmp_path, {"gated": [Story([2, 4.5])]})
    evaluation = Run(tmp_path / "synthetic").evaluation()
    (evaluation.path / "evaluation.json").write_bytes(evaluation.record.replace(headline="repair").to_bytes())
    assert len(export(tmp_path, "messages")[0]) == 2
