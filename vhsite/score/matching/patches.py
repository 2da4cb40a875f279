"""Lays a patch of one picture over another, and says whether an eye would see a difference."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from vhsite.primitives.captures import Pixels
from vhsite.primitives.differences import regions_of
from vhsite.primitives.pixels import Mask, window
from vhsite.source.elements import largest_channel
from vhsite.store.base import Box
from vhsite.thresholds.comparison import FINDING, MATCHING, SEEING

_AROUND = np.ones((2 * SEEING.contrast_reach_px + 1,) * 2, np.uint8)
_BESIDE = np.ones((1, 3), np.uint8)
_NEXT = np.ones((3, 3), np.uint8)
_BLUR_REACH = 3
_SLIDE = round(SEEING.same_place_px)
_TILE = 256
_BAND = 64
"""A large patch is compared a band of rows at a time, since its first band usually settles the matter."""


def moved(box: Box, across: float, down: float) -> Box:
    return Box(box.x + across, box.y + down, box.width, box.height)


def size_gap(box: Box, other: Box) -> float:
    """The larger of the differences in width and in height."""
    return max(abs(box.width - other.width), abs(box.height - other.height))


def copy_near(box: Box, pixels: Pixels, other: Pixels, expected: Box, *, exactly: bool = False) -> Box | None:
    """The place near the expected one where the other picture looks the same as this one's box, if there is one."""
    ours, theirs = (
        pixels[window(box, 1)],
        other[window(moved(box, round(expected.x - box.x), round(expected.y - box.y)), 1)],
    )
    if ours.size and ours.shape == theirs.shape and cv2.norm(ours, theirs, cv2.NORM_INF) <= FINDING.edge_step:
        return expected
    place = best_place(box, pixels, other, expected, alike=True)
    return place if place and looks_same(pixels, box, other, place, exactly=exactly) else None


def best_place(box: Box, pixels: Pixels, other: Pixels, expected: Box, *, alike: bool, far: bool = False) -> Box | None:
    """The place near the expected one where the other picture is most like the middle of a box.

    It must be roughly `alike` there in its greys. If it need not be, only their edges are compared.
    """
    width, height = (min(side, MATCHING.sample_px) for side in box[2:])
    rows, columns = window(Box(box.x + (box.width - width) // 2, box.y + (box.height - height) // 2, width, height), 2)
    sample, reach = pixels[rows, columns], MATCHING.far_search_px if far else MATCHING.search_px
    y, x = rows.start + round(expected.y - box.y), columns.start + round(expected.x - box.x)
    top, left = max(0, y - reach), max(0, x - reach)
    around = other[top : max(0, y + len(sample) + reach), left : max(0, x + sample.shape[1] + reach)]
    if not sample.size or around.shape[0] < sample.shape[0] or around.shape[1] < sample.shape[1]:
        return None
    scene, wanted = (cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY) if alike else _edges(patch) for patch in (around, sample))
    if (errors := _errors(scene, wanted, MATCHING.rough_share if alike else None)) is None:
        return None
    # Along a rule every place is as good, so the expected one wins a tie.
    away = np.abs(np.arange(top - y, top - y + len(errors)))[:, None] + np.abs(
        np.arange(left - x, left - x + errors.shape[1])
    )
    down, across = divmod(int(np.argmin(errors * (1 + MATCHING.place_pull * away))), errors.shape[1])
    return moved(box, left + across - columns.start, top + down - rows.start)


def copy_along(box: Box, pixels: Pixels, other: Pixels, strip: Box, near: float, *, exactly: bool) -> Box | None:
    """Where a strip of the other picture shows what a box does, to a part of a pixel and best `near` an x.

    Unless it must be there `exactly`, each letter may lie half a pixel off, as it does where a word has moved.
    """
    # The blanks at its ends are looked for too, lest a word be found within another.
    rows, columns = window(box, 1)[0], window(box, 2)[1]
    around = window(
        Box.around([strip, strip._replace(y=strip.y + (strip.height - box.height) / 2, height=box.height)]),
        _BLUR_REACH + 1,
    )
    sample, scene = pixels[rows, columns], other[around]
    if not sample.size or len(scene) < len(sample) or scene.shape[1] < sample.shape[1] + 2:
        return None
    greys = (cv2.blur(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (3, 1)) for each in (scene, sample))
    if (errors := _errors(next(greys), next(greys), MATCHING.copy_share)) is None:
        return None
    first = around[1].start - columns.start
    away = np.abs(box.x + first + np.arange(1, errors.shape[1] - 1) - near)
    y, x = divmod(int(np.argmin(errors[:, 1:-1] * (1 + MATCHING.place_pull * away))), len(away))
    before, least, after = errors[y, x : x + 3].tolist()
    part = min(max((before - after) / 2 / max(before + after - 2 * least, 1e-6), -1 / 2), 1 / 2)
    across, down = first + x + 1, around[0].start - rows.start + y
    size = [side + 2 * _BLUR_REACH for side in sample.shape[1::-1]]
    middle = columns.start + (sample.shape[1] - 1) / 2, rows.start + (len(sample) - 1) / 2
    ours = cv2.getRectSubPix(pixels, size, (middle[0] - part, middle[1]))
    theirs = cv2.getRectSubPix(other, size, (middle[0] + across, middle[1] + down))
    inner = slice(_BLUR_REACH, -_BLUR_REACH), slice(_BLUR_REACH + 2, -_BLUR_REACH - 2)
    differs, _, is_tinted = _compared(ours, theirs, inner, SEEING.word_edge_share, exactly=exactly)
    return None if is_tinted or differs.any() else moved(box, across + part, down)


class Residue(NamedTuple):
    place: Box
    """Where the other picture's words lie."""
    worst: float = 1.0
    whole: float = 1.0
    """What is left of the worst letter and of all, as shares of their ink."""


def residue_of(pixels: Pixels, box: Box, other: Pixels, place: Box) -> Residue:
    """What is left of some words when the other picture's, near a place, are taken off them letter by letter.

    Each letter may slide, as hinting makes it, and the other picture may be the sharper one. Hinting changes high
    letters less, so what is left of those counts for more.
    """
    is_line = box.height <= MATCHING.detail_px and box.width <= pixels.shape[1]
    if not (found := best_place(box, pixels, other, place, alike=True) if is_line else None):
        return Residue(place)
    ours = _cut(pixels, box)[_BLUR_REACH:-_BLUR_REACH, _BLUR_REACH + _SLIDE : -_BLUR_REACH - _SLIDE].astype(np.float32)
    letter = max(FINDING.border_px, round(SEEING.letter_share * box.height)) | 1
    fits = _fits(ours, other, found, letter)
    first, theirs = next(fits)
    ground = np.sort(np.concatenate([ours[0], ours[-1]]), axis=0)[ours.shape[1]]
    ink = cv2.blur(np.maximum(*(_energy(each - ground) for each in (ours, theirs)))[None], (letter, 1))[0]
    if ink.max() <= len(ours):  # Two blanks say nothing of any words.
        return Residue(found)
    scale = max(1.0, box.height / SEEING.hinted_px)
    # No part of a pixel makes up for another font.
    is_hopeless = scale**2 * first.sum() > SEEING.hopeless_residue**2 * ink.sum()
    left = first if is_hopeless else min([first, *(fit for fit, _ in fits)], key=lambda fit: float(fit.sum()))
    floor = SEEING.quiet_letter * ink.mean() + len(ours) * SEEING.same_flat**2
    worst, whole = (left / (ink + floor)).max(), left.sum() / (ink.sum() + 1)
    return Residue(found, scale * math.sqrt(worst), scale * math.sqrt(whole))


def _cut(pixels: Pixels, box: Box, across: float = 0, down: float = 0) -> Pixels:
    """A box as it is seen, moved by parts of a pixel, with room around it to blur and to slide."""
    size = round(box.width) + 2 * (1 + _BLUR_REACH + _SLIDE), round(box.height) + 2 * (1 + _BLUR_REACH)
    return _as_seen(
        cv2.getRectSubPix(pixels, size, (box.x + (box.width - 1) / 2 + across, box.y + (box.height - 1) / 2 + down))
    )


def _fits(ours: MatLike, other: Pixels, place: Box, letter: int) -> Iterator[tuple[MatLike, Pixels]]:
    """For each height and softness of a place, the least that any slide leaves of each column, and the place itself."""
    for down in (0, -0.5, 0.5):
        sharp = [_cut(other, place, across, down) for across in (0, 0.5)]
        for phases in (sharp, (cv2.GaussianBlur(each, (0, 0), SEEING.resampling_blur_px) for each in sharp)):
            starts, width = range(_BLUR_REACH, _BLUR_REACH + 2 * _SLIDE + 1), ours.shape[1]
            slid = np.array([each[_BLUR_REACH:-_BLUR_REACH, at : at + width] for each in phases for at in starts])
            yield cv2.blur(_energy(slid - ours), (letter, 1)).min(axis=0), slid[_SLIDE]


def _energy(patches: MatLike) -> MatLike:
    """The sum of squares of each column."""
    energy: MatLike = np.einsum("...yxc,...yxc->...x", patches, patches)
    return energy


def _errors(scene: MatLike, wanted: MatLike, share: float | None) -> MatLike | None:
    """The mean squared difference of a patch from each place of a scene; None if all pass a share of its variance."""
    errors = cv2.matchTemplate(scene, wanted, cv2.TM_SQDIFF) / wanted.size + 1
    if share is not None and errors.min() > share * cv2.meanStdDev(wanted)[1][0, 0] ** 2 + SEEING.same_level**2:
        return None
    return errors


def spread_of(pixels: Pixels, box: Box, pad: int = 0) -> float:
    """The standard deviation of the colours in a box, in the channel that varies most. It is 0 off the picture."""
    patch = pixels[window(box, pad)]
    return float(cv2.meanStdDev(patch)[1].max()) if patch.size else 0.0


def box_around(contents: Box, pixels: Pixels) -> Box:
    """The flat area on which some elements lie, as far as it reaches from their box in each direction."""
    height, width = pixels.shape[:2]
    rows, columns = window(contents)
    along = np.linspace(0, 1, MATCHING.rays)
    across = np.minimum(columns.start + along * contents.width, width - 1).astype(np.intp)
    down = np.minimum(rows.start + along * contents.height, height - 1).astype(np.intp)
    # The median of several rays passes the small things that lie in the way of one.
    upright, level = (
        np.sort(rays, axis=1)[:, len(along) // 2] for rays in (pixels[:, across], pixels[down].swapaxes(0, 1))
    )
    start = FINDING.text_margin_px
    profiles = [
        upright[: max(0, rows.start - start)][::-1],
        upright[rows.stop + start :],
        level[: max(0, columns.start - start)][::-1],
        level[columns.stop + start :],
    ]
    reaches = []
    for profile in (each.astype(np.int16) for each in profiles):
        steps = np.flatnonzero(np.abs(profile[2:] - profile[:-2]).max(axis=1, initial=0) > FINDING.edge_step / 2)
        reaches.append(start + (int(steps[0]) + 2 if len(steps) else len(profile)))
    top, left = max(0, rows.start - reaches[0]), max(0, columns.start - reaches[2])
    return Box(left, top, min(width, columns.stop + reaches[3]) - left, min(height, rows.stop + reaches[1]) - top)


def _edges(patch: Pixels) -> Pixels:
    """Where a patch has edges, whatever its colours and however strong they are."""
    edges = largest_channel(cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)))
    return np.asarray(cv2.convertScaleAbs(edges, alpha=255 / max(int(edges.max()), FINDING.mark_contrast)), np.uint8)


def looks_same(pixels: Pixels, box: Box, other: Pixels, place: Box, pad: int = 1, *, exactly: bool = False) -> bool:
    """Whether two patches of one size differ by no more than anti-aliasing, resampling and JPEG explain.

    With `exactly`, one letter or corner for another shows. Without, they may also lie half a pixel apart.
    """
    specks = 0 if exactly else int(SEEING.speck_share * box.area)
    is_there = False
    for band in _bands(pixels, box, other, place, pad, exactly=exactly):
        is_there = True
        if band and ((specks := specks - int(band.differs.sum())) < 0 or band.is_tinted):
            return False
    return is_there


def is_unchanged(pixels: Pixels, box: Box, other: Pixels, place: Box) -> bool:
    """Whether each edge in a box has its like within a pixel in the other picture, and nothing else differs.

    This allows more for a move than `looks_same` does, and far less for a strength. So it holds only for one drawing.
    """
    (rows, columns), reach = window(box, FINDING.outline_px), FINDING.ripple_px + _BLUR_REACH
    down, across = round(place.y - box.y), round(place.x - box.x)
    # A picture's outermost pixels may be those of a window's frame.
    top, left = 1 + max(0, -down), 1 + max(0, -across)
    bottom, right = min(len(pixels), len(other) - down) - 1, min(pixels.shape[1], other.shape[1] - across) - 1
    if max(top - box.y, left - box.x, box.bottom - bottom, box.right - right) > FINDING.outline_px:
        return False
    tiles = product(
        range(max(top, rows.start), min(bottom, rows.stop), _BAND),
        range(max(left, columns.start), min(right, columns.stop), _TILE),
    )
    for y, x in tiles:
        y0, y1 = max(top, y - reach), min(bottom, min(y + _BAND, rows.stop) + reach)
        x0, x1 = max(left, x - reach), min(right, min(x + _TILE, columns.stop) + reach)
        inner = slice(y - y0, min(y + _BAND, rows.stop) - y0), slice(x - x0, min(x + _TILE, columns.stop) - x0)
        ours, theirs = pixels[y0:y1, x0:x1], other[y0 + down : y1 + down, x0 + across : x1 + across]
        if cv2.norm(ours, theirs, cv2.NORM_INF) <= SEEING.same_flat:
            continue
        if _is_far_off(ours[inner], theirs[inner]) or _changed(ours, theirs)[inner].sum() > SEEING.stray_pixels:
            return False
    return True


def _is_far_off(ours: Pixels, theirs: Pixels) -> bool:
    """A quick look: whether the colours or the contrasts of two patches differ by more than any small move explains."""
    (our_mean, our_spread), (their_mean, their_spread) = cv2.meanStdDev(ours), cv2.meanStdDev(theirs)
    spread = max(our_spread.max(), their_spread.max())
    apart = max(np.abs(our_mean - their_mean).max(), np.abs(our_spread - their_spread).max() / 2)
    return bool(apart > SEEING.same_level + SEEING.edge_share * spread)


def _changed(ours: Pixels, theirs: Pixels) -> Mask:
    """The pixels of either patch that are unlike all that the other shows within a pixel of them."""
    one, two = _as_seen(ours), _as_seen(theirs)
    beyond = [
        cv2.max(cv2.subtract(own, cv2.dilate(near, _NEXT)), cv2.subtract(cv2.erode(near, _NEXT), own))
        for own, near in ((one, two), (two, one))
    ]
    levels = np.array([SEEING.same_flat, SEEING.same_flat_hue, SEEING.same_flat_hue, 0], float)
    shares = np.array([1, SEEING.thin_hue_share, SEEING.thin_hue_share, 0], float)
    apart = largest_channel(cv2.multiply(cv2.subtract(cv2.max(*beyond), levels), shares))
    contrast = largest_channel(cv2.morphologyEx(_mean(one, two), cv2.MORPH_GRADIENT, _NEXT, iterations=_BLUR_REACH))
    strongest = cv2.dilate(contrast, _NEXT, iterations=FINDING.ripple_px)
    changed: Mask = apart > cv2.addWeighted(contrast, SEEING.softened_share, strongest, SEEING.rippled_share, 0)
    return changed


def changes_in(pixels: Pixels, box: Box, other: Pixels, place: Box, ignored: Sequence[Box]) -> tuple[float, Box | None]:
    """The share of a box's detail that differs, outside the `ignored` boxes, and where most of that is."""
    differs, detail = np.zeros((2, round(box.height) + 2, round(box.width) + 2), np.uint8)
    rows, columns = window(box)
    bands = list(_bands(pixels, box, other, place, 0, exactly=False, skip_copies=False))
    for band in filter(None, bands):
        y, x = band.top - rows.start, band.left - columns.start
        area = slice(y, y + len(band.differs)), slice(x, x + band.differs.shape[1])
        differs[area], detail[area] = band.differs, band.differs | (band.contrast > FINDING.edge_step)
    for each in ignored:
        differs[window(moved(each, -columns.start, -rows.start), FINDING.outline_px)] = 0
    if not bands:
        return 1.0, None
    regions = regions_of(differs.view(bool), (FINDING.rim_px, FINDING.rim_px), FINDING.mark_least_px)
    if not regions:
        return 0.0, None
    return sum(region.size for region in regions) / cv2.countNonZero(detail), moved(
        regions[0].box, columns.start, rows.start
    )


class _Band(NamedTuple):
    """Some rows of two patches, compared."""

    top: int
    left: int
    differs: Mask
    contrast: Pixels
    is_tinted: bool
    """Their mean colours differ. Softness moves ink about, but neither adds any nor changes its colour."""


def _bands(
    pixels: Pixels, box: Box, other: Pixels, place: Box, pad: int, *, exactly: bool, skip_copies: bool = True
) -> Iterator[_Band | None]:
    """Compare a band of rows at a time; None stands for an exact copy. There are none off the picture."""
    rows, columns = window(box, pad)
    down, across = round(place.y - box.y), round(place.x - box.x)
    shared = (
        slice(max(0, -down), min(pixels.shape[0], other.shape[0] - down)),
        slice(max(0, -across), min(pixels.shape[1], other.shape[1] - across)),
    )
    top, bottom = max(rows.start, shared[0].start), min(rows.stop, shared[0].stop)
    left, right = max(columns.start, shared[1].start), min(columns.stop, shared[1].stop)
    if min(bottom - top - box.height, right - left - box.width) < 2 * min(0, pad) - 2 or bottom <= top or right <= left:
        return
    x0, x1 = max(left - _BLUR_REACH, shared[1].start), min(right + _BLUR_REACH, shared[1].stop)
    for start in range(top, bottom, _BAND):
        stop = min(start + _BAND, bottom)
        y0, y1 = max(start - _BLUR_REACH, shared[0].start), min(stop + _BLUR_REACH, shared[0].stop)
        inner = slice(start - y0, stop - y0), slice(left - x0, right - x0)
        ours, theirs = pixels[y0:y1, x0:x1], other[y0 + down : y1 + down, x0 + across : x1 + across]
        if skip_copies and cv2.norm(ours[inner], theirs[inner], cv2.NORM_INF) <= FINDING.edge_step:
            yield None
            continue
        share = SEEING.letter_edge_share if exactly else SEEING.edge_share
        yield _Band(start, left, *_compared(ours, theirs, inner, share, exactly=exactly))


def _compared(
    ours: MatLike, theirs: MatLike, inner: tuple[slice, slice], share: float, *, exactly: bool
) -> tuple[Mask, Pixels, bool]:
    """For the inner part of two patches: which pixels differ, the contrast around each, and whether one is tinted."""
    one, two = _as_seen(ours), _as_seen(theirs)
    contrast = largest_channel(cv2.morphologyEx(_mean(one, two), cv2.MORPH_GRADIENT, _AROUND)[inner])
    apart = cv2.absdiff(one, two) if exactly else _beyond_half_a_pixel(one, two)
    beyond = cv2.addWeighted(largest_channel(apart[inner]), 1, contrast, -share, 0)
    tint = max(abs(a - b) for a, b in zip(cv2.mean(one[inner]), cv2.mean(two[inner]), strict=True))
    return (
        beyond > SEEING.same_level,
        contrast,
        tint > SEEING.same_level / 2 + SEEING.tint_share * cv2.mean(contrast)[0],
    )


def _beyond_half_a_pixel(one: Pixels, other: Pixels) -> MatLike:
    """How far each pixel is from all that the other patch shows within half a pixel to either side."""
    most, least = (_mean(other, extreme(other, _BESIDE)) for extreme in (cv2.dilate, cv2.erode))
    return cv2.max(cv2.subtract(one, most), cv2.subtract(least, one))


def _mean(one: MatLike, other: MatLike) -> Pixels:
    return np.asarray(cv2.addWeighted(one, 0.5, other, 0.5, 0), np.uint8)


def _as_seen(patch: MatLike) -> Pixels:
    """Lightness and two hues, blurred. The eye, like JPEG, makes out less detail in hues."""
    soft = cv2.GaussianBlur(cv2.cvtColor(patch, cv2.COLOR_RGB2YCrCb), (0, 0), SEEING.eye_blur_px)
    soft[..., 1:] = cv2.blur(soft, (SEEING.hue_blur_px,) * 2)[..., 1:]
    return np.asarray(soft, np.uint8)


def same_scene(one: Pixels, other: Pixels) -> float:
    """The best correlation of the middle of either picture with any part of the other, at a few zooms."""
    strides = [max(1, len(patch) // MATCHING.detail_px) for patch in (one, other)]
    greys = [
        cv2.cvtColor(patch[::by, ::by], cv2.COLOR_RGB2GRAY) for patch, by in zip((one, other), strides, strict=True)
    ]

    def shrunk(grey: MatLike, side: float) -> Pixels:
        scale = side / grey.size**0.5
        return np.asarray(
            cv2.resize(grey, [max(1, round(scale * each)) for each in grey.shape[::-1]], interpolation=cv2.INTER_AREA)
        )

    best = 0.0
    for part, whole in (greys, greys[::-1]):
        top, left = (int(side * (1 - MATCHING.scene_share) / 2) for side in part.shape)
        middle, scene = (
            part[top : len(part) - top, left : part.shape[1] - left],
            shrunk(whole, MATCHING.scene_px),
        )
        for step in range(-1, MATCHING.scene_zooms - 1):
            sample = shrunk(middle, MATCHING.scene_share * MATCHING.scene_px / MATCHING.scene_zoom**step)
            if len(sample) <= len(scene) and sample.shape[1] <= scene.shape[1] and sample.std() > FINDING.edge_step:
                best = max(best, float(cv2.matchTemplate(scene, sample, cv2.TM_CCOEFF_NORMED).max()))
    return best
