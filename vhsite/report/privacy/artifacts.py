"""Publishes a candidate's files as text and data, never as files that a browser would run."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vhsite.redaction import Scrubber
from vhsite.report import formats
from vhsite.report.site.output import SiteWriter, stored_file
from vhsite.store.cells import Artifact

MAX_SHOWN = 200_000
"""Characters of a text that a page shows."""
MAX_FILE_BYTES = 20 << 20

_ENCODED = re.compile(r"(;base64,)[A-Za-z0-9+/=]{200,}")
_FRAGILE = re.compile(r"[\r\0]")
"""What an HTML parser would change in a text that a page prints."""
_FETCHED = "vhsite-fetched/"
"""The folder of frozen outside files, which a preview leaves out."""
# What a preview can use. Scripts are absent: they never run there.
_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    **{f".{name}": f"font/{name}" for name in ("woff", "woff2", "ttf", "otf")},
    ".jpg": "image/jpeg",
    ".ico": "image/x-icon",
    ".svg": "image/svg+xml",
    ".css": "text/css",
    "": "application/octet-stream",
}


@dataclass(frozen=True)
class PublishedFile:
    name: str
    size: int
    text: str
    """Whole, but for embedded files, which are folded."""
    data: str | None = None
    """The address of the data file, when the text is a page that can be previewed."""

    @property
    def shown(self) -> str:
        return self.text[:MAX_SHOWN]

    @property
    def remark(self) -> str:
        return f"Only the first {MAX_SHOWN:,} characters are shown." if len(self.text) > MAX_SHOWN else ""


def _read(folder: Path, name: str) -> bytes | None:
    path = stored_file(folder, name)
    try:
        return path.read_bytes() if path and path.stat().st_size <= MAX_FILE_BYTES else None
    except OSError:
        return None


def read_text(folder: Path, name: str, scrub: Scrubber) -> PublishedFile | None:
    """None when the file is missing, too large or not text."""
    data = _read(folder, name)
    if data is None or b"\0" in data[:400]:
        return None
    return PublishedFile(name, len(data), scrub.content(data.decode("utf-8-sig", errors="replace")))


def publish_artifact(
    output: SiteWriter, folder: Path, artifact: Artifact, scrub: Scrubber, *, printed: bool = False
) -> PublishedFile | None:
    """Publish a page's data. With `printed`, the cell's page holds its text, so a short one is not stored twice."""
    main = read_text(folder, artifact.main, scrub)
    if main is None or not artifact.main.lower().endswith((".html", ".htm")):
        return main
    assets = {}
    for name in artifact.files:
        kind = _TYPES.get(PurePosixPath(name).suffix.lower())
        if kind and not name.startswith(_FETCHED) and (data := _read(folder, name)) is not None:
            if kind in ("text/css", "image/svg+xml"):
                data = scrub.content(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            assets[name] = output.data({"type": kind, "base64": base64.b64encode(data).decode()})
    folded = _ENCODED.sub(lambda found: f"{found[1]}… {formats.size(len(found[0]))} …", main.text)
    whole_in_page = printed and folded == main.text and len(folded) <= MAX_SHOWN and not _FRAGILE.search(folded)
    data_file = output.data({"name": main.name, "html": None if whole_in_page else main.text, "assets": assets})
    return PublishedFile(main.name, main.size, folded, data_file)
