"""A run takes a gated tool loop to acceptance through each provider's real client."""

import json
import os
from unittest.mock import patch

import pytest

from tests.support import small_case
from tests.support.command import in_process
from tests.support.slow import slow
from tests.support.standin import WAYS, Answer, StandIn
from vhsite.harness import runner
from vhsite.harness.experiment_file import read_experiment_file
from vhsite.harness.plan import make_plan
from vhsite.store.reader import Run

POOR = small_case.PAGE.replace("<footer>Return ticket 12.50</footer>", "")
# Every tool is on offer, so that a constrained decoder sees every schema.
TOOLS = ["grep", "inspect", "align", "diff", "render", "write", "crop", "snapshot", "revert", "inpaint", "invoke_model"]
FORMATS = ("anthropic", "responses", "gemini", "moonshot")


def agent(seen):
    """Reasons before each call, forgets the footer, and puts it in when the gate's feedback names it."""
    page = small_case.PAGE if "Return ticket" in seen.text.partition("was not accepted")[2] else POOR
    steps = [("write", {"html": page}), ("render", {}), ("inspect", {"bbox": [0, 0, 200, 60], "format": "image"})]
    return Answer(thinking="Next step.", tools=[steps[seen.turn - 1]]) if seen.turn <= len(steps) else "Done."


def experiment(server, ways):
    lines = ['task = "image_to_code"']
    for way in ways:
        profile = server.profile(way).model_dump(exclude_defaults=True)
        lines += [f"[models.{way}]", *(f"{key} = {json.dumps(value)}" for key, value in profile.items())]
        lines += [f"[conditions.{way}]", 'controller = "tool_loop"', f'model = "{way}"', f"tools = {json.dumps(TOOLS)}"]
        lines += ['prompts = ["task_profile"]', "gate = true", "limits = { epochs = 3 }"]
    return "\n".join(lines)


@pytest.fixture(
    scope="module",
    params=[FORMATS, pytest.param([way for way in WAYS if way not in FORMATS], marks=slow)],
    ids=["each format", "each other provider"],
)
def finished(request, tmp_path_factory):
    """A run with a condition for each way, and the requests that it made."""
    folder = tmp_path_factory.mktemp("ways")
    with StandIn(agent) as server, patch.dict(os.environ, server.environment()):
        (folder / "ways.toml").write_text(experiment(server, request.param))
        plan = make_plan(read_experiment_file(folder / "ways.toml", "image_to_code"), small_case.devset())
        # In this process, whose SDKs, browser and OCR other tests have loaded.
        runner.start(folder / "runs" / "ways", plan, runner.RunSettings(workers=0, confirmed=True))
    return Run(folder / "runs" / "ways"), server.requests


def test_a_gated_tool_loop_runs_to_acceptance(finished):
    run, requests = finished
    assert [seen.refusal for seen in requests if seen.refusal] == []
    for cell in run.cells():
        assert [epoch.gate.verdict for epoch in cell.epochs] == ["rejected", "accepted"], cell.key
        assert [call.is_error for epoch in cell.epochs for call in epoch.tool_calls] == [False] * 6, cell.key


def test_the_repairs_are_exported_with_every_picture_that_the_model_saw(finished, tmp_path):
    run, requests = finished
    options = ["--format", "messages", "--helpful-repairs", "--out", tmp_path]
    in_process("export", "--run", run.id, "--runs-dir", run.path.parent, *options, cwd=tmp_path)
    samples = [json.loads(line) for line in (tmp_path / "messages.jsonl").read_text().splitlines()]
    assert [sample["condition"] for sample in samples] == [key.condition for key in run.record.cells]
    closing = next(seen for seen in requests if seen.turn == 4 and "was not accepted" in seen.text)
    for sample in samples:
        assert [(tmp_path / name).read_bytes() for name in sample["images"]] == [i.data for i in closing.images]
        assert (len(sample["images"]), sample["accepted"], sample["lacks"]) == (4, True, [])
        assert "Return ticket" in sample["messages"][1]["content"][-1]["text"] and sample["fidelity_gain"] > 0
        assert [tool["function"]["name"] for tool in sample["tools"]] == TOOLS
    # The source is the case's and the render is the epoch's: the close-up and the gate's picture are stored.
    assert {len(run.shown_pictures(key)) for key in run.record.cells} == {2}
