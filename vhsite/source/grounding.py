"""Finds the lines of a source's text from the best evidence that its case holds: a reference, a PDF, OCR or a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pydantic import JsonValue

from vhsite import browser
from vhsite.cache import made_by
from vhsite.errors import VhsiteError
from vhsite.models.client import Models
from vhsite.models.meter import Workload
from vhsite.primitives.captures import Capture, Pixels, Word
from vhsite.primitives.lines import word_lines
from vhsite.primitives.pixels import find_ink
from vhsite.primitives.text import joined, key_of
from vhsite.source import ocr, tiling
from vhsite.source.asking import Asker, Unavailable, one_line
from vhsite.source.banks import Line, TextBank, Truth, TruthSetting
from vhsite.source.checking import Unusable, require_likeness, with_gaps_filled
from vhsite.source.images import pixels_of
from vhsite.source.ocr_engine import engine_version
from vhsite.source.pdf import pdf_lines
from vhsite.source.pictures import find_pictures, mark_lines
from vhsite.source.source import Original
from vhsite.store.base import Box, digest_of
from vhsite.store.experiment import CaseRecord
from vhsite.thresholds.truth import TRUTH

_LABELS = {"dom": "reference HTML", "pdf": "PDF"}

_NOT_PICTURES = ("<canvas", "<iframe", "<object", "<embed")
"""The words in these are the page's own, though its DOM does not hold them."""


def bank_key(
    original: Original, draw: Callable[..., object], models: Models | None, roles: Sequence[str], *settings: str
) -> str:
    """A hash of all that decides the bank that the function `draw` makes of a case.

    `roles` are the profiles that it calls, if they are defined.
    """
    case = original.record
    called = {role: models.profiles[role].identity_id for role in roles if models and models.has(role)}
    parts: dict[str, JsonValue] = {
        "case": [case.sha256, case.details],
        "code": made_by(draw),
        "ocr": engine_version(),
        "browser": {**browser.environment()} if case.details.get("has_reference") else None,
        "models": {**called, "simulated": models.simulated} if models and called else None,
        "settings": [*settings],
    }
    return digest_of(parts)


def draw_reference(original: Original) -> Capture | None:
    """The case's reference page in the case's window, if it has one."""
    page = original.reference
    return browser.draw(page, original.viewport, original.outside(), quick=True) if page else None


def ground(
    original: Original, truth: TruthSetting = "auto", models: Models | None = None, drawn: Capture | None = None
) -> TextBank:
    """The source's lines. `auto` takes the first of dom, pdf and ocr that suits; what does not gives way to OCR.

    `drawn` is the reference, if the caller has drawn it already.
    """
    if truth == "model":
        if models is None or not models.has("grounding"):
            raise VhsiteError("Truth from a model needs a model profile named 'grounding'.")
        return ground_with_model(original.png, models)
    pixels, notes = original.pixels, list[str]()
    try:
        if truth in ("auto", "dom") and (drawn := drawn or draw_reference(original)):
            return _bank("dom", pixels, dom_lines(drawn, pixels), notes)
    except Unusable as reason:
        notes.append(f"The reference HTML was not used as truth: {reason}.")
    try:
        if truth in ("auto", "pdf") and original.pdf:
            return _bank("pdf", pixels, pdf_lines(original.pdf, original.record.name, pixels), notes)
    except Unusable as reason:
        notes.append(f"The PDF was not used as truth: {reason}.")
    if truth in _LABELS and not notes:
        notes.append(f"The case has no {_LABELS[truth]}, so its text was read by OCR.")
    return _bank("ocr", pixels, ocr.find_lines(pixels), notes)


def ground_image(png: bytes) -> TextBank:
    """What can be known from a picture alone."""
    pixels = pixels_of(png)
    return _bank("ocr", pixels, ocr.find_lines(pixels), [])


def _bank(truth: Truth, pixels: Pixels, lines: list[Line], notes: list[str]) -> TextBank:
    pictures = find_pictures(pixels, [line.box for line in lines if line.required])
    if truth in ("ocr", "model"):
        lines = mark_lines(lines, pictures, pixels)
    if added := sum(line.required and line.fills_gap for line in lines):
        notes = [*notes, f"The {_LABELS[truth]} lacks {added} of the source's lines as text, so OCR read those."]
    if unread := sum(line.required and not line.legible for line in lines):
        notes = [*notes, f"OCR could not read {unread} of the source's lines; they are compared as pictures."]
    numbered = [line.replace(id=f"t{number}") for number, line in enumerate(lines, 1)]
    height, width = pixels.shape[:2]
    return TextBank(truth=truth, width=width, height=height, lines=numbered, pictures=pictures, notes=notes)


def dom_lines(page: Capture, source: Pixels) -> list[Line]:
    """The source's lines, from the reference's painted words. Raises Unusable if it does not show the same page."""
    if page.pixels is None:
        raise Unusable(f"it cannot be drawn ({page.render.fault})")
    lines = require_likeness(page.pixels, source, lines_of(page.words, page.pixels))
    if not lines:
        raise Unusable("it has no live text")
    whole = Box(0, 0, page.render.width, page.render.height)
    images = (each for each in page.painters if each.image and not each.tag.startswith(_NOT_PICTURES))
    pictures = [whole if each.is_root else each.box for each in images]
    return with_gaps_filled(lines, source, pictures)


def lines_of(words: Sequence[Word], pixels: Pixels) -> list[Line]:
    """Visible words, joined where they follow each other on one line of one block."""
    visible = (index for index, word in enumerate(words) if word.ink)
    runs = [[words[index] for index in line] for line in word_lines(words, visible, TRUTH.dom_column_gap)]
    lines = []
    for run in runs:
        if worded := [index for index, word in enumerate(run) if key_of(word.text).letters]:
            kept = run[worded[0] : worded[-1] + 1]
            box = Box.around(word.ink for word in kept if word.ink).rounded()
            vertical = kept[0].vertical or (box.height > 2 * box.width and len(kept[0].text) > 2)
            ink = find_ink(pixels, box, vertical=vertical)
            colour = ink.colour if ink else kept[0].colour
            text = joined([word.text for word in kept])
            lines.append(Line(text=text, box=box, vertical=vertical, colour=colour))
    return lines


def ground_with_model(png: bytes, models: Models) -> TextBank:
    """Raises Unavailable rather than return a bank that leaves out a part of the page."""
    pixels, asker = pixels_of(png), Asker(models, "grounding")
    height, width = pixels.shape[:2]
    frames = tiling.frames(asker.profile, Box(0, 0, width, height))
    lines: list[Line] = []
    dropped = 0
    for frame in frames:
        read, on_blank = _read(asker, pixels, frame, alone=len(frames) == 1)
        lines += read
        dropped += on_blank
    notes = ["Simulated: OCR stood in for the grounding model."] if models.simulated else []
    if dropped:
        notes.append(f"The grounding model placed {dropped} of its lines where the source is blank; they are left out.")
    return _bank("model", pixels, lines, notes)


def _read(asker: Asker, pixels: Pixels, frame: tiling.PageTile, *, alone: bool) -> tuple[list[Line], int]:
    """The lines of one strip, and how many more the model put on blank pixels."""
    image, simulate = frame.image(pixels, "source"), partial(_simulated, pixels, frame)
    width, height = frame.size
    request = asker.request("grounding", [image], simulate, width=width, height=height, thousandths=frame.thousandths)
    sightings, reply = asker.send(request, tiling.Sightings)
    worded = [seen for seen in sightings.found if key_of(seen.text).letters]
    placed = [box and _line(pixels, seen.text, box) for seen in worded for box in [frame.on_page(seen, reply)]]
    lines = list({(line.text, line.box): line for line in placed if line and frame.owns(line.box)}.values())
    on_blank = sum(not line for line in placed)
    problem = None
    if on_blank > TRUTH.model_on_blank_share * len(placed):
        problem = f"placed {on_blank} of {len(placed)} lines where the source is blank"
    elif not lines and (seen_by_ocr := len(_by_ocr(pixels, frame))) >= (1 if alone else TRUTH.model_overlooked_lines):
        problem = f"found no text where OCR reads {seen_by_ocr} lines"
    if problem:
        asker.models.forget(asker.name, request)
        raise Unavailable(f"The {asker.name} model {problem}.")
    return lines, on_blank


def _line(pixels: Pixels, text: str, box: Box) -> Line | None:
    """The line with the box of the ink in and just around a model's box. None if that is blank."""
    vertical = box.height > 1.5 * box.width and len(text.strip()) > 2
    ink = find_ink(pixels, box, vertical=vertical, pad=max(2, round(min(box.width, box.height) / 4)))
    if ink is None:
        return None
    return Line(text=one_line(text, 1000), box=ink.box, vertical=vertical, colour=ink.colour)


def _by_ocr(pixels: Pixels, frame: tiling.PageTile) -> list[Line]:
    return [line for line in ocr.find_lines(pixels) if line.required and line.legible and frame.owns(line.box)]


def _simulated(pixels: Pixels, frame: tiling.PageTile) -> object:
    return {"found": [frame.placed(line.text, line.box) for line in _by_ocr(pixels, frame)]}


def estimate(case: CaseRecord, models: Models, profile: str = "grounding") -> list[Workload]:
    asker, source = Asker(models, profile), case.pictures[0]
    frames = tiling.frames(asker.profile, Box(0, 0, source.width, source.height))
    return [asker.workload(frames[0].size, (len(frames), len(frames)), 1, (1000, 8000))]
