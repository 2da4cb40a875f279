"""Regenerate each bundled case's snapshot and PDF from its src.html."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

DEVSET = Path(__file__).resolve().parent.parent / "devset"


def main(names: list[str]) -> None:
    """Render the named cases, or all of them."""
    folders = [DEVSET / name for name in names] or sorted(p.parent for p in DEVSET.glob("*/src.html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for folder in folders:
            viewport = json.loads((folder / "case.json").read_text(encoding="utf-8"))["viewport"]
            page = browser.new_page(viewport=viewport)
            page.emulate_media(media="screen")
            page.goto((folder / "src.html").as_uri())
            page.screenshot(path=folder / "page_snapshot.png", full_page=True)
            width = page.evaluate("document.documentElement.scrollWidth")
            height = page.evaluate("document.documentElement.scrollHeight")
            page.pdf(path=folder / "src.pdf", width=f"{width}px", height=f"{height}px", print_background=True)
            page.close()
            print(f"{folder.name}: {width} x {height}")


if __name__ == "__main__":
    main(sys.argv[1:])
