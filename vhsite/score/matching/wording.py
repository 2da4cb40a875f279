"""Decides whether a page's words say what a line of the source says."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel, Levenshtein

from vhsite.primitives.text import TextKey, blurred, folded, key_of
from vhsite.source.alphabet import as_read, is_unreadable
from vhsite.source.banks import Line
from vhsite.thresholds.comparison import MATCHING, SEEING
from vhsite.thresholds.gate_score import GEOMETRY

_SAME_IN_BOTH_CASES = frozenset("cijklopsuvwxyz")
_OTHER_NUMBER = "a number differs"
_DIGIT_TWINS = frozenset(map(frozenset, ["s5", "b8", "b6", "z2", "g9", "q9"]))


class Wording(NamedTuple):
    similarity: float
    problem: str | None = None
    """None when the text is right."""


def compare(expected: str, actual: str, *, read: bool, doubts: Collection[int] = ()) -> Wording:
    """`read` says that the expected text came from OCR or a model; `doubts` are its uncertain characters."""
    if read:
        actual = as_read(expected, actual)
    ours, theirs = key_of(expected), key_of(actual)
    a, b = (blurred(ours.letters), blurred(theirs.letters)) if read else (ours.letters, theirs.letters)
    if a == b or (read and a.replace("rn", "m") == b.replace("rn", "m")):
        return Wording(1.0)
    similarity = Indel.normalized_similarity(a, b)
    edits, spare_doubts, number = 0, len(a) // 3, False
    for edit in Levenshtein.editops(a, b):
        tag, here, there = edit.tag, edit.src_pos, edit.dest_pos
        old = "" if tag == "insert" else ours.letters[here]
        new = "" if tag == "delete" else theirs.letters[there]
        if old and spare_doubts and ours.origins[here] in doubts:
            spare_doubts -= 1
            continue
        is_twin = read and frozenset((old, new)) in _DIGIT_TWINS
        is_dropped_mark = not new and _only_spacing(old, actual, theirs, there)
        is_added_mark = not old and _only_spacing(new, expected, ours, here)
        if not (is_twin or is_dropped_mark or is_added_mark):
            edits += 1
            number |= any(letter and letter in "0123456789.-" for letter in (old, new))
    if number and similarity >= 0.5 and edits <= max(_digits(ours), _digits(theirs)) + 1:
        return Wording(similarity, _OTHER_NUMBER)
    if number or edits > (GEOMETRY.edits_read if read else GEOMETRY.edits_exact) * len(a):
        return Wording(similarity, "the words differ")
    return Wording(similarity)


def has_other_number(line: Line, text: str, *, read: bool) -> bool:
    """Whether a text differs from a line in a digit, a decimal mark or a minus sign that was read without doubt."""
    return compare(line.text, text, read=read, doubts=line.doubts).problem == _OTHER_NUMBER


class Disputes(NamedTuple):
    """By how many edits each of some words differs from a line."""

    letters: NDArray[np.intp]
    cases: NDArray[np.intp]
    """In the case of the letters whose shape shows it."""
    initials: NDArray[np.intp]
    """In the case of any letter that begins a word."""
    signs: NDArray[np.intp]
    """In letters and signs together."""


def disputes(line: str, words: Sequence[str], *, read: bool) -> Disputes:
    """Where the page's words differ from a line. `read` says that the line came from OCR or a model."""
    found = Disputes(*np.zeros((4, len(words)), np.intp))
    if _unspaced(line) == "".join(words):
        return found
    if read:
        words = ["".join(letter for letter in word if not is_unreadable(letter)) or word for word in words]

    def spelling(text: str) -> str:
        return blurred(key_of(text).letters) if read else key_of(text).letters

    for counts, form in zip(found, (spelling, _cases, _unspaced, folded), strict=True):
        ours, theirs = form(line), [form(word) for word in words]
        ends, text = np.cumsum([len(word) for word in theirs]), "".join(theirs)
        for edit in Levenshtein.editops(ours, text):
            at, here, there = int(np.searchsorted(ends[:-1], edit.dest_pos, "right")), edit.src_pos, edit.dest_pos
            is_initial = (
                there == ends[at] - len(theirs[at]) and ours[here : here + 1].swapcase() == text[there : there + 1]
            )
            counts[at] += counts is not found.initials or is_initial
    return found


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _cases(text: str) -> str:
    """The letters whose case shows in their shape."""
    plain = unicodedata.normalize("NFKD", text)
    return "".join(
        letter for letter in plain if letter.swapcase() != letter and letter.lower() not in _SAME_IN_BOTH_CASES
    )


def around_difference(line: str, text: str) -> tuple[str, str]:
    """Both texts, without the words that they share at either end. One is kept if either would be empty."""
    ours, theirs = line.split(), text.split()
    if "".join(ours) == "".join(theirs):
        return line, line
    for end in (0, -1):
        while len(ours) > 1 < len(theirs) and ours[end] == theirs[end]:
            del ours[end], theirs[end]
    return " ".join(ours), " ".join(theirs)


def counterpart(line: str, text: str, start: int, stop: int) -> slice:
    """The part of a line that stands for some characters of a like text, with all beside it that the text lacks."""
    blocks = Levenshtein.editops(line.replace(" ", "\n"), text).as_matching_blocks()
    same = [(block.a + at, block.b + at) for block in blocks for at in range(block.size)]
    first = max((here + 1 for here, there in same if there < start), default=0)
    part = line[first : min((here for here, there in same if there >= stop), default=len(line))]
    first += len(part) - len(part.lstrip())
    return slice(first, first + len(part.strip()))


def without(line: str, phrases: Sequence[str], text: str) -> str:
    """A line with some phrases cut out, each at the place that makes it most like a text."""
    for phrase in phrases:
        cuts = (line[:at] + line[at + len(phrase) :] for at in range(len(line)) if line.startswith(phrase, at))
        line = min(cuts, key=partial(Levenshtein.distance, text), default=line)
    return line


def whole_words(line: str, words: Sequence[str]) -> tuple[dict[int, str], list[int]]:
    """The words that only one side has, between others that both have.

    Returns those of the line, by the index of the page's word that should follow them; and the indices of the page's.
    """
    key = key_of(line)
    wanted, said = blurred(key.letters), [blurred(key_of(word).letters) for word in words]
    dropped: dict[int, str] = {}
    added: list[int] = []
    at, is_sure = 0, False
    for index, word in enumerate(said):
        if not word or index in added:
            continue
        found = wanted.find(_opening(said[index:]), at)
        if wanted.startswith(word, at) and (
            found < 0 or found == at or wanted.startswith(_opening(said[index:])[: len(word) + 1], at)
        ):
            at, is_sure = at + len(word), True
        elif found > at:
            if is_sure and found - at > SEEING.icon_letters:
                dropped[index] = line[key.origins[at] : key.origins[found]].strip()
            at, is_sure = found + len(word), True
        else:
            resumed = (
                stop
                for stop in range(index + 1, len(said))
                if said[stop] and wanted.startswith(_opening(said[stop:]), at)
            )
            if is_sure and (stop := next(resumed, None)):
                added += range(index, stop)
            else:
                is_sure = False
    return dropped, added


def _opening(words: Sequence[str]) -> str:
    """Enough of the first letters of some words not to occur by chance."""
    return "".join(words)[: max(len(words[0]), MATCHING.landmark_letters)]


def _digits(key: TextKey) -> int:
    return sum(map(str.isdigit, key.letters))


def _only_spacing(mark: str, text: str, key: TextKey, position: int) -> bool:
    """Whether the other side has this mark too, spaced so that it did not count: `2,2010` against `2, 2010`."""
    if mark not in (".", "-") or position >= len(key.origins):
        return False
    between = text[key.origins[position - 1] + 1 if position else 0 : key.origins[position]]
    return bool(between) if mark == "." else any(dash in between for dash in "-−–—")


def same_in_any_order(expected: str, actual: str) -> bool:
    """A PDF stores formulas and right-to-left text in the order of drawing, which need not be that of reading."""
    letters = [Counter(key_of(text).letters.replace("-", "")) for text in (expected, actual)]
    return letters[0] == letters[1] and sorted(_numbers(expected)) == sorted(_numbers(actual))


def _numbers(text: str) -> list[str]:
    return [key_of(number).letters for number in re.findall(r"\d+", text)]
