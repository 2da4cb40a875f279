"""Tells a failure that only a change of settings can mend from one that another try may."""

from __future__ import annotations

from dataclasses import dataclass

from vhsite.models.providers import failures

_OF_THE_ACCOUNT = (failures.CHECK_KEY, failures.CHECK_MODEL, failures.CHECK_ACCOUNT)


@dataclass(frozen=True)
class RefusedSettings:
    """A provider has refused what the user set, and other jobs may be spared from asking it again."""

    profile: str | None
    """None when no other job need meet the same refusal."""
    everywhere: bool = False
    """Every call of the profile will fail, and not only those of the same condition."""
    remedy: str = ""
    """What to change, where the error does not say."""

    def reaches(self, profiles: frozenset[str], same_condition: bool) -> bool:
        return self.profile in profiles and (self.everywhere or same_condition)


def refusal_behind(error: BaseException | None) -> RefusedSettings | None:
    """The refusal that is this error or its cause, if there is one."""
    while error is not None:
        if isinstance(error, failures.SettingsRefused):
            remedy = error.failure.remedy if error.failure else ""
            return RefusedSettings(error.profile, everywhere=remedy in _OF_THE_ACCOUNT)
        if isinstance(error, failures.RequestTooLarge):
            return RefusedSettings(None, remedy="Give the model a larger context, or choose another.")
        error = error.__cause__
    return None
