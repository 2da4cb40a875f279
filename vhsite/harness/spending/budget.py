"""The coordinator's purse. Every call of every worker is granted here, so the cap holds across all of them."""

from __future__ import annotations

import itertools

from vhsite.errors import Halt
from vhsite.models.meter import BudgetExhausted, NotConfirmed
from vhsite.store.base import Usage


class Budget:
    """A call is granted only if its worst case fits under the cap, beside the worst cases of those in flight."""

    def __init__(self, *, allowed: bool, cap_usd: float | None = None, spent_usd: float = 0.0) -> None:
        self.allowed, self.cap_usd, self.spent_usd = allowed, cap_usd, spent_usd
        self._held: dict[int, tuple[int, float]] = {}
        self._tickets = itertools.count(1)

    def reserve(self, job: int, most_usd: float | None) -> int | Halt | None:
        """A ticket, a refusal, or None when the answer depends on calls that are still in flight."""
        if not self.allowed:
            return NotConfirmed("This needs paid model calls, and none is made without --confirm.")
        if self.cap_usd is not None:
            if most_usd is None:
                return BudgetExhausted("--max-cost cannot be held for a model of unknown price. Give it a 'price'.")
            worst = self.spent_usd + most_usd
            fits = worst + sum(usd for _, usd in self._held.values()) <= self.cap_usd
            # A job must not wait for itself: its own open call may be what is asking.
            others = any(holder != job for holder, _ in self._held.values())
            if not fits and others and worst <= self.cap_usd:
                return None
            if not fits:
                return BudgetExhausted(
                    f"Stopped by --max-cost {self.cap_usd:g}: ${self.spent_usd:.4f} is spent, "
                    f"and the next call could cost up to ${most_usd:.4f}."
                )
        ticket = next(self._tickets)
        self._held[ticket] = (job, most_usd or 0.0)
        return ticket

    def settle(self, ticket: int, usage: Usage) -> None:
        """A call that was cut short is charged at its worst case, since its true cost is not known."""
        _, most_usd = self._held.pop(ticket, (0, 0.0))
        self.spent_usd += max(usage.cost_usd or 0.0, most_usd if usage.partial else 0.0)

    def forfeit(self, job: int) -> None:
        """Charge the calls that a job never accounted for."""
        for ticket in [ticket for ticket, (holder, _) in self._held.items() if holder == job]:
            self.settle(ticket, Usage(partial=True))

    def holds(self, job: int) -> bool:
        return any(holder == job for holder, _ in self._held.values())
