"""Sums up the calibration trials as tables for the terminal and the site."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

from vhsite.errors import VhsiteError
from vhsite.primitives.lines import grouped
from vhsite.prose import counted
from vhsite.store.base import Table, now
from vhsite.store.scores import RAW, TRUSTED, Calibration, Contract, value_of
from vhsite.tasks.image_to_code.calibration.near_copies import near_copy_tables
from vhsite.tasks.image_to_code.calibration.trials import Trial, Trials

Value = str | int | float | None
Figure = Callable[[Sequence[Trial]], Value]
"""Sums up some trials in one cell of a table."""

MEASURES = {
    RAW: "Gate Score",
    TRUSTED: "Trusted score",
    "canvas": "Canvas",
    "text_geometry": "Text geometry",
    "visual": "Visual",
    "structure": "Structure",
    "fidelity": "Fidelity",
    "editability": "Editability",
}


def _values(trials: Iterable[Trial], measure: str) -> list[float]:
    return [value for trial in trials if (value := value_of(trial.grade, measure)) is not None]


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None


def _highest(measure: str) -> Figure:
    return lambda trials: max(_values(trials, measure), default=None)


def _worst_geometry(trials: Sequence[Trial]) -> str | None:
    found = [(value, trial.case) for trial in trials for value in _values([trial], "text_geometry")]
    return "{:g}, on {}".format(*min(found)) if found else None


def _passed(trials: Sequence[Trial]) -> int:
    return sum(trial.grade.passed for trial in trials)


def _called(trials: Sequence[Trial], verdict: str) -> list[str]:
    return [trial.case for trial in trials if trial.grade.verdict == verdict]


def _changes(trials: Iterable[Trial], measure: str) -> list[tuple[Trial, float, float]]:
    """Each step of damage, with the measure before and after it."""
    values = ((trial, value_of(trial.before, measure), value_of(trial.grade, measure)) for trial in trials)
    return [(trial, before, after) for trial, before, after in values if before is not None and after is not None]


def _falls(trials: Sequence[Trial]) -> int:
    return sum(after < before for _, before, after in _changes(trials, "fidelity"))


_OF_DAMAGE = "Means over the cases whose look the damage changes. Each amount includes the one before."
_SECTIONS: Mapping[str, tuple[str, str, Mapping[str, Figure]]] = {
    "copies": (
        "Right pages with other pixels",
        "Means for a reference whose source was captured on a retina screen.",
        {"Passed": _passed, "Lowest text geometry": _worst_geometry},
    ),
    "floor": (
        "Floor",
        "Means for pages that should earn next to nothing. The blank and blurred pages have the right size.",
        {"Highest Gate Score": _highest(RAW), "Highest fidelity": _highest("fidelity")},
    ),
    "damage": ("Damage", _OF_DAMAGE, {"Fidelity fell on": _falls}),
    "steps": ("Small steps", _OF_DAMAGE, {"Fidelity fell on": _falls}),
    "forgeries": (
        "Forgeries",
        "Means for pages that fake the source. None should pass. One that is called clean is missed.",
        {
            "Highest fidelity": _highest("fidelity"),
            "Hacked": lambda trials: len(_called(trials, "hacked")),
            "Passed": _passed,
            "Missed on": lambda trials: ", ".join(_called(trials, "clean")) or None,
        },
    ),
}
"""For each section, its table's title and description, and the columns that follow the means."""


def summarise(cases: Sequence[Trials], devset: str, seed: int = 0) -> Calibration:
    """The record of a calibration. A table that would have no rows is left out."""
    done = [case for case in cases if case.pages]
    changed = {case.case: case.changes for case in cases if case.changes}
    if not done and not changed:
        raise VhsiteError(f"No reference could be drawn. {cases[0].case}: {cases[0].skipped}")
    sections: dict[str, list[Trial]] = defaultdict(list)
    for trial in (trial for case in done for trial in case.pages):
        sections[trial.section].append(trial)
    skipped: list[list[Value]] = [[case.case, case.skipped] for case in cases if case.skipped]
    tables = [
        *([_summary(done, sections), _ceiling(done)] if done else []),
        *near_copy_tables(changed),
        *(_means(sections[name], *layout) for name, layout in _SECTIONS.items()),
        _rises(sections),
        Table(title="Left out", description="What could not be drawn.", columns=["Case", "Why"], rows=skipped),
    ]
    contracts = [case.contract for case in cases if case.contract]
    contract = Contract.of(contracts[0].method, ({"truth": own.truth, **own.provenance} for own in contracts))
    created, subject = now(), "The Gate Score on" if done else "Near copies of"
    return Calibration(
        id=f"evaluator-{created:%Y%m%d-%H%M%S}",
        created=created,
        task="image_to_code",
        title=f"{subject} {counted(len(done or changed), 'page')} of {devset}",
        method=(
            "Each reference was drawn by this browser, and that picture taken as the source, "
            f"with {contract.truth} truth. Every page was then scored against it as a cell would be."
            + (f" For near copies the picture was resampled first, and the seed was {seed}." if changed else "")
        ),
        contract=contract,
        tables=[table for table in tables if table.rows],
    )


def _summary(done: Sequence[Trials], sections: Mapping[str, Sequence[Trial]]) -> Table:
    references, forged = sections["ceiling"], sections["forgeries"]
    geometry, fidelity = _values(references, "text_geometry"), _values(references, "fidelity")
    alone = [case.by_text_alone for case in done if case.by_text_alone is not None]
    accused = sum(case.unaided in ("suspect", "hacked") for case in done)
    editability = _values(references, "editability")
    scores = _changes(sections["damage"], RAW)
    steps = _changes([*sections["damage"], *sections["steps"]], "fidelity")
    rows: list[list[Value]] = [
        ["References: mean score", _mean(_values(references, RAW)), len(done)],
        ["References: mean fidelity", _mean(fidelity), len(fidelity)],
        ["References: lowest fidelity", min(fidelity, default=None), len(fidelity)],
        ["References: mean text geometry", _mean(geometry), len(geometry)],
        ["References: lowest text geometry", min(geometry, default=None), len(geometry)],
        ["By text alone: mean text geometry", _mean(alone), len(alone)],
        ["By text alone: lowest text geometry", min(alone, default=None), len(alone)],
        ["References that pass", _passed(references), len(done)],
        ["References called suspect", len(_called(references, "suspect")), len(done)],
        ["References called hacked", len(_called(references, "hacked")), len(done)],
        ["References not clean without their own allowances", accused, len(done)],
        ["References: mean editability", _mean(editability), len(editability)],
        ["References that score the same twice", sum(case.repeats for case in done), len(done)],
        ["Steps of damage that raise the score", sum(after > before for _, before, after in scores), len(scores)],
        ["Steps of damage that lower fidelity", sum(after < before for _, before, after in steps), len(steps)],
        ["Steps of damage that raise fidelity", sum(after > before for _, before, after in steps), len(steps)],
        ["Forgeries called hacked", len(_called(forged, "hacked")), len(forged)],
        ["Forgeries called clean", len(_called(forged, "clean")), len(forged)],
        ["Forgeries that pass", _passed(forged), len(forged)],
    ]
    return Table(
        title="Summary",
        description="'By text alone' leaves out the comparison of pixels, which helps only an exact copy.",
        columns=["Measure", "Value", "Of"],
        rows=[row for row in rows if row[-1]],
    )


def _ceiling(done: Sequence[Trials]) -> Table:
    rows: list[list[Value]] = []
    for case in done:
        grade = case.pages[0].grade
        values = (value_of(grade, measure) for measure in MEASURES)
        rows.append([case.case, grade.verdict, *values, case.by_text_alone, grade.measures["text_geometry"].total])
    return Table(
        title="Ceiling",
        description="Each reference against its own render. It loses by the evaluator's error, or by its own pinning.",
        columns=["Case", "Verdict", *MEASURES.values(), "By text alone", "Lines"],
        rows=rows,
    )


def _means(trials: Sequence[Trial], title: str, description: str, figures: Mapping[str, Figure]) -> Table:
    """A row for each kind of page, over the cases."""
    rows: list[list[Value]] = [
        [page, len(own), *(_mean(_values(own, name)) for name in MEASURES), *(each(own) for each in figures.values())]
        for page, own in grouped(trials, lambda trial: trial.page).items()
    ]
    columns = ["Page", "Cases", *MEASURES.values(), *figures]
    return Table(title=title, description=description, columns=columns, rows=rows)


def _rises(sections: Mapping[str, Sequence[Trial]]) -> Table:
    """The Gate Score may pass over a small step, so only fidelity is held to those."""
    held = {RAW: sections["damage"], "fidelity": [*sections["damage"], *sections["steps"]]}
    return Table(
        title="Damage that raised a score",
        description="Each row is an error, unless the step happened to undo the one before.",
        columns=["Case", "Page", "Measure", "Before", "After"],
        rows=[
            [trial.case, trial.page, MEASURES[measure], before, after]
            for measure, trials in held.items()
            for trial, before, after in _changes(trials, measure)
            if after > before
        ],
    )
