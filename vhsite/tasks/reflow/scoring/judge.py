"""Asks a model whether the answer from the reflowed history is as good as the baseline's."""

from __future__ import annotations

import json
import random
from pathlib import Path

from pydantic import BaseModel, Field

from vhsite.models.asking import Answer, ask_json
from vhsite.models.client import Models
from vhsite.models.messages import Message, Request, Text

RUBRIC = (Path(__file__).parents[1] / "prompts" / "judge.md").read_text(encoding="utf-8").strip()
MAX_TOKENS = 4000


class Judgment(BaseModel):
    score: float = Field(ge=0, le=1, strict=True)
    reason: str = ""


def judge(models: Models, profile: str, history: str, baseline: str, answer: str) -> Answer[Judgment]:
    """The three texts go as JSON strings, so that none can pose as another or as the instructions."""
    material = json.dumps(
        {"history": history, "reference": baseline, "candidate": answer}, ensure_ascii=False, indent=1
    )
    pretended = Judgment(score=(0.6, 0.8, 1.0)[int(random.Random(material).random() * 3)], reason="Simulated.")
    request = Request(
        "judge",
        [Message("user", [Text(material)])],
        system=RUBRIC,
        max_tokens=min(MAX_TOKENS, models.profiles[profile].max_tokens),
        simulate=lambda _: [Text(pretended.model_dump_json())],
    )
    return ask_json(models, profile, request, Judgment)
