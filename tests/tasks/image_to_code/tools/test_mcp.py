import base64
import json
import os
import subprocess

import anyio
import mcp
import pytest

from tests.support.command import COMMAND, vhsite
from tests.support.slow import slow
from tests.support.standin import StandIn
from tests.support.toolbench import PAGE, opened, source


@pytest.fixture
def place(tmp_path):
    """The arguments for a retina JPEG in a folder with a space in its name."""
    target = tmp_path / "my shot.jpg"
    opened(source().render.png).resize((960, 600)).save(target, quality=95)
    return ["mcp", "--target", str(target), "--scale", "2", "--workspace", str(tmp_path / "new" / "work")]


def session(arguments, calls, env=None):
    """The tools that a real client is offered, and the result of each call."""

    async def talk():
        server = mcp.StdioServerParameters(
            command=COMMAND[0], args=[*COMMAND[1:], *arguments], env={**os.environ, **(env or {})}
        )
        async with mcp.Client(server) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return anyio.run(talk)


def test_a_client_builds_and_renders_a_page_and_reads_its_errors(place, tmp_path):
    tools, (early, _, drawn, kept, unknown, malformed) = session(
        place,
        [
            ("render", {}),
            ("write", {"html": PAGE}),
            ("render", {}),
            ("snapshot", {"name": "first"}),
            ("grep", {"query": "x", "onn": "render"}),
            ("crop", {"bbox": [1, 2]}),
        ],
    )
    assert [tool.name for tool in tools] == [
        "grep",
        "inspect",
        "align",
        "diff",
        "render",
        "write",
        "crop",
        "snapshot",
        "revert",
    ]
    assert all("[x, y, width, height]" in t.description for t in tools if "bbox" in t.input_schema["properties"])
    assert base64.b64decode(drawn.content[1].data) == source().render.png
    assert (tmp_path / "new/work/code.html").read_text() == PAGE
    assert not kept.is_error
    for result, words in ((early, "no code.html"), (unknown, "Did you mean 'on'"), (malformed, "four numbers")):
        assert result.is_error
        assert words in result.content[0].text


@slow
def test_a_confirmed_model_answers_the_chosen_tools(place):
    with StandIn(lambda seen: "A blue banner.") as server:
        arguments = [*place, "--tools", "inspect,invoke_model", "--model", "claude-sonnet-5-6", "--confirm"]
        tools, (result,) = session(arguments, [("inspect", {"format": "describe"})], server.environment())
    assert [tool.name for tool in tools] == ["inspect", "invoke_model"]
    assert "A blue banner.\nAnswered by: the model claude-sonnet-5-6." in result.content[0].text


def test_standard_output_holds_only_the_protocol_and_the_server_ends_with_its_input(place):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with subprocess.Popen([*COMMAND, *place], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            file=server.stdin,
            flush=True,
        )
        assert "480 x 300 px" in json.loads(server.stdout.readline())["result"]["instructions"]
        assert server.communicate()[0] == ""
    assert server.returncode == 0


@pytest.mark.parametrize(
    ("extra", "code", "words"),
    [
        (["--tools", "atomc"], 2, "Did you mean 'atomic'"),
        (["--model", "claude-sonnet-5-6"], 1, "--confirm"),
        (["--target", "absent.png"], 1, "absent.png"),
    ],
)
def test_a_wrong_start_is_refused_before_anything_is_made(place, tmp_path, extra, code, words):
    done = vhsite(*place, *extra, code=code, cwd=tmp_path)
    assert words in done.stderr
    assert not done.stdout
    assert not (tmp_path / "new").exists()
