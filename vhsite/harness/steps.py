"""Keeps small pictures of an epoch's tool calls: what each showed the agent, and the artifact after each change."""

from __future__ import annotations

import io
from collections.abc import Sequence

from PIL import Image

from vhsite.harness.protocols import Drafts, Snapshot
from vhsite.store.base import Files, Picture
from vhsite.store.cells import ToolCall
from vhsite.store.files import sha256
from vhsite.store.pictures import store_illustration

MOST_SHOWN = 60
"""Of the pictures that tools return in one epoch, the first so many are kept."""
MOST_DRAFTS = 8
"""Of the versions that the artifact passes through in one epoch, the last so many are drawn."""


class Steps:
    """The pictures are made when the epoch is over, so they take none of the agent's time."""

    def __init__(self, drafts: Drafts | None) -> None:
        self.files: Files = {}
        """The pictures that `pictured` has named, to be stored with the epoch."""
        self._drafts = drafts
        self._shown: dict[int, Sequence[bytes]] = {}
        self._changed: dict[int, Files] = {}
        self._latest = drafts.draft() if drafts else None

    def keep(self, number: int, images: Sequence[bytes]) -> None:
        """Note the end of the tool call with this number, and the pictures that it returned."""
        self._shown[number] = images[: MOST_SHOWN - sum(map(len, self._shown.values()))]
        if self._drafts and (draft := self._drafts.draft()) and draft != self._latest:
            self._latest = self._changed[number] = draft
            self._changed = dict(list(self._changed.items())[-MOST_DRAFTS:])

    def pictured(self, calls: Sequence[ToolCall], snapshot: Snapshot | None) -> list[ToolCall]:
        """The calls with their pictures. `snapshot` is the artifact as the epoch left it."""
        after: dict[int, Picture] = {}
        last = self._drafts.draft() if self._drafts and self._changed else None
        for number, draft in self._changed.items():
            if draft == last and snapshot and snapshot.pictures:
                after[number] = snapshot.pictures[0]
            elif self._drafts and draft != last and (png := self._drafts.picture(draft)):
                after[number] = self._stored(png)
        return [
            call.replace(
                pictures=[*call.pictures, *map(self._stored, self._shown.get(call.number, ()))],
                after=after.get(call.number, call.after),
            )
            for call in calls
        ]

    def _stored(self, png: bytes) -> Picture:
        with Image.open(io.BytesIO(png)) as image:
            picture, files = store_illustration(f"step-{sha256(png)[:16]}", image)
        self.files |= files
        return picture
