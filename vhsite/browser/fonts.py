"""Tells which scripts the browser would paint as empty boxes."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import unicodedata
from functools import cache

from vhsite.page.kit import Kit, installed_kit
from vhsite.store.scores import SETUP

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "BOPOMOFO")


@cache
def _coverage(kit: Kit | None) -> bytearray | None:
    """For each code point, 1 if a font of the browser's has it. None where fontconfig's programs are absent."""
    program = shutil.which("fc-list")
    if program is None:
        return None
    environment = os.environ | (kit.font_environment() if kit else {})
    listed = subprocess.run(
        [program, "--format=%{charset} "], env=environment, capture_output=True, text=True, check=False
    )
    covered = bytearray(sys.maxunicode + 1)
    for span in set(listed.stdout.split()):
        ends = [int(end, 16) for end in span.split("-")]
        covered[ends[0] : ends[-1] + 1] = b"\1" * (ends[-1] + 1 - ends[0])
    return covered


def missing_fonts(text: str) -> list[str]:
    """The scripts in `text` that the browser has no font for, each with the remedy if there is one."""
    kit = installed_kit()
    coverage = _coverage(kit)
    if coverage is None:
        return []
    printable = {character for character in text if unicodedata.category(character)[0] in "LNPS"}
    missing = {_script(character) for character in printable if not coverage[ord(character)]}
    remedy = "not in the kit" if kit else f"run: {SETUP}"
    return sorted(f"{script} ({remedy})" for script in missing)


def _script(character: str) -> str:
    """By the first word of the character's Unicode name."""
    if 0x1F000 <= ord(character) <= 0x1FAFF:
        return "Emoji"
    word = unicodedata.name(character, "UNKNOWN").split()[0].split("-")[0]
    if word in _CJK:
        return "Chinese, Japanese and Korean"
    return word.title() if character.isalpha() else "Symbols"
