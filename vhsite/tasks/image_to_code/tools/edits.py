"""Applies element-level edits to an HTML document, leaving the rest as it was."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable, Sequence
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EntitySubstitution
from bs4.formatter import HTMLFormatter
from soupsieve import SelectorSyntaxError

from vhsite.harness.protocols import ToolFailure
from vhsite.tasks.image_to_code.tools.arguments import Edit

_BLOCKS = (
    "address article aside blockquote details div dl fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header "
    "hr main menu nav ol p pre section table ul li dd dt td th tr tbody tfoot"
)
# The elements whose end tag may be left out, and the start tags that then end them.
_ENDED_BY = {
    name: frozenset(starts.split())
    for name, starts in {
        "head": "body",
        "p": _BLOCKS,
        "li": "li",
        "dt": "dt dd",
        "dd": "dt dd",
        "option": "option optgroup",
        "optgroup": "optgroup",
        "rt": "rt rp",
        "rp": "rt rp",
        "caption": "colgroup thead tbody tr",
        "colgroup": "colgroup thead tbody tr",
        "td": "td th tr tbody tfoot",
        "th": "td th tr tbody tfoot",
        "tr": "tr tbody tfoot",
        "thead": "tbody tfoot",
        "tbody": "tbody tfoot",
    }.items()
}
_DECLARATION = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^)]*\)|[^;])+""")


class _Document(BeautifulSoup):
    """Python's parser, taught the end tags that HTML lets an author omit."""

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        self.endData()
        while self.currentTag is not None and name in _ENDED_BY.get(self.currentTag.name, ()):
            self.popTag()
        return super().handle_starttag(name, *args, **kwargs)


class _AsWritten(HTMLFormatter):
    def attributes(self, tag: Tag) -> Iterable[tuple[str, Any]]:
        return tag.attrs.items()


def apply_edits(document: str, edits: Sequence[Edit]) -> tuple[str, int]:
    """The edited document and the number of places changed. Raises ToolFailure, naming the edit at fault."""
    changed = 0
    for number, edit in enumerate(edits, 1):
        try:
            _check(edit)
            document, count = _substitute(document, edit) if edit.find else _edit_elements(document, edit)
        except ToolFailure as failure:
            raise ToolFailure(f"Edit {number}: {failure} code.html was not changed.") from failure
        changed += count
    return document, changed


def _check(edit: Edit) -> None:
    if bool(edit.selector) == bool(edit.find):
        raise ToolFailure("give either `selector` or `find`.")
    if edit.find and edit.action not in ("replace", "remove"):
        raise ToolFailure(f"`{edit.action}` needs a `selector`; `find` can only replace or remove.")
    if edit.value is None and edit.action not in ("remove", "remove_attribute"):
        raise ToolFailure(f"`{edit.action}` needs a `value`.")
    if edit.action.endswith("_attribute") and not re.fullmatch(r"[^\s\"'<>/=]+", edit.name or ""):
        raise ToolFailure(f"`{edit.action}` needs the attribute's `name`.")


def _require_one(count: int, edit: Edit, what: str) -> None:
    if count == 0:
        raise ToolFailure(f"nothing matches {what}.")
    if count > 1 and not edit.all:
        raise ToolFailure(f"{what} matches in {count} places. Narrow it, or set `all` to true.")


def _substitute(document: str, edit: Edit) -> tuple[str, int]:
    assert edit.find
    count = document.count(edit.find)
    _require_one(count, edit, f"the source text {edit.find[:80]!r}")
    return document.replace(edit.find, "" if edit.action == "remove" else edit.value or ""), count


def _edit_elements(document: str, edit: Edit) -> tuple[str, int]:
    # Without the root among the tags that keep whitespace, the parser would collapse `white-space: pre` layouts.
    soup = _Document(document, "html.parser", preserve_whitespace_tags={"[document]"}, multi_valued_attributes=None)
    try:
        elements = soup.select(edit.selector or "")
    except (SelectorSyntaxError, NotImplementedError) as error:
        raise ToolFailure(f"{edit.selector!r} cannot select elements: {str(error).splitlines()[0]}.") from error
    _require_one(len(elements), edit, f"the selector {edit.selector!r}")
    # New markup goes in as written, in place of a marker: parsed alone, a `<tr>` or some CSS would not survive.
    marker = secrets.token_hex(16)
    for element in elements:
        _change(element, edit, marker)
    formatter = _AsWritten(entity_substitution=EntitySubstitution.substitute_xml, void_element_close_prefix="")
    edited = soup.decode(formatter=formatter).replace(marker, edit.value or "")
    # The serialiser adds a newline after the doctype on every pass.
    return re.sub(r"(?i)\A(\s*<!doctype[^>]*>)\n(?=\n)", r"\1", edited), len(elements)


def _change(element: Tag, edit: Edit, marker: str) -> None:
    if element.is_empty_element and edit.action in ("set_html", "set_text", "append", "prepend"):
        raise ToolFailure(f"<{element.name}> cannot hold content.")
    match edit.action:
        case "replace":
            element.replace_with(marker)
        case "set_html":
            element.string = marker
        case "set_text":
            element.string = edit.value or ""
        case "set_attribute":
            element[(edit.name or "").lower()] = edit.value or ""
        case "remove_attribute":
            del element[(edit.name or "").lower()]
        case "set_style":
            element["style"] = _merged_style(str(element.get("style", "")), edit.value or "")
        case "append":
            element.append(marker)
        case "prepend":
            element.insert(0, marker)
        case "before":
            element.insert_before(marker)
        case "after":
            element.insert_after(marker)
        case "remove":
            element.extract()


def _merged_style(present: str, added: str) -> str:
    """The new declarations go last, so that they win over a shorthand. One with no value removes its property."""
    merged: dict[str, str] = {}
    for declaration in [*_DECLARATION.findall(present), *_DECLARATION.findall(added)]:
        name, colon, value = (part.strip() for part in declaration.partition(":"))
        if name and not colon and declaration in added:
            raise ToolFailure(f"{name!r} is not a declaration such as `color: red`.")
        merged.pop(name, None)
        if value:
            merged[name] = value
    return "; ".join(f"{name}: {value}" for name, value in merged.items())
