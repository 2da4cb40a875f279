"""Tries a model with a small image and with a tool, through the same calls that a run makes."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import PIL.Image
from PIL import ImageDraw, ImageFont

from vhsite.doctor.diagnosis import Diagnosis, State
from vhsite.models.client import Models
from vhsite.models.messages import Image, Message, Reply, Request, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.meter import BudgetExhausted, Meter
from vhsite.models.providers.failures import ProviderError
from vhsite.resources import DEFAULT_TASK
from vhsite.store.experiment import Experiment
from vhsite.store.pictures import png_bytes

SECONDS = 180.0
"""For each call. A local server may have to load its model first."""
NUMBER_SHOWN = "4827"
NUMBER_LOOKED_UP = "9153"

_TOOL = ToolSpec(
    "look_up",
    "Gives the number of a locker.",
    {"type": "object", "properties": {"owner": {"type": "string"}}, "required": ["owner"]},
)


def ping(name: str, experiment: Experiment, meter: Meter) -> Iterator[Diagnosis]:
    """Whether the profile's model sees images and calls tools. A lack fails only if the experiment needs it."""
    profile = experiment.models[name]
    models = Models({name: profile.replace(retries=min(profile.retries, 1))}, meter)
    controllers = {condition.controller for condition in experiment.conditions if condition.model == name}
    trials = [
        ("images", _try_image, bool(controllers) or experiment.task == DEFAULT_TASK),
        ("tools", _try_tool, bool(controllers & {"tool_loop", "agent_sdk"})),
    ]
    answered = False
    for ability, trial, needed in trials:
        subject = f"Ping: {name}, {ability}"
        try:
            works, detail = trial(models, name)
        except BudgetExhausted as error:
            yield Diagnosis(subject, "FAILED", f"It was not tried. {error}")
            return
        except ProviderError as error:
            if not answered:
                yield Diagnosis(f"Ping: {name}", "FAILED", str(error))
                return
            works, detail = False, str(error)
        answered = True
        lacking: State = "FAILED" if needed else "warning"
        yield Diagnosis(subject, "ok" if works else lacking, detail)


def _try_image(models: Models, name: str) -> tuple[bool, str]:
    picture = PIL.Image.new("RGB", (256, 128), "white")
    ImageDraw.Draw(picture).text((128, 64), NUMBER_SHOWN, "black", ImageFont.load_default(72), anchor="mm")
    reply = _ask(models, name, [Message("user", [Image(png_bytes(picture)), _prompt("image")])])
    if NUMBER_SHOWN in reply.text.replace(",", ""):
        return True, f"It sees images: {reply.model} read the number in a test image."
    return False, f"It does not see images: shown the number {NUMBER_SHOWN}, {_said(reply)}."


def _try_tool(models: Models, name: str) -> tuple[bool, str]:
    history = [Message("user", [_prompt("tool")])]
    reply = _ask(models, name, history, [_TOOL])
    uses = [block for block in reply.content if isinstance(block, ToolUse)]
    if not uses:
        return False, f"It ignores tools, so it suits only the `single` controller: asked to call one, {_said(reply)}."
    if any(use.name != _TOOL.name or use.malformed is not None for use in uses):
        return False, "It garbles tool calls: the name or the arguments could not be read."
    results = [ToolResult(use.id, [Text(NUMBER_LOOKED_UP)]) for use in uses]
    reply = _ask(models, name, [*history, Message("assistant", reply.content), Message("user", results)], [_TOOL])
    if NUMBER_LOOKED_UP in reply.text.replace(",", ""):
        return True, "It calls tools and reads their results."
    return False, f"It calls tools but does not read their results: given {NUMBER_LOOKED_UP}, {_said(reply)}."


def _ask(models: Models, name: str, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Reply:
    reply = models.call(name, Request("ping", messages, tools=tools, deadline=time.monotonic() + SECONDS))
    if reply.outcome == "timeout" and not reply.text:
        raise ProviderError(f"{models.profiles[name].model} wrote nothing in {SECONDS:.0f} seconds.")
    return reply


def _said(reply: Reply) -> str:
    words = " ".join(reply.text.split())
    return f"it said {words[:80]!r}" if words else f"it said nothing ({reply.outcome})"


def _prompt(name: str) -> Text:
    return Text((Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip())
