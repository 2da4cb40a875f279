"""A profile's sampling settings, extra fields and headers: sent as written, or refused before any call."""

import pytest
from pydantic import ValidationError

from tests.support.standin.reading import Refusal
from vhsite.errors import VhsiteError
from vhsite.models.client import Models
from vhsite.models.messages import Message, Request, Text
from vhsite.models.meter import MemoryMeter
from vhsite.models.providers import credentials
from vhsite.store.experiment import ModelProfile

HELLO = Request("test", [Message("user", [Text("Hello.")])])


def call(profile, **options):
    return Models({"m": profile}, MemoryMeter(), **options).call("m", HELLO)


@pytest.mark.parametrize(
    ("way", "changes"),
    [
        ("anthropic", {"model": "claude-haiku-4-5"}),
        ("openai", {"model": "gpt-4.1"}),
        ("responses", {"effort": "none"}),
        ("openrouter", {"model": "qwen/qwen3-vl-8b-instruct"}),
        ("moonshot", {}),
        ("deepseek", {}),
        ("vllm", {}),
        ("ollama", {}),
    ],
)
def test_settings_and_headers_reach_the_server(standin, monkeypatch, way, changes):
    monkeypatch.setenv("TEAM", "blue team")
    settings = {"temperature": 0, "top_p": 0.9, "extra_body": {"top_k": 5}, "headers_env": {"X-Team": "TEAM"}}
    call(standin.profile(way, **settings, **changes))
    [seen] = standin.requests
    assert [seen.body[name] for name in ("temperature", "top_p", "top_k")] == [0, 0.9, 5]
    assert seen.headers["x-team"] == "blue team"


def test_gemini_takes_them_in_its_own_terms(standin, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    settings = {"extra_body": {"generationConfig": {"topK": 5}}, "headers_env": {"X-Team": "TEAM"}}
    call(standin.profile("gemini", temperature=0, top_p=0.9, seed=7, effort="low", **settings))
    [seen] = standin.requests
    sent = seen.body["generationConfig"]
    assert [sent[name] for name in ("temperature", "topP", "topK", "seed", "maxOutputTokens")] == [0, 0.9, 5, 7, 32_000]
    assert "LOW" in sent["thinkingConfig"].values() and seen.headers["x-team"] == "blue"


@pytest.mark.filterwarnings("ignore:.*is deprecated by its provider")
def test_no_effort_turns_geminis_thinking_off(standin):
    call(standin.profile("gemini", model="gemini-2.5-flash-lite", effort="none"))
    assert list(standin.requests[0].body["generationConfig"]["thinkingConfig"].values()) == [0]


def test_each_replicate_has_its_own_seed_and_its_own_kept_replies(standin):
    memo = {}
    for replicate in (1, 2, 1):
        call(standin.profile("vllm", seed=0), replicate=replicate, memo=memo)
    assert [seen.body["seed"] for seen in standin.requests] == [0, 1]


@pytest.mark.parametrize(
    "setting", [{"temperature": 0}, {"top_p": 1}, {"seed": 0}, {"extra_body": {"a": 1}}, {"headers_env": {"A": "B"}}]
)
def test_each_setting_is_part_of_the_identity(setting):
    assert ModelProfile(model="m", **setting).identity_id != ModelProfile(model="m").identity_id


@pytest.mark.parametrize(
    ("way", "settings", "words"),
    [
        ("anthropic", {"temperature": 0}, "`temperature`, but claude-sonnet-5-6 takes no sampling settings"),
        ("anthropic", {"model": "claude-sonnet-4-6", "top_p": 0.5}, "`top_p`, but .* while it thinks"),
        ("bedrock", {"seed": 0}, "`seed`, but Anthropic's API has none"),
        ("openai", {"temperature": 0.2}, "`temperature`, but gpt-5 refuses it while it reasons. Take it out.$"),
        ("responses", {"top_p": 0.5}, 'or set effort = "none"'),
        ("responses", {"seed": 1}, "`seed`, but the Responses API has none"),
        ("responses", {"model": "gpt-5", "effort": "xhigh"}, "`effort`, but gpt-5 takes only high, low"),
        ("azure", {"deployment": "prod", "temperature": 0}, "gpt-5.6 refuses it"),
        ("gemini", {"effort": "none"}, "`effort`, but gemini-3.1-pro-preview takes only low, medium, high"),
        ("gemini", {"model": "gemini-3-flash-preview", "effort": "none"}, "takes only minimal, low"),
        ("vllm", {"headers_env": {"X-Team": "NOT_SET"}}, "takes the header X-Team from NOT_SET"),
    ],
)
def test_a_setting_that_would_be_refused_or_ignored_is_an_error_before_any_call(standin, way, settings, words):
    profile = standin.profile(way, **settings)
    with pytest.raises(VhsiteError, match=words):
        credentials.check("m", profile)
    with pytest.raises(VhsiteError, match=words):
        call(profile)
    assert not standin.requests


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"extra_body": {"n": 4}}, "cannot set `n`"),
        ({"extra_body": {"max_completion_tokens": 10**6}}, "cannot set `max_completion_tokens`"),
        ({"extra_body": {"generationConfig": {"maxOutputTokens": 10**6}}}, "cannot set `maxOutputTokens`"),
        ({"headers_env": {"Authorization": "Bearer abc"}}, "names of environment variables"),
        ({"api": "chat"}, "only for the providers openai and azure"),
        ({"top_p": 2}, "less than or equal to 1"),
    ],
)
def test_a_profile_cannot_slip_past_the_cap_or_hold_a_secret(settings, words):
    with pytest.raises(ValidationError, match=words):
        ModelProfile(model="m", **settings)


def test_a_headers_value_stays_out_of_errors(standin, monkeypatch):
    def respond(seen):
        raise Refusal(f"bad gateway token {seen.headers['x-gate']}", 403)

    monkeypatch.setenv("GATE", "opensesame")
    standin.responder = respond
    with pytest.raises(VhsiteError, match=r"bad gateway token \[withheld\]"):
        call(standin.profile("vllm", headers_env={"X-Gate": "GATE"}))
