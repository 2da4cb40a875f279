"""Finds the page in a model's reply and joins its style and script blocks, in time linear in the reply's length."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape, unescape
from typing import Literal, NamedTuple
from urllib.parse import unquote

from vhsite.store.base import Files

VIEWPORT_TAG = '<meta name="viewport" content="width=device-width, initial-scale=1">'
"""Without it, a phone lays a page out 980 px wide."""
DOCTYPE = f'<!DOCTYPE html>\n<meta charset="utf-8">\n{VIEWPORT_TAG}\n'
"""What is put before a fragment."""

_THOUGHT = r"think|thinking|reasoning|scratchpad"
_THOUGHT_TOKENS = {
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
}
"""Unlike the tags of `_THOUGHT`, these may be a page's own text, so they count only where they open a reply."""
_IN_TOKENS = "|".join(rf"{re.escape(start)}.*?(?:{re.escape(end)}|\Z)" for start, end in _THOUGHT_TOKENS.items())
LEADING_REASONING = re.compile(rf"\A\s*+(?:(?i:<({_THOUGHT})>.*?</\1>)|{_IN_TOKENS})", re.DOTALL)
_FENCE = r"[ \t]*+(?:`{3,}+|~{3,}+)"
_OPENING = r"<!doctype\s++html|<html[\s>]"
_PLAIN = rf"(?:[^<>\n]|\n(?!{_FENCE}))"
"""One character that neither belongs to a tag's brackets nor leads to a fence."""
_CLOSING_FENCE = rf"(?:^{_FENCE}[\w+-]*+|(?<=>)```)[ \t]*+\r?$"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL

# What matters between pages. A tag that prose merely mentions neither starts a line nor leads to another tag.
_LANDMARK = re.compile(
    rf"(?<!`)<(?P<thought>{_THOUGHT})>"
    rf"|(?<!`)</(?P<orphan>{_THOUGHT})>"
    rf"|(?:^{_FENCE}|```(?=html))[^\n<`]*+(?P<fenced>\n?(?=\s*+<))?"
    rf"|(?P<page>^[ \t]*+(?:{_OPENING}|<(?:head|body)[\s>])|(?<!`)<(?:!doctype\s++html|html)[^<>]*+>(?=\s*+<))",
    _FLAGS,
)
# What matters within one. A token that has begun always matches, even if it never ends, so no text is tried twice.
_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(?P<raw>script|style|textarea|xmp)(?=[\s>/]).*?(?:</(?P=raw)\s*+>|\Z)"
    r"|(?P<opening><!doctype\s++html|(?P<root><html[\s>]))"
    rf"|(?P<thought></?(?:{_THOUGHT})>)"
    rf"|<(?P<tag>/?[a-z][\w:-]*+)(?:=\s*+\"[^\"]*+\"|=\s*+'[^']*+'|{_PLAIN})*+(?P<whole>>)?"
    rf"|(?P<fence>{_CLOSING_FENCE})",
    _FLAGS,
)
_PROLOGUE = re.compile(r"(?:\s*+(?:<!--.*?(?:-->|\Z)|<\?xml[^<>]*+>))*+(?P<space>\s*+)", _FLAGS)
_DOCUMENT = re.compile(rf"{_OPENING}|<(?:head|body)[\s>]", _FLAGS)
_START_TAG = rf"<(?!(?:{_THOUGHT})>)[a-z][a-z0-9-]*+[\s>/]"
_TAG = re.compile(rf"(?<!`){_START_TAG}", _FLAGS)
_END_TAG = re.compile(r"</[a-z][a-z0-9-]*+>(?!`)", _FLAGS)
_LEADING_TAG = re.compile(rf"(?:^|(?<=[:\uff1a]))[ \t]*+{_START_TAG}", _FLAGS)
_END_OF_PROSE = re.compile(rf"(?:[.:!?\u3002\uff01\uff1a]|\n[ \t\r]*+\n|^{_FENCE}[^\n]*+)\s*+\Z", _FLAGS)
_SPACE, _TEXT = re.compile(r"\s*+"), re.compile(rf"{_PLAIN}*+")
_UP_TO_FENCE = re.compile(rf"[^<]*?(?P<fence>{_CLOSING_FENCE})", _FLAGS)
_AFTERWORD = re.compile(r"[ \t\r]*+\n[ \t\r]*+\n[^<]*+\Z")

Kind = Literal["style", "script"]

_LANGUAGES: dict[str, Kind] = {"css": "style", "js": "script", "javascript": "script", "mjs": "script"}
_FENCED = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?P<info>[^\n`]*+)\n(?P<code>.*?)(?:^[ \t]*+(?P=fence)[`~]*+[ \t]*+$|\Z)",
    re.MULTILINE | re.DOTALL,
)
_FILE_NAME = re.compile(r"(?<![\w/.-])(?:\./)?((?:[\w-]++/)*+[\w-][\w.-]*\.(css|m?js))(?![\w-])", re.IGNORECASE)
_COMMENT = re.compile(r"\s*+(?://|/\*|<!--)[^\n]{0,100}")
_IMPORT = re.compile(r"""(?:import|from)\s*+(?:url)?\(?\s*+["']?([\w./-]++)""")
_ATTRIBUTE = re.compile(r"""([^\s=/>]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?|>""")
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)


class Found(NamedTuple):
    """A page, and its place in the reply."""

    html: str
    start: int
    resume: int
    """Where the reply goes on, after the page's closing fence if it has one."""
    fenced: bool


def is_document(html: str) -> bool:
    """Whether this is a whole page rather than a fragment."""
    return _DOCUMENT.search(html) is not None


def tags_of(html: str) -> Iterator[tuple[str, re.Match[str]]]:
    """The name and the place of each tag. A `script` or a `style` is one match with its text and its end tag."""
    for token in _TOKEN.finditer(html):
        if token["raw"] or token["whole"]:
            yield (token["raw"] or token["tag"]).lower(), token


def extract_html(reply: str) -> str | None:
    """The final page of a reply, unchanged but for the space around it; None when there is none."""
    found = find_page(reply)
    return found.html if found else None


def find_page(reply: str) -> Found | None:
    """The last whole document outside the reasoning, or else the longest fragment.

    A page that was cut off comes out as far as it goes.
    """
    reader = _Reader(reply)
    pages = reader.pages()
    if documents := [page for page in pages if is_document(page.html)]:
        return documents[-1]
    return max(pages, key=lambda page: (page.fenced, len(page.html))) if pages else reader.loose_fragment()


def without_reasoning(reply: str) -> str:
    """The reply without what stands in think tags, even if one of the two tags is absent."""
    text = re.sub(rf"(?<!`)<({_THOUGHT})>.*?(?:</\1>|\Z)", "", LEADING_REASONING.sub("", reply), flags=_FLAGS)
    return re.split(rf"(?<!`)</(?:{_THOUGHT})>", text, flags=_FLAGS)[-1]


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.answer = 0
        """Where the last reasoning ended."""
        self.searched = 0
        """How far `</html>` has been looked for in vain, past a fence."""

    def pages(self) -> list[Found]:
        """Each page that opens the answer, stands in a fence or begins as a document does."""
        text, position = self.text, 0
        found: list[Found] = []
        while prologue := _PROLOGUE.match(text, position):
            if position == self.answer and _TAG.match(text, prologue.end()):
                found.append(self._page_at(position, fenced=False))
            elif (mark := _LANDMARK.search(text, prologue.start("space"))) is None:
                break
            elif mark["page"]:
                found.append(self._page_at(position if mark.start() <= prologue.end() else mark.start(), fenced=False))
            elif mark["fenced"] is not None:
                found.append(self._page_at(mark.end(), fenced=True))
            else:
                position = mark.end()
                if mark["thought"]:
                    closing = re.compile(f"</{mark['thought']}>", _FLAGS).search(text, position)
                    position = self.answer = closing.end() if closing else len(text)
                elif mark["orphan"]:
                    # Some servers put the opening tag in the prompt: all that came before was reasoning.
                    found, self.answer = [], position
                continue
            position = max(found[-1].resume, position + 1)
        return [page for page in found if page.html]

    def loose_fragment(self) -> Found | None:
        """Markup among the answer's words. The words before it belong to it, unless they end as prose does."""
        text = self.text
        has_end_tag = _END_TAG.search(text, self.answer)
        tag = _LEADING_TAG.search(text, self.answer) or (has_end_tag and _TAG.search(text, self.answer))
        if tag is None:
            return None
        lead = text[self.answer : tag.start()]
        return self._page_at(tag.start() if _END_OF_PROSE.search(lead[-200:]) else self.answer, fenced=False)

    def _page_at(self, start: int, *, fenced: bool) -> Found:
        end, resume = self._extent(start, fenced=fenced)
        return Found(self.text[start:end].strip(), start, resume, fenced)

    def _extent(self, start: int, *, fenced: bool) -> tuple[int, int]:
        """Where the page ends, and where the reply goes on.

        A line of backticks ends the page only if no `</html>` of the same page follows it.
        """
        text = self.text
        fence = last = None
        preformatted, roots, limit = 0, 0, len(text)
        for token in _TOKEN.finditer(text, start):
            tag = token["tag"].lower() if token["whole"] else ""
            ends_reasoning = token["thought"] and not preformatted and (fence or token[0].startswith("</"))
            if token["fence"]:
                if fence is None and not preformatted:
                    fence = token
                    if token.start() < self.searched:
                        return fence.span()
            elif fence and text[token.start() - 1] == "`":
                continue
            elif ends_reasoning or (fence and token["opening"]):
                limit = token.start()
                break
            elif tag == "/html" and roots <= 1:
                return self._after_end_tag(token.end(), fenced=fenced)
            else:
                last = token
                roots += bool(token["root"]) - (tag == "/html")  # Some generators nest whole documents.
                preformatted = max(0, preformatted + (tag in ("pre", "code")) - (tag in ("/pre", "/code")))
        if fence:
            self.searched = limit
            return fence.span()
        end = last.end() if last else start
        if not fenced and last and (last["raw"] or last[0].startswith("</")) and _AFTERWORD.match(text, end, limit):
            return end, limit
        return end + len(re.sub(r"\n[ \t]*+`{3,}+\s*+\Z", "", text[end:limit])), limit

    def _after_end_tag(self, end: int, *, fenced: bool) -> tuple[int, int]:
        """`_extent` after `</html>`. Markup that trails it belongs to the page, as in a browser; prose does not."""
        gap = _SPACE
        while (skipped := gap.match(self.text, end)) and (token := _TOKEN.match(self.text, skipped.end())):
            if token["fence"] or token["thought"] or token["opening"]:
                break
            end, gap = token.end(), _TEXT if token["tag"] and not token["tag"].startswith("/") else _SPACE
        closing = _UP_TO_FENCE.match(self.text, end) if fenced else None
        return closing.span("fence") if closing else (end, end)


@dataclass(frozen=True, eq=False)
class CodeBlock:
    kind: Kind
    code: str
    name: str | None
    """The file's name, where the reply gives one."""

    def element(self, attributes: dict[str, str] | None = None) -> str:
        """The block as an element, with the one attribute that matters of the tag that it replaces."""
        kept = "media" if self.kind == "style" else "type"
        attribute = f' {kept}="{escape(attributes[kept])}"' if attributes and kept in attributes else ""
        code = re.sub(rf"</(?={self.kind})", r"<\\/", self.code, flags=re.IGNORECASE)
        return f"<{self.kind}{attribute}>\n{code}</{self.kind}>"


class _Link(NamedTuple):
    """A tag that asks for a local stylesheet or script."""

    kind: Kind
    file: str
    attributes: dict[str, str]
    start: int
    end: int


class _Outline:
    """The places in a page's text where blocks may go, so that all the rest stays as the model wrote it."""

    def __init__(self, html: str) -> None:
        self.links: list[_Link] = []
        self.own: set[str] = set()
        """The kinds of which the page has code of its own."""
        ending = re.search(r"(?:</body>\s*(?:</html>\s*)?|</html>\s*)\Z", html[-200:], re.IGNORECASE)
        self.body_start = self.body_end = len(html) - len(ending[0]) if ending else len(html)
        for name, tag in tags_of(html):
            if name == "body":
                self.body_start = min(self.body_start, tag.start())
            elif name in ("link", "script", "style"):
                self._note(name, tag)

    def _note(self, name: str, tag: re.Match[str]) -> None:
        attributes: dict[str, str] = {}
        for found in _ATTRIBUTE.finditer(tag[0], 1 + len(name)):
            if found[0] == ">":
                if tag[0][found.end() :].rpartition("</")[0].strip():
                    self.own.add(name)
                break
            attributes.setdefault(found[1].lower(), unescape(found[2] or found[3] or found[4] or ""))
        is_sheet = name == "link" and "stylesheet" in attributes.get("rel", "").lower().split()
        url = attributes.get("href" if is_sheet else "src") if is_sheet or name == "script" else None
        if url is not None and not _REMOTE.match(url):
            file = _base_name(unquote(re.split("[?#]", url)[0]))
            self.links.append(_Link("style" if is_sheet else "script", file, attributes, *tag.span()))


def join_blocks(html: str, before: str, after: str) -> tuple[str, Files]:
    """The page with the blocks `before` and `after` it written in. Blocks that are only imported become files."""
    blocks = _blocks_beside(before, after)
    if not blocks:
        return html, {}
    page = _Outline(html)
    splices: list[tuple[int, int, str]] = []
    placed: set[CodeBlock] = set()
    for link, block in _linked(page.links, blocks):
        element = "" if block in placed else block.element(link.attributes)
        placed.add(block)
        if link.kind == "script" and link.attributes.keys() & {"defer", "async"}:
            # Neither means anything to a script that is written into the page.
            splices += [(link.start, link.end, ""), (page.body_end, 0, element)]
        else:
            splices.append((link.start, link.end, element))
    imports = Counter(name for code in (html, *(block.code for block in blocks)) for name in _imports(code))
    files: Files = {}
    for block in (block for block in blocks if block not in placed):
        name = _base_name(block.name or "")
        if block.name and imports[name] > (name in _imports(block.code)):
            files[block.name] = block.code.encode(errors="replace")
        # Beside a page that has its own, a nameless block is an excerpt or a suggestion.
        elif block.name or block.kind not in page.own:
            splices.append((page.body_start if block.kind == "style" else page.body_end, 0, block.element()))
    pieces, position = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[0]):
        pieces += [html[position:start], text]
        position = max(position, start, end)
    return "".join([*pieces, html[position:]]), files


def _blocks_beside(before: str, after: str) -> list[CodeBlock]:
    """The blocks that belong to the page: not those of an earlier draft, and the last of each name."""
    (earlier, draft_before), (later, draft_after) = _blocks_in(before), _blocks_in(after)
    if draft_before or draft_after:
        replaced = {block.kind for block in later}
        earlier = [block for block in earlier if block.kind not in replaced]
    by_name = {block.name or number: block for number, block in enumerate([*earlier, *later])}
    return list(by_name.values())


class Fenced(NamedTuple):
    """A code block of a reply."""

    language: str
    code: str
    labels: tuple[str, str, str]
    """Where its file may be named: on its fence, in a comment on its first line, and on the line above it."""


def fenced_blocks(text: str) -> Iterator[Fenced]:
    position = 0
    for fenced in _FENCED.finditer(text):
        info, code, comment = fenced["info"], fenced["code"], _COMMENT.match(fenced["code"])
        above = text[position : fenced.start()].rstrip().rpartition("\n")[2]
        yield Fenced(re.split(r"[\s:]", info.strip().lower())[0], code, (info, comment[0] if comment else "", above))
        position = fenced.end()


def _blocks_in(text: str) -> tuple[list[CodeBlock], bool]:
    """The CSS and script blocks of a part of a reply, and whether it also holds a draft of the page."""
    found = [(_block(*each), each.code) for each in fenced_blocks(without_reasoning(text).replace("\r\n", "\n"))]
    return [block for block, _ in found if block], any(is_document(code) for block, code in found if not block)


def _block(language: str, code: str, labels: Iterable[str]) -> CodeBlock | None:
    kind = _LANGUAGES.get(language)
    if not code.strip() or (kind is None and language and not _FILE_NAME.search(language)):
        return None
    for name, suffix in (found for label in labels for found in reversed(_FILE_NAME.findall(label))):
        if kind in (None, _LANGUAGES[suffix.lower()]):
            return CodeBlock(_LANGUAGES[suffix.lower()], code, name)
    return CodeBlock(kind, code, None) if kind else None


def _linked(links: list[_Link], blocks: list[CodeBlock]) -> list[tuple[_Link, CodeBlock]]:
    """Each link, with the block of that name or else the next nameless one of its kind."""
    named = {_base_name(block.name): block for block in blocks if block.name}
    nameless = {kind: deque(b for b in blocks if not b.name and b.kind == kind) for kind in ("style", "script")}
    pairs = []
    for link in links:
        block = named.get(link.file) or (nameless[link.kind].popleft() if nameless[link.kind] else None)
        if block and block.kind == link.kind:
            pairs.append((link, block))
    return pairs


def _imports(code: str) -> set[str]:
    return set(map(_base_name, _IMPORT.findall(code)))


def _base_name(path: str) -> str:
    return posixpath.basename(path).lower()
