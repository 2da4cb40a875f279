"""The Jinja environment of the site, its filters, and the static files that go with its templates."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from inspect import getmembers, isfunction
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from jinja2 import BytecodeCache, Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension
from markupsafe import Markup, escape

from vhsite import prose
from vhsite.errors import VhsiteError
from vhsite.report import formats
from vhsite.resources import bundled, cache_dir
from vhsite.store.files import sha256
from vhsite.store.slugs import slug
from vhsite.version import __version__

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_INDENT = re.compile(r"^ +", re.MULTILINE)
_CSS_PADDING = re.compile(r"/\*.*?\*/|^ +", re.MULTILINE | re.DOTALL)
_COLOUR = re.compile(r"(?<![&\w])#[0-9a-fA-F]{6}\b")
_CODE = re.compile(r"`([^`]+)`")


class _Unindented(Extension):
    """Takes the indentation out of a template, so that it can be readable and its pages small."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return _INDENT.sub("", source)


class _DirectCode(CodeGenerator):
    """Compiles `a.b` and `f(x)` to the same in Python, and remembers escaped values. A page fills a fifth faster.

    So a template reads a mapping as `a["b"]`, and a function that it calls is not handed the context.
    """

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        super().visit_Template(node, frame)
        self.writeline("from functools import lru_cache; from operator import call")
        self.writeline("escape = lru_cache(maxsize=512, typed=True)(escape)")

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self.visit(node.node, frame)
        self.write(f".{node.attr}")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        self.write("call(")
        self.visit(node.node, frame)
        self.signature(node, frame, {"caller": "caller"} if forward_caller else None)
        self.write(")")


@cache
def _markdown_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # A build in which no run changed does without it.

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            """A relative link would lead nowhere once published."""
            return url.lower().startswith(("https://", "http://", "mailto:"))

    return Parser("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def _markdown(text: str, level: int = 3) -> Markup:
    """Markdown as HTML whose highest heading is `level`. Raw HTML stays text, and an image becomes a link."""
    parser = _markdown_parser()
    tokens = parser.parse(text)
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    top = min((int(token.tag[1]) for token in headings), default=1)
    for token in headings:
        token.tag = f"h{min(6, int(token.tag[1]) - top + level)}"
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def _breakable(name: str, after: str = "_") -> Markup:
    """Let a long name wrap after an underscore or another mark, as it does after a dash."""
    return (after + Markup("<wbr>")).join(name.split(after))


def _breaks(text: str) -> Markup:
    """Show each end of a line as a sign."""
    return Markup('<span class="break"></span>\n').join(text.split("\n"))


def _code(sentence: str) -> Markup:
    """Set what one of our own sentences has between backticks as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(sentence))))


def _swatches(text: str) -> str:
    """The text, with a chip of each colour that it names in hexadecimal."""
    if "#" not in text:
        return text
    # A plain string goes in: pieces of a Markup would escape the chips that are joined to them.
    return Markup(_COLOUR.sub(r'<i class="swatch" style="background:\g<0>"></i>\g<0>', str(escape(text))))


def _compiled_templates() -> BytecodeCache | None:
    """Jinja notices a changed template. The folder's name answers for the rest: Jinja's version, and this file."""
    folder = cache_dir() / "templates" / sha256(Path(__file__).read_bytes() + jinja2.__version__.encode())[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return FileSystemBytecodeCache(str(folder)) if os.access(folder, os.W_OK) else None


@cache
def environment() -> Environment:
    """The templates. Each extends `base.html`, and is given `root`: the way to the site's root, such as `../../`."""
    jinja = Environment(
        loader=FileSystemLoader(bundled("templates")),
        extensions=[_Unindented],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        bytecode_cache=_compiled_templates(),
    )
    jinja.code_generator_class = _DirectCode
    jinja.filters |= {
        "breakable": _breakable,
        "breaks": _breaks,
        "code": _code,
        "markdown": _markdown,
        "swatches": _swatches,
    }
    jinja.filters |= dict(getmembers(formats, isfunction))
    jinja.filters |= {"of": prose.counted, "listed": prose.listed, "shell": shlex.quote, "slug": slug}
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # Jinja's own globals, which no template uses, would be gone through at every import of a macro.
    jinja.globals = {"version": __version__, "joined": formats.joined}
    return jinja


def render_page(template: str, **values: object) -> str:
    """Fill a template. Give it scrubbed records and plain values only, and nothing that can read the run's folder."""
    return environment().get_template(template).render(**values)


def static_files() -> dict[str, bytes]:
    """The scripts, and the style sheets joined into one, by their path in the site."""
    folder = bundled("templates")
    files = {f"static/{path.name}": path.read_bytes() for path in sorted((folder / "static").glob("[!.]*"))}
    sheets = sorted((folder / "css").glob("*.css"))
    styles = "".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    return files | {"static/site.css": _CSS_PADDING.sub("", styles).encode()}


def plotly_script() -> Path:
    """The copy of plotly.js inside the plotly package, found without importing the package."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise VhsiteError("The plotly package is missing. Install it with: pip install plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
