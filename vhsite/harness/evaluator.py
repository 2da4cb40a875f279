"""What a task supplies to score results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vhsite.harness.protocols import Case
from vhsite.store.base import Files
from vhsite.store.cells import Artifact, Cell
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.scores import Graded as Graded
from vhsite.store.scores import Method, Metric, Provenance, Score, Summary

if TYPE_CHECKING:
    from vhsite.models.meter import Workload
    from vhsite.store.reader import Run


@dataclass(frozen=True)
class Work:
    """An artifact, in a folder that holds its files and nothing else."""

    artifact: Artifact
    folder: Path


@dataclass(frozen=True)
class Subject:
    """One thing to score."""

    case: Case
    bank: Path
    """The folder of the files that `freeze` made."""
    condition: Condition
    cell: Cell
    work: Work | None
    """None when a finished cell produced nothing: the agent's fault, not ours."""
    peers: Mapping[str, Work | None] = field(default_factory=dict)
    """The final work of each condition that `peers` named, for the same case and replicate."""


class Evaluator(ABC):
    """Scores artifacts under fixed settings. Making one must be cheap: every job makes its own."""

    def freeze(self, case: Case, previous: Path | None) -> Files:
        """Draw the case's banks from its source alone. Reuse whatever in `previous` suits these settings."""
        return {}

    @abstractmethod
    def method(self, cases: Sequence[CaseRecord] = ()) -> Method:
        """All that decides the scores. `cases` lets an evaluator leave out a model that none of them needs."""

    def provenance(self, bank: Path) -> Provenance:
        """What one case's frozen banks rest on. The key `truth` names their source of truth."""
        return {}

    def metrics(self) -> Sequence[Metric]:
        return ()

    def measures(self, metric: Metric, case: CaseRecord) -> bool:
        """Whether a metric applies to a case. An evaluation lists only those that apply to one of its cases."""
        return True

    def headline(self, conditions: Sequence[Condition]) -> str:
        """The metric by which a run of these conditions is ranked."""
        return "trusted_score"

    def peers(self, condition: Condition) -> Sequence[str]:
        """The ids of the conditions whose work is needed to score this one's."""
        return ()

    @abstractmethod
    def score(self, subject: Subject) -> Graded:
        """Raise InfrastructureError when nothing at all could be measured; the harness tries again."""

    def summarise(self, run: Run, scores: Sequence[Score], simulated: bool) -> tuple[Summary, Files]:
        """Conclusions from all the final scores, and reports to store with them."""
        return Summary(), {}

    def estimate(self, case: CaseRecord, artifacts: Mapping[str, int]) -> Sequence[Workload]:
        """The model calls to freeze one case and score this many artifacts of each condition id."""
        return ()
