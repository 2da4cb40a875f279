"""Programs written against release 1 keep working. The interface may grow, but loses nothing."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from tests.release_1 import interface

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "interface.json").read_text())


def deleted():
    found = {}
    for line in (HERE / "deleted.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            module, _, names = line.partition(":")
            found.setdefault(module, set()).update((names or RELEASED["names"][module]).split())
    return found


def lost(released, current):
    missing = {key: sorted(set(words) - set(current.get(key, []))) for key, words in released.items()}
    return {key: words for key, words in missing.items() if words or key not in current}


def test_every_name_imports_from_its_old_module():
    gone, missing = deleted(), []
    for module, names in RELEASED["names"].items():
        kept = set(names.split()) - gone.get(module, set())
        if kept or module not in gone:
            imported = import_module(module)
            missing += [f"{module}:{name}" for name in sorted(kept) if not hasattr(imported, name)]
    assert missing == []


def test_nothing_public_is_listed_as_deleted():
    listed = {f"{module}:{name}" for module, names in deleted().items() for name in names}
    assert listed & RELEASED["signatures"].keys() == set()


def test_the_public_api_takes_the_same_arguments():
    broken = []
    for address, members in RELEASED["signatures"].items():
        module, name = address.split(":")
        thing = getattr(import_module(module), name)
        current = interface.signatures(thing)
        for member, then in members.items():
            if member not in current or not accepts(current[member], then):
                broken.append(f"{address} {member}: was {then}, is {current.get(member)}")
    assert broken == []


def accepts(now, then):
    """Whether every call that suited the parameters `then` suits `now`."""
    in_order = [name.strip("=") for name in then if not name.startswith("*")]
    required_then = {name.strip("*") for name in then if not name.endswith("=")}
    return (
        [name.strip("=") for name in now[: len(in_order)]] == in_order
        and {name.strip("*=") for name in then} <= {name.strip("*=") for name in now}
        and {name.strip("*") for name in now if not name.endswith("=")} <= required_then
    )


@pytest.mark.parametrize("now", [["b", "a"], ["a"], ["a", "b"], ["a", "b=", "c"], ["a", "*b="]])
def test_a_changed_signature_is_noticed(now):
    assert accepts(["a", "b=", "*c="], ["a", "b="]) and not accepts(now, ["a", "b="])


def test_the_manual_lists_the_public_api():
    page = (HERE.parents[1] / "docs" / "python-api.md").read_text()
    assert [module for module in interface.PUBLIC if f"`{module}`" not in page] == []


def test_every_command_keeps_its_options():
    assert lost(RELEASED["options"], interface.options()) == {}


def test_every_exported_field_keeps_its_name(tmp_path):
    assert lost(RELEASED["fields"], interface.fields(tmp_path)) == {}


def test_every_address_of_the_site_still_opens(tmp_path):
    assert lost(RELEASED["addresses"], interface.addresses(tmp_path)) == {}
