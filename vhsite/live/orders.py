"""What the live view offers, and a user's choice among it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vhsite.errors import UsageError, VhsiteError
from vhsite.harness.planning.experiment_file import builtin_conditions, find_experiment, read_recipe
from vhsite.harness.planning.plan import Choices, make_plan, resolve_experiment
from vhsite.harness.runner import forecast_plan
from vhsite.harness.spending.estimate import Forecast
from vhsite.store.experiment import Condition
from vhsite.store.files import sha256, write_atomic
from vhsite.tasks.image_to_code.cases import sources
from vhsite.tasks.image_to_code.cases.loading import case_from_file

TASK = "image_to_code"
EXPERIMENT = "demo"
"""Any built-in condition can be chosen from it."""
UPLOADS = "_uploads"


@dataclass(frozen=True)
class Order:
    """One case under some conditions, once each."""

    source: Path
    case: str
    conditions: Sequence[str]
    simulated: bool

    def forecast(self) -> list[Forecast]:
        """Raises VhsiteError if the order cannot be run."""
        if not self.conditions:
            raise UsageError("Choose at least one condition.")
        recipe = read_recipe(*find_experiment(EXPERIMENT, TASK))
        return forecast_plan(make_plan(recipe, Choices(self.source, [self.case], self.conditions, replicates=1)))

    def arguments(self) -> list[str]:
        """For `vhsite run`. Each value is joined to its option, so that none can be read as an option itself."""
        chosen = [f"--condition={name}" for name in self.conditions]
        dry = ["--dry-run"] if self.simulated else []
        return [EXPERIMENT, f"--devset={self.source}", f"--case={self.case}", "--replicates=1", *chosen, *dry]


def offered_conditions() -> list[Condition]:
    """The free ones first. Ablations only make sense as a set, so they are left to the command line."""
    recipe = read_recipe(*find_experiment(EXPERIMENT, TASK))
    conditions = resolve_experiment(recipe, Choices(conditions=list(builtin_conditions(TASK)))).conditions
    return sorted((c for c in conditions if not c.ablates), key=lambda condition: condition.model is not None)


def keep_upload(runs_dir: Path, filename: str, data: bytes) -> Path:
    """Store an uploaded image or PDF under a name that is safe, once it has proved readable."""
    stem = re.sub(r"[^\w .#()-]", "_", PurePosixPath(filename.replace("\\", "/")).stem)[:60].strip(" .") or "upload"
    path = runs_dir / UPLOADS / sha256(data)[:12] / f"{stem}{'.pdf' if sources.is_pdf(data) else '.png'}"
    write_atomic(path, data)
    try:
        case_from_file(path)
    except VhsiteError as error:
        path.unlink()
        raise UsageError(str(error).replace(str(path), filename)) from error
    return path
