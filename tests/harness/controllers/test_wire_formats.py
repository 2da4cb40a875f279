"""`vhsite run` takes a gated tool loop to acceptance through each provider's real client."""

import json

import pytest

from tests.support import small_case
from tests.support.command import vhsite
from tests.support.slow import slow
from tests.support.standin import WAYS, Answer, StandIn
from vhsite.store.reader import Run

POOR = small_case.PAGE.replace("<footer>Return ticket 12.50</footer>", "")
# Every tool is on offer, so that a constrained decoder sees every schema.
TOOLS = ["grep", "inspect", "align", "diff", "render", "write", "crop", "snapshot", "revert", "inpaint", "invoke_model"]
FORMATS = ("anthropic", "responses", "gemini", "moonshot")


def agent(seen):
    """Reasons before each call, forgets the footer, and puts it in when the gate's feedback names it."""
    page = small_case.PAGE if "Return ticket" in seen.text.partition("was not accepted")[2] else POOR
    steps = [("write", {"html": page}), ("render", {})]
    return Answer(thinking="Next step.", tools=[steps[seen.turn - 1]]) if seen.turn <= len(steps) else "Done."


def experiment(server, ways):
    lines = ['task = "image_to_code"']
    for way in ways:
        profile = server.profile(way).model_dump(exclude_defaults=True)
        lines += [f"[models.{way}]", *(f"{key} = {json.dumps(value)}" for key, value in profile.items())]
        lines += [f"[conditions.{way}]", 'controller = "tool_loop"', f'model = "{way}"', f"tools = {json.dumps(TOOLS)}"]
        lines += ['prompts = ["task_profile"]', "gate = true", "limits = { epochs = 3 }"]
    return "\n".join(lines)


@pytest.mark.parametrize(
    "ways",
    [FORMATS, pytest.param([way for way in WAYS if way not in FORMATS], marks=slow)],
    ids=["each format", "each other provider"],
)
def test_a_gated_tool_loop_runs_to_acceptance(tmp_path, ways):
    with StandIn(agent) as server:
        (tmp_path / "ways.toml").write_text(experiment(server, ways))
        options = ["--devset", small_case.devset(), "--run-id", "ways", "--workers", 1, "--confirm"]
        vhsite("run", "ways.toml", *options, cwd=tmp_path, env=server.environment())
    assert [seen.refusal for seen in server.requests if seen.refusal] == []
    cells = list(Run(tmp_path / "runs" / "ways").cells())
    verdicts = {cell.key.condition: [epoch.gate.verdict for epoch in cell.epochs] for cell in cells}
    assert verdicts == {way: ["rejected", "accepted"] for way in ways}
    assert not [call for cell in cells for epoch in cell.epochs for call in epoch.tool_calls if call.is_error]
    closing = [seen for seen in server.requests if seen.turn == 3]
    assert [len(seen.images) for seen in closing] == [2] * 2 * len(ways)  # The source, and the tool's render.
