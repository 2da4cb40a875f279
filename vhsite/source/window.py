"""Decides from a case alone how its pages are drawn: the window, the scale, the colour scheme and the device."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from PIL import Image

from vhsite.primitives.captures import Pixels
from vhsite.primitives.viewport import ColorScheme, Device, Viewport
from vhsite.source import bars, screens, signs
from vhsite.source.options import NO_CROP, Crop, SourceOptions
from vhsite.store.base import Record
from vhsite.store.experiment import Choice, Doubt

VIEWPORT_HEIGHT = 720
"""Of the window for a long capture."""
RETINA = {144: 2.0, 192: 2.0, 216: 3.0, 288: 3.0}
"""The scale for each density, in dots per inch, that Apple's systems and Windows write in a screenshot."""
FRACTIONAL = {120: 1.25, 168: 1.75, 240: 2.5}
"""Windows writes these too, but so do scanners and editors."""
NARROWEST_SCREEN = 240
SET = "It was set."
DEFAULT = "It is the default."


class Window(Record):
    """How a case is read and its pages are drawn."""

    width: int
    height: int
    scale: float = 1.0
    color_scheme: ColorScheme = "light"
    device: Device = "desktop"
    crop: Crop = NO_CROP
    reasons: dict[str, str] = {}
    """By setting."""
    confirmed: bool = False
    """The reference matches the source in this window, so nothing about it is in doubt."""

    @property
    def viewport(self) -> Viewport:
        return Viewport(self.width, self.height, self.color_scheme, self.device)

    def choose(self, setting: str, value: Any, reason: str) -> Window:
        """The window with one setting changed, and the reason for it. A `viewport` is a width and a height."""
        fields = {"width": value[0], "height": value[1]} if setting == "viewport" else {setting: value}
        return self.replace(**fields, reasons=self.reasons | {setting: reason})

    def choices(self) -> list[Choice]:
        values = {
            "viewport": f"{self.width}x{self.height}",
            "scale": f"{self.scale:g}",
            "color_scheme": self.color_scheme,
            "device": self.device,
            "crop": self.crop.as_option(),
        }
        named = [setting for setting in values if setting in self.reasons]
        return [Choice(setting=setting, value=values[setting], reason=self.reasons[setting]) for setting in named]

    def guesses(self) -> list[Choice]:
        """The choices of scale, colour scheme and device that are not the usual ones, and that nobody set."""
        usual = {"scale": "1", "color_scheme": "light", "device": "desktop"}
        return [c for c in self.choices() if c.reason != SET and c.value != usual.get(c.setting, c.value)]


def as_given(given: SourceOptions) -> Window:
    """A window with the given settings and the defaults for the rest. Its size is still to be chosen."""
    modes = {"color_scheme": given.color_scheme, "device": given.device}
    reasons = {setting: SET if value else DEFAULT for setting, value in modes.items()}
    own = given.model_dump(include={"scale", "crop", *modes}, exclude_none=True)
    return Window(width=0, height=0, reasons=reasons, **own)


def stated_scale(given: SourceOptions, density: int | None, width: int) -> screens.Reading | None:
    """The picture's pixels to one CSS pixel, where a setting or the file says it."""
    if given.scale:
        return screens.Reading(given.scale, SET)
    if density in RETINA and width / RETINA[density] >= NARROWEST_SCREEN:
        return screens.Reading(RETINA[density], f"The file states a retina density of {density} dpi.")
    return None


def scale_by_looks(picture: Pixels) -> screens.Reading:
    """The same for a file that does not say, from its own pixels."""
    reading = screens.likely_scale(picture.shape[1], len(picture), signs.letter_height(picture))
    return reading or screens.Reading(1.0, "Neither the file nor the picture gives a sign of another scale.")


def scheme_for(given: SourceOptions, pixels: Pixels, *, on_dark: bool) -> tuple[ColorScheme, str]:
    """What `prefers-color-scheme` answers, and why. `on_dark` says that transparency was laid on a dark ground."""
    if given.color_scheme:
        return given.color_scheme, SET
    if on_dark:
        return "dark", "The picture has light text on transparency, so it was laid on a dark ground."
    return ("dark", "The picture is dark.") if signs.is_dark(pixels) else ("light", DEFAULT)


def device_for(given: SourceOptions, uncropped: Pixels, *, resized: bool) -> tuple[Device, str]:
    """The kind of device that draws the pages, and why.

    A phone's browser shrinks a page that has no viewport tag. That is only done where the picture is surely the
    browser's: one with a status bar, or one that was resized, may as well be an app's screen or a mock-up.
    """
    if given.device:
        return given.device, SET
    if not screens.is_phone(given.viewport.width or uncropped.shape[1], len(uncropped)):
        return "desktop", DEFAULT
    if resized:
        return "app", "The source is a resized picture of a phone's screen, which may be an app's."
    if bars.status_bar_height(uncropped):
        return "app", "The source is a phone's screen with its status bar, which may be an app's."
    return "phone", "The source has the width and the shape of a phone's screen."


def with_crop(window: Window, given: SourceOptions, alpha: Image.Image | None) -> Window:
    """The window with the margins that are no part of the page."""
    if given.crop is not None:
        return window.choose("crop", given.crop, SET)
    if alpha and (margins := signs.transparent_shadow(alpha)):
        crop = Crop(*(round(margin / window.scale) for margin in margins))
        return window.choose("crop", crop, "The picture is a window with its shadow on a transparent margin.")
    return window


def size_for(given: SourceOptions, width: int, height: int, *, sheet: bool) -> tuple[tuple[int, int], str]:
    """The window for a source of this size, and why. A `sheet` is a page of a PDF."""
    across = given.viewport.width or width
    if given.viewport.height:
        return (across, height if given.viewport.height == "source" else given.viewport.height), SET
    if height <= VIEWPORT_HEIGHT:
        return (across, height), "The source fits in one window."
    if sheet:
        return (across, VIEWPORT_HEIGHT), "The source is a sheet of a PDF, so it keeps a normal window."
    if device := screens.screen_of(width, height):
        return (across, height), f"The source has the shape of one screen of {device}."
    return (across, VIEWPORT_HEIGHT), "The source is a long capture, so it keeps a normal window."


def doubts_about(pixels: Pixels, window: Window, given: SourceOptions, density: int | None) -> Iterator[Doubt]:
    """What the picture, as it was read, suggests that the window does not allow for."""
    if window.confirmed:
        return
    if given.crop is None and window.crop != NO_CROP:
        message = "A window's shadow on a transparent margin was cut off the source. Pages may have drawn it too."
        yield Doubt(kind="shadow", message=message, remedy="--crop 0")
    if given.scale is None and window.scale == 1:
        yield from _scale_doubts(pixels, density)
    if given.crop is None:
        yield from _margin_doubts(pixels, window.crop)
        yield from _bar_doubts(pixels, window)
    if repeats := bars.header_repeats(pixels):
        message = (
            f"The source's header is repeated at y = {', '.join(map(str, repeats))}, as in a capture that was stitched "
            "from several screens. A page shows its header once, and loses credit for the others."
        )
        yield Doubt(kind="repeated_header", message=message, remedy="a full-page capture in its place")


def _scale_doubts(pixels: Pixels, density: int | None) -> Iterator[Doubt]:
    if density in FRACTIONAL:
        message = f"The source's file states {density} dpi, as a capture of a scaled display does."
        yield Doubt(kind="density", message=message, remedy=f"--scale {FRACTIONAL[density]:g}")
    elif reading := screens.possible_scale(pixels.shape[1], len(pixels), signs.letter_height(pixels)):
        kind = "small_text" if reading.resized else "large_text"
        yield Doubt(kind=kind, message=reading.reason, remedy=f"--scale {reading.scale:g}")


def _bar_doubts(pixels: Pixels, window: Window) -> Iterator[Doubt]:
    if window.device == "desktop":
        kind, name, height = "toolbar", "a browser's toolbar", bars.toolbar_height(pixels)
    else:
        kind, name, height = "status_bar", "a phone's status bar", bars.status_bar_height(pixels)
    if height:
        message = f"The top {height} px of the source seem to be {name}, which is taken as part of the page."
        remedy = window.crop._replace(top=window.crop.top + height).as_option()
        yield Doubt(kind=kind, message=message, remedy=f"--crop {remedy}")


def _margin_doubts(pixels: Pixels, crop: Crop) -> Iterator[Doubt]:
    if width := signs.scrollbar_width(pixels):
        message = f"The source seems to show a scrollbar of {width} px, but pages are drawn without one."
        remedy = crop._replace(right=crop.right + width).as_option()
        yield Doubt(kind="scrollbar", message=message, remedy=f"--crop {remedy}")
    elif crop == NO_CROP and (margins := signs.flattened_shadow(pixels)):
        message = "The source seems to be a window with its shadow, whose margin is taken as part of the page."
        yield Doubt(kind="shadow", message=message, remedy=f"--crop {margins.as_option()}")
