"""The ways in which OpenAI-compatible servers differ from OpenAI."""

import pytest

from tests.support.standin import answers
from vhsite.models.client import Models
from vhsite.models.messages import Message, Request, Text, ToolResult, ToolUse
from vhsite.models.meter import MemoryMeter

HISTORY = [Message("user", [Text("Go on. " * 60)])]


@pytest.fixture
def ask(standin, monkeypatch):
    def ask(delta, usage=None, messages=HISTORY):
        chunk = {"model": "gemini", "choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}], "usage": usage}
        monkeypatch.setattr(answers, "completion_chunks", lambda seen, answer: [chunk])
        profile = standin.profile("openai", model="gemini-3.1-pro-preview")
        return Models({"m": profile}, MemoryMeter()).call("m", Request("test", messages))

    return ask


def test_calls_without_an_index_stay_apart_and_their_signature_goes_back(ask, standin):
    signed = {"google": {"thought_signature": "abc"}}
    calls = [{"id": name, "function": {"name": "look", "arguments": "{}"}} for name in "ab"]
    reply = ask({"tool_calls": [calls[0] | {"extra_content": signed}, calls[1]]})
    assert reply.outcome == "tool_use" and [b.id for b in reply.content if isinstance(b, ToolUse)] == ["a", "b"]
    results = Message("user", [ToolResult(name, [Text("Seen.")]) for name in "ab"])
    ask({"content": "Done."}, messages=[*HISTORY, Message("assistant", reply.content), results])
    body = standin.requests[-1].body
    assert [call.get("extra_content") for call in body["messages"][1]["tool_calls"]] == [signed, None]
    assert body["max_tokens"] == 32_000


def test_thinking_that_is_only_in_the_total_counts_as_output(ask):
    usage = ask({"content": "Yes."}, {"prompt_tokens": 1000, "completion_tokens": 2, "total_tokens": 1502}).usage
    assert (usage.output_tokens, usage.cost_usd) == (502, pytest.approx((1000 * 2 + 502 * 12) / 1e6))


def test_a_server_that_reports_no_usage_gets_a_partial_estimate_not_zero(ask):
    usage = ask({"content": "Yes, quite so."}).usage
    assert usage.partial and usage.input_tokens == 70 and usage.cost_usd > 0


def test_a_refusal_in_its_own_field_is_a_refusal(ask):
    assert ask({"refusal": "I cannot."}).outcome == "refused"
