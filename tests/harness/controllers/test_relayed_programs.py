"""A user's program behind the relay, with the cell's tools, and confined."""

import json
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import relayed_agent
from tests.support.slow import slow
from tests.support.standin import KEY, Answer, script
from tests.support.standin.cell import TinyCell, png, processes_under
from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.harness import controllers
from vhsite.harness.controllers import relay, sandbox
from vhsite.models.meter import BudgetExhausted
from vhsite.store.experiment import Price

confinable = pytest.mark.skipif(bool(sandbox.confinement_obstacle()), reason="Programs cannot be confined here.")
PEEKS = Answer(thinking="Hm.", tools=[("peek", {"what": "one"}), ("peek", {"what": "two"})], output_tokens=1000)
# A client with no SDK, which starts at once.
CLIENT = """
import json, os, sys, urllib.request as web
def post(path, key=os.environ["VHSITE_CELL_API_KEY"], **body):
    request = web.Request(os.environ["VHSITE_CELL_BASE_URL"] + path, json.dumps(body).encode(), {"x-api-key": key})
    return json.load(web.urlopen(request))
def ask(*said, **more):
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    return post("/chat/completions", messages=messages, **more)["choices"][0]["message"]["content"]
def status(call):
    try:
        return call() and 200
    except web.HTTPError as error:
        return error.code
"""


def client(folder, standin, code, way="openai", changes=None, **settings):
    profile = standin.profile(way, **changes or {})
    return TinyCell(folder, "command", profile, command=["{python}", "-c", CLIENT + code], **settings)


@pytest.mark.parametrize(
    ("api", "way"),
    [
        ("messages", "anthropic"),
        ("chat", "deepseek"),
        ("responses", "responses"),
        ("gemini", "gemini"),
        *(pytest.param(api, way, marks=slow) for api, way in [("messages", "bedrock"), ("chat", "openrouter")]),
        *(pytest.param(api, way, marks=slow) for api, way in [("responses", "azure"), ("chat", "vllm")]),
    ],
)
def test_each_providers_sdk_works_streamed_and_not_and_all_is_recorded(standin, tmp_path, api, way):
    standin.responder = script(PEEKS, "Done.")
    standin.inject("429", None, "drop")
    words = ["{python}", relayed_agent.__file__, api, "streamed", "whole"]
    cell = TinyCell(tmp_path, "command", standin.profile(way, max_tokens=5000), command=words)
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, outcome.foreign) == ("natural", 4, False), cell.transcript[-1]
    assert cell.artifact == "Done. Done."
    calls = [(call.name, call.arguments["what"], call.result) for call in outcome.tool_calls]
    assert calls == [("peek", "one", "Seen."), ("peek", "two", "Seen.")] * 2
    assert {(seen.model, seen.max_tokens) for seen in standin.answered} == {(standin.profile(way).model, 5000)}
    replies = [line for line in cell.transcript if line["role"] == "assistant"]
    assert [line["conversation"] for line in replies] == [1, 1, 2, 2]
    for line, seen in zip(replies[2:], standin.answered[2:], strict=True):
        counted = [line["usage"][name] for name in ("input_tokens", "cache_read_tokens", "output_tokens")]
        assert counted == [seen.usage[name] for name in ("input_tokens", "cache_read_input_tokens", "output_tokens")]
    assert (cell.meter.usage.calls, cell.meter.usage.partial) == (5, True)
    assert cell.transcript[0]["content"] == "Mine." and cell.pictures == [png(), png()]
    assert "iVBOR" not in json.dumps(cell.transcript)


@pytest.mark.parametrize(("limits", "ended"), [({"turns": 3}, "turn_limit"), ({"cost_usd": 0.025}, "cost_limit")])
def test_a_limit_stops_a_program_and_keeps_its_work(standin, tmp_path, limits, ended):
    standin.responder = lambda seen: Answer(f"Reply {len(standin.requests)}.", output_tokens=1000)
    code = "while True:\n text = ask('Go.')\n open('answer.txt', 'w').write(text)"
    cell = client(tmp_path, standin, code, limits=limits)
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, len(standin.requests), cell.artifact) == (ended, 3, 3, "Reply 3.")


def test_the_runs_cap_stops_a_program_that_will_not_take_no(standin, tmp_path, monkeypatch):
    monkeypatch.setattr("vhsite.harness.controllers.program.GRACE_SECONDS", 0.1)
    standin.responder = lambda seen: Answer("More.", output_tokens=1000)
    cell = client(tmp_path, standin, "while True: status(lambda: ask('Go.'))")
    cell.meter.ledger.cap_usd = 0.35
    with pytest.raises(BudgetExhausted):
        cell.run()
    assert standin.requests and cell.meter.usage.cost_usd < 0.35 and not processes_under(tmp_path)


def test_the_program_holds_no_key_and_cannot_ask_for_what_no_cap_holds(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("COPIED", f"Bearer {KEY}")
    monkeypatch.setenv("MINE", "kept")
    code = """
tries = [lambda: ask("Go.", key="guess"), lambda: ask("Go.", n=8), lambda: post("/responses", nothing=1),
    lambda: post("/responses", input="Go.", tools=[{"type": "web_search"}]), lambda: post("/files"),
    lambda: ask("Go.", service_tier="priority")]
print(json.dumps([list(map(status, tries)), dict(os.environ)]))"""
    cell = client(tmp_path, standin, code, changes={"seed": 7, "effort": "low"})
    cell.run()
    statuses, variables = json.loads(cell.artifact)
    assert statuses == [401, 400, 400, 400, 404, 200] and variables["MINE"] == "kept"
    assert KEY not in cell.artifact and standin.url not in variables.values()
    [seen] = standin.requests
    assert (seen.body["seed"], seen.body["reasoning_effort"], "service_tier" in seen.body) == (8, "low", False)


PICTURE, PAPER = "https://pictures.invalid/a.png", "https://papers.invalid/a.pdf"
LINKS = [
    ("anthropic", {"type": "image", "source": {"type": "url", "url": PICTURE}}, True),
    ("anthropic", {"type": "image", "source": {"type": "file", "file_id": "f1"}}, True),
    ("anthropic", {"type": "document", "source": {"type": "url", "url": PAPER}}, False),
    ("openai", {"type": "image_url", "image_url": {"url": PICTURE}}, True),
    ("openai", {"type": "file", "file": {"file_id": "f1"}}, False),
    ("responses", {"type": "input_image", "file_id": "f1"}, True),
    ("responses", {"type": "input_file", "file_url": PAPER}, False),
    ("gemini", {"file_data": {"mime_type": "image/png", "file_uri": PICTURE}}, True),
    ("gemini", {"fileData": {"mimeType": "video/mp4", "fileUri": PAPER}}, False),
]


@pytest.mark.parametrize(("way", "part", "is_picture"), LINKS)
def test_a_linked_picture_is_reserved_at_its_largest_and_another_linked_file_is_refused(
    standin, tmp_path, way, part, is_picture
):
    path, field, key = {
        "anthropic": ("/v1/messages", "messages", "content"),
        "openai": ("/chat/completions", "messages", "content"),
        "responses": ("/responses", "input", "content"),
        "gemini": ("/v1beta/models/m:generateContent", "contents", "parts"),
    }[way]
    code = f"post({path!r}, {field}=[{{'role': 'user', {key!r}: [{part!r}] * 10}}])"
    cell = client(tmp_path, standin, code, way, {"price": Price(input=1, output=0)})
    cell.meter.ledger.cap_usd = 0.04  # Enough for the request's text, and for ten pictures of 4,000 tokens.
    with pytest.raises(BudgetExhausted) if is_picture else pytest.raises(InfrastructureError, match="does not relay"):
        cell.run()
    assert not standin.requests


def test_interleaved_conversations_are_told_apart_and_a_slow_reply_keeps_its_client(standin, tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "KEEP_ALIVE_SECONDS", 0.05)
    standin.responder = lambda seen: time.sleep(2.2 * (seen.turn == 2)) or f"Reply {len(standin.requests)}."
    code = "import socket; socket.setdefaulttimeout(2); first = ask('A'); ask('B'); ask('A', first, 'More')"
    cell = client(tmp_path, standin, code)
    assert cell.run().ended == "natural"
    said = [(line["conversation"], line["content"][0]["text"]) for line in cell.transcript if line["role"] == "user"]
    assert said == [(1, "A"), (2, "B"), (1, "More")]


@pytest.mark.parametrize(
    ("code", "way", "words"),
    [
        ("post('/responses', input='Go.')", "anthropic", "speaks OpenAI's Responses API, but the profile"),
        ("ask('Go.', n=2)", "openai", "does not relay `n`"),
        ("sys.exit(2)", "openai", "before it asked its model"),
    ],
)
def test_a_program_that_never_reaches_its_model_is_not_scored(standin, tmp_path, code, way, words):
    with pytest.raises(InfrastructureError, match=words):
        client(tmp_path, standin, code, way).run()
    assert not standin.requests


def test_a_program_that_goes_round_the_relay_has_no_usage(standin, tmp_path):
    outcome = client(tmp_path, standin, "print('Page.')", tools=["look"]).run()
    assert outcome.foreign and [note.split()[3] for note in outcome.notes] == ["used", "connected"]


def test_a_program_without_a_model_keeps_the_new_placeholders_as_its_own_text(tmp_path):
    cell = TinyCell(tmp_path, "command", command=["printf", "{model} sees {prompt}"], model=None)
    assert cell.run().foreign and cell.artifact == "{model} sees {prompt}"
    with pytest.raises(VhsiteError, match="needs `model`"):
        controllers.check(cell.condition.replace(command=["sh", "{base_url}"]), cell.context.experiment, False)


USES_TOOLS = """
import anyio, mcp
async def main():
    server = json.load(open(os.environ["VHSITE_CELL_MCP_CONFIG"]))["mcpServers"]["vhsite"]
    async with mcp.Client(mcp.StdioServerParameters(**server)) as tools:
        messages = [{"role": "user", "content": "Go."}]
        messages.append(post("/chat/completions", messages=messages)["choices"][0]["message"])
        [call] = messages[-1]["tool_calls"]
        seen = await tools.call_tool("look", {})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": seen.content[0].text})
        post("/chat/completions", messages=messages)
        await tools.call_tool("save", {"text": seen.content[1].mime_type})
anyio.run(main)
"""


@pytest.mark.parametrize("confined", [pytest.param(False, marks=slow), pytest.param(True, marks=confinable)])
def test_the_cells_tools_are_served_over_mcp_and_each_call_is_logged_once(standin, tmp_path, confined):
    standin.responder = script(Answer(tools=[("theirs_look", {})]), "Done.")
    cell = client(tmp_path, standin, USES_TOOLS, tools=["save", "look"], confined=confined)
    outcome = cell.run()
    assert (outcome.ended, outcome.notes, cell.artifact) == ("natural", [], "image/png"), cell.transcript[-1]
    assert [(call.name, call.found) for call in outcome.tool_calls] == [("look", 1), ("save", None)]
    assert not processes_under(tmp_path)


@confinable
def test_a_confined_program_sees_itself_and_its_cell_and_nothing_else(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRELATED_TOKEN", "hidden-variable")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "helper.py").write_text(CLIENT)
    (tmp_path / "agent.py").write_text(
        "import socket, pathlib\nfrom helper import *\n"
        "def tried(action):\n try: return action()\n except OSError: return None\n"
        "port, *paths = sys.argv[1:]\n"
        "read = [tried(pathlib.Path(path).read_text) for path in [*paths, os.path.expanduser('~/.app/url')]]\n"
        "tried(lambda: open('/proc/1/root' + paths[0] + '.new', 'w')); tried(lambda: open(__file__, 'w'))\n"
        "direct = tried(lambda: bool(socket.create_connection(('127.0.0.1', int(port)))))\n"
        "print(json.dumps([read, direct, ask('Go.'), open('/proc/1/environ').read(), sys.stdin.read()]))"
    )
    with tempfile.TemporaryDirectory(prefix="vhsite-") as other_cell:
        paths = [tmp_path / "run" / "reference", Path(other_cell) / "page", Path.home() / "notes", tmp_path / "weights"]
        words = ["{python}", "agent.py", standin.url.rpartition(":")[2], *map(str, paths)]
        settings = {"readable": [".", "run"], "home_files": {".app/url": "{base_url}"}, "stdin": "{prompt}"}
        cell = TinyCell(tmp_path, "command", standin.profile("openai"), command=words, confined=True, **settings)
        for path in paths:
            path.write_text(path.name)
        assert cell.run().ended == "natural", cell.transcript[-1]
    read, direct, reply, variables, prompt = json.loads(cell.artifact)
    assert read[:4] == [None, None, None, "weights"] and read[4].endswith("/v1") and (direct, reply) == (None, "OK")
    assert "hidden-variable" not in variables and KEY not in variables and prompt == "Be brief.\n\nEpoch 1. Begin."
    assert (tmp_path / "agent.py").read_text() and not (tmp_path / "run" / "reference.new").exists()


def test_a_negative_limit_is_not_passed_on_as_no_limit(standin, tmp_path):
    client(tmp_path, standin, "print(ask('Go.', max_tokens=-1))", changes={"max_tokens": 5000}).run()
    assert [seen.max_tokens for seen in standin.requests] == [5000]
