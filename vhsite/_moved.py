"""Keeps the module paths and names of earlier releases importable, by the table in `moved.toml`."""

from __future__ import annotations

import sys
import tomllib
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from pathlib import Path
from types import ModuleType

_TABLE = tomllib.loads(Path(__file__).with_name("moved.toml").read_text(encoding="utf-8"))
_MODULES: dict[str, str] = _TABLE["modules"]
_NAMES: dict[str, dict[str, str]] = _TABLE["names"]


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _MODULES and name not in _NAMES:
            return None
        # A module that became a package of the same name stays itself, and passes old names on.
        if name in _MODULES and not _MODULES[name].startswith(f"{name}."):
            return ModuleSpec(name, _Alias())
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
        return spec


class _Alias(Loader):
    """Answers an old path with the new module itself, so that both share one state."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MODULES[module.__name__])


class _WithOldNames(SourceFileLoader):
    """Loads a module as usual, and lets it answer to the names that it once had."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = lambda name: _look_up(module, name)


def _look_up(module: ModuleType, name: str) -> object:
    path = module.__name__
    if renamed := _NAMES.get(path, {}).get(name):
        home, _, new_name = renamed.rpartition(":")
        return attrgetter(new_name)(import_module(home or path))
    # `from package import submodule` asks here first, and must not load the moved module on its way.
    if path in _MODULES and not name.startswith("__") and not PathFinder.find_spec(name, module.__path__):
        return getattr(import_module(_MODULES[path]), name)
    raise AttributeError(f"module {path!r} has no attribute {name!r}")
