"""Freezes what the evaluator knows about one case, and reads it back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vhsite.harness.protocols import Case
from vhsite.store.base import Files, Record
from vhsite.store.files import DamagedRun, parse, read_stored, version_of
from vhsite.tasks.image_to_code.audit.allowances import with_allowances
from vhsite.tasks.image_to_code.cases.loading import SOURCE
from vhsite.tasks.image_to_code.cases.sources import pixels_of
from vhsite.tasks.image_to_code.fidelity import Target, prepare_target
from vhsite.tasks.image_to_code.grounding import TruthSetting, ground
from vhsite.tasks.image_to_code.primitives.banks import TextBank, Truth
from vhsite.tasks.image_to_code.primitives.captures import Pixels
from vhsite.tasks.image_to_code.scoring.features import make_probes
from vhsite.tasks.image_to_code.scoring.probes import ProbeBank
from vhsite.tasks.ocr_engine import engine_version

if TYPE_CHECKING:
    from vhsite.models.client import Models

GROUNDING = 1
"""Raise it with any change to how banks are drawn."""
TEXT, PROBES, ORIGIN = "text.json", "probes.json", "origin.json"


class BankRequest(Record):
    """All that a bank was drawn from."""

    grounding: int
    case: str
    truth: TruthSetting
    model: str | None = None
    identity: str | None = None
    """Of the grounding model's profile."""
    simulated: bool = False
    mapped: str | None = None


class BankOrigin(Record):
    request: BankRequest
    truth: Truth
    reader: str | None = None
    """The OCR engine or the model that read the text."""
    unavailable: str | None = None
    """Why the model gave no truth. The audit and the probes then rest on OCR, and text geometry has no value."""


@dataclass(frozen=True)
class Banks:
    origin: BankOrigin
    text: TextBank
    probes: ProbeBank
    source: Pixels
    target: Target
    """The source, as fidelity needs it."""


def request_for(case: Case, truth: TruthSetting, models: Models, url_map: Mapping[str, bytes]) -> BankRequest:
    profile = models.profiles["grounding"] if truth == "model" else None
    return BankRequest(
        grounding=GROUNDING,
        case=case.record.sha256,
        truth=truth,
        model=profile.model if profile else None,
        identity=profile.identity_id if profile else None,
        simulated=truth == "model" and models.simulated,
        mapped=version_of(url_map) if url_map and truth in ("auto", "dom") else None,
    )


def reusable(previous: Path, request: BankRequest) -> Files | None:
    """The banks of an earlier evaluation, if they answer this request."""
    try:
        origin = read_origin(previous)
        answered = (origin.request, origin.request.replace(truth=origin.truth))
        if request in answered and not origin.unavailable:
            return {name: read_stored(previous / name) for name in (TEXT, PROBES, ORIGIN)}
    except DamagedRun:
        pass
    return None


def draw(case: Case, request: BankRequest, models: Models, url_map: Mapping[str, bytes]) -> Files:
    unavailable = None
    if request.truth == "model":
        from vhsite.tasks.image_to_code.judging import Unavailable

        try:
            text = ground(case, "model", models)
        except Unavailable as reason:
            unavailable, text = str(reason), ground(case, "ocr")
    else:
        text = ground(case, request.truth, url_map=url_map)
    truth: Truth = "model" if unavailable else text.truth
    reader = "simulated" if request.simulated else request.model
    if truth == "ocr":
        reader = engine_version()
    origin = BankOrigin(request=request, truth=truth, reader=reader, unavailable=unavailable)
    text = with_allowances(text, case, url_map)
    probes = make_probes(pixels_of((case.folder / SOURCE).read_bytes()), text)
    return {TEXT: _compact(text), PROBES: _compact(probes), ORIGIN: origin.to_bytes()}


def _compact(record: Record) -> bytes:
    return record.model_dump_json(exclude_defaults=True).encode() + b"\n"


def read_origin(folder: Path) -> BankOrigin:
    return parse(BankOrigin, read_stored(folder / ORIGIN), folder / ORIGIN)


def load(folder: Path, source_png: bytes) -> Banks:
    """Read a case's banks. The cells of a case follow each other, so its prepared source is kept for the next."""
    text_json = read_stored(folder / TEXT)
    text = parse(TextBank, text_json, folder / TEXT)
    probes = parse(ProbeBank, read_stored(folder / PROBES), folder / PROBES)
    target = _prepared(source_png, text_json)
    return Banks(read_origin(folder), text, probes, target.pixels, target)


@lru_cache(maxsize=2)
def _prepared(source_png: bytes, text_json: bytes) -> Target:
    return prepare_target(TextBank.model_validate_json(text_json), pixels_of(source_png))
