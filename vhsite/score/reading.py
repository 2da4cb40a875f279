"""Reads a case into a `Source`, once: its bank is kept under one key, in the user's cache or with an evaluation."""

from __future__ import annotations

from functools import partial

from vhsite.cache import cached
from vhsite.models.client import SIMULATED, Models
from vhsite.score.audit.allowances import with_allowances
from vhsite.source.asking import Unavailable
from vhsite.source.banks import Bank, TruthSetting
from vhsite.source.grounding import bank_key, draw_reference, ground
from vhsite.source.ocr_engine import engine_name
from vhsite.source.source import Original, Source


def read_source(
    original: Original, truth: TruthSetting = "auto", models: Models | None = None, earlier: Bank | None = None
) -> Source:
    """The case with its bank. An `earlier` bank is used again if it is whole and has the same key.

    A bank that a model read is never cached: the run that paid for it keeps it.
    """
    key = bank_key(original, make_bank, models, ["grounding"] if truth == "model" else [], truth, original.version)
    if earlier and earlier.key == key and not earlier.unavailable:
        return Source(original, earlier)
    make = partial(make_bank, original, truth, models, key)
    return Source(original, make() if truth == "model" else cached("banks", key, Bank, make))


def make_bank(original: Original, truth: TruthSetting, models: Models | None, key: str) -> Bank:
    """The source's lines, and what the audit allows for each."""
    drawn = draw_reference(original)
    try:
        text, unavailable = ground(original, truth, models, drawn), None
    except Unavailable as reason:
        text, unavailable = ground(original, "ocr"), str(reason)
    reader = engine_name() if text.truth == "ocr" else None
    if truth == "model" and models:
        reader = SIMULATED if models.simulated else models.profiles["grounding"].model
    return Bank(text=with_allowances(text, original, drawn), key=key, reader=reader, unavailable=unavailable)
