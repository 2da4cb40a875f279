"""What every page of one run is made from: the scrubbed run, its headline evaluation, and a place to write."""

from __future__ import annotations

from copy import copy
from pathlib import Path
from typing import NamedTuple

from vhsite.report.options import SiteOptions
from vhsite.report.pages.grid import CellOrder
from vhsite.report.privacy.public import PublicRun, describe
from vhsite.report.site.environment import render_page
from vhsite.report.site.images import PublishedImage
from vhsite.report.site.output import SiteWriter, stored_file
from vhsite.report.views.parts import Flag, PageLink
from vhsite.report.views.results import CellResult, result_of
from vhsite.report.views.scales import HeatRange, Scale, Scales, is_audited
from vhsite.store.base import CellKey, Picture
from vhsite.store.cells import Cell, Epoch
from vhsite.store.experiment import Condition
from vhsite.store.reader import PENDING


class RunFrame(NamedTuple):
    """What the top and the foot of every page of a run say."""

    run_id: str
    title: str
    tabs: list[PageLink]
    simulated: bool
    seal_broken: bool
    evaluation: str
    contract: str


class RunContext:
    def __init__(self, run: PublicRun, output: SiteWriter, options: SiteOptions) -> None:
        self.run, self.output, self.options = run, output, options
        self.evaluation = run.headline()
        self.problems: list[str] = []
        self.title = run.record.experiment.title or run.id
        self.scores = self.evaluation.final_scores if self.evaluation else {}
        record = self.evaluation.record if self.evaluation else None
        self.contract = record.contract if record else None
        self.simulated = (
            run.record.simulated or bool(record and record.simulated) or any(cell.simulated for cell in run.cells())
        )
        self.audited = is_audited(self.scores.values())
        self.scales = Scales(record, audited=self.audited)
        self.grid = CellOrder(run.record, self.values(self.scales.headline))
        self.comparable = record is not None and len(self.grid.conditions) > 1
        self.headline_heat = self.heat(self.scales.headline)
        self.frame = self._frame()
        self.case_data: dict[str, str] = {}
        """The address of each case's list of pictures, once it is published."""
        self._renders: dict[tuple[CellKey, int], list[PublishedImage]] = {}

    def _frame(self) -> RunFrame:
        tabs = [
            (True, PageLink("Results", "index.html")),
            (self.comparable, PageLink("Compare", "compare.html")),
            (self.audited, PageLink("Findings", "findings.html")),
            (True, PageLink("Analysis", "analysis.html")),
            (True, PageLink("Evaluations", "evaluations.html")),
            (True, PageLink("Method", "method.html")),
            (True, PageLink("Vote", "rate.html")),
        ]
        return RunFrame(
            run_id=self.run.id,
            title=self.title,
            tabs=[tab for shown, tab in tabs if shown],
            simulated=self.simulated,
            seal_broken=self.run.seal is not None,
            evaluation=self.evaluation.id if self.evaluation else "",
            contract=self.contract.id if self.contract else "",
        )

    def afresh(self) -> RunContext:
        """A copy that keeps its own account of shared files and problems."""
        other = copy(self)
        other.output, other.problems, other.case_data = SiteWriter(self.output.site), [], {}
        other._renders = {}
        return other

    def render(self, template: str, path: str, page: object) -> str:
        """Fill a template with its view record, for the page at `path` in the run's folder."""
        up = "../" * path.count("/")
        return render_page(template, page, root=up + "../../", up=up, path=path, frame=self.frame)

    def write(self, template: str, path: str, page: object) -> None:
        self.output.write(f"runs/{self.run.id}/{path}", self.render(template, path, page))

    def note(self, error: Exception) -> str:
        """Record damage that was met on the way, and return its description."""
        self.problems.append(describe(error, self.run.path))
        return self.problems[-1]

    def missing(self, folder: Path, name: str) -> None:
        """Note a file that a record lists and that is not there. A pending cell's may just have been moved."""
        path = folder.relative_to(self.run.path).as_posix()
        if not path.startswith(f"{PENDING}/") and stored_file(folder, name) is None:
            self.problems.append(f"{path}/{self.run.scrub.text(name)}: the file is missing.")

    def images(self, folder: Path, pictures: list[Picture], *, full: bool = True) -> list[PublishedImage]:
        """Publish the pictures, and note any that is missing."""
        found = [(picture, self.output.image(folder, picture, full=full)) for picture in pictures]
        for picture, image in found:
            if image is None or (full and not image.full):
                self.missing(folder, picture.path)
        return [image for _, image in found if image]

    def sources(self, case: str) -> list[PublishedImage]:
        return self.images(self.run.case_dir(case), self.run.cases[case].pictures)

    def renders(self, cell: Cell, epoch: Epoch | None) -> list[PublishedImage]:
        if epoch is None or epoch.artifact is None or cell.key.case in self.run.withheld:
            return []
        place = cell.key, epoch.number
        if place not in self._renders:
            full = self.options.epoch_images or epoch is cell.final
            self._renders[place] = self.images(self.run.epoch_dir(*place), epoch.artifact.pictures, full=full)
        return self._renders[place]

    def result(self, key: CellKey) -> CellResult:
        return result_of(self.run.cell(key), self.scores.get(key), damaged=key in self.run.damaged)

    def values(self, scale: Scale) -> dict[CellKey, float]:
        """The final value of a metric in each cell that has one."""
        return {key: value for key, score in self.scores.items() if (value := scale.of(score)) is not None}

    def heat(self, scale: Scale) -> HeatRange | None:
        """The range of a metric's colours. Controls do not stretch it, unless there is nothing else."""
        values = self.values(scale)
        ranked = [value for key, value in values.items() if self.run.conditions[key.condition].role != "control"]
        return HeatRange.over(ranked or values.values(), scale)

    def name(self, key: CellKey) -> str:
        """A cell's condition, with its replicate where there are several."""
        name = self.run.conditions[key.condition].name
        return f"{name} · r{key.replicate}" if key.condition in self.grid.repeated else name

    def link(self, key: CellKey, anchor: str = "") -> PageLink:
        """The link to a cell from the run's folder, with its case in its name."""
        return PageLink(f"{self.name(key)} on {self.run.cases[key.case].name}", cell_path(key) + anchor)

    def tags(self, condition: Condition, *, role: bool = True) -> list[Flag]:
        """The labels that set a condition apart: its role, and an input other than the image."""
        tags = [Flag(condition.role)] if role and condition.role != "treatment" else []
        if condition.input != "image" and not self.imported(condition):
            tags.append(Flag(f"input: {condition.input}", "tag input"))
        return tags

    def imported(self, condition: Condition) -> bool:
        """Whether a condition's work was made elsewhere, so that its input and limits are not known."""
        return self.run.record.origin == "import" or condition.controller == "import"


def cell_path(key: CellKey) -> str:
    return f"cells/{key.path}/index.html"


def case_path(case_id: str) -> str:
    return f"cases/{case_id}/index.html"
