"""Sees that a profile's settings take effect: one that its model would refuse or ignore is an error beforehand."""

from __future__ import annotations

from pydantic import JsonValue

from vhsite.errors import VhsiteError
from vhsite.models.providers import catalog
from vhsite.store.experiment import ModelProfile


def check(who: str, profile: ModelProfile) -> None:
    """Raise for the first such setting. `who` names the profile in the message."""
    if profile.temperature is None and profile.top_p is None and profile.seed is None and not profile.effort:
        return
    if catalog.is_claude(profile):
        from vhsite.models.providers.claude import refused_settings
    else:
        from vhsite.models.providers.pydantic_layer.models import refused_settings

    for setting, reason in refused_settings(profile).items():
        if getattr(profile, setting) is not None:
            raise VhsiteError(f"{who} sets `{setting}`, but {reason}.")


def extra_fields(profile: ModelProfile, effort_table: str) -> dict[str, JsonValue]:
    """`extra_body`, whose tables replace the request's. So the one in which the API takes the effort is given it."""
    table = profile.extra_body.get(effort_table)
    if profile.effort and isinstance(table, dict):
        return profile.extra_body | {effort_table: table | {"effort": profile.effort}}
    return profile.extra_body
