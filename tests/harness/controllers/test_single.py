import json

import pytest

from tests.support.standin import Answer
from tests.support.standin.cell import TinyCell, png
from vhsite.store.cells import GateReport
from vhsite.store.files import sha256


def cut(text):
    return Answer(text, stop="max_tokens")


@pytest.mark.parametrize(
    ("answers", "ended", "artifact"),
    [
        (["Whole."], "natural", "Whole."),
        (["", "Whole."], "natural", "Whole."),
        ([cut("A long start"), "Whole."], "natural", "Whole."),
        (["", ""], "empty", None),
        ([cut("A long start"), cut("Short")], "cut_off", "A long start"),
        ([cut("A long start"), ""], "cut_off", "A long start"),
        ([Answer("No.", stop="refusal")], "refused", None),
    ],
)
def test_a_poor_reply_is_retried_once_and_the_best_is_kept(standin, tmp_path, answers, ended, artifact):
    standin.responder = lambda seen: answers[len(standin.requests) - 1]
    cell = TinyCell(tmp_path, "single", standin.profile())
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, cell.artifact) == (ended, len(answers), artifact)


@pytest.mark.parametrize("limits", [{"turns": 1}, {"cost_usd": 1e-6}])
def test_the_turn_and_cost_limits_forbid_the_retry(standin, tmp_path, limits):
    standin.responder = lambda seen: cut("A start")
    cell = TinyCell(tmp_path, "single", standin.profile(), limits=limits)
    assert (cell.run().ended, len(standin.requests), cell.artifact) == ("cut_off", 1, "A start")


def test_time_ends_a_stalled_reply_and_keeps_what_came(standin, tmp_path):
    TinyCell(tmp_path / "warm", "single", standin.profile()).run()
    standin.responder = lambda seen: Answer("1234" * 4, fault="stall")
    cell = TinyCell(tmp_path, "single", standin.profile(), limits={"seconds": 1})
    assert (cell.run().ended, cell.artifact, cell.meter.usage.partial) == ("timeout", "1234" * 3, True)


def test_the_transcript_has_the_feedback_the_raw_reply_and_hashes_for_images(standin, tmp_path):
    cell = TinyCell(tmp_path, "single", standin.profile())
    cell.run(GateReport(accepted=False, feedback="Move it left."))
    _, asked, answered = json.loads(json.dumps(cell.transcript))
    assert asked["content"][0]["sha256"] == sha256(png()) and "Move it left." in standin.requests[0].text
    assert answered["content"] == [{"type": "text", "text": "OK"}]
