"""Controlled experiments on multimodal agents, scored honestly and published as a static site."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from vhsite.version import __version__

if TYPE_CHECKING:
    from os import PathLike

    from vhsite.analysis.frames import RunFrames
    from vhsite.score.metrics import Sample, Unavailable, metric
    from vhsite.score.page_score import PageScore
    from vhsite.score.scorer import Scorer
    from vhsite.tasks.image_to_code.environment.episodes import Environment, Episode

__all__ = [
    "Environment",
    "Episode",
    "PageScore",
    "Sample",
    "Scorer",
    "Unavailable",
    "__version__",
    "load_run",
    "metric",
]


def load_run(path: str | PathLike[str], evaluation: str | None = None, *, interval: str = "t") -> RunFrames:
    """Open a run folder as DataFrames, under the named evaluation or else the promoted one."""
    from vhsite.analysis.frames import load_run as load

    return load(path, evaluation, interval=interval)


def __getattr__(name: str) -> object:
    """These are imported when they are first asked for, so that every command starts quickly."""
    if name in ("Scorer", "PageScore"):
        return getattr(import_module("vhsite.score.scorer"), name)
    if name in ("Environment", "Episode"):
        return getattr(import_module("vhsite.tasks.image_to_code.environment.episodes"), name)
    if name in ("metric", "Sample", "Unavailable"):
        return getattr(import_module("vhsite.score.metrics"), name)
    if name == "rewards":
        return import_module("vhsite.rewards")
    raise AttributeError(f"module 'vhsite' has no attribute {name!r}")
