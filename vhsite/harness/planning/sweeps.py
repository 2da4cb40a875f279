"""Turns a condition that lists `models` into one condition for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vhsite.errors import VhsiteError
from vhsite.harness.planning.experiment_file import AGENT, SWEEP, Tables, merge_models


@dataclass
class Sweep:
    """Conditions with every list of models written out."""

    conditions: Tables = field(default_factory=dict)
    profiles: Tables = field(default_factory=dict)
    """Those of the swept models, and those that they replace. Rivals must not call each other, so none is shared."""
    members: dict[str, list[str]] = field(default_factory=dict)
    """For each condition that listed models, the names of the conditions that it became."""


def sweep(conditions: Tables, profiles: Tables, where: object) -> Sweep:
    """Make `<condition>-<model>` for each entry: a profile's name, or a model to ask through the condition's own."""
    swept = Sweep()
    for name, table in conditions.items():
        if SWEEP not in table:
            swept.conditions[name] = table
            continue
        swept.members[name] = []
        for known in {table.get("model") or AGENT, *table[SWEEP]} & profiles.keys():
            swept.profiles[known] = {"shared": False, **profiles[known]}
        for entry in table[SWEEP]:
            profile = entry if entry in profiles else _add_profile(swept, entry, table, profiles, where)
            member = f"{name}-{profile}"
            if member in conditions or member in swept.conditions:
                raise VhsiteError(f"{where}: [conditions.{name}]: its models give a second condition named '{member}'.")
            own = {key: value for key, value in table.items() if key != SWEEP} | {"model": profile}
            if SWEEP in conditions.get(table.get("ablates", ""), {}):
                own["ablates"] = f"{table['ablates']}-{profile}"
            swept.conditions[member] = own
            swept.members[name].append(member)
    return swept


def _add_profile(swept: Sweep, model: str, condition: Mapping[str, Any], profiles: Tables, where: object) -> str:
    """A copy of the condition's profile for another model. Its name drops a path's folders, since it is published."""
    name = model.rstrip("/").rpartition("/")[2]
    base = dict(profiles.get(condition.get("model") or AGENT, {}))
    base.pop("description", None)
    profile = merge_models({name: base}, {name: {"model": model, "shared": False}})[name]
    if name in profiles or swept.profiles.setdefault(name, profile) != profile:
        raise VhsiteError(f"{where}: two models would both be called '{name}'. Give each a [models.<name>] of its own.")
    return name
