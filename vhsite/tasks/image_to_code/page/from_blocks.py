"""Makes one page of a reply that gives its HTML, its CSS and its scripts in separate code blocks."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from bs4 import BeautifulSoup, Tag
from markdown_it import MarkdownIt

from vhsite.store.base import Files
from vhsite.tasks.image_to_code.page.from_reply import is_document, without_reasoning

Kind = Literal["style", "script"]

_LANGUAGES: dict[str, Kind] = {"css": "style", "js": "script", "javascript": "script", "mjs": "script"}
_FILE_NAME = re.compile(r"(?<![\w/.-])(?:\./)?((?:[\w-]+/)*[\w-][\w.-]*\.(css|m?js))(?![\w-])", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(?://|/\*)[^\n]{0,100}")
_START_TAG = re.compile(r"""<(?:"[^"]*"|'[^']*'|[^>])*>""")
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_THE_PAGE = "<vhsite-the-page>"


@dataclass(frozen=True)
class CodeBlock:
    kind: Kind
    code: str
    name: str | None
    """The file's name, where the reply gives one."""


@dataclass(frozen=True)
class _Splice:
    start: int
    end: int
    text: str


def join_blocks(html: str, reply: str) -> tuple[str, Files]:
    """The page with the reply's other blocks written into it, and those that only other blocks import, as files."""
    blocks = _blocks_beside(html, reply)
    if not blocks:
        return html, {}
    page = _PageText(html)
    splices: list[_Splice] = []
    for tag, block in _linked(page.soup, blocks):
        splices += page.replace(tag, block)
        blocks = [other for other in blocks if other is not block]
    everything = html + "".join(splice.text for splice in splices)
    files: Files = {}
    for block in blocks:
        if block.name and _imported(block, everything + "".join(other.code for other in blocks if other is not block)):
            files[block.name] = block.code.encode(errors="replace")
        # Beside a page that has its own, a nameless block is an excerpt or a suggestion.
        elif block.name or not page.has_own(block.kind):
            splices.append(page.append(block))
    pieces, position = [], 0
    for splice in sorted(splices, key=lambda splice: splice.start):
        pieces += [html[position : splice.start], splice.text]
        position = max(position, splice.end)
    return "".join([*pieces, html[position:]]), files


def _blocks_beside(html: str, reply: str) -> list[CodeBlock]:
    """The blocks that belong to the page: not those of an earlier draft, and the last of each name."""
    before, _, after = reply.rpartition(html)
    if not re.search("```|~~~", before + after):
        return []
    tokens = MarkdownIt().parse(without_reasoning(f"{before}{_THE_PAGE}\n{after}".replace("```<", "```\n<")))
    earlier: list[CodeBlock] = []
    current: list[CodeBlock] = []
    label, drafts = "", 0
    for token in tokens:
        if _THE_PAGE in token.content:
            earlier, current = current, []
        elif token.type == "fence" and (block := _block(token.info, token.content, label)):
            current.append(block)
        elif token.type == "fence" and is_document(token.content):
            drafts += 1
        if token.content.strip():
            label = token.content.splitlines()[-1] if token.type == "inline" else ""
    if drafts:
        earlier = [block for block in earlier if block.kind not in {later.kind for later in current}]
    by_name = {block.name or number: block for number, block in enumerate([*earlier, *current])}
    return list(by_name.values())


def _block(info: str, code: str, label: str) -> CodeBlock | None:
    """A block is named on its fence, in a comment on its first line, or on the line above it."""
    language = re.split(r"[\s:]", info.strip().lower())[0]
    kind = _LANGUAGES.get(language)
    if not code.strip() or (kind is None and language and not _FILE_NAME.search(language)):
        return None
    comment = _COMMENT.match(code)
    for place in (info, comment[0] if comment else "", label):
        for name, suffix in reversed(_FILE_NAME.findall(place)):
            if kind in (None, _LANGUAGES[suffix.lower()]):
                return CodeBlock(_LANGUAGES[suffix.lower()], code, name)
    return CodeBlock(kind, code, None) if kind else None


def _linked(soup: BeautifulSoup, blocks: list[CodeBlock]) -> Iterator[tuple[Tag, CodeBlock]]:
    """Each tag that asks for a local file, with the block of that name or else the next nameless one."""
    nameless = [block for block in blocks if block.name is None]
    named = {posixpath.basename(block.name).lower(): block for block in blocks if block.name}
    for tag in soup.select("link[rel~=stylesheet i][href], script[src]"):
        url = str(tag.get("href") or tag.get("src"))
        if _REMOTE.match(url):
            continue
        kind = "style" if tag.name == "link" else "script"
        block = named.get(posixpath.basename(unquote(re.split("[?#]", url)[0])).lower())
        block = block or next((block for block in nameless if block.kind == kind), None)
        if block and block.kind == kind:
            nameless = [other for other in nameless if other is not block]
            yield tag, block


def _imported(block: CodeBlock, code: str) -> bool:
    name = re.escape(posixpath.basename(block.name or ""))
    return bool(re.search(rf"""(?:import|from)\s*(?:url)?\(?\s*["']?[\w./-]*?\b{name}""", code))


class _PageText:
    """Says where to change a page's text, so that all the rest of it stays as the model wrote it."""

    def __init__(self, html: str) -> None:
        self.html = html
        self.soup = BeautifulSoup(html, "html.parser")
        self._line_starts = [0, *(newline.end() for newline in re.finditer("\n", html))]

    def has_own(self, kind: Kind) -> bool:
        return any(tag.get_text().strip() for tag in self.soup.find_all(kind))

    def replace(self, tag: Tag, block: CodeBlock) -> list[_Splice]:
        start = self._start(tag)
        opening = _START_TAG.match(self.html, start)
        end = opening.end() if opening else start
        if block.kind == "style":
            return [_Splice(start, end, _element(block, tag, "media"))]
        closing = re.compile(r"</script\s*>", re.IGNORECASE).search(self.html, end)
        end = closing.end() if closing else end
        element = _element(block, tag, "type")
        if tag.has_attr("defer") or tag.has_attr("async"):
            # Neither means anything to a script that is written into the page.
            return [_Splice(start, end, ""), _Splice(self._end_of_body(), 0, element)]
        return [_Splice(start, end, element)]

    def append(self, block: CodeBlock) -> _Splice:
        first = self.soup.body if block.kind == "style" else None
        return _Splice(self._start(first) if first else self._end_of_body(), 0, _element(block))

    def _start(self, tag: Tag) -> int:
        return self._line_starts[(tag.sourceline or 1) - 1] + (tag.sourcepos or 0)

    def _end_of_body(self) -> int:
        ending = re.search(r"(?:</body>\s*(?:</html>\s*)?|</html>\s*)\Z", self.html[-200:], re.IGNORECASE)
        return len(self.html) - len(ending[0]) if ending else len(self.html)


def _element(block: CodeBlock, tag: Tag | None = None, kept: str = "") -> str:
    """The block as an element, with one attribute of the tag that it replaces."""
    element = Tag(name=block.kind, attrs={kept: tag[kept]} if tag and tag.has_attr(kept) else {})
    opening = str(element).removesuffix(f"</{block.kind}>")
    code = re.sub(rf"</(?={block.kind})", r"<\\/", block.code, flags=re.IGNORECASE)
    return f"{opening}\n{code}</{block.kind}>"
