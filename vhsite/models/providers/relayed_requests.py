"""Reads a request in Anthropic's wire format that another program composed, to meter and transcribe it."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import PIL.Image

from vhsite.models.images import patches
from vhsite.models.outgoing import ContentSize, byte_length
from vhsite.store.files import sha256


@dataclass(frozen=True)
class RelayedRequest:
    plain: Any
    """The same JSON with a hash in place of each file's bytes."""
    size: ContentSize
    images: list[Any]
    pictures: Sequence[bytes] = ()
    """The bytes of each of `images`."""


def newest(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The messages that the model has not yet answered."""
    answered = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    return messages[answered[-1] + 1 :] if answered else messages


def read(wire: Any) -> RelayedRequest:
    images: list[dict[str, Any]] = []
    pictures: list[bytes] = []
    lengths: list[int] = []

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node]
        if not isinstance(node, dict):
            lengths.append(byte_length(str(node)))
            return node
        if node.get("type") == "tool_use":  # The model's own arguments, whatever they look like.
            lengths.append(byte_length(str(node)))
            return node
        if node.get("type") == "base64" and isinstance(node.get("data"), str):
            data = base64.b64decode(node["data"])
            if size := _pixels(data):
                images.append({"sha256": sha256(data), "sent_size": list(size)})
                pictures.append(data)
            else:
                lengths.append(len(data))
            return {"media_type": node.get("media_type"), "sha256": sha256(data)}
        return {key: plain(value) for key, value in node.items()}

    result = plain(wire)
    image_tokens = sum(patches(*image["sent_size"]) for image in images)
    return RelayedRequest(result, ContentSize(sum(lengths), image_tokens), images, pictures)


def _pixels(data: bytes) -> tuple[int, int] | None:
    try:
        return PIL.Image.open(io.BytesIO(data)).size
    except (OSError, PIL.Image.DecompressionBombError):
        return None
