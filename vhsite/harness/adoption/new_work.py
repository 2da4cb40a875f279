"""Splits a planned run into what it adopts and what it must make and score itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from vhsite.harness.adoption.choice import Adoption
from vhsite.harness.adoption.reuse import find_reusable
from vhsite.harness.adoption.scores import KeptScores, scores_to_keep
from vhsite.harness.evaluation.requests import first_terms
from vhsite.harness.planning.plan import Plan, plan_cells
from vhsite.harness.spending.estimate import Forecast, forecast_evaluation, forecast_generation
from vhsite.harness.task import load_task
from vhsite.store.differences import machine_differences
from vhsite.store.experiment import CaseRecord


class NewWork:
    """The cases and cells of a run that is about to be created. `cases` are those that the plan's loaders gave."""

    def __init__(self, plan: Plan, cases: Sequence[CaseRecord]) -> None:
        self.plan, experiment = plan, plan.experiment
        self.cases = {case.id: case for case in cases}
        self.adoption = plan.merged or Adoption()
        if plan.origin == "run":
            self.cells = plan_cells(load_task(experiment.task), experiment, cases)
        else:
            self.cells = list(plan.seeds or self.adoption.cells)
        if plan.reuse:
            self.adoption = find_reusable(plan.reuse, experiment, plan.prompts, self.cases, self.cells)
        self.cases |= {case_id: stored.record for case_id, stored in self.adoption.cases.items()}
        self.unmade = [key for key in self.cells if key not in self.adoption.cells]

    def scores_on(self, environment: Mapping[str, str]) -> KeptScores:
        """The adopted cells' scores that workers with this environment would repeat."""
        experiment = self.plan.experiment
        terms = first_terms(experiment, any(run.record.simulated for run in self.adoption.runs))
        return scores_to_keep(self.adoption, experiment, terms, self.cases, self.cells, environment)

    @cached_property
    def _expected_scores(self) -> KeptScores:
        """Before any worker has started, their machine is taken to be the one that scored before."""
        return self.scores_on({})

    def forecast(self) -> list[Forecast]:
        """A line for each condition, and one for the evaluation."""
        experiment, kept = self.plan.experiment, self._expected_scores
        artifacts = {key: experiment.condition(key.condition).limits.epochs for key in self.unmade}
        for key, stored in self.adoption.cells.items():
            if key not in kept.cells:
                artifacts[key] = max(1, len(stored.cell.epochs))
        scoring = forecast_evaluation(first_terms(experiment, False), self.cases, artifacts, kept.banks)
        return [*forecast_generation(experiment, self.cases, self.unmade), scoring]

    def account(self) -> list[str]:
        """Lines that say what is adopted, and why the rest is not. None when nothing was to be adopted."""
        if not self.plan.reuse and not self.plan.merged:
            return []
        kept, counts = self._expected_scores, Counter(stored.run.id for stored in self.adoption.cells.values())
        head = f"Adopting {counts.total()} of {len(self.cells)} cells"
        if counts:
            shares = ", ".join(f"{count} from '{run_id}'" for run_id, count in counts.items())
            head += f" ({shares}), {len(kept.cells)} with their scores"
        return [f"{head}.", *(f"  {remark}" for remark in (*self.adoption.remarks, *kept.remarks))]

    def warnings(self, environment: Mapping[str, str]) -> Iterator[str]:
        """What sets adopted cells apart from those that are made now, though their settings are the same."""
        yield from (line for line in self.scores_on(environment).remarks if line not in self._expected_scores.remarks)
        for parent in self.adoption.parents() if self.unmade else []:
            changes = [found.path for found in machine_differences(parent.environment, environment)]
            if parent.environment.get("code") != environment.get("code"):
                changes.append("code of vhsite")
            if changes:
                yield (
                    f"The cells of '{parent.id}' had the same settings, but not the same {' or '.join(changes)}. "
                    "Their tools and gate may have answered otherwise than they now will."
                )
