"""Refuses, before anything is spent, a setting that a profile's model is known to refuse or to ignore."""

from __future__ import annotations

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
