"""The tools that ask about pictures: grep, inspect, align and invoke_model."""

from __future__ import annotations

import json
import math
import re

import PIL.Image
import PIL.ImageColor
from rapidfuzz import fuzz

from vhsite.errors import VhsiteError, suggestion
from vhsite.harness.protocols import ToolFailure, ToolOutput
from vhsite.models.client import Models
from vhsite.models.messages import Image
from vhsite.models.providers import credentials
from vhsite.page.page import MAIN
from vhsite.primitives.pixels import find_ink, hex_of, show
from vhsite.primitives.text import folded
from vhsite.prose import counted
from vhsite.source import tiling
from vhsite.source.images import MAX_FILE_BYTES, decode_image
from vhsite.store.base import Box
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.tools import PERCEPTION, RECIPES, arguments, lines, offered_profiles, pixels, styles
from vhsite.tasks.image_to_code.tools.actions import MAX_SLICES, slices
from vhsite.tasks.image_to_code.tools.perception import Found, Inquiry, prompt
from vhsite.tasks.image_to_code.tools.session import RENDER, ToolSession, confined
from vhsite.tasks.image_to_code.tools.views import View, answer, listing

ZOOMED_EDGE = 1000
MAX_ZOOM = 4
PART = (750, 600)
"""A larger region is enlarged in parts of at most this size, each to twice that."""
SOURCE_CHARACTERS = 200_000
_ALL_TEXT = ("", "*", ".*", "all text")
_FIGURES = re.compile(r"(all )?(the )?(figure|picture|image|photo|icon|logo|illustration|graphic)(s?)")
_COLOUR = re.compile(r"#(?:[0-9a-f]{3}){1,2}")
_NO_MODEL = "No perception model is set"


def grep(session: ToolSession, given: arguments.GrepArguments) -> ToolOutput:
    query = " ".join(given.query.split())
    if _COLOUR.fullmatch(query.lower()):
        return _grep_colour(session, given, query.lower())
    view = session.view(given.on, words=session.needs_words)
    if session.perceiver is None:
        found, method, notes = _find(view, query)
        return answer([*_matches(view, found, given), *notes], method, view, found=len(found))
    inquiry = Inquiry("grep", session.perceiver, PERCEPTION, [view])
    kind = "text" if query.lower() in _ALL_TEXT else "figures" if query.lower() == "figures" else "query"
    seen = inquiry.locate(view.box, "grep", lambda: _find(view, query)[0], kind=kind, query=query)
    found = [(box, _quoted(text)) for box, text in seen]
    return inquiry.output(_matches(view, found, given) if found or inquiry.admitted else [], len(found))


def _matches(view: View, found: Found, given: arguments.GrepArguments) -> list[str]:
    entries = [f"{show(box)} {text}" for box, text in found]
    head = f"{counted(len(found), 'match', 'matches')} in the {view.name} ({view.size})"
    return [head + (", as [x, y, width, height]:" if found else "."), *listing(entries, given.limit)]


def _grep_colour(session: ToolSession, given: arguments.GrepArguments, query: str) -> ToolOutput:
    """`#404` may be a colour or a ticket's number, so both are looked for."""
    view = session.view(given.on, words=True)
    red, green, blue = PIL.ImageColor.getrgb(query)[:3]
    found = [_described(match) for match in lines.search(view.lines, query) if match.exact]
    found += [(box, f"an area of {query}") for box in pixels.patches(view.pixels, (red, green, blue))]
    return answer(_matches(view, found, given), f"pixels+{view.method}", view, found=len(found))


def _find(view: View, query: str) -> tuple[Found, str, list[str]]:
    """What can be found without a model, the method that found it, and what could not be looked for."""
    text, method = view.lines, view.method
    if query.lower() in _ALL_TEXT:
        return [(line.box, _line_text(line)) for line in text], method, view.unread_note(view.box)
    found = [_described(match) for match in lines.search(text, query)]
    figures = _FIGURES.fullmatch(query.lower())
    if figures and (figures[4] or not found):
        found += [(box, "a figure") for box in view.figures]
        return found, f"pixels+{method}", [f"{_NO_MODEL}: pixels tell where figures are, but not what they show."]
    notes = [] if found else [f"{_NO_MODEL}: only text, `figures` and colours can be found, not things described."]
    return found, method, notes + ([] if found else view.unread_note(view.box, query))


def _described(match: lines.Match) -> tuple[Box, str]:
    words = _line_text(match.parts[0], match.text)
    context = f" in {_quoted(match.context)}" if match.context != match.text else ""
    return match.box, words + context + ("" if match.exact else " (a near match)")


def _line_text(line: lines.TextLine, text: str | None = None) -> str:
    return _quoted(text or line.text) + (f" {hex_of(line.colour)}" if line.colour else "")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def inspect(session: ToolSession, given: arguments.InspectArguments) -> ToolOutput:
    if given.format == "code":
        return _source(session)
    reads = given.format not in ("colour", "image", "style")
    view = session.view(given.on, words=reads and session.needs_words)
    region = view.region(given.bbox)
    head = [f"{show(region)} of the {view.name} ({view.size}).", *view.cut_note(given.bbox)]
    head.append(pixels.describe_colours(view.cut(region)))
    if given.format == "colour":
        on_one_ground = min(region.width, region.height) <= 200 and pixels.palette(view.cut(region))[0][1] > 0.55
        ink = find_ink(view.pixels, region, pad=0) if on_one_ground else None
        marks = [f"Marks of {hex_of(ink.colour)} lie within {show(ink.box)}."] if ink else []
        return answer([*head, *marks], "pixels", view)
    if given.format == "image":
        shown, notes = _enlarged(view, region) if given.bbox or _zoom(region) > 1 else slices(view, region)
        return answer([*head, *notes], "pixels", view, images=shown)
    if given.format == "style" and view.capture:
        return answer([*head, *styles.page_styles(session, region)], "styles", view)
    if given.format == "style":
        return answer([*head, *styles.target_fonts(view, region)], "ocr+pixels", view)
    if session.perceiver is None:
        text, found = _read(view, region, given.format)
        return answer([*head, *text], view.method, view, found=found)
    inquiry = Inquiry("inspect", session.perceiver, PERCEPTION, [view])
    strips = tiling.frames(inquiry.profile, region)
    for frame in strips:
        image = Image(zoomed(view, frame.box), view.name)
        simulated = "" if session.calls_out else "\n".join(["Simulated.", *_read(view, frame.box, "text")[0]])
        said = inquiry.say([image], prompt("inspect", format=given.format), simulated.strip)
        head += [f"In {show(frame.box)}:"] * (len(strips) > 1) + [said]
    return inquiry.output(head)


def _source(session: ToolSession) -> ToolOutput:
    page = session.page()
    text = page.files[page.main].decode(errors="replace")
    rest = ["The rest of the file is not shown."] * (len(text) > SOURCE_CHARACTERS)
    return ToolOutput("\n".join([f"{page.main}:", text[:SOURCE_CHARACTERS], *rest]))


def _enlarged(view: View, region: Box) -> tuple[list[bytes], list[str]]:
    """A region at twice its size or more, in parts if it is large; and the sentences that explain them."""
    columns, rows = math.ceil(region.width / PART[0]), math.ceil(region.height / PART[1])
    if columns * rows > MAX_SLICES:
        shown, notes = slices(view, region)
        return shown, [*notes, "It is too large to enlarge. Inspect a smaller region for that."]
    width, height = math.ceil(region.width / columns), math.ceil(region.height / rows)
    xs, ys = range(int(region.x), int(region.right), width), range(int(region.y), int(region.bottom), height)
    parts = [Box(x, y, min(width, region.right - x), min(height, region.bottom - y)) for y in ys for x in xs]
    zoom = max(2, _zoom(parts[0]))
    where = f", in these parts: {', '.join(map(show, parts))}" * (len(parts) > 1)
    return [zoomed(view, part, zoom) for part in parts], [f"It is enlarged {zoom} times{where}."]


def _read(view: View, region: Box, form: arguments.Format) -> tuple[list[str], int]:
    """What can be told of a region without a model, and how many lines it has."""
    found = [f"{show(line.box)} {_line_text(line)}" for line in lines.within(view.lines, region)]
    text = [f"{counted(len(found), 'line')} of text" + (", as [x, y, width, height]:" if found else ".")]
    text += listing(found, 400, "Inspect a smaller region to see them.")
    text += view.unread_note(region)
    if form == "describe":
        text += [f"{show(box)} a figure" for box in view.figures if box.overlap(region)]
        text.append(f"{_NO_MODEL}, so what the region shows cannot be described; this is what could be measured.")
    elif form != "text":
        text.append(f"{_NO_MODEL}, so this cannot be given as {form}; these are its plain lines.")
    return text, len(found)


def _zoom(region: Box) -> int:
    return max(1, min(MAX_ZOOM, int(ZOOMED_EDGE // max(region.width, region.height))))


def zoomed(view: View, region: Box, least: int = 1) -> bytes:
    """A small region enlarged, since models misread a picture that is only a few patches high."""
    if (zoom := max(least, _zoom(region))) == 1:
        return view.cut_png(region)
    size = int(region.width * zoom), int(region.height * zoom)
    return png_bytes(view.sharpest(region).resize(size, PIL.Image.Resampling.LANCZOS))


def align(session: ToolSession, given: arguments.AlignArguments) -> ToolOutput:
    if not folded(given.text):
        raise ToolFailure("`text` is blank. Give the words that you expect in the bbox.")
    view = session.view(given.on, words=session.needs_words)
    region, cut = view.region(given.bbox), view.cut_note(given.bbox)
    if session.perceiver is None:
        verdict, text = _align(view, region, given.text)
        return answer([f"{verdict}: {text[0]}", *text[1:], *cut], view.method, view)
    inquiry = Inquiry("align", session.perceiver, PERCEPTION, [view])
    ruling = inquiry.rule(
        [Image(zoomed(view, region), view.name)],
        prompt("align", text=given.text),
        lambda: _align(view, region, given.text)[0] == "match",
    )
    verdict = {"true": "match", "false": "mismatch"}.get(ruling.verdict if ruling else "", "unknown")
    return inquiry.output([f"{verdict}: {ruling.evidence if ruling else 'there is no verdict.'}", *cut])


def _align(view: View, region: Box, text: str) -> tuple[str, list[str]]:
    """The verdict without a model, and the sentences that support it."""
    inside = lines.within(view.lines, region)
    said = " ".join(line.text for line in inside)
    wanted, got = folded(text), folded(said)
    place = show(Box.around(line.box for line in inside)) if inside else ""
    reads = f"the region reads {_quoted(said[:600])}, at {place}." if inside else "the region holds no text."
    if wanted == got:
        recased = "".join(text.split()) != "".join(said.split())
        return "match", [reads, *["Letter case or the style of a mark differs."] * recased]
    if unread := view.unread_note(region, text):
        return "unknown", [unread[0], f"As far as it could be read, {reads}"]
    matches = lines.search(view.lines, text)
    here = [match for match in matches if match.box.overlap(region)]
    nearest = sorted(matches, key=lambda match: abs(match.box.x - region.x) + abs(match.box.y - region.y))[:3]
    where = [f"{'The' if m.exact else 'Nearly the same'} text is at {show(m.box)}." for m in nearest]
    similar = bool(got) and (bool(here) or fuzz.ratio(wanted, got) >= lines.NEAR or (len(got) > 3 and got in wanted))
    return "partial" if similar else "mismatch", [reads, *(where or [f"The text is nowhere in the {view.name}."])]


def invoke_model(session: ToolSession, given: arguments.InvokeModelArguments) -> ToolOutput:
    models, profile = _choose(session, given.profile)
    if given.recipe and given.recipe not in RECIPES:
        raise ToolFailure(f"There is no recipe '{given.recipe}'. {suggestion(given.recipe, RECIPES)}")
    instruction = given.instruction.strip()
    claim = (given.claim or "").strip() or (instruction if given.recipe == "verify" else "")
    if not (instruction or claim) and given.recipe in (None, "locate", "verify"):
        raise ToolFailure("Give an `instruction` or a `claim`.")
    usual = RECIPES[given.recipe].images if given.recipe else ()
    attached = given.images or [arguments.Attachment(source=source) for source in usual]
    views = [_view(session, attachment.source) for attachment in attached]
    regions = [view.region(attachment.bbox) for view, attachment in zip(views, attached, strict=True)]
    inquiry = Inquiry("invoke_model", models, profile, views)
    if given.recipe == "locate":
        if len(views) != 1 or claim:
            raise ToolFailure("The recipe 'locate' takes one image and no claim.")
        found = inquiry.locate(regions[0], "grep", list, kind="query", query=instruction)
        head = [f"{counted(len(found), 'match', 'matches')}, as [x, y, width, height]:"] * inquiry.admitted
        return inquiry.output([*head, *(f"{show(box)} {text}" for box, text in found)], len(found))
    shown = [
        Image(zoomed(view, region), f"{view.name}, region {show(region)}")
        if region != view.box
        else Image(view.png, view.name, tiled=len(views) <= 2)
        for view, region in zip(views, regions, strict=True)
    ]
    notes = [f"Attached: {'; '.join(image.label for image in shown) or 'nothing; list images in `images`'}."]
    words = prompt("invoke", recipe=given.recipe, instruction="" if instruction == claim else instruction, claim=claim)
    if not claim:
        return inquiry.output([inquiry.say(shown, words, lambda: "Simulated: no model looked."), *notes])
    ruling = inquiry.rule(shown, words, lambda: True)
    verdict = [f"Verdict: {ruling.verdict}. {ruling.evidence}"] if ruling else []
    return inquiry.output([*verdict, *notes])


def _choose(session: ToolSession, wanted: str | None) -> tuple[Models, str]:
    offered = offered_profiles(session.models.profiles if session.models else ())
    if session.models is None or not offered:
        raise ToolFailure("No model is set, so there is none to call.")
    name = wanted or next(name for name in (PERCEPTION, session.own_profile, offered[0]) if name in offered)
    if name is None or name not in offered:
        raise ToolFailure(f"There is no model profile '{name}'. {suggestion(name or '', offered)}")
    if wanted and session.calls_out:
        try:
            credentials.check(name, session.models.profiles[name])
        except VhsiteError as error:
            raise ToolFailure(f"The model profile '{name}' cannot be reached from here. Use another.") from error
    return session.models, name


def _view(session: ToolSession, source: str) -> View:
    """An old `render.png` is never sent: that name means the page as it is now."""
    name = source.strip().removeprefix(f"{session.workspace}/").removeprefix("./")
    if name.lower() in ("target", "target.png", "source"):
        return session.target
    if name.lower() in ("render", MAIN):
        return session.view("render")
    path = confined(session.workspace, name)
    if path.resolve() == (session.workspace / RENDER).resolve():
        return session.view("render")
    try:
        if not path.is_file():
            raise ToolFailure(f"There is no file {name!r} in the workspace. A source is `target`, `render` or a path.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ToolFailure(f"{name} is too large to send.")
        return View(name, png_bytes(decode_image(path.read_bytes(), name)))
    except OSError as error:
        raise ToolFailure(f"{name[:80]!r} cannot be read: {error.strerror}.") from error
    except VhsiteError as error:
        raise ToolFailure(str(error)) from error
