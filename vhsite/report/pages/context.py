"""Reads the scrubbed files of one run, publishes its pictures, and writes its pages."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from vhsite.report.pages.shown import ShownRun
from vhsite.report.privacy import PublicRun, PublishedFile, read_text
from vhsite.report.site import PublishedImage, SiteOptions, SiteWriter, stored_file
from vhsite.report.templating import render_page
from vhsite.store.base import CellKey, Picture
from vhsite.store.cells import Cell, Epoch
from vhsite.store.reader import PENDING
from vhsite.store.scores import Score


class Start(NamedTuple):
    """The page that a repair case starts from. Any other case has neither pictures nor text."""

    images: list[PublishedImage]
    text: PublishedFile | None


class RunContext:
    """`run` is all that templates get of it. `stored` and `evaluation` can read files, and stay on this side."""

    def __init__(self, stored: PublicRun, output: SiteWriter, options: SiteOptions) -> None:
        self.stored, self.output, self.options = stored, output, options
        self.evaluation = stored.headline()
        self.run = ShownRun(stored, self.evaluation)
        self.case_data: dict[str, str] = {}
        """The address of each case's list of pictures, once it is published."""
        self._renders: dict[tuple[CellKey, int], list[PublishedImage]] = {}
        self._sources: dict[str, list[PublishedImage]] = {}

    def render(self, template: str, path: str, /, **values: object) -> str:
        """Fill a template, for the page at `path` in the run's folder."""
        up = "../" * path.count("/")
        return render_page(template, run=self.run, root=up + "../../", up=up, path=path, **values)

    def write(self, template: str, path: str, /, **values: object) -> None:
        self.output.write(f"runs/{self.run.id}/{path}", self.render(template, path, **values))

    def missing(self, folder: Path, name: str) -> None:
        """Note a file that a record lists and that is not there. A pending cell's may just have been moved."""
        path = folder.relative_to(self.stored.path).as_posix()
        if not path.startswith(f"{PENDING}/") and stored_file(folder, name) is None:
            self.stored.problems.append(f"{path}/{self.stored.scrub.text(name)}: the file is missing.")

    def images(self, folder: Path, pictures: list[Picture], *, full: bool = True) -> list[PublishedImage]:
        """Publish the pictures, and note any that is missing."""
        found = [(picture, self.output.image(folder, picture, full=full)) for picture in pictures]
        for picture, image in found:
            if image is None or (full and not image.full):
                self.missing(folder, picture.path)
        return [image for _, image in found if image]

    def sources(self, case: str) -> list[PublishedImage]:
        if case not in self._sources:
            self._sources[case] = self.images(self.stored.case_dir(case), self.run.cases[case].pictures)
        return self._sources[case]

    def start(self, case: str) -> Start:
        if (start := self.run.cases[case].start) is None:
            return Start([], None)
        folder = self.stored.case_dir(case)
        return Start(self.images(folder, start.pictures), read_text(folder, start.main, self.stored.scrub))

    def renders(self, cell: Cell, epoch: Epoch | None) -> list[PublishedImage]:
        if epoch is None or epoch.artifact is None or cell.key.case in self.run.withheld:
            return []
        place = cell.key, epoch.number
        if place not in self._renders:
            full = self.options.epoch_images or epoch is cell.final
            self._renders[place] = self.images(self.stored.epoch_dir(*place), epoch.artifact.pictures, full=full)
        return self._renders[place]

    def source_text(self, case: str) -> PublishedFile | None:
        name = self.run.cases[case].text
        return read_text(self.stored.case_dir(case), name, self.stored.scrub) if name else None

    def evidence_images(self, score: Score | None, pictures: list[Picture]) -> list[PublishedImage]:
        if self.evaluation is None or score is None or not pictures:
            return []
        return self.images(self.evaluation.evidence_dir(score), pictures)
