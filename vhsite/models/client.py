"""The one door through which tasks and controllers call models."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping

from vhsite.models.messages import Reply, Request
from vhsite.models.meter import Meter
from vhsite.store.experiment import ModelProfile


class Models:
    """Calls an experiment's model profiles by name. Safe to use from several threads."""

    def __init__(
        self,
        profiles: Mapping[str, ModelProfile],
        meter: Meter,
        *,
        simulated: bool = False,
        memo: MutableMapping[str, str] | None = None,
    ) -> None:
        """With a `memo`, whole replies are kept by the hash of profile and request, and not paid for again."""
        self.profiles = profiles
        self.meter = meter
        self.simulated = simulated
        self.memo = memo

    def has(self, profile: str) -> bool:
        return profile in self.profiles

    def call(self, profile: str, request: Request) -> Reply:
        """Raises InfrastructureError when the provider fails for good, and whatever the meter raises."""
        raise NotImplementedError
