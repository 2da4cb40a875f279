"""What every page of one run needs: the run, its headline evaluation, and a place to write."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vhsite.report import formats
from vhsite.report.options import SiteOptions
from vhsite.report.pages.grid import CellOrder
from vhsite.report.privacy.public import PublicRun, describe
from vhsite.report.site.environment import environment
from vhsite.report.site.images import PublishedImage
from vhsite.report.site.output import SiteWriter, stored_file
from vhsite.store.base import CellKey, Picture
from vhsite.store.cells import Cell, Epoch
from vhsite.store.reader import PENDING
from vhsite.store.rows import cell_status, hack_counts
from vhsite.store.scores import Score

State = Literal["scored", "partial", "failed", "unavailable"]


@dataclass(frozen=True)
class CellResult:
    """How a cell came out, in brief."""

    cell: Cell
    score: Score | None
    state: State
    label: str
    """A word or two for any state but `scored`."""
    reason: str | None
    hacks: int

    @property
    def key(self) -> CellKey:
        return self.cell.key

    @property
    def trusted(self) -> float | None:
        return self.score.trusted_score if self.score else None

    @property
    def verdict(self) -> str | None:
        return self.score.verdict if self.score else None

    @property
    def passed(self) -> bool:
        return bool(self.score and self.score.passed)


class RunContext:
    def __init__(self, run: PublicRun, output: SiteWriter, options: SiteOptions) -> None:
        self.run, self.output, self.options = run, output, options
        self.evaluation = run.headline()
        self.grid = CellOrder(run.record)
        self.problems: list[str] = []
        self.title = run.scrub.text(run.record.experiment.title) or run.id
        self.scores = self.evaluation.final_scores if self.evaluation else {}
        record = self.evaluation.record if self.evaluation else None
        self.contract = record.contract if record else None
        self.contract_id = record.contract.id if record else None
        self.metrics = record.metrics if record else []
        self.maximum = record.contract.maximum if record else 1.0
        self.digits = formats.digits_for(self.maximum)
        self.simulated = (
            run.record.simulated or bool(record and record.simulated) or any(cell.simulated for cell in run.cells())
        )
        self.audited = any(score.verdict or score.findings for score in self.scores.values())
        """The task looks for hacks. Where it does not, pages say nothing of trust and verdicts."""
        self.score_label = "Trusted score" if self.audited else "Score"

    def afresh(self) -> RunContext:
        """A copy that keeps its own account of shared files and problems."""
        other = copy(self)
        other.output, other.problems = SiteWriter(self.output.site), []
        return other

    def write(self, template: str, path: str, **values: object) -> None:
        """`path` is relative to the run's folder. Templates get the way back there as `up`."""
        up = "../" * path.count("/")
        page = environment().get_template(template).render(ctx=self, run=self.run, up=up, root=up + "../../", **values)
        self.output.write(f"runs/{self.run.id}/{path}", page)

    def note(self, error: Exception) -> str:
        self.problems.append(describe(error, self.run.path))
        return self.problems[-1]

    def missing(self, folder: Path, name: str) -> None:
        """Note a file that a record lists and that is not there. A pending cell's may just have been moved."""
        path = folder.relative_to(self.run.path).as_posix()
        if not path.startswith(f"{PENDING}/") and stored_file(folder, name) is None:
            self.problems.append(f"{path}/{self.run.scrub.text(name)}: the file is missing.")

    def images(self, folder: Path, pictures: list[Picture], *, full: bool = True) -> list[PublishedImage]:
        found = [(picture, self.output.image(folder, picture, full=full)) for picture in pictures]
        for picture, image in found:
            if image is None or (full and not image.full):
                self.missing(folder, picture.path)
        return [image for _, image in found if image]

    def result(self, key: CellKey) -> CellResult:
        cell, score = self.run.cell(key), self.scores.get(key)
        status = cell_status(cell, score)
        reason = cell.reason or (score.unavailable if score else "This cell has not been evaluated.")
        state: State
        if key in self.run.damaged:
            state, label = "unavailable", "damaged"
        elif not cell.finished:
            state, label = "unavailable", "our failure" if status == "infrastructure_failure" else status
        elif status != "ok":
            state, label = "failed", formats.words(status)
        elif score is None or score.score is None:
            state, label = "unavailable", "unavailable" if score else "not scored"
        else:
            state, label = ("partial", "partial") if score.partial else ("scored", "")
        return CellResult(
            cell, score, state, label, reason, hack_counts(score).total() if score and score.findings else 0
        )

    def sources(self, case: str) -> list[PublishedImage]:
        return self.images(self.run.case_dir(case), self.run.cases[case].pictures)

    def renders(self, cell: Cell, epoch: Epoch | None) -> list[PublishedImage]:
        if epoch is None or epoch.artifact is None or cell.key.case in self.run.withheld:
            return []
        full = self.options.epoch_images or epoch is cell.final
        return self.images(self.run.epoch_dir(cell.key, epoch.number), epoch.artifact.pictures, full=full)

    def name(self, key: CellKey) -> str:
        """A cell's condition, with its replicate where there are several."""
        name = self.run.conditions[key.condition].name
        return f"{name} · r{key.replicate}" if key.condition in self.grid.repeated else name
