"""The evaluator of a run: it hands the harness's folders to `vhsite.score` as values, and adds the judge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import JsonValue, ValidationError

from vhsite import browser
from vhsite.errors import VhsiteError
from vhsite.harness.evaluator import Evaluator, Graded, Subject
from vhsite.harness.protocols import Case
from vhsite.models.client import Models
from vhsite.models.meter import Workload
from vhsite.page.outside import read_url_map
from vhsite.page.page import Page
from vhsite.primitives.captures import Capture, Render
from vhsite.score import grading, repair
from vhsite.score.comparison import compare
from vhsite.score.judging import Judge, screened
from vhsite.score.metrics import AddedMetrics
from vhsite.score.reading import read_source
from vhsite.source import grounding
from vhsite.source.banks import Bank, TruthSetting
from vhsite.source.source import Original, Source, url_map_files, url_map_in
from vhsite.store.base import Files, Record
from vhsite.store.experiment import CaseRecord, Condition
from vhsite.store.files import read_files, read_record, sha256, version_of
from vhsite.store.pictures import store_picture
from vhsite.store.scores import Method, Metric, Provenance
from vhsite.validation import validate

BANK, START_SCORE = "bank.json", "start.json"
_NO_PAGE = Capture(Render(None, fault="page_missing", notes=("The cell produced no page.",)))


class EvaluationSettings(Record):
    """An experiment's `[evaluation]` table."""

    headline: Literal["trusted_score", "fidelity", "repair"] = "fidelity"
    """What conditions are ranked by."""
    truth: TruthSetting = "auto"
    visual: Literal["probes", "model"] = "probes"
    holistic: bool = False
    rubrics: str | None = None
    """`generate`, or the file that holds them."""
    url_map: dict[str, str] = {}
    """Local files that stand in for URLs, besides those that the run stored with its cases."""
    metrics: list[str] = []
    """Those of `--metrics`."""


class GateScore(Evaluator):
    def __init__(self, settings: Mapping[str, JsonValue], models: Models) -> None:
        self.settings = validate(EvaluationSettings, settings, "evaluation")
        self.models = models
        if self.settings.truth == "model" and not models.has("grounding"):
            raise VhsiteError("evaluation: truth = 'model' needs a model profile: add [models.grounding].")
        self.judge = self._judge()
        self.own_metrics = [*grading.METRICS, *repair.METRICS, *(self.judge.metrics() if self.judge else ())]
        self.added = AddedMetrics(self.settings.metrics, self.own_metrics)

    def _judge(self) -> Judge | None:
        settings = self.settings
        if settings.visual != "model" and not settings.holistic and not settings.rubrics:
            return None
        rubrics: Literal["generate"] | Path | None = None
        if settings.rubrics:
            rubrics = "generate" if settings.rubrics == "generate" else Path(settings.rubrics)
        return Judge(self.models, questions=settings.visual == "model", holistic=settings.holistic, rubrics=rubrics)

    def freeze(self, case: Case, previous: Path | None) -> Files:
        url_map, before = read_url_map(self.settings.url_map), read_files(previous) if previous else {}
        original = Original.stored(case.record, case.folder).with_url_map(url_map)
        try:
            earlier = Bank.model_validate_json(before.get(BANK, b""))
        except ValidationError:
            earlier = None
        source = read_source(original, self.settings.truth, self.models, earlier)
        own = {BANK: source.bank.model_dump_json(exclude_defaults=True).encode()}
        if original.start:
            own[START_SCORE] = grading.start_score(source, original.start).to_bytes()
        judges = self.judge.freeze(case.record, original.png, before) if self.judge else {}
        return {**own, **judges, **url_map_files(url_map)}

    def method(self, cases: Sequence[CaseRecord] = ()) -> Method:
        settings, judge = self.settings, self.judge
        plain = grading.method(settings.truth)
        details = dict(plain.details)
        if settings.url_map:
            details["url_map"] = version_of(url_map_files(read_url_map(settings.url_map)))
        roles = ["grounding"] * (settings.truth == "model") + ["judge"] * (judge is not None)
        return plain.replace(
            visual_bank=settings.visual,
            judge=judge.name if judge else None,
            details=details | (judge.contract_details() if judge else {}),
            identities={role: self.models.profiles[role].identity_id for role in roles},
        )

    def provenance(self, bank: Path) -> Provenance:
        judges = self.judge.provenance(read_files(bank)) if self.judge else {}
        return grading.provenance(read_record(Bank, bank / BANK)) | judges

    def metrics(self) -> Sequence[Metric]:
        return [*self.own_metrics, *self.added.metrics]

    def measures(self, metric: Metric, case: CaseRecord) -> bool:
        return case.start is not None or metric not in repair.METRICS

    def headline(self, conditions: Sequence[Condition]) -> str:
        return self.settings.headline

    def estimate(self, case: CaseRecord, artifacts: Mapping[str, int]) -> Sequence[Workload]:
        judging = self.judge.estimate(case, sum(artifacts.values())) if self.judge else []
        return [*judging, *(grounding.estimate(case, self.models) if self.settings.truth == "model" else ())]

    def score(self, subject: Subject) -> Graded:
        banks, work = read_files(subject.bank), subject.work
        original = Original.stored(subject.case.record, subject.case.folder).with_url_map(url_map_in(banks))
        source = Source(original, read_record(Bank, subject.bank / BANK))
        capture, page = _NO_PAGE, None
        if work:
            page = Page(read_files(work.folder))
            page = original.over_start(page) if subject.condition.controller == "import" else page
            capture = browser.draw(page, original.viewport, original.outside(), edited_picture=True)
        if subject.condition.controller == "import" and (lacking := grading.not_drawn(capture.render)):
            return lacking
        comparison, judged = compare(source, capture), None
        if self.judge:
            judged = self.judge.score(banks, original.png, screened(capture, comparison.bindings, source.pixels))
        graded = grading.grade(comparison, judged)
        if original.start:
            start = read_record(repair.StartScore, subject.bank / START_SCORE)
            graded = replace(graded, grade=repair.with_repair(graded.grade, start))
        png = capture.render.png
        graded = self.added.add_to(graded, page, png, original, original.outside())
        if work is None or png is None or sha256(png) in {picture.sha256 for picture in work.artifact.pictures}:
            return graded
        picture, files = store_picture("render.png", png, "As the evaluator drew it")
        return Graded(graded.grade, graded.evidence.replace(pictures=[picture]), graded.files | files)
