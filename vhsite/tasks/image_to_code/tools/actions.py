"""The tools that change or draw the workspace: render, write, crop, inpaint, snapshot and revert."""

from __future__ import annotations

import io
import re
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from vhsite.errors import suggestion
from vhsite.harness.protocols import ToolFailure, ToolOutput
from vhsite.page.components import component_in
from vhsite.page.page import MAIN, MAX_PAGE_BYTES, Page, collect
from vhsite.page.reply import extract_html
from vhsite.primitives.pixels import covered, show
from vhsite.prose import counted
from vhsite.store.base import Box, Files
from vhsite.store.files import write_atomic
from vhsite.store.pictures import png_bytes
from vhsite.tasks.image_to_code.tools import arguments, pixels, styles
from vhsite.tasks.image_to_code.tools.edits import apply_edits
from vhsite.tasks.image_to_code.tools.session import RENDER, ToolSession, confined
from vhsite.tasks.image_to_code.tools.views import View, observed

SLICE_HEIGHT = 2000
"""Clients and providers shrink a taller image, and its text with it."""
MAX_SLICES = 5
MAX_CROPS_SHOWN = 12
MAX_INPAINT_PIXELS = 8_000_000
UNDO = "before-revert"
_NAME = re.compile(r"\w[\w.-]{0,59}")


def render(session: ToolSession, _: arguments.RenderArguments) -> ToolOutput:
    view = session.draw()
    write_atomic(session.writable(RENDER), view.png)
    images, notes = slices(view, view.box)
    drawn = view.capture.render.notes if view.capture else ()
    text = [
        f"Drew {session.page().main} to {RENDER}: {view.size}. The target is {session.target.size}.",
        *drawn,
        *styles.font_notes(session),
        *notes,
    ]
    return ToolOutput("\n".join(text), images, observation=observed("browser", view))


def slices(view: View, region: Box) -> tuple[list[bytes], list[str]]:
    """A region as images that a model sees at full size, and the sentences that explain them."""
    tops = range(int(region.y), int(region.bottom), SLICE_HEIGHT)
    parts = [Box(region.x, top, region.width, min(SLICE_HEIGHT, region.bottom - top)) for top in tops[:MAX_SLICES]]
    notes = [f"It comes in slices that begin at y = {', '.join(str(part.y) for part in parts)}."] * (len(tops) > 1)
    notes += [f"What lies below y = {parts[-1].bottom} is not shown."] * (len(tops) > MAX_SLICES)
    return [view.cut_png(part) for part in parts], notes


def write(session: ToolSession, given: arguments.WriteArguments) -> ToolOutput:
    if given.html is None and not given.edits:
        raise ToolFailure("Give `html` (the whole document) or `edits` (changes to the present one).")
    if given.html is not None and not given.html.strip():
        raise ToolFailure(f"`html` is empty. {MAIN} was not changed.")
    page = session.page() if given.html is None else _written(given.html)
    main = page.main
    if main != MAIN and any(edit.selector for edit in given.edits):
        raise ToolFailure(f"{main} is a component, so an edit needs `find`, not a `selector`. It was not changed.")
    document, changed = apply_edits(page.files[main].decode(), given.edits)
    data = document.encode(errors="replace")
    if len(data) > MAX_PAGE_BYTES:
        raise ToolFailure(f"A page may hold at most {MAX_PAGE_BYTES >> 20} MiB. {MAIN} was not changed.")
    _put(session, ({} if given.html is None else page.files) | {main: data})
    edited = f" The edits changed {counted(changed, 'place')}." if given.edits else ""
    return ToolOutput(f"Wrote {main}: {counted(len(data), 'byte')}.{edited}")


def _written(code: str) -> Page:
    """A component with its files, or else the HTML as it is, but for a fence around it."""
    if component := component_in(code):
        return Page({MAIN: component[0].encode(errors="replace"), **component[1]})
    html = (extract_html(code) or code) if code.lstrip().startswith(("```", "~~~")) else code
    return Page({MAIN: html.encode(errors="replace")})


def _put(session: ToolSession, files: Files) -> None:
    """Write files that the page may use, and take away the picture of the page as it was."""
    paths = {name: session.writable(name) for name in files}
    for name, data in files.items():
        write_atomic(paths[name], data)
    old = session.workspace / RENDER
    if old.is_file() and not session.protects(old):
        old.unlink()


def crop(session: ToolSession, given: arguments.CropArguments) -> ToolOutput:
    view = session.view(given.on)
    cuts = ([arguments.Cut(bbox=given.bbox, name=given.name)] if given.bbox else []) + given.regions
    if not cuts:
        raise ToolFailure("Give a `bbox`, or several in `regions`.")
    return _save_assets(session, "crop", view, [(cut, view.sharpest(view.region(cut.bbox))) for cut in cuts], [])


def inpaint(session: ToolSession, given: arguments.InpaintArguments) -> ToolOutput:
    view = session.view(given.on, words=not given.erase)
    region = view.region(given.bbox)
    if region.area > MAX_INPAINT_PIXELS:
        raise ToolFailure(f"The region is too large to inpaint: the limit is {MAX_INPAINT_PIXELS:,} pixels.")
    wanted = given.erase or [line.box for line in view.lines]
    boxes = [box._replace(x=box.x - region.x, y=box.y - region.y) for box in wanted if box.overlap(region)]
    if not boxes:
        raise ToolFailure(
            f"No `erase` box lies in {show(region)}. They are in page pixels, like the bbox."
            if given.erase
            else f"No text was found in {show(region)}. Name the parts to paint out in `erase`, or use crop."
        )
    cut = view.cut(region)
    mask = np.zeros(cut.shape[:2], bool)
    for box in boxes:
        mask |= covered(cut, [box]) if given.erase else pixels.glyphs(cut, box)
    if mask.all():
        raise ToolFailure("That would erase the whole region. Widen the bbox, so that there is something to fill from.")
    image = Image.fromarray(pixels.painted_out(cut, mask))
    lines = f"{counted(len(boxes), 'line')} of text (by {view.method})"
    what = counted(len(boxes), "box", "boxes") if given.erase else lines
    return _save_assets(session, "inpaint", view, [(given, image)], [f"Painted out {what} from the pixels around."])


def _save_assets(
    session: ToolSession, tool: str, view: View, cuts: list[tuple[arguments.Cut, Image.Image]], notes: list[str]
) -> ToolOutput:
    """Save all the pictures, or none if one has a bad name."""
    files: Files = {}
    text, shown = [], []
    for cut, image in cuts:
        region = view.region(cut.bbox)
        default = f"{tool}-" + "-".join(str(int(value)) for value in region)
        bare = re.sub(r"(?i)\A(\./)?assets/|\.(png|jpe?g|webp)\Z", "", cut.name or default)
        if (path := f"assets/{_plain(bare)}.png") in files:
            raise ToolFailure(f"Two regions are named {bare!r}. Nothing was saved.")
        files[path] = png_bytes(image)
        size = f"{region.width} x {region.height} px"
        if image.width != region.width:
            size = f"{image.width} x {image.height} sharp pixels: give it a width and height of {size}"
        text += [f"Saved {show(region)} of the {view.name} as {path} ({size}).", *view.cut_note(cut.bbox)]
        shown += [files[path]] * (max(image.size) <= SLICE_HEIGHT)
    _put(session, files)
    return ToolOutput("\n".join([*text, *notes]), shown[:MAX_CROPS_SHOWN], observation=observed("pixels", view))


def _plain(name: str) -> str:
    joined = "-".join(name.split())
    if not _NAME.fullmatch(joined) or ".." in joined:
        raise ToolFailure(f"{name[:80]!r} cannot be a name. Use up to 60 letters, digits, dashes and dots; no folders.")
    return joined


def snapshot(session: ToolSession, given: arguments.CheckpointArguments) -> ToolOutput:
    name, files = _plain(given.name), session.page().files
    replaced = " It replaces the earlier one of that name." if _checkpoint(session, name).exists() else ""
    _keep(session, name, files)
    return ToolOutput(f"Saved {MAIN} and {counted(len(files) - 1, 'asset')} as '{name}'.{replaced}")


def revert(session: ToolSession, given: arguments.CheckpointArguments) -> ToolOutput:
    name = _plain(given.name)
    path = _checkpoint(session, name)
    if not path.is_file():
        known = (saved.stem for saved in path.parent.glob("*.zip"))
        raise ToolFailure(f"There is no snapshot '{name}'. {suggestion(name, known)}")
    try:
        with zipfile.ZipFile(path) as archive:
            files = {entry: archive.read(entry) for entry in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise ToolFailure(f"The snapshot '{name}' is damaged. {MAIN} was not changed.") from error
    page = collect(session.workspace)
    present = page.files if page else {}
    if present:
        _keep(session, UNDO, present)
    _put(session, {entry: data for entry, data in files.items() if present.get(entry) != data})
    undo = f" The page as it was a moment ago is the snapshot '{UNDO}'." if present else ""
    return ToolOutput(f"Restored {MAIN} and {counted(len(files) - 1, 'asset')} from '{name}'.{undo}")


def _checkpoint(session: ToolSession, name: str) -> Path:
    """Where the state lies inside the workspace, its own folder might be a link that leads out."""
    root = session.workspace if session.state.is_relative_to(session.workspace) else session.state
    return confined(root, (session.state / "snapshots" / f"{name}.zip").relative_to(root).as_posix())


def _keep(session: ToolSession, name: str, files: Files) -> None:
    """One archive, written by one rename, so that a checkpoint is never half there."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for entry, data in files.items():
            archive.writestr(zipfile.ZipInfo(entry), data)
    write_atomic(_checkpoint(session, name), buffer.getvalue())
