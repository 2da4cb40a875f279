"""Keeps a stored run from starting code, or sending a key to a server, that the user has not named.

A run's folder may come from anyone, so what the user has named is noted outside it, in the user's cache.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from vhsite.errors import UsageError
from vhsite.harness.task import load_task
from vhsite.models.providers.catalog import endpoint, host_of
from vhsite.resources import cache_dir
from vhsite.store.base import digest_of
from vhsite.store.experiment import Condition, ModelProfile
from vhsite.store.reader import Run


def note_named(run_path: Path, settings: Mapping[str, JsonValue], conditions: Iterable[Condition] = ()) -> None:
    """Note that the user gave these evaluation settings, and these conditions' programs, for the run at this path."""
    notes = [_note(run_path, key, value) for key, value in settings.items()]
    notes += [_note(run_path, own.private_id, own.command_folder) for own in conditions if own.command]
    _keep(notes)


def note_servers(profiles: Iterable[ModelProfile]) -> None:
    """Note that the user gave these profiles' addresses. That holds for every run."""
    _keep(_server_note(profile) for profile in profiles if profile.base_url)


def given_servers(profiles: Mapping[str, ModelProfile], changes: Mapping[str, Any] | None) -> list[ModelProfile]:
    """The profiles whose address the user's own changes give."""
    return [profiles[name] for name, keys in (changes or {}).get("models", {}).items() if "base_url" in keys]


def is_named(run: Run, condition: Condition) -> bool:
    """Whether the condition has no program, or one that the user named for this run."""
    return not condition.command or _note(run.path, condition.private_id, condition.command_folder).exists()


def refuse_unnamed(run: Run, settings: Mapping[str, JsonValue]) -> None:
    """Raise if finishing the run, with these evaluation settings, would start code that only the run names."""
    experiment = run.record.experiment
    unnamed = {key: value for key, value in settings.items() if not _note(run.path, key, value).exists()}
    load_task(experiment.task).check_inherited(unnamed)
    for condition in map(experiment.condition, dict.fromkeys(key.condition for key in run.unfinished())):
        if not run.record.simulated and not is_named(run, condition):
            raise UsageError(
                f"Run '{run.id}' would start a program that you have not named for it here: "
                f"{shlex.join(condition.command)!r}\nIf you trust it, go to the program's folder and name the "
                f"experiment's file: vhsite run FILE --run-id {run.id} --resume"
            )


def refuse_unnamed_servers(paid: Iterable[tuple[str, ModelProfile]]) -> None:
    """Raise if one of these profiles, by name, would call another machine whose address only a stored run gives."""
    for name, profile in paid:
        if profile.base_url and not endpoint(profile).is_local and not _server_note(profile).exists():
            raise UsageError(
                f"The stored profile '{name}' would send your key to {host_of(profile.base_url)!r}, which you have not "
                "named here. Its address is in the run's settings.\n"
                f"If you trust it, give it once to run or reevaluate: --set models.{name}.base_url=ADDRESS"
            )


def _keep(notes: Iterable[Path]) -> None:
    with suppress(OSError):  # The user will be asked to name them again.
        for note in notes:
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()


def _server_note(profile: ModelProfile) -> Path:
    return cache_dir() / "named" / digest_of(profile.base_url)


def _note(run_path: Path, *named: JsonValue) -> Path:
    return cache_dir() / "named" / digest_of([str(run_path.resolve()), *named])
