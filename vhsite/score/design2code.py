"""Design2Code's five metrics (Si et al., arXiv:2403.03163), with their blind spots. The numbers are the paper's."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import cv2
import numpy as np
from bs4 import BeautifulSoup
from bs4.element import Comment, NavigableString, Tag
from numpy.typing import NDArray
from PIL import Image
from rapidfuzz import fuzz, process
from scipy.ndimage import find_objects
from scipy.optimize import linear_sum_assignment

from vhsite import browser
from vhsite.errors import VhsiteError, require_extra
from vhsite.page.outside import Outside
from vhsite.page.page import MAIN, Page
from vhsite.page.reply import DOCTYPE
from vhsite.primitives.captures import Pixels
from vhsite.primitives.viewport import Viewport
from vhsite.score.metrics import Function, Sample, Unavailable, metric
from vhsite.source.images import pixels_of
from vhsite.store.base import Box
from vhsite.store.files import sha256

VERSION = "1"
"""Raise it with any change that can move one of these metrics."""
WINDOW = Viewport(1280, 720)

CHUNK, CHUNKS_ALIKE, CHUNK_RATIO = 100, 5, 0.8
MOST_COPIES = 50
HOLDERS = ["p", "h1", "h2", "h3", "h4", "h5", "h6", "div", "span", "a", "b", "li", "table", "td", "th", "button"]
HOLDERS += ["footer", "header", "figcaption"]
_MARK = "data-vhsite-block"
PALETTE = {"first": 250, "apart": 16, "levels": 16, "shift": 50}
"""Each channel of a text's colour has one of so many levels, counted down from the first."""
SHIFT_TOLERANCE, COLOUR_TOLERANCE = 8, 4
JOIN_GAIN = 0.05
LEAST_SIMILARITY = 0.5
NEIGHBOUR_BONUS, NEIGHBOURS = 0.1, 2

MOST_CHUNKS, MOST_BLOCK_PAIRS, MOST_LETTER_PAIRS = 10_000, 500_000, 10**10
"""Ours. The method's time grows with the square of the chunks, and faster with the two pages' blocks and letters."""

CLIP = "openai/clip-vit-base-patch32"
CLIP_MODEL = os.environ.get("VHSITE_CLIP_MODEL") or CLIP
CLIP_MEAN, CLIP_SPREAD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
INPAINT_RADIUS = 3
_WITH_CLIP = VERSION if CLIP_MODEL == CLIP else f"{VERSION}-clip-{sha256(CLIP_MODEL.encode())[:8]}"
_OTHER_MODEL = "" if CLIP_MODEL == CLIP else " VHSITE_CLIP_MODEL named another model than the paper's."

Floats = NDArray[np.float64]
Similarity = Callable[[str, str], float]


class Block(NamedTuple):
    text: str
    box: Box
    """In fractions of its page's size."""
    colour: tuple[int, ...]


class Drawn(NamedTuple):
    pixels: Pixels
    blocks: list[Block]


def _declared(name: str, label: str, description: str, version: str = VERSION) -> Callable[[Function], Function]:
    return metric(f"d2c_{name}", label=f"D2C {label}", description=f"Design2Code: {description}", version=version)


@_declared("block", "Block", "the share of both pages' text blocks that are matched, by area.")
@_declared("text", "Text", "the mean similarity of the matched blocks' texts.")
@_declared("position", "Position", "how near the matched blocks' centres are.")
@_declared("colour", "Colour", "how near the matched blocks' text colours are.")
@_declared("clip", "CLIP", f"the likeness of the pictures to CLIP, without their text.{_OTHER_MODEL}", _WITH_CLIP)
@_declared("mean", "Mean", f"the plain mean of its five metrics.{_OTHER_MODEL}", _WITH_CLIP)
def design2code(sample: Sample) -> dict[str, float | Unavailable]:
    reference = sample._original.reference
    if reference is None:
        raise Unavailable("Design2Code's metrics need the case's reference HTML.")
    actual, expected = draw_both(sample._page, reference, sample._outside)
    four = block_metrics(actual.blocks, expected.blocks)
    try:
        clip = max(0.0, float(_embedding(actual) @ _embedding(expected)))
    except Unavailable as lack:
        return {**four, "d2c_clip": lack, "d2c_mean": lack}
    return {**four, "d2c_clip": clip, "d2c_mean": fmean([*four.values(), clip])}


def draw_both(page: Page, reference: Page, outside: Outside) -> tuple[Drawn, Drawn]:
    """The candidate after its clean-up, which may leave it blank, and the reference."""
    expected = _drawn_reference(frozenset(reference.files.items()), frozenset(outside.url_map.items()))
    if expected is None:
        raise Unavailable("The case's reference HTML could not be drawn.")
    if page.main == MAIN:
        html = cleaned(page.html.decode(errors="replace").removeprefix(DOCTYPE))
        page = Page(page.files | {MAIN: html.encode(errors="replace")})
    return draw(page, outside) or Drawn(np.full((WINDOW.height, WINDOW.width, 3), 255, np.uint8), []), expected


def cleaned(html: str) -> str:
    """The candidate up to where it starts to repeat itself, as a whole page, without elements past the 50th copy."""
    html = html[: _repeats_from(html)]
    if not re.search(r"<html[\s>]", html, re.IGNORECASE):
        html = f"<html><body><p>{html}</p></body></html>"
    soup = BeautifulSoup(html, "html.parser")
    elements = soup.find_all(True)
    kinds: dict[object, int] = {}
    kind_of: dict[int, int] = {}
    for element in reversed(elements):  # Children come first, so that no markup is written out twice.
        children = tuple(kind_of[id(child)] if isinstance(child, Tag) else str(child) for child in element.children)
        kind_of[id(element)] = kinds.setdefault((element.name, str(element.attrs), children), len(kinds))
    copies: Counter[int] = Counter()
    for element in elements:
        if not element.decomposed:
            copies[kind_of[id(element)]] += 1
            if copies[kind_of[id(element)]] > MOST_COPIES:
                element.decompose()
    return str(soup)


def _repeats_from(html: str) -> int:
    """Where the first of five alike chunks of the text begins in the HTML; its length if there are none."""
    runs = [found.span(1) for found in re.finditer(r"(?:<[^<>]*+>)*+(<?[^<]*+)", html)]
    if sum(end - start for start, end in runs) > MOST_CHUNKS * CHUNK:
        raise Unavailable(f"The page has more than {MOST_CHUNKS * CHUNK:,} characters outside its tags.")
    text = "".join(html[start:end] for start, end in runs)
    similarity = _similarity()
    firsts: dict[int, str] = {}
    counts: Counter[int] = Counter()
    for start in range(0, len(text), CHUNK):
        chunk = text[start : start + CHUNK]
        # The quick ratio is never below difflib's, so it only spares work.
        near = process.extract_iter(chunk, firsts, scorer=fuzz.ratio, score_cutoff=100 * CHUNK_RATIO - 1)
        first = next((key for other, _, key in near if similarity(chunk, other) >= CHUNK_RATIO), start)
        firsts.setdefault(first, chunk)
        counts[first] += 1
    place = min((first for first, count in counts.items() if count >= CHUNKS_ALIKE), default=len(text))
    for start, end in runs:
        if place < end - start:
            return start + place
        place -= end - start
    return len(html)


def draw(page: Page, outside: Outside) -> Drawn | None:
    """The page's picture and its text blocks in document order. None if it cannot be drawn."""
    script = (files(__package__) / "design2code.js").read_text(encoding="utf-8")
    html, count, texts = _numbered(page.html.decode(errors="replace"))
    page = Page(page.files | {MAIN: html.encode(errors="replace")}) if count else page
    steps = browser.restyled(page, WINDOW, outside, script, PALETTE, ",".join(HOLDERS), _MARK, count)
    if not steps:
        return None
    (scripted, png), *recoloured = steps
    pixels = pixels_of(png)
    found: dict[int, tuple[Box, tuple[int, ...]]] = {}
    for batch, ((_, own), (_, shifted)) in enumerate(zip(recoloured[::2], recoloured[1::2], strict=True)):
        for number, box, colour in _inks(pixels, pixels_of(own), pixels_of(shifted)):
            found[batch * PALETTE["levels"] ** 3 + number] = box, colour
    held = ((holder, text.strip().lower()) for holder, text in [*texts, *scripted] if holder in found)
    return Drawn(pixels, [Block(text, *found[holder]) for holder, text in held if text])


def _numbered(html: str) -> tuple[str, int, list[tuple[int, str]]]:
    """The HTML with a number on each element to recolour, their count, and each text after its nearest one's number.

    The paper's code takes these from Python's parser. A browser nests some markup otherwise, such as a div in a p.
    """
    soup = BeautifulSoup(html, "html.parser")
    holders = soup.find_all(HOLDERS)
    for number, holder in enumerate(holders):
        holder[_MARK] = str(number)
    texts = []
    for text in (soup.body or soup).descendants:
        if isinstance(text, NavigableString) and not isinstance(text, Comment) and text.strip():
            nearest = next((parent for parent in text.parents if parent.name in HOLDERS), None)
            texts += [(int(str(nearest[_MARK])), str(text))] if nearest else []
    return str(soup), len(holders), texts


def _inks(plain: Pixels, own: Pixels, shifted: Pixels) -> Iterator[tuple[int, Box, tuple[int, ...]]]:
    """For each colour of the palette that paints text: its number, its box, and its pixels' mean colour in `plain`."""
    height, width = plain.shape[:2]
    rows, columns = np.nonzero(cv2.cvtColor(cv2.absdiff(own, shifted), cv2.COLOR_RGB2GRAY))
    colours = own[rows, columns].astype(np.int16)
    moved = np.abs((colours + PALETTE["shift"]) % 256 - shifted[rows, columns]) <= SHIFT_TOLERANCE
    digits = np.rint((PALETTE["first"] - colours) / PALETTE["apart"]).clip(0, PALETTE["levels"] - 1).astype(np.int16)
    exact = np.abs(PALETTE["first"] - PALETTE["apart"] * digits - colours) <= COLOUR_TOLERANCE
    text = (moved & exact).all(axis=1)
    labels = np.zeros((height, width), np.int16)
    labels[rows[text], columns[text]] = 1 + digits[text] @ (PALETTE["levels"] ** np.arange(2, -1, -1))
    for number, place in enumerate(find_objects(labels)):
        if place:
            down, across = place
            box = Box(across.start, down.start, across.stop - across.start, down.stop - down.start)
            colour = plain[place][labels[place] == number + 1].mean(axis=0)
            yield number, Box(*np.divide(box, [width, height] * 2).tolist()), tuple(map(int, colour))


@lru_cache(maxsize=1)
def _drawn_reference(own: frozenset[tuple[str, bytes]], url_map: frozenset[tuple[str, bytes]]) -> Drawn | None:
    """The last one is kept, since the pages of a case follow each other."""
    return draw(Page(dict(own)), Outside(dict(url_map)))


def block_metrics(actual: Sequence[Block], expected: Sequence[Block]) -> dict[str, float]:
    """Block, Text, Position and Colour, from the blocks of the candidate and of the reference."""
    ours, theirs = _by_box(actual), _by_box(expected)
    letters = sum(len(block.text) for block in ours) * sum(len(block.text) for block in theirs)
    if len(ours) * len(theirs) > MOST_BLOCK_PAIRS or letters > MOST_LETTER_PAIRS:
        raise Unavailable(f"The pages have too much text to match: {len(ours):,} blocks against {len(theirs):,}.")
    pairs = []
    if ours and theirs:
        similarity = _similarity()
        ours, theirs = _merged(ours, theirs, similarity)
        plain = _matrix(ours, theirs, similarity)
        rows, columns = linear_sum_assignment(-_with_neighbours(plain))
        chosen = zip(rows, columns, strict=True)
        pairs = [(ours[i], theirs[j], plain[i, j]) for i, j in chosen if plain[i, j] >= LEAST_SIMILARITY]
    if not pairs:
        return dict.fromkeys(("d2c_block", "d2c_text", "d2c_position", "d2c_colour"), 0.0)
    return {
        "d2c_block": sum(a.box.area + b.box.area for a, b, _ in pairs) / sum(b.box.area for b in [*ours, *theirs]),
        "d2c_text": fmean(ratio for _, _, ratio in pairs),
        "d2c_position": fmean(1 - _distance(a.box, b.box) for a, b, _ in pairs),
        "d2c_colour": fmean(max(0, 1 - ciede2000(_lab(a.colour), _lab(b.colour)) / 100) for a, b, _ in pairs),
    }


def _joined(one: Block, other: Block) -> Block:
    colour = tuple((a + b) // 2 for a, b in zip(one.colour, other.colour, strict=True))
    return Block(f"{one.text} {other.text}", Box.around([one.box, other.box]), colour)


def _by_box(blocks: Sequence[Block]) -> list[Block]:
    joined: dict[Box, Block] = {}
    for block in blocks:
        joined[block.box] = _joined(joined[block.box], block) if block.box in joined else block
    return list(joined.values())


def _similarity() -> Similarity:
    """A function of a candidate's text and a reference's that gives difflib's ratio, and remembers its work.

    The order matters: in a second text of 200 characters or more, difflib starts no match at a common character.
    """
    matchers = cache(lambda expected: SequenceMatcher(None, "", expected))

    @cache
    def ratio(actual: str, expected: str) -> float:
        matcher: SequenceMatcher[str] = matchers(expected)
        matcher.set_seq1(actual)
        return matcher.ratio()

    return ratio


def _merged(actual: list[Block], expected: list[Block], similarity: Similarity) -> tuple[list[Block], list[Block]]:
    """Both sides, with neighbours joined for as long as that improves the assignment."""
    while True:
        count = len(actual) + len(expected)
        actual = _with_joins(actual, expected, similarity)
        expected = _with_joins(expected, actual, lambda own, other: similarity(other, own))
        if len(actual) + len(expected) == count:
            return actual, expected


def _with_joins(own: list[Block], others: list[Block], similarity: Similarity) -> list[Block]:
    matrix = _matrix(own, others, similarity)
    before, gains = _assigned(matrix), {}
    for place, (one, following) in enumerate(pairwise(own)):
        tried = np.delete(matrix, place + 1, axis=0)
        tried[place] = [similarity(f"{one.text} {following.text}", other.text) for other in others]
        after = _assigned(tried)
        old, new = (list(side.elements()) or [0.0] for side in (before - after, after - before))
        if fmean(new) - fmean(old) > JOIN_GAIN and max(new) > max(old):
            gains[place] = fmean(new) - fmean(old)
    joins: set[int] = set()
    for place in sorted(gains, key=lambda place: -gains[place]):
        if not {place - 1, place + 1} & joins:
            joins.add(place)
    kept = (place for place in range(len(own)) if place - 1 not in joins)
    return [_joined(own[place], own[place + 1]) if place in joins else own[place] for place in kept]


def _assigned(matrix: Floats) -> Counter[float]:
    """The scores of the pairs in the best one-to-one assignment."""
    return Counter(matrix[linear_sum_assignment(-matrix)].tolist())


def _matrix(rows: Sequence[Block], columns: Sequence[Block], similarity: Similarity) -> Floats:
    return np.array([[similarity(row.text, column.text) for column in columns] for row in rows])


def _with_neighbours(plain: Floats) -> Floats:
    """The similarities, where a good pair gains from the best of the pairs around it."""
    raised = plain.copy()
    for row, column in np.argwhere(plain > LEAST_SIMILARITY):
        around = plain[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].ravel().tolist()
        around.remove(plain[row, column])
        raised[row, column] += NEIGHBOUR_BONUS * sum(sorted(around)[-NEIGHBOURS:])
    return raised


def _distance(one: Box, other: Box) -> float:
    """The larger of the distances across and down between two centres."""
    return max(abs(one.x + one.right - other.x - other.right), abs(one.y + one.bottom - other.y - other.bottom)) / 2


def _lab(colour: Sequence[int]) -> Sequence[float]:
    lab: list[float] = cv2.cvtColor(np.array([[colour]], np.float32) / 255, cv2.COLOR_RGB2Lab).ravel().tolist()
    return lab


def ciede2000(one: Sequence[float], other: Sequence[float]) -> float:
    """The difference of two CIELAB colours, as in Sharma, Wu and Dalal (2005). Angles are in degrees."""

    def vividness(chroma: float) -> float:
        return float(np.sqrt(chroma**7 / (chroma**7 + 25**7)))

    def cos(angle: float) -> float:
        return float(np.cos(np.radians(angle)))

    light, a, b = np.transpose([one, other])
    a = a * (1.5 - vividness(np.hypot(a, b).mean()) / 2)
    chroma, hue = np.hypot(a, b), np.degrees(np.arctan2(b, a)) % 360
    turn, middle = hue[1] - hue[0], hue.mean()
    if abs(turn) > 180:
        turn, middle = turn - np.copysign(360, turn), (middle + 180) % 360
    by_hue = 1 - 0.17 * cos(middle - 30) + 0.24 * cos(2 * middle)
    by_hue += 0.32 * cos(3 * middle + 6) - 0.2 * cos(4 * middle - 63)
    off_grey = (light.mean() - 50) ** 2
    in_light = (light[1] - light[0]) / (1 + 0.015 * off_grey / np.sqrt(20 + off_grey))
    in_chroma = (chroma[1] - chroma[0]) / (1 + 0.045 * chroma.mean())
    in_hue = 2 * np.sqrt(chroma.prod()) * np.sin(np.radians(turn / 2)) / (1 + 0.015 * chroma.mean() * by_hue)
    rotation = -2 * vividness(chroma.mean()) * np.sin(np.radians(60 * np.exp(-(((middle - 275) / 25) ** 2))))
    return float(np.sqrt(in_light**2 + in_chroma**2 + in_hue**2 + rotation * in_chroma * in_hue))


def without_text(drawn: Drawn) -> Image.Image:
    """The picture with its blocks painted out, squashed to a square of its shorter side."""
    height, width = drawn.pixels.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    for block in drawn.blocks:
        left, top, across, down = np.rint(np.multiply(block.box, [width, height] * 2)).astype(int)
        mask[top : top + down, left : left + across] = 255
    painted = Image.fromarray(cv2.inpaint(drawn.pixels, mask, INPAINT_RADIUS, cv2.INPAINT_TELEA))
    return painted.resize((min(width, height),) * 2, Image.Resampling.LANCZOS)


def _embedding(drawn: Drawn) -> Floats:
    """Of unit length."""
    model = _clip_model()
    if isinstance(model, str):
        raise Unavailable(model)
    import torch

    small = without_text(drawn).resize((model.config.image_size,) * 2, Image.Resampling.BICUBIC)
    channels = ((np.asarray(small) / 255 - CLIP_MEAN) / CLIP_SPREAD).transpose(2, 0, 1)
    with torch.no_grad():
        vector: Floats = model(torch.tensor(channels[None], dtype=torch.float32)).image_embeds[0].double().numpy()
    return vector / np.linalg.norm(vector)


@cache
def _clip_model() -> Any:
    """CLIP's image encoder, or a sentence that says why it cannot be had."""
    try:
        for module in ("torch", "transformers"):
            require_extra(module, "clip", "CLIP")
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        whole = transformers.CLIPConfig.from_pretrained(CLIP_MODEL)
        whole.vision_config.projection_dim = whole.projection_dim
        model, loaded = transformers.CLIPVisionModelWithProjection.from_pretrained(
            CLIP_MODEL, config=whole.vision_config, output_loading_info=True
        )
    except VhsiteError as error:
        return str(error)
    except (OSError, ValueError, RuntimeError) as error:
        return f"The model {CLIP_MODEL} could not be loaded: {str(error).strip().splitlines()[0]}"
    # Weights that a file lacks would be random.
    return f"The model {CLIP_MODEL} is not a CLIP." if loaded["missing_keys"] else model.float().eval()
