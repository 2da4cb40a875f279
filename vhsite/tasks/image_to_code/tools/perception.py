"""Puts the tools' questions to a model, and keeps account of whether its answers count as evidence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from vhsite.harness.protocols import ToolOutput
from vhsite.models.asking import observe
from vhsite.models.client import Models
from vhsite.models.messages import Image, Request
from vhsite.models.prompts import fill
from vhsite.source import asking, tiling
from vhsite.store.base import Box
from vhsite.store.cells import Observation
from vhsite.tasks.image_to_code.tools.views import View, observed

Found = list[tuple[Box, str]]

_WHY_NOT = {
    "invalid_missing_image_bytes": "no image reached the model",
    "invalid_no_verdict": "the reply did not answer the question",
    "invalid_empty_reply": "the reply was empty",
    "invalid_cut_off": "the reply was cut off",
    "invalid_refused": "the model declined",
}


class Ruling(BaseModel):
    verdict: Annotated[Literal["true", "false", "unknown"], BeforeValidator(lambda word: str(word).strip().lower())]
    evidence: str = ""


def prompt(name: str, /, **values: object) -> str:
    return fill(Path(__file__).parent / "prompts", name, **values)


class Inquiry:
    """The model calls of one use of a tool. It counts as evidence only if every one of them does."""

    def __init__(self, tool: str, models: Models, profile: str, views: Sequence[View]) -> None:
        self.tool, self.models, self.name, self.views = tool, models, profile, views
        self.profile = models.profiles[profile]
        self._calls: list[Observation] = []

    @property
    def admitted(self) -> bool:
        return all(call.admission == "admitted" for call in self._calls)

    def say(self, shown: Sequence[Image], words: str, simulate: Callable[[], str]) -> str:
        """An answer in the model's own words."""
        request = self._request(shown, words, simulate)
        reply = self.models.call(self.name, request)
        self._calls.append(observe(request, reply, answered=bool(reply.text.strip())))
        return reply.text.strip()

    def rule(self, shown: Sequence[Image], words: str, simulate: Callable[[], bool]) -> Ruling | None:
        """A verdict on a claim. `unknown` is an honest reply, but no evidence."""

        def simulated() -> object:
            return {"verdict": str(simulate()).lower(), "evidence": "Simulated: no model looked."}

        said = asking.ask(self.models, self.name, self._request(shown, words, simulated), Ruling)
        unknown = said.admitted is not None and said.admitted.verdict == "unknown"
        self._calls.append(said.observation.replace(admission="invalid_no_verdict") if unknown else said.observation)
        return said.value

    def locate(self, region: Box, name: str, simulate: Callable[[], Found], **values: object) -> Found:
        """Boxes in page pixels, from one call for each strip of the views that the prompt `name` is about."""
        found: Found = []
        strips = tiling.frames(self.profile, region)
        for frame in strips:
            shown = [frame.image(view.pixels, view.name) for view in self.views]
            size = {"width": frame.size[0], "height": frame.size[1], "scale": frame.box.width / frame.size[0]}
            words = prompt(name, part=len(strips) > 1, thousandths=frame.thousandths, **size, **values)

            def simulated(frame: tiling.PageTile = frame) -> object:
                return {"found": [frame.placed(text, box) for box, text in simulate() if frame.owns(box)]}

            said = asking.ask(self.models, self.name, self._request(shown, words, simulated), tiling.Sightings)
            sightings = said.value.found if said.value else []
            if not frame.on_scale(sightings, said.reply):
                self._calls.append(said.observation.replace(admission="invalid_no_verdict"))
                continue
            self._calls.append(said.observation)
            for seen in sightings:
                if (box := frame.on_page(seen, said.reply)) and frame.owns(box):
                    found.append((box, " ".join(seen.text.split())))
        return found

    def output(self, text: Sequence[str], found: int | None = None) -> ToolOutput:
        """The tool's result, closed by who answered and whether that counts."""
        deciding = next((call for call in self._calls if call.admission != "admitted"), self._calls[0])
        seen = observed(deciding.answered_by, *self.views, admission=deciding.admission)
        sent = (item for call in self._calls for item in call.inputs.items() if item[1] not in seen.inputs.values())
        inputs = {**seen.inputs, **{f"{name}, as sent ({n})": digest for n, (name, digest) in enumerate(sent, 1)}}
        closing = f"Answered by: the model {deciding.answered_by}."
        if not self.admitted:
            closing += f" This is not evidence: {_WHY_NOT[deciding.admission]} ({deciding.admission})."
        return ToolOutput(
            "\n".join([*text, closing]), found=found if self.admitted else None, observation=seen.replace(inputs=inputs)
        )

    def _request(self, shown: Sequence[Image], words: str, simulate: Callable[[], object]) -> Request:
        return asking.picture_request(self.tool, self.profile, shown, words, simulate, prompt("system"))
