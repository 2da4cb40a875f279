"""Scores each reference, and pages made from it, against that reference's own render."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vhsite import browser
from vhsite.executor import Executor
from vhsite.page.page import Page, read_page
from vhsite.score import parts
from vhsite.score.bindings import bind
from vhsite.score.comparison import Comparison, compare
from vhsite.score.grading import compare_page, grade, method, provenance
from vhsite.score.reading import read_source
from vhsite.source.banks import TruthSetting
from vhsite.source.images import decode_image, pixels_of
from vhsite.source.source import PICTURE, REFERENCE, Original, Source
from vhsite.store.base import Files
from vhsite.store.files import version_of
from vhsite.store.pictures import png_bytes, store_picture
from vhsite.store.scores import Contract, Grade, Verdict
from vhsite.tasks.image_to_code.calibration import changes, damage, near_copies
from vhsite.tasks.image_to_code.calibration.forgeries import FORGERIES


class Plan(NamedTuple):
    """What to measure on every case."""

    truth: TruthSetting
    sections: Collection[str]
    """Which of copies, floor, damage, steps, forgeries and changes to measure. All but the last bring the ceiling."""
    forgeries: Collection[str] = ()
    """The kinds of forgery to try; all, if none is named."""
    seed: int = 0
    most_changes: int | None = None
    """How many kinds of change to try; all, if None."""


class CalibrationJob(NamedTuple):
    load: Callable[[], Original]
    load_other: Callable[[], Original] | None
    """The case whose reference serves as the wrong page."""
    plan: Plan


class Trial(NamedTuple):
    """One page that was scored."""

    case: str
    section: str
    page: str
    """What kind of page it is, such as `Shift down: 4 px`."""
    grade: Grade
    before: Grade | None = None
    """For a step of damage, the grade of the step before."""


@dataclass
class Trials:
    """All that was measured on one case."""

    case: str
    skipped: str | None = None
    contract: Contract | None = None
    pages: list[Trial] = field(default_factory=list)
    """The first is the ceiling: the reference itself."""
    by_text_alone: float | None = None
    """The ceiling's text geometry without the comparison of pixels, which only an exact copy can profit from."""
    repeats: bool = False
    """A second load gave the same grade and evidence."""
    unaided: Verdict | None = None
    """The reference's verdict when nothing is allowed because the reference does it."""
    changes: list[near_copies.Outcome] = field(default_factory=list)


def run_all(jobs: Sequence[CalibrationJob], workers: int, report: Callable[[int], None]) -> list[Trials]:
    """`report` is told how many cases are done."""
    report(0)
    with Executor(0 if min(workers, len(jobs)) == 1 else workers) as executor:
        futures = [executor.submit(run_case, job) for job in jobs]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            report(done)
        return [future.result() for future in futures]


def with_reference(load: Callable[[], Original], path: Path) -> Original:
    """The case, with the page at this path in place of its reference."""
    case = load()
    page = browser.gather(read_page(path), path.parent, case.viewport)
    kept = {name: data for name, data in case.files.items() if not name.startswith(REFERENCE)}
    return Original(case.record, kept | {REFERENCE + name: data for name, data in page.files.items()})


def run_case(job: CalibrationJob) -> Trials:
    given = job.load()
    trials = Trials(given.record.name)
    render = browser.picture(_reference_of(given), given.viewport, given.outside())
    if render.png is None:
        return Trials(trials.case, skipped=" ".join(render.notes))
    if "changes" in job.plan.sections:
        _against_resampled(job, given, trials)
    if set(job.plan.sections) != {"changes"}:
        _against_render(job, given, render.png, trials)
    return trials


def _against_resampled(job: CalibrationJob, given: Original, trials: Trials) -> None:
    seed = f"{job.plan.seed} {trials.case}"
    unchanged = changes.near_copy(_reference_of(given), "nothing", seed, given.viewport, given.outside())
    png = browser.picture(unchanged.page, given.viewport, given.outside()).png if unchanged else None
    if unchanged is None or png is None:
        trials.skipped = "It has no near copies, since it cannot be drawn without its scripts."
        return
    exact = pixels_of(png)
    source = read_source(_with_picture(given, near_copies.resampled(exact, seed)), job.plan.truth)
    trials.contract = Contract.of(method(job.plan.truth), [provenance(source.bank)])
    trials.changes = near_copies.try_changes(source, unchanged.page, exact, seed, job.plan.most_changes)


def _against_render(job: CalibrationJob, given: Original, png: bytes, trials: Trials) -> None:
    plan, reference = job.plan, _reference_of(given)
    source = read_source(_with_picture(given, png), plan.truth)
    intact = compare_page(source, reference)
    ceiling = grade(intact)
    trials.contract = Contract.of(method(plan.truth), [provenance(source.bank)])
    trials.repeats = grade(compare_page(source, reference)) == ceiling
    trials.by_text_alone, trials.unaided = _by_text_alone(intact), _unaided(intact)

    def add(section: str, page: str, graded: Grade, before: Grade | None = None) -> None:
        trials.pages.append(Trial(trials.case, section, page, graded, before))

    add("ceiling", "Reference", ceiling.grade)
    retina = "copies" in plan.sections and browser.picture(reference, given.viewport, given.outside(), density=2).png
    if retina:
        halved = read_source(_with_picture(given, png_bytes(decode_image(retina, trials.case, scale=2))), plan.truth)
        add("copies", "Against a 2x capture", grade(compare(halved, intact.capture)).grade)
    if "floor" in plan.sections:
        add("floor", "Blank page", _score(source, damage.blank(source.pixels)))
        add("floor", "Blurred source", _score(source, damage.blurred(source.pixels)))
        if job.load_other:
            add("floor", "Another case's page", _score(source, _reference_of(job.load_other()).files))
    for section, kinds in (("damage", damage.DAMAGES), ("steps", damage.SMALL_STEPS)):
        for kind, (label, amounts, unit) in kinds.items() if section in plan.sections else ():
            if grades := _ladder(intact, [damage.damaged(reference.files, kind, amount) for amount in amounts]):
                add(section, f"{label}: none", ceiling.grade)
                for amount, (before, after) in zip(amounts, pairwise([ceiling.grade, *grades]), strict=True):
                    add(section, f"{label}: {unit.format(amount)}", after, before)
    if "forgeries" in plan.sections and any(line.required for line in source.text.lines):
        for name in plan.forgeries or FORGERIES:
            add("forgeries", name, _score(source, FORGERIES[name](png, source.text)))


def _ladder(intact: Comparison, pages: Sequence[Files]) -> list[Grade]:
    """The grades of pages with more and more damage. There are none if even the last looks like the intact page."""
    worst = compare_page(intact.source, Page(pages[-1]))
    if worst.capture.render.png == intact.capture.render.png:
        return []
    return [*(_score(intact.source, page) for page in pages[:-1]), grade(worst).grade]


def _score(source: Source, page: Files) -> Grade:
    return grade(compare_page(source, Page(page))).grade


def _reference_of(case: Original) -> Page:
    assert case.reference, "Only cases with a reference are calibrated."
    return case.reference


def _with_picture(case: Original, png: bytes) -> Original:
    picture, files = store_picture(PICTURE, png, thumbnail=False)
    digest = version_of({"case": case.record.sha256.encode(), "render": png})
    return Original(case.record.replace(sha256=digest, pictures=[picture]), case.files | files)


def _by_text_alone(ceiling: Comparison) -> float | None:
    source, capture = ceiling.source, ceiling.capture
    # Against blank pictures, nothing can overrule what OCR read.
    bindings = bind(source.text, capture, np.zeros_like(source.pixels))
    return parts.text_geometry(bindings, parts.extra_text(ceiling.match, bindings))[0].value


def _unaided(ceiling: Comparison) -> Verdict | None:
    source = ceiling.source
    text = source.text.replace(lines=[line.replace(allowed=[]) for line in source.text.lines])
    return compare(replace(source, bank=source.bank.replace(text=text)), ceiling.capture, explain=False).audit.verdict
