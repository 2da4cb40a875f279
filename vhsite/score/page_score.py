"""Scores one page outside any run: `prepare_source`, then `score_page`, which gives a `PageScore`.

The browser, OCR and the grading are imported where the work runs, so a `Scorer`'s own process stays small.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from pydantic import Field

from vhsite.errors import VhsiteError
from vhsite.score import repair
from vhsite.store.base import Record
from vhsite.store.experiment import CaseRecord, NewCase
from vhsite.store.scores import SETUP, Contract, Evidence, Grade, Measure, Metric, Verdict, signature

if TYPE_CHECKING:
    from vhsite.page.page import Page
    from vhsite.primitives.captures import Capture
    from vhsite.source.options import DrawingOptions
    from vhsite.source.source import Original, Source

PageMaker = Callable[["Original"], "Page"]
"""Makes a page for a source, in the worker that scores it. It must be picklable."""


@dataclass(frozen=True)
class Basis:
    """What all scores against one source rest on."""

    case: CaseRecord
    contract: Contract
    metrics: Sequence[Metric]
    signature: str

    @property
    def headlines(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.kind == "headline"]

    @property
    def added(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.kind == "added"]

    @property
    def diagnostics(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.kind in ("diagnostic", "secondary") and not metric.part_of]


@dataclass(frozen=True, kw_only=True)
class PageScore:
    """One page's result. Every field of `vhsite score --json` is an attribute, with the same value."""

    reward: float | None
    """From 0 to 1, or for a repair from -1 to 1. None only when vhsite itself failed."""
    status: str
    """`ok`; `empty` or another fault of the page's, which scores 0; or `unavailable`, when vhsite failed."""
    fidelity: float | None = None
    editability: float | None = None
    repair: float | None = None
    """None without a starting page, or with one that is already right."""
    score: float | None = None
    trusted_score: float | None = None
    passed: bool = False
    verdict: Verdict | None = None
    findings: list[dict[str, Any]] = field(default_factory=list, repr=False)
    losses: list[dict[str, Any]] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    render: bytes | None = field(default=None, repr=False)
    """The page as it was drawn, as a PNG."""
    others: dict[str, Any] = field(default_factory=dict, repr=False)
    """The remaining fields, by name."""
    basis: Basis | None = field(default=None, repr=False, compare=False)
    grade: Grade | None = field(default=None, repr=False, compare=False)

    def __getattr__(self, name: str) -> Any:
        others = vars(self).get("others", {})
        if name not in others:
            raise AttributeError(f"PageScore has no field {name!r}")
        return others[name]

    def to_json(self) -> dict[str, Any]:
        """The object that `vhsite score --json` prints."""
        return {name: getattr(self, name) for name in _OWN} | self.others


_OWN = (
    "reward", "status", "fidelity", "editability", "score", "trusted_score", "passed", "verdict", "findings", "losses",
    "notes", "repair",
)  # fmt: skip


def reward_of(
    measures: Mapping[str, Measure], editability_weight: float, start: repair.StartScore | None = None
) -> float | None:
    """Fidelity, less that share of it which the page's want of editability costs; with a `start`, the gain over that.

    It is a product, so a page earns nothing by being easy to edit unless it is also close to the source.
    """
    if start:
        before, after = (reward_of(each, editability_weight) for each in (start.measures, measures))
        return None if before is None or after is None else repair.repair_reward(before, after)
    fidelity, editability = (measures.get(name) for name in ("fidelity", "editability"))
    if fidelity is None or fidelity.value is None:
        return None
    if not editability_weight or editability is None or editability.value is None:
        return fidelity.value
    return round(fidelity.value * (1 - editability_weight * (1 - editability.value)), 5)


def page_score(basis: Basis, grade: Grade, evidence: Evidence, render: bytes | None, reward: float | None) -> PageScore:
    contract, case = basis.contract, basis.case
    values = {name: measure.value for name, measure in grade.measures.items()}
    parts = [*contract.weights, *(metric.id for metric in basis.metrics if metric.part_of or metric.kind == "added")]
    others = {
        **{name: values.get(name) for name in parts},
        contract.pass_field: grade.reaches_mark,
        "partial": grade.partial,
        "contract": contract.id,
        "signature": basis.signature,
        "scorer": contract.scorer,
        "truth": grade.truth,
        "visual_bank": contract.visual_bank,
        "weights": grade.weights,
        "choices": [choice.model_dump(mode="json") for choice in case.choices],
        "doubts": [doubt.model_dump(mode="json") for doubt in case.doubts],
        "unloaded": [file.model_dump(mode="json") for file in grade.unloaded or ()],
        "stand_ins": [file.model_dump(mode="json") for file in grade.stand_ins],
        "fetched": grade.fetched,
        "diagnostics": {metric.id: values.get(metric.id) for metric in basis.diagnostics},
        "reasons": {name: measure.reason for name, measure in grade.measures.items() if measure.reason},
        **evidence.model_dump(mode="json", include={"items", "questions"}),
    }
    return PageScore(
        reward=reward,
        status="unavailable" if grade.unavailable else grade.fault or "ok",
        fidelity=values.get("fidelity"),
        editability=values.get("editability"),
        repair=values.get(repair.ID),
        score=grade.score,
        trusted_score=grade.trusted_score,
        passed=grade.passed,
        verdict=grade.verdict,
        findings=[finding.model_dump(mode="json", exclude={"crop"}) for finding in grade.findings],
        losses=[loss.model_dump(mode="json") for loss in grade.losses],
        notes=grade.notes,
        render=render,
        others=others,
        basis=basis,
        grade=grade,
    )


def unavailable(basis: Basis | None, reason: str) -> PageScore:
    """The result when vhsite failed. Without a basis, it failed on the source."""
    if basis is None:
        return PageScore(reward=None, status="unavailable", notes=[reason])
    grade = Grade(score=None, trusted_score=None, partial=True, unavailable=reason, notes=[reason])
    return page_score(basis, grade, Evidence(), None, None)


class ScorerSettings(Record):
    truth: Literal["auto", "pdf", "dom", "ocr"]
    editability_weight: float = Field(ge=0, le=1)
    timeout: float | None = Field(gt=0)
    workers: int | None = Field(ge=0, le=256)
    cached_sources: int = Field(ge=1)
    imported: bool
    metrics: list[str] = []


class PreparedSource(NamedTuple):
    pickled: bytes
    """The source, with only the files that scoring needs. A process that only passes it on imports nothing for it."""
    basis: Basis
    start: repair.StartScore | None

    @property
    def source(self) -> Source:
        return cast("Source", pickle.loads(self.pickled))


def load_case(file: Path | bytes, reference: Path | None, start: Path | str | None, options: DrawingOptions) -> NewCase:
    """All that `prepare_source` takes from the disk."""
    from vhsite.page.outside import Outside
    from vhsite.source.loading import case_from_file, with_start

    outside = Outside.of(options)
    original = case_from_file(file, reference=reference, options=options, outside=outside).with_url_map(outside.url_map)
    original = original if start is None else with_start(original, start, outside)
    return NewCase(original.record, original.files)


def prepare_source(case: NewCase, options: DrawingOptions, settings: ScorerSettings) -> PreparedSource:
    """Read a source and score its starting page once, so that no worker does it a second time."""
    from vhsite.browser import environment, missing_fonts
    from vhsite.page.outside import fetcher_for
    from vhsite.score import grading
    from vhsite.score.matching.target import shapes_to_keep
    from vhsite.score.metrics import AddedMetrics
    from vhsite.score.reading import read_source
    from vhsite.source.source import MAPPED, PICTURE, REFERENCE, START, Original, Source

    added = AddedMetrics(settings.metrics, [*grading.METRICS, *repair.METRICS]).metrics
    original = Original(case.record, case.files)
    bank = read_source(original, settings.truth).bank
    text = "".join(line.text for line in bank.text.lines if line.required and line.legible)
    notes = [f"The source's text needs a font that is missing: {font}" for font in missing_fonts(text)]
    bank = bank.replace(text=bank.text.replace(notes=[*bank.text.notes, *notes]))
    machine = environment()
    contract = Contract.of(grading.method(settings.truth).on(machine), [grading.provenance(bank)])
    signed = signature(contract, machine, options.model_dump(exclude_defaults=True) | settings.model_dump())
    folders = (MAPPED, START, REFERENCE) if added else (MAPPED, START)
    kept = {name: data for name, data in original.files.items() if name == PICTURE or name.startswith(folders)}
    source = Source(Original(original.record, kept), bank, shapes_to_keep(bank.text, original.pixels))
    start = grading.start_score(source, original.start, fetcher_for(options)) if original.start else None
    metrics = [*grading.METRICS, *(repair.METRICS if start else ()), *added]
    return PreparedSource(pickle.dumps(source), Basis(original.record, contract, metrics, signed), start)


def load_page(original: Original, given: str | Path | Page | PageMaker, timeout: float | None) -> Page:
    """The page of a text or a function, or that of a file with all that it uses from its folder."""
    from vhsite import browser
    from vhsite.browser.limits import time_limit
    from vhsite.page.page import TOO_LARGE, PageTooLarge, app_file, page_in, read_page

    if isinstance(given, str):
        return original.over_start(page_in(given))
    if callable(given):
        with time_limit(timeout):
            return given(original)
    if not isinstance(given, Path):
        return given
    path = app_file(given) if given.is_dir() else given
    if path is None:
        raise VhsiteError(f"{given}: the folder has no page. Expected index.html, dist/index.html or App.jsx.")
    try:
        with time_limit(timeout):
            return original.over_start(browser.gather(read_page(path), path.parent, original.viewport))
    except PageTooLarge:
        return TOO_LARGE


def read_for_cluster(prepared: PreparedSource, path: Path, timeout: float | None) -> Page:
    return load_page(prepared.source.original, path, timeout)


def draw_page(
    original: Original, given: str | Path | Page | PageMaker, options: DrawingOptions, timeout: float | None
) -> tuple[Page, Capture]:
    from vhsite import browser
    from vhsite.browser.limits import time_limit
    from vhsite.page.outside import fetcher_for

    page = load_page(original, given, timeout)
    with time_limit(timeout):
        return page, browser.draw(page, original.viewport, original.outside(fetcher_for(options)), quick=True)


def draw_early(case: NewCase, given: str | Path, options: DrawingOptions, timeout: float | None) -> bytes:
    """`draw_page` for a source that has not been read yet. It is pickled, as `PreparedSource` is."""
    from vhsite.source.source import Original

    return pickle.dumps(draw_page(Original(case.record, case.files), given, options, timeout))


def score_page(
    prepared: PreparedSource,
    given: str | Path | Page | PageMaker,
    drawn: bytes | None,
    options: DrawingOptions,
    timeout: float | None,
    settings: ScorerSettings,
    reward_only: bool,
) -> PageScore:
    """One page's result. `drawn` is from `draw_early`. `reward_only` leaves out all that the reward does not need."""
    from vhsite.page.outside import fetcher_for
    from vhsite.score.comparison import compare
    from vhsite.score.grading import grade, not_drawn
    from vhsite.score.metrics import AddedMetrics

    source = prepared.source
    page, capture = pickle.loads(drawn) if drawn else draw_page(source.original, given, options, timeout)
    comparison, render = compare(source, capture, explain=not reward_only), capture.render
    # In training, to ask for more than the kit is the model's fault. To have no kit is ours.
    lacks_kit = any(file.needed and file.remedy == SETUP for file in render.unloaded)
    if (settings.imported or lacks_kit) and (lacking := not_drawn(render)):
        return page_score(prepared.basis, lacking.grade, lacking.evidence, render.png, None)
    if reward_only and not render.fault:
        measures = comparison.fidelity.measures() | {"editability": comparison.audit.editability}
        return PageScore(reward=reward_of(measures, settings.editability_weight, prepared.start), status="ok")
    graded = grade(comparison)
    if prepared.start:
        graded = replace(graded, grade=repair.with_repair(graded.grade, prepared.start))
    if settings.metrics and not reward_only:
        outside = source.original.outside(fetcher_for(options))
        graded = AddedMetrics(settings.metrics).add_to(graded, page, render.png, source.original, outside)
    reward = reward_of(graded.grade.measures, settings.editability_weight, prepared.start)
    return page_score(prepared.basis, graded.grade, graded.evidence, render.png, reward)


def warm_up() -> dict[str, str]:
    """Start the browser. Returns what decides how pages look here."""
    from vhsite import browser

    return browser.environment()
