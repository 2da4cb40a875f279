"""A run as the public may see it: scrubbed records, no private case, and a candidate's files only as data."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from vhsite.redaction import Scrubber
from vhsite.report import formats
from vhsite.report.site import SiteWriter, stored_file
from vhsite.store.base import CellKey
from vhsite.store.cells import Artifact, Cell, GateReport
from vhsite.store.experiment import CaseRecord, RunRecord
from vhsite.store.files import DamagedRun
from vhsite.store.migrations import NewerFormat
from vhsite.store.reader import Evaluation, Run, calibrations
from vhsite.store.scores import Calibration, Evidence, Promotion, Score
from vhsite.store.scrubbing import RecordScrubber, known_secrets, public_case, public_cell, public_score
from vhsite.store.seals import seal_warning
from vhsite.store.slugs import is_safe

MAX_SHOWN = 200_000
"""Characters of a text that a page shows."""
MAX_FILE_BYTES = 20 << 20
_ENCODED = re.compile(r"(;base64,)[A-Za-z0-9+/=]{200,}")
_FRAGILE = re.compile(r"[\r\0]")
"""What an HTML parser would change in a text that a page prints."""
_PAGES, _COMPONENTS = (".html", ".htm"), (".jsx", ".tsx", ".vue", ".js", ".ts")
_FETCHED = "vhsite-fetched/"
"""The folder of frozen outside files, which a preview leaves out."""
# What a preview can use. Scripts are absent: they never run there.
_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    **{f".{name}": f"font/{name}" for name in ("woff", "woff2", "ttf", "otf")},
    ".jpg": "image/jpeg",
    ".ico": "image/x-icon",
    ".svg": "image/svg+xml",
    ".css": "text/css",
    "": "application/octet-stream",
}


def describe(error: Exception, folder: Path) -> str:
    """An error's message, with its paths made relative to the run's folder."""
    return Scrubber().text(str(error).replace(f"{folder}/", "").replace(f"{folder}\\", "").replace(str(folder), "."))


class PublicRun(Run):
    """Every record that it hands out is scrubbed. All pages read this one picture, even while a writer is at work."""

    def __init__(self, path: Path, *, include_private: bool = False) -> None:
        super().__init__(path)
        self.problems: list[str] = []
        """The damage met so far, in reading the records or in making pages."""
        self.damaged: set[CellKey] = set()
        self.include_private = include_private
        self._check_plan()
        self._evaluations = self._read_evaluations()
        experiment = self.record.experiment
        profiles = [profile for found in self._evaluations.values() for profile in found.record.models.values()]
        self.scrub = Scrubber(known_secrets(experiment, profiles))
        self.records = RecordScrubber(self.scrub)
        self.record = self.records.record(_with_prompts_by_file_name(self.record))
        for evaluation in self._evaluations.values():
            evaluation.record = self.records.record(evaluation.record)
        self.conditions = {condition.id: condition for condition in self.record.experiment.conditions}
        self.withheld = {case.id for case in self.cases.values() if case.withheld}
        self._cells = {key: self._read_cell(key) for key in self.record.cells}
        self._promotions = self._read_promotions()
        self._evaluations = {name: found for name, found in self._evaluations.items() if self._has_scores(found)}

    @cached_property
    def seal(self) -> str | None:
        """The warning, if the run's seal is broken."""
        return seal_warning(self.path)

    def cell(self, key: CellKey) -> Cell:
        return self._cells[key]

    def cells(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def plans(self, key: CellKey) -> bool:
        return key in self._cells

    def evaluation_ids(self) -> list[str]:
        return list(self._evaluations)

    def evaluations(self) -> list[PublicEvaluation]:
        return list(self._evaluations.values())

    def promotions(self) -> list[Promotion]:
        return self._promotions or []

    def headline(self) -> PublicEvaluation | None:
        """None when the headline is damaged or not known: another evaluation's scores never stand in for it."""
        if self._promotions is None:
            return None
        names = [promotion.evaluation for promotion in self._promotions[-1:]] or self._stored_ids
        return self._evaluations.get(names[0]) if names else None

    def gate_report(self, key: CellKey, number: int) -> GateReport | None:
        report = None if key.case in self.withheld else super().gate_report(key, number)
        return report and self.records.record(report)

    def calibrations(self) -> list[Calibration]:
        """Those of this run's task that are stored beside it, oldest first."""
        task = self.record.experiment.task
        return [self.records.record(found) for found in calibrations(self.path.parent) if found.task == task]

    def note(self, error: Exception) -> str:
        """Record damage, and return its description."""
        self.problems.append(describe(error, self.path))
        return self.problems[-1]

    def _check_plan(self) -> None:
        """Raise DamagedRun unless the ids of the manifest are safe as paths, and its cells are of those ids."""
        cases, conditions = set(self.record.cases), {condition.id for condition in self.record.experiment.conditions}
        if unsafe := sorted(name for name in cases | conditions if not is_safe(name)):
            raise DamagedRun(f"run.json: damaged: {unsafe[0]!r} is not a valid id.")
        if not self.record.cells:
            raise DamagedRun("run.json: damaged: it plans no cell.")
        if any(key.case not in cases or key.condition not in conditions for key in self.record.cells):
            raise DamagedRun("run.json: damaged: it plans a cell whose case or condition it does not list.")

    def _read_evaluations(self) -> dict[str, PublicEvaluation]:
        self._stored_ids = [name for name in super().evaluation_ids() if is_safe(name)]
        found = {}
        for name in self._stored_ids:
            try:
                found[name] = PublicEvaluation(self.path / "evaluations" / name, self)
            except (DamagedRun, NewerFormat) as error:
                self.note(error)
        return found

    def _has_scores(self, evaluation: PublicEvaluation) -> bool:
        try:
            if lost := sum(key not in evaluation.final_scores for key in self._cells):
                self.problems.append(
                    f"evaluations/{evaluation.id}/scores.jsonl: it has no line for {lost} of the cells."
                )
        except DamagedRun as error:
            self.note(error)
            return False
        return True

    def _read_promotions(self) -> list[Promotion] | None:
        try:
            promotions = super().promotions()
        except DamagedRun as error:
            self.note(error)
            return None
        if promotions and promotions[-1].evaluation not in self._stored_ids:
            self.problems.append(f"evaluations/{promotions[-1].evaluation}: the promoted evaluation is missing.")
        return promotions

    def _read_case(self, case_id: str) -> CaseRecord:
        try:
            case = super()._read_case(case_id).replace(id=case_id)
        except DamagedRun as error:
            self.note(error)
            # Nothing says any longer whether it was private.
            return CaseRecord(id=case_id, name=case_id, sha256="", size=0, private=True, withheld=True)
        if case.private and not self.include_private:
            case = public_case(case)
        return self.records.record(case)

    def _read_cell(self, key: CellKey) -> Cell:
        try:
            cell = super().cell(key)
        except DamagedRun as error:
            self.damaged.add(key)
            reason = self.note(error)
            return Cell(key=key, status="infrastructure_failure", reason=reason, simulated=self.record.simulated)
        cell = cell.model_copy(update={"key": key})
        return self.records.record(public_cell(cell) if key.case in self.withheld else cell)


class PublicEvaluation(Evaluation):
    def __init__(self, path: Path, run: PublicRun) -> None:
        super().__init__(path)
        self.id = path.name
        self._run = run

    @cached_property
    def scores(self) -> list[Score]:
        return [self._score(score) for score in super().scores if self._run.plans(score.cell)]

    def evidence(self, score: Score) -> Evidence:
        if score.cell.case in self._run.withheld:
            return Evidence()
        return self._run.records.record(super().evidence(score))

    def _score(self, score: Score) -> Score:
        return self._run.records.record(public_score(score) if score.cell.case in self._run.withheld else score)


def _with_prompts_by_file_name(record: RunRecord) -> RunRecord:
    """Name each prompt module by its file alone. Two files of one name are numbered."""
    names: dict[str, str] = {}
    for key in record.prompts:
        name = PurePosixPath(key.replace("\\", "/")).name
        names[key] = f"{name} ({len(names) + 1})" if name in names.values() else name
    conditions = [
        condition.model_copy(update={"prompts": [names.get(key, key) for key in condition.prompts]})
        for condition in record.experiment.conditions
    ]
    experiment = record.experiment.model_copy(update={"conditions": conditions})
    prompts = {names[key]: module for key, module in record.prompts.items()}
    return record.model_copy(update={"experiment": experiment, "prompts": prompts})


@dataclass(frozen=True)
class PublishedFile:
    name: str
    size: int
    text: str
    """Whole, but for embedded files, which are folded."""
    data: str | None = None
    """The address of the data file, when the text is a page or a component."""

    @property
    def is_component(self) -> bool:
        """It draws itself by script, and so has no preview."""
        return self.name.lower().endswith(_COMPONENTS)

    @property
    def shown(self) -> str:
        return self.text[:MAX_SHOWN]

    @property
    def remark(self) -> str:
        return f"Only the first {MAX_SHOWN:,} characters are shown." if len(self.text) > MAX_SHOWN else ""


def _read(folder: Path, name: str) -> bytes | None:
    found = stored_file(folder, name)
    try:
        return Path(found[0]).read_bytes() if found and found[1] <= MAX_FILE_BYTES else None
    except OSError:
        return None


def read_text(folder: Path, name: str, scrub: Scrubber) -> PublishedFile | None:
    """None when the file is missing, too large or not text."""
    data = _read(folder, name)
    if data is None or b"\0" in data[:400]:
        return None
    return PublishedFile(name, len(data), scrub.content(data.decode("utf-8-sig", errors="replace")))


def publish_artifact(
    output: SiteWriter, folder: Path, artifact: Artifact, scrub: Scrubber, *, printed: bool = False
) -> PublishedFile | None:
    """Publish a page's data. With `printed`, the cell's page holds its text, so a short one is not stored twice."""
    main = read_text(folder, artifact.main, scrub)
    if main is None or not artifact.main.lower().endswith(_PAGES + _COMPONENTS):
        return main
    assets = {}
    for name in () if main.is_component else artifact.files:
        kind = _TYPES.get(PurePosixPath(name).suffix.lower())
        if kind and not name.startswith(_FETCHED) and (data := _read(folder, name)) is not None:
            if kind in ("text/css", "image/svg+xml"):
                data = scrub.content(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            assets[name] = output.data({"type": kind, "base64": base64.b64encode(data).decode()})
    folded = _ENCODED.sub(lambda found: f"{found[1]}… {formats.size(len(found[0]))} …", main.text)
    whole_in_page = printed and folded == main.text and len(folded) <= MAX_SHOWN and not _FRAGILE.search(folded)
    data_file = output.data({"name": main.name, "html": None if whole_in_page else main.text, "assets": assets})
    return PublishedFile(main.name, main.size, folded, data_file)
