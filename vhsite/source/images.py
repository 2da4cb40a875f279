"""Reads images and PDF pages, however they were saved, as clean RGB pictures in CSS pixels."""

from __future__ import annotations

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from vhsite.errors import VhsiteError
from vhsite.primitives.captures import Pixels
from vhsite.source import signs
from vhsite.source.options import MAX_HEIGHT, MAX_WIDTH, MIN_SIDE, NO_CROP, Crop
from vhsite.textio import read_bytes

MAX_FILE_BYTES = 256 << 20
MAX_FILE_PIXELS = 160_000_000
"""As saved, before a retina scale is applied."""
MAX_PIXELS = 50_000_000
PIXELS_PER_POINT = 96 / 72
GROUNDS = ("white", "#1e1e1e")
"""For transparency. The dark one is the canvas that design tools show under an export."""

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"}
)
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_PASSWORD_ERROR = 4
_USER_UNIT = re.compile(rb"/UserUnit (\d*\.?\d+)(?![\d.]* 0 R)")
_pdfium = threading.RLock()


@dataclass(frozen=True)
class PdfPage:
    image: Image.Image
    pdf: bytes
    """A document of this page alone."""
    pages: int
    """How many the whole document has."""


@dataclass(frozen=True)
class Screenshot:
    """An image file's own pixels, with any transparency laid on a ground."""

    name: object
    image: Image.Image
    alpha: Image.Image | None
    on_dark: bool = False
    """The ground is dark, not white."""

    def in_css_pixels(self, scale: float, crop: Crop = NO_CROP) -> Image.Image:
        """With `scale` of its pixels to one CSS pixel, and without the margins of `crop`."""
        image = self.cropped(scale, crop)
        size = round(image.width / scale), round(image.height / scale)
        _check_size(*size, f"{self.name}, cropped by {crop.as_option()}" if any(crop) else self.name)
        if size != image.size:
            # Averaging is what a screen of lower density does, but it is uneven where pixels do not divide.
            image = image.resize(size, Image.Resampling.BOX if scale == round(scale) else Image.Resampling.LANCZOS)
        return image

    def cropped(self, scale: float, crop: Crop) -> Image.Image:
        """All its own pixels inside the margins of `crop`, which are in CSS pixels."""
        top, right, bottom, left = (round(margin * scale) for margin in crop)
        image = self.image.crop((left, top, max(left, self.image.width - right), max(top, self.image.height - bottom)))
        image.info.clear()
        return image


def is_pdf(data: bytes) -> bool:
    return b"%PDF-" in data[:1024] and not is_image(data)


def is_image(data: bytes) -> bool:
    """Whether a file begins like a PNG, JPEG or WebP."""
    return data.startswith((b"\x89PNG", b"\xff\xd8\xff")) or (data[:4], data[8:12]) == (b"RIFF", b"WEBP")


def read_source(path: Path) -> bytes:
    if data := read_bytes(path, MAX_FILE_BYTES):
        return data
    raise VhsiteError(f"{path}: the file is empty.")


def pixels_of(png: bytes) -> Pixels:
    """The pixels of a picture that vhsite itself stored."""
    with Image.open(io.BytesIO(png)) as image:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def decode_image(data: bytes, name: object, scale: float = 1.0) -> Image.Image:
    """The picture as a viewer shows it, on white, with `scale` image pixels to one CSS pixel."""
    return read_screenshot(data, name, scale).in_css_pixels(scale)


def read_screenshot(data: bytes, name: object, scale: float = 1.0, *, may_darken: bool = False) -> Screenshot:
    """Decode an image, unless it is past the limits at this scale.

    Transparency is laid on white or, with `may_darken`, on a dark ground where its text needs one.
    """
    with _opened(data, name) as file:
        # Finding the orientation decodes some formats, so what fits neither way is refused first.
        _check_size(round(file.width / scale), round(file.height / scale), name, either_way=True)
        image = ImageOps.exif_transpose(file)
        _check_size(round(image.width / scale), round(image.height / scale), name)
        image, alpha = _to_rgb(image)
    if alpha is None or alpha.getextrema()[0] == 255:
        return Screenshot(name, image, None)
    white, dark = (Image.composite(image, Image.new("RGB", image.size, ground), alpha) for ground in GROUNDS)
    on_dark = may_darken and signs.needs_dark_ground(np.asarray(white), np.asarray(dark))
    return Screenshot(name, dark if on_dark else white, alpha, on_dark)


def stated_density(data: bytes, name: object) -> tuple[int | None, int]:
    """The dots per inch that an image file states, and its width."""
    with _opened(data, name) as file:
        density = file.info.get("dpi", (None,))[0]
        if not density and "exif" in file.info and file.getexif().get(ExifTags.Base.ResolutionUnit, 2) == 2:
            density = file.getexif().get(ExifTags.Base.XResolution)
        return round(float(density)) if isinstance(density, Real) and 0 < float(density) < 10_000 else None, file.width


@contextmanager
def _opened(data: bytes, name: object) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > MAX_FILE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise VhsiteError(f"{name}: the image is past the limit of {MAX_FILE_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise VhsiteError(f"{name}: not a PDF or an image in one of these formats: {', '.join(_FORMATS)}.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise VhsiteError(f"{name}: the image is damaged: {error}.") from error


def _check_size(width: int, height: int, name: object, *, either_way: bool = False) -> None:
    across, down = sorted((width, height)) if either_way else (width, height)
    if min(width, height) < MIN_SIDE or across > MAX_WIDTH or down > MAX_HEIGHT:
        raise VhsiteError(
            f"{name}: the page is {width} x {height} px; the limit is from {MIN_SIDE} x {MIN_SIDE} "
            f"to {MAX_WIDTH} x {MAX_HEIGHT}."
        )
    if width * height > MAX_PIXELS:
        raise VhsiteError(
            f"{name}: the page has {width * height / 1e6:.0f} megapixels; the limit is {MAX_PIXELS // 10**6}. "
            "Crop it or, for a retina screenshot, set its scale."
        )


def _to_rgb(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The picture's colours, and its transparency."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        deep = np.asarray(image)
        grey = (deep.clip(0, 65535) >> 8).astype(np.uint8)
        if isinstance(clear := image.info.get("transparency"), int):
            grey[deep == clear] = 255
        image = Image.fromarray(grey)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    image = _to_srgb(image if image.mode == "CMYK" else image.convert("RGB"), profile)
    return image, alpha


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Pages are drawn in sRGB. A profile that is broken or does not fit the image is ignored, as browsers do."""
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else None
        if own and "srgb" not in ImageCms.getProfileDescription(own).casefold():
            image = ImageCms.profileToProfile(image, own, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):
        pass
    return image.convert("RGB")


@contextmanager
def open_pdf(data: bytes, name: object) -> Iterator[Any]:
    """A pypdfium2 document. PDFium is not thread-safe, so all use of it belongs inside this block."""
    import pypdfium2

    from vhsite.source.pdf_fonts import lend_fonts

    with _pdfium:
        lend_fonts()
        try:
            document = pypdfium2.PdfDocument(data)
            try:
                yield document
            finally:
                document.close()
        except pypdfium2.PdfiumError as error:
            if getattr(error, "err_code", None) == _PASSWORD_ERROR:
                raise VhsiteError(f"{name}: the PDF needs a password. Save a copy without one.") from error
            raise VhsiteError(f"{name}: the PDF is damaged: {error}") from error


def render_pdf(data: bytes, name: object, page: int = 1, width: int | None = None) -> PdfPage:
    """One page, counted from 1, at 96 dpi unless a width is given."""
    with open_pdf(data, name) as document:
        pages = len(document)
        if not 1 <= page <= pages:
            raise VhsiteError(f"{name}: there is no page {page}; the PDF has {pages}.")
        document.init_forms()
        points = document.get_page_size(page - 1)
        scale = width / points[0] if width else PIXELS_PER_POINT * _unit_of(document, page)
        size = round(points[0] * scale), round(points[1] * scale)
        _check_size(*size, name)
        drawn = _draw(document, page, scale)
        alone = data if pages == 1 else _cut_out(document, page, drawn, scale)
        return PdfPage(drawn.crop((0, 0, *size)), alone, pages)


def _draw(document: Any, page: int, scale: float) -> Image.Image:
    # PDFium rounds the bitmap's size up, so a hair less keeps whole sizes whole.
    image: Image.Image = document[page - 1].render(scale=scale * (1 - 1e-6)).to_pil().convert("RGB")
    return image


def _unit_of(document: Any, page: int) -> float:
    """The points in one unit of a page. PDFium has no call for this key, but writes it out as it found it."""
    unit = _USER_UNIT.search(copy_of_page(document, page))
    return (unit and float(unit[1])) or 1.0


def copy_of_page(document: Any, page: int) -> bytes:
    """A new document of one page, which holds all that the page inherited, and nothing of the catalogue."""
    import pypdfium2

    with closing(pypdfium2.PdfDocument.new()) as single:
        single.import_pages(document, [page - 1])
        return _saved(single)


def _cut_out(document: Any, page: int, drawn: Image.Image, scale: float) -> bytes:
    """A document of one page that looks as `drawn` does.

    A form and the state of layers belong to the catalogue. For a page that needs them, the others are deleted instead.
    """
    copy = copy_of_page(document, page)
    with open_pdf(copy, "the page") as single:
        if _draw(single, 1, scale).tobytes() == drawn.tobytes():
            return copy
    for index in reversed(range(len(document))):
        if index != page - 1:
            document.del_page(index)
    return _saved(document)


def _saved(document: Any) -> bytes:
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()
