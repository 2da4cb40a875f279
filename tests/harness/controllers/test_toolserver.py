"""The tool server, through a real MCP client."""

import base64
import errno
import json

import anyio
import mcp
import pytest
from pydantic import BaseModel

from tests.support.standin.cell import png
from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.harness.controllers.toolserver import ToolServer
from vhsite.harness.protocols import Tool, ToolFailure, ToolOutput
from vhsite.harness.tool_calls import CallLog, ToolRunner, schema_of
from vhsite.models.meter import BudgetExhausted, CostLimitReached


class Change(BaseModel):
    title: str


class Arguments(BaseModel):
    text: str
    changes: list[Change] = []


def call(run, name, arguments, log=None):
    runner = ToolRunner([Tool("note", "Takes a note.", Arguments, run)], log)

    async def session():
        async with mcp.Client(ToolServer(runner)) as client:
            return await client.call_tool(name, arguments)

    return anyio.run(session), runner


def raising(error):
    def run(arguments):
        raise error

    return run


def test_text_and_images_come_back():
    result, _ = call(lambda given: ToolOutput(given.text.upper(), [png()]), "note", {"text": "hi"})
    assert (result.is_error, result.content[0].text, base64.b64decode(result.content[1].data)) == (False, "HI", png())


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("note", {"text": "", "chnges": []}, "Unknown argument 'chnges'. Did you mean 'changes'?"),
        ("note", {"text": "", "changes": [{"title": "", "x": 1}]}, "Unknown argument 'changes.0.x'."),
        ("note", {}, "The argument 'text' is required."),
        ("note", {"text": 3}, "text: Input should be a valid string."),
        ("notes", {}, "There is no tool named 'notes'. Did you mean 'note'?"),
    ],
)
def test_a_wrong_call_is_explained_and_never_run(name, arguments, words):
    result, runner = call(raising(InfrastructureError("ran")), name, arguments)
    assert (result.is_error, result.content[0].text, runner.fatal) == (True, words, None)


@pytest.mark.parametrize(
    ("error", "fatal"),
    [
        (ToolFailure("cause"), None),
        (VhsiteError("cause"), None),
        (ValueError("cause"), None),
        (BudgetExhausted("cause"), BudgetExhausted),
        (CostLimitReached("cause"), CostLimitReached),
        (InfrastructureError("cause"), InfrastructureError),
        (OSError(errno.ENOSPC, "cause"), InfrastructureError),
    ],
)
def test_every_failure_is_readable_and_ours_are_kept_for_the_loop(error, fatal):
    result, runner = call(raising(error), "note", {"text": ""})
    assert result.is_error and "cause" in result.content[0].text
    assert (runner.fatal and type(runner.fatal)) is fatal


def test_the_record_is_short_and_holds_no_local_path(tmp_path):
    events, workspace = [], tmp_path / "workspace"
    log = CallLog(workspace, lambda *event: events.append(event), [tmp_path / "runs"])
    output = ToolOutput(f"Wrote {workspace}/a.txt, not {tmp_path}/runs/bank or {tmp_path}/other.", found=2)
    call(lambda given: output, "note", {"text": "x" * 5000, "changes": [{"title": str(workspace)}] * 50}, log)
    [record] = log.calls
    assert (record.number, record.found, record.result) == (1, 2, "Wrote a.txt, not [outside]/bank or other.")
    assert record.arguments["text"].endswith("… (5,000 characters)") and record.arguments["changes"][0] == {
        "title": "."
    }
    assert events[0][0] == "tool_call" and len(json.dumps(events)) < 1200


def test_schemas_are_flat_and_keep_a_property_named_title():
    schema = schema_of(Arguments)
    assert schema["properties"]["changes"]["items"]["properties"] == {"title": {"type": "string"}}
    assert "$" not in json.dumps(schema) and schema["additionalProperties"] is False
