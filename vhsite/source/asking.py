"""Asks a model about pictures. A question ends in an answer that counts as evidence, or in `Unavailable`."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from vhsite.errors import InfrastructureError
from vhsite.models import images
from vhsite.models.asking import Answer, ask_json, observe
from vhsite.models.client import SIMULATED, Models
from vhsite.models.messages import Block, Image, Message, Reply, Request, Text
from vhsite.models.meter import Workload
from vhsite.models.prompts import fill
from vhsite.store.cells import Observation
from vhsite.store.experiment import ModelProfile
from vhsite.store.files import read_files, version_of

M = TypeVar("M", bound=BaseModel)

MAX_OUTPUT_TOKENS = 16_000
MAXIMUM = 5.0
PROMPT_TOKENS = 800
_PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class ModelAnswer(Answer[M]):
    """Its `reason` says why it is no evidence, when it is not."""

    observation: Observation

    @property
    def admitted(self) -> M | None:
        return self.value if self.observation.admission == "admitted" else None


def picture_request(
    purpose: str,
    profile: ModelProfile,
    shown: Sequence[Image],
    words: str,
    simulate: Callable[[], object],
    system: str = "",
) -> Request:
    """One message: the images, named when there are several, then the words. A dry run answers with `simulate`."""
    content: list[Block] = []
    for image in shown:
        content += [Text(f"The {image.label}:"), image] if len(shown) > 1 else [image]

    def simulated(_: Request) -> list[Block]:
        answer = simulate()
        return [Text(answer if isinstance(answer, str) else json.dumps(answer))]

    most = min(MAX_OUTPUT_TOKENS, profile.max_tokens)
    return Request(purpose, [Message("user", [*content, Text(words)])], system, max_tokens=most, simulate=simulated)


def ask(models: Models, profile: str, request: Request, kind: type[M], *, needs_image: bool = True) -> ModelAnswer[M]:
    """The answer as a `kind`. It is admitted if it is whole and every picture of the request reached the model."""
    answer = ask_json(models, profile, request, kind)
    observation = observe(request, answer.reply, answered=answer.value is not None, needs_image=needs_image)
    return ModelAnswer(answer.value, answer.reason or "the images did not reach it", answer.reply, observation)


class Unavailable(InfrastructureError):
    """A model gave no usable answer. The message says why, and is safe to publish."""


class Declined(Unavailable):
    """The model refused to answer about these images."""


@dataclass(frozen=True)
class Asker:
    models: Models
    name: str

    @property
    def profile(self) -> ModelProfile:
        return self.models.profiles[self.name]

    @property
    def model(self) -> str:
        return SIMULATED if self.models.simulated else self.profile.model

    def ask(
        self, name: str, shown: Mapping[str, bytes], kind: type[M], simulate: Callable[[], object], **values: object
    ) -> M:
        """Send the prompt `name` with these pictures. The same arguments always make the same request."""
        pictures = [Image(png, label, tiled=True) for label, png in shown.items()]
        return self.send(self.request(name, pictures, simulate, **values), kind)[0]

    def request(self, name: str, shown: list[Image], simulate: Callable[[], object], /, **values: object) -> Request:
        words, system = fill(_PROMPTS, name, **values), fill(_PROMPTS, "system")
        return picture_request(name, self.profile, shown, words, simulate, system)

    def send(self, request: Request, kind: type[M]) -> tuple[M, Reply]:
        who = f"The {self.name} model gave no answer"
        try:
            said = ask(self.models, self.name, request, kind, needs_image=False)
        except InfrastructureError as error:
            raise Unavailable(f"{who}: {error}") from error
        if said.admitted is None:
            raise (Declined if said.reply.outcome == "refused" else Unavailable)(f"{who}: {said.reason}.")
        return said.admitted, said.reply

    def workload(
        self, size: tuple[int, int], calls: tuple[int, int], pictures: int, output: tuple[int, int]
    ) -> Workload:
        """Calls that each show `pictures` of this size. At worst every one is asked twice."""
        limits = images.limits(self.profile)
        each = images.image_tokens(self.profile, *size)
        if max(images.fitted_size(limits, *size)) < images.LEGIBLE * max(size):
            tiles = images.tile_boxes(limits, *size)
            each += sum(images.image_tokens(self.profile, int(tile.width), int(tile.height)) for tile in tiles)
        sent, low, high = PROMPT_TOKENS + pictures * each, calls[0], 2 * calls[1]
        return Workload(self.name, (low, high), (low * sent, high * sent), (low * output[0], high * output[1]))


@cache
def prompts_version() -> str:
    """Changes with the wording of any judging prompt."""
    return version_of({name: data.replace(b"\r\n", b"\n") for name, data in read_files(_PROMPTS).items()})[:12]


def one_line(text: str, longest: int) -> str:
    return " ".join(text.split())[:longest]
