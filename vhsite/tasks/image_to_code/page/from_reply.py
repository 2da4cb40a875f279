"""Finds the page in a model's reply, among reasoning, prose and code fences."""

from __future__ import annotations

import re
from dataclasses import dataclass

_THOUGHT = r"think|thinking|reasoning|scratchpad"
_FENCE = r"^[ \t]*(?P<fence>`{3,}|~{3,})"
_OPENING = r"<!doctype\s+html|<html[\s>]"

# What matters between pages. A tag that prose merely mentions neither starts a line nor leads to another tag.
_LANDMARK = re.compile(
    rf"(?<!`)<(?P<thought>{_THOUGHT})>"
    rf"|(?<!`)</(?P<orphan>{_THOUGHT})>"
    rf"|(?:{_FENCE}|```(?=html))[ \t]*(?P<language>[\w+-]*)[^\n<`]*\n?"
    rf"|(?P<page>^[ \t]*(?:{_OPENING}|<(?:head|body)[\s>])|(?<!`)<(?:!doctype\s+html|html)[^<>]*>(?=\s*<))",
    re.IGNORECASE | re.MULTILINE,
)
# What matters within one. Comments, raw text and attribute values are passed over whole.
_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(?P<raw>script|style|textarea|xmp)(?=[\s>/]).*?(?:</(?P=raw)\s*>|\Z)"
    rf"|(?P<opening>{_OPENING})"
    r"|<(?P<closing>/?)(?P<tag>[a-z][\w:-]*+)(?:=\s*+\"[^\"]*+\"|=\s*+'[^']*+'|[^<>])*+>"
    rf"|(?:{_FENCE}[\w+-]*|(?<=>)```)[ \t]*$",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_PROLOGUE = re.compile(r"(?:\s*+(?:<!--.*?-->|<\?xml[^<>]*>))*+\s*+", re.DOTALL)
_DOCUMENT = re.compile(rf"{_OPENING}|<(?:head|body)[\s>]", re.IGNORECASE)
_FIRST_TAG = re.compile(r"^[ \t]*<[a-z][a-z0-9-]*[\s>/]", re.IGNORECASE | re.MULTILINE)
_THOUGHT_TAG = re.compile(rf"<(?:{_THOUGHT})>", re.IGNORECASE)


@dataclass(frozen=True)
class _Found:
    html: str
    fenced: bool


def is_document(html: str) -> bool:
    """Whether this is a whole page rather than a fragment."""
    return _DOCUMENT.search(html) is not None


def extract_html(reply: str) -> str | None:
    """The final page of a reply, unchanged but for the space around it; None when there is none.

    That is the last whole document outside the reasoning, or else the longest fragment. A page that was cut off
    comes out as far as it goes.
    """
    text = reply.lstrip("\ufeff")
    found: list[_Found] = []
    position = answer = 0
    while True:
        start = _after_prologue(text, position)
        if position == answer and _FIRST_TAG.match(text[start : start + 80]) and not _THOUGHT_TAG.match(text, start):
            position = _take(text, position, found, fenced=False)
        mark = _LANDMARK.search(text, position)
        if mark is None:
            break
        if mark["thought"]:
            closing = re.compile(f"</{mark['thought']}>", re.IGNORECASE).search(text, mark.end())
            position = answer = closing.end() if closing else len(text)
        elif mark["orphan"]:
            # Some servers put the opening tag in the prompt: all that came before was reasoning.
            found.clear()
            position = answer = mark.end()
        elif mark["page"]:
            position = _take(text, position if start >= mark.start() else mark.start(), found, fenced=False)
        elif text.startswith("<", mark.end() + _space(text, mark.end())):
            position = _take(text, mark.end(), found, fenced=True)
        else:
            position = mark.end()
    if documents := [page for page in found if is_document(page.html)]:
        return documents[-1].html
    if not found and (tag := _FIRST_TAG.search(text, answer)):
        _take(text, tag.start(), found, fenced=False)
    return max(found, key=lambda page: (page.fenced, len(page.html))).html if found else None


def without_reasoning(reply: str) -> str:
    """The reply without what stands in think tags, even if one of the two tags is absent."""
    text = re.sub(rf"(?<!`)<({_THOUGHT})>.*?(?:</\1>|\Z)", "", reply, flags=re.IGNORECASE | re.DOTALL)
    return re.split(rf"(?<!`)</(?:{_THOUGHT})>", text, flags=re.IGNORECASE)[-1]


def _space(text: str, position: int) -> int:
    ahead = text[position : position + 400]
    return len(ahead) - len(ahead.lstrip())


def _after_prologue(text: str, position: int) -> int:
    prologue = _PROLOGUE.match(text, position)
    return prologue.end() if prologue else position


def _take(text: str, start: int, found: list[_Found], *, fenced: bool) -> int:
    """Add the page that begins at `start`, and say where reading goes on."""
    end, resume = _extent(text, start, fenced)
    if html := text[start:end].strip():
        found.append(_Found(html, fenced))
    return max(resume, start + 1)


def _extent(text: str, start: int, fenced: bool) -> tuple[int, int]:
    """Where the page ends, and where the reply goes on.

    A line of backticks ends the page only if no `</html>` of the same page follows it.
    """
    closed: int | None = None
    fence: re.Match[str] | None = None
    last_tag = start
    preformatted = 0
    limit = len(text)
    for token in _TOKEN.finditer(text, start):
        tag = (token["tag"] or "").lower()
        follows_end = closed is not None and not text[closed : token.start()].strip()
        past_end = closed is not None or fence is not None
        thought = not preformatted and re.fullmatch(_THOUGHT, tag)
        if not token[0].startswith("<"):
            if closed is not None:
                return (token.start() if fenced else closed), token.end()
            if fence is None and not preformatted:
                fence = token
        elif past_end and text[token.start() - 1] == "`":
            continue
        elif (thought and (past_end or token["closing"])) or (token["opening"] and past_end and not follows_end):
            limit = token.start()
            break
        elif tag == "html" and token["closing"]:
            closed, fence, preformatted = token.end(), None, 0
        elif closed is not None:
            # Browsers read markup that trails the end tag, so it belongs to the page. Prose does not.
            if not follows_end and not preformatted:
                break
            closed = token.end()
            preformatted = 0 if token["closing"] or not tag else 1
        else:
            last_tag = token.end()
            if tag in ("pre", "code"):
                preformatted = max(0, preformatted + (-1 if token["closing"] else 1))
    if closed is not None:
        return closed, closed
    if fence:
        return fence.start(), fence.end()
    rest = text[last_tag:limit]
    if not fenced and re.match(r"[ \t]*\n\s*\n[^<]+\Z", rest) and text[start:last_tag].rpartition("<")[2][:1] == "/":
        return last_tag, limit
    return last_tag + len(re.sub(r"\n[ \t]*`{3,}\s*\Z", "", rest)), limit
