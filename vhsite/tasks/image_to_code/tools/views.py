"""The pictures that the tools look at, what is read in them, and how a tool reports on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from PIL import Image

from vhsite.harness.protocols import ToolFailure, ToolOutput
from vhsite.page.kit import installed_kit
from vhsite.primitives.captures import Capture, Pixels
from vhsite.primitives.pixels import show, window
from vhsite.primitives.text import is_beyond_ocr
from vhsite.prose import counted, listed
from vhsite.score.matching.target import Target, prepare
from vhsite.source import ocr
from vhsite.source.banks import TextBank
from vhsite.source.grounding import ground_image
from vhsite.source.images import pixels_of
from vhsite.source.pictures import find_pictures
from vhsite.store.base import Box
from vhsite.store.cells import Admission, Observation
from vhsite.store.files import sha256
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.layout.nearest_font import common_families
from vhsite.tasks.image_to_code.tools.arguments import BBOX
from vhsite.tasks.image_to_code.tools.lines import TextLine, painted_lines, read_lines

_METHODS = {"ocr": "OCR", "browser": "the browser's painted words", "pixels": "pixels", "styles": "the browser"}


@dataclass(frozen=True)
class View:
    """A picture that a tool looks at. Without a capture, it is read from its pixels alone, never from a stored bank."""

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

    @cached_property
    def bank(self) -> TextBank:
        """What OCR reads in it."""
        return ground_image(self.png)

    @cached_property
    def prepared(self) -> Target:
        """Its elements, for `diff`."""
        return prepare(self.bank, self.pixels)

    @cached_property
    def families(self) -> list[str]:
        """The kit's families that most of its text is like."""
        kit = installed_kit()
        return common_families(kit, self.pixels, self.bank.lines) if kit else []

    @cached_property
    def lines(self) -> list[TextLine]:
        if self.capture:
            return painted_lines(self.capture.words)
        return read_lines(self.bank.lines, ocr.find_words(self.pixels))

    @property
    def method(self) -> str:
        """What gives its lines."""
        return "browser" if self.capture else "ocr"

    @property
    def figures(self) -> list[Box]:
        return find_pictures(self.pixels, [line.box for line in self.lines]) if self.capture else self.bank.pictures

    def unread_note(self, region: Box, wanted: str = "") -> list[str]:
        """Says so when OCR could not read some writing in a region, or does not know the script of the wanted text."""
        if self.capture:
            return []
        if is_beyond_ocr(wanted):
            return ["OCR cannot read this script, so the text may be there all the same."]
        unread = sum(line.required and not line.legible and region.overlap(line.box) > 0 for line in self.bank.lines)
        return [f"OCR could not read {counted(unread, 'line')} of writing here."] if unread else []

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


@lru_cache(maxsize=2)
def target_view(png: bytes, full_png: bytes | None = None) -> View:
    """It is kept with its readings, since each call of an episode opens its tools anew."""
    return View("target", png, full_png=full_png)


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
