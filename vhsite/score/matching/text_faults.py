"""Says how the page's words for a line differ from it: in wording, size, weight, style, typeface and colour.

A reading proposes and the pictures decide. Where the fonts are alike, words that look the same are right whatever
OCR read, and words that look different are wrong though they agree with it.
"""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import common_colour, window
from vhsite.primitives.text import blurred, folded, is_right_to_left, joined, key_of
from vhsite.score.matching import wording
from vhsite.score.matching.faults import Pair, colour_difference, in_hex, quoted, ramp, severity, to_lab
from vhsite.score.matching.overlay import Overlay, Side
from vhsite.source.alphabet import is_unreadable
from vhsite.source.banks import Line
from vhsite.source.elements import Values, edges_of
from vhsite.source.lettering import is_underlined
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, LETTERING, MATCHING, SEEING

Flags = NDArray[np.bool_]
_ACROSS_A_WORD = np.linspace(0, 1, MATCHING.rays)[:, None]
_SAME_IN_BOTH_CASES = frozenset("cijklopsuvwxyz")


class Rendering(NamedTuple):
    """How the page's text differs throughout because another machine drew the source. Both are logarithms."""

    heavier: float = 0.0
    """Its ink over the source's. Some systems thicken all strokes."""
    sharper: float = 0.0
    """Its strongest ink over the source's. Resampling softens thin strokes."""


def rendering_of(overlays: Sequence[Overlay], copies: Sequence[tuple[Pixels, Pixels]]) -> Rendering:
    """What the lines have in common, as far as anti-aliasing and resampling can explain it.

    `copies` are both patches of the lines that look the same. If there are enough of them, they say it best.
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


def judge_text(
    pair: Pair,
    line: Line,
    seen: Overlay,
    rendering: Rendering,
    is_copy: Callable[[int, bool], bool],
    pictures: tuple[Pixels, Pixels],
    *,
    read: bool,
    unread: bool,
    is_italic: bool,
) -> None:
    """Charge a pair of texts with all that a reader would see.

    `is_copy` says whether the source shows a word of the page, exactly or nearly.
    `pictures` are the source and the page.
    `read` says that the line's text came from pixels, and `is_italic` that the page's style makes a word italic.
    """
    judge = _Judge(pair, seen, is_copy)
    judge.is_aligned &= not unread
    is_reworded = judge.shapes() if unread or seen.with_icons else judge.wording(line, read=read)
    judge.whole_words()
    judge.legibility()
    is_struck = not unread and min(line.box[2:]) >= SEEING.legible_px and judge.style(is_reworded, is_italic, pictures)
    if not _has_mistaken_ground(seen, pictures):
        judge.colour_and_weight(rendering, is_reworded or is_struck)
    explained = ("text colour", "text weight") if seen.typical > SEEING.plain_font else ("text colour",)
    is_plain = all(fault.kind in explained for fault, _ in pair.charges)
    judge.size(is_reworded)
    if is_plain:
        judge.typeface()


def _has_mistaken_ground(seen: Overlay, pictures: tuple[Pixels, Pixels]) -> bool:
    """Whether the two grounds differ though the patches do not. On a tiny tile, the tile may be taken for the ink."""
    apart = np.abs(seen.source.ground - seen.page.ground).max()
    if apart <= 2 * FINDING.mark_contrast:
        return False
    patches = [
        each[window(Box.around(side.boxes))] for each, side in zip(pictures, (seen.source, seen.page), strict=True)
    ]
    ours, theirs = (cv2.mean(each) if each.size else (0, 0, 0, 0) for each in patches)
    return bool(np.abs(np.subtract(ours, theirs)).max() < apart / 2)


def judge_reading(pair: Pair, line: Line, *, read: bool, unread: bool) -> None:
    """Charge a pair by its wording alone. That is for quite other text, or where the source shows nothing."""
    text = pair.span.text if pair.span else ""
    said = wording.compare(line.text, text, read=read, doubts=line.doubts)
    if said.problem and not unread:
        lost = max(COSTS.cost_wrong_word, COSTS.cost_other_text * _unrelated(said.similarity))
        pair.charge("wrong text", lost, f"reads {quoted(text)}")


def judge_highlights(pair: Pair, seen: Overlay, source: Pixels, textless: Pixels) -> bool:
    """Charge the words that lie on a tight patch of colour on one side only. Returns whether there are any.

    `textless` is the page without its letters.
    """
    inks = np.abs(_heavier(seen, seen.page.sums.ink / seen.source.sums.ink))
    if inks.max() <= 2 * SEEING.same_weight and seen.typical <= SEEING.other_font:
        return False
    (shown, our_around), (behind, their_around) = (
        _in_and_around(source, seen.source),
        _in_and_around(textless, seen.page),
    )
    theirs = np.sort(behind, axis=1)[:, behind.shape[1] // 2]
    # Between its strokes, the source's word would show the page's ground if it had it.
    words = (np.abs(shown - theirs[:, None]).max(axis=2) > FINDING.mark_contrast).all(axis=1)
    words &= np.array([sum(map(str.isalnum, text)) > 1 for text in seen.texts])
    if not words.any():
        return False
    apart = [
        np.abs(inside - around[:, :, None]).max(axis=3).min(axis=(0, 2))
        for inside, around in ((shown, our_around), (theirs[:, None], their_around))
    ]
    is_tight = (np.maximum(*apart) > FINDING.mark_contrast) & (np.minimum(*apart) <= 2 * FINDING.edge_step)
    # Any other ground of a whole line is a box's.
    words &= is_tight | (np.abs(shown - theirs[:, None]).max(axis=2).min() <= 2 * FINDING.edge_step)
    if words.any():
        at = int(words.argmax())
        ground = common_colour(source[window(seen.source.boxes[at], 1)])
        said = f"lies on {in_hex(theirs[at])}; the source's lies on {in_hex(ground)}"
        _charge_words(pair, seen, "ground colour", COSTS.cost_highlight, words, said, "highlight")
    return bool(words.any())


def _in_and_around(pixels: Pixels, side: Side) -> tuple[Values, Values]:
    """Colours from all over each word, as words x samples x RGB; and that above and below it, as 2 x words x RGB."""
    left, top, right, bottom = edges_of(side.boxes).T
    depth = SEEING.highlight_depth * (bottom - top).max() + FINDING.text_margin_px
    rows = np.array([top, (top + bottom) / 2, bottom - 1, top - depth, bottom + depth]).clip(0, len(pixels) - 1)
    columns = (left + _ACROSS_A_WORD * (right - 1 - left)).clip(0, pixels.shape[1] - 1)
    colours = pixels[rows[:, None].astype(np.intp), columns.astype(np.intp)].astype(float)
    return colours[:3].reshape(-1, len(left), 3).swapaxes(0, 1), np.sort(colours[3:], axis=1)[:, len(columns) // 2]


def _charge_words(
    pair: Pair,
    seen: Overlay,
    kind: str,
    lost: float,
    words: Flags,
    said: str,
    way: str = "",
    value: tuple[float, ...] = (),
) -> None:
    """Charge some words of a line. A few count for more than their length, since they stand out."""
    at, lengths = np.flatnonzero(words).tolist(), seen.source.sums.length
    if kind != "wrong text" and not words.all():
        lost *= float(lengths[words].sum() / lengths.sum()) ** COSTS.part_power
        said = f"has {quoted(joined(seen.texts[at[0] : at[-1] + 1]), 30)}, which {said}"
    fault = pair.charge(kind, lost, said, way, value)
    fault.expected, fault.actual = (Box.around(side.boxes[i] for i in at) for side in (seen.source, seen.page))


class _Judge:
    def __init__(self, pair: Pair, seen: Overlay, is_copy: Callable[[int, bool], bool]) -> None:
        self.pair, self.seen, self.is_copy = pair, seen, is_copy
        self._charge = partial(_charge_words, pair, seen)
        self.letters = np.array([sum(map(str.isalnum, text)) for text in seen.texts], float)
        self.shares = seen.source.sums.length / seen.source.sums.length.sum()
        self.noise = 1 + SEEING.word_noise * min(1.0, seen.typical / SEEING.like_font + SEEING.least_noise) / np.sqrt(
            np.maximum(self.letters, 0.1)
        )
        """How many times the line's allowance each word has on its own."""
        wider = np.log(seen.page.sums.length / seen.source.sums.length) - seen.wider
        self.is_aligned = (self.letters > 1) & (seen.worst < SEEING.no_writing) & (abs(wider) < SEEING.aligned_width)
        """Whether each word lies well enough over the source's to be judged on its own."""

    def shapes(self) -> bool:
        """Writing that nothing can read is compared as a picture. Returns whether it is other writing."""
        unlike = ramp(self.seen.typical, SEEING.other_font, SEEING.other_writing)
        if self.seen.with_icons:
            self.pair.charge("wrong icon", COSTS.cost_slip * unlike, "has other marks beside its words")
        else:
            said = "does not have the shapes of the source's writing"
            self.pair.charge("wrong text", COSTS.cost_other_text * unlike, said)
        return unlike > 0

    def wording(self, line: Line, *, read: bool) -> bool:
        """Returns whether so much differs that the words cannot be laid over each other."""
        seen, text = self.seen, self.pair.span.text if self.pair.span else ""
        head, tail = seen.lacking
        wanted = line.text[head : len(line.text) - tail]
        if seen.dropped or seen.added:
            text = joined(seen.texts)
            for words, _ in seen.dropped:
                wanted = min(
                    (
                        wanted[:at] + wanted[at + len(words) :]
                        for at in range(len(wanted))
                        if wanted.startswith(words, at)
                    ),
                    key=partial(Levenshtein.distance, text),
                    default=wanted,
                )
        said = wording.compare(wanted, text, read=read, doubts=[at - head for at in line.doubts])
        edits = _disputes(wanted, seen.texts, read=read)
        respelt = edits[0] > 0
        recased, repunctuated = (edits[1:] > 0) & ~respelt
        if is_right_to_left(text):
            is_wrong = bool(said.problem) and not wording.same_in_any_order(wanted, text)
            respelt, recased, repunctuated = (np.full(len(seen.texts), flag) for flag in (is_wrong, False, False))
        is_alike = seen.typical <= SEEING.same_font
        differs = seen.worst > min(SEEING.same_letter + SEEING.font_noise * seen.typical, SEEING.other_letter)
        if read or line.fills_gap:
            is_believed = said.problem is not None and (
                not is_alike or seen.worst[respelt].max(initial=0) > SEEING.same_digit
            )
            # OCR leaves out the letters that it cannot produce, or reads them as others.
            differs &= is_alike | np.array([not any(map(is_unreadable, word)) for word in seen.texts])
            is_plain = (seen.worst > SEEING.other_letter) & (seen.typical <= SEEING.plain_font)
            respelt &= (differs & (is_alike | is_plain | (edits[0] > 1))) | is_believed
        recased &= differs | (recased.mean() > 1 / 2 and not is_alike)
        wrong = respelt | recased | (repunctuated & differs & is_alike)
        if read and seen.typical <= SEEING.same_font / 2:
            wrong |= seen.worst > SEEING.other_letter
        if read:
            wrong = self._without_copies(wrong, edits[2] == 1)
        respelt, recased = respelt & wrong, recased & wrong
        if wrong.any():
            share = float(self.shares[wrong].sum())
            slight = not (respelt.any() or recased.any())
            lost = COSTS.cost_slip if slight else COSTS.cost_wrong_word
            lost += (
                (COSTS.cost_other_text - lost) * (share * _unrelated(said.similarity)) ** 0.5 if respelt.any() else 0
            )
            first, last = np.flatnonzero(wrong)[[0, -1]]
            ours, theirs = _around_difference(wanted, text)
            if ours == theirs:
                sentence = f"is not what the source shows at {quoted(joined(seen.texts[first : last + 1]))}"
            else:
                sentence = f"has {quoted(theirs)} where the source has {quoted(ours)}"
            self._charge("wrong text", lost, wrong, sentence, "case" if recased.any() and not respelt.any() else "")
        else:
            lost = COSTS.cost_other_text * ramp(seen.typical, SEEING.odd_font, SEEING.no_writing)
            kind = "wrong text" if seen.typical > SEEING.other_writing else "typeface"
            self.pair.charge(kind, lost, "has letters of quite other shapes than the source's", "shapes")
        return bool(self.shares[respelt | recased].sum() > SEEING.reworded_share) or seen.typical > SEEING.odd_font

    def whole_words(self) -> None:
        """The words within the line that only one side has."""
        seen, pair = self.seen, self.pair
        length = seen.source.sums.length.sum() + sum(max(box[2:]) for _, box in seen.dropped)
        for text, box in seen.dropped:
            lost = COSTS.cost_wrong_word + (COSTS.cost_other_text - COSTS.cost_wrong_word) * max(box[2:]) / length
            pair.charge("wrong text", lost, f"lacks {quoted(text)}").expected = box
        if seen.added:
            texts, boxes, places = zip(*seen.added, strict=True)
            surplus = sum(max(box[2:]) for box in boxes)
            lost = COSTS.cost_wrong_word + (COSTS.cost_other_text - COSTS.cost_wrong_word) * surplus / (
                surplus + length
            )
            fault = pair.charge("wrong text", lost, f"has {quoted(joined(list(texts)))}, which the source's lacks")
            fault.expected, fault.actual = (
                Box.around(seen.source.boxes[places[0] - 1 : places[-1] + 1]),
                Box.around(boxes),
            )

    def legibility(self) -> None:
        """Text that is too small or too faint to read, where the source's is not, is partly missing."""

        def legible(side: Side, scale: float) -> float:
            height = scale * min(Box.around(self.seen.source.boxes)[2:])
            return min(1.0, height / SEEING.legible_px) ** 2 * min(
                1.0, float(side.strongest.max()) / SEEING.legible_contrast
            )

        scale = math.exp(min(0, max(self.seen.taller, self.seen.wider)))
        lost = 1 - legible(self.seen.page, scale) / legible(self.seen.source, 1)
        self.pair.charge(
            "illegible text", ramp(lost, SEEING.softness, 1 - SEEING.softness / 2), "is too small or too faint to read"
        )

    def colour_and_weight(self, rendering: Rendering, has_other_ink: bool) -> None:
        """More ink is a darker colour as far as the strongest ink agrees, and bolder strokes beyond that."""
        seen = self.seen
        source, page = seen.source, seen.page
        inks = _excused(_heavier(seen, page.sums.ink / source.sums.ink), rendering.heavier) * (not has_other_ink)
        peaks = _excused(np.log(page.strongest / source.strongest), rendering.sharper)
        agreed = np.minimum(np.maximum(peaks, np.minimum(inks, 0)), np.maximum(inks, 0))
        doubt = SEEING.softness * self.noise
        stronger = agreed + np.sign(peaks - agreed) * np.maximum(np.abs(peaks - agreed) - doubt, 0)
        ours, theirs = _colours(source, page.strongest / np.exp(stronger)), _colours(page, page.strongest)
        # JPEG mixes the hue of thin strokes with their ground's.
        blended = SEEING.hue_noise * np.linalg.norm((to_lab(theirs) - to_lab(page.ground))[:, 1:], axis=1)
        words, apart = self._beyond(np.maximum(colour_difference(ours, theirs) - blended, 0), SEEING.same_ink)
        if words.any():
            at = int(np.argmax(self.shares * words))
            shown = _colours(source, np.maximum(source.strongest, page.strongest / np.exp(stronger)))[at]
            said = f"is about {in_hex(theirs[at])}; the source's is about {in_hex(shown)}"
            lost = COSTS.cost_text_colour * severity(apart, SEEING.same_ink, COSTS.half_ink)
            self._charge("text colour", lost, words, said, value=tuple(to_lab([ours[at], theirs[at]]).ravel()))
        has_other_ground = np.abs(source.ground - page.ground).max() > FINDING.mark_contrast
        free = SEEING.same_weight + SEEING.font_weight_noise * min(seen.typical, SEEING.other_font)
        words, bolder = self._beyond(inks - agreed * np.where(words | has_other_ground, 1, 1 / 2), free)
        if words.any() and not has_other_ink:
            way = "bold" if bolder > 0 else "light"
            self._charge(
                "text weight",
                COSTS.cost_weight * severity(bolder, free, COSTS.half_weight),
                words,
                f"is too {way}",
                way,
                (bolder,),
            )

    def size(self, is_reworded: bool) -> None:
        """Type is larger only if its letters are both wider and taller."""
        seen = self.seen
        larger = _larger(seen)
        if is_reworded and self.pair.source and self.pair.page and seen.drops[0] == seen.drops[-1]:
            larger = min(larger, math.log(min(self.pair.page.box[2:]) / min(self.pair.source.box[2:])), key=abs)
        free = SEEING.same_size * (1 + SEEING.word_noise / max(1.0, self.letters.sum())) * (1 + 2 * is_reworded)
        free += SEEING.font_size_noise * max(0.0, min(seen.typical, SEEING.other_font) - SEEING.same_font)
        free = max(free, 1 / min(Box.around(seen.source.boxes)[2:]))
        words = np.ones(len(seen.texts), bool)
        if not is_reworded:
            wider, taller = (
                np.log(seen.page.sums.length / seen.source.sums.length),
                np.log(seen.page.sums.spread / seen.source.sums.spread),
            )
            errors = np.where(wider * taller > 0, np.sign(wider) * np.minimum(abs(wider), abs(taller)), 0)
            if abs(larger) <= free:
                words, larger = self._beyond(errors, 2 * free)
            # One large word makes its whole line look a little larger.
            elif abs(np.median(errors)) <= free / 2 and (some := self._beyond(errors, 2 * free))[0].any():
                words, larger = some
        if words.any():
            way = "large" if larger > 0 else "small"
            lost = COSTS.cost_size * severity(larger, free, COSTS.half_type_size)
            self._charge("text size", lost, words, f"is {abs(math.expm1(larger)):.0%} too {way}", way, (100 * larger,))

    def style(self, is_reworded: bool, is_italic: bool, pictures: tuple[Pixels, Pixels]) -> bool:
        """Slant, underlines and strikes. Returns whether a strike adds to the ink of one side."""
        ours, theirs = self.seen.source.sums, self.seen.page.sums
        leans = np.log(ours.leaning / ours.upright), np.log(theirs.leaning / theirs.upright)
        # Fonts differ in how straight their stems stand, so the one that leans more must really lean.
        leaning = (leans[1] - leans[0]) * (np.maximum(*leans) > -SEEING.same_slant / 2)
        slant = SEEING.same_slant
        if is_italic and np.median(leans[0]) < -SEEING.same_slant / 2:
            leaning, slant = leans[1] - leans[0], SEEING.known_slant
        leaning = np.maximum(leaning, 0) if is_italic else leaning
        underlines, strikes = (
            _only_one(ours.underline / ours.length, theirs.underline / theirs.length),
            _only_one(ours.strike / ours.length, theirs.strike / theirs.length),
        )
        for errors, free, cost, adjective in (
            (leaning * (not is_reworded), slant, COSTS.cost_slant, "italic"),
            (underlines * ("_" not in "".join(self.seen.texts)), SEEING.same_line, COSTS.cost_underline, "underlined"),
            (strikes, SEEING.same_strike, COSTS.cost_strike, "struck out"),
        ):
            words, more = self._beyond(errors, free)
            words &= (errors * more > 0) | (self.letters <= MATCHING.short_letters)
            if words.any() and (adjective != "underlined" or self._is_underlined_once(words, int(more > 0), pictures)):
                said = f"is {adjective}; the source's is not" if more > 0 else f"is not {adjective}, as the source's is"
                self._charge("text style", cost, words, said, said)
        return bool(words.any())

    def _is_underlined_once(self, words: Flags, side: int, pictures: tuple[Pixels, Pixels]) -> bool:
        """Whether a second look too finds an underline on just that `side`: 0 for the source, and 1 for the page.

        The side of a tight box may pass for an underline, and a low underline for none.
        """
        at = np.flatnonzero(words).tolist()
        boxes = [Box.around(each.boxes[i] for i in at) for each in (self.seen.source, self.seen.page)]
        if self.seen.drops[at[0]] != self.seen.drops[at[-1]] or boxes[0].height > boxes[0].width:
            return True
        has_one = is_underlined(pictures[side], boxes[side], LETTERING.underline_from, alone=bool(words.all()))
        return has_one and not is_underlined(pictures[1 - side], boxes[1 - side], 1, alone=True)

    def typeface(self) -> None:
        """What is left when nothing else explains why the letters differ."""
        seen = self.seen
        slack = 1 + SEEING.word_noise / max(1.0, self.letters.sum())
        wider = seen.wider - _larger(seen)
        small = max(1.0, SEEING.small_type_px / max(1.0, min(Box.around(seen.source.boxes)[2:])))
        by_shape = COSTS.cost_typeface * severity(seen.typical, SEEING.like_font * slack * small, COSTS.half_typeface)
        by_width = COSTS.cost_width * severity(wider, SEEING.like_width * slack, COSTS.half_width)
        if by_shape and seen.may_be_copy and self.is_copy(int(self.letters.argmax()), False):
            by_shape = 0
        said = "is in another typeface"
        if not by_shape and not by_width and seen.typical <= SEEING.same_font and seen.drops[0] == seen.drops[-1]:
            words = (seen.worst > SEEING.other_font) & (self.letters > SEEING.icon_letters) & self.is_aligned
            words &= np.array([text.rstrip(".,").isalnum() for text in seen.texts])
            if (words := self._without_copies(words, np.zeros_like(words))).any():
                self._charge("typeface", COSTS.cost_typeface / 2, words, said, "typeface")
        if by_width > by_shape:
            way = "wide" if wider > 0 else "narrow"
            said = f"is set {abs(math.expm1(seen.wider)):.0%} too {way}, by its typeface or spacing"
        # Two fonts of one size and weight may differ a little in how large and how dark their letters are.
        slight = {"text size": 100 * SEEING.font_size_share, "text weight": SEEING.font_weight_share}
        effects = [
            fault
            for fault, _ in self.pair.charges
            if by_shape and fault.kind in slight and abs(fault.value[0]) <= slight[fault.kind]
        ]
        said = ", and ".join([said, *(fault.said for fault in effects)])
        typeface = self.pair.charge("typeface", max(by_shape, by_width), said, "typeface")
        for fault, _ in self.pair.charges:
            if fault in effects:
                fault.cause = typeface
            elif by_shape and fault.kind == "text weight":
                fault.said += ", and in another typeface"

    def _beyond(self, errors: Values, free: float) -> tuple[Flags, float]:
        """The words whose error is plain, and its mean. If most of the line errs one way, that is all of it."""
        order = np.argsort(errors, kind="stable")
        middle = float(errors[order][np.searchsorted(np.cumsum(self.shares[order]), 0.5)])
        if abs(middle) > free * (1 + SEEING.word_noise / max(1.0, self.letters.sum())):
            return np.ones(len(errors), bool), middle
        words = (np.abs(errors) > free * self.noise) & self.is_aligned
        if not words.any() or not (words := self._without_copies(words, np.zeros_like(words))).any():
            return words, 0.0
        words &= errors * errors[np.argmax(np.abs(errors) * words * self.shares)] > 0
        return words, float(errors[words].mean())

    def _without_copies(self, words: Flags, slightly: Flags) -> Flags:
        """Leave out the words that the source shows. Those that may differ only `slightly` must be shown exactly."""
        return np.array([flag and not self.is_copy(at, bool(slightly[at])) for at, flag in enumerate(words.tolist())])


def _unrelated(similarity: float) -> float:
    """0 for the same text, and 1 for one that is no more alike than chance makes it."""
    return ramp(1 - similarity, 0, 1 - MATCHING.unrelated_similarity)


def _only_one(ours: Values, theirs: Values) -> Values:
    """How much more of each word a line runs along on the page. Descenders break it, so a trace will do."""
    more: Values = (theirs - ours) * (np.minimum(ours, theirs) < SEEING.same_line / 2)
    return more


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


def _disputes(line: str, words: Sequence[str], *, read: bool) -> NDArray[np.intp]:
    """By how many edits each word differs from the line: in its letters, in their case, and with its signs."""
    disputes = np.zeros((3, len(words)), np.intp)

    def mark(row: int, ours: str, theirs: list[str]) -> None:
        ends = np.cumsum([len(word) for word in theirs])
        for edit in Levenshtein.editops(ours, "".join(theirs)):
            disputes[row, min(int(np.searchsorted(ends, edit.dest_pos, "right")), len(words) - 1)] += 1

    def spelling(text: str) -> str:
        return blurred(key_of(text).letters) if read else key_of(text).letters

    if "".join(line.split()) != "".join(words):
        if read:
            words = ["".join(letter for letter in word if not is_unreadable(letter)) or word for word in words]
        mark(0, spelling(line), [spelling(word) for word in words])
        mark(1, _cases(line), [_cases(word) for word in words])
        mark(2, folded(line), [folded(word) for word in words])
    return disputes


def _cases(text: str) -> str:
    """The letters whose case shows in their shape."""
    plain = unicodedata.normalize("NFKD", text)
    return "".join(
        letter for letter in plain if letter.swapcase() != letter and letter.lower() not in _SAME_IN_BOTH_CASES
    )


def _around_difference(line: str, text: str) -> tuple[str, str]:
    """Both texts, without the words that they share at either end. One is kept if either would be empty."""
    ours, theirs = line.split(), text.split()
    if "".join(ours) == "".join(theirs):
        return line, line
    for end in (0, -1):
        while len(ours) > 1 < len(theirs) and ours[end] == theirs[end]:
            del ours[end], theirs[end]
    return " ".join(ours), " ".join(theirs)
