"""The providers' APIs as another program speaks them, so that its requests can be read, metered and passed on."""

from __future__ import annotations

from vhsite.models.providers import catalog
from vhsite.models.wire.base import Wire
from vhsite.models.wire.chat import Chat
from vhsite.models.wire.gemini import Gemini
from vhsite.models.wire.messages import Messages
from vhsite.models.wire.responses import Responses
from vhsite.store.experiment import ModelProfile

WIRES: dict[catalog.Api, Wire] = {"messages": Messages(), "chat": Chat(), "responses": Responses(), "gemini": Gemini()}


def wires_of(profile: ModelProfile) -> list[Wire]:
    """The APIs that the profile's server may have. Only a server like OpenAI's has two."""
    api = catalog.api_of(profile)
    return [WIRES["chat"], WIRES["responses"]] if api in ("chat", "responses") else [WIRES[api]]
