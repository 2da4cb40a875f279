"""Which server and which model answered is part of what a run records."""

import pytest

from tests.harness.lab import JUDGED, Lab, counts_up
from tests.support.slow import slow
from tests.support.standin import Answer, StandIn
from vhsite.errors import VhsiteError
from vhsite.models.delivery import same_model
from vhsite.models.providers import credentials
from vhsite.models.providers.catalog import PROVIDERS, with_servers
from vhsite.store.experiment import ModelProfile


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path, a=1, b=1)
    with StandIn(counts_up) as lab.server, StandIn(counts_up) as lab.other:
        lab.env |= lab.server.environment()
        yield lab


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_providers_variable_is_part_of_the_identity_and_is_not_published(provider, monkeypatch):
    profile, variable = ModelProfile(provider=provider, model="m"), PROVIDERS[provider].url_variable
    monkeypatch.delenv(variable, raising=False)
    own = with_servers({"m": profile})["m"]
    monkeypatch.setenv(variable, "http://127.0.0.1:1/hidden/")
    named = with_servers({"m": profile})["m"]
    assert own.identity_id == profile.identity_id != named.identity_id
    assert named.identity_id == profile.replace(base_url="http://127.0.0.1:1/hidden").identity_id
    assert "hidden" not in named.public().model_dump_json() and named.public().identity_id == named.identity_id
    with pytest.raises(VhsiteError, match=f"{variable} is not what it was.*Unset it"):
        credentials.check("m", own)


@slow
def test_a_run_is_neither_resumed_nor_reused_on_another_server(lab):
    lab.vhsite(*lab.start("asker"), "--confirm", "--max-cost", "0.105", code=1)
    assert len(lab.server.requests) == 1
    lab.env |= lab.other.environment()
    refused = lab.resume("--confirm", "--max-cost", "1", code=1)
    assert "ANTHROPIC_BASE_URL is not what it was" in refused.stderr and not lab.other.requests
    lab.vhsite(*lab.start("asker"), "--run-id", "grown", "--reuse", "r", "--confirm")
    assert len(lab.other.requests) == 2

    lab.env |= lab.server.environment()
    lab.vhsite(*lab.start("asker"), "--resume", "--confirm", "--max-cost", "1")
    assert len(lab.server.requests) == 2 and lab.server.url not in (lab.path / "run.json").read_text()


@slow
def test_a_judges_kept_replies_do_not_answer_for_another_server(lab):
    lab.vhsite(*lab.start(), "--confirm", *JUDGED)
    again = ["reevaluate", "--run", "r", "--workers", "1", "--confirm"]
    lab.vhsite(*again)
    lab.env |= lab.other.environment()
    lab.vhsite(*again)
    assert len(lab.other.requests) == len(lab.server.requests) == 2


@slow
def test_a_reply_from_another_model_is_recorded_and_said(lab):
    lab.server.responder = lambda seen: Answer(seen.text.split()[-1], model="successor-2")
    done = lab.vhsite(*lab.start("asker"), "--confirm")
    assert "Caution: successor-2 answered 2 calls of the profile 'agent'" in done.stdout
    cell = lab.cell("a")
    assert "but successor-2 answered" in cell.epochs[0].notes[-1]
    assert [event.data["answered_by"] for event in lab.run.events(cell.key) if event.usage] == ["successor-2"]
    merged = lab.vhsite("merge", "r", "--run-id", "copy", "--workers", "1")
    assert "Caution: successor-2 answered 2 calls of the profile 'agent'" in merged.stdout


@pytest.mark.parametrize(
    ("provider", "asked", "answered", "same"),
    [
        ("openai", "gpt-5", "gpt-5-2025-08-07", True),
        ("openai", "gpt-5.6", "gpt-5.6-sol", True),
        ("bedrock", "us.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4-20250514", True),
        ("vertex", "claude-haiku-4-5@20251001", "claude-haiku-4-5-20251001", True),
        ("openrouter", "anthropic/claude-sonnet-4.6", "anthropic/claude-4.6-sonnet-20260217", True),
        ("openai", "SmolVLM-256M-Instruct", "SmolVLM-256M-Instruct@main", True),
        ("openai", "gpt-5", "gpt-5-mini-2025-08-07", False),
        ("openai", "gpt-4.5", "gpt-5.4", False),
        ("gemini", "gemini-2.5-pro", "gemini-3.1-pro-preview", False),
        ("ollama", "qwen3-vl:8b", "qwen3-vl:32b", False),
    ],
)
def test_an_alias_or_a_snapshot_is_not_taken_for_another_model(provider, asked, answered, same):
    assert same_model(ModelProfile(provider=provider, model=asked), answered) == same
