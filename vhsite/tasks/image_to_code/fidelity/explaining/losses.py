"""Shares out what a page's fidelity lacks, and keeps the largest losses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from vhsite.store.base import Box
from vhsite.store.scores import Loss
from vhsite.tasks.image_to_code.fidelity.explaining import graphics, text
from vhsite.tasks.image_to_code.fidelity.measure import EXPONENTS, Comparison, drawing_weight
from vhsite.tasks.image_to_code.fidelity.metrics import loss_of

MOST_LOSSES = 8
_LEAST_AMOUNT = 0.002
_LEAST_PART = 1e-4


def largest_losses(found: Comparison) -> list[Loss]:
    """Each part answers for its share of the logarithm of fidelity, and each fault for its share of its part."""
    blames = {
        name: -EXPONENTS[name] * math.log(max(value, _LEAST_PART))
        for name, value in found.parts.items()
        if value is not None and value < 1
    }
    losses: list[Loss] = []
    for name, blame in blames.items():
        cost = (1 - found.fidelity) * blame / sum(blames.values())
        if cost >= _LEAST_AMOUNT:
            losses += _scaled(_FAULTS[name](found), cost)
    losses.sort(key=lambda loss: -loss.amount)
    return [loss for loss in losses[:MOST_LOSSES] if loss.amount >= _LEAST_AMOUNT]


def _scaled(faults: Iterable[Loss], total: float) -> list[Loss]:
    """The largest faults, with amounts that would add up to `total` over all of them."""
    ordered = sorted(faults, key=lambda loss: -loss.amount)
    whole = sum(loss.amount for loss in ordered) or 1.0
    return [loss.replace(amount=round(total * loss.amount / whole, 4)) for loss in ordered[:MOST_LOSSES]]


def _content(found: Comparison) -> Iterator[Loss]:
    yield from text.content_losses(found)
    target = found.target
    if lacking := drawing_weight(target) * (1 - found.graphics.likeness):
        message = "The source's pictures, panels and rules are not all there."
        yield loss_of(
            "content", "missing graphic", message, lacking, _whole(target.bank.width, target.bank.height), None
        )
    yield from text.discounted_losses(found)


def _colour(found: Comparison) -> Iterator[Loss]:
    total = float(found.lines.earned.sum()) or 1.0
    yield from (loss.replace(amount=loss.amount / total) for loss in text.ink_losses(found))
    yield from graphics.ground_losses(found)


def _proportions(found: Comparison) -> Iterator[Loss]:
    source = found.target.bank.width, found.target.bank.height
    for expected, actual, ways in zip(source, found.page_size, (("narrow", "wide"), ("short", "tall")), strict=True):
        if actual != expected:
            message = f"The page is too {ways[actual > expected]}: {actual} px instead of {expected} px."
            amount = abs(math.log(actual / expected))
            yield loss_of("proportions", "page size", message, amount, _whole(*source), _whole(*found.page_size))


def _honesty(found: Comparison) -> Iterator[Loss]:
    box = Box.around(found.honesty.faked_boxes or [_whole(*found.page_size)])
    message = f"The audit takes off {1 - found.honesty.kept:.0%} for work that is faked; see its findings."
    yield loss_of("honesty", "faked", message, 1.0, None, box)


def _whole(width: int, height: int) -> Box:
    return Box(0.0, 0.0, float(width), float(height))


_FAULTS = {
    "content": _content,
    "layout": text.layout_losses,
    "type": text.type_losses,
    "colour": _colour,
    "graphics": graphics.graphics_losses,
    "proportions": _proportions,
    "honesty": _honesty,
}
