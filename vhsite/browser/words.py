"""Reads the words of a frozen page, and finds their ink: where the page differs from itself without glyph paint."""

from __future__ import annotations

import asyncio
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import cv2
import numpy as np

from vhsite.browser.limits import LIMITS, PageFault
from vhsite.browser.tab import Tab, answer_of, decode_strips
from vhsite.primitives.captures import Colour, Element, Pixels, Word
from vhsite.primitives.differences import difference
from vhsite.primitives.edits import Painter
from vhsite.primitives.lines import are_level, as_row, gap_between
from vhsite.store.base import Box
from vhsite.thresholds.truth import INK

PSEUDO_ELEMENTS = ("::before", "::after", "::marker")
_AS_NODES = {"serialization": "deep", "additionalParameters": {"includeShadowTree": "all", "maxNodeDepth": 0}}

UNPAINTED = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
OPAQUE = re.compile(r"rgb\((\d+), (\d+), (\d+)\)")

_LEAST_BODY = 0.2
"""The share of a text's height that its ink must fill. Less is the edge of a letter, or an ellipsis in its place."""

MAX_LAYERS = 3
CELL = 48
CROWD = 30
SHARED = 0.4


async def measure(tab: Tab) -> dict[str, Any]:
    """The page's `pieces` of text, the `elements` that hold them, and its `painters`."""
    generated, _ = await asyncio.gather(generated_text(tab), open_controls(tab))
    found: dict[str, Any] | None = await tab.call("measure", LIMITS.words, tab.width, generated)
    if found is None:
        raise PageFault("page_too_many_nodes", f"The page has more than {LIMITS.words:,} words.")
    return found


async def without_glyphs(tab: Tab, kept: Sequence[int] = ()) -> Pixels:
    """The page's picture with no text painted but that of the `kept` elements."""
    await tab.call("hideGlyphs", kept)
    return decode_strips(await tab.screenshot())


async def find_words(
    tab: Tab, pieces: list[WordFragment], elements: list[Element], pixels: Pixels, textless: Pixels
) -> list[Word]:
    """The words that the pieces make, each with the ink of its visible letters."""
    maps = [InkMap(pixels, textless)] * len(pieces)
    inks = [find_ink(piece, elements[piece.element], inked) for piece, inked in zip(pieces, maps, strict=True)]
    for layer in contested_layers(pieces, inks):
        alone, members = InkMap(await without_glyphs(tab, layer), textless), set(layer)
        for at, piece in enumerate(pieces):
            if piece.element in members:
                maps[at], inks[at] = alone, find_ink(piece, elements[piece.element], alone)
    found = [[pair] for pair in zip(pieces, inks, strict=True)]
    short = [at for at, [(piece, ink)] in enumerate(found) if ink and falls_short(piece, ink, elements[piece.element])]
    if short:
        for at, letters in zip(short, await tab.call("lettersIn", [pieces[at].number for at in short]), strict=True):
            found[at] = visible_parts(pieces[at], letters, elements[pieces[at].element], maps[at])
    return _joined(chain.from_iterable(found), elements)


async def open_controls(tab: Tab) -> None:
    """Hand the browser's own shadow tree of each control to our scripts."""
    controls = await _nodes(tab, "() => controlsIn(roots())")
    while trees := [control["shadowRoot"]["value"] for control in controls if control.get("shadowRoot")]:
        asked = ({"backendNodeId": tree["backendNodeId"], "executionContextId": tab.world} for tree in trees)
        opened = await asyncio.gather(*(tab.devtools.send("DOM.resolveNode", each) for each in asked))
        controls = await _nodes(tab, "adoptTrees", [{"objectId": each["object"]["objectId"]} for each in opened])


async def generated_text(tab: Tab) -> list[list[Any]]:
    """The pseudo-elements that may hold text, as `adoptGenerated` takes them."""
    hosts = {node["backendNodeId"]: at for at, node in enumerate(await _nodes(tab, "hostsOfGeneratedText"))}
    if not hosts:
        return []
    snapshot = await tab.devtools.send("DOMSnapshot.captureSnapshot", {"computedStyles": []})
    strings, document = snapshot["strings"], snapshot["documents"][0]
    nodes, layout = document["nodes"], document["layout"]
    lines = _lines_by_layout_object(document)
    found: dict[int, list[Any]] = {}
    for at, node in enumerate(layout["nodeIndex"]):
        name = strings[nodes["nodeName"][node]]
        if name in PSEUDO_ELEMENTS and (host := nodes["backendNodeId"][nodes["parentIndex"][node]]) in hosts:
            # A pseudo-element's first layout object is its box, and the others are its texts.
            *_, texts = found.setdefault(node, [hosts[host], name, _in_window(layout["bounds"][at], document), []])
            if at in lines:
                texts.append([strings[layout["text"][at]], lines[at]])
    return list(found.values())


def _lines_by_layout_object(document: dict[str, Any]) -> dict[int, list[list[float]]]:
    boxes, lines = document["textBoxes"], defaultdict(list)
    columns = [boxes[key] for key in ("layoutIndex", "start", "length", "bounds")]
    for at, start, length, bounds in zip(*columns, strict=True):
        lines[at].append([start, length, *_in_window(bounds, document)])
    return lines


def _in_window(bounds: list[float], document: dict[str, Any]) -> list[float]:
    x, y, width, height = bounds
    return [x - document["scrollOffsetX"], y - document["scrollOffsetY"], width, height]


async def _nodes(tab: Tab, function: str, arguments: list[dict[str, str]] | None = None) -> list[dict[str, Any]]:
    """What DevTools knows of the elements that one of our functions returns."""
    call = {"functionDeclaration": function, "executionContextId": tab.world, "arguments": arguments or []}
    answer = await tab.devtools.send("Runtime.callFunctionOn", call | {"serializationOptions": _AS_NODES})
    return [node["value"] for node in answer_of(answer)["deepSerializedValue"]["value"]]


class WordFragment(NamedTuple):
    """The part of a word that lies in one text node, on one line."""

    text: str
    element: int
    continues: bool
    box: Box
    cut: bool = False
    """It is the unseen rest of a text whose beginning or end is shown."""
    number: int = 0
    """Its place in the browser's list."""


def _as_painted(text: str) -> str:
    return unicodedata.normalize("NFC", UNPAINTED.sub("", text))


def read_pieces(rows: list[list[Any]]) -> list[WordFragment]:
    pieces = (
        WordFragment(_as_painted(text), element, continues, Box(*box), cut, number)
        for number, (text, element, continues, cut, *box) in enumerate(rows)
    )
    return [piece for piece in pieces if piece.text]


def read_elements(described: list[dict[str, Any]]) -> list[Element]:
    elements = []
    for fields in described:
        left, top, right, bottom = fields["clip"]
        fields.update(box=Box(*fields["box"]), clip=Box(left, top, right - left, bottom - top))
        elements.append(Element(**fields))
    return elements


def read_painters(described: list[dict[str, Any]]) -> list[Painter]:
    return [Painter(**fields)._replace(box=Box(*fields["box"])) for fields in described]


def find_ink(piece: WordFragment, element: Element, inks: InkMap) -> WordInk | None:
    if piece.cut or not element.can_paint:
        return None
    return inks.find(piece.text, piece.box, element.clip, element.vertical)


def falls_short(piece: WordFragment, ink: WordInk, element: Element) -> bool:
    """Whether a piece's ink leaves room for a letter at either end, so that something may cover a part of it."""
    box, inked = as_row(piece.box, element.vertical), as_row(ink.box, element.vertical)
    spare = max(inked.x - box.x, box.right - inked.right)
    return len(piece.text) > 1 and spare > INK.ink_spare_share * box.height


def visible_parts(
    piece: WordFragment, letters: list[list[Any]], element: Element, inks: InkMap
) -> list[tuple[WordFragment, WordInk | None]]:
    """A piece as the letters from the first to the last that have ink, and the covered rest on either side."""
    singles = [piece._replace(text=_as_painted(text), box=Box(*box)) for text, *box in letters]
    singles = [single for single in singles if single.text]
    inked = [at for at, single in enumerate(singles) if find_ink(single, element, inks)]
    if not inked:
        return [(piece, None)]
    first, stop = inked[0], inked[-1] + 1
    parts: list[WordFragment] = []
    for run, cut in ((singles[:first], True), (singles[first:stop], False), (singles[stop:], True)):
        if run:
            text, box = "".join(single.text for single in run), Box.around(single.box for single in run)
            part = piece._replace(text=text, box=box, cut=cut)
            parts.append(part._replace(continues=True) if parts else part)
    return [(part, find_ink(part, element, inks)) for part in parts]


def _joined(pieces: Iterable[tuple[WordFragment, WordInk | None]], elements: Sequence[Element]) -> list[Word]:
    """Pieces that touch, with no space between them, are one word: `<b>W</b>ord`."""
    words: list[Word] = []
    for piece, ink in pieces:
        word = _word(piece, ink, elements[piece.element])
        if piece.continues and words and _touch(words[-1], word):
            last = words[-1]
            words[-1] = replace(
                last,
                text=last.text + word.text,
                box=Box.around([last.box, word.box]),
                ink=last.ink and word.ink and Box.around([last.ink, word.ink]),
            )
        else:
            words.append(word)
    return words


def _word(piece: WordFragment, ink: WordInk | None, element: Element) -> Word:
    return Word(
        text=piece.text,
        box=piece.box,
        ink=ink.box if ink else None,
        block=element.block,
        element=piece.element,
        colour=_colour(element.fill, ink) if ink else None,
        font_size=element.font_size,
        vertical=element.vertical,
        origin=element.origin,
        cut=piece.cut,
    )


def _colour(fill: str, ink: WordInk) -> Colour:
    """The declared colour if the ink is near it, or else the ink's. Thin strokes never reach their full colour."""
    if match := OPAQUE.fullmatch(fill):
        red, green, blue = map(int, match.groups())
        if max(abs(a - b) for a, b in zip((red, green, blue), ink.colour, strict=True)) <= ink.contrast / 2:
            return red, green, blue
    return ink.colour


def _touch(first: Word, second: Word) -> bool:
    if (first.ink is None) != (second.ink is None):
        return False
    a, b = as_row(first.box, first.vertical), as_row(second.box, first.vertical)
    return are_level(a, b) and abs(gap_between(a, b)) <= 0.15 * min(a.height, b.height)


class WordInk(NamedTuple):
    box: Box
    colour: Colour
    contrast: int


class InkMap:
    def __init__(self, painted: Pixels, textless: Pixels) -> None:
        self._painted = painted
        self._change = difference(painted, textless)
        self._edges = cv2.morphologyEx(self._change, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))

    def find(self, text: str, box: Box, clip: Box, vertical: bool) -> WordInk | None:
        """The ink in a word's box, or None when a reader could make out no letter of it."""
        height, width = self._change.shape
        left, top = max(0, round(max(box.x, clip.x))), max(0, math.floor(max(box.y, clip.y)))
        right = min(width, round(min(box.right, clip.right)))
        bottom = min(height, math.ceil(min(box.bottom, clip.bottom)))
        length, size = (box.height, box.width) if vertical else (box.width, box.height)
        if right <= left or bottom <= top or size < INK.ink_size_px or max(length, size) < len(text):
            return None
        window = self._change[top:bottom, left:right]
        _, contrast, _, (at_x, at_y) = cv2.minMaxLoc(window)
        if contrast < INK.ink_contrast or cv2.minMaxLoc(self._edges[top:bottom, left:right])[1] < INK.ink_edge:
            return None
        mask = (window > max(INK.ink_contrast / 2, contrast / 4)).view(np.uint8)
        x, y, across, down = cv2.boundingRect(mask)
        if not vertical and (y == 0 or y + down == len(mask)):
            _drop_neighbours(mask)
            x, y, across, down = cv2.boundingRect(mask)
        # A single sign, such as the Chinese for "one", may be as thin as it likes.
        has_body = sum(map(str.isalnum, text)) >= 2 or (text.isascii() and text.isalnum())
        if has_body and (across if vertical else down) < _LEAST_BODY * size:
            return None
        red, green, blue = self._painted[top + at_y, left + at_x].tolist()
        return WordInk(Box(left + x, top + y, across, down), (red, green, blue), int(contrast))


def _drop_neighbours(mask: Pixels) -> None:
    """Closely set lines reach into each other's boxes. Erase such slivers at the top and the bottom."""
    for rows in (mask, mask[::-1]):
        inked = np.asarray(rows.any(axis=1))
        sliver = int(inked.argmin())
        if 0 < sliver <= len(rows) // 4 and inked[sliver:].any():
            rows[:sliver] = 0


def contested_layers(pieces: Sequence[WordFragment], inks: Sequence[WordInk | None]) -> list[list[int]]:
    """The elements whose ink overlaps another's, in groups that can each be painted alone."""
    cells: dict[tuple[int, int], list[tuple[int, WordInk]]] = defaultdict(list)
    rivals: dict[int, set[int]] = defaultdict(set)
    for piece, ink in zip(pieces, inks, strict=True):
        if ink is None:
            continue
        box = ink.box
        for row in range(int(box.y) // CELL, int(box.bottom) // CELL + 1):
            for column in range(int(box.x) // CELL, int(box.right) // CELL + 1):
                cell = cells[row, column]
                for element, other in cell[-CROWD:]:
                    if element != piece.element and box.overlap(other.box) > SHARED * min(box.area, other.box.area):
                        rivals[element].add(piece.element)
                        rivals[piece.element].add(element)
                cell.append((piece.element, ink))
    layers: list[set[int]] = [set() for _ in range(MAX_LAYERS)]
    for element in sorted(rivals):
        min(layers, key=lambda layer: len(layer & rivals[element])).add(element)
    return [sorted(layer) for layer in layers if layer]
