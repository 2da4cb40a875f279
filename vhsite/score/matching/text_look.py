"""Says how the page's words for a line look otherwise than it: in colour, weight, size, style and typeface."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vhsite.primitives.captures import Element, Pixels
from vhsite.primitives.pixels import Mask, common_colour, window
from vhsite.primitives.text import folded
from vhsite.score.matching.faults import colour_difference, in_hex, ramp, severity, to_lab
from vhsite.score.matching.overlay import Overlay, Side
from vhsite.score.matching.text_pair import TextPair
from vhsite.source.elements import Values, edges_of
from vhsite.source.lettering import is_underlined, lean_of, shadow_of
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, LETTERING, MATCHING, SEEING

_ACROSS_A_WORD = np.linspace(0, 1, MATCHING.rays)[:, None]


class Rendering(NamedTuple):
    """How the page's text differs throughout because another machine drew the source. Both are logarithms."""

    heavier: float = 0.0
    """Its ink over the source's. Some systems thicken all strokes."""
    sharper: float = 0.0
    """Its strongest ink over the source's. Resampling softens thin strokes."""


def rendering_of(overlays: Sequence[Overlay], copies: Sequence[tuple[Pixels, Pixels]]) -> Rendering:
    """What the lines have in common, as far as anti-aliasing and resampling can explain it.

    `copies` are both patches of the texts that look the same. If there are enough of them, they say it best.
    """
    if not overlays:
        return Rendering()
    if len(copies) >= len(overlays):
        ranges = np.array([[np.ptp(patch[..., 1]) + 1.0 if patch.size else 1.0 for patch in both] for both in copies])
        return Rendering(0.0, min(max(0.0, float(np.median(np.log(ranges[:, 1] / ranges[:, 0])))), SEEING.softness))
    peaks = float(np.median([np.log(each.page.strongest.max() / each.source.strongest.max()) for each in overlays]))
    inks = np.median([_heavier(each, each.page.sums.ink.sum() / each.source.sums.ink.sum()) for each in overlays])
    sharper = min(max(0.0, min(peaks, peaks - float(inks))), SEEING.softness)
    return Rendering(min(max(float(inks) - peaks + sharper, -SEEING.thickening), SEEING.thinning), sharper)


def judge_look(both: TextPair, rendering: Rendering, styles: Sequence[Element], *, is_reworded: bool) -> None:
    """Charge all that a reader would see but the wording. `styles` are the elements that hold the page's words."""
    _judge_legibility(both)
    has_other_ink = is_reworded
    if not both.unread and both.height >= SEEING.legible_px:
        if not is_reworded:
            _judge_slant(both, [style.italic for style in styles])
        has_other_ink |= _judge_lines(both) | _judge_shadow(both)
    if not _has_mistaken_ground(both):
        _judge_ink(both, rendering, has_other_ink)
    explained = ("text colour", "text weight") if both.seen.typical > SEEING.plain_font else ("text colour",)
    is_unexplained = all(fault.kind in explained for fault in both.faults)
    # Beside copies, other words or a few letters say too little about their type.
    if both.part == 1 or not (is_reworded or both.letters.sum() < MATCHING.short_letters):
        _judge_size(both, is_reworded)
        if is_unexplained and not both.seen.with_icons:
            _judge_typeface(both)
    if styles and styles[0].stretch:
        _judge_stretch(both, styles[0].stretch)


def judge_highlights(both: TextPair, textless: Pixels) -> bool:
    """Charge the words that lie on a tight patch of colour on one side only. Returns whether there are any.

    `textless` is the page without its letters.
    """
    seen, source = both.seen, both.pictures[0]
    inks = np.abs(_heavier(seen, seen.page.sums.ink / seen.source.sums.ink))
    if both.part == 1 and inks.max() <= 2 * SEEING.same_weight and seen.typical <= SEEING.other_font:
        return False
    shown, our_around = _in_and_around(source, seen.source)
    behind, their_around = _in_and_around(textless, seen.page)
    theirs = np.sort(behind, axis=1)[:, behind.shape[1] // 2]
    # Between its strokes, the source's word would show the page's ground if it had it.
    nearest = np.abs(shown - theirs[:, None]).max(axis=2).min(axis=1)
    words = (nearest > FINDING.mark_contrast) & (both.letters > 1)
    if not words.any():
        return False
    apart = [
        np.abs(inside - around[:, :, None]).max(axis=3).min(axis=(0, 2))
        for inside, around in ((shown, our_around), (theirs[:, None], their_around))
    ]
    is_tight = (np.maximum(*apart) > FINDING.mark_contrast) & (np.minimum(*apart) <= 2 * FINDING.edge_step)
    # Any other ground of a whole line is a box's.
    words &= is_tight | (nearest.min() <= 2 * FINDING.edge_step) | (both.part < 1)
    at = int(words.argmax())
    ground = common_colour(source[window(seen.source.boxes[at], 1)])
    said = f"lies on {in_hex(theirs[at])}; the source's lies on {in_hex(ground)}"
    return bool(both.charge("ground colour", COSTS.cost_highlight, said, "highlight", words=words))


def _in_and_around(pixels: Pixels, side: Side) -> tuple[Values, Values]:
    """Colours from all over each word, as words x samples x RGB; and that above and below it, as 2 x words x RGB."""
    left, top, right, bottom = edges_of(side.boxes).T
    depth = SEEING.highlight_depth * (bottom - top).max() + FINDING.text_margin_px
    rows = np.array([top, (top + bottom) / 2, bottom - 1, top - depth, bottom + depth]).clip(0, len(pixels) - 1)
    columns = (left + _ACROSS_A_WORD * (right - 1 - left)).clip(0, pixels.shape[1] - 1)
    colours = pixels[rows[:, None].astype(np.intp), columns.astype(np.intp)].astype(float)
    return colours[:3].reshape(-1, len(left), 3).swapaxes(0, 1), np.sort(colours[3:], axis=1)[:, len(columns) // 2]


def _judge_legibility(both: TextPair) -> None:
    """Text that is too small or too faint to read, where the source's is not, is partly missing."""

    def legible(side: Side, height: float) -> float:
        contrast = float(side.strongest.max())
        return min(1.0, height / SEEING.legible_px) ** 2 * min(1.0, contrast / SEEING.legible_contrast)

    seen = both.seen
    scale = math.exp(min(0, max(seen.taller, seen.wider)))
    lost = 1 - legible(seen.page, scale * both.height) / legible(seen.source, both.height)
    both.charge(
        "illegible text", ramp(lost, SEEING.softness, 1 - SEEING.softness / 2), "is too small or too faint to read"
    )


def _styled(both: TextPair, errors: Values, free: float) -> tuple[Mask, int]:
    """The words that have a style on one side only, and that side: 0 for the source, and 1 for the page."""
    words, more = both.beyond(errors, free)
    return words & ((errors * more > 0) | (both.letters <= MATCHING.short_letters)), int(more > 0)


def _charge_style(both: TextPair, words: Mask, side: int, cost: float, adjective: str) -> bool:
    said = f"is {adjective}; the source's is not" if side else f"is not {adjective}, as the source's is"
    return bool(both.charge("text style", cost, said, said, words=words))


def _judge_slant(both: TextPair, italics: Sequence[bool]) -> None:
    """Italics differ in how far they lean, so a second look must find that just one side's stems stand straight.

    `italics` say of each word of the whole line whether the page's style makes it italic.
    """
    seen, is_italic = both.seen, any(italics)
    errors = seen.page.sums.slant - seen.source.sums.slant
    errors, free = (np.maximum(errors, 0), SEEING.known_slant) if is_italic else (errors, SEEING.same_slant)
    words, side = _styled(both, errors, free)
    is_measured = bool(words.any())
    if not is_measured:
        if not (is_italic and all(italics) and both.letters.sum() > SEEING.icon_letters):
            return
        words, side = ~words, 1
    longest = np.argsort(-both.shares * words, kind="stable")[: min(int(words.sum()), MATCHING.words_tried)].tolist()
    leans = [
        np.median([lean_of(pixels, each.boxes[at]) for at in longest])
        for pixels, each in zip(both.pictures, (seen.source, seen.page), strict=True)
    ]
    is_leaning = leans[side] > SEEING.upright_lean * (1 if is_measured else 2) or (is_measured and is_italic and side)
    if leans[1 - side] <= SEEING.upright_lean and is_leaning:
        _charge_style(both, words, side, COSTS.cost_slant, "italic")


def _judge_lines(both: TextPair) -> bool:
    """Underlines and strikes. Returns whether a strike adds to the ink of one side."""
    ours, theirs = both.seen.source.sums, both.seen.page.sums
    underlines = _only_one(ours.underline / ours.length, theirs.underline / theirs.length)
    words, side = _styled(both, underlines, SEEING.same_line)
    lined = words & (underlines * (2 * side - 1) > SEEING.same_line)
    if lined.any() and "_" not in both.text and _is_underlined_once(both, lined, side):
        _charge_style(both, words, side, COSTS.cost_underline, "underlined")
    strikes = _only_one(ours.strike / ours.length, theirs.strike / theirs.length)
    return _charge_style(both, *_styled(both, strikes, SEEING.same_strike), COSTS.cost_strike, "struck out")


def _only_one(ours: Values, theirs: Values) -> Values:
    """How much more of each word a line runs along on the page. Descenders break it, so a trace will do."""
    more: Values = (theirs - ours) * (np.minimum(ours, theirs) < SEEING.same_line / 2)
    return more


def _is_underlined_once(both: TextPair, words: Mask, side: int) -> bool:
    """Whether a second look too finds an underline on just that `side`.

    The side of a tight box may pass for an underline, and a low underline for none.
    """
    seen, at = both.seen, np.flatnonzero(words).tolist()
    boxes = [Box.around(each.boxes[i] for i in at) for each in (seen.source, seen.page)]
    if seen.drops[at[0]] != seen.drops[at[-1]] or both.line.vertical:
        return True
    alone = both.part == 1 and bool(words.all())
    has_one = is_underlined(both.pictures[side], boxes[side], LETTERING.underline_from, alone=alone)
    return has_one and not is_underlined(both.pictures[1 - side], boxes[1 - side], 1, alone=True)


def _judge_shadow(both: TextPair) -> bool:
    """A shadow or a glow around the letters of one side. Returns whether there is one."""
    seen, at = both.seen, int(both.letters.argmax())
    if seen.typical > SEEING.odd_font or np.abs(seen.source.ground - seen.page.ground).max() > FINDING.mark_contrast:
        return False
    # A shadow adds ink, so only the side with more may have one.
    side = int(seen.page.sums.ink[at] > seen.source.sums.ink[at])
    free, sides = (SEEING.source_glow, SEEING.same_glow)[side], (seen.source, seen.page)
    shadows = (shadow_of(both.pictures[each], sides[each].boxes[at], sides[each].ground) for each in (side, 1 - side))
    if (beyond := next(shadows) - free) <= 0 or beyond <= (1 + SEEING.trim_share) * next(shadows):
        return False
    said = "has a shadow that the source's lacks" if side else "lacks the source's shadow"
    return bool(both.charge("text style", COSTS.cost_shadow, said, said))


def _has_mistaken_ground(both: TextPair) -> bool:
    """Whether the two grounds differ though the patches do not. On a tiny tile, the tile may be taken for the ink."""
    sides = both.seen.source, both.seen.page
    apart = np.abs(sides[0].ground - sides[1].ground).max()
    if apart <= 2 * FINDING.mark_contrast:
        return False
    patches = [each[window(Box.around(side.boxes))] for each, side in zip(both.pictures, sides, strict=True)]
    ours, theirs = (cv2.mean(each) if each.size else (0, 0, 0, 0) for each in patches)
    return bool(np.abs(np.subtract(ours, theirs)).max() < apart / 2)


def _judge_ink(both: TextPair, rendering: Rendering, has_other_ink: bool) -> None:
    """More ink is a darker colour as far as the strongest ink agrees, and bolder strokes beyond that."""
    seen = both.seen
    source, page = seen.source, seen.page
    inks = _excused(_heavier(seen, page.sums.ink / source.sums.ink), rendering.heavier) * (not has_other_ink)
    peaks = _excused(np.log(page.strongest / source.strongest), rendering.sharper)
    agreed = np.minimum(np.maximum(peaks, np.minimum(inks, 0)), np.maximum(inks, 0))
    stronger = agreed + np.sign(peaks - agreed) * np.maximum(np.abs(peaks - agreed) - SEEING.softness * both.noise, 0)
    recoloured = _judge_colour(both, page.strongest / np.exp(stronger))
    if has_other_ink:
        return
    has_other_ground = np.abs(source.ground - page.ground).max() > FINDING.mark_contrast
    free = SEEING.same_weight + SEEING.font_weight_noise * min(seen.typical, SEEING.other_font)
    is_same_type = seen.typical <= SEEING.same_font / 2 and abs(seen.taller) <= SEEING.same_size
    if is_same_type and recoloured.all() and abs(seen.wider) <= SEEING.same_width:
        return
    if is_same_type and both.height >= SEEING.small_type_px and not (recoloured.any() or has_other_ground):
        free = SEEING.same_font_weight
    words, bolder = both.beyond(inks - agreed * np.where(recoloured | has_other_ground, 1, 1 / 2), free)
    way, lost = "bold" if bolder > 0 else "light", COSTS.cost_weight * severity(bolder, free, COSTS.half_weight)
    both.charge("text weight", lost, f"is too {way}", way, (bolder,), words)


def _judge_colour(both: TextPair, strengths: Values) -> Mask:
    """`strengths` are how far the source's ink would stand out if it were as sharp. Returns the words charged."""
    source, page = both.seen.source, both.seen.page
    ours, theirs = _colours(source, strengths), _colours(page, page.strongest)
    if np.abs(ours - theirs).max() <= SEEING.same_ink:
        return np.zeros(len(ours), bool)
    # JPEG mixes the hue of thin strokes with their ground's.
    labs = to_lab(np.vstack([theirs, page.ground]))
    blended = SEEING.hue_noise * np.hypot(*(labs[:-1] - labs[-1])[:, 1:].T)
    words, apart = both.beyond(np.maximum(colour_difference(ours, theirs) - blended, 0), SEEING.same_ink)
    if words.any():
        at = int(np.argmax(both.shares * words))
        shown = _colours(source, np.maximum(source.strongest, strengths))[at]
        said = f"is about {in_hex(theirs[at])}; the source's is about {in_hex(shown)}"
        lost = COSTS.cost_text_colour * severity(apart, SEEING.same_ink, COSTS.half_ink)
        both.charge("text colour", lost, said, "", tuple(to_lab([ours[at], theirs[at]]).ravel()), words)
    return words


def _judge_size(both: TextPair, is_reworded: bool) -> None:
    """Type is larger only if its letters are both wider and taller."""
    seen = both.seen
    larger, words = _larger(seen), None
    if is_reworded and seen.drops[0] == seen.drops[-1]:
        larger = min(larger, math.log(min(Box.around(seen.page.boxes)[2:]) / both.height), key=abs)
    free = SEEING.same_size * both.slack * (SEEING.reworded_sizes if is_reworded else 1)
    free += SEEING.font_size_noise * max(0.0, min(seen.typical, SEEING.other_font) - SEEING.same_font)
    free = max(free, 1 / both.height)
    if not is_reworded and abs(larger) <= free:
        wider = np.log(seen.page.sums.length / seen.source.sums.length)
        taller = np.log(seen.page.sums.spread / seen.source.sums.spread)
        errors = np.where(wider * taller > 0, np.sign(wider) * np.minimum(abs(wider), abs(taller)), 0)
        words, larger = both.beyond(errors, 2 * free)
    way, lost = "large" if larger > 0 else "small", COSTS.cost_size * severity(larger, free, COSTS.half_type_size)
    both.charge("text size", lost, f"is {abs(math.expm1(larger)):.0%} too {way}", way, (100 * larger,), words)


def _judge_typeface(both: TextPair) -> None:
    """What is left when nothing else explains why the letters differ."""
    seen = both.seen
    like_font = SEEING.like_font * both.slack * max(1.0, SEEING.small_type_px / both.height)
    if both.part < 1:
        # A few words are measured less surely than a line, and the tips of other rows may reach into them.
        like_font = max(like_font, SEEING.plain_font if seen.drops[0] == seen.drops[-1] else SEEING.other_font)
    by_shape = COSTS.cost_typeface * severity(seen.typical, like_font, COSTS.half_typeface)
    wider, free = seen.wider - _larger(seen), SEEING.like_width * both.slack
    if all(fault.kind != "text size" for fault in both.faults):
        wider, free = seen.wider - min(_larger(seen), seen.taller, key=abs), _same_pitch(both)
    by_width = COSTS.cost_width * severity(wider, free, COSTS.half_width)
    said = "is in another typeface"
    if by_width > by_shape:
        way = "wide" if wider > 0 else "narrow"
        said = f"is set {abs(math.expm1(seen.wider)):.0%} too {way}, by its typeface or spacing"
    # Two fonts of one size and weight may differ a little in how large and how dark their letters are.
    slight = {"text size": 100 * SEEING.font_size_share, "text weight": SEEING.font_weight_share}
    others = [fault for fault in both.faults if by_shape and fault.kind in slight]
    effects = [fault for fault in others if abs(fault.value[0]) <= slight[fault.kind]]
    said = ", and ".join([said, *(both.faults[fault] for fault in effects)])
    typeface = both.charge("typeface", max(by_shape, by_width), said, "typeface")
    # Thinner or thicker strokes make the same colour seem a little paler or darker.
    for fault in (fault for fault in both.faults if by_shape and fault.kind == "text colour"):
        if math.dist(fault.value[:3], fault.value[3:]) <= SEEING.font_colour:
            fault.cause = typeface
    for fault in others:
        if fault in effects:
            fault.cause = typeface
        elif fault.kind == "text weight":
            fault.said += ", and in another typeface"


def _same_pitch(both: TextPair) -> float:
    """The ratio of widths that goes unseen. It is less for the same letters than for those of another font."""
    seen, fonts = both.seen, (SEEING.same_font, SEEING.plain_font)
    free = float(np.interp(seen.typical, fonts, (SEEING.same_width, SEEING.like_width)))
    if both.read and not both.unread:
        # The reading may lack signs that the words have, and then its box does too.
        free += abs(math.log(max(1, len(folded(both.text))) / max(1, len(folded(both.line.text)))))
    return max(free, SEEING.same_place_px / float(seen.source.sums.length.sum()))


def _judge_stretch(both: TextPair, stretch: float) -> None:
    """A transform may pull letters only so far as that gives them the shape of the source's."""
    seen = both.seen
    ours, theirs = (max(box.height for box in side.boxes) for side in (seen.source, seen.page))
    distortion = min(seen.taller - seen.wider, math.log(theirs / ours) - seen.wider, key=abs)
    mended = max(0.0, abs(distortion - stretch) - abs(distortion))
    lost = -math.expm1(-COSTS.stretch_cost * max(0, abs(stretch) - mended - SEEING.like_width))
    both.charge("stretched text", lost, "is pulled out of shape", "stretched")


def _larger(seen: Overlay) -> float:
    """The logarithm of the size of the type: what its width and its height agree on."""
    if seen.wider * seen.taller <= 0:
        return 0.0
    mean, least = (seen.wider + seen.taller) / 2, min(abs(seen.wider), abs(seen.taller))
    return math.copysign(min(abs(mean), least * SEEING.size_agreement), mean)


def _heavier(seen: Overlay, ratio: Values) -> Values:
    """The logarithm of a ratio of inks, less what larger or wider letters explain."""
    # In the same font, letters are wider because they are bolder.
    wider = min(seen.wider, seen.taller) if seen.typical <= SEEING.same_font else seen.wider
    low, high = sorted((2 * seen.taller, seen.taller + wider))
    logarithm = np.log(ratio)
    heavier: Values = logarithm - np.minimum(np.maximum(logarithm, low), high)
    return heavier


def _excused(errors: Values, common: float) -> Values:
    """Errors less what all lines have in common. That may lessen an error, but never make one."""
    less: Values = np.minimum(np.maximum(errors - common, np.minimum(errors, 0)), np.maximum(errors, 0))
    return less


def _colours(side: Side, strengths: Values) -> Values:
    """Each word's colour: the ground, and from there so far in the direction of its ink."""
    towards = np.column_stack([side.sums.red, side.sums.green, side.sums.blue])
    colours: Values = side.ground + towards * (strengths / np.abs(towards).mean(axis=1))[:, None]
    return colours
