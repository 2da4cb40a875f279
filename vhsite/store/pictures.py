"""Makes the record and the thumbnail of an image when it is stored, so that building a site never decodes one."""

from __future__ import annotations

import io
from pathlib import PurePosixPath

from PIL import Image

from vhsite.store.base import Files, Picture
from vhsite.store.files import sha256

THUMBNAIL_SIZE = (240, 180)


def png_bytes(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def store_picture(path: str, png: bytes, label: str = "", *, thumbnail: bool = True) -> tuple[Picture, Files]:
    """The record of a PNG, and the files to store. The thumbnail shows the top of a tall image."""
    files = {path: png}
    small = str(PurePosixPath(path).with_suffix(".thumb.webp")) if thumbnail else None
    with Image.open(io.BytesIO(png)) as image:
        width, height = image.size
        if small:
            shown = min(height, max(1, width * THUMBNAIL_SIZE[1] // THUMBNAIL_SIZE[0]))
            top = image.crop((0, 0, width, shown)).convert("RGB")
            top.thumbnail(THUMBNAIL_SIZE, Image.Resampling.LANCZOS)
            buffer = io.BytesIO()
            top.save(buffer, "WEBP", quality=50)
            files[small] = buffer.getvalue()
    return Picture(path=path, sha256=sha256(png), width=width, height=height, thumbnail=small, label=label), files
