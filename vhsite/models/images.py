"""Fits images to what a model accepts, so that no provider refuses them or shrinks them unseen."""

from __future__ import annotations

import io
import math
import re
from dataclasses import dataclass, replace

import PIL.Image
import PIL.ImageOps

from vhsite.errors import VhsiteError
from vhsite.models.messages import Image, SentImage
from vhsite.models.providers.catalog import is_claude
from vhsite.store.base import Box
from vhsite.store.experiment import ModelProfile
from vhsite.store.files import sha256
from vhsite.store.pictures import encoded

PATCH = 28
FEW_IMAGES = 20
"""Past this many images in a request, each must fit `CONVERSATION_EDGE`."""
CONVERSATION_EDGE = 2000
CONVERSATION_BYTES = 1_000_000
"""Every image is sent again with each turn, and a request may hold 32 MB."""
LEGIBLE = 0.6
"""Below this scale, small print is lost and tiles are worth their tokens."""
MAX_TILES = 12
OVERLAP = 48
UNSHRUNK_TOKENS = 40_000
"""Taken as the most that one picture costs where the provider is not known to shrink it: 5,800 px square, or more."""

_MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "WEBP": "image/webp"}
EARLIER_CLAUDE = re.compile(r"claude-(?:3|(?:opus|sonnet|haiku)-4(?![-.][7-9](?!\d)))")
"""The models before 4.7."""
_ORIENTATION = 0x0112


@dataclass(frozen=True)
class ImageLimits:
    """The largest image that a model sees unshrunk, and what it bills for one."""

    edge: int = 2048
    patches: int = 4784
    encoded_bytes: int = 5_000_000
    """Of one image, as base64."""
    patch: int = PATCH
    """The side of a patch, in pixels."""
    short_edge: int = 8000
    image_tokens: int = 0
    patch_tokens: float = 1

    def holds(self, width: int, height: int) -> bool:
        short, long = sorted((width, height))
        return long <= self.edge and short <= self.short_edge and patches(width, height, self.patch) <= self.patches

    def tokens(self, width: int, height: int) -> int:
        """The input tokens of an image that is sent at this size."""
        return self.image_tokens + math.ceil(patches(width, height, self.patch) * self.patch_tokens)


def _by_tiles(image_tokens: int, tile_tokens: int) -> ImageLimits:
    return ImageLimits(patch=512, short_edge=768, image_tokens=image_tokens, patch_tokens=tile_tokens)


# From OpenAI's guide to images. The first match decides.
_OPENAI = {
    r"gpt-4o-mini": _by_tiles(2833, 5667),
    r"gpt-(4\.1|5|5\.[1-4])-nano": ImageLimits(patches=1536, patch=32, patch_tokens=2.46),
    r"gpt-(4\.1|5|5\.[1-4])(-codex)?-mini": ImageLimits(patches=1536, patch=32, patch_tokens=1.62),
    r"o4-mini": ImageLimits(patches=1536, patch=32, patch_tokens=1.72),
    r"gpt-5\.[23]": ImageLimits(patches=1536, patch=32, patch_tokens=1.2),
    r"gpt-5\.4": ImageLimits(patches=2500, patch=32, patch_tokens=1.2),
    r"gpt-5\.[5-9]|gpt-[6-9]": ImageLimits(patch=32, patch_tokens=1.2),
    r"(chat)?gpt-4": _by_tiles(85, 170),
    r"gpt-5": _by_tiles(70, 140),
    r"o[13]\b": _by_tiles(75, 150),
}
_GEMINI_PATCH = 48
"""Google gives no size for Gemini 3's tokens. This is that of Gemini 2, which makes 16 x 16 of 768 x 768 px."""
_GEMINI_TOKENS = {"MEDIA_RESOLUTION_LOW": 280, "MEDIA_RESOLUTION_MEDIUM": 560, "": 1120}


@dataclass(frozen=True)
class Fitted:
    data: bytes
    media_type: str
    record: SentImage


def pixels_of(data: bytes, *, whole: bool = False) -> tuple[int, int] | None:
    """The width and height of an encoded image. None if the bytes do not begin as one, or with `whole`, are not one."""
    try:
        image = PIL.Image.open(io.BytesIO(data))
        if whole:
            image.load()
        return image.size
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None


def limits(profile: ModelProfile, *, conversation: bool = False) -> ImageLimits:
    """History cannot be changed later, so a `conversation` takes the tighter limits from its first turn."""
    within = _family_limits(profile)
    if conversation:
        return replace(within, edge=min(within.edge, CONVERSATION_EDGE), encoded_bytes=CONVERSATION_BYTES)
    return replace(within, encoded_bytes=10_000_000) if profile.provider == "anthropic" else within


def _family_limits(profile: ModelProfile) -> ImageLimits:
    name = profile.model.rpartition("/")[2].removeprefix("ft:").lower()
    if EARLIER_CLAUDE.search(name):
        return ImageLimits(1568, 1568)
    if is_claude(profile):
        return ImageLimits(2576)
    if re.match(r"gemini-([3-9]|\w+-latest)", name):
        tokens = next(count for level, count in _GEMINI_TOKENS.items() if level in str(profile.extra_body).upper())
        return ImageLimits(patches=tokens, patch=_GEMINI_PATCH, image_tokens=tokens, patch_tokens=0)
    return next((within for family, within in _OPENAI.items() if re.match(family, name)), ImageLimits())


def patches(width: int, height: int, side: int = PATCH) -> int:
    return math.ceil(width / side) * math.ceil(height / side)


def fitted_size(within: ImageLimits, width: int, height: int) -> tuple[int, int]:
    """The largest size of the same shape that the model sees as it is."""
    longest = max(width, height)
    for edge in range(min(longest, within.edge), 0, -1):
        size = max(1, round(width * edge / longest)), max(1, round(height * edge / longest))
        if within.holds(*size):
            return size
    return 1, 1


def image_tokens(profile: ModelProfile, width: int, height: int) -> int:
    """Input tokens of one image after fitting. For a model of no known family they are an estimate."""
    within = limits(profile)
    return within.tokens(*fitted_size(within, width, height))


def most_tokens(profile: ModelProfile) -> int:
    """The most input tokens of a picture whose size is not known."""
    within = limits(profile)
    if is_claude(profile):
        return within.patches
    return max(UNSHRUNK_TOKENS, within.tokens(within.edge, min(within.edge, within.short_edge)))


def tile(within: ImageLimits, image: Image) -> dict[Box, Image]:
    """Overlapping strips by their place in the image, each sent at a legible scale while `MAX_TILES` suffice."""
    whole = _upright(_open(image), image.label)
    return {
        box: Image(encoded(whole.crop((box.x, box.y, box.right, box.bottom)), "PNG"), f"{image.label}, part {number}")
        for number, box in enumerate(tile_boxes(within, *whole.size), 1)
    }


def tile_boxes(within: ImageLimits, width: int, height: int) -> list[Box]:
    """Strips as wide as the image, so that no line of text is cut. Only one too wide for that is cut into columns."""
    rows = width <= max(height, within.edge)
    across, along = (width, height) if rows else (height, width)
    scale = min(1.0, within.edge / across)
    longest = within.edge if across * scale <= within.short_edge else within.short_edge
    room = min(longest, within.patches // math.ceil(across * scale / within.patch) * within.patch) / scale
    count = min(MAX_TILES, max(1, math.ceil((along - OVERLAP) / (math.floor(room) - OVERLAP))))
    length = along if count == 1 else math.ceil((along + OVERLAP * (count - 1)) / count)
    starts = [min(index * (length - OVERLAP), along - length) for index in range(count)]
    return [Box(0, start, width, length) if rows else Box(start, 0, length, height) for start in starts]


def fit(within: ImageLimits, image: Image) -> Fitted:
    """The image as it will be sent: the same bytes when they already fit."""
    picture = _open(image)
    kind, data = picture.format or "", image.data
    changes = []
    turned = kind == "JPEG" and picture.getexif().get(_ORIENTATION, 1) != 1
    if kind not in _MEDIA_TYPES or picture.mode == "CMYK" or turned:
        picture, kind = _upright(picture, image.label), "PNG"
        data = encoded(picture, kind)
        changes.append("converted to PNG")
    size, sent = picture.size, fitted_size(within, *picture.size)
    if sent != size or _too_heavy(data, within):
        picture = _upright(picture, image.label)
        smaller = picture
        if sent != size:
            smaller, kind = picture.resize(sent, PIL.Image.Resampling.LANCZOS), "PNG"
            data = encoded(smaller, kind)
        qualities = [92, 80, 60]
        while _too_heavy(data, within):
            if qualities:
                quality = qualities.pop(0)
            else:
                sent = max(1, sent[0] * 4 // 5), max(1, sent[1] * 4 // 5)
                smaller = picture.resize(sent, PIL.Image.Resampling.LANCZOS)
            kind, data = "JPEG", encoded(smaller, "JPEG", quality=quality)
        if sent != size:
            changes.append(f"scaled to {sent[0]} x {sent[1]}")
        if kind == "JPEG":
            changes.append(f"recompressed as JPEG at quality {quality}")
    record = SentImage(image.label, sha256(image.data), size, sent, ", ".join(changes) or None)
    return Fitted(data, _MEDIA_TYPES[kind], record)


def _too_heavy(data: bytes, within: ImageLimits) -> bool:
    return 4 * math.ceil(len(data) / 3) > within.encoded_bytes


def _open(image: Image) -> PIL.Image.Image:
    try:
        return PIL.Image.open(io.BytesIO(image.data))
    except PIL.Image.DecompressionBombError as error:
        raise VhsiteError(f"The image '{image.label}' has too many pixels to send to a model.") from error
    except (OSError, ValueError) as error:
        raise VhsiteError(f"The image '{image.label}' is not in a format that can be read.") from error


def _upright(picture: PIL.Image.Image, label: str) -> PIL.Image.Image:
    """The picture as a viewer shows it: turned by its EXIF tag, and on white where it is transparent."""
    try:
        picture = PIL.ImageOps.exif_transpose(picture)
    except (OSError, SyntaxError) as error:
        raise VhsiteError(f"The image '{label}' is damaged: {error}.") from error
    if picture.has_transparency_data:
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
