"""A small page with known words and places, and the tools set up on its picture."""

import functools
import io
import re

import PIL.Image

from tests.support.pages import page_of
from vhsite import browser
from vhsite.primitives.viewport import Viewport
from vhsite.store.base import Box
from vhsite.tasks.image_to_code.tools.registry import make_tools
from vhsite.tasks.image_to_code.tools.session import ToolSession
from vhsite.tasks.image_to_code.tools.views import View

VIEWPORT = Viewport(480, 300)
PAGE = """<!doctype html>
<html><head><meta charset="utf-8"><style>
body { margin: 0; height: 300px; background: #ffffff; font: 20px/30px sans-serif; color: #222222 }
h1 { margin: 0; padding: 15px 20px; font-size: 28px; background: #123a6b; color: #ffffff }
p { margin: 0; padding: 10px 20px 0 }
#swatch { margin: 20px; width: 120px; height: 50px; background: #e8710a }
</style></head><body>
<h1>Harbour ferry times</h1>
<p id="first">Boats leave the north pier<br>every morning until dusk</p>
<p id="fare">Return fare 1284 crowns</p>
<p id="last">Bicycles travel free</p>
<div id="swatch"></div>
</body></html>
"""
FARE = [10, 140, 400, 30]


def captured(html, viewport=VIEWPORT):
    return browser.draw(page_of(html), viewport)


@functools.cache
def source():
    return captured(PAGE)


def true_box(*words):
    return Box.around(word.ink for word in source().words if word.text in words)


def boxes(text):
    entries = re.findall(r"^(?:\d+\. )?\[(\d+), (\d+), (\d+), (\d+)\] [^o]", text, re.MULTILINE)
    return [Box(*map(int, found)) for found in entries]


def near(one, other, pixels=2):
    return all(abs(a - b) <= pixels for a, b in zip(one, other, strict=True))


def opened(png):
    return PIL.Image.open(io.BytesIO(png))


class Bench:
    """`bench.grep(query="x")` calls that tool."""

    def __init__(self, folder, models=None, target=None, **options):
        self.workspace = folder / "workspace"
        self.workspace.mkdir(exist_ok=True)
        view = View("target", target or source().render.png)
        made = make_tools(["all"], ToolSession(view, self.workspace, folder / "state", VIEWPORT, models, **options))
        self.tools = {tool.name: tool for tool in made}

    def __getattr__(self, name):
        tool = self.tools[name]
        return lambda **arguments: tool.run(tool.arguments.model_validate(arguments))

    @property
    def html(self):
        return (self.workspace / "code.html").read_text()
