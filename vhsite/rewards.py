"""Reward functions for TRL and verl, which import neither. All calls in a process share one `Scorer`."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from vhsite.errors import InfrastructureError, UsageError
from vhsite.tasks.image_to_code.reward.inputs import Source
from vhsite.tasks.image_to_code.reward.scorer import Scorer

__all__ = ["close", "compute_score", "configure", "trl_reward"]

SOURCE_COLUMNS = ("source", "image", "images")
"""The dataset columns in which `trl_reward` looks for each sample's source, in this order."""

_changing = threading.Lock()
_settings: dict[str, Any] = {}
_scorers: dict[int, Scorer] = {}
"""By process id, since a forked child needs its own."""


def trl_reward(
    prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **columns: Any
) -> list[float | None]:
    """The reward of each completion, for TRL's `reward_funcs`. None, which TRL leaves out, means that vhsite failed.

    Each sample's source is taken from the dataset's column `source`, or else `image` or `images`.
    """
    sources = _sources_in(columns)
    if len(sources) != len(completions):
        raise UsageError(f"There are {len(completions)} completions but {len(sources)} sources.")
    return _scorer().rewards(zip(map(_source_of, sources), map(_text_of, completions), strict=True))


def compute_score(
    data_source: object = None,
    solution_str: str = "",
    ground_truth: Any = None,
    extra_info: Mapping[str, Any] | None = None,
    **_: object,
) -> float:
    """The reward of one reply, for verl's `custom_reward_function`. `ground_truth` is the source.

    verl has no way to leave a sample out, so a failure of vhsite's that outlasts its retries is raised.
    """
    source = ground_truth or (extra_info or {}).get("source")
    (reward,) = _scorer().rewards([(_source_of(source), solution_str)])
    if reward is None:
        raise InfrastructureError("vhsite could not score a page, which must not count as 0. The log says why.")
    return reward


def configure(**settings: Any) -> None:
    """Give the arguments of the `Scorer` that these functions use. One that is at work is closed."""
    replacement = Scorer(**settings)
    close()
    with _changing:
        _settings.clear()
        _settings.update(settings)
        _scorers[os.getpid()] = replacement


def close() -> None:
    """End the workers now, instead of when the process ends. A later call starts new ones."""
    with _changing:
        scorer = _scorers.pop(os.getpid(), None)
    if scorer:
        scorer.close()


def _scorer() -> Scorer:
    with _changing:
        if os.getpid() not in _scorers:
            _scorers[os.getpid()] = Scorer(**_settings)
        return _scorers[os.getpid()]


def _sources_in(columns: Mapping[str, Any]) -> Sequence[Any]:
    """Many datasets have a `source` that says where a sample came from, so a column of mere names gives way."""
    found = [list(columns[name]) for name in SOURCE_COLUMNS if columns.get(name) is not None]
    if not found:
        raise UsageError(
            f"The dataset has no column that holds the source. Name it one of: {', '.join(SOURCE_COLUMNS)}."
        )
    return next((column for column in found if any(map(_is_source, column))), found[0])


def _is_source(value: object) -> bool:
    return os.path.exists(value) if isinstance(value, str) else value is not None  # noqa: PTH110


def _source_of(value: Any) -> Source:
    """Datasets also hold a picture in a list, or undecoded as its `bytes` and `path`."""
    if isinstance(value, list | tuple) and value:
        return _source_of(value[0])
    if isinstance(value, Mapping):
        value = value.get("bytes") or value.get("path")
    source: Source = value.getvalue() if isinstance(value, io.BytesIO) else value
    return source


def _text_of(completion: Any) -> str:
    """A completion is text, or a list of messages of which the assistant's last holds the page."""
    if isinstance(completion, str):
        return completion
    messages = [completion] if isinstance(completion, Mapping) else completion
    said = [message.get("content") for message in messages if message.get("role", "assistant") == "assistant"]
    content = next(filter(None, reversed(said)), "")
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or "" for part in content if part.get("type", "text") == "text")
