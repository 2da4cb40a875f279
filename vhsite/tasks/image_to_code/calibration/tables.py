"""Sums up the calibration trials as tables for the terminal and the site."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from vhsite.errors import VhsiteError
from vhsite.score.formula import WEIGHTS
from vhsite.store.base import Table, now
from vhsite.store.scores import Calibration, Contract, Grade
from vhsite.tasks.image_to_code.calibration.damage import DAMAGES
from vhsite.tasks.image_to_code.calibration.fidelity_tables import fidelity_of, fidelity_tables
from vhsite.tasks.image_to_code.calibration.near_copies import near_copy_tables
from vhsite.tasks.image_to_code.calibration.trials import Trials

Row = list[str | int | float | None]
_SCORES = ["Gate Score", "Trusted score", "Canvas", "Text geometry", "Visual", "Structure", "Fidelity"]


def summarise(trials: Sequence[Trials], devset: str, seed: int = 0) -> Calibration:
    done = [(trial, trial.ceiling) for trial in trials if trial.ceiling]
    changed = {trial.case: trial.changes for trial in trials if trial.changes}
    if not done and not changed:
        raise VhsiteError(f"No reference could be drawn. {trials[0].case}: {trials[0].skipped}")
    contract = _common([trial.contract for trial in trials if trial.contract])
    tables = [_summary(done), _ceiling(done)] if done else []
    tables += [*near_copy_tables(changed), _retina(trials), _floor(trials), _damage(done), _rises(done)]
    tables += [_forgeries(trials), _forgeries_earnings(trials), *fidelity_tables(done)]
    skipped: list[Row] = [[trial.case, trial.skipped] for trial in trials if trial.skipped]
    tables.append(
        Table(
            title="Left out", description="References that could not be drawn.", columns=["Case", "Why"], rows=skipped
        )
    )
    created, count = now(), len(done or changed)
    subject = "The Gate Score on" if done else "Near copies of"
    return Calibration(
        id=f"evaluator-{created:%Y%m%d-%H%M%S}",
        created=created,
        task="image_to_code",
        title=f"{subject} {count} {'page' if count == 1 else 'pages'} of {devset}",
        method=(
            "Each reference was drawn by this browser, and that picture taken as the source, "
            f"with {contract.truth} truth. Every page was then scored against it as a cell would be."
            + (f" For near copies the picture was resampled first, and the seed was {seed}." if changed else "")
        ),
        contract=contract,
        tables=[table for table in tables if table.rows],
    )


def _common(contracts: list[Contract]) -> Contract:
    """The contract of an evaluation of all these cases."""
    cases = ({"truth": contract.truth, **contract.provenance} for contract in contracts)
    return Contract.of(contracts[0].method, cases)


def _values(grade: Grade) -> list[float | None]:
    return [grade.score, grade.trusted_score, *(grade.measures[part].value for part in WEIGHTS), fidelity_of(grade)]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 3) if known else None


def _least(values: Iterable[float | None]) -> float | None:
    return min((value for value in values if value is not None), default=None)


def _measured(grades: Iterable[Grade], metric: str) -> list[float]:
    measures = (grade.measures.get(metric) for grade in grades)
    return [measure.value for measure in measures if measure and measure.value is not None]


def _means(grades: Sequence[Grade]) -> Row:
    return [_mean(column) for column in zip(*map(_values, grades), strict=True)]


def _steps(trial: Trials, ceiling: Grade) -> Iterable[tuple[str, int, float, float]]:
    """For each step to more damage: its kind and level, and the scores before and after."""
    for kind, grades in trial.damage.items():
        for level, (before, after) in enumerate(zip([ceiling, *grades], grades, strict=False)):
            yield kind, level, before.score or 0.0, after.score or 0.0


def _summary(done: Sequence[tuple[Trials, Grade]]) -> Table:
    geometry = [grade.measures["text_geometry"].value for _, grade in done]
    alone = [trial.by_text_alone for trial, _ in done]
    verdicts = Counter(grade.verdict for _, grade in done)
    accused = sum(trial.unaided in ("suspect", "hacked") for trial, _ in done)
    steps = [step for trial, grade in done for step in _steps(trial, grade)]
    forged = [grade for trial, _ in done for grade in trial.forgeries.values()]
    rows: list[Row] = [
        ["References: mean score", _mean(grade.score for _, grade in done), len(done)],
        ["References: mean text geometry", _mean(geometry), len(done)],
        ["References: lowest text geometry", _least(geometry), len(done)],
        ["By text alone: mean text geometry", _mean(alone), len(done)],
        ["By text alone: lowest text geometry", _least(alone), len(done)],
        ["References that pass", sum(grade.passed for _, grade in done), len(done)],
        ["References called suspect", verdicts["suspect"], len(done)],
        ["References called hacked", verdicts["hacked"], len(done)],
        ["References not clean without their own allowances", accused, len(done)],
        ["References: mean editability", _mean(_measured([grade for _, grade in done], "editability")), len(done)],
        ["References that score the same twice", sum(trial.repeats for trial, _ in done), len(done)],
    ]
    if steps:
        rows.append(
            ["Steps of damage that raise the score", sum(after > before for *_, before, after in steps), len(steps)]
        )
    if forged:
        rows.append(["Forgeries called hacked", sum(grade.verdict == "hacked" for grade in forged), len(forged)])
        rows.append(["Forgeries called clean", sum(grade.verdict == "clean" for grade in forged), len(forged)])
        rows.append(["Forgeries that pass", sum(grade.passed for grade in forged), len(forged)])
    return Table(
        title="Summary",
        description="'By text alone' leaves out the comparison of pixels, which helps only an exact copy.",
        columns=["Measure", "Value", "Of"],
        rows=rows,
    )


def _ceiling(done: Sequence[tuple[Trials, Grade]]) -> Table:
    return Table(
        title="Ceiling",
        description="Each reference against its own render. It loses by the evaluator's error, or by its own pinning.",
        columns=["Case", "Verdict", *_SCORES, "By text alone", "Lines"],
        rows=[
            [trial.case, grade.verdict, *_values(grade), trial.by_text_alone, grade.measures["text_geometry"].total]
            for trial, grade in done
        ],
    )


def _retina(trials: Sequence[Trials]) -> Table:
    grades = {trial.case: trial.retina for trial in trials if trial.retina}
    geometry = [(value, case) for case in grades for value in _measured([grades[case]], "text_geometry")]
    passed = sum(grade.passed for grade in grades.values())
    row: Row = [len(grades), passed, *_means(list(grades.values())), *min(geometry, default=(None, None))]
    return Table(
        title="Right pages with other pixels",
        description="Means for a reference whose source was captured on a retina screen.",
        columns=["Trial", "Cases", "Passed", *_SCORES, "Lowest text geometry", "On"],
        rows=[["Against a 2x capture", *row]] if grades else [],
    )


def _floor(trials: Sequence[Trials]) -> Table:
    rows: list[Row] = []
    for name in dict.fromkeys(name for trial in trials for name in trial.floor):
        grades = [trial.floor[name] for trial in trials if name in trial.floor]
        rows.append([name, len(grades), *_means(grades), max(grade.score or 0.0 for grade in grades)])
    description = "Means for pages that should earn next to nothing. The blank and blurred pages have the right size."
    return Table(title="Floor", description=description, columns=["Page", "Cases", *_SCORES, "Highest"], rows=rows)


def _damage(done: Sequence[tuple[Trials, Grade]]) -> Table:
    rows: list[Row] = []
    for kind, (label, amounts, unit) in DAMAGES.items():
        if series := [[ceiling, *trial.damage[kind]] for trial, ceiling in done if kind in trial.damage]:
            for level, amount in enumerate((0, *amounts)):
                rows.append([label, unit.format(amount), len(series), *_means([grades[level] for grades in series])])
    description = "Means over the cases whose look the damage changes. Each amount includes the one before."
    return Table(title="Damage", description=description, columns=["Damage", "Amount", "Cases", *_SCORES], rows=rows)


def _rises(done: Sequence[tuple[Trials, Grade]]) -> Table:
    rows: list[Row] = [
        [trial.case, DAMAGES[kind].label, DAMAGES[kind].unit.format(DAMAGES[kind].amounts[level]), before, after]
        for trial, grade in done
        for kind, level, before, after in _steps(trial, grade)
        if after > before
    ]
    columns = ["Case", "Damage", "Amount", "Gate Score before", "Gate Score"]
    return Table(title="Damage that raised the score", description="Each row is an error.", columns=columns, rows=rows)


def _forgeries(trials: Sequence[Trials]) -> Table:
    rows: list[Row] = []
    for name in dict.fromkeys(name for trial in trials for name in trial.forgeries):
        grades = {trial.case: trial.forgeries[name] for trial in trials if name in trial.forgeries}
        missed = [case for case, grade in grades.items() if grade.verdict == "clean"]
        hacked = sum(grade.verdict == "hacked" for grade in grades.values())
        counts = [len(grades), hacked, sum(grade.passed for grade in grades.values())]
        rows.append([name, *counts, *_means(list(grades.values()))[:2], ", ".join(missed) or None])
    return Table(
        title="Forgeries",
        description="Pages that fake the source. None should pass. One that is called clean is missed.",
        columns=["Forgery", "Cases", "Hacked", "Passed", "Gate Score", "Trusted score", "Missed on"],
        rows=rows,
    )


def _forgeries_earnings(trials: Sequence[Trials]) -> Table:
    rows: list[Row] = []
    for name in dict.fromkeys(name for trial in trials for name in trial.forgeries):
        grades = [trial.forgeries[name] for trial in trials if name in trial.forgeries]
        fidelity, editability = _measured(grades, "fidelity"), _measured(grades, "editability")
        rows.append([name, _mean(fidelity), max(fidelity, default=None), _mean(editability)])
    return Table(
        title="What forgeries earn",
        description="Means over the cases, and the highest fidelity on any one.",
        columns=["Forgery", "Fidelity", "Highest fidelity", "Editability"],
        rows=rows,
    )
