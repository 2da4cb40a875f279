"""Reward functions for TRL and verl, and TRL's form of an `Environment`. They import neither trainer.

All calls of the reward functions in a process share one `Scorer`.
"""

from __future__ import annotations

import inspect
import io
import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from vhsite.errors import InfrastructureError, UsageError, suggestion
from vhsite.score.scorer import GivenSource, PageLike, PendingScore, Scorer, SourceLike, gathered, is_source
from vhsite.tasks.image_to_code.environment.episodes import Environment
from vhsite.tasks.image_to_code.environment.rollouts import closing_reply, last_page
from vhsite.tasks.image_to_code.environment.trl import Rollout, pending_reward, rollout_class

__all__ = ["close", "compute_score", "configure", "trl_environment", "trl_reward"]

SOURCE_COLUMNS = ("source", "image", "images")
"""The dataset columns in which `trl_reward` looks for each sample's source, in this order."""

SETTINGS = "VHSITE_REWARD_SETTINGS"
"""The variable that holds the arguments of `configure` as JSON, so that a spawned process has them too."""
FROM_VERL = ("reward_router_address", "reward_model_tokenizer")
"""What verl adds to each call when it also has a reward model."""
_UNSCORED = "vhsite could not score a page, which must not count as 0. The log says why."

_changing = threading.Lock()
_scorers: dict[tuple[int, str], Scorer] = {}
"""By process id, since a forked child needs its own, and by settings."""


def trl_reward(
    prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **columns: Any
) -> list[float | None]:
    """The reward of each completion, for TRL's `reward_funcs`.

    Each sample's source is taken from the dataset's column `source`, or else `image` or `images`, and a page to mend
    from `start`. Under `trl_environment`, its episode is scored. Where vhsite failed, the reward is None if TRL would
    leave the sample out, and otherwise the mean of the sample's group.
    """
    sources = _sources_in(columns)
    if len(sources) != len(completions):
        raise UsageError(f"There are {len(completions)} completions but {len(sources)} sources.")
    starts, rollouts = (list(columns.get(name) or [None] * len(sources)) for name in ("start", "environments"))
    pending = [
        pending_reward(rollout, closing_reply(completion))
        if isinstance(rollout, Rollout)
        else _pending(_scorer({}), source, start, completion)
        for completion, source, start, rollout in zip(completions, sources, starts, rollouts, strict=True)
    ]
    found = _rewards(pending)
    # TRL leaves out a None only if no other function gave a reward. It shows its trainer through `log_metric`.
    functions = getattr(getattr(columns.get("log_metric"), "__self__", None), "reward_funcs", None)
    in_trl = "log_metric" in columns or "completion_ids" in columns
    if None not in found or not in_trl or (functions and len(functions) == 1):
        return found
    groups = list(zip(prompts or [None] * len(found), sources, starts, strict=True))
    for place in [place for place, reward in enumerate(found) if reward is None]:
        others = [r for group, r in zip(groups, found, strict=True) if r is not None and group == groups[place]]
        if not others:
            raise InfrastructureError(_UNSCORED)
        found[place] = fmean(others)
    return found


def trl_environment(environment: Environment) -> type[Rollout]:
    """TRL's `environment_factory` for an environment. Give the trainer `trl_reward` with it."""
    return rollout_class(environment, _read_row)


def compute_score(
    data_source: object = None,
    solution_str: str = "",
    ground_truth: Any = None,
    extra_info: Mapping[str, Any] | None = None,
    **reward_kwargs: object,
) -> float:
    """The reward of one rollout, for verl. `ground_truth` is the source, and `reward_kwargs` are `Scorer`'s arguments.

    verl has no way to leave a sample out, so a failure of vhsite's that outlasts its retries is raised.
    """
    extra = extra_info or {}
    source = ground_truth or extra.get("source")
    settings = {name: value for name, value in reward_kwargs.items() if name not in FROM_VERL}
    (reward,) = _rewards([_pending(_scorer(settings), source, extra.get("start"), solution_str)])
    if reward is None:
        raise InfrastructureError(_UNSCORED)
    return reward


def configure(**settings: Any) -> None:
    """Give the arguments of `Scorer`, for this process and those that it starts. One that is at work is closed."""
    text = _as_json(settings)
    replacement = Scorer(**json.loads(text))
    close()
    with _changing:
        os.environ[SETTINGS] = text
        _scorers[os.getpid(), text] = replacement


def close() -> None:
    """End the workers now, instead of when the process ends. A later call starts new ones."""
    with _changing:
        own = [_scorers.pop(key) for key in list(_scorers) if key[0] == os.getpid()]
    for scorer in own:
        scorer.close()


def _scorer(settings: Mapping[str, object]) -> Scorer:
    """This process's scorer with these settings laid over those of `configure`."""
    with _changing:
        key = os.getpid(), _as_json({**json.loads(os.environ.get(SETTINGS, "{}")), **settings})
        if key not in _scorers:
            _scorers[key] = Scorer(**json.loads(key[1]))
        return _scorers[key]


def _pending(scorer: Scorer, source: Any, start: Any, completion: Any) -> PendingScore:
    given = GivenSource.of(_source_of(source), start=_start_of(start))
    return scorer.queue_pages(given, [last_page(completion)], bare=True)[0]


def _rewards(pending: Sequence[PendingScore]) -> list[float | None]:
    return [result.reward for result in gathered(pending)]


def _read_row(row: Mapping[str, Any]) -> tuple[SourceLike, PageLike | None]:
    (source,) = _sources_in({name: [value] for name, value in row.items() if value is not None})
    return _source_of(source), _start_of(row.get("start"))


def _start_of(value: Any) -> PageLike | None:
    """A column of that name may also hold something else, such as an offset."""
    return value if value and isinstance(value, str | os.PathLike) else None


def _as_json(settings: Mapping[str, object]) -> str:
    """Refuses a name that `Scorer` does not take. Paths become text, and verl's own kind of list a plain one."""
    known = inspect.signature(Scorer).parameters
    for name in sorted(settings.keys() - known):
        raise UsageError(f"The reward has no setting '{name}'. {suggestion(name, known)}")
    return json.dumps(
        settings, sort_keys=True, default=lambda value: list(value) if isinstance(value, Iterable) else str(value)
    )


def _sources_in(columns: Mapping[str, Any]) -> Sequence[Any]:
    """Many datasets have a `source` that says where a sample came from, so a column of mere names gives way."""
    found = [list(columns[name]) for name in SOURCE_COLUMNS if columns.get(name) is not None]
    if not found:
        raise UsageError(
            f"The dataset has no column that holds the source. Name it one of: {', '.join(SOURCE_COLUMNS)}."
        )
    return next((column for column in found if any(map(is_source, column))), found[0])


def _source_of(value: Any) -> SourceLike:
    """Datasets also hold a picture in a list, or undecoded as its `bytes` and `path`."""
    if isinstance(value, list | tuple) and value:
        return _source_of(value[0])
    if isinstance(value, Mapping):
        value = value.get("bytes") or value.get("path")
    source: SourceLike = value.getvalue() if isinstance(value, io.BytesIO) else value
    return source
