"""The result of one of the doctor's checks."""

from __future__ import annotations

from typing import Literal, NamedTuple

State = Literal["ok", "absent", "warning", "FAILED"]
"""`absent` is for something optional, and `warning` for a lack that the experiment may not feel."""


class Diagnosis(NamedTuple):
    subject: str
    state: State
    detail: str
