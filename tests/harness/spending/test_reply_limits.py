"""A run shows where a server gave less room than the profile asked for."""

from tests.harness.lab import Lab, counts_up
from tests.support.standin import StandIn
from tests.support.standin.reading import Refusal


def test_a_lowered_max_tokens_is_noted_on_each_epoch(tmp_path):
    def respond(seen):
        if seen.max_tokens > 8192:
            raise Refusal(f"max_tokens: {seen.max_tokens} > 8192, which is the maximum allowed number of output tokens")
        return counts_up(seen)

    lab = Lab(tmp_path, a=2)
    with StandIn(respond) as server:
        lab.env |= server.environment()
        lab.vhsite(*lab.start("asker"), "--confirm", "--set", "models.agent.max_tokens=32000")
    [cell] = lab.run.cells()
    assert [epoch.notes for epoch in cell.epochs] == [
        ["The server of 'agent' left a reply only 8,192 tokens of room."]
    ] * 2
    assert [seen.max_tokens for seen in server.requests] == [32_000, 8192, 8192]
