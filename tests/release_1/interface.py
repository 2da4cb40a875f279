"""Describes what programs can rely on: names, signatures, command options, exported fields and addresses.

`interface.json` is this module's output under release 1. Never write it again.
"""

import ast
import dataclasses
import inspect
import json
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from pydantic import BaseModel

import vhsite as package
from tests.support.command import vhsite
from vhsite.cli import main

STORED_RUN = Path(__file__).parents[1] / "store" / "formats" / "v1"
PUBLIC = {
    "vhsite": ["load_run"],
    "vhsite.errors": ["VhsiteError", "UsageError", "InfrastructureError", "Halt"],
    "vhsite.analysis.frames": ["RunFrames"],
    "vhsite.analysis.axes": None,
    "vhsite.analysis.comparisons": None,
    "vhsite.analysis.conditions": None,
    "vhsite.analysis.designs": None,
    "vhsite.analysis.resources": None,
    "vhsite.analysis.tables": ["sections"],
    "vhsite.analysis.tags": None,
    "vhsite.analysis.tools": None,
    "vhsite.analysis.trajectories": None,
    "vhsite.harness.evaluator": None,
    "vhsite.harness.protocols": None,
    "vhsite.harness.task": None,
    "vhsite.models.client": ["Models"],
    "vhsite.models.messages": None,
    "vhsite.models.meter": ["Workload"],
    "vhsite.store.base": None,
    "vhsite.store.cells": None,
    "vhsite.store.experiment": None,
    "vhsite.store.reader": None,
    "vhsite.store.scores": None,
}
"""The modules of docs/python-api.md, with the names that it offers of each. None stands for all."""


def defined_names():
    """The public functions, classes and constants of every module."""
    root, found = Path(package.__file__).parent, {}
    for path in sorted(root.rglob("*.py")):
        if path.stem != "__main__":
            module = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
            names = [name for node in ast.parse(path.read_text()).body for name in _defined_by(node)]
            found[module] = " ".join(name for name in names if not name.startswith("_") and len(name) > 1)
    return found


def _defined_by(node):
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def parameters(thing):
    """A callable's parameters in order; `=` marks one that has a default, and `*` one that is given by keyword."""
    found = []
    for parameter in inspect.signature(thing).parameters.values():
        required = parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD
        found.append("*" * (parameter.kind == parameter.KEYWORD_ONLY) + parameter.name + "=" * (not required))
    return found


def signatures(thing):
    """How a function is called, or how a class is made and its own members are used."""
    if not inspect.isclass(thing):
        return {"": parameters(thing)} if inspect.isfunction(thing) else {}
    found = {"": parameters(thing)} if issubclass(thing, BaseModel) or dataclasses.is_dataclass(thing) else {}
    for owner in reversed([base for base in thing.__mro__ if base.__module__.startswith("vhsite")]):
        for name, member in vars(owner).items():
            if not name.startswith(("_", "model_")):
                found[name] = parameters(member) if inspect.isfunction(member) else []
    return found


def options(command=main, name="vhsite"):
    """For each command, its arguments, its options and their choices."""
    words = []
    for parameter in command.params:
        words += parameter.opts + parameter.secondary_opts
        words += [f"{parameter.opts[0]}={choice}" for choice in getattr(parameter.type, "choices", ())]
    found = {name: words}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            found |= options(command.get_command(context, child), f"{name} {child}")
    return found


def fields(folder):
    """The fields of each JSON output and the columns of each DataFrame, for the stored run of release 1."""
    shutil.copytree(STORED_RUN, folder / "runs" / "v1", dirs_exist_ok=True)
    case = folder / "runs" / "v1" / "cases" / "ferry"
    commands = {
        "export": ["export", "--run", "v1"],
        "compare": ["compare", "--run", "v1", "--json"],
        "score": ["score", case / "source.png", case / "reference" / "code.html", "--json"],
    }
    found = {name: sorted(_paths(json.loads(vhsite(*words, cwd=folder).stdout))) for name, words in commands.items()}
    frames = package.load_run(folder / "runs" / "v1")
    return found | {name: list(getattr(frames, name)) for name in ("cells", "epochs", "findings", "tool_calls")}


def _paths(value, at=""):
    if isinstance(value, list):
        return {path for entry in value for path in _paths(entry, at)}
    if isinstance(value, dict):
        return {path for name, entry in value.items() for path in {at + name, *_paths(entry, f"{at}{name}.")}}
    return set()


def addresses(folder):
    """Each page and download of the stored run's site, with the fragments that it answers to."""
    shutil.copytree(STORED_RUN, folder / "runs" / "v1", dirs_exist_ok=True)
    vhsite("build", cwd=folder)
    site = folder / "site"
    files = [site / "index.html", *sorted(path for path in (site / "runs").rglob("*") if path.is_file())]
    return {path.relative_to(site).as_posix(): re.findall(r' id="([^"]+)"', path.read_text()) for path in files}


if __name__ == "__main__":
    from importlib import import_module

    names = defined_names()
    called = {
        f"{module}:{name}": signatures(getattr(import_module(module), name))
        for module, offered in PUBLIC.items()
        for name in offered or names[module].split()
    }
    with TemporaryDirectory() as scratch:
        parts = {"names": names, "signatures": {name: found for name, found in called.items() if found}}
        parts |= {"options": options(), "fields": fields(Path(scratch)), "addresses": addresses(Path(scratch))}
    lines = [
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        for part, entries in parts.items()
    ]
    sys.stdout.write("{" + "\n},\n".join(lines) + "\n}}\n")
