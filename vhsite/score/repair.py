"""Repair: how much of a starting page's distance to the source a page has closed."""

from __future__ import annotations

from collections.abc import Mapping

from vhsite.store.base import Record
from vhsite.store.scores import Grade, Measure, Metric
from vhsite.thresholds.gate_score import REPAIR

ID, BEFORE = "repair", "start_fidelity"
METRICS = [
    Metric(
        id=ID,
        label="Repair",
        kind="headline",
        minimum=-1,
        maximum=1,
        description="How much was mended? The share of the start's distance that was closed; harm is negative.",
    ),
    Metric(
        id=BEFORE,
        label="Fidelity of the start",
        kind="diagnostic",
        maximum=1,
        description="The fidelity of the page that the case begins with.",
        part_of=ID,
    ),
]
_DIGITS = 5


class StartScore(Record):
    """The headline measures of a case's starting page. It is stored beside the case's bank."""

    measures: Mapping[str, Measure]

    @classmethod
    def of(cls, grade: Grade) -> StartScore:
        return cls(measures={name: grade.measures[name] for name in ("fidelity", "editability")})


def with_repair(grade: Grade, start: StartScore) -> Grade:
    """The grade of a page, with the measures of METRICS."""
    before, after = start.measures["fidelity"].value, grade.measures["fidelity"].value
    assert before is not None and after is not None
    if 1 - before < REPAIR.least_distance:
        repair = Measure(value=None, reason="The starting page is already right, so there is nothing to repair.")
    else:
        repair = Measure(value=round(max(-1.0, (after - before) / (1 - before)), _DIGITS))
    return grade.replace(measures=grade.measures | {ID: repair, BEFORE: Measure(value=before)})


def repair_reward(before: float, after: float) -> float:
    """The reward of a repair, from -1 to 1, given the plain rewards of the start and of the page.

    A gain earns its share of the start's distance. Harm of h times that distance costs h / (1 + h), so that a worse
    page always earns less, also where the measure has reached -1 or the start was already right.
    """
    share = (after - before) / max(1 - before, REPAIR.least_distance)
    return round(share / (1 - min(share, 0.0)), _DIGITS)
