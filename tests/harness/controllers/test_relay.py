"""The Agent SDK's real CLI behind the relay, when the provider refuses a request as invalid."""

import pytest

from tests.support.standin import Answer, script
from tests.support.standin.cell import TinyCell
from tests.support.standin.reading import Refusal
from vhsite.errors import InfrastructureError
from vhsite.harness.controllers.relay import MOST_REFUSALS

WORK = script(Answer(thinking="Hm.", tools=[("mcp__vhsite__save", {"text": "Whole."})]), "Done.")


def test_the_cli_drops_a_refused_feature_and_finishes(standin, tmp_path):
    def respond(seen):
        if "display" in seen.body["thinking"]:
            raise Refusal("thinking.adaptive.display: Input should be 'summarized' or 'omitted'")
        return WORK(seen)

    standin.responder = respond
    # The second cell meets the refusal that this process remembers, and must recover from that too.
    for folder in ("first", "second"):
        cell = TinyCell(tmp_path / folder, "agent_sdk", standin.profile(), tools=["save"])
        outcome = cell.run()
        assert (outcome.ended, outcome.turns, cell.artifact, cell.meter.usage.calls) == ("natural", 2, "Whole.", 2)
        assert [line["role"] for line in cell.transcript].count("user") == 2
    assert [seen.status for seen in standin.requests[:3]] == [400, 200, 200]


def test_a_refusal_that_the_cli_cannot_mend_is_reported_in_the_providers_words(standin, tmp_path):
    def respond(seen):
        raise Refusal("this gateway is closed on Sundays")

    standin.responder = respond
    cell = TinyCell(tmp_path, "agent_sdk", standin.profile(), tools=["save"])
    with pytest.raises(InfrastructureError, match="HTTP 400: this gateway is closed on Sundays"):
        cell.run()
    assert len(standin.requests) <= MOST_REFUSALS + 1 and cell.meter.usage.calls == 0


def test_the_profiles_settings_are_laid_over_the_clis_requests(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    settings = {"max_tokens": 5000, "extra_body": {"service_tier": "auto"}, "headers_env": {"X-Team": "TEAM"}}
    TinyCell(tmp_path, "agent_sdk", standin.profile(**settings)).run()
    [seen] = standin.requests
    assert (seen.max_tokens, seen.body["service_tier"], seen.headers["x-team"]) == (5000, "auto", "blue")
