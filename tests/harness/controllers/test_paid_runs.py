"""`vhsite run --confirm` from end to end: real SDKs, real CLI, real tools and gate, with the stand-in as the model."""

import io
import json
from collections import Counter

import psutil
import pytest
from PIL import Image

from tests.support import small_case
from tests.support.command import rows, vhsite
from tests.support.slow import slow
from tests.support.standin import KEY, Answer, StandIn
from tests.support.standin.cell import eventually, processes_under
from vhsite.harness.controllers import sandbox
from vhsite.store.reader import Run

GOOD = small_case.PAGE
POOR = GOOD.replace("<footer>Return ticket 12.50</footer>", "")
GATED = ["L3_v_harness", "atomic", "no_write", "H1P0", "H1P1"]
UNGATED = ["L2_native_claude_sdk", "H0P0", "H0P1"]
LOOKS = {
    "Bash": {"command": "ls"},
    "mcp__vhsite__diff": {"mode": "spatial"},
    "render": {},
    "invoke_model": {"claim": "There is a heading.", "images": [{"source": "target"}]},
}
needs_sandbox = pytest.mark.skipif(bool(sandbox.obstacle()), reason=f"Bash cannot be sandboxed. {sandbox.obstacle()}")


def agent(seen):
    """Forgets the footer, and puts it in only when the gate's feedback names it."""
    if "Claim to check" in seen.text and not seen.tools:
        return '{"evidence": "A white heading on blue.", "verdict": "true"}'
    page = GOOD if "Return ticket" in seen.text.partition("was not accepted")[2] else POOR
    steps = [[(name, arguments) for name, arguments in LOOKS.items() if name in seen.tools]]
    if "Write" in seen.tools:
        steps[:0] = [[("Read", {"file_path": "code.html"})], [("Write", {"file_path": "code.html", "content": page})]]
    elif "write" in seen.tools:
        steps[:0] = [[("write", {"html": page})]]
    if seen.turn <= len(steps) and steps[seen.turn - 1]:
        return Answer(thinking="Next step.", tools=steps[seen.turn - 1])
    return "Done." if len(steps) > 1 else f"<think>```html\n<p>Draft</p>\n```</think>\n```html\n{page}\n```"


class Lab:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.environment = {**server.environment(), "TMPDIR": str(folder)}

    def run(self, *arguments, code=0):
        cases = [] if "--resume" in arguments else ["--devset", small_case.devset(), "--replicates", 1]
        arguments = ("run", *arguments, *cases, "--run-id", "paid", "--workers", 1)
        done = vhsite(*arguments, cwd=self.folder, env=self.environment, code=code)
        assert eventually(lambda: not self.processes(), 10), [process.cmdline() for process in self.processes()]
        return done

    def processes(self):
        return processes_under(self.folder)

    @property
    def stored(self):
        return Run(self.folder / "runs" / "paid")

    def cells(self):
        return {cell.key.condition: cell for cell in self.stored.cells()}

    def experiment(self, conditions):
        """Each condition gets a model of its own name, by which the responder knows it."""
        lines = ['task = "image_to_code"']
        for name, (controller, *settings) in conditions.items():
            provider = "openai" if "openai" in name else "anthropic"
            tools = {
                "tool_loop": 'tools = ["write"]',
                "agent_sdk": 'native_tools = ["Read", "Write"]\ntools = ["grep"]',
            }
            lines += [f"[models.{name}]", f'provider = "{provider}"', f'model = "{name}"', "retries = 1"]
            lines += ["price = { input = 2, output = 10 }", f"[conditions.{name}]", f'controller = "{controller}"']
            lines += [f'model = "{name}"', 'prompts = ["task_profile"]', tools.get(controller, ""), *settings]
        (self.folder / "mine.toml").write_text("\n".join(lines))
        return "mine.toml"

    def assert_books_balance(self):
        """Whatever the provider billed is on some cell's account, and the run is intact."""
        billed = [seen for seen in self.server.requests if seen.usage]
        spent = [cell.usage for cell in self.cells().values()]
        assert sum(usage.calls for usage in spent) == self.stored.spent().calls == len(billed)
        assert sum(u.output_tokens for u in spent) >= sum(seen.usage["output_tokens"] for seen in self.server.answered)
        vhsite("verify", "--run", "paid", cwd=self.folder)
        for path in self.stored.path.rglob("*.json*"):
            secrets = [KEY] if "private" in path.parts else [KEY, "127.0.0.1", str(self.folder)]
            assert not any(secret in path.read_text() for secret in secrets), path


@pytest.fixture
def lab(tmp_path):
    with StandIn(agent) as server:
        yield Lab(tmp_path.resolve(), server)


def test_the_direct_call_needs_confirm_even_with_a_key_and_then_sends_the_image(lab):
    refused = lab.run("--condition", "L1_direct_api", code=1)
    assert "--confirm" in refused.stderr and not lab.server.requests
    lab.run("--condition", "L1_direct_api", "--confirm")
    [seen], [cell] = lab.server.requests, lab.stored.cells()
    source = Image.open(small_case.devset() / "ferry" / "page_snapshot.png").convert("RGB")
    assert Image.open(io.BytesIO(seen.images[0].data)).tobytes() == source.tobytes()
    assert (lab.stored.epoch_dir(cell.key, 1) / "code.html").read_text().strip() == POOR
    assert "<p>Draft</p>" in "".join(path.read_text() for path in lab.stored.cell_dir(cell.key).glob("private/*.jsonl"))
    assert cell.usage.cost_usd == pytest.approx((seen.input_tokens * 2 + seen.usage["output_tokens"] * 10) / 1e6)


@needs_sandbox
@slow
def test_each_condition_runs_to_its_end_and_gated_ones_repair(lab):
    lab.run("ladder", *(word for name in GATED + UNGATED for word in ("--condition", name)), "--confirm")
    assert lab.server.answered == lab.server.requests
    cells, scores = lab.cells(), {row["condition"]: row for row in rows(lab.folder / "runs", "paid")}
    for name, cell in cells.items():
        verdicts = [epoch.gate.verdict if epoch.gate else None for epoch in cell.epochs]
        assert (cell.status, verdicts) == ("ok", ["rejected", "accepted"] if name in GATED else [None]), name
        assert {epoch.ended for epoch in cell.epochs} == {"natural"} and not cell.usage.partial
        assert not [call for call in cell.final.tool_calls if call.is_error and call.name != "Read"], name
    assert min(scores[name]["score"] for name in GATED) > max(scores[name]["score"] for name in UNGATED)
    read, write, *in_one_reply = (call.name for call in cells["L3_v_harness"].final.tool_calls)
    assert (read, write, sorted(in_one_reply)) == ("Read", "Write", ["Bash", "diff"])
    assert cells["H1P1"].final.tool_calls[-1].observation.admission == "admitted"
    assert len(cells) == len(GATED + UNGATED)
    lab.assert_books_balance()


@slow
def test_each_fault_ends_in_its_own_status_and_a_resumed_run_pays_only_for_what_failed(lab):
    passing = ["429", "529", "drop", "no_stop", "malformed"]
    conditions = {f"once_{fault}": ["single"] for fault in passing} | {
        "once_openai_drop": ["tool_loop"],
        "always_529": ["tool_loop"],
        "always_malformed": ["agent_sdk"],
        "always_400": ["single"],
        "cut": ["single"],
        "empty": ["single"],
        "refused": ["single"],
        "hung_at_once": ["tool_loop", "limits = { seconds = 20 }"],
        "hung_after_writing": ["agent_sdk", "limits = { seconds = 20 }"],
    }
    asked, outage = Counter(), [True]

    def respond(seen):
        asked[seen.model] += 1
        kind, _, fault = seen.model.replace("openai_", "").partition("_")
        wrote = any(result.name.lower() == "write" for result in seen.results)
        if (kind == "once" and asked[seen.model] == 1) or (kind == "always" and outage and (wrote or not seen.tools)):
            return Answer("Some words that never end", fault=fault)
        if kind == "hung" and (wrote or fault == "at_once"):
            return Answer("Let me think about", fault="stall")
        cut = Answer(f"```html\n{GOOD[: GOOD.index('<footer>') + 4]}", stop="max_tokens")
        return {"cut": cut, "empty": Answer(), "refused": Answer(stop="refusal")}.get(kind) or agent(seen)

    lab.server.responder = respond
    lab.run(lab.experiment(conditions), "--confirm", code=1)
    cells = lab.cells()
    failing = [name for name in conditions if name.startswith("always")]
    statuses = {"cut": "truncated", "empty": "empty", "refused": "refused", "hung_at_once": "timeout"}
    expected = dict.fromkeys(conditions, "ok") | statuses
    assert {name: cell.status for name, cell in cells.items()} == expected | dict.fromkeys(
        failing, "infrastructure_failure"
    )
    assert [asked[name] for name in ("always_400", "cut", "empty", "refused")] == [1, 2, 2, 1]
    assert (lab.stored.epoch_dir(cells["cut"].key, 1) / "code.html").read_text().startswith("<!DOCTYPE html>")
    hung = cells["hung_after_writing"].final
    assert hung.ended == "timeout" and hung.usage.partial
    assert [path.read_text() for path in lab.stored.cell_dir(cells["always_529"].key).rglob("code.html")] == [POOR]

    outage.clear()
    asked.clear()
    lab.run("--resume", "--confirm")
    cells = lab.cells()
    assert {name: cell.status for name, cell in cells.items()} == expected and set(asked) == set(failing)
    assert cells["always_529"].abandoned[0].usage.cost_usd > 0
    assert len(rows(lab.folder / "runs", "paid")) == len(conditions)
    lab.assert_books_balance()


@slow
def test_an_agent_stopped_by_the_cap_and_then_by_a_killed_tool_server_finishes_with_every_cost_kept(lab):
    def respond(seen):
        if len(lab.server.requests) == 3:
            # The server lives in the worker, which is the parent of the CLI's cleanup process.
            cli = next(process for process in lab.processes() if process.exe() == str(sandbox.cli()))
            worker = cli.parent().parent()
            assert psutil.Process() in worker.parents()
            worker.kill()
            return Answer(fault="500")
        answer = agent(seen)
        return Answer(tools=answer.tools, output_tokens=30_000) if isinstance(answer, Answer) else answer

    lab.server.responder = respond
    lab.run(lab.experiment({"agent": ["agent_sdk"]}), "--confirm", "--max-cost", 0.5, code=1)
    assert lab.cells()["agent"].status == "stopped" and 0.3 < lab.stored.spent().cost_usd < 0.5
    lab.run("--resume", "--confirm", "--max-cost", 5)
    [cell] = lab.stored.cells()
    assert (cell.status, [attempt.usage.calls for attempt in cell.abandoned]) == ("ok", [1, 1])
    lab.assert_books_balance()


@slow
def test_a_users_program_is_gated_like_any_agent_and_needs_no_confirm(lab):
    (lab.folder / "pages.json").write_text(json.dumps([POOR, GOOD]))
    (lab.folder / "generate.py").write_text(
        "import json, pathlib, sys\n"
        "pages = json.loads(pathlib.Path(__file__).with_name('pages.json').read_text())\n"
        "assert open(sys.argv[1], 'rb').read(4) == b'\\x89PNG'\n"
        "assert not list(pathlib.Path(sys.argv[1]).parent.rglob('*.html'))\n"
        "print(pages['Return ticket' in open(sys.argv[2]).read()])\n"
    )
    (lab.folder / "mine.toml").write_text(
        'task = "image_to_code"\n[conditions.mine]\ncontroller = "command"\ngate = true\nlimits = { epochs = 3 }\n'
        'command = ["{python}", "generate.py", "{source}", "{feedback}"]'
    )
    lab.run("mine.toml", "--confirm")
    [cell] = lab.stored.cells()
    assert [epoch.gate.verdict for epoch in cell.epochs] == ["rejected", "accepted"] and cell.usage is None
