"""Joins words into lines, and lines into paragraphs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from vhsite.primitives.captures import Word
from vhsite.store.base import Box

T = TypeVar("T")
K = TypeVar("K")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items under their keys. Both keep the order in which they first came."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def flipped(box: Box) -> Box:
    """A column as a row."""
    return Box(box.y, box.x, box.height, box.width)


def as_row(box: Box, vertical: bool) -> Box:
    """The box with its text running across."""
    return flipped(box) if vertical else box


def are_level(one: Box, other: Box, share: float = 0.5) -> bool:
    """Whether two boxes share more than this much of the lower one's height."""
    return min(one.bottom, other.bottom) - max(one.y, other.y) > share * min(one.height, other.height)


def gap_between(one: Box, other: Box) -> float:
    """The room between two boxes, across the page. It is negative when one is over the other."""
    return max(other.x - one.right, one.x - other.right)


def word_lines(
    words: Sequence[Word], order: Iterable[int], gap: float = math.inf, *, across_blocks: bool = False
) -> list[list[int]]:
    """The words with the given indices, as lines. A gap of `gap` text heights parts two lines."""
    lines: list[list[int]] = []
    extent = Box(0, 0, 0, 0)
    for index in order:
        word = words[index]
        box = as_row(word.box, word.vertical)
        if lines and (across_blocks or words[lines[-1][-1]].block == word.block):
            last = as_row(words[lines[-1][-1]].box, word.vertical)
            alike = across_blocks or max(last.height, box.height) < 2 * min(last.height, box.height)
            if alike and are_level(last, box) and gap_between(extent, box) < gap * last.height:
                lines[-1].append(index)
                extent = Box.around([extent, box])
                continue
        lines.append([index])
        extent = box
    return lines


def paragraphs_of(
    lines: Iterable[T],
    box_of: Callable[[T], Box],
    leading: tuple[float, float],
    fits: Callable[[list[T], T], bool],
    reach: int | None = None,
) -> list[list[T]]:
    """Adds each line to the latest paragraph that it lies under and `fits`, among the last `reach` or among all.

    `leading` is the least and the most that a line may lie below the one before, in their thickness.
    """
    paragraphs: list[list[T]] = []
    ends: list[Box] = []
    for line in lines:
        box = box_of(line)
        for index in range(len(paragraphs))[::-1][:reach]:
            step = (box.y - ends[index].y) / max(box.height, ends[index].height, 1)
            if leading[0] < step < leading[1] and gap_between(ends[index], box) < 0 and fits(paragraphs[index], line):
                paragraphs[index].append(line)
                ends[index] = box
                break
        else:
            paragraphs.append([line])
            ends.append(box)
    return paragraphs
