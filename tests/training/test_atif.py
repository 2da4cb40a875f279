"""A relayed program's run, exported as ATIF and read back. `make try-agents` has Harbor itself validate an export."""

import json

import pytest

from tests.harness.lab import Lab
from tests.support.standin import Answer, StandIn, script
from vhsite.harness.reported import read_reported
from vhsite.store.reader import Run

AGENT = """
import json, os, urllib.request as web
def ask(*messages):
    body, key = json.dumps({"messages": messages}).encode(), {"x-api-key": os.environ["OPENAI_API_KEY"]}
    request = web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key)
    return json.load(web.urlopen(request))["choices"][0]["message"]
opening = {"role": "user", "content": "Guess."}
reply = ask(opening)
ask({"role": "user", "content": "An aside."})
print(ask(opening, reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "Low."})["content"])
"""
EXPERIMENT = """
task = "guess"
models.agent = { provider = "openai", model = "gpt-5" }
conditions.mine = { controller = "command", command = ["{python}", "agent.py"], model = "agent" }
conditions.plain = { controller = "command", command = ["echo", "3"] }
"""


def test_an_export_holds_each_conversation_and_gives_back_the_cells_usage(tmp_path):
    lab = Lab(tmp_path, one=3)
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "mine.toml").write_text(EXPERIMENT)
    with StandIn(script(Answer(tools=[("probe", {"at": 1})]), "3")) as standin:
        lab.env |= standin.environment()
        lab.vhsite("run", "mine.toml", "--run-id", "r", "--devset", "cases", "--workers", "1", "--confirm")
    done = lab.vhsite("export", "--run", "r", "--format", "atif", "--out", "steps")
    assert "Left out 1 cell: no transcript" in done.stderr
    folder = tmp_path / "steps" / "mine" / "one"
    steps = json.loads((folder / "trajectory.json").read_text())["steps"]
    assert [(step["extra"]["conversation"], step["source"]) for step in steps] == [
        *((1, source) for source in ("system", "user", "agent", "agent")),
        *((2, source) for source in ("system", "user", "agent")),
    ]
    [call], [result] = steps[2]["tool_calls"], steps[2]["observation"]["results"]
    assert (call["arguments"], result["content"], result["source_call_id"]) == ({"at": 1}, "Low.", call["tool_call_id"])
    [again], cell = read_reported(folder, 1, print), next(iter(Run(lab.path).cells()))
    assert again.usage.model_dump() == pytest.approx(cell.usage.model_dump())
    assert cell.usage.calls == 3 and cell.usage.cost_usd > 0
