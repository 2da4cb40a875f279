"""Refuses a profile that cannot be called from here, for want of its extra, its key, its address or its settings."""

from __future__ import annotations

import re

from vhsite.errors import VhsiteError, require_extra
from vhsite.models.providers import claude
from vhsite.models.providers.catalog import (
    PROVIDERS,
    Endpoint,
    endpoint,
    host_of,
    is_claude,
    key_variables,
    url_in_environment,
)
from vhsite.store.experiment import ModelProfile


def check(name: str, profile: ModelProfile) -> None:
    """Refuse a profile that cannot be called from here. Nothing is sent."""
    who, facts = f"The model profile '{name}'", PROVIDERS[profile.provider]
    if profile.withheld:
        raise VhsiteError(f"{who} cannot be called: its settings are in a private/ folder that this copy lacks.")
    for module in facts.modules:
        require_extra(module, facts.extra, who)
    if not profile.base_url and profile.env_url not in (None, url_in_environment(profile)):
        remedy = "Set it as it was" if profile.env_url else "Unset it"
        raise VhsiteError(
            f"{who} would be answered by another server: {facts.url_variable} is not what it was where and when the "
            f"run began. {remedy}, on every machine that does the work, or start a new run."
        )
    _check_settings(who, profile)
    target = endpoint(profile)
    if target.base_url and not host_of(target.base_url):
        raise VhsiteError(f"{who}: its base URL must begin with http:// or https:// and name a host.")
    if facts.needs_url and not target.base_url:
        raise VhsiteError(f"{who} needs its server's address. Set `base_url` in the profile, or {facts.url_variable}.")
    if profile.provider == "vertex" and not target.region:
        raise VhsiteError(f"{who} needs a region. Set `region` in the profile, or CLOUD_ML_REGION.")
    if target.region and not re.fullmatch(r"[\w-]+", target.region):  # It becomes a part of the host's name.
        raise VhsiteError(f"{who}: its region must be a name such as us-east-1.")
    for header, value in target.headers:
        if not re.fullmatch(r"[ -~]+", value):
            variable = profile.headers_env[header]
            raise VhsiteError(f"{who} takes the header {header} from {variable}. Set that to one line of ASCII text.")
    _check_key(who, profile, target)


def _check_settings(who: str, profile: ModelProfile) -> None:
    """Raise for the first setting that the model would refuse or ignore."""
    if profile.temperature is None and profile.top_p is None and profile.seed is None and not profile.effort:
        return
    if is_claude(profile):
        refused = claude.refused_settings(profile)
    else:
        from vhsite.models.providers.pydantic_models import refused_settings

        refused = refused_settings(profile)
    for setting, reason in refused.items():
        if getattr(profile, setting) is not None:
            raise VhsiteError(f"{who} sets `{setting}`, but {reason}.")


def _check_key(who: str, profile: ModelProfile, target: Endpoint) -> None:
    if profile.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,63}", profile.api_key_env):
        raise VhsiteError(f"{who}: api_key_env must be the name of an environment variable, not the key itself.")
    if target.key is not None:
        if not re.fullmatch(r"[!-~]+", target.key):
            raise VhsiteError(f"{who}: its key holds a space or a character that is not ASCII. Copy it again.")
        return
    # The clouds have their own ways to sign in, and one's own model server seldom asks for a key.
    own_server = PROVIDERS[profile.provider].self_hosted or (profile.provider == "openai" and target.is_local)
    if profile.api_key_env or not (own_server or profile.provider in ("bedrock", "vertex")):
        raise VhsiteError(f"{who} needs a key. Set {key_variables(profile)[0]}, or try --dry-run, which needs none.")
