"""The Jinja environment of the site, and the static files that go with its templates."""

from __future__ import annotations

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from vhsite import __version__
from vhsite.errors import VhsiteError
from vhsite.report import formats
from vhsite.report.site.images import series, unlike
from vhsite.resources import bundled

_COLOUR = re.compile(r"(?<![&\w])#[0-9a-fA-F]{6}\b")


def _markdown(text: str, level: int = 3) -> Markup:
    from vhsite.report.site.markdown import render

    return render(text, level)


def _breakable(name: str) -> Markup:
    """Lets a long name wrap after an underscore, as it does after a dash."""
    return Markup("_<wbr>").join(name.split("_"))


def _swatches(text: str) -> Markup:
    """Shows each colour that the text names in hexadecimal."""
    return Markup(_COLOUR.sub(r'<i class="swatch" style="background:\g<0>"></i>\g<0>', escape(text)))


@cache
def environment() -> Environment:
    """Every page extends `base.html`, and is given `root`: the way from it to the site's root, such as `../../`."""
    jinja = Environment(
        loader=FileSystemLoader(bundled("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    jinja.filters |= {
        "along": formats.along,
        "box": formats.box,
        "breakable": _breakable,
        "date": formats.date,
        "duration": formats.duration,
        "heat": formats.heat,
        "markdown": _markdown,
        "measured": formats.measured,
        "money": formats.money,
        "number": formats.number,
        "of": formats.count,
        "percent": formats.percent,
        "plain": formats.plain,
        "segment": lambda name: quote(name, safe="", errors="surrogateescape"),
        "sentence": formats.sentence,
        "series": series,
        "signed": formats.signed,
        "size": formats.size,
        "swatches": _swatches,
        "unlike": unlike,
        "whole": formats.whole,
        "words": formats.words,
    }
    jinja.globals |= {"version": __version__, "digits_for": formats.digits_for, "figures": formats.figures}
    return jinja


def static_files() -> dict[str, bytes]:
    """The scripts, and the style sheets joined into one, by their path in the site."""
    folder = bundled("templates")
    files = {f"static/{path.name}": path.read_bytes() for path in sorted((folder / "static").glob("[!.]*"))}
    sheets = sorted((folder / "css").glob("*.css"))
    return files | {"static/site.css": b"".join(sheet.read_bytes() for sheet in sheets)}


def plotly_script() -> Path:
    """The copy of plotly.js inside the plotly package, found without importing the package."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise VhsiteError("The plotly package is missing. Install it with: pip install plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
