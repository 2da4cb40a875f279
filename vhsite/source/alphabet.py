"""Allows for the letters that OCR cannot produce, which it leaves out or reads as others."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from functools import cache, lru_cache

from rapidfuzz.distance import Levenshtein

from vhsite.primitives.text import Keep, TextKey, blurred, is_beyond_ocr, key_of
from vhsite.source.ocr_engine import alphabet


@cache
def is_unreadable(character: str) -> bool:
    """Whether it counts in a text, and yet no reading by OCR can hold it."""
    if character.isascii() or not key_of(character).letters:
        return False
    return character not in alphabet() and not alphabet().issuperset(unicodedata.normalize("NFKC", character))


@lru_cache(maxsize=1 << 16)
def readable_key(text: str, keep: Keep = "amounts") -> TextKey:
    """A text's key as OCR is likely to give it. Text that it would read nothing of keeps all its letters."""
    key = key_of(text, keep)
    if text.isascii() or is_beyond_ocr(text):
        return key
    kept = [(letter, at) for letter, at in zip(key.letters, key.origins, strict=True) if not is_unreadable(text[at])]
    return TextKey("".join(letter for letter, _ in kept), tuple(at for _, at in kept)) if kept else key


def as_read(reading: str, text: str) -> str:
    """A page's text, with whatever OCR's `reading` has in the place of each letter that OCR cannot produce.

    Every other difference stays. A text that is mostly of such letters is returned as it is: it would say anything.
    """
    if text.isascii():
        return text
    key = key_of(text)
    unreadable = [is_unreadable(text[at]) for at in key.origins]
    if not any(unreadable) or (is_beyond_ocr(text) and 2 * sum(unreadable) > len(unreadable)):
        return text
    readable = ""
    gaps: dict[int, list[int]] = defaultdict(list)
    for letter, at, lost in zip(key.letters, key.origins, unreadable, strict=True):
        if lost:
            gaps[len(readable)].append(at)
        else:
            readable += letter
    spelling = ["" if is_unreadable(character) else character for character in text]
    read = key_of(reading).letters
    for surplus, place in _surplus(blurred(read), blurred(readable)):
        if gaps[place]:
            spelling[gaps[place].pop(0)] = read[surplus]
    return "".join(spelling)


def _surplus(longer: str, shorter: str) -> list[tuple[int, int]]:
    """The letters that only one text has, each with the place in the other at which it would stand."""
    return [(edit.src_pos, edit.dest_pos) for edit in Levenshtein.editops(longer, shorter) if edit.tag == "delete"]
