"""The base of a task, and how installed tasks are found."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from vhsite.errors import VhsiteError, suggestion
from vhsite.fingerprint import fingerprint
from vhsite.store.base import Files
from vhsite.store.experiment import CaseRecord, Condition, Experiment

if TYPE_CHECKING:
    from vhsite.harness.evaluator import Evaluator
    from vhsite.harness.protocols import Case, CaseLoaders, CaseSource, CellContext, CellSetup
    from vhsite.models.client import Models
    from vhsite.models.meter import Workload

GROUP = "vhsite.tasks"


class Task(ABC):
    """A kind of problem. Only `cases`, `open` and `evaluator` must be written. Importing one should be cheap."""

    folder: Path | None = None
    """Holds the built-in `experiments/<name>.toml`, and `prompts/<name>.md` with `prompts/zh/<name>.md`."""
    controllers: frozenset[str] = frozenset()
    """The names of the controllers that `open` supplies."""

    @abstractmethod
    def cases(self, source: CaseSource) -> CaseLoaders: ...

    def usable(self, source: CaseSource, chosen: CaseLoaders, workers: int | None) -> CaseLoaders:
        """Make the chosen cases ready to be read, with so many local workers. Returns those that can be."""
        return chosen

    @abstractmethod
    def open(self, context: CellContext) -> CellSetup: ...

    @abstractmethod
    def evaluator(self, settings: Mapping[str, JsonValue], models: Models) -> Evaluator:
        """Raise VhsiteError for settings that are unknown or need a profile that is absent."""

    def check_inherited(self, settings: Mapping[str, JsonValue]) -> None:  # noqa: B027 (optional)
        """Raise VhsiteError for evaluation settings that only the user may give, and not a stored run."""

    def adapt(self, experiment: Experiment) -> Experiment:
        """Settle whatever the experiment leaves to the task, before it is checked and stored. Must be repeatable."""
        return experiment

    def check(self, experiment: Experiment) -> None:  # noqa: B027 (optional)
        """Raise VhsiteError for tools or options that the task does not have."""

    def environment(self) -> Mapping[str, str]:
        """Facts about this installation that bear on results: by default, a hash of the task's own code.

        Scores are adopted only where these agree. Raise VhsiteError if the machine cannot do the work.
        """
        return {"task": fingerprint(type(self)).code}

    def warnings(self, cases: Sequence[Case]) -> Sequence[str]:
        """What the user should hear before work on these cases begins."""
        return ()

    def applies(self, case: CaseRecord, condition: Condition) -> bool:
        return True

    def cell_options(self, experiment: Experiment, condition: Condition) -> Mapping[str, JsonValue]:
        """The options that can change this condition's cells. A stored cell is adopted only where they are the same."""
        return {"experiment": experiment.options, "condition": condition.options}

    def inputs(self, condition: Condition, path: str) -> bool:
        """Whether a cell of this condition gets this file of its case."""
        return True

    def prepare(self, case: Case, experiment: Experiment, models: Models) -> Files:
        """Evidence that all gated cells of a case share, such as the gate's first bank. Made once."""
        return {}

    def prompt_variables(self, experiment: Experiment) -> Mapping[str, object]:
        """Values for the Jinja variables in the built-in prompt modules."""
        return {}

    def estimate(self, case: CaseRecord, condition: Condition, experiment: Experiment) -> Sequence[Workload]:
        """The model calls of one cell, its tools and its gate. Empty only if it calls no model."""
        return ()


def task_names() -> list[str]:
    return sorted({point.name for point in entry_points(group=GROUP)})


@cache
def load_task(name: str) -> Task:
    for point in entry_points(group=GROUP, name=name):
        task: Task = point.load()()
        return task
    raise VhsiteError(f"No task named '{name}' is installed. {suggestion(name, task_names())}")
