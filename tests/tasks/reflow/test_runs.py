"""Whole runs, through the real command: the embedded OCR, a dry run, and a stand-in for the model."""

import json

import pytest

from tests.support.command import rows, vhsite
from tests.support.factory import make_run
from tests.support.slow import slow
from tests.support.standin import Answer, StandIn
from vhsite.errors import VhsiteError
from vhsite.harness.experiment_file import find_experiment, read_experiment_file
from vhsite.harness.plan import resolve_experiment
from vhsite.harness.protocols import CaseSource
from vhsite.store.reader import Run
from vhsite.tasks.reflow.cases import find_cases
from vhsite.tasks.reflow.corpus import Corpus, Passage, write_corpus

SECRET = "xylograph"
BLOCKS = [f"{SECRET} one\n" + "0123456789\n" * 7 + "end", f"{SECRET} two\n" + "abcdefghi\n" * 18 + "finish"]
SESSIONS = [f"[user]\n{SECRET} {name}\n\n[assistant]\nYes?\n\n[user]\nGo on." for name in ("first", "second")]


def reports(run, evaluation=None):
    folder = Run(run).evaluation(evaluation).path
    return [json.loads(path.read_text()) for path in sorted(folder.glob("l?-results.json"))]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reflow")
    write_corpus(Corpus(*([Passage(text=text) for text in texts] for texts in (BLOCKS, SESSIONS))), folder / "corpus")
    return folder


@pytest.fixture(scope="module")
def responder(home):
    """Knows each page by its bytes. It reads all perfectly, but for one character of the first reflowed block."""
    loaded = [load() for load in find_cases(CaseSource(home / "corpus", {})).values()]
    known = {data: new.files["source.txt"].decode() for new in loaded for data in new.files.values()}

    def respond(seen):
        if not seen.images:
            score = 0.6 if seen.model == "claude-haiku-4-5" else 0.8
            return f"```json\n{json.dumps({'reason': f'Both mention {SECRET}.', 'score': score})}\n```"
        text, reflowed = known[seen.images[0].data], "Layout: reflowed" in seen.text
        if "Transcribe" in seen.system:
            return text.replace("end", "and") if reflowed else text
        return f"About {SECRET}, from the {'reflow' if reflowed else 'baseline'}."

    return respond


@pytest.fixture(scope="module")
def real(home, responder):
    with StandIn(responder) as server:
        arguments = "run", "reflow", "--corpus", "corpus", "--run-id", "real", "--workers", 1
        assert "--confirm" in vhsite(*arguments, cwd=home, env=server.environment(), code=1).stderr
        assert not server.requests
        vhsite(*arguments, "--confirm", cwd=home, env=server.environment())
    return home / "runs" / "real", server


@slow
def test_the_embedded_ocr_reads_when_there_is_no_model(tmp_path):
    done = vhsite("run", "reflow-ocr", "--case", "block-16", "--run-id", "ocr", "--workers", 1, cwd=tmp_path)
    (result,) = reports(tmp_path / "runs" / "ocr")
    assert (result["reader"], result["simulated"], result["scored"]) == ("the embedded OCR", False, 2)
    assert 0.9 < result["baseline"]["macro_accuracy"] <= 1 and 0.7 < result["reflow"]["macro_accuracy"] < 1
    assert "no decision" in done.stdout and "embedded OCR" in done.stdout


@slow
def test_the_estimate_counts_every_call_and_writes_nothing(tmp_path):
    total = next(
        line for line in vhsite("run", "reflow", "--estimate-only", cwd=tmp_path).stdout.splitlines() if "Total" in line
    )
    assert total.split()[1:3] == ["60", "70"] and "$" in total
    assert not list(tmp_path.iterdir())


@slow
def test_a_dry_run_is_marked_and_never_ships(tmp_path):
    vhsite(
        "run", "reflow", "--dry-run", "--case", "block-01,session-01", "--run-id", "dry", "--workers", 1, cwd=tmp_path
    )
    evaluation = Run(tmp_path / "runs" / "dry").evaluation()
    assert evaluation.record.summary.decision == "no decision"
    assert all(
        "simulated" in (evaluation.path / name).read_text().lower() for name in evaluation.record.summary.downloads
    )
    assert reports(tmp_path / "runs" / "dry")[0]["reflow"]["macro_accuracy"] == pytest.approx(0.97, abs=0.015)


def test_a_model_that_reads_and_answers_well_ships(real):
    run, server = real
    first, second = reports(run)
    short, long = map(len, BLOCKS)
    assert first["baseline"]["score"]["mean"] == 1
    assert first["reflow"]["score"]["mean"] == pytest.approx(1 - 1 / short / 2)
    assert first["reflow"]["macro_accuracy"] == pytest.approx(1 - 1 / (short + long))
    assert first["difference"]["low"] < first["difference"]["mean"] == pytest.approx(-1 / short / 2)
    assert (second["reflow"]["score"]["mean"], second["reflow"]["pass_rate"]) == (0.8, 1)
    assert Run(run).evaluation().record.summary.decision == "ship"
    assert len(server.requests) == 2 * 2 + 2 * 3


def test_readers_get_only_pages_and_the_judge_gets_both_answers(real):
    readers, judges = ([seen for seen in real[1].requests if bool(seen.images) == shown] for shown in (True, False))
    assert not any(SECRET in seen.text + seen.system for seen in readers)
    assert all(("↵ denotes a line break" in seen.system) == ("Layout: reflowed" in seen.text) for seen in readers)
    asked = [json.loads(seen.text) for seen in judges]
    assert sorted(material["history"] for material in asked) == SESSIONS
    assert all(m["reference"].endswith("baseline.") and m["candidate"].endswith("reflow.") for m in asked)


@slow
def test_another_judge_needs_no_replay(home, real, responder):
    with StandIn(responder) as server:
        vhsite(
            "reevaluate",
            "--run",
            "real",
            "--judge",
            "claude-haiku-4-5",
            "--confirm",
            cwd=home,
            env=server.environment(),
        )
    assert [(seen.model, len(seen.images)) for seen in server.requests] == [("claude-haiku-4-5", 0)] * 2
    run = Run(real[0])
    before, after = (run.evaluation(name).record for name in run.evaluation_ids())
    assert (after.contract.judge, after.summary.decision) == ("claude-haiku-4-5", "do not ship")
    assert before.contract.id != after.contract.id


@slow
def test_one_site_shows_both_tasks_and_withholds_a_private_corpus(home, real):
    make_run(home / "runs", "pages", cases=1)
    run = Run(real[0])
    pictures = {
        (run.case_dir(case.id) / page.path).read_bytes() for case in run.cases.values() for page in case.pictures
    }

    def published(*options):
        vhsite("build", *options, cwd=home)
        return [path.read_bytes() for path in (home / "site").rglob("*") if path.is_file()]

    files = published()
    assert all(f"runs/{name}/" in (home / "site" / "index.html").read_text() for name in ("real", "pages"))
    assert "Mean judge score" in (home / "site" / "runs" / "real" / "index.html").read_text()
    assert not any(SECRET.encode() in data or data in pictures for data in files)
    files = published("--include-private")
    assert any(f"Both mention {SECRET}".encode() in data for data in files) and pictures <= set(files)


def test_a_private_corpus_is_stored_only_under_private_folders(real):
    holders = [path for path in real[0].rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    pictures = list(real[0].rglob("*.png"))
    assert holders and pictures
    assert [path for path in holders + pictures if "private" not in path.relative_to(real[0]).parts] == []


def test_no_report_or_export_quotes_a_private_corpus(real):
    folder = Run(real[0]).evaluation().path
    assert {path.name for path in folder.glob("*.md")} == {"l1-report.md", "l2-report.md", "summary.md"}
    assert not any(SECRET in path.read_text() for path in folder.iterdir() if path.is_file())


@slow
def test_failures_count_against_reflow_and_gaps_forbid_shipping(home, responder):
    def respond(seen):
        if not seen.images:
            return '{"score": 8, "reason": "Out of ten."}'
        if "Transcribe" in seen.system and "Layout: reflowed" in seen.text:
            return Answer("", stop="refusal")
        return Answer(responder(seen), stop="max_tokens") if "Transcribe" in seen.system else responder(seen)

    arguments = "--corpus", "corpus", "--case", "block-01,session-01", "--runs-dir", "flawed", "--workers", 1
    with StandIn(respond) as server:
        vhsite("run", "reflow", *arguments, "--run-id", "r", "--confirm", cwd=home, env=server.environment(), code=None)
    found = {row["condition"]: (row["status"], row["score"]) for row in rows(home / "flawed", "r")}
    assert found["transcribe-reflow"] == ("refused", 0) and found["replay-reflow"] == ("ok", None)
    summary = Run(home / "flawed" / "r").evaluation().record.summary
    assert summary.decision == "no decision" and {check.state for check in summary.checks} == {"unavailable"}
    assert "the baseline failed or was cut off" in summary.reason and "1 of 2 cells have no score" in summary.reason


def resolved(name, **choices):
    return resolve_experiment(read_experiment_file(*find_experiment(name, "reflow")), **choices)


def test_choosing_a_model_makes_it_the_reader():
    chosen = resolved("reflow-ocr", changes={"models": {"agent": {"model": "claude-haiku-4-5"}}})
    assert {(c.controller, c.model) for c in chosen.conditions} == {("single", "agent")}
    assert {(c.controller, c.model) for c in resolved("reflow-ocr").conditions} == {("ocr", None)}


def test_an_experiment_that_cannot_be_scored_as_meant_is_refused():
    with pytest.raises(VhsiteError, match="judged against the baseline's replay"):
        resolved("reflow-replay", conditions=["replay-reflow"])
    with pytest.raises(VhsiteError, match="would be shrunk on its way to claude-haiku-4-5"):
        resolved(
            "reflow", changes={"options": {"page_width": 1500}, "models": {"agent": {"model": "claude-haiku-4-5"}}}
        )
    with pytest.raises(VhsiteError, match="Did you mean 'max_blocks'"):
        resolved("reflow", changes={"options": {"max_block": 3}})


@slow
def test_pages_fit_the_reader_and_their_tokens_are_the_ones_that_it_bills(home):
    model = "--set", "models.agent.provider=openai", "--model", "gpt-4o-mini"
    with StandIn(lambda seen: "Text") as server:
        arguments = "run", "reflow-ocr", "--case", "block-01", "--run-id", "mini", "--workers", 1, "--confirm"
        vhsite(*arguments, *model, cwd=home, env=server.environment())
    (result,) = reports(home / "runs" / "mini")
    assert Run(home / "runs" / "mini").record.experiment.options["page_width"] == 768
    billed = sum(seen.input_tokens - len(seen.system + seen.text) // 4 - 1 for seen in server.answered)
    assert result["baseline"]["image_tokens"] + result["reflow"]["image_tokens"] == billed
