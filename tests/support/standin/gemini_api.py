"""Gemini's own API: how a request is read and refused, and how an answer is streamed."""

import base64
from itertools import groupby

from tests.support.standin.answers import ids, pieces
from tests.support.standin.reading import Refusal, SeenResult, take_image

SIGNATURE = base64.b64encode(b"signed by the stand-in").decode()
_STOPS = {"end_turn": "STOP", "tool_use": "STOP", "max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}


def read(seen):
    body = seen.body
    declared = [function for tool in body.get("tools", []) for function in tool["functionDeclarations"]]
    seen.schemas = {function["name"]: _either(function, "parametersJsonSchema") for function in declared}
    seen.system = "\n".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", []))
    waiting = []
    for role, contents in groupby(body["contents"], lambda content: content["role"]):
        parts = [part for content in contents for part in content["parts"]]
        if role == "model":
            seen.turn += 1
            calls = [part for part in parts if "functionCall" in part]
            if calls and calls[0].get("thoughtSignature") != SIGNATURE:
                raise Refusal("Function call is missing a thought_signature in functionCall parts.")
            waiting = [part["functionCall"]["name"] for part in calls]
            continue
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if [result["name"] for result in results] != waiting:
            raise Refusal(
                "Please ensure that the number of function response parts is equal to the number of function call "
                "parts of the function call turn."
            )
        waiting = []
        for result in results:
            parts += result.get("parts", [])
            [text] = result["response"].values()
            seen.text += text + "\n"
            seen.results.append(SeenResult(result["name"], text, text.startswith("Error")))
        for part in parts:
            if "text" in part:
                seen.text += part["text"] + "\n"
            elif picture := part.get("inlineData"):
                encoded = picture["data"].replace("-", "+").replace("_", "/")
                take_image(seen, _either(picture, "mimeType"), encoded)


def _either(fields, name):
    """A field under either of the spellings that Google's APIs take."""
    return next(value for key, value in fields.items() if key.replace("_", "").lower() == name.lower())


def events(seen, answer):
    parts = [{"text": piece, "thought": True} for piece in pieces(answer.thinking or "")]
    parts += [{"text": piece} for piece in pieces(answer.text)]
    stop = _STOPS.get(answer.stop_reason, answer.stop_reason)
    # Gemini reads the arguments itself, and sends nothing of a call that it cannot read.
    calls = [(name, arguments) for name, arguments in answer.tools if not isinstance(arguments, str)]
    if len(calls) < len(answer.tools) and stop == "STOP":
        calls, stop = [], "MALFORMED_FUNCTION_CALL"
    for index, (name, arguments) in enumerate(calls):
        signed = {} if index else {"thoughtSignature": SIGNATURE}
        parts.append({"functionCall": {"name": name, "args": arguments}, **signed})
    head = {"modelVersion": seen.model, "responseId": f"response-{next(ids):08}"}
    output = seen.usage["output_tokens"]
    prompt = {
        "promptTokenCount": sum(seen.usage.values()) - output,
        "cachedContentTokenCount": seen.usage["cache_read_input_tokens"],
    }
    for part in parts:
        yield {**head, "candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": prompt}
    thoughts = output // 2 if answer.thinking else 0
    usage = {**prompt, "candidatesTokenCount": output - thoughts, "thoughtsTokenCount": thoughts}
    ending = {"finishReason": stop, **({"continuationToken": SIGNATURE} if stop == "CONTINUATION" else {})}
    yield {**head, "candidates": [ending], "usageMetadata": usage}
