"""Says how two records, or two stored cases, differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vhsite.store.experiment import CaseRecord

_LONGEST = 120


class Difference(NamedTuple):
    """A key whose value changed. None stands for an absent key too."""

    path: str
    old: object
    new: object

    @property
    def sentence(self) -> str:
        old, new = _shown(self.old), _shown(self.new)
        if len(old + new) >= _LONGEST:
            return f"the text of {self.path}"
        return f"{self.path} was {old}, and is now {new}"

    @property
    def brief(self) -> str:
        old, new = ("none" if value is None else value for value in (self.old, self.new))
        return f"{self.path}: {old} -> {new}"


def _shown(value: object) -> str:
    if value is None:
        return "absent"
    return "present" if isinstance(value, Mapping) else str(value)


def differences(old: object, new: object, path: str = "") -> Iterator[Difference]:
    """Each difference between two nests of tables, by its dotted path."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in dict.fromkeys([*old, *new]):
            yield from differences(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif old != new:
        yield Difference(path, old, new)


def case_difference(
    old: CaseRecord, new: CaseRecord, old_options: Mapping[str, object], new_options: Mapping[str, object]
) -> str:
    """Why two cases of one name have different hashes, given the `[options]` under which each was read."""
    settings = [*differences(old_options, new_options, "options"), *differences(_facts(old), _facts(new))]
    named = "; ".join(difference.brief for difference in settings[:4])
    pictures = [[picture.sha256 for picture in case.pictures] for case in (old, new)]
    if not old.pictures or pictures[0] != pictures[1]:
        return f"its source differs ({named})" if named else "its source differs"
    if named:
        return f"its picture is the same, but not how it is read ({named})"
    return "its picture is the same, but not a file that goes with it, such as its reference or one of url_map's"


def _facts(case: CaseRecord) -> Mapping[str, object]:
    return {name: value for name, value in case.details.items() if name != "notes"}
