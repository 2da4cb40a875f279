"""Finds the last page of a finished rollout, by taking again whatever it did to the page."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from vhsite.errors import UsageError
from vhsite.resources import DEFAULT_TASK
from vhsite.score.page_score import PageMaker
from vhsite.store.experiment import Condition, Experiment
from vhsite.store.files import is_plain, write_files
from vhsite.tasks.image_to_code.environment.steps import OpenCell, Progress, Rules, open_cell

if TYPE_CHECKING:
    from vhsite.page.page import Page
    from vhsite.source.source import Original

CHANGING = ["write", "crop", "inpaint", "snapshot", "revert"]
"""Those of our tools that bear on the page."""
_CONDITION = Condition(id="rollout", name="rollout", controller="tool_loop", tools=CHANGING)
_RULES = Rules(Experiment(name="rollout", task=DEFAULT_TASK, conditions=[_CONDITION]))

# What other harnesses call the arguments of their tools that write and edit files.
_PATH = ("file_path", "path", "filename", "file_name", "file")
_CONTENT = ("content", "contents", "file_text", "text", "html", "code")
_OLD = ("old_string", "old_str", "old_text", "oldText")
_NEW = ("new_string", "new_str", "new_text", "newText")
_PAGE_FILE = re.compile(r"(?i:.*\.html?)|App\.(?:[jt]sx|vue)")
_MAIN_FILE = re.compile(r"(?i:(?:index|code)\.html?)|App\.(?:[jt]sx|vue)")

# A conversation as one text. A part that has begun always matches, even if it never ends, so none is tried twice.
_IS_CONVERSATION = re.compile(r"<tool_call>\s*+(?:\{|<function=)|<\|im_start\|>user\n")
_OTHERS_TURN = re.compile(
    r"<tool_response>.*?(?:</tool_response>|\Z)|<\|im_start\|>(?:user|tool)\n.*?(?:<\|im_start\|>assistant\n|\Z)",
    re.DOTALL,
)
_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_FUNCTION = re.compile(r"\s*+<function=([^>\s]++)>")
_PARAMETER = re.compile(r"<parameter=([^>\s]++)>\n?(.*?)(?:\n?</parameter>|\Z)", re.DOTALL)


class Call(NamedTuple):
    name: str
    arguments: Mapping[str, Any]


def last_page(completion: Any) -> str | PageMaker:
    """What to score for a completion, which is text, a message or a list of messages. Only the assistant's count."""
    actions: list[str | Call] = []
    for message in _assistants(completion):
        actions += _in_text(text_of(message))
        actions += _calls_of(message)
    said = next(filter(str.strip, map(text_of, reversed(_assistants(completion)))), "")
    if actions in ([], [said]) and not _IS_CONVERSATION.search(said):
        return said
    return partial(_replay, actions, said)


def closing_reply(completion: Any) -> str:
    """The words of the assistant's last message, unless that calls a tool."""
    return "".join(text_of(last) for last in _assistants(completion)[-1:] if not any(_calls_of(last)))


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or "" for part in content if part.get("type", "text") in ("text", "output_text"))


def _assistants(completion: Any) -> list[Mapping[str, Any]]:
    if isinstance(completion, str):
        return [{"content": completion}]
    messages = [completion] if isinstance(completion, Mapping) else completion
    if not isinstance(messages, Sequence) or not all(isinstance(message, Mapping) for message in messages):
        raise UsageError(f"A completion is text or a list of messages, not {completion!r:.60}.")
    return [message for message in messages if message.get("role", "assistant") == "assistant"]


def _calls_of(message: Mapping[str, Any]) -> Iterator[Call]:
    """In the forms of chat templates and OpenAI's two APIs, and of Anthropic's."""
    parts = message["content"] if isinstance(message.get("content"), list) else []
    found = [*(message.get("tool_calls") or ()), *(part for part in parts if part.get("type") == "tool_use"), message]
    yield from filter(None, (_call(each.get("function") or each) for each in found))


def _call(value: object) -> Call | None:
    """None for one that is malformed, and so was never run."""
    if not isinstance(value, Mapping) or not isinstance(name := value.get("name"), str):
        return None
    arguments = value.get("arguments", value.get("input"))
    arguments = _json(arguments) if isinstance(arguments, str) else arguments
    return Call(name, dict(arguments)) if isinstance(arguments, Mapping) else None


def _json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)  # Models leave line breaks in strings.
    return None


def _in_text(text: str) -> Iterator[str | Call]:
    """The replies and calls in a text that may be a whole conversation, as verl decodes one."""
    if not _IS_CONVERSATION.search(text):
        yield from [text] * bool(text.strip())
        return
    for turn in _OTHERS_TURN.split(text):
        answer = turn.rpartition("</think>")[2].partition("<think>")[0]
        for place, part in enumerate(_CALL.split(answer)):
            if place % 2 == 0:
                yield from [part] * bool(part.strip())
            elif (function := _FUNCTION.match(part)) and "</function>" in part:
                yield Call(function[1], dict(_PARAMETER.findall(part)))
            elif call := _call(_json(part)):
                yield call


def _replay(actions: Sequence[str | Call], said: str, original: Original) -> Page:
    """If nothing made a page, what was last `said` is read as a lone reply is, which takes a cut-off call too."""
    from vhsite.page.page import page_in

    written = (_given(call.arguments, _PATH) for call in actions if isinstance(call, Call) and _writes(call))
    has_main = any(_MAIN_FILE.fullmatch(PurePosixPath(path).name) for path in written if path)
    page_file = _MAIN_FILE if has_main else _PAGE_FILE
    with open_cell(_RULES, original, Progress()) as cell:
        for action in actions:
            if isinstance(action, str):
                cell.take(action)
            else:
                _take_call(cell, action.name.rpartition("__")[2], action.arguments, page_file)
        page = cell.page()
    return page_in(_OTHERS_TURN.sub("", said)) if page.is_empty else page


def _given(arguments: Mapping[str, Any], names: Sequence[str]) -> str | None:
    return next((value for key in names if isinstance(value := arguments.get(key), str)), None)


def _writes(call: Call) -> bool:
    return bool(_given(call.arguments, _CONTENT))


def _take_call(cell: OpenCell, name: str, arguments: Mapping[str, Any], page_file: re.Pattern[str]) -> None:
    """`page_file` matches the names of the files that are the page: beside an `index.html`, other HTML is not."""
    from vhsite.page.reply import is_document

    given = partial(_given, arguments)
    path, content, old, new = given(_PATH), given(_CONTENT), given(_OLD), given(_NEW)
    if path is None and name in CHANGING:
        cell.call(name, arguments)
    elif path and isinstance(edits := arguments.get("edits"), list):
        for each in (each for each in edits if isinstance(each, Mapping)):
            _take_call(cell, name, {**each, "file_path": path, "edits": None}, page_file)
    elif path is None and not old:
        # Such as a tool that is handed the page, or a shell's here-document.
        texts = [value for value in arguments.values() if isinstance(value, str)]
        cell.take(next(filter(is_document, texts), given(("html", "code", "reply")) or ""))
    elif path is None or page_file.fullmatch(PurePosixPath(path).name):
        edit = {"find": old, "value": new or "", "all": arguments.get("replace_all")}
        if old or content:
            cell.call("write", {"edits": [edit]} if old else {"html": content})
    else:
        _change_file(cell, path, content, old, new or "")


def _change_file(cell: OpenCell, path: str, content: str | None, old: str | None, new: str) -> None:
    """Write or edit a file that the page may use. The page's folder is not known, so each end of the path names it."""
    parts = PurePosixPath(path).parts[-4:]
    for name in filter(is_plain, ("/".join(parts[skipped:]) for skipped in range(len(parts)))):
        with suppress(OSError):
            if old:
                text = (cell.context.workspace / name).read_text(encoding="utf-8", errors="replace")
                content = text.replace(old, new)
            if content is not None:
                write_files(cell.context.workspace, {name: content.encode(errors="replace")}, durable=False)
