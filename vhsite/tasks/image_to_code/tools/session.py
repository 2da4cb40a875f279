"""What the tools share: the workspace's files, and up-to-date views of the target and the page."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from PIL import Image

from vhsite import browser
from vhsite.harness.protocols import ToolFailure, ToolOutput
from vhsite.models.client import Models
from vhsite.page.kit import installed_kit
from vhsite.page.outside import Outside
from vhsite.page.page import MAIN, MAX_ASSETS, Page, collect
from vhsite.primitives.captures import Capture, Pixels, Render
from vhsite.primitives.pixels import show, window
from vhsite.primitives.viewport import Viewport
from vhsite.prose import listed
from vhsite.score.matching.target import Target, prepare
from vhsite.source.banks import TextBank
from vhsite.source.grounding import ground_image
from vhsite.source.images import pixels_of
from vhsite.store.base import Box
from vhsite.store.cells import Admission, Observation
from vhsite.store.files import is_plain, sha256, version_of, walk, within, write_atomic
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.layout.nearest_font import common_families
from vhsite.tasks.image_to_code.tools import PERCEPTION
from vhsite.tasks.image_to_code.tools.arguments import BBOX, Side

RENDER = "render.png"
REDRAWS = 3
_METHODS = {"ocr": "OCR", "browser": "the browser's painted words", "pixels": "pixels", "styles": "the browser"}


@dataclass(frozen=True)
class View:
    """A picture that a tool looks at."""

    name: str
    png: bytes
    version: str | None = None
    """Of the artifact, when this is its render."""
    capture: Capture | None = None
    full_png: bytes | None = None
    """The same picture with all the pixels of a retina source."""

    @cached_property
    def pixels(self) -> Pixels:
        if self.capture and self.capture.pixels is not None:
            return self.capture.pixels
        return pixels_of(self.png)

    @property
    def box(self) -> Box:
        height, width = self.pixels.shape[:2]
        return Box(0, 0, width, height)

    def region(self, bbox: Box | None) -> Box:
        """The whole pixels of `bbox` that lie in the picture."""
        if bbox is None:
            return self.box
        left, top = max(0, math.floor(bbox.x)), max(0, math.floor(bbox.y))
        right, bottom = min(self.box.width, math.ceil(bbox.right)), min(self.box.height, math.ceil(bbox.bottom))
        if right <= left or bottom <= top:
            raise ToolFailure(f"{show(bbox)} is outside the {self.name}, which is {self.size}. A bbox is {BBOX}.")
        return Box(left, top, right - left, bottom - top)

    def cut_note(self, bbox: Box | None) -> list[str]:
        """Says so when a bbox ran past the edge, the usual sign of corners given in place of a size."""
        if bbox is None or self.box.overlap(bbox) > bbox.area - bbox.width - bbox.height:
            return []
        return [f"The bbox runs past the {self.name} ({self.size}) and was cut to fit. A bbox is {BBOX}."]

    def cut(self, region: Box) -> Pixels:
        return self.pixels[window(region)]

    def cut_png(self, region: Box) -> bytes:
        return self.png if region == self.box else png_bytes(Image.fromarray(self.cut(region)))

    def sharpest(self, region: Box) -> Image.Image:
        """A region with all the pixels that there are of it."""
        if self.full_png is None:
            return Image.fromarray(self.cut(region))
        full = pixels_of(self.full_png)
        scale = full.shape[1] / self.box.width
        return Image.fromarray(full[window(Box(*(round(side * scale) for side in region)))])

    @property
    def size(self) -> str:
        return f"{self.box.width} x {self.box.height} px"


@dataclass(eq=False)
class ToolSession:
    target: View
    workspace: Path
    state: Path
    viewport: Viewport
    models: Models | None
    outside: Outside
    own_profile: str | None
    protected: Path | None
    _drawn: View | None = field(default=None, init=False)
    _drawn_among: list[str] = field(default_factory=list, init=False)

    @property
    def perceiver(self) -> Models | None:
        """The models, if one of them is for perception."""
        return self.models if self.models and self.models.has(PERCEPTION) else None

    @property
    def calls_out(self) -> bool:
        return self.models is not None and not self.models.simulated

    @property
    def needs_words(self) -> bool:
        """Whether the browser's words answer for the render: with no model, and behind a simulated one."""
        return self.perceiver is None or not self.calls_out

    @cached_property
    def target_bank(self) -> TextBank:
        """What OCR reads in the target. It is made from the picture alone, never from an evaluator's bank."""
        return _bank_of(self.target.png)

    @cached_property
    def prepared(self) -> Target:
        """The target's elements, for `diff`."""
        return _prepared(self.target.png)

    @cached_property
    def target_families(self) -> list[str]:
        """The kit's families that most of the target's text is like."""
        return _families(self.target.png)

    def view(self, on: Side, *, words: bool = False) -> View:
        """The target, or the page as it is now; with `words`, its painted words too."""
        if on == "target":
            return self.target
        drawn = self._drawn
        current = drawn and drawn.version == version_of(self.page().files) and self._drawn_among == self._listing()
        if drawn and drawn.capture and current and (drawn.capture.pixels is not None or not words):
            return drawn
        return self.draw(words=words)

    def draw(self, *, words: bool = False) -> View:
        """Render the page afresh."""
        for _ in range(REDRAWS):
            self.forget_render()
            page, among = self.page(), self._listing()
            if words:
                capture = browser.draw(page, self.viewport, self.outside, beside=self.workspace)
            else:
                capture = Capture(browser.picture(page, self.viewport, self.outside, beside=self.workspace))
            if capture.render.png is None:
                raise ToolFailure(
                    f"{page.main} could not be drawn. {' '.join(capture.render.notes) or capture.render.fault}"
                )
            if self.page() == page:
                version = version_of(self.page(capture.render).files)
                self._drawn, self._drawn_among = View("render", capture.render.png, version, capture), among
                return self._drawn
        raise ToolFailure(f"{MAIN} kept changing while it was being drawn. Try again once your edits have ended.")

    def forget_render(self) -> None:
        self._drawn = None

    def page(self, render: Render | None = None) -> Page:
        """The page, with the files that it used in this render or else in the last."""
        render = render or (self._drawn.capture.render if self._drawn and self._drawn.capture else Render(None))
        page = collect(self.workspace)
        if page is None:
            raise ToolFailure(f"There is no {MAIN} in the workspace yet. Write it first.")
        return Page(page.with_files(self.workspace, render.used).files | render.frozen)

    def _listing(self) -> list[str]:
        """A script may ask for a file that did not exist at the last render, so any new name calls for another."""
        names = (name for name in walk(self.workspace) if name != RENDER and not name.startswith("."))
        return list(islice(names, MAX_ASSETS))

    def path(self, relative: str) -> Path:
        return confined(self.workspace, relative)

    def save(self, relative: str, data: bytes) -> None:
        write_atomic(self.writable(relative), data)

    def protects(self, path: Path) -> bool:
        return self.protected is not None and path.resolve() == self.protected.resolve()

    def writable(self, relative: str) -> Path:
        path = self.path(relative)
        if self.protects(path):
            raise ToolFailure(f"{relative} is the target itself, which no tool may overwrite.")
        if path.is_dir():
            raise ToolFailure(f"{relative} is a folder.")
        return path


# Each call of an episode has a session of its own, and those on one target follow each other.
@lru_cache(maxsize=2)
def _bank_of(target: bytes) -> TextBank:
    return ground_image(target)


@lru_cache(maxsize=2)
def _prepared(target: bytes) -> Target:
    return prepare(_bank_of(target), pixels_of(target))


@lru_cache(maxsize=2)
def _families(target: bytes) -> list[str]:
    kit = installed_kit()
    return common_families(kit, pixels_of(target), _bank_of(target).lines) if kit else []


def confined(folder: Path, relative: str) -> Path:
    """`folder/relative`, unless the name or a symbolic link on the way leads out of the folder."""
    if not is_plain(relative):
        raise ToolFailure(f"{relative!r} is not a plain path inside the workspace.")
    if within(folder, relative) is None:
        raise ToolFailure(f"{relative!r} leads out of the workspace.")
    return folder / relative


def observed(answered_by: str, *views: View, admission: Admission = "admitted") -> Observation:
    return Observation(
        answered_by=answered_by,
        inputs={view.name: sha256(view.png) for view in views},
        artifact_version=next((view.version for view in views if view.version), None),
        admission=admission,
    )


def answer(
    text: Sequence[str], method: str, *views: View, found: int | None = None, images: Sequence[bytes] = ()
) -> ToolOutput:
    """A result that no model had a part in. `method` is one or more of `_METHODS`, joined by `+`."""
    closing = f"Answered by: {listed([_METHODS[part] for part in method.split('+')])}."
    return ToolOutput("\n".join([*text, closing]), images, found, observed(method, *views))


def listing(entries: list[str], limit: int, remedy: str = "Raise `limit` to see them.") -> list[str]:
    left = len(entries) - limit
    return entries if left <= 0 else [*entries[:limit], f"... and {left} more. {remedy}"]
