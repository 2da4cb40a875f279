"""The seam through which every model call asks for money first and accounts for it after."""

from __future__ import annotations

import itertools
import threading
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


class MemoryMeter:
    """A meter for work outside a run. It keeps its accounts in memory."""

    def __init__(self, *, confirmed: bool = True, max_cost: float | None = None) -> None:
        self.confirmed = confirmed
        self.max_cost = max_cost
        self.usage = Usage()
        self.calls: list[tuple[Usage, Mapping[str, JsonValue]]] = []
        self.reserved: dict[int, float] = {}
        self._tickets = itertools.count(1)
        self._changed = threading.Condition()

    def reserve(self, most_usd: float | None) -> int:
        if not self.confirmed:
            raise NotConfirmed("This would call a model, which costs money. Add --confirm to allow it.")
        with self._changed:
            if self.max_cost is not None:
                self._wait_for_room(most_usd, self.max_cost)
            ticket = next(self._tickets)
            self.reserved[ticket] = most_usd or 0.0
            return ticket

    def settle(self, ticket: int, usage: Usage, details: Mapping[str, JsonValue]) -> None:
        with self._changed:
            del self.reserved[ticket]
            self.usage += usage
            self.calls.append((usage, details))
            self._changed.notify_all()

    def _wait_for_room(self, most_usd: float | None, cap: float) -> None:
        if most_usd is None:
            raise BudgetExhausted("A cost cap needs the model's price. Set `price` in its profile.")
        while (self.usage.cost_usd or 0.0) + sum(self.reserved.values()) + most_usd > cap:
            if not self.reserved:
                raise BudgetExhausted(f"The next call could take spending past ${cap:.2f}.")
            self._changed.wait()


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
