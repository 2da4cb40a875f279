"""Reduces text to the characters that matter when two lines are compared."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

_LOOKALIKES = str.maketrans("асеіјорѕхуοι", "aceijopsxyoi")
_OCR_TWINS = str.maketrans("1i0ーニカロエタトハвтнкм", "llo一二力口工夕卜八bthkm")
_SMALL_KANA = str.maketrans("ぁぃぅぇぉっゃゅょァィゥェォッャュョ", "あいうえおつやゆよアイウエオツヤユヨ")
_PLAIN_LETTERS = str.maketrans("ıłøđ", "ilod")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_BEYOND_OCR = re.compile("[\u0400-\u1dff\uac00-\ud7af\ufb1d-\ufdff\ufe70-\ufefc]")
MARKER = re.compile(r"(?:\d{1,2}|\(?[A-Za-z]|\(?[ivxIVX]{2,4})[.)]")
"""What a list draws before an item."""


class TextKey(NamedTuple):
    letters: str
    origins: tuple[int, ...]
    """For each letter, its index in the text."""


@cache
def _fold(character: str) -> str:
    if unicodedata.category(character) == "So" and not "①" <= character <= "⓿":
        return ""
    kept = []
    for letter in unicodedata.normalize("NFKC", character).casefold().translate(_LOOKALIKES):
        kind = unicodedata.category(letter)
        if kind == "Nd":
            kept.append(str(unicodedata.decimal(letter)))
        elif (kind[0] == "L" and letter not in "ـʼˆ") or kind == "Sc" or letter == "%":
            kept.append(letter)
    return "".join(kept)


@lru_cache(maxsize=1 << 16)
def key_of(text: str) -> TextKey:
    """Letters, digits, currency signs, and the marks that change a number: its separators and its minus sign."""
    letters, origins = [], []
    for index, character in enumerate(text):
        folded = _fold(character)
        if not folded and text[index + 1 : index + 2].isdecimal():
            before = text[index - 1] if index else " "
            if character in ".,٫٬．" and before.isdecimal():
                folded = "."
            elif character in "-−–" and (before.isspace() or before == "("):
                folded = "-"
        letters.append(folded)
        origins += [index] * len(folded)
    return TextKey("".join(letters), tuple(origins))


@cache
def _blur(letter: str) -> str:
    if "\uac00" <= letter <= "\ud7af":
        return letter
    base = unicodedata.normalize("NFD", letter)[0]
    return base.translate(_PLAIN_LETTERS).translate(_SMALL_KANA).translate(_OCR_TWINS)


def blurred(letters: str) -> str:
    """A key of the same length without the distinctions that OCR cannot make, such as 0 and O, or accents."""
    return "".join(map(_blur, letters))


def is_unspaced(text: str) -> bool:
    """Whether it holds a script that is written without spaces."""
    return bool(_UNSPACED.search(text))


def is_right_to_left(text: str) -> bool:
    return bool(_RIGHT_TO_LEFT.search(text))


def is_beyond_ocr(text: str) -> bool:
    """Whether it holds a script that the OCR model has no characters for, such as Cyrillic, Arabic or Hangul."""
    return bool(_BEYOND_OCR.search(text))


def joined(words: list[str]) -> str:
    """Words as a line, with no spaces inside scripts that have none."""
    text = words[0] if words else ""
    for word in words[1:]:
        text += word if is_unspaced(text[-1:] + word[:1]) else f" {word}"
    return text
