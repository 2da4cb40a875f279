"""Regenerates each bundled case's snapshot and PDF from its src.html: `make devset`, or give the cases' names.

With the same Chromium and kit on Linux the output is the same byte for byte; another version may change a case's hash.
A reference is flow HTML with no script, request or absolute position. Both of its sides must be multiples of 8 px (set
`width` and `min-height` on `body`), and it must fit its viewport's width and print on one sheet.
"""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from vhsite import textio
from vhsite.browser import picture as draw_picture
from vhsite.browser.chromium import launch_options
from vhsite.errors import VhsiteError
from vhsite.page.page import read_page
from vhsite.primitives.viewport import Viewport
from vhsite.source.images import open_pdf
from vhsite.source.listing import natural_key
from vhsite.source.loading import CaseSettings
from vhsite.validation import validate

DEVSET = Path(__file__).resolve().parent.parent / "devset"
PAPER_STEP = 8
"""Chromium rounds paper sizes. A multiple of 8 px comes out exact."""
PDF_DATE = re.compile(rb"(/(?:CreationDate|ModDate) \(D:)\d{14}")


def read_viewport(folder: Path) -> Viewport:
    path = folder / "case.json"
    settings = validate(CaseSettings, textio.read_json(path), path)
    viewport = settings.viewport
    if viewport.width is None or not isinstance(viewport.height, int):
        raise VhsiteError(f"{path}: give the viewport's width and height, which decide the snapshot's size.")
    return Viewport(viewport.width, viewport.height, device=settings.device or "desktop")


def print_page(browser: Browser, html: Path, viewport: Viewport, height: int) -> bytes:
    """The page as it looks on screen, on one sheet of its own size, with a fixed date."""
    with browser.new_page(viewport={"width": viewport.width, "height": viewport.height}) as page:
        page.emulate_media(media="screen")
        page.goto(html.as_uri())
        pdf = page.pdf(width=f"{viewport.width}px", height=f"{height}px", print_background=True)
    with open_pdf(pdf, html) as document:
        if len(document) != 1:
            raise VhsiteError(f"{html}: prints on {len(document)} pages. Leave some room below its last line.")
    # The same number of digits, so that the PDF's byte offsets hold.
    return PDF_DATE.sub(rb"\g<1>20250101000000", pdf)


def regenerate(browser: Browser, folder: Path) -> str:
    """Write the snapshot and the PDF, or neither. Returns a line for the user."""
    html = folder / "src.html"
    viewport = read_viewport(folder)
    picture = draw_picture(read_page(html), viewport, beside=folder)
    size = f"{picture.width} x {picture.height}"
    if picture.png is None or picture.notes:
        raise VhsiteError(f"{html}: {' '.join(picture.notes)}")
    if picture.width != viewport.width:
        raise VhsiteError(f"{html}: the page is {size} px, wider than its viewport of {viewport.width} px.")
    if picture.width % PAPER_STEP or picture.height % PAPER_STEP:
        raise VhsiteError(f"{html}: the page is {size} px. Make both sides multiples of {PAPER_STEP}.")
    made = {
        folder / "page_snapshot.png": picture.png,
        folder / "src.pdf": print_page(browser, html, viewport, picture.height),
    }
    changed = [path for path, data in made.items() if not path.is_file() or path.read_bytes() != data]
    for path in changed:
        path.write_bytes(made[path])
    return f"{folder.name}: {size}, {'rewritten' if changed else 'unchanged'}"


def main() -> None:
    known = sorted((path.parent.name for path in DEVSET.glob("*/src.html")), key=natural_key)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="the cases to regenerate (default: all)")
    names = parser.parse_args().cases or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no {DEVSET.name}/{unknown[0]}/src.html. The cases are: {', '.join(known)}")
    try:
        with sync_playwright() as playwright, playwright.chromium.launch(**launch_options()) as browser:
            for name in names:
                print(regenerate(browser, DEVSET / name), flush=True)
    except VhsiteError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
