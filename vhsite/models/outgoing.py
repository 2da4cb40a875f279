"""Makes a request ready to send: its images fitted and captioned, its size in tokens estimated."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from vhsite.models import images
from vhsite.models.images import Fitted, ImageLimits
from vhsite.models.messages import Block, Image, Message, Opaque, Request, SentImage, Text, ToolResult, ToolUse
from vhsite.store.experiment import ModelProfile

Part = Text | Fitted

# A conversation sends the same images on every turn; each is fitted once and forgotten with the conversation.
_parts: WeakKeyDictionary[Image, dict[ImageLimits, list[Part]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class ContentSize:
    """How much a request or a reply holds. Only the provider can count tokens exactly."""

    text_bytes: int = 0
    image_tokens: int = 0
    unseen_tokens: int = 0
    """The most that the provider may add itself: a history that it keeps, and pictures that it fetches."""

    @property
    def least_tokens(self) -> int:
        return self.text_bytes // 6 + self.image_tokens

    @property
    def likely_tokens(self) -> int:
        return -(-self.text_bytes * 2 // 7) + self.image_tokens

    @property
    def most_tokens(self) -> int:
        """With room for the instructions that providers add for tools."""
        return self.text_bytes // 2 + self.image_tokens + self.unseen_tokens + 1000


class Outgoing:
    """A request and the form in which each of its images goes out."""

    def __init__(self, profile: ModelProfile, request: Request) -> None:
        self.request = request
        self.max_tokens = request.max_tokens or profile.max_tokens
        self._limits = images.limits(profile, conversation=bool(request.tools))
        if len(self._records(request.messages)) > images.FEW_IMAGES:
            self._limits = images.limits(profile, conversation=True)
        self.images = self._records(request.messages)
        self.new_images = self._records(request.messages[-1:])
        tools = "".join(tool.name + tool.description + json.dumps(tool.schema) for tool in request.tools)
        words = request.system + tools + text_of(blocks_in(request.messages))
        self.size = ContentSize(byte_length(words), sum(self._limits.tokens(*sent.sent_size) for sent in self.images))

    def parts(self, block: Text | Image) -> list[Part]:
        """What stands for one block on the wire. Providers refuse blank text."""
        if isinstance(block, Text):
            return [Text(encodable(block.text))] if block.text.strip() else []
        return image_parts(self._limits, block)

    def _records(self, messages: Sequence[Message]) -> list[SentImage]:
        parts = (part for image in images_in(messages) for part in image_parts(self._limits, image))
        return [part.record for part in parts if isinstance(part, Fitted)]


def image_parts(within: ImageLimits, image: Image) -> list[Part]:
    """The fitted image, its true size when that differs, and its tiles when it asks for them and needs them."""
    known = _parts.setdefault(image, {})
    if within not in known:
        known[within] = _with_tiles(within, image)
    return known[within]


def _with_tiles(within: ImageLimits, image: Image) -> list[Part]:
    whole = images.fit(within, image)
    (width, height), (sent_width, sent_height) = whole.record.size, whole.record.sent_size
    if (width, height) == (sent_width, sent_height):
        return [whole]
    caption = f"[{image.label}: its true size is {width} x {height} px; it is shown at {sent_width} x {sent_height}]"
    blurred = image.tiled and max(sent_width, sent_height) < images.LEGIBLE * max(width, height)
    if not blurred or len(tiles := images.tile(within, image)) == 1:
        return [Text(caption), whole]
    record = replace(whole.record, change=f"{whole.record.change}, followed by {len(tiles)} tiles")
    parts: list[Part] = [Text(caption), replace(whole, record=record)]
    for box, tile in tiles.items():
        place = f"x {box.x:.0f} to {box.right:.0f}, y {box.y:.0f} to {box.bottom:.0f}"
        parts += [Text(f"[{tile.label} of {len(tiles)}, in detail: {place}]"), images.fit(within, tile)]
    return parts


def images_in(messages: Sequence[Message]) -> list[Image]:
    """Every image in the messages, those in tools' results too."""
    return [block for block in blocks_in(messages) if isinstance(block, Image)]


def text_of(blocks: Iterable[Block]) -> str:
    """All in the blocks that is paid for as text. Reasoning that goes back is, even when it is encrypted."""
    texts = []
    for block in blocks:
        match block:
            case Text():
                texts.append(block.text)
            case ToolUse():
                texts.append(block.name + json.dumps(block.sent_back, ensure_ascii=False))
            case Opaque():
                texts.append(json.dumps(block.block, ensure_ascii=False))
    return "".join(texts)


def byte_length(text: str) -> int:
    return len(text.encode(errors="replace"))


def encodable(text: str) -> str:
    """The text without halves of surrogate pairs, which cut text may hold and which would fail a request."""
    return text.encode(errors="replace").decode()


def blocks_in(messages: Sequence[Message]) -> Iterator[Block]:
    """Every block in the messages, with a tool's result replaced by what it holds."""
    for message in messages:
        for block in message.content:
            yield from block.content if isinstance(block, ToolResult) else [block]
