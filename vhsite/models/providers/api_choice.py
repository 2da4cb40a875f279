"""Moves a request from chat completions to the Responses API when its server says that only there can it be served."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from vhsite.models.providers import catalog
from vhsite.models.providers.failures import USE_RESPONSES, SettingsRefused
from vhsite.store.experiment import ModelProfile

T = TypeVar("T")

_moved: set[tuple[str | None, str, bool]] = set()
"""The kinds of request that were moved, so that this process is refused only once."""


def send_on_working_api(profile: ModelProfile, send: Callable[[ModelProfile], T], *, with_tools: bool) -> T:
    """Call `send` with the profile, and again with `api = "responses"` if the server asks for that.

    A profile that names its API is left to it, and so is one with a seed, which the Responses API lacks.
    """
    if profile.provider != "openai" or profile.api or profile.seed is not None:
        return send(profile)
    kind = (catalog.base_url(profile), profile.identity_id, with_tools)
    if kind in _moved:
        return send(profile.replace(api="responses"))
    try:
        return send(profile)
    except SettingsRefused as error:
        if error.failure is None or error.failure.remedy != USE_RESPONSES:
            raise
        refusal = error
    try:
        answer = send(profile.replace(api="responses"))
    except SettingsRefused as error:
        if error.status in (404, 405):  # A gateway that passed the advice on, but has no such API.
            raise refusal from None
        raise
    _moved.add(kind)
    return answer
