"""The providers that a profile can name, and where a profile's calls go: its key, its address and its API."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from pydantic import JsonValue

from vhsite.redaction import Scrubber, spellings_of
from vhsite.store.experiment import ModelProfile

Api = Literal["messages", "chat", "responses", "gemini"]

BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
OPENAI_MODEL = re.compile(r"(?:gpt-|o)\d")
"""OpenAI's own models refuse `max_tokens`; several other servers ignore its successor."""
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


@dataclass(frozen=True)
class ProviderFacts:
    api: Api
    key_variables: tuple[str, ...]
    url_variable: str
    seller: str | None = None
    """Its name in genai-prices. With None, the model's name alone decides the price."""
    extra: str = "openai"
    modules: tuple[str, ...] = ("openai", "pydantic_ai")
    """What the extra installs."""
    needs_url: bool = False
    self_hosted: bool = False
    """It asks for no key unless its owner set one, and has no list of prices."""
    url: str = ""
    """Its own address, for relayed requests that go through no SDK."""


PROVIDERS = {
    "anthropic": ProviderFacts(
        "messages", ("ANTHROPIC_API_KEY", BEARER_VARIABLE), "ANTHROPIC_BASE_URL", "anthropic", modules=()
    ),
    "bedrock": ProviderFacts(
        "messages", ("AWS_BEARER_TOKEN_BEDROCK",), "ANTHROPIC_BEDROCK_BASE_URL", "aws", "bedrock", ("boto3",)
    ),
    "vertex": ProviderFacts("messages", (), "ANTHROPIC_VERTEX_BASE_URL", "google", "vertex", ("google", "google.auth")),
    "openai": ProviderFacts("responses", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", url="https://api.openai.com/v1"),
    "azure": ProviderFacts("responses", ("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT", "azure", needs_url=True),
    "gemini": ProviderFacts(
        "gemini",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "google",
        "gemini",
        ("pydantic_ai", "google", "google.genai"),
        url="https://generativelanguage.googleapis.com",
    ),
    "openrouter": ProviderFacts(
        "chat", ("OPENROUTER_API_KEY",), "OPENROUTER_BASE_URL", "openrouter", url="https://openrouter.ai/api/v1"
    ),
    "deepseek": ProviderFacts(
        "chat", ("DEEPSEEK_API_KEY",), "DEEPSEEK_BASE_URL", "deepseek", url="https://api.deepseek.com"
    ),
    "moonshot": ProviderFacts(
        "chat", ("MOONSHOT_API_KEY",), "MOONSHOT_BASE_URL", "moonshotai", url="https://api.moonshot.ai/v1"
    ),
    "vllm": ProviderFacts("chat", ("VLLM_API_KEY",), "VLLM_BASE_URL", needs_url=True, self_hosted=True),
    "ollama": ProviderFacts("chat", ("OLLAMA_API_KEY",), "OLLAMA_BASE_URL", needs_url=True, self_hosted=True),
}


def base_url(profile: ModelProfile) -> str | None:
    """The address that the profile or the environment gives. None stands for the provider's own."""
    return profile.base_url or (url_in_environment(profile) if profile.env_url is None else profile.env_url) or None


def url_in_environment(profile: ModelProfile) -> str:
    """What the provider's variable, such as OPENAI_BASE_URL, says now. Empty when it is not set."""
    return os.environ.get(PROVIDERS[profile.provider].url_variable, "").strip().rstrip("/")


def with_servers(profiles: Mapping[str, ModelProfile]) -> dict[str, ModelProfile]:
    """The profiles of new work, each bound to the server that the environment names now."""
    return {
        name: profile if profile.base_url or profile.withheld else profile.replace(env_url=url_in_environment(profile))
        for name, profile in profiles.items()
    }


def api_of(profile: ModelProfile) -> Api:
    """The API through which the profile is called. A server that imitates OpenAI is spoken to in chat completions."""
    if profile.api:
        return profile.api
    if profile.provider == "openai" and base_url(profile):
        return "chat"
    return PROVIDERS[profile.provider].api


def is_claude(profile: ModelProfile) -> bool:
    """Whether the profile speaks Anthropic's Messages API."""
    return PROVIDERS[profile.provider].api == "messages"


@dataclass(frozen=True)
class Endpoint:
    """Where a profile's calls go, and as whom."""

    provider: str
    base_url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    bearer: bool = False
    region: str | None = None
    project: str | None = None
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    private: frozenset[str] = field(default=frozenset(), repr=False)
    """The profile's own texts that no message may repeat."""

    @property
    def secrets(self) -> list[str]:
        """The key and the values of the headers."""
        return [secret for secret in (self.key, *dict(self.headers).values()) if secret]

    @property
    def is_local(self) -> bool:
        """Whether the server is on this machine."""
        return host_of(self.base_url) in _LOOPBACK


def endpoint(profile: ModelProfile) -> Endpoint:
    variable = next((name for name in key_variables(profile) if os.environ.get(name, "").strip()), None)
    return Endpoint(
        provider=profile.provider,
        base_url=base_url(profile),
        key=os.environ[variable].strip() if variable else None,
        bearer=variable == BEARER_VARIABLE,
        region=profile.region or (os.environ.get("CLOUD_ML_REGION") if profile.provider == "vertex" else None),
        project=profile.project,
        headers=tuple((header, os.environ.get(name, "").strip()) for header, name in profile.headers_env.items()),
        private=frozenset(profile.secrets()),
    )


def redact(text: str, target: Endpoint) -> str:
    """A provider's message without keys, addresses or account names, so that it can be published."""
    return Scrubber([*target.secrets, *target.private, target.project, *spellings_of(target.base_url)]).from_provider(
        text
    )


def key_variables(profile: ModelProfile) -> tuple[str, ...]:
    """The variables in which the profile's key is looked for, in order."""
    return (profile.api_key_env,) if profile.api_key_env else PROVIDERS[profile.provider].key_variables


def host_of(url: str | None) -> str | None:
    """The host of an HTTP address. None for anything else."""
    try:
        parts = urlsplit(url or "")
        return parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        return None


def extra_fields(profile: ModelProfile, effort_table: str) -> dict[str, JsonValue]:
    """`extra_body`, whose tables replace the request's. So the one in which the API takes the effort is given it."""
    table = profile.extra_body.get(effort_table)
    if profile.effort and isinstance(table, dict):
        return profile.extra_body | {effort_table: table | {"effort": profile.effort}}
    return profile.extra_body
