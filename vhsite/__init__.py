"""Controlled experiments on multimodal agents, scored honestly and published as a static site."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vhsite import _moved

if TYPE_CHECKING:
    from os import PathLike

    from vhsite.analysis.frames import RunFrames

__version__ = "0.1.0"

_moved.install()


def load_run(path: str | PathLike[str], evaluation: str | None = None, *, interval: str = "t") -> RunFrames:
    """Open a run folder as DataFrames, under the named evaluation or else the promoted one."""
    from vhsite.analysis.frames import load_run as load

    return load(path, evaluation, interval=interval)
