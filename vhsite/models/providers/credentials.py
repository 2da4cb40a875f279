"""Finds a profile's key and address in the environment, and keeps both out of messages."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from vhsite.errors import VhsiteError, require_extra
from vhsite.redaction import Scrubber, spellings_of
from vhsite.store.experiment import ModelProfile

_BEARER = "ANTHROPIC_AUTH_TOKEN"
KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", _BEARER),
    "openai": ("OPENAI_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "vertex": (),
}
_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
_EXTRA_MODULES = {"openai": ["openai"], "bedrock": ["boto3"], "vertex": ["google", "google.auth"]}
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


@dataclass(frozen=True)
class Endpoint:
    """Where a profile's calls go, and as whom."""

    provider: str
    base_url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    bearer: bool = False
    region: str | None = None
    project: str | None = None


def endpoint(profile: ModelProfile) -> Endpoint:
    variable = next((name for name in _key_variables(profile) if os.environ.get(name, "").strip()), None)
    return Endpoint(
        provider=profile.provider,
        base_url=profile.base_url or os.environ.get(_URL_VARIABLES[profile.provider]) or None,
        key=os.environ[variable].strip() if variable else None,
        bearer=variable == _BEARER,
        region=profile.region or (os.environ.get("CLOUD_ML_REGION") if profile.provider == "vertex" else None),
        project=profile.project,
    )


def check(name: str, profile: ModelProfile) -> None:
    """Refuse a profile that cannot be called from here. Nothing is sent."""
    who = f"The model profile '{name}'"
    for module in _EXTRA_MODULES.get(profile.provider, []):
        require_extra(module, profile.provider, who)
    if profile.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,63}", profile.api_key_env):
        raise VhsiteError(f"{who}: api_key_env must be the name of an environment variable, not the key itself.")
    target = endpoint(profile)
    host = _host(target.base_url)
    if target.base_url and not host:
        raise VhsiteError(f"{who}: its base URL must begin with http:// or https:// and name a host.")
    if profile.provider == "vertex" and not target.region:
        raise VhsiteError(f"{who} needs a region. Set `region` in the profile, or CLOUD_ML_REGION.")
    if target.key is not None:
        if not re.fullmatch(r"[!-~]+", target.key):
            raise VhsiteError(f"{who}: its key holds a space or a character that is not ASCII. Copy it again.")
        return
    # The clouds have their own ways to sign in, and a model server on this machine seldom asks for a key.
    keyless = profile.provider in ("bedrock", "vertex") or (profile.provider == "openai" and host in _LOOPBACK)
    if profile.api_key_env or not keyless:
        raise VhsiteError(f"{who} needs a key. Set {_key_variables(profile)[0]}, or try --dry-run, which needs none.")


def redact(text: str, target: Endpoint) -> str:
    """A provider's message without keys, addresses or account names, so that it can be published."""
    return Scrubber([target.key, target.project, *spellings_of(target.base_url)]).from_provider(text)


def _key_variables(profile: ModelProfile) -> tuple[str, ...]:
    return (profile.api_key_env,) if profile.api_key_env else KEY_VARIABLES[profile.provider]


def _host(url: str | None) -> str | None:
    try:
        parts = urlsplit(url or "")
        return parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        return None
