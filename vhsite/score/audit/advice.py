"""Facts about a page's markup. They are advice, and decide nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from vhsite.browser.editing import ancestry
from vhsite.primitives.captures import Element, Word
from vhsite.primitives.lines import grouped
from vhsite.primitives.text import letters
from vhsite.score.audit.marks import named
from vhsite.score.matching.match import Match
from vhsite.store.base import Box
from vhsite.store.scores import Finding

INLINE_DECLARATIONS = 8
EXTRA_LETTERS = 100
ENOUGH_BLOCKS = 12
"""A page with fewer blocks of text needs no advice on its structure."""
LANDMARK = re.compile(r'<(header|nav|main|aside|footer)\b|role="(banner|navigation|main|complementary|contentinfo)"')
HEADING = re.compile(r'<h[1-6]\b|role="heading"')
LIST_OR_TABLE = re.compile(r'<(li|table|dl)\b|role="(list|table|grid|row)')
BULLET = re.compile(r"[•◦▪‣●★*–-]|\d{1,2}[.)]")


def advice(match: Match, live_share: float, total: int) -> list[Finding]:
    """`total` is how many letters the source has."""
    capture = match.capture
    spare_letters = sum(len(letters(pair.span.text)) for pair in match.pairs if pair.span and not pair.source)
    blocks = grouped((word for word in capture.words if word.ink), lambda word: word.block)
    seen = [word for words in blocks.values() for word in words]
    found = list(_inline_styling(capture.elements, seen, live_share))
    if spare_letters >= max(EXTRA_LETTERS, total / 2):
        message = f"The page shows {spare_letters:,} letters that the source, with its {total:,}, does not have."
        found.append(_remark("extra_text", message).replace(bbox=Box.around(word.box for word in seen).rounded()))
    if len(blocks) >= ENOUGH_BLOCKS:
        found += _structure(capture.elements, blocks)
    return found


def _remark(kind: str, message: str, elements: Sequence[Element] = (), example: int = -1) -> Finding:
    if example < 0:
        return Finding(kind=kind, severity="info", share=0, selector="body", message=message)
    selector, cause = named(elements, example)
    return Finding(kind=kind, severity="info", share=0, selector=selector, message=message, cause=cause)


def _inline_styling(elements: Sequence[Element], seen: Sequence[Word], live_share: float) -> Iterator[Finding]:
    styled = [word for word in seen if elements[word.element].inline_styles >= INLINE_DECLARATIONS]
    count = len({word.element for word in styled})
    if count >= 10 and len(styled) > len(seen) / 2:
        message = f"{count} text elements each set {INLINE_DECLARATIONS} or more properties inline."
        yield _remark("inline_styling", message, elements, styled[0].element).replace(
            share=round(live_share * len(styled) / len(seen), 4), bbox=Box.around(word.box for word in styled).rounded()
        )


def _structure(elements: Sequence[Element], blocks: dict[int, list[Word]]) -> Iterator[Finding]:
    def is_within(pattern: re.Pattern[str], block: int) -> bool:
        return any(pattern.search(elements[index].tag) for index in ancestry(block, elements))

    if not any(LANDMARK.search(element.tag) for element in elements):
        yield _remark("no_landmarks", "No text is in a header, nav, main, aside or footer element.")
    usual = median(word.font_size for words in blocks.values() for word in words)
    large = [block for block, words in blocks.items() if words[0].font_size >= 1.4 * usual]
    if large and not any(HEADING.search(element.tag) for element in elements):
        yield _remark("no_headings", "The page has large text, but no h1 to h6.", elements, large[0])
    plain = [block for block in blocks if not is_within(LIST_OR_TABLE, block)]
    bulleted = [block for block in plain if len(blocks[block]) > 1 and BULLET.fullmatch(blocks[block][0].text)]
    if len(bulleted) >= 3:
        message = f"{len(bulleted)} blocks begin with a bullet or a number, but are not in a list."
        yield _remark("list_without_markup", message, elements, bulleted[0])
    if cells := _cells({block: blocks[block][0].box for block in plain}):
        message = f"{len(cells)} blocks stand in rows and columns, but are not in a table."
        yield _remark("table_without_markup", message, elements, cells[0])


def _cells(starts: dict[int, Box]) -> list[int]:
    """The blocks of four or more rows that begin at the same three or more places."""
    rows = grouped(starts, lambda block: round(starts[block].y))
    columns = {y: tuple(sorted(round(starts[block].x) for block in row)) for y, row in rows.items() if len(row) >= 3}
    repeats = Counter(columns.values())
    return [block for y, places in columns.items() if repeats[places] >= 4 for block in rows[y]]
