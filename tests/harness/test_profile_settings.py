"""A profile's settings through a whole run: sent, refused in time, and shown."""

from tests.harness.lab import Lab, counts_up
from tests.support.slow import slow
from tests.support.standin import StandIn
from tests.support.standin.reading import Refusal


@slow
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


@slow
def test_settings_are_refused_before_any_call_or_else_sent_and_shown(tmp_path):
    lab = Lab(tmp_path, a=1)
    with StandIn(counts_up) as server:
        lab.env |= server.environment() | {"TEAM": "secret-team"}
        start = [*lab.start("asker"), "--confirm", "--replicates", 2]
        assert "sets `seed`" in lab.vhsite(*start, "--set=models.agent.seed=7", code=1).stderr
        assert not server.requests and not lab.path.exists()
        settings = ["provider=openai", "model=toy", "seed=7", "temperature=0.35", "extra_body.top_k=17"]
        lab.vhsite(*start, *(f"--set=models.agent.{setting}" for setting in [*settings, "headers_env.X-Team=TEAM"]))
    assert sorted(seen.body["seed"] for seen in server.requests) == [7, 8]
    lab.vhsite("build")
    method = (tmp_path / "site" / "runs" / "r" / "method.html").read_text()
    assert all(shown in method for shown in ("0.35", "7, and 1 more", "17", "X-Team"))
    assert not any(b"secret-team" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
