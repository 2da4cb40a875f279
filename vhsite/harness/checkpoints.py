"""Names the conditions that are checkpoints, for an import and a merge."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

from vhsite.store.experiment import Condition

_STEP_IN_NAME = re.compile(r"(?<![a-z0-9])(?:checkpoint|ckpt|step)[-_ ]?([0-9]{1,15})$", re.IGNORECASE)


class Checkpoint(NamedTuple):
    model: str
    step: int | None

    @classmethod
    def of(cls, condition: Condition, name: str) -> Self:
        """That of a stored condition which is now called `name`."""
        return cls(name.removesuffix(f"@{condition.step}"), condition.step)

    def with_step(self, default: int | None) -> Self:
        """With its own step, or else the default, or else the one in a name such as `checkpoint-500`."""
        named = _STEP_IN_NAME.search(self.model)
        steps = (self.step, default, int(named[1]) if named else None)
        return self._replace(step=next((step for step in steps if step is not None), None))


def names_of(checkpoints: Iterable[Checkpoint]) -> dict[Checkpoint, tuple[str, str]]:
    """The name and the series of each. A model that is there at several steps is a series, of `MODEL@STEP`."""
    distinct = dict.fromkeys(checkpoints)
    steps = Counter(own.model for own in distinct)
    return {
        own: (f"{own.model}@{own.step}", own.model)
        if steps[own.model] > 1 and own.step is not None
        else (own.model, "")
        for own in distinct
    }
