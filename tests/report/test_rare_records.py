"""Records that few runs hold reach their pages: a template's mistake in one of them would fail the whole build."""

import pytest
from bs4 import BeautifulSoup

from tests.report.sample import KEY, edit, replace_artifact, text_run
from tests.support import factory
from vhsite.report.build import build_site
from vhsite.report.site import SiteOptions
from vhsite.store.base import Table, Usage
from vhsite.store.cells import Abandoned, GateVerdict, Observation, ToolCall
from vhsite.store.experiment import Limits
from vhsite.store.files import write_files
from vhsite.store.scores import Calibration, Evidence, TextPair, Unloaded

CELL = "rare/cells/page/A/r1/index.html"


def write_rare_runs(runs):
    conditions = [
        factory.condition("A", model="agent", gate=True, limits=Limits(epochs=3, cost_usd=2)),
        factory.condition("B", model="agent"),
        factory.condition("C", controller="import"),
    ]
    call = ToolCall(
        number=1, name="diff", observation=Observation(answered_by="ocr", stale=True, artifact_version="ab")
    )
    stories = {
        "A": factory.Story([1.0, 2.0], calls=[[call], []]),
        "B": factory.Story([3.0]),
        "C": factory.Story([2.0], usage=[None]),
    }
    options = {"cases": ["page"], "conditions": conditions, "story": lambda _, one, __: stories[one.id]}
    run = factory.make_run(runs, "rare", evaluations=2, **options)
    first, last = run.cell(KEY).epochs
    failed = GateVerdict(verdict="error", error="No answer.", tries=3, seconds=2, usage=Usage(calls=1, input_tokens=7))
    epochs = [first.replace(gate=failed, label="first_draft", attempt=2, notes=["A note.", "A note."]), last]
    abandoned = [Abandoned(attempt=1, reason="The worker died.", usage=Usage(calls=2, cost_usd=0.5))]
    (run.cell_dir(KEY) / "cell.json").write_bytes(run.cell(KEY).replace(epochs=epochs, abandoned=abandoned).to_bytes())
    (run.epoch_dir(KEY, 2) / "code.html").write_text("<p>More</p>\n" * 500)
    files = [Unloaded(address=f"a{number}.png", cause="missing") for number in range(52)]
    scores = [score.replace(unloaded=files, fetched=["https://a.invalid/a.css"]) for score in run.evaluation().scores]
    (run.evaluation().path / "scores.jsonl").write_text("".join(score.model_dump_json() + "\n" for score in scores))
    edit(run.evaluation().path / "evaluation.json", lambda record: record.update(usage={"calls": 4, "cost_usd": 1}))
    shared = {"created": factory.CREATED, "task": "image_to_code", "tables": [Table(title="T", columns=["a"], rows=[])]}
    stored = [
        Calibration(id="votes", title="Votes", run="rare", evaluation="e1", **shared),
        Calibration(id="scorer", title="The scorer", contract=factory.CONTRACT, simulated=True, **shared),
    ]
    write_files(runs, {f"_calibration/{one.id}.json": one.to_bytes() for one in stored}, durable=False)

    text = text_run(runs)
    score = text.evaluation().scores[0]
    sides = {"title": "T", "left_label": "L", "right_label": "R"}
    pairs = [
        TextPair(left="a", right="a", **sides),
        TextPair(left="a" * 200_001, right="b", **sides),
        TextPair(left="plain", right="other", diff=False, **sides),
    ]
    (text.evaluation().evidence_dir(score) / "evidence.json").write_bytes(Evidence(texts=pairs).to_bytes())
    replace_artifact(text, score.cell, {"reply.txt": b"\0"}, "reply.txt")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rare")
    write_rare_runs(folder / "runs")
    build_site(folder / "runs", folder / "site", SiteOptions(epoch_images=False))
    return folder / "site/runs"


SAID = {
    CELL: [
        "Attempt 1 was abandoned after 2 model calls ($0.50): The worker died.",
        "Epoch 1: first draft gate error",
        "The gate failed after 3 tries No answer.",
        "2.0 s more in the gate · attempt 2 Tokens",
        "The gate’s tokens 7 in",
        "diff stale",
        "ocr · artifact ab",
        "more lines of changes not shown.",
        "a49.png: missing. And 2 more.",
        "1, fetched once and frozen in the run",
        "Epoch 1, thumbnail only",
    ],
    "rare/index.html": ["The cost of C is not known."],
    "rare/evaluations.html": ["4 model calls, $1.00"],
    "rare/method.html": ["$2.00 a cell", "under e1, which is not the evaluation", "which is not this run’s."],
    "text/cells/case-1/lines/r1/index.html": [
        "The two are the same.",
        "too long to compare character by character.",
        "a… R b",
        "L plain R other",
        "reply.txt is unavailable",
    ],
}


@pytest.mark.parametrize("page", SAID)
def test_a_rare_record_is_put_into_words(built, page):
    text = " ".join(BeautifulSoup((built / page).read_text(), "html.parser").get_text(" ").split())
    assert [words for words in SAID[page] if words not in text] == []
