"""Markdown for notes and prompts: no raw HTML, nothing fetched, and headings that fit the page around them."""

from __future__ import annotations

from functools import cache

from markdown_it import MarkdownIt
from markupsafe import Markup


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A relative link would lead nowhere once published."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


@cache
def _parser() -> MarkdownIt:
    return _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def render(text: str, level: int = 3) -> Markup:
    """HTML whose highest heading is `level`. An image becomes a link to it."""
    parser = _parser()
    tokens = parser.parse(text)
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    top = min((int(token.tag[1]) for token in headings), default=1)
    for token in headings:
        token.tag = f"h{min(6, int(token.tag[1]) - top + level)}"
    return Markup(parser.renderer.render(tokens, parser.options, {}))
