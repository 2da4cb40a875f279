"""The seam through which every model call asks for money first and accounts for it after."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from vhsite.errors import Halt
from vhsite.store.base import Usage


class BudgetExhausted(Halt):
    """The next call could take the run past `--max-cost`."""


class NotConfirmed(Halt):
    """A model was about to be called without `--confirm`."""


class CostLimitReached(Exception):
    """The cell has spent its own limit. That ends the cell normally."""


class Meter(Protocol):
    def reserve(self, most_usd: float | None) -> int:
        """Ask leave for one call that costs at most this (None if unknown), and get a ticket.

        May wait for other calls to end. Raises BudgetExhausted, NotConfirmed or CostLimitReached.
        """

    def settle(self, ticket: int, usage: Usage, details: Mapping[str, JsonValue]) -> None:
        """Report what the call really used, however it ended. `details` go to the event trace."""


@dataclass(frozen=True)
class Workload:
    """A forecast of one profile's calls, each figure as (low, high)."""

    profile: str
    calls: tuple[int, int]
    input_tokens: tuple[int, int]
    """Over all the calls."""
    output_tokens: tuple[int, int]
    cached_share: float = 0.0
    """The share of the input that, at best, is read from the prompt cache."""
