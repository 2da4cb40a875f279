"""Takes a model's answer out of what a server left around it: a chat template's tokens, or JSON."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator

from pydantic_core import from_json

from vhsite.page.reply import LEADING_REASONING

_TOKEN = r"<[|\uff5c][^\s<>]{1,40}>|<\w{1,20}\|>|</?(?:eos|bos|pad|answer)>|<(?:start|end)_of_turn>|\[/?INST\]"
_LEADING = re.compile(
    rf"(?:\s*+(?:{_TOKEN}|<s>(?=\s*+(?:```|<!doctype|<html)))(?:assistant\b|model\b)?)++", re.IGNORECASE
)
_AFTER_PAGE = re.compile(rf"(?:</html>|^```)(?=\s*+(?:{_TOKEN}|</s>))", re.IGNORECASE | re.MULTILINE)
_TOKENS = re.compile(rf"(?:(?:{_TOKEN})\s*+)++")
_IN_CHANNELS = re.compile(r"\s*+(?:<\|start\|>assistant)?(?:<\|channel\|>|analysis<\|message\|>)")
_ANSWER_CHANNEL = re.compile(r"<\|channel\|>(?:final|commentary)[^<]{0,80}+(?:<\|constrain\|>\w++)?<\|message\|>")
_JSON = re.compile(r"""(?:\A\s*+(?:<tool_call>\s*+)?|^```json[ \t\r]*+\n\s*+)(?=[{\[]\s*+["{]|"\s*+<)""", re.MULTILINE)
_THOUGHT_KEY = re.compile(r"reason|think|thought|analysis|explanation", re.IGNORECASE)
_NAME_KEYS = ("path", "file_path", "filename", "name")
_FILE_NAME = re.compile(r"[\w./-]{1,200}\.(\w+)")
_LANGUAGES = {"css": "css", "styles": "css", "style": "css", "js": "js", "javascript": "js", "script": "js"}


def unwrapped(reply: str) -> str:
    """The answer as a reader of the chat would see it. Tokens within a page are its text, and stay."""
    text = _without_tokens(reply)
    if (start := _JSON.search(text)) and "<" not in text[: start.start()]:
        with contextlib.suppress(ValueError, RecursionError):
            return "\n\n".join(_blocks(_parsed(text[start.end() :]), "")) or text
    return text


def _without_tokens(text: str) -> str:
    if _IN_CHANNELS.match(text):
        _, *answers = _ANSWER_CHANNEL.split(text)
        text = answers[-1] if answers else ""
    for opening in (LEADING_REASONING, _LEADING, LEADING_REASONING, _LEADING):
        text = text[found.end() :].lstrip() if (found := opening.match(text)) else text
    if page := _AFTER_PAGE.search(text):
        return text[: page.end()]
    last = max(_TOKENS.finditer(text), key=re.Match.end, default=None)
    return text[: last.start()] if last and last.end() == len(text) else text


def _parsed(text: str) -> object:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text)[0]  # Models leave line breaks in strings.
    except json.JSONDecodeError:
        return from_json(text, allow_partial="trailing-strings")  # The reply was cut off.


def _blocks(value: object, key: str) -> Iterator[str]:
    """The code in a JSON value, as the fenced blocks of an ordinary reply. `key` says what the value is."""
    if isinstance(value, dict):
        names = (name for field in _NAME_KEYS if isinstance(name := value.get(field), str))
        file = next(filter(_FILE_NAME.fullmatch, names), None)
        for field, inner in value.items():
            if not _THOUGHT_KEY.search(field):
                yield from _blocks(inner, file if file and field in ("content", "code", "text") else field)
    elif isinstance(value, list):
        for inner in value:
            yield from _blocks(inner, key)
    elif isinstance(value, str):
        if named := _FILE_NAME.fullmatch(key):
            yield f"`````{named[1]} {key}\n{value}\n`````"
        elif language := _LANGUAGES.get(key.lower()):
            yield f"`````{language}\n{value}\n`````"
        elif re.search(r"<[a-zA-Z]", value):
            yield unwrapped(value)
