"""The stand-in refuses what the real API refuses; otherwise the other tests would prove little."""

import base64

import anthropic
import openai
import pytest

from tests.support.standin.cell import png

USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}]}
HELLO = {"role": "user", "content": "Hello."}


def image(data, media_type="image/png"):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def result(*blocks):
    return user({"type": "tool_result", "tool_use_id": "a", "content": list(blocks)})


@pytest.mark.parametrize(
    ("words", "messages"),
    [
        ("8000 pixels", [user(image(png(10, 8570)))]),
        ("2000 pixels", [user(image(png(10, 2400))), USE, result(*[image(png())] * 20)]),
        ("media type", [user(image(png(), "image/jpeg"))]),
        ("10 MB", [user(image(png() + bytes(8 << 20)))]),
        ("without `tool_result`", [HELLO, USE, HELLO]),
        ("unexpected `tool_use_id`", [result()]),
        ("signature", [HELLO, {**USE, "content": [{"type": "thinking", "thinking": "x", "signature": ""}]}, HELLO]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_request_is_refused(standin, words, messages):
    with anthropic.Anthropic() as client, pytest.raises(anthropic.BadRequestError, match=words):
        client.messages.create(model="m", max_tokens=9, messages=messages)


def test_unstreamed_requests_are_answered_and_chat_results_must_be_paired(standin):
    with anthropic.Anthropic() as claude, openai.OpenAI() as chat:
        assert claude.messages.create(model="m", max_tokens=9, messages=[HELLO]).content[0].text == "OK"
        assert chat.chat.completions.create(model="m", messages=[HELLO]).choices[0].message.content == "OK"
        with pytest.raises(openai.BadRequestError, match="must be a response"):
            chat.chat.completions.create(model="m", messages=[{"role": "tool", "tool_call_id": "a", "content": "x"}])
