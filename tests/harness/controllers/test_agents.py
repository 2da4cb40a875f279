"""What our own tool loop and the Agent SDK's real CLI must both do."""

import json
import threading
from contextlib import asynccontextmanager

import anyio
import pytest

from tests.support.standin import Answer, script
from tests.support.standin.cell import TinyCell, png, processes_under
from tests.support.standin.reading import Refusal
from vhsite.errors import InfrastructureError
from vhsite.harness import tool_calls
from vhsite.harness.controllers.conversation import OUTGROWN
from vhsite.harness.controllers.toolserver import ToolServer
from vhsite.harness.protocols import ToolOutput
from vhsite.models.messages import Text, ToolUse
from vhsite.models.meter import BudgetExhausted


@pytest.fixture(params=["tool_loop", "agent_sdk"])
def controller(request):
    return request.param


@pytest.fixture
def make(controller, standin, tmp_path):
    yield lambda **settings: TinyCell(tmp_path, controller, standin.profile(), tools=["save", "look"], **settings)
    assert not processes_under(tmp_path)


@pytest.fixture
def use(controller):
    prefix = "mcp__vhsite__" if controller == "agent_sdk" else ""
    return lambda name, **arguments: Answer(thinking="Hm.", tools=[(prefix + name, arguments)], output_tokens=1000)


def test_the_agent_works_through_passing_faults_and_all_is_recorded(standin, make, use):
    standin.responder = script(use("save", text="First."), use("look", txt=1), use("look"), "Done.")
    standin.inject("429", "529", None, "drop", "malformed", "no_stop")
    cell = make()
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, cell.artifact) == ("natural", 4, "First.")
    assert [(c.name, c.is_error) for c in outcome.tool_calls] == [("save", False), ("look", True), ("look", False)]
    assert [kind for kind, _ in cell.events] == ["tool_call"] * 3
    last = standin.requests[-1]
    assert [image.data for image in last.images] == [png(), png()] and "Be brief." in last.system
    assert "output_config" not in last.body and last.body["thinking"]["type"] == "adaptive"
    billed = [seen.usage for seen in standin.requests if seen.usage]
    assert (cell.meter.usage.calls, cell.meter.usage.partial) == (len(billed), True)
    assert cell.meter.usage.cache_read_tokens == sum(usage["cache_read_input_tokens"] for usage in billed) > 0
    assert "iVBOR" not in json.dumps(cell.transcript) and "Done." in json.dumps(cell.transcript)


@pytest.mark.parametrize(("limits", "ended"), [({"turns": 3}, "turn_limit"), ({"cost_usd": 0.025}, "cost_limit")])
def test_a_limit_stops_an_endless_agent_after_its_last_tool_call(standin, make, use, limits, ended):
    standin.responder = lambda seen: use("save", text=f"Turn {seen.turn}.")
    cell = make(limits=limits)
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, len(standin.requests), cell.artifact) == (ended, 3, 3, "Turn 3.")
    assert len(outcome.tool_calls) == 3


def test_the_runs_cap_halts_the_agent_before_it_is_passed(standin, make, use):
    standin.responder = script(use("look"))
    cell = make()
    cell.meter.ledger.cap_usd = 0.35
    with pytest.raises(BudgetExhausted):
        cell.run()
    assert 1 <= len(standin.requests) <= 3 and cell.meter.usage.cost_usd < 0.35


def test_time_stops_a_hung_agent_and_its_artifact_stays(standin, make, use, controller):
    standin.responder = script(use("save", text="So far."), Answer("Thinking it over", fault="stall"))
    cell = make(limits={"seconds": 8 if controller == "agent_sdk" else 3})
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, cell.artifact) == ("timeout", 1, "So far.")
    assert (cell.meter.usage.calls, cell.meter.usage.partial, cell.meter.ledger.open) == (2, True, {})


def test_our_failure_in_a_tool_is_not_left_to_the_agent(standin, make, use):
    def crash(words):
        raise InfrastructureError("The renderer crashed.")

    standin.responder = script(use("look"), "Done anyway.")
    cell = make()
    cell.tools["look"] = crash
    with pytest.raises(InfrastructureError, match="renderer crashed"):
        cell.run()
    assert len(standin.requests) == 1


@pytest.mark.parametrize("controller", ["agent_sdk"])
def test_a_tool_server_that_does_not_start_fails_before_any_payment(standin, make, monkeypatch):
    @asynccontextmanager
    async def broken(self, server):
        raise OSError("cannot start")
        yield

    monkeypatch.setattr(ToolServer, "_session", broken)
    with pytest.raises(InfrastructureError, match="tool server"):
        make().run()
    assert not standin.requests


@pytest.mark.parametrize("controller", ["agent_sdk"])
def test_a_tool_server_that_dies_midway_is_our_failure(standin, make, use, monkeypatch):
    session, doomed, dead = ToolServer._session, threading.Event(), threading.Event()

    async def crash():
        while not doomed.is_set():
            await anyio.sleep(0.01)
        raise OSError("crashed")

    @asynccontextmanager
    async def mortal(self, server):
        try:
            async with session(self, server), anyio.create_task_group() as group:
                group.start_soon(crash)
                yield
        finally:
            dead.set()

    monkeypatch.setattr(ToolServer, "_session", mortal)
    standin.responder = lambda seen: doomed.set() or (dead.wait(20) and use("look"))
    with pytest.raises(InfrastructureError, match="tool server"):
        make().run()
    assert len(standin.requests) == 1


def test_a_provider_that_stays_down_is_our_failure(standin, make):
    standin.inject(*["529"] * 20)
    with pytest.raises(InfrastructureError, match="after 5 attempts"):
        make().run()
    assert len(standin.requests) == 5


@pytest.mark.parametrize(
    ("answer", "ended", "artifact"),
    [
        ("", "empty", None),
        (Answer("Half", stop="max_tokens"), "cut_off", "Half"),
        (Answer(stop="refusal"), "refused", None),
    ],
)
def test_poor_replies_end_the_epoch_by_name_after_few_tries(standin, make, answer, ended, artifact):
    standin.responder = script(answer)
    cell = make()
    assert (cell.run(by_reply=True).ended, cell.artifact) == (ended, artifact)
    assert len(standin.requests) <= (1 if ended == "refused" else 4)


def test_a_history_that_outgrows_the_provider_ends_the_epoch_and_keeps_the_work(standin, make, use):
    def respond(seen):
        if len(standin.requests) > 1:
            raise Refusal("prompt is too long: 1000001 tokens > 1000000 maximum")
        return use("save", text="Kept.")

    standin.responder = respond
    cell = make()
    outcome = cell.run()
    assert (outcome.ended, outcome.notes, cell.artifact) == ("turn_limit", [OUTGROWN], "Kept.")


@pytest.mark.parametrize("controller", ["tool_loop"])
class TestOurOwnLoop:
    def test_a_tall_source_and_21_renders_fit_with_history_unchanged(self, standin, make, use):
        standin.responder = lambda seen: use("look") if seen.turn <= 21 else "Done."
        assert make(image=png(1280, 2400)).run().turns == 22
        assert standin.answered == standin.requests and len(standin.requests[-1].images) == 22
        before, after = ([m["content"] for m in seen.body["messages"]] for seen in standin.requests[-2:])
        del before[-1][-1]["cache_control"]
        assert after[: len(before)] == before

    def test_too_many_images_end_the_epoch_and_keep_the_work(self, standin, make):
        standin.responder = script(Answer(tools=[("save", {"text": "Kept."}), *[("look", {})] * 100]))
        cell = make()
        outcome = cell.run()
        assert (outcome.ended, outcome.notes, cell.artifact) == ("turn_limit", [OUTGROWN], "Kept.")

    def test_a_cut_off_call_is_not_run_and_the_agent_is_told(self, standin, make):
        cut = Answer(tools=[("save", {"text": "Whole."}), ("save", '{"text": "Ha')], stop="max_tokens")
        standin.responder = script(cut, "Done.")
        cell = make()
        assert (cell.run().ended, cell.artifact) == ("natural", "Whole.")
        assert "length limit" in standin.requests[1].text

    def test_a_tool_that_never_returns_is_our_failure(self, standin, make, use, monkeypatch):
        monkeypatch.setattr(tool_calls, "PATIENCE", 0.1)
        standin.responder, release = script(use("look")), threading.Event()
        cell = make(limits={"seconds": 2})
        cell.tools["look"] = lambda words: release.wait() and ToolOutput("Late.")
        with pytest.raises(InfrastructureError, match="outlasted its epoch"):
            cell.run()
        release.set()


def test_a_dry_run_of_the_agent_sdk_has_file_tools_held_to_the_workspace(tmp_path):
    cell = TinyCell(tmp_path, "agent_sdk", simulated=True, native_tools=["Bash", "Write"])
    (cell.secrets / "bank").write_text("secret")
    calls = [
        ("Write", {"file_path": "answer.txt", "content": "one two"}),
        ("Read", {"file_path": str(cell.workspace / "answer.txt")}),
        ("Read", {"file_path": "../../run/bank"}),
        ("Write", {"file_path": str(cell.secrets / "new"), "content": ""}),
    ]
    cell.bench.simulated = [[ToolUse(str(n), *call) for n, call in enumerate(calls)], [Text("Done.")]]
    outcome = cell.run()
    assert [call.is_error for call in outcome.tool_calls] == [False, False, True, True]
    assert (cell.artifact, cell.meter.usage.calls, cell.meter.usage.cost_usd) == ("one two", 2, 0)
