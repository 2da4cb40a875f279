"""Sets up pydantic-ai's model for a profile. Importing this takes seconds, so only a real call does."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any, cast

import httpx2
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.profiles import merge_profile
from pydantic_ai.profiles.google import (
    GOOGLE_THINKING_LEVEL_SCALE,
    GOOGLE_THINKING_LEVELS,
)
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from vhsite.models.providers import catalog
from vhsite.models.providers.catalog import Endpoint
from vhsite.models.providers.stream import CONNECT_SECONDS
from vhsite.store.experiment import ModelProfile

_models: dict[tuple[Endpoint, str], Model] = {}


def connect(
    profile: ModelProfile,
    target: Endpoint,
    before_request: Callable[[httpx2.Request], Awaitable[None]],
    after_headers: Callable[[httpx2.Response], Awaitable[None]],
) -> Model:
    """The library's model for this profile, made once. The two functions see each HTTP request that it makes."""
    key = (target, profile.model_dump_json(exclude={"seed"}))
    if key not in _models:
        http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(profile.timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=True,
            event_hooks={"request": [before_request], "response": [after_headers]},
        )
        make = _gemini if profile.provider == "gemini" else _openai
        _models[key] = make(profile, target, http)
    return _models[key]


def open_stream(model: Model, body: dict[str, Any]) -> AbstractAsyncContextManager[StreamedResponse]:
    """Send what `pydantic_calls.body` wrote, once: retries are ours, so that each is metered."""
    messages = ModelMessagesTypeAdapter.validate_json(json.dumps(body["messages"]))
    for message in messages:
        if message.kind == "response":
            # The library sends reasoning back only to the provider that it came from.
            message.provider_name, message.provider_url = model.system, model.base_url
            message.model_name = model.model_name
    settings = cast(ModelSettings, {**body["settings"], "max_retries": 0})
    tools = ModelRequestParameters(function_tools=[ToolDefinition(**tool) for tool in body["tools"]])
    return model_request_stream(model, messages, model_settings=settings, model_request_parameters=tools)


def refused_settings(profile: ModelProfile) -> dict[str, str]:
    """The settings that the library would leave out unsaid or the provider would refuse, each with the reason."""
    if profile.provider == "gemini":
        if not profile.effort:
            return {}
        if not (offered := _gemini_efforts(profile.model)):
            return {"effort": f"{profile.model} does not reason. Take it out"}
        return {} if profile.effort in offered else {"effort": f"{profile.model} takes only {', '.join(offered)}"}
    known = _traits(profile)
    refused = dict.fromkeys(known.get("openai_unsupported_model_settings", ()), f"{profile.model} does not take it")
    reasons = profile.effort != "none" if profile.effort else known.get("thinking_enabled_by_default")
    can_stop = known.get("openai_supports_reasoning_effort_none")
    if known.get("openai_supports_reasoning") and (reasons or not can_stop):
        remedy = 'Take it out, or set effort = "none"' if can_stop else "Take it out"
        refused |= dict.fromkeys(("temperature", "top_p"), f"{profile.model} refuses it while it reasons. {remedy}")
    if catalog.api_of(profile) == "responses":
        refused["seed"] = 'the Responses API has none. Take it out, or set api = "chat"'
        efforts = known.get("openai_reasoning_efforts")
        if efforts and profile.effort not in efforts:
            refused["effort"] = f"{profile.model} takes only {', '.join(sorted(efforts))}"
    return {name: reason for name, reason in refused.items() if name in ("temperature", "top_p", "seed", "effort")}


@cache
def _gemini_efforts(model: str) -> list[str]:
    """The efforts that the model really has. The library would put the nearest of them in place of any other."""
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    known = GoogleModel(model, provider=GoogleProvider(api_key="none")).profile
    if not known.get("supports_thinking"):
        return []
    if known.get("google_supports_thinking_level", True):
        levels = known.get("google_thinking_levels", GOOGLE_THINKING_LEVELS)
        return [level.lower() for level in GOOGLE_THINKING_LEVEL_SCALE if level in levels]
    budgets = ["minimal", "low", "medium", "high"]
    return budgets if known.get("thinking_always_enabled") else ["none", *budgets]


def _gemini(profile: ModelProfile, target: Endpoint, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(
        base_url=target.base_url,
        headers=dict(target.headers),
        extra_body=dict(profile.extra_body) or None,
        httpx_async_client=http,
        timeout=round(profile.timeout * 1000),
    )
    client = Client(vertexai=False, api_key=target.key, http_options=options)
    return GoogleModel(profile.model, provider=GoogleProvider(client=client))


def _openai(profile: ModelProfile, target: Endpoint, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel

    from vhsite.models.providers.tolerant_chat import TolerantChatModel

    kind: Callable[..., Model] = TolerantChatModel
    if profile.provider == "openrouter":
        kind = OpenRouterModel
    elif catalog.api_of(profile) == "responses":
        kind = OpenAIResponsesModel
    return kind(
        profile.deployment or profile.model,
        provider=_provider(profile, target, http),
        # The traits follow the model, of which the name of an Azure deployment says nothing.
        profile=_traits(profile),
        settings=ModelSettings(extra_headers=dict(target.headers), timeout=http.timeout),
    )


def _provider(profile: ModelProfile, target: Endpoint, http: httpx2.AsyncClient) -> Provider[Any]:
    kind: Callable[..., Provider[Any]] = _provider_class(profile)
    common = {"api_key": target.key or "none", "http_client": http}
    if profile.provider == "azure":
        resource = (target.base_url or "").rstrip("/").removesuffix("/openai/v1")
        return kind(azure_endpoint=f"{resource}/openai/v1", **common)
    if _imitates_openai(profile):
        return kind("openai-compatible", base_url=target.base_url, **common)
    return kind(base_url=target.base_url, **common)


def _provider_class(profile: ModelProfile) -> type[Provider[Any]]:
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if _imitates_openai(profile):
        return OpenAICompatibleProvider
    return infer_provider_class("moonshotai" if profile.provider == "moonshot" else profile.provider)


def _imitates_openai(profile: ModelProfile) -> bool:
    return profile.provider == "openai" and catalog.api_of(profile) == "chat" and bool(catalog.base_url(profile))


def _traits(profile: ModelProfile) -> OpenAIModelProfile:
    """What the library knows of the model, and how the usage in its stream is to be read."""
    ours = OpenAIModelProfile(
        openai_chat_streaming_repeats_usage_totals=True,
        openai_chat_completion_tokens_omit_reasoning=True,
        # The server is left to refuse this, in its own words: a gateway may know better.
        openai_chat_function_tools_require_reasoning_off=False,
    )
    if _imitates_openai(profile):
        ours["openai_chat_supports_max_completion_tokens"] = bool(catalog.OPENAI_MODEL.match(profile.model))
    return cast(OpenAIModelProfile, merge_profile(_provider_class(profile).model_profile(profile.model), ours))
