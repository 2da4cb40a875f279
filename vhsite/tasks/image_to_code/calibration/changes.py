"""Makes near copies of a page, each with one seeded change, and tells from their pixels whether it can be seen."""

from __future__ import annotations

import random
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from vhsite import browser
from vhsite.page.outside import OFFLINE, Outside
from vhsite.page.page import MAIN, Page
from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import distance, window
from vhsite.primitives.viewport import Viewport
from vhsite.store.base import Box

LEVELS = 24
"""A pixel has changed if a channel differs by more than this, of 255."""
LEAST_PIXELS = 24
"""So many changed pixels can be seen."""
MARGIN_PX = 8
"""How far a change, such as a shadow, may reach past its element's box."""
BLUR_PX, SLACK_PX = 1, 2
"""The blur that hides anti-aliasing, and the longest move that goes unseen."""


class Change(NamedTuple):
    """One kind of change. `changes.js` makes it."""

    label: str
    losses: tuple[str, ...] = ()
    """The kinds of loss that describe it truly. A change that should go unseen has none."""


CHANGES = {
    "word": Change("Another word", ("wrong text",)),
    "capitals": Change("Capitals", ("wrong text",)),
    "italic": Change("Italics", ("text style",)),
    "weight": Change("Bold for regular, or the reverse", ("text weight",)),
    "underline": Change("An underline", ("text style",)),
    "strike": Change("A strike", ("text style",)),
    "size": Change("Type a quarter larger", ("text size",)),
    "typeface": Change("Serif for sans, or the reverse", ("typeface",)),
    "text_colour": Change("A text's colour", ("text colour",)),
    "word_colour": Change("One word's colour", ("text colour",)),
    "margin": Change("32 px more above a text", ("misplaced text", "misplaced graphic")),
    "fill": Change("A box's fill", ("ground colour", "graphic colour")),
    "border": Change("A border", ("shape",)),
    "corners": Change("Round corners for square, or the reverse", ("shape",)),
    "shadow": Change("A shadow", ("shape",)),
    "no_icon": Change("An icon left out", ("missing graphic",)),
    "other_icon": Change("Another icon", ("wrong icon",)),
    "no_picture": Change("A picture left out", ("missing graphic",)),
    "other_picture": Change("Another picture", ("wrong picture",)),
    "digit": Change("Another digit", ("wrong text",)),
    "dropped_word": Change("A word left out", ("wrong text", "missing text")),
    "no_text": Change("A text left out", ("missing text",)),
    "bold_word": Change("One word in bold", ("text weight",)),
    "faded_text": Change("Faded text", ("text colour",)),
    "letter_spacing": Change("Letters 0.12 em apart", ("typeface",)),
    "moved_box": Change("A box 16 px to the left", ("misplaced graphic", "misplaced text")),
    "icon_size": Change("An icon half as large again", ("graphic size",)),
    "mirrored_picture": Change("A mirrored picture", ("wrong picture",)),
    "grey_picture": Change("A picture in grey", ("graphic colour", "ground colour")),
    "smaller": Change("Type a sixth smaller", ("text size",)),
    "monospace": Change("A monospaced face", ("typeface",)),
    "sign": Change("Another punctuation mark", ("wrong text",)),
    "letter": Change("Another letter", ("wrong text",)),
    "added_word": Change("One word more", ("wrong text", "invented text")),
    "highlight": Change("A highlighted word", ("invented graphic", "ground colour")),
    "indent": Change("A text 24 px to the right", ("misplaced text", "misplaced graphic")),
    "gradient": Change("A gradient for a plain fill", ("ground colour", "graphic colour")),
    "no_fill": Change("A box without its fill", ("missing graphic", "ground colour")),
    "border_colour": Change("A border's colour", ("shape", "graphic colour")),
    "no_border": Change("A border left out", ("shape", "missing graphic")),
    "icon_colour": Change("An icon's colour", ("graphic colour",)),
    "turned_icon": Change("An icon on its side", ("wrong icon",)),
    "blurred_picture": Change("A blurred picture", ("wrong picture",)),
    "round_picture": Change("A picture with round corners", ("shape",)),
    "picture_size": Change("A picture a fifth smaller", ("graphic size",)),
    "lower_case": Change("Small letters for capitals", ("wrong text",)),
    "swapped_words": Change("Two words swapped", ("wrong text",)),
    "italic_word": Change("One word in italics", ("text style",)),
    "underlined_word": Change("One word underlined", ("text style",)),
    "much_larger": Change("Type half as large again", ("text size",)),
    "green_text": Change("Green text", ("text colour",)),
    "darker_fill": Change("A fill a quarter darker", ("ground colour", "graphic colour")),
    "no_box": Change("A box left out with its contents", ("missing graphic", "missing text")),
    "lower_icon": Change("An icon 8 px lower", ("misplaced graphic",)),
    "faded_picture": Change("A faded picture", ("graphic colour", "ground colour")),
    "title_case": Change("A capital for each word", ("wrong text",)),
    "no_sign": Change("A punctuation mark left out", ("wrong text", "missing text")),
    "last_word": Change("A text's last word left out", ("wrong text", "missing text")),
    "word_spacing": Change("Words 0.4 em further apart", ("typeface",)),
    "tight_letters": Change("Letters 0.06 em closer", ("typeface",)),
    "line_height": Change("Lines 8 px further apart", ("misplaced text",)),
    "alignment": Change("A text centred, or no longer", ("misplaced text",)),
    "narrower_text": Change("A paragraph a quarter narrower", ("wrapping",)),
    "text_shadow": Change("A shadow behind a text", ("text style",)),
    "overline": Change("An overline", ("text style",)),
    "no_underline": Change("An underline left out", ("text style",)),
    "larger_word": Change("One word larger", ("text size",)),
    "padding": Change("12 px more padding above and below", ("graphic size", "misplaced text")),
    "narrower_box": Change("A box a fifth narrower", ("graphic size",)),
    "faded_box": Change("A box faded with its contents", ("ground colour", "graphic colour", "text colour")),
    "one_corner": Change("One corner round for square, or the reverse", ("shape",)),
    "dashed_border": Change("A dashed border", ("shape",)),
    "thick_border": Change("A border 3 px thicker", ("shape",)),
    "no_shadow": Change("A shadow left out", ("shape",)),
    "flipped_icon": Change("A mirrored icon", ("wrong icon",)),
    "faded_icon": Change("A faded icon", ("graphic colour",)),
    "moved_picture": Change("A picture 20 px to the right", ("misplaced graphic",)),
    "tinted_picture": Change("A picture in other hues", ("graphic colour", "ground colour")),
    "nothing": Change("Nothing"),
    "subpixel": Change("The page 0.4 px to the right"),
    "hinting": Change("No hinting"),
    "tracking": Change("Letters 0.01 px apart"),
    "text_tint": Change("A text's colour, by 2 of 255"),
    "fill_tint": Change("A box's fill, by 2 of 255"),
    "wrapped_word": Change("A word in an element of its own"),
    "one_pixel": Change("A text 1 px lower"),
    "radius": Change("Corners 1 px rounder"),
    "picture_tint": Change("A picture 1% darker"),
    "icon_nudge": Change("An icon half a pixel off"),
    "type_nudge": Change("Type 0.02 px larger"),
}


@dataclass(frozen=True)
class NearCopy:
    page: Page
    kind: str
    """A key of CHANGES."""
    box: Box
    """Where the changed element or word was before the change."""


def near_copy(
    page: Page, kind: str, seed: int | str, viewport: Viewport, outside: Outside = OFFLINE
) -> NearCopy | None:
    """The page with one change, to an element that the seed picks. None if it has no such element or cannot be drawn.

    The copy is the HTML of the page at rest, without scripts, so it lacks what a script drew on a canvas or in a shadow
    root. Compare it with the copy of the kind `nothing`. Its pixels may not show the change: ask `is_visible`.
    """
    function = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    made = browser.evaluate(page, viewport, outside, function, kind, random.Random(f"{seed} {kind}").random())
    return NearCopy(Page(page.files | {MAIN: made["html"].encode()}), kind, Box(*made["box"])) if made else None


def is_visible(before: Pixels, after: Pixels, box: Box) -> bool:
    """Whether enough pixels in and around the box have changed."""
    height, width = np.minimum(before.shape[:2], after.shape[:2])
    one, other = (pixels[:height, :width][window(box, MARGIN_PX)] for pixels in (before, after))
    return int((distance(one, other) > LEVELS).sum()) >= LEAST_PIXELS


def is_unseen(before: Pixels, after: Pixels) -> bool:
    """Whether the pictures, blurred a little, are the same but for slight moves and tints."""
    height, width = np.minimum(before.shape[:2], after.shape[:2])
    if np.abs(np.subtract(before.shape, after.shape)).max() > SLACK_PX:
        return False
    one, other = (cv2.GaussianBlur(pixels[:height, :width], (0, 0), BLUR_PX) for pixels in (before, after))
    reach = np.ones((2 * SLACK_PX + 1,) * 2, np.uint8)
    changed = np.zeros((height, width), bool)
    for own, near in ((one, other), (other, one)):
        beyond = cv2.max(cv2.subtract(own, cv2.dilate(near, reach)), cv2.subtract(cv2.erode(near, reach), own))
        changed |= (beyond > LEVELS).any(axis=2)
    # What moves at the rim has nothing to be compared with.
    return int(changed[SLACK_PX:-SLACK_PX, SLACK_PX:-SLACK_PX].sum()) < LEAST_PIXELS
