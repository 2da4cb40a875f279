"""Calls through the real SDKs to the stand-in."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.meter import RecordingMeter
from tests.support.standin import KEY, Answer, StandIn
from tests.support.standin.cell import png
from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.models.client import Models
from vhsite.models.clock import Clock
from vhsite.models.messages import Image, Message, Request, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.meter import BudgetExhausted, NotConfirmed
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile
from vhsite.store.files import sha256

BOTH = pytest.mark.parametrize("provider", ["anthropic", "openai"])
TOOLS = [ToolSpec("look", "Look.", {"type": "object"})]


def models(profile, **options):
    return Models({"m": profile}, options.pop("meter", None) or RecordingMeter(), **options)


def question(*blocks, **options):
    return Request("test", [Message("user", blocks or [Text("What is this?")])], **options)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "bedrock", "vertex"])
def test_image_bytes_arrive_and_the_bill_is_recorded(standin, provider):
    standin.responder = lambda seen: "A teal box, 青色."
    client = models(standin.profile(provider))
    reply = client.call("m", question(Image(png(), "source"), Text("Describe."), system="Be brief."))
    [seen] = standin.requests
    assert (seen.api, seen.system, seen.images[0].data) == (provider, "Be brief.", png())
    assert (reply.outcome, reply.text, reply.images[0].sha256) == ("ok", "A teal box, 青色.", sha256(png()))
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (seen.input_tokens, seen.usage["output_tokens"])
    assert client.meter.usage == reply.usage and not reply.usage.partial


@BOTH
@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (Answer(" \n"), "empty"),
        (Answer("Half a sen", stop="max_tokens"), "cut_off"),
        (Answer(stop="refusal"), "refused"),
    ],
)
def test_empty_cut_off_and_refused_replies_are_told_apart(standin, provider, answer, outcome):
    standin.responder = lambda seen: answer
    reply = models(standin.profile(provider)).call("m", question())
    assert (reply.outcome, reply.text, len(standin.requests)) == (outcome, answer.text, 1)


@BOTH
def test_a_conversation_returns_thinking_pairs_results_and_reads_the_cache(standin, provider):
    standin.responder = lambda seen: Answer(thinking="Hm.", tools=[("look", {"at": "é"}), ("look", {})])
    client, history = models(standin.profile(provider)), [Message("user", [Text("Go. " * 100)])]
    first = client.call("m", Request("test", history, tools=TOOLS))
    uses = [block for block in first.content if isinstance(block, ToolUse)]
    assert [use.arguments for use in uses] == [{"at": "é"}, {}]
    results = [ToolResult(uses[0].id, [Text("Here."), Image(png())]), ToolResult(uses[1].id, [], is_error=True)]
    second = client.call(
        "m", Request("test", [*history, Message("assistant", first.content), Message("user", results)], tools=TOOLS)
    )
    seen = standin.requests[-1]
    assert [result.is_error for result in seen.results] == [False, True] and seen.images[0].data == png()
    assert second.usage.cache_read_tokens == first.usage.processed_input - 1
    assert second.usage.processed_input == seen.input_tokens
    assert provider == "openai" or seen.body["messages"][1]["content"][0]["thinking"] == "Hm."


@BOTH
@pytest.mark.parametrize("fault", ["429", "529", "500", "drop", "no_stop", "malformed", "stream_error"])
def test_a_passing_fault_is_retried_and_every_attempt_is_settled(standin, provider, fault):
    standin.responder = lambda seen: "The whole answer, which is long enough to be cut."
    standin.inject(fault)
    client = models(standin.profile(provider))
    reply = client.call("m", question())
    assert reply.text == "The whole answer, which is long enough to be cut."
    (failed, details), (whole, _) = client.meter.calls
    assert details["error"] and not client.meter.ledger.open and reply.usage == failed + whole
    assert failed == Usage() if fault.isdigit() else failed.partial and failed.cost_usd > 0


@BOTH
def test_malformed_tool_arguments_are_marked_and_those_cut_off_are_dropped(standin, provider):
    answers = [Answer(tools=[("look", '{"at": "unfini')]), Answer(tools=[("look", '{"at": "x"')], stop="max_tokens")]
    standin.responder = lambda seen: answers.pop(0)
    client = models(standin.profile(provider))
    [use] = client.call("m", question(tools=TOOLS)).content
    assert (use.arguments, use.malformed) == ({}, '{"at": "unfini')
    reply = client.call("m", question(tools=TOOLS))
    assert (reply.outcome, reply.content, len(standin.requests)) == ("cut_off", [], 2)


@BOTH
def test_a_lasting_fault_ends_after_the_retries_without_the_address(standin, provider):
    standin.inject(*["529"] * 9)
    with pytest.raises(InfrastructureError, match="after 3 attempts: HTTP 529") as caught:
        models(standin.profile(provider, retries=2)).call("m", question())
    assert len(standin.requests) == 3 and "127.0.0.1" not in str(caught.value)


def test_a_400_is_not_sent_again_even_by_another_caller(standin):
    standin.inject("400")
    for _ in range(2):
        with pytest.raises(InfrastructureError, match="HTTP 400"):
            models(standin.profile()).call("m", question())
    assert len(standin.requests) == 1
    assert models(standin.profile()).call("m", question(Text("Something else."))).outcome == "ok"


@BOTH
def test_a_wrong_key_is_not_retried_or_repeated(standin, provider, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "hunter2hunter2")
    client = models(standin.profile(provider, api_key_env="OTHER_KEY"))
    with pytest.raises(InfrastructureError, match="Check the key") as caught:
        client.call("m", question())
    assert "hunter2" in standin.requests[0].refusal and len(standin.requests) == 1
    assert "hunter2" not in f"{caught.value} {client.meter.calls}"


def test_a_server_that_is_down_costs_nothing(standin):
    with StandIn() as gone:
        client = models(gone.profile(retries=1))
    with pytest.raises(InfrastructureError, match="no connection"):
        client.call("m", question())
    assert client.meter.usage == Usage()


def test_a_request_that_the_sdk_will_not_make_is_explained_and_free(standin):
    client = models(standin.profile("vertex", project=None))
    with pytest.raises(InfrastructureError, match=r"could not be made: .*project"):
        client.call("m", question())
    assert client.meter.calls[0][0] == Usage() and len(client.meter.calls) == 1


@BOTH
def test_the_clock_ends_a_stalled_stream_and_keeps_what_came(standin, provider):
    standin.responder = lambda seen: "word " * 400
    client = models(standin.profile(provider))
    client.call("m", question())
    standin.inject("stall")
    with client.timed_by(Clock(2)):
        reply = client.call("m", question())
    assert reply.outcome == "timeout" and reply.text.startswith("word")
    assert reply.usage.partial and reply.usage.output_tokens > 100 and not client.meter.ledger.open


def test_a_silent_provider_is_given_up_and_retried(standin):
    standin.inject("hang")
    client = models(standin.profile(timeout=1))
    assert client.call("m", question()).text == "OK"
    assert "went silent" in client.meter.calls[0][1]["error"]


def test_nothing_is_sent_once_the_clock_has_run_out(standin):
    client = models(standin.profile())
    with client.timed_by(Clock(0)):
        assert client.call("m", question()).outcome == "timeout"
    assert not standin.requests and client.call("m", question()).outcome == "ok"


def test_calls_overlap_up_to_the_providers_limit(standin):
    standin.delay = 0.4
    profile = standin.profile(concurrency=3)
    with ThreadPoolExecutor(7) as pool:
        assert set(pool.map(lambda _: models(profile).call("m", question()).text, range(7))) == {"OK"}
    assert standin.most_at_once == 3


def test_nothing_is_sent_without_leave(standin):
    with pytest.raises(NotConfirmed):
        models(standin.profile(), meter=RecordingMeter(confirmed=False)).call("m", question())
    with pytest.raises(BudgetExhausted):
        models(standin.profile(), meter=RecordingMeter(max_cost=0.3)).call("m", question())
    assert not standin.requests


def test_a_cap_holds_when_every_reply_is_as_long_as_it_may_be(standin):
    standin.responder = lambda seen: Answer("x", output_tokens=seen.body["max_tokens"])
    client = models(standin.profile(), meter=RecordingMeter(max_cost=1))
    with ThreadPoolExecutor(6) as pool:
        outcomes = [pool.submit(client.call, "m", question()) for _ in range(6)]
    assert sum(isinstance(future.exception(), BudgetExhausted) for future in outcomes) == 3
    assert client.meter.usage.cost_usd == pytest.approx(0.96, abs=0.001)


def test_an_unknown_price_is_unavailable(standin):
    assert models(standin.profile("openai", model="my-own")).call("m", question()).usage.cost_usd is None


def test_a_key_is_read_from_the_environment_with_its_line_end_dropped(standin, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY + "\r\n")
    assert models(ModelProfile(model="claude-opus-5-6")).call("m", question(Text("\ud83d cut"))).text == "OK"


def test_the_memo_keeps_whole_replies_only_and_a_hit_is_free(standin):
    answers = [Answer("Cut", stop="max_tokens"), Answer("Whole."), Answer("Other.")]
    standin.responder = lambda seen: answers.pop(0)
    memo = {}
    assert [models(standin.profile(), memo=memo).call("m", question(Image(png()))).text for _ in "12"] == [
        "Cut",
        "Whole.",
    ]
    hit = models(standin.profile(), memo=memo, meter=RecordingMeter(confirmed=False)).call("m", question(Image(png())))
    assert (hit.text, hit.usage, hit.images[0].sha256) == ("Whole.", Usage(), sha256(png()))
    assert models(standin.profile(), memo=memo).call("m", question(Image(png(colour="red")))).text == "Other."


def test_a_simulated_reply_is_sized_from_the_request_and_never_answers_a_real_call(standin):
    memo, request = {}, question(Image(png(2800, 280)), simulate=lambda request: [Text("Pretend.")])
    client = models(standin.profile(), simulated=True, memo=memo)
    reply = client.call("m", request)
    assert (reply.model, reply.text, reply.images[0].sent_size) == ("simulated", "Pretend.", (2576, 258))
    assert client.meter.usage == Usage(calls=1, input_tokens=92 * 10, output_tokens=3) and not standin.requests
    assert models(standin.profile(), memo=memo).call("m", request).text == "OK"


def test_a_dry_run_imports_no_sdk():
    program = (
        "import sys, vhsite.models.asking, vhsite.harness.controllers.tool_loop;"
        "assert not {'anthropic', 'openai', 'pydantic_ai', 'claude_agent_sdk', 'genai_prices', 'mcp'}"
        "& set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_unknown_profile_is_named():
    with pytest.raises(VhsiteError, match="no model profile named 'judge'"):
        models(ModelProfile(model="x")).call("judge", question())
