"""Measures how a row of text looks, from pixels alone and in the same way on a source and on a page."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vhsite.primitives.captures import Pixels
from vhsite.primitives.lines import as_row
from vhsite.primitives.pixels import common_colour, distance, extent, window
from vhsite.source.elements import Values
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, LETTERING

Plane = NDArray[np.float32]
_MARGIN = LETTERING.lettering_margin_px
_MEAN_OF_CHANNELS = np.full((1, 3), 1 / 3, np.float32)
_LIGHTNESS = np.array([0.299, 0.587, 0.114])


class Sums(NamedTuple):
    """Sums over the ink of each of some stretches of a row. Sums of several stretches may be added."""

    length: Values
    ink: Values
    depth: Values
    """Ink times its y."""
    depth_squared: Values
    stems: Values
    """The square of the ink's slope along the row."""
    leaning: Values
    """That slope times the one down the row."""
    underline: Values
    strike: Values
    red: Values
    """The difference from the ground in this channel."""
    green: Values
    blue: Values

    @property
    def slant(self) -> Values:
        """How far the strokes lean to the right for each pixel of height. Shearing a text adds just its shear."""
        return self.leaning / self.stems

    @property
    def middle(self) -> Values:
        return self.depth / self.ink

    @property
    def spread(self) -> Values:
        """The standard deviation of the ink's y, which grows with the size of the type."""
        return np.sqrt(np.maximum(self.depth_squared / self.ink - self.middle**2, 0.1))


@dataclass(frozen=True, eq=False)
class Lettering:
    """A row of text. A column of text is turned into a row."""

    left: int
    top: int
    """Where `ink` begins in the picture."""
    height: float
    ink: Plane
    """How far each pixel is from the ground, with any underline taken out."""
    ground: Values
    peaks: Plane
    """The strongest ink of each column."""
    running: Values
    """The running totals of `Sums` along the row."""

    def sums(self, starts: Values, stops: Values) -> Sums:
        """Of the stretches between these columns of the picture."""
        first, last = self._columns(starts, stops)
        return Sums(*(self.running[:, last] - self.running[:, first] + 1e-6))

    def strongest(self, starts: Values, stops: Values) -> Values:
        """The strongest ink in each stretch."""
        bounds = np.column_stack(self._columns(starts, stops)).ravel()
        return np.asarray(np.maximum.reduceat(np.append(self.peaks, 0), bounds)[::2] + 1e-6, float)

    @cached_property
    def gaps(self) -> tuple[Values, Values]:
        """Where each blank between two marks starts and stops, as columns of the picture."""
        nearby = cv2.dilate(self.peaks[None], np.ones((1, 2 * round(self.height) + 1), np.uint8))[0]
        inked = np.flatnonzero(self.peaks > np.maximum(LETTERING.blank_share * nearby, 2 * FINDING.edge_step))
        before = np.flatnonzero(np.diff(inked) > 1)
        return (self.left + 1 + inked[before]).astype(float), (self.left + inked[before + 1]).astype(float)

    def ink_between(self, left: float, right: float, level: Box) -> Box | None:
        """The box of the marks between two columns that are `level` with a box, unlike the tips of another line."""
        start, stop = max(0, round(left) - self.left), max(0, round(right) - self.left)
        ink, body = self.ink[:, start:stop], window(level._replace(y=level.y - self.top))[0]
        beside = self.peaks[max(0, start - round(self.height)) : stop + round(self.height)].max(initial=0)
        strongest = ink[body].max(initial=0)
        if strongest < max(2 * FINDING.edge_step, min(2 * FINDING.mark_contrast, LETTERING.blank_share * beside)):
            return None
        _, marks = cv2.connectedComponents((ink > LETTERING.blank_share * strongest).view(np.uint8))
        return extent(np.isin(marks, np.setdiff1d(marks[body], [0])), self.left + start, self.top)

    def has_tips(self) -> bool:
        """Whether an almost blank row parts some of the ink from the rest, as it does the tips of another line."""
        rows = self.ink.sum(axis=1)
        around = np.minimum(np.maximum.accumulate(rows), np.maximum.accumulate(rows[::-1])[::-1])
        return bool(((rows < LETTERING.blank_share * around) & (around > LETTERING.tips_share * rows.max())).any())

    def _columns(self, starts: Values, stops: Values) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        width = len(self.peaks)
        first = np.minimum(np.maximum(starts - self.left - 1, 0), width - 1).astype(np.intp)
        return first, np.minimum(np.maximum(stops - self.left + 1, first + 1), width).astype(np.intp)


def lettering_in(pixels: Pixels, box: Box, *, vertical: bool = False) -> Lettering:
    """Measure the text whose ink fills a box."""
    box = as_row(box, vertical)
    below = max(2.0, FINDING.underline_depth * box.height)
    rows, columns = window(Box(box.x - _MARGIN, box.y - 2, box.width + 2 * _MARGIN, box.height + 2 + below))
    band = (pixels.swapaxes(0, 1) if vertical else pixels)[rows]
    is_there = min(band[:, columns].shape) >= 3
    patch = band[:, columns].copy() if is_there else np.zeros((3, 3, 3), np.uint8)
    first, last = max(0, round(box.y) - 1 - rows.start), min(len(patch), round(box.bottom) + 1 - rows.start)
    if is_there:
        _erase_passing(patch, band, columns, slice(first + 2, max(0, last - 2)), round(box.height))
    ground, signed = _without_ground(patch, min(last, len(patch) - 1), box.height)
    ink = np.asarray(cv2.transform(np.abs(signed), _MEAN_OF_CHANNELS), np.float32)
    strongest = max(float(ink[first:last].max(initial=0)), 1.0)
    lines = _straight_lines(ink, box.height, strongest)
    depths = np.arange(len(ink), dtype=np.float32)
    under = depths >= box.y - rows.start + LETTERING.underline_from * box.height
    through = ~under & (depths >= box.y - rows.start + LETTERING.strike_from * box.height)
    decorations = [lines[zone].max(axis=0, initial=0) for zone in (under, through)]
    kept = (depths >= first) & (depths < last)
    if (underlined := under & (lines.mean(axis=1) > LETTERING.underlined_share)).any():
        ink[underlined.argmax() :, cv2.dilate(decorations[0][None], np.ones((1, 2 * _MARGIN + 1), np.uint8))[0] > 0] = 0
    ink[~kept] = 0
    soft = cv2.GaussianBlur(ink, (0, 0), LETTERING.soft_px)
    across, down = cv2.Sobel(soft, -1, 1, 0, ksize=1), cv2.Sobel(soft, -1, 0, 1, ksize=1)
    depths += rows.start + 0.5
    ones = np.ones_like(depths)
    columnwise = [
        np.ones(ink.shape[1]),
        *(np.array([ones, depths, depths.astype(float) ** 2]) @ ink),
        ones @ (across * across),
        ones @ (across * down),
        *decorations,
        *np.einsum("yx,yxc->cx", (ink > 0).astype(np.float32), signed),
    ]
    running = np.zeros((len(columnwise), ink.shape[1] + 1))
    np.cumsum(columnwise, axis=1, out=running[:, 1:])
    return Lettering(columns.start, rows.start, box.height, ink, ground, ink.max(axis=0), running)


def mismatch(source: Lettering, page: Lettering, ours: Values, theirs: Values) -> Plane:
    """Lay a row of the source over one of the page, and give how unlike they are at each column of the page's.

    `ours` and `theirs` are columns that correspond, such as the ends of words. 0 is the same shapes, and 1 is nothing
    in common. Colour, size and softness are evened out, and each letter may slide a little.
    """
    whole = [side.sums(ends[:1], ends[-1:]) for side, ends in ((source, ours), (page, theirs))]
    scale = min(1.0, LETTERING.overlay_spread_px / min(float(sums.spread[0]) for sums in whole))
    unit = scale * min(float(sums.spread[0]) for sums in whole)
    steps = np.arange(-round(3 * unit), round(3 * unit) + 1) / unit
    pace = float(whole[1].spread[0]) / unit
    along = np.arange(page.left, page.left + page.ink.shape[1], pace) + 0.5
    there, here = (np.concatenate([ends[:1] - _MARGIN, ends, ends[-1:] + _MARGIN]) for ends in (theirs, ours))
    mapped = np.interp(along, there, here)
    views = []
    for side, sums, columns in zip((source, page), whole, (mapped, along), strict=True):
        spread = float(sums.spread[0])
        soft = cv2.GaussianBlur(side.ink, (0, 0), LETTERING.overlay_blur_px * spread / unit)
        x, y = np.empty((2, len(steps), len(along)), np.float32)
        x[:], y[:] = columns - 0.5 - side.left, (sums.middle + steps * spread - 0.5 - side.top)[:, None]
        views.append(cv2.remap(soft, x, y, cv2.INTER_LINEAR))
    slide, span = max(1, round(LETTERING.slide_spreads * unit)), 2 * round(LETTERING.letter_spreads * unit / 2) + 1
    # Any two texts are alike in being darkest at their middle, so only what differs along the row counts.
    one, other = (view - cv2.blur(view, (3 * span, 1)) * LETTERING.band_share for view in views)
    one = cv2.copyMakeBorder(one, 0, 0, slide, slide, cv2.BORDER_CONSTANT)
    slides = [slice(at, at + len(along)) for at in range(2 * slide + 1)]
    energy = np.einsum("yx,yx->x", one, one)
    products = [
        *(np.einsum("yx,yx->x", one[:, at], other) for at in slides),
        *(energy[at] for at in slides),
        np.einsum("yx,yx->x", other, other),
    ]
    summed = cv2.blur(np.array(products), (span, 1))
    shared, ours_energy, theirs_energy = summed[: len(slides)], summed[len(slides) : -1], summed[-1:]
    floors = [LETTERING.quiet_share * float(each.mean()) + 1e-3 for each in (ours_energy, theirs_energy)]
    alike = (shared + (floors[0] * floors[1]) ** 0.5) / np.sqrt((ours_energy + floors[0]) * (theirs_energy + floors[1]))
    return np.interp(np.arange(page.ink.shape[1]), along - 0.5 - page.left, 1 - _peaks(alike)).astype(np.float32)


def is_underlined(pixels: Pixels, box: Box, depth: float, *, alone: bool) -> bool:
    """Whether a line runs along some words, from this share of their height down to a little below them.

    If they stand `alone`, it must end where they do.
    """
    reach = round(LETTERING.passing_heights * box.height)
    rows, columns = window(
        box._replace(y=box.y + depth * box.height, height=(1 - depth + FINDING.underline_depth) * box.height + 1)
    )
    wide = pixels[rows, max(0, columns.start - reach) : columns.stop + reach]
    if not (words := pixels[window(box, 1)]).size or not wide.size:
        return False
    ground = common_colour(words)
    inked = distance(wide, ground) > LETTERING.blank_share * distance(words, ground).max()
    before, under, after = np.split(inked, np.array([0, columns.stop - columns.start]) + min(reach, columns.start), 1)
    passes = before.all(axis=1) & (before.shape[1] == reach) | after.all(axis=1) & (after.shape[1] == reach)
    return bool(((under.sum(axis=1) >= LETTERING.under_share * under.shape[1]) & ~(passes & alone)).any())


def lean_of(pixels: Pixels, word: Box) -> float:
    """How far the stems of some words lean: the shear that stands them up best, of those that italics may have."""
    patch = pixels[window(word, 1)]
    if not patch.size:
        return 0.0
    grey = cv2.resize(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY), None, fx=3, fy=1, interpolation=cv2.INTER_CUBIC)
    edges = cv2.Sobel(cv2.GaussianBlur(grey.astype(np.float32), (0, 1), 3 * LETTERING.soft_px / 2), -1, 1, 0, ksize=1)

    def straightness(lean: float) -> float:
        shear = np.array([[1, 3 * lean, -3 * lean * len(edges) / 2], [0, 1, 0]])
        return float((cv2.warpAffine(edges, shear, edges.shape[::-1]).sum(axis=0) ** 2).sum())

    return float(max(np.linspace(0, LETTERING.most_lean, LETTERING.leans_tried), key=straightness))


def shadow_of(pixels: Pixels, word: Box, ground: Values) -> float:
    """How much further from the ground the picture is just beside a word's strokes than well away from them."""
    near, far = LETTERING.shadow_from_px, LETTERING.shadow_to_px
    patch = pixels[window(word, 2 * far + 2)]
    if not patch.size:
        return 0.0
    apart = np.abs(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY) - np.float32(ground @ _LIGHTNESS))
    away = cv2.distanceTransform((apart <= LETTERING.stroke_ink * apart.max()).view(np.uint8), cv2.DIST_L2, 3)
    rings = np.sort(apart[(away > near) & (away <= far)]), np.sort(apart[away > 2 * far])
    beside, beyond = (float(ring[int(LETTERING.shadow_rank * len(ring))]) if len(ring) else 0.0 for ring in rings)
    return max(0.0, beside - 2 * beyond)


def _peaks(values: Plane) -> Plane:
    """The greatest value of each column, on a parabola through the rows around it: a slide may be part of a pixel."""
    at, columns = np.minimum(np.maximum(values.argmax(axis=0), 1), len(values) - 2), np.arange(values.shape[1])
    before, middle, after = values[at - 1, columns], values[at, columns], values[at + 1, columns]
    bend, slope = np.maximum(2 * middle - before - after, 1e-6), np.abs(after - before) / 2
    step = np.minimum(slope / bend, 1)
    peaks: Plane = np.maximum(values.max(axis=0), middle + slope * step - bend * step**2 / 2)
    return peaks


def _erase_passing(patch: Pixels, band: Pixels, columns: slice, body: slice, reach: int) -> None:
    """Erase the rows above and below a text that differ well past an end: a rule, or the outside of its box."""
    # The next word may begin in the margin, so each end is taken where it is most like the row above the text.
    middle = min((body.start + body.stop) // 2, len(patch) - 1)
    apart = distance(
        patch[middle], np.sort(patch[max(0, min(body.start - 2, middle))], axis=0)[patch.shape[1] // 2]
    ) // (2 * FINDING.edge_step)
    near = [columns.start + apart[:_MARGIN].argmin(), columns.start + len(apart) - 1 - apart[::-1][:_MARGIN].argmin()]
    far = [max(0, near[0] - reach), min(band.shape[1] - 1, near[1] + reach)]
    ends = band[:, near + far].astype(np.int16)
    own = ends[middle, :2]
    differs = np.abs(ends - own[[0, 1, 0, 1]]).max(axis=2) > FINDING.mark_contrast
    passing = (differs[:, :2] & differs[:, 2:]).any(axis=1) | differs[:, :2].all(axis=1)
    passing[body] = False
    patch[passing] = own[int(differs[:, 1].sum() < differs[:, 0].sum())]


def _without_ground(patch: Pixels, below: int, height: float) -> tuple[Values, Plane]:
    """The ground's colour, and each pixel's difference from it. An uneven ground is followed under the strokes."""
    rim = np.concatenate(
        [patch[0], patch[below], patch[2:below:3, ::2].reshape(-1, 3)[: patch.shape[1]], patch[:, 0], patch[:, -1]]
    )
    ground = np.sort(rim, axis=0)[len(rim) // 2].astype(np.float32)
    signed = cv2.subtract(patch, np.array([*ground, 0.0]), dtype=cv2.CV_32F)
    off = np.minimum(*(cv2.transform(np.abs(signed[row : row + 1]), _MEAN_OF_CHANNELS) for row in (0, below)))
    if (off > 2 * FINDING.edge_step).mean() > LETTERING.uneven_share:
        stroke = np.ones((round(LETTERING.stroke_share * height) | 3,) * 2, np.uint8)
        closed, opened = (cv2.morphologyEx(patch, way, stroke) for way in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
        behind = min(closed, opened, key=lambda even: float(np.abs(cv2.mean(even[:below])[:3] - ground).sum()))
        signed = cv2.subtract(patch, behind, dtype=cv2.CV_32F)
    return ground.astype(float), np.asarray(signed, np.float32)


def _straight_lines(ink: Plane, height: float, strongest: float) -> Plane:
    """1 on thin level lines that are longer than any letter, and 0 elsewhere."""
    length = np.ones((1, round(LETTERING.line_heights * height) | 1), np.uint8)
    long = cv2.morphologyEx(ink, cv2.MORPH_OPEN, length, borderValue=(0,))
    # The serifs and bowls of small letters also run together, but no more strongly than the rows beside them.
    step = max(3, round(LETTERING.line_reach * height))
    along = cv2.copyMakeBorder(cv2.blur(ink, length.shape[::-1]), step, step, 0, 0, cv2.BORDER_CONSTANT)
    beside = cv2.max(along[: -2 * step], along[2 * step :])
    return ((long > LETTERING.line_share * strongest) & (long - beside > LETTERING.line_excess * strongest)).astype(
        np.float32
    )
