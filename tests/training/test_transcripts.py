"""What each controller writes to the transcript comes back as the conversation that the model had."""

import json

import pytest

from tests.support.standin import Answer, script
from tests.support.standin.cell import TinyCell, png
from vhsite.harness.protocols import ToolOutput
from vhsite.store.files import DamagedRun, sha256
from vhsite.training.transcripts import LACKS_HISTORY, LACKS_REASONING, read_chats

RED = png(colour="red")


def stored(tmp_path, lines, pictures=()):
    path = tmp_path / "transcript.jsonl"
    path.write_text("".join(json.dumps({"epoch": 1, **line}) + "\n" for line in lines))
    return read_chats(path, 1, {sha256(data): data for data in pictures}.get)


def chat_of(cell, tmp_path):
    cell.run()
    [chat] = stored(tmp_path, cell.transcript, cell.pictures)
    return chat


def said(message):
    return "".join(part.get("text", "<image>") for part in message["content"])


@pytest.mark.parametrize(
    ("controller", "way", "prefix"),
    [("tool_loop", "anthropic", ""), ("tool_loop", "gemini", ""), ("agent_sdk", "anthropic", "mcp__vhsite__")],
)
def test_a_conversation_comes_back_whole(standin, tmp_path, controller, way, prefix):
    calls = [(f"{prefix}look", {}), (f"{prefix}save", {"txt": "é"})]
    standin.responder = script(Answer("Let me see.", calls, thinking="A box?"), "Done.")
    cell = TinyCell(tmp_path, controller, standin.profile(way), tools=["save", "look"])
    cell.tools["look"] = lambda words: ToolOutput("Here it is.", [RED])
    chat = chat_of(cell, tmp_path)
    assert [message["role"] for message in chat.messages] == [
        *("system", "user", "assistant"),
        *("tool", "tool", "user", "assistant"),
    ]
    system, opening, first, looked, saved, shown, last = chat.messages
    assert said(system).endswith("Be brief.") and "billing" not in said(system)
    assert said(opening).startswith("<image>Epoch 1. Begin.") and said(shown).startswith("<image>")
    assert (said(first), first["reasoning_content"], said(last)) == ("Let me see.", "A box?", "Done.")
    assert [(call["function"]["name"], call["function"]["arguments"]) for call in first["tool_calls"]] == calls
    assert [result["tool_call_id"] for result in (looked, saved)] == [call["id"] for call in first["tool_calls"]]
    assert (said(looked), looked["is_error"], saved["is_error"]) == ("Here it is.", False, True)
    assert (chat.pictures, chat.lacks) == ([png(), RED], set())
    assert {tool["function"]["name"]: tool["function"]["parameters"] for tool in chat.tools}.keys() == dict(
        calls
    ).keys()


@pytest.mark.parametrize(
    ("answers", "kept"),
    [
        ([Answer("A long start", stop="max_tokens"), "Whole."], "Whole."),
        ([Answer("A long start", stop="max_tokens"), Answer("Short", stop="max_tokens")], "A long start"),
        (["", "Whole."], "Whole."),
    ],
)
def test_of_repeated_tries_only_the_one_that_was_scored_is_kept(standin, tmp_path, answers, kept):
    standin.responder = lambda seen: answers[len(standin.requests) - 1]
    cell = TinyCell(tmp_path, "single", standin.profile())
    assert [said(message) for message in chat_of(cell, tmp_path).messages[2:]] == [kept] == [cell.artifact]


def test_reasoning_that_came_only_encrypted_is_reported(standin, tmp_path):
    standin.responder = script(Answer("Done.", thinking=""))
    chat = chat_of(TinyCell(tmp_path, "single", standin.profile()), tmp_path)
    assert "reasoning_content" not in chat.messages[-1] and chat.lacks == {LACKS_REASONING}


def exchange(text):
    reply = {"role": "assistant", "outcome": "ok", "content": [{"type": "text", "text": text}]}
    return [{"role": "system", "content": "Rules."}, {"role": "user", "content": "Go."}, reply]


def test_each_request_of_a_pipeline_is_a_conversation_of_its_own(tmp_path):
    chats = stored(tmp_path, [*exchange("One."), *exchange("Two.")])
    assert [[said(message) for message in chat.messages] for chat in chats] == [
        ["Rules.", "Go.", "One."],
        ["Rules.", "Go.", "Two."],
    ]


def test_the_scratch_folder_gets_a_plain_name_and_a_shortened_history_is_reported(tmp_path):
    lines = [*exchange("See\n/home/ada/tmp/vhsite-a1b2_c3d/workspace/code.html"), {"role": "cli", "shortened": True}]
    [chat] = stored(tmp_path, lines)
    assert (said(chat.messages[-1]), chat.lacks) == ("See\n/workspace/code.html", {LACKS_HISTORY})


@pytest.mark.parametrize("text", ["{not json\n", '{"epoch": 1}\n', "[]\n"])
def test_a_damaged_transcript_is_named(tmp_path, text):
    (tmp_path / "transcript-1.jsonl").write_text(text)
    with pytest.raises(DamagedRun, match=r"transcript-1\.jsonl: damaged"):
        read_chats(tmp_path / "transcript-1.jsonl", 1, {}.get)
